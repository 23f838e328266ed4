"""The repeat rules that reminders, routines and doses share."""

import math
import re
from datetime import date, datetime, timedelta, tzinfo
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from prompting.formatting import DAY, HOUR, MINUTE, DateStyle, _, format_date, ngettext
from prompting.home.values import (
    WEEKDAYS,
    Duration,
    Section,
    SensorIds,
    Weekdays,
    WindowSetting,
    raise_errors,
)

MIN_INTERVAL = 30 * MINUTE
MIN_YEAR, MAX_YEAR = 1970, 2200
MAX_SLOT_LENGTH = HOUR


def _expand_interval(value: object) -> object:
    """Rewrite "day" and "2 weeks" as durations, which have no unit for a week."""
    if match := re.fullmatch(r"(\d{1,3})? ?(day|w|weeks?)", str(value).strip().lower()):
        return f"{int(match[1] or 1) * (1 if match[2] == 'day' else 7)}d"
    return value


def _validate_interval(seconds: float) -> float:
    if seconds < MIN_INTERVAL or (seconds > DAY and seconds % DAY):
        raise ValueError(
            _("choose a time from 30m to 24h, or a whole number of days, such as 2 days")
        )
    return seconds


def _parse_date(value: object) -> date:
    text = str(value).strip()
    try:
        parsed = date.fromisoformat(text)
    except ValueError:
        raise ValueError(
            _('"{text}" is not a date; write it as 2026-06-01', text=text[:40])
        ) from None
    if not MIN_YEAR <= parsed.year <= MAX_YEAR:
        raise ValueError(_("choose a year from {first} to {last}", first=MIN_YEAR, last=MAX_YEAR))
    return parsed


def describe_repeat(seconds: float) -> str:
    """Return a phrase such as "every 2 hours"."""
    if seconds >= DAY and not seconds % DAY:
        return ngettext("every day", "every {count} days", seconds / DAY)
    if not seconds % HOUR:
        return ngettext("every hour", "every {count} hours", seconds / HOUR)
    return ngettext("every minute", "every {count} minutes", seconds / MINUTE)


Interval = Annotated[
    Duration, BeforeValidator(_expand_interval), AfterValidator(_validate_interval)
]
Date = Annotated[date, PlainValidator(_parse_date)]


class Recurrence(Section):
    """A daily window that occurs on certain weekdays, or every few days from a date."""

    window: WindowSetting
    days: Weekdays = WEEKDAYS
    every: Interval | None = None
    """Whole days between occurrences or, if it is under a day, the time between slots."""
    first_date: Date | None = Field(default=None, alias="from")
    """No occurrence starts before this date."""

    intraday_error: ClassVar[str] = ""
    """The error for an `every` of under a day. If it is empty, that is allowed."""

    @property
    def is_intraday(self) -> bool:
        """Whether it repeats within its window."""
        return self.every is not None and self.every < DAY

    @property
    def day_interval(self) -> int:
        """The number of days between occurrences; 1 if `days` selects them."""
        return max(1, round((self.every or DAY) // DAY))

    @property
    def calendar_key(self) -> str:
        """A string that changes when the dates of its occurrences do."""
        suffix = f" {self.day_interval} {self.first_date}" if self.first_date else ""
        return f"{self.days}{suffix}"

    def get_next_occurrence(self, now: float, zone: tzinfo) -> tuple[float, float]:
        """Return the occurrence of `window` that contains `now`, or else the next one."""
        day = self._get_next_date(datetime.fromtimestamp(now, zone).date() - timedelta(days=1))
        while (occurrence := self.window.get_occurrence(day, zone))[1] <= now:
            day = self._get_next_date(day + timedelta(days=1))
        return occurrence

    def describe_interval(self) -> str:
        """Return a phrase such as "every 2 days from 1 Jun 2026", or "" if it has no interval."""
        if self.every is None or self.every == DAY:
            return ""
        text = describe_repeat(self.every)
        if self.first_date is None:
            return text
        first_date = format_date(self.first_date, DateStyle.SHORT_YEAR)
        return _("{repeat} from {date}", repeat=text, date=first_date)

    def has_common_date(self, other: Recurrence) -> bool:
        """Return whether this and `other` ever start on the same date."""
        return any(
            (phase - other_phase) % math.gcd(period, other_period) == 0
            for period, phase in self._list_cycles()
            for other_period, other_phase in other._list_cycles()
        )

    def _list_cycles(self) -> list[tuple[int, int]]:
        """Return its dates as pairs of a period in days and the ordinal of one date."""
        if self.first_date and self.day_interval > 1:
            return [(self.day_interval, self.first_date.toordinal())]
        return [(len(WEEKDAYS), WEEKDAYS.index(day) + 1) for day in self.days]  # 1 is a Monday

    def _get_next_date(self, earliest: date) -> date:
        ordinal = max(earliest, self.first_date or earliest).toordinal()
        offset = min((phase - ordinal) % period for period, phase in self._list_cycles())
        return date.fromordinal(ordinal + offset)

    @model_validator(mode="after")
    def _validate_repeat_rule(self) -> Self:
        errors = []
        if self.is_intraday and self.intraday_error:
            errors.append(("every", self.intraday_error))
        if self.day_interval > 1 and self.first_date is None:
            errors.append(("every", _("this needs a date to count from")))
        if self.day_interval > 1 and set(self.days) != set(WEEKDAYS):
            errors.append(("days", _("choose either days of the week or an interval, not both")))
        raise_errors(((key,), message) for key, message in errors)
        return self


class ReminderSchedule(Recurrence):
    """When a reminder is due, and what shows that it is not needed."""

    early: Duration = 2 * HOUR
    """Evidence from this long before a slot counts, up to half of an intraday `every`."""
    unless: SensorIds = Field(default_factory=list)
    """A use of any of these sensors shows that it is done."""

    @property
    def evidence_period(self) -> float:
        """The effective `early`. A response to one slot must not count for the next."""
        return min(self.early, (self.every or 0.0) / 2) if self.is_intraday else self.early

    def get_next_slot(self, now: float, zone: tzinfo) -> tuple[float, float]:
        """Return the current or next span in which it may be said: a repeat, or else `window`."""
        opens, closes = self.get_next_occurrence(now, zone)
        if self.every is None or not self.is_intraday:
            return opens, closes
        length = min(self.every / 2, MAX_SLOT_LENGTH)
        start = opens + max(0, (now - opens - length) // self.every + 1) * self.every
        if start >= closes:
            return self.get_next_slot(closes, zone)
        return start, min(start + length, closes)
