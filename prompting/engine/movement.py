"""Grades sensor changes as evidence of a person.

Sun, draughts and faults trigger motion sensors, so there are three grades:

| grade | evidence | is enough to |
|---|---|---|
| movement | any one firing | postpone a timer, or suppress a prompt |
| presence | a burst of firings in one room, or mobility | show that somebody is indoors |
| mobility | firings in two rooms, a burst in a new one, or use by hand | show that they can walk |

Only the last two clear a condition. In a home with a pet, `background.py` first decides which
firings count at all, and when they show mobility.
"""

from bisect import bisect
from dataclasses import dataclass, field
from typing import Self

from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import MINUTE
from prompting.home import Home, Sensor
from prompting.home.everyday import HAND_OPERATED_KINDS

SENSOR_HOLD = 5 * MINUTE
"""A motion sensor may stay on for this long after the last movement."""
MAX_ON_DURATION = 30 * MINUTE
"""A sensor that stays on for longer may be stuck, or may detect someone who is lying still."""
SEQUENCE_WINDOW = 5 * MINUTE
"""Firings within this time corroborate each other."""
BURST_SIZE, BURST_WINDOW = 3, 100.0
MAX_RUN_FOR_BURST = 30 * MINUTE
"""A room that has fired without a pause for longer may have a faulty sensor."""
CONFIRMATION_INTERVAL = 30.0
"""Mobility is evaluated at most this often, for speed."""


def list_movement_sensors(home: Home) -> list[str]:
    """Return the ids of the sensors that show that somebody is there."""
    kinds, doors = ("motion", *HAND_OPERATED_KINDS), home.presence.outer_doors
    return [
        name
        for name, sensor in home.sensors.items()
        if (sensor.kind in kinds or name in doors) and not sensor.is_sos
    ]


def is_movement(sensor: Sensor, active: bool) -> bool:
    """Return whether a change of `sensor` to `active` is a person's doing, not a timeout."""
    return active or not (sensor.kind == "motion" or sensor.is_momentary)


@dataclass(frozen=True, slots=True)
class MovementSensor:
    """What the estimate needs to know of one sensor, computed once."""

    name: str
    room: str
    area: str
    """Its room or, if it has none, its id."""
    is_motion: bool
    is_momentary: bool
    is_outer_door: bool
    is_in_bedroom: bool
    """It is a motion sensor in the bedroom."""

    @classmethod
    def from_home(cls, home: Home, name: str) -> Self:
        """Describe the sensor `name` of `home`."""
        sensor, settings = home.sensors[name], home.presence
        room, is_motion = sensor.room, sensor.kind == "motion"
        is_outer_door = name in settings.outer_doors
        is_in_bedroom = is_motion and bool(room) and room == settings.bedroom
        return cls(
            name, room, room or name, is_motion, sensor.is_momentary, is_outer_door, is_in_bedroom
        )


@dataclass(slots=True)
class FiringRun:
    """One room's firings since it last paused for `SEQUENCE_WINDOW`."""

    started_at: Timestamp
    times: list[Timestamp]
    """The latest `BURST_SIZE`."""
    is_room_change: bool = False
    """It began in another room than that of the last firing, and of the last confirmation."""


@dataclass(slots=True)
class MovementEvidence:
    """The latest time of each grade of evidence."""

    moved_at: Timestamp = UNSET_TIMESTAMP
    presence_at: Timestamp = UNSET_TIMESTAMP
    mobility_at: Timestamp = UNSET_TIMESTAMP
    last_room: str = ""
    confirmed_room: str = ""
    runs: dict[str, FiringRun] = field(default_factory=dict)
    """By room, or by sensor id for a sensor with no room."""
    on_since: dict[str, Timestamp] = field(default_factory=dict)
    """The motion sensors that are on."""

    def add_run_firing(self, time: float, room: str) -> FiringRun:
        """Add a firing to the run of `room`, without grading it, and return that run."""
        run = self.runs.get(room)
        if run is None or time - run.times[-1] > SEQUENCE_WINDOW:
            is_room_change = room not in (self.last_room, self.confirmed_room)
            run = self.runs[room] = FiringRun(time, [time], is_room_change)
        else:
            run.times.append(time)
            if len(run.times) > BURST_SIZE:
                del run.times[0]
        self.last_room = room
        return run

    def add_firing(self, time: float, room: str, valid_after: float) -> None:
        """Grade the firing of a motion sensor in `room`, with the firings after `valid_after`."""
        run = self.add_run_firing(time, room)
        if time - self.mobility_at < CONFIRMATION_INTERVAL:
            return
        is_burst = (
            len(run.times) == BURST_SIZE
            and run.times[0] > max(time - BURST_WINDOW, valid_after)
            and time - run.started_at <= MAX_RUN_FOR_BURST
        )
        has_changed_room = is_burst and run.is_room_change and room != self.confirmed_room
        if has_changed_room or self._has_room_sequence(max(time - SEQUENCE_WINDOW, valid_after)):
            self.confirm_mobility(time)
            self.confirmed_room = room
        elif is_burst:
            self.presence_at, self.confirmed_room = time, room

    def confirm_mobility(self, time: float) -> None:
        """Record the strongest grade of evidence at `time`."""
        self.presence_at = self.mobility_at = time

    def get_last_movement(self, now: float) -> float:
        """Return the latest known movement. A sensor that outlasts its hold time shows some."""
        if not self.on_since or now - SENSOR_HOLD <= self.moved_at:
            return self.moved_at
        return max(
            self.moved_at, min(now - SENSOR_HOLD, max(self.on_since.values()) + MAX_ON_DURATION)
        )

    def _has_room_sequence(self, since: float) -> bool:
        """Neither two stray firings, nor one beside a chattering sensor, pass this test."""
        firing_count = repeating_room_count = new_room_count = 0
        for run in self.runs.values():
            if run.times[-1] > since:
                count = len(run.times) - bisect(run.times, since)
                firing_count += count
                repeating_room_count += count >= 2
                new_room_count += run.started_at > since - SEQUENCE_WINDOW
        return repeating_room_count >= 2 or (new_room_count >= 2 and firing_count >= 3)
