"""One lifecycle for everything that is wrong until evidence shows otherwise.

A rule activates a condition, and only that rule's evidence or a carer's check clears it.
Acknowledging its alert stops that alert's repeats, and the condition then raises a new one.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import override

from prompting.engine.decisions import AlertKind, get_first_id
from prompting.engine.policy.notifications import URGENT_KINDS, Notifications
from prompting.engine.rules.base import Rule
from prompting.engine.status import ConditionState, ConditionStatus, EngineStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, CalendarTime, Timestamp
from prompting.formatting import DAY, MINUTE, Translatable, _, join_text

MAX_REALERT_DELAY = DAY
"""The delay from an acknowledgement to the next alert doubles, up to this."""
ABSENCE_BACKOFF_FACTOR, MAX_URGENT_ABSENCE_REALERTS = 8.0, 2
"""A carer who has acknowledged an absence three times, over hours, gains nothing from an alarm."""
EMERGENCY_COOLDOWN = 30 * MINUTE
"""An emergency suppresses prompts for this long after its sensor stops, unless a carer checks."""
MAX_ALERT_IDS = 10
FAULT_KINDS = ("sensor", "battery", "gap")
"""A carer cannot declare these over, since the fault is in the evidence itself."""


@dataclass(slots=True)
class Condition:
    """A condition that is not cleared."""

    kind: AlertKind
    rule: str
    text: Translatable
    urgent: bool
    since: CalendarTime
    alert_ids: list[str] = field(default_factory=list)
    """The first ids of its latest alerts, oldest first."""
    state: ConditionState = ConditionState.ACTIVE
    is_emergency: bool = False
    """It silences prompts, and is latched."""
    is_latched: bool = False
    """Its alert stays urgent after it is cleared, until a carer has acknowledged it."""
    repeat_interval: float | None = None
    """A fixed interval between repeats. While it is active, `realert_after` is fixed too."""
    realert_after: float | None = None
    """The delay from an acknowledgement to a new alert. None: there is no new alert."""
    backoff_count: int = 0
    is_downgraded: bool = False
    """Its latest alert was not urgent only because its state was unknown."""
    is_absence: bool = False
    """The resident has not come back, which may last for days."""
    is_absence_effect: bool = False
    """It results from an absence, whose later alerts include its text."""


@dataclass(slots=True)
class ConditionsState:
    """Conditions by id, which is that of their first alert."""

    conditions: dict[str, Condition] = field(default_factory=dict)
    emergency_ended_at: Timestamp = UNSET_TIMESTAMP


class Conditions(Rule[ConditionsState]):
    """The registry of conditions. Methods ignore an id that is empty or already cleared."""

    def __init__(self, notifications: Notifications) -> None:
        super().__init__(notifications.context, "conditions", ConditionsState())
        self.notifications = notifications
        notifications.get_current_text = self._describe_alert
        self.get_current_text: Callable[[float, str], str] = lambda now, condition_id: ""
        """Returns up-to-date text for a condition from the rule that tracks it, or ""."""

    def __contains__(self, condition_id: str) -> bool:
        return condition_id in self.state.conditions

    def activate_condition(
        self,
        now: float,
        kind: AlertKind,
        text: str,
        urgent: bool | None = None,
        rule: str = "",
        *,
        state: ConditionState = ConditionState.ACTIVE,
        is_emergency: bool = False,
        is_latched: bool = False,
        repeat_interval: float | None = None,
        realert_after: float | None = None,
        is_absence: bool = False,
        is_absence_effect: bool = False,
    ) -> str:
        """Add a condition, alert the carer, and return its id. `Condition` has the parameters."""
        urgent = kind in URGENT_KINDS if urgent is None else urgent
        condition = Condition(
            kind,
            rule,
            text,
            urgent,
            since=now,
            state=state,
            is_emergency=is_emergency,
            is_latched=is_latched,
            repeat_interval=repeat_interval,
            realert_after=realert_after,
            is_absence=is_absence,
            is_absence_effect=is_absence_effect,
        )
        self._raise_alert(now, condition, text, urgent)
        self.state.conditions[condition.alert_ids[0]] = condition
        if is_emergency or is_latched:
            self.notifications.stop_latched_repeats(rule)
            self.context.request_review()
        return condition.alert_ids[0]

    def report_condition(
        self, now: float, condition_id: str, text: str, urgent: bool | None = None
    ) -> None:
        """Send new `text` for a condition: in a new alert, unless the last one is still open."""
        if (condition := self.state.conditions.get(condition_id)) is None:
            return
        was_urgent = condition.urgent
        condition.text, condition.urgent = text, was_urgent if urgent is None else urgent
        if condition.urgent == was_urgent and not self.is_acknowledged(condition_id):
            self.notifications.update_alert(now, condition.alert_ids[-1], text)
        else:
            self._raise_alert(now, condition, text, condition.urgent)

    def set_text(self, now: float, condition_id: str, text: str) -> None:
        """Replace the text of a condition and of its alert, and send nothing."""
        if condition := self.state.conditions.get(condition_id):
            condition.text = text
            self.notifications.update_alert(now, condition.alert_ids[-1], text, send=False)

    def set_state(self, now: float, condition_id: str, state: ConditionState) -> None:
        """Record whether the sensors still show the condition."""
        condition = self.state.conditions.get(condition_id)
        if condition and condition.state != state:
            condition.state = state
            if condition.is_downgraded and state == ConditionState.ACTIVE:
                self._raise_again(now, condition_id, condition)
            self.context.request_review()

    def clear_condition(self, now: float, condition_id: str, text: str) -> None:
        """Clear a condition that evidence shows to be over, and send `text` to say so."""
        if condition := self._remove_condition(condition_id):
            is_latched = condition.is_latched or condition.is_emergency
            self.notifications.end_alert(now, condition.alert_ids[-1], text, is_latched)
            if condition.is_emergency:
                self.state.emergency_ended_at = now

    def discard_condition(self, condition_id: str) -> None:
        """Remove a condition that no longer applies. Nothing claims that it ended well."""
        self._remove_condition(condition_id)

    def discard_untracked(self, tracked_ids: Collection[str]) -> None:
        """Discard all but `tracked_ids`, as when their rules have left the home file."""
        for condition_id in self.state.conditions.keys() - tracked_ids:
            self.discard_condition(condition_id)

    def resolve_condition(self, now: float, alert_id: str) -> str | None:
        """Clear the condition of `alert_id` on a carer's word. Return its id if that is allowed."""
        if (condition_id := self._find_condition(alert_id)) is None:
            return None
        condition = self.state.conditions[condition_id]
        for related_id in condition.alert_ids:
            self.notifications.handle_acknowledgement(now, related_id)
        if condition.kind in FAULT_KINDS:
            return None
        self._remove_condition(condition_id)
        text = _(
            "A carer checked at {time}, and says that this is over: {text}",
            time=self.context.format_time(now),
            text=condition.text,
        )
        self.notifications.end_alert(now, condition.alert_ids[-1], text)
        return condition_id

    def is_acknowledged(self, condition_id: str) -> bool:
        """Return whether the latest alert of the condition has been acknowledged."""
        condition = self.state.conditions.get(condition_id)
        return condition is not None and not self.notifications.is_open(condition.alert_ids[-1])

    def is_urgent(self, condition_id: str) -> bool:
        """Return whether the condition exists and is urgent."""
        return condition_id in self and self.state.conditions[condition_id].urgent

    def has_absence(self) -> bool:
        """Return whether the carer has been alerted to an absence that has not ended."""
        return any(condition.is_absence for condition in self.state.conditions.values())

    def get_emergency_end(self) -> float:
        """Return until when an emergency suppresses prompts: infinity while one is active."""
        if any(condition.is_emergency for condition in self.state.conditions.values()):
            return math.inf
        return self.state.emergency_ended_at + EMERGENCY_COOLDOWN

    @override
    def run_due_actions(self, now: float) -> None:
        self.due = math.inf
        for condition_id, condition in self.state.conditions.items():
            realert_at = self._get_realert_time(condition)
            if now < realert_at:
                self.due = min(self.due, realert_at)
            else:
                self._raise_again(now, condition_id, condition)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        status.conditions = [
            ConditionStatus(
                id=condition_id,
                alert_id=condition.alert_ids[-1],
                kind=condition.kind,
                rule=condition.rule,
                text=self.get_current_text(now, condition_id) or condition.text,
                urgent=condition.urgent,
                state=condition.state,
                since=condition.since,
                acknowledged=self.is_acknowledged(condition_id),
                is_resolvable=condition.kind not in FAULT_KINDS,
            )
            for condition_id, condition in self.state.conditions.items()
        ]

    def _list_group(self, condition: Condition) -> list[Condition]:
        """Return the conditions that share one series of alerts with `condition`, itself included.

        Several watch rules can observe one event, as a fall is both stillness and a long stay.
        """

        def is_member(other: Condition) -> bool:
            is_loud = other.urgent and other.state == ConditionState.ACTIVE
            return other.kind == "watch" and is_loud and not other.is_absence

        if not is_member(condition):
            return [condition]
        return list(filter(is_member, self.state.conditions.values()))

    def _get_realert_time(self, condition: Condition) -> float:
        acknowledged_at = -math.inf
        for member in self._list_group(condition):
            time = self.notifications.get_acknowledgement_time(member.alert_ids[-1])
            acknowledged_at = max(acknowledged_at, math.inf if time is None else time)
        if condition.realert_after is None:
            return math.inf
        if condition.repeat_interval and condition.state == ConditionState.ACTIVE:
            return acknowledged_at + condition.realert_after
        factor = ABSENCE_BACKOFF_FACTOR if condition.is_absence else 2.0
        delay = condition.realert_after * factor ** min(condition.backoff_count, 20)
        return acknowledged_at + max(condition.realert_after, min(delay, MAX_REALERT_DELAY))

    def _raise_again(self, now: float, condition_id: str, condition: Condition) -> None:
        condition.text = self.get_current_text(now, condition_id) or condition.text
        is_observed = condition.state == ConditionState.ACTIVE
        if not (is_observed and condition.repeat_interval):
            for member in self._list_group(condition):
                member.backoff_count += 1
        since = self.context.format_time(condition.since, now)
        text = _("Not over since the alert at {time}: {text}", time=since, text=condition.text)
        is_known = condition.is_absence and condition.backoff_count > MAX_URGENT_ABSENCE_REALERTS
        if condition.is_absence:
            effects = (c.text for c in self.state.conditions.values() if c.is_absence_effect)
            text = join_text(" ", [text, *effects])
        # The carer has seen it, and with no new evidence there is no reason to wake them.
        self._raise_alert(now, condition, text, condition.urgent and is_observed and not is_known)
        condition.is_downgraded &= not is_known

    def _raise_alert(self, now: float, condition: Condition, text: str, urgent: bool) -> None:
        notifications = self.notifications
        for superseded_id in condition.alert_ids[-1:]:
            notifications.set_pinned(superseded_id, False)
            notifications.handle_acknowledgement(now, superseded_id)
        repeat_interval = condition.repeat_interval if urgent else None
        alert_id = notifications.raise_alert(
            now, condition.kind, text, urgent, condition.rule, repeat_interval
        )
        notifications.set_pinned(alert_id, True)
        condition.is_downgraded = condition.urgent and not urgent
        condition.alert_ids = [*condition.alert_ids[1 - MAX_ALERT_IDS :], alert_id]

    def _remove_condition(self, condition_id: str) -> Condition | None:
        if condition := self.state.conditions.pop(condition_id, None):
            self.notifications.set_pinned(condition.alert_ids[-1], False)
            if condition.is_emergency or condition.kind == "watch":
                self.context.request_review()
        return condition

    def _find_condition(self, alert_id: str) -> str | None:
        for condition_id, condition in self.state.conditions.items():
            if get_first_id(alert_id) in (condition_id, *condition.alert_ids):
                return condition_id
        return None

    def _describe_alert(self, now: float, alert_id: str) -> str:
        condition_id = self._find_condition(alert_id)
        return self.get_current_text(now, condition_id) if condition_id else ""
