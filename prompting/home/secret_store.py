"""Which home owns each secret, and the deletion of generated secret files that no home uses."""

import logging
import os
import re
import secrets
import threading
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from prompting.formatting import DAY
from prompting.home.atomic_write import write_atomically
from prompting.home.schema import Home
from prompting.home.secret import Secret
from prompting.home.secret_access import HOME_FILE_SUFFIXES, SECRETS_DIRECTORY
from prompting.home.yaml_document import MAX_BYTES

OWNERS_DIRECTORY = "secret.owners"
"""In the state directory. A home's name has no dot, so this cannot collide with one."""
ORPHAN_RETENTION = 30 * DAY
"""How long the secrets of a missing home file are retained, in case the file is put back."""

SECRET_FILES_LOCK = threading.RLock()
"""Held from writing a secret file until a home file names it, so that pruning cannot intervene."""

_GENERATED_NAME = re.compile(r"[0-9a-f]{16}")
_SHARED_NAME = re.compile(r"(?i)shared([-_.].*)?")

log = logging.getLogger(__name__)


def generate_secret_path() -> str:
    """Return a new, unguessable path for a secret file, relative to the home file."""
    return f"{SECRETS_DIRECTORY}/{secrets.token_hex(8)}"


def is_generated_file(path: Path) -> bool:
    """Return whether `path` came from `generate_secret_path`. No other file is ever pruned."""
    return path.parent.name == SECRETS_DIRECTORY and bool(_GENERATED_NAME.fullmatch(path.name))


def claim_secrets(home: Home, home_path: Path, state_directory: Path) -> None:
    """Record `home_path` as the owner of its secrets, and deny those that another home owns.

    A home owns a file or variable from when it first names it, for as long as it names it.
    """
    for secret in home.list_secrets():
        if secret.value or secret.access_error:
            continue
        if secret.file and _is_daemon_state(secret.file, home_path, state_directory):
            secret.deny_access("it belongs to the daemon's state")
        elif not _is_shared(secret) and not _claim_secret(secret, home_path, state_directory):
            secret.deny_access('another home uses it; to share one, begin its name with "shared"')


def list_exclusive_sources(home: Home) -> set[str]:
    """Return the `Secret.source` of each file or variable that only one home may use."""
    return {
        secret.source for secret in home.list_secrets() if not (secret.value or _is_shared(secret))
    }


def list_owned_files(home: Home, home_path: Path, state_directory: Path) -> list[Path]:
    """Return the secret files that `home` alone uses or has used. Call `claim_secrets` first."""
    directory, claim_files = home_path.parent, list_claim_files(home_path, state_directory)
    files = [
        secret.file
        for secret in home.list_secrets()
        if secret.file and not (secret.access_error or _is_shared(secret))
    ]
    files += [
        file
        for file in filter(is_generated_file, directory.glob(f"{SECRETS_DIRECTORY}/*"))
        if _get_claim_path(file, state_directory) in claim_files
    ]
    other_text = "\n".join(
        _read_ascii(path) for path in _list_home_paths(directory) if path.name != home_path.name
    )
    owned_files = []
    for file in filter(Path.is_file, files):
        paths = [Path(os.path.realpath(file)), file] if file.is_symlink() else [file]
        patterns = (rf"(?<![\w.-]){re.escape(path.name)}(?![\w.:-])" for path in paths)
        if not re.search("|".join(patterns), other_text):
            owned_files += paths
    return list(dict.fromkeys(owned_files))


def list_claim_files(home_path: Path, state_directory: Path) -> list[Path]:
    """Return the files that record `home_path` as the owner of a secret."""
    return [
        path
        for path in sorted(state_directory.glob(f"{OWNERS_DIRECTORY}/*"))
        if (owner := _read_owner(path)) and owner.resolve() == home_path.resolve()
    ]


