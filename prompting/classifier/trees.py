"""Gradient-boosted trees as flat arrays.

LightGBM trains them, but importing it takes 150 MB, which is an idle daemon's whole memory budget.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from prompting.classifier.arrays import Float64Array, IndexArray
from prompting.classifier.tree_shap import LeafPaths
from prompting.features.sensor_traces import FeatureVector

_FRACTION_DIGITS = 6


class Split[Node](NamedTuple):
    """A node whose `left` child has the rows in which `feature` is at most `threshold`."""

    feature: int
    threshold: float
    left: Node
    right: Node
    left_fraction: float


@dataclass(frozen=True)
class TreeEnsemble:
    """The nodes of all trees, with the `tree_count` roots first.

    Node i leads to `left_children[i]`, or to the node after that one if its feature exceeds its
    threshold. A leaf leads to itself.
    """

    tree_count: Annotated[int, Field(alias="count")]
    split_features: Annotated[IndexArray, Field(alias="feature")]
    split_thresholds: Annotated[Float64Array, Field(alias="limit")]
    left_children: Annotated[IndexArray, Field(alias="left")]
    node_values: Annotated[Float64Array, Field(alias="value")]
    """A leaf's output, or the fraction of a split's training rows that go left (0 if unknown)."""

    @classmethod
    def from_roots[Node](
        cls, roots: Iterable[Node], read_node: Callable[[Node], Split[Node] | float]
    ) -> Self:
        """Flatten the trees at `roots`. `read_node` returns a node's split, or a leaf's output."""
        nodes = list(roots)
        tree_count = len(nodes)
        rows = []
        for node_index, node in enumerate(nodes):  # breadth first: children are appended
            if isinstance(split := read_node(node), Split):
                fraction = round(split.left_fraction, _FRACTION_DIGITS)
                rows.append((split.feature, split.threshold, len(nodes), fraction))
                nodes += [split.left, split.right]
            else:
                rows.append((0, float(np.finfo(float).max), node_index, split))
        columns = [np.array(column) for column in zip(*rows, strict=True)]
        return cls(tree_count, *columns)

    @classmethod
    def from_constant(cls, value: float) -> Self:
        """Return one tree, whose only leaf has the output `value`."""
        return cls.from_roots([value], float)

    @classmethod
    def from_lightgbm(cls, dump: dict[str, Any]) -> Self:
        """Convert a `Booster.dump_model()` that has numeric features and no missing values."""
        roots = (tree["tree_structure"] for tree in dump["tree_info"])
        return cls.from_roots(roots, _read_lightgbm_node)

    def remap_features(self, indices: NDArray[np.intp]) -> Self:
        """Return the same trees for vectors in which feature i is at `indices[i]`."""
        return replace(self, split_features=indices[self.split_features])

    def predict_score(self, vector: FeatureVector) -> float:
        """Return a score from 0 to 1. It is not calibrated: the training rows were balanced."""
        return apply_logistic(self.sum_leaves(vector))

    def compute_contributions(self, vector: FeatureVector) -> NDArray[np.float64]:
        """Return each feature's additive part of `predict_score`, less a constant."""
        return convert_log_odds(self.compute_shapley_values(vector), self.sum_leaves(vector))

    def compute_shapley_values(self, vector: FeatureVector) -> NDArray[np.float64]:
        """Return each feature's additive part of `sum_leaves`, less its training mean."""
        return self._leaf_paths.compute_shapley_values(vector)

    def sum_leaves(self, vector: FeatureVector) -> float:
        """Return the sum of the trees' outputs for `vector`."""
        goes_right = vector.take(self.split_features) > self.split_thresholds
        next_nodes = self.left_children + goes_right
        nodes = next_nodes[: self.tree_count]
        for _ in range(self._max_depth - 1):
            nodes = next_nodes.take(nodes)
        total: float = self.node_values.take(nodes).sum()
        return total

    @cached_property
    def _max_depth(self) -> int:
        depths = [0] * len(self.left_children)
        for node, left_child in enumerate(self.left_children.tolist()):
            if left_child != node:
                depths[left_child] = depths[left_child + 1] = depths[node] + 1
        return max(depths)

    @cached_property
    def _leaf_paths(self) -> LeafPaths:
        columns = (self.split_features, self.split_thresholds, self.left_children, self.node_values)
        nodes = list(zip(*(column.tolist() for column in columns), strict=True))
        return LeafPaths.from_nodes(nodes, self.tree_count)


def apply_logistic(log_odds: float) -> float:
    """Return the logistic function of `log_odds`, in a form that cannot overflow."""
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def convert_log_odds(contributions: NDArray[np.float64], log_odds: float) -> NDArray[np.float64]:
    """Scale `contributions` to `log_odds`, so that they add up to the change in the score."""
    total, score = float(contributions.sum()), apply_logistic(log_odds)
    if abs(total) < 1e-9:
        return contributions * score * (1 - score)
    return contributions * (score - apply_logistic(log_odds - total)) / total


def _read_lightgbm_node(node: dict[str, Any]) -> Split[dict[str, Any]] | float:
    if "leaf_value" in node:
        return float(node["leaf_value"])
    left, right = node["left_child"], node["right_child"]
    left_fraction = left.get("internal_count", left.get("leaf_count", 0)) / node["internal_count"]
    return Split(node["split_feature"], node["threshold"], left, right, left_fraction)
