"""Format the report of `prompting inspect`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from statistics import median

import numpy as np

from prompting.events import Log
from prompting.formatting import HOUR, format_count
from prompting.logs.parser import Logs
from prompting.logs.statistics import count_activities, count_values, parse_numeric_values

_MAX_LISTED_GAPS = 5
_MAX_LISTED_VALUES = 4

type TableRow = tuple[str, ...]


def format_overview(logs: Logs, max_rows: int | None) -> Iterator[str]:
    """Yield the report's lines. Tables have at most `max_rows`; None lists everything."""
    yield logs.format_totals()
    total_seconds = sum(max(log.times) - min(log.times) for log in logs)
    yield f"Span: {_format_timedelta(total_seconds)} in all."
    columns: TableRow = ("log", "from", "to", "events", "prompts")
    yield from _format_table("Logs", columns, [_build_log_row(log) for log in logs], max_rows)
    columns = ("sensor", "events", "values")
    yield from _format_table("Sensors", columns, _build_sensor_rows(logs), max_rows)
    columns = ("activity", "attempts", "median", "prompts", "steps")
    yield from _format_table("Activities", columns, _build_activity_rows(logs), max_rows)
    yield ""
    yield _format_prompt_counts(logs)
    columns, max_gaps = ("length", "log", "from"), None if max_rows is None else _MAX_LISTED_GAPS
    yield from _format_table("Gaps of over an hour", columns, _build_gap_rows(logs), max_gaps)
    problems = [f"  {line}" for line in logs.diagnostics.format_lines(list_all=max_rows is None)]
    yield ""
    yield "Problems:" if problems else "Problems: none"
    yield from problems


def _format_timedelta(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _format_timestamp(log: Log, time: float) -> str:
    return log.clock(time).partition(".")[0]


def _build_log_row(log: Log) -> TableRow:
    start, end = _format_timestamp(log, min(log.times)), _format_timestamp(log, max(log.times))
    return log.name, start, end, f"{len(log.times):,}", f"{len(log.cues):,}"


def _build_sensor_rows(logs: Sequence[Log]) -> list[TableRow]:
    counts = count_values(logs)
    sensors = sorted(counts, key=lambda sensor: counts[sensor].total(), reverse=True)
    return [(name, f"{counts[name].total():,}", _format_values(counts[name])) for name in sensors]


def _format_values(value_counts: Counter[str]) -> str:
    if readings := parse_numeric_values(value_counts):
        (minimum, _), (maximum, _) = readings[0], readings[-1]
        return f"{minimum:g} to {maximum:g}"
    text = " ".join(value[:30] for value, _ in value_counts.most_common(_MAX_LISTED_VALUES))
    return f"{text} ..." if len(value_counts) > _MAX_LISTED_VALUES else text


def _build_activity_rows(logs: Sequence[Log]) -> list[TableRow]:
    return [
        (
            name,
            f"{len(activity.durations):,}",
            _format_timedelta(median(activity.durations)) if activity.durations else "",
            f"{activity.cue_count:,}",
            " ".join(activity.steps),
        )
        for name, activity in count_activities(logs).items()
    ]


def _format_prompt_counts(logs: Sequence[Log]) -> str:
    total_count = sum(len(log.cues) for log in logs)
    if not total_count:
        return "Prompts: none, so these logs can't show when a caregiver would step in."
    in_attempt_count = 0
    for log in logs:
        attempts = log.attempts()
        for cue in log.cues:
            in_attempt_count += any(attempt.start <= cue <= attempt.end for attempt in attempts)
    log_count = format_count(sum(bool(log.cues) for log in logs), "log")
    return (
        f"Prompts: {total_count:,} in {log_count}, {in_attempt_count:,} of them during an activity."
    )


def _build_gap_rows(logs: Sequence[Log]) -> list[TableRow]:
    gaps = []
    for log in logs:
        times = np.sort(log.times)
        intervals = np.diff(times)
        gaps += [(intervals[row], log, times[row]) for row in np.flatnonzero(intervals > HOUR)]
    gaps.sort(key=lambda gap: gap[0], reverse=True)
    return [
        (_format_timedelta(seconds), log.name, _format_timestamp(log, start))
        for seconds, log, start in gaps
    ]


def _format_table(
    title: str, columns: TableRow, rows: Sequence[TableRow], max_rows: int | None
) -> Iterator[str]:
    yield ""
    if not rows:
        yield f"{title}: none"
        return
    yield f"{title}: {len(rows):,}"
    listed_rows = rows[:max_rows]
    widths = [max(map(len, cells)) for cells in zip(columns, *listed_rows, strict=True)]
    for row in (columns, *listed_rows):
        yield "  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()
    if omitted_count := len(rows) - len(listed_rows):
        yield f"  and {omitted_count:,} more (--all lists them)"
