"""Find in a journal when the step that a prompt asked for occurred, and by what evidence."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from math import inf, nextafter
from typing import NamedTuple

from prompting.engine.decisions import Outcome, Progress, Result
from prompting.engine.need import NeedKind
from prompting.home import Activity, Home, Step
from prompting.journal.annotations import Annotations
from prompting.journal.coverage import Gap, read_outages
from prompting.journal.database import Event, JournalReader
from prompting.journal.records import AttemptAnnotation

type _StepStarts = Sequence[tuple[float, str | None]]


class Evidence(StrEnum):
    """The source of a step's time. The values are those of the `seen_by` column."""

    MARKS = "marks"
    SENSORS = "sensors"
    TRACKER = "tracker"


class Completion(NamedTuple):
    """When the requested step occurred; infinity if it never did."""

    time: float
    evidence: Evidence


class StepHistory:
    """A journal's evidence on steps. A person's marks have priority, and the tracker comes last."""

    def __init__(self, journal: JournalReader, home: Home, marks: Annotations) -> None:
        self._home = home
        self._attempts = list(marks.attempts.values())
        self._sensor_changes = _extract_sensor_changes(home, journal.read_events())
        self._progress = journal.read_records(Progress)
        self._completed = [
            outcome for outcome in journal.read_records(Outcome) if outcome.result == Result.DONE
        ]
        _, journal_end = journal.read_time_range() or (0.0, 0.0)
        self._gaps = [*read_outages(journal), Gap(journal_end, inf)]

    def is_observed(self, start: float, end: float) -> bool:
        """Return whether the interval overlaps no outage, and ends within the journal."""
        return not any(gap.has_overlap(start, end) for gap in self._gaps)

    def find_completion(
        self, time: float, subject_id: str, step_id: str, kind: NeedKind
    ) -> Completion | None:
        """Return what followed a prompt at `time`; None if it asked for nothing observable.

        `subject_id` is the id of an activity, dose, hazard or routine.
        """
        home = self._home
        if activity := home.activities.get(subject_id):
            if kind == "routine":  # its start is learned, and a model recognises it
                return Completion(self._find_outcome(time, subject_id), Evidence.TRACKER)
            if step := activity.get_step(step_id):
                return self._find_step(time, subject_id, step)
            return self._find_activity_start(time, subject_id, activity)
        if dose := home.medicine.get(subject_id):
            return Completion(self._find_change(time, dose.sensor, active=True), Evidence.SENSORS)
        if hazard := home.hazards.get(subject_id):
            return Completion(
                self._find_change(time, hazard.sensor, active=False), Evidence.SENSORS
            )
        if subject_id in home.routines:
            return Completion(self._find_outcome(time, subject_id), Evidence.SENSORS)
        return None

    def get_marked_step(self, time: float) -> tuple[str, str]:
        """Return the activity and step that a person marked for `time`. Either may be empty."""
        attempts = [
            attempt for attempt in self._attempts if attempt.start <= time < attempt.last_time
        ]
        if not attempts:
            return "", ""
        latest = max(attempts, key=lambda attempt: attempt.start)
        return latest.activity, _get_current_step(time, latest.steps)

    def _find_outcome(self, time: float, subject_id: str) -> float:
        times = (outcome.time for outcome in self._completed if outcome.activity == subject_id)
        return _find_first_after(time, times)

    def _find_activity_start(
        self, time: float, activity_id: str, activity: Activity
    ) -> Completion | None:
        """Resolve a prompt that names no step: it asks for the start, unless that has occurred."""
        if not activity.start or self._find_marked_attempt(time, activity_id):
            return None
        starts = [attempt.start for attempt in self._attempts if attempt.activity == activity_id]
        if activity.is_rule_based and activity.recognise:
            starts += [
                self._find_sensor_evidence(time, activity_id, step)
                for step in activity.steps
                if step.starts
            ]
            return Completion(_find_first_after(time, starts), Evidence.SENSORS)
        if starts:
            return Completion(_find_first_after(time, starts), Evidence.MARKS)
        times = [progress.time for progress in self._progress if progress.activity == activity_id]
        if not (activity.steps or times):
            return None  # a plain reminder, which no model has ever recognised
        return Completion(_find_first_after(time, times), Evidence.TRACKER)

    def _find_step(self, time: float, activity_id: str, step: Step) -> Completion:
        activity = self._home.activities[activity_id]
        attempt = self._find_marked_attempt(time, activity_id)
        if attempt and attempt.steps:
            step_time = _find_step_time(time, activity, step, attempt.steps, attempt.end)
            return Completion(step_time, Evidence.MARKS)
        if activity.is_rule_based:
            return Completion(self._find_sensor_evidence(time, activity_id, step), Evidence.SENSORS)
        step_starts, end = [], None
        for index in range(max(self._find_progress_index(time), 0), len(self._progress)):
            progress = self._progress[index]
            if progress.activity == activity_id:
                step_starts.append((progress.time, progress.step))
            elif step_starts:
                end = progress.time
                break
        return Completion(_find_step_time(time, activity, step, step_starts, end), Evidence.TRACKER)

    def _find_marked_attempt(self, time: float, activity_id: str) -> AttemptAnnotation | None:
        for attempt in self._attempts:
            if attempt.activity == activity_id and attempt.start <= time < attempt.last_time:
                return attempt
        return None

    def _find_sensor_evidence(self, time: float, activity_id: str, step: Step) -> float:
        """Return when the sensors of the written `step` next satisfied it, after `time`."""
        active = step.state == "on"
        change_times = {
            sensor: self._find_change(time, sensor, active, step.lasting)
            for sensor in step.evidence
        }
        if active and step.needs == "any":
            return min(change_times.values(), default=inf)
        # A sensor that was already satisfied before the prompt is not waited for.
        if active:
            since = self._find_evidence_start(time, activity_id)
            pending = [name for name in change_times if self._find_change(since, name, True) > time]
        else:
            pending = [name for name in change_times if self._is_active(time, name)]
        return max((change_times[name] for name in pending), default=min(change_times.values()))

    def _find_evidence_start(self, time: float, activity_id: str) -> float:
        """Return the time just before events began to count for the attempt tracked at `time`."""
        start = time
        for progress in reversed(self._progress[: self._find_progress_index(time) + 1]):
            if progress.activity != activity_id:
                break
            start = progress.time
        return nextafter(start - self._home.activities[activity_id].look_back, -inf)

    def _find_progress_index(self, time: float) -> int:
        """Return the index of the last `Progress` record up to `time`, or -1."""
        return bisect_right(self._progress, time, key=lambda progress: progress.time) - 1

    def _is_active(self, time: float, sensor: str) -> bool:
        changes = self._sensor_changes[sensor]
        change_count = bisect_right(changes, (time, True))
        return change_count > 0 and changes[change_count - 1][1]

    def _find_change(self, time: float, sensor: str, active: bool, min_seconds: float = 0) -> float:
        """Return when `sensor` next changed to the state `active` for at least `min_seconds`."""
        changes = self._sensor_changes[sensor]
        for index in range(bisect_right(changes, (time, True)), len(changes)):
            start, state = changes[index]
            end = changes[index + 1][0] if index + 1 < len(changes) else inf
            if state == active and end - start >= min_seconds:
                return start
        return inf


