"""Write a log in the paper's Table 1 layout, without loss of information."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from heapq import merge
from typing import TextIO

import numpy as np

from prompting.events import Log
from prompting.logs.formats.table1 import IS_START_BY_KEYWORD, NO_EVENT, split_tag
from prompting.logs.rows import Entry, repair_value
from prompting.logs.segmentation import infer_marks
from prompting.logs.timestamps import is_time_suffix

# Separators, and a first character that would make a spreadsheet evaluate the cell as a formula.
_UNSAFE_CHARACTER = re.compile(r'[\s\x00-\x1f%,;|"\ufffd\ufeff]|^[=@+]|^-(?!\d+\.?\d*$)')


@dataclass
class _Line:
    time: float
    event: str = f"{NO_EVENT} {NO_EVENT}"
    tags: list[str] = field(default_factory=list)
    prompt: bool = False


def write_log(log: Log, file: TextIO) -> None:
    """Write `log` to `file` in its time zone. A cue or mark between events gets its own row."""
    file.write(f"{'Date ' if log.has_dates else ''}Time SensorID Status Annotation Prompt\n")
    previous_text = ""
    for line in _iter_lines(log):
        tags, prompt = ",".join(line.tags) or "none", "prompt" if line.prompt else "no-prompt"
        text = f"{_format_timestamp(log, line.time)} {line.event} {tags} {prompt}"
        # The parser drops a duplicate of the previous line, so a trailing space distinguishes it.
        previous_text = f"{text} " if text == previous_text else text
        file.write(f"{previous_text}\n")


def _iter_lines(log: Log) -> Iterator[_Line]:
    sensors = _escape_names(log.sensors)
    activity_names = [tag.activity for tag in log.steps] + [mark.activity for mark in log.marks]
    activities = _escape_names(activity_names + [mark.activity for mark in log.step_marks])
    escape_value = cache(_escape_value)
    events = [
        _Line(time, f"{sensors[sensor]} {escape_value(value) or '%20'}")
        for time, sensor, value in zip(log.times, log.sensors, log.values, strict=True)
    ]
    # Rows that are not events, by the index of the next event.
    marks: dict[int, list[_Line]] = defaultdict(list)
    cues: dict[int, list[_Line]] = defaultdict(list)
    steps: dict[int, list[_Line]] = defaultdict(list)
    next_rows = log.find_next_rows([mark.time for mark in log.step_marks])
    for next_row, (time, activity, step) in zip(next_rows, log.step_marks, strict=True):
        steps[next_row].append(_Line(time, tags=[_format_step_tag(activities[activity], step)]))
    for tag in log.steps:
        events[tag.row].tags.append(_format_step_tag(activities[tag.activity], tag.step))
    explicit_marks = log.marks if log.step_marks or not _can_infer_marks(log) else []
    for mark in explicit_marks:
        text = f"{activities[mark.activity]}-{'start' if mark.is_start else 'end'}"
        if 0 <= mark.row < len(events) and events[mark.row].time == mark.time:
            events[mark.row].tags.append(text)
        else:
            next_row = min(max(mark.row if mark.is_start else mark.row + 1, 0), len(events))
            marks[next_row].append(_Line(mark.time, tags=[text]))
    for cue, row in zip(log.cues, log.find_cue_rows(), strict=True):
        if events and events[row].time == cue and not events[row].prompt:
            events[row].prompt = True
        else:
            next_row = row + 1 if events and events[row].time <= cue else row
            cues[next_row].append(_Line(cue, prompt=True))
    for row in range(len(events) + 1):
        if row in marks or row in steps or row in cues:
            yield from merge(marks[row], steps[row], cues[row], key=lambda line: line.time)
        if row < len(events):
            yield events[row]


def _can_infer_marks(log: Log) -> bool:
    steps: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for row, activity, step in log.steps:
        steps[row].append((activity, step))
    entries = [Entry(), *(Entry(steps=tuple(pairs)) for pairs in steps.values())]
    codes = np.zeros(len(log.times), dtype=np.intp)
    codes[list(steps)] = np.arange(1, len(entries))
    return log.marks == infer_marks(entries, codes, log.times)


def _format_timestamp(log: Log, time: float) -> str:
    local_time = datetime.fromtimestamp(time, log.zone)
    # The UTC offset is needed only in the hour that repeats when the clocks go back.
    if local_time.replace(fold=0).utcoffset() == local_time.replace(fold=1).utcoffset():
        local_time = local_time.replace(tzinfo=None)
    return local_time.isoformat(" ") if log.has_dates else local_time.time().isoformat()


def _encode_all_characters(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode(errors="replace"))


def _escape_text(text: str) -> str:
    return _UNSAFE_CHARACTER.sub(lambda match: _encode_all_characters(match[0]), text)


def _escape_value(value: str) -> str:
    """Escape `value`, so that the parser does not repair a real value such as `ON72`."""
    text = _escape_text(value)
    _, typo_warning = repair_value(text)
    return _encode_all_characters(text[0]) + text[1:] if typo_warning else text


def _escape_name(name: str) -> str:
    if name.lower() in IS_START_BY_KEYWORD or (name and is_time_suffix(name)):
        return _encode_all_characters(name[0]) + _escape_text(name[1:])
    return _escape_text(name)


def _escape_names(names: Iterable[str]) -> dict[str, str]:
    """Escape `names`. Those that differ only in case are fully encoded, or they would be merged."""
    distinct_names = set(names)
    case_variant_counts = Counter(name.lower() for name in distinct_names)
    return {
        name: _encode_all_characters(name)
        if case_variant_counts[name.lower()] > 1
        else _escape_name(name)
        for name in distinct_names
    }


def _format_step_tag(activity: str, step: str) -> str:
    step = _escape_name(step)
    if split_tag(f"{activity}-{step}") != (activity, step):
        activity, step = activity.replace("-", "%2D"), step.replace("-", "%2D")
    return f"{activity}-{step}"
