import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.home import parse_home
from prompting.mqtt.devices import SensorMessageDecoder
from prompting.onboarding.sensor_scan import SensorScan


def make_binary_device(name, *keys, access=1):
    exposes = [{"type": "binary", "property": key, "access": access} for key in keys]
    return {"friendly_name": name, "definition": {"exposes": exposes}}


def render_draft(messages):
    scan = SensorScan("flat")
    for topic, payload in messages.items():
        scan.handle_message(
            topic, (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        )
    return scan.build_draft().render_yaml("flat", "Europe/London")


def test_draft_decodes_messages_of_every_hub_type():
    in_use = {
        "z2m/kitchen/Cupboard": {"contact": False},
        "z2m/Hob plug": {"power": 900, "state": "ON"},
        "ha/binary_sensor/landing/state": "on",
        "ha/sensor/kettle_power/state": "1800.5",
        "node/binary_sensor/bathroom_pir/state": "ON",
        "stat/lamp/POWER": "ON",
        "tele/iron/SENSOR": {"ENERGY": {"Power": 700}},
        "shelly1/status/switch:0": {"output": True, "apower": 60.2},
        "prompting/flat/sensor/M001": "ON",
    }
    devices = [
        make_binary_device("kitchen/Cupboard", "contact", "battery"),
        make_binary_device("Hob plug", "power"),
        make_binary_device("Thermometer", "temperature"),
        make_binary_device("Unpublished", "contact", access=2),
        make_binary_device("Old door", "contact") | {"disabled": True},
        {"friendly_name": "Coordinator", "definition": None},
    ]
    noise = {
        "z2m/bridge/devices": devices,
        "z2m/Hob plug/set": {"power": 1},
        "ha/binary_sensor/landing/device_class": '"motion"',
        "ha/binary_sensor/phone_charging/state": "on",
        "ha/binary_sensor/phone_charging/device_class": '"battery_charging"',
        "ha/binary_sensor/prompting_flat_running/state": "on",
        "ha/sensor/temperature/state": "21",
        "homeassistant/sensor/x/config": {"power": "W"},
        "tele/iron/LWT": "Online",
        "prompting/neighbour/sensor/door": "ON",
    }
    home = parse_home(render_draft(in_use | noise))
    assert home.mode == "shadow"
    assert {name: sensor.kind for name, sensor in home.sensors.items()} == {
        "kitchen_cupboard": "door",
        "hob_plug": "burner",
        "landing": "motion",
        "kettle_power": "power",
        "node_bathroom_pir": "motion",
        "lamp_power": "other",
        "iron": "power",
        "shelly1_status_switch_0": "power",
        "M001": "motion",
    }
    assert home.sensors["kitchen_cupboard"].room == "kitchen"
    assert home.sensors["iron"].availability == "tele/iron/LWT"
    adapter = SensorMessageDecoder(home)
    for topic, payload in in_use.items():
        text = payload if isinstance(payload, str) else json.dumps(payload)
        [reading] = [
            reading
            for reading in adapter.decode_message(0, topic, text.encode(), False)
            if reading.live
        ]
        assert home.sensors[reading.sensor].is_active(reading.value)


def test_zigbee_sensors_are_detected_without_the_device_list():
    home = parse_home(render_draft({"zigbee2mqtt/hall": {"occupancy": True}}))
    assert home.sensors["hall"].availability == "zigbee2mqtt/hall/availability"


def test_alarms_and_radars_are_drafted_and_skipped_devices_listed():
    devices = [
        make_binary_device("Sink", "water_leak"),
        make_binary_device("Ceiling", "smoke"),
        make_binary_device("Boiler", "gas"),
    ]
    devices += [
        make_binary_device("Sofa", "presence"),
        make_binary_device("Thermometer", "temperature"),
    ]
    devices += [
        make_binary_device("Old door", "contact") | {"disabled": True},
        make_binary_device("a+b", "smoke"),
    ]
    text = render_draft(
        {
            "zigbee2mqtt/bridge/devices": devices,
            "ha/binary_sensor/cellar/state": "off",
            "ha/binary_sensor/cellar/device_class": '"moisture"',
            "ha/binary_sensor/flue/state": "off",
            "ha/binary_sensor/flue/device_class": '"carbon_monoxide"',
            "ha/binary_sensor/hob_gas_leak/state": "off",
            "ha/binary_sensor/hall_smoke/state": "off",
            "ha/binary_sensor/hall_smoke_battery_low/state": "off",
            "ha/sensor/hall_battery/state": "80",
            "ha/sensor/gas_meter/state": "1234.5",
            "ha/sensor/oven_timer/state": "20",
            "ha/lock/front/state": "locked",
            "garden/rain": "3",
        }
    )
    sensors = parse_home(text).sensors
    assert {name: sensor.kind for name, sensor in sensors.items()} == {
        **dict.fromkeys(["sink", "cellar"], "leak"),
        **dict.fromkeys(["ceiling", "hall_smoke"], "smoke"),
        **dict.fromkeys(["boiler", "flue", "hob_gas_leak"], "gas"),
        "sofa": "motion",
    }
    assert sensors["sofa"].key == "presence"
    assert sensors["hall_smoke"].battery == "ha/sensor/hall_battery/state"
    for name in ("Thermometer", "Old door", "a+b", "sensor.gas_meter", "lock.front", "garden/rain"):
        assert name in text.partition("# Left out")[2].replace("\n#  ", "")


def test_zigbee_attributes_on_separate_topics_are_detected():
    messages = {"zigbee2mqtt/hall/door/contact": "true", "zigbee2mqtt/hall/door/battery": "90"}
    [door] = parse_home(render_draft(messages)).sensors.values()
    assert (door.kind, door.topic, door.key) == ("door", "zigbee2mqtt/hall/door", "contact")


@pytest.mark.parametrize(
    ("unit", "state", "idle", "in_use", "is_unit_known"),
    [
        ("kW", "0", 0.003, 0.3, True),
        ("kW", "1.8", 0.003, 0.3, True),
        ("kW", "unavailable", 0.003, 0.3, True),
        ("W", "1.8", 4, 300, True),
        (None, "1800", 4, 300, True),
        (None, "0.002", 0.003, 0.3, True),
        (None, "0", 0, 0.3, False),
        (None, "1.8", 0, 0.3, False),
    ],
)
def test_hob_threshold_matches_its_unit(unit, state, idle, in_use, is_unit_known):
    messages = {"homeassistant/sensor/hob_power/state": state}
    if unit:
        messages["homeassistant/sensor/hob_power/unit_of_measurement"] = f'"{unit}"'
    text = render_draft(messages)
    hob = parse_home(text).sensors["hob_power"]
    assert (hob.kind, hob.is_active(idle), hob.is_active(in_use)) == ("burner", False, True)
    assert ("W or kW" not in text) == is_unit_known


def test_commented_examples_work_once_uncommented():
    names = ["Cupboard", "Kettle", "Pill box"]
    text = render_draft(
        {"zigbee2mqtt/bridge/devices": [make_binary_device(name, "contact") for name in names]}
    )
    for line in ("activities:", "contacts:", "medicine:", "policy:", "  "):
        text = text.replace(f"\n# {line}", f"\n{line}")
    home = parse_home(text)
    assert home.activities["tea"].is_rule_based
    assert home.medicine["morning"].sensor == "pill_box"
    assert home.policy == parse_home(render_draft({})).policy


SPECIAL_NAMES = [
    "null",
    "<<",
    "a\nmode: live",
    "{x}",
    "*a",
    "=1+1",
    "<script>",
    "no",
    "07:30",
    "'",
    " a ",
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SPECIAL_NAMES) | st.text(min_size=1, max_size=12), unique=True))
def test_special_device_names_are_escaped(names):
    text = render_draft(
        {"zigbee2mqtt/bridge/devices": [make_binary_device(name, "contact") for name in names]}
    )
    home = parse_home(text)
    usable = {name for name in names if name.isprintable() and not {"+", "#"} & set(name)}
    assert {sensor.device for sensor in home.sensors.values()} == usable
    assert home.mode == "shadow"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(SPECIAL_NAMES) | st.text(min_size=1, max_size=12))
