"""A snapshot of a home file, and a validated change to it that is not yet saved."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any

from prompting.errors import PromptingError
from prompting.home import Home, HomeError
from prompting.home.home_file import HomeFile
from prompting.home.secret_store import generate_secret_path
from prompting.home.values import KeyPath
from prompting.home.yaml_document import read_document
from prompting.home.yaml_editor import Commented, edit_home, find_lost_comments, move_entry_up
from prompting.web.settings.invalid_change import InvalidChangeError

type Edits = dict[KeyPath, Any]
"""The new value at each key path. None removes the key."""


class EditConflictError(PromptingError):
    """A value that the user edited has changed in the file since the form was rendered."""


@dataclass(frozen=True)
class Change:
    """New text for a home file, with a description for the user."""

    original: HomeFile
    text: str
    title: str
    details: Sequence[str] = ()
    secret_files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The content of each secret file to create, by its path relative to the home file."""

    @property
    def id(self) -> str:
        """A digest that is equal for equal changes, so that a repeated request finds it."""
        return hash_text(self.original.text + self.text)

    @property
    def description_digest(self) -> str:
        """A digest of what the user confirms, which other edits to the file do not affect."""
        return hash_text("\n".join([self.title, *self.details]))

    @property
    def is_empty(self) -> bool:
        """Whether the text is unchanged."""
        return self.text == self.original.text


@dataclass(frozen=True)
class HomeSnapshot:
    """The text of a home file at one time, and the home parsed from it."""

    file: HomeFile
    home: Home

    @property
    def version(self) -> str:
        """A digest of the text, for a form that applies only to this exact text."""
        return hash_text(self.file.text)

    def get_raw_value(self, key_path: KeyPath) -> Any:
        """Return the value that the file has at `key_path`, without defaults, or None."""
        value = self._data
        for key in key_path:
            try:
                value = None if isinstance(value, str) else value[key]
            except LookupError, TypeError:
                return None
        return value

    def build_change(
        self,
        title: str,
        edits: Mapping[KeyPath, Any],
        details: Sequence[str] = (),
        up: KeyPath = (),
    ) -> Change:
        """Apply `edits`, then move the entry at `up` up. Raise `InvalidChangeError`.

        A `NewSecret` among the values is replaced by a reference to a new secret file.
        """
        text, source = self.file.text, self.file.path.name
        secret_files: dict[str, str] = {}
        edits = _extract_secrets(edits, secret_files)
        try:
            text = edit_home(text, edits, source) if edits else text
            if comment_edits := self._restore_comments(edits, text):
                text = edit_home(text, comment_edits, source)
            text = move_entry_up(text, up, source) if up else text
        except HomeError as error:
            raise InvalidChangeError(error, self.home) from None
        return Change(self.file, text, title, details, secret_files)

    def _restore_comments(self, edits: Mapping[KeyPath, Any], new_text: str) -> Edits:
        """Return edits that re-attach the comments lost by rewriting a whole list or section."""
        comment_edits: Edits = {}
        for key_path, value in edits.items():
            if value is None or not isinstance(self.get_raw_value(key_path), list | dict):
                continue
            if lost_comments := find_lost_comments(self.file.text, new_text, key_path):
                comment_edits[key_path] = Commented(value, "\n".join(lost_comments))
        return comment_edits

    @cached_property
    def _data(self) -> Any:
        return read_document(self.file.text).data


@dataclass(frozen=True)
class NewSecret:
    """A secret in an edit. It is stored in a private file when the change is saved."""

    text: str = field(repr=False)
    path: str = field(default_factory=generate_secret_path)


def _extract_secrets(value: Any, secret_files: dict[str, str]) -> Any:
    if isinstance(value, NewSecret):
        secret_files[value.path] = value.text
        return {"file": value.path}
    if isinstance(value, Mapping):
        return {key: _extract_secrets(item, secret_files) for key, item in value.items()}
    return value


def hash_text(text: str) -> str:
    """Return a short digest of `text`."""
    return sha256(text.encode()).hexdigest()[:16]


def generate_id(name: str, existing_ids: Collection[str]) -> str:
    """Return an id derived from `name` that is not in `existing_ids`."""
    id = stem = "_".join(re.findall(r"[^\W_]+", name.lower()))[:60] or "item"
    count = 1
    while id in existing_ids:
        id = f"{stem}_{(count := count + 1)}"
    return id
