"""Gibbs sampling from a dependence tree, vectorized over chains and columns.

A sweep resamples every column conditioned on the others. Columns at even depths of the tree are
conditionally independent given those at odd depths, and vice versa. Each of the two sets is
therefore resampled as one block, which is equivalent to resampling its columns in sequence.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.linalg import matrix_power
from scipy import sparse

from racog._categorical import CategoricalSampler
from racog._table import Array
from racog.tree import DependenceTree

_BLOCK_ROWS = 20_000
# A context is a joint state of a column's Markov blanket.
_MAX_TABULATED_CONTEXTS = 4096
_MIN_DRAWS_PER_CONTEXT = 20  # with fewer, building the table costs more than it saves
_MAX_DENSE_COLUMNS = 40  # with more, a sparse product computes the context indices faster
_MAX_ENUMERATED_STATES = 128  # joint states of a block, for using explicit transition matrices


def sample_thinned_chains(
    tree: DependenceTree,
    initial_states: Array,
    n_samples: int,
    burn_in: int,
    lag: int,
    rng: np.random.Generator,
) -> Array:
    """Return every `lag`-th state of each chain after `burn_in`, by collapsed Gibbs sampling.

    Thinning discards most sweeps, so the chains run on the tree's core with the outer columns
    marginalized out, and those columns are sampled only for the retained rows. The stationary
    distribution is unchanged. At most `lag - 1` layers of leaves are marginalized: one, and then
    as many as it takes for the core to have explicit transition matrices.
    """
    is_core = np.ones(len(tree.parents), bool)
    layers: list[Array] = []
    while len(layers) < lag - 1 and not (layers and _is_enumerable(tree, is_core)):
        is_leaf = is_core & (tree.parents >= 0)
        is_leaf[tree.parents[is_leaf]] = False
        layers.append(np.flatnonzero(is_leaf))
        is_core &= ~is_leaf
    core, initial_states = tree.select_subtree(is_core), initial_states[is_core]
    if _is_enumerable(tree, is_core):
        samples = _sample_by_matrix_power(core, initial_states, n_samples, burn_in, lag, rng)
    else:
        sampler = GibbsSampler(core, initial_states.shape[1] * (burn_in + n_samples * lag))
        samples = sampler.run_chains(initial_states, n_samples, burn_in, lag, rng)
    states = np.empty((len(is_core), samples[0].size), np.uint8)
    states[is_core] = samples.reshape(len(samples), -1)
    for layer in reversed(layers):
        tree.sample_columns(states, layer, rng)
    return states


def _is_enumerable(tree: DependenceTree, is_core: Array) -> bool:
    """Return whether both blocks of the columns in `is_core` have few joint states."""
    return all(
        math.prod(tree.tables[column].shape[1] for column in block if is_core[column])
        <= _MAX_ENUMERATED_STATES
        for block in _split_by_parity(tree)
    )


def _sample_by_matrix_power(
    tree: DependenceTree,
    initial_states: Array,
    n_samples: int,
    burn_in: int,
    lag: int,
    rng: np.random.Generator,
) -> Array:
    """Compute `GibbsSampler.run_chains` for a small state space, by n-step transition matrices."""
    even_columns, odd_columns = _split_by_parity(tree)
    columns = even_columns + odd_columns
    state_counts = [tree.tables[column].shape[1] for column in columns]
    all_states = np.indices(state_counts, np.uint8).reshape(len(columns), -1)[np.argsort(columns)]
    n_even_states = math.prod(state_counts[: len(even_columns)])
    joint = np.exp(tree.compute_log_probability(all_states)).reshape(n_even_states, -1)
    n_odd_states = joint.shape[1]
    odd_to_even = (joint / joint.sum(axis=0)).T
    even_to_odd = joint / joint.sum(axis=1, keepdims=True)
    transitions = [
        matrix_power(odd_to_even @ even_to_odd, n_sweeps - 1) @ odd_to_even
        for n_sweeps in (burn_in + lag, lag)
    ]
    sampler = CategoricalSampler([*transitions, even_to_odd])
    burn_in_offset, lag_offset, odd_offset = sampler.offsets
    samples = np.empty((n_samples, initial_states.shape[1]), np.intp)
    odd_state = np.ravel_multi_index(tuple(initial_states[columns]), state_counts) % n_odd_states
    for index in range(n_samples):
        offset = lag_offset if index else burn_in_offset
        even_state = sampler.sample_outcomes(odd_state + offset, rng).astype(np.intp)
        odd_state = sampler.sample_outcomes(even_state + odd_offset, rng)
        samples[index] = even_state * n_odd_states + odd_state
    return all_states.take(samples, axis=1)


def _split_by_parity(tree: DependenceTree) -> list[list[int]]:
    """Return the columns at even depths, and those at odd depths."""
    return [
        [int(column) for level in tree.levels[parity::2] for column in level] for parity in (0, 1)
    ]


class GibbsSampler:
    """Advances chains, whose states have the shape (columns, chains).

    `n_draws` estimates how often each column will be resampled. It affects only the speed.
    """

    def __init__(self, tree: DependenceTree, n_draws: int = 10**6) -> None:
        max_contexts = min(_MAX_TABULATED_CONTEXTS, max(256, n_draws // _MIN_DRAWS_PER_CONTEXT))
        self._updates: list[_TabulatedUpdate | _DirectUpdate] = []
        for block in _split_by_parity(tree):
            blankets = [_build_markov_blanket(tree, column) for column in block]
            if small := [blanket for blanket in blankets if blanket.n_contexts <= max_contexts]:
                self._updates.append(_TabulatedUpdate(small, len(tree.parents)))
            self._updates += [
                _DirectUpdate(blanket) for blanket in blankets if blanket.n_contexts > max_contexts
            ]

    def sample_locally(self, real_states: Array, n_rows: int, rng: np.random.Generator) -> Array:
        """Sample `n_rows` by one sweep from `real_states` that updates each value with p = 0.5.

        The unchanged values preserve dependencies that a tree cannot represent.
        """
        source_rows = np.resize(rng.permutation(real_states.shape[1]), n_rows)
        states = real_states.take(source_rows, axis=1)
        for block in np.array_split(states, math.ceil(n_rows / _BLOCK_ROWS), axis=1):
            chains = block.astype(np.float32, order="C")
            is_updated = rng.integers(2, size=chains.shape, dtype=bool)
            for update in self._updates:
                change = update.sample_conditional(chains, rng) - chains[update.columns]
                chains[update.columns] += change * is_updated[update.columns]
            block[:] = chains
        return states

    def run_chains(
        self,
        initial_states: Array,
        n_samples: int,
        burn_in: int,
        lag: int,
        rng: np.random.Generator,
    ) -> Array:
        """Return every `lag`-th state after `burn_in`, shaped (columns, samples, chains)."""
        chains = initial_states.astype(np.float32, order="C")
        samples = np.empty((len(chains), n_samples, chains.shape[1]), np.uint8)
        for index in range(n_samples):
            n_sweeps = lag if index else burn_in + lag
            for _ in range(n_sweeps):
                for update in self._updates:
                    chains[update.columns] = update.sample_conditional(chains, rng)
            samples[:, index] = chains
        return samples


@dataclass(frozen=True)
class _MarkovBlanket:
    """The factors of the full conditional of `column`.

    `log_factors[neighbour]` has the shape (states of the neighbour, states of `column`).
    """

    column: int
    log_prior: Array
    log_factors: dict[int, Array]

    @property
    def n_contexts(self) -> int:
        return math.prod(len(factor) for factor in self.log_factors.values())


def _build_markov_blanket(tree: DependenceTree, column: int) -> _MarkovBlanket:
    children = np.flatnonzero(tree.parents == column).tolist()
    child_factors = {child: np.log(tree.tables[child].T) for child in children}
    log_table, parent = np.log(tree.tables[column]), int(tree.parents[column])
    if parent < 0:
        return _MarkovBlanket(column, log_table[0], child_factors)
    log_prior = np.zeros(log_table.shape[1])
    return _MarkovBlanket(column, log_prior, {parent: log_table, **child_factors})


class _TabulatedUpdate:
    """Resamples columns with few contexts, from conditionals precomputed for each context."""

    def __init__(self, blankets: list[_MarkovBlanket], n_columns: int) -> None:
        self.columns = np.array([blanket.column for blanket in blankets])
        strides, neighbours, row_bounds, tables = [], [], [0], []
        for blanket in blankets:
            log_weights = blanket.log_prior[None]
            for neighbour, factor in blanket.log_factors.items():
                strides.append(len(log_weights))
                neighbours.append(neighbour)
                log_weights = (factor[:, None] + log_weights).reshape(-1, log_weights.shape[1])
            tables.append(np.exp(log_weights - log_weights.max(axis=1, keepdims=True)))
            row_bounds.append(len(strides))
        csr_parts = tuple(np.array(part, np.int32) for part in (strides, neighbours, row_bounds))
        self._strides = sparse.csr_array(csr_parts, (len(blankets), n_columns), np.float32)
        if n_columns <= _MAX_DENSE_COLUMNS:
            self._strides = self._strides.toarray()
        self._sampler = CategoricalSampler(tables)
        self._offsets = self._sampler.offsets[:, None]

    def sample_conditional(self, chains: Array, rng: np.random.Generator) -> Array:
        contexts = (self._strides @ chains).astype(np.intp)
        contexts += self._offsets
        return self._sampler.sample_outcomes(contexts, rng)


class _DirectUpdate:
    """Resamples one column with many contexts, by computing its conditional at each sweep."""

    def __init__(self, blanket: _MarkovBlanket) -> None:
        self.columns = blanket.column
        self._neighbours = np.array(list(blanket.log_factors))
        factors = list(blanket.log_factors.values())
        factors[0] = factors[0] + blanket.log_prior
        self._offsets = np.cumsum([0, *map(len, factors[:-1])])[:, None]
        self._log_factors = np.concatenate(factors).astype(np.float32)
        self._cumsum_matrix = np.tri(len(blanket.log_prior), dtype=np.float32)

    def sample_conditional(self, chains: Array, rng: np.random.Generator) -> Array:
        factor_rows = chains[self._neighbours].astype(np.intp) + self._offsets
        log_weights = self._log_factors.take(factor_rows, axis=0).sum(axis=0).T.copy()
        log_weights -= log_weights.max(axis=0)
        cumulative = self._cumsum_matrix @ np.exp(log_weights, out=log_weights)
        points = rng.random(chains.shape[1], np.float32) * cumulative[-1]
        states: Array = (cumulative[:-1] < points).sum(axis=0, dtype=np.uint8)
        return states
