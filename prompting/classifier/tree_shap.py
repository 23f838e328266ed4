"""Exact Shapley values of a sum of trees, equal to those of path-dependent TreeSHAP.

Each leaf is a product of one factor for each feature on its path. The Shapley value of a product is
the integral of a polynomial, which Gauss-Legendre quadrature computes exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.features.sensor_traces import FeatureVector


class _Condition(NamedTuple):
    """All splits on one feature along a path: `lower < value <= upper`."""

    lower: float = -inf
    upper: float = inf
    row_fraction: float = 1.0


@dataclass(frozen=True)
class LeafPaths:
    """The path to each leaf. The matrices have a column per leaf, padded with true conditions."""

    values: NDArray[np.float64]
    features: NDArray[np.intp]
    lower_bounds: NDArray[np.float64]
    upper_bounds: NDArray[np.float64]
    row_fractions: NDArray[np.float64]

    @classmethod
    def from_nodes(cls, nodes: list[tuple[int, float, int, float]], tree_count: int) -> LeafPaths:
        """Trace `nodes`, which are the columns of a `TreeEnsemble`, row by row."""
        values, paths = zip(*_iter_paths(nodes, tree_count), strict=True)
        depth = max(1, *map(len, paths))
        padding = [(0, *_Condition())]
        table = np.array(
            [
                [(feature, *condition) for feature, condition in path.items()]
                + padding * (depth - len(path))
                for path in paths
            ]
        )
        features, *conditions = np.ascontiguousarray(table.T)
        return cls(np.array(values), features.astype(np.intp), *conditions)

    def compute_shapley_values(self, vector: FeatureVector) -> NDArray[np.float64]:
        """Return each feature's part of the trees' sum for `vector`, less their training mean."""
        values = vector[self.features]
        differences = (
            (self.lower_bounds < values) & (values <= self.upper_bounds)
        ) - self.row_fractions
        points, weights = np.polynomial.legendre.leggauss((len(values) + 1) // 2)
        integrals = np.zeros(values.shape)
        for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
            factors = self.row_fractions + point * differences
            integrals += weight * self.values * factors.prod(axis=0) / factors
        terms = (differences * integrals).ravel()
        return np.bincount(self.features.ravel(), terms, len(vector)).astype(np.float64)


def _iter_paths(
    nodes: list[tuple[int, float, int, float]], tree_count: int
) -> Iterator[tuple[float, dict[int, _Condition]]]:
    stack: list[tuple[int, dict[int, _Condition]]] = [(root, {}) for root in range(tree_count)]
    while stack:
        node_index, path = stack.pop()
        feature, threshold, left_child, value = nodes[node_index]
        if left_child == node_index:
            yield value, path
            continue
        left_fraction = value if 0 < value < 1 else 0.5  # older files do not store it
        lower, upper, fraction = path.get(feature, _Condition())
        left = _Condition(lower, min(upper, threshold), fraction * left_fraction)
        right = _Condition(max(lower, threshold), upper, fraction * (1 - left_fraction))
        stack += [(left_child, path | {feature: left}), (left_child + 1, path | {feature: right})]
