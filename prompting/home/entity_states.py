"""Conversion of Home Assistant's entity states to sensor readings.

The bridge, the history import and the log parser all use it, so they agree on what is activity.
"""

from typing import NamedTuple

from prompting.home.sensors import UNAVAILABLE_VALUES


class EntityReading(NamedTuple):
    """The reading for one state. Only a `live` reading is activity; any other sets a state."""

    value: str
    live: bool


def is_event_entity(entity: str) -> bool:
    """Return whether the state of `entity` is the time of its last event, as for a button."""
    return entity.startswith("event.")


def normalize_state(entity: str, state: str | None) -> str | None:
    """Return the sensor value for `state`, or None if it is missing, unavailable or unknown."""
    if not state or state.lower() in UNAVAILABLE_VALUES:
        return None
    if is_event_entity(entity):
        return "pressed"
    return state.lower() if state.lower() in ("on", "off") else state


def is_available(entity: str, state: str | None) -> bool:
    """Return whether `state` shows a working entity. A button is unknown until its first press."""
    never_pressed = is_event_entity(entity) and state == "unknown"
    return never_pressed or normalize_state(entity, state) is not None


def convert_state(entity: str, state: str | None, was_available: bool) -> EntityReading:
    """Return the reading for `state`. It is activity only if the entity `was_available` before."""
    if not is_available(entity, state):
        return EntityReading("unavailable", live=False)
    value = normalize_state(entity, state)
    if value is None or (is_event_entity(entity) and not was_available):
        return EntityReading("off", live=False)  # a restored timestamp is not a new press
    return EntityReading(value, live=was_available)


class StateConverter:
    """Converts a history of state changes, oldest first. Entities are assumed available."""

    def __init__(self) -> None:
        self._unavailable_entities: set[str] = set()

    def convert_state(self, entity: str, state: str | None) -> EntityReading:
        """Return the reading for the next `state` of `entity`."""
        was_available = entity not in self._unavailable_entities
        if is_available(entity, state):
            self._unavailable_entities.discard(entity)
        else:
            self._unavailable_entities.add(entity)
        return convert_state(entity, state, was_available)
