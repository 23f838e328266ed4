"""A pause of recording in the daemon, with a real broker."""

import time

import pytest

from prompting.daemon.commands import MarkActivity, PauseRecording, ResumeRecording
from prompting.daemon.consent import append_entries, create_entry, get_consent_path
from prompting.engine.decisions import Alert
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.journal.coverage import read_outages
from prompting.journal.replay import REPLAYED_RECORD_TYPES, replay_journal
from prompting.summaries.verdict import get_verdict
from tests.brokers import RecordingClient, start_mosquitto, wait_until
from tests.daemon.support import create_daemon, get_alert_kinds, publish_readings, start_home

KIND_BY_SENSOR = {"caddy": "door", "kettle": "power", "hob": "burner", "box": "door"}
KIND_BY_SENSOR |= {"hall": "motion", "pendant": "sos"}
SETTINGS = {
    "sensors": {id: {"kind": kind} for id, kind in KIND_BY_SENSOR.items()},
    "hazards": {"hob": {"sensor": "hob", "after": "1h"}},
}


def list_readings(handle):
    return [(event.sensor, event.value, event.live) for event in handle.journal.read_events()]


def test_pause_records_only_a_call_for_help_and_survives_a_restart(broker, listener, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, **SETTINGS)
        publish_readings(listener, "hob", "ON")
        wait_until(lambda: handle.get_status().engine.hazards)
        handle.execute_command(PauseRecording())
        paused_at = time.time()
        publish_readings(listener, "hob", "OFF")
        publish_readings(listener, "caddy", "OPEN", "CLOSE")
        listener.publish("prompting/flat/activity", {"activity": "tea", "state": "start"})
        with pytest.raises(PromptingError, match="recording is paused"):
            handle.execute_command(MarkActivity("tea", starts=True))
        publish_readings(listener, "pendant", "ON")
        wait_until(lambda: get_alert_kinds(listener) == ["gap", "sos"])
    publish_readings(listener, "hall", "ON", "OFF")  # the broker queues these
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, **SETTINGS)
        status = handle.get_status()
        assert status.engine.is_paused and not get_verdict(status.home, status.engine).is_well
        readings = [("hob", "ON", True), ("pendant", "ON", False)]
        assert list_readings(handle) == readings

        handle.execute_command(ResumeRecording())
        status = handle.get_status().engine
        assert status.connected and not (status.is_paused or status.hazards)
        listener.publish("prompting/flat/sensor/box", {"value": "OPEN", "time": paused_at})
        publish_readings(listener, "hall", "ON")
        readings += [("hob", "OFF", False), ("hall", "OFF", False)]
        readings += [("box", "OPEN", False), ("hall", "ON", True)]
        wait_until(lambda: list_readings(handle) == readings)
        journal = handle.journal
    assert not listener.get_payloads("prompting/flat/prompt")
    assert get_alert_kinds(listener) == ["gap", "sos"]
    (outage,) = read_outages(journal)
    assert outage.start <= paused_at < outage.end
    records = journal.read_records(*REPLAYED_RECORD_TYPES)
    decisions = replay_journal(Engine(handle.home), journal.read_events(), records)
    rules = [item.rule for item in decisions if isinstance(item, Alert) and not item.repeat]
    assert rules == ["pause", "pendant"]


def test_timed_pause_ends_only_once_the_broker_is_back(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr("prompting.daemon.timer.MAINTENANCE_INTERVAL", 0.05)
    with start_mosquitto(tmp_path) as broker, create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, **SETTINGS, health={"grace": "0.2s"})
        for minutes in (0, -1, 1e9):
            with pytest.raises(PromptingError, match="up to 366 days"):
                handle.execute_command(PauseRecording(minutes))
        handle.execute_command(PauseRecording())
        broker.stop()
        wait_until(lambda: not handle.online)
        handle.execute_command(PauseRecording(minutes=0.001))
        wait_until(lambda: "no help button works" in str(handle.get_status().engine.alerts))
        assert handle.get_status().engine.is_paused
        broker.start()
        wait_until(lambda: not handle.get_status().engine.is_paused)
        with RecordingClient(broker) as hub:
            publish_readings(hub, "hall", "ON")
            wait_until(lambda: list_readings(handle))


def test_hazards_that_begin_in_a_pause_are_watched_after_a_restart(broker, listener, tmp_path):
    settings = SETTINGS | {"sensors": SETTINGS["sensors"] | {"smoke": {"kind": "smoke"}}}
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, **settings)
        handle.execute_command(PauseRecording())
        for sensor in ("hob", "smoke", "kettle", "pendant"):
            publish_readings(listener, sensor, "ON")
        wait_until(lambda: "sos" in get_alert_kinds(listener))
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, **settings)
        handle.execute_command(ResumeRecording())
        assert len(handle.get_status().engine.hazards) == 2
        assert {sensor for sensor, *_ in list_readings(handle)} == {"hob", "smoke", "pendant"}


@pytest.mark.parametrize("restarts", [False, True])
def test_late_reading_from_a_pause_sets_only_the_state(restarts, broker, listener, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, **SETTINGS)
        handle.execute_command(PauseRecording())
        paused_at = time.time()
        handle.execute_command(ResumeRecording())
        if restarts:
            daemon.remove_homes("flat")
            handle = start_home(daemon, **SETTINGS)
        publish_readings(listener, "kettle", "ON")
        publish_readings(listener, "kettle", {"value": "OFF", "time": paused_at})  # superseded
        publish_readings(listener, "hob", {"value": "ON", "time": paused_at})
        wait_until(lambda: handle.get_status().engine.hazards, timeout=3)
        assert list_readings(handle) == [("kettle", "ON", True), ("hob", "ON", False)]
        assert not handle.journal.read_late_events()
        assert all(event.time > paused_at for event in handle.journal.read_events())


@pytest.mark.parametrize("last_decision", ["withdrawn", "resident_agreed"])
def test_withdrawal_outlasts_a_lost_journal(last_decision, broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, **SETTINGS)
        handle.execute_command(PauseRecording())
        for decision in ("withdrawn", last_decision):
            entry = create_entry(handle.home, 90, time.time(), "Resident", decision)
            append_entries(get_consent_path(tmp_path, "flat"), entry)
    handle.journal.path.write_bytes(b"corrupt" * 1000)
    with create_daemon(broker, tmp_path) as daemon:
        status = start_home(daemon, **SETTINGS).get_status()
        assert status.engine.is_paused is (last_decision == "withdrawn")
        assert status.resume_at is None
