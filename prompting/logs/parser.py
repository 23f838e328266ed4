"""The parser's entry point: read paths and DataFrames into logs, with diagnostics."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import PurePath
from typing import Any, overload

# The parsers need pandas. They are lazy because the daemon imports this package to write logs.
lazy import pandas as pd

from prompting.errors import PromptingError
from prompting.events import Log
from prompting.formatting import format_count
from prompting.logs.builder import build_log
from prompting.logs.diagnostics import INVALID_TIMESTAMP, NotALogError, Outcome, ParseDiagnostics
from prompting.logs.names import format_unknown_sensors, resolve_names
from prompting.logs.sources import Source, iter_sources
lazy from prompting.home import Home
lazy from prompting.logs.formats.database import read_database
lazy from prompting.logs.frames import convert_to_frame, split_frame
lazy from prompting.logs.text import parse_text_file

type LogSource = str | os.PathLike[str] | pd.DataFrame

_PLACEHOLDER_FILE = re.compile(rb"\W*no [a-z ]{1,30}\W*", re.IGNORECASE)
_SQLITE_SIGNATURE = b"SQLite format 3\0"


@dataclass(repr=False)
class Logs(Sequence[Log]):
    """A sequence of parsed logs, with the diagnostics of skipped and repaired lines."""

    logs: list[Log] = field(default_factory=list)
    diagnostics: ParseDiagnostics = field(default_factory=ParseDiagnostics)
    unknown_sensors_warning: str = ""

    def __len__(self) -> int:
        return len(self.logs)

    @overload
    def __getitem__(self, index: int) -> Log: ...
    @overload
    def __getitem__(self, index: slice) -> Logs: ...
    def __getitem__(self, index: int | slice) -> Log | Logs:
        return Logs(self.logs[index]) if isinstance(index, slice) else self.logs[index]

    def __repr__(self) -> str:
        text = self.format_totals()
        if self.unknown_sensors_warning:
            text += " Some sensors are not in the home file: see summary()."
        return f"<Logs: {text}>"

    def format_totals(self) -> str:
        """Return one line with the counts of events, prompts, logs and skipped lines."""
        events = format_count(sum(len(log.times) for log in self.logs), "event")
        prompts = format_count(sum(len(log.cues) for log in self.logs), "prompt")
        logs = format_count(len(self.logs), "log")
        lines = format_count(self.diagnostics.count_outcome(Outcome.LINE_SKIPPED), "line")
        return f"Read {events} and {prompts} from {logs}; {lines} skipped."

    def summary(self) -> str:
        """Return the totals, and a line with the locations of each kind of problem."""
        lines = [self.format_totals(), *self.diagnostics.format_lines()]
        if self.unknown_sensors_warning:
            lines.append(self.unknown_sensors_warning)
        return "\n  ".join(lines)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per event, with its annotations. `read_logs` accepts the result."""
        return convert_to_frame(self.logs)


def read_logs(
    source: LogSource | Iterable[LogSource],
    home: Home | tzinfo | None = None,
    day_first: bool | None = None,
) -> Logs:
    """Read logs in any layout from a file, directory, archive or DataFrame, or a list of them.

    With a `home`, times are in its zone and names are resolved to its ids. `home` may also be a
    time zone; the default is UTC. `day_first` disambiguates dates such as 03/04/2026.
    """
    if not (home is None or isinstance(home, tzinfo) or hasattr(home, "sensors")):
        raise PromptingError("home must be a time zone, or the result of load_home")
    zone = home if home is None or isinstance(home, tzinfo) else home.zone
    inputs: list[Any] = [source]
    if isinstance(source, Iterable) and not (_is_path(source) or _is_frame(source)):
        inputs = list(source)
    result = Logs()
    for item in _open_inputs(inputs, zone, result.diagnostics):
        if isinstance(item, Log):
            result.logs.append(item)
        elif _PLACEHOLDER_FILE.fullmatch(item.read_head()[:100]):
            result.diagnostics.ignore_file(item.origin, "a placeholder with no events")
        else:
            file_diagnostics = ParseDiagnostics()
            try:
                result.logs += _parse_source(item, zone or UTC, day_first, file_diagnostics)
                result.diagnostics.merge_from(file_diagnostics)
            except NotALogError as error:
                if item.is_explicit:
                    raise
                result.diagnostics.ignore_file(item.origin, error.reason)
    if not result.logs:
        names = ", ".join("frame" if _is_frame(item) else str(item) for item in inputs)
        message = f"{names or 'an empty list'}: no sensor events found"
        raise PromptingError("\n  ".join([message, *result.diagnostics.format_lines()]))
    _make_names_unique(result.logs)
    if home and not isinstance(home, tzinfo):
        resolve_names(result.logs, home)
        result.unknown_sensors_warning = format_unknown_sensors(result.logs, home)
    return result


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_frame(source: object) -> bool:
    return hasattr(source, "columns")


def _open_inputs(
    inputs: list[Any], zone: tzinfo | None, diagnostics: ParseDiagnostics
) -> Iterator[Log | Source]:
    yield from iter_sources(filter(_is_path, inputs), diagnostics)
    for item in inputs:
        if _is_frame(item):
            yield from split_frame(item, zone)
        elif not _is_path(item):
            raise PromptingError(f"source must be a path or a DataFrame, not {type(item)}")


def _parse_source(
    source: Source, zone: tzinfo, day_first: bool | None, diagnostics: ParseDiagnostics
) -> list[Log]:
    """Return the log in `source`, or one log for each person or home that it names."""
    if source.read_head().startswith(_SQLITE_SIGNATURE):
        with source.open_as_path() as path:
            rows_by_subject = {"": read_database(source.origin, path)}
    else:
        rows_by_subject = parse_text_file(source, zone, day_first, diagnostics)
    logs = []
    for subject, rows in rows_by_subject.items():
        log = build_log(source.origin, rows, zone, diagnostics)
        if subject:
            log.name = subject.replace("/", "_")  # named like a member of an archive
            log.origin = f"{source.origin}/{log.name}"
        if log.times:
            logs.append(log)
    if not logs:
        reason = "; ".join(["no sensor events", *diagnostics.format_lines()])
        raise NotALogError(source.origin, reason)
    # A README that quotes a few lines of a log is not a log.
    event_count = sum(len(log.times) for log in logs)
    if not source.is_explicit and diagnostics.count_occurrences(INVALID_TIMESTAMP) > event_count:
        raise NotALogError(source.origin, "most lines are not events; name the file to read it")
    return logs


def _make_names_unique(logs: list[Log]) -> None:
    """Rename logs that share a file name to the shortest path suffixes that differ."""
    logs_by_name = defaultdict(list)
    for log in logs:
        logs_by_name[log.name].append(log)
    for group in logs_by_name.values():
        paths = [PurePath(log.origin).parts for log in group]
        for depth in range(1, max(map(len, paths)) + 1):
            names = [PurePath(*parts[-depth:]).as_posix() for parts in paths]
            if len(set(names)) == len(names):
                break
        else:
            names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
        for log, name in zip(group, names, strict=True):
            log.name = name
