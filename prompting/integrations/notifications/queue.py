"""Decides which contact gets which message, when, and how loudly. No I/O and no clock."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from prompting.engine.decisions import Alert, get_first_id
from prompting.formatting import DAY, HOUR, MINUTE, _, format_weekday, translate
from prompting.home import Home
from prompting.integrations.notifications.state import QueueEntry, generate_reply_code

SUMMARY_ID = ""
"""The `alert_id` of the daily summary's entry."""
MAX_ENTRIES = 100
RETENTION = 3 * DAY
"""How long an entry with nothing to send is retained, for its button and its resolution."""
LATE_THRESHOLD = 2 * MINUTE
FAILURE_TIMEOUT = 10 * MINUTE
"""A non-urgent alert escalates once its delivery has failed for this long."""
TRANSIENT_FAULT_KINDS = ("gap", "sensor")
FAULT_DELAY_FACTOR, MAX_FAULT_DELAY = 30, 30 * MINUTE
"""Those faults often end by themselves, so they wait for this multiple of `health.grace`."""
SINGLE_CONDITION_KINDS = ("watch", "hazard")
"""A rule of these kinds has one condition at a time, so its new alert replaces its last."""
PAUSE_KIND = "pause"
"""A pause of recording is no transient fault, so it is sent at once, even in quiet hours."""
LONG_OUTAGE = 45 * MINUTE
"""An outage of this length is reported even if it is over before that is possible."""


@dataclass(frozen=True)
class Message:
    """One notification for one contact."""

    home_name: str
    text: str
    urgent: bool = False
    alert_id: str = ""
    reply_code: str = ""
    """What its button sends back. If it is empty, the message has no button."""
    silent: bool = False
    """Deliver it with no sound or vibration, if the service can."""
    language: str = "en"
    """The language of `text`."""

    @property
    def title(self) -> str:
        """The notification's heading."""
        title = _("Urgent: {home}", home=self.home_name) if self.urgent else self.home_name
        return translate(title, self.language)

    @property
    def button_label(self) -> str:
        """The text of the button that acknowledges it."""
        return translate(_("I have seen this"), self.language)


