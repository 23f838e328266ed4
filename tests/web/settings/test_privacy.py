"""Consent, pause, download and erasure on the page."""

import io
import json
import sqlite3
import time
from contextlib import closing
from zipfile import ZipFile

import pytest

from prompting.daemon.consent import get_consent_path, read_entries
from prompting.home import parse_home
from prompting.web.keys import Grant, Keys, Role
from tests.brokers import wait_until
from tests.daemon.support import publish_readings, write_home
from tests.web.settings.support import fetch_page, serve_settings

CONSENT = {"decision": "resident_agreed", "person": "<b>Resident</b>"}


@pytest.fixture
def server(broker, home_directory, state):
    write_home(home_directory, contacts={"son": {"url": "json://127.0.0.1:1/private-path"}})
    write_home(home_directory, "other")
    with serve_settings(broker, home_directory, state) as server:
        server.daemon.wait_online()
        yield server


def test_download_has_one_homes_data_and_no_secret(server, listener, state, tmp_path):
    listener.publish("prompting/other/sensor/kettle", "ON")
    publish_readings(listener, "hall", "=1+1")
    publish_readings(listener, "hob", "ON")
    wait_until(lambda: listener.get_payloads("prompting/flat/alert"))
    (state / "flat.media").mkdir()
    (state / "flat.media/0.mp3").write_bytes(b"audio")
    link_secret = Keys(state).read_secret("flat")
    with server.client.get("/flat/settings/download") as response:
        archive = ZipFile(io.BytesIO(response.data))
    assert sorted(archive.namelist()) == [
        "README.txt",
        "events.csv",
        "home.yaml",
        "records.jsonl",
        "state/flat.media/0.mp3",
        "state/flat.sqlite",
    ]
    content = b"".join(map(archive.read, archive.namelist()))
    assert link_secret.encode() not in content and b"private-path" not in content
    rows = archive.read("events.csv").decode().splitlines()
    assert [row.partition(",")[2] for row in rows[1:]] == ["hall,'=1+1,1", "hob,ON,1"]
    records = map(json.loads, archive.read("records.jsonl").splitlines())
    assert {"prompt", "alert"} <= {record["kind"] for record in records}
    assert list(parse_home(archive.read("home.yaml")).contacts) == ["son"]
    with closing(sqlite3.connect(archive.extract("state/flat.sqlite", tmp_path))) as journal:
        assert journal.execute("SELECT count(*) FROM events").fetchone() == (2,)
    assert not list(state.glob("flat.sqlite.*"))


def test_carer_may_pause_but_not_download_or_erase(server):
    carer = server.create_client(Grant("flat", Role.CARER))
    assert carer.get("/flat/settings/download").status_code == 401
    assert carer.post("/flat/settings/erase", data={"confirmation": "flat"}).status_code == 401
    assert carer.post("/other/settings/privacy", data={"minutes": "60"}).status_code == 401
    assert carer.post("/flat/settings/privacy", data={"minutes": "nan"}).status_code == 400
    page = fetch_page(carer, "/flat/settings/privacy").submit_form("Pause recording")
    assert "Recording is paused" in page.text and "Download everything" not in page.text
    paused = [home.get_status().engine.is_paused for home in server.daemon.homes.values()]
    assert dict(zip(server.daemon.homes, paused, strict=True)) == {"flat": True, "other": False}


def test_withdrawal_pauses_until_there_is_a_new_agreement(server, home_directory):
    form, handle = server.get_page("/flat/settings/consent"), server.daemon.homes["flat"]
    for invalid_field in ({"person": " "}, {"person": "x" * 101}, {"decision": "perhaps"}):
        assert form.submit_form("Record the answer", CONSENT | invalid_field).status == 400
    paused_page = server.get_page("/flat/settings/privacy").submit_form("Pause recording")
    form.submit_form("Record the answer", CONSENT | {"decision": "withdrawn"})
    assert "Record a new one first" in paused_page.submit_form("Resume recording").text
    assert handle.get_status().engine.is_paused and handle.get_status().resume_at is None
    page = form.submit_form("Record the answer", CONSENT).submit_form("Resume recording")
    assert "Recording is on" in page.text and "withdrew" in page.text
    assert "ask again" not in page.text
    contacts = {name: {"url": f"json://127.0.0.1:1/{name}"} for name in ("son", "warden")}
    server.files.load_changed_file(write_home(home_directory, contacts=contacts))
    assert "Please ask again" in server.get_page("/flat/settings/privacy").text


def test_consent_from_the_setup_belongs_to_the_started_home(server, home_directory, state):
    (home_directory / ".draft.yaml").write_text("name: new\nzone: UTC\nsensors: {a: {kind: door}}")
    started_at = time.time()
    review = server.get_page("/set.up/consent").submit_form("Record the answer", CONSENT)
    review.submit_form("Start in shadow mode")
    (entry,) = read_entries(get_consent_path(state, "new"))
    assert entry.name == CONSENT["person"] and started_at <= entry.time <= time.time()
    assert "They also report on: a." in entry.statement
    assert not list(home_directory.glob(".draft*"))


def test_erasure_can_delete_the_settings_and_leaves_other_homes_running(server, home_directory):
    fields = {"confirmation": "flat", "delete_settings": "on"}
    page = server.get_page("/flat/settings/erase").submit_form("Erase everything", fields)
    assert "The home is erased" in page.text and "remains in the home file" not in page.text
    assert [path.name for path in home_directory.iterdir()] == ["other.yaml"]
    assert [(name, home.online) for name, home in server.daemon.homes.items()] == [("other", True)]
