"""The daemon takes over a released state directory: the journal, secrets, undo record and draft."""

import json
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
import requests

from prompting.daemon.daemon import Daemon
from prompting.home import load_home
from prompting.journal.database import JournalReader
from prompting.journal.feedback import read_feedback
from prompting.mqtt.broker import Broker
from prompting.web.keys import OPERATOR, Grant, Keys, Role
from prompting.web.server import start_server
from prompting.web.settings.draft_home import DraftHome
from prompting.web.settings.editor import HomeEditor
from tests.brokers import wait_until
from tests.integrations.notifications.servers import RecordingServer
from tests.released.stored_keys import find_ignored_patterns
from tests.released.support import copy_fixture, load_json_fixture, read_fixture


def query_journal(path, query, *parameters):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(query, parameters).fetchall()


def read_state_table(path):
    return dict(query_journal(path, "SELECT key, value FROM state"))


@pytest.fixture
def journal_path(tmp_path):
    return copy_fixture("flat.sqlite", tmp_path)


@pytest.fixture
def notification_server():
    with RecordingServer() as server:
        yield server


@pytest.fixture
def home(tmp_path, monkeypatch, notification_server):
    monkeypatch.setenv("DAUGHTER_URL", f"{notification_server.contact_url}/daughter")
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/son").write_text(f"{notification_server.contact_url}/son")
    return load_home(copy_fixture("flat.yaml", tmp_path))


@pytest.fixture
def restart_time():
    """The wall-clock time 20 seconds after the released daemon stopped."""
    return load_json_fixture("engine-states.json")["journal"]["state"]["shared"]["now"] + 20


@pytest.fixture
def daemon(broker, journal_path, restart_time, monkeypatch):
    offset = restart_time - time.monotonic()
    monkeypatch.setattr(time, "time", lambda: time.monotonic() + offset)
    with Daemon(Broker(broker.host, broker.port), journal_path.parent) as running:
        yield running


@pytest.fixture
def page_credentials(tmp_path):
    """Write the page's files under `tmp_path`, and return their links and cookies."""
    stored = load_json_fixture("page-files.json")
    for name, text in stored["files"].items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return stored["credentials"]


def test_queued_notifications_are_sent(daemon, home, notification_server):
    def get_recipients():
        posts = (
            post for post in notification_server.accepted_requests if "hob" in post.json["message"]
        )
        return {post.path.rpartition("/")[2] for post in posts}

    daemon.add_home(home)
    wait_until(lambda: get_recipients() == {"daughter", "son"})
    assert not any("smoke" in text for text in notification_server.texts)  # delivered already


def test_queued_alerts_are_published(listener, daemon, home, journal_path):
    queued_ids = json.loads(read_state_table(journal_path)["outbox"]).keys()
    assert queued_ids
    daemon.add_home(home)
    wait_until(
        lambda: (
            queued_ids
            <= {alert["id"] for alert in listener.get_json_payloads("prompting/flat/alert")}
        )
    )


def test_nothing_is_lost_or_quarantined(daemon, home, journal_path):
    queries = ["SELECT time, sensor, value FROM events", "SELECT time, kind FROM records"]
    rows_before = [set(query_journal(journal_path, query)) for query in queries]
    daemon.add_home(home)
    daemon.wait_online()
    daemon.remove_homes("flat")
    for query, rows in zip(queries, rows_before, strict=True):
        assert rows <= set(query_journal(journal_path, query))
    state = read_state_table(journal_path)
    assert [key for key in state if "damaged" in key] == []
    assert "The bins go out tonight." in state["engine"]
    assert [path.name for path in journal_path.parent.glob("*damaged*")] == []


def test_the_page_shows_the_stored_days_to_a_stored_link(daemon, home, page_credentials, tmp_path):
    daemon.add_home(home)
    daemon.wait_online()
    with (
        start_server(daemon.homes, tmp_path / "page", port=0) as page,
        requests.Session() as session,
    ):
        url = page.get_url("flat").rstrip("/")
        assert not session.get(f"{url}/now").ok
        session.get(f"{url}/", params={"key": page_credentials["links"]["carer"]})
        for view in ("now", "weeks", "messages"):
            assert session.get(f"{url}/{view}").ok, view
        assert "I will ring at six." in session.get(f"{url}/day").text


