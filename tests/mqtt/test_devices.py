import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.home import parse_home
from prompting.mqtt.devices import Reading, SensorMessageDecoder, get_sensor_topic
from prompting.mqtt.payloads import MAX_PAYLOAD_SIZE, InvalidPayloadError

HOME = parse_home("""
name: flat
zone: Europe/Paris
sensors:
  door: {kind: door, preset: zigbee2mqtt, device: kitchen/door}
  bell: {kind: button, preset: zigbee2mqtt}
  hall: {kind: motion, preset: statestream, device: binary_sensor.hall}
  kettle: {kind: power, topic: tele/k/SENSOR, key: ENERGY.Power, above: 10,
           availability: tele/k/LWT}
  toaster: {kind: power, topic: tele/k/SENSOR, key: ENERGY.Sockets.1, above: 10}
  bed: {topic: bed, map: {Lying: on, Empty: off}}
  "mat #1": {}
""")
DOOR, BRIDGE = "zigbee2mqtt/kitchen/door", "zigbee2mqtt/bridge/state"
HALL, MAT = "homeassistant/binary_sensor/hall/state", get_sensor_topic("flat", "mat #1")
OPEN, CLOSED = {"contact": False, "battery": 91}, {"contact": True}
IGNORED_NOTICES = ("hub heard", "available", "battery good")
ONLINE, OFFLINE = {"state": "online"}, {"state": "offline"}


@pytest.fixture
def send_message():
    """Return on, off or ? for each sensor in a message, with ! if the reading is live."""
    adapter = SensorMessageDecoder(HOME)

    def send_message(topic, payload, at=0.0, retained=False):
        assert topic in adapter.topics
        text = payload if isinstance(payload, str) else json.dumps(payload)
        labels = {True: "on", False: "off", None: "?"}
        return [
            f"{r.sensor} {labels[HOME.sensors[r.sensor].is_active(r.value)]}{'!' if r.live else ''}"
            for r in adapter.decode_message(at, topic, text.encode(), retained)
            if r.value not in IGNORED_NOTICES
        ]

    return send_message


def test_only_a_change_is_activity(send_message):
    assert send_message(DOOR, CLOSED) == ["door off"]
    assert send_message(DOOR, OPEN) == ["door on!"]
    assert send_message(DOOR, OPEN | {"battery": 90}) == ["door on"]
    assert send_message(DOOR, CLOSED) == ["door off!"]


def test_first_received_opening_is_activity(send_message):
    assert send_message(DOOR, OPEN) == ["door on!"]


def test_retained_state_is_not_activity(send_message):
    assert send_message(HALL, "on", retained=True) == ["hall on"]
    assert send_message(HALL, "on") == ["hall on"]
    assert send_message(HALL, "off") == ["hall off!"]


def test_thresholds_key_paths_and_maps(send_message):
    def send_power(watts, other):
        return send_message("tele/k/SENSOR", {"ENERGY": {"Power": watts, "Sockets": [0, other]}})

    assert send_power(1800, 2) == ["kettle on!", "toaster off"]
    assert send_power(1750.5, 900) == ["kettle on", "toaster on!"]
    assert send_power(10, None) == ["kettle off!"]
    assert send_message("bed", "LYING") == ["bed on!"]


@pytest.mark.parametrize("payload", [{"linkquality": 3}, {"contact": None}, [1]])
def test_missing_key_is_ignored_after_first_reading(send_message, payload):
    assert send_message(DOOR, payload) == ["door ?"]
    send_message(DOOR, CLOSED)
    assert send_message(DOOR, payload) == []


def test_every_button_press_is_new(send_message):
    for _ in range(2):
        assert send_message("zigbee2mqtt/bell", {"action": "single"}) == ["bell on!"]
    assert send_message("zigbee2mqtt/bell", {"action": "single"}, retained=True) == ["bell on"]


def test_stale_state_after_bridge_restart_is_not_activity(send_message):
    send_message(DOOR, CLOSED)
    assert send_message(BRIDGE, OFFLINE) == ["door ?", "bell ?"]
    assert send_message(BRIDGE, ONLINE, at=100)[0] == "door off"
    assert send_message(DOOR, OPEN, at=103) == ["door on"]
    assert send_message(DOOR, CLOSED, at=105) == ["door off!"]


@pytest.mark.parametrize("hub", [BRIDGE, "homeassistant/status"])
def test_resent_state_yields_no_reading(send_message, hub):
    send_message(DOOR, CLOSED)
    send_message(hub, "online")
    assert send_message(DOOR, CLOSED, at=30) == []
    assert send_message(DOOR, CLOSED, at=3000) == ["door off"]


