"""Infer activity boundaries for logs that have only per-event labels or step tags."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from prompting.events import ActivityMark
from prompting.formatting import HOUR, MINUTE
from prompting.logs.rows import Entry, Integers

# The longest gap within an attempt, if some events are unlabelled.
_MAX_SPARSE_GAP = 15 * MINUTE
# The same if every event is labelled. A sleeping resident may cause no event all night.
_MAX_DENSE_GAP = 12 * HOUR

type Labels = tuple[tuple[str, str], ...]  # (resident, activity)
type Run = tuple[Labels, int, int]  # labels, first row, last row
type Span = tuple[str, int, int]  # activity, first row, last row
type GapPredicate = Callable[[Any, Any], Any]


def infer_marks(
    entries: Sequence[Entry], codes: Integers, times: list[float]
) -> list[ActivityMark]:
    """Return marks around each resident's runs of one activity. `codes` index `entries`."""
    has_steps = any(entry.steps for entry in entries)
    labels_by_code = [_get_step_labels(entry) if has_steps else entry.labels for entry in entries]
    id_by_labels: dict[Labels, int] = defaultdict(count(1).__next__, {(): 0})
    label_ids = np.array([id_by_labels[labels] for labels in labels_by_code])[codes]
    timestamps, unlabelled_counts = np.array(times), np.cumsum(label_ids == 0)

    def is_gap(first: Any, last: Any) -> Any:
        """Return whether two rows, or arrays of rows, are too far apart for one attempt."""
        seconds = abs(timestamps[last] - timestamps[first])
        is_sparse = (unlabelled_counts[last] != unlabelled_counts[first]) | has_steps
        return (seconds > _MAX_DENSE_GAP) | (is_sparse & (seconds > _MAX_SPARSE_GAP))

    runs = _find_runs(labels_by_code, codes, label_ids, is_gap)
    return _convert_to_marks(_merge_runs(runs, is_gap), times)


def _get_step_labels(entry: Entry) -> Labels:
    """Return the activities of `entry`. `none` is dropped, because step tags are sparse."""
    labels = [(resident, activity) for resident, activity in entry.labels if activity]
    return (*labels, *(("", activity) for activity, _ in entry.steps))


def _find_runs(
    labels_by_code: list[Labels], codes: Integers, label_ids: Integers, is_gap: GapPredicate
) -> Iterator[Run]:
    """Yield each run of labelled events that have equal labels and no gap."""
    rows = np.flatnonzero(label_ids)
    if len(rows):
        is_break = (np.diff(label_ids[rows]) != 0) | is_gap(rows[:-1], rows[1:])
        first_rows, last_rows = rows[np.append(True, is_break)], rows[np.append(is_break, True)]
        labels = [labels_by_code[code] for code in codes[first_rows].tolist()]
        yield from zip(labels, first_rows.tolist(), last_rows.tolist(), strict=True)


def _merge_runs(runs: Iterable[Run], is_gap: GapPredicate) -> Iterator[Span]:
    """Merge each resident's consecutive runs of an activity into one span."""
    open_spans: dict[str, list[Span]] = defaultdict(list)
    for labels, first_row, last_row in runs:
        for resident in dict.fromkeys(person for person, _ in labels):
            start_rows = {
                activity: first_row
                for person, activity in labels
                if person == resident and activity
            }
            for activity, start_row, end_row in open_spans[resident]:
                if activity in start_rows and not is_gap(end_row, first_row):
                    start_rows[activity] = start_row
                else:
                    yield activity, start_row, end_row
            open_spans[resident] = [(name, row, last_row) for name, row in start_rows.items()]
    for spans in open_spans.values():
        yield from spans


def _convert_to_marks(spans: Iterable[Span], times: list[float]) -> list[ActivityMark]:
    """Return marks in row order. Overlapping spans of one activity are merged."""
    boundaries = []
    for activity, first_row, last_row in spans:
        boundaries += [(first_row, False, activity), (last_row, True, activity)]
    marks = []
    open_counts: Counter[str] = Counter()
    for row, is_end, activity in sorted(boundaries):
        open_counts[activity] += -1 if is_end else 1
        if open_counts[activity] == (0 if is_end else 1):
            marks.append(ActivityMark(row, times[row], activity, not is_end))
    return marks
