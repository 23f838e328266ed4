"""Precision, recall and related measures of prompts, with bootstrap intervals over people."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.evaluation.baselines import score_fixed_delays, score_timers
from prompting.events import Log
from prompting.home import Home
from prompting.scoring import (
    GroundTruth,
    PromptLike,
    PromptMetrics,
    ScoredLog,
    Verdict,
    compute_total_metrics,
)
from prompting.training.folds import assign_people, get_fold

MIN_PEOPLE = 5
"""A bootstrap over fewer people gives a misleadingly narrow interval, so none is reported."""
MEASURES = ("recall", "precision", "f1", "unwanted_per_hour", "lead")
"""Documented column names. `lead` is the true positives' median of seconds before the cue."""
COMPARED_MEASURES = ("recall", "unwanted_per_hour", "f1")

type Intervals = dict[str, tuple[float, float]]


def compute_bootstrap_intervals(
    row_people: Sequence[int],
    measure: Callable[[NDArray[np.intp]], Mapping[str, float]],
    draw_count: int = 1000,
) -> Intervals:
    """Return 95% intervals of `measure(row_indices)`, by resampling the people of `row_people`.

    `measure` may omit a value that is undefined for a draw.
    """
    people, person_indices = np.unique(row_people, return_inverse=True)
    person_count = len(people)
    if person_count < MIN_PEOPLE:
        return {}
    rng = np.random.default_rng(0)
    values_by_name = defaultdict(list)
    for repeats in rng.multinomial(person_count, [1 / person_count] * person_count, draw_count):
        row_indices = np.arange(len(row_people)).repeat(repeats[person_indices])
        for name, value in measure(row_indices).items():
            values_by_name[name].append(value)
    bounds = {name: np.percentile(values, [2.5, 97.5]) for name, values in values_by_name.items()}
    return {name: (float(low), float(high)) for name, (low, high) in bounds.items()}


@dataclass(frozen=True)
class SystemMetrics:
    """The verdicts on one system's prompts by log, with the person index of each log."""

    scored_logs: list[ScoredLog]
    people: list[int]
    activities: Collection[str] | None = None
    """The activities that count; None for all."""

    def select_activities(self, activities: Collection[str]) -> SystemMetrics:
        """Return the metrics of the same prompts, counted in `activities` only."""
        return replace(self, activities=activities)

    @cached_property
    def totals(self) -> PromptMetrics:
        """The counts over all logs."""
        return compute_total_metrics(self.scored_logs, self.activities)

    @cached_property
    def measures(self) -> dict[str, float]:
        """The value of each of `MEASURES`. `lead` is absent if there is no true positive."""
        return self._compute_measures(np.arange(len(self.scored_logs)))

    @cached_property
    def intervals(self) -> Intervals:
        """The intervals of those `measures` to which at least `MIN_PEOPLE` contribute."""
        intervals = compute_bootstrap_intervals(self.people, self._compute_measures)
        pairs = zip(self.people, self._leads_by_log, strict=True)
        if len({person for person, leads in pairs if leads}) < MIN_PEOPLE:
            intervals.pop("lead", None)
        return intervals

    @property
    def late_count(self) -> int:
        """The number of missed needs that got a prompt after the caregiver's cue."""
        return sum(
            scored.need in log.missed_needs
            for log in self.scored_logs
            for scored in log.get_prompts(Verdict.LATE)
        )

    @cached_property
    def _counts_by_log(self) -> NDArray[np.float64]:
        rows = [log.compute_metrics(self.activities) for log in self.scored_logs]
        return np.array(rows).reshape(-1, len(PromptMetrics._fields))

    @cached_property
    def _leads_by_log(self) -> list[list[float]]:
        return [
            [
                scored.need.first_cue - scored.prompt.time
                for scored in log.get_prompts(Verdict.TRUE_POSITIVE, self.activities)
                if scored.need
            ]
            for log in self.scored_logs
        ]

    def _compute_measures(self, log_indices: NDArray[np.intp]) -> dict[str, float]:
        totals = PromptMetrics._make(self._counts_by_log[log_indices].sum(axis=0).tolist())
        measures = _get_rates(totals)
        if leads := [lead for index in log_indices.tolist() for lead in self._leads_by_log[index]]:
            measures["lead"] = float(np.median(leads))
        return measures


