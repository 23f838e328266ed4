"""SQLite files: Home Assistant's recorder database, and the daemon's journal."""

import sqlite3
from array import array
from collections import defaultdict
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from prompting.errors import PromptingError
from prompting.logs import limits
from prompting.logs.diagnostics import NotALogError
from prompting.logs.formats import home_assistant
from prompting.logs.rows import INCOMPLETE_ENTRY, Entry, Rows, create_skipped_entry
from prompting.logs.timestamps import MAX_TIMESTAMP

_TABLES_QUERY = "SELECT name FROM sqlite_master WHERE type = 'table'"
# Both queries select the row id, time, sensor and value, and whether the row is a state change.
_RECORDER_QUERY = """
    SELECT states.rowid, CAST(last_updated_ts AS REAL), CAST(states_meta.entity_id AS TEXT),
        CAST(state AS TEXT), coalesce(last_changed_ts = last_updated_ts, 1)
    FROM states LEFT JOIN states_meta USING (metadata_id) ORDER BY states.rowid
"""
_JOURNAL_QUERY = """
    SELECT rowid, CAST(time AS REAL), CAST(sensor AS TEXT), CAST(value AS TEXT), live
    FROM events ORDER BY time, rowid
"""


def read_database(origin: str, path: Path) -> Rows:
    """Read the sensor events of either kind of database. Row ids serve as line numbers."""
    path = path.resolve()
    # A read-only connection creates -wal and -shm files, unless the database is declared immutable.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    code_by_record: dict[tuple[str, str, bool], int] = defaultdict(count().__next__)
    row_ids, times, codes = array("q"), array("d"), array("q")
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
            tables = {name for (name,) in database.execute(_TABLES_QUERY)}
            is_recorder = {"states", "states_meta"} <= tables
            if not (is_recorder or {"events", "records"} <= tables):
                raise NotALogError(
                    origin,
                    "a database, but no journal, nor a recorder of Home Assistant 2023.4 or later",
                )
            query = _RECORDER_QUERY if is_recorder else _JOURNAL_QUERY
            for row_id, time, sensor, value, is_change in database.execute(query):
                row_ids.append(row_id)
                times.append(time if time and 0 < time < MAX_TIMESTAMP else np.nan)
                codes.append(code_by_record[sensor, value, is_change])
                if len(row_ids) > limits.MAX_LINES:
                    raise PromptingError(f"{origin}: over {limits.MAX_LINES:,} rows")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise PromptingError(f"{origin}: the database can't be read ({error})") from error
    parse_record = home_assistant.parse_state if is_recorder else _parse_journal_event
    entries = [parse_record(*record) for record in code_by_record]
    rows = Rows(np.array(row_ids), np.array(times), np.array(codes), entries)
    if is_recorder:
        home_assistant.filter_state_changes(rows, is_export=False)
    return rows


def _parse_journal_event(sensor: str | None, value: str | None, is_live: bool) -> Entry:
    if not sensor or not value:
        return INCOMPLETE_ENTRY
    return (
        Entry(sensor, value) if is_live else create_skipped_entry("a state that was only repeated")
    )
