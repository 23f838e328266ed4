"""Format a replay's metrics as text. The terminal and the report both use these functions."""

from collections.abc import Callable, Mapping, Sequence
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from prompting.classifier.model import UNREACHABLE_THRESHOLD
from prompting.evaluation.metrics import MIN_PEOPLE, Difference, Study, SystemMetrics
from prompting.evaluation.replay import Replay
from prompting.evaluation.tables import Systems, format_columns
from prompting.formatting import DAY, format_count
from prompting.summaries.day_chart import is_multi_day_log
from prompting.summaries.forecast import RuleForecast, compute_forecast, format_forecast
from prompting.summaries.lanes import get_activity_name

METRIC_HEADERS = ("needs met", "unwanted per hour", "timing", "precision", "F1")
DIFFERENCE_HEADERS = ("needs met, in points", "unwanted per hour", "F1")
OVERFITTING_NOTE = "A rule that was drawn from these same days will speak more often on new ones."


class MetricCell(NamedTuple):
    """A formatted value, and its formatted 95% interval or an empty string."""

    value: str
    interval: str


def format_source_names(files: Mapping[str, Sequence[Path | None]]) -> dict[str, str]:
    """List each system's `files` by the shortest trailing path that distinguishes them."""
    all_paths = {path.resolve() for paths in files.values() for path in paths if path}

    def format_path(path: Path) -> str:
        directories = [other.parent for other in all_paths if other.name == path.name]
        return str(path.relative_to(commonpath(directories)))

    return {
        system: ", ".join(format_path(path.resolve()) for path in paths if path)
        for system, paths in files.items()
    }


def format_title(replay: Replay) -> str:
    """Return what distinguishes `replay` from a compared one: its files and its budget."""
    title = f"{replay.source}, cross-validated" if replay.fold_count else replay.source
    return title if replay.budget is None else f"{title}, at a budget of {replay.budget:g} an hour"


def compute_daily_rates(replay: Replay) -> list[RuleForecast]:
    """Return each rule's prompts and alerts per day, over the logs of everyday life."""
    pairs = [
        (log, run)
        for log, run in zip(replay.logs, replay.runs, strict=True)
        if is_multi_day_log(log)
    ]
    if not pairs:
        return []
    day_count = sum(log.times[-1] - log.times[0] for log, _ in pairs) / DAY
    decisions = (decision for _, run in pairs for decision in run.decisions)
    return compute_forecast(replay.home, decisions, day_count)


def describe_counts(metrics: SystemMetrics) -> str:
    """Return three sentences with the counts of needs, true positives and false positives."""
    totals = metrics.totals
    duration = f"{totals.hours:,.1f} hours"
    if totals.hours < 1:
        duration = format_count(totals.hours * 60, "minute")
    text = (
        f"The caregiver stepped in {format_count(totals.need_count, 'time')} in {duration} of "
        f"activity. We prompted in time for {totals.true_positives:,.0f} of those"
    )
    if "lead" in metrics.measures:
        text += f", usually {_format_lead(metrics.measures['lead'])}"
    if metrics.late_count:
        text += f", and too late for {metrics.late_count:,}"
    return f"{text}. We also gave {format_count(totals.false_positives, 'unwanted prompt')}."


def format_metric_cells(metrics: SystemMetrics) -> list[MetricCell]:
    """Return one cell for each of `METRIC_HEADERS`."""
    formatters: dict[str, Callable[[float], str]] = {
        "recall": "{:.0%}".format,
        "unwanted_per_hour": "{:.1f}".format,
        "lead": _format_lead,
        "precision": "{:.0%}".format,
        "f1": "{:.2f}".format,
    }
    return _format_cells(metrics, formatters, undefined_text="none met")


def format_difference_cells(difference: Difference) -> list[MetricCell]:
    """Return one cell for each of `DIFFERENCE_HEADERS`."""
    formatters: dict[str, Callable[[float], str]] = {
        "recall": lambda fraction: f"{100 * fraction:+z.0f}",
        "unwanted_per_hour": "{:+z.1f}".format,
        "f1": "{:+z.2f}".format,
    }
    return _format_cells(difference, formatters, undefined_text="no needs")


