"""Assign logs to people and to cross-validation folds, and split logs into segments."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

import numpy as np

from prompting.engine.engine import MAX_BACKWARD_STEP, MAX_FORWARD_STEP
from prompting.events import Log

FOLD_COUNT = 5


def assign_people(logs: Sequence[Log]) -> list[int]:
    """Return the person index of each of `logs`. People are indexed in order of name.

    A person's name is the file name up to its first dot, so `p01.t1` and `p01.t2` are one person.
    If that is the same for all logs, as in `p1/log.txt` and `p2/log.txt`, it is the directory.
    """
    paths = [PurePath(log.name) for log in logs]
    names = [path.name.lstrip(".").partition(".")[0] for path in paths]
    if len(set(names)) == 1:
        names = [str(path.parent) for path in paths]
    indices = {name: index for index, name in enumerate(sorted(set(names)))}
    return [indices[name] for name in names]


def get_fold(person: int) -> int:
    """Return the fold in which the person with index `person` is held out."""
    return person % FOLD_COUNT


def assign_folds(logs: Sequence[Log]) -> list[int]:
    """Return the fold of each of `logs`. All logs of one person have the same fold."""
    return [get_fold(person) for person in assign_people(logs)]


def split_into_segments(logs: Sequence[Log], by_person: bool) -> list[tuple[int, Log]]:
    """Split `logs` at clock jumps, and return each segment with its person index.

    Unless `by_person`, each log is first split into time spans, which are treated as people.
    """
    if by_person:
        parts = list(zip(assign_people(logs), logs, strict=True))
    else:
        spans = (span for log in logs for span in split_log_evenly(log, FOLD_COUNT))
        parts = list(enumerate(spans))
    return [
        (person, segment)
        for person, log in parts
        for segment in split_log(log, _find_clock_jumps(log))
    ]


def split_log(log: Log, row_indices: Sequence[int]) -> list[Log]:
    """Split `log` before each of `row_indices`. An empty log gives no parts."""
    if not row_indices:
        return [log] if log.times else []
    bounds = pairwise([0, *row_indices, len(log.times)])
    return [_extract_rows(log, start, stop) for start, stop in bounds]


def _extract_rows(log: Log, start: int, stop: int) -> Log:
    times = log.times[start:stop]
    earliest, latest = min(times), max(times)
    return replace(
        log,
        times=times,
        sensors=log.sensors[start:stop],
        values=log.values[start:stop],
        marks=[
            mark._replace(row=mark.row - start) for mark in log.marks if start <= mark.row < stop
        ],
        steps=[tag._replace(row=tag.row - start) for tag in log.steps if start <= tag.row < stop],
        step_marks=[mark for mark in log.step_marks if earliest <= mark.time <= latest],
        cues=[cue for cue in log.cues if earliest <= cue <= latest],
    )


def _find_clock_jumps(log: Log) -> list[int]:
    intervals = np.diff(log.times)
    is_jump = (intervals < -MAX_BACKWARD_STEP) | (intervals > MAX_FORWARD_STEP)
    return (np.flatnonzero(is_jump) + 1).tolist()


def split_log_evenly(log: Log, part_count: int) -> list[Log]:
    """Split `log` into up to `part_count` parts with equally many attempts, and split none."""
    start_rows, last_covered_row = [], -1
    for attempt in log.attempts():
        if attempt.first_row > last_covered_row:
            start_rows.append(attempt.first_row)
        last_covered_row = max(last_covered_row, attempt.last_row)
    if not start_rows:
        return split_log(log, [])
    part_starts = {start_rows[len(start_rows) * part // part_count] for part in range(part_count)}
    return split_log(log, sorted(part_starts)[1:])
