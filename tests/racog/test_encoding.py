"""The names of `TableEncoder`'s output features."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from racog import TableEncoder

TABLE = pd.DataFrame(
    {"town": ["York", "Leeds", "York", "Leeds"], "age": [70.5, np.nan, 81.5, 90.5]}
)


def test_feature_names_label_their_columns():
    encoded = TableEncoder().set_output(transform="pandas").fit_transform(TABLE)
    assert list(encoded) == ["age", "age_missing", "town_York", "town_Leeds"]
    assert list(encoded["town_Leeds"]) == [0, 1, 0, 1]
    assert list(encoded["age_missing"]) == [0, 1, 0, 0]


def test_array_columns_are_named_by_index_or_by_input_features():
    encoder = TableEncoder().fit(np.random.default_rng(0).random((5, 2)))
    assert list(encoder.get_feature_names_out()) == ["x0", "x1"]
    assert list(encoder.get_feature_names_out(["a", "b"])) == ["a", "b"]


def test_wrong_input_features_and_an_unfitted_encoder_are_rejected():
    with pytest.raises(NotFittedError):
        TableEncoder().get_feature_names_out()
    with pytest.raises(ValueError, match="input_features"):
        TableEncoder().fit(TABLE).get_feature_names_out(["age", "town"])
