"""Passes a model's tracked activity and its needs to the escalation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import override

from prompting.engine.causes import Cause
from prompting.engine.decisions import Outcome, Reason, Result
from prompting.engine.learned.feedback import Feedback, ProofStatus
from prompting.engine.need import Need, NeedTracker
from prompting.engine.policy.escalation import Escalation
from prompting.engine.policy.wording import get_prompt_content
from prompting.engine.rules.base import Rule
from prompting.engine.status import EngineStatus, LearnedStatus
from prompting.formatting import _
lazy from prompting.engine.learned.detector import NeedDetector

MAX_RATINGS = 500
_OVERRIDE_REASONS = {
    "always": _("The home file lets it speak, whatever its record."),
    "never": _("The home file holds it back, whatever its record."),
}


@dataclass(slots=True)
class LearnedState:
    """The carer's ratings. A model's tracking is not saved, and restarts with the engine."""

    marks: list[Feedback] = field(default_factory=list)


class LearnedActivities(Rule[LearnedState]):
    """For speed, the engine drives the tracker directly, and runs this if it `has_changed`."""

    def __init__(
        self, escalation: Escalation, tracker: NeedTracker, detector: NeedDetector | None
    ) -> None:
        """`detector` is the same object as `tracker` if that belongs to a model, else None."""
        super().__init__(escalation.context, "learned", LearnedState())
        self.escalation, self.tracker, self.detector = escalation, tracker, detector
        self._no_need_reason = ("", "")
        self._is_unproven = False
        """The tracker's current need was suppressed as unproven."""
        self._activity: str | None = None
        self._step: str | None = None
        self._need: Need | None = None
        self._started_at, self._had_need = 0.0, False
        self._is_still = False
        """No sensor has fired since the need arose, so it stands whatever the model's score."""
        escalation.discard_need(self.key)
        self.set_feedback(self.state.marks)

    def set_feedback(self, marks: Sequence[Feedback]) -> None:
        """Replace the carer's ratings with `marks`, oldest first."""
        self.state.marks = list(marks[-MAX_RATINGS:])
        if self.detector:
            self.detector.set_feedback(self.state.marks)

    def has_changed(self) -> bool:
        """Return whether the tracker's state differs from what was last applied."""
        tracker = self.tracker
        return (
            self._is_still
            or tracker.need is not self._need
            or tracker.step != self._step
            or tracker.activity != self._activity
            or (self.detector is not None and self.detector.no_need_reason != self._no_need_reason)
        )

    def mark_activity(self, time: float, activity: str, starts: bool) -> None:
        """Handle a start or end mark for `activity`."""
        self.tracker.mark_activity(time, activity, starts)
        if self.tracker.need is None:
            self.escalation.discard_need(self.key)

    def cancel_activity(self, now: float, activity: str) -> None:
        """Cancel `activity`, which was started by mistake."""
        self.mark_activity(now, activity, starts=False)
        self._apply_tracker_state(now, Result.CANCELLED)
        self.shared.activity_times.pop(activity, None)

    @override
    def run_due_actions(self, now: float) -> None:
        if self.has_changed():
            self._apply_tracker_state(now, Result.DONE)

    @override
    def handle_outage(self, now: float) -> None:
        self.tracker.reset_tracking()
        self.escalation.discard_need(self.key)
        self._apply_tracker_state(now, Result.UNKNOWN)

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self.handle_outage(now)

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        if self._activity and self._is_learned(self._activity):
            name, (cause, text) = self.home.activities[self._activity].name, self._no_need_reason
            if self._is_unproven:
                cause = Cause.UNPROVEN
                text = _("Help may be needed, but its prompts are not yet proven.")
            if cause and not self.escalation.get_need(self.key):
                yield Reason(
                    self._activity,
                    self._step or "",
                    cause,
                    _('"{name}": {reason}', name=name, reason=text),
                )

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        """Add whether each activity's prompts are published, without and with a start mark."""
        if (detector := self.detector) is None:
            return
        for name in sorted(detector.prompted_activities):
            with_marks = LearnedStatus(*self._get_proof_status(detector, name, True))
            status.learned[name] = LearnedStatus(
                *self._get_proof_status(detector, name, False), with_marks
            )
        status.level = detector.support_level

    def _get_proof_status(
        self, detector: NeedDetector, activity: str, is_marked: bool
    ) -> ProofStatus:
        proof, speak = (
            detector.get_proof_status(activity, is_marked),
            self.home.activities[activity].speak,
        )
        if speak != "proven":
            return proof._replace(is_proven=speak == "always", reason=_OVERRIDE_REASONS[speak])
        if self.home.study:
            return proof._replace(
                is_proven=True, reason=_("In a study, every learned prompt is said.")
            )
        return proof

    def _submit_need(self, now: float, need: Need) -> None:
        sensors, detector = list(self.home.sensors), self.detector
        if detector:
            need = replace(need, is_marked=detector.is_marked)
            sensors = list(detector.get_required_sensors(need.activity))
            self._is_unproven = not self._get_proof_status(
                detector, need.activity, need.is_marked
            ).is_proven
        if self.escalation.speech.presence.has_visitor:
            return  # it may be the visitor's activity
        if self._is_unproven:
            level = self.home.policy.first_level
            text = get_prompt_content(self.home, need, level)[0]
            self.escalation.speech.record_suppression(now, need, Cause.UNPROVEN, text, level)
        else:
            self._had_need = True
            self.escalation.submit_need(now, self.key, need, sensors, self._started_at)

    def _apply_tracker_state(self, now: float, result: Result) -> None:
        """Apply the tracker's state. `result` is for the previous activity, if that has ended."""
        activity, need, previous_activity = self.tracker.activity, self.tracker.need, self._activity
        if activity and self._is_learned(activity):
            self.context.set_current_step(now, activity, self.tracker.step)
        if previous_activity != activity:
            if previous_activity and self._is_learned(previous_activity):
                self._end_activity(now, previous_activity, result)
            self._started_at, self._had_need = now, False
        if not self._is_still_since_need():
            if need is None:
                self._is_unproven = False
                self.escalation.resolve_need(now, self.key)
            elif need != self._need:
                self._submit_need(now, need)
        self._no_need_reason = (
            self.detector.no_need_reason if self.detector else self._no_need_reason
        )
        self._is_still = self._is_still_since_need()
        self._activity, self._step, self._need = activity, self.tracker.step, need

    def _end_activity(self, now: float, activity: str, result: Result) -> None:
        self.context.end_activity(now, activity)
        if result == Result.DONE:
            self.escalation.count_finished_attempt(activity)
            result = Result.UNFINISHED if self._is_still_since_need() else result
        if result == Result.DONE and self.home.activities[activity].has_learned_start:
            return  # its start rule decides that, from far more evidence than a few ticks
        self.context.decisions.append(
            Outcome(now, activity, self._started_at, result, self._had_need)
        )

    def _is_still_since_need(self) -> bool:
        """A model scores the onset of a need, so its score falls while the resident is stuck."""
        need = self.escalation.get_need(self.key)
        if need is None or not self.home.policy.escalate:
            return False
        return all(state.activated_at <= need.since for state in self.shared.sensors.values())

    def _is_learned(self, activity: str) -> bool:
        return activity in self.home.activities and not self.home.activities[activity].is_rule_based
