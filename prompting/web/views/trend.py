"""The weekly share of activities, routines and doses that were completed without help."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import StrEnum, auto

from prompting.engine.decisions import Decision, Outcome, Prompt, Result, Suppressed
from prompting.formatting import DateStyle, format_date
from prompting.home import Home
from prompting.journal.annotations import Annotations
from prompting.journal.records import AttemptAnnotation
from prompting.summaries.day_summary import select_final_outcomes
from prompting.summaries.local_time import get_local_date

WEEK_COUNT = 13
PROMPT_MARGIN_BEFORE, PROMPT_MARGIN_AFTER = 600.0, 60.0
"""A prompt to start precedes its attempt, and a prompt for a skipped step follows it."""


class Completion(StrEnum):
    """How an outcome counts. The values are the JSON keys that weeks.js reads."""

    ALONE = auto()
    HELPED = auto()
    NOT_DONE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class WeekCounts:
    """The number of outcomes of each `Completion` in one week."""

    label: str
    activities: Counter[Completion] = field(default_factory=Counter)
    doses: Counter[Completion] = field(default_factory=Counter)


def compute_trend(
    home: Home, decisions: Sequence[Decision], marks: Annotations, today: date
) -> list[WeekCounts]:
    """Return the counts of the last `WEEK_COUNT` weeks, oldest first.

    What the sensors could not follow, or was due while the resident was out, is `unknown`. A dose
    that was due in away mode is not counted.
    """
    first_monday = today - timedelta(days=today.weekday(), weeks=WEEK_COUNT - 1)
    mondays = (first_monday + timedelta(weeks=index) for index in range(WEEK_COUNT))
    weeks = [WeekCounts(format_date(monday, DateStyle.SHORT)) for monday in mondays]
    classifier = _CompletionClassifier(home, decisions, marks)
    for outcome in _merge_outcomes_with_marks(decisions, marks):
        index = (get_local_date(home, outcome.started) - first_monday).days // 7
        is_dose = outcome.activity in home.medicine
        if 0 <= index < WEEK_COUNT and not (is_dose and outcome.result == Result.OUT):
            counts = weeks[index].doses if is_dose else weeks[index].activities
            counts[classifier.classify_outcome(outcome)] += 1
    return weeks


class _CompletionClassifier:
    """Combines `Outcome.helped` with help marks and prompt ratings, which override it."""

    def __init__(self, home: Home, decisions: Iterable[Decision], marks: Annotations) -> None:
        self._home = home
        self._help_times = sorted(mark.time for mark in marks.help_annotations.values())
        self._prompt_times: defaultdict[str, list[float]] = defaultdict(list)
        self._unwanted_times: defaultdict[str, list[float]] = defaultdict(list)
        for decision in decisions:
            if isinstance(decision, Prompt | Suppressed):
                is_unwanted = marks.ratings.get(decision.id) is False
                times = self._unwanted_times if is_unwanted else self._prompt_times
                times[decision.activity].append(decision.time)

    def classify_outcome(self, outcome: Outcome) -> Completion:
        if outcome.result == Result.DONE:
            return Completion.HELPED if self._has_needed_help(outcome) else Completion.ALONE
        is_failure = outcome.result in (Result.MISSED, Result.UNFINISHED)
        return Completion.NOT_DONE if is_failure else Completion.UNKNOWN

    def _has_needed_help(self, outcome: Outcome) -> bool:
        activity = outcome.activity
        interval = outcome.started - PROMPT_MARGIN_BEFORE, outcome.time + PROMPT_MARGIN_AFTER
        if outcome.alerted or _has_time_between(self._prompt_times[activity], *interval):
            return True
        has_help_mark = _has_time_between(self._help_times, outcome.started, outcome.time)
        if has_help_mark and activity in self._home.activities:
            return True
        return outcome.helped and not _has_time_between(self._unwanted_times[activity], *interval)


def _has_time_between(sorted_times: list[float], start: float, end: float) -> bool:
    return bisect_left(sorted_times, start) < bisect_right(sorted_times, end)


def _merge_outcomes_with_marks(decisions: Iterable[Decision], marks: Annotations) -> list[Outcome]:
    """Return the engine's outcomes, minus withdrawn attempts, plus attempts that it missed."""
    withdrawn_keys = set()
    for correction in marks.correction_records:
        before, current = correction.before, marks.attempts.get(correction.id)
        if isinstance(before, AttemptAnnotation) and (
            not current or current.activity != before.activity
        ):
            withdrawn_keys.add((before.activity, before.start))
    outcomes = [
        outcome
        for outcome in select_final_outcomes(decisions)
        if (outcome.activity, outcome.started) not in withdrawn_keys
    ]
    outcomes_by_activity: defaultdict[str, list[Outcome]] = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.started):
        outcomes_by_activity[outcome.activity].append(outcome)
    for attempt in marks.attempts.values():
        candidates = outcomes_by_activity[attempt.activity]
        index = bisect_right(candidates, attempt.last_time, key=lambda outcome: outcome.started)
        has_outcome = index > 0 and candidates[index - 1].time >= attempt.start
        if attempt.end is not None and not has_outcome:
            outcomes.append(
                Outcome(attempt.end, attempt.activity, attempt.start, Result.DONE, False)
            )
    return outcomes
