"""The contract that RACOG and WRACOG share."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import parametrize_with_checks
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from racog import RACOG, WRACOG, RACOGBoost, SMOTEBoost, TableEncoder

RACOG_SAMPLERS = [RACOG(method=method, random_state=0) for method in ("gibbs", "exact", "local")]
SAMPLERS = [
    *RACOG_SAMPLERS,
    WRACOG(max_rounds=3, random_state=0),
    WRACOG.paper(max_rounds=3, random_state=0),
]
parametrize_samplers = pytest.mark.parametrize(
    "sampler", SAMPLERS, ids=["gibbs", "exact", "local", "wracog", "paper"]
)


@parametrize_with_checks([*SAMPLERS, SMOTEBoost(n_estimators=2), RACOGBoost(n_estimators=2)])
def test_imbalanced_learn_checks(estimator, check):
    check(estimator)


def build_all_dtypes_table(row_count=200):
    rng = np.random.default_rng(1)
    is_missing = rng.random(row_count) < 0.1
    return pd.DataFrame(
        {
            "id": [f"p{i}" for i in range(row_count)],
            "serial": 2**60 + np.arange(row_count),
            "text": pd.Series(rng.choice(["a", "b", "c"], row_count)).mask(is_missing),
            "object": pd.Series(rng.choice(["x", "y"], row_count), dtype=object),
            "mixed": pd.Series([1, "one", None, 2.5] * (row_count // 4), dtype=object),
            "money": [Decimal(i) / 4 for i in range(row_count)],
            "grade": pd.Categorical(
                rng.choice(["lo", "hi"], row_count), ["lo", "mid", "hi"], ordered=True
            ),
            "flag": rng.random(row_count) < 0.5,
            "maybe": pd.Series(rng.random(row_count) < 0.5, dtype="boolean").mask(is_missing),
            "byte": rng.integers(256, size=row_count).astype("uint8"),
            "count": pd.Series(rng.integers(1000, size=row_count), dtype="Int64").mask(is_missing),
            "whole": np.where(is_missing, np.nan, rng.integers(1000, size=row_count)),
            "single": rng.normal(size=row_count).astype("float32"),
            "nullable": pd.Series(rng.normal(size=row_count), dtype="Float32").mask(is_missing),
            "endless": np.where(is_missing, np.inf, rng.normal(size=row_count)),
            "when": pd.Series(pd.date_range("2020", periods=row_count, tz="Europe/Paris")).mask(
                is_missing
            ),
            "wait": pd.to_timedelta(rng.integers(1000, size=row_count), unit="s"),
            "month": pd.period_range("2020-01", periods=row_count, freq="M"),
            "constant": 7,
            "empty": np.nan,
        }
    ), pd.Series(
        np.where(np.arange(row_count) % 5 == 0, "rare", "usual"), dtype="category", name="y"
    )


@parametrize_samplers
def test_dtypes_are_preserved_and_new_values_are_in_range(sampler):
    X, y = build_all_dtypes_table()
    X_resampled, y_resampled = clone(sampler).fit_resample(X, y)
    pd.testing.assert_frame_equal(X, build_all_dtypes_table()[0])
    pd.testing.assert_frame_equal(X_resampled[: len(X)], X)
    pd.testing.assert_series_equal(y_resampled[: len(y)], y)
    new_rows, minority_rows = X_resampled[len(X) :], X[y == "rare"]
    assert len(new_rows) > 20
    assert set(y_resampled[len(y) :]) == {"rare"}
    for name in X:
        if name in ("byte", "count", "whole", "single", "nullable"):
            assert (
                new_rows[name]
                .dropna()
                .between(minority_rows[name].min(), minority_rows[name].max())
                .all()
            ), name
        else:
            assert new_rows[name].isin(minority_rows[name]).all(), name
    assert (new_rows["whole"].dropna() % 1 == 0).all()


@parametrize_samplers
@pytest.mark.parametrize(
    "index", [[7] * 400, list(range(1400, 1000, -1)), [f"r{i}" for i in range(400)]]
)
def test_the_index_is_unique_and_shared_with_the_labels(sampler, index, falls_data):
    X, y = (part.set_axis(index) for part in falls_data)
    X_resampled, y_resampled = clone(sampler).fit_resample(X, y)
    assert X_resampled.index.is_unique
    assert X_resampled.index.equals(y_resampled.index)
    assert (list(X_resampled.index[:400]) == index) == (index[0] == 1400)


@parametrize_samplers
def test_seed_determines_rows(sampler, falls_data):
    first, repeated, other = (
        clone(sampler).set_params(random_state=seed).fit_resample(*falls_data)[0]
        for seed in (1, 1, 2)
    )
    assert first.equals(repeated)
    assert not first.equals(other)


@pytest.mark.parametrize("sampler", RACOG_SAMPLERS)
def test_numbers_follow_empirical_distribution_within_bins(sampler):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((6000, 1)) < 0.3, 0, rng.lognormal(size=(6000, 1)))
    new_rows = clone(sampler).fit_resample(X, np.arange(6000) < 500)[0][6000:, 0]
    assert len(np.unique(new_rows)) > 0.6 * len(new_rows)
    assert (new_rows == 0).mean() == pytest.approx((X[:500] == 0).mean(), abs=0.03)
    assert np.median(new_rows) == pytest.approx(np.median(X[:500]), rel=0.1)


def test_categorical_features_are_not_interpolated():
    X = np.random.default_rng(0).integers(50, size=(1000, 1)) * 10.0
    X_resampled, _ = RACOG(categorical_features=[0]).fit_resample(X, np.arange(1000) < 200)
    assert set(X_resampled[1000:, 0]) <= set(X[:200, 0])


def test_id_column_has_no_mutual_information(falls_data):
    X, y = falls_data
    sampler = RACOG()
    sampler.fit_resample(X.assign(id=[f"p{i}" for i in range(len(X))]), y)
    assert sampler.trees_["fall"].information[-1] == pytest.approx(0)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("auto", [60, 60, 60]), ("minority", [60, 25, 60]), ({"b": 33, "c": 20}, [60, 33, 20])],
)
def test_multiclass_rows_are_sampled_per_class(strategy, expected):
    y = np.repeat(["a", "b", "c"], [60, 25, 7])
    X_resampled, y_resampled = RACOG(sampling_strategy=strategy).fit_resample(y[:, None], y)
    assert list(np.unique(y_resampled, return_counts=True)[1]) == expected
    assert (X_resampled[:, 0] == y_resampled).all()


def test_single_minority_row_is_copied_by_racog_and_rejected_by_wracog():
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) == 3
    assert (RACOG().fit_resample(X, y)[0][20:] == X[3]).all()
    with pytest.raises(ValueError, match="Class True has too few rows"):
        WRACOG().fit_resample(X, y)


@parametrize_samplers
def test_balanced_input_is_unchanged(sampler, falls_data):
    X_resampled, _ = clone(sampler).fit_resample(falls_data[0], np.arange(400) % 2)
    pd.testing.assert_frame_equal(X_resampled, falls_data[0])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2]], [0, 0], "more than 1 class"),
        ([[1], [2], [3]], [0, 1], "3 rows, but y has 2"),
        ([[1], [2], [3]], ["a", None, "b"], "no label at position 1"),
        ([[1], [2], [3]], ["a", np.nan, "b"], "no label at position 1"),
        ([1, 2, 3], [0, 1, 1], "rows and columns"),
        (np.zeros((3, 5001)), [0, 1, 1], "limit is 5,000"),
        (pd.DataFrame({"tags": [[1], [2], [3]]}), [0, 1, 1], "Column 'tags'"),
    ],
)
def test_invalid_input_raises_with_cause(X, y, message):
    with pytest.raises(ValueError, match=message):
        RACOG().fit_resample(X, y)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    arrays(st.sampled_from(["f8", "f4", "f2", "i8", "u1"]), (30, 3), fill=st.nothing()),
    st.integers(2, 14),
    st.sampled_from(SAMPLERS[1:4]),
)
@example(np.resize([1, -1], (30, 1)) * np.linspace(1e308, 1.7e308, 30)[:, None], 14, SAMPLERS[1])
@pytest.mark.filterwarnings("error", "ignore::racog.NoNewRowsWarning")
def test_arbitrary_numbers_stay_within_minority_range(X, minority_count, sampler):
    X_resampled, _ = clone(sampler).fit_resample(X, np.arange(30) < minority_count)
    assert X_resampled.dtype == X.dtype
    np.testing.assert_array_equal(X_resampled[:30], X)
    new_rows, minority_rows = X_resampled[30:], X[:minority_count]
    is_in_range = (new_rows >= np.fmin.reduce(minority_rows)) & (
        new_rows <= np.fmax.reduce(minority_rows)
    )
    assert (is_in_range | (np.isnan(new_rows) & np.isnan(minority_rows).any(axis=0))).all()


@pytest.mark.parametrize("sampler", [RACOG(method="exact"), WRACOG(max_rounds=2)])
def test_grid_search_over_a_pipeline(sampler, falls_data):
    pipeline = make_pipeline(
        clone(sampler).set_params(random_state=0), TableEncoder(), LogisticRegression()
    )
    step = pipeline.steps[0][0]
    search = GridSearchCV(
        pipeline,
        {f"{step}__n_bins": [3, 6]},
        scoring="balanced_accuracy",
        cv=2,
        error_score="raise",
    )
    search.fit(
        *falls_data, **({"wracog__groups": np.arange(400) // 10} if step == "wracog" else {})
    )
    assert search.best_score_ > 0.7


@pytest.mark.parametrize("method", ["exact", "local"])
def test_memory_stays_near_the_size_of_the_result(method):
    X = np.random.default_rng(0).normal(size=(100_000, 20))
    tracemalloc.start()
    X_resampled, _ = RACOG(method=method).fit_resample(X, np.arange(100_000) < 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X_resampled.nbytes


@pytest.mark.parametrize("dtype", ["uint8", "float32", "bool", "Int64"])
def test_single_dtype_frame_retains_dtype_and_labels(dtype):
    cells = np.random.default_rng(0).integers(200, size=(300, 3))
    X = pd.DataFrame(cells, np.arange(300) * 2, ["a", "b", "a"]).astype(dtype)
    resampled, _ = RACOG(random_state=0).fit_resample(X, np.arange(300) < 60)
    pd.testing.assert_frame_equal(resampled[:300], X)
    assert len(resampled) == 480
