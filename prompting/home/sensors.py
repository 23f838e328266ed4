"""The schema of a sensor: its kind, its source, and the interpretation of its readings."""

import math
import re
import zlib
from collections.abc import Iterator
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, FiniteFloat, field_validator, model_validator

from prompting.home.home_assistant import EntityId
from prompting.home.power_units import (
    STANDBY_WATTS,
    WATTS_PER_UNIT,
    convert_power,
    infer_threshold_unit,
    is_kilowatt_name,
)
from prompting.home.values import AnyCase, DurationOrNever, KeyPath, Section, Text, raise_errors

SensorKind = Literal[
    "motion",
    "door",
    "item",
    "water",
    "burner",
    "power",
    "vibration",
    "light",
    "button",
    "sos",
    "leak",
    "smoke",
    "gas",
    "other",
]

UNAVAILABLE_VALUES = frozenset({"unavailable", "unknown", "offline", "nan"})
"""Readings that mean the sensor is unreachable. None of them means off."""

SensorNotice = Literal[
    "unavailable", "unheard", "hub heard", "unreadable", "no reading", "online", "available",
    "battery low", "battery good",
]  # fmt: skip
"""Status values about a sensor, which are passed and stored like readings.

`unheard`: no message has come from its hub, until `hub heard`. `no reading`: a message lacked its
key. `online`: it is reachable again. `available`: its hub polls it, and it has responded.
"""
_NOTICES: dict[str, SensorNotice] = {notice: notice for notice in get_args(SensorNotice)}
_NOTICES |= dict.fromkeys(UNAVAILABLE_VALUES, "unavailable")

_ENTITY_DOMAIN = re.compile(r"^(binary_sensor|sensor|switch|light|event|input_\w+)\.(?=\w)")
_ON = "on true yes open opened absent alarm detected occupied motion moved moving wet start pressed"
_OFF = "off false no close closed present clear unoccupied still idle dry stop release released"
_STATE_BY_TOKEN = dict.fromkeys(_ON.split(), True) | dict.fromkeys(_OFF.split(), False)
_EMPTY_ACTIONS = frozenset({"none", "null"})
"""Home Assistant resets an action sensor to one of these after each press."""

SOS_ACTIONS = frozenset({"emergency", "sos", "panic"})
"""Actions that are a call for help from any button, such as one key of a remote control."""
_SOS_NAME = re.compile(
    r"\b(sos|s o s|panic|nurse call|(personal|care|medical|fall) (alarm|alert)|lifeline)\b"
    r"|\b(sos|panic)(button|knop|knopf|taste)|\bp[aá]nico\b|\bpanique\b"
    r"|notruf|hilferuf|panik|noodknop|paniek|trygghetslarm|nødknap|nödknapp|teleasistencia"
)
_AMBIGUOUS_SOS_NAME = re.compile(r"\bpendant\b|\bemergen[cz]|\burgenc|notfall")
_NON_SOS_NAME = re.compile(
    r"\b(light(s|ing)?|lamps?|dimmer|bulb|ceiling|exit|stop|heat(ing)?|power|generator)\b"
)

_POWER_FIELD = re.compile(r"(?i)(power|watts?|leistung)\d*([./]\d+)?$")
_NON_POWER_ENTITY = re.compile(
    r"(?i)(?<![a-z])(level|setting|state|status|mode|current|amps?|temp\w*|count|percent)(?![a-z])"
)

_ZIGBEE_KEYS = {
    "motion": "occupancy",
    "door": "contact",
    "item": "contact",
    "water": "water_leak",
    "burner": "power",
    "power": "power",
    "vibration": "vibration",
    "button": "action",
    "sos": "action",
    "leak": "water_leak",
    "smoke": "smoke",
    "gas": "gas",
}


def parse_notice(value: object) -> SensorNotice | None:
    """Return the `SensorNotice` that `value` denotes, or None if it is an ordinary reading."""
    return _NOTICES.get(str(value).strip().lower())


