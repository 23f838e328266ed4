"""A home's recordings and pictures, as files in a directory beside its journal.

A file is named by `Utterance.key`. `<key>.txt` holds the text of a message that a carer has saved,
and `*.part` is an upload in progress. Every method may be called from any thread.
"""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from prompting.engine.policy.recordable import (
    Utterance,
    is_neutral_check,
    list_recordable_utterances,
)
from prompting.formatting import DAY, HOUR
from prompting.home import Home
from prompting.home.atomic_write import write_atomically

UNUSED_RETENTION = 7 * DAY
"""A file whose wording has gone is retained this long, so that the change can be undone."""
PARTIAL_UPLOAD_RETENTION = HOUR
PARTIAL_SUFFIX = ".part"


class MediaKind(StrEnum):
    """Each value is the extension of the stored file."""

    RECORDING = "mp3"
    PICTURE = "jpg"


def get_media_directory(state_directory: Path, home_name: str) -> Path:
    """Return the directory of the media of `home_name`. It exists only after the first upload."""
    return state_directory / f"{home_name}.media"


class MediaStore:
    """The files in `directory`. Methods raise `OSError`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def get_path(self, key: str, kind: MediaKind) -> Path:
        """Return the path of a file, whether or not it exists."""
        return self.directory / f"{key}.{kind}"

    def find_file(self, home: Home, utterance: Utterance, kind: MediaKind) -> Path | None:
        """Return the file to play or show with `utterance`. A neutral check has none."""
        path = self.get_path(utterance.key, kind)
        return path if path.exists() and not is_neutral_check(home, utterance) else None

    def read_recording(self, home: Home, utterance: Utterance) -> bytes | None:
        """Return the MP3 audio of `utterance`, or None if it has none or that is unreadable."""
        with suppress(OSError):
            path = self.find_file(home, utterance, MediaKind.RECORDING)
            return path.read_bytes() if path else None
        return None

    def create_directory(self) -> None:
        """Create the directory, with access for its owner alone."""
        self.directory.mkdir(0o700, exist_ok=True)

    def save_message(self, text: str) -> None:
        """Save `text` as a message, so that media can be attached to it."""
        self.create_directory()
        write_atomically(self.directory / f"{Utterance(text).key}.txt", text.encode(), 0o600)

    def list_messages(self) -> list[Utterance]:
        """Return the saved messages, sorted by text."""
        texts = (path.read_bytes().decode(errors="replace") for path in self._glob("*.txt"))
        return sorted(map(Utterance, texts))

    def list_utterances(self, home: Home, reminder_texts: Collection[str]) -> list[Utterance]:
        """Return everything that may have media: the home file's, reminders and saved messages."""
        free_texts = [*map(Utterance, reminder_texts), *self.list_messages()]
        allowed_texts = (text for text in free_texts if not is_neutral_check(home, text))
        return list(dict.fromkeys([*list_recordable_utterances(home), *allowed_texts]))

    def delete_utterance(self, key: str) -> None:
        """Delete the media of `key`, and its saved message."""
        for path in self._glob(f"{key}.*"):
            path.unlink(missing_ok=True)

    def prune_files(self, home: Home, reminder_texts: Collection[str]) -> None:
        """Delete abandoned uploads, and files whose wording has been gone for `UNUSED_RETENTION`.

        A file's modification time records when its wording was last seen in use.
        """
        if not (paths := self._glob("*")):
            return
        now = time.time()
        utterances = self.list_utterances(home, reminder_texts)
        utterances += list_recordable_utterances(home, include_disabled=True)
        used_keys = {utterance.key for utterance in utterances}
        for path in paths:
            with suppress(FileNotFoundError):  # a request deleted it meanwhile
                age = now - path.stat().st_mtime
                if path.suffix == PARTIAL_SUFFIX:
                    if age > PARTIAL_UPLOAD_RETENTION:
                        path.unlink()
                elif path.stem in used_keys:
                    os.utime(path)
                elif age > UNUSED_RETENTION:
                    path.unlink()

    def _glob(self, pattern: str) -> list[Path]:
        return list(self.directory.glob(pattern))
