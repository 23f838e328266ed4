"""Save changes to one home file, with its secret files, and undo the last one."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home import Home, load_home, parse_home
from prompting.home.home_file import HomeFile, write_private_file
from prompting.home.secret_store import (
    SECRET_FILES_LOCK,
    claim_secrets,
    find_used_names,
    is_generated_file,
)
from prompting.web.settings.change import Change, EditConflictError, HomeSnapshot, hash_text
from prompting.web.settings.undo import UndoRecord, UndoStore, compute_patch

EDIT_CONFLICT_MESSAGE = _(
    "The settings were changed meanwhile, here or by hand, so nothing was saved. "
    "Look at them as they are now, and make your change again."
)


class OperatorRequiredError(PromptingError):
    """A carer tried to save or undo a change that the operator made."""

    def __init__(self) -> None:
        super().__init__(_("That change was made with the operator's link, and needs that link."))


class HomeEditor:
    """Edits the home file at `path`. A draft has neither `state_directory` nor `undo_path`."""

    def __init__(
        self, path: Path, state_directory: Path | None = None, undo_path: Path | None = None
    ) -> None:
        self.path, self._state_directory = path, state_directory
        self._undo_store = UndoStore(undo_path)

    @property
    def is_writable(self) -> bool:
        """Whether the file can be replaced. A provider may have made it read-only."""
        path = self.path.resolve()
        return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)

    def read_snapshot(self, expected_version: str | None = None) -> HomeSnapshot:
        """Read the file. Raise `EditConflictError` if `expected_version` is given and is stale."""
        snapshot = HomeSnapshot(HomeFile.from_path(self.path), load_home(self.path))
        if expected_version not in (None, snapshot.version):
            raise EditConflictError(EDIT_CONFLICT_MESSAGE)
        if self._state_directory:
            claim_secrets(snapshot.home, self.path, self._state_directory)
        return snapshot

    def save_change(self, change: Change, by_operator: bool = True) -> None:
        """Save `change`, or raise `PromptingError` with nothing changed. This is idempotent."""
        with SECRET_FILES_LOCK:
            text = HomeFile.from_path(self.path).text
            if text == change.text:
                return
            if text != change.original.text:
                raise EditConflictError(EDIT_CONFLICT_MESSAGE)
            old_home = parse_home(text)
            deleted_files = self._write_files(change.original, change.text, change.secret_files)
            patch = compute_patch(text, change.text)
            record = UndoRecord(
                change.title, hash_text(change.text), patch, by_operator, deleted_files
            )
            inline_secrets = (
                secret.read_value() for secret in old_home.list_secrets() if secret.value
            )
            is_secret = any(
                secret in old for secret in inline_secrets for _start, _end, old in patch
            )
            self._undo_store.store_record(record, is_secret)

    def get_undo_record(self, text: str) -> UndoRecord | None:
        """Return the last change, unless the file's `text` has been edited by hand since."""
        with SECRET_FILES_LOCK:
            return self._undo_store.load_record(text)

    def undo_change(self, snapshot: HomeSnapshot, by_operator: bool) -> str:
        """Revert the last change, and return its title."""
        with SECRET_FILES_LOCK:
            if not (record := self.get_undo_record(snapshot.file.text)):
                raise PromptingError(_("There is no change to undo."))
            if record.by_operator and not by_operator:
                raise OperatorRequiredError
            old_text = record.revert_text(snapshot.file.text)
            self._write_files(snapshot.file, old_text, record.secret_files)
            self._undo_store.clear_record()
        return record.title

    def _write_files(
        self, original: HomeFile, text: str, secret_files: Mapping[str, str]
    ) -> dict[str, str]:
        """Write `secret_files` and `text`. Delete and return the secret files that it drops."""
        directory = self.path.parent
        try:
            for name, content in secret_files.items():
                write_private_file(directory / name, content)
            original.save_text(text)
        except PromptingError as error:
            self._delete_unused_files({Path(name) for name in secret_files})
            if not isinstance(cause := error.__cause__, OSError):
                raise
            message = _(
                "The computer could not store the settings, so nothing was changed: {reason}."
            )
            raise PromptingError(message.format(reason=cause.strerror)) from error
        return self._delete_unused_files(_get_secret_paths(parse_home(original.text)))

    def _delete_unused_files(self, relative_paths: set[Path]) -> dict[str, str]:
        deleted_files: dict[str, str] = {}
        if not (generated_paths := list(filter(is_generated_file, relative_paths))):
            return deleted_files
        with suppress(OSError):
            used_names = find_used_names(self.path.parent)
            for relative_path in generated_paths:
                if relative_path.name not in used_names and len(relative_path.parts) == 2:
                    with suppress(OSError, ValueError):
                        path = self.path.parent / relative_path
                        content = path.read_text(encoding="utf-8")
                        path.unlink()
                        deleted_files[str(relative_path)] = content
        return deleted_files


def _get_secret_paths(home: Home) -> set[Path]:
    return {secret.file for secret in home.list_secrets() if secret.file}
