"""Detect one-hot encoded variables, so that their indicator columns are sampled together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_FLAGS = {
    **dict.fromkeys(["1", "1.0", "true", "yes"], True),
    **dict.fromkeys(["0", "0.0", "false", "no"], False),
}
_NAME_PREFIX = re.compile(r".+[_=.:]")
# Disjoint columns are not disjoint by chance if independent ones would overlap in this many rows.
_MIN_EXPECTED_OVERLAP = 5

type _Bitsets = dict[int, int]  # by column index, with a bit set for each true row


class OneHotGroup(NamedTuple):
    """Mutually exclusive indicator `columns`. `codes` has each row's 1-based true column, or 0."""

    columns: list[int]
    codes: NDArray[np.int16]


def find_one_hot_groups(
    columns: Sequence[Any], names: Sequence[Any], n_rows: int
) -> list[OneHotGroup]:
    """Find the groups of binary `columns` of which at most one is true in any row.

    A complete group has exactly one true column in every row, and is found in any column order. A
    group with all-false rows, as from `get_dummies(drop_first=True)`, must share a name prefix or
    be three or more adjacent columns.
    """
    masks = {
        index: mask
        for index, column in enumerate(columns)
        if (mask := _parse_indicator(column)) is not None
    }
    bitsets = {
        index: int.from_bytes(np.packbits(mask).tobytes())
        for index, mask in masks.items()
        if mask.any()
    }
    if len(bitsets) < 2:
        return []
    groups = []

    def add_group(indices: list[int]) -> None:
        codes = np.zeros(n_rows, np.int16)
        for code, index in enumerate(sorted(indices), 1):
            codes[masks[index]] = code
            del bitsets[index]
        groups.append(OneHotGroup(sorted(indices), codes))

    # The searches are ordered from the strongest evidence to the weakest.
    for index in list(bitsets):
        if _is_complete(run := _find_disjoint_run(bitsets, index), bitsets, n_rows):
            add_group(run)
    for family in _group_by_prefix(names):
        members = [index for index in family if index in bitsets]
        is_binary = all(index in masks for index in family)
        if is_binary and len(members) > 1 and _select_disjoint(bitsets, members) == members:
            add_group(members)
    by_frequency = sorted(bitsets, key=lambda index: bitsets[index].bit_count(), reverse=True)
    for start, index in enumerate(by_frequency):
        if index in bitsets:
            members = _select_disjoint(bitsets, filter(bitsets.__contains__, by_frequency[start:]))
            if _is_complete(members, bitsets, n_rows):
                add_group(members)
    for index in list(bitsets):
        run = _find_disjoint_run(bitsets, index)
        # A disjoint pair is common in ordinary data, and one edge of the tree can represent it.
        if (
            len(run) > 2
            and _compute_expected_overlap(run, bitsets, n_rows) >= _MIN_EXPECTED_OVERLAP
        ):
            add_group(run)
    return groups


def _parse_indicator(column: Any) -> NDArray[np.bool_] | None:
    """Return the mask of true rows, or None unless all values are boolean flags or missing."""
    first_value = column[0]
    if str(first_value).lower() not in _FLAGS and pd.isna(first_value) is not True:
        return None  # the fast path for most columns
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        is_true: NDArray[np.bool_] = column == 1
        return is_true if (is_true | (column == 0) | np.isnan(column)).all() else None
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # unhashable values, which `Table.encode_column` reports
        return None
    flags = [_FLAGS.get(str(value).lower()) for value in values]
    # The appended False is selected by code -1, which marks a missing value.
    return None if None in flags else np.array([*flags, False])[codes]


def _group_by_prefix(names: Sequence[Any]) -> Iterable[list[int]]:
    indices_by_prefix = defaultdict(list)
    for index, name in enumerate(names):
        if prefix := _NAME_PREFIX.match(str(name)):
            indices_by_prefix[prefix[0]].append(index)
    return indices_by_prefix.values()


def _find_disjoint_run(bitsets: _Bitsets, start: int) -> list[int]:
    """Return the longest run of adjacent, pairwise disjoint columns from index `start`."""
    union, stop = 0, start
    while stop in bitsets and not union & bitsets[stop]:
        union |= bitsets[stop]
        stop += 1
    return list(range(start, stop))


def _select_disjoint(bitsets: _Bitsets, candidates: Iterable[int]) -> list[int]:
    """Greedily select pairwise disjoint columns, in the order of `candidates`."""
    union, indices = 0, []
    for index in candidates:
        if not union & bitsets[index]:
            union |= bitsets[index]
            indices.append(index)
    return indices


def _is_complete(indices: list[int], bitsets: _Bitsets, n_rows: int) -> bool:
    """Return whether two or more disjoint columns cover every row."""
    return len(indices) > 1 and sum(bitsets[index].bit_count() for index in indices) == n_rows


def _compute_expected_overlap(indices: list[int], bitsets: _Bitsets, n_rows: int) -> float:
    """Return the expected number of pairwise overlaps if the columns were independent."""
    counts = [bitsets[index].bit_count() for index in indices]
    return (sum(counts) ** 2 - sum(count**2 for count in counts)) / (2 * n_rows)
