"""The effect of a prompt on its step, from the randomised needs of a trial."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import NormalDist
from textwrap import fill
from typing import NamedTuple

from prompting.engine.decisions import Assignment
from prompting.evaluation.step_completion import Evidence, StepHistory
from prompting.evaluation.tables import Cell, Table, format_columns
from prompting.formatting import format_duration
from prompting.journal.database import JournalReader

COLUMNS = (
    "activity", "seen_by", "said", "said_followed", "withheld", "withheld_followed",
    "effect", "effect_low", "effect_high", "left_out",
)  # fmt: skip
ALL_ACTIVITIES = "(all)"
_Z_SCORE = NormalDist().inv_cdf(0.975)


class Observation(NamedTuple):
    """One randomised need. `was_followed` is None if its window was not observed throughout."""

    assignment: Assignment
    evidence: Evidence
    was_followed: bool | None


class Effect(NamedTuple):
    """The probability of the step with a prompt, less that without, and its 95% interval."""

    estimate: float
    low: float
    high: float


def estimate_effect(said: Sequence[Observation], withheld: Sequence[Observation]) -> Effect:
    """Return the weighted difference of two proportions, with Newcombe's hybrid score interval."""
    said_share, said_low, said_high = _estimate_proportion(said)
    withheld_share, withheld_low, withheld_high = _estimate_proportion(withheld)
    difference = said_share - withheld_share
    return Effect(
        difference,
        difference - sqrt((said_share - said_low) ** 2 + (withheld_high - withheld_share) ** 2),
        difference + sqrt((said_high - said_share) ** 2 + (withheld_share - withheld_low) ** 2),
    )


def _estimate_proportion(observations: Sequence[Observation]) -> tuple[float, float, float]:
    """Return the proportion of one arm that was followed, and its Wilson interval.

    Inverse probability weights keep the arms comparable if `trial.withhold` has changed. The sample
    size is Kish's, which is the count if it has not.
    """
    weights = [1 / observation.assignment.arm_probability for observation in observations]
    followed_weight = sum(
        weight
        for weight, observation in zip(weights, observations, strict=True)
        if observation.was_followed
    )
    share = min(followed_weight / sum(weights), 1.0)
    size = sum(weights) ** 2 / sum(weight**2 for weight in weights)
    center = (size * share + _Z_SCORE**2 / 2) / (size + _Z_SCORE**2)
    margin = _Z_SCORE * sqrt(size * share * (1 - share) + _Z_SCORE**2 / 4) / (size + _Z_SCORE**2)
    return share, center - margin, center + margin


def build_effect_table(
    journal: JournalReader, history: StepHistory, window_seconds: float
) -> Table:
    """Return a row for each activity and kind of evidence, then one that pools the activities."""
    by_activity, pooled = defaultdict(list), defaultdict(list)
    for observation in _iter_observations(journal, history, window_seconds):
        by_activity[observation.assignment.activity, observation.evidence].append(observation)
        pooled[ALL_ACTIVITIES, observation.evidence].append(observation)
    groups = [*sorted(by_activity.items()), *sorted(pooled.items())]
    return Table(list(COLUMNS), [_build_row(*key, observations) for key, observations in groups])


def format_effect_table(table: Table, window_seconds: float) -> str:
    """Return the text that `prompting helped` prints for the result of `build_effect_table`."""
    rows = [["activity", "seen by", "said", "withheld", "effect (95% interval)", "left out"]]
    for row in table.rows:
        cells = dict(zip(COLUMNS, row, strict=True))
        effect = "{effect:+.2f} ({effect_low:+.2f} to {effect_high:+.2f})"
        templates = [
            *("{activity}", "{seen_by}", "{said_followed} of {said}"),
            "{withheld_followed} of {withheld}",
            "too few" if cells["effect"] is None else effect,
            "{left_out}" if cells["left_out"] else "",
        ]
        rows.append([template.format_map(cells) for template in templates])
    method = (
        "A coin chose which of these prompts were said, so this comparison is controlled. The "
        f"effect is the share of steps that followed within {format_duration(window_seconds)} when "
        "the prompt was said, less the share when it was withheld."
    )
    return "\n\n".join(["The randomised trial", format_columns(rows), fill(method, 100)])


def _iter_observations(
    journal: JournalReader, history: StepHistory, window_seconds: float
) -> Iterator[Observation]:
    """Yield each need in the arm that it was assigned, even if its prompt was not delivered.

    Neither a later prompt nor the step shortens the window: both depend on the assignment.
    """
    for assignment in journal.read_records(Assignment):
        start, end = assignment.time, assignment.time + window_seconds
        completion = history.find_completion(
            start, assignment.activity, assignment.step, assignment.kind
        )
        if completion:
            was_followed = completion.time <= end if history.is_observed(start, end) else None
            yield Observation(assignment, completion.evidence, was_followed)


def _build_row(
    activity: str, evidence: Evidence, observations: Sequence[Observation]
) -> list[Cell]:
    observed = [item for item in observations if item.was_followed is not None]
    said = [item for item in observed if not item.assignment.is_withheld]
    withheld = [item for item in observed if item.assignment.is_withheld]
    row: list[Cell] = [activity, evidence.value]
    for arm in (said, withheld):
        row += [len(arm), sum(bool(item.was_followed) for item in arm)]
    if said and withheld:
        row += [round(value, 3) for value in estimate_effect(said, withheld)]
    else:
        row += [None] * len(Effect._fields)
    return [*row, len(observations) - len(observed)]