def is_sos_name(name: str) -> bool:
    """Return whether `name` describes a call-for-help device. A pendant lamp is not one."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower()
    if _SOS_NAME.search(text):
        return True
    return bool(_AMBIGUOUS_SOS_NAME.search(text)) and not _NON_SOS_NAME.search(text)


def _validate_topic(topic: str) -> str:
    if not topic or "+" in topic or "#" in topic or not topic.isprintable():
        raise ValueError("give one whole topic, with no + or #, such as zigbee2mqtt/kitchen/door")
    return topic


Topic = Annotated[str, Field(max_length=500), AfterValidator(_validate_topic)]


class Prefixes(Section):
    """The base topic of each hub, and Home Assistant's discovery prefix."""

    zigbee2mqtt: Topic = "zigbee2mqtt"
    statestream: Topic = "homeassistant"
    discovery: Topic = "homeassistant"
    status: Topic = "homeassistant/status"
    """The topic of Home Assistant's birth and last-will messages."""


class Sensor(Section):
    """One sensor. Loading its home fills in `name` and the values that `preset` implies."""

    kind: Annotated[SensorKind, AnyCase] = "other"
    room: Text = ""
    name: Text = ""
    preset: Annotated[Literal["zigbee2mqtt", "statestream"] | None, AnyCase] = None
    device: Topic | None = None
    """Zigbee2MQTT's friendly name or Home Assistant's entity id; by default the sensor's id."""
    topic: Topic | None = None
    """None: readings arrive on the home's own `sensor/<id>` topic."""
    entity: EntityId | None = None
    """An entity that the Home Assistant bridge republishes on the home's own topic."""
    key: Text | None = None
    """The dotted path of the reading in a JSON payload. None: the payload is a bare value."""
    availability: Topic | None = None
    map: dict[str, bool] = Field(default_factory=dict)
    """Lower-case readings, and whether each means on."""
    above: FiniteFloat | None = None
    sends_off: bool = True
    """False: the sensor never reports OFF, so every ON is an event."""
    battery: Topic | None = None
    """The topic of the battery level in percent. Zigbee2MQTT's devices need none."""
    silent_after: DurationOrNever | None = None
    """None: the engine derives the timeout from the kind and the reporting interval."""
    stuck_after: DurationOrNever | None = None
    _id: str = ""

    @field_validator("map")
    @classmethod
    def _normalize_map(cls, states: dict[str, bool]) -> dict[str, bool]:
        return {reading.strip().lower(): is_on for reading, is_on in states.items()}

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        raise_errors(self._find_source_errors())
        return self

    def _find_source_errors(self) -> Iterator[tuple[KeyPath, str]]:
        if self.device and not self.preset:
            yield ("device",), "a device needs its hub; add preset: zigbee2mqtt or statestream"
        if self.entity and (self.preset or self.topic):
            yield ("entity",), "a sensor has one source; remove this, or its preset and topic"
        if self.key and not (self.preset or self.topic):
            yield ("key",), "a key needs a message to look in; add topic or preset"

    @property
    def source_checksum(self) -> int:
        """A checksum of the topic or entity, which changes when the device is replaced."""
        return zlib.crc32((self.topic or self.entity or "").encode())

    @property
    def is_button(self) -> bool:
        """Whether its readings are presses."""
        return self.kind in ("button", "sos")

    @property
    def is_sos(self) -> bool:
        """Whether every press is a call for help: by its kind, or by a `button`'s names."""
        if self.kind != "button":
            return self.kind == "sos"
        names = (self._id, self.name, self.device, self.entity, self.topic, self.key)
        return any(is_sos_name(name) for name in names if name)

    def is_sos_press(self, value: object) -> bool:
        """Return whether the reading `value` is a call for help."""
        if not self.is_button or not self.is_active(value):
            return False
        return str(value).strip().lower() in SOS_ACTIONS or self.is_sos

    @property
    def is_momentary(self) -> bool:
        """Whether it has no lasting state, so that every ON is an event."""
        return self.is_button or not self.sends_off

    @property
    def is_alarm(self) -> bool:
        """Whether being on is itself a hazard. A `water` sensor may be a tap or a leak sensor."""
        source = f"{self.key} {self.device} {self.topic} {self.entity}".lower()
        is_leak_sensor = self.kind == "water" and ("leak" in source or "moisture" in source)
        return is_leak_sensor or self.kind in ("leak", "smoke", "gas")

    def is_active(self, value: object) -> bool | None:
        """Return whether the raw reading `value` means on (open, in use), or None if unknown."""
        text = str(value).strip().lower()
        if text in self.map:
            return self.map[text]
        if text in _STATE_BY_TOKEN:
            # An item is at rest when present, but a room is occupied when a person is.
            is_inverted = self.kind == "motion" and text in ("present", "absent")
            return _STATE_BY_TOKEN[text] != is_inverted
        if not text or text in _NOTICES or value is None:
            return None
        try:
            number = float(text)
        except ValueError:
            if self.is_button and (not self.map or text in SOS_ACTIONS):
                return text not in _EMPTY_ACTIONS
            return None
        return number > (self.above or 0) if math.isfinite(number) else None

    def convert_reading(self, value: str, unit: object) -> str:
        """Convert the reading `value` from `unit` to the unit of `above`.

        Return `value` unchanged unless it is a number and `unit` is a unit of power.
        """
        if not (self.above and isinstance(unit, str) and unit in WATTS_PER_UNIT):
            return value
        threshold_unit = infer_threshold_unit(self.above, unit, self.kind == "burner")
        if threshold_unit == unit:
            return value
        try:
            return f"{convert_power(float(value), unit, threshold_unit):g}"
        except ValueError:
            return value

    def fill_defaults(self, sensor_id: str, prefixes: Prefixes) -> Iterator[tuple[KeyPath, str]]:
        """Fill in the defaults that depend on `sensor_id` and `preset`, and yield any errors."""
        self._id = sensor_id
        self.name = self.name or _ENTITY_DOMAIN.sub("", sensor_id).replace("_", " ")
        device = self.device or sensor_id
        if self.preset and not self.topic and ("+" in device or "#" in device):
            yield (), "no topic can hold this id's + or #; add device, with its name at the hub"
        if self.preset == "zigbee2mqtt":
            self.topic = self.topic or f"{prefixes.zigbee2mqtt.rstrip('/')}/{device}"
            self.availability = self.availability or f"{self.topic}/availability"
            self.key = self.key or _ZIGBEE_KEYS.get(self.kind, "state")
            if self.key == "contact" and not self.map:
                self.map = {"true": False, "false": True}  # in contact means closed
        elif self.preset == "statestream" and not self.topic:
            domain, _, object_id = device.partition(".")
            self.topic = f"{prefixes.statestream.rstrip('/')}/{domain}/{object_id}/state"
            if not object_id:
                yield ("device",), f"give the whole entity id, as in device: binary_sensor.{device}"
        if self.above is None and (meter_name := self._find_power_meter_name(device)):
            unit = "kW" if is_kilowatt_name(meter_name) else "W"
            self.above = convert_power(STANDBY_WATTS, "W", unit)

    def _find_power_meter_name(self, device: str) -> str | None:
        """Return the key, entity id or topic which shows that the readings are of power."""
        if self.key:
            return self.key if _POWER_FIELD.search(self.key) else None
        if self.kind not in ("burner", "power"):
            return None
        if entity_id := device if self.preset == "statestream" else self.entity:
            is_meter = entity_id.startswith("sensor.") and not _NON_POWER_ENTITY.search(entity_id)
            return entity_id if is_meter else None
        topic = (self.topic or "").removesuffix("/state")
        # Tasmota's upper-case POWER is a relay, whose state may be reported as 0 or 1.
        return topic if _POWER_FIELD.search(topic) and "POWER" not in topic else None
