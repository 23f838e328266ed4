"""Match prompts to a caregiver's cues, and count true and false positives.

A need is a cue inside an activity, with the cues that follow it at gaps under a minute. A prompt
for that activity is a true positive from 30 s before the first cue to 5 s after. Later, the log
shows the person responding to the caregiver, so one prompt until 30 s after the last cue is
neither a true nor a false positive.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from prompting.events import Attempt, Log
from prompting.formatting import HOUR

MAX_LEAD_SECONDS = 30.0
MAX_LAG_SECONDS = 5.0
CUE_MERGE_SECONDS = 60.0
"""Cues that are closer than this belong to one need."""
RESPONSE_SECONDS = 30.0
"""How long after a need's last cue the person is taken to be responding to it."""


class Verdict(StrEnum):
    """How a prompt counts. The values are those of the prompts file's `verdict` column."""

    TRUE_POSITIVE = "met"
    LATE = "excused"
    FALSE_POSITIVE = "unwanted"
    UNSCORED = "unscored"


class PromptLike(Protocol):
    """Any object with a prompt's time and activity."""

    @property
    def time(self) -> float: ...
    @property
    def activity(self) -> str: ...


class BaselinePrompt(NamedTuple):
    """A prompt of a baseline rule, which names no step."""

    time: float
    activity: str


class CuedNeed(NamedTuple):
    """A group of cues. `step` is the last step tagged before them, `next_step` the first after."""

    activity: str
    first_cue: float
    last_cue: float
    step: str
    next_step: str


class ScoredPrompt(NamedTuple):
    """The verdict on `prompt`, and the activity in whose metrics it counts."""

    prompt: PromptLike
    verdict: Verdict
    activity: str
    need: CuedNeed | None = None


class PromptMetrics(NamedTuple):
    """Verdict counts over `hours` of scored activity."""

    need_count: float
    true_positives: float
    false_positives: float
    hours: float

    @property
    def recall(self) -> float:
        """The fraction of needs that a prompt matched."""
        return self.true_positives / max(self.need_count, 1)

    @property
    def precision(self) -> float:
        """The fraction of counted prompts that matched a need."""
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of recall and precision."""
        total = self.need_count + self.true_positives + self.false_positives
        return 2 * self.true_positives / max(total, 1)

    @property
    def false_prompts_per_hour(self) -> float:
        """The rate that a budget limits."""
        return self.false_positives / self.hours if self.hours else 0.0


@dataclass(frozen=True)
class GroundTruth:
    """One log's attempts and needs in `activities`, where the absence of a cue is a negative."""

    log_name: str
    activities: frozenset[str]
    attempts: list[Attempt]
    needs: list[CuedNeed]

    @classmethod
    def from_log(cls, log: Log, activities: Collection[str]) -> GroundTruth:
        """Build the ground truth from the activity marks and cues of `log`."""
        attempts = [attempt for attempt in log.attempts() if attempt.activity in activities]
        needs = [need for attempt in attempts for need in _find_needs(log, attempt)]
        return cls(log.name, frozenset(activities), attempts, needs)

    def score_prompts(self, prompts: Iterable[PromptLike]) -> ScoredLog:
        """Score `prompts`. A need matches at most one true positive and one late prompt."""
        unmatched_needs, needs_without_late_prompt = list(self.needs), list(self.needs)
        scored_prompts = []
        for prompt in sorted(prompts, key=lambda prompt: prompt.time):
            time, activity = prompt.time, prompt.activity
            if activity not in self.activities:
                scored_prompts.append(self._score_other_activity(prompt))
                continue
            candidates = [
                need
                for need in self.needs
                if need.activity == activity and need.first_cue - MAX_LEAD_SECONDS <= time
            ]
            if matches := [
                need
                for need in candidates
                if time <= need.first_cue + MAX_LAG_SECONDS and need in unmatched_needs
            ]:
                unmatched_needs.remove(matches[0])
                scored = ScoredPrompt(prompt, Verdict.TRUE_POSITIVE, activity, matches[0])
            elif late_matches := [
                need
                for need in candidates
                if need.first_cue + MAX_LAG_SECONDS < time <= need.last_cue + RESPONSE_SECONDS
                and need in needs_without_late_prompt
            ]:
                needs_without_late_prompt.remove(late_matches[0])
                scored = ScoredPrompt(prompt, Verdict.LATE, activity, late_matches[0])
            else:
                scored = ScoredPrompt(prompt, Verdict.FALSE_POSITIVE, activity)
            scored_prompts.append(scored)
        return ScoredLog(self, scored_prompts, unmatched_needs)

    def _score_other_activity(self, prompt: PromptLike) -> ScoredPrompt:
        """Score a prompt for an unscored activity: it is false if a scored one is under way."""
        for attempt in self.attempts:
            if attempt.start <= prompt.time <= attempt.end:
                return ScoredPrompt(prompt, Verdict.FALSE_POSITIVE, attempt.activity)
        return ScoredPrompt(prompt, Verdict.UNSCORED, prompt.activity)


@dataclass(frozen=True)
class ScoredLog:
    """The verdicts on one log's prompts, and the needs that none of them matched."""

    ground_truth: GroundTruth
    prompts: list[ScoredPrompt]
    missed_needs: list[CuedNeed]

    def get_prompts(
        self, verdict: Verdict, activities: Collection[str] | None = None
    ) -> list[ScoredPrompt]:
        """Return the prompts with `verdict` in `activities`; by default, in all."""
        return [
            scored
            for scored in self.prompts
            if scored.verdict == verdict and (not activities or scored.activity in activities)
        ]

    def compute_metrics(self, activities: Collection[str] | None = None) -> PromptMetrics:
        """Count the verdicts in `activities`; by default, in all scored activities."""
        included = activities or self.ground_truth.activities
        needs, attempts = self.ground_truth.needs, self.ground_truth.attempts
        seconds = sum(
            attempt.end - attempt.start for attempt in attempts if attempt.activity in included
        )
        return PromptMetrics(
            need_count=sum(need.activity in included for need in needs),
            true_positives=len(self.get_prompts(Verdict.TRUE_POSITIVE, included)),
            false_positives=len(self.get_prompts(Verdict.FALSE_POSITIVE, included)),
            hours=seconds / HOUR,
        )


def compute_total_metrics(
    scored_logs: Iterable[ScoredLog], activities: Collection[str] | None = None
) -> PromptMetrics:
    """Sum the counts of `scored_logs` in `activities`; by default, in all scored activities."""
    rows = [PromptMetrics(0, 0, 0, 0), *(log.compute_metrics(activities) for log in scored_logs)]
    return PromptMetrics._make(sum(column) for column in zip(*rows, strict=True))


def _find_needs(log: Log, attempt: Attempt) -> list[CuedNeed]:
    cue_groups: list[list[float]] = []
    for cue in sorted(cue for cue in log.cues if attempt.start <= cue <= attempt.end):
        if cue_groups and cue - cue_groups[-1][-1] < CUE_MERGE_SECONDS:
            cue_groups[-1].append(cue)
        else:
            cue_groups.append([cue])
    tags = log.get_step_times(attempt) if cue_groups else []
    return [
        CuedNeed(
            attempt.activity,
            first_cue=cues[0],
            last_cue=cues[-1],
            step=next((step for time, step in reversed(tags) if time <= cues[0]), ""),
            next_step=next((step for time, step in tags if time > cues[0]), ""),
        )
        for cues in cue_groups
    ]
