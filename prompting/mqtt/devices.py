"""Convert MQTT messages of any device to sensor readings, without I/O or a clock.

A message is not necessarily an event. Brokers replay retained states, devices repeat their state in
each battery report, and a restarted hub republishes its cache. All of these set a sensor's state,
but only a change that is observed as it happens counts as activity.
"""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from prompting.home import Home, Sensor
from prompting.home.power_units import MAX_KILOWATT_READING, MIN_WATT_READING
from prompting.home.sensors import UNAVAILABLE_VALUES, SensorNotice
from prompting.mqtt.payloads import (
    InvalidPayloadError,
    decode_payload,
    format_reading,
    get_json_value,
    parse_json,
    parse_time,
)
from prompting.mqtt.shared_topics import is_foreign_code, is_foreign_message

RESEND_WINDOW = 45.0
"""Zigbee2MQTT republishes its cache at startup, and 30 seconds after Home Assistant starts."""
HUB_TIMEOUT = 20.0
LOW_BATTERY_PERCENT, GOOD_BATTERY_PERCENT = 15, 40

_KEY_ALIASES = {"occupancy": "presence", "presence": "occupancy"}
_IS_ONLINE_BY_PAYLOAD = {"online": True, "true": True, "offline": False, "false": False}


class Reading(NamedTuple):
    """One sensor's value, or a `SensorNotice`, from one message."""

    sensor: str
    value: str
    live: bool
    """True: an event. False: a state or an outage, which is not activity."""
    time: float | None = None
    """The sender's timestamp, on the home's own topics."""
    cached: bool = False
    """The value is from the hub's cache, so it does not prove that the sensor is alive."""


def get_sensor_topic(home_name: str, sensor_id: str) -> str:
    """Return the home's own topic for `sensor_id`, with MQTT wildcards escaped."""
    level = sensor_id.replace("+", "%2B").replace("#", "%23")
    return f"prompting/{home_name}/sensor/{level}"


