"""Fit the prompt classifier, which predicts a caregiver's cue, and the step that it names."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.classifier.model import PromptClassifier, combine_scores
from prompting.classifier.precision import PrecisionCounts
from prompting.classifier.trees import TreeEnsemble
from prompting.features.layout import FeatureLayout
from prompting.features.step_features import ACTIVITY_COLUMN
from prompting.scoring import MAX_LEAD_SECONDS, ScoredLog, compute_total_metrics
from prompting.training.balancing import (
    Balancer,
    LabelledRows,
    balance_rows,
    fit_balanced_booster,
    ignore_no_new_rows_warning,
)
from prompting.training.boosting import convert_booster
from prompting.training.classifier_rows import ClassifierRows, get_classifier_columns
from prompting.training.dataset import Dataset
from prompting.training.defaults import STORED_BUDGETS
from prompting.training.estimators import FittedEstimator, fit_estimator
from prompting.training.parallel import map_in_threads
from prompting.training.support import estimate_support_factors
from prompting.training.thresholds import ThresholdSweep

IMMINENT_SECONDS = 15.0
"""Rows up to this many seconds before a cue are the positives of the imminent trees."""
MIN_UPCOMING_SECONDS, MAX_UPCOMING_SECONDS = 20.0, 50.0
"""Rows in this range before a cue are the positives of the upcoming trees."""
UPCOMING_PENALTY = 0.4
MAX_NEGATIVES_PER_POSITIVE = 15
MIN_NEEDS, MIN_FOLDS = 10, 3
"""With fewer, no threshold is reliable, so the model tracks activities and never prompts."""

_UPCOMING_SETTINGS = frozendict(n_estimators=75, learning_rate=0.1)
_ACTIVITY_SETTINGS = frozendict(n_estimators=80, num_leaves=8)
_SCORING_BATCH_SIZE = 4000  # a copy of a whole fold's rows on each thread would set the peak memory
_NO_FOLD = -1
_ACTIVITY_PRIOR_WEIGHT, _UNCUED_PRIOR_WEIGHT = 15.0, 5.0


class ClassifierOptions(NamedTuple):
    """The arguments of `train` that configure the prompt classifier."""

    balancer: Balancer
    settings: Mapping[str, Any]
    estimator: Any = None
    """A scikit-learn classifier that replaces all boosters."""
    feature_mask: NDArray[np.bool_] | None = None
    """The columns of `ClassifierRows.features` that may be used; by default, all."""


class Boosters(NamedTuple):
    """The trees of a `PromptClassifier`, as LightGBM boosters."""

    imminent: Any
    upcoming: Any
    by_activity: dict[int, Any]

    def predict_scores(self, rows: ClassifierRows) -> NDArray[np.float64]:
        """Score each of `rows`: the batch form of `PromptClassifier.predict_score`."""
        imminent_scores = self.imminent.predict(rows.features, num_threads=1)
        upcoming_scores = self.upcoming.predict(rows.features, num_threads=1)
        activity_scores = imminent_scores.copy()
        for activity_index, booster in self.by_activity.items():
            if (mask := rows.activities == activity_index).any():
                activity_scores[mask] = booster.predict(rows.features[mask], num_threads=1)
        scores: NDArray[np.float64] = combine_scores(
            imminent_scores, activity_scores, upcoming_scores, UPCOMING_PENALTY
        )
        return scores


def has_enough_examples(example_folds: NDArray[np.intp]) -> bool:
    """Return whether a class can be learned, given the fold of each of its examples."""
    return len(example_folds) >= MIN_NEEDS and len(set(example_folds.tolist())) >= MIN_FOLDS


def fit_prompt_classifier(
    dataset: Dataset,
    rows: ClassifierRows,
    budget: float,
    options: ClassifierOptions,
) -> tuple[PromptClassifier, list[ScoredLog]] | None:
    """Return the classifier and the verdicts on its held-out prompts; None with too few needs."""
    row_folds = dataset.folds[rows.log_indices]
    if not (
        dataset.need_count >= MIN_NEEDS
        and has_enough_examples(row_folds[rows.seconds_to_cue <= IMMINENT_SECONDS])
        and has_enough_examples(row_folds[np.isinf(rows.seconds_to_cue)])
    ):
        return None
    scores, fitted = fit_cross_validated(rows, dataset.folds, options)
    budgets = sorted({*STORED_BUDGETS, budget})
    sweep = ThresholdSweep.from_scores(dataset, rows, scores, max(budgets))
    scored_logs = sweep.score_held_out(budget)

    columns = get_classifier_columns(dataset.layout)

    def convert_to_full_vector(booster: Any) -> TreeEnsemble:
        """Convert `booster`, with its split features as indices into the full feature vector."""
        return convert_booster(booster, rows.features).remap_features(columns)

    def count_prompts(activity: str) -> PrecisionCounts:
        metrics = compute_total_metrics(scored_logs, [activity])
        return PrecisionCounts(int(metrics.true_positives), int(metrics.false_positives))

    # Held-out time spans are of the training people, so they prove nothing for another resident.
    measured_activities = dataset.cued_activities if dataset.by_person else []
    if isinstance(fitted, FittedEstimator):
        imminent_scorer = fitted.scorer.remap_features(columns)
        upcoming_trees, upcoming_penalty, activity_trees = TreeEnsemble.from_constant(0.0), 0.0, {}
    else:
        imminent_scorer = convert_to_full_vector(fitted.imminent)
        upcoming_trees, upcoming_penalty = convert_to_full_vector(fitted.upcoming), UPCOMING_PENALTY
        activity_trees = {
            activity_index: convert_to_full_vector(booster)
            for activity_index, booster in fitted.by_activity.items()
        }
    classifier = PromptClassifier(
        imminent_scorer=imminent_scorer,
        upcoming_trees=upcoming_trees,
        thresholds={limit: sweep.choose_threshold(limit) for limit in budgets},
        precision_counts={activity: count_prompts(activity) for activity in measured_activities},
        support_factors=estimate_support_factors(dataset),
        upcoming_penalty=upcoming_penalty,
        activity_trees=activity_trees,
    )
    return classifier, scored_logs


def fit_cross_validated(
    rows: ClassifierRows,
    log_folds: NDArray[np.intp],
    options: ClassifierOptions,
) -> tuple[NDArray[np.float64], Boosters | FittedEstimator]:
    """Return the out-of-fold score of each of `rows`, and the classifier fitted on all folds."""
    row_folds = log_folds[rows.log_indices]
    scores = np.zeros(len(row_folds))

    def fit_without_fold(fold: int) -> Boosters | FittedEstimator:
        training_rows = undersample_negatives(rows, row_folds != fold)
        fitted = _fit_classifier(training_rows, options)
        held_out_indices = np.flatnonzero(row_folds == fold)
        for start in range(0, len(held_out_indices), _SCORING_BATCH_SIZE):
            batch = held_out_indices[start : start + _SCORING_BATCH_SIZE]
            scores[batch] = fitted.predict_scores(rows.select_rows(batch))
        return fitted

    ignore_no_new_rows_warning()  # one thread could remove a filter that another has set
    final_classifier, *_ = map_in_threads(fit_without_fold, [_NO_FOLD, *np.unique(row_folds)])
    return scores, final_classifier


def undersample_negatives(rows: ClassifierRows, mask: NDArray[np.bool_]) -> ClassifierRows:
    """Of the rows in `mask`, return all those shortly before a cue, and a sample of the others.

    Rows during the response to a cue are dropped.
    """
    before_cue = np.flatnonzero(mask & (rows.seconds_to_cue <= MAX_UPCOMING_SECONDS))
    negatives = np.flatnonzero(mask & (rows.seconds_to_cue > MAX_UPCOMING_SECONDS))
    positive_count = np.count_nonzero(rows.seconds_to_cue[before_cue] <= IMMINENT_SECONDS)
    negative_count = MAX_NEGATIVES_PER_POSITIVE * positive_count
    negatives = np.random.default_rng(0).permutation(negatives)[:negative_count]
    return rows.select_rows(np.sort(np.concatenate([before_cue, negatives])))


def assign_imminent_labels(rows: ClassifierRows) -> LabelledRows:
    """Label `rows` by whether a cue follows within `IMMINENT_SECONDS`.

    Earlier rows at which a prompt would still be a true positive are ambiguous, and are dropped.
    """
    is_positive = rows.seconds_to_cue <= IMMINENT_SECONDS
    is_negative = rows.seconds_to_cue > MAX_LEAD_SECONDS
    labelled_rows = LabelledRows(rows.features, is_positive, rows.log_indices)
    return labelled_rows.select_rows(is_positive | is_negative)


def _fit_classifier(rows: ClassifierRows, options: ClassifierOptions) -> Boosters | FittedEstimator:
    """Fit the estimator, or else all boosters. The balancer applies to imminent labels only."""
    balancer, settings, estimator, feature_mask = options
    imminent_rows = assign_imminent_labels(rows)
    row_activities = imminent_rows.features[:, ACTIVITY_COLUMN]
    if feature_mask is not None:  # no classifier uses a constant column
        rows = replace(rows, features=rows.features * feature_mask)
        imminent_rows = assign_imminent_labels(rows)
    if estimator is not None:
        return fit_estimator(estimator, balance_rows(imminent_rows, balancer))
    by_activity = {}
    for activity_index in np.unique(row_activities):
        activity_rows = imminent_rows.select_rows(row_activities == activity_index)
        if activity_rows.labels.any() and not activity_rows.labels.all():
            by_activity[int(activity_index)] = fit_balanced_booster(
                activity_rows, "none", {**_ACTIVITY_SETTINGS, **settings}
            )
    seconds = rows.seconds_to_cue
    is_upcoming = (seconds > MIN_UPCOMING_SECONDS) & (seconds <= MAX_UPCOMING_SECONDS)
    upcoming_rows = LabelledRows(rows.features, is_upcoming, rows.log_indices)
    return Boosters(
        imminent=fit_balanced_booster(imminent_rows, balancer, settings),
        upcoming=fit_balanced_booster(upcoming_rows, "none", {**_UPCOMING_SETTINGS, **settings}),
        by_activity=by_activity,
    )


def estimate_next_steps(
    rows: ClassifierRows, layout: FeatureLayout, cued_activities: Collection[str]
) -> dict[str, list[str]]:
    """For each of `cued_activities`, by tracked step: the step that most often followed a cue.

    Few cues fall in any one step, so two priors are added: the steps that followed any cue of the
    activity, and those that followed this step with or without a cue. A tie goes to the successor.
    """
    next_steps = {}
    is_imminent = rows.seconds_to_cue <= IMMINENT_SECONDS
    for activity_index, (activity, steps) in enumerate(layout.steps.items()):
        if activity not in cued_activities:
            continue
        mask = (rows.activities == activity_index) & (rows.next_steps > 0)
        all_counts = _count_step_pairs(rows, mask, len(steps))
        cued_counts = _count_step_pairs(rows, mask & is_imminent, len(steps))
        activity_prior = _ACTIVITY_PRIOR_WEIGHT * cued_counts.sum(axis=0) / (cued_counts.sum() + 1)
        step_prior = _UNCUED_PRIOR_WEIGHT * all_counts / (all_counts.sum(axis=1, keepdims=True) + 1)
        weights = cued_counts + activity_prior + step_prior
        for step_index in range(len(steps)):
            weights[step_index, min(step_index + 1, len(steps) - 1)] += 1e-6
        next_steps[activity] = [steps[step_index] for step_index in weights.argmax(axis=1)]
    return next_steps


def _count_step_pairs(
    rows: ClassifierRows, mask: NDArray[np.bool_], step_count: int
) -> NDArray[np.float64]:
    """Count the rows in `mask` by tracked step and next tagged step."""
    counts = np.zeros((step_count, step_count))
    np.add.at(counts, (rows.steps[mask], rows.next_steps[mask]), 1)
    return counts
