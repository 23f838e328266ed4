"""The gate through which every prompt reaches the resident, whatever its source."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple, override

from prompting.engine.causes import Cause
from prompting.engine.decisions import Assignment, Prompt, Suppressed
from prompting.engine.need import Need
from prompting.engine.policy.conditions import Conditions
from prompting.engine.policy.trial import draw_uniform, is_eligible, is_same_need
from prompting.engine.policy.wording import get_risk
from prompting.engine.presence import PresenceRule
from prompting.engine.rules.base import Rule
from prompting.engine.status import EngineStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home.medicine_terms import mentions_medicine

BACKLOG_DELAY = 5.0
"""After an outage, an older need waits this long for queued events that may resolve it."""
AWAKE_WITHIN = 2 * MINUTE
"""A watch rule may speak in quiet hours to a resident who moved this recently."""
RECENT_MEDICINE_USE = 4 * HOUR
"""For this long after a medicine container with no dose was used, it gets no check."""


class Suppression(NamedTuple):
    """Why a prompt is not emitted, and the time at which to try again."""

    cause: str
    until: float = math.inf


@dataclass(slots=True)
class SpeechState:
    """The history that caps, the pause and a snooze depend on."""

    snoozed_until: Timestamp = UNSET_TIMESTAMP
    last_prompt_at: Timestamp = UNSET_TIMESTAMP
    capped_prompt_times: list[Timestamp] = field(default_factory=list)
    displayed_prompt: Prompt | None = None
    randomised_needs: dict[str, tuple[Need, bool]] = field(default_factory=dict)
    """By kind and activity: the last need that a trial randomised, and whether it is withheld."""


class SpeechGate(Rule[SpeechState]):
    """The only source of `Prompt` decisions.

    An emergency and the medicine rules apply to every automatic prompt. Modes, snooze, presence,
    quiet hours, caps and the pause apply to all but a hazard's. A person may send a prompt by hand
    at any time, but the medicine rules apply to that too. A trial's coin comes last of all.
    """

    def __init__(self, presence: PresenceRule, conditions: Conditions) -> None:
        super().__init__(presence.context, "speech", SpeechState())
        self.presence, self.conditions = presence, conditions
        self.dose_checks: list[Callable[[float], bool]] = []
        """For each medicine box, whether a dose within reach of a time may have been taken."""
        boxes = {dose.sensor for dose in self.home.medicine.values()}
        self._containers = [
            self.shared.sensors[name]
            for name, sensor in self.home.sensors.items()
            if name not in boxes and sensor.kind != "motion" and mentions_medicine(sensor.name)
        ]

    def request_prompt(
        self,
        now: float,
        need: Need,
        text: str,
        level: int = 1,
        media: str | None = None,
        *,
        veto: Suppression | None = None,
        previous_cause: str = "",
    ) -> Prompt | Suppression:
        """Emit a prompt for `need`, unless the caller's `veto` or the gate suppresses it.

        A suppression is recorded unless its cause equals `previous_cause`.
        """
        if self._is_about_medicine(need, text):
            text, media = self.home.phrases.check_medicine, None
        if previous_cause == Cause.MEDICINE_MAY_BE_TAKEN:
            return Suppression(previous_cause)  # that stays true of the dose that this need is for
        if self._get_assignment(need):
            return Suppression(Cause.WITHHELD)
        suppression = (
            veto or self.get_suppression(now, need, text) or self._randomise_need(now, need, text)
        )
        if suppression is None:
            return self._emit_prompt(now, need, text, level, media)
        if suppression.cause != previous_cause:
            self.record_suppression(now, need, suppression.cause, text, level)
        return suppression

    def get_suppression(self, now: float, need: Need, text: str) -> Suppression | None:
        """Return what would suppress the prompt `text` for `need` at `now`, if anything."""
        if need.kind != "by hand" and now < (until := self.conditions.get_emergency_end()):
            return Suppression(Cause.EMERGENCY, until)
        if self._is_about_medicine(need, text) and self._is_medicine_in_use(now, need):
            return Suppression(Cause.MEDICINE_MAY_BE_TAKEN)
        if need.kind == "by hand":
            return None
        if need.kind == "start" and get_risk(self.home, need) == "hazard":
            return Suppression(Cause.HAZARDOUS_START)
        if self.shared.outage_started_at is not None:
            return Suppression(Cause.DISCONNECTED)
        backlog_end = self.shared.outage_ended_at + BACKLOG_DELAY
        if need.since < self.shared.outage_ended_at and now < backlog_end and need.kind != "hazard":
            return Suppression(Cause.DISCONNECTED, backlog_end)
        if self.shared.mode == "away":
            return Suppression(Cause.AWAY_MODE)
        return None if need.kind == "hazard" else self._get_policy_suppression(now, need)

    def record_suppression(
        self, now: float, need: Need, cause: str, text: str, level: int = 1
    ) -> None:
        """Record that the prompt `text` was suppressed, under an id that a carer can rate."""
        id = self.context.create_id("held", now)
        subject = (need.activity, need.step, need.reason)
        decision = Suppressed(now, *subject, str(cause), need.kind, level, text, id, need.is_marked)
        self.context.decisions.append(decision)

    def remove_prompts(self, prompt_ids: Collection[str]) -> None:
        """Remove any of `prompt_ids` from the resident's display."""
        if self.state.displayed_prompt and self.state.displayed_prompt.id in prompt_ids:
            self.state.displayed_prompt = None

    def set_snooze(self, until: float) -> None:
        """Suppress ordinary prompts until the time `until`."""
        self.state.snoozed_until = until

    @override
    def run_due_actions(self, now: float) -> None:
        prompt = self.state.displayed_prompt
        if prompt and prompt.kind != "by hand" and now < self.conditions.get_emergency_end():
            self.state.displayed_prompt = None

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        self.remove_prompts([id])

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self.state.displayed_prompt = None

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        status.prompt = self.state.displayed_prompt  # the scheduler applies `is_displayed`
        status.snoozed_until = self.state.snoozed_until if self.state.snoozed_until > now else None

    def _get_assignment(self, need: Need) -> bool | None:
        """Return whether `need` is withheld, or None if it has not been randomised."""
        previous = self.state.randomised_needs.get(f"{need.kind}:{need.activity}")
        return (
            previous[1]
            if self.home.trial and previous and is_same_need(previous[0], need)
            else None
        )

    def _randomise_need(self, now: float, need: Need, text: str) -> Suppression | None:
        """Toss the coin, if this would be the first published prompt of an eligible need."""
        trial, activity = self.home.trial, self.home.activities.get(need.activity)
        if trial is None or self.shared.shadow or self._get_assignment(need) is not None:
            return None
        if not is_eligible(self.home, need) or self._is_about_medicine(need, text):
            return None
        if activity and activity.is_reminder and need.activity not in self.shared.activity_times:
            return None  # nothing has ever observed it, so withholding would measure nothing
        is_withheld = draw_uniform(trial.seed, need) < trial.withhold
        self.state.randomised_needs[f"{need.kind}:{need.activity}"] = need, is_withheld
        subject = (need.activity, need.step, need.kind, need.since)
        self.context.decisions.append(
            Assignment(now, *subject, trial.seed, trial.withhold, is_withheld)
        )
        return Suppression(Cause.WITHHELD) if is_withheld else None

    def _is_about_medicine(self, need: Need, text: str) -> bool:
        """A dose's own question is exempt: its rule asks only if the box has stayed shut."""
        if need.kind == "medicine":
            return False
        return text == self.home.phrases.check_medicine or mentions_medicine(text)

    def _is_medicine_in_use(self, now: float, need: Need) -> bool:
        if any(may_be_taken(now) for may_be_taken in self.dose_checks):
            return True
        # An activity tracks the use of its own containers, step by step.
        if need.activity in self.home.activities and need.kind != "start":
            return False
        return any(now < container.used_at + RECENT_MEDICINE_USE for container in self._containers)

    def _get_policy_suppression(self, now: float, need: Need) -> Suppression | None:
        shared, state, policy = self.shared, self.state, self.home.policy
        if shared.mode == "visitor":
            return Suppression(Cause.VISITOR_MODE)
        if self.presence.has_visitor:
            return Suppression(Cause.VISIT)
        if now < state.snoozed_until:
            return Suppression(Cause.SNOOZED, state.snoozed_until)
        is_awake = need.kind == "watch" and now - self.presence.movement.moved_at <= AWAKE_WITHIN
        if cause := self.presence.get_absence_cause():
            return None if is_awake and cause == Cause.AT_THE_DOOR else Suppression(cause)
        if policy.quiet:
            opens, closes = policy.quiet.get_next_occurrence(now, self.home.zone)
            if opens <= now:
                return None if is_awake else Suppression(Cause.QUIET_HOURS, closes)
        times = state.capped_prompt_times
        caps = ((Cause.DAILY_CAP, policy.per_day, DAY), (Cause.HOURLY_CAP, policy.per_hour, HOUR))
        for cause, cap, period in caps:
            if cap and len(times) >= cap and now < times[-cap] + period:
                return Suppression(cause, times[-cap] + period)
        if now < state.last_prompt_at + policy.pause:
            return Suppression(Cause.MIN_INTERVAL, state.last_prompt_at + policy.pause)
        return None

    def _emit_prompt(
        self, now: float, need: Need, text: str, level: int, media: str | None
    ) -> Prompt:
        state, policy = self.state, self.home.policy
        prompt = Prompt(
            id=self.context.create_id("prompt", now),
            time=now,
            expires=now + policy.expires,
            activity=need.activity,
            step=need.step,
            level=level,
            text=text,
            reason=need.reason,
            media=media,
            shadow=self.shared.shadow and need.kind != "by hand",
            room=self.presence.room,
            kind=need.kind,
            is_marked=need.is_marked,
        )
        if not prompt.shadow:
            state.displayed_prompt = prompt
        state.last_prompt_at = now
        if need.kind not in ("hazard", "by hand"):
            state.capped_prompt_times.append(now)
            del state.capped_prompt_times[: -max(policy.per_day or 1, policy.per_hour or 1)]
        self.context.decisions.append(prompt)
        return prompt