class Study:
    """The logs that can be scored: those with activity marks, provided that any has a need.

    All commands score prompts through this class, so they count alike.
    """

    def __init__(self, logs: Sequence[Log], home: Home, people: Sequence[int] = ()) -> None:
        """`people` gives each log's person index; by default it comes from the logs' names."""
        self.home = home
        prompted = [name for name, activity in home.activities.items() if activity.prompt]
        ground_truths = {
            index: GroundTruth.from_log(log, prompted)
            for index, log in enumerate(logs)
            if log.marks
        }
        has_needs = any(ground_truth.needs for ground_truth in ground_truths.values())
        self.ground_truths = ground_truths if has_needs else {}
        """By index in `logs`."""
        people = people or assign_people(logs)
        self.people = [people[index] for index in self.ground_truths]
        self._logs = [logs[index] for index in self.ground_truths]

    def score_prompts(self, prompts_by_log: Sequence[Iterable[PromptLike]]) -> SystemMetrics:
        """Score `prompts_by_log`, which has an entry for every log, scorable or not."""
        scored_logs = [
            ground_truth.score_prompts(prompts_by_log[index])
            for index, ground_truth in self.ground_truths.items()
        ]
        return SystemMetrics(scored_logs, self.people)

    def score_fixed_delays(self, activities: Collection[str] | None = None) -> SystemMetrics:
        """Score the cross-validated fixed-delay baseline, optimised for `activities`."""
        folds = [get_fold(person) for person in self.people]
        scored_logs = score_fixed_delays(list(self.ground_truths.values()), folds, activities)
        return SystemMetrics(scored_logs, self.people, activities)

    @cached_property
    def baselines(self) -> dict[str, SystemMetrics]:
        """The fixed-delay rule and the two timers, by name. Empty if nothing can be scored."""
        if not self.ground_truths:
            return {}
        timers = score_timers(self._logs, list(self.ground_truths.values()), self.home)
        return {
            "fixed time in each activity": self.score_fixed_delays(),
            **{name: SystemMetrics(logs, self.people) for name, logs in timers.items()},
        }

    def compare_systems(self, systems: Mapping[str, SystemMetrics]) -> list[Difference]:
        """Return the second of `systems` minus the first: overall, then by attempted activity.

        The list is empty unless there are exactly two systems.
        """
        if len(systems) != 2:
            return []
        first, second = systems.values()
        differences = (
            _compute_difference(first, second, activity)
            for activity in (None, *self.home.activities)
        )
        return [difference for difference in differences if difference.measures]


class Difference(NamedTuple):
    """The second system's measures minus the first's, in `activity` or, with None, in all."""

    activity: str | None
    need_count: int
    measures: dict[str, float]
    """Those of `COMPARED_MEASURES` that are defined, given the activity's needs and hours."""
    intervals: Intervals


def _compute_difference(
    first: SystemMetrics, second: SystemMetrics, activity: str | None
) -> Difference:
    """Run a paired bootstrap: both systems get the same draws, so person effects cancel."""
    activities = None if activity is None else [activity]
    first_counts, second_counts = (
        np.array([log.compute_metrics(activities) for log in system.scored_logs])
        for system in (first, second)
    )

    def measure_difference(log_indices: NDArray[np.intp]) -> dict[str, float]:
        first_totals = PromptMetrics._make(first_counts[log_indices].sum(axis=0).tolist())
        second_totals = PromptMetrics._make(second_counts[log_indices].sum(axis=0).tolist())
        if not (first_totals.need_count or first_totals.hours):
            return {}
        names = COMPARED_MEASURES if first_totals.need_count else ("unwanted_per_hour",)
        first_rates, second_rates = _get_rates(first_totals), _get_rates(second_totals)
        return {name: second_rates[name] - first_rates[name] for name in names}

    measures = measure_difference(np.arange(len(first_counts)))
    intervals = compute_bootstrap_intervals(first.people, measure_difference) if measures else {}
    need_count = compute_total_metrics(first.scored_logs, activities).need_count
    return Difference(activity, int(need_count), measures, intervals)


def _get_rates(metrics: PromptMetrics) -> dict[str, float]:
    return {
        "recall": metrics.recall,
        "precision": metrics.precision,
        "f1": metrics.f1,
        "unwanted_per_hour": metrics.false_prompts_per_hour,
    }
