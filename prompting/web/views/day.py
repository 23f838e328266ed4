"""One stored day: its timeline, its prompts and alerts, and its marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

from prompting.daemon.handle import HomeHandle
from prompting.engine.decisions import Progress, Silence
from prompting.errors import PromptingError
from prompting.formatting import DAY, MINUTE, DateStyle, _, format_date
from prompting.home import Home
from prompting.journal.annotations import OPEN_ATTEMPT_TIMEOUT, Annotations
from prompting.journal.coverage import find_attempt_gaps
from prompting.journal.database import JournalReader
from prompting.journal.records import (
    AlertRatingRecord,
    Annotation,
    AttemptAnnotation,
    CorrectionRecord,
    JournalRecord,
    LateEventRecord,
    OutageEndRecord,
    OutageStartRecord,
)
from prompting.summaries import lanes
from prompting.summaries.day_summary import add_label, format_time_span
from prompting.summaries.local_time import get_day_start
from prompting.web.views.entries import ENTRY_RECORD_TYPES, build_entries
from prompting.web.views.routine_labels import build_routine_labels
from prompting.web.views.weeks import get_stored_date_range, read_day_chart

MIN_TIMELINE_SECONDS = 10 * MINUTE
MAX_ENTRIES = 1000


@dataclass(frozen=True, slots=True)
class MarkView:
    """An attempt mark or help mark, and the interval from `time` to `until` that it is drawn on."""

    id: str
    value: Annotation
    time: float
    until: float
    in_progress: bool = False
    steps: list[lanes.Span] = field(default_factory=list)
    has_gap: bool = False
    """Events of the attempt may be missing, so `export` omits its annotations."""


def build_day_view(handle: HomeHandle, requested_day: date | None = None) -> dict[str, Any]:
    """Return the document that day.js renders for `requested_day`, by default today."""
    status = handle.get_status()
    home, journal, now = status.home, handle.journal, status.time
    first_day, today = get_stored_date_range(home, journal, now)
    day = requested_day or today
    if not first_day <= day <= today:
        message = _(
            "Nothing is kept of {date}. The days run from {first} to {last}.",
            date=format_date(day, DateStyle.LONG_YEAR),
            first=format_date(first_day, DateStyle.LONG_YEAR),
            last=format_date(today, DateStyle.LONG_YEAR),
        )
        raise PromptingError(message)
    start, stop = get_day_start(home, day), get_day_start(home, day, 1)
    end = min(stop, now)

    marks = Annotations.read_from(journal, start - OPEN_ATTEMPT_TIMEOUT)
    mark_views = sorted(_iter_marks(home, marks, start, stop, now), key=lambda mark: mark.time)
    attempts = [mark.value for mark in mark_views if isinstance(mark.value, AttemptAnnotation)]
    gaps = find_attempt_gaps(journal, home, attempts)
    mark_views = [replace(mark, has_gap=mark.value in gaps) for mark in mark_views]
    # An entry's updates may be recorded on the next day.
    records = journal.read_records(*ENTRY_RECORD_TYPES, since=start, until=stop + DAY)
    records += journal.read_records(AlertRatingRecord, since=stop + DAY)
    entries = [entry for entry in build_entries(records, marks.ratings) if entry.time < stop]
    late_events = journal.read_late_events(start, stop)
    events = _read_events(journal, late_events, start, stop)
    late_spans = list(_iter_late_spans(home, late_events, start))
    progress = (
        record if isinstance(record, Progress) else Progress(record.time, None, None)
        for record in _read_state_changes(journal, start, stop, Progress, OutageStartRecord)
    )
    outage_changes = (
        (record.time, _("Not heard") if isinstance(record, OutageStartRecord) else "")
        for record in _read_state_changes(journal, start, stop, OutageStartRecord, OutageEndRecord)
    )
    timeline_start = start
    if day == today:  # omit the empty hours before today's first item
        first_times = [item.time for item in entries[:1]] + [mark.time for mark in mark_views[:1]]
        first_times += [event[0] for event in events[:1]]
        first_times += [max(start, earliest) for earliest, _latest, _text in late_spans]
        timeline_start = min([end - MIN_TIMELINE_SECONDS, *first_times]) - MINUTE
    return {
        "date": day,
        "previous": day - timedelta(1) if day > first_day else None,
        "next": day + timedelta(1) if day < today else None,
        "start": timeline_start,
        "end": end,
        "chart": read_day_chart(journal, status, start, end),
        "activations": lanes.encode_sensor_activations(home, events),
        "late_activations": late_spans,
        "inferred": lanes.build_progress_spans(home, progress, end),
        "outages": lanes.build_spans(outage_changes, end),
        "silences": [
            (silence.time, lanes.format_silence(silence.reasons))
            for silence in _read_state_changes(journal, start, stop, Silence)
        ],
        "entries": entries[-MAX_ENTRIES:],
        "omitted_count": max(len(entries) - MAX_ENTRIES, 0),
        "marks": mark_views,
        "routine_labels": build_routine_labels(home, events, start, end, now),
        "corrections": [
            correction
            for correction in marks.correction_records
            if _is_correction_within(correction, start, stop)
        ],
    }


def _read_state_changes[T: JournalRecord](
    journal: JournalReader, start: float, stop: float, *record_types: type[T]
) -> list[T]:
    """Return the records from `start` to `stop`, preceded by the one in effect at `start`."""
    initial = journal.read_records(*record_types, until=start, limit=1)
    return initial + journal.read_records(*record_types, since=start, until=stop)


def _read_events(
    journal: JournalReader, late_events: Sequence[LateEventRecord], start: float, stop: float
) -> list[tuple[float, str, str, bool]]:
    """Return the day's events, with each timestamped late event at the time that it occurred."""
    events: list[tuple[float, str, str, bool]] = [*journal.read_events(start, stop)]
    events += [
        (event.latest, event.sensor, event.value, True)
        for event in late_events
        if event.earliest == event.latest
    ]
    return sorted(events, key=lambda event: event[0])


