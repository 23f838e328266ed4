"""Derives limits from a resident's own days, for `suggest` and for adaptation.

An adapted limit stays close to the configured one, so that a decline is not learned as normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from prompting.formatting import HOUR, MINUTE

MIN_HISTORY_DAYS, MAX_HISTORY_DAYS = 14, 28
MAX_DURATION_FACTOR = 4 / 3
"""A duration adapts by up to this factor."""
MAX_TIME_OFFSET = HOUR
"""A time of day adapts by up to this many seconds."""
MIN_STILLNESS_LIMIT, STILLNESS_MARGIN, PET_MARGIN = 140 * MINUTE, 30 * MINUTE, 15 * MINUTE
ROUTINE_FRACTION, COARSE_ROUTINE_FRACTION = 0.7, 0.6
"""The share of a usual day's activity that completes a routine, without and with a hold time."""


def compute_quantile(values: Sequence[float], fraction: float) -> float:
    """Return the quantile `fraction` of `values`, by linear interpolation."""
    ordered = sorted(values)
    below, part = divmod(fraction * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + part * (high - low)


def estimate_stillness_limit(daily_maxima: Sequence[float], has_pet: bool = False) -> float:
    """Return a stillness timeout that is robust to two outlying days in ten.

    With a pet, some of the resident's movement is discarded by chance, so the margin is larger.
    """
    limit = max(MIN_STILLNESS_LIMIT, 1.25 * compute_quantile(daily_maxima, 0.8) + STILLNESS_MARGIN)
    return limit + (PET_MARGIN if has_pet else 0.0)


def estimate_rising_deadline(rising_times: Sequence[float]) -> float:
    """Return the rising deadline, on the same scale as `rising_times`."""
    return compute_quantile(rising_times, 0.9) + 2 * HOUR


def estimate_routine_deadline(completion_times: Sequence[float], hold: float = 0.0) -> float:
    """Return a routine's deadline, on the same scale as `completion_times`.

    Sensors with a `hold` time measure coarsely, so the margin is larger.
    """
    return compute_quantile(completion_times, 0.9) + (12 if hold else 5) * MINUTE


def estimate_routine_seconds(daily_seconds: Sequence[float], hold: float = 0.0) -> float:
    """Return the seconds of activity that complete a routine, given each day's total."""
    return (COARSE_ROUTINE_FRACTION if hold else ROUTINE_FRACTION) * median(daily_seconds)


@dataclass(slots=True)
class DailyHistory:
    """One measure for each ordinary day of the last weeks."""

    values: list[float] = field(default_factory=list)

    @property
    def is_sufficient(self) -> bool:
        """Whether there are enough values to adapt to."""
        return len(self.values) >= MIN_HISTORY_DAYS

    def add_value(self, value: float) -> None:
        """Append one day's `value`."""
        self.values = [*self.values[1 - MAX_HISTORY_DAYS :], value]


def clamp_value(value: float, low: float, high: float) -> float:
    """Return `value`, clamped to the range from `low` to `high`."""
    return min(max(value, low), high)
