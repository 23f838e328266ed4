import json
from contextlib import suppress

import pytest

from prompting.home import parse_home
from prompting.mqtt.devices import SensorMessageDecoder
from prompting.mqtt.payloads import InvalidPayloadError

HOB = "hob: {kind: burner, preset: statestream, device: sensor.hob_power%s}"
STATE, UNIT = (f"homeassistant/sensor/hob_power/{key}" for key in ("state", "unit_of_measurement"))


def read_states(sensors, *messages, extra_yaml=""):
    """Return each sensor's last state: True, False, or None for a fault."""
    home = parse_home(f"name: a\nzone: UTC\nsensors: {{{sensors}}}\n{extra_yaml}")
    adapter, states = SensorMessageDecoder(home), {}
    for topic, payload in messages:
        assert topic in adapter.topics or topic.startswith("prompting/")
        text = payload if isinstance(payload, str) else json.dumps(payload)
        readings = adapter.handle_invalid_payload(topic)
        with suppress(InvalidPayloadError):
            readings = adapter.decode_message(0, topic, text.encode(), False)
        for reading in (reading for reading in readings if reading.value != "hub heard"):
            states[reading.sensor] = home.sensors[reading.sensor].is_active(reading.value)
    return states


@pytest.mark.parametrize(
    "source",
    [
        "preset: statestream, device: sensor.hob_power",
        "preset: statestream, device: sensor.herd_leistung",
        "topic: shellies/hob/relay/0/power",
        "topic: hob/sensor/power/state",
        "topic: tele/hob/SENSOR, key: ENERGY.Power.1",
    ],
)
def test_standby_is_off_without_explicit_threshold(source):
    home = parse_home(f"name: a\nzone: UTC\nsensors: {{hob: {{kind: burner, {source}}}}}")
    assert [home.sensors["hob"].is_active(watts) for watts in (1.2, 300)] == [False, True]


@pytest.mark.parametrize(
    "entity", ["sensor.hob_power_level", "sensor.hob_current", "sensor.hob_kw"]
)
def test_small_reading_is_on_if_entity_does_not_report_watts(entity):
    topic = f"homeassistant/{entity.replace('.', '/')}/state"
    sensors = f"hob: {{kind: burner, preset: statestream, device: {entity}}}"
    assert read_states(sensors, (topic, "2")) == {"hob": True}


@pytest.mark.parametrize("above", ["", ", above: 10", ", above: 0.01", ", above: 10000"])
@pytest.mark.parametrize(("unit", "watts_per_unit"), [("W", 1), ("kW", 1e3), ("mW", 1e-3)])
@pytest.mark.parametrize("watts", [1.2, 1800])
def test_hob_state_is_correct_for_any_unit_of_meter_and_threshold(
    above, unit, watts_per_unit, watts
):
    value, expected = str(watts / watts_per_unit), {"hob": watts > 100}
    messages = [(UNIT, f'"{unit}"'), (STATE, value)]
    assert read_states(HOB % above, *messages) == expected
    assert read_states(HOB % above, *reversed(messages)) == expected
    if above:
        native_message = "prompting/a/sensor/hob", {"value": value, "unit": unit}
        assert read_states(f"hob: {{kind: burner{above}}}", native_message) == expected


def test_kilowatts_are_inferred_from_standby_if_no_unit_is_published():
    assert read_states(HOB % ", above: 10", (STATE, "0.002"), (STATE, "1.8")) == {"hob": True}
    watt_messages = [(STATE, value) for value in ("0.05", "1800", "1.8")]
    assert read_states(HOB % ", above: 10", *watt_messages) == {"hob": False}


@pytest.mark.parametrize(("phases", "expected"), [([0, 0], False), ([0, 900.5, 1], True)])
def test_list_of_phases_is_summed(phases, expected):
    sensors = "hob: {kind: burner, topic: t, key: ENERGY.Power}"
    assert read_states(sensors, ("t", {"ENERGY": {"Power": phases}})) == {"hob": expected}


@pytest.mark.parametrize(
    ("settings", "payload"),
    [
        ("key: ZbReceived.0x11AA.Contact", {"ZbReceived": {"0x22BB": {"Contact": 1}}}),
        ("key: ZbReceived.box.Contact", {"ZbReceived": {"attic": {"Temperature": 9}}}),
        ("key: box.state", {"shed": {"state": "open"}}),
        ("key: Switch1", {"Switch2": "ON"}),
        ("key: contact_open", {"model": "Thermometer", "id": 7, "temperature_C": 9}),
        ("key: RfReceived.Data, map: {A1B20A: on}", {"RfReceived": {"Data": "77C30E"}}),
        ("map: {5592405: on, 5592406: off}", "1394001"),
    ],
)
def test_message_of_unlisted_device_is_no_fault(settings, payload):
    assert read_states(f"box: {{kind: door, topic: t, {settings}}}", ("t", payload)) == {}


@pytest.mark.parametrize(
    ("box", "door", "payload"),
    [
        ("key: box", "key: door", {"door": "open"}),
        ("key: box", "name: door", "open"),
        ("name: box", "key: door", {"door": "open"}),
        ("map: {box_open: on}", "map: {door_open: on}", "door_open"),
    ],
)
def test_message_for_another_sensor_is_no_fault(box, door, payload):
    sensors = f"box: {{topic: t, {box}}}, door: {{topic: t, {door}}}"
    assert read_states(sensors, ("t", payload)) == {"door": True}


def test_unreadable_value_is_fault_of_its_own_sensor_only():
    sensors = "box: {topic: t, key: box}, door: {topic: t, key: door}"
    assert read_states(sensors, ("t", {"box": {}, "door": "open"})) == {"box": None, "door": True}


@pytest.mark.parametrize(
    ("settings", "payload"),
    [
        ("topic: t, key: state", {"status": "open"}),
        ("topic: tele/t/SENSOR, key: ENERGY.Watts", {"ENERGY": {"Power": 9}}),
        ("topic: tele/t/SENSOR, key: energy.power", {"ENERGY": {"Power": 9}}),
        ("topic: t, map: {running: on}", "paused"),
    ],
)
def test_wrong_key_or_map_is_still_a_fault(settings, payload):
    topic = settings.split()[1].rstrip(",")
    assert read_states(f"box: {{{settings}}}", (topic, payload)) == {"box": None}


def test_first_press_of_streamed_event_entity_is_live():
    sensors = "sensors: {red: {kind: sos, preset: statestream, device: event.red}}"
    adapter, topic = (
        SensorMessageDecoder(parse_home(f"name: a\nzone: UTC\n{sensors}")),
        "homeassistant/event/red/state",
    )
    assert "unavailable" not in [
        r.value for r in adapter.decode_message(0, topic, b"unknown", True)
    ]
    assert [
        r.live for r in adapter.decode_message(1, topic, b"2026-06-01T10:00:00+00:00", False)
    ] == [True]


def test_kilowatts_are_inferred_for_bridged_entity():
    sensors = "hob: {kind: burner, entity: sensor.hob_power, above: 10}"
    messages = [("prompting/a/sensor/hob", {"value": value}) for value in ("0.002", "1.8")]
    extra_yaml = "home_assistant: {url: 'http://127.0.0.1:1', token: x}"
    assert read_states(sensors, *messages, extra_yaml=extra_yaml) == {"hob": True}
