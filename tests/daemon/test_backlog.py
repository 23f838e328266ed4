"""What a persistent session on Mosquitto proves about an outage, and how late events are stored."""

import shutil
import time
from pathlib import Path

import pytest

from prompting.daemon.backlog import MAX_PACKET_ID, BacklogVerifier
from prompting.engine.decisions import Alert, get_first_id
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import parse_home
from prompting.journal.records import BacklogRecord
from prompting.journal.state_store import StateStore
from prompting.mqtt import session
from prompting.mqtt.connection import Message
from tests.brokers import RecordingClient, start_mosquitto, wait_until
from tests.daemon.support import (
    create_daemon,
    make_home_yaml,
    open_journal,
    publish_readings,
    start_home,
)

ALERT_TOPIC, BOX_TOPIC = "prompting/flat/alert", "prompting/flat/sensor/box"


@pytest.fixture(autouse=True)
def short_timeout(monkeypatch):
    monkeypatch.setattr(session, "RESPONSE_TIMEOUT", 0.7)


def run_with_first_readings(broker, state_directory, hub):
    """Run the daemon until it has received the box at QoS 1 and the hall sensor at QoS 0."""
    with create_daemon(broker, state_directory) as daemon:
        journal = start_home(daemon).journal
        event_count = len(journal.read_events())
        hub.publish(BOX_TOPIC, "CLOSE")
        hub.publish("prompting/flat/sensor/hall", "OFF", qos=0)
        wait_until(lambda: len(journal.read_events()) == event_count + 2)


def restart_and_get_lossless_sensors(broker, state_directory):
    started_at = time.time()
    with create_daemon(broker, state_directory) as daemon:
        records = start_home(daemon).journal.read_records(BacklogRecord, since=started_at)
    return [sensor for record in records for sensor in record.sensors]


def test_only_qos_1_sensors_are_lossless_after_each_restart(mosquitto, tmp_path):
    with RecordingClient(mosquitto) as hub:
        run_with_first_readings(mosquitto, tmp_path, hub)
        assert restart_and_get_lossless_sensors(mosquitto, tmp_path) == ["box"]
        publish_readings(hub, "box", "OPEN", "CLOSE")
        assert restart_and_get_lossless_sensors(mosquitto, tmp_path) == ["box"]


def test_shipped_broker_configuration_keeps_qos_0_messages(tmp_path):
    setting = "upgrade_outgoing_qos true"
    assert setting in (Path(__file__).parents[2] / "deploy" / "compose.yaml").read_text()
    with start_mosquitto(tmp_path, setting) as broker, RecordingClient(broker, "x") as hub:
        run_with_first_readings(broker, tmp_path, hub)
        hub.publish("prompting/flat/sensor/hall", "ON", qos=0)
        hub.publish(BOX_TOPIC, "CLOSE")
        assert sorted(restart_and_get_lossless_sensors(broker, tmp_path)) == ["box", "hall"]
        with create_daemon(broker, tmp_path) as daemon:
            events = start_home(daemon).journal.read_events()
    assert ("hall", "ON") in [(event.sensor, event.value) for event in events]


def test_reconnection_without_restart_is_lossless(mosquitto, tmp_path):
    with RecordingClient(mosquitto) as hub, create_daemon(mosquitto, tmp_path) as daemon:
        journal = start_home(daemon).journal
        hub.publish(BOX_TOPIC, "CLOSE")
        wait_until(journal.read_events)
        connection = daemon._running["flat"].listener.session.connection
        daemon._loop.call_soon_threadsafe(connection.abort, "simulated network failure")
        assert wait_until(lambda: journal.read_records(BacklogRecord))[0].sensors == ("box",)


def test_overflowed_queue_is_not_lossless(tmp_path):
    with (
        start_mosquitto(tmp_path, "max_queued_messages 30") as broker,
        RecordingClient(broker, "x") as hub,
    ):
        run_with_first_readings(broker, tmp_path, hub)
        publish_readings(hub, "hall", *range(60))
        assert restart_and_get_lossless_sensors(broker, tmp_path) == []
    assert len(open_journal(tmp_path).read_events()) > 20


def test_restarted_broker_is_not_lossless(mosquitto, tmp_path, system_time):
    with RecordingClient(mosquitto) as hub:
        run_with_first_readings(mosquitto, tmp_path, hub)
    mosquitto.stop()  # it saves the session, but accepts no message while it is down
    system_time.offset += 45
    mosquitto.start()
    assert restart_and_get_lossless_sensors(mosquitto, tmp_path) == []


def test_restored_backup_is_not_lossless(mosquitto, tmp_path):
    with RecordingClient(mosquitto) as hub:
        run_with_first_readings(mosquitto, tmp_path / "state", hub)
        shutil.copytree(tmp_path / "state", tmp_path / "backup")
        run_with_first_readings(mosquitto, tmp_path / "state", hub)
    assert restart_and_get_lossless_sensors(mosquitto, tmp_path / "backup") == []


def test_broker_without_uptime_is_not_lossless(tmp_path):
    with start_mosquitto(tmp_path, "sys_interval 0") as broker, RecordingClient(broker) as hub:
        run_with_first_readings(broker, tmp_path, hub)
        assert restart_and_get_lossless_sensors(broker, tmp_path) == []


@pytest.mark.parametrize(
    ("packet_ids", "expected"), [([MAX_PACKET_ID, 1, 2], ["box"]), ([1, 2], [])]
)
def test_packet_ids_wrap_around(tmp_path, packet_ids, expected):
    store = StateStore(tmp_path / "flat.sqlite", 90, None)
    verifier = BacklogVerifier(store, parse_home(make_home_yaml()))
    verifier.track_messages([Message(BOX_TOPIC, b"CLOSE", False, 7, False)], MAX_PACKET_ID - 1)
    backlog = [Message("other", b"", False, id, False) for id in packet_ids]
    assert verifier.find_lossless_sensors(backlog) == expected
    store.close()