def test_draft_is_valid_for_any_topic(name):
    messages = {
        f"prompting/flat/sensor/{name}": "ON",
        f"{name}/binary_sensor/a/state": "on",
        f"{name}/bridge/devices": [make_binary_device("a", "contact"), name, {"definition": name}],
        f"other/{name}": "OFF",
    }
    assert parse_home(render_draft(messages)).mode == "shadow"


def make_device(name, key, values=(), description=""):
    exposes = [{"property": key, "type": "enum", "access": 1, "values": list(values)}]
    return {"friendly_name": name, "definition": {"exposes": exposes, "description": description}}


@pytest.mark.parametrize(
    ("device", "press"),
    [
        (make_device("Red", "action", ["emergency"]), {"action": "emergency"}),
        (make_device("Red", "action", ["single", "hold"], "SOS button"), {"action": "single"}),
        (make_device("Mum's pendant", "action", ["single"]), {"action": "single"}),
        (make_device("Red", "sos"), {"sos": True}),
        (make_device("Red", "sos_alarm", ["ON", "OFF"]), {"sos_alarm": "ON"}),
        (make_device("Red", "alarm", description="Panic button"), {"alarm": True}),
        (make_device("Notruf", "click", ["on"]), {"click": "on"}),
        (make_device("Fob", "action", ["disarm", "emergency"]), {"action": "emergency"}),
    ],
)
def test_drafted_zigbee_sos_button_yields_sos_press(device, press):
    text = render_draft({"zigbee2mqtt/bridge/devices": [device]})
    home = parse_home(text)
    (sensor,) = home.sensors.values()
    readings = SensorMessageDecoder(home).decode_message(
        0, sensor.topic, json.dumps(press).encode(), False
    )
    assert [sensor.is_sos_press(reading.value) for reading in readings if reading.live] == [True]
    assert (sensor.kind == "sos") == (device["friendly_name"] != "Fob")
    assert "no emergency service" in text.replace("\n#  ", "")


