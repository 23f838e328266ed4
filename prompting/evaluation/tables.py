"""Metrics as tables, for the Python API, the report and CSV files."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import compress
from typing import NamedTuple

lazy import pandas as pd

from prompting.evaluation.metrics import COMPARED_MEASURES, MEASURES, Difference, SystemMetrics
from prompting.formatting import escape_formula
from prompting.home import Home
from prompting.scoring import ScoredLog, Verdict, compute_total_metrics
from prompting.summaries.lanes import get_activity_name, get_step_name

type Cell = str | int | float | None
type Systems = Mapping[str, SystemMetrics]


class CaseType(StrEnum):
    """A cell of the confusion matrix. The values are column names."""

    TRUE_POSITIVE = "met"
    FALSE_NEGATIVE = "missed"
    FALSE_POSITIVE = "unwanted"


class Case(NamedTuple):
    """A need that `system` matched or missed, or one of its false prompts."""

    log_name: str
    time: float
    system: str
    case_type: CaseType
    activity: str
    step: str


class Table(NamedTuple):
    """A table that needs no pandas, whose import takes longer than a short replay."""

    header: list[str]
    rows: list[list[Cell]]
    row_filters: Sequence[Mapping[str, str]] = ()
    """If the rows count cases: for each row, the log, activity or step that selects them."""

    def to_frame(self) -> pd.DataFrame:
        """Convert the table to a DataFrame."""
        return pd.DataFrame(self.rows, columns=self.header)

    def format_csv(self) -> str:
        """Return the table as CSV, with text that a spreadsheet would run as a formula escaped."""
        buffer = io.StringIO()
        writer = csv.writer(buffer)
        writer.writerow(self.header)
        writer.writerows(
            [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
            for row in self.rows
        )
        return buffer.getvalue()


def format_columns(rows: Sequence[Sequence[str]]) -> str:
    """Format `rows` as left-aligned columns for a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def build_totals_table(systems: Systems) -> Table:
    """Return a row for each of `systems`: its counts, and each measure with its interval."""
    rows: list[list[Cell]] = [
        [name, *(round(count, 4) for count in metrics.totals), *_list_measures(metrics, MEASURES)]
        for name, metrics in systems.items()
    ]
    return Table(["system", "needs", "met", "unwanted", "hours", *_list_columns(MEASURES)], rows)


def build_summary_frame(systems: Systems) -> pd.DataFrame:
    """Return `build_totals_table` as a DataFrame, indexed by system."""
    return build_totals_table(systems).to_frame().set_index("system")


def build_differences_table(home: Home, differences: Sequence[Difference]) -> Table:
    """Return a row for each of `differences`: each compared measure with its interval."""
    rows: list[list[Cell]] = [
        [
            get_activity_name(home, difference.activity) or "all",
            difference.need_count,
            *_list_measures(difference, COMPARED_MEASURES),
        ]
        for difference in differences
    ]
    return Table(["activity", "needs", *_list_columns(COMPARED_MEASURES)], rows)


def list_cases(systems: Systems) -> list[Case]:
    """Return the cases of all `systems`, ordered by log and then by time."""
    cases = [
        case
        for system, metrics in systems.items()
        for scored_log in metrics.scored_logs
        for case in _iter_cases(scored_log, system)
    ]
    log_order = {
        log.ground_truth.log_name: index for index, log in enumerate(_get_scored_logs(systems))
    }
    return sorted(cases, key=lambda case: (log_order[case.log_name], case.time))


def get_count_columns(systems: Collection[str]) -> dict[str, tuple[str, CaseType]]:
    """Map the name of each column that counts cases to its system and case type."""
    return {
        f"{system} {case_type}" if len(systems) > 1 else case_type.value: (system, case_type)
        for system in systems
        for case_type in CaseType
    }