def test_change_after_bridge_restart_without_resend_is_live(send_message):
    send_message(BRIDGE, "online")
    assert send_message(DOOR, OPEN, at=60) == ["door on!"]


def test_resend_for_a_restarted_home_assistant_is_not_activity(send_message):
    send_message("homeassistant/status", "online")
    assert send_message(DOOR, OPEN, at=30) == ["door on"]


def test_zigbee_change_during_home_assistant_start_is_live(send_message):
    send_message(DOOR, CLOSED)
    assert send_message("homeassistant/status", "offline") == ["hall ?"]
    send_message("homeassistant/status", "online")
    assert send_message(DOOR, OPEN, at=5) == ["door on!"]
    assert send_message(HALL, "on", at=5) == ["hall on"]


@pytest.mark.parametrize("retained", [True, False])
def test_streamed_state_substitutes_for_missed_birth_message(send_message, retained):
    send_message(HALL, "off")
    send_message("homeassistant/status", "offline")
    assert send_message(HALL, "off", retained=retained)[0] == "hall off"
    assert send_message(HALL, "on", at=5) == ["hall on!"]


def test_offline_device_stays_unavailable_through_bridge_restart(send_message):
    send_message(DOOR, OPEN)
    assert send_message(f"{DOOR}/availability", OFFLINE) == ["door ?"]
    assert "door on" not in send_message(BRIDGE, OFFLINE) + send_message(
        BRIDGE, ONLINE
    ) + send_message(DOOR, OPEN)
    assert send_message(f"{DOOR}/availability", ONLINE) == ["door on"]


def test_stale_offline_message_does_not_mask_working_sensor(send_message):
    assert send_message("tele/k/LWT", "Offline", retained=True) == ["kettle ?"]
    assert send_message("tele/k/SENSOR", {"ENERGY": {"Power": 900}})[0] == "kettle on!"


def test_unavailable_is_not_off_and_recovery_is_not_activity(send_message):
    send_message(HALL, "off")
    assert send_message(HALL, "unavailable") == ["hall ?"]
    assert send_message(HALL, "on") == ["hall on"]


@pytest.mark.parametrize(
    ("payload", "value", "time"),
    [
        (b" ON\n", "ON", None),
        (b'"ON"', "ON", None),
        (b'{"value": true}', "true", None),
        (b'{"value": 0, "time": 1772352902.5}', "0", 1772352902.5),
        (b'{"value": "ON", "time": "2026-03-01T08:15:02Z"}', "ON", 1772352902),
        (b'{"value": "ON", "time": "2026-03-01 09:15:02"}', "ON", 1772352902),
    ],
)
def test_native_topic_payloads_are_parsed(payload, value, time):
    assert SensorMessageDecoder(HOME).decode_message(0, MAT, payload, False) == [
        Reading("mat #1", value, True, time)
    ]


@pytest.mark.parametrize(
    ("topic", "payload", "expected_error"),
    [
        (DOOR, b"\xff", "UTF-8"),
        (DOOR, b"{oops", "not JSON"),
        (DOOR, b"[" * 60_000, "nested"),
        (DOOR, b'{"contact": {}}', "one reading"),
        (DOOR, b'{"contact": "\\ud800"}', "printable"),
        (BRIDGE, b"asleep", "online or offline"),
        (MAT, b"1" * (MAX_PAYLOAD_SIZE + 1), "bytes"),
        (MAT, b'{"state": 1}', '"value"'),
        (MAT, b'{"value": 1, "time": NaN}', '"time"'),
        (MAT, b'{"value": 1, "time": 1772352902000}', '"time"'),
        ("prompting/flat/sensor/nobody", b"ON", "no such sensor"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_payload_is_rejected_with_cause(topic, payload, expected_error):
    with pytest.raises(InvalidPayloadError, match=expected_error):
        SensorMessageDecoder(HOME).decode_message(0, topic, payload, False)


keys = st.sampled_from(["contact", "action", "state", "value", "time", "ENERGY", "Power"])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner))
payloads = st.binary(max_size=20) | documents.map(lambda value: json.dumps(value).encode())
topics = st.sampled_from([*SensorMessageDecoder(HOME).topics, MAT])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(topics, payloads, st.booleans()), max_size=8))
def test_arbitrary_payload_is_handled_and_retained_is_never_live(messages):
    adapter = SensorMessageDecoder(HOME)
    for now, (topic, payload, retained) in enumerate(messages):
        with suppress(InvalidPayloadError):
            for reading in adapter.decode_message(now, topic, payload, retained):
                assert reading.sensor in HOME.sensors
                assert reading.value.isprintable()
                assert not (retained and reading.live)
