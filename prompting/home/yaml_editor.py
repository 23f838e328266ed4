"""Edit the text of a home file, preserving every character outside the edited values.

ruamel.yaml locates each value and serializes the new ones. A full load and dump is avoided, because
it normalizes indentation and moves the comments around an added or removed entry.
"""

import io
import json
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

lazy from ruamel.yaml import YAML, events
lazy from ruamel.yaml.error import YAMLError
lazy from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from prompting.errors import PromptingError
from prompting.home.loader import parse_home
from prompting.home.values import KeyPath
from prompting.home.yaml_document import read_document

_LINE_WIDTH = 100


@dataclass(frozen=True)
class Commented:
    """A value with a comment, such as its evidence. It may be nested anywhere in a new value."""

    value: Any
    comment: str


def edit_home(text: str, changes: Mapping[KeyPath, Any], source: str = "home file") -> str:
    """Return `text` with each key path in `changes` set to its value, in order. None removes it.

    Missing sections are created, and the index just past the end of a list appends to it. Raise
    `PromptingError` unless the result is a valid home that differs only by `changes`.
    """
    parse_home(text, source)
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    for key_path, value in changes.items():
        data = read_document(text).data
        expected = _set_value(data, key_path, normalize_value(value))
        if expected == data and not _has_comment(value):
            continue
        try:
            text = _apply_edit(text, _parse_spans(text), data, key_path, value)
            is_exact = _parse_spans(text) and read_document(text).data == expected
        except YAMLError:
            is_exact = False
        if not is_exact:
            raise PromptingError(
                f"{source}: cannot change {'.'.join(map(str, key_path))} alone, as happens when it "
                "is shared through an &anchor; write it out in full there, and try again"
            )
    parse_home(text, f"{source}, as it would be")
    return text.replace("\n", newline)


