"""Replace a file atomically: after an error or a power cut it holds the old or the new content."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path


def write_atomically(
    path: Path,
    content: bytes,
    mode: int | None = None,
    before_replace: Callable[[], None] | None = None,
) -> None:
    """Write `content` to a temporary file, flush it to disk, and rename it to `path`.

    `mode` gives the permission bits; None applies the umask. `before_replace` may raise to cancel.
    Raise `OSError`, with `path` unchanged and no temporary file left, if any step fails.
    """
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.tmp")
    initial_mode = 0o666 if mode is None else 0o600
    try:
        with open(
            temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, initial_mode)
        ) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            temporary_path.chmod(mode)
        if before_replace:
            before_replace()
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
