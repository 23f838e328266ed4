"""The tree and its samplers, against distributions that are known exactly."""

import itertools

import numpy as np
import pytest
from scipy.stats import chisquare
from sklearn.metrics import mutual_info_score

from racog import RACOG, DependenceTree, convergence, plot_convergence, plot_tree, raftery_lewis
from racog._categorical import CategoricalSampler
from racog.gibbs import GibbsSampler, sample_thinned_chains
from racog.tree import compute_mutual_information


def build_known_tree(parents, sizes):
    """Return a random tree, all its joint states, and their probabilities."""
    rng = np.random.default_rng(0)
    tables = [
        rng.dirichlet(np.full(size, 4), sizes[parent] if parent >= 0 else 1)
        for parent, size in zip(parents, sizes, strict=True)
    ]
    rows = list(itertools.product(*map(range, sizes)))
    probabilities = [
        np.prod(
            [
                tables[column][row[parent] if parent >= 0 else 0, row[column]]
                for column, parent in enumerate(parents)
            ]
        )
        for row in rows
    ]
    tree = DependenceTree(range(len(sizes)), np.array(parents), tables, np.zeros(len(sizes)))
    return tree, np.array(rows).T, np.array(probabilities)


@pytest.mark.parametrize("method", ["exact", "gibbs", "local"])
@pytest.mark.parametrize(
    ("parents", "sizes"),
    [([1, -1, 1, 2, 3], [2, 3, 4, 2, 3]), ([-1, 0, 0, 0, 0], [2, 4, 4, 4, 5])],
    ids=["deep", "hub"],
)
def test_draws_follow_a_known_tree(method, parents, sizes):
    tree, rows, probabilities = build_known_tree(parents, sizes)
    rng, sampler = np.random.default_rng(0), GibbsSampler(tree, n_draws=1)
    if method == "exact":
        samples = tree.sample_states(100_000, rng)
    elif method == "gibbs":
        samples = sampler.run_chains(np.zeros((5, 20_000)), 5, 20, 5, rng).reshape(5, -1)
    else:  # a partial sweep must leave the distribution invariant
        samples = sampler.sample_locally(
            rows[:, rng.choice(len(probabilities), 100_000, p=probabilities)], 100_000, rng
        )
    observed_counts = np.bincount(
        np.ravel_multi_index(samples, sizes), minlength=len(probabilities)
    )
    assert chisquare(observed_counts, probabilities * observed_counts.sum()).pvalue > 0.001
    np.testing.assert_allclose(np.exp(tree.compute_log_probability(rows)), probabilities)


@pytest.mark.parametrize(
    ("parents", "sizes", "lag"),
    [
        ([-1], [3], 4),
        ([1, -1, 1, 2, 3], [2, 3, 4, 2, 3], 4),
        ([-1, 0, 0, 0, 1, 2, 3], [2, 6, 6, 6, 2, 2, 2], 2),
        ([-1, 0, 0, 0, 0, 1, 2, 3, 4], [2, 9, 9, 9, 9, 1, 1, 1, 2], 4),
    ],
    ids=["one column", "few states", "gibbs sweeps", "marginalized twice"],
)
def test_thinned_chains_follow_a_known_tree(parents, sizes, lag):
    tree, _, probabilities = build_known_tree(parents, sizes)
    initial_states = np.zeros((len(sizes), 50_000), np.uint8)
    samples = sample_thinned_chains(tree, initial_states, 8, 10, lag, np.random.default_rng(0))
    observed_counts = np.bincount(
        np.ravel_multi_index(samples, sizes), minlength=len(probabilities)
    )
    assert chisquare(observed_counts, probabilities * observed_counts.sum()).pvalue > 0.001


