"""Track the current learned activity and step, and maintain the step's features."""

import math
from collections import deque
from collections.abc import Collection
from datetime import tzinfo
from typing import override

from prompting.classifier.tracker import Probabilities, TrackerModel
from prompting.engine.need import Need, NeedTracker
from prompting.features.sensor_traces import CONVERGENCE_SECONDS, TICK, SensorTraces, get_next_tick
from prompting.features.step_features import PersonPace, StepFeatures

START_PROBABILITY, END_PROBABILITY = 0.4, 0.1
"""Hysteresis: an activity starts above the first and ends below the second. In between it is
tracked, but gets no prompt."""
RECOGNITION_LAG = 15.0
"""A recognised activity is backdated by this many seconds, and receives their events."""
MIN_EVENT_UPDATE_INTERVAL = 1.0
"""An activation triggers an update between ticks, but at most once in this many seconds."""
IDLE_TICK = 60 * TICK
"""The update interval once the traces have converged."""
MARK_TIMEOUT_FACTOR, MIN_MARK_TIMEOUT = 5.0, 1200.0
"""A start mark with no end expires after this many median durations, or this many seconds."""
DUPLICATE_MARK_SECONDS = 4 * TICK
"""A repeated start mark within this time, as from a double press, does not restart the attempt."""
END_MARK_COOLDOWN = 12 * TICK
"""Recognition pauses after an end mark, since the traces still show the activity that ended."""
_MAX_RECENT_EVENTS = 200


class ActivityTracker(NeedTracker):
    """Runs a `TrackerModel` on live events. It raises no needs; `NeedDetector` adds that.

    With `use_activity_marks`, only a start mark begins an activity. Step features are maintained
    for `scored_activities` only.
    """

    def __init__(
        self,
        model: TrackerModel,
        zone: tzinfo,
        use_activity_marks: bool,
        scored_activities: Collection[str],
    ) -> None:
        self._tracker_model = model
        self._layout = model.layout
        self._zone = zone if model.uses_time_of_day else None
        self._use_activity_marks = use_activity_marks
        self._scored_activities = scored_activities
        self._pace = PersonPace()
        self.need: Need | None = None
        self.reset_tracking()

    @override
    def reset_tracking(self) -> None:
        """Discard the current attempt and the sensor traces."""
        self.activity: str | None = None
        self.step: str | None = None
        self.features: StepFeatures | None = None
        self.marked_activity: str | None = None
        """The activity of the latest unexpired mark. It need not be a learned one."""
        self.is_confident = False
        self.due = self._next_tick = self._mark_expires_at = math.inf
        self._attempt_start = self._last_event_at = self._last_update_at = -math.inf
        self._step_posterior: Probabilities | None = None
        self._traces = SensorTraces(self._layout, self._zone)
        self._recent_events: deque[tuple[float, int, bool]] = deque(maxlen=_MAX_RECENT_EVENTS)

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        """Record that `sensor` changed state. A sensor that the model lacks is ignored."""
        sensor_index = self._layout.sensor_indices.get(sensor)
        if sensor_index is None:
            return
        self._traces.handle_event(time, sensor_index, active)
        self._recent_events.append((time, sensor_index, active))
        self._last_event_at = time
        if self._next_tick > time + TICK and not self._use_activity_marks:
            self.due = self._next_tick = get_next_tick(time)
        if self.features:
            self.features.handle_event(time, sensor_index, active)
            if active and time - self._last_update_at >= MIN_EVENT_UPDATE_INTERVAL:
                self.due = time

    @override
    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        """Apply a start or end mark for `activity`, which overrides recognition."""
        if starts:
            is_learned = activity in self._layout.steps
            is_duplicate = (
                activity == self.marked_activity == self.activity
                and time - self._attempt_start < DUPLICATE_MARK_SECONDS
            )
            if not is_duplicate:
                self._set_activity(time, activity if is_learned else None, start=time)
            timeout = MIN_MARK_TIMEOUT
            if is_learned:
                median_seconds = self._tracker_model.activity_stats[activity].median_seconds
                timeout = max(MARK_TIMEOUT_FACTOR * median_seconds, timeout)
            self.marked_activity, self._mark_expires_at = activity, time + timeout
            self.is_confident = True
            self.due = self._next_tick = get_next_tick(time)
        elif activity in (self.marked_activity, self.activity):
            self._set_activity(time, None, start=time)
            self.marked_activity, self._mark_expires_at = activity, time + END_MARK_COOLDOWN

    @override
    def run_due_actions(self, now: float) -> None:
        """Update the estimates if `now` is a tick, and set `due` to the next tick."""
        self._last_update_at = now
        if now >= self._next_tick:
            self._update_estimates(now)
            if self._use_activity_marks and not self.marked_activity:
                self._next_tick = math.inf
            elif (
                self.marked_activity
                or (self.features and self.is_confident)
                or now - self._last_event_at < CONVERGENCE_SECONDS
            ):
                self._next_tick = now + TICK
            else:
                self._next_tick = now + IDLE_TICK
        self.due = self._next_tick

    def _update_estimates(self, now: float) -> None:
        model = self._tracker_model
        if self.marked_activity and now >= self._mark_expires_at:
            self._set_activity(now, None, start=now, completed=False)
            self.marked_activity = None
        if self.activity is None and (self.marked_activity or self._use_activity_marks):
            return
        probabilities = model.network.predict_probabilities(self._traces.get_vector(now))
        if not self.marked_activity:
            self._classify_activity(now, model.compute_activity_probabilities(probabilities)[1:])
        if self.activity is not None and len(steps := self._layout.steps[self.activity]) > 1:
            self._step_posterior = model.step_transitions[self.activity].update_posterior(
                self._step_posterior, probabilities[self._layout.state_slices[self.activity]]
            )
            step_index = int(self._step_posterior.argmax())
            self.step = steps[step_index] or None
            if self.features:
                self.features.set_step(now, step_index)

    def _classify_activity(self, now: float, probabilities: list[float]) -> None:
        """Start or end an activity by its probability alone: any may follow any other."""
        activities = self._layout.activities
        highest = max(probabilities)
        current = probabilities[activities.index(self.activity)] if self.activity else 0.0
        if highest > START_PROBABILITY and highest > current:
            activity = activities[probabilities.index(highest)]
            self._set_activity(now, activity, start=now - RECOGNITION_LAG)
            current = highest
        elif self.activity and current < END_PROBABILITY:
            self._set_activity(now, None, start=now)
        self.is_confident = (
            current >= START_PROBABILITY and now - self._last_event_at < CONVERGENCE_SECONDS
        )

    def _set_activity(
        self, now: float, activity: str | None, start: float, completed: bool = True
    ) -> None:
        """End the current attempt, `completed` or not, and begin `activity` at `start`."""
        stats = self._tracker_model.activity_stats
        if self.activity and self.marked_activity and completed:
            self._pace.add_attempt(now - self._attempt_start, stats[self.activity])
        self.activity, self._attempt_start = activity, start
        self.step = self.features = self._step_posterior = None
        if activity is None or activity not in self._scored_activities:
            return
        sensor_states = self._traces.sensor_states
        self.features = StepFeatures(
            self._layout, activity, stats[activity], start, sensor_states, self._pace.value
        )
        for time, sensor_index, active in self._recent_events:
            if time >= start:
                self.features.handle_event(time, sensor_index, active)
