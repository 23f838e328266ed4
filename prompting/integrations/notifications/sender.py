"""Delivers one home's alerts to its contacts. It runs on the daemon's event loop.

Delivery is at least once: a queue entry is committed with its alert, and is cleared only after the
service has accepted it. The queue is also in memory, so a full disk delays nothing.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, NamedTuple

from prompting.engine.decisions import Alert
from prompting.engine.status import EngineStatus
from prompting.errors import PromptingError
from prompting.formatting import MINUTE
from prompting.home import Home
from prompting.integrations.notifications.channel import Channel
from prompting.integrations.notifications.diagnostics import (
    build_test_message,
    describe_test_failure,
)
from prompting.integrations.notifications.heartbeat import HeartbeatSender
from prompting.integrations.notifications.queue import SUMMARY_ID, AlertQueue
from prompting.integrations.notifications.state import (
    QueueEntry,
    SenderState,
    deserialize_state,
    serialize_state,
)
from prompting.integrations.notifications.status import (
    ContactStatus,
    HeartbeatStatus,
    SenderStatus,
    format_channel_error,
    format_progress,
    format_reachability_warning,
)
from prompting.integrations.notifications.summary import (
    build_daily_summary,
    get_next_summary_time,
)
from prompting.integrations.notifications.workers import WorkerPool
from prompting.journal.database import JournalReader
from prompting.journal.records import (
    AckRecord,
    AnswerRecord,
    DeliveryRecord,
    JournalRecord,
    ReopenRecord,
)

MIN_POLL_INTERVAL, MAX_POLL_INTERVAL = 2.0, MINUTE
CHECK_INTERVAL = 10 * MINUTE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SenderContext:
    """The sender's dependencies on the running home."""

    journal: JournalReader
    append_record: Callable[[JournalRecord], None]
    save_state: Callable[[dict[str, Any]], None]
    """Commit the state soon, and pass it to the sender as `stored_state` after a restart."""
    acknowledge_alert: Callable[[str], object]
    get_status: Callable[[], EngineStatus]
    get_errors: Callable[[], list[str]]
    """The daemon's own errors, so that the summary gives no all-clear while one stands."""


class _JobKey(NamedTuple):
    """Identifies a background job. At most one task runs for each key."""

    name: str
    channel: Channel | None = None


