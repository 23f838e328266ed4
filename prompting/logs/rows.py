"""The intermediate representation that every layout is parsed into, and sensor value syntax.

Logs are highly repetitive, so they are dictionary-encoded. A row is a timestamp and a code, and
each distinct line content is parsed once, into the `Entry` that the code indexes.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from prompting.logs.diagnostics import Diagnostic, create_skip, create_warning

type Integers = NDArray[np.intp]
type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Cells = tuple[str, ...]

_STATES = frozenset(
    {"ON", "OFF", "OPEN", "CLOSE", "CLOSED", "ABSENT", "PRESENT", "MOVED", "STILL", "START", "END"}
)
# A state with one extra character, or concatenated with a number or the next sensor's id.
TYPO_PATTERN = re.compile(r"(OFF?|ON|OPEN|CLOSE)(?:[a-z]|[^\w\s]|[A-Z]{0,2}\d[\d:.-]*)?")
TYPO_WARNING = create_warning(
    "a mistyped value, read as the ON, OFF, OPEN or CLOSE that it starts like"
)
NUMBER_PATTERN = re.compile(r"[+-]?\d+(?:\.\d*)?")
NO_ACTIVITY_LABELS = frozenset({"", "none", "other_activity", "-", "n/a"})


def parse_state(value: str) -> str | None:
    """Normalize `on` or `On.` to `ON`. Return None if `value` is not a discrete state."""
    state = normalize("NFKC", value).upper().rstrip(".")
    return state if state in _STATES else None


def is_truncated_state(token: str) -> bool:
    """Return whether `token` is a proper prefix of a state, such as `CLO`."""
    return (
        bool(token) and token not in _STATES and any(state.startswith(token) for state in _STATES)
    )


def is_value(token: str) -> bool:
    """Return whether `token` is a state or a number."""
    return bool(parse_state(token) or NUMBER_PATTERN.fullmatch(token))


def repair_value(value: str) -> tuple[str, Diagnostic | None]:
    """Normalize `value` if it is a state, with a warning if it was mistyped."""
    if state := parse_state(value):
        return state, None
    if typo := TYPO_PATTERN.fullmatch(value):
        return "OFF" if typo[1] == "OF" else typo[1], TYPO_WARNING
    return value, None


class Entry(NamedTuple):
    """A line's content, without its timestamp. It is an event only if it has a `sensor`."""

    sensor: str = ""
    value: str = ""
    marks: tuple[tuple[str, bool], ...] = ()  # (activity, is_start)
    steps: tuple[tuple[str, str], ...] = ()  # (activity, step)
    labels: tuple[tuple[str, str], ...] = ()  # (resident, activity, or "" for no activity)
    has_cue: bool = False
    step_marks: tuple[tuple[str, str], ...] = ()  # (activity, step), on a line with no event
    room: str = ""
    kind: str = ""
    raw_text: str = ""  # the value before repair, or the entity of an unavailable state
    diagnostic: Diagnostic | None = None


def create_skipped_entry(reason: str) -> Entry:
    """Create the entry of a line that is skipped for `reason`."""
    return Entry(diagnostic=create_skip(reason))


INCOMPLETE_ENTRY = create_skipped_entry("no sensor and value")


@dataclass
class Rows:
    """A file's non-empty lines, as columns. `codes` index `entries`; an invalid time is NaN."""

    line_numbers: Integers
    times: Floats
    codes: Integers
    entries: list[Entry]
    has_dates: bool = True

    def sort_by_time(self) -> None:
        """Sort the rows in place, for layouts in which the file order is not chronological."""
        self.select_rows(np.argsort(self.times, kind="stable"))

    def select_rows(self, selector: Mask | Integers) -> None:
        """Retain only the rows in `selector`, in its order."""
        self.line_numbers = self.line_numbers[selector]
        self.times, self.codes = self.times[selector], self.codes[selector]
