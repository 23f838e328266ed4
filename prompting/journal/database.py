"""One home's SQLite journal: sensor events, records, and key-value state such as the engine's.

`Journal` writes from the daemon's thread. `JournalReader` reads from any thread or process, and
never blocks the writer.
"""

import errno
import json
import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, cast

from filelock import BaseFileLock, FileLock, Timeout
from pydantic_core import to_json

from prompting.engine.decisions import DailyMeasures
from prompting.errors import PromptingError
from prompting.formatting import DAY
from prompting.journal.records import (
    JournalRecord,
    LateEventRecord,
    decode_record,
    encode_record,
    get_stored_kind,
)

FORMAT_VERSION = 1
DEFAULT_RETENTION_DAYS = 90
MEASURE_RETENTION_DAYS = 3 * 366
"""The number of `DailyMeasures` rows that are retained, whatever `retention_days` is."""
MAX_PENDING_ROWS = 20_000
"""Rows buffered per table while commits fail. Beyond this, the oldest are dropped."""
PRUNE_BATCH_SIZE = 2_000
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
"""SQLITE_ERROR is the result of a missing table or column."""
_TABLES = ("events", "records")
_IS_MEASURE = f"kind = '{get_stored_kind(DailyMeasures)}'"
_DETAIL_FILTERS = frozendict(events="1", records=f"NOT {_IS_MEASURE}")
"""By table, the condition for the rows to which `retention_days` applies."""
_TIME_FILTER = "time >= ? AND time < ?"

_SCHEMA = f"""
BEGIN;
CREATE TABLE events (time REAL NOT NULL, sensor TEXT NOT NULL, value TEXT NOT NULL, live INTEGER);
CREATE INDEX events_by_time ON events (time);
CREATE TABLE records (time REAL NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX records_by_time ON records (time);
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_KIND_INDEX = "CREATE INDEX IF NOT EXISTS records_by_kind ON records (kind, time);"
"""An optimisation: the format version is the same with or without it."""

type EventRow = tuple[float, str, str, bool | None]
"""The last column is True for a live event, False for a `CachedEvent`, and None for any other."""


class Event(NamedTuple):
    """A sensor reading. If it is not `live`, it set the sensor's state but was not activity."""

    time: float
    sensor: str
    value: str
    live: bool


class CachedEvent(Event):
    """A non-live reading from a broker's or hub's cache: no evidence that the sensor is alive."""

    __slots__ = ()


class JournalError(PromptingError):
    """The journal cannot be read or written, possibly only temporarily, as on a full disk."""


class JournalCorruptError(JournalError):
    """The journal file is corrupt, so a retry cannot succeed."""


def get_journal_path(state_directory: Path, home_name: str) -> Path:
    """Return the path of the journal of `home_name`."""
    return state_directory / f"{home_name}.sqlite"


