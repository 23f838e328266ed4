"""The secrets in the state directory, and the link keys and session tokens signed with them.

Each home has a secret, and the daemon has one for all of its homes. Replacing a secret revokes
every key and token that was signed with it.
"""

import hashlib
import hmac
import os
import secrets
import threading
import time
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from prompting.errors import PromptingError
from prompting.formatting import HOUR

MIN_SECRET_LENGTH = 16
OPERATOR_LINK_LIFETIME = HOUR
"""The operator's link is written to the log, which is often kept, forwarded or published."""
ALL_HOMES = "all.homes"
"""The scope of the whole daemon. It cannot collide with a home's name, which has no dot."""


class Role(IntEnum):
    """Each role has all permissions of the lower ones. The names are part of each signature."""

    ANYONE = 0
    RESIDENT = 1
    CARER = 2
    OPERATOR = 3


class Grant(NamedTuple):
    """A role in one home, or the operator's role in `ALL_HOMES`."""

    home: str
    role: Role


OPERATOR = Grant(ALL_HOMES, Role.OPERATOR)


def list_grants(scope: str) -> list[Grant]:
    """Return the grants that the secret of `scope` signs, with the highest role first."""
    if scope == ALL_HOMES:
        return [OPERATOR]
    return [Grant(scope, Role.CARER), Grant(scope, Role.RESIDENT)]


class Keys:
    """Creates and verifies link keys and session tokens. A scope is a home or `ALL_HOMES`."""

    def __init__(self, state: Path) -> None:
        self.state_directory = state
        self._write_lock = threading.Lock()

    def get_secret_path(self, scope: str) -> Path:
        """Return the path of the secret of `scope`."""
        return self.state_directory / f"{scope}.secret"

    def read_secret(self, scope: str) -> str:
        """Read or create the secret. It is not cached, so a change to its file applies at once."""
        path = self.get_secret_path(scope)
        try:
            with self._write_lock:
                if not path.exists() or not path.stat().st_size:
                    _append_line(path, secrets.token_urlsafe(18))
            secret = path.read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise PromptingError(f"cannot use the page's secret {path}: {error}") from error
        if len(secret) < MIN_SECRET_LENGTH:
            raise PromptingError(
                f"{path}: a secret needs at least {MIN_SECRET_LENGTH} characters; "
                "delete the file to have a new one made"
            )
        return secret

    def rotate_secret(self, scope: str) -> None:
        """Revoke every link and session of `scope`."""
        with self._write_lock:
            for path in (self.get_secret_path(scope), self._get_revocation_path(scope)):
                path.unlink(missing_ok=True)

    def create_link_key(self, grant: Grant) -> str:
        """Return the key of a sign-in link. An operator's expires; none reveals the secret."""
        if grant != OPERATOR:
            return self._sign_message(grant, "link")
        expires_at = round(time.time() + OPERATOR_LINK_LIFETIME)
        return f"{expires_at}-{self._sign_message(grant, f'link until {expires_at}')}"

    def verify_link_key(self, scope: str, key: str) -> Grant | None:
        """Return what `key`, which is a link key or the secret itself, grants in `scope`."""
        grants = list_grants(scope)
        if _compare_tokens(key, self.read_secret(scope)):
            return grants[0]
        if scope != ALL_HOMES:
            return self._verify_signature(scope, "link", key)
        expires_at, _, signature = key.partition("-")
        grant = self._verify_signature(scope, f"link until {expires_at}", signature)
        return grant if grant and time.time() < int(expires_at) else None

    def create_session_token(self, grant: Grant) -> str:
        """Return the value of one browser's cookie."""
        session_id = secrets.token_hex(8)
        return f"{session_id}.{self._sign_message(grant, f'sign-in {session_id}')}"

    def verify_session_token(self, scope: str, token: str) -> Grant | None:
        """Return what `token` grants in `scope`, or None if it is invalid or revoked."""
        session_id, _, signature = token.partition(".")
        revocation_path = self._get_revocation_path(scope)
        if revocation_path.exists() and session_id in revocation_path.read_text().split():
            return None
        return self._verify_signature(scope, f"sign-in {session_id}", signature)

    def revoke_session_token(self, scope: str, token: str) -> None:
        """Revoke `token`, so that a copy of the cookie stops working too."""
        if self.verify_session_token(scope, token):
            with self._write_lock:
                _append_line(self._get_revocation_path(scope), token.partition(".")[0])

    def _get_revocation_path(self, scope: str) -> Path:
        return self.state_directory / f"{scope}.signed-out"

    def _verify_signature(self, scope: str, purpose: str, signature: str) -> Grant | None:
        for grant in list_grants(scope):
            if _compare_tokens(signature, self._sign_message(grant, purpose)):
                return grant
        return None

    def _sign_message(self, grant: Grant, purpose: str) -> str:
        message = f"{grant.home} {grant.role.name} {purpose}".encode(errors="replace")
        return hmac.new(self.read_secret(grant.home).encode(), message, hashlib.sha256).hexdigest()[
            :32
        ]


def _compare_tokens(actual: str, expected: str) -> bool:
    return hmac.compare_digest(actual.encode(errors="replace"), expected.encode())


def _append_line(path: Path, line: str) -> None:
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{line}\n")
