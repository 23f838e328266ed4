"""Quarantines a corrupt journal, and copies its readable rows to a new one."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from prompting.journal.database import Journal, JournalError, open_database, wrap_errors

_COLUMNS_BY_TABLE = {
    "state": "key, value",
    "events": "rowid, time, sensor, value, live",
    "records": "rowid, time, kind, data",
}


def repair_journal(journal: Journal) -> Path:
    """Return the new path of the corrupt file, whose content is unchanged."""
    path = journal.path
    quarantine_path = path.with_name(f"{path.name}.damaged-{time.time_ns() // 10**6}")
    with wrap_errors(path):
        # Rename first: closing would checkpoint the write-ahead log into the corrupt file.
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{quarantine_path}{suffix}")
    journal.close()
    with suppress(JournalError, sqlite3.Error):  # the home must start even on a full disk
        journal.load_state()
        with (
            closing(open_database(quarantine_path, "ro")) as source,
            closing(open_database(path, "rw")) as destination,
            destination,
        ):
            for table in _COLUMNS_BY_TABLE:
                _copy_readable_rows(table, source, destination)
    return quarantine_path


def _copy_readable_rows(
    table: str, source: sqlite3.Connection, destination: sqlite3.Connection
) -> None:
    """Scan `table` from each end up to the first corrupt page."""
    columns = _COLUMNS_BY_TABLE[table]
    placeholders = ", ".join("?" for _ in columns.split())
    for direction in ("ASC", "DESC"):
        with suppress(sqlite3.DatabaseError):
            rows = source.execute(f"SELECT {columns} FROM {table} ORDER BY 1 {direction}")
            destination.executemany(
                f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({placeholders})", rows
            )
