"""Parse and format spreadsheet numbers: decimal marks, digit grouping, currency and % signs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from unicodedata import normalize

import numpy as np

from racog._table import Array

MISSING_MARKERS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--"})
_DELETE_FLOAT_CHARACTERS = {mark: str.maketrans("", "", f"0123456789eE+-\0{mark}") for mark in ".,"}
_LEADING_ZERO = re.compile("\0[+-]?0[0-9]")
_UNIT = re.compile(r"^([+-]?)[$€£¥] ?| ?[$€£¥%]$")


def _compile_number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    # A leading zero, as in 007, indicates an identifier and not a quantity.
    integer = rf"0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group_mark} ']\d{{3}})+"
    mantissa = rf"(?:{integer})(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+"
    return re.compile(rf"[+-]?(?:(?:{mantissa})(?:e[+-]?\d+)?|inf)", re.ASCII | re.IGNORECASE)


_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_TO_PYTHON_SYNTAX = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def parse_number(text: str, decimal_mark: str) -> float | None:
    """Parse `text` with `decimal_mark`. Return None if it is not a number."""
    if not _PATTERNS[decimal_mark].fullmatch(text):
        text = _UNIT.sub(r"\1", normalize("NFKC", text).replace("\N{MINUS SIGN}", "-"))
        if not _PATTERNS[decimal_mark].fullmatch(text):
            return None
    return float(text.translate(_TO_PYTHON_SYNTAX[decimal_mark]))


def parse_numbers(texts: list[str], decimal_mark: str) -> Array | None:
    """Parse all `texts` with `decimal_mark`. Return None if any is not a number."""
    joined = "\0" + "\0".join(texts)
    has_other_characters = joined.translate(_DELETE_FLOAT_CHARACTERS[decimal_mark])
    if not has_other_characters and not _LEADING_ZERO.search(joined):
        with suppress(ValueError):  # the fast path, which most columns take
            if decimal_mark == ".":
                return np.array(texts, float)
            return np.array([text.replace(",", ".") for text in texts], float)
    numbers = []
    for text in texts:
        if (number := parse_number(text, decimal_mark)) is None:
            return None
        numbers.append(number)
    return np.array(numbers, float)


def format_numbers(values: Iterable[float], decimal_mark: str, example: str) -> list[str]:
    """Format `values` with `decimal_mark`, and with the currency or % sign of `example`."""
    prefix = suffix = ""
    if unit := _UNIT.search(example):
        if unit.start() == 0:
            prefix = unit[0].lstrip("+-")
        else:
            suffix = unit[0]
    return [
        prefix + repr(value).removesuffix(".0").replace(".", decimal_mark) + suffix
        for value in values
    ]
