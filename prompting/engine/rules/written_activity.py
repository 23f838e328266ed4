"""Detects a stall, a skipped step or a wrong order in an activity from the home file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple, override

from prompting.engine.causes import Cause
from prompting.engine.decisions import Outcome, Reason, Result
from prompting.engine.need import Need, NeedKind
from prompting.engine.policy.escalation import MAX_LEVEL, Escalation
from prompting.engine.policy.speech import RECENT_MEDICINE_USE
from prompting.engine.rules.base import Rule
from prompting.engine.rules.pattern_matcher import Match, PatternMatcher, PatternState
from prompting.engine.rules.step_matcher import Attempt, InferredEnd, StepMatcher
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import MINUTE, _, format_duration
from prompting.home import Step

MAX_DURATION_COUNT = 9
MIN_DURATION_COUNT = 3
MAX_TIMEOUT_FACTOR = 3
"""A step's timeout grows to twice its median duration, up to this multiple of the setting."""
DEPARTURE_DELAY = MINUTE
"""An attempt ends this long after the resident has moved elsewhere."""
MAX_RESULT_COUNT, MAX_INCOMPLETE_COUNT = 20, 2
"""If more of the latest attempts than this stayed incomplete, the pattern also matches ordinary
life in this home, and a match alone confirms no attempt."""

_COOLDOWN_TEXTS = {
    Result.DONE: _('"{name}" has just ended, and is not recognised again until {time}.'),
    Result.UNFINISHED: _(
        '"{name}" was given up unfinished, and is not recognised again until {time}.'
    ),
    Result.UNKNOWN: _(
        '"{name}" could not be followed to its end, and is not recognised again until {time}.'
    ),
}


class PendingNeed(NamedTuple):
    """A need that arises at the time `at`, unless the resident progresses first."""

    at: float
    step: Step
    kind: NeedKind
    reason: str


@dataclass(slots=True)
class WrittenState:
    """The attempt in progress, and the history of earlier ones."""

    attempt: Attempt | None = None
    finished_at: Timestamp = UNSET_TIMESTAMP
    result: Result = Result.DONE
    step_durations: dict[str, list[float]] = field(default_factory=dict)
    """By step id, its latest durations."""
    pattern: PatternState = field(default_factory=PatternState)
    recent_completions: list[bool] = field(default_factory=list)
    """For each of the latest attempts that tested the pattern, whether it was completed."""


