"""Split each line into its timestamp and payload, and convert the timestamps to Unix seconds."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from itertools import count
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd  # the daemon imports this module to write logs

from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.logs.rows import Floats, Integers

PLACEHOLDER_DATE = date(2001, 1, 8)
"""The date of a log that has none. No time zone has a clock change near it."""
MAX_TIMESTAMP = 7e9

_DELIMITER = r'[ \t,;|"]'
# Matches every line. The groups are date, time of day, AM/PM or offset, and payload. All but the
# payload are optional.
_LINE_PATTERN = re.compile(
    # The last alternative also matches an ISO date, but the first is faster.
    rf'(?:{_DELIMITER}*+(?:(\d{{4}}-\d\d-\d\d(?=T\d\d:)|[^\s:,;|"]++|[^:\n]{{1,40}}?)'
    # A spreadsheet may append midnight to a date cell.
    rf"(?:[ T]0?0:00(?::00)?(?={_DELIMITER}++\d\d?:\d\d))?(?:{_DELIMITER}++|(?<=\d)T))??"
    r'(\d\d?:\d\d(?::\d\d(?:\.\d*+|,\d++(?=[\s;|"]))?)?)'
    r"((?:[ \t]*+[AaPp]\.?[Mm]\.?(?!\w))?(?: ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)(?![\w.]))?)"
    r'"?(?=[\s,;|]))?(.*+)\n',
    re.ASCII,
)
_DATE_GROUP, _TIME_GROUP, _SUFFIX_GROUP, _PAYLOAD_GROUP = range(1, 5)
_SUFFIX_PATTERN = re.compile(r"\s*(?:([AP])\.?M\.?)? ?(Z|UTC|([+-])(\d\d):?(\d\d)?)?")
_BLOCK_CHARACTERS = 2**19

# The formats apply to a date's numbers and month name, joined by spaces.
_DATE_TOKEN = re.compile(r"\d+|(?<![A-Z])(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)")
_ISO_FORMAT, _DAY_FIRST, _MONTH_FIRST = "%Y %m %d", "%d %m", "%m %d"
_SERIAL_FORMAT = "serial"  # a spreadsheet's count of days
_SERIAL_DAY_OF_EPOCH = 25_569
_DATE_FORMATS = [_ISO_FORMAT, "%Y%m%d", "%Y %b %d", _SERIAL_FORMAT] + [
    f"{prefix} {year}"
    for prefix in (_DAY_FIRST, _MONTH_FIRST, "%d %b", "%b %d")
    for year in ("%Y", "%y")
]
_MAX_OTHER_FORMAT_FRACTION = 0.01


class EncodedColumn(NamedTuple):
    """A dictionary-encoded column: `codes` gives each line's index in the distinct `texts`."""

    texts: list[str]
    codes: Integers


@dataclass
class SplitLines:
    """The parts of a text's lines. `times_of_day` is in seconds, and NaN if a line has none."""

    dates: EncodedColumn
    times_of_day: Floats
    suffixes: EncodedColumn
    payloads: EncodedColumn


def split_lines(text: str) -> SplitLines:
    """Split `text`, which must end in a newline. It works in blocks, to bound the memory use."""
    dictionaries: dict[int, dict[str, int]] = {
        group: defaultdict(count().__next__)
        for group in (_DATE_GROUP, _SUFFIX_GROUP, _PAYLOAD_GROUP)
    }
    code_blocks: dict[int, list[Integers]] = {group: [] for group in dictionaries}
    time_blocks, start, stride = [], 0, _LINE_PATTERN.groups + 1
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        parts, start = _LINE_PATTERN.split(text[start:end]), end
        iso_times = [f"1970-01-01 {time_of_day}" for time_of_day in parts[_TIME_GROUP::stride]]
        if "," in "".join(iso_times):
            iso_times = [iso_time.replace(",", ".") for iso_time in iso_times]
        time_blocks.append(_parse_datetimes(iso_times, "ISO8601"))
        for group, dictionary in dictionaries.items():
            codes = map(dictionary.__getitem__, parts[group::stride])
            code_blocks[group].append(np.fromiter(codes, np.intp))
    dates, suffixes, payloads = (
        EncodedColumn([part or "" for part in dictionary], np.concatenate(code_blocks[group]))
        for group, dictionary in dictionaries.items()
    )
    return SplitLines(dates, np.concatenate(time_blocks), suffixes, payloads)


def parse_timestamps(
    origin: str, lines: SplitLines, zone: tzinfo, day_first: bool | None
) -> tuple[Floats, bool]:
    """Return each line's Unix time or NaN, and whether the log has dates.

    `zone` applies to the times that have no UTC offset.
    """
    suffixes = np.array([_parse_suffix(text) for text in lines.suffixes.texts])
    meridiem_offsets, utc_offsets = suffixes[lines.suffixes.codes].T
    is_12_hour = (meridiem_offsets >= 0) & (lines.times_of_day < 13 * HOUR)
    times_of_day = np.where(
        is_12_hour, lines.times_of_day % (12 * HOUR) + meridiem_offsets, lines.times_of_day
    )
    date_texts, date_codes = lines.dates
    counts = np.bincount(date_codes[~np.isnan(times_of_day)], minlength=len(date_texts))
    is_empty = np.array([not text for text in date_texts])
    if has_dates := bool(counts[~is_empty].sum() > counts[is_empty].sum()):
        midnights = _parse_dates(origin, date_texts, counts, day_first)
    else:
        midnights = np.where(is_empty, (PLACEHOLDER_DATE - date(1970, 1, 1)).days * DAY, np.nan)
    local_times = midnights[date_codes] + times_of_day
    times = local_times - utc_offsets
    naive_rows = np.flatnonzero(np.isnan(utc_offsets) & ~np.isnan(local_times))
    times[naive_rows] = _convert_to_utc(local_times[naive_rows], zone)
    if not has_dates:
        # A decrease of over half a day crosses midnight; an increase of almost a day crosses back.
        is_valid = ~np.isnan(times)
        intervals = np.diff(times[is_valid], prepend=times[is_valid][:1])
        day_changes = (intervals < -DAY / 2).astype(int) - (intervals > DAY - 10 * MINUTE)
        times[is_valid] += DAY * np.cumsum(day_changes)
    return times, has_dates