def test_late_events_are_journalled_with_their_timestamp_or_span(
    mosquitto, tmp_path, system_time, caplog
):
    with RecordingClient(mosquitto) as hub:
        run_with_first_readings(mosquitto, tmp_path, hub)
        stopped_at = time.time()
        hub.publish(BOX_TOPIC, {"value": "OPEN", "time": stopped_at + HOUR})
        hub.publish(BOX_TOPIC, "CLOSE")
        hub.publish(BOX_TOPIC, {"value": "OPEN", "time": 0})  # a clock that was never set
    system_time.offset += 9 * HOUR
    with create_daemon(mosquitto, tmp_path) as daemon:
        records = start_home(daemon).journal.read_late_events()
    spans = [(record.earliest - stopped_at, record.latest - stopped_at) for record in records]
    assert spans[0] == pytest.approx((HOUR, HOUR), abs=0.001)
    assert spans[1:] == [pytest.approx((0, 9 * HOUR), abs=30)] * 2
    assert "1 hour" not in caplog.text and "8 hours old" not in caplog.text


def test_only_latest_repeat_of_alert_waits_for_broker(mosquitto, tmp_path):
    with (
        RecordingClient(mosquitto, client_id="carer") as carer,
        create_daemon(mosquitto, tmp_path) as daemon,
    ):
        handle = start_home(daemon)
        mosquitto.stop()
        wait_until(lambda: not handle.online)
        now = time.time()
        alerts = [Alert("a", now, "hazard", "Hob", True), Alert("b", now, "watch", "Door", True)]
        alerts += [Alert(f"a.{n}", now, "hazard", "Hob", True, n) for n in range(1, 30)]
        alerts += [Alert("b.1", now, "watch", "Back indoors", repeat=1, over=True)]
        outbox = daemon._running["flat"].listener.outbox
        handle._run_on_loop(lambda _: outbox.add_decisions(alerts))
        mosquitto.start()
        wait_until(lambda: "b.1" in [alert["id"] for alert in carer.get_json_payloads(ALERT_TOPIC)])
    ids = [
        alert["id"]
        for alert in carer.get_json_payloads(ALERT_TOPIC)
        if get_first_id(alert["id"]) in "ab"
    ]
    assert ids == ["b", "a.29", "b.1"]


def set_time_of_day(system_time, hour):
    """Move the clock forward to the next `hour` o'clock in UTC."""
    system_time.offset += (hour * HOUR - time.time()) % DAY


def simulate_downtime(system_time, monkeypatch, seconds):
    """Advance the daemon's clock, and the uptime of a broker that has kept running."""
    read_uptime = session._read_uptime

    async def read_advanced_uptime(connection):
        return await read_uptime(connection) + seconds

    system_time.offset += seconds
    monkeypatch.setattr(session, "_read_uptime", read_advanced_uptime)


@pytest.mark.parametrize("is_lossless", [True, False])
def test_night_exit_during_45_second_restart_alerts(
    mosquitto, tmp_path, system_time, monkeypatch, is_lossless
):
    settings = {
        "sensors": {"door": {"kind": "door"}, "bed": {"kind": "motion", "room": "bedroom"}},
        "presence": {"outer_doors": ["door"], "bedroom": "bedroom"},
        "watch": {"night_door": {"between": "23:00-05:00", "after": "1s"}},
        "activities": {},
        "medicine": {},
        "hazards": {},
    }
    set_time_of_day(system_time, 2)
    with RecordingClient(mosquitto) as hub:
        with create_daemon(mosquitto, tmp_path) as daemon:
            journal = start_home(daemon, **settings).journal
            publish_readings(hub, "door", "CLOSE")
            publish_readings(hub, "bed", "ON", "OFF")
            wait_until(lambda: len(journal.read_events()) == 3)
        publish_readings(hub, "door", "OPEN", "CLOSE")
        if is_lossless:
            simulate_downtime(system_time, monkeypatch, 45)
        else:
            system_time.offset += 45  # the broker's uptime now shows a restart
        with create_daemon(mosquitto, tmp_path) as daemon:
            start_home(daemon, **settings)
            alerts = wait_until(
                lambda: [a for a in hub.get_json_payloads(ALERT_TOPIC) if a["kind"] == "watch"], 15
            )
    assert (alerts[0]["rule"], alerts[0]["urgent"]) == ("night_door", True)
    assert bool(journal.read_records(BacklogRecord)) == is_lossless


@pytest.mark.parametrize(("qos", "is_uncertain"), [(1, False), (0, True)])
def test_outage_in_dose_window_is_uncertain_only_at_qos_0(
    mosquitto, tmp_path, system_time, monkeypatch, qos, is_uncertain
):
    medicine = {"pills": {"sensor": "box", "window": "08:00-09:00"}}
    set_time_of_day(system_time, 3)  # the time before the first start is unobserved too
    with RecordingClient(mosquitto) as hub, create_daemon(mosquitto, tmp_path) as daemon:
        journal = start_home(daemon, medicine=medicine).journal
        hub.publish(BOX_TOPIC, "CLOSE", qos=qos)
        publish_readings(hub, "hall", "ON")
        wait_until(lambda: len(journal.read_events()) == 2)
    simulate_downtime(system_time, monkeypatch, 5 * HOUR + 10 * MINUTE)
    with create_daemon(mosquitto, tmp_path) as daemon:
        (dose,) = start_home(daemon, medicine=medicine).get_status().engine.doses
    assert (dose.uncertainty is not None) == is_uncertain
