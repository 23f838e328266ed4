"""One home's engine. Every method takes the time first, and returns the decisions up to then.

Decisions depend only on the inputs and their times. Actions that fell due between two calls run
first, each at its own time, so the frequency of `advance` has no effect.
"""

import datetime
import math
from collections.abc import Collection, Sequence
from typing import Any

from prompting.engine.causes import describe_cause
from prompting.engine.context import Context
from prompting.engine.decisions import AlertKind, Decision
from prompting.engine.learned.feedback import Feedback
from prompting.engine.migration import VERSION, upgrade_state
from prompting.engine.need import Need, NeedTracker
from prompting.engine.policy.wording import check_free_text, get_prompt_content, get_risk
from prompting.engine.presence import PresenceRule
from prompting.engine.readings import ReadingDispatcher
from prompting.engine.rules.base import Rule
from prompting.engine.scheduler import RuleScheduler
from prompting.engine.state import HomeState, SensorState, dump_state, load_state
from prompting.engine.status import EngineStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, Span, shift_timestamps
from prompting.errors import PromptingError
from prompting.formatting import DAY, MINUTE, _
from prompting.home import MODES, Home
lazy from prompting.classifier.model_file import Model
lazy from prompting.engine.learned.detector import NeedDetector  # loads numpy

MAX_BACKWARD_STEP = 60.0
MAX_FORWARD_STEP = 7 * DAY
"""A larger step is a clock jump. A smaller step back is clamped to the latest time."""
MAX_SNOOZE = 7 * DAY
MIN_TIMESTAMP, MAX_TIMESTAMP = -2e9, 1e11  # the years 1906 and 5138


