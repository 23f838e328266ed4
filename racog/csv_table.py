"""Infer the column types of a CSV file, and write it back with synthetic rows."""

import csv
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import IO, Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from racog._numbers import MISSING_MARKERS, format_numbers, parse_number, parse_numbers
from racog._table import Array
from racog.sheet import format_truncated_list, read_sheet

MAX_CLASSES = 100
_MAX_TYPO_FRACTION = 0.1  # fewer non-numbers than this in a numeric column are typos
_MAX_ORDINAL_LEVELS = 10
_MAX_EXACT_INTEGER = 2**53


@dataclass
class _TextColumn:
    """A dictionary-encoded column: `codes` gives each row's index in the distinct `texts`.

    `numbers_by_mark` has the parsed `texts` for each decimal mark with which all of them parse.
    It is empty for a categorical column.
    """

    texts: list[str]
    codes: Array
    decimal_mark: str = "."
    numbers_by_mark: dict[str, Array] = field(default_factory=dict)

    @property
    def is_numeric(self) -> bool:
        return bool(self.numbers_by_mark)

    def format_values(self, values: list[Any]) -> list[str]:
        """Format `values` in this column's style, reusing the file's text for those in it."""
        if not self.is_numeric:
            return ["" if pd.isna(value) else value for value in values]
        numbers = self.numbers_by_mark[self.decimal_mark]
        original_texts = dict(zip(numbers.tolist(), self.texts, strict=True))
        missing_marker = self.texts[np.isnan(numbers).argmax()]
        example = self.texts[np.isnan(numbers).argmin()]
        texts = format_numbers(values, self.decimal_mark, example)
        return [
            missing_marker if math.isnan(value) else original_texts.get(value, text)
            for value, text in zip(values, texts, strict=True)
        ]


