"""Read a home file for editing, and save the edit atomically unless the file has changed."""

import stat
import threading
from dataclasses import dataclass
from pathlib import Path

from prompting.errors import PromptingError
from prompting.home.atomic_write import write_atomically
from prompting.home.loader import load_home, parse_home
from prompting.home.yaml_document import DocumentError, decode_text
from prompting.home.yaml_editor import edit_home

_SAVE_LOCK = threading.Lock()
"""The web server saves from several threads, and each must see what the previous one wrote."""


@dataclass(frozen=True)
class HomeFile:
    """The path of a home file, and its text at the time of reading."""

    path: Path
    text: str

    @classmethod
    def from_path(cls, path: str | Path) -> HomeFile:
        """Read a valid home file, or raise `PromptingError` with its errors."""
        load_home(path)
        return cls(Path(path), _read_text(Path(path)) or "")

    def save_text(
        self, text: str, output_path: Path | None = None, *, overwrite: bool = False
    ) -> None:
        """Replace the file with `text`, unless it has changed since it was read.

        With `output_path`, write there instead, with the same permissions and the same model.
        An existing file with different text at `output_path` is replaced only with `overwrite`.
        """
        display_path = output_path or self.path
        target, source = display_path.resolve(), self.path.resolve()
        model = parse_home(text, str(display_path)).model
        if model and not model.is_absolute() and display_path.parent.resolve() != source.parent:
            text = edit_home(text, {("model",): str((self.path.parent / model).resolve())})

        def check_conflict() -> None:
            if target == source and _read_text(source) != self.text:
                raise PromptingError(
                    f"{display_path} has changed since it was read, so nothing was saved; try again"
                )
            is_other_file = target != source and target.exists()
            if is_other_file and not overwrite and _read_text(target) != text:
                raise PromptingError(
                    f"{display_path} is there already; choose another name, or add --force"
                )

        try:
            with _SAVE_LOCK:
                mode = stat.S_IMODE(source.stat().st_mode)
                write_atomically(target, text.encode(), mode, check_conflict)
        except OSError as error:
            message = f"{display_path}: cannot save the home file: {error.strerror}"
            raise PromptingError(message) from error


def write_private_file(path: Path, text: str) -> None:
    """Atomically write a file that only its owner can read, creating its directory if needed."""
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        write_atomically(path, text.encode(), 0o600)
    except OSError as error:
        raise PromptingError(f"cannot write in {path.parent}: {error.strerror}") from error


def _read_text(path: Path) -> str | None:
    """Return the text of `path`, or None if it cannot be decoded as a home file."""
    try:
        return decode_text(path.read_bytes())
    except DocumentError:
        return None
