"""Sample wRACOG's candidate rows, and reject those that lie among the majority classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from racog._bins import Bins
from racog._encoding import MatrixEncoder
from racog._table import Array, Table
from racog.gibbs import GibbsSampler
from racog.tree import DependenceTree

_SAMPLE_ROWS_PER_CLASS = 3000  # for estimating the feature scales and the discriminant
_RIDGE_PENALTY = 0.05
_MAX_COVARIANCE_FEATURES = 1500  # with more features, the covariance is taken to be diagonal
_MAX_REJECTED_FRACTION = 0.3  # of the class's real rows, if they were candidates
_MIN_LOG_ODDS = 0.4  # under equal class priors
_FLOAT32_TOLERANCE = 1e-4


class EncodedTable:
    """`table` as a float matrix of shape (columns, rows), computed once for all rounds."""

    def __init__(
        self,
        table: Table,
        class_codes: Array,
        is_training: Array,
        scaling: str,
        rng: np.random.Generator,
    ) -> None:
        self.table, self.class_codes = table, class_codes
        self.matrix = np.empty((len(table.columns), table.n_rows))
        for column in range(len(table.columns)):
            self.matrix[column] = table.encode_column(column)
        self.training_rows_by_class = [
            np.flatnonzero(is_training & (class_codes == code))
            for code in range(class_codes.max() + 1)
        ]
        self.sample_rows = np.hstack(
            [rng.permutation(rows)[:_SAMPLE_ROWS_PER_CLASS] for rows in self.training_rows_by_class]
        )
        sample = self.matrix.take(self.sample_rows, axis=1)
        self.encoder = MatrixEncoder(sample, table.is_ordered, scaling)

    def compute_features(self, rows: Array) -> Array:
        """Return `rows` of the table as scaled and one-hot features."""
        return self.encoder.transform(self.matrix.take(rows, axis=1))


class MajorityFilter:
    """A one-versus-rest linear discriminant, with step features at the class's quartiles.

    A candidate is rejected if it scores below `threshold`, which is the lower of a fixed log odds
    and a quantile of the real rows' scores. Most candidates therefore pass if the classes are not
    separable.
    """

    def __init__(self, encoded: EncodedTable, class_code: int) -> None:
        self._encoder = encoded.encoder
        matrix = encoded.matrix.take(encoded.sample_rows, axis=1)
        in_class = encoded.class_codes[encoded.sample_rows] == class_code
        steps = [
            (column, quartile)
            for column in np.flatnonzero(encoded.table.is_ordered)
            for quartile in _compute_quartiles(matrix[column, in_class])
        ]
        step_columns, self._step_thresholds = np.array(steps).reshape(-1, 2).T
        self._step_columns = step_columns.astype(np.intp)
        features = self._compute_features(matrix)
        positives, negatives = (features.compress(mask, axis=1) for mask in (in_class, ~in_class))
        positive_mean, negative_mean = positives.mean(axis=1), negatives.mean(axis=1)
        difference = positive_mean - negative_mean
        if len(features) <= _MAX_COVARIANCE_FEATURES:
            centred = [positives - positive_mean[:, None], negatives - negative_mean[:, None]]
            covariance = np.mean([part @ part.T / part.shape[1] for part in centred], axis=0)
            ridge = _RIDGE_PENALTY * np.eye(len(features))
            self._weights = np.linalg.solve(covariance + ridge, difference)
        else:
            variance = np.mean([positives.var(axis=1), negatives.var(axis=1)], axis=0)
            self._weights = difference / (variance + _RIDGE_PENALTY)
        midpoint = self._weights @ (positive_mean + negative_mean) / 2
        self.threshold = min(
            midpoint + _MIN_LOG_ODDS, np.quantile(self._weights @ positives, _MAX_REJECTED_FRACTION)
        )

    def _compute_features(self, matrix: Array) -> Array:
        steps = matrix[self._step_columns] > self._step_thresholds[:, None]
        return np.vstack([steps, self._encoder.transform(matrix).T])

    def compute_contributions(self, matrix: Array) -> Array:
        """Return the term that each value in `matrix` adds to its row's score."""
        source_columns = [*self._step_columns, *self._encoder.source_columns]
        contributions = np.zeros(matrix.shape)
        for column, weight, feature in zip(
            source_columns, self._weights, self._compute_features(matrix), strict=False
        ):
            contributions[column] += weight * feature
        return contributions


