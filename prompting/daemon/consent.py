"""The statement that is read to the resident, and the record of who agreed to it and when.

The record is `<name>.consent` in the state directory. It is not in the journal, whose rows expire.
"""

import threading
from enum import StrEnum
from math import inf
from pathlib import Path

from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError

from prompting.errors import PromptingError
from prompting.formatting import _, join_with_and, ngettext, translate
from prompting.home import Home
from prompting.home.atomic_write import write_atomically
from prompting.journal.coverage import Gap

MAX_NAME_LENGTH = 100
MAX_ENTRY_COUNT = 1000
_WRITE_LOCK = threading.Lock()


class ConsentDecision(StrEnum):
    """The values are stored."""

    RESIDENT_AGREED = "resident_agreed"
    REPRESENTATIVE_AGREED = "representative_agreed"
    WITHDRAWN = "withdrawn"


class ConsentEntry(BaseModel):
    """One decision, with the statement that it applies to. The field names are stored."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    time: FiniteFloat
    name: str
    decision: ConsentDecision
    statement: list[str]
    sensors: list[str]
    contacts: list[str]

    def covers_home(self, home: Home) -> bool:
        """Return whether it is an agreement, and `home` has gained no sensor or contact since."""
        return (
            self.decision is not ConsentDecision.WITHDRAWN
            and home.sensors.keys() <= set(self.sensors)
            and home.contacts.keys() <= set(self.contacts)
        )


class _ConsentFile(BaseModel):
    model_config = ConfigDict(defer_build=True)

    entries: list[ConsentEntry]


def build_statement(home: Home, retention_days: int) -> list[str]:
    """Return the sentences for the resident, in the home's language."""
    rooms = sorted({sensor.room for sensor in home.sensors.values() if sensor.room})
    other_names = [sensor.name for sensor in home.sensors.values() if sensor.kind != "motion"]
    has_motion = len(other_names) < len(home.sensors)
    sentences = [
        _("There are small sensors in your home. They take no pictures and record no sound."),
        has_motion and _("They notice when somebody moves about."),
        rooms and _("They are in these rooms: {rooms}.", rooms=join_with_and(rooms)),
        other_names and _("They also report on: {things}.", things=join_with_and(other_names)),
        _("A computer writes down what they notice, and when."),
        _("This shows when you get up, eat, go out and go to bed."),
        home.medicine and _("It also shows when your medicine box is opened."),
        _("It may speak to you, to remind you of something or to ask whether you are all right."),
        home.contacts
        and _(
            "If you may need help, it sends a message to: {names}. They may also get a short "
            "report on your day.",
            names=join_with_and(list(home.contacts)),
        ),
        _("Your carers can look at all this, and so can whoever looks after the computer."),
        ngettext(
            "The details are deleted after {count} day. A few numbers about each day are kept for "
            "three years.",
            "The details are deleted after {count} days. A few numbers about each day are kept for "
            "three years.",
            retention_days,
        ),
        _("You can say no. You can have it paused, or have everything deleted, at any time."),
        _("Is that all right with you?"),
    ]
    return [translate(text, home.language) for text in sentences if isinstance(text, str)]


def get_consent_path(state_directory: Path, home_name: str) -> Path:
    """Return the path of the consent record of `home_name`."""
    return state_directory / f"{home_name}.consent"


def get_draft_consent_path(draft_path: Path) -> Path:
    """Return the path of the consent record of a home that is still being set up."""
    return draft_path.with_suffix(".consent")


def move_draft_consent(draft_path: Path, state_directory: Path, home_name: str) -> None:
    """Move the draft's entries, if any, to the record of the home that it has become."""
    source = get_draft_consent_path(draft_path)
    if entries := read_entries(source):
        append_entries(get_consent_path(state_directory, home_name), *entries)
        source.unlink()


def read_entries(path: Path) -> list[ConsentEntry]:
    """Return the entries of the record at `path`, oldest first, or [] if there is none."""
    try:
        return _ConsentFile.model_validate_json(path.read_bytes()).entries
    except FileNotFoundError:
        return []
    except OSError, ValidationError:
        message = _("The record of agreement in {path} cannot be read.", path=str(path))
        raise PromptingError(message) from None


def is_withdrawn(entries: list[ConsentEntry]) -> bool:
    """Return whether the latest of `entries` is a withdrawal."""
    return bool(entries) and entries[-1].decision is ConsentDecision.WITHDRAWN


def list_withdrawals(entries: list[ConsentEntry]) -> list[Gap]:
    """Return the interval from each withdrawal in `entries` to the next decision, if any."""
    end_times = [*(entry.time for entry in entries), inf][1:]
    return [
        Gap(entry.time, end_time)
        for entry, end_time in zip(entries, end_times, strict=True)
        if entry.decision is ConsentDecision.WITHDRAWN
    ]


def create_entry(
    home: Home, retention_days: int, now: float, name: str, decision: str
) -> ConsentEntry:
    """Return the entry for a form's `name` and `decision`, or raise `PromptingError`."""
    name = " ".join(name.split())
    if decision not in ConsentDecision:
        raise PromptingError(_("Choose who agreed."))
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise PromptingError(
            _("Give the person's name, in at most {count} characters.", count=MAX_NAME_LENGTH)
        )
    return ConsentEntry(
        time=now,
        name=name,
        decision=ConsentDecision(decision),
        statement=build_statement(home, retention_days),
        sensors=list(home.sensors),
        contacts=list(home.contacts),
    )


def append_entries(path: Path, *new_entries: ConsentEntry) -> None:
    """Add `new_entries` to the record at `path`, or raise `PromptingError`."""
    with _WRITE_LOCK:
        record = _ConsentFile(entries=[*read_entries(path), *new_entries][-MAX_ENTRY_COUNT:])
        try:
            write_atomically(path, record.model_dump_json(indent=1).encode(), 0o600)
        except OSError as error:
            message = _("The decision could not be saved: {reason}", reason=error.strerror)
            raise PromptingError(message) from error
