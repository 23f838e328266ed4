"""The base class of watch rules: ask the resident, raise a condition, and clear it on evidence."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self, override

from prompting.engine.causes import Cause, describe_cause
from prompting.engine.decisions import Prompt, Reason
from prompting.engine.need import Need
from prompting.engine.policy.speech import SpeechGate, Suppression
from prompting.engine.rules.adaptive_limits import DailyHistory
from prompting.engine.rules.base import Rule
from prompting.engine.status import ConditionState
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import (
    MINUTE,
    _,
    capitalize_first,
    end_sentence,
    format_hours_and_minutes,
    format_list,
    join_text,
)
from prompting.home.everyday import AskingRule, WatchRule

QUESTION_LEAD = 10 * MINUTE
"""The resident is asked this long before the carer is alerted."""
REALERT_AFTER = 30 * MINUTE
SETTLING_TIME = 10 * MINUTE
"""After a long outage, the sensors get this long to show the resident before an alert."""


class WatchTimer(NamedTuple):
    """It started at `since`, and raises the rule's condition at `alert_at`."""

    since: float
    alert_at: float
    ask_at: float = math.inf
    is_inferred: bool = False
    """It rests on an absence of events, which an outage could explain."""

    @classmethod
    def from_timeout(cls, since: float, timeout: float) -> Self:
        """Return a timer for `timeout` seconds without events. The question comes within it."""
        return cls(since, since + timeout, since + timeout - min(QUESTION_LEAD, timeout / 4), True)


@dataclass(slots=True)
class WatchState:
    """The running timer and its condition. The fields after `alerted_at` belong to one subclass."""

    since: Timestamp | None = None
    prompt_id: str = ""
    asked_at: Timestamp = UNSET_TIMESTAMP
    confirmed_safe_at: Timestamp = UNSET_TIMESTAMP
    """When the resident last responded to the question, or a carer checked."""
    suppression_cause: str = ""
    condition_id: str = ""
    alerted_at: Timestamp = UNSET_TIMESTAMP
    event_at: Timestamp | None = None
    """The door's opening, the rising deadline, or the start of a day or of a night's walking."""
    is_arrival: bool = False
    last_active_at: Timestamp = UNSET_TIMESTAMP
    deferred_until: Timestamp = UNSET_TIMESTAMP
    daily_maxima: dict[str, float] = field(default_factory=dict)
    histories: dict[str, DailyHistory] = field(default_factory=dict)