class WrittenActivity(Rule[WrittenState]):
    """Tracks one attempt at a time. With `use_activity_marks`, only a mark starts one."""

    def __init__(self, activity_id: str, escalation: Escalation, use_activity_marks: bool) -> None:
        super().__init__(escalation.context, f"written:{activity_id}", WrittenState())
        self.id, self.escalation, self.health = activity_id, escalation, escalation.health
        self.activity, self.policy = self.home.activities[activity_id], self.home.policy
        self.matcher = StepMatcher(self.activity, self.shared.sensors)
        self.sensors = {sensor for step in self.activity.steps for sensor in step.evidence}
        self.start_steps = [step for step in self.activity.steps if step.starts]
        self.step_sensors = frozenset(self.sensors)
        self.triggers: set[str] = set()
        self.pattern_matcher: PatternMatcher | None = None
        if self.activity.recognise and not use_activity_marks:
            if pattern := self.activity.pattern:
                self.pattern_matcher = PatternMatcher(activity_id, pattern, self.home, self.shared)
                watched = self.pattern_matcher.own_sensors | self.pattern_matcher.motion_sensors
                self.sensors = watched
            if not (pattern and pattern.only):
                self.triggers = {sensor for step in self.start_steps for sensor in step.evidence}

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        is_affected = active and self._record_activation(time, sensor)
        attempt, start = self.state.attempt, self.activity.start
        if (
            attempt is None
            and active
            and sensor in self.triggers
            and self._can_recognise(time)
            and (start is None or start.is_recognizable_at(time, self.home.zone))
        ):
            attempt = self._start_attempt(time, is_marked=False)
            self.matcher.count_earlier_uses(attempt, time, self.state.finished_at, sensor)
        if attempt and sensor in self.step_sensors:
            self.matcher.record_change(attempt, time, sensor, active)
            is_affected = True
        elif active and start and sensor in self.triggers:
            is_affected = True  # the trigger was ignored, which changes the silence reason
        if is_affected:
            self.run_due_actions(time)
        return is_affected

    def mark_activity(self, time: float, starts: bool) -> None:
        """Handle a start or end mark."""
        attempt = self.state.attempt
        if starts and (attempt is None or attempt.has_ended):
            self._end_attempt(time, Result.UNFINISHED)
            self._start_attempt(time, is_marked=True)
        elif attempt and not attempt.has_ended:  # a duplicate mark has no effect
            if not (starts and attempt.is_marked):
                attempt.progressed_at = time
            attempt.is_marked, attempt.has_ended = True, not starts
        self.run_due_actions(time)

    def cancel_attempt(self, now: float) -> None:
        """Cancel an attempt that was started by mistake, and restore the earlier state."""
        if attempt := self.state.attempt:
            finished = self.state.finished_at
            self._end_attempt(now, Result.CANCELLED)
            self.state.finished_at, self.shared.activity_times[self.id] = (
                finished,
                attempt.previously_observed_at,
            )

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        """Complete the prompted step on the resident's word, whatever the sensors show."""
        if (attempt := self.state.attempt) and (
            need := self.escalation.accept_response(self.key, id)
        ):
            attempt.completion_times[need.step] = attempt.progressed_at = now
            attempt.step = None  # so that no duration is recorded

    @override
    def handle_outage(self, now: float) -> None:
        self.state.pattern = PatternState()
        self._end_attempt(now, Result.UNKNOWN)

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self.state.pattern = PatternState()
        self._end_attempt(now, Result.UNKNOWN)

    @override
    def run_due_actions(self, now: float) -> None:
        self.due = math.inf
        confirms_at = self._confirm_pending_match(now)
        if attempt := self.state.attempt:
            self._update_attempt(now, attempt)
        cooldown_end = self.state.finished_at + self.activity.rest
        if self.state.attempt is None:  # the silence reason changes at these times
            if now < cooldown_end:
                self.due = cooldown_end
            elif now < (expires_at := self._get_untimely_trigger_expiry()):
                self.due = expires_at
        self.due = min(self.due, confirms_at)

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        attempt, name, clock = self.state.attempt, self.activity.name, self.context.format_time
        if attempt is None:
            until = self.state.finished_at + self.activity.rest
            if (self.triggers or self.pattern_matcher) and now < until:
                template = _COOLDOWN_TEXTS.get(self.state.result, _COOLDOWN_TEXTS[Result.DONE])
                text = template.format(name=name, time=clock(until))
                yield Reason(self.id, "", Cause.COOLDOWN, text)
            elif (start := self.activity.start) and now < self._get_untimely_trigger_expiry():
                text = _(
                    'This may be "{name}", but it is too far from its time, {window}.',
                    name=name,
                    window=str(start.window),
                )
                yield Reason(self.id, "", Cause.UNCONFIRMED, text)
        elif not self._is_confirmed(attempt):
            text = _('Too little of "{name}" has been seen yet.', name=name)
            if attempt.is_matched:
                text = _(
                    'This looks like "{name}", but lately that has too often been wrong.', name=name
                )
            yield Reason(self.id, "", Cause.UNCONFIRMED, text)
        elif not self.activity.prompt:
            yield Reason(
                self.id,
                "",
                Cause.PROMPTS_DISABLED,
                _('"{name}" is followed, but never prompted.', name=name),
            )
        elif not (step := self.matcher.steps.get(attempt.step or "")):
            yield Reason(
                self.id, "", Cause.COMPLETED, _('Every step of "{name}" is done.', name=name)
            )
        elif not self.escalation.get_need(self.key):
            timeout, configured = self._get_timeout(step), step.patience or self.activity.patience
            if timeout > configured:
                cause, text = (
                    Cause.TIMEOUT_EXTENDED,
                    _(
                        '"{step}" is not overdue: it is allowed {duration}, stretched from '
                        "{usual_duration} to fit their pace.",
                        step=step.name,
                        duration=format_duration(timeout),
                        usual_duration=format_duration(configured),
                    ),
                )
            else:
                cause, text = (
                    Cause.NOT_OVERDUE,
                    _(
                        '"{step}" is not overdue: it is allowed {duration}.',
                        step=step.name,
                        duration=format_duration(timeout),
                    ),
                )
            yield Reason(self.id, step.id, cause, text)

    def _get_untimely_trigger_expiry(self) -> float:
        """Return until when the last trigger is reported as too far from the start window."""
        if not (self.triggers and (start := self.activity.start)):
            return -math.inf
        time = max(self.shared.sensors[sensor].activated_at for sensor in self.triggers)
        if time <= self.state.finished_at or start.is_recognizable_at(time, self.home.zone):
            return -math.inf
        return time + self.activity.give_up

    def _can_recognise(self, time: float) -> bool:
        """Return False in the cooldown, and during a visit, when anyone may fire the sensors."""
        return (
            time >= self.state.finished_at + self.activity.rest
            and not self.escalation.speech.presence.has_visitor
        )

    def _record_activation(self, time: float, sensor: str) -> bool:
        """Track `sensor` for the pattern, and return whether an action may be due earlier."""
        if (matcher := self.pattern_matcher) is None:
            return False
        attempt, pattern_state = self.state.attempt, self.state.pattern
        if attempt and sensor in matcher.own_sensors:
            attempt.active_at, attempt.left_at = time, None
        elif attempt and attempt.left_at is None and not self.home.pets:
            attempt.left_at = time
        if attempt and (attempt.is_matched or self._is_confirmed(attempt)):
            return attempt.left_at == time
        if self._can_recognise(time):
            matcher.record_activation(pattern_state, time, sensor)
        return matcher.get_confirmation_time(pattern_state) < self.due

    def _confirm_pending_match(self, now: float) -> float:
        """Act on the pending match if it is due. Otherwise return when it will be."""
        matcher, match = self.pattern_matcher, self.state.pattern.pending_match
        if matcher is None or match is None:
            return math.inf
        if now < (confirms_at := matcher.get_confirmation_time(self.state.pattern)):
            return confirms_at
        self.state.pattern.pending_match, attempt = None, self.state.attempt
        is_needed = attempt is None or not self._is_confirmed(attempt)
        if (
            is_needed
            and self._can_recognise(now)
            and matcher.is_acceptable(self.state.pattern, match)
        ):
            self._accept_match(now, match, matcher.has_predecessor(match))
        return math.inf

    def _accept_match(self, now: float, match: Match, has_predecessor: bool) -> None:
        attempt = self.state.attempt or self._start_attempt(now, is_marked=False)
        attempt.started_at = min(attempt.started_at, match.started_at)
        attempt.is_matched, attempt.progressed_at = True, now
        self.state.pattern = PatternState()
        # An earlier use of a shared sensor, such as a tap, was part of the preceding activity.
        previous_end = match.started_at - 1 if has_predecessor else self.state.finished_at
        self.matcher.count_earlier_uses(attempt, match.started_at, previous_end)
        for step in self.matcher.required:
            if step.medicine and step.state == "on":
                used_at = max(self.shared.sensors[name].used_at for name in step.evidence)
                if used_at >= self._get_observation_start(attempt, step):
                    attempt.completion_times.setdefault(step.id, used_at)

    def _get_observation_start(self, attempt: Attempt, step: Step) -> float:
        """Return since when `step` must be known not to have been done, for it to be prompted."""
        start, pattern = attempt.started_at, self.activity.pattern
        if not step.medicine:
            return start
        # Medicine may have been taken before the activity was recognised.
        since = start - self.matcher.get_look_back(step)
        if attempt.is_matched and pattern:
            since = min(since, start - RECENT_MEDICINE_USE)
            if pattern.hours:
                since = min(since, pattern.hours.get_next_occurrence(start, self.home.zone)[0])
        return since

    def _infer_end(self, attempt: Attempt, now: float, missing: list[Step]) -> float:
        """Update `attempt.inferred_end`, and return when it may next change."""
        if self.pattern_matcher is None or attempt.is_marked:
            attempt.inferred_end = None
            return math.inf
        pattern, end = self.pattern_matcher.pattern, attempt.inferred_end
        if end and end.at < attempt.progressed_at:
            end = attempt.inferred_end = None
        has_left = attempt.left_at is not None
        if end and (end.has_left or not has_left):
            return math.inf
        active_at = max(attempt.active_at, attempt.progressed_at)
        if attempt.left_at is None:
            ends_at = active_at + pattern.idle
        else:
            ends_at = max(active_at, attempt.left_at) + DEPARTURE_DELAY
        min_duration = pattern.lasts
        # A step that is allowed long, as configured or by the resident's pace, is not hurried.
        if missing and not self._list_hazards_left_on(missing):
            min_duration = max(min_duration, self._get_timeout(missing[0]))
        if now < (ends_at := max(ends_at, attempt.started_at + min_duration)):
            return ends_at
        attempt.inferred_end = InferredEnd(now, has_left)
        return math.inf

    def _get_completion_deadline(self, attempt: Attempt, now: float) -> float:
        """Return when an attempt with no missing step ends."""
        if attempt.is_marked:
            return now if attempt.has_ended else attempt.progressed_at + self.activity.give_up
        # A hazard that is off may be turned on again before the attempt is over.
        if self.pattern_matcher and attempt.inferred_end is None:
            required = self.matcher.required
            if any(step.hazard and step.state == "off" for step in required):
                return attempt.started_at + 2 * self.pattern_matcher.pattern.lasts
        return now

    def _record_completion(self, now: float, attempt: Attempt) -> None:
        """Record whether `attempt` supports the pattern, or was a match of something else."""
        # A sensor that is used long after the prompts is used for something else.
        response_time = attempt.progressed_at - (attempt.first_need_at or math.inf)
        is_timely = response_time <= MAX_LEVEL * self.policy.repeat_after
        is_complete = is_timely and not self.matcher.list_missing_steps(attempt)
        is_only_matched = attempt.is_matched and not self._is_confirmed_by_steps(attempt)
        if is_complete or is_only_matched or attempt.first_need_at:
            completions = self.state.recent_completions
            previous_count = completions.count(False)
            completions.append(is_complete)
            del completions[:-MAX_RESULT_COUNT]
            if previous_count <= MAX_INCOMPLETE_COUNT < completions.count(False):
                text = _(
                    '"{name}" has seemed unfinished {count} times lately. They may need more help '
                    "with it, or something else looks like it. Until it is finished more often, a "
                    "missed step may get no prompt or alert.",
                    name=self.activity.name,
                    count=completions.count(False),
                )
                self.escalation.conditions.notifications.raise_alert(
                    now, "missed", text, rule=self.id
                )

    def _start_attempt(self, time: float, is_marked: bool) -> Attempt:
        before = self.shared.activity_times.get(self.id, UNSET_TIMESTAMP)
        attempt = self.state.attempt = Attempt(
            time, is_marked, progressed_at=time, previously_observed_at=before
        )
        # Nobody is asked about a box that has already been opened for its dose.
        for dose in self.home.medicine.values():
            if (
                time - dose.early
                <= (opened := self.shared.sensors[dose.sensor].activated_at)
                < time
            ):
                steps = self.matcher.steps_by_sensor.get(dose.sensor, [])
                attempt.completion_times.update(
                    {step.id: opened for step in steps if not step.starts}
                )
        return attempt

    def _end_attempt(self, now: float, result: Result) -> None:
        attempt, self.state.attempt = self.state.attempt, None
        if attempt is None:
            return
        is_observed = result == Result.UNFINISHED
        if self._is_confirmed(attempt):
            self.state.finished_at, self.state.pattern = now, PatternState()
            if result != Result.CANCELLED and not self.matcher.list_missing_steps(attempt):
                result = Result.UNKNOWN if attempt.has_assumed_step else Result.DONE
            elif result == Result.UNFINISHED and self.escalation.is_uncertain(self.key):
                result = Result.UNKNOWN
            self.state.result = result
            alerted = attempt.has_alerted or self.escalation.has_alerted(self.key)
            outcome = Outcome(now, self.id, attempt.started_at, result, attempt.had_need, alerted)
            self.context.decisions.append(outcome)
        self.escalation.discard_need(self.key)
        self.context.end_activity(now, self.id)
        if self.pattern_matcher and is_observed:
            self._record_completion(now, attempt)

    def _update_attempt(self, now: float, attempt: Attempt) -> None:
        idle_since = attempt.progressed_at
        attempt.has_alerted |= self.escalation.has_alerted(self.key)
        ready_at = self.matcher.count_pending(attempt, now)
        # A step whose sensor is faulty must not block the others.
        faulty = any(self.shared.sensors[name].fault for name in self.step_sensors)
        while (
            faulty and self.activity.order == "fixed" and self._skip_unobservable_step(now, attempt)
        ):
            ready_at = self.matcher.count_pending(attempt, now)
        missing = self.matcher.list_missing_steps(attempt)
        if faulty and self.activity.order == "any":
            missing.sort(key=self._is_unobservable)
        self._advance_step(attempt, now, missing, idle_since)
        ends_at = self._infer_end(attempt, now, missing)
        if not self._is_confirmed(attempt):
            timeout = self.activity.patience
            if attempt.is_matched and missing:
                timeout = self._get_timeout(missing[0])
            abandon_at = math.inf if ready_at < math.inf else attempt.progressed_at + timeout
        elif missing:
            abandon_at = self._update_need(attempt, now, missing)
        else:
            if not attempt.has_ended and self.id not in self.shared.current_steps:
                self.context.set_current_step(now, self.id, self.matcher.required[-1].id)
            self.escalation.resolve_need(now, self.key)
            abandon_at = self._get_completion_deadline(attempt, now)
            if now >= abandon_at:
                self.escalation.count_finished_attempt(self.id)
        if now >= abandon_at:
            self._end_attempt(now, Result.UNFINISHED)
        else:
            self.due = min(self.due, ready_at, ends_at, abandon_at)

    def _is_unobservable(self, step: Step) -> bool:
        return any(
            self.shared.sensors[name].fault for name in self.matcher.get_required_sensors(step)
        )

    def _skip_unobservable_step(self, now: float, attempt: Attempt) -> bool:
        """Complete an unobservable step once a later one is done, unless it is risky."""
        required = self.matcher.required
        for step in filter(self._is_unobservable, self.matcher.list_missing_steps(attempt)):
            passed = any(
                s.id in attempt.completion_times for s in required[required.index(step) + 1 :]
            )
            if passed and not (step.hazard or step.medicine):
                attempt.completion_times[step.id], attempt.has_assumed_step = now, True
                return True
        return False

    def _is_confirmed(self, attempt: Attempt) -> bool:
        if self._is_confirmed_by_steps(attempt):
            return True
        return attempt.is_matched and (
            self.state.recent_completions.count(False) <= MAX_INCOMPLETE_COUNT
            or not self.matcher.list_missing_steps(attempt)
        )

    def _is_confirmed_by_steps(self, attempt: Attempt) -> bool:
        if attempt.is_marked:
            return True
        if self.activity.pattern and self.activity.pattern.only:
            return False
        has_begun = any(step.id in attempt.completion_times for step in self.start_steps)
        return has_begun and len(attempt.completion_times) >= self.activity.sure_after

    def _advance_step(
        self, attempt: Attempt, now: float, missing: list[Step], idle_since: float
    ) -> None:
        step, previous_step = missing[0].id if missing else None, attempt.step
        if step == previous_step:
            return
        was_done = all(other.id != previous_step for other in missing)
        if previous_step and was_done and now > idle_since and self._is_confirmed(attempt):
            times = self.state.step_durations.setdefault(previous_step, [])
            times.append(now - idle_since)
            del times[:-MAX_DURATION_COUNT]
        attempt.step, attempt.step_since, attempt.progressed_at = step, now, now

    def _get_timeout(self, step: Step) -> float:
        configured = step.patience or self.activity.patience
        times = self.state.step_durations.get(step.id, [])
        if not self.policy.adapt or step.hazard or len(times) < MIN_DURATION_COUNT:
            return configured
        return min(max(configured, 2 * median(times)), MAX_TIMEOUT_FACTOR * configured)

    def _update_need(self, attempt: Attempt, now: float, missing: list[Step]) -> float:
        """Submit or resolve the need, and return when to abandon the attempt."""
        if attempt.has_ended or (attempt.inferred_end and attempt.inferred_end.has_left):
            self.context.end_activity(now, self.id)
        else:
            self.context.set_current_step(now, self.id, missing[0].id)
        pending_needs = list(self._iter_pending_needs(attempt, missing))
        due_needs = [pending for pending in pending_needs if pending.at <= now]
        self.due = min(
            (pending.at for pending in pending_needs if pending.at > now), default=math.inf
        )
        need = self.escalation.get_need(self.key)
        if not due_needs:
            self.escalation.resolve_need(now, self.key)
        elif need is None or all(pending.step.id != need.step for pending in due_needs):
            _at, step, kind, reason = due_needs[0]
            if not self._is_confirmed_by_steps(attempt):
                attempt.first_need_at = attempt.first_need_at or now
                reason = _(
                    "{reason}, in what looked like the activity as it was taught", reason=reason
                )
            need, attempt.had_need = Need(now, self.id, step.id, kind, reason), True
            since = self._get_observation_start(attempt, step)
            self.escalation.submit_need(
                now, self.key, need, self.matcher.get_required_sensors(step), since
            )
        # Never abandon the attempt before its alert.
        stalls_at = attempt.progressed_at + self._get_timeout(missing[0])
        alerted_by = (
            max(stalls_at, need.since if need else UNSET_TIMESTAMP) + self.policy.alert_after + 1
        )
        return max(attempt.progressed_at + self.activity.give_up, alerted_by)

    def _iter_pending_needs(self, attempt: Attempt, missing: list[Step]) -> Iterator[PendingNeed]:
        """Yield the pending needs, highest priority first."""
        end, left_on = attempt.inferred_end, self._list_hazards_left_on(missing)
        # Someone who has only stopped moving may be stalled, so other steps keep their timeouts.
        if attempt.has_ended or (end and (end.has_left or left_on)):
            step = (left_on or [step for step in missing if step.medicine] or missing)[0]
            if attempt.has_ended:
                reason = _('it ended without "{step}"', step=step.name)
            else:
                reason = _('it seems to have ended without "{step}"', step=step.name)
            yield PendingNeed(attempt.started_at, step, "skipped", reason)
            return
        for later in self.activity.steps:
            for step in (self.matcher.steps[other] for other in later.after):
                if step in missing and self._is_overtaken(attempt, step, later):
                    reason = _(
                        '"{later_step}" came before "{step}"', later_step=later.name, step=step.name
                    )
                    yield PendingNeed(attempt.started_at, step, "order", reason)
        step, required = missing[0], self.matcher.required
        if self.activity.order == "fixed":
            for later in required[required.index(step) + 1 :]:
                if self._is_overtaken(attempt, step, later):
                    delay = self.activity.skip_after if step.skip_after is None else step.skip_after
                    at = max(attempt.completion_times[later.id], attempt.step_since) + delay
                    reason = _(
                        '"{later_step}" came without "{step}"',
                        later_step=later.name,
                        step=step.name,
                    )
                    yield PendingNeed(at, step, "skipped", reason)
        timeout = self._get_timeout(step)
        since = self.context.format_time(attempt.progressed_at)
        reason = _(
            'no sign of "{step}" since {time}; it is allowed {duration}',
            step=step.name,
            time=since,
            duration=format_duration(timeout),
        )
        yield PendingNeed(attempt.progressed_at + timeout, step, "stall", reason)

    def _list_hazards_left_on(self, missing: list[Step]) -> list[Step]:
        return [step for step in missing if step.hazard and self.matcher.is_left_on(step)]

    def _is_overtaken(self, attempt: Attempt, step: Step, later: Step) -> bool:
        """Return whether `later` was completed in this attempt while `step` was pending."""
        waiting_since = (
            self.matcher.get_last_change(step) if self.matcher.is_left_on(step) else UNSET_TIMESTAMP
        )
        return attempt.completion_times.get(later.id, -math.inf) >= max(
            attempt.started_at, waiting_since
        )
