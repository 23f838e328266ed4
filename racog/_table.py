"""Column access to the caller's table, and construction of results in that table's own type."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, override

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from racog._one_hot import OneHotGroup, find_one_hot_groups

type Array = NDArray[Any]
type Column = Any  # a one-dimensional numpy array or a pandas extension array

MAX_COLUMNS = 5_000  # fitting the tree is quadratic in the number of columns
_NUMERIC_OBJECT_TYPES = {"floating", "integer", "mixed-integer-float", "decimal"}


def read_table(X: Any, categorical_features: Iterable[Any] | None = None) -> Table:
    """Wrap any supported `X` in a `Table`."""
    if isinstance(_wrap_with_narwhals(X), nw.DataFrame):
        return _NarwhalsTable(X, categorical_features)
    if hasattr(type(X), "schema"):  # a lazy frame or a record batch, which numpy would misread
        raise ValueError(f"X is a {type(X).__name__}. Convert it to a DataFrame or an Arrow Table.")
    return Table(X, categorical_features)


class Table:
    """The columns of a pandas DataFrame, array, sparse matrix or list of rows.

    `is_ordered` is true for each column of numbers, dates or durations, and false for categories.
    """

    def __init__(self, X: Any, categorical_features: Iterable[Any] | None = None) -> None:
        self._load_columns(X)
        features = [] if categorical_features is None else list(categorical_features)
        categorical_indices = self._resolve_column_indices(features)
        self.is_ordered = np.array(
            [
                index not in categorical_indices and _is_ordered(column)
                for index, column in enumerate(self.columns)
            ]
        )

    def _load_columns(self, X: Any) -> None:
        self.source = X
        self.is_frame = isinstance(X, pd.DataFrame)
        if not hasattr(X, "shape") or not (self.is_frame or sparse.issparse(X)):
            X = convert_to_array(X)
        self._validate_shape(X.shape)
        self.data = X.toarray() if sparse.issparse(X) else X
        self.names = list(X.columns if self.is_frame else range(X.shape[1]))
        self.columns: list[Column] = (
            [_get_backing_array(series) for _, series in X.items()]
            if self.is_frame
            else list(self.data.T)
        )

    def _validate_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2 or 0 in shape:
            raise ValueError(f"X must be a table with rows and columns; its shape is {shape}.")
        self.n_rows, n_columns = shape
        if n_columns > MAX_COLUMNS:
            raise ValueError(f"X has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")

    def _resolve_column_indices(self, features: list[Any]) -> set[int]:
        """Convert column names, indices or a boolean mask to indices."""
        if features and all(isinstance(flag, bool | np.bool_) for flag in features):
            features = np.flatnonzero(features).tolist()
        indices = set()
        for feature in features:
            if feature in self.names:
                indices.add(self.names.index(feature))
            elif isinstance(feature, int | np.integer) and 0 <= feature < len(self.names):
                indices.add(int(feature))
            else:
                raise ValueError(
                    f"categorical_features has {feature!r}, which is not a column of X."
                )
        return indices

    @cached_property
    def one_hot_groups(self) -> list[OneHotGroup]:
        """The groups of indicator columns that each encode one categorical variable."""
        return find_one_hot_groups(self.columns, self.names, self.n_rows)

    def encode_column(self, index: int, rows: Array | slice = slice(None)) -> Array:
        """Return `rows` of a column as floats: values if ordered, else codes. NaN is missing."""
        column = self.columns[index]
        if isinstance(column, pd.arrays.StringArray):
            column = np.asarray(column)  # the object array factorizes faster than its wrapper
        if self.is_ordered[index]:
            return convert_to_floats(column[rows])
        try:
            codes, _ = pd.factorize(column[rows])
        except TypeError as error:
            raise ValueError(
                f"Column {self.names[index]!r} must hold numbers or categories: {error}."
            ) from error
        float_codes: Array = np.where(codes < 0, np.nan, codes)
        return float_codes

    def copy_values(self, index: int, rows: Array) -> Column:
        """Return the values in `rows` of column `index`."""
        return self.columns[index].take(rows)

    def convert_numbers(self, index: int, values: Array, donor_rows: Array) -> Column:
        """Cast `values`, interpolated around those in `donor_rows`, to the column's dtype."""
        column = self.columns[index]
        if isinstance(column, np.ndarray):
            return values.astype(column.dtype, copy=False)
        return pd.array(values, dtype=column.dtype)

    @cached_property
    def _has_single_numeric_dtype(self) -> bool:
        dtype, *other_dtypes = {column.dtype for column in self.columns}
        return not other_dtypes and isinstance(dtype, np.dtype) and dtype.kind in "biuf"

    def build_native(self, columns: Iterable[Column], n_rows: int, index: Any = None) -> Any:
        """Build a frame or array of `columns`, with the type and column names of `data`."""
        index = pd.RangeIndex(n_rows) if index is None else index
        if not self.is_frame or self._has_single_numeric_dtype:
            # A single-block frame is many times faster to create, slice and concatenate.
            array = np.empty((n_rows, len(self.names)), self.columns[0].dtype, order="F")
            for column_index, column in enumerate(columns):
                array[:, column_index] = column
            if not self.is_frame:
                return array
            return pd.DataFrame(array, index, self.data.columns, copy=False)
        # Without an explicit dtype, pandas would infer strings or dates for an object column.
        typed_columns = (
            pd.Series(column, index, object, copy=False) if column.dtype == object else column
            for column in columns
        )
        frame = pd.DataFrame(dict(enumerate(typed_columns)), index=index, copy=False)
        frame.columns = self.data.columns
        return frame

    def append_rows(self, chunks_by_column: Iterable[Sequence[Column]], n_added: int) -> Any:
        """Return the caller's table with `chunks_by_column` appended to its columns."""
        columns = (
            _concatenate_chunks([column, *chunks])
            for column, chunks in zip(self.columns, chunks_by_column, strict=True)
        )
        index = extend_index(self.data.index, n_added) if self.is_frame else None
        result = self.build_native(columns, self.n_rows + n_added, index)
        if sparse.issparse(self.source):
            return type(self.source)(result)
        return result.tolist() if isinstance(self.source, list) else result


