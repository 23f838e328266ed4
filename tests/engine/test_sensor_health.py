"""Sensor faults are detected and reported, and never cause a prompt."""

import json

import pytest

from prompting.formatting import DAY, HOUR
from prompting.mqtt.devices import SensorMessageDecoder
from tests.engine.driver import Driver, build_home

CHORE = """
activities:
  chore:
    steps:
      - {id: one, evidence: a}
      - {id: two, evidence: b}
      - {id: three, evidence: c}
      - {id: four, evidence: d}
"""


class AdapterDriver(Driver):
    """Passes the MQTT messages of the sensor `b` through the real adapter."""

    def __init__(self, options):
        super().__init__(build_home(f"sensors: {{a: , b: {{{options}}}, c: , d: }}{CHORE}"))
        self.adapter = SensorMessageDecoder(self.home)

    def publish_message(self, topic, payload, retained=False):
        assert topic in self.adapter.topics
        text = payload if isinstance(payload, str) else json.dumps(payload)
        return self.apply_readings(
            self.adapter.decode_message(self.now, topic, text.encode(), retained), retained
        )

    def apply_readings(self, readings, retained=False):
        for sensor, value, live, _, cached in readings:
            if live:
                self.send_reading(sensor, value)
            else:
                self.set_sensor_state(sensor, value, retained or cached)
        return self


ZIGBEE = "kind: motion, preset: zigbee2mqtt"
BUTTON = "kind: button, preset: statestream, device: event.b"
BUTTON_TOPIC = "homeassistant/event/b/state"


@pytest.mark.parametrize(
    ("options", "topic", "payloads"),
    [
        (ZIGBEE, "zigbee2mqtt/b", [{"presence": False}, {"presence": True}]),
        (ZIGBEE, "zigbee2mqtt/b/occupancy", ["false", "true"]),
        (ZIGBEE + ", sends_off: no", "zigbee2mqtt/b", [{"occupancy": True}] * 2),
        ("kind: motion, topic: b, sends_off: no", "b", ["ON", "ON"]),
        (BUTTON, BUTTON_TOPIC, ["2026-06-01T09:00:00+00:00", "2026-06-01T11:00:00+00:00"]),
        (BUTTON, BUTTON_TOPIC, ["single", "single"]),
    ],
)
def test_alternative_payload_formats_are_parsed(options, topic, payloads):
    home = AdapterDriver(options).publish_message(topic, payloads[0]).wait_seconds(HOUR)
    home.pulse_sensors("a").publish_message(topic, payloads[1])
    assert home.pulse_sensors("c", "d").wait_seconds(HOUR).outcomes == [("chore", "done", False)]
    assert home.alerts == []


def test_restated_press_is_ignored():
    home = AdapterDriver(BUTTON)
    home.publish_message(BUTTON_TOPIC, "2026-06-01T09:00:00+00:00", retained=True)
    home.pulse_sensors("a")
    assert home.publish_message(BUTTON_TOPIC, "2026-06-01T09:00:00+00:00").status.step == "two"


@pytest.mark.parametrize(
    ("options", "topic", "payloads"),
    [
        (ZIGBEE, "zigbee2mqtt/b", [{"occupancy": False}, ""]),
        (ZIGBEE, "zigbee2mqtt/b", [{"moving": True}]),
        ("kind: power, topic: b", "b", ["0", "nan"]),
        ("kind: power, topic: b", "b", ["0", "heating"]),
    ],
)
def test_unreadable_payload_is_a_fault_and_suppresses_prompts(options, topic, payloads):
    home = AdapterDriver(options)
    for payload in payloads:
        home.publish_message(topic, payload)
    assert home.pulse_sensors("a").wait_seconds(HOUR).prompts == []
    assert home.alert_kinds == ["sensor"]


def test_silent_hub_is_a_fault_until_it_publishes():
    home = AdapterDriver(ZIGBEE)
    for _ in range(2):
        home.apply_readings(home.adapter.check_hub_timeout(home.now)).wait_seconds(30)
    assert "Nothing comes from the hub" in home.alerts[0].text
    assert home.pulse_sensors("a").wait_seconds(HOUR).prompts == []
    home.publish_message("zigbee2mqtt/bridge/state", "online", retained=True)
    assert home.alert_messages[-1].over