@dataclass(slots=True)
class _DeviceState:
    """The last known state of one sensor that publishes on a device topic."""

    id: str
    sensor: Sensor
    value: str | None = None
    active: bool | None = None
    is_unavailable: bool = False
    """Its last reading was in `UNAVAILABLE_VALUES`."""
    offline_topics: set[str] = field(default_factory=set)
    """The availability topics, its own or its hub's, whose last payload was offline."""
    resend_deadline: float = -math.inf
    resend_may_differ: bool = False
    sends_json: bool = False
    battery_low: bool | None = None
    is_meter: bool = False
    """Its readings may need conversion to the unit of `sensor.above`."""
    raw_value: str | None = None
    reported_unit: str = ""
    inferred_unit: str = ""

    def make_notice(self, notice: SensorNotice, cached: bool = False) -> list[Reading]:
        return [Reading(self.id, notice, False, cached=cached)]

    def handle_value(self, now: float, value: str, retained: bool) -> list[Reading]:
        sensor = self.sensor
        if self.is_meter:
            value = self.convert_unit(value)
        elif value == "unknown" and sensor.is_button and sensor.preset == "statestream":
            value = "off"  # an event entity is unknown until its first press
        if (active := sensor.is_active(value)) is None:
            if value.lower() not in UNAVAILABLE_VALUES:
                return [Reading(self.id, value, False)]
            self.is_unavailable = True
            return self.make_notice("unavailable")
        if sensor.is_button and (sensor.key in ("action", "click") or not sensor.preset):
            self.is_unavailable = False
            return [Reading(self.id, value, not retained)]  # hubs never cache presses
        is_resend = not retained and now <= self.resend_deadline
        if is_resend:
            self.resend_deadline = -math.inf
            if active == self.active and not self.is_unavailable and not self._is_new_press(value):
                return []  # from the hub's cache, so not proof that the sensor is alive
        # Without a previous value, "on" is most likely an event and "off" a periodic report.
        changed = active != bool(self.active) or (active and self._is_repeated_event(value))
        cached = is_resend and self.resend_may_differ
        is_fresh = changed and not retained and not cached
        live = is_fresh and (not self.is_unavailable or self._is_new_press(value))
        self.value, self.active, self.is_unavailable = value, active, False
        if is_fresh:
            self.offline_topics.clear()  # a real change overrides a stale offline message
        return [] if self.offline_topics else [Reading(self.id, value, live, cached=cached)]

    def convert_unit(self, value: str) -> str:
        """Convert `value` from the reported or inferred unit to that of `sensor.above`."""
        self.raw_value = value
        if self.sensor.kind == "burner" and self.inferred_unit != "W":
            # A hob must stay watched although its meter reports kilowatts and no unit.
            with suppress(ValueError):
                if float(value) >= MAX_KILOWATT_READING:
                    self.inferred_unit = "W"
                elif 0 < float(value) < MIN_WATT_READING:
                    self.inferred_unit = "kW"
        unit = self.reported_unit or ("kW" if self.inferred_unit == "kW" else "")
        return self.sensor.convert_reading(value, unit)

    def handle_unit(self, unit: str) -> list[Reading]:
        """Record the meter's `unit`, and correct the state that was derived without it."""
        self.reported_unit = unit
        if self.raw_value is None or self.is_unavailable:
            return []
        value = self.convert_unit(self.raw_value)
        if (active := self.sensor.is_active(value)) in (None, self.active):
            return []
        self.value, self.active = value, active
        return [] if self.offline_topics else [Reading(self.id, value, False)]

    def _is_new_press(self, value: str) -> bool:
        """Home Assistant reports a button's state as the timestamp of its last press."""
        is_timestamp = self.sensor.is_button and value[:4].isdigit() and value[4:5] == "-"
        return is_timestamp and self.value not in (None, value)

    def _is_repeated_event(self, value: str) -> bool:
        if not self.sensor.is_button:
            return not self.sensor.sends_off
        is_action = self.sensor.preset == "statestream" and value != "on" and value[0].isalpha()
        return value != self.value or is_action

    def extract_value(self, message: Any) -> Any:
        """Return the value at `sensor.key` in the JSON `message`, or None."""
        key = self.sensor.key or ""
        value = get_json_value(message, key)
        if value is None and key in _KEY_ALIASES:
            value = get_json_value(message, _KEY_ALIASES[key])
        if type(value) is list and value and self.sensor.above is not None:
            with suppress(TypeError, OverflowError):
                return sum(value)  # Tasmota reports one number for each channel or phase
        return None if value == "" else value

    def handle_battery(self, percent: Any, low_flag: Any = None) -> list[Reading]:
        is_low = self.battery_low
        if isinstance(percent, int | float):
            # Hysteresis, because the level of a cold battery fluctuates.
            if percent <= LOW_BATTERY_PERCENT:
                is_low = True
            elif percent >= GOOD_BATTERY_PERCENT:
                is_low = False
        elif low_flag is False:
            is_low = False
        is_low = low_flag is True or is_low
        if is_low is None or is_low == self.battery_low:
            return []
        self.battery_low = is_low
        return self.make_notice("battery low" if is_low else "battery good")

    def expect_resend(self, now: float, may_differ: bool) -> None:
        still_expected = self.resend_may_differ and now <= self.resend_deadline
        self.resend_may_differ = may_differ or still_expected or self.active is None
        self.resend_deadline = now + RESEND_WINDOW

    def handle_availability(self, topic: str, is_online: bool) -> list[Reading]:
        was_offline = bool(self.offline_topics)
        if is_online:
            self.offline_topics.discard(topic)
        else:
            self.offline_topics.add(topic)
        if self.is_unavailable or (self.offline_topics and was_offline):
            return []
        if self.offline_topics:
            return self.make_notice("unavailable")
        readings = []
        if topic == self.sensor.availability:
            readings += self.make_notice("available", cached=not was_offline)
        if was_offline:  # its state may have been updated while it was offline
            readings.append(Reading(self.id, self.value or "online", False, cached=True))
        return readings


type _DevicesByTopic = defaultdict[str, list[_DeviceState]]


