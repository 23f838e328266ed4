"""Interpret the columns of a table that have no role, but distinguish its rows.

A subject column, such as `patient_id`, splits the file into one log per value. A qualifier column,
such as `attribute` in a long-format export, becomes part of the sensor name. Any other column that
separates interleaved series of one sensor is an error, because ignoring it would merge them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd

from prompting.formatting import DAY
from prompting.logs.diagnostics import (
    INVALID_TIMESTAMP,
    NotALogError,
    ParseDiagnostics,
    create_skip,
    create_warning,
)
from prompting.logs.header import LogHeader, UnusedColumnKind
from prompting.logs.rows import NO_ACTIVITY_LABELS, Cells, Integers, Rows, parse_state

_MIN_FILLED_FRACTION = 0.9  # a sparser column holds remarks, not keys
_MAX_LISTED_COLUMNS = 8
_FLAG_VALUES = frozenset({"0", "1", "true", "false"})
_SPELLING_WARNING = create_warning("a variant of a sensor's name, read as its commonest spelling")


@dataclass
class TableBody:
    """The distinct lines of a table. `rows.codes` index the three lists.

    `cells` are by column index, and `records` are (sensor, value, annotation, prompt).
    """

    rows: Rows
    cells: list[dict[int, str]]
    records: list[Cells]
    subjects: list[str]

    @property
    def timed_codes(self) -> Integers:
        """The codes of the rows that have a valid time."""
        return self.rows.codes[~np.isnan(self.rows.times)]

    def get_column(self, index: int | None) -> list[str]:
        """Return each distinct line's cell in column `index`, or "" if it has none."""
        return [cells.get(index, "") if index is not None else "" for cells in self.cells]


def merge_sensor_spellings(origin: str, body: TableBody, diagnostics: ParseDiagnostics) -> None:
    """Replace each variant of a sensor's name with its most frequent spelling, with a warning."""
    counts = np.bincount(body.timed_codes, minlength=len(body.records)).tolist()
    totals: Counter[str] = Counter()
    for record, count in zip(body.records, counts, strict=True):
        totals[record[0]] += count
    name_by_key: dict[str, str] = {}
    replacements = {}
    for name, _ in totals.most_common():
        canonical_name = name_by_key.setdefault(_normalize_key(name), _strip_zero_decimals(name))
        if name and canonical_name != name:
            replacements[name] = canonical_name
    if not replacements:
        return
    codes = [code for code, record in enumerate(body.records) if record[0] in replacements]
    for code in codes:
        sensor, *other_cells = body.records[code]
        body.records[code] = (replacements[sensor], *other_cells)
    line_numbers = body.rows.line_numbers[np.isin(body.rows.codes, codes)]
    diagnostics.add_lines(_SPELLING_WARNING, origin, line_numbers.tolist())


def _normalize_key(name: str) -> str:
    """Normalize letter case and Unicode form, and remove a final full stop."""
    return _strip_zero_decimals(normalize("NFKC", name)).casefold().removesuffix(".")


def _strip_zero_decimals(name: str) -> str:
    """Restore an integer id that was exported as a float, such as `24.0`."""
    return re.sub(r"^(\d+)\.0$", r"\1", name)


def apply_extra_columns(
    origin: str, header: LogHeader, body: TableBody, diagnostics: ParseDiagnostics
) -> None:
    """Set `body.subjects`, qualify the sensor names, and report the columns that remain unused.

    Raise `NotALogError` if an unrecognized column distinguishes the rows of one sensor.
    """
    applied_indices = []
    for index in header.find_unused_columns(UnusedColumnKind.SUBJECT):
        if _add_subject_column(body, body.get_column(index)):
            applied_indices.append(index)
    for index in header.find_unused_columns(UnusedColumnKind.QUALIFIER):
        if _add_qualifier_column(body, body.get_column(index)):
            applied_indices.append(index)
    if applied_indices and not header.is_events_export:
        _sort_unless_reversed(body.rows)
    if header.is_home_assistant:  # its other columns are entity attributes
        return
    for index in header.find_unused_columns(UnusedColumnKind.UNKNOWN):
        if _is_series_key(body, body.get_column(index), header.is_identifier(index)):
            raise NotALogError(
                origin,
                f"line {header.line_number}: column {header.names[index][:30]!r} distinguishes "
                "rows of the same sensor, but its meaning is not known; rename it to 'person' for "
                "one log per value, 'attribute' for one sensor per value, or 'note' to ignore it",
            )
    if header.is_interval:
        applied_indices += filter(None, [header.room_index, header.type_index])
    ignored_names = [
        repr(header.names[index][:30])
        for index in header.unused_indices
        if index not in applied_indices
    ]
    if ignored_names:
        names = ", ".join(ignored_names[:_MAX_LISTED_COLUMNS])
        warning = create_warning(f"ignoring the columns under {names}")
        diagnostics.add_lines(warning, origin, [header.line_number])