def list_warnings(replay: Replay, study: Study) -> list[str]:
    """Return a sentence for each condition that makes the metrics of `replay` misleading."""
    warnings = []
    log_count, scored_count = len(replay.logs), len(study.ground_truths)
    if scored_count and (training_count := sum(run.is_training_log for run in replay.runs)):
        subject = "this log"
        if log_count > 1:
            subject = f"{training_count} of these {format_count(log_count, 'log')}"
        warnings.append(
            f"The model was trained on {subject}, which flatters it. "
            "Use --cross-validate for figures on people it has not seen."
        )
    if not scored_count and not all(map(is_multi_day_log, replay.logs)):
        warnings.append(
            "Nothing is scored: these logs hold no caregiver's prompt inside a marked activity "
            "that the home prompts for."
        )
    elif 0 < scored_count < log_count:
        unscored_logs = format_count(log_count - scored_count, "log")
        warnings.append(f"Not scored, for want of activity marks: {unscored_logs}.")
    if 0 < len(set(study.people)) < MIN_PEOPLE:
        warnings.append(f"With fewer than {MIN_PEOPLE} people there are no intervals.")
    if replay.use_activity_marks and not any(log.marks for log in replay.logs):
        warnings.append("--told changed nothing: these logs mark no activity's start or end.")
    if all(replay.home.sensors.keys().isdisjoint(log.sensors) for log in replay.logs):
        warnings.append("No sensor of these logs is in the home file. Is it the right one?")
    activities = replay.home.activities.values()
    has_learned_start = any(model and model.starts for model in replay.models)
    if (
        replay.budget is not None
        and not has_learned_start
        and any(run.thresholds[replay.budget] >= UNREACHABLE_THRESHOLD for run in replay.runs)
    ):
        warnings.append(
            f"{'At least one' if replay.fold_count else 'The'} model never prompts: it had too few "
            "of a caregiver's prompts to learn from, or no threshold kept to its budget."
        )
    needs_marks = [activity.name for activity in activities if not activity.recognise]
    if needs_marks and not replay.use_activity_marks:
        warnings.append(
            f"These begin only at a start mark, so need --told: {', '.join(needs_marks)}."
        )
    needs_model = [
        activity.name
        for activity in activities
        if activity.prompt and not activity.is_rule_based and not activity.start
    ]
    if needs_model and replay.budget is None:
        warnings.append(f"With no model, these get no prompts: {', '.join(needs_model)}.")
    return warnings


def format_replay_summary(replays: Mapping[str, Replay], study: Study) -> str:
    """Return the text that `prompting replay` prints for `replays`, scored against `study`."""
    paragraphs = []
    systems = {}
    for name, replay in replays.items():
        lines = [f"{name}: {format_title(replay)}"] if len(replays) > 1 else []
        lines.append(replay.describe_run())
        if rates := compute_daily_rates(replay):
            lines += [*format_forecast(rates), OVERFITTING_NOTE]
        if study.ground_truths:
            systems[name] = study.score_prompts([run.prompts for run in replay.runs])
            lines.append(describe_counts(systems[name]))
        paragraphs.append("\n".join([*lines, *list_warnings(replay, study)]))
    if systems:
        paragraphs.append(format_metrics_table(systems | study.baselines))
    if differences := study.compare_systems(systems):
        header = [" less ".join(reversed(systems)), *DIFFERENCE_HEADERS]
        rows = [
            (get_activity_name(study.home, row.activity) or "all", format_difference_cells(row))
            for row in differences
        ]
        paragraphs.append(_format_table(header, rows))
    return "\n\n".join(paragraphs)


def format_metrics_table(systems: Systems) -> str:
    """Format a row for each of `systems`, with its intervals below it."""
    rows = [(name, format_metric_cells(metrics)) for name, metrics in systems.items()]
    return _format_table(["", *METRIC_HEADERS], rows)


def _format_table(header: list[str], named_rows: Sequence[tuple[str, list[MetricCell]]]) -> str:
    rows = [header]
    for name, cells in named_rows:
        rows.append([name, *(cell.value for cell in cells)])
        if any(cell.interval for cell in cells):
            rows.append(["  95% interval", *(cell.interval for cell in cells)])
    return format_columns(rows)


def _format_cells(
    source: SystemMetrics | Difference,
    formatters: Mapping[str, Callable[[float], str]],
    undefined_text: str,
) -> list[MetricCell]:
    cells = []
    for name, format_value in formatters.items():
        if name in source.measures:
            interval = " to ".join(map(format_value, source.intervals.get(name, ())))
            cells.append(MetricCell(format_value(source.measures[name]), interval))
        else:
            cells.append(MetricCell(undefined_text, ""))
    return cells


def _format_lead(seconds: float) -> str:
    return f"{abs(seconds):.0f} s {'late' if seconds <= -0.5 else 'early'}"
