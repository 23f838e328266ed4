"""The in-memory representation of a sensor log, which is the same for every file layout."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from heapq import merge
from itertools import accumulate
from typing import NamedTuple


class ActivityMark(NamedTuple):
    """An activity boundary: a start just before event `row`, or an end just after it."""

    row: int
    time: float
    activity: str
    is_start: bool


class StepTag(NamedTuple):
    """An annotation of event `row` as part of a step. An event may have several tags."""

    row: int
    activity: str
    step: str


class StepMark(NamedTuple):
    """The start of a step at `time`, which need not coincide with an event."""

    time: float
    activity: str
    step: str


class Attempt(NamedTuple):
    """One attempt at an activity, from its start mark to its end mark, inclusive."""

    activity: str
    start: float
    end: float
    first_row: int
    last_row: int


@dataclass(repr=False)
class Log:
    """Sensor events in the file's order, and the annotations that go with them.

    Times are Unix seconds, and are not always monotonic in real logs. A log without dates is
    given a placeholder date. A cue is a caregiver's prompt; it is not an event, and `cues` has
    only its time.

    A parsed log also has its file's path (`origin`), the event at or after which each cue was
    written (`cue_rows`), and any `rooms` and `kinds` that the file states for its sensors.
    """

    name: str
    times: list[float]
    sensors: list[str]
    values: list[str]
    marks: list[ActivityMark] = field(default_factory=list)
    steps: list[StepTag] = field(default_factory=list)
    cues: list[float] = field(default_factory=list)
    has_dates: bool = True
    zone: tzinfo = UTC
    step_marks: list[StepMark] = field(default_factory=list)
    origin: str = field(default="", compare=False)
    cue_rows: list[int] = field(default_factory=list, compare=False)
    rooms: dict[str, str] = field(default_factory=dict, compare=False)
    kinds: dict[str, str] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        return f"<Log {self.name!r}: {len(self.times):,} events, {len(self.cues):,} cues>"

    def attempts(self) -> list[Attempt]:
        """Return an attempt for each matched pair of start and end marks, ordered by start."""
        attempts = []
        start_marks: dict[str, ActivityMark] = {}
        for mark in self.marks:
            if mark.is_start:
                start_marks[mark.activity] = mark
            elif (start := start_marks.pop(mark.activity, None)) and mark.time > start.time:
                attempts.append(Attempt(mark.activity, start.time, mark.time, start.row, mark.row))
        return sorted(attempts, key=lambda attempt: attempt.first_row)

    def get_step_tags(self, attempt: Attempt) -> list[StepTag]:
        """Return the step tags of `attempt`'s activity within its rows, in file order."""
        first = bisect_left(self.steps, attempt.first_row, key=lambda tag: tag.row)
        last = bisect_right(self.steps, attempt.last_row, key=lambda tag: tag.row)
        return [tag for tag in self.steps[first:last] if tag.activity == attempt.activity]

    def get_step_times(self, attempt: Attempt) -> list[tuple[float, str]]:
        """Return (time, step) for each tag and step mark of `attempt`. Tags stay in file order."""
        mark_times = [
            (time, step)
            for time, activity, step in self.step_marks
            if activity == attempt.activity and attempt.start <= time <= attempt.end
        ]
        tag_times = [(self.times[tag.row], tag.step) for tag in self.get_step_tags(attempt)]
        return list(merge(mark_times, tag_times, key=lambda pair: pair[0]))

    def find_next_rows(self, times: list[float]) -> list[int]:
        """Return the first row at or after each of `times`, or the row count if there is none."""
        running_max = list(accumulate(self.times, max)) if times else []
        return [bisect_left(running_max, time) for time in times]

    def find_cue_rows(self) -> list[int]:
        """Return the last row at or before each cue, or 0 if there is none."""
        if len(self.cue_rows) == len(self.cues):
            return self.cue_rows
        running_max = list(accumulate(self.times, max))
        return [max(bisect_right(running_max, cue) - 1, 0) for cue in self.cues]

    def clock(self, time: float) -> str:
        """Format `time` in the log's zone, without a date if the log has no dates."""
        local_time = datetime.fromtimestamp(time, self.zone)
        return (
            f"{local_time:%Y-%m-%d %H:%M:%S.%f}" if self.has_dates else f"{local_time:%H:%M:%S.%f}"
        )
