"""The probability that the home is empty, when stillness follows a use of the outer door.

Whoever goes out shuts the door, and then triggers no sensor. After any other pattern they may as
well have fallen behind it. Each pattern has a beta prior, which this home's own outcomes update.
"""

from dataclasses import dataclass, field
from enum import StrEnum

MAX_SENSOR_LATENCY = 5.0
"""A movement that is reported later than this after the door's last change happened after it."""
MIN_OUT_PROBABILITY = 0.7
"""A less probable departure is doubtful: the rules for a resident at home keep running."""
MAX_OUTCOME_COUNT = 30.0


class ExitPattern(StrEnum):
    """What the sensors showed at the outer door's last passage. The values are stored keys."""

    CLEAN = "clean"
    MOVED_AFTER = "moved_after"
    LEFT_OPEN = "left_open"
    FROM_OUTSIDE = "from_outside"
    """The door opened when the home may have been empty, so this may have been an arrival."""


_PRIOR_COUNTS = frozendict(
    {
        ExitPattern.CLEAN: (9.0, 1.0),
        ExitPattern.MOVED_AFTER: (0.5, 2.5),
        ExitPattern.LEFT_OPEN: (1.0, 2.0),
        ExitPattern.FROM_OUTSIDE: (1.0, 2.0),
    }
)
"""Pseudo-counts of an empty home, and of an occupied one."""


@dataclass(slots=True)
class ExitEvidence:
    """The pattern of the latest passage, and how each pattern's stillness has ended before."""

    pattern: ExitPattern = ExitPattern.CLEAN
    outcome_counts: dict[ExitPattern, tuple[float, float]] = field(default_factory=dict)

    def get_out_probability(self) -> float:
        """Return the posterior mean of the probability that `pattern` left the home empty."""
        prior_out, prior_in = _PRIOR_COUNTS[self.pattern]
        out_count, in_count = self.outcome_counts.get(self.pattern, (0.0, 0.0))
        return (prior_out + out_count) / (prior_out + out_count + prior_in + in_count)

    def is_doubtful(self) -> bool:
        """Return whether `pattern` is too weak to be taken for a departure."""
        is_clean = self.pattern is ExitPattern.CLEAN
        return not is_clean and self.get_out_probability() < MIN_OUT_PROBABILITY

    def add_outcome(self, was_out: bool) -> None:
        """Record whether the stillness after `pattern` ended with an arrival by the outer door."""
        out_count, in_count = self.outcome_counts.get(self.pattern, (0.0, 0.0))
        decay = min(1.0, MAX_OUTCOME_COUNT / (out_count + in_count + 1))
        counts = (decay * out_count + was_out, decay * in_count + (not was_out))
        self.outcome_counts[self.pattern] = counts
