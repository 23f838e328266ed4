"""The warnings that are shown before a change is saved, above all for lost safety rules."""

from collections.abc import Iterator

from prompting.formatting import _, capitalize_first, end_sentence
from prompting.home import Home
from prompting.home.summary import find_new_warnings
from prompting.home.values import NEVER


def find_change_warnings(old_home: Home, new_home: Home) -> list[str]:
    """Return a sentence for each protection that `new_home` lacks, and for each new warning."""
    warnings = (
        end_sentence(capitalize_first(text)) for text in find_new_warnings(old_home, new_home)
    )
    return [*_find_lost_protections(old_home, new_home), *warnings]


def _find_lost_protections(old_home: Home, new_home: Home) -> Iterator[str]:
    lost_hazards = _get_watched_sensors(old_home) - _get_watched_sensors(new_home)
    for id, sensor in old_home.sensors.items():
        if id in lost_hazards and sensor.is_alarm:
            yield _(
                "This removes a safety rule. Nobody will be told if “{name}” goes off.",
                name=sensor.name,
            )
        elif id in lost_hazards:
            yield _(
                "This removes a safety rule. Nobody will be told if “{name}” is left on or open.",
                name=sensor.name,
            )
        if sensor.is_sos and not (id in new_home.sensors and new_home.sensors[id].is_sos):
            yield _(
                "This removes a safety rule. A press of “{name}” will alert nobody.",
                name=sensor.name,
            )
    for id, dose in old_home.medicine.items():
        if id not in new_home.medicine:
            yield _(
                "This removes a safety rule. Nobody will be told if “{name}” is missed.",
                name=dose.name,
            )


def _get_watched_sensors(home: Home) -> set[str]:
    return {hazard.sensor for hazard in home.hazards.values() if hazard.after < NEVER}
