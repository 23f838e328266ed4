"""The learned starts that a carer has accepted: a model file in the state directory, one per home.

They are no part of the home's own model, which many homes may share. A start that no longer fits
the home, or an unreadable file, must not stop the home: the rule in the home file applies again.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from prompting.errors import PromptingError
from prompting.home import Home
lazy from prompting.classifier.learned_start import LearnedStart  # these import numpy
lazy from prompting.classifier.model import Model, create_start_model
lazy from prompting.classifier.model_file import load_model, save_model

log = logging.getLogger(__name__)


def get_starts_path(state_directory: Path, home_name: str) -> Path:
    """Return the path of the accepted starts of `home_name`."""
    return state_directory / f"{home_name}.starts"


def read_starts(path: Path) -> dict[str, LearnedStart]:
    """Return the starts at `path` by rule id, or none if the file is missing or unreadable."""
    try:
        return load_model(path).starts if path.is_file() else {}
    except (OSError, PromptingError) as error:
        log.warning("the accepted starts are ignored, and the home file's rules apply: %s", error)
        return {}


def write_starts(path: Path, starts: Mapping[str, LearnedStart]) -> None:
    """Replace the starts at `path`. With no `starts`, delete the file."""
    try:
        if starts:
            save_model(create_start_model(starts), path, mode=0o600)
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise PromptingError(f"cannot write {path}: {error.strerror}") from error


def add_accepted_starts(model: Model | None, home: Home, state_directory: Path) -> Model | None:
    """Return `model` with those accepted starts that apply to `home`, or `model` itself if none."""
    accepted = read_starts(get_starts_path(state_directory, home.name))
    starts = {id: start for id, start in accepted.items() if start.is_applicable(home, id)}
    if not starts:
        return model
    return replace(model, starts=model.starts | starts) if model else create_start_model(starts)


class AcceptedStartCache:
    """Returns the identical model for unchanged inputs, so that a reload leaves its home alone."""

    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory
        self._entries: dict[str, tuple[tuple[int, Home], Model | None, Model | None]] = {}

    def add_starts(self, model: Model | None, home: Home) -> Model | None:
        """Return the result of `add_accepted_starts`."""
        try:
            key = get_starts_path(self._state_directory, home.name).stat().st_ctime_ns, home
        except OSError:
            self._entries.pop(home.name, None)
            return model
        entry = self._entries.get(home.name)
        if entry is None or entry[0] != key or entry[1] is not model:
            merged_model = add_accepted_starts(model, home, self._state_directory)
            entry = self._entries[home.name] = key, model, merged_model
        return entry[2]
