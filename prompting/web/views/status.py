"""A home's present state, for the carer's views."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from prompting.daemon.handle import HomeHandle
from prompting.daemon.status import HomeStatus
from prompting.engine.decisions import Presence, get_first_id
from prompting.engine.status import ConditionState, EngineStatus
from prompting.home.recurrence import describe_repeat
from prompting.journal.annotations import OPEN_ATTEMPT_TIMEOUT, Annotations
from prompting.journal.database import JournalError, JournalReader
from prompting.summaries import lanes
from prompting.summaries.facts import describe_last_movement, list_facts
from prompting.summaries.local_time import get_day_start, get_local_date
from prompting.summaries.verdict import get_verdict


@dataclass(frozen=True, slots=True)
class AlertView:
    """A condition that is not cleared, or an unacknowledged alert that has no such condition."""

    key: str
    """Unchanged by repeats and by a condition's new alerts, so that the item does not move."""
    id: str
    text: str
    since: float
    urgent: bool
    delivery: str
    over: bool = False
    acknowledged: bool = False
    condition_state: ConditionState | None = None
    is_resolvable: bool = False


def build_status_view(handle: HomeHandle) -> dict[str, Any]:
    """Return the document that status.js polls."""
    status = handle.get_status()
    home, engine, online, errors = status.home, status.engine, status.online, status.errors
    verdict = get_verdict(home, engine, online=online, errors=errors)
    try:
        midnight = get_day_start(home, get_local_date(home, status.time))
        changes = handle.journal.read_records(Presence, since=midnight)
        marked_attempt = _read_marked_attempt(handle.journal, status)
    except JournalError:  # alerts must be displayed even if the journal is unreadable
        changes, marked_attempt = [], None
    contacts = status.contacts
    return {
        "time": status.time,
        "mode": engine.mode,
        "snoozed_until": engine.snoozed_until,
        "online": online,
        "is_paused": engine.is_paused,
        "verdict": {"level": verdict.level, "text": verdict.text},
        "facts": list_facts(home, engine, online=online, errors=errors, presence_changes=changes),
        "last_seen": describe_last_movement(home, engine).format_line(),
        "inferred_activity": lanes.describe_activity(home, engine.activity, engine.step),
        "marked_attempt": marked_attempt,
        "silence": lanes.format_silence(engine.silence),
        "alerts": _list_alerts(engine, contacts.progress_by_alert_id if contacts else {}),
        "reminders": [
            asdict(item) | {"interval": describe_repeat(item.every) if item.every else ""}
            for item in sorted(engine.reminders, key=lambda reminder: reminder.due)
        ],
        "contacts": contacts,
        "sensors": [
            {
                "name": home.sensors[sensor_id].name,
                "room": home.sensors[sensor_id].room,
                "active": sensor.active,
                "last_received_at": sensor.last_received_at,
                "fault": sensor.fault,
                "battery_low": sensor.battery_low,
            }
            for sensor_id, sensor in engine.sensors.items()
        ],
    }


def _list_alerts(status: EngineStatus, deliveries: Mapping[str, str]) -> list[AlertView]:
    views = [
        AlertView(
            key=condition.id,
            id=condition.alert_id,
            text=condition.text,
            since=condition.since,
            urgent=condition.urgent,
            delivery=deliveries.get(condition.alert_id, ""),
            acknowledged=condition.acknowledged,
            condition_state=condition.state,
            is_resolvable=condition.is_resolvable,
        )
        for condition in status.conditions
    ]
    condition_alert_ids = {view.id for view in views}
    for alert in status.alerts:
        if (key := get_first_id(alert.id)) not in condition_alert_ids:
            delivery = deliveries.get(key, "")
            views.append(
                AlertView(key, key, alert.text, alert.raised, alert.urgent, delivery, alert.over)
            )
    return views


def _read_marked_attempt(journal: JournalReader, status: HomeStatus) -> dict[str, Any] | None:
    """Return the attempt in progress that was started last, if any."""
    attempts = Annotations.read_from(journal, status.time - OPEN_ATTEMPT_TIMEOUT).get_open_attempts(
        status.time
    )
    if not attempts:
        return None
    mark_id, attempt = attempts.popitem()
    text = lanes.describe_activity(status.home, attempt.activity, attempt.step)
    return {"id": mark_id, "value": attempt, "step": attempt.step, "text": text}
