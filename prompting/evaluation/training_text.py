"""Format the output of `prompting train` and `prompting evaluate`."""

from collections.abc import Iterator

import pandas as pd

from prompting.classifier.model import UNREACHABLE_THRESHOLD, Model
from prompting.classifier.precision import MIN_PEOPLE, PrecisionCounts, is_proven
from prompting.evaluation.evaluate import MODE_NAMES, Evaluation, describe_folds
from prompting.evaluation.metrics import Study
from prompting.evaluation.replay_text import format_metrics_table
from prompting.evaluation.start_text import format_starts
from prompting.evaluation.tracking import compute_tracking_accuracy
from prompting.formatting import format_count
from prompting.home import Home
from prompting.training.dataset import Dataset
from prompting.training.prompt_classifier import MIN_FOLDS, MIN_NEEDS
from prompting.training.train import TrainingResult

_MAX_LABEL_LENGTH = 32


def format_training_result(result: TrainingResult) -> Iterator[str]:
    """Yield paragraphs on the training data, and estimates from training's internal folds."""
    dataset, model, held_out_prompts = result.dataset, result.model, result.held_out_prompts
    yield from format_starts(dataset.home, model.starts, result.start_failures)
    if model.tracker is None:
        return
    if model.starts or result.start_failures:
        yield "\nSteps"
    yield from _describe_dataset(dataset)
    if held_out_prompts:
        for use_activity_marks, mode in MODE_NAMES.items():
            if model.get_threshold(model.budget, use_activity_marks) == UNREACHABLE_THRESHOLD:
                yield f"It will stay silent ({mode}): it could meet no need within the budget."
    else:
        yield (
            f"It could not learn when to prompt, and will never do so: that takes at least "
            f"{MIN_NEEDS} needs, spread over {MIN_FOLDS} or more people or spans "
            "of time. Add logs with cues, or write the activities in the home file."
        )
    if not result.held_out_progress:
        yield "There is too little to hold any of it out, so nothing was measured."
        return
    heading = describe_folds(dataset.by_person)
    yield f"\n{heading}. This is a quick estimate; publish `evaluate`'s.\n"
    for use_activity_marks, progress in result.held_out_progress.items():
        accuracy = compute_tracking_accuracy(result.held_out_logs, progress, dataset.layout)
        if use_activity_marks:  # the activity is an input, so only the step is estimated
            accuracy = {name: value for name, value in accuracy.items() if "step" in name}
        if accuracy:
            values = ", ".join(f"{name} {value:.3f}" for name, value in accuracy.items())
            yield f"Following the person, {MODE_NAMES[use_activity_marks]}: {values}."
    if held_out_prompts:
        study = Study(dataset.logs, dataset.home, dataset.people)
        systems = {
            MODE_NAMES[use_activity_marks]: study.score_prompts(prompts)
            for use_activity_marks, prompts in held_out_prompts.items()
        }
        yield f"\nLive prompts, with a budget of {model.budget:g} unwanted per hour of activity,"
        yield "before any are held back as unproven"
        yield format_metrics_table(systems | study.baselines)
        if dataset.by_person:
            yield from _describe_proven_activities(model, dataset.home)
        else:
            yield (
                f"\nWith fewer than {MIN_PEOPLE} people, no activity is proven. In a home that is "
                "no study, its prompts are held back until the carer has marked enough as helpful."
            )


def format_evaluation(evaluation: Evaluation) -> Iterator[str]:
    """Yield the paragraphs of `evaluation`, each as soon as it has been computed."""
    dataset = evaluation.dataset
    yield from _describe_dataset(dataset)
    yield f"\n{describe_folds(evaluation.by_person)}, with all of training repeated in each fold."
    if evaluation.systems:
        budget = evaluation.replays[MODE_NAMES[True]].budget
        yield f"\nLive prompts, with a budget of {budget:g} unwanted per hour of activity"
        yield format_metrics_table(evaluation.systems)
        yield "A level is what a therapist knows. Here it comes from the person's other activities."
        if not dataset.home.study:
            yield (
                "This home is no study, so prompts that are unproven or capped are held back and "
                "not counted. Add `study: true` to count them all."
            )
    if len(table := evaluation.by_activity):
        labels = {name: _format_label(dataset.home, name) for name in dataset.cued_activities}
        counts = table[["needs", "met", "unwanted"]].astype(int).rename(labels, level="activity")
        yield "\nBy activity"
        yield counts.assign(F1=_format_with_intervals(table, "f1")).to_string()
    yield "\nFollowing the person"
    yield evaluation.tracking.to_string(float_format="{:.3g}".format)
    if len(table := evaluation.steps.by_balancer()):
        is_cued = evaluation.steps.table["prompt"]
        yield f"\nAnnotated steps ({len(is_cued):,}, {is_cued.mean():.1%} prompted), by balancer"
        measures = [name for name in table.columns if not name.endswith(("_low", "_high"))]
        columns = {name: _format_with_intervals(table, name) for name in measures}
        yield pd.DataFrame(columns, table.index).to_string()


def _describe_dataset(dataset: Dataset) -> Iterator[str]:
    attempts = [attempt for history in dataset.histories for attempt in history.attempts]
    attempted = {attempt.activity for attempt in attempts}
    visit_count = sum(len(attempt.visits) for attempt in attempts)
    yield (
        f"Learned from {format_count(len(attempts), 'attempt')} at {len(attempted)} of the home's "
        f"activities, with {format_count(visit_count, 'annotated step')} and "
        f"{format_count(dataset.need_count, 'need')} (cues less than a minute apart are one need)."
    )
    yield from dataset.describe_unlisted_annotations()
    activities = dataset.layout.activities
    if unattempted := [activity for activity in activities if activity not in attempted]:
        yield f"Not learned, as no log shows them from start to end: {', '.join(unattempted)}."
    if not visit_count:
        yield "No step is annotated, so it follows activities but not their steps."
    uncued = [
        activity
        for activity in activities
        if activity in attempted
        and dataset.home.activities[activity].prompt
        and activity not in dataset.cued_activities
    ]
    if uncued and dataset.cued_activities:
        yield f"It will not prompt in activities that were never cued: {', '.join(uncued)}."


def _describe_proven_activities(model: Model, home: Home) -> Iterator[str]:
    def format_cell(counts: PrecisionCounts) -> str:
        status = "speaks" if is_proven(counts) else "unproven"
        return f"{counts.true_positives} of {counts.total} wanted: {status}"

    columns = {
        mode: {
            _format_label(home, activity): format_cell(
                model.get_precision_counts(activity, use_activity_marks)
            )
            for activity in model.next_steps
        }
        for use_activity_marks, mode in MODE_NAMES.items()
    }
    yield "\nWhich activities will speak in a home that is no study"
    yield pd.DataFrame(columns).to_string()
    yield "Unproven prompts are held back, and listed for the carer to mark."


def _format_label(home: Home, activity: str) -> str:
    return f"{activity} {home.activities[activity].name}"[:_MAX_LABEL_LENGTH]


def _format_with_intervals(table: pd.DataFrame, measure: str) -> list[str]:
    """Format the column `measure` of `table`, with each interval that is present."""
    rows = table.reindex(columns=[measure, f"{measure}_low", f"{measure}_high"]).to_numpy()
    return [
        f"{value:.2f}" if pd.isna(low) else f"{value:.2f} ({low:.2f}-{high:.2f})"
        for value, low, high in rows
    ]
