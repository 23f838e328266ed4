"""wRACOG's wrapped classifier: its training and validation split, its fits and its score."""

import inspect
import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import metrics

from racog._base import Target, encode_groups
from racog._candidates import CandidateBatch, EncodedTable
from racog._table import Array, concatenate_tables, select_rows

# These metrics score one class, which must be the minority class whatever its label.
_BINARY_METRICS = {
    "f1": metrics.f1_score,
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "jaccard": metrics.jaccard_score,
    "average_precision": metrics.average_precision_score,
}
_RANKING_METRICS = (metrics.average_precision_score, metrics.roc_auc_score)
_MAX_SPLIT_ATTEMPTS = 20
_MIN_FIT_ROWS_PER_CLASS = 20


def select_validation_rows(
    target: Target,
    minority_codes: Sequence[int],
    groups: Any,
    fraction: float,
    rng: np.random.Generator,
) -> Array:
    """Return a mask of about `fraction` of the `groups`, with each minority class in both parts."""
    n_rows, class_sizes = len(target.codes), np.bincount(target.codes)
    group_codes = np.arange(n_rows) if groups is None else encode_groups(groups, n_rows)
    # A group's stratum is the smallest class that it contains.
    strata = np.empty(group_codes.max() + 1, np.intp)
    for code in np.argsort(-class_sizes, kind="stable").tolist():
        strata[group_codes[target.codes == code]] = code
    for _ in range(_MAX_SPLIT_ATTEMPTS):
        is_selected = np.zeros(len(strata), bool)
        for code in range(len(class_sizes)):
            members = np.flatnonzero(strata == code)
            if len(members) > 1:
                n_selected = np.clip(round(fraction * len(members)), 1, len(members) - 1)
                is_selected[rng.choice(members, n_selected, replace=False)] = True
        is_validation: Array = is_selected[group_codes]
        validation_sizes = np.bincount(target.codes[is_validation], minlength=len(class_sizes))
        required_codes = [*minority_codes, int(class_sizes.argmax())]
        unsplit_codes = np.flatnonzero(validation_sizes == class_sizes).tolist()
        unsplit_codes += [code for code in required_codes if validation_sizes[code] == 0]
        if not unsplit_codes:
            return is_validation
    unit = "rows" if groups is None else "groups"
    raise ValueError(
        f"Class {target.classes[unsplit_codes[0]]} has too few {unit}: WRACOG needs one for "
        "training and another for validation. RACOG needs only one row."
    )


class WrappedClassifier:
    """Fits `estimator` to the training rows, and to the synthetic rows that have been added."""

    def __init__(
        self,
        estimator: Any,
        encoded: EncodedTable,
        target: Target,
        is_validation: Array,
        max_rows: int | None,
        rng: np.random.Generator,
    ) -> None:
        self._estimator, self._encoded, self._target, self._rng = estimator, encoded, target, rng
        self._validation_rows = np.flatnonzero(is_validation)
        self._training_rows = np.flatnonzero(~is_validation)
        self._sample_fraction = min(1, (max_rows or math.inf) / len(self._training_rows))
        if self._sample_fraction < 1:
            samples = [self._sample_rows(rows) for rows in encoded.training_rows_by_class]
            self._training_rows = np.sort(np.concatenate(samples))

    def _sample_rows(self, rows: Array) -> Array:
        n_rows = max(round(self._sample_fraction * len(rows)), _MIN_FIT_ROWS_PER_CLASS)
        return self._rng.permutation(rows)[:n_rows]

    def fit_initial_model(self, encode: bool | str) -> None:
        """Fit the real rows, encoding the table or the labels only if the estimator requires it.

        That is detectable only by trial: a pipeline may need strings that a bare classifier
        rejects, and XGBoost accepts only the labels 0, 1, 2…
        """
        classes = self._target.classes
        if classes.dtype == object and all(isinstance(label, str) for label in classes):
            classes = classes.astype(str)  # sorts many times faster than objects
        encoding_options = (False, True) if encode == "auto" else (bool(encode),)
        errors = []
        for labels in (classes, np.arange(len(classes))):
            for uses_encoding in encoding_options:
                self._labels, self._uses_encoding = labels, uses_encoding
                self._X_train = self._get_real_input(self._training_rows)
                self._training_codes = self._target.codes[self._training_rows]
                self._X_validation = self._get_real_input(self._validation_rows)
                try:
                    self.fit_model()
                except Exception as error:  # each library raises its own exception types
                    errors.append(error)
                else:
                    return
        raise errors[0]

    def _get_real_input(self, rows: Array) -> Any:
        if self._uses_encoding:
            return self._encoded.compute_features(rows)
        return select_rows(self._encoded.table.data, rows)

    def fit_model(self) -> None:
        """Fit a new model to the current training set, and predict the validation rows."""
        self._model = deepcopy(self._estimator)  # it is unfitted, and `clone` is much slower
        self._model.fit(self._X_train, self._labels[self._training_codes])
        self._predictions = np.ravel(self._model.predict(self._X_validation))

    def convert_batch(self, batch: CandidateBatch) -> Any:
        """Return `batch` in the estimator's input format."""
        return batch.compute_features() if self._uses_encoding else batch.build_table()

    def find_misclassified(self, X: Any, class_code: int) -> Array:
        """Return a mask of the rows of `X` that the model does not assign to `class_code`."""
        is_misclassified: Array = np.ravel(self._model.predict(X)) != self._labels[class_code]
        return is_misclassified

    def add_training_rows(self, X: Any, rows: Array, class_code: int) -> None:
        """Add `rows` of `X` to the training set of the next fit."""
        if self._sample_fraction < 1:
            rows = rows[self._rng.random(len(rows)) < self._sample_fraction]
        self._X_train = concatenate_tables([self._X_train, select_rows(X, rows)])
        self._training_codes = np.append(self._training_codes, np.full(len(rows), class_code))

    def compute_score(self, scoring: Any, minority_codes: Sequence[int]) -> float:
        """Return the validation score of the latest model."""
        codes = self._target.codes[self._validation_rows]
        y_true = self._labels[codes]
        if scoring in ("sensitivity", "g_mean"):
            counts = np.bincount(codes)
            recalls = np.bincount(codes, self._predictions == y_true) / np.maximum(counts, 1)
            if scoring == "sensitivity":
                return float(recalls[list(minority_codes)].mean())
            return float(recalls[counts > 0].prod() ** (1 / np.count_nonzero(counts)))
        pos_label = self._labels.tolist()[minority_codes[0]] if len(self._labels) == 2 else None
        return float(_create_scorer(scoring, pos_label)(self._model, self._X_validation, y_true))


def _create_scorer(scoring: Any, pos_label: Any) -> Callable[..., Any]:
    """Create a scorer from a scorer's name, a scorer, or `metric(y_true, y_pred)`."""
    if isinstance(scoring, str):
        scoring = _BINARY_METRICS.get(scoring) or metrics.get_scorer(scoring)
    parameters = inspect.signature(scoring).parameters
    n_required = sum(
        parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
        for parameter in parameters.values()
    )
    if n_required != 2:  # already a scorer
        return scoring  # type: ignore[no-any-return]
    options: dict[str, Any] = {}
    if "pos_label" in parameters:
        options = {"average": "macro"} if pos_label is None else {"pos_label": pos_label}
    response = ("decision_function", "predict_proba") if scoring in _RANKING_METRICS else "predict"
    scorer: Callable[..., Any] = metrics.make_scorer(scoring, response_method=response, **options)
    return scorer
