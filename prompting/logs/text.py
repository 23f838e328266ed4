"""Parse a text file into rows: decode it, split its lines, and detect its layout."""

import re
from collections import Counter
from datetime import UTC, tzinfo

import numpy as np

from prompting.errors import PromptingError
from prompting.logs import limits
from prompting.logs.diagnostics import (
    NotALogError,
    ParseDiagnostics,
    UnknownLayoutError,
    create_skip,
    create_warning,
)
from prompting.logs.extra_columns import (
    TableBody,
    apply_extra_columns,
    merge_sensor_spellings,
    split_by_subject,
)
from prompting.logs.formats import casas, home_assistant, intervals, table1
from prompting.logs.header import WHITESPACE, LogHeader, Role, find_log_header, split_cells
from prompting.logs.rows import Cells, Entry, Floats, Rows, is_truncated_state
from prompting.logs.sources import Source, read_stream
from prompting.logs.timestamps import SplitLines, parse_timestamps, split_lines
from racog.decoding import EncodingError, decode_bytes

_DELIMITERS = " \t,;|"
_EMPTY_ROW_CHARACTERS = _DELIMITERS + '"'
_DETECTION_SAMPLE_SIZE = 200  # distinct payloads
# A quoted cell that spans lines, up to the end of its row. It cannot contain a time of day, so an
# unbalanced quote cannot absorb an event.
_MULTILINE_CELL = re.compile(
    r'[,;\t|]"[^"\n]*+(?:\n(?![^"\n]*\d:\d\d)[^"\n]*+){1,20}"(?=[,;\t|\n]).*'
)
# Power failures leave NULs, pasting leaves no-break spaces, and concatenation leaves inner BOMs.
_REPLACEMENTS = {"\r\n": "\n", "\r": "\n", "\0": "", "\xa0": " ", "\u202f": " ", "\ufeff": ""}


def parse_text_file(
    source: Source, zone: tzinfo, day_first: bool | None, diagnostics: ParseDiagnostics
) -> dict[str, Rows]:
    """Return the rows of `source` by subject, which is "" unless a column names several.

    Raise `NotALogError` if the layout is not supported.
    """
    origin = source.origin
    text = _drop_truncated_line(origin, _read_text(source), diagnostics)
    if header := find_log_header(origin, text):
        text = _extract_body(origin, text, header, diagnostics)
    if not re.search(r"\d:\d\d", text):
        raise NotALogError(origin, "no line has a time, a sensor and a value")
    is_home_assistant = header is not None and header.is_home_assistant
    lines = split_lines(text)
    times, has_dates = parse_timestamps(
        origin, lines, UTC if is_home_assistant else zone, day_first
    )
    payloads, codes = lines.payloads
    counts = np.bincount(codes[~np.isnan(times)], minlength=len(payloads)).tolist()
    separator = header.separator if header else _detect_separator(lines, counts)
    first_line_number = header.line_number + 1 if header else 1
    rows = Rows(np.arange(len(codes)) + first_line_number, times, codes, [], has_dates)
    has_content = np.array([bool(payload.strip(_EMPTY_ROW_CHARACTERS)) for payload in payloads])
    rows.select_rows(~np.isnan(lines.times_of_day) | has_content[codes])
    sample = slice(_DETECTION_SAMPLE_SIZE)
    end_times = None
    if (
        header.is_interval
        if header
        else intervals.is_interval_layout(payloads[sample], counts[sample])
    ):
        ends = split_lines("\n".join([*payloads, ""]))
        payloads = [ends.payloads.texts[code] for code in ends.payloads.codes]
        end_times, ends_have_dates = parse_timestamps(origin, ends, zone, day_first)
        if ends_have_dates != has_dates:
            raise UnknownLayoutError(origin, "a start and an end, but not a date with each")

    if header and (is_home_assistant or separator != WHITESPACE or not header.has_table_1_order):
        return _parse_table(origin, header, rows, payloads, counts, end_times, diagnostics)
    if end_times is None:
        rows.entries = _parse_by_position(origin, header, separator, payloads, counts)
        return {"": rows}
    records = [_split_payload(payload, separator) for payload in payloads]
    parsed_intervals = intervals.parse_records(origin, records, counts)
    return {"": intervals.expand_intervals(rows, end_times, parsed_intervals)}


