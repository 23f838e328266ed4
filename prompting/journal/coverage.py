"""What a journal observed: each event at the time that it occurred, and the gaps between them."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from math import inf, nextafter
from typing import NamedTuple

from prompting.formatting import DAY
from prompting.home import Home
from prompting.home.sensors import parse_notice
from prompting.journal.database import Event, JournalReader
from prompting.journal.records import (
    AttemptAnnotation,
    BacklogRecord,
    OutageEndRecord,
    OutageStartRecord,
    PauseRecord,
)

FAULT_LOOK_BACK = DAY
"""A sensor's fault is looked for this long before the first attempt."""
_FAULT_NOTICES = frozenset({"unavailable", "unheard", "unreadable"})
_RECOVERY_NOTICES = frozenset({None, "online", "available", "hub heard"})
"""None stands for an ordinary reading."""


class Gap(NamedTuple):
    """An interval in which events may have been lost, or stored with the wrong time."""

    start: float
    end: float
    sensor: str | None = None
    """None if it applies to every sensor."""

    def has_overlap(self, start: float, end: float) -> bool:
        """Return whether it overlaps the interval from `start` to `end`."""
        return self.start < end and start < self.end


def read_timed_events(
    journal: JournalReader, since: float = -inf, until: float = inf
) -> list[Event]:
    """Return the live events, and the timestamped late ones, in the order that they occurred."""
    events = [event for event in journal.read_events(since, until) if event.live]
    late_events = (
        Event(record.latest, record.sensor, record.value, live=True)
        for record in journal.read_late_events(since, until)
        if record.earliest == record.latest
    )
    live_events = set(events)  # a sender may repeat an event that was received on time
    events += [event for event in dict.fromkeys(late_events) if event not in live_events]
    return sorted(events, key=lambda event: event.time)


def read_outages(journal: JournalReader) -> list[Gap]:
    """Return each outage of the daemon or its broker. One that has not ended lasts for ever."""
    outages, start = [], None
    for record in journal.read_records(OutageStartRecord, OutageEndRecord):
        if isinstance(record, OutageStartRecord):
            start = record.time if start is None else start
        elif start is not None:
            outages.append(Gap(start, record.time))
            start = None
    return outages if start is None else [*outages, Gap(start, inf)]


def read_pauses(journal: JournalReader) -> list[Gap]:
    """Return each pause of recording. One whose start is lost begins as early as it may have."""
    pauses, start, is_paused = [], -inf, False
    for record in journal.read_records(PauseRecord):
        if not record.is_paused:
            pauses.append(Gap(start, record.time))
        start, is_paused = record.time, record.is_paused
    return [*pauses, Gap(start, inf)] if is_paused or journal.has_state_value("pause") else pauses


def find_attempt_gaps(
    journal: JournalReader, home: Home, attempts: Collection[AttemptAnnotation]
) -> dict[AttemptAnnotation, Gap]:
    """Return the first gap in each of `attempts` that has one. Its silence is not stillness.

    One sensor's gap counts if that sensor is evidence for the activity or fired in any of
    `attempts` at it, or if no sensor fired in the attempt.
    """
    if not attempts:
        return {}
    since = min(attempt.start for attempt in attempts)
    until = max(attempt.last_time for attempt in attempts)
    gaps = sorted(_iter_gaps(journal, home, since, until), key=lambda gap: gap.start)
    if not gaps:
        return {}
    events = read_timed_events(journal, since, until)
    fired_sensors = {attempt: _find_fired_sensors(events, attempt) for attempt in attempts}
    used_sensors = {
        (activity_id, sensor)
        for activity_id, activity in home.activities.items()
        for step in activity.steps
        for sensor in step.evidence
    } | {(attempt.activity, sensor) for attempt in attempts for sensor in fired_sensors[attempt]}
    return {
        attempt: gap
        for attempt in attempts
        for gap in reversed(gaps)
        if gap.has_overlap(attempt.start, attempt.last_time)
        and (
            gap.sensor is None
            or (attempt.activity, gap.sensor) in used_sensors
            or not fired_sensors[attempt]
        )
    }


def _find_fired_sensors(events: Sequence[Event], attempt: AttemptAnnotation) -> set[str]:
    first = bisect_left(events, attempt.start, key=lambda event: event.time)
    stop = bisect_right(events, attempt.last_time, key=lambda event: event.time)
    return {event.sensor for event in events[first:stop] if not parse_notice(event.value)}


def _iter_gaps(journal: JournalReader, home: Home, since: float, until: float) -> Iterator[Gap]:
    for outage in read_outages(journal):
        if outage.has_overlap(since, until):
            yield from _iter_outage_gaps(journal, home, outage)
    for record in journal.read_late_events(since, until):
        if record.earliest < record.latest:
            yield Gap(record.earliest, record.latest)
    fault_starts: dict[str, float] = {}
    for time, sensor, value, _ in journal.read_events(since - FAULT_LOOK_BACK, until):
        if (notice := parse_notice(value)) in _FAULT_NOTICES:
            fault_starts.setdefault(sensor, time)
        elif notice in _RECOVERY_NOTICES and sensor in fault_starts:
            yield Gap(fault_starts.pop(sensor), time, sensor)
    yield from (Gap(start, inf, sensor) for sensor, start in fault_starts.items())


def _iter_outage_gaps(journal: JournalReader, home: Home, outage: Gap) -> Iterator[Gap]:
    """Yield the parts of `outage` that the broker's backlog did not fill in."""
    backlogs = journal.read_records(BacklogRecord, since=outage.start, until=outage.end + 1)
    lossless_sensors = {sensor for backlog in backlogs for sensor in backlog.sensors}
    if not lossless_sensors:
        yield outage
        return
    yield from (outage._replace(sensor=id) for id in home.sensors.keys() - lossless_sensors)
    # A queued event that is recent enough to count as live is stored with its arrival time.
    for event in journal.read_events(nextafter(outage.start, inf), nextafter(outage.end, inf)):
        if event.live:
            yield Gap(max(outage.start, event.time - home.policy.expires), outage.end)
