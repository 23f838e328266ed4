"""Point a sensor at another device. Its id is retained, and with it its rules and its history."""

from collections.abc import Mapping

from prompting.home import Home, Sensor
from prompting.home.power_units import STANDBY_WATTS, convert_power, infer_threshold_unit
from prompting.mqtt.devices import get_sensor_topic
from prompting.onboarding.guess import IN_USE_WATTS, Settings

_SOURCE_KEYS = (
    "preset", "device", "topic", "entity", "key", "availability", "battery", "map", "sends_off",
)  # fmt: skip
"""The settings that describe a device and its payloads, as opposed to what it observes."""
_METER_KINDS = ("burner", "power")


def compute_similarity(old: Sensor, new: Sensor) -> tuple[bool, bool, bool]:
    """Return whether the kinds are compatible, the names equal, and the rooms equal."""
    return (
        old.kind == new.kind or (old.kind in _METER_KINDS and new.kind in _METER_KINDS),
        old.name.casefold() == new.name.casefold(),
        bool(old.room) and old.room.casefold() == new.room.casefold(),
    )


def is_likely_replacement(old: Sensor, new: Sensor) -> bool:
    """Return whether `new` has the kind and the name of `old`, and no other room."""
    is_same_kind, is_same_name, is_same_room = compute_similarity(old, new)
    return is_same_kind and is_same_name and (is_same_room or not (old.room and new.room))


def build_source_edits(
    home: Home, old: Sensor, new_id: str, new: Sensor, settings: Settings, units: Mapping[str, str]
) -> Settings:
    """Return the values that make `old` read the device of `new`, whose raw form is `settings`.

    None removes a key. `units` has the unit of each Home Assistant power meter.
    """
    edits = {key: settings.get(key) for key in _SOURCE_KEYS}
    # The defaults of `device`, `key` and the topic follow the id and the kind, which stay `old`'s.
    if new.preset and not edits["topic"]:
        edits["device"] = new.device or new_id
    elif not (new.topic or new.entity):
        edits["topic"] = get_sensor_topic(home.name, new_id)
    edits["key"] = new.key
    is_tuned_meter = old.above and old.kind in _METER_KINDS
    if unit := units.get(str(new.entity)):
        edits["above"] = convert_power(IN_USE_WATTS, "W", unit)
        if old.above and is_tuned_meter:  # the old entity's unit is unknown if it was deleted
            old_unit = units.get(str(old.entity), "W" if old.above >= STANDBY_WATTS else unit)
            old_unit = infer_threshold_unit(old.above, old_unit, old.kind == "burner")
            edits["above"] = convert_power(old.above, old_unit, unit)
    elif not (is_tuned_meter and min(old.above or 0, new.above or 0) >= STANDBY_WATTS):
        edits["above"] = settings.get("above")  # the old threshold is not known to fit its unit
    return edits


def build_threshold_edits(sensor: Sensor, units: Mapping[str, str]) -> Settings:
    """Return `above` converted to the unit that the meter now reports in, if that has changed."""
    unit = units.get(str(sensor.entity))
    if not (unit and sensor.above and sensor.kind in _METER_KINDS):
        return {}
    old_unit = infer_threshold_unit(sensor.above, unit, sensor.kind == "burner")
    return {} if old_unit == unit else {"above": convert_power(sensor.above, old_unit, unit)}
