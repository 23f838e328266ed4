"""A log as the engine passes it to a model: sensor state changes, with the annotations."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from prompting.engine.engine import Engine
from prompting.engine.need import NeedTracker
from prompting.engine.play import play
from prompting.events import Log
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import FeatureVector
from prompting.home import Home
from prompting.training.folds import get_fold


class AnnotatedAttempt(NamedTuple):
    """An annotated attempt at a learned activity."""

    activity: str
    start: float
    end: float
    visits: list[tuple[float, int]]
    """Those of `tags` at which the step changes."""
    tags: list[tuple[float, int]]
    """The time and step index of each step annotation."""


class HistoryMark(NamedTuple):
    """An activity's start or end mark, which follows the first `change_count` sensor changes."""

    change_count: int
    time: float
    activity: str
    starts: bool


@dataclass(frozen=True)
class SensorHistory:
    """One log's sensor state changes, as the parallel lists `times`, `sensors` and `active`."""

    person: int
    start: float
    end: float
    times: list[float] = field(default_factory=list)
    sensors: list[int] = field(default_factory=list)
    active: list[bool] = field(default_factory=list)
    marks: list[HistoryMark] = field(default_factory=list)
    attempts: list[AnnotatedAttempt] = field(default_factory=list)

    @property
    def fold(self) -> int:
        """The fold in which this person is held out."""
        return get_fold(self.person)

    def iter_changes(self, start: int, stop: int) -> zip[tuple[float, int, bool]]:
        """Iterate over the time, sensor index and new state of the changes `start:stop`."""
        span = slice(start, stop)
        return zip(self.times[span], self.sensors[span], self.active[span], strict=True)

    def find_change_range(self, attempt: AnnotatedAttempt) -> tuple[int, int]:
        """Return the start and stop indices of the changes during `attempt`."""
        return bisect_left(self.times, attempt.start), bisect_right(self.times, attempt.end)

    def compute_initial_states(self, layout: FeatureLayout) -> list[FeatureVector]:
        """Return the state of every sensor at the start of each attempt."""
        sensor_states = np.zeros(len(layout.sensors), np.float32)
        initial_states, applied_count = [], 0
        for attempt in self.attempts:
            first_change, _ = self.find_change_range(attempt)
            span = slice(applied_count, first_change)
            sensor_states[self.sensors[span]] = self.active[span]  # a sensor's last change wins
            applied_count = first_change
            initial_states.append(sensor_states.copy())
        return initial_states


class _HistoryRecorder(NeedTracker):
    """An activity detector that only appends its input to `history`."""

    def __init__(self, layout: FeatureLayout, history: SensorHistory) -> None:
        self.activity = self.step = self.need = None
        self.due = math.inf
        self._sensor_indices = layout.sensor_indices
        self._history = history
        self._now = history.start

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        self._history.times.append(self._clamp_time(time))
        self._history.sensors.append(self._sensor_indices[sensor])
        self._history.active.append(active)

    @override
    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        change_count = len(self._history.times)
        mark = HistoryMark(change_count, self._clamp_time(time), activity, starts)
        self._history.marks.append(mark)

    @override
    def run_due_actions(self, now: float) -> None:
        """Do nothing: `due` is always infinite."""

    @override
    def reset_tracking(self) -> None:
        """Do nothing: logs are split at clock jumps, so only a mark's invalid time causes this."""

    def _clamp_time(self, time: float) -> float:
        """Return `time`, limited so that it never decreases or passes the end of the log."""
        self._now = min(max(time, self._now), self._history.end)
        return self._now


def record_history(log: Log, person: int, home: Home) -> SensorHistory:
    """Play `log` through an engine, so that training gets exactly the input of a live model."""
    layout = FeatureLayout.from_home(home)
    attempts = extract_attempts(log, layout)
    history = SensorHistory(person, min(log.times), max(log.times), attempts=attempts)
    engine = Engine(home, use_activity_marks=True, tracker=_HistoryRecorder(layout, history))
    for _ in play(engine, log, told=True):
        pass
    return history


def extract_attempts(log: Log, layout: FeatureLayout) -> list[AnnotatedAttempt]:
    """Return the attempts of `log` at learned activities, sorted by start."""
    attempts = []
    for attempt in log.attempts():
        steps = layout.steps.get(attempt.activity)
        if steps is None:
            continue
        tags: list[tuple[float, int]] = []
        visits: list[tuple[float, int]] = []
        time = attempt.start
        for tag_time, step in log.get_step_times(attempt):
            time = max(time, tag_time)  # as in the engine, time never decreases
            if step in steps:
                step_index = steps.index(step)
                tags.append((time, step_index))
                if not visits or visits[-1][1] != step_index:
                    visits.append((time, step_index))
        attempts.append(
            AnnotatedAttempt(attempt.activity, attempt.start, attempt.end, visits, tags)
        )
    return sorted(attempts, key=lambda attempt: attempt.start)


def compute_true_states(
    attempts: list[AnnotatedAttempt], layout: FeatureLayout, times: NDArray[np.float64]
) -> NDArray[np.intp]:
    """Return the annotated tracker state at each of the ascending `times`.

    Where `attempts` overlap, the one that started last applies.
    """
    states = np.zeros(len(times), np.intp)
    for attempt in attempts:
        first_state = layout.state_slices[attempt.activity].start
        stop = times.searchsorted(attempt.end, "right")
        for time, step_index in [(attempt.start, 0), *attempt.visits]:
            states[times.searchsorted(time) : stop] = first_state + step_index
    return states