def acquire_lock(path: Path) -> BaseFileLock:
    """Lock the journal at `path` against other daemons, until release or process exit."""
    lock = FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)
    with wrap_errors(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise PromptingError(
                f'home "{path.stem}" is already run by another daemon, which is using {path}. '
                "Stop that one first."
            ) from None
    return lock


class Journal:
    """Buffers rows until `commit` writes them and the state in one transaction."""

    def __init__(self, path: Path, retention_days: int = DEFAULT_RETENTION_DAYS) -> None:
        self.path = path
        self.retention_days = retention_days
        self.commit_count = 0
        self.pending_events: deque[EventRow] = deque(maxlen=MAX_PENDING_ROWS)
        self._pending_records: deque[tuple[float, str, str]] = deque(maxlen=MAX_PENDING_ROWS)
        self._connection: sqlite3.Connection | None = None
        self._committed_state: dict[str, str] = {}

    def load_state(self) -> tuple[dict[str, bytes], list[Event]]:
        """Return the state as JSON by key, and the events since the last engine snapshot.

        This works on a full disk. It checks every database page, and raises
        `JournalCorruptError` if one is corrupt.
        """
        with wrap_errors(self.path):
            try:
                return self._read_state(self._get_connection())
            except (sqlite3.Error, OSError) as error:
                if not _is_disk_full(error):
                    raise
            if not self.path.exists() or not self.path.stat().st_size:
                return {}, []
            with closing(open_database(self.path, "rw")) as connection:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # needs no -shm file
                has_schema = _read_format_version(connection, self.path) > 0
                return self._read_state(connection) if has_schema else ({}, [])

    def _read_state(self, connection: sqlite3.Connection) -> tuple[dict[str, bytes], list[Event]]:
        if (result := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise JournalCorruptError(
                f"the journal {self.path} is damaged: {result.splitlines()[-1]}"
            )
        snapshot_rowid = "SELECT CAST(value AS INTEGER) FROM state WHERE key = 'saved_after'"
        query = f"SELECT * FROM events WHERE rowid > ifnull(({snapshot_rowid}), 0) ORDER BY rowid"
        state = dict(connection.execute("SELECT key, CAST(value AS BLOB) FROM state"))
        return state, _decode_events(connection.execute(query))

    def append_record(self, record: JournalRecord) -> None:
        """Add `record` to the next commit."""
        kind, data = encode_record(record)
        self._pending_records.append((record.time, kind, json.dumps(data)))

    @property
    def pending_kinds(self) -> set[str]:
        """The stored kinds of the uncommitted records."""
        return {kind for _, kind, _ in self._pending_records}

    def commit(self, state: dict[str, Any]) -> None:
        """Write the buffered rows and `state`, or raise `JournalError` and keep the buffers."""
        encoded = ((key, to_json(value).decode()) for key, value in state.items())
        changed = [(key, text) for key, text in encoded if text != self._committed_state.get(key)]
        is_snapshot = "engine" in state
        with wrap_errors(self.path), self._get_connection() as connection:
            if self.pending_events:
                connection.executemany(
                    "INSERT INTO events VALUES (?, ?, ?, ?)", self.pending_events
                )
            if self._pending_records:
                connection.executemany(
                    "INSERT INTO records VALUES (?, ?, ?)", self._pending_records
                )
            if is_snapshot:
                (rowid,) = connection.execute("SELECT max(rowid) FROM events").fetchone()
                changed.append(("saved_after", str(rowid or 0)))
            if changed:
                connection.executemany("REPLACE INTO state VALUES (?, ?)", changed)
        if self.pending_events or self._pending_records or changed:
            self.commit_count += 1
        self.pending_events.clear()
        self._pending_records.clear()
        self._committed_state.update(changed)
        if is_snapshot:  # it is large, and never repeats
            self._committed_state.pop("engine", None)
            with suppress(sqlite3.Error):
                connection.execute("PRAGMA shrink_memory")

    def delete_state(self, key_prefix: str) -> None:
        """Delete the state values whose keys start with `key_prefix`."""
        with wrap_errors(self.path), self._get_connection() as connection:
            connection.execute("DELETE FROM state WHERE instr(key, ?) = 1", [key_prefix])
        self._committed_state.clear()

    def prune_rows(self) -> bool:
        """Delete one batch of expired rows, and return whether more remain.

        Only days that have rows count towards retention, so a forward clock jump deletes nothing.
        """
        with wrap_errors(self.path), self._get_connection() as connection:
            connection.execute(
                f"DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE {_IS_MEASURE}"
                f" ORDER BY time DESC LIMIT -1 OFFSET {MEASURE_RETENTION_DAYS})"
            )
            cutoff = inf
            for _ in range(self.retention_days):
                queries = (f"SELECT max(time) FROM {table} WHERE time < ?" for table in _TABLES)
                latest = [connection.execute(query, [cutoff]).fetchone()[0] for query in queries]
                if latest == [None, None]:
                    return False
                cutoff = max(time for time in latest if time is not None) // DAY * DAY
            deleted_counts = [
                connection.execute(
                    f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} "
                    f"WHERE time < ? AND {condition} LIMIT {PRUNE_BATCH_SIZE})",
                    [cutoff],
                ).rowcount
                for table, condition in _DETAIL_FILTERS.items()
            ]
        return PRUNE_BATCH_SIZE in deleted_counts

    def sync_to_disk(self) -> None:
        """Flush the write-ahead log to disk. This blocks, so call it from a worker thread."""
        with suppress(OSError):
            descriptor = os.open(f"{self.path}-wal", os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def run_checkpoint(self) -> None:
        """Checkpoint the write-ahead log before a commit has to. Call it from a worker thread."""
        with suppress(sqlite3.Error), closing(open_database(self.path, "rw")) as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        """Close the database without writing the buffered rows."""
        if self._connection:
            self._connection.close()
        self._connection, self._committed_state = None, {}

    def _get_connection(self) -> sqlite3.Connection:
        if self._connection is None:
            if not self.path.exists():  # SQLite copies these permissions to -wal and -shm
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            connection = open_database(self.path, "rw", timeout=0.05)
            try:
                schema = "" if _read_format_version(connection, self.path) else _SCHEMA
                connection.executescript(
                    "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;"
                    "PRAGMA cache_size = 16; PRAGMA secure_delete = ON;"
                    "PRAGMA wal_autocheckpoint = 4000;" + schema + _KIND_INDEX
                )
            except BaseException:
                connection.close()
                raise
            self._connection = connection
        return self._connection


class JournalReader:
    """Reads the rows with `since <= time < until`, oldest first."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read_events(self, since: float = -inf, until: float = inf) -> list[Event]:
        """Return the sensor events, each with the time at which the engine received it."""
        query = f"SELECT * FROM events WHERE {_TIME_FILTER} ORDER BY time, rowid"
        return _decode_events(self._execute_query(query, since, until))

    def read_records[T: JournalRecord](
        self, *record_types: type[T], since: float = -inf, until: float = inf, limit: int = -1
    ) -> list[T]:
        """Return the records of `record_types`, or of all types. `limit` selects the newest.

        Corrupt rows are skipped.
        """
        kinds = [get_stored_kind(record_type) for record_type in record_types]
        kind_filter = f"AND kind IN ({', '.join('?' * len(kinds))})" if kinds else ""
        query = (
            f"SELECT * FROM records WHERE {_TIME_FILTER} {kind_filter} AND json_valid(data) "
            "ORDER BY time DESC, rowid DESC LIMIT ?"
        )
        rows = reversed(self._execute_query(query, since, until, *kinds, limit))
        records = (decode_record(time, kind, json.loads(data)) for time, kind, data in rows)
        return cast(list[T], [record for record in records if record is not None])

    def read_late_events(self, since: float = -inf, until: float = inf) -> list[LateEventRecord]:
        """Return the late events that may have occurred in the interval, whenever they arrived."""
        records = self.read_records(LateEventRecord, since=since)
        return [record for record in records if record.earliest < until and record.latest >= since]

    def has_state_value(self, key: str) -> bool:
        """Return whether the stored state has a value other than null for `key`."""
        query = "SELECT 1 FROM state WHERE key = ? AND value != 'null'"
        return bool(self._execute_query(query, key))

    def read_time_range(self) -> tuple[float, float] | None:
        """Return the times of the first and the last row, apart from daily measures, if any."""
        subqueries = [
            f"(SELECT {aggregate}(time) FROM {table} WHERE {condition})"
            for aggregate in ("min", "max")
            for table, condition in _DETAIL_FILTERS.items()
        ]
        (row,) = self._execute_query(f"SELECT {', '.join(subqueries)}")
        times = [time for time in row if time is not None]
        return (min(times), max(times)) if times else None

    def _execute_query(self, query: str, *parameters: object) -> list[Any]:
        with wrap_errors(self.path), closing(open_database(self.path, "ro")) as connection:
            _read_format_version(connection, self.path)
            return connection.execute(query, parameters).fetchall()


def open_database(path: Path, mode: str, timeout: float = 5) -> sqlite3.Connection:
    """Open an existing database. `mode` is `ro` or `rw`."""
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(uri, timeout=timeout, uri=True, check_same_thread=False)
    connection.text_factory = partial(str, errors="replace")  # one bad byte must not fail a query
    return connection


@contextmanager
def wrap_errors(path: Path) -> Iterator[None]:
    """Convert `sqlite3.Error` and `OSError` to a `JournalError` that names `path`."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        is_corrupt = getattr(error, "sqlite_errorcode", 0) & 255 in _CORRUPTION_CODES
        error_type = JournalCorruptError if is_corrupt else JournalError
        raise error_type(f"cannot use the journal {path}: {error}") from error


def _decode_events(rows: Iterable[EventRow]) -> list[Event]:
    return [
        (CachedEvent if live == 0 else Event)(time, sensor, value, bool(live))
        for time, sensor, value, live in rows
    ]


def _read_format_version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise PromptingError(
            f"{path}: this journal has format {version}, from a newer release; "
            f"this one reads up to format {FORMAT_VERSION}. Upgrade prompting."
        )
    return version


def _is_disk_full(error: sqlite3.Error | OSError) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return error.sqlite_errorcode & 255 in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