def move_entry_up(text: str, key_path: KeyPath, source: str = "home file") -> str:
    """Swap the entry at `key_path` with the previous one, comments included."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    section = _parse_spans(text)
    for key in key_path[:-1]:
        section = section.members.get(key, _Span(0, 0, 0))
    members = list(section.members.values())
    if (member := section.members.get(key_path[-1])) not in members[1:]:
        raise PromptingError(f"{source}: {'.'.join(map(str, key_path))} cannot be moved up")
    pair = members[members.index(member) - 1], member
    (a, b), (c, d) = (_get_line_range(text, m) if section.block else (m.head, m.end) for m in pair)
    text = text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]
    parse_home(text, f"{source}, as it would be")
    return text.replace("\n", newline)


def get_comments(text: str, key_path: KeyPath) -> list[str]:
    """Return the comments in and directly above the entry at `key_path`."""
    text = text.replace("\r\n", "\n") + "\n"
    span, start = _parse_spans(text), 0
    for key in key_path:
        if key not in span.members:
            return []
        section, span = span, span.members[key]
        earlier = [other.end for other in section.members.values() if other.head < span.head]
        start = text.index("\n", max(earlier)) if earlier else section.head + len(section.key)
        start = min(start, span.head)
    gaps = []
    for first, last in _iter_token_ranges(span):  # a # within a key or a value is no comment
        gaps.append(text[start:first])
        start = last
    gaps.append(text[start : text.index("\n", span.end)] if section.block else "")
    return [comment.strip() for part in gaps for comment in re.findall("#(.*)", part)]


def find_lost_comments(old_text: str, new_text: str, key_path: KeyPath) -> list[str]:
    """Return the comments of the entry at `key_path` that `new_text` has fewer copies of."""
    lost_counts = _count_comments(old_text) - _count_comments(new_text)
    return [comment for comment in get_comments(old_text, key_path) if comment in lost_counts]


def _count_comments(text: str) -> Counter[str]:
    return Counter(comment.strip() for comment in re.findall("(?=#(.*))", text))


def _iter_token_ranges(span: _Span) -> Iterator[tuple[int, int]]:
    yield span.head, span.head + len(span.key)
    if not span.members:
        yield span.start, span.end
    for member in span.members.values():
        yield from _iter_token_ranges(member)


def _set_value(data: Any, key_path: KeyPath, value: Any) -> Any:
    """Return a copy of `data` with `key_path` set to `value`, or removed for None."""
    if not key_path:
        return value
    key, rest = key_path[0], key_path[1:]
    if isinstance(key, int):
        items = data if isinstance(data, list) else [] if data is None else [data]
        item = _set_value(items[key] if key < len(items) else None, rest, value)
        return [*items[:key], *([] if item is None else [item]), *items[key + 1 :]] or None
    section = dict(data) if isinstance(data, dict) else {}
    if value is None and key not in section:
        return data
    section[key] = _set_value(section.get(key), rest, value)
    if value is None and not rest:
        del section[key]
    return section or None


def normalize_value(value: Any) -> Any:
    """Return `value` as `read_document` will parse it."""
    if isinstance(value, Commented):
        return normalize_value(value.value)
    if isinstance(value, Mapping):
        return {str(key): normalize_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [normalize_value(item) for item in value]
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _has_comment(value: Any) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    return any(map(_has_comment, value)) if type(value) is list else isinstance(value, Commented)


@dataclass
class _Span:
    """The offsets of a value in the text. `head` is the offset of its key or dash."""

    head: int
    start: int
    end: int
    block: bool = False
    key: str = ""
    """The key as it appears in the text."""
    members: dict[str | int, _Span] = field(default_factory=dict)


def _parse_spans(text: str) -> _Span:
    stream = YAML(typ="safe", pure=True).parse(text)
    anchors = set()

    def read_span(event: Any) -> _Span:
        start, end = event.start_mark.index, event.end_mark.index
        node = _Span(start, start, start + len(text[start:end].rstrip()))
        if not isinstance(event, events.AliasEvent):
            anchors.add(event.anchor)
        elif event.anchor not in anchors:
            raise YAMLError(event.anchor)
        if isinstance(event, events.CollectionStartEvent):
            node.block = not event.flow_style
            while not isinstance(first := next(stream), events.CollectionEndEvent):
                if isinstance(event, events.MappingStartEvent):
                    member = node.members[first.value] = read_span(next(stream))
                    member.head = first.start_mark.index
                    member.key = text[member.head : first.end_mark.index]
                    if member.start == member.end:  # a key with nothing after it
                        member.start = member.end = first.end_mark.index + 1
                else:
                    member = node.members[len(node.members)] = read_span(first)
                    if node.block:
                        member.head = text.rindex("-", 0, member.start)
                node.end = member.end
            if not node.block:
                node.end = first.end_mark.index
        return node

    return read_span(next(event for event in stream if isinstance(event, events.NodeEvent)))


def _apply_edit(text: str, section: _Span, data: Any, key_path: KeyPath, value: Any) -> str:
    """Descend as far as `key_path` exists in the text, and replace the minimum there."""
    key, rest = key_path[0], key_path[1:]
    member = section.members.get(key)
    if member and rest and _can_descend(member, rest, value):
        return _apply_edit(text, member, data[key], rest, value)
    old = data[key] if member or (isinstance(data, dict) and key in data) else None
    new = _set_value(old, rest, value)
    if member is None:
        return _insert_entry(text, section, key, new)
    if value is None and not rest:
        return _remove_entry(text, section, member)
    if not section.block:
        entry = (
            _render_inline(new) if isinstance(key, int) else f"{member.key}: {_render_inline(new)}"
        )
        return text[: member.head] + entry + text[member.end :]
    column = _get_column(text, member.head)
    lines = list(_render_entry(key, new, column))
    if member.key:
        lines[0] = lines[0].replace(_render_inline(key), member.key, 1)
    # A comment beside a scalar is retained. One on a section's last line belongs to that line.
    end = text.index("\n", member.end)
    lines[0] += "" if member.block else text[member.end : end]
    return text[: member.head - column] + _prepend_prefix(text, member.head, lines) + text[end:]


def _can_descend(member: _Span, rest: KeyPath, value: Any) -> bool:
    if not member.members or isinstance(rest[0], int) != (0 in member.members):
        return False
    emptied = value is None and len(rest) == 1 and len(member.members) == 1
    return not emptied and (member.block or not _has_comment(value))  # flow style has no comments


def _prepend_prefix(text: str, head: int, lines: list[str]) -> str:
    """Join the `lines` of an entry, after any dash that preceded its key."""
    column = _get_column(text, head)
    return text[head - column : head] + "\n".join(lines)[column:]


def _get_column(text: str, index: int) -> int:
    return index - text.rfind("\n", 0, index) - 1


def _get_line_range(text: str, member: _Span) -> tuple[int, int]:
    """Return an entry's offsets, including the comments above it and those indented below it."""
    column = _get_column(text, member.head)
    start = member.head - column
    while start and re.match(
        rf" {{0,{column}}}#", text[start - 1 - _get_column(text, start - 1) :]
    ):
        start -= 1 + _get_column(text, start - 1)
    tail = re.compile(rf".*\n( {{{column + 1},}}#.*\n)*").match(text, member.end)
    return start, tail.end() if tail else len(text)


