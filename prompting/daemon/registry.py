"""Ties the stored data under a home's name to one household, and expires it after removal.

`<name>.identity` in the state directory holds a fingerprint of the home file and, once the file
has gone, the time of its removal. If the same household returns within the retention period, it
gets its journal and links back. If another household takes the name, the old files move to
`removed/`, so the old links stop working and no alert or reminder carries over.
"""

import logging
import re
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Self

from pydantic import BaseModel, FiniteFloat, ValidationError

from prompting.errors import PromptingError
from prompting.formatting import DAY
from prompting.home import Home
from prompting.home.contacts import Contact
from prompting.journal.database import DEFAULT_RETENTION_DAYS, acquire_lock, get_journal_path

ARCHIVE_DIRECTORY = "removed"
_DATA_SUFFIX_PATTERNS = (
    "secret",
    "signed-out",
    "undo*",
    "starts",
    "media",
    "consent",
    "sqlite*",
    "identity",
)
"""In order of removal: the links end first, and the identity remains if a step fails."""
_CORRUPT_COPY_NAME = re.compile(r"[^.]+\.sqlite\.damaged-(?P<milliseconds>\d+)(-wal|-shm)?")
_ARCHIVE_NAME = re.compile(r"[^.]+\.(?P<milliseconds>\d+)")

log = logging.getLogger(__name__)


class _Fingerprint(BaseModel):
    """Digests of the contacts' addresses and of the sensors. The field names are stored."""

    contacts: list[str]
    sensors: list[str]
    has_unreadable_url: bool = False

    @classmethod
    def from_home(cls, home: Home) -> Self:
        contacts = home.contacts.values()
        return cls(
            contacts=sorted(
                _hash_text(_read_address(contact) or _get_url_source(contact))
                for contact in contacts
            ),
            has_unreadable_url=not all(map(_read_address, contacts)),
            sensors=sorted(
                _hash_text(sensor.topic or sensor.entity or id)
                for id, sensor in home.sensors.items()
            ),
        )

    def has_other_contacts(self, previous: Self) -> bool:
        """Return whether `previous` had contacts, and none of them remains."""
        return bool(previous.contacts) and set(previous.contacts).isdisjoint(self.contacts)

    def has_known_other_contacts(self, previous: Self) -> bool:
        """As `has_other_contacts`, but False if an unreadable secret could explain it."""
        is_uncertain = self.has_unreadable_url or previous.has_unreadable_url
        return self.has_other_contacts(previous) and not is_uncertain

    def matches_household(self, previous: Self) -> bool:
        """Return whether most sensors of `previous` remain, and a contact if either has any."""
        has_common_contact = bool(previous.contacts) and not self.has_other_contacts(previous)
        has_same_contacts = has_common_contact or previous.contacts == self.contacts
        return has_same_contacts and not self.has_other_sensors(previous)

    def has_other_sensors(self, previous: Self) -> bool:
        """Return whether fewer than half of the sensors of `previous` remain."""
        return 2 * len(set(previous.sensors) & set(self.sensors)) < len(set(previous.sensors))


class _Identity(BaseModel):
    """The content of an identity file. The field names are stored."""

    source: str
    """The daemon's `--home` path. Daemons that share a state directory skip each other's homes."""
    file: str = ""
    fingerprint: _Fingerprint | None = None
    """None for a journal that was already without a home file when it was first seen."""
    removed_at: FiniteFloat | None = None


