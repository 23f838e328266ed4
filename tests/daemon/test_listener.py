"""The daemon on a real broker, with valid and invalid input."""

import asyncio
import random
import signal
import stat
import time
from datetime import datetime

import psutil

from prompting.daemon import clock, inbox, timer
from prompting.engine.decisions import Prompt
from tests.brokers import RecordingClient, wait_until
from tests.daemon.support import DaemonProcess, create_daemon, open_journal, start_home, write_home

PROMPT, ALERT = "prompting/flat/prompt", "prompting/flat/alert"
EXTRA_ALERT_KEYS = ("urgent", "repeat", "over", "rule")


def get_sensor_topic(name):
    return f"prompting/flat/sensor/{name}"


def test_stall_is_prompted_and_hazard_is_alerted(each_broker, tmp_path):
    home = write_home(tmp_path, zone="Asia/Kolkata", medicine={})
    with (
        RecordingClient(each_broker) as hub,
        DaemonProcess(home, each_broker.url, tmp_path / "state") as run,
    ):
        hub.wait_for_status("flat")
        hub.publish("prompting/flat/activity", {"activity": "tea", "state": "start"})
        hub.publish(get_sensor_topic("caddy"), "OPEN")
        prompt = wait_until(lambda: hub.get_json_payloads(PROMPT))[0]
        assert {"id", "time", "expires", "activity", "step", "level", "text", "reason"} <= {*prompt}
        assert {"media", "room"} <= {*prompt}
        assert (prompt["activity"], prompt["step"], prompt["level"]) == ("tea", "boil", 1)
        assert prompt["text"] == "Is the kettle on?"
        sent_at, expires = (datetime.fromisoformat(prompt[key]) for key in ("time", "expires"))
        assert prompt["time"].endswith("+05:30")
        assert (expires - sent_at).total_seconds() == 30

        hub.publish(
            get_sensor_topic("hob"),
            {"value": True, "time": datetime.now().astimezone().isoformat()},
        )
        alert = wait_until(lambda: hub.get_json_payloads(ALERT))[0]
        assert ({*alert}, alert["kind"]) == (
            {"id", "time", "kind", "text", *EXTRA_ALERT_KEYS},
            "hazard",
        )
        wait_until(
            lambda: hub.get_json_payloads("prompting/flat/state")[-1]["alerts"] == [alert["id"]]
        )
        hub.publish("prompting/flat/ack", {"id": alert["id"]})
        wait_until(lambda: hub.get_json_payloads("prompting/flat/state")[-1]["alerts"] == [])

        peers = {item.raddr for item in psutil.Process(run.process.pid).net_connections()}
        assert peers - {()} == {(each_broker.host, each_broker.port)}
        assert run.stop() == 0
        hub.wait_for_status("flat", "offline")
    with RecordingClient(each_broker) as new_subscriber:
        new_subscriber.wait_for_status("flat", "offline")
        assert not new_subscriber.get_payloads(PROMPT)
    assert all(message.qos == 1 for _, message in hub.messages if message.topic in (PROMPT, ALERT))


