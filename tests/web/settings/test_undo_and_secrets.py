"""Undo permissions, deletion of a removed contact's URL, and saving on a full disk."""

import errno
import json
from pathlib import Path

import pytest

from prompting.errors import PromptingError
from prompting.home import home_file
from prompting.journal.database import JournalError
from prompting.web.keys import Grant, Role
from prompting.web.settings import undo
from prompting.web.settings.change import hash_text
from tests.integrations.notifications.servers import RecordingServer
from tests.web.settings.support import fetch_page, serve_settings

HOME = """\
name: flat
zone: UTC
sensors:
  box: {kind: door}
medicine:
  morning: {sensor: box, window: 08:00-09:00}
"""
CONTACTS, SETTINGS = "/flat/settings/contacts", "/flat/settings/"
DOSE, PREVIEW = "/flat/settings/edit?entry=medicine/morning", "Look at the change"


@pytest.fixture
def home_path(home_directory):
    (home_directory / "flat.yaml").write_text(HOME)
    return home_directory / "flat.yaml"


@pytest.fixture
def page(broker, home_path, state):
    with serve_settings(broker, home_path.parent, state) as running:
        yield running


@pytest.fixture
def service():
    with RecordingServer() as recorder:
        yield recorder


def add_ntfy_contact(page, service, name):
    form = {"name": name, "server": service.url, "topic": f"topic-of-{name}"}
    return page.get_page(CONTACTS).submit_form("Add", form)


def find_files_containing(directory, text):
    files = (path for path in directory.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


def test_carer_cannot_undo_or_save_operators_change(page, home_path, service):
    carer = page.create_client(Grant("flat", Role.CARER))
    add_ntfy_contact(page, service, "Ann").submit_form("Remove")
    text = home_path.read_text()
    assert "Undo" not in fetch_page(carer, SETTINGS).text
    assert carer.post(f"{SETTINGS}undo", data={"version": hash_text(text)}).status_code == 403
    proposal = page.get_page(DOSE).submit_form(PREVIEW, {"name": "pills"})
    assert carer.post(proposal.url).status_code == 403
    assert home_path.read_text() == text

    fetch_page(carer, DOSE).submit_form(PREVIEW, {"name": "pills"}).submit_form("Save")
    assert "Undone" in fetch_page(carer, SETTINGS).submit_form("Undo").text
    assert home_path.read_text() == text


@pytest.mark.parametrize("is_inline", [False, True])
def test_removed_contact_url_is_deleted_from_disk_but_restorable(
    page, home_path, service, tmp_path, is_inline
):
    if is_inline:
        url = service.url.replace("http", "ntfy") + "/topic-of-Ann?mode=private"
        home_path.write_text(f"{HOME}contacts:\n  Ann: '{url}'\n")
    else:
        add_ntfy_contact(page, service, "Ann")
    page.get_page(DOSE).submit_form(PREVIEW, {"name": "pills"}).submit_form("Save")
    assert len(find_files_containing(tmp_path, "topic-of-Ann")) == 1
    contacts = page.get_page(CONTACTS).submit_form("Remove")
    assert find_files_containing(tmp_path, "topic-of-Ann") == []
    contacts.submit_form("Undo")
    assert "topic-of-Ann" in page.daemon.homes["flat"].home.contacts["Ann"].url.read_value()


def test_removed_url_expires_from_memory(page, service, monkeypatch):
    monkeypatch.setattr(undo, "SECRET_RETENTION", -1)
    add_ntfy_contact(page, service, "Ann").submit_form("Remove")
    assert "Undo" not in page.get_page(SETTINGS).text


def test_first_undo_format_is_read_and_its_secret_is_deleted(broker, home_path, state, service):
    old_text = f"{HOME}contacts:\n  Ann: '{service.contact_url}'\n"
    state.mkdir()
    record = {"title": "Remove Ann", "before": old_text, "after": hash_text(HOME)}
    (state / "flat.undo").write_text(json.dumps(record))
    with serve_settings(broker, home_path.parent, state) as page:
        assert find_files_containing(state, service.contact_url) == []
        assert (
            "Undo" not in fetch_page(page.create_client(Grant("flat", Role.CARER)), SETTINGS).text
        )
        page.get_page(SETTINGS).submit_form("Undo")
    assert home_path.read_text() == old_text


def test_heartbeat_moves_to_next_ntfy_contact(page, service):
    assert "turn on Critical Alerts" in add_ntfy_contact(page, service, "Ann").text
    contacts = add_ntfy_contact(page, service, "Bo").submit_form("Remove")
    assert "Bo will now be told if the home falls silent" in contacts.text
    assert "topic-of-Bo" in page.daemon.homes["flat"].home.alerts.heartbeat.url.read_value()
    assert "Nobody will now be told" in contacts.submit_form("Remove").text


def fail_writes(monkeypatch, is_full):
    write_atomically = home_file.write_atomically

    def write_unless_full(path, *arguments):
        if is_full(Path(path)):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_atomically(path, *arguments)

    monkeypatch.setattr(home_file, "write_atomically", write_unless_full)


def test_save_with_full_state_disk_changes_file_and_reports_error(
    page, home_path, state, monkeypatch
):
    fail_writes(monkeypatch, lambda path: path.is_relative_to(state))
    response = page.get_page(DOSE).submit_form(PREVIEW, {"name": "pills"}).submit_form("Save")
    assert (response.status, "Saved: Change morning" in response.text) == (200, True)
    assert page.daemon.homes["flat"].home.medicine["morning"].name == "pills"
    response.submit_form("Undo")
    assert home_path.read_text() == HOME


def test_unapplied_save_reports_both_save_and_reload_error(page, home_path, monkeypatch):
    def reject_home(*_, **__):
        raise JournalError("the disk is full")

    monkeypatch.setattr(page.daemon, "add_home", reject_home)
    response = page.get_page(DOSE).submit_form(PREVIEW, {"name": "pills"}).submit_form("Save")
    assert "Saved: Change morning. The file is changed, but the home still runs" in response.text
    assert "pills" in home_path.read_text()


def test_failed_save_changes_nothing(page, home_path, service, monkeypatch):
    fail_writes(monkeypatch, lambda path: path == home_path)
    response = add_ntfy_contact(page, service, "Ann")
    assert (response.status, "No space left" in response.text) == (400, True)
    assert home_path.read_text() == HOME
    assert find_files_containing(home_path.parent, "topic-of-Ann") == []


def test_daemon_denies_second_home_the_first_homes_secret(page, home_path, service):
    add_ntfy_contact(page, service, "Ann")
    home_path.with_name("annex.yaml").write_text(home_path.read_text().replace("flat", "annex"))
    assert page.files.load_all() == []
    urls = {name: handle.home.contacts["Ann"].url for name, handle in page.daemon.homes.items()}
    assert "topic-of-Ann" in urls["flat"].read_value()
    with pytest.raises(PromptingError, match="another home uses it"):
        urls["annex"].read_value()


def test_daemon_prunes_url_of_contact_removed_manually(page, home_path, service, tmp_path):
    add_ntfy_contact(page, service, "Ann")
    home_path.write_text(HOME)
    assert page.files.load_all() == []
    assert find_files_containing(tmp_path, "topic-of-Ann") == []
