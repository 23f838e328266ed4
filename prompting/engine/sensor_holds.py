"""Learns how long each motion sensor stays on after the last movement."""

from dataclasses import dataclass, field

from prompting.engine.movement import MAX_ON_DURATION, SENSOR_HOLD
from prompting.engine.timestamps import Timestamp

HOLD_GROWTH, HOLD_DECAY = 1.005, 0.7
"""One cycle changes the estimate by at most these factors, so it tracks a low quantile."""
MIN_HOLD = 1.0


@dataclass(slots=True)
class SensorHolds:
    """A sensor that stays on for longer than its hold time has detected further movement."""

    on_since: dict[str, Timestamp] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)

    def add_off(self, time: float, name: str) -> tuple[float, float] | None:
        """Return the first and the last movement of the cycle that ends, if its ON is known."""
        if (on_at := self.on_since.pop(name, None)) is None:
            return None
        duration, hold = time - on_at, self.seconds.get(name)
        if hold is None:
            hold = min(duration, SENSOR_HOLD)
        elif duration > hold:
            hold = min(duration, hold * HOLD_GROWTH, SENSOR_HOLD)
        else:
            hold = max(duration, hold * HOLD_DECAY)
        self.seconds[name] = hold = max(hold, MIN_HOLD)
        return on_at, max(on_at, min(time - hold, on_at + MAX_ON_DURATION))
