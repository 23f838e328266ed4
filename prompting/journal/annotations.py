"""A home's current annotations: attempts, times at which help was needed, and prompt ratings.

The journal is append-only, so they are computed by applying its annotation records in order.
"""

from collections.abc import Iterable
from functools import cached_property
from math import inf
from typing import Self

from prompting.errors import PromptingError
from prompting.formatting import DAY, _
from prompting.journal.database import JournalReader
from prompting.journal.records import (
    ActivityRecord,
    Annotation,
    AttemptAnnotation,
    CorrectionRecord,
    FeedbackRecord,
    HelpAnnotation,
    HelpNeededRecord,
    JournalRecord,
    StepRecord,
)

MAX_STEPS = 500
DEBOUNCE_INTERVAL = 2.0
"""A second start mark or help mark within this many seconds is a duplicate."""
OPEN_ATTEMPT_TIMEOUT = DAY
"""An attempt with no end mark is no longer in progress after this many seconds."""

_RECORD_TYPES = (ActivityRecord, StepRecord, HelpNeededRecord, FeedbackRecord, CorrectionRecord)


class Annotations:
    """The annotations that result from `records`, each by its id."""

    def __init__(self, records: Iterable[JournalRecord]) -> None:
        self.attempts: dict[str, AttemptAnnotation] = {}
        self.help_annotations: dict[str, HelpAnnotation] = {}
        self.ratings: dict[str, bool] = {}
        """Whether each rated prompt was helpful, by prompt id."""
        self.correction_records: list[CorrectionRecord] = []
        for record in records:
            self._apply_record(record)

    @classmethod
    def read_from(cls, journal: JournalReader, since: float = -inf) -> Self:
        """Read the annotations that were made or corrected at or after `since`."""
        return cls(journal.read_records(*_RECORD_TYPES, since=since))

    def get(self, id: str) -> Annotation | None:
        """Return the attempt or help annotation `id`, or None if there is none."""
        return self.attempts.get(id) or self.help_annotations.get(id)

    def get_open_attempts(self, now: float) -> dict[str, AttemptAnnotation]:
        """Return the attempts that are in progress at `now`, by id, ordered by start."""
        latest = ((id, self.attempts[id]) for id in self._latest_id_by_activity.values())
        open_attempts = [
            (id, attempt)
            for id, attempt in latest
            if attempt.end is None and now - attempt.start < OPEN_ATTEMPT_TIMEOUT
        ]
        return dict(sorted(open_attempts, key=lambda item: item[1].start))

    def validate_annotation(
        self, id: str, annotation: Annotation, journal_start: float, now: float
    ) -> None:
        """Raise `PromptingError` if `annotation` is impossible, or could not be exported."""
        if isinstance(annotation, HelpAnnotation):
            first_time = last_time = annotation.time
            other_times = (
                help.time for other_id, help in self.help_annotations.items() if other_id != id
            )
            if any(abs(time - annotation.time) < DEBOUNCE_INTERVAL for time in other_times):
                raise PromptingError(_("help is already marked at that moment"))
        else:
            first_time, last_time = annotation.start, annotation.last_time
            self._validate_attempt(id, annotation)
        if last_time > now + 1:
            raise PromptingError(_("only a moment in the past can be marked"))
        if first_time < journal_start - DAY:
            raise PromptingError(_("that is before the first day that is kept"))

    def _validate_attempt(self, id: str, attempt: AttemptAnnotation) -> None:
        times = [attempt.start, *(time for time, _ in attempt.steps)]
        if attempt.end is not None and attempt.end <= attempt.start:
            raise PromptingError(_("an attempt must end after it starts"))
        if times != sorted(times) or (attempt.end is not None and attempt.end < times[-1]):
            raise PromptingError(_("the steps must lie between the start and the end, in order"))
        if len(attempt.steps) > MAX_STEPS:
            raise PromptingError(_("an attempt has at most {count} steps", count=MAX_STEPS))
        for other_id, other in self.attempts.items():
            overlaps = other.start <= attempt.last_time and attempt.start <= other.last_time
            if overlaps and other.activity == attempt.activity and other_id != id:
                raise PromptingError(_("this overlaps another attempt at the same activity"))

    @cached_property
    def _latest_id_by_activity(self) -> dict[str, str]:
        ids_by_start = sorted(self.attempts, key=lambda id: self.attempts[id].start)
        return {self.attempts[id].activity: id for id in ids_by_start}

    def _apply_record(self, record: JournalRecord) -> None:
        match record:
            case HelpNeededRecord():
                self.help_annotations[f"help@{record.time}"] = HelpAnnotation(time=record.time)
            case FeedbackRecord():
                self.ratings.pop(record.prompt_id, None)
                if record.helpful is not None:
                    self.ratings[record.prompt_id] = record.helpful
            case CorrectionRecord():
                self.correction_records.append(record)
                self._replace_annotation(record.id, record.after)
            case ActivityRecord(live=True) | StepRecord():  # a late mark's true time is unknown
                self._apply_mark(record)

    def _apply_mark(self, record: ActivityRecord | StepRecord) -> None:
        time, activity = record.time, record.activity
        id = self._latest_id_by_activity.get(activity, "")
        attempt = self.attempts.get(id)
        open_attempt = attempt if attempt and attempt.end is None else None
        if isinstance(record, StepRecord):
            if open_attempt and record.step != open_attempt.step:
                steps = (*open_attempt.steps, (time, record.step))
                self.attempts[id] = open_attempt.model_copy(update={"steps": steps})
        elif record.starts:
            if not open_attempt or time - open_attempt.start >= DEBOUNCE_INTERVAL:
                id = self._latest_id_by_activity[activity] = f"attempt@{time}@{activity}"
                self.attempts[id] = AttemptAnnotation(activity=activity, start=time)
        elif open_attempt:
            self.attempts[id] = open_attempt.model_copy(update={"end": time})

    def _replace_annotation(self, id: str, annotation: Annotation | None) -> None:
        self.attempts.pop(id, None)
        self.help_annotations.pop(id, None)
        if isinstance(annotation, AttemptAnnotation):
            self.attempts[id] = annotation
        elif annotation:
            self.help_annotations[id] = annotation
        vars(self).pop("_latest_id_by_activity", None)  # invalidates the cached property
