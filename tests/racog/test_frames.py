"""polars and Arrow tables are resampled like pandas ones, and retain their types."""

import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from racog import RACOG, WRACOG, RACOGBoost, bagged_tomek, compare

ROW_COUNT = 200
IS_MINORITY = np.arange(ROW_COUNT) % 5 == 0
parametrize_samplers = pytest.mark.parametrize(
    "sampler", [RACOG(random_state=0), WRACOG(random_state=0)], ids=["racog", "wracog"]
)
parametrize_libraries = pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"]
)


def build_all_dtypes_frame():
    rng = np.random.default_rng(0)
    integers = rng.integers(100, size=ROW_COUNT).tolist()
    strings = rng.choice(["a", "b", "c"], ROW_COUNT).tolist()
    frame = pl.DataFrame(
        {
            "serial": 2**60 + np.arange(ROW_COUNT),
            "text": strings,
            "category": pl.Series(strings, dtype=pl.Categorical),
            "enum": pl.Series(strings, dtype=pl.Enum(["c", "b", "a", "unused"])),
            "bytes": [word.encode() for word in strings],
            "flag": rng.random(ROW_COUNT) < 0.5,
            "money": [Decimal(i) / 4 for i in integers],
            "day": [date(2020, 1, 1) + timedelta(i) for i in integers],
            "when": [datetime(2020, 1, 1) + timedelta(i) for i in integers],
            "clock": [time(i % 24) for i in integers],
            "wait": [timedelta(seconds=i) for i in integers],
            "nothing": [None] * ROW_COUNT,
            "byte": rng.integers(256, size=ROW_COUNT).astype("uint8"),
            "single": np.where(np.arange(ROW_COUNT) % 7, rng.normal(size=ROW_COUNT), np.nan).astype(
                "float32"
            ),
        }
    ).with_columns(pl.col("when").dt.replace_time_zone("Europe/Paris"))
    return frame.select(pl.when(pl.Series(np.arange(ROW_COUNT) % 3 > 0)).then(pl.all()))


@parametrize_samplers
@pytest.mark.parametrize("convert", [pl.DataFrame, pl.DataFrame.to_arrow], ids=["polars", "arrow"])
def test_all_dtypes_and_nulls_are_preserved(sampler, convert):
    X = convert(build_all_dtypes_frame())
    X_resampled, _ = clone(sampler).fit_resample(X, IS_MINORITY)
    assert (type(X_resampled), X_resampled.schema) == (type(X), X.schema)
    X_resampled, minority_rows = (
        pl.DataFrame(X_resampled),
        build_all_dtypes_frame().filter(IS_MINORITY),
    )
    assert X_resampled[:ROW_COUNT].equals(build_all_dtypes_frame())
    new_rows = X_resampled[ROW_COUNT:]
    for name in new_rows.columns:
        assert new_rows[name].null_count() > 0.1 * len(new_rows), name
        if name in ("byte", "single"):
            assert set(new_rows[name]) - set(minority_rows[name])
            numbers = new_rows[name].drop_nulls().drop_nans()
            assert numbers.is_between(minority_rows[name].min(), minority_rows[name].max()).all()
        else:
            assert set(new_rows[name]) <= set(minority_rows[name]), name
    assert new_rows["single"].is_nan().any()


@parametrize_samplers
@parametrize_libraries
def test_result_equals_pandas_result(sampler, convert, falls_data):
    X, y = falls_data
    options = {"categorical_features": ["age"]}
    expected, labels = clone(sampler).set_params(**options).fit_resample(X, y)
    sampler, target = clone(sampler).set_params(**options), convert(y.to_frame())["outcome"]
    X_resampled, y_resampled = sampler.fit_resample(convert(X), target)
    pd.testing.assert_frame_equal(X_resampled.to_pandas(), expected)
    assert (type(y_resampled), list(y_resampled.to_pandas())) == (type(target), list(labels))
    assert list(sampler.feature_names_in_) == list(X)


def test_arrow_metadata_and_dictionary_columns_are_preserved():
    codes = pa.array(np.arange(ROW_COUNT) * 10).dictionary_encode()
    fields = [pa.field("code", codes.type), pa.field("x", pa.float64(), False, {"unit": "mg"})]
    X = pa.table([codes, np.arange(ROW_COUNT) / 7], schema=pa.schema(fields, {"study": "one"}))
    X_resampled, y_resampled = RACOG(random_state=0).fit_resample(X, pa.array(IS_MINORITY))
    assert X_resampled.schema.equals(X.schema, check_metadata=True)
    assert set(X_resampled["code"][ROW_COUNT:].to_pylist()) <= set(
        np.arange(ROW_COUNT)[IS_MINORITY] * 10
    )
    assert isinstance(y_resampled, pa.BooleanArray)


def test_classifier_receives_polars_frame(falls_data):
    polars_step = FunctionTransformer(lambda frame: frame.with_columns(pl.col("dose").fill_null(0)))
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    sampler = WRACOG(make_pipeline(polars_step, encoder, LogisticRegression()), random_state=0)
    X, y = map(pl.from_pandas, falls_data)
    assert len(sampler.fit_resample(X, y, groups=pl.Series(np.arange(400) // 10))[0]) > 450


@parametrize_libraries
def test_compare_and_ensembles_accept_polars_and_arrow(convert, falls_data):
    X, y = falls_data
    options = {"methods": ["smote", "racog"], "classifiers": "tree", "n_folds": 2}
    assert (
        compare(convert(X), y, **options).folds["auc"].equals(compare(X, y, **options).folds["auc"])
    )
    for create_model in (RACOGBoost, bagged_tomek):
        actual, expected = (
            create_model(n_estimators=2, random_state=0).fit(table, y).predict_proba(table)
            for table in (convert(X), X)
        )
        np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pl.LazyFrame({"x": [1, 2, 3]}), [0, 1, 1], "X is a LazyFrame"),
        (pa.record_batch({"x": [1, 2, 3]}), [0, 1, 1], "X is a RecordBatch"),
        (pl.DataFrame({"tags": [[1], [2], [3]]}), [0, 1, 1], "Column 'tags'"),
        (pl.DataFrame({"x": []}), [], "rows and columns"),
        ([[1], [2], [3]], pl.Series([0, None, 1]), "no label at position 1"),
        ([[1], [2], [3]], pa.chunked_array([["a", "b", None]]).dictionary_encode(), "position 2"),
    ],
)
def test_invalid_input_raises_with_cause(X, y, message):
    with pytest.raises(ValueError, match=message):
        RACOG().fit_resample(X, y)


def test_polars_works_without_pyarrow():
    code = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name == "pyarrow":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import polars as pl
from racog import RACOG
X = pl.DataFrame({"x": range(200), "kind": pl.Series(["a", None] * 100, dtype=pl.Categorical)})
assert RACOG().fit_resample(X, X["x"] < 50)[0].shape == (300, 2)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