def _parse_datetimes(texts: list[str], date_format: str) -> Floats:
    """Parse `texts` to seconds since 1970, with NaN for those that do not match `date_format`."""
    index = pd.Index(texts, dtype=object)
    return _convert_to_seconds(
        pd.to_datetime(index, format=date_format, errors="coerce", cache=False)
    )


def _convert_to_seconds(datetimes: Any) -> Floats:
    seconds: Floats = (datetimes.values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return seconds


def is_time_suffix(text: str) -> bool:
    """Return whether `text` after a time would be parsed as its AM, PM or UTC offset."""
    return bool(_SUFFIX_PATTERN.fullmatch(text.upper()))


def _parse_suffix(text: str) -> tuple[float, float]:
    """Return the seconds that AM or PM adds, and the UTC offset. Each is NaN if absent."""
    if not (match := _SUFFIX_PATTERN.fullmatch(text.upper())):
        return np.nan, np.nan
    meridiem, zone, sign, hours, minutes = match.groups()
    meridiem_offset = {"A": 0, "P": 12 * HOUR}.get(meridiem, np.nan)
    if zone is None:
        return meridiem_offset, np.nan
    utc_offset = int(hours or 0) * HOUR + int(minutes or 0) * MINUTE
    return meridiem_offset, -utc_offset if sign == "-" else utc_offset


def _parse_dates(origin: str, texts: list[str], counts: Integers, day_first: bool | None) -> Floats:
    """Return each date's midnight, in the one format that matches the most lines."""
    normalized_texts = [" ".join(_DATE_TOKEN.findall(text.upper())) for text in texts]
    results: dict[str, Floats] = {}
    for date_format in _DATE_FORMATS:
        if date_format == _SERIAL_FORMAT:
            days = [int(text) if re.fullmatch(r"[3-6]\d{4}", text) else np.nan for text in texts]
            midnights = (np.array(days) - _SERIAL_DAY_OF_EPOCH) * DAY
        else:
            midnights = _parse_datetimes(normalized_texts, date_format)
        is_in_range = (midnights >= 0) & (midnights < MAX_TIMESTAMP)
        results[date_format] = np.where(is_in_range, midnights, np.nan)
        if date_format == _ISO_FORMAT and not counts[~is_in_range].any():
            return results[date_format]
    match_counts = {name: counts[~np.isnan(result)].sum() for name, result in results.items()}
    allowed_formats = _DATE_FORMATS
    if day_first is not None:
        excluded_prefix = _MONTH_FIRST if day_first else _DAY_FIRST
        allowed_formats = [name for name in _DATE_FORMATS if not name.startswith(excluded_prefix)]
    best_format = max(allowed_formats, key=match_counts.__getitem__)
    midnights, swapped_format = results[best_format], best_format.replace(_DAY_FIRST, _MONTH_FIRST)
    ambiguous_codes = np.flatnonzero((abs(midnights - results[swapped_format]) > 0) & (counts > 0))
    is_tie = match_counts[best_format] == match_counts[swapped_format]
    if day_first is None and is_tie and len(ambiguous_codes):
        example = texts[ambiguous_codes[0]]
        if "." not in example:  # dotted dates are day-first by convention
            raise PromptingError(
                f"{origin}: the order of day and month is ambiguous in dates such as {example}; "
                "add --day-first or --month-first"
            )
    matches_any_format = ~np.isnan(np.array([*results.values()])).all(axis=0)
    other_format_counts = np.where(np.isnan(midnights) & matches_any_format, counts, 0)
    if other_format_counts.sum() > _MAX_OTHER_FORMAT_FRACTION * counts.sum():
        raise PromptingError(
            f"{origin}: the date {texts[other_format_counts.argmax()]} is not written like the "
            "others, or as --day-first or --month-first says; use one date format"
        )
    return midnights


def _convert_to_utc(local_times: Floats, zone: tzinfo) -> Floats:
    """Convert from `zone`. A repeated hour's second occurrence starts where the time decreases."""
    if (fixed_offset := zone.utcoffset(None)) is not None:
        return local_times - fixed_offset.total_seconds()
    whole_seconds = pd.DatetimeIndex(local_times.astype("M8[s]"))

    def convert_times(is_dst: bool) -> Floats:
        aware = whole_seconds.tz_localize(
            zone, ambiguous=np.full(len(local_times), is_dst), nonexistent=timedelta(hours=1)
        )
        return _convert_to_seconds(aware.tz_convert(None)) + local_times % 1

    times, later_times = convert_times(is_dst=True), convert_times(is_dst=False)
    for row in np.flatnonzero(later_times[1:] > times[1:]) + 1:
        if MINUTE < times[row - 1] - times[row] < 2 * (later_times[row] - times[row]):
            times[row] = later_times[row]
    return times
