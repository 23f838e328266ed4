"""The paper's experiment: classify steps whose boundaries and labels are already annotated."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

import racog
from prompting.errors import PromptingError
from prompting.evaluation.metrics import compute_bootstrap_intervals
from prompting.features.step_features import get_feature_names
from prompting.training.balancing import BALANCERS, LabelledRows, fit_balanced_booster
from prompting.training.dataset import Dataset
from prompting.training.prompt_classifier import has_enough_examples
from prompting.training.step_table import build_visit_table, decode_categories

# A cue labels one visit, but many correlated live rows, so visits need less regularisation.
_CLASSIFIER_SETTINGS = frozendict(
    n_estimators=250,
    reg_lambda=1,
    num_leaves=31,
    max_depth=12,
    min_child_samples=10,
    max_bin=63,
    subsample_for_bin=20_000,
    learning_rate=0.04,
)
_BOOTSTRAP_DRAWS = 200


class AnnotatedSteps:
    """The step table of the cued activities, and classification experiments on it."""

    def __init__(self, dataset: Dataset) -> None:
        self._layout = dataset.layout
        table = build_visit_table(dataset)
        cued_indices = [self._layout.activities.index(name) for name in dataset.cued_activities]
        self.table = table[table["activity"].isin(cued_indices)].reset_index(drop=True)

    def by_balancer(self) -> pd.DataFrame:
        """Return the boosted trees' out-of-fold metrics by balancer; empty with too few cues."""
        table = self.table
        labels, folds = table["prompt"].to_numpy(bool), table["fold"].to_numpy()
        if not (has_enough_examples(folds[labels]) and has_enough_examples(folds[~labels])):
            return pd.DataFrame()
        features = table[get_feature_names(self._layout)].to_numpy(np.float32)
        rows = LabelledRows(features, labels, table["person"].to_numpy())
        fold_masks = [folds == fold for fold in np.unique(folds)]
        jobs = list(product(BALANCERS, fold_masks))
        results = Parallel()(delayed(_score_fold)(rows, mask, balancer) for balancer, mask in jobs)
        scores = {balancer: np.zeros(len(labels)) for balancer in BALANCERS}
        for (balancer, mask), fold_scores in zip(jobs, results, strict=True):
            scores[balancer][mask] = fold_scores
        metrics = Parallel()(
            delayed(_evaluate_scores)(rows, fold_masks, scores[balancer]) for balancer in BALANCERS
        )
        return pd.DataFrame(metrics, index=list(BALANCERS))

    def compare(self, methods: Sequence[str], classifiers: Sequence[str]) -> racog.Comparison:
        """Run the paper's comparison of sampling `methods` and `classifiers`."""
        # The paper has no per-sensor columns, and its classifiers degrade with hundreds of them.
        columns = [name for name in get_feature_names(self._layout) if ":" not in name]
        try:
            return racog.compare(
                decode_categories(self.table, self._layout)[columns],
                self.table["prompt"],
                groups=self.table["person"],
                methods=methods,
                classifiers=classifiers,
                positive=1,
            )
        except ValueError as error:
            raise PromptingError(f"Not possible on these logs. {error}") from error


def _score_fold(rows: LabelledRows, fold_mask: NDArray[np.bool_], balancer: str) -> Any:
    booster = fit_balanced_booster(rows.select_rows(~fold_mask), balancer, _CLASSIFIER_SETTINGS)
    return booster.predict(rows.features[fold_mask], num_threads=1)


def _evaluate_scores(
    rows: LabelledRows, fold_masks: list[NDArray[np.bool_]], scores: NDArray[np.float64]
) -> dict[str, float]:
    """Return metrics with intervals. Each fold's threshold maximises the other folds' G-mean."""
    predictions = np.zeros_like(rows.labels)
    for mask in fold_masks:
        false_rates, true_rates, thresholds = roc_curve(rows.labels[~mask], scores[~mask])
        predictions[mask] = scores[mask] >= thresholds[np.argmax(true_rates * (1 - false_rates))]
    measure = partial(_compute_metrics, rows.labels, scores, predictions)
    metrics = measure(np.arange(len(rows.labels)))
    intervals = compute_bootstrap_intervals(rows.groups.tolist(), measure, _BOOTSTRAP_DRAWS)
    for name, (low, high) in intervals.items():
        metrics |= {f"{name}_low": low, f"{name}_high": high}
    return metrics


def _compute_metrics(
    labels: NDArray[np.bool_],
    scores: NDArray[np.float64],
    predictions: NDArray[np.bool_],
    row_indices: NDArray[np.intp],
) -> dict[str, float]:
    labels, scores, predictions = labels[row_indices], scores[row_indices], predictions[row_indices]
    if labels.all() or not labels.any():
        return {}
    sensitivity, specificity = predictions[labels].mean(), 1 - predictions[~labels].mean()
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "g_mean": np.sqrt(sensitivity * specificity),
        "auc": roc_auc_score(labels, scores),
        "average_precision": average_precision_score(labels, scores),
    }
