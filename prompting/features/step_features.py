"""Temporal, spatial and contextual features of the current step.

Training, replay and the daemon all compute them with `StepFeatures`.
"""

import math
from bisect import bisect
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from prompting.features.expressions import Evaluator, compile_expressions
from prompting.features.layout import SENSOR_KINDS, FeatureLayout
from prompting.features.sensor_traces import FeatureVector

MAX_FEATURE_VALUE = 9999.0
"""Features are clipped to this, so it is also the time since an event that has not occurred."""
PHASE_BOUNDARIES = (15.0, 45.0, 120.0)
"""Seconds into an activity that separate its phases. Each has a distribution of locations."""
ANOMALOUS_SURPRISE = 2.5
"""A location surprise above this means that people spend under 8% of their time there."""

# Feature names are the documented columns of `prompting features`.
CATEGORICAL_FEATURES = (
    "activity", "step", "previous_step", "room", "previous_room", "place", "place_before",
)  # fmt: skip
ACTIVITY_COLUMN = CATEGORICAL_FEATURES.index("activity")
STEP_COLUMN = CATEGORICAL_FEATURES.index("step")

_EVENT_WINDOWS = (10.0, 30.0, 60.0)
_MAX_RECENT_ACTIVATIONS = 200
_MAX_PACE_ATTEMPTS = 8
_SURPRISE_TIME_CONSTANT = 15.0
_OBJECT_KIND_INDICES = frozenset(
    SENSOR_KINDS.index(kind) for kind in ("door", "item", "water", "burner", "vibration")
)

_SCALAR_FEATURES = (
    *CATEGORICAL_FEATURES,
    "steps_done", "steps_skipped", "steps_repeated", "step_visits",
    "time_in_activity", "time_in_step", "time_in_previous_step", "time_since_new_step",
    "time_since_event", "time_since_activation", "time_since_handling", "time_since_new_sensor",
    "activity_pace", "step_pace", "stay_pace", "person_pace",
    "time_in_room", "time_at_place", "time_at_place_before", "turns_back",
    "place_surprise", "recent_surprise", "time_astray", "odd_sensors", "missing_sensors",
    *(f"events_last_{seconds:.0f}s" for seconds in _EVENT_WINDOWS),
)  # fmt: skip


def get_feature_names(layout: FeatureLayout) -> list[str]:
    """Return the name of each value in `StepFeatures.get_vector`."""
    return [*_list_builtin_features(layout), *layout.extra_features]


def compile_extra_features(
    layout: FeatureLayout, expressions: Mapping[str, str]
) -> tuple[Evaluator, ...]:
    """Return an evaluator for each of `expressions`, or raise `PromptingError`."""
    return compile_expressions(expressions, _list_builtin_features(layout))


def _list_builtin_features(layout: FeatureLayout) -> list[str]:
    interval_features = [
        "events",
        "distinct_sensors",
        "room_changes",
        "longest_silence",
        *(f"{kind}_events" for kind in SENSOR_KINDS),
        *(f"events_in_{room}" for room in layout.rooms),
        *(f"dwell_in_{room}" for room in layout.rooms),
    ]
    sensor_features = ("count", "time_since_last", "time_since_first", "is_on")
    return [
        *_SCALAR_FEATURES,
        *(f"{interval}_{name}" for interval in ("activity", "step") for name in interval_features),
        *(f"{name}:{sensor}" for name in sensor_features for sensor in layout.sensors),
    ]


@dataclass(frozen=True)
class ActivityStats:
    """One activity's baseline, from the training attempts. Each alias is a model file key."""

    median_seconds: Annotated[float, Field(alias="seconds")]
    step_seconds: Annotated[list[float], Field(alias="step_seconds")]
    """The median duration of each step."""
    dwell_seconds: Annotated[list[float], Field(alias="stay_seconds")]
    """The median dwell time at each location."""
    location_surprise: Annotated[list[list[float]], Field(alias="place_surprise")]
    """By phase and location: the negative log of the fraction of time spent there."""
    sensor_usage: Annotated[list[float], Field(alias="sensor_share")]
    """For each sensor, the fraction of attempts that activate it."""