def _read_text(source: Source) -> str:
    """Decode `source`, normalize its line endings and spaces, and enforce the size limits."""
    if {1, 2, 3} <= set(source.read_head()):  # rejects a large binary file without reading it all
        raise NotALogError(source.origin, "not text")
    try:
        text = decode_bytes(read_stream(source.origin, source.stream))
    except EncodingError as error:
        raise NotALogError(source.origin, f"line {error.line_number}: {error}") from None
    for old, new in _REPLACEMENTS.items():
        text = text.replace(old, new)
    if text.count("\n") > limits.MAX_LINES:
        raise PromptingError(f"{source.origin}: over {limits.MAX_LINES:,} lines; split the file")
    start, max_length = 0, limits.MAX_LINE_LENGTH
    while len(text) - start > max_length:
        if (end := text.rfind("\n", start, start + max_length + 1)) < 0:
            line_number = text.count("\n", 0, start) + 1
            reason = f"line {line_number} is over {max_length:,} characters long"
            raise NotALogError(source.origin, reason)
        start = end + 1
    return text


def _drop_truncated_line(origin: str, text: str, diagnostics: ParseDiagnostics) -> str:
    """Return `text` with a final newline, and without its last line if that is truncated."""
    if text.endswith("\n"):
        return text
    complete_text, _, last_line = text.rpartition("\n")
    context, line_number = complete_text[-50_000:], text.count("\n") + 1
    previous_lines = context.split("\n")[-20:]
    lacks_prompt_cell = (
        last_line.strip()
        and not table1.has_prompt_suffix(last_line.rstrip())
        and len(previous_lines) > 3
        and all(table1.has_prompt_suffix(line.rstrip()) for line in previous_lines)
    )
    last_token, tokens = re.split(r"[\s,;]", last_line)[-1], set(re.split(r"[\s,;]", context))
    is_prefix = last_token not in tokens and any(token.startswith(last_token) for token in tokens)
    ends_in_value_column = len(re.split(r"[\s,;]+", last_line)) < 5
    if lacks_prompt_cell or (is_prefix and is_truncated_state(last_token) and ends_in_value_column):
        diagnostics.add_lines(create_skip("cut off"), origin, [line_number])
        return f"{complete_text}\n"
    if (
        is_prefix
        and last_token[-1:].isalpha()
        and last_token.upper() not in ("ON", "OFF", "PROMPT")
    ):
        warning = create_warning("no final newline, so check that it is complete")
        diagnostics.add_lines(warning, origin, [line_number])
    return f"{text}\n"


def _extract_body(origin: str, text: str, header: LogHeader, diagnostics: ParseDiagnostics) -> str:
    """Return the text after `header`, with one row per line and the timestamps first."""
    *preamble, _, body = text.split("\n", header.line_number)
    line_numbers = [
        number for number, line in enumerate(preamble, 1) if line.strip(_EMPTY_ROW_CHARACTERS)
    ]
    diagnostics.add_lines(create_skip("above the header"), origin, line_numbers)
    if '"' in body:
        body = _MULTILINE_CELL.sub(_join_lines, body)
    return header.move_timestamps_first(body)


def _join_lines(match: re.Match[str]) -> str:
    """Join the matched lines, and append empty lines so that later line numbers are unchanged."""
    return match[0].replace("\n", " ") + "\n" * match[0].count("\n")


