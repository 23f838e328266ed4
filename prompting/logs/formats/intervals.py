"""Lines with a start time and an end time, as in the Ordóñez and van Kasteren data sets."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prompting.logs.diagnostics import UnknownLayoutError
from prompting.logs.rows import (
    INCOMPLETE_ENTRY,
    Cells,
    Entry,
    Floats,
    Rows,
    create_skipped_entry,
    is_value,
    repair_value,
)

_MONTH_OR_WEEKDAY = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_DATE_TOKEN = rf"\d++|(?:{_MONTH_OR_WEEKDAY})[a-z]*+"
_END_TIME = re.compile(rf'(?i)[\s,;|"]*+(?:(?:{_DATE_TOKEN})[\sT,;|"/.-]++){{0,4}}\d\d?:\d\d')
_KIND_BY_TYPE = {"pir": "motion", "magnetic": "door", "flush": "water", "electric": "power"}
# The states at the start and at the end of an interval, by its value.
_STATES_BY_VALUE = {
    **dict.fromkeys(["ON", "TRUE", "YES"], ("ON", "OFF")),
    "OPEN": ("OPEN", "CLOSE"),
    "PRESENT": ("PRESENT", "ABSENT"),
    "ABSENT": ("ABSENT", "PRESENT"),
    "MOVED": ("MOVED", "STILL"),
}
_INACTIVE_VALUES = frozenset({"FALSE", "NO"})
_MISSING_VALUE = re.compile(r"(?i)|n/?a|null|none|#.*|[+-]?(?:nan|inf|infinity)")
_INVALID_END = create_skipped_entry("no end after the start")
ENTRIES_PER_INTERVAL = 3  # its start, its end, and `_INVALID_END`


class Interval(NamedTuple):
    """The content of a line, apart from its two times. It is invalid without a `sensor`."""

    sensor: str = ""
    value: str = "ON"
    sensor_type: str = ""
    room: str = ""


def is_interval_layout(payloads: Sequence[str], counts: Sequence[int]) -> bool:
    """Return whether most lines have a second timestamp."""
    pairs = zip(payloads, counts, strict=True)
    return 2 * sum(count for payload, count in pairs if _END_TIME.match(payload)) > sum(counts)


def parse_records(origin: str, records: list[Cells], counts: Sequence[int]) -> list[Interval]:
    """Parse the `records` of a file with no header, which must be sensor, type and room."""
    is_valid = [len(cells) == 3 and not any(map(is_value, cells)) for cells in records]
    if 2 * np.dot(is_valid, counts) <= sum(counts):
        raise UnknownLayoutError(origin, "two times, but not then a sensor, its type and its room")
    variants_by_name = defaultdict(set)
    for cells in records:
        variants_by_name[cells[:1]].add(cells[1:])
    intervals = [Interval()] * len(records)
    for code in np.flatnonzero(is_valid):
        name, sensor_type, room = records[code]
        # One data set calls the sensors of three rooms `Door`.
        sensor = f"{name}_{room}" if len(variants_by_name[(name,)]) > 1 else name
        intervals[code] = Interval(sensor, "ON", sensor_type, room)
    return intervals


def expand_intervals(starts: Rows, end_times: Floats, intervals: list[Interval]) -> Rows:
    """Return a row at each start and at each end. `starts.codes` index the other arguments."""
    # A sensor with other numbers than 0 and 1 is analogue, so that its 1 does not mean ON.
    analogue_sensors = {
        interval.sensor
        for interval in intervals
        if _parse_number(interval.value) not in (None, 0, 1)
    }
    entries, has_end_event = [], []
    for sensor, raw_value, sensor_type, room in intervals:
        start_value, end_value = raw_value, ""
        if sensor not in analogue_sensors:
            start_value, end_value = _get_states(raw_value)
        kind = _KIND_BY_TYPE.get(sensor_type.lower(), "other") if sensor_type else ""
        is_complete = bool(sensor) and not _MISSING_VALUE.fullmatch(raw_value)
        start = Entry(sensor, start_value, room=room, kind=kind)
        entries += [start if is_complete else INCOMPLETE_ENTRY, start._replace(value=end_value)]
        entries.append(_INVALID_END)
        has_end_event.append(is_complete and bool(end_value))
    first_codes, end_times = ENTRIES_PER_INTERVAL * starts.codes, end_times[starts.codes]
    is_valid = end_times >= starts.times
    start_codes = np.where(is_valid, first_codes, first_codes + 2)
    rows = Rows(
        line_numbers=np.repeat(starts.line_numbers, 2),
        times=np.column_stack([starts.times, end_times]).ravel(),
        codes=np.column_stack([start_codes, first_codes + 1]).ravel(),
        entries=entries,
        has_dates=starts.has_dates,
    )
    has_end_row = is_valid & np.take(has_end_event, starts.codes)
    rows.select_rows(np.column_stack([np.ones_like(has_end_row), has_end_row]).ravel())
    rows.sort_by_time()
    return rows


def _parse_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _get_states(raw_value: str) -> tuple[str, str]:
    """Return the values at an interval's start and end. Only an active state has an end value."""
    value, _ = repair_value(raw_value)
    if (number := _parse_number(value)) is not None:
        value = "ON" if number else "OFF"
    if value.upper() in _INACTIVE_VALUES:
        return "OFF", ""
    return _STATES_BY_VALUE.get(value.upper(), (value, ""))
