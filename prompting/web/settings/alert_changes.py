"""Derive a bounded change to the home file from an alert that a carer marked as normal.

The change is only a proposal. None exists for medicine, hazards, alarms or calls for help.
"""

import math
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from prompting.engine.decisions import Alert, VisitOutcome, VisitResult
from prompting.engine.rules.watch_night import SETTLED_AFTER
from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR, MINUTE, _, format_hours_and_minutes
from prompting.home import Home
from prompting.home.values import WEEKDAYS, KeyPath
from prompting.journal.database import JournalReader
from prompting.summaries.forecast import get_rule_id, is_safety_rule
from prompting.summaries.local_time import get_local_date
from prompting.web.settings.change import Change, Edits, HomeSnapshot
from prompting.web.settings.entries import iter_entries
from prompting.web.settings.entry_changes import apply_form

MARGIN = 15 * MINUTE
"""A new limit exceeds the observed value by at least this, and is a multiple of it."""
MAX_INCREASE = 2 * HOUR
MAX_WINDOW_REDUCTION = HOUR
NIGHT_CORE = time(1), time(4, 30)
"""These hours always remain in the window of `night_door`."""

_SAFETY_REFUSAL = _(
    "No change is ever proposed for medicine, a hazard, an alarm or a call for help. "
    "If the rule itself is wrong, look at it under Settings."
)
_TOO_LARGE_REFUSAL = _(
    "To allow for this, the rule would have to be loosened too far, so no change is proposed. "
    "If it happens regularly, add a visit or an outing, or change the rule under Settings."
)
_NO_CHANGE_REFUSAL = _("There is no change to propose for this alert.")


class NoProposalError(PromptingError):
    """No change is proposed. The message tells the carer why."""


@dataclass(frozen=True)
class _Episode:
    """The first alert of a condition, and the time of its end if it has ended."""

    alert: Alert
    ended_at: float | None

    @property
    def overrun(self) -> float:
        """The seconds from the alert to the end of its condition."""
        if self.ended_at is None:
            raise NoProposalError(
                _(
                    "This is not over yet, so it is too soon to say what the rule should be. "
                    "Open it again from the day's list when it is over."
                )
            )
        return self.ended_at - self.alert.time


def propose_change(snapshot: HomeSnapshot, journal: JournalReader, alert: Alert) -> Change:
    """Return the change that allows for the cause of `alert`, or raise `NoProposalError`."""
    home = snapshot.home
    if alert.kind in ("medicine", "hazard", "sos") or (
        alert.kind in ("stall", "missed") and is_safety_rule(home, alert.rule)
    ):
        raise NoProposalError(_SAFETY_REFUSAL)
    sections = {"watch": ("watch", "outings"), "visit": ("visits",), "missed": ("routines",)}
    for entry in iter_entries(home):
        is_section = entry.key_path and entry.key_path[0] in sections.get(alert.kind, ())
        if is_section and get_rule_id(entry.key_path) == alert.rule:
            episode = _read_episode(journal, alert)
            if alert.rule == "no_movement":
                return _propose_stillness_limit(snapshot, journal, entry.section, episode)
            values = _compute_values(home, journal, entry.key_path, entry.section, episode)
            if not (
                change := apply_form(snapshot, entry, {**entry.initial_values, **values})
            ).is_empty:
                return change
    raise NoProposalError(_NO_CHANGE_REFUSAL)


def _read_episode(journal: JournalReader, alert: Alert) -> _Episode:
    """A condition that outlasts an acknowledgement raises further alerts, with other ids."""
    first = None
    for other in journal.read_records(Alert, since=alert.time - DAY, until=alert.time + 2 * DAY):
        if (other.kind, other.rule) != (alert.kind, alert.rule):
            continue
        if other.over and other.time >= alert.time:
            return _Episode(first or alert, other.time)
        first = None if other.over else first or other
    return _Episode(first or alert, None)


def _compute_values(
    home: Home, journal: JournalReader, key_path: KeyPath, rule: Any, episode: _Episode
) -> dict[str, list[str]]:
    """Return the new values of the fields of the form for `rule`."""
    alerted_at = episode.alert.time
    match key_path:
        case ("watch", "not_back"):
            return {"after": _format_limit(rule.after, rule.after + episode.overrun, HOUR)}
        case ("watch", "too_long", _):
            return {"after": _format_limit(rule.after, rule.after + episode.overrun, MINUTE)}
        case ("watch", "up_at_night"):
            observed = rule.alert_after + max(0.0, episode.overrun - SETTLED_AFTER)
            return {"alert_after": _format_limit(rule.alert_after, observed, MINUTE)}
        case ("watch", "not_up"):
            limit = _get_seconds(rule.by)
            observed = _get_seconds(_get_local_time(home, alerted_at)) + episode.overrun
            return {"by": [_format_time_of_day(_increase_limit(limit, observed))]}
        case ("watch", "night_door"):
            return {"between": _shrink_night_window(home, rule, alerted_at)}
        case ("outings", _):
            return {"late": _format_limit(rule.late, rule.late + episode.overrun, MINUTE)}
        case ("visits", id):
            return _compute_visit_values(home, journal, str(id), episode.alert)
    return {"prompt": []}


