"""Infer which sensors a broker carries from its messages. The caller does the I/O."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from prompting.home import Prefixes, Sensor
from prompting.home.sensors import SOS_ACTIONS, is_sos_name
from prompting.mqtt.payloads import InvalidPayloadError, decode_payload, get_json_value, parse_json
from prompting.onboarding.guess import (
    Settings,
    guess_kind,
    guess_settings,
    guess_watts_per_unit,
    is_sos_entity,
)
from prompting.onboarding.home_template import (
    SOS_REMARK,
    UNKNOWN_UNIT_REMARK,
    HomeDraft,
    is_valid_id,
)
from prompting.onboarding.zigbee_devices import Properties, Property, parse_device_list

MAX_TOPICS = 50_000
MAX_DEVICE_LIST_BYTES = 20_000_000
"""Zigbee2MQTT describes each device in several thousand bytes."""
MAX_CHANNELS = 16

_DEVICE_LIST_SUFFIX = "/bridge/devices"
_KIND_BY_KEY = {
    "contact": "door",
    "occupancy": "motion",
    "presence": "motion",
    "vibration": "vibration",
    "water_leak": "leak",
    "smoke": "smoke",
    "gas": "gas",
    "carbon_monoxide": "gas",
    "action": "button",
    **dict.fromkeys(["sos", "sos_alarm", "panic", "emergency"], "sos"),
    **dict.fromkeys(["power", "apower", "ENERGY.Power"], "power"),
}
_SOS_FALLBACK_KEYS = ("click", "alarm", "alarm_1", "contact")
"""The keys that SOS buttons without an `action` publish, in order of preference."""
_BINARY_PAYLOADS = {"on", "off", "open", "close", "closed", "true", "false"}
_NON_SENSOR_TOPIC = re.compile(
    r"^(\$|cmnd/|prompting/)|/(set|get|bridge)(/|$)|/(availability|online|command|config|LWT)$"
)
_ENTITY_TOPIC = re.compile(r"(.+)/([a-z_]+)/(\w+)/state")
_NO_USEFUL_READING = "they report nothing that shows an activity or a hazard"

type _NamedSettings = Iterator[tuple[str, Settings]]


class SensorScan:
    """Pass every message to `handle_message`, and then call `build_draft`."""

    def __init__(self, home_name: str) -> None:
        self._native_prefix = f"prompting/{home_name}/sensor/"
        self._payloads: dict[str, str | Properties] = {}
        """The last text on each topic or, for JSON objects, the sensor keys observed in them."""
        self._reading_ranges: dict[str, set[float]] = defaultdict(set)
        """The minimum and maximum number on each topic."""
        self._zigbee_devices: dict[str, dict[str, Properties]] = {}
        self._unreadable_topics: set[str] = set()
        self._draft = HomeDraft()

    def handle_message(self, topic: str, payload: bytes) -> None:
        """Record one message."""
        topic_count = len(self._payloads) + len(self._unreadable_topics)
        try:
            if topic.endswith(_DEVICE_LIST_SUFFIX):
                devices = parse_device_list(
                    parse_json(decode_payload(payload, MAX_DEVICE_LIST_BYTES))
                )
                self._zigbee_devices[topic.removesuffix(_DEVICE_LIST_SUFFIX)] = dict(devices)
            elif topic_count >= MAX_TOPICS and topic not in self._payloads:
                self._unreadable_topics.add(f"all topics past the first {MAX_TOPICS:,}")
            elif (text := decode_payload(payload)).startswith("{"):
                previous = self._payloads.get(topic)
                properties = dict(_find_properties(parse_json(text)))
                if isinstance(previous, dict):
                    properties |= {k: p for k, p in previous.items() if k not in properties}
                    properties |= {k: p for k, p in previous.items() if p.can_call_for_help}
                self._payloads[topic] = properties
            elif text:
                self._payloads[topic] = text[:100]
                with suppress(ValueError):
                    if math.isfinite(number := float(text)):
                        numbers = {number, *self._reading_ranges[topic]}
                        self._reading_ranges[topic] = {min(numbers), max(numbers)}
        except InvalidPayloadError:
            if topic.endswith(_DEVICE_LIST_SUFFIX) or not _NON_SENSOR_TOPIC.search(topic):
                self._unreadable_topics.add(topic)

    def build_draft(self) -> HomeDraft:
        """Return the sensors, by an id derived from each name, and the skipped devices."""
        draft = self._draft = HomeDraft()
        for topic in sorted(self._unreadable_topics):
            draft.skip_device(topic, "their messages can't be read")
        candidates = (
            *self._find_native_sensors(),
            *self._find_zigbee_sensors(),
            *self._find_other_sensors(),
        )
        for name, settings in candidates:
            sensor_id = name
            if settings.keys() & {"topic", "preset"}:
                sensor_id = stem = "_".join(re.findall(r"[^\W_]+", name.lower()))[:100] or "sensor"
                count = 1
                while sensor_id in draft.sensors:
                    sensor_id = f"{stem}_{(count := count + 1)}"
            with suppress(ValidationError):
                if Sensor.model_validate(settings) and is_valid_id(sensor_id):
                    draft.add_sensor(sensor_id, settings)
                    continue
            draft.skip_device(name, "names that a home file can't hold")
        draft.sensors = dict(sorted(draft.sensors.items()))
        return draft

    def _find_native_sensors(self) -> _NamedSettings:
        for topic in self._payloads:
            if (name := topic.removeprefix(self._native_prefix)) != topic:
                yield name, self._guess_meter(name, topic) or guess_settings(name)

    def _find_zigbee_sensors(self) -> _NamedSettings:
        prefixes = self._draft.prefixes
        with suppress(ValueError):  # no bridge, or one with an invalid base topic
            base = max(self._zigbee_devices, key=lambda base: len(self._zigbee_devices[base]))
            prefixes.zigbee2mqtt = Prefixes(zigbee2mqtt=base).zigbee2mqtt
        main_base, observed_devices = prefixes.zigbee2mqtt, defaultdict[str, Properties](dict)
        for topic, payload in self._payloads.items():
            path = topic.removeprefix(f"{main_base}/")
            if path == topic or _NON_SENSOR_TOPIC.search(topic):
                continue
            if isinstance(payload, dict):
                observed_devices[path] |= payload
            else:  # with `output: attribute`, each key has its own topic
                device, _, key = path.rpartition("/")
                observed_devices[device or key][key] = Property("", payload in SOS_ACTIONS)
        for base, devices in ({main_base: observed_devices} | self._zigbee_devices).items():
            for device, properties in sorted(devices.items()):
                source = {"device": device} if base == main_base else {"topic": f"{base}/{device}"}
                for name, settings in self._find_keyed_sensors(device, properties):
                    settings.pop("map", None)  # the preset implies it
                    yield name, settings | {"preset": "zigbee2mqtt"} | source

    def _find_other_sensors(self) -> _NamedSettings:
        prefixes = self._draft.prefixes
        zigbee_bases = tuple(f"{base}/" for base in (prefixes.zigbee2mqtt, *self._zigbee_devices))
        # ESPHome's topics have the same shape as statestream's, but its payloads are ON and OFF.
        bases = [
            match[1]
            for topic, payload in self._payloads.items()
            if payload in ("on", "off") and (match := _ENTITY_TOPIC.fullmatch(topic))
        ]
        with suppress(ValueError):
            base = max(sorted(set(bases)), key=bases.count)
            prefixes.statestream = Prefixes(statestream=base).statestream
        for topic, payload in sorted(self._payloads.items()):
            if _NON_SENSOR_TOPIC.search(topic) or topic.startswith(zigbee_bases):
                continue
            match = _ENTITY_TOPIC.fullmatch(topic)
            if topic.startswith(f"{prefixes.statestream}/"):
                yield from self._find_entity_sensor(match[2], match[3]) if match else ()
                continue
            name = f"{match[1]} {match[3]}" if match else re.sub("^(stat|tele)/", "", topic)
            source = {"topic": topic} | self._find_availability(topic)
            if isinstance(payload, dict):
                device = name.removesuffix("/SENSOR")
                for sensor_name, settings in self._find_keyed_sensors(device, payload):
                    yield sensor_name, settings | source
            elif payload.lower() in _BINARY_PAYLOADS:
                if topic.endswith("/contact") and payload in ("true", "false"):
                    source["map"] = {"true": False, "false": True}
                yield name, guess_settings(name, "other" if "/POWER" in topic else None) | source
            elif meter := self._guess_meter(name, topic):
                yield name, meter | source
            elif payload.lower() not in ("online", "offline"):
                self._draft.skip_device(topic, _NO_USEFUL_READING)

    def _find_keyed_sensors(self, device: str, properties: Properties) -> _NamedSettings:
        kinds = {
            key: kind
            for base_key, kind in _KIND_BY_KEY.items()
            for key in properties
            if re.sub(r"\.\d+$", "", key) == base_key
        }
        is_sos_device = is_sos_name(device) or any(p.is_sos for p in properties.values())
        if is_sos_device and not {"sos", "button"} & set(kinds.values()):
            key = next((key for key in _SOS_FALLBACK_KEYS if key in properties), None)
            # An emergency exit has a door contact, and a smoke alarm an `alarm`.
            if key and set(kinds) <= {key} and guess_kind(device) is None:
                kinds = {key: "sos"}
        if action := properties.get("action"):
            if action.is_sos:
                kinds = {key: kind for key, kind in kinds.items() if kind != "sos"}
                kinds["action"] = "sos"
            elif action.can_call_for_help:
                self._draft.remarks[SOS_REMARK].append(device)
            elif len(kinds) > 1:
                del kinds["action"]  # it repeats what the device's other keys report
        if not kinds:
            self._draft.skip_device(device, _NO_USEFUL_READING)
        for key, kind in kinds.items():
            name = device if len(kinds) == 1 else f"{device} {key}"
            settings = guess_settings(name, kind, properties[key].unit or "W") | {"key": key}
            if key == "contact":
                settings["map"] = {"true": False, "false": True}
            yield name, settings

    def _find_entity_sensor(self, domain: str, name: str) -> _NamedSettings:
        if name.startswith("prompting_"):  # this program's own entities, streamed back
            return
        base = f"{self._draft.prefixes.statestream}/{domain}/{name}"
        device_class, settings = self._get_attribute(f"{base}/device_class"), None
        friendly_name = self._get_attribute(f"{base}/friendly_name")
        event_types = set(re.findall(r"\w+", self._get_attribute(f"{base}/event_types")))
        if is_sos_press_entity(f"{domain}.{name}", friendly_name, device_class) or (
            event_types and event_types <= SOS_ACTIONS
        ):
            settings = guess_settings(name, "sos")
        elif domain == "sensor" and device_class in ("", "power"):
            unit = self._get_attribute(f"{base}/unit_of_measurement")
            settings = self._guess_meter(name, f"{base}/state", device_class or None, unit)
        elif domain == "binary_sensor" and not re.search("battery|_(test|fault)$", name):
            if not device_class or guess_kind(device_class) not in (None, "light", "other"):
                settings = guess_settings(name, guess_kind(device_class))
        elif domain in ("switch", "input_boolean", "light"):
            settings = guess_settings(name, "light" if domain == "light" else "other")
        if settings is None:
            self._draft.skip_device(f"{domain}.{name}", _NO_USEFUL_READING)
            return
        if domain == "binary_sensor" or settings["kind"] == "sos":
            settings |= self._find_battery(base, name)
        yield name, settings | {"preset": "statestream", "device": f"{domain}.{name}"}

    def _find_battery(self, base: str, name: str) -> Settings:
        # A device's entities share its name: hall_occupancy goes with hall_battery.
        stems = (name, name.removesuffix("_water_leak"), name.rpartition("_")[0])
        sensor_base = f"{self._draft.prefixes.statestream}/sensor"
        candidates = [f"{base}/battery_level", f"{base}/battery"] + [
            f"{sensor_base}/{stem}_battery{suffix}/state"
            for stem in stems
            for suffix in ("", "_level")
        ]
        return next(({"battery": topic} for topic in candidates if topic in self._payloads), {})

    def _get_attribute(self, topic: str) -> str:
        return str(self._payloads.get(topic, "")).strip('"')

    def _guess_meter(
        self, name: str, topic: str, kind: str | None = None, unit: str = ""
    ) -> Settings | None:
        """Return the settings of a power meter with bare numbers on `topic`, else None."""
        readings = sorted(self._reading_ranges.get(topic, ()))
        if not readings and self._payloads.get(topic) in ("unavailable", "unknown", "nan"):
            readings = [0]
        is_power = (
            unit.lower() in ("w", "kw", "mw") if unit else (kind or guess_kind(name)) == "power"
        )
        if not (is_power and readings):
            return None
        if not guess_watts_per_unit(name, unit, readings):
            self._draft.remarks[UNKNOWN_UNIT_REMARK].append(name)
        return guess_settings(name, "power", unit, readings)

    def _find_availability(self, topic: str) -> Settings:
        """Return the availability setting of a Tasmota, ESPHome or Shelly device on `topic`."""
        first_level, second_level, *_ = [*topic.split("/"), ""]
        candidates = (f"tele/{second_level}/LWT", f"{first_level}/status", f"{first_level}/online")
        for candidate in candidates:
            if str(self._payloads.get(candidate)).lower() in ("online", "offline", "true", "false"):
                return {"availability": candidate}
        return {}


def is_sos_press_entity(entity_id: str, friendly_name: str, device_class: str) -> bool:
    """Return whether a Home Assistant entity reports the presses of an SOS device."""
    domain, _, object_id = entity_id.partition(".")
    name = f"{friendly_name} {object_id}"
    if not is_sos_entity(f"{name} {device_class}"):
        return False
    if domain == "binary_sensor":
        return guess_kind(device_class) is None
    if domain == "sensor":
        return bool(re.search(r"(action|click|sos|sos_alarm)$", object_id))
    return domain in ("event", "input_button")


def _find_properties(message: Any) -> Iterator[tuple[str, Property]]:
    """Yield the keys of the JSON `message` that hold a value which the daemon can read."""
    for key in dict.fromkeys((*_KIND_BY_KEY, *_SOS_FALLBACK_KEYS)):
        value, kind = get_json_value(message, key), _KIND_BY_KEY.get(key, "button")
        if kind == "power" and isinstance(value, list):  # Tasmota's channels or phases
            for index, reading in enumerate(value[:MAX_CHANNELS]):
                if type(reading) in (int, float):
                    yield f"{key}.{index}", Property()
        elif isinstance(value, str | int | float) and (
            kind in ("button", "sos") or Sensor().is_active(value) is not None
        ):
            yield key, Property(can_call_for_help=str(value).lower() in SOS_ACTIONS)