def _iter_late_spans(
    home: Home, late_events: Sequence[LateEventRecord], day_start: float
) -> Iterator[lanes.Span]:
    """Yield one span for the late activations of each interval whose exact times are unknown."""
    names_by_interval: dict[tuple[float, float], dict[str, None]] = {}
    for event in late_events:
        sensor = home.sensors.get(event.sensor)
        if event.earliest < event.latest and sensor and sensor.is_active(event.value):
            names_by_interval.setdefault((event.earliest, event.latest), {})[sensor.name] = None
    for interval, names in names_by_interval.items():
        yield *interval, add_label(", ".join(names), format_time_span(home, interval, day_start))


def _iter_marks(
    home: Home, marks: Annotations, start: float, stop: float, now: float
) -> Iterator[MarkView]:
    """Yield the marks that overlap the interval from `start` to `stop`."""
    in_progress_ids = marks.get_open_attempts(now).keys()
    for mark_id, attempt in marks.attempts.items():
        in_progress = mark_id in in_progress_ids
        until = now if in_progress else attempt.last_time
        if attempt.start < stop and until >= start:
            step_changes = (
                (time, lanes.get_step_name(home, attempt.activity, step_id))
                for time, step_id in attempt.steps
            )
            step_spans = lanes.build_spans(step_changes, until)
            yield MarkView(mark_id, attempt, attempt.start, until, in_progress, step_spans)
    for mark_id, help_mark in marks.help_annotations.items():
        if start <= help_mark.time < stop:
            yield MarkView(mark_id, help_mark, help_mark.time, help_mark.time)


def _is_correction_within(correction: CorrectionRecord, start: float, stop: float) -> bool:
    return any(
        start <= (mark.start if isinstance(mark, AttemptAnnotation) else mark.time) < stop
        for mark in (correction.before, correction.after)
        if mark
    )
