"""Build a `Log` from parsed rows: drop invalid rows, and attach the annotations to events."""

from collections import Counter
from datetime import tzinfo
from functools import lru_cache
from pathlib import PurePath

import numpy as np

from prompting.errors import PromptingError
from prompting.events import ActivityMark, Log, StepMark, StepTag
from prompting.formatting import MINUTE
from prompting.logs import limits
from prompting.logs.diagnostics import (
    INVALID_TIMESTAMP,
    Diagnostic,
    ParseDiagnostics,
    create_skip,
    create_warning,
)
from prompting.logs.rows import TYPO_WARNING, Entry, Mask, Rows, is_value
from prompting.logs.segmentation import infer_marks

_MAX_TYPO_FRACTION = 0.02  # of a sensor's events

_DUPLICATE_LINE = create_skip("the same as the line before")
_REVERSED_ORDER = create_warning("newest first, so read from the end")
_ANOMALOUS_VALUE = create_warning("a value that is no state or number, unlike its sensor's others")
_SMALL_TIME_REVERSAL = create_warning("time steps back by under a minute")
_LARGE_TIME_REVERSAL = create_warning(
    "time steps back by over a minute (if the clocks changed, give the time zone)"
)
_UNMATCHED_MARK = create_warning(
    "a start with no end, or an end with no start, which makes no attempt"
)


def build_log(origin: str, rows: Rows, zone: tzinfo, diagnostics: ParseDiagnostics) -> Log:
    """Build the log of `rows`, and record each dropped or anomalous row in `diagnostics`."""
    _drop_rows(rows, np.isnan(rows.times), INVALID_TIMESTAMP, origin, diagnostics)
    _sort_if_reversed(rows, origin, diagnostics)
    _drop_rows(rows, _find_duplicates(rows), _DUPLICATE_LINE, origin, diagnostics)
    _undo_false_repairs(rows)
    _report_entry_diagnostics(rows, origin, diagnostics)
    _report_anomalous_values(rows, origin, diagnostics)
    _report_time_reversals(rows, origin, diagnostics)

    sensors = [entry.sensor for entry in rows.entries]
    if len(set(sensors) - {""}) > limits.MAX_SENSORS:
        raise PromptingError(f"{origin}: over {limits.MAX_SENSORS:,} different sensors")
    values = [entry.value for entry in rows.entries]
    is_event = np.array(list(map(bool, sensors)), dtype=bool)[rows.codes]
    event_codes = rows.codes[is_event]
    log = Log(
        name=PurePath(origin).name,
        times=rows.times[is_event].tolist(),
        sensors=np.array(sensors, dtype=object)[event_codes].tolist(),
        values=np.array(values, dtype=object)[event_codes].tolist(),
        has_dates=rows.has_dates,
        zone=zone,
        origin=origin,
        rooms={entry.sensor: entry.room for entry in rows.entries if entry.room},
        kinds={entry.sensor: entry.kind for entry in rows.entries if entry.kind},
    )
    if log.times:
        _add_annotations(log, rows, is_event, diagnostics)
    return log


def _drop_rows(
    rows: Rows, mask: Mask, diagnostic: Diagnostic, origin: str, diagnostics: ParseDiagnostics
) -> None:
    if mask.any():
        diagnostics.add_lines(diagnostic, origin, rows.line_numbers[mask].tolist())
        rows.select_rows(~mask)


def _sort_if_reversed(rows: Rows, origin: str, diagnostics: ParseDiagnostics) -> None:
    intervals = np.diff(rows.times)
    if np.count_nonzero(intervals < 0) > 2 and not (intervals > 0).any():
        diagnostics.add_lines(_REVERSED_ORDER, origin, rows.line_numbers.tolist())
        rows.select_rows(np.arange(len(rows.times))[::-1])


def _find_duplicates(rows: Rows) -> Mask:
    """Return a mask of the rows that repeat the previous row, and are not skipped anyway."""
    is_duplicate = np.zeros(len(rows.times), dtype=bool)
    is_duplicate[1:] = (np.diff(rows.times) == 0) & (np.diff(rows.codes) == 0)
    for row in np.flatnonzero(is_duplicate):
        entry = rows.entries[rows.codes[row]]
        is_duplicate[row] = entry != Entry(diagnostic=entry.diagnostic)
    return is_duplicate


def _undo_false_repairs(rows: Rows) -> None:
    """Restore an apparent typo, such as a fan's `ON2`, if its sensor reports it frequently."""
    if not any(entry.diagnostic is TYPO_WARNING for entry in rows.entries):
        return
    sensor_counts, value_counts = Counter[str](), Counter[tuple[str, str]]()
    for entry, count in zip(rows.entries, np.bincount(rows.codes).tolist(), strict=False):
        sensor_counts[entry.sensor] += count
        value_counts[entry.sensor, entry.raw_text] += count
    for code, entry in enumerate(rows.entries):
        max_typo_count = 1 + _MAX_TYPO_FRACTION * sensor_counts[entry.sensor]
        is_frequent = value_counts[entry.sensor, entry.raw_text] > max_typo_count
        if entry.diagnostic is TYPO_WARNING and is_frequent and entry.raw_text != "OF":
            rows.entries[code] = entry._replace(value=entry.raw_text, diagnostic=None)


