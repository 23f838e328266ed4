"""Matches sensor changes to the steps of one attempt at a written activity."""

import math
from dataclasses import dataclass, field

from prompting.engine.state import SensorState
from prompting.engine.timestamps import UNSET_TIMESTAMP
from prompting.home import Activity, Step


@dataclass(slots=True)
class InferredEnd:
    """The end of an attempt with no marks. Progress after `at` revokes it."""

    at: float
    has_left: bool
    """Whether the resident has moved elsewhere, rather than only stopped moving."""


@dataclass(slots=True)
class Attempt:
    """The progress of one attempt. A clock jump discards it."""

    started_at: float
    is_marked: bool
    progressed_at: float
    completion_times: dict[str, float] = field(default_factory=dict)
    fired_sensors: dict[str, list[str]] = field(default_factory=dict)
    """By step id, the evidence sensors that have fired."""
    pending_sensors: dict[str, tuple[str, float]] = field(default_factory=dict)
    """By sensor, the step that it completes if it stays on, and the time that it turned on."""
    step: str | None = None
    step_since: float = UNSET_TIMESTAMP
    has_ended: bool = False
    had_need: bool = False
    has_alerted: bool = False
    has_assumed_step: bool = False
    """A step was assumed done because its sensor was faulty."""
    previously_observed_at: float = UNSET_TIMESTAMP
    """The activity's last observation before this attempt, restored on a cancel."""
    is_matched: bool = False
    """The activity's pattern was found in it."""
    active_at: float = UNSET_TIMESTAMP
    """The latest activation of a sensor of the pattern."""
    left_at: float | None = None
    """The first motion elsewhere since `active_at`."""
    inferred_end: InferredEnd | None = None
    first_need_at: float | None = None
    """The time of the first need that rested on the pattern alone."""


class StepMatcher:
    """Interprets sensor changes as the steps of one activity."""

    def __init__(self, activity: Activity, states: dict[str, SensorState]) -> None:
        self.states, self.look_back = states, activity.look_back
        self.steps = {step.id: step for step in activity.steps}
        self.required = [step for step in activity.steps if not step.optional]
        self.steps_by_sensor: dict[str, list[Step]] = {}
        """By sensor, the steps for which its ON is evidence, in order."""
        self.enabling_steps: dict[str, list[Step]] = {}
        """By the id of an `off` step, the earlier steps that turn its sensors on."""
        for step in activity.steps:
            for sensor in step.evidence:
                if step.state == "on":
                    self.steps_by_sensor.setdefault(sensor, []).append(step)
                else:
                    earlier = [s for s in self.steps_by_sensor.get(sensor, ()) if not s.optional]
                    self.enabling_steps.setdefault(step.id, []).extend(earlier)

    def get_required_sensors(self, step: Step) -> set[str]:
        """Return the sensors that must work for `step` to be observed."""
        earlier = (self.steps[other].evidence for other in step.counts_after)
        return set(step.evidence).union(*earlier)

    def get_completion_time(self, attempt: Attempt, step: Step) -> float | None:
        """Return when `step` was completed, or None."""
        if step.id in attempt.completion_times or step.state == "on":
            return attempt.completion_times.get(step.id)
        is_enabled = all(
            earlier.id in attempt.completion_times for earlier in self.enabling_steps[step.id]
        )
        return self.get_last_change(step) if is_enabled and not self.is_left_on(step) else None

    def is_left_on(self, step: Step) -> bool:
        """Return whether `step` turns off a sensor that is on."""
        return step.state == "off" and any(self.states[sensor].active for sensor in step.evidence)

    def get_last_change(self, step: Step) -> float:
        """Return the latest change of any of the sensors of `step`."""
        return max(self.states[sensor].changed_at for sensor in step.evidence)

    def list_missing_steps(self, attempt: Attempt) -> list[Step]:
        """Return the required steps that are not completed, in order."""
        return [step for step in self.required if self.get_completion_time(attempt, step) is None]

    def count_earlier_uses(
        self, attempt: Attempt, start: float, last_attempt_end: float, trigger: str = ""
    ) -> None:
        """Count the uses since `last_attempt_end` and `look_back` before `start`, but `trigger`."""
        recent = [
            (self.states[sensor].used_at, sensor)
            for sensor in self.steps_by_sensor
            if sensor != trigger
        ]
        for used, sensor in sorted(recent):
            if self.states[sensor].activated_at <= last_attempt_end:
                continue
            step = self._find_matching_step(attempt, sensor, used)
            if step and used > start - self.get_look_back(step):
                self._count_evidence(attempt, step, sensor, used)

    def get_look_back(self, step: Step) -> float:
        """Return how long before the start of an attempt a use counts for `step`."""
        return self.look_back if step.look_back is None else step.look_back

    def record_change(self, attempt: Attempt, time: float, sensor: str, active: bool) -> None:
        """Record a change, which `count_pending` counts once it has lasted."""
        if not active:
            attempt.pending_sensors.pop(sensor, None)
        elif step := self._find_matching_step(attempt, sensor, time):
            attempt.pending_sensors[sensor] = (step.id, time)

    def count_pending(self, attempt: Attempt, now: float) -> float:
        """Count the sensors that have been on long enough, and return when the next will be."""
        while True:
            self._add_active_sensors(attempt, now)
            ready_times = {
                sensor: since + self.steps[step_id].lasting
                for sensor, (step_id, since) in attempt.pending_sensors.items()
                if step_id in self.steps and sensor in self.states  # the file may have changed
            }
            sensor = min(ready_times, key=ready_times.__getitem__, default="")
            if not ready_times or ready_times[sensor] > now:
                return ready_times.get(sensor, math.inf)
            step = self.steps[attempt.pending_sensors.pop(sensor)[0]]
            if self.states[sensor].active:
                self._count_evidence(attempt, step, sensor, now)

    def _add_active_sensors(self, attempt: Attempt, now: float) -> None:
        """A tap that still runs counts for the next step. A box that was left open does not."""
        for step in self.list_missing_steps(attempt)[:1]:
            for sensor in step.evidence:
                usable = self.states[sensor].active and not step.medicine and step.state == "on"
                if (
                    usable
                    and sensor not in attempt.pending_sensors
                    and self._can_match(attempt, step, sensor, now)
                ):
                    attempt.pending_sensors[sensor] = (step.id, now)

    def _find_matching_step(self, attempt: Attempt, sensor: str, time: float) -> Step | None:
        # A sensor that fires again counts for a later step only if that step is next.
        missing = self.list_missing_steps(attempt)
        steps = self.steps_by_sensor.get(sensor, [])
        first = [step for step in steps if not step.optional][:1] + steps[:1]
        candidates = [step for step in steps if step in first or step in missing[:1]]
        return next(
            (step for step in candidates if self._can_match(attempt, step, sensor, time)), None
        )

    def _can_match(self, attempt: Attempt, step: Step, sensor: str, time: float) -> bool:
        if step.id in attempt.completion_times or sensor in attempt.fired_sensors.get(step.id, ()):
            return False
        times = (
            self.get_completion_time(attempt, self.steps[other]) for other in step.counts_after
        )
        return all(done is not None and done <= time for done in times)

    def _count_evidence(self, attempt: Attempt, step: Step, sensor: str, time: float) -> None:
        fired = attempt.fired_sensors.setdefault(step.id, [])
        fired.append(sensor)
        attempt.progressed_at = max(attempt.progressed_at, time)
        if step.needs == "any" or set(fired) >= set(step.evidence):
            attempt.completion_times.setdefault(step.id, time)
