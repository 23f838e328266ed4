"""Tests one series of daily values for a sustained shift.

The test is Wilcoxon's rank-sum test of the latest days against all earlier ones. Bonferroni's
correction shares `FALSE_ALERTS_PER_YEAR` among a year's tests of all measures and windows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import copysign, sqrt
from statistics import NormalDist, StatisticsError, correlation

from prompting.engine.trends.measures import TESTED_MEASURES, Measure

WINDOW_DAYS = (14, 21, 28, 56)
"""Whole weeks, so that weekdays are balanced. The longest one detects gradual drift."""
HISTORY_DAYS = 140
MIN_BASELINE_COUNT = 21
MIN_WINDOW_COVERAGE = 0.5
MIN_SHIFT_DAYS = 8
MAX_UNSHIFTED_DAYS = 3
TEST_INTERVAL_DAYS = 3
FALSE_ALERTS_PER_YEAR = 1.0
_TESTS_PER_YEAR = 365 / TEST_INTERVAL_DAYS * len(TESTED_MEASURES) * len(WINDOW_DAYS)
Z_THRESHOLD = NormalDist().inv_cdf(1 - FALSE_ALERTS_PER_YEAR / _TESTS_PER_YEAR / 2)

type Series = Sequence[int | None]
"""One value for each consecutive day, oldest first. None is a day that was not observed."""


@dataclass(frozen=True, slots=True)
class Shift:
    """The averages of `measure` before and in the last `day_count` days."""

    measure: Measure
    day_count: int
    before: float
    after: float
    z_score: float


def compute_rank_sum_z(baseline: Sequence[int], recent: Sequence[int]) -> float:
    """Return the tie-corrected rank-sum z-score, which is positive if `recent` is higher.

    It equals Spearman's correlation of value with sample membership, times `sqrt(n - 1)`.
    """
    values = [*baseline, *recent]
    membership = [0] * len(baseline) + [1] * len(recent)
    return _correlate_ranks(values, membership) * sqrt(len(values) - 1)


def evaluate_window(
    measure: Measure, series: Series, day_count: int, threshold: float = Z_THRESHOLD
) -> Shift | None:
    """Return the shift in the last `day_count` days, if it is large and significant enough."""
    baseline = [value for value in series[:-day_count] if value is not None]
    recent = [value for value in series[-day_count:] if value is not None]
    if len(baseline) < MIN_BASELINE_COUNT or len(recent) < MIN_WINDOW_COVERAGE * day_count:
        return None
    before, after = measure.compute_average(baseline), measure.compute_average(recent)
    if abs(after - before) < measure.min_change:
        return None
    sign = copysign(1, after - before)
    is_shifted = [sign * (value - before) >= measure.min_change / 2 for value in recent]
    if sum(is_shifted) < MIN_SHIFT_DAYS or not any(is_shifted[-MAX_UNSHIFTED_DAYS - 1 :]):
        return None  # a few extreme days, or an episode that is over
    z_score = compute_rank_sum_z(baseline, recent)
    if sign * z_score < threshold:
        return None
    # Days that resemble their neighbours carry less information: use the effective sample size.
    autocorrelation = max(0.0, _correlate_ranks(baseline[:-1], baseline[1:]))
    z_score *= sqrt(max(0.0, 1 - autocorrelation) / (1 + autocorrelation))
    return Shift(measure, day_count, before, after, z_score) if abs(z_score) >= threshold else None


def detect_shift(measure: Measure, series: Series) -> Shift | None:
    """Return a sustained shift at the end of `series`, dated from its most likely onset."""
    if not any(evaluate_window(measure, series, day_count) for day_count in WINDOW_DAYS):
        return None
    day_counts = range(MIN_SHIFT_DAYS, len(series) - MIN_BASELINE_COUNT + 1)
    shifts = filter(None, (evaluate_window(measure, series, count) for count in day_counts))
    return max(shifts, key=lambda shift: abs(shift.z_score))


def _correlate_ranks(first: Sequence[int], second: Sequence[int]) -> float:
    try:
        return correlation(first, second, method="ranked")
    except StatisticsError:  # an input is constant
        return 0.0
