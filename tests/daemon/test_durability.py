"""Alerts, events and uncertainty survive a full disk, a takeover and a faulty broker."""

import json
import signal
import socket

import pytest

from prompting.daemon import listener as listener_module
from prompting.daemon import outbox, timer
from prompting.daemon.commands import Acknowledge, SendPrompt
from prompting.engine.engine import Engine
from prompting.journal.database import Journal, JournalError
from prompting.journal.records import OutageEndRecord, OutageStartRecord
from prompting.mqtt import connection, session
from tests.brokers import MOSQUITTO_PATH, RecordingClient, start_mosquitto, wait_until
from tests.daemon.crash_testing import ALERT, PROMPT
from tests.daemon.support import (
    create_daemon,
    get_alert_kinds,
    open_journal,
    publish_readings,
    start_home,
)

pytestmark = pytest.mark.skipif(not MOSQUITTO_PATH, reason="Mosquitto is not installed")


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(listener_module, "ALERT_RESEND_DELAY", 0.5)
    monkeypatch.setattr(listener_module, "STANDBY_RETRY_DELAY", 0.2)
    monkeypatch.setattr(timer, "MAINTENANCE_INTERVAL", 0.2)
    monkeypatch.setattr(session, "RESPONSE_TIMEOUT", 0.7)


def raise_disk_full(self, state):
    raise JournalError("the disk is full")


@pytest.mark.parametrize("window", [connection.RECEIVE_MAXIMUM, 20])
def test_full_disk_leaves_burner_event_queued_for_next_run(
    listener, broker, tmp_path, monkeypatch, window
):
    monkeypatch.setattr(
        connection, "RECEIVE_MAXIMUM", window
    )  # as with a broker that allows no more
    with monkeypatch.context() as patch, create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        patch.setattr(Journal, "commit", raise_disk_full)
        publish_readings(listener, "hall", *range(50))
        publish_readings(listener, "hob", "ON")
        publish_readings(listener, "hall", *range(50, 100))
        publish_readings(listener, "caddy", "OPEN")
        wait_until(lambda: handle.get_status().engine.sensors["caddy"].active)
        wait_until(lambda: get_alert_kinds(listener) == ["journal", "hazard"])
    assert not open_journal(tmp_path).read_events()
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        wait_until(lambda: get_alert_kinds(listener).count("hazard") == 2)
    if window > 100:
        assert len(open_journal(tmp_path).read_events()) == 102


def test_open_alerts_are_resent_on_home_assistant_birth(broker, tmp_path):
    prefixes = {"status": "homes/flat/status", "discovery": "homes/flat/ha"}
    with RecordingClient(broker, "#") as hub, create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon, prefixes=prefixes)
        publish_readings(hub, "hob", "ON")
        first_alert = wait_until(lambda: hub.get_json_payloads(ALERT))[0]
        hub.publish("homes/flat/status", "online")
        wait_until(lambda: hub.get_json_payloads(ALERT) == [first_alert, first_alert])
        handle.execute_command(Acknowledge(first_alert["id"]))
        hub.publish("homes/flat/status", "online")
        publish_readings(hub, "hall", "ON")
        wait_until(lambda: len(handle.journal.read_events()) == 2)
        handle.execute_command(SendPrompt("Hello"))
        wait_until(lambda: hub.get_json_payloads(PROMPT)[-1]["text"] == "Hello")
    assert len(hub.get_json_payloads(ALERT)) == 2
    assert hub.get_payloads("homes/flat/ha/device/prompting_flat/config")


