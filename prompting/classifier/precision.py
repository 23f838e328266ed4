"""The precision of an activity's prompts, and whether it is high enough to publish them."""

import math
from typing import NamedTuple

STUDY_WEIGHT = 10
"""The study was of other people in another home, so it counts as only this many carer's marks."""
MIN_PEOPLE = 5
"""With fewer, training holds out time spans, which say nothing of the precision on new people."""
_Z_SCORE = 1.645  # one-sided, 95%


class PrecisionCounts(NamedTuple):
    """True and false prompts, held out in training or marked in a home.

    The model file stores them as a list, in this order.
    """

    true_positives: int = 0
    false_positives: int = 0

    @property
    def total(self) -> int:
        """The number of prompts."""
        return self.true_positives + self.false_positives

    @property
    def precision_lower_bound(self) -> float:
        """The lower limit of the Wilson score interval for the precision."""
        variance = self.true_positives * self.false_positives / max(self.total, 1)
        margin = _Z_SCORE * math.sqrt(variance + _Z_SCORE**2 / 4)
        return (self.true_positives + _Z_SCORE**2 / 2 - margin) / (self.total + _Z_SCORE**2)


NO_COUNTS = PrecisionCounts()


def is_proven(study_counts: PrecisionCounts, home_counts: PrecisionCounts = NO_COUNTS) -> bool:
    """Return whether the precision exceeds 0.5, by `study_counts` updated with `home_counts`.

    This is monotonic: a helpful mark never makes it false, and an unwanted one never makes it true.
    """
    true_weight = STUDY_WEIGHT * study_counts.precision_lower_bound + home_counts.true_positives
    return true_weight > (STUDY_WEIGHT + home_counts.total) / 2
