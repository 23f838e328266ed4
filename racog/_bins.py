"""Discretize one class's rows into a few states per column, and convert states back to values.

Each column's rows are sorted by state. A synthetic value is a fractional *rank* in that order.
Its integer part selects a real row, the donor. Its fraction selects a value in the donor's
interval, which extends halfway to the neighbouring values. Synthetic values therefore follow the
empirical distribution inside a bin, and stay in its range. Categories, dates and point masses
have intervals of zero width, so they are copied.

A one-hot group is one variable. Its columns share their ranks, so they are copied from one donor.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from racog._table import Array, Column, Table

MAX_STATES = 32
_MAX_DECIMALS = 6
_POINT_MASS_FRACTION = 0.05  # a value in more than this fraction of the rows is not interpolated


class _NumberFormat(NamedTuple):
    """The precision and range of an interpolated column. `decimals=None` disables rounding."""

    decimals: int | None
    minimum: float
    maximum: float


class Bins:
    """The discretization of `rows` of `table`.

    `states` has the shape (variables, rows). `donor_rows` has the shape (columns, rows), and is in
    rank order. A variable is a column, or a one-hot group, which its first column represents.
    """

    def __init__(self, table: Table, rows: Array, n_bins: int, binning: str) -> None:
        self._table = table
        shape = (len(table.columns), len(rows))
        self._interval_starts = np.empty(shape)
        self._interval_widths = np.zeros(shape)
        self.interpolated_columns: dict[int, _NumberFormat] = {}
        groups = {column: group for group in table.one_hot_groups for column in group.columns}
        first_columns = [
            groups[column].columns[0] if column in groups else column
            for column in range(len(table.columns))
        ]
        variable_columns = sorted(set(first_columns))
        self._variable_by_column = np.searchsorted(variable_columns, first_columns)
        self.variable_names = [
            _format_group_name([table.names[member] for member in groups[column].columns])
            if column in groups
            else table.names[column]
            for column in variable_columns
        ]
        self.states = np.empty((len(variable_columns), len(rows)), np.uint8)
        order = np.empty(self.states.shape, np.intp)
        for variable, column in enumerate(variable_columns):
            group = groups.get(column)
            values = group.codes[rows] if group else table.encode_column(column, rows)
            if table.is_ordered[column] and not group:
                order[variable] = np.argsort(values, kind="stable")
                self._interval_starts[column] = values[order[variable]]
                self.states[variable, order[variable]] = self._assign_bins(column, n_bins, binning)
            else:
                self.states[variable] = _assign_category_states(values)
                order[variable] = np.argsort(self.states[variable], kind="stable")
        self.donor_rows = self._expand_to_columns(rows[order])
        self.state_counts = self.states.max(axis=1).astype(np.intp) + 1
        self._state_sizes = np.array(
            [np.bincount(states, minlength=self.state_counts.max()) for states in self.states]
        )
        self._first_ranks = self._state_sizes.cumsum(axis=1) - self._state_sizes

    def _expand_to_columns(self, by_variable: Array) -> Array:
        return by_variable[self._variable_by_column] if self._table.one_hot_groups else by_variable

    def _assign_bins(self, column: int, n_bins: int, binning: str) -> Array:
        """Return the state of each sorted value. Missing values sort last, and share a state."""
        values = self._interval_starts[column]
        present = values[: np.count_nonzero(~np.isnan(values))]
        starts_state = np.ones(len(values), bool)
        starts_state[1:] = values[1:] != values[:-1]
        starts_state[len(present) + 1 :] = False
        distinct_ranks = np.flatnonzero(starts_state[: len(present)])
        if len(distinct_ranks) > n_bins:
            frequencies = np.diff(distinct_ranks, append=len(present))
            bins: Array
            if binning == "quantile":
                bins = (distinct_ranks + frequencies / 2) * n_bins // len(present)
            else:
                # Dividing by 4 prevents `high - low` from overflowing.
                low, high = present[np.isfinite(present)][[0, -1]] / 4
                inner_edges = np.linspace(low, high, n_bins + 1)[1:-1]
                bins = np.digitize(present[distinct_ranks] / 4, inner_edges)
            starts_state[distinct_ranks[1:]] = bins[1:] != bins[:-1]
            if len(distinct_ranks) > min(MAX_STATES, len(present) / 2):
                self._enable_interpolation(column, present, np.repeat(frequencies, frequencies))
        states: Array = starts_state.cumsum() - 1
        return states

    def _enable_interpolation(self, column: int, values: Array, frequencies: Array) -> None:
        """Widen the intervals of the sorted `values`, if `column` has a numeric dtype."""
        source = self._table.columns[column]
        has_float_objects = (
            source.dtype == object and pd.api.types.infer_dtype(source) == "floating"
        )
        if not (source.dtype.kind in "iuf" or has_float_objects) or np.abs(values).max() >= 2**53:
            return  # dates, other objects, infinities, and integers that a float cannot represent
        number_format = _NumberFormat(_count_decimals(values), values[0], values[-1])
        self.interpolated_columns[column] = number_format
        half_gaps = np.diff(values) / 2
        is_continuous = frequencies <= max(2, _POINT_MASS_FRACTION * len(values))
        half_gaps *= is_continuous[:-1] & is_continuous[1:]
        below, above = np.append(0, half_gaps), np.append(half_gaps, 0)
        self._interval_starts[column, : len(values)] -= below
        self._interval_widths[column, : len(values)] = below + above

    def sample_ranks(self, states: Array, rng: np.random.Generator) -> Array:
        """Sample a uniform rank within each of `states`. The result has a row per column."""
        variables = np.arange(len(states))[:, None]
        return self._expand_to_columns(self._sample_variable_ranks(variables, states, rng))

    def sample_columns(self, states: Array, rng: np.random.Generator) -> Iterator[Column]:
        """Yield each column's values for `states`, one at a time to limit the peak memory."""
        variables = self._variable_by_column.tolist()
        last_columns = {variable: column for column, variable in enumerate(variables)}
        ranks: dict[int, Array] = {}
        for column, variable in enumerate(variables):
            if variable not in ranks:
                ranks[variable] = self._sample_variable_ranks(variable, states[variable], rng)
            yield self.decode_ranks(column, ranks[variable])
            if column == last_columns[variable]:
                del ranks[variable]

    def _sample_variable_ranks(
        self, variables: int | Array, states: Array, rng: np.random.Generator
    ) -> Array:
        flat_indices = states + np.multiply(variables, self._state_sizes.shape[1], dtype=np.intp)
        ranks: Array = rng.random(states.shape, np.float32) * self._state_sizes.take(flat_indices)
        ranks += self._first_ranks.take(flat_indices)
        return ranks

    def compute_numbers(self, column: int, ranks: Array) -> Array:
        """Interpolate the floats at `ranks` of one of the `interpolated_columns`."""
        indices = ranks.astype(np.intp)
        values: Array = self._interval_widths[column].take(indices) * (ranks - indices)
        values += self._interval_starts[column].take(indices)
        decimals, minimum, maximum = self.interpolated_columns[column]
        if decimals is not None:
            values.round(decimals, out=values)
        return values.clip(minimum, maximum, out=values)

    def decode_ranks(self, column: int, ranks: Array) -> Column:
        """Return the values at `ranks` of `column`, in that column's dtype."""
        donor_rows = self.donor_rows[column].take(ranks.astype(np.intp))
        if column in self.interpolated_columns:
            numbers = self.compute_numbers(column, ranks)
            return self._table.convert_numbers(column, numbers, donor_rows)
        return self._table.copy_values(column, donor_rows)