class HomeRegistry:
    """The identities in `state_directory` of the homes that are loaded from `source`."""

    def __init__(
        self, state_directory: Path, source: Path, retention_days: int = DEFAULT_RETENTION_DAYS
    ) -> None:
        self._directory, self._source = state_directory, str(source.resolve())
        self._is_directory_source = source.is_dir()
        self._retention = retention_days * DAY

    def is_name_reused(self, home: Home, is_new_file: bool = False) -> bool:
        """Return whether the data stored under the name of `home` is another household's.

        `is_new_file` means that the home file has just been created by the set-up.
        """
        identity, fingerprint = self._read_identity(home.name), _Fingerprint.from_home(home)
        if identity is None:  # a first start, an upgrade, or a journal that was moved here
            return is_new_file and get_journal_path(self._directory, home.name).exists()
        if identity.removed_at is not None and self._is_expired(identity.removed_at):
            return True
        if (previous := identity.fingerprint) is None:
            return is_new_file
        if identity.removed_at is not None or is_new_file:
            return not fingerprint.matches_household(previous)
        # No removal was observed, so this is an edit unless little of the old home is left.
        other_contacts = fingerprint.has_known_other_contacts(previous)
        other_sensors = fingerprint.has_other_sensors(previous)
        if self._is_journal_stale(home.name):
            return other_contacts or other_sensors
        return other_contacts and other_sensors

    def is_same_household(self, home: Home) -> bool:
        """Return whether the stored identity shows that the data is that of `home`."""
        previous = self._read_fingerprint(home.name)
        return previous is not None and _Fingerprint.from_home(home).matches_household(previous)

    def is_other_household(self, home: Home) -> bool:
        """Return whether neither the stored sensors nor the stored contacts are those of `home`."""
        previous, fingerprint = self._read_fingerprint(home.name), _Fingerprint.from_home(home)
        return (
            previous is not None
            and fingerprint.has_known_other_contacts(previous)
            and fingerprint.has_other_sensors(previous)
        )

    def list_data_files(self, name: str) -> list[Path]:
        """Return the files and directories of the home `name`, in order of removal."""
        patterns = (f"{name}.{suffix}" for suffix in _DATA_SUFFIX_PATTERNS)
        return [path for pattern in patterns for path in sorted(self._directory.glob(pattern))]

    def list_archives(self, name: str) -> list[Path]:
        """Return the archived state directories of earlier homes that were called `name`."""
        return sorted(self._directory.glob(f"{ARCHIVE_DIRECTORY}/{name}.*"))

    def archive_home(self, name: str) -> None:
        """Move the files of the stopped home `name` to the archive, or raise `PromptingError`."""
        identity = self._read_identity(name)
        removed_at = identity.removed_at if identity and identity.removed_at else time.time()
        archive = self._directory / ARCHIVE_DIRECTORY / f"{name}.{round(removed_at * 1000)}"
        lock = acquire_lock(get_journal_path(self._directory, name))
        try:
            archive.parent.mkdir(0o700, exist_ok=True)
            archive.mkdir(0o700, exist_ok=True)
            for path in self.list_data_files(name):
                path.replace(archive / path.name)
        except OSError as error:
            raise PromptingError(
                f'cannot move the data of the previous home "{name}" to {archive}: {error.strerror}'
            ) from error
        finally:
            lock.release()
        log.warning(
            "%s: this is not the home that had this name before, so it has a new journal and new "
            "links. The previous home's data is in %s until it expires.",
            name,
            archive,
        )

    def register_home(self, home: Home, file: Path) -> None:
        """Store the identity of `home`, which has been loaded from `file`."""
        fingerprint = _Fingerprint.from_home(home)
        identity = _Identity(source=self._source, file=file.name, fingerprint=fingerprint)
        self._write_identity(home.name, identity)

    def mark_removed_homes(
        self, defined_names: Collection[str], unreadable_files: Collection[Path]
    ) -> None:
        """Start the retention period of each home that neither of the arguments accounts for."""
        unreadable_names = {file.name for file in unreadable_files}
        for name in self._list_home_names().difference(defined_names):
            if identity := self._read_identity(name):
                is_removed = (
                    identity.source == self._source and identity.file not in unreadable_names
                )
            else:
                identity = _Identity(source=self._source)
                is_removed = self._is_directory_source and not unreadable_files
            if is_removed and identity.removed_at is None and not self._is_in_use(name):
                self._write_identity(name, identity.model_copy(update={"removed_at": time.time()}))

    def prune_expired_data(self) -> None:
        """Delete the removed homes, archives and corrupt journal copies that are past retention."""
        for name in self._list_home_names():
            identity = self._read_identity(name)
            if identity and identity.removed_at and self._is_expired(identity.removed_at):
                self._delete_home(name, identity)
        for pattern, paths in (
            (_CORRUPT_COPY_NAME, self._directory.glob("*.damaged-*")),
            (_ARCHIVE_NAME, self._directory.glob(f"{ARCHIVE_DIRECTORY}/*")),
        ):
            for path in list(paths):
                match = pattern.fullmatch(path.name)
                if match and self._is_expired(int(match["milliseconds"]) / 1000):
                    _delete_expired_path(path)

    def _delete_home(self, name: str, identity: _Identity) -> None:
        if identity.source != self._source or self._is_in_use(name):
            return
        lock_path = get_journal_path(self._directory, name).with_suffix(".lock")
        for path in [*self.list_data_files(name), lock_path]:
            _delete_expired_path(path)
        log.info("%s: this removed home's data is past retention, and has been deleted", name)

    def _is_expired(self, timestamp: float) -> bool:
        return time.time() - timestamp > self._retention

    def _is_journal_stale(self, name: str) -> bool:
        times = [path.stat().st_mtime for path in self._directory.glob(f"{name}.sqlite*")]
        return bool(times) and self._is_expired(max(times))

    def _is_in_use(self, name: str) -> bool:
        try:
            acquire_lock(get_journal_path(self._directory, name)).release()
        except PromptingError:
            return True
        return False

    def _list_home_names(self) -> set[str]:
        paths = [*self._directory.glob("*.sqlite"), *self._directory.glob("*.identity")]
        return {path.stem for path in paths if re.fullmatch(r"[\w-]+", path.stem)}

    def _read_fingerprint(self, name: str) -> _Fingerprint | None:
        identity = self._read_identity(name)
        return identity.fingerprint if identity else None

    def _read_identity(self, name: str) -> _Identity | None:
        try:
            content = (self._directory / f"{name}.identity").read_bytes()
            return _Identity.model_validate_json(content)
        except OSError, ValidationError:
            return None

    def _write_identity(self, name: str, identity: _Identity) -> None:
        if identity == self._read_identity(name):
            return
        path = self._directory / f"{name}.identity"
        try:
            path.touch(0o600)
            path.write_text(identity.model_dump_json(), encoding="utf-8")
        except OSError as error:  # the home must run even on a full disk
            log.warning("cannot write %s: %s", path, error.strerror)


def _read_address(contact: Contact) -> str | None:
    """Return the phone or URL of `contact`, or None if its secret cannot be read."""
    if contact.url is None:
        return contact.phone
    with suppress(PromptingError):
        return contact.url.read_value()
    return None


def _get_url_source(contact: Contact) -> str:
    return str(contact.url and (contact.url.file or contact.url.env))


def _hash_text(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def delete_path(path: Path) -> None:
    """Delete a file, a link or a directory tree, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _delete_expired_path(path: Path) -> None:
    try:
        delete_path(path)
    except OSError as error:
        log.warning("cannot delete the expired %s: %s", path, error.strerror)