def _detect_separator(lines: SplitLines, counts: list[int]) -> str:
    """Return the separator that follows the timestamp on most lines of a log with no header."""
    votes = Counter({WHITESPACE: 0})
    # Logs mix tabs with spaces. Tabs alone separate cells if dates have spaces or cells are quoted.
    dates_have_spaces = any(" " in date.strip() for date in lines.dates.texts[:2])
    for payload, count in zip(lines.payloads.texts[:_DETECTION_SAMPLE_SIZE], counts, strict=False):
        character = payload.lstrip(" ")[:1]
        is_tab = character == "\t" and (dates_have_spaces or '\t"' in payload)
        votes[character if is_tab or character in (",", ";", "|") else WHITESPACE] += count
    [(separator, _)] = votes.most_common(1)
    return separator


def _split_payload(payload: str, separator: str) -> Cells:
    if separator == WHITESPACE:
        return tuple(payload.split())
    return tuple(split_cells(payload.rstrip(_DELIMITERS), separator)[1:])


def _parse_table(
    origin: str,
    header: LogHeader,
    rows: Rows,
    payloads: list[str],
    counts: list[int],
    end_times: Floats | None,
    diagnostics: ParseDiagnostics,
) -> dict[str, Rows]:
    """Parse the distinct `payloads` by the column names in `header`, and split them by subject."""
    cells = list(map(header.split_payload, payloads))
    body = TableBody(rows, cells, records=list(map(header.extract_record, cells)), subjects=[])
    merge_sensor_spellings(origin, body, diagnostics)
    apply_extra_columns(origin, header, body, diagnostics)
    subjects = body.subjects
    if end_times is None:
        rows.entries = _parse_records(header, body.records, counts)
    else:
        types, rooms = body.get_column(header.type_index), body.get_column(header.room_index)
        parsed_intervals = [
            intervals.Interval(sensor, value, sensor_type, room)
            for (sensor, value, *_), sensor_type, room in zip(
                body.records, types, rooms, strict=True
            )
        ]
        rows = intervals.expand_intervals(rows, end_times, parsed_intervals)
        subjects = [subject for subject in subjects for _ in range(intervals.ENTRIES_PER_INTERVAL)]
    rows_by_subject = (
        dict(split_by_subject(origin, rows, subjects, diagnostics)) if subjects else {"": rows}
    )
    if header.is_home_assistant:
        for subject_rows in rows_by_subject.values():
            home_assistant.filter_state_changes(subject_rows, is_export=True)
    return rows_by_subject


def _parse_records(header: LogHeader, records: list[Cells], counts: list[int]) -> list[Entry]:
    """Parse the (sensor, value, annotation, prompt) `records` in the syntax of most lines."""
    if header.is_home_assistant:
        return [home_assistant.parse_state(entity, state) for entity, state, _, _ in records]
    casas_records: list[Cells] = [
        (sensor, value, annotation) if annotation else (sensor, value)
        for sensor, value, annotation, _ in records
    ]
    has_table_1_columns = Role.PROMPT in header.indices or Role.STEP in header.indices
    if has_table_1_columns or table1.is_table_1_layout(casas_records, counts):
        return table1.parse_records(records, counts)
    return casas.parse_records(casas_records, counts, allow_locations=False)


def _parse_by_position(
    origin: str, header: LogHeader | None, separator: str, payloads: list[str], counts: list[int]
) -> list[Entry]:
    """Parse the distinct `payloads` in the layout of most lines. `counts` are their frequencies."""
    records = [_split_payload(payload, separator) for payload in payloads]
    if (header and Role.PROMPT in header.indices) or table1.is_table_1_layout(records, counts):
        for code, (payload, tokens) in enumerate(zip(payloads, records, strict=True)):
            cells = _split_payload(payload, "\t") if separator == WHITESPACE else tokens
            has_extra_tabs = separator == WHITESPACE and len(cells) > 4
            is_aligned = table1.is_aligned(cells) and not has_extra_tabs
            records[code] = cells[:4] if is_aligned else table1.assign_cells(tokens)
        return table1.parse_records(records, counts)
    if not header:
        sample = slice(_DETECTION_SAMPLE_SIZE)
        casas.validate_layout(origin, records[sample], counts[sample])
    return casas.parse_records(records, counts)
