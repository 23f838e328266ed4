"""`prompting export`: exports a journal as an annotated log."""

import sys
from contextlib import nullcontext, suppress
from datetime import date, datetime, timedelta, tzinfo
from math import inf
from pathlib import Path

import click

from prompting.cli._daemon_options import state_option
from prompting.cli._options import check_output_path, home_option
from prompting.errors import PromptingError
lazy from prompting.daemon.data_export import write_archive
lazy from prompting.home import load_home
lazy from prompting.journal.database import JournalReader, get_journal_path
lazy from prompting.journal.export import export_journal
lazy from prompting.logs import write_log


def _parse_date_or_time(text: str) -> date:
    """Return a `date` if `text` has no time of day, and otherwise a `datetime`."""
    with suppress(ValueError):
        return datetime.strptime(text, "%Y-%m-%d").date()
    with suppress(ValueError):
        if ":" in text:
            return datetime.fromisoformat(text)
    raise ValueError(f"{text!r:.40} is neither a date, 2026-05-28, nor a time, 2026-05-28T13:30")


def _convert_to_timestamp(value: date, zone: tzinfo, day_offset: int = 0) -> float:
    """Convert a time, or the midnight that starts the day `day_offset` days after a date."""
    if not isinstance(value, datetime):
        if value == date.max:
            return inf
        value = datetime.combine(value + timedelta(day_offset), datetime.min.time())
    return value.replace(tzinfo=value.tzinfo or zone).timestamp()


@click.command()
@home_option
@state_option
@click.option(
    "--since",
    type=_parse_date_or_time,
    metavar="WHEN",
    help="The first day, or a time such as 2026-05-28T13:30, in the home's time zone.",
)
@click.option(
    "--until",
    type=_parse_date_or_time,
    metavar="WHEN",
    help="The last day, or the time before which to stop.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The log to write; by default, standard output.",
)
@click.option(
    "--all", "is_archive", is_flag=True, help="Write all of the home's data to -o, as a ZIP file."
)
def command(
    home: Path,
    state: Path,
    since: date | None,
    until: date | None,
    output: Path | None,
    is_archive: bool,
) -> None:
    """Write a home's journal, with its marks, as an annotated log for `train`.

    Prompts by hand, prompts marked helpful and moments marked "help was needed" become the
    caregiver's prompts. Nothing that the daemon guessed is written. An attempt goes whole with
    the period in which it began. The daemon may be running.
    """
    loaded_home = load_home(home)
    path = get_journal_path(state, loaded_home.name)
    if not path.exists():
        raise PromptingError(f"there is no journal {path}; give the --state that `run` was given")
    check_output_path(output, inputs=[path, home])
    if is_archive:
        if not output or since or until:
            raise PromptingError("--all needs -o FILE, and takes neither --since nor --until")
        output.touch(0o600)
        with output.open("wb") as archive_file:
            write_archive(loaded_home, home, state, archive_file)
        return
    start = _convert_to_timestamp(since, loaded_home.zone) if since else -inf
    stop = _convert_to_timestamp(until, loaded_home.zone, day_offset=1) if until else inf
    if start >= stop:
        raise PromptingError("--since is after --until, or equal to it")
    log, warnings = export_journal(JournalReader(path), loaded_home, start, stop)
    if not log.times:
        suffix = " in that period" if since or until else ""
        raise PromptingError("\n".join([f"{path} holds no sensor events{suffix}", *warnings]))
    if output:
        output.touch(0o600)  # the same permissions as the journal
    with output.open("w", encoding="utf-8") if output else nullcontext(sys.stdout) as file:
        write_log(log, file)
    counts = (
        f"Events: {len(log.times):,}. Marked attempts: {len(log.attempts()):,}. "
        f"Steps: {len(log.step_marks):,}. Prompts: {len(log.cues):,}."
    )
    click.echo("\n".join([counts, *warnings]), err=True)