def test_streamed_sos_entities_are_detected_but_not_diagnostics_or_similar_names():
    states = {
        "event/panic_button_action": "unknown",
        "event/red": "unknown",
        "sensor/sos_action": "None",
        "binary_sensor/pendant": "off",
        "binary_sensor/pendant_battery_low": "off",
        "binary_sensor/pendant_tamper": "off",
        "sensor/sos_linkquality": "90",
        "binary_sensor/emergency_exit": "off",
        "light/pendant": "off",
    }
    messages = {f"ha/{entity}/state": state for entity, state in states.items()}
    messages["ha/event/red/event_types"] = ["emergency"]
    messages["ha/binary_sensor/pendant/device_class"] = '"safety"'
    sensors = parse_home(render_draft(messages)).sensors.values()
    expected = {entity.replace("/", ".") for entity in list(states)[:4]}
    assert {sensor.device for sensor in sensors if sensor.is_sos} == expected


def test_each_tasmota_channel_is_drafted_and_unreadable_values_are_not():
    messages = {"tele/hob/SENSOR": {"ENERGY": {"Power": [0, 0]}}, "tv": {"power": {"mode": 1}}}
    home = parse_home(render_draft(messages | {"phone": {"presence": "at work"}}))
    payload = json.dumps({"ENERGY": {"Power": [1, 900]}}).encode()
    readings = SensorMessageDecoder(home).decode_message(0, "tele/hob/SENSOR", payload, False)
    assert [home.sensors[r.sensor].is_active(r.value) for r in readings] == [False, True]
    assert [sensor.kind for sensor in home.sensors.values()] == ["burner", "burner"]