def test_alert_lost_by_killed_broker_is_resent(broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        with RecordingClient(broker) as hub:
            publish_readings(hub, "hob", "ON")
            lost_alert = wait_until(lambda: hub.get_json_payloads(ALERT))[0]
        handle.get_status()
        broker.kill()
        broker.start()
        with RecordingClient(broker) as carer:
            wait_until(lambda: lost_alert in carer.get_json_payloads(ALERT))


def test_acl_denial_of_alerts_is_reported_and_loses_none(tmp_path, caplog):
    access_list = tmp_path / "acl"
    access_list.write_text(f"topic readwrite prompting/#\ntopic deny {ALERT}\n")
    with (
        start_mosquitto(tmp_path, f"acl_file {access_list}") as broker,
        RecordingClient(broker) as hub,
        create_daemon(broker, tmp_path / "state") as daemon,
    ):
        handle = start_home(daemon)
        publish_readings(hub, "hob", "ON")
        wait_until(
            lambda: (
                [alert.kind for alert in handle.get_status().engine.alerts]
                == ["hazard", "delivery"]
            )
        )
        assert f"access list refuses {ALERT}" in caplog.text
        access_list.write_text("topic readwrite prompting/#\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "hazard" in get_alert_kinds(hub))
        wait_until(
            lambda: (
                ("delivery", True)
                in [(alert["kind"], alert["over"]) for alert in hub.get_json_payloads(ALERT)]
            )
        )


def test_alert_queue_is_bounded_and_keeps_urgent_alerts(broker, tmp_path):
    broker.stop()
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon, wait=False)
        home = daemon._running["flat"].listener

        def raise_alerts(now):
            for kind in ["hazard"] + ["sensor"] * 300:
                home.outbox.add_decisions(home.engine.raise_alert(now, kind, "Please look."))

        daemon.homes["flat"]._run_on_loop(raise_alerts)
    queued_kinds = [json.loads(payload)["kind"] for payload in home.store.queued_alerts.values()]
    assert (len(queued_kinds), queued_kinds[0]) == (outbox.MAX_QUEUED_ALERTS, "hazard")


def test_connection_without_echo_starts_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "ECHO_INTERVAL", 0.05)
    monkeypatch.setattr(session, "MAX_MISSED_ECHOES", 1)
    access_list = tmp_path / "acl"
    access_list.write_text("topic readwrite prompting/#\n")
    with (
        start_mosquitto(tmp_path, f"acl_file {access_list}") as broker,
        create_daemon(broker, tmp_path / "state") as daemon,
    ):
        handle = start_home(daemon)
        access_list.write_text("topic write prompting/#\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until(lambda: handle.journal.read_records(OutageStartRecord))


@pytest.fixture
def outage_calls(monkeypatch):
    """Record the names of the engine's outage methods, in call order."""
    calls = []
    for name in ("start_outage", "end_outage", "record_lost_history"):
        original = getattr(Engine, name)

        def record_call(engine, time, name=name, original=original):
            calls.append(name)
            return original(engine, time)

        monkeypatch.setattr(Engine, name, record_call)
    return calls


def test_every_restart_and_reconnection_is_outage(broker, tmp_path, outage_calls):
    with create_daemon(broker, tmp_path) as daemon:
        start_home(daemon)
    assert outage_calls == ["end_outage"]
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        assert outage_calls == ["end_outage", "start_outage", "end_outage"]
        broker.kill()
        broker.start()
        wait_until(lambda: outage_calls.count("end_outage") == 3)
        records = wait_until(
            lambda: handle.journal.read_records(OutageStartRecord, OutageEndRecord)[3:]
        )
    assert [type(record) for record in records] == [OutageEndRecord]
    assert "record_lost_history" not in outage_calls


def test_empty_journal_for_known_home_is_takeover(broker, tmp_path, outage_calls):
    for state in ("one", "two"):
        assert "record_lost_history" not in outage_calls
        with create_daemon(broker, tmp_path / state) as daemon:
            start_home(daemon)
    assert outage_calls[-2:] == ["record_lost_history", "end_outage"]


def test_start_after_standby_is_takeover(broker, tmp_path, outage_calls):
    with create_daemon(broker, tmp_path / "two") as second_daemon:
        start_home(second_daemon)  # so that its journal is not empty
        second_daemon.remove_homes("flat")
        with create_daemon(broker, tmp_path / "one") as first_daemon:
            start_home(first_daemon)
            handle = start_home(second_daemon, wait=False)
            wait_until(second_daemon.get_rejections)
            outage_calls.clear()
        wait_until(lambda: handle.online and "end_outage" in outage_calls)
    assert outage_calls[-2:] == ["record_lost_history", "end_outage"]


def test_systemd_watchdog_is_pinged(broker, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        monkeypatch.chdir(tmp_path)  # a socket's path must be short
        systemd.bind("notify")
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        monkeypatch.setenv("WATCHDOG_USEC", "100000")
        with create_daemon(broker, tmp_path):
            assert [systemd.recv(99) for _ in range(2)] == [b"WATCHDOG=1"] * 2