class NotificationSender:
    """Pass it each journal record, and keep `run` running."""

    def __init__(
        self,
        home: Home,
        stored_state: dict[str, Any] | None,
        workers: WorkerPool,
        context: SenderContext,
    ) -> None:
        """Raise `ValueError` if `stored_state` is invalid."""
        state = deserialize_state(stored_state or {})
        self._workers, self._context = workers, context
        self._queue = AlertQueue(home, state.entries)
        self._last_summary_at = state.last_summary_at
        self._last_delivered_at = state.last_delivered_at
        self._heartbeat = HeartbeatSender(home, workers)
        self._jobs: dict[_JobKey, asyncio.Task[None]] = {}
        self._wakeup_event = asyncio.Event()
        self._channels: dict[str, Channel] = {}
        self._needs_save = bool(stored_state)
        self.configure(home)

    def configure(self, home: Home) -> None:
        """Switch to `home`, and discard the jobs and state of contacts that it does not have."""
        # Saving overwrites removed contacts, and lets a restart detect a missed summary.
        self._needs_save |= bool(self._channels or home.contacts)
        channels = {name: Channel(home, name, self._workers) for name in home.contacts}
        for name, channel in self._channels.items():
            if channel.home.contacts[name] == home.contacts.get(name):
                channel.home, channel.check_at, channel.retry_at = home, 0.0, 0.0
                channels[name] = channel
        for key, job in self._jobs.items():
            if key.channel and key.channel not in channels.values():
                job.cancel()
        self._home, self._channels = home, channels
        self._last_delivered_at = {
            name: sent_at for name, sent_at in self._last_delivered_at.items() if name in channels
        }
        if get_next_summary_time(self._queue.home, self._last_summary_at) == inf:
            self._last_summary_at = time.time()  # none was missed while summaries were disabled
        self._queue.configure(home)
        self._heartbeat.configure(home)
        self._wakeup_event.set()

    def handle_record(self, record: JournalRecord) -> None:
        """Apply `record`, if it is an alert, an acknowledgement or the undoing of one."""
        if not self._channels:
            return
        match record:
            case Alert():
                self._queue.handle_alert(record)
            case AckRecord():
                self._queue.acknowledge(record.id)
            case ReopenRecord():
                self._queue.reopen(record.alert_id, record.time)
            case _:
                return
        self._save_state()

    def handle_button_press(self, alert_id: str, contact: str) -> None:
        """Acknowledge `alert_id`, because `contact` pressed its button."""
        entry = self._queue.entries.get(alert_id)
        if entry and entry.acknowledged_by is not None:
            return
        self._queue.acknowledge(alert_id, contact if contact in self._channels else "")
        self._context.append_record(AnswerRecord(time.time(), alert_id, contact))
        self._save_state()
        with suppress(PromptingError):
            self._context.acknowledge_alert(alert_id)

    async def send_test_message(self, contact: str) -> None:
        """Send `contact` a test message, or raise `PromptingError`. The status shows the result."""
        message = build_test_message(self._home, contact)
        try:
            await self._channels[contact].send_message(message)
        except PromptingError as error:
            raise PromptingError(describe_test_failure(contact, error)) from None
        self._last_delivered_at[contact] = time.time()
        self._save_state()

    def get_status(self) -> SenderStatus:
        """Return each contact's reachability and each alert's progress."""
        now, channels = time.time(), self._channels
        heartbeat = HeartbeatStatus(self._heartbeat.last_sent_at, self._heartbeat.error)
        return SenderStatus(
            warning=format_reachability_warning(channels.values()),
            contacts=[
                ContactStatus(
                    name=name,
                    service=channel.service_name,
                    last_delivered_at=self._last_delivered_at.get(name),
                    error=format_channel_error(channel),
                )
                for name, channel in channels.items()
            ],
            progress_by_alert_id={
                alert_id: format_progress(entry, self._queue, channels, now)
                for alert_id, entry in self._queue.entries.items()
                if alert_id != SUMMARY_ID
            },
            heartbeat=heartbeat if self._heartbeat.is_enabled else None,
        )

    async def run(self) -> None:
        """Run until cancelled. A message that is then in flight stays in the queue."""
        try:
            while True:
                self._wakeup_event.clear()
                try:
                    delay = self._start_due_jobs()
                except Exception:
                    log.exception("%s: please report this", self._home.name)
                    delay = MINUTE
                # The wall clock may be adjusted, so it is read again each minute.
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if delay == inf else min(delay, MINUTE)):
                        await self._wakeup_event.wait()
        finally:
            for job in self._jobs.values():
                job.cancel()

    def _start_due_jobs(self) -> float:
        """Start the jobs that are due, and return the seconds until the next one is."""
        now, monotonic_now = time.time(), time.monotonic()
        added_contacts = self._queue.escalate_due(now)
        for name in added_contacts:
            self._channels[name].retry_at = 0.0
        if added_contacts or self._needs_save:
            self._save_state()
        self._last_summary_at = min(self._last_summary_at, now + MINUTE)  # if the clock went back
        delays = [self._queue.get_next_due_time(now) - now]

        def schedule_job(
            key: _JobKey, delay: float, job: Callable[[], Coroutine[Any, Any, None]]
        ) -> None:
            if delay > 0:
                delays.append(delay)
            elif key not in self._jobs:
                self._jobs[key] = asyncio.create_task(job())
                self._jobs[key].add_done_callback(partial(self._handle_job_done, key))

        for name, channel in self._channels.items():
            ready_entries = self._queue.get_ready_entries(name, now)
            for job_name, is_loud in (("send urgent", True), ("send", False)):
                if entries := [entry for entry in ready_entries if entry.is_loud == is_loud]:
                    job = partial(self._send_entry, channel, entries)
                    schedule_job(_JobKey(job_name, channel), channel.retry_at - monotonic_now, job)
            if channel.poll_budget and self._get_unacknowledged_entries(name):
                job = partial(self._poll_replies, channel)
                schedule_job(_JobKey("poll", channel), channel.poll_at - monotonic_now, job)
            job = partial(self._check_channel, channel)
            schedule_job(_JobKey("check", channel), channel.check_at - monotonic_now, job)
        summary_delay = get_next_summary_time(self._home, self._last_summary_at) - now
        schedule_job(_JobKey("summary"), summary_delay, self._enqueue_summary)
        heartbeat_delay = self._heartbeat.due_at - monotonic_now
        schedule_job(_JobKey("heartbeat"), heartbeat_delay, self._heartbeat.send_due)
        return min(delays)

    def _handle_job_done(self, key: _JobKey, job: asyncio.Task[None]) -> None:
        if not job.cancelled() and (error := job.exception()):
            log.error("%s: please report this", self._home.name, exc_info=error)
            job.get_loop().call_later(MINUTE, self._release_job, key)  # avoids a busy loop
        else:
            self._release_job(key)

    def _release_job(self, key: _JobKey) -> None:
        del self._jobs[key]
        self._wakeup_event.set()

    async def _send_entry(self, channel: Channel, entries: list[QueueEntry]) -> None:
        # Rotate after a failure, so that a message that is always rejected blocks no other.
        entry, contact = entries[channel.backoff.failure_count % len(entries)], channel.contact
        if contact not in entry.pending_contacts:
            return
        revision, error_text = entry.revision, ""
        try:
            await channel.send_message(self._queue.build_message(entry, contact, time.time()))
        except PromptingError as error:
            changed_entries, error_text = self._queue.mark_failed(contact, time.time()), str(error)
        else:
            self._last_delivered_at[contact] = time.time()
            self._queue.mark_delivered(entry, contact, revision, self._last_delivered_at[contact])
            changed_entries = [entry]
        for changed_entry in changed_entries:
            alert_id, succeeded = changed_entry.alert_id, not error_text
            record = DeliveryRecord(time.time(), alert_id, contact, succeeded, error_text)
            self._context.append_record(record)
        if changed_entries:
            self._save_state()

    def _get_unacknowledged_entries(self, contact: str) -> list[QueueEntry]:
        return [
            entry
            for entry in self._queue.entries.values()
            if entry.acknowledged_by is None and contact in entry.sent_at
        ]

    async def _poll_replies(self, channel: Channel) -> None:
        contact, budget = channel.contact, channel.poll_budget
        urgent = any(entry.is_loud for entry in self._get_unacknowledged_entries(contact))
        if budget and (delay := budget.acquire_token(urgent)):
            # Random, so that no contact always loses the race for the next token.
            channel.poll_at = time.monotonic() + delay * random.uniform(1, 1.2)
            return
        reply_codes, min_age = await channel.fetch_replies(), inf
        for entry in self._get_unacknowledged_entries(contact):
            min_age = min(min_age, time.time() - entry.sent_at[contact])
            if entry.reply_code in reply_codes:
                self.handle_button_press(entry.alert_id, contact)
        interval = min(max(min_age / 10, MIN_POLL_INTERVAL), MAX_POLL_INTERVAL)
        channel.poll_at = time.monotonic() + interval

    async def _check_channel(self, channel: Channel) -> None:
        await channel.check_configuration()
        interval = MINUTE if channel.configuration_error else CHECK_INTERVAL
        channel.check_at = time.monotonic() + interval

    async def _enqueue_summary(self) -> None:
        home, now = self._home, time.time()
        scheduled_at = get_next_summary_time(home, self._last_summary_at)
        errors, status = self._context.get_errors(), self._context.get_status()
        previous = self._queue.entries.get(SUMMARY_ID)
        is_unsent = previous is not None and not previous.sent_at
        since = -inf if is_unsent else self._last_summary_at
        build_summary = partial(
            build_daily_summary, home, self._context.journal, status, now, errors, since
        )
        text = await self._workers.run_in_thread("journal", build_summary)
        self._last_summary_at = now
        recipients = self._home.alerts.list_summary_recipients(self._home.contacts)
        self._queue.add_summary(now, scheduled_at, text, recipients)
        self._save_state()

    def _save_state(self) -> None:
        entries = list(self._queue.entries.values())
        state = SenderState(entries, self._last_summary_at, self._last_delivered_at)
        self._context.save_state(serialize_state(state))
        self._needs_save = False
        self._wakeup_event.set()
