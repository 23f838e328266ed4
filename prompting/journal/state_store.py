"""Decides when a home's state is written to its journal, and restores it after a restart.

An engine snapshot costs as much as a hundred events. So one is written with each prompt, alert and
command, and otherwise periodically. After a crash, the events since the snapshot are replayed.
"""

import logging
import random
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, FiniteFloat, TypeAdapter, ValidationError

from prompting.engine.decisions import Alert, Progress, Silence, Suppressed
from prompting.engine.engine import MAX_TIMESTAMP, MIN_TIMESTAMP, Engine
from prompting.engine.migration import VERSION
from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR, MINUTE, _
from prompting.journal.database import (
    Event,
    Journal,
    JournalCorruptError,
    JournalError,
    acquire_lock,
)
from prompting.journal.records import (
    AnswerRecord,
    DeliveryRecord,
    JournalRecord,
    get_stored_kind,
)
from prompting.journal.repair import repair_journal
from prompting.journal.replay import replay_journal


class StoredPause(NamedTuple):
    """A pause of recording. It is stored as a list."""

    until: FiniteFloat | None
    changed_values: dict[str, str]
    """The latest value of each sensor that has turned off since its start, or hazard turned on."""


SNAPSHOT_INTERVAL = MINUTE
PRUNE_INTERVAL = HOUR
COMMITS_PER_CHECKPOINT = 300
COMMIT_RETRY_DELAY = 2.0
MAX_RECENT_DIGESTS = 120
DIGEST_SIZE = 4
_QUARANTINE_PREFIX = "damaged "
_QUARANTINE_TIME_KEY = f"{_QUARANTINE_PREFIX}at"
_KINDS_WITHOUT_SNAPSHOT = frozenset(
    map(get_stored_kind, (Progress, Suppressed, Silence, DeliveryRecord, AnswerRecord))
)
"""These records follow from replayed events, or do not affect the engine."""
_HEX_ADAPTER: TypeAdapter[Any] = TypeAdapter(Annotated[str, AfterValidator(bytes.fromhex)])
_ADAPTER_BY_STORED_KEY: dict[str, TypeAdapter[Any]] = {
    "engine": TypeAdapter(dict[str, Any]),
    "contacts": TypeAdapter(dict[str, Any]),
    "heard": TypeAdapter(Annotated[float, Field(gt=MIN_TIMESTAMP, lt=MAX_TIMESTAMP)] | None),
    "outbox": TypeAdapter(dict[str, str]),
    "receipts": _HEX_ADAPTER,
    "backlog": _HEX_ADAPTER,
    "last_packet_id": TypeAdapter(int),
    "broker_started_at": TypeAdapter(FiniteFloat | None),
    "qos1_topics": TypeAdapter(list[str]),
    "pause": TypeAdapter(StoredPause | None),
    "resumed_at": TypeAdapter(FiniteFloat),
    "shared_sources": TypeAdapter(list[str]),
    "tablet_seen_at": TypeAdapter(FiniteFloat | None),
    "unheard_at": TypeAdapter(FiniteFloat),
    _QUARANTINE_TIME_KEY: TypeAdapter(FiniteFloat),
}

log = logging.getLogger(__name__)


