import sqlite3
from contextlib import closing

import pytest

from prompting.errors import PromptingError
from prompting.formatting import DAY
from prompting.journal.database import Journal, JournalReader
from prompting.journal.records import AckRecord, HelpNeededRecord, ModeRecord, OutageStartRecord


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "a home?#.sqlite", retention_days=3)) as journal:
        yield journal


def test_retention_counts_only_days_with_rows(journal):
    for day in (1, 2, 3, 4, 5000):
        journal.pending_events.extend([(day * DAY + 1, "door", "OPEN", True)] * 1500)
        journal.append_record(HelpNeededRecord(day * DAY + 2))
    journal.commit({})
    while journal.prune_rows():
        pass
    reader = JournalReader(journal.path)
    assert {event.time // DAY for event in reader.read_events()} == {3, 4, 5000}
    assert [record.time // DAY for record in reader.read_records()] == [3, 4, 5000]


def test_open_read_transaction_does_not_block_commit(journal):
    journal.commit({"a": 1})
    with closing(sqlite3.connect(journal.path)) as slow_reader:
        slow_reader.execute("BEGIN").execute("SELECT * FROM events").fetchall()
        journal.pending_events.append((1.0, "door", "OPEN", True))
        journal.commit({})
        assert JournalReader(journal.path).read_events() == [(1.0, "door", "OPEN", True)]


def test_newer_or_corrupt_journal_is_reported_and_unchanged(journal):
    with closing(sqlite3.connect(journal.path)) as database:
        database.execute("PRAGMA user_version = 2")
    for message, content in (("newer release", journal.path.read_bytes()), ("not a", b"x" * 999)):
        journal.path.write_bytes(content)
        for read in (journal.load_state, JournalReader(journal.path).read_events):
            with pytest.raises(PromptingError, match=message):
                read()
        assert journal.path.read_bytes() == content


def test_records_are_filtered_by_type_and_corrupt_row_is_skipped(journal):
    reader = JournalReader(journal.path)
    journal.commit({})
    assert reader.read_time_range() is None
    journal.pending_events.append((9.0, "door", "OPEN", True))
    records = [AckRecord(0, "a"), OutageStartRecord(1), ModeRecord(2, "away"), AckRecord(3, "b")]
    for record in records:
        journal.append_record(record)
    journal.commit({})
    with closing(sqlite3.connect(journal.path)) as database, database:
        database.execute("UPDATE records SET data = '{' WHERE time = 0")
    assert reader.read_records(AckRecord, OutageStartRecord) == [records[1], records[3]]
    assert reader.read_records(limit=2) == records[2:]
    assert reader.read_time_range() == (0, 9)
