"""Timer rules to compare a model with. All of them are given the activity boundaries."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.events import Attempt, Log
from prompting.home import Home
from prompting.scoring import (
    CUE_MERGE_SECONDS,
    MAX_LAG_SECONDS,
    MAX_LEAD_SECONDS,
    RESPONSE_SECONDS,
    BaselinePrompt,
    GroundTruth,
    ScoredLog,
    compute_total_metrics,
)

IDLE_TIMEOUTS = (5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300)
OVERRUN_FACTORS = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0)
FIXED_DELAYS = np.arange(5.0, 1800, 5)


class _IdlePeriod(NamedTuple):
    activity: str
    start: float
    seconds: float


def score_fixed_delays(
    ground_truths: Sequence[GroundTruth],
    folds: Sequence[int],
    activities: Collection[str] | None = None,
) -> list[ScoredLog]:
    """Score the rule that prompts at a fixed delay, or never, after the start of each activity.

    Each fold's delays maximise F1 on the other folds or, if there are none, on the fold itself.
    """
    activity_ids = sorted(activities or ground_truths[0].activities)
    counts_by_fold = np.zeros((max(folds) + 1, 3, len(activity_ids), len(FIXED_DELAYS)))
    for ground_truth, fold in zip(ground_truths, folds, strict=True):
        for attempt in ground_truth.attempts:
            if attempt.activity in activity_ids:
                counts = _count_by_delay(ground_truth, attempt)
                counts_by_fold[fold, :, activity_ids.index(attempt.activity)] += counts
    delays_by_fold = {}
    for fold in set(folds):
        training_counts = counts_by_fold.sum(axis=0)
        if len(set(folds)) > 1:
            training_counts -= counts_by_fold[fold]
        delays_by_fold[fold] = _choose_delays(training_counts, activity_ids)
    return [
        _score_delays(ground_truth, delays_by_fold[fold])
        for ground_truth, fold in zip(ground_truths, folds, strict=True)
    ]


def score_timers(
    logs: Sequence[Log], ground_truths: Sequence[GroundTruth], home: Home
) -> dict[str, list[ScoredLog]]:
    """Score an idle timer and an overrun timer, each keyed by a name that includes its setting.

    That setting has the best F1 on these same `logs`, which biases the result in its favour.
    """
    idle_periods = [
        _find_idle_periods(log, ground_truth, home)
        for log, ground_truth in zip(logs, ground_truths, strict=True)
    ]
    idle_results = {
        f"idle timer ({timeout} s)": [
            ground_truth.score_prompts(_run_idle_timer(periods, timeout))
            for ground_truth, periods in zip(ground_truths, idle_periods, strict=True)
        ]
        for timeout in IDLE_TIMEOUTS
    }
    durations = defaultdict(list)
    for ground_truth in ground_truths:
        for attempt in ground_truth.attempts:
            durations[attempt.activity].append(attempt.end - attempt.start)
    overrun_results = {}
    for factor in OVERRUN_FACTORS:
        delays = {activity: factor * median(seconds) for activity, seconds in durations.items()}
        overrun_results[f"overrun timer ({factor:g} x usual)"] = [
            _score_delays(ground_truth, delays) for ground_truth in ground_truths
        ]
    return dict(
        max(results.items(), key=lambda item: compute_total_metrics(item[1]).f1)
        for results in (idle_results, overrun_results)
    )


def _count_by_delay(ground_truth: GroundTruth, attempt: Attempt) -> NDArray[np.float64]:
    """Return rows of needs, true positives and false positives, with a column for each delay."""
    times = attempt.start + FIXED_DELAYS
    needs = [
        need
        for need in ground_truth.needs
        if need.activity == attempt.activity and attempt.start <= need.first_cue <= attempt.end
    ]
    is_match, is_near_need = np.zeros((2, len(times)), bool)
    for need in needs:
        is_late_enough = need.first_cue - MAX_LEAD_SECONDS <= times
        is_match |= is_late_enough & (times <= need.first_cue + MAX_LAG_SECONDS)
        is_near_need |= is_late_enough & (times <= need.last_cue + RESPONSE_SECONDS)
    is_prompted = times < attempt.end
    need_counts = np.full(len(times), len(needs))
    return np.array([need_counts, is_prompted & is_match, is_prompted & ~is_near_need], float)


def _choose_delays(counts: NDArray[np.float64], activity_ids: list[str]) -> dict[str, float]:
    """Return the delays that maximise the total F1. An activity that would lower it gets none."""
    need_counts, true_positives, false_positives = counts
    prompt_counts = true_positives + false_positives
    f1 = 0.0
    for _ in range(10):  # Dinkelbach's method: no iteration lowers the F1
        gains = 2 * true_positives - f1 * prompt_counts
        activity_indices = np.flatnonzero(gains.max(axis=1) > 0)
        delay_indices = gains.argmax(axis=1)[activity_indices]
        total = need_counts[:, 0].sum() + prompt_counts[activity_indices, delay_indices].sum()
        f1 = 2 * true_positives[activity_indices, delay_indices].sum() / max(total, 1)
    return {
        activity_ids[activity_index]: FIXED_DELAYS[delay_index]
        for activity_index, delay_index in zip(activity_indices, delay_indices, strict=True)
    }


def _score_delays(ground_truth: GroundTruth, delays: Mapping[str, float]) -> ScoredLog:
    """Score one prompt in each attempt that lasts longer than its activity's entry in `delays`."""
    return ground_truth.score_prompts(
        BaselinePrompt(time, attempt.activity)
        for attempt in ground_truth.attempts
        if (time := attempt.start + delays.get(attempt.activity, np.inf)) < attempt.end
    )


def _run_idle_timer(periods: list[_IdlePeriod], timeout: float) -> list[BaselinePrompt]:
    """Return a prompt for each of `periods` that exceeds `timeout`, at most one a minute."""
    prompts: list[BaselinePrompt] = []
    for activity, start, seconds in periods:
        time = start + timeout
        if seconds > timeout and (not prompts or time - prompts[-1].time >= CUE_MERGE_SECONDS):
            prompts.append(BaselinePrompt(time, activity))
    return prompts


def _find_idle_periods(log: Log, ground_truth: GroundTruth, home: Home) -> list[_IdlePeriod]:
    """Return the periods within attempts that have no event from a sensor of `home`."""
    periods = []
    for attempt in ground_truth.attempts:
        rows = range(attempt.first_row, min(attempt.last_row + 1, len(log.times)))
        event_times = [log.times[row] for row in rows if log.sensors[row] in home.sensors]
        times = np.array([attempt.start, *event_times, attempt.end])
        gaps = np.diff(times)
        periods += [
            _IdlePeriod(attempt.activity, float(times[index]), float(gaps[index]))
            for index in np.flatnonzero(gaps > IDLE_TIMEOUTS[0])
        ]
    return periods
