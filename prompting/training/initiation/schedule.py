"""Learn when a daily activity is due: by the clock, or a delay after an anchor.

Every offset is in seconds after a day's midnight, as `Day` defines it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.classifier.learned_start import (
    ANCHOR_LEAD,
    Anchor,
    LearnedStart,
    Recogniser,
    TrialCounts,
)
from prompting.engine.rules.start_risk import get_start_risk
from prompting.engine.timestamps import Span
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import Home
from prompting.training.initiation.days import Day, Samples, label_samples
from prompting.training.initiation.recogniser import (
    InsufficientDataError,
    average_recognisers,
    compute_evidence,
    fit_recogniser,
    get_peak,
    set_threshold,
)

DUE_QUANTILE, DUE_MARGIN = 0.9, 40 * MINUTE
"""The activity is overdue this long after this quantile of its starts."""
ADVANCE_FRACTIONS = (0.0, 0.5, 1.0)
"""The candidate due times, as fractions of the way to `DUE_MARGIN` after the median start."""
OPENING_MARGIN, MAX_DEVIATION = HOUR, 3 * HOUR
"""Evidence counts from this long before the earliest start. Outliers are clipped to the limit."""
MAX_ANCHOR_LAG = 3 * HOUR
MIN_ANCHOR_DAYS, MIN_ANCHOR_FRACTION = 5, 0.7
MAX_SPREAD_RATIO = 0.7
"""An anchor replaces the clock only if it reduces the starts' standard deviation to this ratio."""
MAX_ANCHOR_CANDIDATES = 3
END_LABEL_SECONDS = 10 * MINUTE
"""The end of an activity is recognised from the samples of this long after it."""


class ClockWindow(NamedTuple):
    """The offsets at which evidence begins to count, and at which the activity is overdue."""

    opens: float
    closes: float


def get_start_offsets(days: Sequence[Day]) -> NDArray[np.float64]:
    """Return the offset at which the activity began on each of `days`; NaN if it was skipped."""
    return np.array([np.nan if day.start is None else day.get_offset(day.start) for day in days])


def fit_clock_window(days: Sequence[Day]) -> ClockWindow:
    """Return the window that covers the activity's starts on `days`, in whole minutes.

    A start that was late because the resident was out or asleep does not delay its end, since a
    prompt waits for them anyway. A later end would miss more days on which they go out.
    """
    offsets = get_start_offsets(days)
    earliest = max(np.nanmin(offsets), np.nanmedian(offsets) - MAX_DEVIATION)
    promptable_offsets = [
        day.get_offset(day.find_promptable_time(day.start)) for day in days if day.start
    ]
    closes = _compute_deadline(np.maximum(promptable_offsets, np.nanmedian(offsets)))
    return ClockWindow(_round_to_minute(earliest - OPENING_MARGIN), closes)


def select_due_advance(days: Sequence[Day], wait_seconds: float) -> float:
    """Return the seconds by which to advance the due time, if the resident is often out by then.

    It maximises the utility that the occupancy on `days` implies, where a prompt expires after
    `wait_seconds`. A tie selects the smallest advance.
    """
    closes = fit_clock_window(days).closes
    slack = max(closes - np.nanmedian(get_start_offsets(days)) - DUE_MARGIN, 0.0)

    def estimate_utility(advance_seconds: float) -> int:
        true_positives = false_positives = 0
        for day in days:
            due_time = day.get_timestamp(closes - advance_seconds)
            expiry_time = due_time + wait_seconds
            true_positives += day.find_promptable_time(expiry_time) >= due_time
            if day.start is not None:
                false_positives += day.find_promptable_time(min(day.start, expiry_time)) >= due_time
        return TrialCounts(true_positives=true_positives, false_positives=false_positives).utility

    advances = (_round_to_minute(fraction * slack) for fraction in ADVANCE_FRACTIONS)
    return max(advances, key=estimate_utility)


def advance_due_time(start: LearnedStart, seconds: float) -> LearnedStart:
    """Return `start` with the clock's due time `seconds` earlier."""
    anchor = start.anchor
    if anchor:
        anchor = replace(anchor, max_advance_seconds=max(anchor.max_advance_seconds - seconds, 0.0))
    return replace(start, closes=(start.closes - seconds) % DAY, anchor=anchor)


@dataclass(frozen=True)
class AnchorCandidate:
    """An event that may be the anchor, with its recogniser and each day's evidence."""

    activity: str
    is_end: bool
    recogniser: Recogniser
    omission_evidence: list[tuple[NDArray[np.float64], NDArray[np.float64]]]
    """For each day: the sample times and held-out evidence with the target activity removed.

    An anchor that is really the target activity itself would be absent exactly when it is needed.
    """