def _find_step_time(
    time: float, activity: Activity, step: Step, step_starts: _StepStarts, end: float | None
) -> float:
    """Return when `step` began or, if it was current at `time`, when a later step or `end` came."""
    if _get_current_step(time, step_starts) != step.id:
        target_ids = {step.id}
    else:
        target_ids = {later.id for later in activity.steps[activity.steps.index(step) + 1 :]}
    if not target_ids:
        return end or inf
    return _find_first_after(
        time, (start for start, step_id in step_starts if step_id in target_ids)
    )


def _get_current_step(time: float, step_starts: _StepStarts) -> str:
    return next((step_id or "" for start, step_id in reversed(step_starts) if start <= time), "")


def _find_first_after(limit: float, times: Iterable[float]) -> float:
    return min((time for time in times if time > limit), default=inf)


def _extract_sensor_changes(
    home: Home, events: Iterable[Event]
) -> defaultdict[str, list[tuple[float, bool]]]:
    """By sensor id: the time and new state of each change, or of each live momentary event."""
    changes_by_sensor: defaultdict[str, list[tuple[float, bool]]] = defaultdict(list)
    for time, sensor_id, value, is_live in events:
        sensor = home.sensors.get(sensor_id)
        if not sensor or (active := sensor.is_active(value)) is None:
            continue
        changes = changes_by_sensor[sensor_id]
        is_change = is_live if sensor.is_momentary else (not changes or changes[-1][1] != active)
        if is_change:
            changes.append((time, active))
    return changes_by_sensor