def _is_daemon_state(file: Path, home_path: Path, state_directory: Path) -> bool:
    target, state = Path(os.path.realpath(file)), state_directory.resolve()
    if home_path.parent.resolve().is_relative_to(state):
        return target.parent == state and target.suffix in (".secret", ".signed-out", ".undo")
    return target.is_relative_to(state)


def _is_shared(secret: Secret) -> bool:
    if secret.env == "SUPERVISOR_TOKEN":  # `secret_access` limits it to the Supervisor's address
        return True
    name = Path(os.path.realpath(secret.file)).name if secret.file else str(secret.env)
    return bool(_SHARED_NAME.fullmatch(name))


def _claim_secret(secret: Secret, home_path: Path, state_directory: Path) -> bool:
    """Return False if another home file owns `secret`."""
    claim_path = _get_claim_path(secret.file or str(secret.env), state_directory)
    owner, claimant = _read_owner(claim_path), home_path.absolute()
    if owner == claimant:
        return True
    name = secret.file.name if secret.file else str(secret.env)
    # A home file that was moved, or is run through another path, keeps its secrets.
    is_other_home = owner and owner.parent.resolve() == claimant.parent.resolve()
    if owner and is_other_home and owner.name != claimant.name:
        with suppress(FileNotFoundError):
            text = _read_ascii(owner)
            target_name = Path(os.path.realpath(secret.file)).name if secret.file else name
            if name in text or target_name in text:
                return False
    try:
        claim_path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(claim_path, os.fsencode(claimant), 0o600)
    except OSError as error:
        log.warning("%s: cannot record the owner of a secret: %s", home_path, error.strerror)
    return True


def prune_secret_files(directory: Path, state_directory: Path) -> None:
    """Delete the generated secret files in `directory` that none of its home files names.

    A file is deleted at once if its owner has dropped it, and otherwise after `ORPHAN_RETENTION`.
    Nothing is deleted if any home file is unreadable.
    """
    with SECRET_FILES_LOCK, suppress(OSError):
        files = list(filter(is_generated_file, (directory / SECRETS_DIRECTORY).iterdir()))
        used_names = find_used_names(directory) if files else set()
        for file in files:
            claim_path = _get_claim_path(file, state_directory)
            marker_path = claim_path.with_suffix(".unused")
            if file.name in used_names:
                marker_path.unlink(missing_ok=True)
                continue
            owner = _read_owner(claim_path)
            if not marker_path.exists() and not (owner and owner.exists()):
                marker_path.parent.mkdir(0o700, exist_ok=True)
                marker_path.touch()
            if not marker_path.exists() or _get_age(marker_path) > ORPHAN_RETENTION:
                for path in (file, claim_path, marker_path):
                    path.unlink(missing_ok=True)


def find_used_names(directory: Path) -> set[str]:
    """Return the generated names in any home file of `directory`, even a draft or invalid one."""
    texts = map(_read_ascii, _list_home_paths(directory))
    return {name for text in texts for name in _GENERATED_NAME.findall(text)}


def _list_home_paths(directory: Path) -> list[Path]:
    paths = (path for path in directory.iterdir() if path.suffix.lower() in HOME_FILE_SUFFIXES)
    return [path for path in paths if path.is_file()]


def _get_claim_path(source: Path | str, state_directory: Path) -> Path:
    key = os.path.realpath(source) if isinstance(source, Path) else source
    return state_directory / OWNERS_DIRECTORY / sha256(os.fsencode(key)).hexdigest()[:32]


def _read_owner(claim_path: Path) -> Path | None:
    try:
        return Path(os.fsdecode(claim_path.read_bytes()))
    except OSError:
        return None


def _read_ascii(path: Path) -> str:
    """Return the text of a home file for substring searches, whether it is UTF-8 or UTF-16."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES).replace(b"\0", b"").decode(errors="replace")


def _get_age(path: Path) -> float:
    return time.time() - path.stat().st_mtime
