"""One-hot groups are detected without being declared, and stay valid in synthetic rows."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn.base import clone

from racog import RACOG, WRACOG
from racog.cli import main

ROW_COUNT = 600
SAMPLERS = {
    "gibbs": RACOG(random_state=0),
    "exact": RACOG(method="exact", random_state=0),
    "local": RACOG(method="local", random_state=0),
    "wracog": WRACOG(max_drop=None, random_state=0),
    "paper": WRACOG.paper(max_rounds=3, random_state=0),
}
parametrize_samplers = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)


def build_table(**dummy_options):
    """Return a simulated table with two adjacent one-hot groups and two independent flags."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(60, 95, ROW_COUNT),
            "smokes": rng.integers(2, size=ROW_COUNT),
            "walks": rng.integers(2, size=ROW_COUNT),
            "ward": rng.choice(list("ABCDE"), ROW_COUNT, p=[0.3, 0.3, 0.2, 0.19, 0.01]),
            "bed": rng.integers(40, size=ROW_COUNT).astype(str),
        }
    )
    return pd.get_dummies(frame, **dummy_options), rng.random(ROW_COUNT) < 0.2


def count_true_columns(X, prefix):
    """Return the distinct numbers of true columns with `prefix` in the synthetic rows."""
    assert len(X) > ROW_COUNT + 50
    return set(X[ROW_COUNT:].filter(like=prefix).sum(axis=1))


@parametrize_samplers
@pytest.mark.parametrize("shuffle_columns", [False, True])
def test_each_new_row_has_exactly_one_indicator_per_group(sampler, shuffle_columns):
    X, y = build_table(dtype=int)
    if shuffle_columns:
        X = X.sample(frac=1, axis=1, random_state=0)
    result, _ = clone(sampler).fit_resample(X.to_numpy(), y)
    X_resampled = pd.DataFrame(result, columns=X.columns)
    assert count_true_columns(X_resampled, "ward_") == {1}
    assert count_true_columns(X_resampled, "bed_") == {1}


@parametrize_samplers
@pytest.mark.parametrize("evidence", ["prefix", "adjacency"])
def test_group_without_reference_category_has_at_most_one_indicator(sampler, evidence):
    X, y = build_table(drop_first=True, dtype=int)
    if evidence == "prefix":
        X = X.sample(frac=1, axis=1, random_state=0)
    result, _ = clone(sampler).fit_resample(X if evidence == "prefix" else X.to_numpy(), y)
    X_resampled = pd.DataFrame(result, columns=X.columns)
    assert count_true_columns(X_resampled, "ward_") == {0, 1}
    assert count_true_columns(X_resampled, "bed_") <= {0, 1}


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, np.asarray, sparse.csr_array, lambda X: X.astype("Int64")],
    ids=["polars", "numpy", "sparse", "nullable"],
)
def test_groups_are_detected_in_every_container(convert):
    X, y = build_table(dtype=float)
    result, _ = RACOG(random_state=0).fit_resample(convert(X), y)
    cells = result.toarray() if sparse.issparse(result) else np.asarray(result)
    assert count_true_columns(pd.DataFrame(cells, columns=X.columns), "ward_") == {1}


def test_group_is_one_tree_node_and_retains_its_frequencies():
    X, y = build_table()
    sampler = RACOG(sampling_strategy={True: 5000}, random_state=0)
    X_resampled, _ = sampler.fit_resample(X, y)
    assert sampler.trees_[True].names == ["age", "smokes", "walks", "ward_*", "bed_*"]
    actual, expected = (rows.filter(like="ward_").mean() for rows in (X_resampled[len(X) :], X[y]))
    np.testing.assert_allclose(actual, expected, atol=0.03)


def test_rare_flags_that_are_disjoint_by_chance_are_not_grouped():
    rows = np.arange(ROW_COUNT)
    sampler = RACOG(random_state=0)
    sampler.fit_resample(pd.DataFrame({"a": rows < 5, "b": rows > 594}), rows % 5 == 0)
    assert sampler.trees_[True].names == ["a", "b"]


@pytest.mark.parametrize("dtype", [int, bool])
def test_command_line_preserves_groups(dtype):
    X, y = build_table(dtype=dtype)
    text = X.assign(outcome=y).to_csv(index=False)
    result = CliRunner().invoke(main, ["resample", "-", "--target", "outcome"], input=text)
    assert count_true_columns(pd.read_csv(io.StringIO(result.stdout)), "ward_") == {1}
