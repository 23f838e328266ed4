"""Estimate each activity's step transitions and baseline. Cues are no input, so cannot leak."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from prompting.classifier.tracker import StepTransitions
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import TICK
from prompting.features.step_features import PHASE_BOUNDARIES, ActivityStats
from prompting.training.history import AnnotatedAttempt, SensorHistory

_DEFAULT_ACTIVITY_SECONDS = 60.0
_MIN_DWELL_COUNT = 3
_PSEUDOCOUNT = 0.05  # additive smoothing, so that no transition is impossible


class Dwell(NamedTuple):
    """One continuous period at a location, which began in `phase` of the activity."""

    phase: int
    location: int
    seconds: float


@dataclass(frozen=True)
class AttemptStats:
    """The measurements of one attempt."""

    activity: str
    person: int
    seconds: float
    step_durations: list[tuple[int, float]]
    """The step index and seconds of each visit, in order."""
    dwells: list[Dwell]
    activated_sensors: set[int]


def measure_attempts(history: SensorHistory, layout: FeatureLayout) -> list[AttemptStats]:
    """Return the measurements of each attempt in `history`."""
    return [_measure_attempt(history, attempt, layout) for attempt in history.attempts]


def estimate_step_transitions(
    attempts: Iterable[AttemptStats], layout: FeatureLayout
) -> dict[str, StepTransitions]:
    """Estimate the Markov chain over the steps of each activity in `layout`."""
    return {
        activity: _estimate_transitions(group, len(layout.steps[activity]))
        for activity, group in _group_by_activity(attempts, layout).items()
    }


def estimate_activity_stats(
    attempts: Iterable[AttemptStats], layout: FeatureLayout
) -> dict[str, ActivityStats]:
    """Estimate the typical durations, locations and sensors of each activity in `layout`."""
    return {
        activity: _estimate_stats(group, len(layout.steps[activity]), layout)
        for activity, group in _group_by_activity(attempts, layout).items()
    }


def _group_by_activity(
    attempts: Iterable[AttemptStats], layout: FeatureLayout
) -> dict[str, list[AttemptStats]]:
    groups: dict[str, list[AttemptStats]] = {activity: [] for activity in layout.steps}
    for attempt in attempts:
        groups[attempt.activity].append(attempt)
    return groups


def _measure_attempt(
    history: SensorHistory, attempt: AnnotatedAttempt, layout: FeatureLayout
) -> AttemptStats:
    step_starts = [(attempt.start, 0), *attempt.visits, (attempt.end, 0)]
    step_durations = [
        (step_index, max(end - start, 0.0))
        for (start, step_index), (end, _) in pairwise(step_starts)
    ]
    activated_sensors = set()
    arrivals = [(attempt.start, layout.unknown_location)]
    for time, sensor_index, active in history.iter_changes(*history.find_change_range(attempt)):
        if active:
            activated_sensors.add(sensor_index)
            if layout.is_motion_sensor[sensor_index] and sensor_index != arrivals[-1][1]:
                arrivals.append((time, sensor_index))
    dwells = [
        Dwell(bisect(PHASE_BOUNDARIES, start - attempt.start), location, end - start)
        for (start, location), (end, _) in pairwise([*arrivals, (attempt.end, 0)])
    ]
    seconds = attempt.end - attempt.start
    return AttemptStats(
        attempt.activity, history.person, seconds, step_durations, dwells, activated_sensors
    )


def _estimate_transitions(attempts: Sequence[AttemptStats], step_count: int) -> StepTransitions:
    initial_counts = np.full(step_count, _PSEUDOCOUNT)
    transition_counts = np.full((step_count, step_count), _PSEUDOCOUNT)
    for attempt in attempts:
        step_sequence = []
        for step_index, seconds in attempt.step_durations:
            if tick_count := round(seconds / TICK):
                step_sequence.append(step_index)
                transition_counts[step_index, step_index] += tick_count - 1
        for step_index, next_index in pairwise(step_sequence):
            transition_counts[step_index, next_index] += 1
        if step_sequence:
            initial_counts[step_sequence[0]] += 1
    row_totals = transition_counts.sum(axis=1)
    return StepTransitions(
        initial=(initial_counts / initial_counts.sum()).astype(np.float32),
        transition_matrix=(transition_counts / row_totals[:, None]).astype(np.float32),
        marginal=(row_totals / row_totals.sum()).astype(np.float32),
    )


def _estimate_stats(
    attempts: Sequence[AttemptStats], step_count: int, layout: FeatureLayout
) -> ActivityStats:
    location_count = layout.unknown_location + 1
    durations_by_step = defaultdict(list)
    dwells_by_location: list[list[float]] = [[] for _ in range(location_count)]
    phase_seconds = np.full((len(PHASE_BOUNDARIES) + 1, location_count), TICK / 2)
    usage_counts = np.zeros(len(layout.sensors))
    for attempt in attempts:
        usage_counts[list(attempt.activated_sensors)] += 1
        for step_index, seconds in attempt.step_durations:
            durations_by_step[step_index].append(seconds)
        for phase, location, seconds in attempt.dwells:
            dwells_by_location[location].append(seconds)
            phase_seconds[phase, location] += seconds
    durations = [attempt.seconds for attempt in attempts]
    median_seconds = _compute_median(durations, _DEFAULT_ACTIVITY_SECONDS)
    location_frequencies = phase_seconds / phase_seconds.sum(axis=1, keepdims=True)
    return ActivityStats(
        median_seconds=median_seconds,
        step_seconds=[
            _compute_median(durations_by_step[step_index], median_seconds)
            for step_index in range(step_count)
        ],
        dwell_seconds=[
            _compute_median(dwells, median_seconds, _MIN_DWELL_COUNT)
            for dwells in dwells_by_location
        ],
        location_surprise=(-np.log(location_frequencies)).round(3).tolist(),
        sensor_usage=(usage_counts / max(len(attempts), 1)).round(3).tolist(),
    )


def _compute_median(durations: list[float], default: float, min_count: int = 1) -> float:
    """Return the median, but at least one tick; `default` for fewer than `min_count` values."""
    return round(max(median(durations), TICK), 1) if len(durations) >= min_count else default