def fit_anchor_candidates(
    home: Home, activity_id: str, days: Sequence[Day], folds: Sequence[int]
) -> list[AnchorCandidate]:
    """Fit recognisers for the annotated events that precede `activity_id` most regularly."""
    starts, window = get_start_offsets(days), fit_clock_window(days)
    annotated_ids = {id for day in days for id in day.source.intervals} - {activity_id}
    ranked = []
    for id in sorted(annotated_ids & home.activities.keys()):
        if get_start_risk(home, id) == "medicine":
            continue  # a dose is never inferred from motion
        preceding = [_list_preceding_intervals(day, id, window) for day in days]
        for is_end in (False, True):
            times = [
                (spans[-1][1] if is_end else spans[0][0]) if spans else np.nan
                for spans in preceding
            ]
            offsets = [
                np.nan if np.isnan(t) else d.get_offset(t) for d, t in zip(days, times, strict=True)
            ]
            if (ratio := _compute_spread_ratio(starts, np.array(offsets))) < 1:
                ranked.append((ratio, id, is_end, preceding))
    candidates = []
    for _, id, is_end, preceding in sorted(ranked)[:MAX_ANCHOR_CANDIDATES]:
        if is_end:
            preceding = [[(end, end + END_LABEL_SECONDS) for _, end in s[-1:]] for s in preceding]
        try:
            candidates.append(_fit_candidate(id, is_end, preceding, days, folds, window))
        except InsufficientDataError:
            continue  # the event leaves too few samples to be recognised
    return candidates


def select_anchor(candidates: Sequence[AnchorCandidate], days: Sequence[Day]) -> Anchor | None:
    """Return the anchor that best predicts the start on `days`, if any does."""
    starts = get_start_offsets(days)
    options = [(Anchor("", False, None, 0.0, 0.0), [_find_rising_offset(day) for day in days])]
    for candidate in candidates:
        recogniser = candidate.recogniser
        offsets = []
        for day, (times, seconds) in zip(days, candidate.omission_evidence, strict=True):
            observed_times = times[seconds >= recogniser.required_seconds]
            offsets.append(day.get_offset(observed_times[0]) if len(observed_times) else np.nan)
        options.append(
            (Anchor(candidate.activity, candidate.is_end, recogniser, 0.0, 0.0), offsets)
        )
    ratios = [_compute_spread_ratio(starts, np.array(offsets)) for _, offsets in options]
    if min(ratios) > MAX_SPREAD_RATIO:
        return None
    anchor, offsets = options[ratios.index(min(ratios))]
    earliest_due = _round_to_minute(np.nanmedian(starts) + DUE_MARGIN)
    return replace(
        anchor,
        delay_seconds=max(_compute_deadline(starts - offsets), DUE_MARGIN),
        max_advance_seconds=fit_clock_window(days).closes - earliest_due,
    )


def _fit_candidate(
    activity_id: str,
    is_end: bool,
    intervals_by_day: Sequence[Sequence[Span]],
    days: Sequence[Day],
    folds: Sequence[int],
    window: ClockWindow,
) -> AnchorCandidate:
    day_samples, omission_samples = [], []
    for day, intervals in zip(days, intervals_by_day, strict=True):
        times, vectors, is_target = day.select_samples(window.opens - ANCHOR_LEAD, window.closes)
        samples = Samples(times, vectors, label_samples(times, intervals) & ~is_target)
        day_samples.append(samples)
        omission_samples.append(samples.select_rows(~is_target))
    recognisers = []
    for held_out_fold in sorted(set(folds)):
        training_samples = [
            samples
            for samples, intervals, fold in zip(day_samples, intervals_by_day, folds, strict=True)
            if intervals and fold != held_out_fold
        ]
        recognisers.append(fit_recogniser(training_samples, "none"))
    omission_evidence = [
        (samples.times, compute_evidence(recognisers[fold], samples))
        for samples, fold in zip(omission_samples, folds, strict=True)
    ]
    peaks = [
        get_peak(seconds)
        for (_, seconds), intervals in zip(omission_evidence, intervals_by_day, strict=True)
        if intervals
    ]
    recogniser = set_threshold(average_recognisers(recognisers), peaks)
    return AnchorCandidate(activity_id, is_end, recogniser, omission_evidence)


def _list_preceding_intervals(day: Day, activity_id: str, window: ClockWindow) -> list[Span]:
    """Return the intervals of `activity_id` that end shortly before the target activity starts."""
    if day.start is None:
        return []
    earliest = max(day.start - MAX_ANCHOR_LAG, day.get_timestamp(window.opens - ANCHOR_LEAD))
    intervals = day.source.intervals.get(activity_id, ())
    return [(start, end) for start, end in intervals if earliest < end <= day.start]


def _find_rising_offset(day: Day) -> float:
    """Return the offset of getting up. Its estimate may trail a start that follows at once."""
    if day.start is None:
        return np.nan
    earliest, latest = day.start - MAX_ANCHOR_LAG, day.start + DUE_MARGIN
    times = [time for time in day.source.rising_times if earliest < time <= latest]
    return day.get_offset(times[-1]) if times else np.nan


def _compute_spread_ratio(starts: NDArray[np.float64], events: NDArray[np.float64]) -> float:
    """Return the standard deviation of `starts - events`, relative to that of `starts`."""
    lags = starts - events
    lags = lags[~np.isnan(lags)]
    if len(lags) and np.median(lags) > MAX_ANCHOR_LAG:
        return np.inf
    if len(lags) < max(MIN_ANCHOR_DAYS, MIN_ANCHOR_FRACTION * np.isfinite(starts).sum()):
        return np.inf
    return float(lags.std() / max(np.nanstd(starts), MINUTE))


def _compute_deadline(offsets: NDArray[np.float64]) -> float:
    latest = min(np.nanquantile(offsets, DUE_QUANTILE), np.nanmedian(offsets) + MAX_DEVIATION)
    return _round_to_minute(latest + DUE_MARGIN)


def _round_to_minute(seconds: float) -> float:
    return round(float(seconds) / MINUTE) * MINUTE
