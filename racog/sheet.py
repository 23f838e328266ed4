"""Find the header and the data rows in a delimited text file. Every cell remains a string."""

import bz2
import csv
import gzip
import io
import lzma
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from racog.decoding import EncodingError, decode_bytes

MAX_BYTES = 256 * 2**20
MAX_CELLS = 20_000_000
SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 100
_HEADER_SEARCH_CHARACTERS = 2**22
_MIN_RELATIVE_HEADER_SCORE = 0.7
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_READ_ERRORS = (OSError, EOFError, ValueError, RuntimeError, BadZipFile, zlib.error, lzma.LZMAError)


class _SkipReason(StrEnum):
    ABOVE_HEADER = "above the header"
    EMPTY = "empty"
    REPEATED_HEADER = "repeated header"


class Header(NamedTuple):
    """A header row. `line_number` is that of its last line, since a quoted cell may span lines."""

    line_number: int
    separator: str
    cells: list[str]


def find_header(
    text: str, is_header: Callable[[list[str]], bool], separators: str = SEPARATORS
) -> Header | None:
    """Return the row near the start of `text` whose cells satisfy `is_header`, or None."""
    candidates = []
    for separator in separators:
        reader, rows = _create_reader(text[:_HEADER_SEARCH_CHARACTERS], separator), list[Header]()
        with suppress(csv.Error):  # the full parse reports it, with the line number
            for cells in islice(reader, HEADER_SEARCH_ROWS):
                rows.append(Header(reader.line_num, separator, cells))
        width_counts = Counter(len(row.cells) for row in rows)
        for row in rows:
            n_filled = sum(bool(cell.strip()) for cell in row.cells)
            if n_filled > 1 and is_header(row.cells):
                # A title may name columns too, but has fewer cells, or an unusual number of them.
                candidates.append((width_counts[len(row.cells)] * n_filled, row))
    min_score = _MIN_RELATIVE_HEADER_SCORE * max((score for score, _ in candidates), default=0)
    # Prefer the earliest, because a data row may contain a column's name as a value.
    return min((row for score, row in candidates if score > min_score), default=None)


def split_line(line: str, separator: str) -> list[str]:
    """Split `line` into stripped cells. An unbalanced quote cannot affect any other line."""
    cells = next(_create_reader(line, separator)) if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells]


def format_truncated_list(items: Sequence[object], max_count: int) -> str:
    """Join the first `max_count` of `items`, and count the rest: "a, b and 3 more"."""
    text = ", ".join(map(str, items[:max_count]))
    return f"{text} and {len(items) - max_count:,} more" if len(items) > max_count else text


def _create_reader(text: str, separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


@dataclass(frozen=True)
class Sheet:
    """A file's header and cells, each row's line number, and warnings about skipped content."""

    source: str
    separator: str
    header: list[str]
    cells: NDArray[Any]
    line_numbers: list[int]
    warnings: list[str]

    def find_column(self, name: str) -> int:
        """Return the index of column `name`, preferring an exact match to a normalized one."""
        key = _normalize_name(name)
        exact = [index for index, title in enumerate(self.header) if title == name]
        matches = exact or [
            index for index, title in enumerate(self.header) if _normalize_name(title) == key
        ]
        if len(matches) > 1:
            raise ValueError(f"{self.source}: {len(matches)} columns are called {name!r}.")
        if not matches:
            raise _create_missing_column_error(self.source, name, self.header)
        return matches[0]


def read_sheet(path: str, required_column: str) -> Sheet:
    """Read `path`, or standard input for `-`. The header is the row with `required_column`."""
    source = "standard input" if path == "-" else path
    text, key = _read_text(path, source), _normalize_name(required_column)
    header = find_header(text, lambda cells: key in map(_normalize_name, cells))
    if header is None:
        probable_header = find_header(text, any)
        names = probable_header.cells if probable_header else text.split()[:1]
        raise _create_missing_column_error(source, required_column, names)
    rows, line_numbers, warnings = _parse_rows(source, text, header)
    cells = np.array(rows, dtype=object)
    columns = [
        index
        for index, name in enumerate(header.cells)
        if name.strip() or any(map(str.strip, cells[:, index]))
    ]
    if len(columns) < len(header.cells):
        warnings.append(f"Skipped {len(header.cells) - len(columns)} empty, unnamed column(s).")
    names = [header.cells[index] for index in columns]
    return Sheet(source, header.separator, names, cells[:, columns], line_numbers, warnings)


def _parse_rows(
    source: str, text: str, header: Header
) -> tuple[list[list[str]], list[int], list[str]]:
    """Return the data rows at the header's width, their line numbers, and warnings."""
    header_line, separator, names = header
    reader = _create_reader(text, separator, strict=True)
    rows: list[list[str]] = []
    line_numbers, last_line = [], 0
    skipped_lines: dict[_SkipReason, list[int]] = {reason: [] for reason in _SkipReason}
    min_width = width = len(names)
    while min_width and not names[min_width - 1].strip():
        min_width -= 1
    try:
        for row in reader:
            first_line, last_line = last_line + 1, reader.line_num
            if last_line < header_line:
                skipped_lines[_SkipReason.ABOVE_HEADER].append(first_line)
            elif not any(map(str.strip, row)):
                skipped_lines[_SkipReason.EMPTY].append(first_line)
            elif row == names:
                if last_line > header_line:
                    skipped_lines[_SkipReason.REPEATED_HEADER].append(first_line)
            elif len(row) < min_width or any(map(str.strip, row[width:])):
                raise ValueError(
                    f"{source}, line {first_line}: {len(row)} cells, "
                    f"but the header has {min_width}."
                )
            elif len(rows) * width >= MAX_CELLS:
                raise ValueError(f"{source} has more than {MAX_CELLS:,} cells, the limit.")
            else:
                rows.append(row if len(row) == width else (row + [""] * width)[:width])
                line_numbers.append(first_line)
    except csv.Error as error:
        message = f"{source}, line {last_line + 1}: {error}. Check for an unclosed quote."
        raise ValueError(message) from error
    if not rows:
        raise ValueError(f"{source} has a header but no rows.")
    warnings = []
    for reason, lines in skipped_lines.items():
        if lines:
            noun = "line" if len(lines) == 1 else "lines"
            warnings.append(f"Skipped {noun} {format_truncated_list(lines, 5)} ({reason}).")
    return rows, line_numbers, warnings


def _open_zip(path: str, mode: str) -> IO[bytes]:
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"the archive has {len(names)} files; expected one table")
        return archive.open(names[0])


_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def _read_text(path: str, source: str) -> str:
    opener = _OPENERS.get(Path(path).suffix.lower(), open)
    try:
        with sys.stdin.buffer if path == "-" else opener(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it has more than {MAX_BYTES >> 20} MB of text, the limit.")
        if data.startswith(_WORKBOOK_SIGNATURES):
            raise ValueError("it is a workbook; save the table as CSV.")
        return decode_bytes(data)
    except EncodingError as error:
        raise ValueError(f"{source}, line {error.line_number}: {error}.") from error
    except _READ_ERRORS as error:
        raise ValueError(f"Cannot read {source}: {error}") from error


def _create_missing_column_error(source: str, name: str, header: list[str]) -> ValueError:
    if not header:
        return ValueError(f"{source} is empty.")
    names = ", ".join(repr(cell[:40]) for cell in header[:50])
    return ValueError(
        f"{source} has no column {name!r} in a header of two or more columns. "
        f"Its header appears to be: {names}."
    )


def _normalize_name(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()
