"""Parse YAML into strings, lists and mappings, with the line number of every value.

PyYAML's parser is used without its type resolution, which would read `on` and `no` as booleans,
`07:30` as 450 and `14.10` as 14.1, silently keep the last duplicate key, and expand aliases without
limit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import name

import yaml

from prompting.home.values import KeyPath
from racog.decoding import EncodingError, decode_bytes

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_KEY = 500
MAX_VALUES, MAX_CHARACTERS = 100_000, 4_000_000
"""With every alias expanded."""

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FREE_TEXT_KEYS = ("name", "room", "device", "wording", "hint", "instruction", "message")
_NONSTANDARD_SPACE = "[\xa0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"
# In the indentation, beside a key's colon, or at the end of a line. Within wording it is valid.
_MISPLACED_SPACE = re.compile(
    rf"^[ -]*+({_NONSTANDARD_SPACE})|^[ -]*+[\w.-]++ *+({_NONSTANDARD_SPACE})"
    rf"|[\w\"']: ?({_NONSTANDARD_SPACE})|({_NONSTANDARD_SPACE}) *+$"
)


class Problem(NamedTuple):
    """One error in a home file."""

    line: int
    key_path: KeyPath
    message: str


class DocumentError(Exception):
    """The text is not valid YAML, or exceeds a limit, so validation cannot continue."""

    def __init__(self, line: int, message: str) -> None:
        self.problem = Problem(line, (), message)


@dataclass
class Document:
    """A file's values, the line number of each, and the errors that did not abort parsing."""

    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def get_line(self, key_path: KeyPath) -> int:
        """Return the line of the value at `key_path`, or of its nearest existing ancestor."""
        while key_path and key_path not in self.lines:
            key_path = key_path[:-1]
        return self.lines.get(key_path, 1)


class _Anchor(NamedTuple):
    value: Any
    value_count: int
    character_count: int
    height: int


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.events: Iterator[Any] = yaml.parse(text, Loader=_Loader)
        self.document = Document()
        self.anchors: dict[str, _Anchor] = {}
        self.value_count = self.character_count = 0
        self.max_depth = 0

    def read_value(self, event: Any, key_path: KeyPath) -> Any:
        line = event.start_mark.line + 1
        self.document.lines.setdefault(key_path, line)
        if isinstance(event, yaml.AliasEvent):
            if (anchor := self.anchors.get(str(event.anchor))) is None:
                raise DocumentError(line, f"*{event.anchor} names no finished &anchor above it")
            self.check_limits(
                line, anchor.value_count, anchor.character_count, len(key_path) + anchor.height
            )
            return anchor.value
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise DocumentError(
                line, f"tags such as {event.tag} are not read; write the value itself"
            )
        initial_value_count, outer_max_depth, self.max_depth = self.value_count, self.max_depth, 0
        initial_character_count = self.character_count
        self.check_limits(line, 1, len(getattr(event, "value", "")), len(key_path))
        value: Any
        if isinstance(event, yaml.MappingStartEvent):
            value = self.read_mapping(key_path, bool(event.flow_style))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [
                self.read_value(item, (*key_path, n)) for n, item in enumerate(self.iter_members())
            ]
        else:
            is_null = not event.style and event.value in ("", "~", "null")
            value = None if is_null else event.value
        if event.anchor:
            value_count, character_count = (
                self.value_count - initial_value_count,
                self.character_count - initial_character_count,
            )
            self.anchors[event.anchor] = _Anchor(
                value, value_count, character_count, self.max_depth - len(key_path)
            )
        self.max_depth = max(self.max_depth, outer_max_depth)
        return value

    def check_limits(self, line: int, value_count: int, character_count: int, depth: int) -> None:
        self.value_count += value_count
        self.character_count += character_count
        self.max_depth = max(self.max_depth, depth)
        if self.value_count > MAX_VALUES:
            raise DocumentError(line, f"over {MAX_VALUES:,} values, counting aliases; use fewer")
        if self.character_count > MAX_CHARACTERS:
            raise DocumentError(line, f"over {MAX_CHARACTERS:,} characters, counting aliases")
        if depth > MAX_DEPTH:
            raise DocumentError(line, f"nested over {MAX_DEPTH} levels deep; check the brackets")

    def iter_members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def read_mapping(self, key_path: KeyPath, is_flow_style: bool) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self.iter_members():
            line, key_end = key.start_mark.line + 1, key.end_mark.index
            if not isinstance(key, yaml.ScalarEvent):
                raise DocumentError(
                    line, "a key must be plain text; put text with { or [ in quotes"
                )
            if len(key.value) > MAX_KEY:
                raise DocumentError(line, f"a key is over {MAX_KEY} characters long")
            self.check_limits(line, 0, len(key.value), 0)
            child_path = (*key_path, key.value)
            if key.value in mapping:
                message = (
                    f"already given on line {self.document.lines[child_path]}; keep one of them"
                )
                self.document.problems.append(Problem(line, child_path, message))
            self.document.lines[child_path] = line
            event = next(self.events)
            has_colon = ":" in self.text[key_end : event.start_mark.index + 1]
            # Only a list of ids, as in `sensors: {hall, door}`, is valid without colons.
            is_stray_token = (
                is_flow_style and not has_colon and (len(key_path) != 1 or ":" in key.value)
            )
            value = self.read_value(event, child_path)
            if not (is_stray_token and _repair_flow_entry(mapping, key.value)):
                mapping[key.value] = value
        merged, inherited = mapping.pop("<<", []), dict[str, Any]()
        for other in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise DocumentError(
                    self.document.lines[*key_path, "<<"], "<< needs a section to merge"
                )
            inherited.update(other)
        return inherited | mapping


