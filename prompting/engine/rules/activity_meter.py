"""Measures activity in a routine's area, for the engine and for `suggest` alike."""

from collections.abc import Collection
from dataclasses import dataclass, field

from prompting.engine.background import BackgroundFilter, BackgroundModel, BoutState
from prompting.engine.movement import MAX_ON_DURATION, is_movement
from prompting.engine.timestamps import UNSET_TIMESTAMP
from prompting.formatting import HOUR
from prompting.home import Sensor

MOVEMENT_SECONDS = 30.0
"""A movement counts for this long, unless another is observed outside the area first."""
USE_SECONDS = 30.0
"""One use of a door, item or button counts for this long."""
MAX_CHANCE_RATE = 0.05 / HOUR
"""Bouts in the area that the background produces at a lower rate show a person there."""


@dataclass(slots=True)
class ActivityMeter:
    """Converts sensor changes into seconds of activity in one area."""

    last_activity_at: float = UNSET_TIMESTAMP
    """The time of the latest activity in the area."""
    counted_until: float = UNSET_TIMESTAMP
    active_until: float = UNSET_TIMESTAMP
    on_until: dict[str, float] = field(default_factory=dict)
    bouts: BoutState = field(default_factory=BoutState)

    def add_change(
        self,
        time: float,
        name: str,
        sensor: Sensor,
        active: bool,
        area_sensors: Collection[str],
        hold: float = 0.0,
    ) -> float:
        """Return the seconds that a change adds. Movement outside `area_sensors` ends a stay.

        The first `hold` seconds for which a motion sensor is on do not count.
        """
        seconds, counted_until = 0.0, self.counted_until
        if time > counted_until:
            self.counted_until, until = time, self.active_until
            if time > until and self.on_until:
                until = max(until, *self.on_until.values())
            if until > counted_until:
                seconds = (time if time < until else until) - counted_until
        has_moved = active or is_movement(sensor, active)
        if name not in area_sensors:
            if has_moved:
                self.active_until = UNSET_TIMESTAMP
            return seconds
        if has_moved:
            self.last_activity_at, self.active_until = time, time + MOVEMENT_SECONDS
        if not active:
            if self.on_until.pop(name, None) is not None:
                self.last_activity_at = time
            return seconds
        if sensor.sends_off:
            if sensor.kind == "motion" and not self.on_until:
                self.counted_until = time + hold
            self.record_on(time, name, sensor)
        return seconds if sensor.kind == "motion" else seconds + USE_SECONDS

    def filter_change(
        self,
        time: float,
        name: str,
        sensor: Sensor,
        active: bool,
        hold: float,
        model: BackgroundModel,
    ) -> None:
        """Test a change in the area against the background `model`. Call it before `add_change`."""
        bout_filter = BackgroundFilter(model, self.bouts, MAX_CHANCE_RATE)
        if sensor.kind == "motion":
            on_at = self.on_until.get(name, time + MAX_ON_DURATION) - MAX_ON_DURATION
            end = max(on_at, time - hold)
            bout_filter.add_sustained_movement(on_at, end, hold, sensor.room or name)
        elif is_movement(sensor, active):
            bout_filter.add_hand_use(time)

    def has_person_since(self, time: float) -> bool:
        """Return whether `filter_change` has shown a person in the area since `time`."""
        return self.bouts.accepted_at >= time

    def record_on(self, time: float, name: str, sensor: Sensor) -> None:
        """Count the time for which `sensor` stays on, unless it can be left open."""
        if not (sensor.is_momentary or sensor.kind in ("door", "item")):
            self.on_until[name] = time + MAX_ON_DURATION

    @property
    def is_counting(self) -> bool:
        """Whether a stay is in progress. If not, a change outside the area has no effect."""
        return self.active_until > self.counted_until or bool(self.on_until)

    @property
    def activity_end(self) -> float:
        """The end of the latest activity, which is in the future while a sensor is on."""
        return max([self.last_activity_at, *self.on_until.values()])