class _NarwhalsTable(Table):
    """A polars or Arrow table, accessed through narwhals so that neither is a dependency.

    The tree is fitted to numpy columns, but new values are taken from the native series. This
    preserves every dtype, and the difference between null and NaN.
    """

    @override
    def _load_columns(self, X: Any) -> None:
        self._frame = nw.from_native(X, eager_only=True)
        self.data, self.is_frame, self.names = X, True, list(self._frame.columns)
        self._validate_shape(self._frame.shape)
        self._series = list(self._frame.iter_columns())
        self.columns = [_convert_series(series) for series in self._series]

    @override
    def copy_values(self, index: int, rows: Array) -> Column:
        return self._series[index][rows]

    @override
    def convert_numbers(self, index: int, values: Array, donor_rows: Array) -> Column:
        is_missing, series = np.isnan(values), self._series[index]
        values = np.where(is_missing, 0, values).astype(self.columns[index].dtype)
        is_present, numbers = (
            nw.Series.from_numpy(series.name, array, backend=series.implementation)
            for array in (~is_missing, values)
        )
        return numbers.cast(series.dtype).zip_with(is_present, series[donor_rows])

    @override
    def build_native(self, columns: Iterable[Column], n_rows: int, index: Any = None) -> Any:
        columns_by_name = {series.name: series.to_native() for series in columns}
        table = nw.from_dict(columns_by_name, backend=self._frame.implementation).to_native()
        # The cast restores an Arrow schema's metadata and nullability.
        return table.cast(self.data.schema) if self._frame.implementation.is_pyarrow() else table

    @override
    def append_rows(self, chunks_by_column: Iterable[Sequence[Column]], n_added: int) -> Any:
        columns = (
            nw.concat([chunk.to_frame() for chunk in (series, *chunks)])[series.name]
            for series, chunks in zip(self._series, chunks_by_column, strict=True)
        )
        return self.build_native(columns, self.n_rows + n_added)


