"""The record with which the last change to a home file is undone. No secret is written to it."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from math import inf
from pathlib import Path

from pydantic import TypeAdapter

from prompting.errors import PromptingError
from prompting.formatting import HOUR, Translatable
from prompting.home.home_file import write_private_file
from prompting.web.settings.change import hash_text

SECRET_RETENTION = HOUR
"""How long a record that holds a secret is retained, in memory only."""

_SECRET_PATTERN = re.compile(r"://|\btoken\b|\bsecrets/")

type Patch = list[tuple[int, int, str]]
"""Ranges of lines in the new text, each with the old text that it replaced."""


@dataclass(frozen=True)
class UndoRecord:
    """A reverse patch, which applies only to the text whose digest is `version`."""

    title: str
    version: str
    patch: Patch = field(repr=False)
    by_operator: bool
    secret_files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The secret files that the change deleted."""

    @property
    def holds_secret(self) -> bool:
        """Whether the record holds, or may hold, a URL or a token."""
        old_texts = (text for _start, _end, text in self.patch)
        return bool(self.secret_files) or any(map(_SECRET_PATTERN.search, old_texts))

    def revert_text(self, text: str) -> str:
        """Return the text before the change, given the `text` after it."""
        lines = text.splitlines(keepends=True)
        for start, end, old_text in reversed(self.patch):
            lines[start:end] = [old_text]
        return "".join(lines)


def compute_patch(old_text: str, new_text: str) -> Patch:
    """Return the patch that converts `new_text` back to `old_text`."""
    old_lines, new_lines = old_text.splitlines(keepends=True), new_text.splitlines(keepends=True)
    opcodes = SequenceMatcher(None, new_lines, old_lines).get_opcodes()
    return [
        (start, end, "".join(old_lines[old_start:old_end]))
        for tag, start, end, old_start, old_end in opcodes
        if tag != "equal"
    ]


class UndoStore:
    """Holds one record in the file `path`, or in memory if that is None or the record is secret."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._record: UndoRecord | None = None
        self._expires_at = inf

    def store_record(self, record: UndoRecord, is_secret: bool = False) -> None:
        """Replace the record. If the disk is full, it lasts only until the process ends."""
        self.clear_record()
        is_secret = is_secret or record.holds_secret
        self._record = record
        self._expires_at = time.monotonic() + SECRET_RETENTION if is_secret else inf
        if self._path and not is_secret:
            data = {
                "title": TypeAdapter(Translatable).dump_python(record.title),
                "after": record.version,
                "patch": record.patch,
                "by_operator": record.by_operator,
            }
            with suppress(PromptingError):
                write_private_file(self._path, json.dumps(data))

    def load_record(self, text: str) -> UndoRecord | None:
        """Return the record that applies to the home file's current `text`, if there is one."""
        if time.monotonic() > self._expires_at:
            self._record = None
        record = self._record or self._read_file(text)
        return record if record and record.version == hash_text(text) else None

    def clear_record(self) -> None:
        """Delete the record."""
        self._record = None
        if self._path:
            with suppress(OSError):
                self._path.unlink(missing_ok=True)

    def _read_file(self, text: str) -> UndoRecord | None:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            data = json.loads(self._path.read_bytes() if self._path else "")
            if "before" not in data:
                patch = [(int(start), int(end), str(old)) for start, end, old in data["patch"]]
                title = TypeAdapter(Translatable).validate_python(data["title"])
                return UndoRecord(title, data["after"], patch, data["by_operator"])
            # The first format held the whole old text, with its secrets, and not the author.
            self.clear_record()
            if data["after"] == hash_text(text):
                patch = compute_patch(data["before"], text)
                self.store_record(UndoRecord(data["title"], data["after"], patch, by_operator=True))
                return self._record
        return None