def test_low_battery_raises_one_non_urgent_alert():
    home = AdapterDriver(ZIGBEE)
    for charge in (30, 15, 17, 14, 100):
        home.publish_message("zigbee2mqtt/b", {"occupancy": False, "battery": charge})
        home.wait_seconds(60)
    assert [(alert.kind, alert.urgent, alert.over) for alert in home.alert_messages] == [
        ("battery", False, False),
        ("battery", False, True),
    ]


@pytest.mark.parametrize("order", ["fixed", "any"])
def test_faulty_sensor_does_not_affect_other_steps(order):
    home = Driver(build_home(f"sensors: {{a: , b: , c: , d: }}{CHORE}    order: {order}"))
    home.set_sensor_state("b", None).wait_seconds(600).pulse_sensors("a", "c").wait_seconds(130)
    assert home.prompted_steps == ["four"]


def test_active_fault_alerts_daily():
    home = AdapterDriver("").pulse_sensors("a", "b", "c", "d").set_sensor_state("b", None)
    for _ in range(5):
        home.wait_seconds(DAY).acknowledge_message(home.alerts[-1].id)
    assert home.alert_kinds == ["sensor"] * 5


@pytest.mark.parametrize("options", ["kind: door", "kind: motion", ZIGBEE])
def test_seldom_used_sensor_has_no_silence_fault(options):
    home = AdapterDriver(options)
    if options == ZIGBEE:
        home.publish_message("zigbee2mqtt/b/availability", "online", retained=True)
    for _ in range(5):
        home.pulse_sensors("a", "b", "c", "d").wait_seconds(6.9 * DAY)
    assert home.alerts == []


def test_hazard_sensor_has_a_silence_limit():
    home = Driver(build_home("sensors: {hob: {kind: burner}}")).turn_off("hob")
    assert home.wait_seconds(2 * DAY).alert_kinds == []
    assert home.wait_seconds(2 * DAY).alert_kinds == ["sensor"]


def test_outage_does_not_change_the_last_report_time():
    home = AdapterDriver("").turn_off("b")
    reported_at = home.now
    assert home.restart_engine(downtime=75).status.sensors["b"].last_received_at == reported_at


def test_attempt_that_begins_after_an_outage_is_prompted():
    home = AdapterDriver("").restart_engine(downtime=600).wait_seconds(30).pulse_sensors("a")
    home.wait_seconds(130)
    assert home.prompted_steps == ["two"]


def test_irregular_repeats_are_not_check_ins():
    home = AdapterDriver("kind: door").turn_off("b")
    for seconds in (300, 70, 900, 200):
        home.wait_seconds(seconds).turn_off("b")
    assert home.wait_seconds(DAY).alerts == []


def test_the_sensors_of_a_silent_hub_share_one_alert():
    home = AdapterDriver("")
    for sensor in "abcd":
        home.set_sensor_state(sensor, "unheard")
    assert home.wait_seconds(60).alert_kinds == ["sensor"]


def test_low_battery_alerts_weekly_and_a_flapping_one_daily():
    steady, flapping = (
        AdapterDriver("").set_sensor_state("b", "battery low").turn_off("a"),
        AdapterDriver("").turn_off("a"),
    )
    for _ in range(15):
        steady.wait_seconds(DAY).acknowledge_message(steady.alerts[-1].id)
    for _ in range(47):
        flapping.set_sensor_state("b", "battery low").wait_seconds(HOUR / 2)
        flapping.set_sensor_state("b", "battery good").wait_seconds(HOUR / 2)
    assert (steady.alert_kinds, flapping.alert_kinds) == (["battery"] * 3, ["battery"] * 2)


def test_flapping_connection_is_reported_hourly():
    home = AdapterDriver("")
    for _ in range(60):
        home.restart_engine(downtime=90).wait_seconds(90)
    assert home.alert_kinds == ["gap"] * 3


def test_shared_fault_lists_only_the_faulty_sensors_and_clears_with_the_last():
    home = AdapterDriver("").set_sensor_state("a", None).set_sensor_state("b", None)
    home.wait_seconds(HOUR).turn_off("a")
    (condition,) = home.status.conditions
    assert '"b"' in condition.text
    assert '"a"' not in condition.text
    assert not any(alert.over for alert in home.alert_messages)
    assert home.turn_off("b").alert_messages[-1].over


def test_fault_at_the_reminder_time_of_another_orphans_no_alert():
    home = AdapterDriver("").set_sensor_state("a", None).wait_seconds(DAY)
    home.set_sensor_state("b", None).wait_seconds(HOUR)
    status = home.turn_off("a").turn_off("b").status
    assert (status.conditions, [alert.over for alert in status.alerts]) == ([], [True, True])
