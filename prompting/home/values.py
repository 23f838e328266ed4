"""The value types of a home file. These validators parse the strings that YAML yields."""

import difflib
import math
import re
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
)

from prompting.formatting import DAY, HOUR, MINUTE, _

NEVER = math.inf
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

KeyPath = tuple[str | int, ...]
"""The keys and list indices that lead to a value."""


class Section(BaseModel):
    """A mapping in the home file. An unknown key is an error, and is never ignored."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class SectionErrors(ValueError):
    """Several errors in one section, each with its key path relative to that section."""

    def __init__(self, errors: list[tuple[KeyPath, str]]) -> None:
        super().__init__("; ".join(message for _, message in errors))
        self.errors = errors


def raise_errors(errors: Iterable[tuple[KeyPath, str]]) -> None:
    """Raise `SectionErrors` with all of `errors`, if there are any."""
    if error_list := list(errors):
        raise SectionErrors(error_list)


suggestion_budget = ContextVar("suggestion_budget", default=float("inf"))
"""The character comparisons left for spelling hints, so that a large invalid file fails quickly."""


def suggest_spelling(word: str, choices: Iterable[str]) -> str:
    """Return a spelling hint: the closest match in `choices`, or else a list of them."""
    if (budget := suggestion_budget.get()) <= 0:
        return _("check the spelling")
    choices_by_lower = {choice.lower()[:60]: choice[:200] for choice in choices}
    suggestion_budget.set(budget - 1000 - max(len(word[:60]), 20) * sum(map(len, choices_by_lower)))
    if matches := difflib.get_close_matches(word.lower()[:60], choices_by_lower, n=1):
        return _('did you mean "{name}"?', name=choices_by_lower[matches[0]])
    names = list(choices_by_lower.values())
    if not names:
        return _("there are none yet")
    return _(
        "choose from {names}", names=", ".join(names[:16]) + (", ..." if len(names) > 16 else "")
    )


def _is_none_token(value: object) -> bool:
    return value is None or str(value).lower() in ("never", "none", "off", "no", "false")


_SECONDS_PER_UNIT = {
    name: seconds
    for seconds, names in [
        (0.001, "ms"),
        (1.0, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (DAY, "d day days"),
    ]
    for name in names.split()
}
_AMOUNT_PATTERN = r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]{1,7}) ?"


def _parse_duration(value: object) -> float:
    text = str(value).strip().lower()
    if text == "0":
        return 0.0
    if isinstance(value, int | float) and 0 <= value <= 366 * DAY:
        return float(value)  # from Python; a file's numbers arrive as text
    if re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError(
            _("{text} needs a unit: write {text}s for seconds or {text}m for minutes", text=text)
        )
    parts = re.findall(_AMOUNT_PATTERN, text) if re.fullmatch(f"({_AMOUNT_PATTERN})+", text) else []
    if not parts or any(unit not in _SECONDS_PER_UNIT for _, unit in parts):
        raise ValueError(
            _('"{text}" is not a length of time; write it as 45s, 5m or 1h30m', text=text[:40])
        )
    seconds = sum(float(amount) * _SECONDS_PER_UNIT[unit] for amount, unit in parts)
    if seconds > 366 * DAY:
        raise ValueError(_("{text} is over a year; choose a shorter time", text=text))
    return seconds


def _validate_positive(seconds: float) -> float:
    if seconds < 0.01:
        raise ValueError(_("this cannot be zero, or under 10ms; give a length of time, such as 1m"))
    return seconds


def _parse_limit(value: object) -> float:
    return (
        NEVER
        if _is_none_token(value) or value == NEVER
        else _validate_positive(_parse_duration(value))
    )


def is_speakable(name: str) -> bool:
    """Return whether `name` consists of words, unlike a serial number or an entity id."""
    tokens = name.split()
    return any(token.isalpha() and len(token) > 1 for token in tokens) and all(
        token.isdecimal() or not re.search(r"[\d.]", token) for token in tokens
    )


class DailyWindow(NamedTuple):
    """A daily interval in wall-clock time. It may span midnight."""

    start: time
    end: time

    def __str__(self) -> str:
        return f"{self.start:%H:%M}-{self.end:%H:%M}"

    def has_overlap(self, other: DailyWindow) -> bool:
        """Return whether this window and `other` share any time of day."""
        return self.contains_time(other.start) or other.contains_time(self.start)

    def contains_time(self, time_of_day: time) -> bool:
        """Return whether `time_of_day` is in the window."""
        if self.start < self.end:
            return self.start <= time_of_day < self.end
        return not self.end <= time_of_day < self.start

    def expand_bounds(self, before: float, after: float) -> DailyWindow | None:
        """Return the window extended by `before` and `after` seconds, or None if all day."""
        opens, closes = self.get_occurrence(date(2000, 1, 2), UTC)
        if closes - opens + before + after >= DAY:
            return None
        bounds = (datetime.fromtimestamp(bound, UTC) for bound in (opens - before, closes + after))
        return DailyWindow(*(bound.time() for bound in bounds))

    def get_occurrence(self, day: date, zone: tzinfo) -> tuple[float, float]:
        """Return the start and end timestamps of the occurrence that starts on `day`."""
        last_day = day + timedelta(days=self.end <= self.start)
        opens = datetime.combine(day, self.start, zone).timestamp()
        closes = datetime.combine(last_day, self.end, zone).timestamp()
        # A window inside the hour that daylight saving skips occurs just after that hour.
        return opens, closes if closes > opens else opens + HOUR

    def get_next_occurrence(
        self, now: float, zone: tzinfo, days: Iterable[str] = WEEKDAYS
    ) -> tuple[float, float]:
        """Return the occurrence that contains `now`, or else the next one on one of `days`."""
        day = datetime.fromtimestamp(now, zone).date() - timedelta(days=1)
        while WEEKDAYS[day.weekday()] not in days or self.get_occurrence(day, zone)[1] <= now:
            day += timedelta(days=1)
        return self.get_occurrence(day, zone)


def _parse_time_of_day(text: str) -> time:
    if match := re.fullmatch(r"(\d{1,2})(?:[:.](\d\d))? ?(am|pm)?", text.strip()):
        hour, minute, meridiem = int(match[1]), int(match[2] or 0), match[3]
        if meridiem and 1 <= hour <= 12 and minute < 60:
            return time(hour % 12 + 12 * (meridiem == "pm"), minute)
        if not meridiem and match[2] and minute < 60 and (hour, minute) <= (24, 0):
            return time(hour % 24, minute)
    raise ValueError(
        _('"{text}" is not a time of day; write it as 07:30 or 7:30pm', text=text.strip()[:40])
    )


def _parse_window(value: object) -> DailyWindow:
    bounds = value if isinstance(value, list) else re.split(r"[-\u2013]| to ", str(value))
    if len(bounds) != 2:
        raise ValueError(_("expected two times of day, such as 07:30-09:00"))
    first, last = (str(bound).strip().lower() for bound in bounds)
    if first.endswith("m") != last.endswith("m"):
        raise ValueError(_("give am or pm for both times or for neither, such as 7:30pm-9pm"))
    window = DailyWindow(_parse_time_of_day(first), _parse_time_of_day(last))
    if window.start == window.end:
        raise ValueError(
            _("it starts and ends at the same time; give two times, as in 07:30-09:00")
        )
    return window


def _parse_weekday(value: object) -> str:
    text = str(value).lower()
    for day in WEEKDAYS:
        if len(text) >= 3 and day.startswith(text):
            return day
    raise ValueError(
        _('"{text}" is not a day; {hint}', text=text[:40], hint=suggest_spelling(text, WEEKDAYS))
    )


def _validate_nonempty_days(days: tuple[str, ...]) -> tuple[str, ...]:
    if not days:
        raise ValueError(_("no day is listed; name some, as in [mon, fri], or remove this line"))
    return days


def _validate_id(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError(_("a name cannot be blank or hold control characters; use plain text"))
    return text


def _validate_sensor_id(name: str, info: ValidationInfo) -> str:
    if info.context and name not in info.context["sensors"]:
        raise UnknownSensorError(name)
    return name


class UnknownSensorError(ValueError):
    """The reporter searches for a similar id, because that is slow in a large home."""


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OneOrMore = BeforeValidator(_wrap_in_list)
OrNone = BeforeValidator(lambda value: None if _is_none_token(value) else value)

Duration = Annotated[float, PlainValidator(_parse_duration)]
"""Seconds."""
PositiveDuration = Annotated[Duration, AfterValidator(_validate_positive)]
"""Seconds, greater than zero."""
DurationOrNever = Annotated[float, PlainValidator(_parse_limit)]
"""Seconds, or infinity for `never`."""
WindowSetting = Annotated[DailyWindow, PlainValidator(_parse_window)]
TimeOfDay = Annotated[time, PlainValidator(lambda value: _parse_time_of_day(str(value).lower()))]
Weekday = Annotated[str, PlainValidator(_parse_weekday)]
Weekdays = Annotated[tuple[Weekday, ...], OneOrMore, AfterValidator(_validate_nonempty_days)]
Id = Annotated[str, Field(max_length=200), AfterValidator(_validate_id)]
Text = Annotated[str, Field(max_length=1000), AfterValidator(str.strip)]
SensorId = Annotated[str, AfterValidator(_validate_sensor_id)]
SensorIds = Annotated[list[SensorId], OneOrMore]