def _format_group_name(names: list[Any]) -> str:
    """Name a one-hot group `ward_*` if its columns share a prefix, or else `north|south`."""
    texts = [str(name) for name in names]
    prefix, separator, _ = texts[0].rpartition("_")
    if separator and all(text.startswith(f"{prefix}_") for text in texts):
        return f"{prefix}_*"
    return "|".join(texts)


def _assign_category_states(codes: Array) -> Array:
    """Assign one state per category, but pool the rare categories of a high-cardinality column.

    A column of ids thus has one state. Otherwise it would appear to predict every other column.
    """
    codes = np.fmax(codes + 1, 0).astype(np.intp)
    counts = np.bincount(codes)
    has_state = counts > 0
    if has_state.sum() > min(MAX_STATES, max(len(codes) / 2, 3)):
        has_state &= counts > 1
        has_state[np.argsort(-counts, kind="stable")[MAX_STATES - 1 :]] = False
    states: Array = np.where(has_state, has_state.cumsum() - 1, has_state.sum())[codes]
    return states


def _count_decimals(values: Array) -> int | None:
    """Return the number of decimals in `values`, or None if it exceeds `_MAX_DECIMALS`."""
    for decimals in range(_MAX_DECIMALS + 1):
        rounded = values.round(decimals)
        if ((rounded == values) | (rounded.astype(np.float32) == values)).all():
            return decimals
    return None
