"""Fit a user's scikit-learn classifier, and convert it to plain data for the model file."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits
lazy from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
lazy from sklearn.neighbors import KNeighborsClassifier
lazy from sklearn.svm import SVC
lazy from sklearn.tree import DecisionTreeClassifier

from prompting.classifier.scorers import (
    NUMERIC,
    EncodedScorer,
    Encoding,
    Forest,
    KernelScorer,
    LinearScorer,
    NeighbourScorer,
    Scorer,
)
from prompting.classifier.trees import Split, TreeEnsemble
from prompting.errors import PromptingError
from prompting.features.step_features import CATEGORICAL_FEATURES
from prompting.training.balancing import BalancedRows
from prompting.training.classifier_rows import ClassifierRows

_SUPPORTED_TEXT = (
    "a decision tree, random forest, extra trees, gradient boosting, LightGBM, a linear "
    "classifier, an SVC with the linear or RBF kernel, or k nearest neighbours by Euclidean "
    "distance. Only the last three may follow scalers in a pipeline"
)
_SCALER_TYPES = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_VERIFIED_ROW_COUNT = 50
_MIN_AGREEMENT = 0.9
"""The fraction of verified rows whose scores must match: neighbours may be tied in the others."""
_MAX_BATCH_SIZE = 500

type _Features = NDArray[np.float32]


class FittedEstimator(NamedTuple):
    """A fitted scikit-learn classifier, and the `scorer` that gives the same scores."""

    estimator: Any
    scorer: Scorer

    def predict_scores(self, rows: ClassifierRows) -> NDArray[np.float64]:
        """Score each of `rows` with whichever of the two is faster on a batch."""
        if not isinstance(self.scorer, EncodedScorer):
            with threadpool_limits(1, "openmp"):
                return _predict_scores(self.estimator, rows.features)
        batches = np.array_split(rows.features, len(rows.features) // _MAX_BATCH_SIZE + 1)
        return np.concatenate([self.scorer.predict_scores(batch) for batch in batches])


def validate_estimator(estimator: Any) -> None:
    """Raise `PromptingError` before training if `estimator` cannot be stored in a model file."""
    if isinstance(estimator, type) or not (
        hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    ):
        raise PromptingError(
            "classifier must be a scikit-learn classifier, such as RandomForestClassifier(), "
            f"not {estimator!r:.60}"
        )
    features = np.random.default_rng(0).random((300, len(CATEGORICAL_FEATURES) + 3), np.float32)
    features[:, : len(CATEGORICAL_FEATURES)] //= 0.5
    rows = BalancedRows(features, features[:, -2:].sum(axis=1) > 1, np.ones(len(features)))
    with warnings.catch_warnings(action="ignore"):  # such as of convergence on these rows
        fit_estimator(estimator, rows)


def fit_estimator(template: Any, rows: BalancedRows) -> FittedEstimator:
    """Fit a clone of `template` on `rows`, convert it, and verify the conversion."""
    with threadpool_limits(1, "openmp"):  # the folds already run in parallel
        return _fit_and_convert(template, rows)


def _fit_and_convert(template: Any, rows: BalancedRows) -> FittedEstimator:
    steps = [step for _, step in template.steps] if isinstance(template, Pipeline) else [template]
    *scalers, estimator = (clone(step) for step in steps if step not in (None, "passthrough"))
    is_tree_based = _is_tree_based(estimator)
    if not all(isinstance(scaler, _SCALER_TYPES) and not is_tree_based for scaler in scalers):
        raise _make_unsupported_error(template)
    if estimator.get_params().get("random_state", 0) is None:
        estimator.set_params(random_state=0)
    encoding = None if is_tree_based else _fit_encoding(rows.features, scalers)
    inputs = encoding.encode_features(rows.features) if encoding else rows.features
    accepts_weights = has_fit_parameter(estimator, "sample_weight")
    options = {"sample_weight": rows.weights} if accepts_weights else {}
    try:
        estimator.fit(inputs, rows.labels.astype(int), **options)
    except (TypeError, ValueError) as error:
        raise PromptingError(f"classifier {template!r:.60} cannot be fitted: {error}") from error
    if encoding:
        scorer = _convert_encoded(estimator, encoding, inputs, rows.labels)
    else:
        scorer = _convert_trees(estimator, rows.features[:1])
    if scorer is None:
        raise _make_unsupported_error(template)
    # Midpoints, since every training row is at distance zero from a stored one.
    indices = np.linspace(0, len(inputs) - 2, _VERIFIED_ROW_COUNT, dtype=int)
    samples = (
        (rows.features[indices] + rows.features[indices + 1]) / 2 if encoding else inputs[indices]
    )
    expected = _predict_scores(
        estimator, encoding.encode_features(samples) if encoding else samples
    )
    matches = np.isclose([scorer.predict_score(vector) for vector in samples], expected, atol=1e-4)
    if matches.mean() < (_MIN_AGREEMENT if isinstance(scorer, NeighbourScorer) else 1):
        raise _make_unsupported_error(template)
    return FittedEstimator(estimator, scorer)


def _make_unsupported_error(template: Any) -> PromptingError:
    return PromptingError(
        f"a model file cannot hold classifier {template!r:.80}; use {_SUPPORTED_TEXT}"
    )


def _is_tree_based(estimator: Any) -> bool:
    return isinstance(
        estimator,
        DecisionTreeClassifier
        | RandomForestClassifier
        | ExtraTreesClassifier
        | GradientBoostingClassifier
        | HistGradientBoostingClassifier
        | LGBMClassifier,
    )


def _predict_scores(estimator: Any, inputs: NDArray[Any]) -> NDArray[np.float64]:
    if isinstance(estimator, LGBMClassifier):
        return np.asarray(estimator.booster_.predict(inputs))
    if hasattr(estimator, "decision_function"):
        return np.asarray(expit(estimator.decision_function(inputs)))
    return np.asarray(estimator.predict_proba(inputs)[:, 1])


def _fit_encoding(features: _Features, scalers: list[Any]) -> Encoding:
    """One-hot encode the categorical features and standardise the others, then apply `scalers`."""
    columns = []
    for index, values in enumerate(features.T.astype(np.float64)):
        if values.min() == values.max():
            continue
        if index < len(CATEGORICAL_FEATURES):
            columns += [(index, code, 1.0, 0.0) for code in np.unique(values.astype(int))]
        else:
            columns.append((index, NUMERIC, 1 / values.std(), -values.mean() / values.std()))
    if not columns:
        raise PromptingError("no selected feature varies in these logs; select other features")
    indices, categories, slopes, intercepts = map(np.array, zip(*columns, strict=True))
    encoding = Encoding(indices, categories, slopes, intercepts, means=np.zeros(len(columns)))
    for scaler in scalers:
        scaler.fit(encoding.encode_features(features))
        slopes, intercepts = encoding.slopes, encoding.intercepts
        at_zero, at_one = _apply_affine_scaler(scaler, np.array([intercepts, intercepts + slopes]))
        encoding = replace(encoding, slopes=at_one - at_zero, intercepts=at_zero)
    return replace(encoding, means=encoding.encode_features(features).mean(axis=0))


def _apply_affine_scaler(scaler: Any, values: NDArray[np.float64]) -> Any:
    if getattr(scaler, "clip", False):
        raise _make_unsupported_error(scaler)
    return scaler.transform(values)


def _convert_encoded(
    estimator: Any, encoding: Encoding, inputs: NDArray[Any], labels: NDArray[np.bool_]
) -> Scorer | None:
    if isinstance(estimator, KNeighborsClassifier):
        if estimator.effective_metric_ != "euclidean" or callable(estimator.weights):
            return None
        return NeighbourScorer(
            encoding,
            inputs.astype(np.float32).ravel(),
            labels.astype(np.float64),
            neighbour_count=estimator.n_neighbors,
            is_distance_weighted=estimator.weights == "distance",
        )
    if isinstance(estimator, SVC) and estimator.kernel == "rbf":
        return KernelScorer(
            encoding,
            estimator.support_vectors_.astype(np.float32).ravel(),
            estimator.dual_coef_.ravel(),
            gamma=float(estimator._gamma),
            bias=float(estimator.intercept_[0]),
        )
    if hasattr(estimator, "coef_") and hasattr(estimator, "decision_function"):
        bias = float(np.ravel(estimator.intercept_)[0])
        return LinearScorer(encoding, np.ravel(estimator.coef_).astype(np.float64), bias)
    return None


def _convert_trees(estimator: Any, first_row: _Features) -> Scorer:
    if isinstance(estimator, LGBMClassifier):
        return TreeEnsemble.from_lightgbm(estimator.booster_.dump_model())
    if isinstance(estimator, HistGradientBoostingClassifier):
        trees = [_read_histogram_tree(predictor.nodes) for (predictor,) in estimator._predictors]
    elif isinstance(estimator, GradientBoostingClassifier):
        scale = estimator.learning_rate
        trees = [_read_tree(tree.tree_, 0, scale) for (tree,) in estimator.estimators_]
    else:
        members = getattr(estimator, "estimators_", [estimator])
        return _join_trees(
            Forest, [_read_tree(tree.tree_, 1, 1 / len(members)) for tree in members]
        )
    tree_sum = _join_trees(TreeEnsemble, trees).sum_leaves(first_row[0])
    initial_log_odds = float(estimator.decision_function(first_row)[0] - tree_sum)
    return _join_trees(TreeEnsemble, [*trees, [_Node(None, 0, 0.0, 0, initial_log_odds, 1.0)]])


class _Node(NamedTuple):
    left_child: int | None
    """None for a leaf."""
    right_child: int
    threshold: float
    feature: int
    value: float
    row_count: float


def _read_tree(tree: Any, value_index: int, scale: float) -> list[_Node]:
    columns = (
        np.where(tree.children_left < 0, np.array(None), tree.children_left),
        tree.children_right,
        tree.threshold,
        tree.feature,
        tree.value[:, 0, value_index] * scale,
        tree.n_node_samples,
    )
    return list(map(_Node, *(column.tolist() for column in columns), strict=True))


def _read_histogram_tree(nodes: NDArray[Any]) -> list[_Node]:
    left_children = np.where(nodes["is_leaf"], np.array(None), nodes["left"])
    columns = (nodes[name] for name in ("right", "num_threshold", "feature_idx", "value", "count"))
    return list(map(_Node, *(column.tolist() for column in (left_children, *columns)), strict=True))


def _join_trees[Ensemble: TreeEnsemble](
    ensemble_type: type[Ensemble], trees: list[list[_Node]]
) -> Ensemble:
    def read_node(position: tuple[list[_Node], int]) -> Split[tuple[list[_Node], int]] | float:
        tree, node_index = position
        left_child, right_child, threshold, feature, value, row_count = tree[node_index]
        if left_child is None:
            return value
        left_fraction = tree[left_child].row_count / row_count
        return Split(feature, threshold, (tree, left_child), (tree, right_child), left_fraction)

    return ensemble_type.from_roots([(tree, 0) for tree in trees], read_node)
