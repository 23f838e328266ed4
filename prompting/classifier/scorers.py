"""The plain-data forms of scikit-learn classifiers, for `train(classifier=...)`.

Each scores a feature vector from 0 to 1 with numpy, and attributes that score to the features.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self, override

import numpy as np
from numpy.typing import NDArray
from pydantic import Discriminator, Field, Tag

from prompting.classifier.arrays import Float64Array, IndexArray, PackedFloat32Array
from prompting.classifier.trees import TreeEnsemble, convert_log_odds
from prompting.features.sensor_traces import FeatureVector

NUMERIC = -1
_PERMUTATION_COUNT = 4
"""Sampled Shapley values average this many orders of the features, and the reverse of each."""

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Forest(TreeEnsemble):
    """Trees whose outputs add up to the score itself, and not to its log odds."""

    kind: Annotated[Literal["forest"], Field(alias="kind")] = "forest"

    @override
    def predict_score(self, vector: FeatureVector) -> float:
        return min(max(float(self.sum_leaves(vector)), 0.0), 1.0)

    @override
    def compute_contributions(self, vector: FeatureVector) -> Floats:
        return self.compute_shapley_values(vector)


@dataclass(frozen=True)
class Encoding:
    """Column i is an affine function of feature `features[i]`, or of one category's indicator."""

    features: Annotated[IndexArray, Field(alias="features")]
    categories: Annotated[IndexArray, Field(alias="categories")]
    """`NUMERIC` if the column is no indicator."""
    slopes: Annotated[Float64Array, Field(alias="slopes")]
    intercepts: Annotated[Float64Array, Field(alias="intercepts")]
    means: Annotated[Float64Array, Field(alias="means")]
    """The mean encoded training row, which contributions are relative to."""

    def encode_features(self, features: NDArray[Any]) -> Floats:
        """Encode one feature vector, or a matrix of them."""
        values = features[..., self.features]
        values = np.where(self.categories == NUMERIC, values, values == self.categories)
        encoded: Floats = values * self.slopes + self.intercepts
        return encoded


@dataclass(frozen=True)
class EncodedScorer(ABC):
    """A classifier of encoded features."""

    encoding: Annotated[Encoding, Field(alias="encoding")]

    @abstractmethod
    def predict_scores(self, features: NDArray[Any]) -> Floats:
        """Return the score of each row of `features`."""

    @abstractmethod
    def compute_contributions(self, vector: FeatureVector) -> Floats:
        """Return each feature's additive part of the score, less that of the mean training row."""

    def predict_score(self, vector: FeatureVector) -> float:
        """Return the score of `vector`."""
        return float(self.predict_scores(vector[None])[0])

    def remap_features(self, indices: NDArray[np.intp]) -> Self:
        """Return the same classifier for vectors in which feature i is at `indices[i]`."""
        encoding = replace(self.encoding, features=indices[self.encoding.features])
        return replace(self, encoding=encoding)


@dataclass(frozen=True)
class LinearScorer(EncodedScorer):
    """The logistic function of a weighted sum."""

    weights: Annotated[Float64Array, Field(alias="weights")]
    bias: Annotated[float, Field(alias="bias", allow_inf_nan=False)]
    kind: Annotated[Literal["linear"], Field(alias="kind")] = "linear"

    @override
    def predict_scores(self, features: NDArray[Any]) -> Floats:
        log_odds = self.encoding.encode_features(features) @ self.weights + self.bias
        return _apply_logistic(log_odds)

    @override
    def compute_contributions(self, vector: FeatureVector) -> Floats:
        encoded = self.encoding.encode_features(vector)
        terms = (encoded - self.encoding.means) * self.weights
        contributions = np.bincount(self.encoding.features, terms, len(vector)).astype(np.float64)
        return convert_log_odds(contributions, float(encoded @ self.weights) + self.bias)


