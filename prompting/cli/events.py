"""The `prompting events` command."""

from datetime import tzinfo
from pathlib import Path

import click

from prompting.cli._options import add_logs_argument, load_logs, zone_option
lazy from prompting.logs.csv_export import EVENTS_CSV_HEADER, format_events_csv


@click.command()
@add_logs_argument
@zone_option
@click.option("--log-names", is_flag=True, help="Add a last column with each event's log.")
def command(logs: tuple[Path, ...], day_first: bool | None, zone: tzinfo, log_names: bool) -> None:
    """Print the events in logs, as CSV.

    LOG is a file, a directory, a gzip or zip archive, or - for standard input.
    """
    parsed_logs = load_logs(logs, day_first, zone=zone)
    click.echo(f"{EVENTS_CSV_HEADER},log" if log_names else EVENTS_CSV_HEADER)
    for log in parsed_logs:
        for chunk in format_events_csv(log, log_names):
            click.echo(chunk.encode(errors="replace"), nl=False)
