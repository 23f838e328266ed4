"""The one answer to "is all well?", for the Today view, the list of homes and the daily summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from prompting.engine.decisions import get_first_id
from prompting.engine.status import ConditionState, EngineStatus
from prompting.formatting import _, format_time, ngettext
from prompting.home import Home
from prompting.summaries.day_summary import Severity
from prompting.summaries.facts import list_facts


class VerdictLevel(StrEnum):
    """The levels of a verdict, most severe first."""

    URGENT = "urgent"
    ATTENTION = "attention"
    UNKNOWN = "unknown"
    AWAY = "away"
    WELL = "well"


@dataclass(frozen=True, slots=True)
class Verdict:
    """A headline for the carer, and the `reasons` for it, most severe first."""

    level: VerdictLevel
    text: str
    reasons: tuple[str, ...] = ()

    @property
    def is_well(self) -> bool:
        """Whether the carer is told that all seems well."""
        return self.level is VerdictLevel.WELL


def get_verdict(
    home: Home, status: EngineStatus, *, online: bool = True, errors: Sequence[str] = ()
) -> Verdict:
    """Return the verdict on `status`. `online` and `errors` are the daemon's own state.

    It is `WELL` only if every condition is cleared, the home is connected and not in away mode,
    every fact is known and unremarkable, and no alert needs acknowledgement. An alert that is over
    needs it only if it is latched. Acknowledging an alert has no effect on its condition.
    """
    is_unreachable = not online or not (status.connected or status.is_paused)
    alerts = [alert for alert in status.alerts if alert.urgent or not alert.over]
    facts = list_facts(home, status, online=online, errors=errors)
    warnings, uncertainties = (
        [fact.format_line() for fact in facts if fact.severity is severity]
        for severity in (Severity.WARNING, Severity.UNKNOWN)
    )
    messages = _list_messages(home, status)
    is_urgent = any(message.is_urgent for message in messages)
    is_urgent |= is_unreachable or any(hazard.overdue for hazard in status.hazards)
    level = VerdictLevel.URGENT if is_urgent else VerdictLevel.ATTENTION
    reasons = (*(message.text for message in messages), *warnings, *uncertainties)

    if is_unreachable:
        return Verdict(level, _("The home cannot be heard"), reasons)
    if status.is_paused and not any(alert.urgent for alert in alerts):
        return Verdict(level, _("Recording is paused: nothing is watched"), reasons)
    if alerts:
        text = ngettext("{count} alert needs you", "{count} alerts need you", len(alerts))
        return Verdict(level, text, reasons)
    if any(condition.state is ConditionState.ACTIVE for condition in status.conditions):
        return Verdict(level, _("Seen, but not over"), reasons)
    if status.conditions:
        return Verdict(level, _("Seen, but not known to be over"), reasons)
    if warnings:
        return Verdict(level, _("Something needs a look"), reasons)
    if status.mode == "away":
        return Verdict(VerdictLevel.AWAY, _("Away: the resident is not being watched"), reasons)
    if not any(sensor.last_received_at for sensor in status.sensors.values()):
        return Verdict(VerdictLevel.UNKNOWN, _("Nothing has been heard yet"), reasons)
    if uncertainties:
        return Verdict(VerdictLevel.UNKNOWN, _("No trouble seen, but not all is known"), reasons)
    return Verdict(VerdictLevel.WELL, _("All seems well"))


class _Message(NamedTuple):
    is_urgent: bool
    time: float
    text: str


def _list_messages(home: Home, status: EngineStatus) -> list[_Message]:
    """Return each condition and each other open alert: urgent ones first, and then the newest."""

    def create_message(is_urgent: bool, time: float, template: str, text: str) -> _Message:
        time_text = format_time(time, home.zone, status.time)
        return _Message(is_urgent, time, template.format(time=time_text, text=text))

    messages = [
        create_message(item.urgent, item.since, _("Since {time}: {text}"), item.text)
        for item in status.conditions
    ]
    condition_alert_ids = {condition.alert_id for condition in status.conditions}
    messages += [
        create_message(alert.urgent, alert.raised, _("At {time}: {text}"), alert.text)
        for alert in status.alerts
        if (alert.urgent or not alert.over) and get_first_id(alert.id) not in condition_alert_ids
    ]
    return sorted(messages, reverse=True)