class SensorMessageDecoder:
    """Decodes one home's sensor messages. Subscribe to `topics`, and pass each message in."""

    def __init__(self, home: Home) -> None:
        self._zone = home.zone
        self._native_prefix = get_sensor_topic(home.name, "")
        self._native_topics = {get_sensor_topic(home.name, id): id for id in home.sensors}
        self._bridge_topic = f"{home.prefixes.zigbee2mqtt.rstrip('/')}/bridge/state"
        self._status_topic = home.prefixes.status
        self._state_topics: _DevicesByTopic = defaultdict(list)
        self._attribute_topics: _DevicesByTopic = defaultdict(list)
        self._battery_topics: _DevicesByTopic = defaultdict(list)
        self._availability_topics: _DevicesByTopic = defaultdict(list)
        self._unit_topics: _DevicesByTopic = defaultdict(list)
        self._hub_devices: list[_DeviceState] = []
        self._devices = {id: _DeviceState(id, sensor) for id, sensor in home.sensors.items()}
        for device in self._devices.values():
            self._register_device(device)
        self.topics: list[str] = sorted(
            {
                *([self._status_topic] if self._hub_devices else []),
                *self._state_topics,
                *self._attribute_topics,
                *self._battery_topics,
                *self._availability_topics,
                *self._unit_topics,
            }
        )
        """The device and hub topics to subscribe to, besides `prompting/<home>/sensor/#`."""
        self._devices_awaiting_hub = list(self._hub_devices)
        self._subscribed_at: float | None = None
        self._hub_timeout_reported = False

    def _register_device(self, device: _DeviceState) -> None:
        sensor = device.sensor
        if sensor.topic:
            self._state_topics[sensor.topic].append(device)
            device.is_meter = sensor.kind in ("burner", "power") and bool(sensor.above)
            if device.is_meter and sensor.preset == "statestream":
                base_topic = sensor.topic.removesuffix("/state")
                self._unit_topics[f"{base_topic}/unit_of_measurement"].append(device)
            elif sensor.preset == "zigbee2mqtt" or (sensor.key or "").startswith("ENERGY."):
                device.is_meter = False  # Zigbee2MQTT and Tasmota always report watts
        if sensor.availability:
            self._availability_topics[sensor.availability].append(device)
        if sensor.battery:
            self._battery_topics[sensor.battery].append(device)
        if sensor.preset:
            self._hub_devices.append(device)
            hub_topic = self._bridge_topic if sensor.preset == "zigbee2mqtt" else self._status_topic
            self._availability_topics[hub_topic].append(device)
        if sensor.preset == "zigbee2mqtt" and not {"+", "#"} & set(key := sensor.key or ""):
            # With `output: attribute`, each property has its own topic.
            for name in filter(None, [key.replace(".", "-"), _KEY_ALIASES.get(key)]):
                self._attribute_topics[f"{sensor.topic}/{name}"].append(device)
            self._battery_topics[f"{sensor.topic}/battery"].append(device)

    def check_hub_timeout(self, now: float) -> list[Reading]:
        """Report hubs that sent nothing within `HUB_TIMEOUT`. Call periodically while connected.

        Both hubs leave retained messages, so silence means a wrong prefix or a restrictive ACL.
        """
        if self._subscribed_at is None:
            self._subscribed_at = now
        if self._hub_timeout_reported or now < self._subscribed_at + HUB_TIMEOUT:
            return []
        self._hub_timeout_reported = True
        return [Reading(device.id, "unheard", False) for device in self._devices_awaiting_hub]

    def decode_message(
        self, now: float, topic: str, payload: bytes, retained: bool
    ) -> list[Reading]:
        """Return the readings in one message. Raise only `InvalidPayloadError`."""
        if topic not in self._state_topics:
            if sensor_id := self._native_topics.get(topic):
                return self._read_native(sensor_id, decode_payload(payload), retained)
            if topic.startswith(self._native_prefix) and payload:
                raise InvalidPayloadError("the home file has no such sensor")
        text = decode_payload(payload)
        readings = []
        if topic in self._state_topics:
            readings += self._read_state(now, self._state_topics[topic], text, retained)
        elif text and (topic in self._availability_topics or topic == self._status_topic):
            readings += self._read_availability(now, topic, text, retained)
        for device in self._attribute_topics.get(topic, []) if text else []:
            if not device.sends_json:  # otherwise this duplicates the JSON message
                readings += device.handle_value(now, format_reading(text), retained)
        for device in self._battery_topics.get(topic, []):
            with suppress(ValueError):
                readings += device.handle_battery(float(text))
        for device in self._unit_topics.get(topic, []):
            readings += device.handle_unit(text.strip('"'))
        return self._mark_hub_alive(topic) + readings if self._devices_awaiting_hub else readings

    def handle_invalid_payload(self, topic: str) -> list[Reading]:
        """Return the notices that follow from a `InvalidPayloadError` on `topic`."""
        devices = [*self._state_topics.get(topic, []), *self._attribute_topics.get(topic, [])]
        if len(devices) > 1 and not all(device.sensor.preset for device in devices):
            return []  # the sender on a gateway's topic is unknown
        return [Reading(device.id, "unreadable", False) for device in devices]

    def _mark_hub_alive(self, topic: str) -> list[Reading]:
        if topic == self._status_topic:
            return []  # Home Assistant's status does not come through statestream
        indexes = (self._state_topics, self._attribute_topics, self._availability_topics)
        presets = {device.sensor.preset for index in indexes for device in index.get(topic, [])}
        awaiting = self._devices_awaiting_hub
        self._devices_awaiting_hub = [d for d in awaiting if d.sensor.preset not in presets]
        return [
            Reading(device.id, "hub heard", False, cached=True)
            for device in awaiting
            if device.sensor.preset in presets
        ]

    def _read_native(self, sensor_id: str, text: str, retained: bool) -> list[Reading]:
        if not text:
            return []  # clears a retained topic
        message = parse_json(text) if text[0] in '{"[' else text
        if not isinstance(message, dict):
            return [Reading(sensor_id, format_reading(message), not retained)]
        device = self._devices[sensor_id]
        if message.get("value") is None and message.keys() & {"battery", "battery_low"}:
            return device.handle_battery(message.get("battery"), message.get("battery_low"))
        if message.get("value") is None:
            raise InvalidPayloadError('expected a bare value, or JSON with a "value"')
        value = format_reading(message["value"])
        if "unit" in message:
            value = device.sensor.convert_reading(value, message["unit"])
        elif device.sensor.entity and device.sensor.above:
            value = device.convert_unit(value)
        time, cached = parse_time(message.get("time"), self._zone), message.get("live") is False
        return [Reading(sensor_id, value, not (retained or cached), time, cached)]

    def _read_state(
        self, now: float, devices: list[_DeviceState], text: str, retained: bool
    ) -> list[Reading]:
        message, values = _extract_values(devices, text)
        is_shared = len(devices) > 1
        has_recipient = is_shared and any(map(_is_readable, devices, values, strict=True))
        readings = []
        for device, value in zip(devices, values, strict=True):
            sensor = device.sensor
            if self._status_topic in device.offline_topics:
                # Its `online` is not retained, so it is lost if Home Assistant reconnects first.
                readings += self._read_availability(now, self._status_topic, "online", retained)
            is_for_another_sensor = has_recipient and not sensor.preset
            if not text:
                # A hub clears the topic of a device that is renamed or removed.
                if not sensor.is_button or sensor.preset == "zigbee2mqtt":
                    readings += device.handle_value(now, "unavailable", retained)
            elif value is None:
                # It may carry only the device's other properties, as a button's usually do.
                is_expected = device.value is not None or sensor.is_button or is_for_another_sensor
                if not (is_expected or is_foreign_message(sensor, message)):
                    readings += device.make_notice("no reading")
            elif is_shared and sensor.key and isinstance(value, dict | list):
                readings += device.make_notice("unreadable")
            elif not (is_for_another_sensor and _is_unmapped(device, value)):
                reading = format_reading(value)
                if sensor.preset or not is_foreign_code(sensor, reading):
                    device.sends_json |= message is not None
                    readings += device.handle_value(now, reading, retained)
            if sensor.preset == "zigbee2mqtt" and message is not None:
                percent, low_flag = (
                    get_json_value(message, "battery"),
                    get_json_value(message, "battery_low"),
                )
                readings += device.handle_battery(percent, low_flag)
        return readings

    def _read_availability(
        self, now: float, topic: str, text: str, retained: bool
    ) -> list[Reading]:
        state = get_json_value(parse_json(text), "state") if text[0] == "{" else text
        is_online = _IS_ONLINE_BY_PAYLOAD.get(str(state).lower())
        if is_online is None:
            raise InvalidPayloadError("expected online or offline")
        devices = self._availability_topics.get(topic, [])
        if is_online and not retained and topic == self._bridge_topic:
            for device in devices:
                device.expect_resend(now, may_differ=True)  # its cache may be of any age
        elif is_online and not retained and topic == self._status_topic:
            for device in self._hub_devices:
                device.expect_resend(now, may_differ=topic in device.offline_topics)
        return [
            reading
            for device in devices
            for reading in device.handle_availability(topic, is_online)
        ]


def _extract_values(devices: list[_DeviceState], text: str) -> tuple[Any, list[Any]]:
    """Return the JSON of `text` if any device needs it, and each device's value or None."""
    if len(devices) == 1 and text[:1] == "{" and devices[0].sensor.key:  # the usual case, for speed
        message = parse_json(text)
        return message, [devices[0].extract_value(message)]
    if not text or text.lower() in UNAVAILABLE_VALUES or not any(d.sensor.key for d in devices):
        return None, [text] * len(devices)
    try:
        message = parse_json(text)
    except InvalidPayloadError:
        if all(device.sensor.key for device in devices):
            raise
        message = None
    bare_value = None if isinstance(message, dict) else text
    return message, [d.extract_value(message) if d.sensor.key else bare_value for d in devices]


def _is_readable(device: _DeviceState, value: Any) -> bool:
    return not isinstance(value, dict | list) and device.sensor.is_active(value) is not None


def _is_unmapped(device: _DeviceState, value: Any) -> bool:
    """Return whether `device` has a `map`, and `value` is neither a state nor a notice for it."""
    is_notice = str(value).lower() in UNAVAILABLE_VALUES
    return bool(device.sensor.map) and not is_notice and not _is_readable(device, value)
