"""A setting that must never be displayed, such as a contact's URL or a token."""

import os
import re
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from pydantic import SecretStr, model_validator

from prompting.errors import PromptingError
from prompting.home.values import Section

MAX_LENGTH = 4000

_USAGE = "write the secret itself, or {file: PATH}, or {env: NAME}"
_URL = re.compile(r"[A-Za-z0-9]+://\S")


class SecretPurpose(StrEnum):
    """What a secret must look like."""

    URL = auto()
    TOKEN = auto()


class Secret(Section):
    """Written inline, or as `{file: PATH}` or `{env: NAME}`. No error message quotes it.

    A file or variable is read on each use. A home file can therefore be checked on a machine that
    lacks the secret, and a new secret needs no restart.
    """

    value: SecretStr | None = None
    file: Path | None = None
    """Written relative to the home file; `load_home` prepends that file's directory."""
    env: str | None = None
    _purpose: SecretPurpose | None = None
    _access_error: str = ""

    @model_validator(mode="before")
    @classmethod
    def _validate_form(cls, raw: Any) -> Any:
        if isinstance(raw, str):
            raw = {"value": raw.strip()}
        if not isinstance(raw, dict) or len(raw) != 1:
            raise ValueError(_USAGE)
        ((form, text),) = raw.items()
        if form not in cls.model_fields or not isinstance(text, str) or not text:
            raise ValueError(_USAGE)
        if len(text) > MAX_LENGTH:
            raise ValueError(f"it is over {MAX_LENGTH:,} characters")
        if form == "value" and text.startswith("$"):
            raise ValueError("to take it from the environment, write {env: NAME}")
        if form == "env" and not re.fullmatch(r"[A-Za-z_]\w{0,99}", text):
            raise ValueError("env takes the name of a variable, such as DAUGHTER_URL")
        if form == "file" and ("://" in text or not text.isprintable()):
            raise ValueError("file takes the path of a file that holds the secret")
        return raw

    @property
    def source(self) -> str:
        """The file or variable that holds the secret, for messages."""
        return f"the file {self.file}" if self.file else f"the variable {self.env}"

    @property
    def access_error(self) -> str:
        """Why this home may not read the secret, or "" if it may."""
        return self._access_error

    def set_context(self, directory: Path, purpose: SecretPurpose) -> None:
        """Resolve `file` against `directory`, and require a value that suits `purpose`."""
        self._purpose = purpose
        if self.file:
            self.file = directory / self.file

    def deny_access(self, reason: str) -> None:
        """Make `read_value` fail with `reason`. The rest of the home keeps running."""
        self._access_error = f"{self.source} may not be used: {reason}"

    def read_value(self) -> str:
        """Return the secret, or raise a `PromptingError` that names its source."""
        if self.value:
            return self.value.get_secret_value()
        if self._access_error:
            raise PromptingError(self._access_error)
        text = _read_file(self.file) if self.file else os.environ.get(str(self.env), "")
        if not (text := text.strip()):
            raise PromptingError(f"{self.source} is {'empty' if self.file else 'not set'}")
        if len(text) > MAX_LENGTH or not text.isprintable():
            message = f"{self.source} must hold the secret alone, as one line of UTF-8 text"
            raise PromptingError(message)
        if self._purpose is SecretPurpose.URL and not _URL.match(text):
            raise PromptingError(f"{self.source} must hold a whole URL, such as ntfys://HOST/TOPIC")
        if self._purpose is SecretPurpose.TOKEN and _URL.match(text):
            raise PromptingError(f"{self.source} holds a URL, not a token")
        return text


def _read_file(path: Path) -> str:
    try:
        if not path.is_file():  # opening a named pipe would block indefinitely
            raise PromptingError(f"there is no file {path}")
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            return file.read(2 * MAX_LENGTH)
    except OSError as error:
        raise PromptingError(f"cannot read {path}: {error.strerror}") from None
