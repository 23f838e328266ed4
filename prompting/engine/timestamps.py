"""The types that mark times in saved state, and their adjustment after a clock jump."""

from dataclasses import fields, is_dataclass
from types import NoneType
from typing import Any, Union, get_args, get_origin

type Timestamp = float
"""Unix seconds from which elapsed time is measured. A clock jump shifts it by the same amount."""
type CalendarTime = float
"""Unix seconds that stand for a date and a time of day. A clock jump leaves it unchanged."""
type Span = tuple[float, float]
"""The earliest and the latest time at which an event can have happened."""

UNSET_TIMESTAMP = -1e15
"""The time of an event that has not happened. JSON cannot represent infinity."""


def shift_timestamps(state: Any, seconds: float) -> None:
    """Add `seconds` to every `Timestamp` in the dataclass `state`, at any depth."""
    for field in fields(state):
        value = getattr(state, field.name)
        if (shifted := _shift_value(value, field.type, seconds)) != value:
            setattr(state, field.name, shifted)


def _shift_value(value: Any, annotation: Any, seconds: float) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if value is None or value == UNSET_TIMESTAMP:
        return value
    if annotation is Timestamp:
        return value + seconds
    if origin is Union:
        return _shift_value(value, next(a for a in arguments if a is not NoneType), seconds)
    if origin is list:
        return [_shift_value(item, arguments[0], seconds) for item in value]
    if origin is dict:
        return {key: _shift_value(item, arguments[1], seconds) for key, item in value.items()}
    if is_dataclass(value):
        shift_timestamps(value, seconds)
    return value