@pytest.mark.parametrize(("burn_in", "lag"), [(0, 1), (3, 1), (2, 4)])
def test_matrix_power_matches_sweeps_on_slowly_mixing_chain(burn_in, lag):
    transitions = np.array([[0.97, 0.03], [0.03, 0.97]])
    tables = [np.array([[0.5, 0.5]]), transitions, transitions, transitions]
    tree = DependenceTree(range(4), np.array([-1, 0, 1, 2]), tables, np.zeros(4))
    subtree = tree.select_subtree(np.array([True, True, True, lag == 1]))
    rng, initial_states = np.random.default_rng(0), np.zeros((4, 50_000), np.uint8)
    actual = sample_thinned_chains(tree, initial_states, 2, burn_in, lag, rng).reshape(4, 2, -1)
    expected = GibbsSampler(subtree).run_chains(
        initial_states[: len(subtree.parents)], 2, burn_in, lag, rng
    )
    np.testing.assert_allclose(actual[:3].mean(axis=2), expected[:3].mean(axis=2), atol=0.01)


@pytest.mark.parametrize("method", ["exact", "gibbs"])
def test_racog_recovers_a_known_tree_from_its_rows(method):
    sizes = [2, 3, 4, 2, 3]
    tree, rows, probabilities = build_known_tree([1, -1, 1, 2, 3], sizes)
    minority_rows = np.repeat(rows, np.round(probabilities * 20_000).astype(int), axis=1).T
    X = np.vstack([minority_rows, np.zeros((70_000, 5), int)])
    sampler = RACOG(method=method, random_state=0)
    new_rows = sampler.fit_resample(X, np.arange(len(X)) < len(minority_rows))[0][len(X) :]
    assert set(map(frozenset, sampler.trees_[True].edges)) == set(map(frozenset, tree.edges))
    frequencies = np.bincount(
        np.ravel_multi_index(new_rows.T, sizes), minlength=len(probabilities)
    ) / len(new_rows)
    assert np.abs(frequencies - probabilities).sum() / 2 < 0.03


def test_small_and_zero_probabilities_are_sampled_exactly():
    weights = np.array([[0, 1e-4, 0.5, 0, 2e-3, 0.4979, 0]])
    samples = CategoricalSampler([weights]).sample_outcomes(
        np.zeros(10**6, int), np.random.default_rng(0)
    )
    np.testing.assert_allclose(np.bincount(samples, minlength=7), weights[0] * 10**6, rtol=0.25)


def test_mutual_information_treats_states_as_labels():
    states = np.random.default_rng(0).integers(4, size=(3, 300))
    states[2] = np.array([2, 0, 3, 1])[states[0]]
    expected = [[mutual_info_score(a, b) for a in states] for b in states]
    np.testing.assert_allclose(
        compute_mutual_information(states, np.full(3, 4)), expected, atol=1e-9
    )


def test_raftery_lewis_matches_a_known_two_state_chain():
    rng = np.random.default_rng(0)
    independent = raftery_lewis(rng.normal(size=100_000))
    assert independent.independent == 3746
    assert independent.i_stat == pytest.approx(1, abs=0.05)
    # Repeating a value with probability r multiplies the variance of a mean by (1 + r) / (1 - r).
    draw_indices = np.cumsum(rng.random(400_000) > 0.8)
    correlated = raftery_lewis(rng.normal(size=400_001)[draw_indices])
    assert correlated.i_stat == pytest.approx(9, rel=0.1)
    assert correlated.burn_in == pytest.approx(np.log(0.001) / np.log(0.8), abs=3)


def test_raftery_lewis_on_stuck_and_short_chains():
    assert np.isnan(raftery_lewis(np.ones(5000)).i_stat)
    with pytest.raises(ValueError, match="needs 3746"):
        raftery_lewis(np.arange(100))


def test_minority_starts_have_higher_probability_and_are_plotted(falls_data, tmp_path):
    X, y = falls_data
    result = convergence(X.assign(**{"$^twice$": X["age"] * 2}), y, n_chains=5, random_state=0)
    assert result.trace["minority rows"][0] > result.trace["random"][0] + 2
    assert list(result.summary().index) == ["minority rows", "random"]
    figure = plot_tree(result.tree)
    assert {*X, "$^twice$"} <= {text.get_text() for text in figure.axes[0].texts}
    figure.savefig(tmp_path / "tree.png")
    plotted = plot_convergence(result).axes[0].collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(plotted, result.chains["i_stat"][:5])