def _repair_flow_entry(section: dict[str, Any], token: str) -> bool:
    """Repair what YAML parses as a key without a value: `{kind:door}`, `{name: Yes, please}`."""
    key, colon, value = token.partition(":")
    if colon and key.isidentifier() and key not in section:
        section[key] = value
        return True
    key = next(reversed(section), "")
    if not isinstance(previous_value := section.get(key), str | list):
        return False
    if key in _FREE_TEXT_KEYS and isinstance(previous_value, str):
        section[key] = f"{previous_value}, {token}"
    else:
        section[key] = [
            *([previous_value] if isinstance(previous_value, str) else previous_value),
            token,
        ]
    return True


def decode_text(content: str | bytes) -> str:
    """Decode `content`, in whichever encoding an editor saved it."""
    if len(content) > MAX_BYTES:
        raise DocumentError(1, f"over {MAX_BYTES:,} bytes; is this a home file?")
    try:
        return content.removeprefix("\ufeff") if isinstance(content, str) else decode_bytes(content)
    except EncodingError as error:
        raise DocumentError(error.line_number, str(error)) from None


def read_document(content: str | bytes) -> Document:
    """Parse a home file, without validating its settings."""
    reader = _Reader(text := decode_text(content))
    try:
        for event in reader.events:
            if isinstance(event, yaml.DocumentStartEvent):
                if reader.value_count:
                    line = event.start_mark.line + 1 if event.start_mark else 1
                    raise DocumentError(line, "a file holds one home; remove this ---")
                reader.document.data = reader.read_value(next(reader.events), ())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        excerpt = redact_secrets("".join(text.splitlines()[line - 1 : line]))[:80]
        raise DocumentError(
            line,
            f"not YAML at {excerpt!r} ({error.problem}); "
            "indent evenly with plain spaces, put one after each key's colon, "
            "and put quotes around text that holds a colon or starts with a symbol",
        ) from None
    except yaml.reader.ReaderError as error:
        line = 1 + text.encode().count(b"\n", 0, error.position)
        raise DocumentError(line, f"not plain text ({error.reason}); save it as UTF-8") from None
    return reader.document


def find_nonstandard_spaces(text: str) -> Iterator[Problem]:
    """Yield an error for each invisible or non-ASCII space where YAML needs a plain one."""
    for number, line in enumerate(text.splitlines(), 1):
        if match := _MISPLACED_SPACE.search(line.partition("#")[0]):
            column = match.start(match.lastindex or 0)
            description = (
                f"a {name(line[column]).lower()} (U+{ord(line[column]):04X}) in column {column + 1}"
            )
            yield Problem(number, (), f"there is {description}; type a plain space in its place")


def redact_secrets(text: str) -> str:
    """Truncate `text` where a URL or a token starts, so that it can be quoted."""
    return re.sub(r"(?s)(://|token\s{0,9}:).*", r"\1...", text)
