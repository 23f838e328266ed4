"""Prompts the start of an activity in its time window, unless it is already done."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

from prompting.engine.causes import Cause
from prompting.engine.decisions import Outcome, Reason, Result
from prompting.engine.need import Need
from prompting.engine.policy.escalation import Escalation
from prompting.engine.rules.base import Rule
from prompting.engine.rules.reminders import get_completion_time
from prompting.engine.timestamps import UNSET_TIMESTAMP
from prompting.formatting import _
from prompting.home.activities import StartWindow


@dataclass(slots=True)
class StartState:
    """The time of the last need, and its window for as long as no start is observed in it."""

    raised_at: float = UNSET_TIMESTAMP
    pending_window: tuple[float, float] | None = None


class StartReminder(Rule[StartState]):
    """Raises one need for each window of a scheduled activity."""

    def __init__(self, activity: str, start: StartWindow, escalation: Escalation) -> None:
        super().__init__(escalation.context, f"start:{activity}", StartState())
        self.activity, self.start, self.escalation = activity, start, escalation
        self.steps = self.home.activities[activity].steps
        self.sensors = start.unless
        self._completed_at: float | None = None
        """The evidence that makes a prompt unnecessary in the window that is open."""

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        return True

    @override
    def run_due_actions(self, now: float) -> None:
        state, start = self.state, self.start
        observed_at = get_completion_time(self.context, self.activity, start)
        if observed_at >= state.raised_at:
            self.escalation.resolve_need(now, self.key)
            state.pending_window = None
        elif state.pending_window and now >= state.pending_window[1]:
            if self.steps or start.unless:  # a plain reminder has no evidence, and so no outcome
                is_uncertain = self.escalation.is_uncertain(self.key)
                result: Result = Result.UNKNOWN if is_uncertain else Result.MISSED
                out_since = self.escalation.speech.presence.out_since
                result = (
                    Result.OUT if out_since is not None and out_since <= state.raised_at else result
                )
                alerted = self.home.activities[self.activity].alert
                outcome = Outcome(
                    now, self.activity, state.pending_window[0], result, True, alerted
                )
                self.context.decisions.append(outcome)
            state.pending_window = None
        opens, closes = start.get_next_slot(now, self.home.zone)
        self.due = opens if now < opens else closes
        if not state.pending_window and self.escalation.get_need(self.key):
            expires_at = state.raised_at + (closes - opens) + start.late
            if now >= expires_at:
                self.escalation.discard_need(self.key)
            else:
                self.due = min(self.due, expires_at)
        since = opens - start.evidence_period
        is_running = self.activity in self.shared.current_steps
        is_done = is_running or since <= observed_at < closes
        self._completed_at = observed_at if now >= opens and is_done and not is_running else None
        is_raised = since <= state.raised_at < closes
        presence = self.escalation.speech.presence
        if now >= opens and not (is_done or is_raised or presence.is_absence_expected(now)):
            state.raised_at, state.pending_window = now, (opens, closes)
            reason = _(
                "it is due at {window} and has not been seen to start", window=str(start.window)
            )
            need = Need(now, self.activity, "", "start", reason)
            sensors = {sensor for step in self.steps if step.starts for sensor in step.evidence}
            sensors.update(start.unless)
            self.escalation.submit_need(now, self.key, need, sensors, since, deadline=closes)

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        if self._completed_at is not None:
            name = self.home.activities[self.activity].name
            time = self.context.format_time(self._completed_at)
            text = _(
                '"{name}" was already seen at {time}, so its start is not prompted.',
                name=name,
                time=time,
            )
            yield Reason(self.activity, "", Cause.COMPLETED, text)

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self.state.pending_window = None
