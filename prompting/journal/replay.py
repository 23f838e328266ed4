"""Replays stored events and records through an engine, as the daemon passed them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from prompting.engine.decisions import Decision
from prompting.engine.engine import Engine
from prompting.journal.database import CachedEvent, Event
from prompting.journal.records import (
    ActivityRecord,
    BacklogRecord,
    JournalRecord,
    LateEventRecord,
    ModeRecord,
    OutageEndRecord,
    OutageStartRecord,
    PauseRecord,
)

REPLAYED_RECORD_TYPES: tuple[type[JournalRecord], ...] = (
    ActivityRecord,
    BacklogRecord,
    LateEventRecord,
    ModeRecord,
    OutageEndRecord,
    OutageStartRecord,
    PauseRecord,
)
"""The records that describe the home. Acknowledgements refer to one run's ids, so are excluded."""


def replay_journal(
    engine: Engine, events: Iterable[Event], records: Iterable[JournalRecord] = ()
) -> Iterator[Decision]:
    """Yield the decisions of `engine` on `events` and `records`, merged in time order.

    Sensors and activities that `engine.home` does not define are ignored.
    """
    spans: defaultdict[tuple[float, str, str], deque[tuple[float, float]]] = defaultdict(deque)
    rows: list[Event | JournalRecord] = list(events)
    for record in records:
        if isinstance(record, LateEventRecord):
            spans[record.time, record.sensor, record.value].append((record.earliest, record.latest))
        else:
            rows.append(record)
    # At equal times a backlog is announced before its events, and other records follow events.
    rows.sort(key=lambda row: (row.time, not isinstance(row, BacklogRecord)))
    for row in rows:
        match row:
            case Event(time, sensor, value, live=True):
                yield from engine.sense(time, sensor, value)
            case Event(time, sensor, value):
                event_spans = spans.get((time, sensor, value))
                span = event_spans.popleft() if event_spans else None
                yield from engine.set_sensor_state(
                    time, sensor, value, isinstance(row, CachedEvent), span
                )
            case ActivityRecord() if row.activity in engine.home.activities:
                if row.live or not row.starts:  # a late start is recorded, but not tracked
                    yield from engine.mark_activity(row.time, row.activity, row.starts)
            case ModeRecord():
                yield from engine.set_mode(row.time, row.mode)
            case OutageStartRecord():
                yield from engine.start_outage(row.time)
            case PauseRecord(time, is_paused=True):
                yield from engine.pause_recording(time)
            case PauseRecord(time):
                yield from engine.resume_recording(time)
            case BacklogRecord():
                yield from engine.expect_backlog(row.time, row.sensors)
            case OutageEndRecord():
                yield from engine.end_outage(row.time)
