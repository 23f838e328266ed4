"""A home's most recent weeks of sensor changes, indexed for finding daily patterns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.engine.decisions import Decision, Presence, ResidentState
from prompting.engine.engine import Engine
from prompting.engine.movement import (
    MAX_ON_DURATION,
    SENSOR_HOLD,
    MovementEvidence,
    is_movement,
    list_movement_sensors,
)
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.formatting import DAY, MINUTE, _
from prompting.home import Home
from prompting.home.everyday import HAND_OPERATED_KINDS
from prompting.home.values import KeyPath

MAX_HISTORY_DAYS = 28
"""Older history describes somebody who may since have changed."""
APPLIANCE_KINDS = ("power", "burner", "water", "vibration")


class InferredSetting(NamedTuple):
    """One inferred entry for the home file, with a description of its evidence."""

    key_path: KeyPath
    value: Any
    evidence: str


class SensorChange(NamedTuple):
    """A sensor turned on or off."""

    time: float
    sensor: str
    active: bool


def merge_recent_logs(logs: Sequence[Log], home: Home) -> Log:
    """Merge the last `MAX_HISTORY_DAYS` days of `logs`, dropping duplicate events."""
    if undated := [log.name for log in logs if not log.has_dates]:
        raise PromptingError(
            _("{log} has no dates, so it cannot show what a day is like", log=undated[0])
        )
    rows: dict[tuple[float, str, str], None] = {}
    last = max((max(log.times, default=0.0) for log in logs), default=0.0)
    for log in logs:
        events = zip(log.times, log.sensors, log.values, strict=True)
        rows |= {row: None for row in events if row[0] > last - MAX_HISTORY_DAYS * DAY}
    known_rows = sorted((row for row in rows if row[1] in home.sensors), key=lambda row: row[0])
    if not known_rows:
        raise PromptingError(
            _(
                "the history has none of this home's sensors; "
                "`prompting init --from LOG` drafts a home file with those that it has"
            )
        )
    times, sensors, values = map(list, zip(*known_rows, strict=True))
    return Log("history", times, sensors, values, zone=home.zone)


class History:
    """The state changes of a home's sensors, and the subset that is movement."""

    def __init__(self, log: Log, home: Home) -> None:
        self.log, self.home = log, home
        self.start, self.end = log.times[0], log.times[-1]
        self.changes = _extract_changes(log, home)
        self.visits = Outings(np.empty(0), np.empty(0))
        """The intervals with a visitor, from which nothing may be learned. The caller sets it."""
        movement_ids = set(list_movement_sensors(home))
        moves = [
            change
            for change in self.changes
            if change.sensor in movement_ids
            and is_movement(home.sensors[change.sensor], change.active)
        ]
        moves = sorted([*moves, *self._infer_sustained_movement()], key=lambda move: move.time)
        self.times = np.array([move.time for move in moves])
        self.sensors = np.array([move.sensor for move in moves], dtype=str)
        self.active = np.array([move.active for move in moves], dtype=bool)
        rooms = {
            name: sensor.room for name, sensor in home.sensors.items() if sensor.kind == "motion"
        }
        self.motion = np.isin(self.sensors, list(rooms))
        self.rooms = np.array([rooms.get(move.sensor, "") for move in moves], dtype=str)

    def get_timestamp(self, day: date, seconds: float) -> float:
        """Return the timestamp at which the wall clock shows `seconds` after the start of `day`."""
        local_time = datetime.combine(day, time()) + timedelta(seconds=seconds)
        return local_time.replace(tzinfo=self.home.zone).timestamp()

    def get_date(self, timestamp: float) -> date:
        """Return the local date of `timestamp`."""
        return datetime.fromtimestamp(timestamp, self.home.zone).date()

    def get_time_of_day(self, timestamp: float, day: date | None = None) -> float:
        """Return the wall-clock seconds from the start of `day`, by default that of `timestamp`."""
        local_time = datetime.fromtimestamp(timestamp, self.home.zone).replace(tzinfo=None)
        return (local_time - datetime.combine(day or local_time.date(), time())).total_seconds()

    def get_slice(self, start: float, end: float) -> slice:
        """Return the slice of the movements from `start` up to `end`."""
        return slice(*np.searchsorted(self.times, [start, end]))

    @cached_property
    def days(self) -> list[date]:
        """The days with enough movement to be ordinary, which excludes trips and outages."""
        if self.motion.any():
            return self.select_active_days(self.times)
        sensors, kinds = self.home.sensors, (*HAND_OPERATED_KINDS, *APPLIANCE_KINDS)
        uses = [c.time for c in self.changes if c.active and sensors[c.sensor].kind in kinds]
        return self.select_active_days(np.array(uses), min_count=1.0)

    def select_active_days(self, times: NDArray[np.float64], min_count: float = 4.0) -> list[date]:
        """Return the days on which `times` fill enough quarter hours, `min_count` at least."""
        first, last = self.get_date(self.start), self.get_date(self.end)
        days = [first + timedelta(days=n) for n in range((last - first).days + 1)]
        edges = ([self.get_timestamp(day, 0), self.get_timestamp(day, DAY)] for day in days)
        spans = (slice(*np.searchsorted(times, day_edges)) for day_edges in edges)
        active_quarter_counts = np.array(
            [len(np.unique(times[span] // (15 * MINUTE))) for span in spans]
        )
        min_count = max(min_count, 0.4 * np.quantile(active_quarter_counts, 0.75))
        return [
            day
            for day, count in zip(days, active_quarter_counts, strict=True)
            if count >= min_count
        ]

    @cached_property
    def holds(self) -> dict[str, float]:
        """By motion sensor, the seconds for which it stays on after the last movement."""
        durations = defaultdict(list)
        for sensor, start, end in self._motion_cycles:
            durations[sensor].append(end - start)
        return {
            sensor: min(float(np.quantile(values, 0.05)), SENSOR_HOLD)
            for sensor, values in durations.items()
        }

    @cached_property
    def motion_instants(self) -> tuple[NDArray[np.float64], list[str]]:
        """The times and rooms of all motion, at least once a minute while a sensor detects it."""
        instants = []
        for sensor, start, end in self._motion_cycles:
            room = self.home.sensors[sensor].room or sensor
            instants.append((start, room))
            time = min(end - self.holds[sensor], start + MAX_ON_DURATION)
            while time > start + 1:
                instants.append((time, room))
                time -= MINUTE
        instants.sort()
        return np.array([time for time, _ in instants]), [room for _, room in instants]

    @cached_property
    def _motion_cycles(self) -> list[tuple[str, float, float]]:
        cycles, on_since = [], {}
        for timestamp, sensor, active in self.changes:
            if active and self.home.sensors[sensor].kind == "motion":
                on_since[sensor] = timestamp
            elif (on_time := on_since.pop(sensor, None)) is not None:
                cycles.append((sensor, on_time, timestamp))
        return cycles

    def replay_home(
        self, home: Home, start: float = -np.inf, end: float = np.inf
    ) -> list[Decision]:
        """Return the decisions of `home` from `start` to `end`, after a day of warm-up."""
        rows = slice(*np.searchsorted(self.log.times, [start - DAY, end]))
        part = Log("", self.log.times[rows], self.log.sensors[rows], self.log.values[rows])
        engine = Engine(home.model_copy(update={"mode": "live"}))
        decisions = [*play(engine, part), *engine.advance(min(end, self.end))]
        return [decision for decision in decisions if start <= decision.time < end]

    def _infer_sustained_movement(self) -> list[SensorChange]:
        """Return the movements implied by a motion sensor that stays on past its hold time."""
        movements, on_since = [], {}
        for timestamp, sensor, active in self.changes:
            if active and self.home.sensors[sensor].kind == "motion":
                on_since[sensor] = timestamp
            elif (on_time := on_since.pop(sensor, None)) is not None:
                evidence = MovementEvidence(moved_at=on_time, on_since={sensor: on_time})
                if (last_time := evidence.get_last_movement(timestamp)) > on_time:
                    times = np.arange(last_time, on_time, -MINUTE).tolist()
                    movements += [SensorChange(time, sensor, True) for time in times]
        return movements


@dataclass(frozen=True)
class Outings:
    """The intervals in which the engine estimates that the resident was out."""

    starts: NDArray[np.float64]
    ends: NDArray[np.float64]

    @classmethod
    def from_estimates(cls, estimates: Sequence[Presence], end_time: float) -> Outings:
        """Collect the outings of a replay that ended at `end_time`."""
        ends = [*(estimate.since for estimate in estimates[1:]), end_time]
        spans = [
            (b.since, end)
            for b, end in zip(estimates, ends, strict=False)
            if b.state == ResidentState.OUT
        ]
        return cls(*np.array(spans).reshape(-1, 2).T)

    def get_mask(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return a mask of the `times` that lie in an outing, its start included."""
        return np.asarray(
            np.searchsorted(self.starts, times, "right")
            > np.searchsorted(self.ends, times, "right")
        )

    def get_time_out(self, start: float, end: float) -> float:
        """Return the seconds spent out between `start` and `end`."""
        return float(np.sum(np.clip(self.ends, start, end) - np.clip(self.starts, start, end)))


def _extract_changes(log: Log, home: Home) -> list[SensorChange]:
    changes = []
    state: dict[str, bool] = {}
    states = {
        pair: home.sensors[pair[0]].is_active(pair[1])
        for pair in set(zip(log.sensors, log.values, strict=True))
        if pair[0] in home.sensors
    }
    momentary = {name for name, sensor in home.sensors.items() if sensor.is_momentary}
    for timestamp, sensor, value in zip(log.times, log.sensors, log.values, strict=True):
        active = states.get((sensor, value))
        if sensor in momentary:
            if active:
                changes += [
                    SensorChange(timestamp, sensor, True),
                    SensorChange(timestamp, sensor, False),
                ]
        elif active is not None and active is not state.get(sensor, False):
            state[sensor] = active
            changes.append(SensorChange(timestamp, sensor, active))
    return changes


def format_time_of_day(seconds: float) -> str:
    """Format a time of day for the home file, to the nearest five minutes."""
    hours, minutes = divmod(round(seconds / (5 * MINUTE)) * 5, 60)
    return f"{hours % 24:02}:{minutes:02}"


def format_window(start: float, end: float) -> str:
    """Format a window for the home file."""
    return f"{format_time_of_day(start)}-{format_time_of_day(end)}"


def format_yaml_duration(seconds: float, step: int = 5) -> str:
    """Format a duration for the home file, to the nearest `step` minutes."""
    hours, minutes = divmod(max(1, round(seconds / (step * MINUTE))) * step, 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if minutes else "")