def _insert_entry(text: str, section: _Span, key: str | int, value: Any) -> str:
    last = list(section.members.values())[-1]
    if not section.block:
        entry = (
            _render_inline(value)
            if isinstance(key, int)
            else f"{_render_inline(key)}: {_render_inline(value)}"
        )
        return f"{text[: last.end]}, {entry}{text[last.end :]}"
    column = _get_column(text, last.head)
    end = _get_line_range(text, last)[1]
    lines = list(_render_entry(key, value, column))
    gap = "\n" if column == 0 and len(lines) > 1 else ""
    return text[:end] + gap + "\n".join(lines) + "\n" + text[end:]


def _remove_entry(text: str, section: _Span, member: _Span) -> str:
    start = member.head - _get_column(text, member.head)
    if section.block and not text[start : member.head].strip():
        return text[:start] + text[text.index("\n", member.end) + 1 :]
    if later := [other for other in section.members.values() if other.head > member.head]:
        return text[: member.head] + text[later[0].head :]
    earlier = [other.end for other in section.members.values() if other is not member]
    return text[: max(earlier, default=member.head)] + text[member.end :]


def _render_entry(key: str | int, value: Any, column: int) -> Iterator[str]:
    """Yield the lines of a key or list item. A comment is placed inside, so it moves with it."""
    value, comment = (value.value, value.comment) if isinstance(value, Commented) else (value, "")
    head = " " * column + ("-" if isinstance(key, int) else f"{_render_inline(key)}:")
    comment_text = "".join(char if char.isprintable() or char == "\n" else " " for char in comment)
    members = list(value.items() if isinstance(value, Mapping) else [])
    if type(value) is list and any(isinstance(item, Mapping | Commented) for item in value):
        members = list(enumerate(value))
    if not members:
        line = head if value is None else f"{head} {_render_inline(value)}"
        yield f"{line} # {' '.join(comment_text.split())}" if comment else line
        return
    margin = " " * (column + 2) + "# "
    comment_lines = [
        margin + line
        for paragraph in comment_text.splitlines()
        for line in textwrap.wrap(paragraph, _LINE_WIDTH - len(margin), break_on_hyphens=False)
    ]
    lines = [line for name, item in members for line in _render_entry(name, item, column + 2)]
    if isinstance(key, int):
        first = list(_render_entry(*members[0], column + 2))
        yield from [head + first[0][column + 1 :], *first[1:], *comment_lines, *lines[len(first) :]]
    else:
        yield from [head, *comment_lines, *lines]


def _render_inline(value: Any) -> str:
    """Serialize `value` on one line, quoting any string that could be misparsed."""

    def quote_item(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {quote_item(key): quote_item(member) for key, member in item.items()}
        if isinstance(item, list):
            return [quote_item(member) for member in item]
        if isinstance(item, Commented):
            return quote_item(item.value)
        if item is None or type(item) in (bool, int, float):
            return item
        if re.fullmatch("true|false|[1-9][0-9]{0,8}", str(item)):
            return json.loads(str(item))  # the reader parses these as strings without quotes
        is_unquoted = re.fullmatch(r"\w([\w ./'()-]|:\d)*(?<! )", str(item))
        return str(item) if is_unquoted else DoubleQuotedScalarString(str(item))

    writer, line = YAML(), io.StringIO()
    writer.default_flow_style, writer.width = True, sys.maxsize
    writer.brace_single_entry_mapping_in_flow_sequence = True
    writer.dump([quote_item(value)], line)
    return line.getvalue().strip()[1:-1]
