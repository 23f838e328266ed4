"""Estimate how a person's support level scales the odds of a need.

In a home, a therapist sets the level. In a study, it is inferred from needs in other activities.
"""

import numpy as np
from numpy.typing import NDArray

from prompting.classifier.model import DEFAULT_SUPPORT_FACTORS
from prompting.training.dataset import Dataset

LEVEL_NAMES = ("low", "usual", "high")
_LOW_LEVEL, _DEFAULT_LEVEL, _HIGH_LEVEL = range(3)
MAX_ATTEMPTS = 8
"""Need counts are scaled down to this many attempts, so long logs do not make everyone high."""
PRIOR_NEED_COUNT = 3.0
"""The default factors count as this many needs, which regularises a small study."""
MIN_ODDS_FACTOR = 1.4
"""A therapist's level scales the odds by at least this, even if the study shows no difference."""


def infer_support_levels(dataset: Dataset) -> dict[tuple[int, str], str]:
    """By person and cued activity: low, usual or high for 0, 1 or more needs in the others."""
    levels = _compute_levels(*_count_needs_and_attempts(dataset))
    return {
        (person, activity): LEVEL_NAMES[levels[person, column]]
        for person in set(dataset.people)
        for column, activity in enumerate(dataset.cued_activities)
    }


def estimate_support_factors(dataset: Dataset) -> dict[int, tuple[float, float]]:
    """By activity index: the ratio of observed to expected needs, for low and for high support.

    The informative activities share one pair of factors, and the remaining one has its own.
    """
    need_counts, attempt_counts = _count_needs_and_attempts(dataset)
    expected_counts = attempt_counts * need_counts.sum(axis=0) / attempt_counts.sum(axis=0)
    levels = _compute_levels(need_counts, attempt_counts)
    is_informative = _find_informative_activities(need_counts)

    def estimate_factor(mask: NDArray[np.bool_], default_factor: float) -> float:
        observed_count = need_counts[mask].sum() + PRIOR_NEED_COUNT * default_factor
        return float(observed_count / (expected_counts[mask].sum() + PRIOR_NEED_COUNT))

    default_low, default_high = DEFAULT_SUPPORT_FACTORS
    factors = {}
    for column, activity in enumerate(dataset.cued_activities):
        in_group = is_informative == is_informative[column]
        low_factor = estimate_factor((levels == _LOW_LEVEL) & in_group, default_low)
        high_factor = estimate_factor((levels == _HIGH_LEVEL) & in_group, default_high)
        factors[dataset.layout.activities.index(activity)] = (
            min(low_factor, 1 / MIN_ODDS_FACTOR),
            max(high_factor, MIN_ODDS_FACTOR),
        )
    return factors


def _compute_levels(
    need_counts: NDArray[np.float64], attempt_counts: NDArray[np.float64]
) -> NDArray[np.intp]:
    """Return the index in `LEVEL_NAMES` for each person and cued activity."""
    is_informative = _find_informative_activities(need_counts)

    def count_in_other_activities(counts: NDArray[np.float64]) -> NDArray[np.float64]:
        informative_counts = counts * is_informative
        return informative_counts.sum(axis=1, keepdims=True) - informative_counts

    other_needs = count_in_other_activities(need_counts)
    other_attempts = count_in_other_activities(attempt_counts)
    scaled_needs = other_needs * MAX_ATTEMPTS / np.maximum(other_attempts, MAX_ATTEMPTS)
    levels = scaled_needs.round().clip(_LOW_LEVEL, _HIGH_LEVEL)
    return np.where(other_attempts, levels, _DEFAULT_LEVEL).astype(np.intp)


def _count_needs_and_attempts(dataset: Dataset) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return two matrices, with a row for each person and a column for each cued activity."""
    activities = dataset.cued_activities
    need_counts, attempt_counts = np.zeros((2, max(dataset.people) + 1, len(activities)))
    for person, ground_truth in zip(dataset.people, dataset.ground_truths, strict=True):
        for need in ground_truth.needs:
            need_counts[person, activities.index(need.activity)] += 1
        for attempt in ground_truth.attempts:
            attempt_counts[person, activities.index(attempt.activity)] += 1
    return need_counts, attempt_counts


def _find_informative_activities(need_counts: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mask out the most cued of three or more activities: it reflects the task, not the person."""
    is_informative = np.ones(need_counts.shape[1], bool)
    if len(is_informative) > 2:
        is_informative[need_counts.sum(axis=0).argmax()] = False
    return is_informative
