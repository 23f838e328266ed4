"""Restrict the files and environment variables that a home file may name as secrets.

A URL is only ever used as a destination. A token is sent to an address that the home file chooses,
so it could leak any value, and its rules are stricter. `secret_store` keeps homes apart.
"""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from prompting.home.schema import Home
from prompting.home.secret import Secret, SecretPurpose

SECRETS_DIRECTORY = "secrets"
HOME_FILE_SUFFIXES = (".yaml", ".yml")

_SUPERVISOR_TOKEN = "SUPERVISOR_TOKEN"
_RESERVED_VARIABLE = re.compile(
    r"(?i)PROMPTING_(BROKER|USERNAME|PASSWORD|SUPERVISOR)|(SUPERVISOR|HASSIO)_TOKEN|\w*_PROXY"
)
_HOME_ASSISTANT_NAME = re.compile(r"(?i)(?<![a-z])(ha|hass|home.?assistant)(?![a-z])|^token$")
_BROKER_NAME = re.compile(r"(?i)passw|mqtt|broker|mosquitto")


def restrict_secrets(home: Home, home_path: Path) -> None:
    """Resolve the secrets of `home` against `home_path`, and deny those that it may not read."""
    token = home.home_assistant.token if home.home_assistant else None
    for secret in home.list_secrets():
        purpose = SecretPurpose.TOKEN if secret is token else SecretPurpose.URL
        secret.set_context(home_path.parent, purpose)
        if reason := _find_denial_reason(secret, secret is token, home, home_path):
            secret.deny_access(reason)


def _find_denial_reason(secret: Secret, is_token: bool, home: Home, home_path: Path) -> str:
    if secret.file:
        return _check_file(secret.file, is_token, home, home_path)
    return _check_variable(secret.env, is_token, home, home_path) if secret.env else ""


def _check_file(file: Path, is_token: bool, home: Home, home_path: Path) -> str:
    directory, target = home_path.parent, Path(os.path.realpath(file))
    # `secrets` itself may be a link or a mount, as with a container's secrets.
    in_secrets = target.is_relative_to(os.path.realpath(directory / SECRETS_DIRECTORY))
    if not in_secrets:
        is_beside_home = target.parent == Path(os.path.realpath(directory))
        is_private = target.name.startswith(".") or target.suffix.lower() in HOME_FILE_SUFFIXES
        is_token_name = "token" in target.name.lower() or _HOME_ASSISTANT_NAME.search(target.name)
        if not is_beside_home or is_private or (is_token and not is_token_name):
            return f"move it into {directory / SECRETS_DIRECTORY}"
    if is_token and _BROKER_NAME.search(target.name):
        return "its name is that of the broker's password"
    name = target.name
    if in_secrets and target.parent != Path(os.path.realpath(directory / SECRETS_DIRECTORY)):
        name = target.parent.name
    return _check_name_prefix(name, home, home_path)


def _check_variable(name: str, is_token: bool, home: Home, home_path: Path) -> str:
    if name == _SUPERVISOR_TOKEN and is_token and _uses_supervisor(home):
        return ""
    if _RESERVED_VARIABLE.fullmatch(name):
        return "it is one of the daemon's own settings"
    home_token_name = f"{home.name}_TOKEN".replace("-", "_").upper()
    if is_token and not (_HOME_ASSISTANT_NAME.search(name) or name.upper() == home_token_name):
        return "a token's variable needs HA, HASS or HOME_ASSISTANT in its name, as in HA_TOKEN"
    return _check_name_prefix(name, home, home_path)


def _uses_supervisor(home: Home) -> bool:
    supervisor = urlsplit(os.environ.get("PROMPTING_SUPERVISOR", "http://supervisor")).netloc
    return bool(home.home_assistant and urlsplit(home.home_assistant.url).netloc == supervisor)


def _check_name_prefix(name: str, home: Home, home_path: Path) -> str:
    """Deny a `name` that starts with the stem of another home file, as `flat-daughter` does."""
    if _HOME_ASSISTANT_NAME.match(name):
        return ""
    separators = list(re.finditer(r"[-_.]|$", name))[:8]
    for prefix in (name[: separator.start()] for separator in reversed(separators)):
        stems = {prefix, prefix.lower(), prefix.lower().replace("_", "-")}
        if stems & {home.name, home.name.lower(), home_path.stem}:
            return ""
        for stem in filter(None, stems):
            paths = (home_path.with_name(stem + suffix) for suffix in HOME_FILE_SUFFIXES)
            if any(map(os.path.isfile, paths)):
                return f'its name assigns it to the home file "{stem}"'
    return ""
