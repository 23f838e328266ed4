"""The probability that somebody else is at home with the resident, on no schedule.

It is the forward filter of a two-state hidden Markov model. A visitor can only come or go by the
outer door. Two people then make concurrent minutes, with movement in two rooms,
more often than this resident does alone.
"""

import math
from dataclasses import dataclass

from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import HOUR

ENTRY_PROBABILITY, EXIT_PROBABILITY = 0.25, 0.6
"""That a passage of the outer door lets a visitor in, or lets one out."""
MEAN_STAY = 3 * HOUR
"""The probability also decays with this time constant, as a visitor's exit may be missed."""
MIN_ROOM_CHANGES = 6
"""A minute with this many changes of room is concurrent."""
MIN_OVERLAP = 100.0
"""So is one in which two rooms' sensors have both been on for this long, and their hold time."""
CONCURRENCY_ODDS_RATIO = 1.5
"""How much a second person raises the odds of a concurrent minute."""
BASELINE_WEIGHT = 0.002
MIN_BASELINE = 0.01
MAX_ALONE_PROBABILITY, MAX_PROBABILITY = 0.1, 0.99


@dataclass(slots=True)
class CompanyEvidence:
    """The state of the filter."""

    probability: float = 0.0
    updated_at: Timestamp = UNSET_TIMESTAMP
    room_change_count: int = 0
    """In the current minute of activity."""
    baseline: float = 0.08
    """The fraction of active minutes that are concurrent while the resident is alone."""

    def get_probability(self, now: float) -> float:
        """Return the probability of company at `now`."""
        return self.probability * math.exp(min(0.0, self.updated_at - now) / MEAN_STAY)

    def add_passage(self, time: float, is_arrival: bool) -> None:
        """Apply a passage of the outer door. An arrival is that of the resident, mostly alone."""
        probability = self.get_probability(time)
        if is_arrival:
            probability = ENTRY_PROBABILITY / 4
        else:
            probability += (1 - probability) * ENTRY_PROBABILITY - probability * EXIT_PROBABILITY
        self.probability, self.updated_at = probability, time

    def add_minute(self, time: float, has_overlap: bool) -> None:
        """Apply the minute of activity that ends at `time`."""
        is_concurrent = has_overlap or self.room_change_count >= MIN_ROOM_CHANGES
        self.room_change_count = 0
        probability = self.probability and self.get_probability(time)
        if probability < MAX_ALONE_PROBABILITY:
            baseline = self.baseline + BASELINE_WEIGHT * (is_concurrent - self.baseline)
            self.baseline = baseline if baseline > MIN_BASELINE else MIN_BASELINE
        if probability:
            ratio = 1 / (1 + self.baseline * (CONCURRENCY_ODDS_RATIO - 1))
            weighted = probability * (ratio * CONCURRENCY_ODDS_RATIO if is_concurrent else ratio)
            self.probability = min(weighted / (weighted + 1 - probability), MAX_PROBABILITY)
            self.updated_at = time