def select_rows(data: Any, rows: Array) -> Any:
    """Return `rows` of an array, or of a frame or series of any supported library."""
    if (wrapped := _wrap_with_narwhals(data)) is not None:
        return wrapped[rows].to_native()
    return data[rows] if isinstance(data, np.ndarray) else data.take(rows)


def concatenate_tables(tables: list[Any]) -> Any:
    """Concatenate the rows of arrays, or of frames of one library."""
    if isinstance(tables[0], np.ndarray):
        return np.concatenate(tables)
    if isinstance(tables[0], pd.DataFrame):
        return pd.concat(tables, ignore_index=True)
    return nw.concat(map(_wrap_with_narwhals, tables)).to_native()


def extend_index(index: pd.Index[Any], n_added: int) -> pd.Index[Any]:
    """Continue a unique integer `index` by `n_added` labels. Replace any other with a range."""
    range_index = pd.RangeIndex(len(index) + n_added, name=index.name)
    is_unique_integer = index.dtype.kind in "iu" and index.is_unique
    if not is_unique_integer or index.equals(range_index[: len(index)]):
        return range_index
    start = int(index.max()) + 1
    return index.append(pd.RangeIndex(start, start + n_added, name=index.name))


def convert_to_floats(column: Column) -> Array:
    """Convert numbers, dates or durations to floats, with NaN for missing values."""
    if column.dtype.kind in "mM":
        times: Any = (pd.DatetimeIndex if column.dtype.kind == "M" else pd.TimedeltaIndex)(column)
        microseconds: Array = np.where(times.isna(), np.nan, times.as_unit("us").asi8)
        return microseconds
    if isinstance(column, np.ndarray) and column.dtype != object:
        return column.astype(float)
    return pd.Series(column, copy=False).to_numpy(float, na_value=np.nan)


def convert_to_array(data: Any) -> Array:
    """Convert `data` to an array, preserving the type of each value in a list."""
    if isinstance(series := _wrap_with_narwhals(data), nw.Series):
        data = _convert_series(series)
    array = np.asarray(data)
    if isinstance(data, list) and array.dtype.kind == "U":
        return np.array(data, dtype=object)  # numpy has coerced a mixed list's numbers to strings
    return array


def _concatenate_chunks(chunks: Sequence[Column]) -> Column:
    if isinstance(chunks[0], np.ndarray):
        return np.concatenate(chunks)
    return type(chunks[0])._concat_same_type(chunks)  # part of pandas' extension array interface


def _wrap_with_narwhals(data: Any) -> Any:
    """Wrap a polars or Arrow table or series. Return None for any other type."""
    if isinstance(data, np.ndarray | pd.DataFrame | pd.Series):
        return None
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _convert_series(series: nw.Series[Any]) -> Column:
    """Convert a polars or Arrow series to a numpy array or a pandas `Categorical`."""
    if series.dtype.is_nested():
        raise ValueError(f"Column {series.name!r} holds lists or structs, not scalars.")
    values = series.to_numpy()
    if series.dtype not in (nw.Categorical, nw.Enum):
        return values
    # Arrow's conversion replaces each null with an arbitrary category.
    codes, categories = pd.factorize(values)
    return pd.Categorical.from_codes(np.where(series.is_null(), -1, codes), pd.Index(categories))


def _get_backing_array(series: pd.Series[Any]) -> Column:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _is_ordered(column: Column) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in _NUMERIC_OBJECT_TYPES
    return column.dtype.kind in "iufmM"
