"""Arguments and options that several commands share."""

import os
from collections.abc import Callable, Iterable
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any
lazy from zoneinfo import ZoneInfo

import click

from prompting.errors import PromptingError
lazy from prompting.events import Log
lazy from prompting.home import Home
lazy from prompting.logs import read_logs

_INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

day_first_option = click.option(
    "--day-first/--month-first",
    default=None,
    help="How to read dates such as 03/04/2026, where a log leaves it open.",
)
home_option = click.option("--home", type=_INPUT_FILE, required=True, help="The home file (YAML).")
model_option = click.option(
    "--model", type=_INPUT_FILE, help="A model file from `prompting train`."
)


def add_logs_argument[Command: Callable[..., Any]](command: Command) -> Command:
    """Give `command` the arguments `logs` (paths) and `day_first`, for `load_logs`."""
    path = click.Path(exists=True, allow_dash=True, path_type=Path)
    logs = click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=path)
    return logs(day_first_option(command))


def _parse_zone(context: click.Context, option: click.Parameter, name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise click.BadParameter(f'no time zone "{name}"; use one like Europe/London') from None


zone_option = click.option(
    "--zone",
    default="UTC",
    show_default=True,
    callback=_parse_zone,
    metavar="NAME",
    help="The home's time zone, such as Europe/London.",
)


def load_logs(
    logs: Iterable[str | Path],
    day_first: bool | None = None,
    home: Home | None = None,
    zone: tzinfo = UTC,
) -> list[Log]:
    """Parse `logs`, and print a summary of the parsed and skipped lines to standard error.

    With a `home`, times are in its zone, and names take the letter case of its ids.
    """
    result = read_logs(logs, home or zone, day_first)
    click.echo(result.summary(), err=True)
    return result.logs


def check_output_path(
    output: Path | None, inputs: Iterable[str | Path | None] = (), replace: bool = True
) -> None:
    """Raise `PromptingError` if `output` is not writable, or would overwrite one of `inputs`.

    A file inside an input directory counts as an input. Unless `replace`, `output` must not exist.
    """
    if output is None:
        return
    if not output.parent.is_dir():
        raise PromptingError(f"cannot write {output}: there is no directory {output.parent}")
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise PromptingError(f"cannot write {output}: it is a directory, or is read-only")
    if output.is_file():
        output_and_parents = [output, *output.resolve().parents]
        for input_path in map(Path, filter(None, inputs)):
            if input_path.exists() and any(map(input_path.samefile, output_and_parents)):
                raise PromptingError(f"{output} is one of the inputs; name another file to write")
        if not replace:
            raise PromptingError(f"{output} exists; name another file with -o, or add --force")
