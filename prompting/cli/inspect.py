"""`prompting inspect`."""

from datetime import tzinfo
from pathlib import Path

import click

from prompting.cli._options import add_logs_argument, zone_option
lazy from prompting.logs import read_logs
lazy from prompting.logs.overview import format_overview

_MAX_LIST_LENGTH = 30


@click.command()
@add_logs_argument
@zone_option
@click.option("--all", "show_all", is_flag=True, help="Truncate no list, and locate every problem.")
def command(logs: tuple[Path, ...], day_first: bool | None, zone: tzinfo, show_all: bool) -> None:
    """Show what logs hold: span, sensors, activities, steps, prompts, gaps and problems.

    LOG is a file, a directory, a gzip or zip archive, or - for standard input.
    """
    max_length = None if show_all else _MAX_LIST_LENGTH
    for line in format_overview(read_logs(logs, zone, day_first), max_length):
        # Escape control characters from the log, which the terminal would interpret.
        click.echo(line if line.isprintable() else repr(line)[1:-1])
