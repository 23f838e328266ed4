"""Options of the commands that use a broker or a journal."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def add_broker_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the four arguments of `Broker.from_url` to `command`, with `url` named `broker`."""
    options = [
        click.option(
            "--broker",
            default="mqtt://127.0.0.1:1883",
            envvar="PROMPTING_BROKER",
            show_default=True,
            metavar="URL",
            help="mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS.",
        ),
        click.option(
            "--username",
            envvar="PROMPTING_USERNAME",
            help="The user name at the broker. Put the password in PROMPTING_PASSWORD.",
        ),
        click.option(
            "--password-file", type=_EXISTING_FILE, help="A file that holds the password."
        ),
        click.option(
            "--ca-file", type=_EXISTING_FILE, help="The certificate (PEM) to trust for TLS."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _get_default_state_directory() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "prompting"


state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=_get_default_state_directory,
    show_default="~/.local/state/prompting",
    help="The directory for journals.",
)