class Engine:
    """Takes readings, activity marks and the time, and returns decisions. It does no I/O."""

    due: float
    """The latest time at which to call `advance`. Earlier calls have no effect."""

    def __init__(
        self,
        home: Home,
        model: Model | None = None,
        use_activity_marks: bool = False,
        tracker: NeedTracker | None = None,
        detector: NeedDetector | None = None,
    ) -> None:
        """With `use_activity_marks`, only marks start and end activities.

        A `tracker` follows learned activities in place of `model`. A `detector` replaces the one
        that would be built for `model`.
        """
        self.home, self.model, self.use_activity_marks = home, model, use_activity_marks
        self.detector = detector or (None if tracker else self._create_detector())
        self._tracker = tracker or self.detector
        self._build_rules(HomeState(home.mode, home.mode, shadow=home.mode == "shadow"), {})

    def enable_activity_marks(self) -> None:
        """Set `use_activity_marks`. Call this before the first event."""
        if not self.use_activity_marks:
            self.use_activity_marks = True
            if (old := self.detector) and (new := self._create_detector()):
                new.trace = old.trace
                self.detector = self._tracker = new
            self.restore_state(self.dump_state())

    @property
    def now(self) -> float | None:
        """The latest time passed to the engine, or None before the first call."""
        return None if self._state.now == UNSET_TIMESTAMP else self._state.now

    @property
    def presence(self) -> PresenceRule:
        """The occupancy estimate, for reading only."""
        return self._rules.presence

    def is_sensor_active(self, sensor: str) -> bool:
        """Return whether the latest value of `sensor` means on or open."""
        return bool(self._state.sensors[sensor].active)

    def sense(self, time: float, sensor: str, value: str) -> list[Decision]:
        """Handle the live reading `value` of `sensor`. A repeat shows only that it is alive."""
        if self._state.now <= time < self._idle_until:
            self._state.now = time
        else:
            time = self._advance_to(time, ends_outage=True)
        if route := self._readings.routes.get(sensor):
            state, meanings, on_listeners, off_listeners, is_momentary = route
            active = meanings.get(value)
            is_ordinary = time - state.reported_at < self._readings.min_silence and not (
                state.fault or state.is_cached
            )
            if is_ordinary and active is not None:
                state.reported_at = state.silent_since = time
            else:
                active = self._readings.handle_live_reading(time, sensor, value)
            if is_momentary:  # it has no lasting state, so every ON is a change
                if (
                    active
                    and sensor in self._rules.sos.buttons
                    and self._is_sos_press(sensor, value)
                ):
                    self._rules.sos.handle_press(time, sensor, time)
                    self._context.request_review()
                elif active:
                    self._apply_change(time, sensor, True, state, on_listeners)
                    if off_listeners or self._tracker:
                        self._apply_change(time, sensor, False, state, off_listeners)
                    else:
                        state.active = False
            elif active is not None and active is not state.active:
                listeners = on_listeners if active else off_listeners
                self._apply_change(time, sensor, active, state, listeners)
            if self._context.is_review_pending:
                self._evaluate_rules(time)
        return self._drain_decisions() if self._decisions else []

    def set_sensor_state(
        self,
        time: float,
        sensor: str,
        value: str | None,
        retained: bool = False,
        span: Span | None = None,
    ) -> list[Decision]:
        """Set the state of `sensor` to `value` without counting it as activity.

        `value` may be a `SensorNotice`, and None marks the sensor unavailable. Set `retained` for a
        stored or resent state, which does not show that the sensor is alive. For a real change
        that arrives late, `span` gives the time at which it happened.
        """
        time = self._advance_to(time)
        if sensor in self._readings.routes:
            value = "unavailable" if value is None else value
            if span and self._is_sos_press(sensor, value):
                self._rules.sos.handle_press(time, sensor, span[1])
                self._context.request_review()
                span = None  # a call for help is no movement
            self._readings.handle_restated_reading(time, sensor, value, retained, span)
            if self._context.is_review_pending:
                self._evaluate_rules(time)
        return self._drain_decisions()

    def mark_activity(self, time: float, activity: str, starts: bool) -> list[Decision]:
        """Mark the start or end of `activity`. An end may prompt for a skipped step."""
        time = self._advance_to(time, ends_outage=True)
        if written := self._rules.written.get(activity):
            written.mark_activity(time, starts)
        elif self._tracker:
            self._rules.learned.mark_activity(time, activity, starts)
        elif activity in self.home.activities:
            self._state.activity_times[activity] = time  # untracked, but it counts as done
        self._evaluate_rules(time)
        return self._drain_decisions()

    def cancel_activity(self, time: float, activity: str) -> list[Decision]:
        """Cancel `activity`, which was started by mistake, with no prompt and no effect."""
        time = self._advance_to(time)
        if written := self._rules.written.get(activity):
            written.cancel_attempt(time)
        elif self._tracker:
            self._rules.learned.cancel_activity(time, activity)
        else:
            self._state.activity_times.pop(activity, None)
        # A manual or learned prompt has no need whose end would remove it from the display.
        speech = self._rules.speech
        if (prompt := speech.state.displayed_prompt) and prompt.activity == activity:
            speech.remove_prompts([prompt.id])
        return self._evaluate_all_rules(time)

    def advance(self, now: float) -> list[Decision]:
        """Advance to `now` with no event."""
        if self._state.now <= now < self._idle_until:
            self._state.now = now
            return []
        self._advance_to(now)
        return self._drain_decisions()

    def acknowledge_message(self, time: float, id: str) -> list[Decision]:
        """Record a carer's acknowledgement of the alert `id`, or the resident's of a prompt."""
        time = self._advance_to(time)
        for rule in self._rules.rules:
            rule.handle_acknowledgement(time, id)
        return self._evaluate_all_rules(time)

    def request_help(self, time: float, seconds_ago: float = 0.0) -> list[Decision]:
        """Raise a call for help that the resident made on their display, `seconds_ago`."""
        time = self._advance_to(time)
        self._rules.sos.handle_help_request(time, time - seconds_ago)
        return self._evaluate_all_rules(time)

    def resolve_condition(self, time: float, alert_id: str) -> list[Decision]:
        """Acknowledge `alert_id`, and clear its condition: a carer has checked that it is over.

        A technical fault is only acknowledged.
        """
        time = self._advance_to(time)
        self._rules.notifications.handle_acknowledgement(time, alert_id)
        if condition_id := self._rules.conditions.resolve_condition(time, alert_id):
            for rule in self._rules.rules:
                rule.handle_resolution(time, condition_id)
        return self._evaluate_all_rules(time)

    def reopen_alert(self, time: float, id: str) -> list[Decision]:
        """Undo the acknowledgement of the alert `id`."""
        time = self._advance_to(time)
        self._rules.notifications.reopen_alert(id)
        return self._evaluate_all_rules(time)

    def raise_alert(self, time: float, kind: AlertKind, text: str) -> list[Decision]:
        """Raise an alert for a fault outside the engine, such as a full disk."""
        time = self._advance_to(time)
        self._rules.notifications.raise_alert(time, kind, text)
        return self._evaluate_all_rules(time)

    def resolve_alert(self, time: float, kind: AlertKind, text: str) -> list[Decision]:
        """End every alert of `kind` that `raise_alert` raised, with `text`."""
        time = self._advance_to(time)
        for id in self._rules.notifications.list_unended_ids(kind):
            self._rules.notifications.end_alert(time, id, text)
        return self._evaluate_all_rules(time)

    def set_snooze(self, time: float, seconds: float) -> list[Decision]:
        """Suppress ordinary prompts for `seconds`. Zero ends a snooze."""
        if not 0 <= seconds <= MAX_SNOOZE:
            raise PromptingError(
                _("a snooze lasts from 0 to {minutes} minutes", minutes=round(MAX_SNOOZE / MINUTE))
            )
        time = self._advance_to(time)
        self._rules.speech.set_snooze(time + seconds)
        return self._evaluate_all_rules(time)

    def set_mode(self, time: float, mode: str) -> list[Decision]:
        """Set the mode to one of `MODES`."""
        valid_mode = next((valid_mode for valid_mode in MODES if valid_mode == mode), None)
        if valid_mode is None:
            raise PromptingError(f"no mode {mode!r:.40}; choose from {', '.join(MODES)}")
        time = self._advance_to(time)
        self._state.set_mode(valid_mode)
        return self._evaluate_all_rules(time)

    def send_prompt(
        self, time: float, text: str = "", activity: str = "", step: str = "", level: int = 1
    ) -> list[Decision]:
        """Emit a manual prompt, in any mode. With no `text`, it has the wording of `step`.

        Raise `PromptingError` if the medicine rules forbid it.
        """
        if level not in (1, 2, 3):
            raise PromptingError(f"a prompt's level is 1, 2 or 3, not {level!r:.40}")
        time = self._advance_to(time)
        need = Need(time, activity, step, "by hand", _("sent by hand"))
        if text and not get_risk(self.home, need):
            check_free_text(text)
            media = None
        else:
            text, media = get_prompt_content(self.home, need, level)
        if suppression := self._rules.speech.get_suppression(time, need, text):
            raise PromptingError(
                _(
                    "the prompt was not sent, because {cause}",
                    cause=describe_cause(suppression.cause),
                )
            )
        self._rules.speech.request_prompt(time, need, text, level, media)
        return self._evaluate_all_rules(time)

    def add_reminder(
        self,
        time: float,
        text: str,
        at: datetime.time,
        on: datetime.date | None = None,
        days: Sequence[str] = (),
        every: float | None = None,
        until: datetime.time | None = None,
        unless: Sequence[str] = (),
    ) -> list[Decision]:
        """Add a reminder at the time of day `at`: `on` one date, or on `days` of each week.

        It repeats `every` so many seconds: in whole days from `on`, or else within each day,
        `until` a time. A recent use of one of the sensors in `unless` skips it.
        """
        time = self._advance_to(time)
        self._rules.reminders.add_reminder(time, text, at, on, days, every, until, unless)
        return self._evaluate_all_rules(time)

    def remove_reminder(self, time: float, id: str) -> list[Decision]:
        """Remove the reminder `id`, which `get_status` lists."""
        time = self._advance_to(time)
        self._rules.reminders.remove_reminder(id)
        return self._evaluate_all_rules(time)

    def set_feedback(self, time: float, marks: Sequence[Feedback]) -> list[Decision]:
        """Replace the carer's ratings of learned prompts with `marks`, oldest first."""
        time = self._advance_to(time)
        self._rules.learned.set_feedback(marks)
        return self._evaluate_all_rules(time)

    def start_outage(self, time: float) -> list[Decision]:
        """Start an outage at `time`. It lasts until `end_outage` or a live reading."""
        time = self._advance_to(time)
        if self._state.outage_started_at is None:
            self._rules.outages.start_outage(time, self._rules.escalation.list_tracked_activities())
            for rule in self._rules.rules:
                rule.handle_outage(time)
        return self._evaluate_all_rules(time)

    def end_outage(self, time: float) -> list[Decision]:
        """End the outage, if there is one."""
        self._advance_to(time, ends_outage=True)
        return self._drain_decisions()

    def pause_recording(self, time: float, until: float | None = None) -> list[Decision]:
        """Start an outage that only `resume_recording` ends. `until` is only announced."""
        time = self._advance_to(time)
        self._rules.pause.start_pause(time, until)
        return self.start_outage(time)

    def resume_recording(self, time: float) -> list[Decision]:
        """End the pause, if any. First pass each sensor's current state to `set_sensor_state`."""
        time = self._advance_to(time)
        if self._state.is_paused:
            self._end_outage(time)
            self._state.is_paused = False
            for rule in self._rules.rules:
                rule.handle_resume(time)
        return self._evaluate_all_rules(time)

    def expect_backlog(self, time: float, sensors: Collection[str]) -> list[Decision]:
        """Record that the current or just-ended outage lost no change of `sensors`."""
        time = self._advance_to(time)
        for rule in self._rules.rules:
            rule.handle_backlog(time, sensors)
        return self._evaluate_all_rules(time)

    def record_lost_history(self, time: float) -> list[Decision]:
        """Record that the events before `time` are lost, as with a missing journal."""
        time = self._advance_to(time)
        self._rules.outages.record_takeover(time)
        return self._evaluate_all_rules(time)

    def set_clock(self, time: float) -> list[Decision]:
        """Handle a clock that was set to `time`, with almost no time elapsed."""
        if self.now is not None:
            self._advance_to(self.now)
            self._apply_clock_jump(_validate_time(time))
        self._advance_to(time)
        return self._drain_decisions()

    def get_status(self) -> EngineStatus:
        """Return a snapshot as of the latest time."""
        state, (activity, step) = self._state, self._context.get_current_step()
        status = EngineStatus(
            time=self.now,
            mode=state.mode,
            shadow=state.shadow,
            connected=state.outage_started_at is None,
            activity=activity,
            step=step,
            silence=list(state.silence_reasons),
        )
        self._rules.add_status(self.now or 0.0, status)
        return status

    def dump_state(self) -> dict[str, Any]:
        """Return the state as data that JSON can hold. A model's tracking is not included."""
        rules = {rule.key: dump_state(rule.state) for rule in self._rules.rules}
        return {"version": VERSION, "shared": dump_state(self._state), "rules": rules}

    def restore_state(self, saved: dict[str, Any]) -> None:
        """Continue from the result of `dump_state`, even with a changed home file.

        After a restart, call `start_outage` with the time of the stop, and later `end_outage`.
        """
        shared, rules = upgrade_state(saved, self.home)
        self._build_rules(load_state(HomeState, shared, "shared"), rules)
        if self._tracker:
            self._tracker.reset_tracking()

    def _create_detector(self) -> NeedDetector | None:
        if self.model is None or self.model.tracker is None:
            return None
        return NeedDetector(self.home, self.model, use_activity_marks=self.use_activity_marks)

    def _build_rules(self, state: HomeState, saved_states: dict[str, Any]) -> None:
        state.sync_with_home(self.home)
        context = Context(self.home, state, saved_states)
        self._rules = RuleScheduler(
            context, self._tracker, self.detector, self.use_activity_marks, self.model
        )
        self._state, self._context, self._decisions = state, context, context.decisions
        self._readings = ReadingDispatcher(self._rules)
        self._is_started = False
        self.due = self._idle_until = -math.inf

    def _is_sos_press(self, sensor: str, value: str) -> bool:
        button = self._rules.sos.buttons.get(sensor)
        return button is not None and button.is_sos_press(value)

    def _drain_decisions(self) -> list[Decision]:
        taken = self._decisions.copy()
        self._decisions.clear()
        return taken

    def _advance_to(self, time: float, ends_outage: bool = False) -> float:
        """Run the actions that are due up to `time`, and return `time`, clamped."""
        state = self._state
        if not self._is_started:
            self._start_rules(_validate_time(time))
        if not state.now - MAX_BACKWARD_STEP <= time <= state.now + MAX_FORWARD_STEP:
            self._apply_clock_jump(_validate_time(time))
        time = max(time, state.now)
        self._run_until(time)
        if ends_outage and state.outage_started_at is not None and not state.is_paused:
            self._end_outage(time)
            self._evaluate_rules(time, review=True)
        return time

    def _end_outage(self, time: float) -> None:
        if (started_at := self._state.outage_started_at) is not None:
            self._rules.outages.end_outage(time, started_at)

    def _start_rules(self, time: float) -> None:
        state, self._is_started = self._state, True
        if self.now is None:
            state.now = time
            for sensor in state.sensors.values():
                sensor.silent_since = time
        self._evaluate_rules(state.now, review=True)

    def _apply_clock_jump(self, time: float) -> None:
        seconds = time - self._state.now
        for state in (self._state, *(rule.state for rule in self._rules.rules)):
            shift_timestamps(state, seconds)
        self._state.now = time
        for rule in self._rules.rules:
            rule.handle_clock_jump(time, seconds)
        self._evaluate_rules(time, review=True)

    def _run_until(self, time: float) -> None:
        state, rules, tracker = self._state, self._rules, self._tracker
        while (due := min(rules.due, tracker.due) if tracker else rules.due) <= time:
            now = state.now = max(due, state.now)
            if tracker and tracker.due <= now:
                tracker.run_due_actions(tracker.due)
            if rules.due <= now or (tracker and rules.learned.has_changed()):
                rules.run_due_actions(now)
        state.now, self.due = time, due
        # Nothing is due before this time, so `sense` and `advance` can take their fast path.
        connected = state.outage_started_at is None
        self._idle_until = min(due, time + MAX_FORWARD_STEP) if connected else -math.inf

    def _evaluate_rules(self, time: float, review: bool = False) -> None:
        self._context.is_review_pending |= review
        self._rules.run_due_actions(time)
        self._run_until(time)

    def _evaluate_all_rules(self, time: float) -> list[Decision]:
        self._evaluate_rules(time, review=True)
        return self._drain_decisions()

    def _apply_change(
        self, time: float, sensor: str, active: bool, state: SensorState, listeners: list[Rule[Any]]
    ) -> None:
        tracker = self._tracker
        if active:
            state.used_at = state.activated_at = time
        elif state.active:
            state.used_at = time
        state.active, state.changed_at = active, time
        if tracker:
            tracker.handle_change(time, sensor, active)
        is_due_changed = False
        for listener in listeners:
            if listener.handle_change(time, sensor, active):
                is_due_changed, listener.is_idle = True, False
        if is_due_changed or (tracker and self._rules.learned.has_changed()):
            self._evaluate_rules(time)
        elif (due := self._rules.presence.due) < self._rules.due:
            self._rules.due = due
            self._run_until(time)
        elif tracker and tracker.due < self.due:
            self._run_until(time)


def _validate_time(time: float) -> float:
    if not MIN_TIMESTAMP < time < MAX_TIMESTAMP:
        raise PromptingError(f"time={time} is not a plausible number of seconds since 1970")
    return time
