"""One household's stored data and links never pass to another, and expire after removal."""

import datetime
import time
from contextlib import contextmanager

import pytest

from prompting.daemon.commands import AddReminder
from prompting.daemon.config_loader import ConfigLoader, Shard
from prompting.engine.decisions import Alert
from prompting.formatting import DAY
from prompting.web.keys import Grant, Keys, Role
from tests.brokers import wait_until
from tests.daemon.support import create_daemon, write_home

OLD_CONTACTS = {"daughter": {"phone": "old_phone"}}
NEW_CONTACTS = {"daughter": {"phone": "new_phone"}}
HOME_ASSISTANT = {"url": "http://127.0.0.1:9", "token": "unused"}


class Installation:
    """A directory with the home "flat", which has a reminder and a link, and a second home."""

    def __init__(self, broker, directory):
        self.broker, self.homes, self.state = broker, directory / "homes", directory / "state"
        self.homes.mkdir()
        write_home(self.homes, "other")
        self.file = self.write_flat(OLD_CONTACTS)
        with self.run_daemon() as daemon:
            reminder = AddReminder("Bins out", datetime.time(9), days=("monday",))
            daemon.homes["flat"].execute_command(reminder)
        self.link_key = Keys(self.state).create_link_key(Grant("flat", Role.CARER))

    def write_flat(self, contacts, **overrides):
        return write_home(self.homes, contacts=contacts, home_assistant=HOME_ASSISTANT, **overrides)

    @contextmanager
    def run_daemon(self):
        # The event clock starts no services, so no contact or Home Assistant is called.
        with create_daemon(self.broker, self.state, clock="events") as daemon:
            self.loader = ConfigLoader(daemon, self.homes, None, Shard())
            self.errors = self.loader.load_all()
            daemon.wait_online()
            yield daemon

    def restart_daemon(self):
        with self.run_daemon():
            pass

    def has_old_data(self):
        with self.run_daemon() as daemon:
            has_reminder = bool(daemon.homes["flat"].get_status().engine.reminders)
        assert has_reminder == bool(Keys(self.state).verify_link_key("flat", self.link_key))
        return has_reminder

    def list_flat_files(self):
        return sorted(path.name for path in self.state.rglob("flat.*") if path.is_file())


@pytest.fixture
def installation(broker, tmp_path, system_time):
    return Installation(broker, tmp_path)


@pytest.mark.parametrize(
    ("absent_days", "contacts", "keeps_data"),
    [
        (0, OLD_CONTACTS, True),
        (89, OLD_CONTACTS, True),
        (0, NEW_CONTACTS, False),
        (0, {}, False),
        (121, OLD_CONTACTS, False),
        (121, NEW_CONTACTS, False),
    ],
)
def test_removed_home_returns_only_as_same_household_within_retention(
    installation, system_time, absent_days, contacts, keeps_data
):
    installation.file.unlink()
    installation.restart_daemon()
    system_time.offset += absent_days * DAY
    installation.write_flat(contacts)
    assert installation.has_old_data() == keeps_data


def test_renamed_broken_or_edited_file_and_long_downtime_lose_nothing(installation, system_time):
    renamed_file = installation.file.rename(installation.homes / "renamed.yaml")
    system_time.offset += 200 * DAY
    assert installation.has_old_data()
    renamed_file.write_text("name: [")
    installation.restart_daemon()
    system_time.offset += 200 * DAY
    installation.restart_daemon()
    renamed_file.unlink()
    installation.write_flat(OLD_CONTACTS | {"son": {"phone": "second_phone"}})
    assert installation.has_old_data()


def test_replacing_contacts_of_home_in_use_is_edit(installation):
    installation.write_flat(NEW_CONTACTS)
    assert installation.has_old_data()


def test_file_replaced_during_long_downtime_is_new_home(installation, system_time):
    system_time.offset += 121 * DAY
    installation.write_flat(NEW_CONTACTS)
    assert not installation.has_old_data()


def test_unreadable_contact_secret_after_long_downtime_loses_nothing(installation, system_time):
    (secret_file := installation.homes / "daughter.url").write_text("json://127.0.0.1/daughter")
    installation.write_flat({"daughter": {"url": {"file": secret_file.name}}})
    installation.restart_daemon()
    secret_file.unlink()
    system_time.offset += 121 * DAY
    assert installation.has_old_data()


def test_new_home_from_setup_gets_no_old_data_or_queued_messages(installation, listener):
    with installation.run_daemon() as daemon:
        installation.file.unlink()
        installation.loader.load_all()
        listener.publish("prompting/flat/mode", "away")
        installation.loader.load_changed_file(installation.write_flat(NEW_CONTACTS))
        daemon.wait_online()
        assert daemon.homes["flat"].get_status().engine.mode == "live"
    assert not installation.has_old_data()


def test_removed_home_archive_and_corrupt_copy_are_pruned_after_retention(
    installation, system_time
):
    installation.file.unlink()
    installation.restart_daemon()
    installation.write_flat(NEW_CONTACTS)
    installation.restart_daemon()
    installation.file.unlink()
    installation.restart_daemon()
    corrupt_copy = installation.state / f"other.sqlite.damaged-{round(time.time() * 1000)}"
    corrupt_copy.touch()
    system_time.offset += 89 * DAY
    installation.restart_daemon()
    assert installation.list_flat_files().count("flat.sqlite") == 2
    assert corrupt_copy.exists()
    system_time.offset += 2 * DAY
    installation.restart_daemon()
    assert installation.list_flat_files() == []
    assert not corrupt_copy.exists()
    assert (installation.state / "other.sqlite").exists()


def test_other_daemons_home_in_shared_state_directory_is_not_pruned(
    installation, broker, tmp_path, system_time
):
    (other_directory := tmp_path / "more-homes").mkdir()
    write_home(other_directory, "third")
    for _ in range(2):
        with create_daemon(broker, installation.state) as daemon:
            ConfigLoader(daemon, other_directory, None, Shard()).load_all()
        system_time.offset += 121 * DAY
    assert installation.has_old_data()


def test_shared_sensor_is_shown_and_alerted_once_in_both_homes(listener, broker, tmp_path):
    def write_door_home(name, **overrides):
        sensors = {"door": {"kind": "door", "preset": "zigbee2mqtt"}}
        no_rules = {"activities": {}, "medicine": {}, "hazards": {}}
        return write_home(tmp_path, name, sensors=sensors, **no_rules, **overrides)

    write_door_home("ash")
    for _ in range(2):
        with create_daemon(broker, tmp_path / "state") as daemon:
            loader = ConfigLoader(daemon, tmp_path, None, Shard())
            loader.load_all()
            loader.load_changed_file(write_door_home("birch"))
            daemon.wait_online()
            wait_until(
                lambda: any(
                    state["errors"] for state in listener.get_json_payloads("prompting/birch/state")
                )
            )
            for handle in daemon.homes.values():
                (error,) = handle.get_status().errors
                assert "same sensors" in error and "ash" not in error and "birch" not in error
                assert [alert.text for alert in handle.journal.read_records(Alert)] == [error]
    with create_daemon(broker, tmp_path / "state") as daemon:
        write_door_home("birch", prefixes={"zigbee2mqtt": "homes/birch"})
        ConfigLoader(daemon, tmp_path, None, Shard()).load_all()
        daemon.wait_online()
        assert [handle.get_status().errors for handle in daemon.homes.values()] == [[], []]
