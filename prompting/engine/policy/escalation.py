"""From a need to graded prompts and then an alert, for learned and written activities alike."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import override

from prompting.engine.causes import Cause, describe_cause
from prompting.engine.decisions import AlertKind, Prompt, Reason
from prompting.engine.need import Need
from prompting.engine.policy.speech import SpeechGate, Suppression
from prompting.engine.policy.wording import get_prompt_content, get_risk
from prompting.engine.rules.base import Rule
from prompting.engine.rules.sensor_health import SensorHealth
from prompting.engine.status import ConditionState, EngineStatus, NeedStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, CalendarTime, Timestamp
from prompting.formatting import _, ngettext

MAX_LEVEL = 3
ATTEMPTS_PER_FADE = 3
"""After this many consecutive unaided attempts, the first level drops by one."""


@dataclass(slots=True)
class Episode:
    """The escalation of one need. A clock jump discards it."""

    need: Need
    level: int
    prompt_at: CalendarTime | None
    prompt_interval: float
    alert_at: CalendarTime | None
    observed_since: CalendarTime
    sensors: list[str]
    """The need is real only if these have worked since `observed_since`."""
    suppression_cause: str = ""
    prompt_ids: list[str] = field(default_factory=list)
    """The prompts that were published."""
    is_uncertain: bool = False
    """A sensor may have missed the step, so no further prompt is emitted."""
    is_closed: bool = False
    condition_id: str = ""


@dataclass(slots=True)
class EscalationState:
    """`episodes` is keyed by the rule that raised the need, and the rest by activity."""

    episodes: dict[str, Episode] = field(default_factory=dict)
    unaided_counts: dict[str, int] = field(default_factory=dict)
    medicine_check_times: dict[str, Timestamp] = field(default_factory=dict)


class Escalation(Rule[EscalationState]):
    """Rules submit their needs under their key, `source`, and later resolve or discard them."""

    def __init__(self, speech: SpeechGate, health: SensorHealth) -> None:
        super().__init__(speech.context, "escalation", EscalationState())
        self.speech, self.conditions, self.health = speech, speech.conditions, health

    def discard_other_sources(self, sources: Collection[str]) -> None:
        """Discard the needs of rules that are not in `sources`."""
        for source in self.state.episodes.keys() - sources:
            self.discard_need(source)

    def get_need(self, source: str) -> Need | None:
        """Return the need that `source` last submitted, until it is resolved or discarded."""
        episode = self.state.episodes.get(source)
        return episode.need if episode else None

    def submit_need(
        self,
        now: float,
        source: str,
        need: Need,
        sensors: Collection[str],
        observed_since: float,
        deadline: float | None = None,
    ) -> None:
        """Replace the need of `source`. With a `deadline`, spread the prompts up to that time."""
        activity, policy = self.home.activities.get(need.activity), self.home.policy
        if activity is None or not activity.prompt:
            self.discard_need(source)
            return
        if previous := self.state.episodes.get(source):
            self.conditions.discard_condition(previous.condition_id)
        level, delay, interval = policy.first_level, 0.0, policy.repeat_after
        if deadline is not None:
            interval = max(interval, (deadline - now) / MAX_LEVEL)
        else:
            deadline = now + policy.alert_after if policy.escalate else None
            if policy.fading and not get_risk(self.home, need):
                level, delay = self._get_faded_start(need.activity)
            self.state.unaided_counts[need.activity] = -1  # finishing this attempt makes it 0
        self.state.episodes[source] = Episode(
            need, level, now + delay, interval, deadline, observed_since, sorted(sensors)
        )

    def discard_need(self, source: str) -> None:
        """Stop escalating the need of `source`. Its alert, if any, stays open."""
        if episode := self.state.episodes.pop(source, None):
            self.conditions.discard_condition(episode.condition_id)
            # A model's need can end within seconds, before its prompt has been read.
            if episode.need.kind != "learned":
                self.speech.remove_prompts(episode.prompt_ids)

    def resolve_need(self, now: float, source: str) -> None:
        """Record that the need of `source` is met, and clear its condition."""
        if (episode := self.state.episodes.get(source)) and episode.condition_id:
            time = self.context.format_time(now)
            text = _(
                "{step} needed help, and went on at {time}.",
                step=self._describe_step(episode.need),
                time=time,
            )
            self.conditions.clear_condition(now, episode.condition_id, text)
        self.discard_need(source)

    def count_finished_attempt(self, activity: str) -> None:
        """Count a finished attempt at `activity` towards fading."""
        self.state.unaided_counts[activity] = self.state.unaided_counts.get(activity, 0) + 1

    def accept_response(self, source: str, prompt_id: str) -> Need | None:
        """Close the need that `prompt_id` was for, and return it, unless it is a risky one."""
        episode = self.state.episodes.get(source)
        if episode and prompt_id in episode.prompt_ids and not get_risk(self.home, episode.need):
            episode.is_closed = True
            return episode.need
        return None

    def is_uncertain(self, source: str) -> bool:
        """Return whether a sensor may have missed the step that `source` needs."""
        return source in self.state.episodes and self.state.episodes[source].is_uncertain

    def has_alerted(self, source: str) -> bool:
        """Return whether the carer was alerted about the need of `source`."""
        return source in self.state.episodes and bool(self.state.episodes[source].condition_id)

    def list_tracked_activities(self) -> list[str]:
        """Return the activities in progress, and those that ended with a step still prompted."""
        needs = (episode.need for episode in self._list_open())
        prompted = (need.activity for need in needs if need.kind not in ("start", "routine"))
        return [*self.shared.current_steps, *prompted]

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        for source in self.state.episodes:
            self.accept_response(source, id)

    @override
    def run_due_actions(self, now: float) -> None:
        self.due = math.inf
        if self.state.episodes:
            # When two compete for the next prompt, a hazard or medicine goes first.
            for episode in sorted(self._list_open(), key=lambda e: not get_risk(self.home, e.need)):
                self.due = min(self.due, self._update_episode(now, episode))

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self.discard_other_sources(())

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return (episode.condition_id for episode in self.state.episodes.values())

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        for episode in self.state.episodes.values():
            need, (cause, text) = episode.need, self._explain_silence(episode)
            step = self._describe_step(need)
            time = self.context.format_time(need.since)
            text = _(
                "{step}, at {time}: {reason}. {explanation}",
                step=step,
                time=time,
                reason=need.reason,
                explanation=text,
            )
            yield Reason(need.activity, need.step, cause, text)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        status.needs = [
            NeedStatus(**asdict(episode.need), alerted=bool(episode.condition_id))
            for episode in self.state.episodes.values()
            if not episode.is_uncertain
            and (episode.condition_id in self.conditions or not episode.is_closed)
        ]

    def _list_open(self) -> list[Episode]:
        return [episode for episode in self.state.episodes.values() if not episode.is_closed]

    def _explain_silence(self, episode: Episode) -> tuple[str, str]:
        cause, format_time = episode.suppression_cause, self.context.format_time
        if episode.condition_id:
            return Cause.ALERTED, _("The carer has been alerted, so prompts have stopped.")
        if cause not in ("", Cause.SHADOW_MODE):
            return cause, _("Prompts are held back ({cause}).", cause=describe_cause(cause))
        if episode.is_closed:
            return Cause.PROMPTS_EXHAUSTED, _("There are no more prompts for this.")
        if episode.prompt_at is None:
            if episode.alert_at is None:
                return Cause.PROMPTED_ONCE, _("This home gives one prompt for each need.")
            text = _(
                "The last prompt is given; it waits until {time}.",
                time=format_time(episode.alert_at),
            )
            return Cause.AWAITING_ALERT, text
        if episode.prompt_ids or cause:
            text = _("The next prompt is due at {time}.", time=format_time(episode.prompt_at))
            return Cause.AWAITING_REPEAT, text
        return Cause.FADING, _("They have been managing alone, so the first prompt waits a little.")

    def _get_faded_start(self, activity: str) -> tuple[int, float]:
        """Return the first level and its delay. Fading below level 1 delays the hint."""
        policy, unaided_count = self.home.policy, self.state.unaided_counts.get(activity, 0)
        level = policy.first_level - max(0, unaided_count) // ATTEMPTS_PER_FADE
        delay = min(2, max(0, 1 - level)) * policy.repeat_after / 2
        return max(1, level), min(delay, policy.alert_after / 2)

    def _update_episode(self, now: float, episode: Episode) -> float:
        """Emit what is due for `episode`, and return the time of its next action."""
        alert_at = math.inf if episode.alert_at is None else episode.alert_at
        is_prompt_due = episode.prompt_at is not None and now >= episode.prompt_at
        if not episode.is_uncertain and (is_prompt_due or now >= alert_at):
            self._check_evidence(now, episode)
        if now >= alert_at:
            self.health.mark_change_overdue(episode.sensors, episode.observed_since)
            self._raise_alert(now, episode)
            episode.is_closed = True
            return math.inf
        if is_prompt_due and not episode.is_uncertain:
            return min(self._request_prompt(now, episode), alert_at)
        return alert_at if episode.prompt_at is None else min(episode.prompt_at, alert_at)

    def _check_evidence(self, now: float, episode: Episode) -> None:
        need = episode.need
        # Any outage ends an attempt at a step, but a start has no such guard.
        is_strict = need.kind == "start" and get_risk(self.home, need) == "medicine"
        if cause := self.health.get_uncertainty_cause(
            now, episode.sensors, episode.observed_since, is_strict
        ):
            text = get_prompt_content(self.home, need, episode.level)[0]
            self.speech.record_suppression(now, need, cause, text, episode.level)
            episode.is_uncertain, episode.prompt_at, episode.suppression_cause = True, None, cause

    def _request_prompt(self, now: float, episode: Episode) -> float:
        """Request the episode's next prompt, and return when to request one again."""
        need, escalates = episode.need, self.home.policy.escalate
        text, media = get_prompt_content(self.home, need, episode.level)
        is_single_check = escalates and get_risk(self.home, need) == "medicine"
        veto = self.speech.get_suppression(now, need, text)
        if is_single_check and not veto:
            checked_at = self.state.medicine_check_times.get(need.activity, UNSET_TIMESTAMP)
            if now < checked_at + self.home.activities[need.activity].give_up:
                veto, episode.prompt_at = Suppression(Cause.MEDICINE_CHECK_LIMIT), None
        previous_cause = episode.suppression_cause
        result = self.speech.request_prompt(
            now, need, text, episode.level, media, veto=veto, previous_cause=previous_cause
        )
        if not isinstance(result, Prompt):
            episode.suppression_cause = result.cause
            return result.until
        episode.suppression_cause = Cause.SHADOW_MODE if result.shadow else ""
        if not result.shadow:
            episode.prompt_ids.append(result.id)
        if is_single_check:
            self.state.medicine_check_times[need.activity] = now
        has_next_level = escalates and not is_single_check and episode.level < MAX_LEVEL
        episode.prompt_at = now + episode.prompt_interval if has_next_level else None
        episode.level += 1
        return math.inf if episode.prompt_at is None else episode.prompt_at

    def _raise_alert(self, now: float, episode: Episode) -> None:
        need, step = episode.need, self._describe_step(episode.need)
        risk = get_risk(self.home, need)
        if need.kind == "start" and risk == "hazard":
            risk = None  # an activity that has not started is no hazard
        if not self.home.policy.escalate or not (self.home.activities[need.activity].alert or risk):
            return
        if episode.is_uncertain:
            # A short outage is not reported, and must not leave the carer with no alert at all.
            if risk or not self.health.is_fault_reported(episode.sensors, need.since):
                text = _(
                    "Nothing was seen of {step}, but the sensors may have missed it. "
                    "Please check that all is well.",
                    step=step,
                )
                episode.condition_id = self.conditions.activate_condition(
                    now,
                    "sensor",
                    text,
                    bool(risk),
                    need.activity,
                    state=ConditionState.UNKNOWN,
                )
            return
        if episode.prompt_ids:
            outcome = ngettext(
                "{count} prompt did not help.",
                "{count} prompts did not help.",
                len(episode.prompt_ids),
            )
        elif self.shared.shadow:
            outcome = _("Nothing was said, as the home is in shadow mode.")
        else:
            cause = describe_cause(episode.suppression_cause) or _("there was no time for one")
            outcome = _("No prompt was given ({cause}).", cause=cause)
        since = self.context.format_time(need.since)
        text = _(
            "Help may be needed with {step}. At {time}: {reason}. {outcome}",
            step=step,
            time=since,
            reason=need.reason,
            outcome=outcome,
        )
        kind: AlertKind = risk or ("missed" if need.kind == "start" else "stall")
        episode.condition_id = self.conditions.activate_condition(
            now, kind, text + self.speech.presence.describe_absence(now), rule=need.activity
        )

    def _describe_step(self, need: Need) -> str:
        activity = self.home.activities[need.activity]
        step = activity.get_step(need.step)
        if step is None:
            return _('"{activity}"', activity=activity.name)
        return _('"{activity}" at the step "{step}"', activity=activity.name, step=step.name)