def test_invalid_payloads_do_not_stop_home(listener, broker, tmp_path, caplog):
    rng = random.Random(0)
    bad_payloads = [
        b"\xff\xfe",
        b"{",
        b"[" * 60_000,
        b"x" * 3_000_000,
        b"null",
        b"{}",
        b"[]",
        b"\0",
    ]
    bad_payloads += [
        b'{"value": {"a": 1}}',
        b'{"value": 1, "time": "noon"}',
        b'{"value": 1, "time": NaN}',
    ]
    bad_payloads += [b'{"activity": ["tea"], "state": "start"}', b'{"activity": "tea", "state": 1}']
    bad_payloads += [
        b'{"id": {}}',
        b'{"id": "\\ud800"}',
        b'{"value": "\\ud800"}',
        b'{"minutes": 1e999}',
    ]
    bad_payloads += [
        b'{"minutes": -1}',
        b'{"minutes": "nan"}',
        b'{"minutes": 1' + b"0" * 400 + b"}",
    ]
    bad_payloads += [rng.randbytes(rng.randrange(1, 200)) for _ in range(10)]
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        for topic in ("sensor/hall", "sensor/nobody", "activity", "ack", "snooze", "mode", "owner"):
            sent = [
                listener.client.publish(f"prompting/flat/{topic}", item, 1) for item in bad_payloads
            ]
            sent[-1].wait_for_publish(30)
        listener.publish(get_sensor_topic("hob"), "ON")
        assert [
            alert["kind"] for alert in wait_until(lambda: listener.get_json_payloads(ALERT))
        ] == ["hazard"]
        assert (handle.get_status().engine.mode, handle.get_status().engine.snoozed_until) == (
            "live",
            None,
        )
    assert caplog.text.count("ignored a message") == 6  # once for each topic, not each message
    assert "sensor/nobody" in caplog.text


def test_retained_messages_set_state_and_start_nothing(listener, broker, tmp_path):
    listener.publish(get_sensor_topic("caddy"), "OPEN", retain=True)
    listener.publish("prompting/flat/activity", {"activity": "tea", "state": "start"}, retain=True)
    listener.publish("prompting/flat/mode", "away", retain=True)
    with create_daemon(broker, tmp_path) as daemon:
        status = start_home(daemon).get_status().engine
    assert status.sensors["caddy"].active
    assert (status.activity, status.mode) == (None, "live")


def test_shadow_mode_records_prompts_and_publishes_only_alerts(listener, broker, tmp_path):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        listener.publish("prompting/flat/mode", "Shadow")
        listener.publish(get_sensor_topic("caddy"), "OPEN")
        assert wait_until(lambda: handle.journal.read_records(Prompt))[0].shadow
        listener.publish("prompting/flat/snooze", {"minutes": 60})
        listener.publish(get_sensor_topic("hob"), "ON")
        wait_until(lambda: listener.get_json_payloads(ALERT))
        assert handle.get_status().engine.snoozed_until > time.time() + 3000
    assert not listener.get_json_payloads(PROMPT)


def test_message_timestamp_is_used_only_if_plausible(listener, broker, tmp_path, monkeypatch):
    # Engine time is monotonic, so a tick while the message is in transit would override its time.
    monkeypatch.setattr(timer, "MAINTENANCE_INTERVAL", 1e6)
    monkeypatch.setattr(timer, "EXPEDITED_MAINTENANCE_DELAY", 1e6)
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        timestamp = time.time()
        listener.publish(get_sensor_topic("hall"), {"value": "ON", "time": timestamp})
        listener.publish(get_sensor_topic("caddy"), {"value": "OPEN", "time": timestamp - 3600})
        wait_until(lambda: len(handle.journal.read_events()) == 2)
        assert handle.get_status().engine.activity is None  # a late event starts no activity
        listener.publish(
            get_sensor_topic("caddy"), {"value": "CLOSE", "time": timestamp + 86_400 * 365}
        )
        listener.publish(get_sensor_topic("hall"), {"value": "OFF", "time": "1970-01-01T00:00:00Z"})
        listener.publish(get_sensor_topic("hob"), {"value": "ON", "time": timestamp - 86_400})
        assert wait_until(lambda: listener.get_json_payloads(ALERT))[0]["kind"] == "hazard"
        events = handle.journal.read_events()
    assert events[0].time == timestamp
    assert [event.live for event in events] == [True, False, True, True, False]
    assert all(timestamp <= event.time <= time.time() for event in events)


