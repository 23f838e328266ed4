"""Run every method with every classifier on the same folds."""

import time
import warnings
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from racog._base import Target, encode_groups
from racog._table import Array, read_table, select_rows
from racog.comparison import names
from racog.comparison.classifiers import make_classifier
from racog.comparison.methods import METHODS, Method, TrainingFold, split_folds
from racog.comparison.results import Comparison


def compare(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    methods: Iterable[str] | Mapping[str, Method] | None = None,
    classifiers: Iterable[str] | Mapping[str, Any] | None = None,
    positive: Any = None,
    n_folds: int = 5,
    categorical_features: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Cross-validate methods for imbalanced data. Only training folds are resampled or tuned on.

    Parameters
    ----------
    X, y : a table as the samplers take it, and its labels.
    groups : a label per row, such as the person. No group is split, in outer or inner folds.
    methods : names from `racog.comparison.names.METHODS`, or a dict of your own functions.
    classifiers : names from `racog.comparison.names.CLASSIFIERS`, or a dict of your own
        classifiers, which need `predict_proba` and receive the output of `TableEncoder`.
    positive : the positive label, by default the smallest class. All others count as one class.
    n_jobs : joblib workers. Results are the same for any number, and any backend.
    progress : whether to show a progress bar on standard error.
    """
    table = read_table(X, categorical_features)
    target = Target.read_labels(y, table.n_rows)
    code = target.get_class_code(positive)
    labels = (target.codes == code).astype(int)
    group_codes = None if groups is None else encode_groups(groups, table.n_rows)
    folds = _create_folds(labels, target.classes[code], group_codes, n_folds, random_state)
    notes = [
        f"{table.n_rows:,} rows; {labels.sum():,} ({labels.mean():.1%}) of class"
        f" {target.classes[code]}; {n_folds} folds{'' if groups is None else ' by group'}."
    ]
    if classifiers is None:
        classifiers = list(names.DEFAULT_CLASSIFIERS)
        if table.n_rows > names.MAX_DEFAULT_SVM_ROWS:
            classifiers.remove("svm")
            notes.append("svm is slow on this many rows, so it runs only if you name it.")
    if not isinstance(classifiers, Mapping):
        selected = _validate_names(classifiers, names.CLASSIFIERS, "classifier")
        classifiers = {name: make_classifier(name, random_state) for name in selected}
    if not isinstance(methods, Mapping):
        selected = _validate_names(
            names.DEFAULT_METHODS if methods is None else methods, METHODS, "method"
        )
        methods = {name: METHODS[name] for name in selected}

    dataset = TrainingFold(
        table.data, labels, group_codes, None, categorical_features, random_state
    )
    tasks = list(product(classifiers, methods, range(n_folds)))
    results = Parallel(n_jobs, return_as="generator")(
        delayed(_evaluate_fold)(
            dataset, *folds[fold], classifiers[classifier], methods[method], random_state + fold
        )
        for classifier, method, fold in tasks
    )
    results = tqdm(results, "Comparing", len(tasks), leave=False, unit="fit", disable=not progress)
    test_rows, rows = [test for _, test in folds], []
    scores = {key: np.full(table.n_rows, np.nan) for key in product(classifiers, methods)}
    for (metrics, fold_scores), (classifier, method, fold) in zip(results, tasks, strict=True):
        rows.append({"classifier": classifier, "method": method, "fold": fold, **metrics})
        scores[classifier, method][test_rows[fold]] = fold_scores
    return Comparison(pd.DataFrame(rows), labels, scores, test_rows, notes)


def _validate_names(selected: Iterable[str], choices: Mapping[str, Any], kind: str) -> list[str]:
    selected = [selected] if isinstance(selected, str) else list(dict.fromkeys(selected))
    for name in selected or [""]:
        if name not in choices:
            raise ValueError(f"There is no {kind} {name!r}. Choose from: {', '.join(choices)}.")
    return selected


def _create_folds(
    y: Array, positive: Any, groups: Array | None, n_folds: int, seed: int
) -> list[tuple[Array, Array]]:
    unit = "row(s)" if groups is None else "group(s)"
    for label, subject in [(1, f"Class {positive} is"), (0, "The other classes are")]:
        count = (y == label).sum() if groups is None else len(np.unique(groups[y == label]))
        if count < n_folds:
            raise ValueError(
                f"{subject} in only {count} {unit}, too few for {n_folds} folds. "
                "Use fewer folds, or name another class as the positive one."
            )
    folds = split_folds(y, groups, n_folds, seed)
    if any(len(np.unique(y[test])) < 2 for _, test in folds):
        raise ValueError(f"These groups do not give {n_folds} folds with both classes; use fewer.")
    return folds


def _evaluate_fold(
    dataset: TrainingFold, train: Array, test: Array, classifier: Any, method: Method, seed: int
) -> tuple[dict[str, Any], Array]:
    """Return one fold's metrics and scores. A failed fit is recorded, not raised."""
    groups = None if dataset.groups is None else dataset.groups[train]
    X, X_test, y_test = select_rows(dataset.X, train), select_rows(dataset.X, test), dataset.y[test]
    fold = TrainingFold(
        X, dataset.y[train], groups, clone(classifier), dataset.categorical_features, seed
    )
    # One thread, because sums split over threads round differently from worker to worker.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # an almost zero ridge never converges
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # from LightGBM
        start_time = time.thread_time()
        try:
            model, rows_added = method(fold)
        except (ValueError, RuntimeError) as error:
            return {"error": str(error)}, np.full(len(test), np.nan)
        seconds = time.thread_time() - start_time
        predicted, scores = model.predict(X_test), model.predict_proba(X_test)[:, 1]
    specificity, sensitivity = recall_score(y_test, predicted, average=None)
    metrics = {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "g_mean": np.sqrt(sensitivity * specificity),
        "auc": roc_auc_score(y_test, scores),
        "average_precision": average_precision_score(y_test, scores),
        "rows_added": rows_added,
        "seconds": seconds,
    }
    return metrics, scores