class CsvTable:
    """A file's features `X`, labels `y` and `groups`, and `warnings` about how it was parsed.

    A numeric column becomes floats, and any other becomes categorical. Raises `ValueError`, with
    the line number, if the file is malformed or ambiguous.
    """

    def __init__(
        self,
        path: str,
        target: str,
        *,
        groups: str | None = None,
        drop: Iterable[str] = (),
        categorical: Iterable[str] = (),
        decimal: str | None = None,
        match_case: bool = False,
    ) -> None:
        self.path = path
        sheet = self._sheet = read_sheet(path, target)
        self.warnings, self._match_case = list(sheet.warnings), match_case
        self._target_index = sheet.find_column(target)
        group_index = None if groups is None else sheet.find_column(groups)
        excluded_indices = {self._target_index, group_index, *map(sheet.find_column, drop)}
        self._features = {
            index: _encode_cells(sheet.cells[:, index])
            for index in range(len(sheet.header))
            if index not in excluded_indices
        }
        if not self._features:
            raise ValueError(f"{sheet.source} has no feature column.")
        self.y = self._read_labels(self._target_index)
        if (n_classes := len(self.y.cat.categories)) > MAX_CLASSES:
            raise ValueError(
                f"{sheet.source}: column {target!r} has {n_classes:,} distinct values, "
                f"but a target must hold classes, {MAX_CLASSES} at most."
            )
        self.groups = None if group_index is None else self._read_labels(group_index)

        categorical_indices = set(map(sheet.find_column, categorical))
        for index in self._features:
            if index not in categorical_indices:
                self._parse_numbers(index, decimal or ".,")
        self._resolve_decimal_marks()
        self.X = pd.DataFrame({index: self._build_feature(index) for index in self._features})
        self.X.columns = pd.Index([sheet.header[index].strip() for index in self._features])
        category_names = [
            sheet.header[index] for index, column in self._features.items() if not column.is_numeric
        ]
        if category_names:
            self.warnings.append(
                f"Read as categories: {format_truncated_list(category_names, 20)}."
            )

    def resolve_label(self, text: str | None) -> str | None:
        """Return the one class that equals `text` apart from letter case, or else `text`."""
        classes = self.y.cat.categories
        matches = [label for label in classes if text and label.casefold() == text.casefold()]
        return matches[0] if len(matches) == 1 else text

    def _format_location(self, index: int, row: Any) -> str:
        sheet = self._sheet
        return f"{sheet.source}, line {sheet.line_numbers[row]}, column {sheet.header[index]!r}"

    def _read_labels(self, index: int) -> pd.Series[Any]:
        column = _encode_cells(self._sheet.cells[:, index])
        labels = pd.Series(self._build_categorical(index, column))
        is_missing = labels.isna() | labels.isin(["?", "#N/A"])
        if is_missing.any():
            raise ValueError(
                f"{self._format_location(index, is_missing.argmax())}: no label "
                f"({is_missing.sum()} such rows in all). Fill it in, or remove the row."
            )
        return labels

    def _build_categorical(self, index: int, column: _TextColumn) -> pd.Categorical[Any]:
        """Convert `column`, merging variant spellings into the first one that occurs."""
        categories: dict[str, str] = {}
        get_key = str if self._match_case else _normalize_spelling
        values = [
            categories.setdefault(get_key(text), text) if text else None for text in column.texts
        ]
        for value, text in zip(values, column.texts, strict=True):
            if text and value != text:
                self.warnings.append(
                    f"In {self._sheet.header[index]!r}, spellings such as {value!r} and "
                    f"{text!r} count as one; --match-case distinguishes them."
                )
                break
        return pd.Categorical(values, categories=list(categories.values()))[column.codes]

    def _parse_numbers(self, index: int, decimal_marks: str) -> None:
        """Fill in the `numbers_by_mark` of column `index`."""
        column = self._features[index]
        is_present = np.array([text.casefold() not in MISSING_MARKERS for text in column.texts])
        texts = list(compress(column.texts, is_present))
        for mark in decimal_marks:
            if (numbers := parse_numbers(texts, mark)) is not None:
                is_inexact = np.abs(numbers).max(initial=0) >= _MAX_EXACT_INTEGER
                if is_inexact and "".join(texts).isdigit():
                    return  # ids that a float cannot represent
                column.numbers_by_mark[mark] = np.full(len(is_present), np.nan)
                column.numbers_by_mark[mark][is_present] = numbers
        if not column.is_numeric:
            self._reject_typos(index, is_present, decimal_marks)

    def _reject_typos(self, index: int, is_present: Array, decimal_marks: str) -> None:
        """Raise `ValueError` if a few invalid cells would make a numeric column categorical."""
        column = self._features[index]
        invalid_masks = (
            is_present & np.array([parse_number(text, mark) is None for text in column.texts])
            for mark in decimal_marks
        )
        is_invalid = min(invalid_masks, key=lambda mask: mask[column.codes].sum())
        are_identifiers = "".join(compress(column.texts, is_invalid)).isdigit()  # such as 007
        is_ordinal = is_present.sum() <= _MAX_ORDINAL_LEVELS  # such as 2, 3, 4, "more"
        n_invalid, n_present = is_invalid[column.codes].sum(), is_present[column.codes].sum()
        if n_invalid < _MAX_TYPO_FRACTION * n_present and not (are_identifiers or is_ordinal):
            row = is_invalid[column.codes].argmax()
            text = column.texts[column.codes[row]]
            raise ValueError(
                f"{self._format_location(index, row)}: {text[:40]!r} is not a number "
                "like the rest. Correct it, or name the column in --categorical."
            )

    def _resolve_decimal_marks(self) -> None:
        """Choose each column's decimal mark. Unambiguous columns decide cases such as 1,234."""
        file_marks = {
            mark
            for column in self._features.values()
            if len(column.numbers_by_mark) == 1
            for mark in column.numbers_by_mark
        }
        for index, column in self._features.items():
            if not (numbers := column.numbers_by_mark):
                continue
            marks = set(numbers) if len(numbers) == 1 else file_marks
            if len(marks) == 1:
                (column.decimal_mark,) = marks
                continue
            is_ambiguous = ~np.isclose(numbers["."], numbers[","], rtol=0, atol=0, equal_nan=True)
            row = is_ambiguous[column.codes].argmax()
            text = column.texts[column.codes[row]]
            # In a comma-separated file, a point is a decimal point.
            if "," in text or ("." in text and self._sheet.separator != ","):
                raise ValueError(
                    f"{self._format_location(index, row)}: {text!r} is ambiguous. "
                    "Name the decimal mark: --decimal . or --decimal ,"
                )

    def _build_feature(self, index: int) -> Any:
        column = self._features[index]
        if column.is_numeric:
            return column.numbers_by_mark[column.decimal_mark][column.codes]
        return self._build_categorical(index, column)

    def format_rows(
        self, X: pd.DataFrame, y: pd.Series[Any], flag_column: str | None = None
    ) -> Array:
        """Format a sampler's output: the header, the file's original cells, then the new rows.

        Excluded columns are empty in the new rows. `flag_column` is added, with 1 in the new rows.
        """
        sheet = self._sheet
        n_original = len(sheet.cells)
        if flag_column is not None and flag_column in sheet.header:
            raise ValueError(f"{sheet.source} already has a column {flag_column!r}.")
        new_rows = np.full((len(X) - n_original, len(sheet.header)), "", dtype=object)
        new_rows[:, self._target_index] = y.iloc[n_original:]
        for feature_index, (index, column) in enumerate(self._features.items()):
            codes, values = pd.factorize(X.iloc[n_original:, feature_index], use_na_sentinel=False)
            new_rows[:, index] = np.array(column.format_values(values.tolist()), object)[codes]
        rows = np.vstack([np.array(sheet.header, object), sheet.cells, new_rows])
        if flag_column is None:
            return rows
        flags = [flag_column] + ["0"] * n_original + ["1"] * len(new_rows)
        return np.column_stack([rows, np.array(flags, object)])

    def write_rows(self, rows: Array, file: IO[str]) -> None:
        """Write `rows` to `file`, with the input file's separator."""
        writer = csv.writer(file, delimiter=self._sheet.separator, lineterminator="\n")
        writer.writerows(row.tolist() for row in rows)


def _normalize_spelling(text: str) -> str:
    """Normalize letter case, whitespace and Unicode form, and remove a final full stop."""
    return " ".join(normalize("NFKC", text).casefold().split()).removesuffix(".")


def _encode_cells(cells: Array) -> _TextColumn:
    codes, texts = pd.factorize(cells)
    return _TextColumn([text.strip() for text in texts], codes)
