"""The delivery state of alerts: repeats and acknowledgements. `conditions.py` has their causes."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import override

from prompting.engine.context import Context
from prompting.engine.decisions import Alert, AlertKind, get_first_id
from prompting.engine.rules.base import Rule
from prompting.engine.status import EngineStatus, OpenAlert
from prompting.engine.timestamps import CalendarTime, Timestamp
from prompting.formatting import HOUR, MINUTE, _

MAX_OPEN_ALERTS = 200
MAX_ACKNOWLEDGED_ALERTS = 30
"""Acknowledged alerts are retained so that an acknowledgement can be undone."""
URGENT_REPEAT_INTERVAL, DEFAULT_REPEAT_INTERVAL = 10 * MINUTE, 2 * HOUR
"""The delay before the first repeat. It doubles after each repeat."""
URGENT_KINDS = ("hazard", "medicine", "watch", "sos")
_MODE_NOTES = frozendict(
    away=_("The home is in away mode."), visitor=_("The home is in visitor mode.")
)


@dataclass(slots=True)
class Notification:
    """The latest revision of one alert."""

    alert: Alert
    raised_at: CalendarTime
    repeat_interval: float = 0.0
    repeat_at: Timestamp | None = None
    acknowledged_at: Timestamp | None = None
    has_backoff: bool = True
    is_pinned: bool = False
    """Its condition is not cleared, so it is never evicted."""


@dataclass(slots=True)
class NotificationsState:
    """Notifications by the alert's first id, oldest first."""

    notifications: dict[str, Notification] = field(default_factory=dict)