def _report_entry_diagnostics(rows: Rows, origin: str, diagnostics: ParseDiagnostics) -> None:
    codes_by_diagnostic: dict[Diagnostic, list[int]] = {}
    for code, entry in enumerate(rows.entries):
        if entry.diagnostic:
            codes_by_diagnostic.setdefault(entry.diagnostic, []).append(code)
    for diagnostic, codes in codes_by_diagnostic.items():
        line_numbers = rows.line_numbers[np.isin(rows.codes, codes)]
        diagnostics.add_lines(diagnostic, origin, line_numbers.tolist())


def _report_anomalous_values(rows: Rows, origin: str, diagnostics: ParseDiagnostics) -> None:
    """Report unrepairable typos, such as `OcFF` or `28.55c`, of otherwise regular sensors."""
    free_texts = set(filter(_is_free_text, {entry.value for entry in rows.entries}))
    if not free_texts:
        return
    code_by_sensor: dict[str, int] = {}
    sensor_codes = np.array(
        [code_by_sensor.setdefault(entry.sensor, len(code_by_sensor)) for entry in rows.entries]
    )[rows.codes]
    is_free_text = np.array([entry.value in free_texts for entry in rows.entries])[rows.codes]
    free_text_counts = np.bincount(sensor_codes, is_free_text)
    is_regular_sensor = free_text_counts <= _MAX_TYPO_FRACTION * np.bincount(sensor_codes)
    line_numbers = rows.line_numbers[is_free_text & is_regular_sensor[sensor_codes]]
    diagnostics.add_lines(_ANOMALOUS_VALUE, origin, line_numbers.tolist())


@lru_cache(maxsize=2**14)
def _is_free_text(value: str) -> bool:
    return bool(value) and not is_value(value)


def _report_time_reversals(rows: Rows, origin: str, diagnostics: ParseDiagnostics) -> None:
    decreases, line_numbers = -np.diff(rows.times), rows.line_numbers[1:]
    is_small = (decreases > 0) & (decreases < MINUTE)
    diagnostics.add_lines(_SMALL_TIME_REVERSAL, origin, line_numbers[is_small].tolist())
    diagnostics.add_lines(_LARGE_TIME_REVERSAL, origin, line_numbers[decreases >= MINUTE].tolist())


def _add_annotations(log: Log, rows: Rows, is_event: Mask, diagnostics: ParseDiagnostics) -> None:
    """Fill in the marks, steps and cues of `log`. Infer the marks if the file has none."""
    is_annotated = np.array(
        [
            bool(entry.marks or entry.steps or entry.step_marks or entry.has_cue)
            for entry in rows.entries
        ]
    )
    indices = np.flatnonzero(is_annotated[rows.codes])
    # On a line with no event, a start mark belongs to the next event, and the rest to the previous.
    event_counts = np.cumsum(is_event)[indices]
    annotated_lines = zip(
        rows.codes[indices].tolist(),
        rows.times[indices].tolist(),
        rows.line_numbers[indices].tolist(),
        np.maximum(event_counts - 1, 0).tolist(),
        np.minimum(event_counts - is_event[indices], len(log.times) - 1).tolist(),
        strict=True,
    )
    cues, mark_line_numbers = [], []
    for code, time, line_number, row, next_row in annotated_lines:
        entry = rows.entries[code]
        for activity, is_start in entry.marks:
            log.marks.append(ActivityMark(next_row if is_start else row, time, activity, is_start))
            mark_line_numbers.append(line_number)
        for activity, step in entry.steps:
            log.steps.append(StepTag(row, activity, step))
        for activity, step in entry.step_marks:
            log.step_marks.append(StepMark(time, activity, step))
        if entry.has_cue:
            cues.append((time, row))
    cues.sort()
    log.step_marks.sort(key=lambda mark: mark.time)
    log.cues, log.cue_rows = [time for time, _ in cues], [row for _, row in cues]
    if log.marks:
        unmatched_lines = _find_unmatched_marks(log.marks, mark_line_numbers)
        diagnostics.add_lines(_UNMATCHED_MARK, log.origin, unmatched_lines)
    else:
        log.marks = infer_marks(rows.entries, rows.codes[is_event], log.times)


def _find_unmatched_marks(marks: list[ActivityMark], line_numbers: list[int]) -> list[int]:
    """Return the line numbers of start marks with no end, and of end marks with no start."""
    unmatched_lines = set()
    start_lines: dict[str, int] = {}
    for mark, line_number in zip(marks, line_numbers, strict=True):
        start_line = start_lines.pop(mark.activity, None)
        if mark.is_start:
            start_lines[mark.activity] = line_number
            if start_line:
                unmatched_lines.add(start_line)
        elif not start_line:
            unmatched_lines.add(line_number)
    return sorted(unmatched_lines.union(start_lines.values()))