@dataclass(frozen=True)
class DistanceScorer(EncodedScorer):
    """A function of the squared Euclidean distances to stored rows."""

    packed_rows: Annotated[PackedFloat32Array, Field(alias="rows")]
    """The encoded rows, flattened."""
    row_values: Annotated[Float64Array, Field(alias="values")]

    @abstractmethod
    def score_distances(self, squared_distances: Floats) -> Floats:
        """Return a score for each row of `squared_distances`, which has a column per stored row."""

    @override
    def predict_scores(self, features: NDArray[Any]) -> Floats:
        return self.score_distances(
            self._compute_distances(self.encoding.encode_features(features))
        )

    @override
    def compute_contributions(self, vector: FeatureVector) -> Floats:
        """Sample Shapley values: change the mean row into `vector`, one feature at a time."""
        encoded, means = self.encoding.encode_features(vector), self.encoding.means
        features, column_features = np.unique(self.encoding.features, return_inverse=True)
        column_changes = (encoded - means)[:, None] * (
            (encoded + means)[:, None] - 2 * self._rows.T
        )
        distance_changes = np.zeros((len(features), len(self.row_values)))
        for feature_index, changes in zip(column_features, column_changes, strict=True):
            distance_changes[feature_index] += changes
        mean_distances = self._compute_distances(means[None])
        contributions, rng = np.zeros(len(vector)), np.random.default_rng(0)
        for _ in range(_PERMUTATION_COUNT):
            permutation = rng.permutation(len(features))
            for order in (permutation, permutation[::-1]):
                distances = np.concatenate([mean_distances, distance_changes[order]]).cumsum(axis=0)
                contributions[features[order]] += np.diff(self.score_distances(distances))
        return contributions / (2 * _PERMUTATION_COUNT)

    def _compute_distances(self, encoded: Floats) -> Floats:
        norms = np.square(encoded).sum(axis=1, keepdims=True)
        distances: Floats = norms + self._row_norms - 2 * encoded @ self._rows.T
        return distances

    @cached_property
    def _rows(self) -> Floats:
        return self.packed_rows.reshape(len(self.row_values), -1).astype(np.float64)

    @cached_property
    def _row_norms(self) -> Floats:
        return np.square(self._rows).sum(axis=1)


@dataclass(frozen=True)
class KernelScorer(DistanceScorer):
    """A support vector machine with the RBF kernel. `row_values` are the dual coefficients."""

    gamma: Annotated[float, Field(alias="gamma", gt=0, allow_inf_nan=False)]
    bias: Annotated[float, Field(alias="bias", allow_inf_nan=False)]
    kind: Annotated[Literal["kernel"], Field(alias="kind")] = "kernel"

    @override
    def score_distances(self, squared_distances: Floats) -> Floats:
        margins = np.exp(-self.gamma * squared_distances) @ self.row_values + self.bias
        return _apply_logistic(margins)


@dataclass(frozen=True)
class NeighbourScorer(DistanceScorer):
    """k nearest neighbours. `row_values` are the labels."""

    neighbour_count: Annotated[int, Field(alias="count", ge=1)]
    is_distance_weighted: Annotated[bool, Field(alias="weighted")]
    kind: Annotated[Literal["neighbours"], Field(alias="kind")] = "neighbours"

    @override
    def score_distances(self, squared_distances: Floats) -> Floats:
        count = self.neighbour_count
        nearest = np.argpartition(squared_distances, count - 1, axis=1)[:, :count]
        weights = None
        if self.is_distance_weighted:
            nearest_distances = np.take_along_axis(squared_distances, nearest, axis=1)
            weights = np.maximum(nearest_distances, 1e-24) ** -0.5
        scores: Floats = np.average(self.row_values[nearest], axis=1, weights=weights)
        return scores


def _apply_logistic(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _get_scorer_kind(scorer: Any) -> Any:
    """Return the `kind` of `scorer`, or of its stored form. Boosted trees have no such key."""
    if isinstance(scorer, dict):
        return scorer.get("kind", "boosted")
    return getattr(scorer, "kind", "boosted")


Scorer = Annotated[
    Annotated[TreeEnsemble, Tag("boosted")]
    | Annotated[Forest, Tag("forest")]
    | Annotated[LinearScorer, Tag("linear")]
    | Annotated[KernelScorer, Tag("kernel")]
    | Annotated[NeighbourScorer, Tag("neighbours")],
    Discriminator(_get_scorer_kind),
]
