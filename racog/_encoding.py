"""Encode a mixed-type table as floats, for estimators that accept only numeric input."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from racog._table import Array, Table, convert_to_floats, read_table

_MAX_INDICATORS_PER_COLUMN = 64
_MAX_MAGNITUDE = 1e30  # larger numbers count as missing, like infinity: float32 would overflow


class MatrixEncoder:
    """One-hot encodes categories, and scales numbers with mean imputation and missing indicators.

    The input has the shape (columns, rows), and holds values, category codes, or NaN if missing.
    Output feature i derives from input column `source_columns[i]`.
    """

    def __init__(self, matrix: Array, is_ordered: Array, scaling: str = "standard") -> None:
        self._numeric_columns = np.flatnonzero(is_ordered)
        self._category_columns = np.flatnonzero(~is_ordered)
        self._bounds = (0, 1) if scaling == "range" else (-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        values = matrix[self._numeric_columns]
        is_present = np.abs(values) < _MAX_MAGNITUDE
        n_present = np.maximum(is_present.sum(axis=1, keepdims=True), 1)
        self._mean = values.sum(axis=1, keepdims=True, where=is_present) / n_present
        values = np.where(is_present, values, self._mean)
        if scaling == "standard":
            self._offset, scale = self._mean, values.std(axis=1, keepdims=True)
        else:
            self._offset = values.min(axis=1, keepdims=True)
            scale = np.ptp(values, axis=1, keepdims=True)
        self._scale = np.where(scale > 0, scale, 1)
        self._incomplete_indices = np.flatnonzero(~is_present.all(axis=1))
        indicators = [
            (column, code)
            for column in self._category_columns
            for code in _find_frequent_codes(matrix[column])
        ]
        indicator_columns, codes = np.array(indicators, np.intp).reshape(-1, 2).T
        self._indicator_indices = self._category_columns.searchsorted(indicator_columns)
        self._indicator_codes = codes.astype(np.int32)[:, None]
        incomplete_columns = self._numeric_columns[self._incomplete_indices]
        self.source_columns = np.concatenate(
            [self._numeric_columns, incomplete_columns, indicator_columns]
        )

    def get_feature_names(self, names: Any, categories: Any) -> list[str]:
        """Name the output features, given each input column's name and its categories by code."""
        indicator_columns = self._category_columns[self._indicator_indices]
        indicators = zip(indicator_columns, self._indicator_codes[:, 0], strict=True)
        return [
            *(names[column] for column in self._numeric_columns),
            *(
                f"{names[column]}_missing"
                for column in self._numeric_columns[self._incomplete_indices]
            ),
            *(f"{names[column]}_{categories[column][code]}" for column, code in indicators),
        ] or ["constant"]

    def transform(self, matrix: Array) -> Array:
        """Return float32 features with the shape (rows, features)."""
        if not len(self.source_columns):  # only id columns, but a classifier needs one feature
            return np.zeros((matrix.shape[1], 1), np.float32)
        values = matrix[self._numeric_columns]
        is_missing = ~(np.abs(values) < _MAX_MAGNITUDE)
        np.copyto(values, self._mean, where=is_missing)
        values -= self._offset
        values /= self._scale
        values.clip(*self._bounds, out=values)
        codes = np.fmax(matrix[self._category_columns], -1).astype(np.int32)
        indicators = codes[self._indicator_indices] == self._indicator_codes
        parts = [values, is_missing[self._incomplete_indices], indicators]
        return np.concatenate(parts, dtype=np.float32).T


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A pipeline step that encodes any table that the samplers accept as floats.

    Each column's 64 most frequent categories are one-hot encoded; ids and unseen values get no
    indicator. Numbers are scaled to unit variance, or to [0, 1] with `scaling="range"`.
    """

    def __init__(self, categorical_features: Any = None, scaling: str = "standard") -> None:
        self.categorical_features = categorical_features
        self.scaling = scaling

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's categories, or its mean and scale."""
        table = read_table(X, self.categorical_features)
        self.n_features_in_ = len(table.names)
        self.names_ = table.names if table.is_frame else None
        self.categories_ = [
            None if is_ordered else pd.Index(pd.factorize(column)[1], dtype=object)
            for column, is_ordered in zip(table.columns, table.is_ordered, strict=True)
        ]
        self.encoder_ = MatrixEncoder(self._build_matrix(table), table.is_ordered, self.scaling)
        return self

    def transform(self, X: Any) -> Array:
        """Return `X` as float32 features with no missing values."""
        table = read_table(X)
        if len(table.names) != self.n_features_in_:
            raise ValueError(f"X has {len(table.names)} columns, not {self.n_features_in_}.")
        if table.is_frame and self.names_ not in (None, table.names):
            raise ValueError(f"X must have the columns it was fitted on, in order: {self.names_}.")
        return np.ascontiguousarray(self.encoder_.transform(self._build_matrix(table)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as `age`, `age_missing` and `town_Leeds`, one for each output."""
        check_is_fitted(self)
        fitted_names = None if self.names_ is None else list(map(str, self.names_))
        names = fitted_names or [f"x{index}" for index in range(self.n_features_in_)]
        if input_features is not None:
            names = list(map(str, input_features))
            if len(names) != self.n_features_in_ or fitted_names not in (None, names):
                raise ValueError(
                    f"input_features must name the {self.n_features_in_} fitted columns, in order."
                )
        return np.array(self.encoder_.get_feature_names(names, self.categories_), dtype=object)

    def _build_matrix(self, table: Table) -> Array:
        matrix = np.empty((len(table.columns), table.n_rows))
        for index, categories in enumerate(self.categories_):
            if categories is None:
                matrix[index] = convert_to_floats(table.columns[index])
            else:
                codes, uniques = pd.factorize(table.columns[index])
                fitted_codes = categories.get_indexer(pd.Index(uniques, dtype=object))
                # The appended NaN is selected by code -1, which marks a missing value.
                lookup = np.append(np.where(fitted_codes < 0, np.nan, fitted_codes), np.nan)
                matrix[index] = lookup[codes]
        return matrix


def _find_frequent_codes(codes: Array) -> Array:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    top_codes = np.argsort(-counts, kind="stable")[:_MAX_INDICATORS_PER_COLUMN]
    return np.sort(top_codes[counts[top_codes] > 1])
