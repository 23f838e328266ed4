import math

import pytest

from prompting.daemon.daemon import Daemon
from prompting.daemon.rehearsal import run_rehearsal
from prompting.engine.decisions import Alert, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.events import ActivityMark, Log
from prompting.home import parse_home
from prompting.mqtt.broker import Broker
from tests.brokers import RecordingClient, find_free_port, wait_until

HOME = parse_home("""
name: flat
zone: UTC
mode: live
sensors:
  caddy: {kind: door, preset: zigbee2mqtt}
  "kettle #1": {kind: power, above: 100, topic: plugs/kettle}
  box: {kind: door}
activities:
  tea:
    steps:
      - {id: teabag, evidence: caddy}
      - {id: boil, evidence: "kettle #1"}
medicine:
  morning: {sensor: box, window: 09:10-09:20}
""")
NINE_AM = 1772355600.0


def make_morning_log(noise_count=0):
    """Tea that stalls for three minutes, and a medicine box that is opened twice."""
    rows = [(0, "box", "OPEN"), (5, "box", "CLOSE"), (60, "caddy", "OPEN"), (65, "caddy", "CLOSE")]
    rows += [(66 + index / 100, "thermometer", "21") for index in range(noise_count)]
    rows += [(240, "kettle #1", "1800"), (400, "box", "OPEN")]
    offsets, sensors, values = map(list, zip(*rows, strict=True))
    times = [NINE_AM + offset for offset in offsets]
    marks = [
        ActivityMark(2, times[2], "tea", True),
        ActivityMark(len(rows) - 2, times[-2], "tea", False),
    ]
    return Log("morning", times, sensors, values, marks, cues=[NINE_AM + 200])


@pytest.mark.parametrize(("speed", "use_marks"), [(math.inf, False), (1000, True)])
def test_rehearsal_matches_replay(each_broker, speed, use_marks):
    logs, lines = (
        [make_morning_log(noise_count=1200 if speed == math.inf else 0), make_morning_log()],
        [],
    )
    address = Broker(each_broker.host, each_broker.port)
    received = run_rehearsal(logs, HOME, None, address, speed, use_marks, lines.append)
    replayed = [
        (decision.time, decision.text)
        for log in logs
        for decision in play(Engine(HOME), log, use_marks)
        if isinstance(decision, Prompt | Alert)
    ]
    assert [(decision.time, decision.fields["text"]) for decision in received] == replayed
    assert [decision.kind for decision in received] == ["prompt", "prompt", "alert"] * 2
    assert "PROMPT" in lines[1] and sum("caregiver" in line for line in lines) == 2


def test_rehearsal_is_isolated_from_real_home(mosquitto, tmp_path):
    address = Broker(mosquitto.host, mosquitto.port)
    with Daemon(address, tmp_path) as daemon:
        real_home = daemon.add_home(HOME)
        with RecordingClient(mosquitto) as startup_client:
            startup_client.wait_for_status("flat")  # the last message of the real home's startup
        with RecordingClient(mosquitto, "#") as observer:
            assert run_rehearsal([make_morning_log()], HOME, None, address, math.inf, on_line=len)
            observer.publish("end", "of test")
            wait_until(lambda: observer.get_payloads("end"))
        assert all(
            sensor.active is None for sensor in real_home.get_status().engine.sensors.values()
        )
    sent = {message.topic for _, message in observer.messages if not message.retain} - {"end"}
    assert sent and all(topic.startswith("prompting/rehearsal-") for topic in sent)
    with RecordingClient(mosquitto, "#") as retained_client:
        retained_client.publish("end", "of test")
        wait_until(lambda: retained_client.get_payloads("end"))
    assert not [
        message.topic for _, message in retained_client.messages if "rehearsal" in message.topic
    ]


def test_rehearsal_ignores_real_devices(mosquitto):
    address = Broker(mosquitto.host, mosquitto.port)
    with RecordingClient(mosquitto) as hub:

        def publish_device_message(line):
            hub.publish("zigbee2mqtt/caddy/availability", "offline", retain=True)

        received = run_rehearsal(
            [make_morning_log()], HOME, None, address, math.inf, on_line=publish_device_message
        )
    assert [decision.fields.get("step") for decision in received] == ["boil", "boil", None]


def test_missing_broker_raises_clear_error():
    with pytest.raises(PromptingError, match="cannot rehearse on mqtt://127"):
        run_rehearsal([make_morning_log()], HOME, None, Broker("127.0.0.1", find_free_port()))


def test_daemon_error_fails_rehearsal(broker, monkeypatch):
    monkeypatch.setattr(Engine, "sense", lambda *_: 1 / 0)
    with pytest.raises(PromptingError, match="daemon failed"):
        run_rehearsal(
            [make_morning_log()],
            HOME,
            None,
            Broker(broker.host, broker.port),
            math.inf,
            on_line=len,
        )
