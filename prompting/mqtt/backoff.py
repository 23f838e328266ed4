"""Exponential backoff between attempts to reconnect or to resend."""

import random
from dataclasses import dataclass, field

_MAX_EXPONENT = 32


@dataclass
class Backoff:
    """Delays in seconds that double from `initial_delay` up to `max_delay`.

    Each is lengthened by a random fraction of up to `jitter`, so that many clients of one server
    do not retry together.
    """

    initial_delay: float
    max_delay: float
    jitter: float = 0.0
    failure_count: int = field(default=0, init=False)

    def get_next_delay(self) -> float:
        """Count one failure, and return the delay before the next attempt."""
        delay = self.initial_delay * 2.0 ** min(self.failure_count, _MAX_EXPONENT)
        self.failure_count += 1
        return min(delay, self.max_delay) * random.uniform(1, 1 + self.jitter)

    def reset(self) -> None:
        """Restart from `initial_delay`, after a success."""
        self.failure_count = 0
