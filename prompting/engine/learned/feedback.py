"""Adapt a model to one person, from a therapist's support level and a carer's marks."""

from collections.abc import Iterable
from enum import StrEnum, auto
from functools import lru_cache
from typing import NamedTuple

from prompting.classifier.precision import PrecisionCounts, is_proven
from prompting.formatting import _, join_text

SUPPORT_LEVELS = frozendict(low=-1.0, usual=0.0, high=1.0)
LEVEL_INCREMENTS = frozendict(needed=0.25, helpful=0.1, unwanted=-0.2)
"""By mark. A prompt that helped is weaker evidence than one that was missing."""
MAX_LEVEL = 1.5
"""The level is clamped to plus or minus this, so that new marks can outweigh old ones."""


class FeedbackMark(StrEnum):
    """A carer's judgement. The values are stored in the engine state."""

    HELPFUL = auto()
    UNWANTED = auto()
    NEEDED = auto()


class Feedback(NamedTuple):
    """A carer's mark on a learned prompt, or "needed" where there was no prompt.

    The engine state stores it as a list, in this order. `told` is whether the attempt began with a
    start mark.
    """

    activity: str
    told: bool
    mark: FeedbackMark


class ProofStatus(NamedTuple):
    """Whether an activity's learned prompts may be published. The counts include the study's."""

    is_proven: bool
    true_positives: int
    false_positives: int
    reason: str


def compute_support_level(support: str, marks: Iterable[Feedback]) -> float:
    """Return the level of `support` (-1 for low, 1 for high), adjusted by each of `marks`."""
    level = SUPPORT_LEVELS[support]
    for feedback in marks:
        level = max(-MAX_LEVEL, min(level + LEVEL_INCREMENTS[feedback.mark], MAX_LEVEL))
    return level


def compute_proof_status(
    study_counts: PrecisionCounts,
    marks: Iterable[Feedback],
    activity: str,
    use_activity_marks: bool,
) -> ProofStatus:
    """Combine the model's held-out `study_counts` for `activity` with the home's `marks` on it."""
    activity_marks = [
        feedback.mark
        for feedback in marks
        if feedback.activity == activity and feedback.told == use_activity_marks
    ]
    home_counts = PrecisionCounts(
        activity_marks.count(FeedbackMark.HELPFUL), activity_marks.count(FeedbackMark.UNWANTED)
    )
    return _build_proof_status(study_counts, home_counts)


@lru_cache(maxsize=1024)  # the daemon requests it on every heartbeat
def _build_proof_status(study: PrecisionCounts, home: PrecisionCounts) -> ProofStatus:
    proven = is_proven(study, home)
    sentences = [_("The model has no record of prompts for this.")]
    if study.total:
        template = _("In training, {wanted} of {total} prompts to new people were wanted.")
        sentences = [template.format(wanted=study.true_positives, total=study.total)]
    if home.total:
        template = _("In this home, {helpful} of {total} were marked helpful.")
        sentences.append(template.format(helpful=home.true_positives, total=home.total))
    if not proven:
        missing_count = 1
        while not is_proven(
            study, PrecisionCounts(home.true_positives + missing_count, home.false_positives)
        ):
            missing_count += 1
        template = _("It will speak after {count} more marked helpful, if none is unwanted.")
        sentences.append(template.format(count=missing_count))
    return ProofStatus(
        proven,
        study.true_positives + home.true_positives,
        study.false_positives + home.false_positives,
        join_text(" ", sentences),
    )
