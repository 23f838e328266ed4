"""Receives a file in chunks, and has a child process convert it.

Each chunk is within the server's limit on a request body, which therefore stays small for clients
that are not signed in.
"""

import re
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.journal.media_store import (
    PARTIAL_SUFFIX,
    PARTIAL_UPLOAD_RETENTION,
    MediaKind,
    MediaStore,
)
from prompting.web.resident.conversion import convert_upload
from prompting.web.settings.jobs import Job

CHUNK_BYTES = 120_000
MAX_UPLOAD_MEGABYTES = 40
MAX_PARTIAL_UPLOADS = 4
"""For each home. A further upload evicts the oldest."""
MAX_STORED_FILES = 1000
_INTERRUPTED = _("The upload was interrupted. Please try again.")


@dataclass(frozen=True, slots=True)
class Chunk:
    """The bytes from `offset` of a file of `total_size` bytes. The client chooses `upload_id`."""

    upload_id: str
    offset: int
    total_size: int
    content: bytes


class Uploads:
    """The uploads of all homes. Methods may be called from any thread."""

    def __init__(self) -> None:
        self._jobs: dict[Path, Job[int]] = {}
        self._lock = threading.Lock()

    def append_chunk(self, store: MediaStore, key: str, kind: MediaKind, chunk: Chunk) -> None:
        """Append `chunk`, or raise `PromptingError`. The last one starts the conversion."""
        if not 0 < chunk.total_size <= MAX_UPLOAD_MEGABYTES * 10**6:
            raise PromptingError(
                _(
                    "Choose a file that is not empty, of {size} MB at most.",
                    size=MAX_UPLOAD_MEGABYTES,
                )
            )
        path, end = _get_partial_path(store, chunk.upload_id), chunk.offset + len(chunk.content)
        target = store.get_path(key, kind)
        with self._lock:
            if chunk.offset == 0 and path not in self._jobs:
                self._start_upload(store, path, target)
            is_in_order = path.exists() and 0 <= chunk.offset <= path.stat().st_size
            if not is_in_order or end > chunk.total_size or path in self._jobs:
                raise PromptingError(_INTERRUPTED)
            with path.open("r+b") as file:
                file.seek(chunk.offset)
                file.write(chunk.content)
            if end == chunk.total_size:
                self._jobs[path] = Job(partial(convert_upload, path, target, kind))

    def is_finished(self, store: MediaStore, upload_id: str) -> bool:
        """Return whether the upload is stored. Raise `PromptingError` if its conversion failed."""
        path = _get_partial_path(store, upload_id)
        if (job := self._jobs.get(path)) is None:
            raise PromptingError(_INTERRUPTED)
        if not job.is_done:
            return False
        path.unlink(missing_ok=True)  # a child that was killed has not deleted it
        if job.error:
            raise PromptingError(job.error)
        return True

    def _start_upload(self, store: MediaStore, path: Path, target: Path) -> None:
        oldest_start = time.time() - PARTIAL_UPLOAD_RETENTION
        self._jobs = {key: job for key, job in self._jobs.items() if job.started_at > oldest_start}
        store.create_directory()
        files = list(store.directory.iterdir())
        if len(files) >= MAX_STORED_FILES and not target.exists():
            raise PromptingError(_("This home has too many recordings and pictures. Remove some."))
        partial_files = [file for file in files if file.suffix == PARTIAL_SUFFIX]
        partial_files.sort(key=lambda file: file.stat().st_mtime, reverse=True)
        for file in partial_files[MAX_PARTIAL_UPLOADS - 1 :]:
            file.unlink(missing_ok=True)
        path.touch(0o600)


def _get_partial_path(store: MediaStore, upload_id: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{16}", upload_id):
        raise PromptingError("upload_id must be 16 hexadecimal digits")
    return store.directory / f"{upload_id}{PARTIAL_SUFFIX}"