class Notifications(Rule[NotificationsState]):
    """The only source of `Alert` decisions. An alert repeats until it is acknowledged or over."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, "notifications", NotificationsState())
        self.get_current_text: Callable[[float, str], str] = lambda now, alert_id: ""
        """Returns up-to-date text for the repeat of an alert, or "" if there is none."""

    def raise_alert(
        self,
        now: float,
        kind: AlertKind,
        text: str,
        urgent: bool | None = None,
        rule: str = "",
        repeat_interval: float | None = None,
    ) -> str:
        """Raise an alert, and return its id. By default, `kind` decides whether it is `urgent`.

        Call this directly only for an incident, such as a second dose, which has no end that a
        sensor could show. A `repeat_interval` replaces the exponential backoff.
        """
        urgent = kind in URGENT_KINDS if urgent is None else urgent
        alert_id = self.context.create_id("alert", now)
        alert = Alert(alert_id, now, kind, self._append_mode(text), urgent, rule=rule)
        notification = self.state.notifications[alert_id] = Notification(alert, now)
        self.context.decisions.append(alert)
        self._schedule_repeats(now, notification, repeat_interval)
        if len(open_notifications := self._list_open()) > MAX_OPEN_ALERTS:
            evicted = min(
                open_notifications[:-1],
                key=lambda other: (other.is_pinned, other.alert.urgent, not other.alert.over),
            )
            del self.state.notifications[get_first_id(evicted.alert.id)]
        return alert_id

    def update_alert(self, now: float, alert_id: str, text: str, send: bool = True) -> None:
        """Replace the text of `alert_id`, and send the new revision if `send` is true."""
        if notification := self.state.notifications.get(alert_id):
            notification.alert = replace(notification.alert, text=self._append_mode(text))
            if send:
                self._send_revision(now, notification, notification.alert.text)

    def end_alert(self, now: float, alert_id: str, text: str, is_latched: bool = False) -> None:
        """Send `text` to say that the cause of `alert_id` is over. It stays open, if it was.

        If it `is_latched`, it remains urgent and repeats until it is acknowledged.
        """
        notification = self.state.notifications.get(alert_id)
        if notification is None or notification.alert.over:
            return
        urgent = is_latched and notification.acknowledged_at is None
        notification.alert = replace(notification.alert, text=text, urgent=urgent, over=True)
        notification.is_pinned, notification.repeat_at = False, None
        self._send_revision(now, notification, text)
        if urgent:
            self._schedule_repeats(now, notification)

    def stop_latched_repeats(self, rule: str) -> None:
        """Stop repeating the ended alerts of `rule`, which a new alert supersedes."""
        for notification in self._list_open():
            if notification.alert.over and notification.alert.rule == rule:
                notification.repeat_at = None

    def set_pinned(self, alert_id: str, is_pinned: bool) -> None:
        """Protect `alert_id` from eviction, or stop doing so."""
        if notification := self.state.notifications.get(alert_id):
            notification.is_pinned = is_pinned

    def list_unended_ids(self, kind: AlertKind) -> list[str]:
        """Return the ids of the retained alerts of `kind` that are not over."""
        return [
            alert_id
            for alert_id, notification in self.state.notifications.items()
            if notification.alert.kind == kind and not notification.alert.over
        ]

    def is_open(self, alert_id: str) -> bool:
        """Return whether `alert_id` is retained and not acknowledged."""
        notification = self.state.notifications.get(alert_id)
        return notification is not None and notification.acknowledged_at is None

    def get_acknowledgement_time(self, alert_id: str) -> float | None:
        """Return when `alert_id` was acknowledged, or None if it is open or not retained."""
        notification = self.state.notifications.get(alert_id)
        return notification.acknowledged_at if notification else None

    def reopen_alert(self, alert_id: str) -> None:
        """Undo the acknowledgement of `alert_id`, which may be the id of any revision."""
        if notification := self.state.notifications.get(get_first_id(alert_id)):
            notification.acknowledged_at = None

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        notifications = self.state.notifications
        if self.is_open(get_first_id(id)):
            notifications[get_first_id(id)].acknowledged_at = now
            evictable = sorted(
                (notification.acknowledged_at, alert_id)
                for alert_id, notification in notifications.items()
                if notification.acknowledged_at is not None and not notification.is_pinned
            )
            for _time, alert_id in evictable[:-MAX_ACKNOWLEDGED_ALERTS]:
                del notifications[alert_id]

    @override
    def run_due_actions(self, now: float) -> None:
        self.due = math.inf
        for notification in self._list_open():
            if notification.repeat_at is not None:
                if now >= notification.repeat_at:
                    self._send_repeat(now, notification)
                self.due = min(self.due, notification.repeat_at)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        status.alerts = [
            OpenAlert(**asdict(notification.alert), raised=notification.raised_at)
            for notification in self._list_open()
        ]

    def _list_open(self) -> list[Notification]:
        return [n for n in self.state.notifications.values() if n.acknowledged_at is None]

    def _schedule_repeats(
        self, now: float, notification: Notification, interval: float | None = None
    ) -> None:
        default = URGENT_REPEAT_INTERVAL if notification.alert.urgent else DEFAULT_REPEAT_INTERVAL
        notification.has_backoff = interval is None
        notification.repeat_interval = interval or default
        notification.repeat_at = now + notification.repeat_interval
        self.due = min(self.due, notification.repeat_at)

    def _send_repeat(self, now: float, notification: Notification) -> None:
        alert_id = get_first_id(notification.alert.id)
        if notification.alert.urgent and (text := self.get_current_text(now, alert_id)):
            self.update_alert(now, alert_id, text, send=False)
        raised_at = self.context.format_time(notification.raised_at, now)
        text = _("Not yet seen, from {time}: {text}", time=raised_at, text=notification.alert.text)
        self._send_revision(now, notification, text)
        if notification.has_backoff:
            notification.repeat_interval *= 2
        # A daemon that restarts after days emits all that fell due, so a long outage backs off too.
        outage_start = self.shared.outage_started_at
        outage_seconds = 0.0 if outage_start is None else now - outage_start
        notification.repeat_at = now + max(notification.repeat_interval, outage_seconds / 2)

    def _send_revision(self, now: float, notification: Notification, text: str) -> None:
        repeat = notification.alert.repeat + 1
        revision_id = f"{get_first_id(notification.alert.id)}.{repeat}"
        notification.alert = replace(notification.alert, id=revision_id, time=now, repeat=repeat)
        self.context.decisions.append(replace(notification.alert, text=text))

    def _append_mode(self, text: str) -> str:
        note = _MODE_NOTES.get(self.shared.mode)
        return text + " " + note if note else text
