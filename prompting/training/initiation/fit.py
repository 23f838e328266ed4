"""Fit each learned start, and measure it on days that were held out of all of its fitting."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from prompting.classifier.learned_start import LearnedStart, TrialCounts, get_routine_key
from prompting.classifier.model import create_start_model
from prompting.engine.rules.start_risk import get_start_risk
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.features.layout import FeatureLayout
from prompting.formatting import DAY, HOUR, _, format_count
from prompting.home import Home
from prompting.home.activities import LEARNED_START_ERRORS
from prompting.home.everyday import Routine
from prompting.training.balancing import Balancer
from prompting.training.defaults import MIN_START_DAYS
from prompting.training.folds import FOLD_COUNT
from prompting.training.initiation.days import Day, create_layout, sample_logs, split_into_days
from prompting.training.initiation.recogniser import (
    InsufficientDataError,
    average_recognisers,
    compute_evidence,
    fit_recogniser,
    get_peak,
    set_threshold,
)
from prompting.training.initiation.schedule import (
    advance_due_time,
    fit_anchor_candidates,
    fit_clock_window,
    get_start_offsets,
    select_anchor,
    select_due_advance,
)
from prompting.training.initiation.trials import count_trial_prompts

MAX_DAYS = 60
"""Only this many of the latest days are used, since habits drift and each day is replayed twice."""
SAMPLE_TAIL = 2 * HOUR
"""The recogniser learns from the window and from this long after it, when a prompt may be due."""
NESTED_FOLD_COUNT = 3
"""The folds within one fold's training days. It is below `FOLD_COUNT` to limit training time."""
MIN_SENSOR_FRACTION = 0.1
"""The activity requires each sensor that gives this fraction of its activations."""


class FittedStarts(NamedTuple):
    """By activity id: the learned starts, and why each of the others could not be learned."""

    starts: dict[str, LearnedStart]
    failures: dict[str, str]


def validate_start(home: Home, activity_id: str, sensors: Sequence[str] = ()) -> None:
    """Raise `PromptingError` if `activity_id`, as shown by `sensors`, is a dose or a hazard."""
    if risk := get_start_risk(home, activity_id, sensors):
        raise PromptingError(f"activities.{activity_id}.start: {LEARNED_START_ERRORS[risk]}")


def fit_starts(logs: Sequence[Log], home: Home, balancer: Balancer) -> FittedStarts:
    """Fit every activity of `home` that has `start: learned`, on the annotated `logs`."""
    result = FittedStarts({}, {})
    activity_ids = [id for id, activity in home.activities.items() if activity.has_learned_start]
    if not activity_ids:
        return result
    for activity_id in activity_ids:
        validate_start(home, activity_id)
    layout = create_layout(home)
    sampled_logs = sample_logs(logs, home, layout)
    for activity_id in activity_ids:
        days = split_into_days(sampled_logs, activity_id, home.zone)
        days = sorted(days, key=lambda day: day.date)[-MAX_DAYS:]
        try:
            result.starts[activity_id] = fit_start(home, activity_id, layout, days, balancer)
        except InsufficientDataError as error:
            result.failures[activity_id] = str(error)
    return result


@threadpool_limits.wrap(1)  # type: ignore[untyped-decorator]
def fit_start(
    home: Home, activity_id: str, layout: FeatureLayout, days: Sequence[Day], balancer: Balancer
) -> LearnedStart:
    """Fit the start of `activity_id` on `days`, or raise `InsufficientDataError`."""
    days = sorted(days, key=lambda day: day.start is None)  # spreads both kinds over the folds
    if (done_count := sum(day.start is not None for day in days)) < MIN_START_DAYS:
        raise InsufficientDataError(
            f"it is marked on {format_count(done_count, 'day')}, "
            f"and at least {MIN_START_DAYS} are needed"
        )
    validate_start(home, activity_id, _find_required_sensors(days))
    folds, trials = _assign_folds(days, FOLD_COUNT), []
    for fold in sorted(set(folds)):
        training_days = _exclude_fold(days, folds, fold)
        start = _fit_parameters(
            home, activity_id, layout, training_days, balancer, NESTED_FOLD_COUNT
        )
        model = create_start_model({activity_id: start})
        trials += [(day, model) for day, other in zip(days, folds, strict=True) if other == fold]
    counts = count_trial_prompts(home, activity_id, trials, fit_clock_window(days))
    start = _fit_parameters(home, activity_id, layout, days, balancer, FOLD_COUNT)
    routine_key = start.routine_key if counts.is_proven else ""
    return replace(start, held_out_counts=counts, routine_key=routine_key)


def _fit_parameters(
    home: Home,
    activity_id: str,
    layout: FeatureLayout,
    days: Sequence[Day],
    balancer: Balancer,
    max_fold_count: int,
) -> LearnedStart:
    """Fit every parameter on `days` alone. Thresholds come from cross-validation within `days`."""
    folds, window = _assign_folds(days, max_fold_count), fit_clock_window(days)
    samples = [day.select_samples(window.opens, window.closes + SAMPLE_TAIL) for day in days]
    recognisers = [
        fit_recogniser(_exclude_fold(samples, folds, fold), balancer) for fold in sorted(set(folds))
    ]
    done_peaks, omission_peaks = [], []
    for day, fold, day_samples in zip(days, folds, samples, strict=True):
        if day.start is None:
            continue
        is_early = day_samples.times <= day.get_timestamp(window.closes)
        omission_samples = day_samples.select_rows(is_early & ~day_samples.labels)
        omission_peaks.append(get_peak(compute_evidence(recognisers[fold], omission_samples)))
        done_peaks.append(get_peak(compute_evidence(recognisers[fold], day_samples)))
    routine = home.routines.get(activity_id)
    start = LearnedStart(
        layout=layout,
        recogniser=set_threshold(average_recognisers(recognisers), done_peaks, omission_peaks),
        required_sensors=_find_required_sensors(days),
        opens=window.opens % DAY,
        closes=window.closes % DAY,
        median_delay_seconds=round(np.nanmedian(get_start_offsets(days)) - window.opens),
        anchor=select_anchor(fit_anchor_candidates(home, activity_id, days, folds), days),
        held_out_counts=TrialCounts(),
        routine_key=get_routine_key(routine) if routine else "",
    )
    wait_seconds = routine.wait if routine else Routine.model_fields["wait"].default
    return advance_due_time(start, select_due_advance(days, wait_seconds))


def _assign_folds(days: Sequence[Day], max_fold_count: int) -> list[int]:
    """Return each day's fold. `days` lists those with the activity first, so each fold has one."""
    fold_count = min(max_fold_count, sum(day.start is not None for day in days))
    return [index % fold_count for index in range(len(days))]


def _exclude_fold[T](items: Sequence[T], folds: Sequence[int], held_out_fold: int) -> list[T]:
    return [item for item, fold in zip(items, folds, strict=True) if fold != held_out_fold]


def _find_required_sensors(days: Sequence[Day]) -> list[str]:
    counts = Counter(sensor for day in days for sensor in day.list_activated_sensors())
    if not counts:
        raise InsufficientDataError(_("no sensor of the home file turned on during it"))
    min_count = min(MIN_SENSOR_FRACTION * counts.total(), max(counts.values()))
    return sorted(sensor for sensor, count in counts.items() if count >= min_count)
