"""The Chow-Liu dependence tree: the spanning tree of the columns with most mutual information."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from racog._categorical import CategoricalSampler
from racog._table import Array

SMOOTHING = 1e-4  # added to every probability, as the paper's authors do
_MAX_STRUCTURE_ROWS = 20_000  # for ranking pairs of columns; the probabilities use every row
_BLOCK_SIZE = 2**20  # array elements per block


@dataclass(frozen=True, eq=False)
class DependenceTree:
    """A joint distribution of discrete columns. Arrays of states have the shape (columns, rows).

    Attributes
    ----------
    names : the columns' names. A one-hot group counts as one column, such as `ward_*`.
    parents : each column's parent, or -1 for the root.
    tables : each column's P(state | parent's state), a row per parent state; the root has one row.
    information : each column's mutual information with its parent, in nats.
    """

    names: Sequence[Any]
    parents: Array
    tables: Sequence[Array]
    information: Array

    @classmethod
    def fit(cls, states: Array, names: Sequence[Any]) -> Self:
        """Learn the structure and the conditional probabilities from `states`."""
        state_counts = states.max(axis=1).astype(np.intp) + 1
        stride = math.ceil(states.shape[1] / _MAX_STRUCTURE_ROWS)
        weights = compute_mutual_information(states[:, ::stride], state_counts)
        parents, information = _find_maximum_spanning_tree(weights)
        tables = []
        for column, parent in enumerate(parents):
            parent_states = states[parent] if parent >= 0 else 0
            shape = (state_counts[parent] if parent >= 0 else 1, state_counts[column])
            pair_codes = parent_states * state_counts[column] + states[column]
            counts = np.bincount(pair_codes, minlength=math.prod(shape)).reshape(shape)
            table = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) + SMOOTHING
            tables.append(table / table.sum(axis=1, keepdims=True))
        return cls(names, parents, tables, information)

    @property
    def edges(self) -> list[tuple[Any, Any]]:
        """The (parent, child) pairs of column names."""
        return [
            (self.names[parent], self.names[child])
            for child, parent in enumerate(self.parents)
            if parent >= 0
        ]

    @cached_property
    def levels(self) -> list[Array]:
        """The column indices at each depth, root first."""
        levels = [np.flatnonzero(self.parents < 0)]
        while len(children := np.flatnonzero(np.isin(self.parents, levels[-1], kind="table"))):
            levels.append(children)
        return levels

    @cached_property
    def _sampler(self) -> CategoricalSampler:
        return CategoricalSampler(self.tables)

    def sample_states(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Sample `n_rows` independent rows by ancestral sampling."""
        # The extra last row of zeros is selected by the root's parent index, -1.
        states = np.zeros((len(self.parents) + 1, n_rows), np.uint8)
        for level in self.levels:
            self.sample_columns(states, level, rng)
        return states[:-1]

    def sample_columns(self, states: Array, columns: Array, rng: np.random.Generator) -> None:
        """Overwrite `columns` of `states` with samples conditioned on their parents' states."""
        parents, offsets = self.parents[columns], self._sampler.offsets[columns, None]
        block_rows = max(1, _BLOCK_SIZE // (8 * len(columns) + 1))
        for start in range(0, states.shape[1], block_rows):
            block = states[:, start : start + block_rows]
            block[columns] = self._sampler.sample_outcomes(block[parents] + offsets, rng)

    def select_subtree(self, is_selected: Array) -> DependenceTree:
        """Return the marginal distribution of a mask of columns that includes their ancestors."""
        columns = np.flatnonzero(is_selected)
        parents = self.parents[columns]
        return DependenceTree(
            names=list(compress(self.names, is_selected)),
            parents=np.where(parents < 0, -1, columns.searchsorted(parents)),
            tables=list(compress(self.tables, is_selected)),
            information=self.information[columns],
        )

    def compute_log_probability(self, states: Array) -> Array:
        """Return the natural logarithm of the probability of each row in `states`."""
        total = np.zeros(states.shape[1])
        for column, (parent, table) in enumerate(zip(self.parents, self.tables, strict=True)):
            total += np.log(table)[states[parent] if parent >= 0 else 0, states[column]]
        return total


def compute_mutual_information(states: Array, state_counts: Array) -> Array:
    """Return the matrix of mutual information between columns, treating states as nominal."""
    n_columns, n_rows = states.shape
    bounds = np.append(0, state_counts.cumsum())
    indicators = np.zeros((bounds[-1], n_rows), np.float32)
    indicators[states + bounds[:-1, None], np.arange(n_rows)] = 1
    counts = np.arange(n_rows + 1)
    entropy_by_count = -counts / n_rows * np.log(np.maximum(counts, 1) / n_rows)
    joint_entropy = np.empty((n_columns, n_columns))
    block_columns = max(1, _BLOCK_SIZE // (bounds[-1] * state_counts.max()))
    for start in range(0, n_columns, block_columns):
        stop = start + block_columns
        block = bounds[start : stop + 1]
        pair_counts = (indicators[block[0] : block[-1]] @ indicators.T).astype(np.intp)
        by_column = np.add.reduceat(entropy_by_count.take(pair_counts), bounds[:-1], axis=1)
        joint_entropy[start:stop] = np.add.reduceat(by_column, block[:-1] - block[0])
    entropy = joint_entropy.diagonal()
    information: Array = np.maximum(entropy[:, None] + entropy - joint_entropy, 0)
    return information


def _find_maximum_spanning_tree(weights: Array) -> tuple[Array, Array]:
    """Return each node's parent and edge weight, by Prim's algorithm.

    The root is the node with the largest total weight. scipy's implementation treats a weight of
    zero as a missing edge, and returns an unrooted tree.
    """
    node = int((weights.sum(axis=1) - weights.diagonal()).argmax())
    parents, best_weights = np.full(len(weights), -1), np.full(len(weights), -1.0)
    is_unvisited = np.ones(len(weights), bool)
    for _ in range(len(weights) - 1):
        is_unvisited[node] = False
        is_improved = is_unvisited & (weights[node] > best_weights)
        parents[is_improved], best_weights[is_improved] = node, weights[node, is_improved]
        node = int(np.where(is_unvisited, best_weights, -1).argmax())
    return parents, np.maximum(best_weights, 0)