class _IntervalCounts:
    """Activation counts and dwell times since `start`."""

    def __init__(self, layout: FeatureLayout, start: float) -> None:
        self.start = self._dwell_counted_until = self._last_activation_at = start
        self.room_change_count = 0
        self._sensor_indices: set[int] = set()
        self._longest_gap = 0.0
        self._counts_by_kind = [0] * len(SENSOR_KINDS)
        # The last entry is for sensors with no room.
        self._counts_by_room = [0] * (len(layout.rooms) + 1)
        self._dwell_by_room = [0.0] * (len(layout.rooms) + 1)

    def add_activation(self, time: float, sensor_index: int, kind: int, room: int) -> None:
        self._sensor_indices.add(sensor_index)
        self._counts_by_kind[kind] += 1
        self._counts_by_room[room] += 1
        self._longest_gap = max(self._longest_gap, time - self._last_activation_at)
        self._last_activation_at = time

    def end_dwell(self, time: float, room: int) -> None:
        self._dwell_by_room[room] += time - self._dwell_counted_until
        self._dwell_counted_until = time

    def get_values(self, now: float, current_room: int) -> list[float]:
        dwell_by_room = self._dwell_by_room.copy()
        dwell_by_room[current_room] += now - self._dwell_counted_until
        return [
            sum(self._counts_by_kind),
            len(self._sensor_indices),
            self.room_change_count,
            self._longest_gap,
            *self._counts_by_kind,
            *self._counts_by_room[:-1],
            *dwell_by_room[:-1],
        ]