def _propose_stillness_limit(
    snapshot: HomeSnapshot, journal: JournalReader, rule: Any, episode: _Episode
) -> Change:
    """The limit that expired may have been adapted, so the stillness is measured from events."""
    home, alerted_at, overrun = snapshot.home, episode.alert.time, episode.overrun
    min_limit = min([rule.after, *rule.rooms.values()])
    movements = [
        (event.time, sensor.room)
        for event in journal.read_events(alerted_at - 2 * DAY, alerted_at - min_limit / 2)
        if event.live and (sensor := home.sensors.get(event.sensor)) and sensor.kind == "motion"
        if sensor.is_active(event.value)
    ]
    since, room = max(movements, default=(alerted_at - rule.after, ""))
    night = home.presence.night or home.policy.quiet
    limits: dict[KeyPath, tuple[str, float]] = {("after",): (_("By day"), rule.after)}
    if night and night.contains_time(_get_local_time(home, since)):
        limits = {("at_night",): (_("At night"), rule.at_night)}
    elif room in rule.rooms:
        limits["rooms", room] = _("In the {room}", room=room), rule.rooms[room]
    observed = alerted_at + overrun - since
    edits: Edits = {}
    details = []
    for keys, (label, limit) in limits.items():
        if limit < observed + MARGIN:
            new_limit = _increase_limit(limit, observed)
            edits["watch", "no_movement", *keys] = f"{new_limit / MINUTE:g}m"
            new_text, old_text = map(format_hours_and_minutes, (new_limit, limit))
            details.append(
                _(
                    "{when}, alert after {duration} (it was {old_duration})",
                    when=label,
                    duration=new_text,
                    old_duration=old_text,
                )
            )
    if not edits:
        raise NoProposalError(_NO_CHANGE_REFUSAL)
    return snapshot.build_change(_("Change no movement"), edits, details)


def _compute_visit_values(
    home: Home, journal: JournalReader, id: str, alert: Alert
) -> dict[str, list[str]]:
    """Drop the weekday of a visit that did not happen, or the alert if it is the only one."""
    outcomes = journal.read_records(VisitOutcome, since=alert.time - 1, until=alert.time + 1)
    missed = [item for item in outcomes if item.visit == id and item.result == VisitResult.MISSED]
    if not missed:
        return {}
    weekday = WEEKDAYS[get_local_date(home, missed[0].opens).weekday()]
    other_days = [day for day in home.visits[id].days if day != weekday]
    return {"days": other_days} if other_days else {"alert": []}


def _shrink_night_window(home: Home, rule: Any, alerted_at: float) -> list[str]:
    """Return the window without the opening at its edge. The core of the night is retained."""
    opened_at = alerted_at - rule.after
    opens, closes = rule.between.get_next_occurrence(opened_at, home.zone)
    if opened_at < opens:
        raise NoProposalError(_NO_CHANGE_REFUSAL)
    if opened_at - opens < closes - opened_at:
        bounds = math.ceil(opened_at / MARGIN + 1) * MARGIN, closes
    else:
        bounds = opens, math.floor(opened_at / MARGIN - 1) * MARGIN
    window = rule.between._make(_get_local_time(home, bound) for bound in bounds)
    reduction = closes - opens - (bounds[1] - bounds[0])
    keeps_core = bounds[0] < bounds[1] and all(map(window.contains_time, NIGHT_CORE))
    if reduction > MAX_WINDOW_REDUCTION or not keeps_core:
        raise NoProposalError(_TOO_LARGE_REFUSAL)
    return [f"{bound:%H:%M}" for bound in window]


def _increase_limit(limit: float, observed: float) -> float:
    new_limit = math.ceil(observed / MARGIN + 1) * MARGIN
    if new_limit <= limit:
        raise NoProposalError(_("The rule already allows for this."))
    if new_limit > limit + MAX_INCREASE:
        raise NoProposalError(_TOO_LARGE_REFUSAL)
    return new_limit


def _format_limit(limit: float, observed: float, unit: float) -> list[str]:
    return [f"{_increase_limit(limit, observed) / unit:g}"]


def _get_local_time(home: Home, timestamp: float) -> time:
    return datetime.fromtimestamp(timestamp, home.zone).time()


def _get_seconds(time_of_day: time) -> float:
    return time_of_day.hour * HOUR + time_of_day.minute * MINUTE


def _format_time_of_day(seconds: float) -> str:
    return f"{int(seconds // HOUR) % 24:02}:{int(seconds % HOUR // MINUTE):02}"