def test_every_key_of_the_notification_queue_is_consumed(
    broker, home, journal_path, notification_server, restart_time, monkeypatch
):
    # With the clock stopped and no send completing, only loading can change the queue.
    monkeypatch.setattr(time, "time", lambda: restart_time)
    notification_server.status = None
    stored = json.loads(read_state_table(journal_path)["contacts"])

    def load_and_save(_, queue):
        text = json.dumps(queue, indent=1)
        query_journal(journal_path, "DELETE FROM state WHERE key != 'heard'")
        query_journal(journal_path, "INSERT INTO state VALUES ('contacts', ?)", text)
        with Daemon(Broker(broker.host, broker.port), journal_path.parent) as daemon:
            daemon.add_home(home)
            daemon.wait_online()
        state = read_state_table(journal_path)
        if "damaged contacts" in state:
            return "quarantined"
        assert state["contacts"] != text, "the queue was not saved again"
        saved = json.loads(state["contacts"])
        stored_ids = {entry.get("id") for entry in queue.get("entries", [])}
        return saved | {"entries": [e for e in saved["entries"] if e["id"] in stored_ids]}

    assert find_ignored_patterns({"queue": stored}, {"sent", "delivered"}, load_and_save) == []


def test_marks_and_corrections_are_exported_as_before(home, journal_path):
    arguments = ["--home", journal_path.with_suffix(".yaml"), "--state", journal_path.parent]
    command = [sys.executable, "-m", "prompting", "export", *arguments]
    result = subprocess.run(command, capture_output=True, check=True)
    # One attempt overlaps a sensor fault, so its marks are now left out, with a note.
    expected = [
        re.sub(rb"tea-(start|end)", b"none", line) if line.startswith(b"2026-06-17 16:1") else line
        for line in read_fixture("flat-export.txt").splitlines()
    ]
    assert result.stdout.splitlines() == expected
    assert b"2026-06-17 16:10" in result.stderr


def test_feedback_on_learned_prompts_is_read_as_before(tmp_path):
    feedback = read_feedback(JournalReader(copy_fixture("sample.sqlite", tmp_path)))
    stored = load_json_fixture("engine-states.json")["feedback"]["state"]["rules"]["learned"]
    assert [list(entry) for entry in feedback] == stored["marks"]


def test_links_and_cookies_keep_their_roles(page_credentials, tmp_path):
    keys, links = Keys(tmp_path / "page"), page_credentials["links"]
    assert keys.verify_link_key("flat", links["carer"]) == Grant("flat", Role.CARER)
    assert keys.verify_link_key("flat", links["resident"]) == Grant("flat", Role.RESIDENT)
    assert keys.verify_link_key("all.homes", links["operator"]) is None  # it is in old logs
    assert keys.verify_link_key("all.homes", keys.read_secret("all.homes")) == OPERATOR
    assert keys.verify_session_token("flat", page_credentials["cookie"]) == Grant(
        "flat", Role.CARER
    )
    assert keys.verify_session_token("flat", page_credentials["revoked_cookie"]) is None


@pytest.mark.usefixtures("page_credentials")
def test_the_last_settings_change_can_be_undone(tmp_path):
    editor = HomeEditor(tmp_path / "homes/flat.yaml", undo_path=tmp_path / "page/flat.undo")
    assert editor.undo_change(editor.read_snapshot(), by_operator=True) == "More support"
    assert (tmp_path / "homes/flat.yaml").read_bytes() == read_fixture("flat.yaml")


@pytest.mark.usefixtures("page_credentials")
def test_the_guided_setup_resumes_its_draft(tmp_path):
    home = DraftHome(tmp_path / "homes").read_snapshot().home
    assert (home.name, home.language) == ("Second-flat", "fr")