def build_activity_table(home: Home, systems: Systems) -> Table:
    """Count the cases of `systems` in each activity of `home`."""
    counts = _count_cases(systems, lambda case: case.activity)
    rows: list[list[Cell]] = []
    row_filters = []
    for activity in home.activities:
        totals = compute_total_metrics(_get_scored_logs(systems), [activity])
        if totals.hours or any(counts[activity]):
            name = get_activity_name(home, activity)
            rows.append([name, round(totals.hours, 1), int(totals.need_count), *counts[activity]])
            row_filters.append({"activity": activity})
    return Table(["activity", "hours", "needs", *get_count_columns(systems)], rows, row_filters)


def build_person_table(systems: Systems) -> Table:
    """Count the cases of `systems` in each log."""
    counts = _count_cases(systems, lambda case: case.log_name)
    metrics_by_log = {
        log.ground_truth.log_name: log.compute_metrics() for log in _get_scored_logs(systems)
    }
    rows: list[list[Cell]] = [
        [name, round(metrics.hours, 1), int(metrics.need_count), *counts[name]]
        for name, metrics in metrics_by_log.items()
    ]
    row_filters = [{"log": name} for name in metrics_by_log]
    return Table(["log", "hours", "needs", *get_count_columns(systems)], rows, row_filters)


def build_step_table(home: Home, systems: Systems) -> Table:
    """Count the cases of `systems` by step, in descending order of errors.

    A need counts at the step that followed it, and a false prompt at the step that it names.
    """
    counts = _count_cases(systems, lambda case: (case.activity, case.step))
    columns = get_count_columns(systems)
    is_error = [case_type != CaseType.TRUE_POSITIVE for _, case_type in columns.values()]
    keys = sorted(counts, key=lambda key: (-sum(compress(counts[key], is_error)), key))
    rows: list[list[Cell]] = [
        [
            get_activity_name(home, activity),
            get_step_name(home, activity, step) or "no step named",
            *counts[activity, step],
        ]
        for activity, step in keys
    ]
    row_filters = [{"activity": activity, "step": step} for activity, step in keys]
    return Table(["activity", "step", *columns], rows, row_filters)


def _get_scored_logs(systems: Systems) -> list[ScoredLog]:
    """Return the first system's logs. All systems have the same ground truth."""
    return next((metrics.scored_logs for metrics in systems.values()), [])


def _iter_cases(log: ScoredLog, system: str) -> Iterator[Case]:
    log_name = log.ground_truth.log_name
    for need in log.ground_truth.needs:
        case_type = CaseType.FALSE_NEGATIVE if need in log.missed_needs else CaseType.TRUE_POSITIVE
        step = need.next_step or need.step
        yield Case(log_name, need.first_cue, system, case_type, need.activity, step)
    for prompt, _, activity, _ in log.get_prompts(Verdict.FALSE_POSITIVE):
        step = getattr(prompt, "step", "") if prompt.activity == activity else ""
        yield Case(log_name, prompt.time, system, CaseType.FALSE_POSITIVE, activity, step)


def _count_cases[Key](systems: Systems, get_key: Callable[[Case], Key]) -> dict[Key, list[int]]:
    """Group the cases by `get_key`, and count each group in the order of `get_count_columns`."""
    columns = list(get_count_columns(systems).values())
    counts: dict[Key, list[int]] = defaultdict(lambda: [0] * len(columns))
    for case in list_cases(systems):
        counts[get_key(case)][columns.index((case.system, case.case_type))] += 1
    return counts


def _list_columns(measures: Sequence[str]) -> list[str]:
    return [f"{name}{suffix}" for name in measures for suffix in ("", "_low", "_high")]


def _list_measures(source: SystemMetrics | Difference, names: Sequence[str]) -> list[float | None]:
    """Return the values for `_list_columns(names)`, with None for those that are undefined."""
    values: list[float | None] = []
    for name in names:
        values += [source.measures.get(name), *source.intervals.get(name, (None, None))]
    return [None if value is None else round(value, 4) for value in values]
