"""Convergence diagnostics for Gibbs chains: Raftery-Lewis, and the paper's i-stat."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy
from scipy.stats import norm

from racog._base import Target, create_rng
from racog._bins import Bins
from racog._table import Array, read_table
from racog.gibbs import GibbsSampler
from racog.tree import DependenceTree

_BURN_IN_TOLERANCE = 0.001  # the distance from stationarity that the burn-in must reach
_MIN_THINNED_LENGTH = 50


@dataclass(frozen=True)
class RafteryLewis:
    """The sweeps needed to estimate a quantile. M, N and k are NaN if the chain is stuck."""

    burn_in: float  # M
    sweeps: float  # N, after the burn-in
    lag: float  # k
    independent: int  # N_min: what N would be for independent draws

    @property
    def i_stat(self) -> float:
        """(M + N) / N_min. Above 5, the chain mixes poorly."""
        return (self.burn_in + self.sweeps) / self.independent


def raftery_lewis(
    chain: Any, quantile: float = 0.025, accuracy: float = 0.005, confidence: float = 0.95
) -> RafteryLewis:
    """Apply the Raftery-Lewis diagnostic to the series `chain` (Raftery and Lewis, 1992).

    The series is binarized at `quantile`, and thinned until it is a first-order Markov chain.
    That chain's two transition probabilities give the run lengths.
    """
    values = np.asarray(chain, float)
    precision = (norm.ppf((1 + confidence) / 2) / accuracy) ** 2
    independent = math.ceil(quantile * (1 - quantile) * precision)
    if len(values) < independent:
        raise ValueError(f"The chain has {len(values)} values; this accuracy needs {independent}.")
    is_below = (values <= np.quantile(values, quantile)).astype(np.intp)
    lags = range(1, len(is_below) // _MIN_THINNED_LENGTH + 1)
    lag = next((k for k in lags if _is_first_order(is_below[::k])), 0)
    transitions = _count_patterns(is_below[:: lag or 1], 2)
    if not (lag and transitions[0, 1] and transitions[1, 0]):
        return RafteryLewis(math.nan, math.nan, math.nan, independent)
    p_up, p_down = (
        transitions[0, 1] / transitions[0].sum(),
        transitions[1, 0] / transitions[1].sum(),
    )
    autocorrelation = np.clip(abs(1 - p_up - p_down), 1e-12, 1 - 1e-12)
    burn_in = math.log(_BURN_IN_TOLERANCE * (p_up + p_down) / max(p_up, p_down)) / math.log(
        autocorrelation
    )
    sweeps = (2 - p_up - p_down) * p_up * p_down / (p_up + p_down) ** 3 * precision
    return RafteryLewis(math.ceil(burn_in) * lag, math.ceil(sweeps) * lag, lag, independent)


def _count_patterns(bits: Array, length: int) -> Array:
    """Count each pattern of `length` consecutive `bits`, in an array with an axis per bit."""
    pattern_codes = np.correlate(bits, 2 ** np.arange(length)[::-1])
    return np.bincount(pattern_codes, minlength=2**length).reshape((2,) * length)


def _is_first_order(bits: Array) -> bool:
    """Return whether BIC prefers a first-order Markov chain to a second-order one."""
    observed = _count_patterns(bits, 3)
    middle_counts = np.maximum(observed.sum(axis=(0, 2), keepdims=True), 1)
    expected = (
        observed.sum(axis=2, keepdims=True) * observed.sum(axis=0, keepdims=True) / middle_counts
    )
    deviance = 2 * (xlogy(observed, observed) - xlogy(observed, expected)).sum()
    return bool(deviance < 2 * math.log(len(bits) - 2))


@dataclass(frozen=True, repr=False)
class Convergence:
    """Diagnostics of the log-probability of chains started at minority rows and at random.

    Attributes
    ----------
    tree : the tree that the chains sample.
    chains : a row per chain: its `start`, the fields of `RafteryLewis`, and `i_stat`.
    trace : the chains' mean log-probability after each sweep, in a column per kind of start.
    """

    tree: DependenceTree
    chains: pd.DataFrame
    trace: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """Return the medians over the chains, and the number that never crossed the quantile."""
        by_start = self.chains.groupby("start", sort=False)
        return by_start.median().assign(stuck=by_start.size() - by_start["i_stat"].count())

    def __repr__(self) -> str:
        return self.summary().round(2).to_string()


def convergence(
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    n_chains: int = 20,
    n_sweeps: int = 5000,
    n_bins: int = 8,
    binning: str = "uniform",
    categorical_features: Any = None,
    random_state: Any = None,
) -> Convergence:
    """Diagnose RACOG's chains for class `positive`, by default the smallest."""
    table, rng = read_table(X, categorical_features), create_rng(random_state)
    target = Target.read_labels(y, table.n_rows)
    bins = Bins(table, target.find_class_rows(target.get_class_code(positive)), n_bins, binning)
    tree = DependenceTree.fit(bins.states, bins.variable_names)
    initial_states = {
        "minority rows": rng.choice(bins.states, n_chains, axis=1),
        "random": rng.integers(
            bins.state_counts[:, None], size=(len(bins.state_counts), n_chains), dtype=np.uint8
        ),
    }
    rows, trace = [], {}
    for start, states in initial_states.items():
        samples = GibbsSampler(tree).run_chains(states, n_sweeps, burn_in=0, lag=1, rng=rng)
        all_states = np.hstack([states, samples.reshape(len(states), -1)])
        log_probabilities = tree.compute_log_probability(all_states).reshape(-1, n_chains)
        trace[start] = log_probabilities.mean(axis=1)
        for result in map(raftery_lewis, log_probabilities.T):
            rows.append({"start": start, **asdict(result), "i_stat": result.i_stat})
    return Convergence(tree, pd.DataFrame(rows), pd.DataFrame(trace).rename_axis("sweep"))
