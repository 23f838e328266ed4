"""Executes annotation commands, which are checked against the journal before they are written."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, assert_never

from prompting.daemon.commands import (
    AnnotationCommand,
    CorrectAnnotation,
    MarkActivity,
    MarkHelpNeeded,
    MarkStep,
    RateAlert,
    RatePrompt,
)
from prompting.daemon.dispatcher import require_writable_journal, validate_step
from prompting.daemon.listener import HomeListener
from prompting.engine.decisions import Decision, Prompt, Suppressed
from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.journal.alert_ratings import read_rated_alert
from prompting.journal.annotations import DEBOUNCE_INTERVAL, OPEN_ATTEMPT_TIMEOUT, Annotations
from prompting.journal.database import JournalReader
from prompting.journal.feedback import read_feedback
from prompting.journal.records import (
    AlertRatingRecord,
    Annotation,
    AttemptAnnotation,
    CorrectionRecord,
    FeedbackRecord,
    HelpNeededRecord,
    JournalRecord,
    StepRecord,
)


class Annotator:
    """Reads the journal on the caller's thread, so that a slow query cannot delay a prompt.

    A command that would change nothing, such as a double click, writes no record.
    """

    def __init__(
        self,
        listener: HomeListener,
        journal: JournalReader,
        run_on_loop: Callable[[Callable[[float], Any]], Any],
    ) -> None:
        """`run_on_loop` calls its argument with the home's time, and returns the result."""
        self._listener, self._journal, self._run_on_loop = listener, journal, run_on_loop
        self._lock = threading.Lock()  # makes each check and its write atomic

    def execute_command(self, command: AnnotationCommand) -> None:
        """Execute `command`, or raise `PromptingError` and change nothing."""
        with self._lock:
            match command:
                case MarkActivity():
                    self._mark_activity(command)
                case MarkStep():
                    self._mark_step(command)
                case MarkHelpNeeded():
                    self._mark_help_needed()
                case RatePrompt():
                    self._rate_prompt(command)
                case RateAlert():
                    self._rate_alert(command)
                case CorrectAnnotation():
                    self._apply_correction(command)
                case _:
                    assert_never(command)

    def _mark_activity(self, command: MarkActivity) -> None:
        validate_step(self._listener.engine.home, command.activity)
        if command.starts == (self._find_open_attempt(command.activity) is None):
            require_writable_journal(self._listener.store)
            self._run_on_loop(partial(self._listener.dispatcher.dispatch_command, command=command))

    def _mark_step(self, command: MarkStep) -> None:
        validate_step(self._listener.engine.home, command.activity, command.step)
        if (attempt := self._find_open_attempt(command.activity)) is None:
            raise PromptingError(_("mark the activity's start before its steps"))
        if attempt.step != command.step:
            self._append_record(lambda now: StepRecord(now, command.activity, command.step))

    def _mark_help_needed(self) -> None:
        if not Annotations.read_from(
            self._journal, self._get_time() - DEBOUNCE_INTERVAL
        ).help_annotations:
            self._append_record(HelpNeededRecord)
            self._update_feedback()

    def _rate_prompt(self, command: RatePrompt) -> None:
        records = self._journal.read_records(Prompt, Suppressed)
        if not any(isinstance(r, Prompt | Suppressed) and r.id == command.id for r in records):
            raise PromptingError(_("no prompt {id} is in the journal", id=repr(command.id[:60])))
        if Annotations.read_from(self._journal).ratings.get(command.id) != command.helpful:
            self._append_record(lambda now: FeedbackRecord(now, command.id, command.helpful))
            self._update_feedback()

    def _rate_alert(self, command: RateAlert) -> None:
        alert, is_normal = read_rated_alert(self._journal, command.id)
        if is_normal != command.normal:
            self._append_record(lambda now: AlertRatingRecord(now, alert.id, command.normal))

    def _apply_correction(self, command: CorrectAnnotation) -> None:
        id, before, after = command.id, command.before, command.after
        marks, now = Annotations.read_from(self._journal), self._get_time()
        if marks.get(id) == after:
            return
        if marks.get(id) != before:
            raise PromptingError(_("that mark has been changed meanwhile; look at it again"))
        if after:
            # Steps since removed from the home file may stay, so that their times can be corrected.
            home = self._listener.engine.home
            routine_ids = {(routine_id, "") for routine_id in home.routines}
            for activity, step in _get_step_ids(after) - _get_step_ids(before) - routine_ids:
                validate_step(home, activity, step)
            marks.validate_annotation(
                id, after, (self._journal.read_time_range() or (now,))[0], now
            )
        self._append_record(lambda time: CorrectionRecord(time, id, before, after))
        self._sync_open_activities(marks, Annotations.read_from(self._journal), now)
        self._update_feedback()

    def _sync_open_activities(
        self, old_marks: Annotations, new_marks: Annotations, now: float
    ) -> None:
        """Make the engine track exactly the activities that are annotated as in progress."""
        old_activities, new_activities = (
            {attempt.activity for attempt in marks.get_open_attempts(now).values()}
            for marks in (old_marks, new_marks)
        )
        defined_activities = self._listener.engine.home.activities.keys()
        for activity in (old_activities - new_activities) & defined_activities:
            self._update_engine(partial(Engine.cancel_activity, activity=activity))
        for activity in (new_activities - old_activities) & defined_activities:
            self._update_engine(partial(Engine.mark_activity, activity=activity, starts=True))

    def _update_feedback(self) -> None:
        feedback = read_feedback(self._journal)
        self._update_engine(lambda engine, now: engine.set_feedback(now, feedback))

    def _find_open_attempt(self, activity: str) -> AttemptAnnotation | None:
        now = self._get_time()
        attempts = (
            Annotations.read_from(self._journal, now - OPEN_ATTEMPT_TIMEOUT)
            .get_open_attempts(now)
            .values()
        )
        return next((attempt for attempt in attempts if attempt.activity == activity), None)

    def _get_time(self) -> float:
        time: float = self._run_on_loop(lambda now: now)
        return time

    def _append_record(self, create_record: Callable[[float], JournalRecord]) -> None:
        store = self._listener.store
        require_writable_journal(store)
        self._run_on_loop(lambda now: store.append_record(create_record(now)))

    def _update_engine(self, update: Callable[[Engine, float], list[Decision]]) -> None:
        def apply_update(now: float) -> None:
            self._listener.outbox.add_decisions(update(self._listener.engine, now))
            self._listener.store.request_snapshot()

        self._run_on_loop(apply_update)


def _get_step_ids(annotation: Annotation | None) -> set[tuple[str, str]]:
    """Return the (activity, step) pairs in `annotation`, with step "" for the activity itself."""
    if not isinstance(annotation, AttemptAnnotation):
        return set()
    return {(annotation.activity, step) for step in ("", *(step for _, step in annotation.steps))}