class BaseWatchRule(Rule[WatchState]):
    """A subclass supplies the timer, its description and the evidence that clears it."""

    name = ""
    """What the carer reads."""
    phrase_key = ""
    """The attribute of `Phrases` with the default question."""
    is_urgent = True
    is_absence = False
    ignores_implied_off = True

    def __init__(self, speech: SpeechGate, id: str, settings: WatchRule) -> None:
        super().__init__(speech.context, f"watch:{id}", WatchState())
        self.speech, self.presence, self.conditions = speech, speech.presence, speech.conditions
        self.id, self.message = id, settings.message
        self.sensors = self.presence.sensors
        self.required_sensors = [*self.presence.motion_sensors, *self.home.presence.outer_doors]
        """The sensors whose fault could make an ordinary day trip the timer."""
        self.question = ""
        if isinstance(settings, AskingRule) and settings.ask:
            self.question = settings.wording or getattr(self.home.phrases, self.phrase_key)

    def get_timer(self, now: float) -> WatchTimer | None:
        """Return the timer that runs if no further event comes. It may also lower `due`."""
        raise NotImplementedError

    def describe_evidence(self, now: float, since: float) -> str:
        """Return what was observed from `since`, as a sentence without its full stop."""
        raise NotImplementedError

    def check_clearance(self, now: float) -> str:
        """Return the text that clears the condition, or "" while the evidence is insufficient."""
        raise NotImplementedError

    def get_timeout_at(self, time: float) -> float:
        """Return the timeout of a timer that would start at `time`, if that varies; else 0."""
        return 0.0

    def get_trigger_sensors(self, now: float) -> Collection[str]:
        """Return the sensors whose changes may start its timer. It may also lower `due`."""
        return ()

    @property
    def is_tripped(self) -> bool:
        """Whether it has asked or alerted, so that any change may be the evidence that ends it."""
        state = self.state
        return bool(state.condition_id or state.prompt_id or state.suppression_cause)

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        return self.is_tripped

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        if id == self.state.prompt_id:
            self.state.confirmed_safe_at = now

    @override
    def handle_resolution(self, now: float, condition_id: str) -> None:
        if condition_id == self.state.condition_id:
            self.state.confirmed_safe_at = now
            self.presence.record_carer_check(now)

    @override
    def run_due_actions(self, now: float) -> None:
        self.due = math.inf
        if not (self.state.condition_id and self._update_condition(now)):
            self._update_timer(now)
        self.is_idle = not self.is_tripped
        sensors = self.get_trigger_sensors(now) if self.is_idle else self.sensors
        self.context.subscriptions.set_sensors(self, sensors)

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.condition_id]

    @override
    def describe_condition(self, now: float, condition_id: str) -> str:
        return self._format_alert(now)

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        state, name = self.state, self.name
        if state.condition_id:
            text = _('The watch rule "{name}" has alerted the carer.', name=name)
            yield Reason(self.id, "", Cause.ALERTED, text)
        elif state.prompt_id:
            text = _(
                'The watch rule "{name}" has spoken once, and will alert the carer '
                "if nothing changes.",
                name=name,
            )
            yield Reason(self.id, "", Cause.AWAITING_ALERT, text)
        elif cause := state.suppression_cause:
            text = _(
                'The watch rule "{name}" is held back ({cause}).',
                name=name,
                cause=describe_cause(cause),
            )
            yield Reason(self.id, "", cause, text)

    def list_faulty_sensors(self) -> list[str]:
        """Return those of `required_sensors` that have a fault."""
        return [name for name in self.required_sensors if self.shared.sensors[name].fault]

    def _update_timer(self, now: float) -> None:
        state = self.state
        timer = self.get_timer(now)
        if self.shared.is_paused:
            timer = None
        if (since := timer and timer.since) != state.since:
            self.speech.remove_prompts([state.prompt_id])
            state.since, state.prompt_id, state.suppression_cause = since, "", ""
        if timer is None:
            return
        retry_at = self._request_question(now, timer) if now <= timer.alert_at else math.inf
        if now < timer.alert_at:
            self.due = min(self.due, timer.alert_at, retry_at)
            return
        alert_at, urgent_at = self._get_alert_times(now, timer)
        if now >= alert_at:
            self._raise_condition(now, urgent=self.is_urgent and now >= urgent_at)
        self.due = min(time for time in (self.due, alert_at, urgent_at, math.inf) if time > now)

    def _update_condition(self, now: float) -> bool:
        """Clear or update the condition, and return whether it still exists."""
        state, conditions = self.state, self.conditions
        away_since = self.presence.state.away_since
        if away_since is not None and away_since >= state.alerted_at:
            conditions.clear_condition(now, state.condition_id, _("The home is now in away mode."))
        elif state.condition_id in conditions and (text := self.check_clearance(now)):
            conditions.clear_condition(now, state.condition_id, text)
        if state.condition_id not in conditions:
            state.condition_id = state.prompt_id = ""
            return False
        is_provisional = self.is_urgent and not conditions.is_urgent(state.condition_id)
        if is_provisional and (timer := self.get_timer(now)):
            urgent_at = max(timer.alert_at, self._get_alert_times(now, timer)[1])
            if now >= urgent_at:
                state.since = timer.since
                conditions.report_condition(now, state.condition_id, self._format_alert(now), True)
            else:
                self.due = min(self.due, urgent_at)
        is_blind = self.presence.coverage.blind_since is not None
        is_observed = conditions.is_urgent(state.condition_id) == self.is_urgent and not is_blind
        new_state = ConditionState.ACTIVE if is_observed else ConditionState.UNKNOWN
        conditions.set_state(now, state.condition_id, new_state)
        return True

    def _get_alert_times(self, now: float, timer: WatchTimer) -> tuple[float, float]:
        """Return when to alert for an expired `timer`, and when that alert is urgent.

        An outage delays nothing unless it hid over half of the timeout. The carer has then been
        alerted to the outage itself, and this alert is quiet until half a timeout was observed.
        """
        coverage, timeout = self.presence.coverage, timer.alert_at - timer.since
        hidden_seconds = coverage.measure_blind_time(timer.since, timer.alert_at)
        if not timer.is_inferred or hidden_seconds <= timeout / 2:
            return timer.alert_at, timer.alert_at
        if coverage.blind_since is not None:
            return math.inf, math.inf
        required_seconds = max(timeout, self.get_timeout_at(coverage.restored_at)) / 2
        urgent_at = timer.since + coverage.measure_blind_time(timer.since, now) + required_seconds
        return min(coverage.restored_at + SETTLING_TIME, urgent_at), urgent_at

    def _request_question(self, now: float, timer: WatchTimer) -> float:
        """Request the question if it is due, and return when to try next."""
        state = self.state
        if not self.question or state.prompt_id:
            return math.inf
        if now < timer.ask_at:
            return timer.ask_at
        need = Need(timer.ask_at, self.id, "", "watch", self.describe_evidence(now, timer.since))
        veto = Suppression(Cause.SENSOR_FAULT) if self.list_faulty_sensors() else None
        result = self.speech.request_prompt(
            now, need, self.question, veto=veto, previous_cause=state.suppression_cause
        )
        if isinstance(result, Prompt):
            state.prompt_id, state.asked_at, state.suppression_cause = result.id, now, ""
            return math.inf
        state.suppression_cause = result.cause
        return result.until

    def _raise_condition(self, now: float, urgent: bool) -> None:
        state = self.state
        state.alerted_at, state.suppression_cause = now, ""
        realert_after = REALERT_AFTER if self.is_urgent else None
        state.condition_id = self.conditions.activate_condition(
            now,
            "watch",
            self._format_alert(now),
            urgent,
            self.id,
            realert_after=realert_after,
            is_absence=self.is_absence,
        )
        self.context.request_review()

    def _format_alert(self, now: float) -> str:
        state = self.state
        since = state.alerted_at if state.since is None else state.since
        evidence = self.describe_evidence(now, since)
        sentences = [self.message, end_sentence(capitalize_first(evidence))]
        if faulty := self.list_faulty_sensors():
            quoted_names = (_('"{name}"', name=self.home.sensors[id].name) for id in faulty)
            names = format_list(quoted_names, 3)
            sentences.append(
                _("A sensor has a fault ({names}), and may have missed them.", names=names)
            )
        if (blind_seconds := self.presence.coverage.measure_blind_time(since, now)) >= 2 * MINUTE:
            duration = format_hours_and_minutes(blind_seconds)
            sentences.append(
                _("The sensors could not be heard for {duration} of that time.", duration=duration)
            )
        if state.prompt_id and not self.shared.shadow:
            time = self.context.format_time(state.asked_at)
            sentences.append(_("They were spoken to at {time}.", time=time))
        return join_text(" ", filter(None, [*sentences, _("Please check that all is well.")]))