class AlertQueue:
    """Escalates one home's alerts from each contact to the next."""

    def __init__(self, home: Home, entries: Iterable[QueueEntry] = ()) -> None:
        self.entries = {entry.alert_id: entry for entry in entries}
        self.configure(home)

    def configure(self, home: Home) -> None:
        """Switch to `home`, and delete all state about contacts that it does not have."""
        self.home, contacts = home, home.contacts
        for entry in list(self.entries.values()):
            was_sent = bool(entry.sent_at)
            entry.sent_at = {name: time for name, time in entry.sent_at.items() if name in contacts}
            entry.escalated_to = [name for name in entry.escalated_to if name in contacts]
            entry.set_pending([name for name in entry.pending_contacts if name in contacts])
            if entry.acknowledged_by and entry.acknowledged_by not in contacts:
                entry.acknowledged_by = ""
            # Without its recipients, a resolved alert would seem never to have been sent.
            if not contacts or (entry.is_resolved and was_sent and not entry.sent_at):
                del self.entries[entry.alert_id]

    def handle_alert(self, alert: Alert) -> None:
        """Queue a new alert from the engine, or apply its repeat, update or resolution."""
        alert_id = get_first_id(alert.id)
        entry = self.entries.get(alert_id)
        is_latched = alert.over and alert.urgent and (not entry or entry.acknowledged_by is None)
        if alert.over and not is_latched:
            if entry:
                self._resolve_entry(entry, alert)
        elif entry:
            self._update_entry(entry, alert)
        else:
            self._drop_superseded(alert)
            kind = PAUSE_KIND if (alert.kind, alert.rule) == ("gap", PAUSE_KIND) else alert.kind
            entry = QueueEntry(
                alert_id, alert.time, alert.text, alert.urgent, kind, rule=alert.rule
            )
            self.entries[alert_id] = entry
            self._trim_entries()

    def _drop_superseded(self, alert: Alert) -> None:
        """Stop a quiet alert that `alert` replaces. Only the latter will be told of the end."""
        if alert.rule and alert.kind in SINGLE_CONDITION_KINDS:
            for entry in self.entries.values():
                is_same = (entry.kind, entry.rule) == (alert.kind, alert.rule)
                if is_same and entry.is_open and not entry.urgent:
                    self.acknowledge(entry.alert_id)

    def _update_entry(self, entry: QueueEntry, alert: Alert) -> None:
        is_repeat = entry.text in alert.text
        if not entry.is_open:
            self._reopen_entry(entry, alert.time)
        elif is_repeat and not (alert.urgent or entry.urgent):
            return  # each contact is notified of a non-urgent alert once
        if alert.urgent and not entry.urgent:
            entry.escalated_at = alert.time
        entry.urgent, entry.latched = alert.urgent, alert.over
        if alert.over and not is_repeat:  # later contacts need the original text too
            entry.resolution_text = alert.text
        else:
            entry.updated_at, entry.text, entry.resolution_text = alert.time, alert.text, ""
        entry.set_pending(entry.escalated_to)

    def _resolve_entry(self, entry: QueueEntry, alert: Alert) -> None:
        if entry.is_resolved:
            return
        entry.resolution_text, entry.latched = alert.text, False
        if entry.kind == "gap" and not entry.sent_at:
            entry.is_long_outage = alert.time - entry.updated_at >= LONG_OUTAGE
        unsent_contacts = [] if entry.is_technical_fault else entry.pending_contacts
        entry.set_pending([*entry.sent_at, *unsent_contacts])

    def _trim_entries(self) -> None:
        def get_priority(entry: QueueEntry) -> tuple[bool, bool, float]:
            return entry.is_open or bool(entry.pending_contacts), entry.urgent, entry.updated_at

        if len(self.entries) > MAX_ENTRIES:
            del self.entries[min(self.entries.values(), key=get_priority).alert_id]

    def add_summary(
        self, now: float, scheduled_at: float, text: str, recipients: list[str]
    ) -> None:
        """Queue the daily summary, replacing an earlier one that is still unsent."""
        self.entries[SUMMARY_ID] = QueueEntry(
            SUMMARY_ID,
            now,
            text,
            acknowledged_by="",
            escalated_at=scheduled_at,
            pending_contacts=recipients,
        )

    def acknowledge(self, alert_id: str, contact: str = "") -> None:
        """Stop escalating. If an urgent alert reached several contacts, notify the others."""
        entry = self.entries.get(get_first_id(alert_id))
        if not entry or entry.acknowledged_by is not None:
            return
        entry.acknowledged_by = contact
        notified = [name for name in entry.escalated_to if name in entry.sent_at]
        if entry.is_resolved:
            entry.set_pending([name for name in entry.pending_contacts if name in notified])
        elif entry.urgent and len(notified) > 1:
            entry.set_pending([name for name in notified if name != contact])
        else:
            entry.set_pending([])

    def reopen(self, alert_id: str, now: float) -> None:
        """Undo an acknowledgement."""
        entry = self.entries.get(get_first_id(alert_id))
        if entry and entry.acknowledged_by is not None and not entry.is_resolved:
            self._reopen_entry(entry, now)
            entry.set_pending(entry.escalated_to)

    def _reopen_entry(self, entry: QueueEntry, now: float) -> None:
        # With the old code, an earlier press of the button would acknowledge it again.
        entry.acknowledged_by, entry.escalated_at = None, now
        entry.reply_code = generate_reply_code()

    def escalate_due(self, now: float) -> list[str]:
        """Escalate what is due, prune expired entries, and return the newly added contacts."""
        added_contacts = []
        for entry in list(self.entries.values()):
            entry.escalated_at = min(entry.escalated_at, now)  # the clock may have been set back
            while self._get_escalation_time(entry, now) <= now:
                name = self._get_remaining_contacts(entry)[0]
                entry.escalated_to.append(name)
                entry.pending_contacts.append(name)
                entry.escalated_at = now
                added_contacts.append(name)
            is_idle = (
                not entry.pending_contacts and self._get_escalation_time(entry, now) == math.inf
            )
            if is_idle and now - max([entry.updated_at, *entry.sent_at.values()]) > RETENTION:
                del self.entries[entry.alert_id]
        return added_contacts

    def get_next_due_time(self, now: float) -> float:
        """Return the first time after `now` of an escalation or a message's release."""
        entries = self.entries.values()
        times = [self._get_escalation_time(entry, now) for entry in entries]
        times += [self.get_release_time(entry, now) for entry in entries if entry.pending_contacts]
        return min((time for time in times if time > now), default=math.inf)

    def get_release_time(self, entry: QueueEntry, now: float) -> float:
        """Return the first time from `now` on at which `entry` may be sent."""
        is_new_pause = entry.kind == PAUSE_KIND and now < entry.updated_at + HOUR
        is_new_summary = entry.alert_id == SUMMARY_ID and now < entry.escalated_at + HOUR
        if entry.urgent or is_new_pause or is_new_summary:
            return now
        release_time = now
        if entry.kind in TRANSIENT_FAULT_KINDS and not entry.sent_at and entry.updated_at <= now:
            delay = min(FAULT_DELAY_FACTOR * self.home.health.grace, MAX_FAULT_DELAY)
            release_time = max(now, entry.updated_at + delay)
        if quiet_hours := self.home.alerts.quiet:
            start, end = quiet_hours.get_next_occurrence(release_time, self.home.zone)
            if start <= release_time:
                return end
        return release_time

    def _get_remaining_contacts(self, entry: QueueEntry) -> list[str]:
        return [
            name
            for name, contact in self.home.contacts.items()
            if name not in entry.escalated_to and (entry.urgent or not contact.urgent_only)
        ]

    def _get_escalation_time(self, entry: QueueEntry, now: float) -> float:
        # A resolved alert escalates only until one contact knows of it, and a fault not at all.
        is_finished = entry.is_resolved and (bool(entry.sent_at) or entry.is_technical_fault)
        if is_finished or entry.acknowledged_by is not None:
            return math.inf
        if not self._get_remaining_contacts(entry):
            return math.inf
        if not entry.escalated_to:
            return self.get_release_time(entry, now)
        settings, last_contact = self.home.alerts, entry.escalated_to[-1]
        timeout = settings.urgent_next_after if entry.urgent else settings.next_after
        if last_contact in entry.failed_contacts and last_contact not in entry.sent_at:
            timeout = 0 if entry.urgent else min(timeout, FAILURE_TIMEOUT)
        if timeout == math.inf:
            return math.inf
        return self.get_release_time(entry, max(entry.escalated_at + timeout, now))

    def get_ready_entries(self, contact: str, now: float) -> list[QueueEntry]:
        """Return the entries that may be sent to `contact` at `now`, oldest first."""
        return [
            entry
            for entry in self.entries.values()
            if contact in entry.pending_contacts and self.get_release_time(entry, now) <= now
        ]

    def build_message(self, entry: QueueEntry, contact: str, now: float) -> Message:
        """Return the latest revision of `entry`, worded so that it is true if it arrives late."""
        is_follow_up = contact in entry.sent_at
        text = entry.text
        if now - entry.updated_at > LATE_THRESHOLD:
            local_time = datetime.fromtimestamp(entry.updated_at, self.home.zone)
            weekday, time = format_weekday(local_time.weekday()), f"{local_time:%H:%M}"
            text = _("From {weekday} at {time}: {text}", weekday=weekday, time=time, text=text)
        if entry.alert_id != SUMMARY_ID and not (entry.is_open or entry.is_resolved):
            text = (
                _("Seen by {name}: {text}", name=entry.acknowledged_by, text=entry.text)
                if entry.acknowledged_by
                else _("Seen by someone: {text}", text=entry.text)
            )
        elif entry.is_resolved and is_follow_up:
            text = entry.resolution_text
        elif entry.resolution_text:
            text += "\n" + _("Since then: {text}", text=entry.resolution_text)
        is_minor = entry.is_technical_fault or (entry.is_open and not entry.urgent)
        reply_code = entry.reply_code if entry.acknowledged_by is None else ""
        silent = is_follow_up and is_minor
        language = self.home.contacts[contact].language or self.home.language
        text = translate(text, language)
        return Message(
            self.home.display_name,
            text,
            entry.is_loud,
            entry.alert_id,
            reply_code,
            silent,
            language,
        )

    def mark_delivered(self, entry: QueueEntry, contact: str, revision: int, now: float) -> None:
        """Record that the service of `contact` accepted the message built at `revision`."""
        entry.sent_at[contact] = now
        if contact in entry.failed_contacts:
            entry.failed_contacts.remove(contact)
        if contact in entry.pending_contacts:
            if revision == entry.revision:
                entry.pending_contacts.remove(contact)
        elif entry.is_resolved and entry.acknowledged_by is None:
            entry.pending_contacts.append(contact)  # a fault ended while its alert was in flight

    def mark_failed(self, contact: str, now: float) -> list[QueueEntry]:
        """Mark all that is ready for `contact` as failed, and return the newly failed entries."""
        ready_entries = self.get_ready_entries(contact, now)
        newly_failed = [entry for entry in ready_entries if contact not in entry.failed_contacts]
        for entry in newly_failed:
            entry.failed_contacts.append(contact)
        return newly_failed

    def deliver_due(
        self, now: float, unreachable: Collection[str] = ()
    ) -> list[tuple[str, Message]]:
        """Simulate instant services: mark all that is due as sent, and return it by contact.

        Each send to a contact in `unreachable` fails.
        """
        deliveries = []
        self.escalate_due(now)
        while True:
            for contact in self.home.contacts:
                if contact in unreachable:
                    self.mark_failed(contact, now)
                    continue
                for entry in self.get_ready_entries(contact, now):
                    deliveries.append((contact, self.build_message(entry, contact, now)))
                    self.mark_delivered(entry, contact, entry.revision, now)
            if not self.escalate_due(now):  # a failure escalates an urgent alert at once
                return deliveries
