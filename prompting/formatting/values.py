"""Time units, and the text forms of durations, times, counts and lists in messages and cells."""

import re
from collections.abc import Iterable
from datetime import date, datetime, tzinfo
from enum import StrEnum, auto

from prompting.formatting.message import _, join_text, ngettext, pgettext

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
_FORMULA_PREFIX = re.compile(r"\s*(?![+-]?\d*\.?\d+(?:[eE][+-]?\d+)?$)[=+@-]")

# These names are in the catalogs, since Babel's locale data takes 5 MB of memory.
_WEEKDAYS = (
    pgettext("weekday", "Monday"),
    pgettext("weekday", "Tuesday"),
    pgettext("weekday", "Wednesday"),
    pgettext("weekday", "Thursday"),
    pgettext("weekday", "Friday"),
    pgettext("weekday", "Saturday"),
    pgettext("weekday", "Sunday"),
)
_SHORT_WEEKDAYS = (
    pgettext("short weekday", "Mon"),
    pgettext("short weekday", "Tue"),
    pgettext("short weekday", "Wed"),
    pgettext("short weekday", "Thu"),
    pgettext("short weekday", "Fri"),
    pgettext("short weekday", "Sat"),
    pgettext("short weekday", "Sun"),
)
_MONTHS = (
    pgettext("month", "January"),
    pgettext("month", "February"),
    pgettext("month", "March"),
    pgettext("month", "April"),
    pgettext("month", "May"),
    pgettext("month", "June"),
    pgettext("month", "July"),
    pgettext("month", "August"),
    pgettext("month", "September"),
    pgettext("month", "October"),
    pgettext("month", "November"),
    pgettext("month", "December"),
)
_SHORT_MONTHS = (
    pgettext("short month", "Jan"),
    pgettext("short month", "Feb"),
    pgettext("short month", "Mar"),
    pgettext("short month", "Apr"),
    pgettext("short month", "May"),
    pgettext("short month", "Jun"),
    pgettext("short month", "Jul"),
    pgettext("short month", "Aug"),
    pgettext("short month", "Sep"),
    pgettext("short month", "Oct"),
    pgettext("short month", "Nov"),
    pgettext("short month", "Dec"),
)


class DateStyle(StrEnum):
    """The parts of a date that `format_date` shows."""

    SHORT = auto()
    """4 Mar"""
    SHORT_WEEKDAY = auto()
    """Wed 4 Mar"""
    SHORT_YEAR = auto()
    """4 Mar 2026"""
    LONG = auto()
    """4 March"""
    LONG_WEEKDAY = auto()
    """Wednesday 4 March"""
    LONG_YEAR = auto()
    """4 March 2026"""
    MONTH = auto()
    """March 2026"""
    SHORT_MONTH = auto()
    """Mar 2026"""


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PREFIX.match(text) else text


def format_count(count: float, noun: str) -> str:
    """Return "1 log" or "1,200 logs", in English only. Translatable text uses `ngettext`."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def format_duration(seconds: float) -> str:
    """Round `seconds` to the largest unit that gives at least 2: "90 minutes", "3 hours"."""
    if seconds >= 2 * DAY:
        return ngettext("{count:,} day", "{count:,} days", seconds / DAY)
    if seconds >= 2 * HOUR:
        return _format_hours(seconds / HOUR)
    if seconds >= 2 * MINUTE:
        return _format_minutes(seconds / MINUTE)
    return ngettext("{count:,} second", "{count:,} seconds", seconds)


def format_hours_and_minutes(seconds: float) -> str:
    """Format `seconds` to the nearest minute: "2 hours 25 minutes"."""
    hours, minutes = divmod(round(seconds / MINUTE), 60)
    if not hours:
        return format_duration(seconds)
    if not minutes:
        return _format_hours(hours)
    return join_text(" ", (_format_hours(hours), _format_minutes(minutes)))


def format_weekday(index: int, is_short: bool = False) -> str:
    """Return "Monday", or "Mon" if `is_short`, for an `index` of 0."""
    return (_SHORT_WEEKDAYS if is_short else _WEEKDAYS)[index]


def format_date(value: date, style: DateStyle = DateStyle.SHORT_WEEKDAY) -> str:
    """Format the date of `value`, with the name of its month."""
    day, year, month = value.day, value.year, _MONTHS[value.month - 1]
    short_month = _SHORT_MONTHS[value.month - 1]
    match DateStyle(style):
        case DateStyle.SHORT:
            return pgettext("short date", "{day} {month}", day=day, month=short_month)
        case DateStyle.SHORT_WEEKDAY:
            weekday, text = _SHORT_WEEKDAYS[value.weekday()], format_date(value, DateStyle.SHORT)
            return pgettext("short date", "{weekday} {date}", weekday=weekday, date=text)
        case DateStyle.SHORT_YEAR:
            text = format_date(value, DateStyle.SHORT)
            return pgettext("short date", "{date} {year}", date=text, year=year)
        case DateStyle.LONG:
            return pgettext("long date", "{day} {month}", day=day, month=month)
        case DateStyle.LONG_WEEKDAY:
            weekday, text = _WEEKDAYS[value.weekday()], format_date(value, DateStyle.LONG)
            return pgettext("long date", "{weekday} {date}", weekday=weekday, date=text)
        case DateStyle.LONG_YEAR:
            text = format_date(value, DateStyle.LONG)
            return pgettext("long date", "{date} {year}", date=text, year=year)
        case DateStyle.SHORT_MONTH:
            return pgettext("short date", "{month} {year}", month=short_month, year=year)
        case DateStyle.MONTH:
            return pgettext("long date", "{month} {year}", month=month, year=year)


def format_time(timestamp: float, zone: tzinfo, now: float | None = None) -> str:
    """Format `timestamp` as HH:MM in `zone`, with its date if that is not the date of `now`."""
    local = datetime.fromtimestamp(timestamp, zone)
    time = f"{local.hour:02}:{local.minute:02}"
    if now is None or datetime.fromtimestamp(now, zone).date() == local.date():
        return time
    return _("{time} on {date}", time=time, date=format_date(local))


def format_list(items: Iterable[str], max_count: int, total_count: int | None = None) -> str:
    """Join the first `max_count` of `items`, and count the rest: "a, b and 3 more".

    Pass `total_count` if `items` is only a sample of the list.
    """
    all_items = list(items)
    listed = all_items[:max_count]
    omitted_count = (len(all_items) if total_count is None else total_count) - len(listed)
    text = join_text(", ", listed)
    if omitted_count <= 0:
        return text
    return ngettext(
        "{items} and {count:,} more", "{items} and {count:,} more", omitted_count, items=text
    )


def join_with_and(items: Iterable[str]) -> str:
    """Return "a, b and c"."""
    return _join_items(_("{items} and {last}"), list(items))


def join_with_or(items: Iterable[str]) -> str:
    """Return "a, b or c"."""
    return _join_items(_("{items} or {last}"), list(items))


def _join_items(template: str, items: list[str]) -> str:
    if len(items) < 2:
        return join_text("", items)
    return template.format(items=join_text(", ", items[:-1]), last=items[-1])


def _format_hours(count: float) -> str:
    return ngettext("{count:,} hour", "{count:,} hours", count)


def _format_minutes(count: float) -> str:
    return ngettext("{count:,} minute", "{count:,} minutes", count)
