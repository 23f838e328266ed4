"""The parser's errors, and its record of each skipped, repaired or anomalous line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from prompting.errors import PromptingError
from prompting.formatting import format_count, format_list

_MAX_LISTED_FILES = 2
_MAX_LISTED_LINES = 8

type Location = tuple[str, Sequence[int]]  # a file's origin and line numbers; 0 is the whole file


class NotALogError(PromptingError):
    """A file has no sensor events. In a directory or an archive, such a file is ignored."""

    def __init__(self, origin: str, reason: str) -> None:
        super().__init__(f"{origin}: {reason}")
        self.reason = reason


class UnknownLayoutError(NotALogError):
    """A file's lines have timestamps, but the remaining cells match no supported layout."""

    def __init__(self, origin: str, description: str) -> None:
        advice = "add a header that names the time, sensor and value columns"
        super().__init__(origin, f"the layout is not known: its lines have {description}; {advice}")


class Outcome(StrEnum):
    """How the parser handled a line or a file."""

    LINE_SKIPPED = "skipped"
    LINE_ACCEPTED = "kept"
    FILE_IGNORED = "ignored"


class Diagnostic(NamedTuple):
    """An outcome and its reason."""

    outcome: Outcome
    reason: str


def create_skip(reason: str) -> Diagnostic:
    """Create the diagnostic of a line that produced no event."""
    return Diagnostic(Outcome.LINE_SKIPPED, reason)


def create_warning(reason: str) -> Diagnostic:
    """Create the diagnostic of a line that was accepted despite an anomaly."""
    return Diagnostic(Outcome.LINE_ACCEPTED, reason)


INVALID_TIMESTAMP = create_skip("no date and time that can be read")


@dataclass
class ParseDiagnostics:
    """The locations at which each diagnostic occurred."""

    locations: dict[Diagnostic, list[Location]] = field(default_factory=lambda: defaultdict(list))

    def add_lines(self, diagnostic: Diagnostic, origin: str, line_numbers: Sequence[int]) -> None:
        """Record `diagnostic` for `line_numbers`, if there are any, of the file `origin`."""
        if line_numbers:
            self.locations[diagnostic].append((origin, line_numbers))

    def ignore_file(self, origin: str, reason: str) -> None:
        """Record that the file `origin` was not parsed."""
        self.add_lines(Diagnostic(Outcome.FILE_IGNORED, reason), origin, [0])

    def merge_from(self, other: ParseDiagnostics) -> None:
        """Add all the locations of `other`."""
        for diagnostic, locations in other.locations.items():
            self.locations[diagnostic] += locations

    def count_occurrences(self, diagnostic: Diagnostic) -> int:
        """Return the number of lines or files with `diagnostic`."""
        return sum(len(line_numbers) for _, line_numbers in self.locations.get(diagnostic, []))

    def count_outcome(self, outcome: Outcome) -> int:
        """Return the number of lines or files with `outcome`."""
        return sum(
            self.count_occurrences(diagnostic)
            for diagnostic in self.locations
            if diagnostic.outcome is outcome
        )

    def format_lines(self, list_all: bool = False) -> Iterator[str]:
        """Yield a line per diagnostic, with its first few locations or, if `list_all`, all."""
        outcome_order = list(Outcome)
        for diagnostic in sorted(self.locations, key=lambda key: outcome_order.index(key.outcome)):
            count, locations = self.count_occurrences(diagnostic), self.locations[diagnostic]
            max_count = count if list_all else _MAX_LISTED_LINES
            texts = _format_locations(locations if list_all else locations[:_MAX_LISTED_FILES])
            listed = format_list(islice(texts, max_count), max_count, total_count=count)
            unit = "file" if diagnostic.outcome is Outcome.FILE_IGNORED else "line"
            yield f"{diagnostic.outcome} {format_count(count, unit)}, {diagnostic.reason}: {listed}"


def _format_locations(locations: Iterable[Location]) -> Iterator[str]:
    for origin, line_numbers in locations:
        yield f"{origin}:{line_numbers[0]}" if line_numbers[0] else origin
        yield from map(str, line_numbers[1:])
