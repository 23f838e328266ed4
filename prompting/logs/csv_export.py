"""Format a log as the CSV of `prompting events`."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import starmap

import numpy as np

from prompting.events import ActivityMark, Log, StepTag
from prompting.formatting import escape_formula

EVENTS_CSV_HEADER = "time,sensor,value,activity,step,prompt"
_CHUNK_ROWS = 50_000


@cache
def _format_cell(text: str) -> str:
    """Escape and quote `text` as one CSV cell."""
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def format_events_csv(log: Log, include_log_name: bool) -> Iterator[str]:
    """Yield the CSV rows of `log` in chunks. `include_log_name` adds a column with its name."""
    log = _insert_step_mark_rows(log) if log.step_marks else log
    format_annotation = cache(
        lambda activity, step, prompt: f"{_format_cell(activity)},{_format_cell(step)},{prompt}"
    )
    annotations = list(starmap(format_annotation, get_event_annotations(log)))
    line_end = f",{_format_cell(log.name)}\n" if include_log_name else "\n"
    for start in range(0, len(log.times), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        columns = (
            _format_timestamps(log, log.times[rows]),
            map(_format_cell, log.sensors[rows]),
            map(_format_cell, log.values[rows]),
            annotations[rows],
        )
        yield line_end.join(map(",".join, zip(*columns, strict=True))) + line_end


def _insert_step_mark_rows(log: Log) -> Log:
    """Return a copy of `log` in which each step mark is a tagged event with an empty sensor."""
    next_rows = log.find_next_rows([mark.time for mark in log.step_marks])
    new_rows = [row + bisect_right(next_rows, row) for row in range(len(log.times))]
    added_tags = [
        StepTag(next_row + offset, mark.activity, mark.step)
        for offset, (next_row, mark) in enumerate(zip(next_rows, log.step_marks, strict=True))
    ]
    return replace(
        log,
        times=np.insert(log.times, next_rows, [mark.time for mark in log.step_marks]).tolist(),
        sensors=np.insert(np.array(log.sensors, object), next_rows, "").tolist(),
        values=np.insert(np.array(log.values, object), next_rows, "").tolist(),
        marks=[
            mark._replace(row=new_rows[mark.row])
            for mark in log.marks
            if 0 <= mark.row < len(new_rows)
        ],
        steps=[*added_tags, *(tag._replace(row=new_rows[tag.row]) for tag in log.steps)],
        cue_rows=[],
    )


def _format_timestamps(log: Log, times: list[float]) -> list[str]:
    """Apply `log.clock` to all `times`, with one time zone lookup per distinct minute."""
    minutes, seconds = np.divmod(times, 60)
    distinct_minutes, minute_codes = np.unique(minutes * 60, return_inverse=True)
    local_minutes = np.array(
        [
            datetime.fromtimestamp(minute, log.zone).replace(tzinfo=None)
            for minute in distinct_minutes
        ],
        dtype="datetime64[us]",
    )
    local_times = local_minutes[minute_codes] + np.rint(seconds * 1e6).astype("timedelta64[us]")
    texts: list[str] = np.datetime_as_string(local_times).tolist()
    if log.has_dates:
        return [text.replace("T", " ") for text in texts]
    return [text.partition("T")[2] for text in texts]


def get_event_annotations(log: Log) -> list[tuple[str, str, int]]:
    """Return each event's activity (its step's, or else all active ones), step and cue flag."""
    changes: dict[int, list[tuple[str, bool]]] = defaultdict(list)
    start_marks: dict[str, ActivityMark] = {}
    for mark in log.marks:
        if mark.is_start:
            start_marks[mark.activity] = mark
        elif (start := start_marks.pop(mark.activity, None)) and start.row <= mark.row:
            changes[start.row].append((mark.activity, True))
            changes[mark.row + 1].append((mark.activity, False))
    cells: list[tuple[str, str, int]] = []
    active_activities: dict[str, None] = {}
    for row in sorted({*changes, len(log.times)}):
        cells += [(";".join(active_activities), "", 0)] * (row - len(cells))
        for activity, is_start in changes[row]:
            active_activities.pop(activity, None)
            if is_start:
                active_activities[activity] = None
    tags = defaultdict(list)
    for row, activity, step in log.steps:
        tags[row].append((activity, step))
    for row, pairs in tags.items():
        activities, steps = zip(*pairs, strict=True)
        names = activities if len(set(activities)) > 1 else activities[:1]
        cells[row] = ";".join(names), ";".join(steps), 0
    for row in log.find_cue_rows():
        activity, step, _ = cells[row]
        cells[row] = activity, step, 1
    return cells