def test_slow_sender_clock_does_not_silence_home(listener, broker, tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "MIN_OFFSET_DURATION", 0.2)
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        listener.publish(get_sensor_topic("hall"), {"value": "ON", "time": time.time() - 3600})
        wait_until(handle.journal.read_events)
        time.sleep(0.25)
        listener.publish(get_sensor_topic("caddy"), {"value": "OPEN", "time": time.time() - 3600})
        prompt = wait_until(lambda: listener.get_json_payloads(PROMPT))[0]
    assert datetime.fromisoformat(prompt["expires"]).timestamp() > time.time() - 600


def test_flooding_sensor_is_faulty_and_others_still_work(listener, broker, tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_MESSAGES_PER_MINUTE", 50)
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        for count in range(200):
            listener.client.publish(get_sensor_topic("hall"), count % 2, 1)
        listener.publish(get_sensor_topic("hob"), "ON")
        wait_until(lambda: len(listener.get_json_payloads(ALERT)) == 2)
        assert [alert["kind"] for alert in listener.get_json_payloads(ALERT)] == ["flood", "hazard"]
        assert len(handle.journal.read_events()) == 51
        assert handle.get_status().engine.sensors["hall"].fault == "unavailable"


def test_device_topics_are_read_and_discovery_is_published(broker, tmp_path):
    sensors = {"door": {"kind": "door", "preset": "zigbee2mqtt"}}
    config = "homeassistant/device/prompting_flat/config"
    with (
        RecordingClient(broker, "homeassistant/#") as hub,
        create_daemon(broker, tmp_path) as daemon,
    ):
        handle = start_home(daemon, sensors=sensors, activities={}, medicine={}, hazards={})
        for battery in (91, 90):
            hub.publish("zigbee2mqtt/door", {"contact": False, "battery": battery})

        def get_live_flags():
            return [event.live for event in handle.journal.read_events() if event.value == "false"]

        wait_until(lambda: get_live_flags() == [True, False])
        hub.publish("homeassistant/status", "online")
        wait_until(lambda: len(hub.get_payloads(config)) == 2)


def test_reload_applies_valid_file_and_ignores_invalid_one(listener, broker, tmp_path):
    home, state = write_home(tmp_path), tmp_path / "state"
    with DaemonProcess(home, broker.url, state) as run:
        listener.wait_for_status("flat")
        listener.publish(get_sensor_topic("box"), "OPEN")
        listener.publish(get_sensor_topic("box"), "CLOSE")
        home.write_text("name: flat\nsensors: [")
        run.process.send_signal(signal.SIGHUP)
        run.wait_for_log("goes on with its old settings")
        listener.publish(get_sensor_topic("hob"), "ON")
        wait_until(lambda: listener.get_json_payloads(ALERT))

        write_home(tmp_path, mode="away")
        run.process.send_signal(signal.SIGHUP)
        wait_until(lambda: listener.get_json_payloads("prompting/flat/state")[-1]["mode"] == "away")
        listener.publish(get_sensor_topic("box"), "OPEN")
        wait_until(lambda: "double dose" in listener.get_json_payloads(ALERT)[-1]["text"])
        assert listener.get_payloads("prompting/flat/status") == ["online"]
        assert {stat.S_IMODE(file.stat().st_mode) for file in state.iterdir()} == {0o600}
        assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert len(open_journal(state).read_events()) == 4


def test_unmapped_reading_is_logged_once(listener, broker, tmp_path, caplog):
    with create_daemon(broker, tmp_path) as daemon:
        handle = start_home(daemon)
        for value in ("0.0", "Unavailable", "heating", "heating"):
            listener.publish(get_sensor_topic("hob"), value)
        wait_until(lambda: len(handle.journal.read_events()) == 4)
    assert caplog.text.count("neither on nor off") == 1
    assert "'heating'" in caplog.text


def test_daemon_runs_inside_another_event_loop(listener, broker, tmp_path):
    async def run_daemon():
        with create_daemon(broker, tmp_path) as daemon:
            start_home(daemon)

    asyncio.run(run_daemon())
    listener.wait_for_status("flat", "offline")
