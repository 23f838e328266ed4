"""Converts a journal to an annotated log that contains only people's annotations."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from math import inf, nextafter
from typing import NamedTuple

from prompting.engine.decisions import Prompt, Suppressed
from prompting.events import ActivityMark, Log, StepMark, StepTag
from prompting.formatting import DAY
from prompting.home import Home
from prompting.journal.annotations import Annotations
from prompting.journal.coverage import Gap, find_attempt_gaps, read_timed_events
from prompting.journal.database import JournalReader
from prompting.journal.records import (
    ActivityRecord,
    AttemptAnnotation,
    MessageRecord,
    is_manual_prompt,
)


class ExportResult(NamedTuple):
    """The exported log, and warnings about its content."""

    log: Log
    warnings: list[str]


def export_journal(
    journal: JournalReader, home: Home, since: float = -inf, until: float = inf
) -> ExportResult:
    """Export the events and the annotations from `since` to `until`, but no inferences.

    An attempt is never split. It belongs to the interval in which it starts, so exports of
    consecutive intervals contain each event exactly once. An attempt with a gap in its events is
    exported without its annotations, since training would take the gap for stillness.
    """
    marks = Annotations.read_from(journal)
    all_attempts = sorted(marks.attempts.values(), key=lambda attempt: attempt.start)
    # A correction can refer to a day whose events have been pruned since.
    since = max(since, (journal.read_time_range() or (-inf,))[0] - DAY)
    start, stop = _find_split_time(all_attempts, since), _find_split_time(all_attempts, until)
    events = read_timed_events(journal, start, stop)
    attempts = [attempt for attempt in all_attempts if start <= attempt.start < stop]
    gaps = find_attempt_gaps(journal, home, attempts)
    attempts = [attempt for attempt in attempts if attempt not in gaps]
    cues = [
        cue
        for cue in _read_cue_times(journal, marks, start, stop)
        if start <= cue < stop and (_is_in_attempt(cue, attempts) or not _is_in_attempt(cue, gaps))
    ]
    log = Log(
        home.name,
        [event.time for event in events],
        [event.sensor for event in events],
        [event.value for event in events],
        cues=cues,
        zone=home.zone,
    )
    for attempt in attempts:
        _add_attempt(log, attempt)
    log.marks.sort(key=lambda mark: mark.time)
    log.step_marks.sort(key=lambda mark: mark.time)
    log.steps.sort(key=lambda tag: tag.row)
    warnings = [
        f"{_describe_attempt(log, attempt)} began before --since, so it is left out whole, "
        f"with all up to {_format_log_time(log, start)}. It goes with the period in which it began."
        for attempt in all_attempts
        if attempt.start < since <= attempt.last_time
    ]
    if stop > until:
        warnings.append(
            f"The log runs on to {_format_log_time(log, stop)}, to hold its last attempt whole."
        )
    warnings += [_describe_gap(log, home, attempt, gap) for attempt, gap in gaps.items()]
    warnings += _describe_untimed_records(journal, start, stop)
    return ExportResult(log, warnings + _describe_missing_annotations(log, attempts))


def _is_in_attempt(time: float, attempts: Iterable[AttemptAnnotation]) -> bool:
    return any(attempt.start <= time <= attempt.last_time for attempt in attempts)


def _find_split_time(attempts: list[AttemptAnnotation], time: float) -> float:
    """Return the first time at or after `time` that is inside none of `attempts`."""
    for attempt in attempts:
        if attempt.start < time <= attempt.last_time:
            time = nextafter(attempt.last_time, inf)
    return time


def _read_cue_times(
    journal: JournalReader, marks: Annotations, since: float, until: float
) -> list[float]:
    """Return the times of manual prompts, prompts rated helpful, and help annotations."""
    records = journal.read_records(Prompt, Suppressed, MessageRecord, since=since, until=until)
    message_ids = {record.prompt_id for record in records if isinstance(record, MessageRecord)}
    prompt_times = (
        record.time
        for record in records
        if isinstance(record, Prompt | Suppressed)
        and record.id not in message_ids
        and marks.ratings.get(record.id, is_manual_prompt(record))
    )
    return sorted({*prompt_times, *(help.time for help in marks.help_annotations.values())})


def _add_attempt(log: Log, attempt: AttemptAnnotation) -> None:
    activity = attempt.activity
    first_row = bisect_left(log.times, attempt.start)
    stop_row = bisect_right(log.times, attempt.last_time)
    log.marks.append(ActivityMark(first_row, attempt.start, activity, True))
    if attempt.end is not None:
        log.marks.append(ActivityMark(stop_row - 1, attempt.end, activity, False))
    start_rows = [bisect_left(log.times, time, first_row, stop_row) for time, _ in attempt.steps]
    stop_rows = [*start_rows[1:], stop_row]
    for (time, step), start, stop in zip(attempt.steps, start_rows, stop_rows, strict=False):
        log.step_marks.append(StepMark(time, activity, step))
        log.steps.extend(StepTag(row, activity, step) for row in range(start, stop))


def _describe_missing_annotations(log: Log, attempts: list[AttemptAnnotation]) -> list[str]:
    warnings = [
        f"{_describe_attempt(log, attempt)} has no End, so it counts as no attempt. "
        "Give it one on the page."
        for attempt in attempts
        if attempt.end is None
    ]
    ended = [attempt for attempt in attempts if attempt.end is not None]
    if stepless_count := sum(not attempt.steps for attempt in ended):
        warnings.append(
            f"Attempts with no step marked, which `features` gives no row: {stepless_count:,}."
        )
    if outside_count := sum(not _is_in_attempt(cue, ended) for cue in log.cues):
        warnings.append(
            "Prompts outside any marked attempt, which `train` cannot learn from: "
            f"{outside_count:,}. Mark the attempts around them on the page."
        )
    return warnings


def _describe_gap(log: Log, home: Home, attempt: AttemptAnnotation, gap: Gap) -> str:
    cause = "an outage"
    if gap.sensor is not None:
        sensor = home.sensors.get(gap.sensor)
        cause = f'an outage of "{sensor.name if sensor else gap.sensor}"'
    start, end = max(gap.start, attempt.start), min(gap.end, attempt.last_time)
    return (
        f"{_describe_attempt(log, attempt)} has {cause} from {_format_log_time(log, start)} to "
        f"{_format_log_time(log, end)}, so events may be missing. Its marks and prompts are left "
        "out, and it is not trained on."
    )


def _describe_untimed_records(journal: JournalReader, start: float, stop: float) -> Iterator[str]:
    """Yield warnings on the late events and marks that cannot be exported."""
    late_events = journal.read_late_events(start, stop)
    if event_count := sum(event.earliest < event.latest for event in late_events):
        yield f"Events that arrived late with no timestamp, and are left out: {event_count:,}."
    records = journal.read_records(ActivityRecord, since=start, until=stop)
    if mark_count := sum(not record.live for record in records):
        yield (
            f"Start and End marks that arrived late, and are left out: {mark_count:,}. "
            "Mark them on the page."
        )


def _describe_attempt(log: Log, attempt: AttemptAnnotation) -> str:
    return f'The attempt at "{attempt.activity}" from {_format_log_time(log, attempt.start)}'


def _format_log_time(log: Log, time: float) -> str:
    return log.clock(time).partition(".")[0]