def _compute_quartiles(values: Array) -> Array:
    """Return the distinct quartiles, or none for a binary column, where a step is redundant."""
    present = np.sort(values[~np.isnan(values)])
    if np.count_nonzero(present[1:] != present[:-1]) < 2:
        return present[:0]
    return np.unique(present[np.arange(1, 4) * len(present) // 4])


class CandidateSampler:
    """Samples one class's candidates from Gibbs chains that start at `initial_states`."""

    def __init__(
        self,
        encoded: EncodedTable,
        bins: Bins,
        tree: DependenceTree,
        initial_states: Array,
        majority_filter: MajorityFilter | None,
        n_draws: int,
    ) -> None:
        self.encoded, self.bins = encoded, bins
        self._tree, self._filter, self._chains = tree, majority_filter, initial_states
        self._gibbs = GibbsSampler(tree, n_draws)
        self._columns = np.arange(len(encoded.matrix))[:, None]
        self._values_by_rank = encoded.matrix[self._columns, bins.donor_rows]
        if majority_filter is not None:
            self._contributions = majority_filter.compute_contributions(self._values_by_rank)

    def sample_batch(
        self, method: str, n_rows: int, n_sweeps: int, rng: np.random.Generator
    ) -> CandidateBatch:
        """Sample `n_rows` candidates, and return those that pass the majority filter.

        `method="gibbs"` ignores `n_rows`, and samples one candidate per chain and sweep.
        """
        if method == "gibbs":
            samples = self._gibbs.run_chains(self._chains, n_sweeps, burn_in=0, lag=1, rng=rng)
            self._chains, states = samples[:, -1], samples.reshape(len(samples), -1)
        elif method == "exact":
            states = self._tree.sample_states(n_rows, rng)
        else:
            states = self._gibbs.sample_locally(self._chains, n_rows, rng)
        ranks = self.bins.sample_ranks(states, rng)
        if self._filter is not None:
            scores = self._contributions.take(self._get_flat_indices(ranks)).sum(axis=0)
            ranks = ranks.compress(scores >= self._filter.threshold - _FLOAT32_TOLERANCE, axis=1)
        return CandidateBatch(self, ranks, n_drawn=states.shape[1])

    def build_matrix(self, ranks: Array) -> Array:
        """Return the values or category codes at `ranks`, with the shape (columns, rows)."""
        matrix: Array = self._values_by_rank.take(self._get_flat_indices(ranks))
        for column in self.bins.interpolated_columns:
            matrix[column] = self.bins.compute_numbers(column, ranks[column])
        return matrix

    def _get_flat_indices(self, ranks: Array) -> Array:
        indices = ranks.astype(np.intp)
        indices += self._columns * self._values_by_rank.shape[1]
        return indices


@dataclass(frozen=True)
class CandidateBatch:
    """Synthetic rows of one class, as ranks in `sampler.bins`. `n_drawn` includes rejected rows."""

    sampler: CandidateSampler
    ranks: Array
    n_drawn: int

    def __len__(self) -> int:
        return int(self.ranks.shape[1])

    def compute_features(self) -> Array:
        """Return the rows as scaled and one-hot features."""
        return self.sampler.encoded.encoder.transform(self.sampler.build_matrix(self.ranks))

    def build_table(self) -> Any:
        """Return the rows with the container type and dtypes of the input table."""
        bins = self.sampler.bins
        columns = (bins.decode_ranks(column, ranks) for column, ranks in enumerate(self.ranks))
        return self.sampler.encoded.table.build_native(columns, len(self))
