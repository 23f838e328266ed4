"""Finds a taught activity's `pattern` in the sensor activations up to the current time."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from prompting.engine.state import HomeState
from prompting.formatting import MINUTE
from prompting.home import Home
from prompting.home.pattern import MIN_MATCHED_LANDMARKS, Pattern

MAX_ACTIVATION_COUNT = 60
RIVAL_MARGIN = MINUTE
"""Another activity's start step this long before a match attributes the match to that activity."""
_TOLERANCE = 1e-9


@dataclass(slots=True)
class Match:
    """The landmarks that were found in order, with the times of the first and the last."""

    started_at: float
    ended_at: float
    landmarks: list[str]


@dataclass(slots=True)
class PatternState:
    """An outage or a clock jump discards it."""

    activations: list[tuple[float, str]] = field(default_factory=list)
    """The recent landmark activations, oldest first."""
    pending_match: Match | None = None
    """A match that is confirmed unless the resident moves on within `Pattern.stays`."""


class PatternMatcher:
    """Aligns activations with the stages of one pattern. Its state is passed in.

    A landmark's weight is the square of its frequency, so that one which some attempts lacked
    counts for little.
    """

    def __init__(self, activity_id: str, pattern: Pattern, home: Home, shared: HomeState) -> None:
        self.id, self.pattern, self.home, self.shared = activity_id, pattern, home, shared
        self.activity = activity = home.activities[activity_id]
        self.weights = {name: share**2 for stage in pattern.stages for name, share in stage.items()}
        self.motion_sensors = {n for n, sensor in home.sensors.items() if sensor.kind == "motion"}
        self.landmark_by_sensor = {name: name for name in self.weights}
        """The objects of one step, such as two taps, stand for the same landmark."""
        self.required_landmarks: set[str] = set()
        for step in activity.steps:
            objects = [name for name in step.evidence if name not in self.motion_sensors]
            landmarks = [name for name in objects if name in self.weights and step.state == "on"]
            if landmarks and step.needs == "any":
                self.landmark_by_sensor = (
                    dict.fromkeys(objects, landmarks[0]) | self.landmark_by_sensor
                )
            if not step.optional:
                self.required_landmarks.update(landmarks)
        evidence = (name for step in activity.steps for name in step.evidence)
        self.own_sensors = {*self.weights, *pattern.also, *pattern.ends_at, *evidence}

    def record_activation(self, state: PatternState, time: float, sensor: str) -> None:
        """Update `state` for `sensor` turning on at `time`."""
        pattern = self.pattern
        is_passing = sensor in self.motion_sensors and sensor not in pattern.ends_at
        if is_passing:
            state.pending_match = None
            if sensor not in self.own_sensors:
                state.activations.clear()
        if (landmark := self.landmark_by_sensor.get(sensor)) is None:
            return
        activations = [
            (at, name)
            for at, name in state.activations
            if at >= time - pattern.within and name in self.weights  # the file may have changed
        ]
        # Pacing between two sensors must not push the earlier landmarks out of the buffer.
        recent = [name for _, name in activations[-3:]]
        if recent[-1:] == [landmark]:
            del activations[-1]
        elif len(recent) == 3 and recent[0] == recent[2] and recent[1] == landmark:
            del activations[-3:-1]
        state.activations = [*activations[1 - MAX_ACTIVATION_COUNT :], (time, landmark)]
        if is_passing or not self._is_sufficient({name for _, name in state.activations}):
            return
        match = self._align_stages(state.activations)
        if self._is_sufficient(match.landmarks):
            if state.pending_match:
                match.ended_at = state.pending_match.ended_at
            state.pending_match = match

    def get_confirmation_time(self, state: PatternState) -> float:
        """Return when the pending match is confirmed, or infinity if there is none."""
        match = state.pending_match
        return match.ended_at + self.pattern.stays if match else math.inf

    def is_acceptable(self, state: PatternState, match: Match) -> bool:
        """Return whether `match` has a valid context, and no other activity explains it as well."""
        return (
            self._is_sufficient(match.landmarks)  # the file may have changed since it was found
            and self._has_valid_context(match)
            and not self._has_rival_start(match)
            and not self._is_within_rival(match)
            and not any(rival._can_explain(state, match, self) for rival in self._rivals)
        )

    def has_predecessor(self, match: Match) -> bool:
        """Return whether the activity `Pattern.follows` was observed shortly before `match`."""
        observed_at = self.shared.activity_times.get(self.pattern.follows or "", -math.inf)
        return match.started_at <= observed_at + self.pattern.follows_within

    def _compute_coverage(self, landmarks: Collection[str], excused_weight: float = 0) -> float:
        total = sum(self.weights.values()) - excused_weight
        return sum(self.weights.get(name, 0) for name in landmarks) / total if total > 0 else 0

    def _is_sufficient(self, landmarks: Collection[str]) -> bool:
        """Return whether `landmarks` reach `Pattern.match`, with one required step excused."""
        if len(landmarks) < MIN_MATCHED_LANDMARKS:
            return False
        missed = self.required_landmarks.difference(landmarks)
        excused_weight = max((self.weights[name] for name in missed), default=0)
        return self._compute_coverage(landmarks, excused_weight) >= self.pattern.match - _TOLERANCE

    def _align_stages(self, activations: list[tuple[float, str]]) -> Match:
        """Cut `activations` into one segment for each stage, maximizing the weight that matches.

        Of equal alignments, the one that starts latest is returned.
        """
        # best[n] aligns the stages so far with the first n activations.
        best: list[tuple[float, float, tuple[str, ...]]] = [(0, math.inf, ())]
        best *= len(activations) + 1
        for stage in self.pattern.stages:
            previous, best = best, best[:1]
            last_indices: dict[str, int] = {}
            for index, (_, landmark) in enumerate(activations):
                candidate = max(best[-1], previous[index + 1])
                if landmark in stage:
                    last_indices.pop(landmark, None)
                    last_indices[landmark] = index
                    gain, names = 0.0, list[str]()
                    for name, first_index in reversed(last_indices.items()):
                        gain += self.weights[name]
                        names.append(name)
                        weight, start, earlier = previous[first_index]
                        start = min(start, activations[first_index][0])
                        extended = (round(weight + gain, 6), start, (*earlier, *names))
                        candidate = max(candidate, extended)
                best.append(candidate)
        _, start, landmarks = best[-1]
        return Match(start, activations[-1][0], list(landmarks))

    def _has_valid_context(self, match: Match) -> bool:
        pattern, start, time = self.pattern, self.activity.start, match.started_at
        if pattern.hours and time < pattern.hours.get_next_occurrence(time, self.home.zone)[0]:
            return False
        if start and not start.is_recognizable_at(time, self.home.zone):
            return False
        if not self.motion_sensors.issuperset(match.landmarks):
            return True
        # People and pets walk the same route for many reasons.
        if self.home.pets:
            return False
        return pattern.motion_alone or self.has_predecessor(match)

    def _has_rival_start(self, match: Match) -> bool:
        since = match.started_at - RIVAL_MARGIN
        return any(self.shared.sensors[name].activated_at >= since for name in self._rival_triggers)

    def _is_within_rival(self, match: Match) -> bool:
        """Return whether an activity that still has a hazard on uses all the objects of `match`."""
        objects = set(match.landmarks) - self.motion_sensors
        for activity_id in self.shared.current_steps.keys() - {self.id}:
            steps = rival.steps if (rival := self.home.activities.get(activity_id)) else []
            hazards = (n for s in steps if s.hazard and s.state == "off" for n in s.evidence)
            is_running = any(self.shared.sensors[name].active for name in hazards)
            if is_running and objects <= {name for step in steps for name in step.evidence}:
                return True
        return False

    def _can_explain(self, state: PatternState, match: Match, other: PatternMatcher) -> bool:
        """Return whether this pattern covers `other`'s `match`, and ranks at least as high."""
        since = match.started_at - RIVAL_MARGIN
        # `state` holds only the landmarks of `other`; the rest have their latest activation.
        latest = [
            (self.shared.sensors[name].activated_at, name) for name in self.landmark_by_sensor
        ]
        activations = [
            (time, self.landmark_by_sensor[name])
            for time, name in sorted({*state.activations, *latest})
            if time >= since and name in self.landmark_by_sensor
        ]
        if not activations:
            return False
        own_match = self._align_stages(activations)
        explained = [
            n for n in match.landmarks if self.landmark_by_sensor.get(n) in own_match.landmarks
        ]
        coverage = other._compute_coverage(match.landmarks)
        return (
            other._compute_coverage(explained) >= other.pattern.match * coverage
            and self._get_rank(own_match) >= other._get_rank(match)
            and self._is_sufficient(own_match.landmarks)
            and self._has_valid_context(own_match)
        )

    def _get_rank(self, match: Match) -> tuple[int, bool, float]:
        object_count = len(set(match.landmarks) - self.motion_sensors)
        coverage = round(self._compute_coverage(match.landmarks), 6)
        return object_count, self.has_predecessor(match), coverage

    @cached_property
    def _rivals(self) -> list[PatternMatcher]:
        return [
            PatternMatcher(activity_id, activity.pattern, self.home, self.shared)
            for activity_id, activity in self.home.activities.items()
            if activity.pattern and activity.pattern.stages and activity_id != self.id
        ]

    @cached_property
    def _rival_triggers(self) -> set[str]:
        """The objects that start other activities, and that no attempt at this one used."""
        triggers = {
            name
            for activity in self.home.activities.values()
            for step in activity.steps
            if step.starts
            for name in step.evidence
        }
        return triggers - self.own_sensors - self.motion_sensors
