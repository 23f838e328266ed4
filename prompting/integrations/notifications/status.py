"""Delivery progress and errors, for the carer's page."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from prompting.formatting import _, format_time, join_text
from prompting.integrations.notifications.channel import Channel
from prompting.integrations.notifications.queue import AlertQueue
from prompting.integrations.notifications.state import QueueEntry


@dataclass(frozen=True, slots=True)
class ContactStatus:
    """One contact's reachability. The field names are the JSON keys that health.js reads."""

    name: str
    service: str
    last_delivered_at: float | None
    error: str


@dataclass(frozen=True, slots=True)
class HeartbeatStatus:
    """The last heartbeat. The field names are the JSON keys that health.js reads."""

    last_sent_at: float | None
    error: str


@dataclass(frozen=True, slots=True)
class SenderStatus:
    """The state of notification delivery. It contains no secret."""

    warning: str
    contacts: list[ContactStatus]
    progress_by_alert_id: dict[str, str]
    heartbeat: HeartbeatStatus | None


def format_reachability_warning(channels: Collection[Channel]) -> str:
    """Return a warning if no contact is reachable, and otherwise ""."""
    if not channels:
        return _("No contact is set, so no alert is sent to a phone. Add one under Settings.")
    if all(channel.error for channel in channels):
        return join_text(
            " ", [_("No alert can reach anyone."), *map(format_channel_error, channels)]
        )
    return ""


def format_channel_error(channel: Channel) -> str:
    """Return the send or poll error of `channel`, or "" if it has none."""
    if channel.error:
        return _("Cannot reach {name}: {reason}.", name=channel.contact, reason=channel.error)
    if channel.poll_error:
        return _(
            "Cannot hear whether {name} has seen an alert: {reason}.",
            name=channel.contact,
            reason=channel.poll_error,
        )
    return ""


def format_progress(
    entry: QueueEntry, queue: AlertQueue, channels: Mapping[str, Channel], now: float
) -> str:
    """Return which contacts `entry` has been sent to, and which are pending."""
    zone = queue.home.zone
    if not entry.sent_at and entry.acknowledged_by is None:
        if entry.is_resolved and entry.is_technical_fault:
            return _("Not sent, since it was over first.")
        if (release_time := queue.get_release_time(entry, now)) > now:
            return _("Not urgent, so it waits until {time}.", time=format_time(release_time, zone))
    sentences = [
        _("Sent to {name} at {time}.", name=name, time=format_time(time, zone))
        for name, time in entry.sent_at.items()
    ]
    if entry.acknowledged_by:
        sentences.append(_("Seen by {name}.", name=entry.acknowledged_by))
    sentences += [
        _(
            "Not yet sent to {name}: {reason}.",
            name=name,
            reason=channels[name].error or _("it is on its way"),
        )
        for name in entry.pending_contacts
        if name not in entry.sent_at
    ]
    return join_text(" ", sentences) or _("Not sent to anyone.")
