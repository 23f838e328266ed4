"""RACOG: the rapidly converging Gibbs sampler."""

import math
from typing import Any, ClassVar

import numpy as np
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.utils._param_validation import StrOptions

from racog._base import TreeSampler, create_rng, require_integer
from racog._table import Array
from racog.gibbs import GibbsSampler, sample_thinned_chains
from racog.tree import DependenceTree

_MAX_ROWS_PER_CHAIN = 100  # above this, each real row starts several chains, for speed


class RACOG(TreeSampler, BaseOverSampler):  # type: ignore[misc]
    """Oversample by Gibbs sampling from a Chow-Liu dependence tree of each class.

    Takes numbers, strings, categories, booleans, dates and missing values, and returns the same
    types: the original rows first and unchanged, then the new ones.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        As in imbalanced-learn. By default every class grows to the size of the largest.
        A float is a fraction of the largest class, and works for any number of classes.
    random_state : int, RandomState or None
    method : {"gibbs", "exact", "local"}, default="gibbs"
        "gibbs" runs a chain from each row of the class, as in the paper, except that the tree's
        outer columns are sampled only for the retained rows. "exact" samples independent rows from
        the chains' stationary distribution. "local" resamples about half the values of a real row,
        which preserves dependencies that a tree cannot represent.
    burn_in, lag : int, default=100 and 20
        Each chain discards `burn_in` sweeps, and then retains every `lag`-th.
    n_bins : int, default=8
        The maximum number of bins per numeric column.
    binning : {"uniform", "quantile"}, default="uniform"
        Bins of equal width, as in the paper, or with equal numbers of rows.
    categorical_features : list of names or indices, or a mask, optional
        Numeric columns that hold category codes. Other dtypes are detected.

    Attributes
    ----------
    sampling_strategy_ : dict
        Rows added to each class.
    trees_ : dict
        The `DependenceTree` of each oversampled class.

    Examples
    --------
    >>> X = [[1.5, "red"], [2.5, "red"], [7.0, "blue"], [8.0, "blue"], [9.0, "red"]]
    >>> RACOG(random_state=0).fit_resample(X, [1, 1, 0, 0, 0])[1]
    [1, 1, 0, 0, 0, 1]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeSampler._parameter_constraints,
        "method": [StrOptions({"gibbs", "exact", "local"})],
        "burn_in": [require_integer(0)],
        "lag": [require_integer(1)],
    }

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        random_state: Any = None,
        method: str = "gibbs",
        burn_in: int = 100,
        lag: int = 20,
        n_bins: int = 8,
        binning: str = "uniform",
        categorical_features: Any = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.method = method
        self.burn_in = burn_in
        self.lag = lag
        self.n_bins = n_bins
        self.binning = binning
        self.categorical_features = categorical_features

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return X and y with synthetic rows after the original ones."""
        table, target, requested_counts = self._read_input(X, y)
        rng = create_rng(self.random_state)
        column_iterators = []
        for code, n_rows in requested_counts.items():
            bins, tree = self._fit_tree(table, target, target.find_class_rows(code))
            states = self._sample_states(tree, bins.states, n_rows, rng)
            column_iterators.append(bins.sample_columns(states, rng))
        chunks_by_column = ([next(chunks) for chunks in column_iterators] for _ in table.columns)
        X_resampled = table.append_rows(chunks_by_column, sum(requested_counts.values()))
        return X_resampled, target.append_labels(requested_counts, X_resampled)

    def _sample_states(
        self, tree: DependenceTree, real_states: Array, n_rows: int, rng: np.random.Generator
    ) -> Array:
        if self.method == "exact":
            return tree.sample_states(n_rows, rng)
        if self.method == "local":
            return GibbsSampler(tree, n_rows).sample_locally(real_states, n_rows, rng)
        n_real = real_states.shape[1]
        # Shuffled, so that truncating to `n_rows` does not favour the table's first rows.
        start_rows = rng.permutation(n_real)[:n_rows]
        start_rows = np.tile(start_rows, math.ceil(n_rows / n_real / _MAX_ROWS_PER_CHAIN))
        n_samples = math.ceil(n_rows / len(start_rows))
        states = sample_thinned_chains(
            tree, real_states[:, start_rows], n_samples, self.burn_in, self.lag, rng
        )
        return states[:, :n_rows]
