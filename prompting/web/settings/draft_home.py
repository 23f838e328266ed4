"""The home file that the guided set-up edits. It is a hidden file, so no daemon runs it."""

import re
import unicodedata
from collections.abc import Collection
from itertools import chain, count
from pathlib import Path

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home.home_file import write_private_file
from prompting.home.phrases import BUILT_IN_PHRASES
from prompting.web.settings.change import Edits, HomeSnapshot
from prompting.web.settings.editor import HomeEditor
from prompting.web.settings.entries import list_time_zones

_INITIAL_TEXT = """\
# Written by the guided set-up. Change it on the page or by hand: comments are kept.
version: 1
name: home
zone: UTC
# In shadow mode prompts are recorded, and nothing is said to the resident.
mode: shadow
"""


class DraftHome:
    """A new home in `directory`. It is stored on disk, so the set-up resumes after a restart."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.editor = HomeEditor(directory / ".draft.yaml")

    @property
    def exists(self) -> bool:
        """Whether the draft file exists."""
        return self.editor.path.exists()

    def read_snapshot(self) -> HomeSnapshot:
        """Read the draft, creating it if it does not exist."""
        if not self.exists:
            write_private_file(self.editor.path, _INITIAL_TEXT)
        return self.editor.read_snapshot()

    def set_basics(self, title: str, zone: str, language: str, used_names: Collection[str]) -> None:
        """Set the required settings. The name is `title` in ASCII, and not in `used_names`."""
        if not (title := title.strip()):
            raise PromptingError(_("Give the home a short name, such as Mum."))
        if zone not in list_time_zones() or language not in BUILT_IN_PHRASES:
            raise PromptingError(_("Choose the time zone and the language from their lists."))
        stem = normalize_name(title)
        candidates = chain([stem], (f"{stem[:58]}-{number}" for number in count(2)))
        name = next(name for name in candidates if name.lower() not in used_names)
        edits: Edits = {("name",): name, ("zone",): zone, ("language",): language}
        edits["title",] = None if title == name else title
        self.editor.save_change(self.read_snapshot().build_change(_("Begin"), edits))

    def publish_home(self) -> str:
        """Save the draft as a home file, delete it, and return the home's name."""
        snapshot = self.editor.read_snapshot()
        if not snapshot.home.sensors:
            raise PromptingError(_("Choose at least one sensor first."))
        snapshot.file.save_text(snapshot.file.text, self._directory / f"{snapshot.home.name}.yaml")
        self.editor.path.unlink()
        (self._directory / ".draft.undo").unlink(missing_ok=True)  # from an earlier version
        return snapshot.home.name


def normalize_name(name: str) -> str:
    """Return the closest form of `name` that is valid as an MQTT topic level and a file name."""
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\w+", ascii_name.replace("'", "")))[:64] or "home"
