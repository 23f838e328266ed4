"""Restoring a home from a journal of release 0.1.0, and from corrupt journals."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from prompting.engine.decisions import Alert
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.formatting import DAY
from prompting.home import load_home
from prompting.journal import state_store
from prompting.journal.database import JournalReader
from prompting.journal.state_store import StateStore

FIXTURE_DIRECTORY = Path(__file__).with_name("format-1")
HOME = load_home(FIXTURE_DIRECTORY / "sample.yaml")
DISK_EXECUTOR = ThreadPoolExecutor(1)
PAGE_SIZE = 4096


@pytest.fixture
def path(tmp_path):
    return shutil.copy(FIXTURE_DIRECTORY / "sample.sqlite", tmp_path / "sample.sqlite")


def restore_engine(path):
    engine = Engine(HOME)
    with closing(StateStore(path, 90, DISK_EXECUTOR)) as store:
        store.restore_engine(engine)
        assert store.commit(engine)
    return engine, store


def execute_sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.mark.parametrize("restarts", [1, 2])
def test_journal_of_release_0_1_0_opens_without_loss(path, restarts):
    for _ in range(restarts):
        engine, store = restore_engine(path)
    status, reader = engine.get_status(), JournalReader(path)
    assert not store.corruption_message
    assert (len(reader.read_events()), len(reader.read_records())) == (51, 19)
    assert (status.mode, status.snoozed_until) == ("visitor", 1772568132)
    assert [alert.id for alert in status.alerts] == [
        "alert-1772531347000-6",
        "alert-1772532127000-7",
    ]
    assert {dose.dose: dose.opened for dose in status.doses}["morning"] == 1772530590
    later_decisions = engine.advance(
        engine.now + 2 * 3600
    )  # the burner came on after the last save
    assert "hazard" in [
        decision.kind for decision in later_decisions if isinstance(decision, Alert)
    ]


@pytest.mark.parametrize("key", ["receipts", "heard", "outbox", "engine", "saved_after"])
@pytest.mark.parametrize("corrupt_value", ['"0g"', "{", "[1]", '{"a": 1e999}', b"\xff\0"])
def test_corrupt_value_is_reported_and_quarantined_alone(path, key, corrupt_value):
    execute_sql(path, "REPLACE INTO state VALUES (?, CAST(? AS TEXT))", key, corrupt_value)
    engine, store = restore_engine(path)
    assert len(JournalReader(path).read_events()) == 51
    if key != "saved_after":  # its loss only replays more events
        assert store.corruption_message
        assert execute_sql(path, "SELECT 1 FROM state WHERE key = ?", f"damaged {key}")
    assert engine.get_status().mode == ("live" if key == "engine" else "visitor")
    assert not restore_engine(path)[1].corruption_message


@pytest.mark.parametrize("page", range(6))  # the seventh holds only text, which SQLite cannot check
def test_zeroed_page_is_reported_and_file_is_retained(path, page):
    content = bytearray(path.read_bytes())
    assert len(content) == 7 * PAGE_SIZE
    content[page * PAGE_SIZE : (page + 1) * PAGE_SIZE] = bytes(PAGE_SIZE)
    path.write_bytes(content)
    _, store = restore_engine(path)
    (quarantined_path,) = path.parent.glob("*.damaged-*[0-9]")
    assert quarantined_path.name in store.corruption_message
    assert quarantined_path.read_bytes() == content
    assert execute_sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_rows_on_both_sides_of_corruption_are_recovered(path):
    with closing(sqlite3.connect(path)) as database, database:
        rows = [
            (1772532300.0 + index, "M001", "in the middle" if index == 2500 else "", 1)
            for index in range(5000)
        ]
        database.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
    content = bytearray(path.read_bytes())
    start = content.index(b"in the middle") // PAGE_SIZE * PAGE_SIZE
    content[start : start + PAGE_SIZE] = bytes(PAGE_SIZE)
    path.write_bytes(content)
    engine, store = restore_engine(path)
    assert store.corruption_message
    assert 4700 < len(JournalReader(path).read_events()) < 5051
    assert len(JournalReader(path).read_records()) == 19
    assert engine.get_status().mode == "visitor"


def test_state_of_newer_release_is_not_treated_as_corrupt(path):
    execute_sql(path, "REPLACE INTO state VALUES ('engine', '{\"version\": 99}')")
    with pytest.raises(PromptingError, match="newer release"):
        restore_engine(path)


def test_quarantined_value_is_deleted_after_retention(path, monkeypatch):
    execute_sql(path, "REPLACE INTO state VALUES ('damaged engine', '{}')")
    monkeypatch.setattr(state_store, "SNAPSHOT_INTERVAL", 0)  # makes the first prune due at once
    start_time, quarantined_counts = time.time(), []
    for elapsed_days in (0, 89, 91):
        monkeypatch.setattr(time, "time", lambda days=elapsed_days: start_time + days * DAY)
        engine = Engine(HOME)
        with closing(StateStore(path, 90, DISK_EXECUTOR)) as store:
            store.restore_engine(engine)
            store.run_maintenance()
            store.commit(engine)
        quarantined_counts.append(
            len(execute_sql(path, "SELECT 1 FROM state WHERE key = 'damaged engine'"))
        )
    assert quarantined_counts == [1, 1, 0]