def split_by_subject(
    origin: str, rows: Rows, subjects: list[str], diagnostics: ParseDiagnostics
) -> Iterator[tuple[str, Rows]]:
    """Yield each subject with its rows. `subjects` has one item per entry of `rows`."""
    subject_codes, names = pd.factorize(np.array(subjects, dtype=object), sort=True)
    row_subjects = subject_codes[rows.codes]
    order = np.argsort(row_subjects, kind="stable")
    bounds = np.searchsorted(row_subjects[order], np.arange(1, len(names)))
    for subject, indices in zip(names, np.split(order, bounds), strict=True):
        line_numbers, times = rows.line_numbers[indices], rows.times[indices]
        if not subject:
            is_untimed = np.isnan(times)
            diagnostics.add_lines(INVALID_TIMESTAMP, origin, line_numbers[is_untimed].tolist())
            diagnostic = create_skip("the person or home is missing")
            diagnostics.add_lines(diagnostic, origin, np.unique(line_numbers[~is_untimed]).tolist())
        elif len(indices):
            used_codes, codes = np.unique(rows.codes[indices], return_inverse=True)
            entries = [rows.entries[code] for code in used_codes.tolist()]
            yield subject, Rows(line_numbers, times, codes, entries, rows.has_dates)


def _add_subject_column(body: TableBody, column: list[str]) -> bool:
    """Append `column` to the subjects if it splits most rows. Return whether it does."""
    is_filled = np.array([bool(cell) for cell in column])[body.timed_codes]
    if len(set(column) - {""}) < 2 or 2 * is_filled.sum() <= len(is_filled):
        return False
    spellings: dict[str, str] = {}
    subject_by_cell = {
        cell: spellings.setdefault(_normalize_key(cell), _strip_zero_decimals(cell))
        for cell in dict.fromkeys(column)
    }
    column = [subject_by_cell[cell] for cell in column]
    if body.subjects:
        pairs = zip(body.subjects, column, strict=True)
        column = [f"{subject}_{cell}" if subject and cell else subject for subject, cell in pairs]
    body.subjects = column
    return True


def _add_qualifier_column(body: TableBody, column: list[str]) -> bool:
    """Append `column` to the name of each sensor for which it varies. Return whether any does."""
    if not (sensors := _find_ambiguous_sensors(body, column)):
        return False
    for code, (sensor, *other_cells) in enumerate(body.records):
        if sensor in sensors and column[code]:
            body.records[code] = (f"{sensor}_{column[code]}", *other_cells)
    return True


def _find_ambiguous_sensors(body: TableBody, column: list[str]) -> set[str]:
    """Return the sensors for which `column` varies within a subject, and is not just the state."""
    pairs_by_series = defaultdict(set)
    for code, (sensor, value, *_) in enumerate(body.records):
        if sensor and column[code]:
            subject = body.subjects[code] if body.subjects else ""
            pairs_by_series[subject, sensor].add((column[code].casefold(), value.casefold()))
    sensors = set()
    for (_, sensor), pairs in pairs_by_series.items():
        cells, values = map(set, zip(*pairs, strict=True))
        is_one_to_one = len(pairs) == len(cells) == len(values)
        is_state_alias = is_one_to_one and all(
            value in _FLAG_VALUES or parse_state(value) for value in values
        )
        if len(cells) > 1 and not is_state_alias:
            sensors.add(sensor)
    return sensors


def _is_series_key(body: TableBody, column: list[str], is_identifier: bool) -> bool:
    """Return whether `column` is a key that separates several series of one sensor.

    Row numbers, measurements, sparse remarks and periods such as a weekday or phase are not keys.
    """
    codes = body.timed_codes
    keys = pd.Series(np.array(column, dtype=object)[codes])
    is_filled = np.array([cell.lower() not in NO_ACTIVITY_LABELS for cell in column])[codes]
    if not len(codes) or is_filled.mean() < _MIN_FILLED_FRACTION or 2 * keys.nunique() > len(keys):
        return False
    if not _find_ambiguous_sensors(body, column):
        return False
    if is_identifier:
        return True
    numbers = pd.to_numeric(pd.Series(keys.unique()).str.replace(",", "."), errors="coerce")
    if ((numbers < 0) | (numbers % 1 > 0)).any():
        return False
    # Series are interleaved if a value recurs, after another one, on the same day.
    times = body.rows.times[~np.isnan(body.rows.times)]
    subjects = np.array(body.subjects, dtype=object)[codes] if body.subjects else ""
    table = pd.DataFrame({"subject": subjects, "day": times // DAY, "key": keys, "time": times})
    table = table[is_filled].sort_values(["subject", "time"], kind="stable").drop(columns="time")
    run_starts = table[(table != table.shift()).any(axis=1)]
    return bool(run_starts.duplicated().any())


def _sort_unless_reversed(rows: Rows) -> None:
    """Sort by time, since a database export may be in any order. `build_log` reverses the rest."""
    if (np.diff(rows.times) > 0).any():
        rows.sort_by_time()