class StepFeatures:
    """The running feature state of one attempt at `activity`. `get_vector` does not change it.

    `sensor_states` gives the sensors that are active at `start`, and `person_pace` is the
    `PersonPace.value` of the person's earlier attempts.
    """

    def __init__(
        self,
        layout: FeatureLayout,
        activity: str,
        baseline: ActivityStats,
        start: float,
        sensor_states: FeatureVector,
        person_pace: float,
    ) -> None:
        self.layout, self.baseline, self.start = layout, baseline, start
        self._activity_index = layout.activities.index(activity)
        self._person_pace = person_pace
        expressions = layout.extra_features
        self._extra_features = compile_extra_features(layout, expressions) if expressions else ()
        self._activity_counts = _IntervalCounts(layout, start)
        self._step_counts = _IntervalCounts(layout, start)

        self.step_index = self._previous_step_index = 0
        self._visit_counts = [0] * len(layout.steps[activity])
        self._previous_step_seconds = 0.0
        self._new_step_at = start

        self.location = self._previous_location = layout.unknown_location
        self._room = self._previous_room = len(layout.rooms)
        self.arrived_at = self._entered_room_at = self._typical_location_at = start
        self._previous_dwell_seconds = self._smoothed_surprise = 0.0
        self._reversal_count = 0

        self._event_at = self._activation_at = self._object_use_at = self._new_sensor_at = start
        self._recent_activations: deque[float] = deque(maxlen=_MAX_RECENT_ACTIVATIONS)
        self._rare_sensor_score = 0.0
        self._missing_sensor_score = sum(usage**2 for usage in baseline.sensor_usage)
        self._activation_counts = np.zeros_like(sensor_states)
        self._sensor_states = sensor_states.copy()
        self._activation_times = np.full((2, len(sensor_states)), -math.inf)
        """Row 0 is each sensor's last activation, and row 1 its first."""

    @property
    def step_start(self) -> float:
        """The time at which the current step began."""
        return self._step_counts.start

    def handle_event(self, time: float, sensor_index: int, active: bool) -> None:
        """Record that a sensor changed state at `time`."""
        self._event_at = time
        self._sensor_states[sensor_index] = active
        if not active:
            return
        kind, room = self.layout.kind_indices[sensor_index], self.layout.room_indices[sensor_index]
        self._activation_at = self._activation_times[0, sensor_index] = time
        self._recent_activations.append(time)
        self._activity_counts.add_activation(time, sensor_index, kind, room)
        self._step_counts.add_activation(time, sensor_index, kind, room)
        if not self._activation_counts[sensor_index]:
            self._new_sensor_at = self._activation_times[1, sensor_index] = time
            usage = self.baseline.sensor_usage[sensor_index]
            self._rare_sensor_score -= math.log(usage + 0.01)
            self._missing_sensor_score -= usage**2
        self._activation_counts[sensor_index] += 1
        if kind in _OBJECT_KIND_INDICES:
            self._object_use_at = time
        elif self.layout.is_motion_sensor[sensor_index] and sensor_index != self.location:
            self._set_location(time, sensor_index, room)

    def set_step(self, time: float, step_index: int) -> None:
        """Set the current step to `step_index`, an index into the activity's `layout.steps`."""
        if step_index == self.step_index:
            return
        self._previous_step_index, self.step_index = self.step_index, step_index
        self._previous_step_seconds = time - self.step_start
        self._step_counts = _IntervalCounts(self.layout, time)
        if not self._visit_counts[step_index]:
            self._new_step_at = time
        self._visit_counts[step_index] += 1

    def get_location_surprise(self, now: float) -> float:
        """Return the negative log frequency of the current location in the phase at `now`."""
        phase = bisect(PHASE_BOUNDARIES, now - self.start)
        return self.baseline.location_surprise[phase][self.location]

    def get_vector(self, now: float) -> FeatureVector:
        """Return the features as of `now`, in the order of `get_feature_names`."""
        baseline, activations = self.baseline, self._recent_activations
        visit_counts = self._visit_counts[1:]  # without NO_STEP
        visited_count = len(visit_counts) - visit_counts.count(0)
        activity_seconds = now - self.start
        step_seconds = now - self.step_start
        dwell_seconds = now - self.arrived_at
        surprise = self.get_location_surprise(now)
        scalars = [
            self._activity_index,
            self.step_index,
            self._previous_step_index,
            self._room,
            self._previous_room,
            self.location,
            self._previous_location,
            visited_count,
            self._visit_counts[1 : self.step_index].count(0),  # steps_skipped
            sum(visit_counts) - visited_count,  # steps_repeated
            self._visit_counts[self.step_index],
            activity_seconds,
            step_seconds,
            self._previous_step_seconds,
            now - self._new_step_at,
            now - self._event_at,
            now - self._activation_at,
            now - self._object_use_at,
            now - self._new_sensor_at,
            activity_seconds / baseline.median_seconds,
            step_seconds / baseline.step_seconds[self.step_index],
            dwell_seconds / baseline.dwell_seconds[self.location],
            self._person_pace,
            now - self._entered_room_at,
            dwell_seconds,
            self._previous_dwell_seconds,
            self._reversal_count,
            surprise,
            self._get_smoothed_surprise(now),
            now - self._typical_location_at if surprise > ANOMALOUS_SURPRISE else 0.0,
            self._rare_sensor_score,
            self._missing_sensor_score,
            *(len(activations) - bisect(activations, now - window) for window in _EVENT_WINDOWS),
            *self._activity_counts.get_values(now, self._room),
            *self._step_counts.get_values(now, self._room),
        ]
        activation_ages = (now - self._activation_times).ravel()
        vector = np.concatenate(
            [scalars, self._activation_counts, activation_ages, self._sensor_states],
            dtype=np.float32,
        )
        np.minimum(vector, MAX_FEATURE_VALUE, out=vector)
        return self._append_extra_features(vector) if self._extra_features else vector

    def _append_extra_features(self, vector: FeatureVector) -> FeatureVector:
        values = vector.tolist()
        for evaluate in self._extra_features:
            value = evaluate(values)
            clipped_value = min(max(value, -MAX_FEATURE_VALUE), MAX_FEATURE_VALUE)
            values.append(0.0 if math.isnan(value) else clipped_value)
        return np.array(values, np.float32)

    def _get_smoothed_surprise(self, now: float) -> float:
        decay = math.exp((self.arrived_at - now) / _SURPRISE_TIME_CONSTANT)
        return decay * self._smoothed_surprise + (1 - decay) * self.get_location_surprise(now)

    def _set_location(self, time: float, location: int, room: int) -> None:
        self._smoothed_surprise = self._get_smoothed_surprise(time)
        if self.get_location_surprise(time) <= ANOMALOUS_SURPRISE:
            self._typical_location_at = time
        if location == self._previous_location:
            self._reversal_count += 1
        self._previous_dwell_seconds = time - self.arrived_at
        self._previous_location, self.location = self.location, location
        self.arrived_at = time
        if room == self._room:
            return
        for counts in (self._activity_counts, self._step_counts):
            counts.end_dwell(time, self._room)
            if self._previous_location != self.layout.unknown_location:
                counts.room_change_count += 1
        self._previous_room, self._room = self._room, room
        self._entered_room_at = time


class PersonPace:
    """The mean of log(duration / median duration) over a person's latest attempts."""

    def __init__(self) -> None:
        self._log_ratios: deque[float] = deque(maxlen=_MAX_PACE_ATTEMPTS)

    def add_attempt(self, seconds: float, baseline: ActivityStats) -> None:
        """Record a completed attempt that took `seconds`."""
        self._log_ratios.append(math.log(max(seconds, 1.0) / baseline.median_seconds))

    @property
    def value(self) -> float:
        """The mean; 0 until an attempt has been completed."""
        return sum(self._log_ratios) / len(self._log_ratios) if self._log_ratios else 0.0