class StateStore:
    """One home's journal, and all of its state that must survive a restart."""

    def __init__(self, path: Path, retention_days: int, disk_executor: Executor) -> None:
        self._lock, self._disk_executor = acquire_lock(path), disk_executor
        self.journal = Journal(path, retention_days)
        self.last_received_at: float | None = None
        """The last time at which the daemon was receiving sensor events."""
        self.queued_alerts: dict[str, str] = {}
        """The payloads of the alerts that the broker has not confirmed, by alert id."""
        self.recent_digests: deque[bytes] = deque(maxlen=MAX_RECENT_DIGESTS)
        """Digests of recent QoS 1 messages, which a crash before PUBACK causes to be resent."""
        self.commit_error = ""
        """The last commit's error, or an empty string if it succeeded."""
        self.corruption_message = ""
        """A sentence for the carer about detected corruption. It is cleared once reported."""
        self.restored_values: dict[str, Any] = {}
        """The restored values that other components stored, by key."""
        self.on_record: Callable[[JournalRecord], None] | None = None
        """Called with each record before its commit, so values it stores are in that commit."""
        self._needs_snapshot = True
        self._pending_values: dict[str, Any] = {}
        # Random offsets spread the maintenance of many homes over time.
        self.journal.commit_count = random.randrange(COMMITS_PER_CHECKPOINT)
        self._snapshot_at = self._prune_at = time.monotonic() + random.uniform(0, SNAPSHOT_INTERVAL)
        self._retry_at = -inf

    def restore_engine(self, engine: Engine) -> list[Alert]:
        """Restore `engine`, and return the alerts that replaying the latest events raises.

        Corruption does not stop the home, because its hazards would then be unmonitored.
        Unreadable data is quarantined, and reported to the carer.
        """
        try:
            json_by_key, events = self.journal.load_state()
        except JournalCorruptError as error:
            self._repair_journal(error)
            json_by_key, events = self.journal.load_state()
        self._decode_values(json_by_key)
        values = self.restored_values
        self.last_received_at, self.queued_alerts = (
            values.pop("heard", None),
            values.pop("outbox", {}),
        )
        self.recent_digests.extend(split_digests(values.pop("receipts", b"")))
        if "engine" not in values:
            return []
        if isinstance(version := values["engine"].get("version"), int) and version > VERSION:
            raise PromptingError(f"{self.journal.path} is from a newer release. Upgrade prompting.")
        try:
            alerts = _restore_engine(engine, values["engine"], events)
        except Exception as error:
            self.quarantine_value("engine", f"{error!r:.200}")
            return []
        del values["engine"]
        return alerts

    def _decode_values(self, json_by_key: dict[str, bytes]) -> None:
        for key in _ADAPTER_BY_STORED_KEY.keys() & json_by_key.keys():
            try:
                self.restored_values[key] = _ADAPTER_BY_STORED_KEY[key].validate_json(
                    json_by_key[key]
                )
            except ValidationError as error:
                self.restored_values[key] = json_by_key[key].decode(errors="backslashreplace")
                self.quarantine_value(key, error.errors()[0]["msg"])
        has_quarantined_values = any(key.startswith(_QUARANTINE_PREFIX) for key in json_by_key)
        if has_quarantined_values and _QUARANTINE_TIME_KEY not in self.restored_values:
            self._start_quarantine_period()  # earlier releases stored no time

    def _repair_journal(self, error: JournalCorruptError) -> None:
        path = repair_journal(self.journal)
        log.error("%s. It is kept as %s; a new one has all readable rows.", error, path)
        self.corruption_message = _(
            "The journal was damaged, and is kept as {name}.", name=path.name
        )

    def quarantine_value(self, key: str, reason: str) -> None:
        """Report the restored value of `key` as corrupt, and move it to a quarantine key."""
        log.error('the journal %s is damaged: its "%s": %s', self.journal.path, key, reason)
        self.set_value(f"{_QUARANTINE_PREFIX}{key}", self.restored_values.pop(key, None))
        self._start_quarantine_period()
        self.corruption_message = self.corruption_message or _("A part of the journal was damaged.")

    def _start_quarantine_period(self) -> None:
        self.restored_values[_QUARANTINE_TIME_KEY] = now = time.time()
        self.set_value(_QUARANTINE_TIME_KEY, now)

    def append_record(self, record: JournalRecord) -> None:
        """Add `record` to the next commit."""
        self.journal.append_record(record)
        if self.on_record:
            self.on_record(record)

    def set_value(self, key: str, value: object) -> None:
        """Set `key` to `value` in the next commit."""
        self._pending_values[key] = value

    def request_snapshot(self) -> None:
        """Include the engine in the next commit. Use it after an input that is not journalled."""
        self._needs_snapshot = True

    def commit(self, engine: Engine) -> bool:
        """Write all pending data, with a snapshot of `engine` if needed. Return True on success."""
        if self.commit_error or not self.journal.pending_kinds <= _KINDS_WITHOUT_SNAPSHOT:
            self._needs_snapshot = True
        if self.commit_error and time.monotonic() < self._retry_at:
            return False
        digests = b"".join(self.recent_digests).hex()
        state = self._pending_values | {"receipts": digests, "outbox": self.queued_alerts}
        try:
            if self._needs_snapshot:
                state |= {"engine": engine.dump_state(), "heard": self.last_received_at}
            self.journal.commit(state)
        except Exception as error:  # no error may stop alerts from being published
            if isinstance(error, JournalCorruptError):
                with suppress(JournalError):
                    self._repair_journal(error)
            elif not self.commit_error:
                log.error("%s", error)
            self.commit_error, self._retry_at = repr(error), time.monotonic() + COMMIT_RETRY_DELAY
            return False
        if self.commit_error:
            log.info("%s: the journal can be written again", engine.home.name)
        self.commit_error, self._needs_snapshot, self._pending_values = "", False, {}
        if self.journal.commit_count >= COMMITS_PER_CHECKPOINT:
            self.journal.commit_count = 0
            self._disk_executor.submit(self.journal.run_checkpoint)
        return True

    def schedule_sync(self) -> None:
        """Flush the committed data to disk in the background, so that it survives a power cut."""
        self._disk_executor.submit(self.journal.sync_to_disk)

    def run_maintenance(self) -> None:
        """Store the last receive time, and request a snapshot or prune when one is due."""
        now = time.monotonic()
        self.set_value("heard", self.last_received_at)
        if now >= self._snapshot_at:
            self._snapshot_at, self._needs_snapshot = now + SNAPSHOT_INTERVAL, True
        if now >= self._prune_at:
            with suppress(JournalError):  # the next commit fails too, and reports the error
                self._prune_at = now + (0 if self.journal.prune_rows() else PRUNE_INTERVAL)
                self._prune_quarantined_values()

    def _prune_quarantined_values(self) -> None:
        quarantined_at = self.restored_values.get(_QUARANTINE_TIME_KEY, inf)
        if time.time() - quarantined_at > self.journal.retention_days * DAY:
            self.journal.delete_state(_QUARANTINE_PREFIX)
            del self.restored_values[_QUARANTINE_TIME_KEY]

    def close(self) -> None:
        """Close the journal, and release its lock."""
        self.journal.close()
        self._lock.release()


def split_digests(concatenated: bytes) -> list[bytes]:
    """Split message digests that were stored back to back."""
    offsets = range(0, len(concatenated), DIGEST_SIZE)
    return [concatenated[offset : offset + DIGEST_SIZE] for offset in offsets]


def _restore_engine(engine: Engine, snapshot: dict[str, Any], events: list[Event]) -> list[Alert]:
    """Replay on a scratch engine first, so that a failure leaves `engine` unchanged."""
    scratch_engine = Engine(
        engine.home, use_activity_marks=engine.use_activity_marks
    )  # a model's tracking is not stored
    scratch_engine.restore_state(snapshot)
    decisions = [] if scratch_engine.now is None else scratch_engine.advance(scratch_engine.now)
    decisions += replay_journal(scratch_engine, events)
    scratch_engine.get_status()  # raises if the restored state is inconsistent
    engine.restore_state(scratch_engine.dump_state())
    return [decision for decision in decisions if isinstance(decision, Alert)]
