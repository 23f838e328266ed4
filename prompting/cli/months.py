"""`prompting months`: the month-by-month report of a journal or of logs."""

from datetime import date, datetime
from pathlib import Path

import click

from prompting.cli._daemon_options import state_option
from prompting.cli._options import check_output_path, day_first_option, home_option, load_logs
from prompting.errors import PromptingError
from prompting.formatting import HOUR
lazy from prompting.engine.decisions import Alert, DailyMeasures, Decision
lazy from prompting.engine.engine import Engine
lazy from prompting.engine.play import play
lazy from prompting.home import Home, load_home
lazy from prompting.journal.database import JournalReader, get_journal_path
lazy from prompting.summaries.month_report import build_month_report

MAX_LOG_GAP = 12 * HOUR
"""A longer time between two logs is an outage, and not a night without movement."""
_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@day_first_option
@home_option
@state_option
@click.option("--until", type=click.DateTime(["%Y-%m"]), help="The last month.")
@click.option("--report", "report_path", type=_OUTPUT_FILE, help="Write the printable HTML page.")
@click.option("--csv", "csv_path", type=_OUTPUT_FILE, help="Write the table as CSV.")
def command(
    logs: tuple[Path, ...],
    day_first: bool | None,
    home: Path,
    state: Path,
    until: datetime | None,
    report_path: Path | None,
    csv_path: Path | None,
) -> None:
    """Compare rest, night trips, outings, meals and doses, month against month.

    It reads the home's journal, or replays each LOG if any is given. Without --report or --csv,
    it prints the CSV. The daemon may be running.
    """
    home_config = load_home(home)
    journal_path = get_journal_path(state, home_config.name)
    for path in (report_path, csv_path):
        check_output_path(path, inputs=[home, journal_path, *logs])
    if report_path and csv_path and report_path.resolve() == csv_path.resolve():
        raise PromptingError(f"--report and --csv both name {csv_path}")
    decisions = _replay_logs(logs, day_first, home_config) if logs else _read_journal(journal_path)
    report = build_month_report(home_config, decisions, until.date() if until else date.max)
    if not report.months:
        source = "the logs" if logs else journal_path
        suffix = f" up to {until:%Y-%m}" if until else ""
        raise PromptingError(
            f"no day is measured in {source}{suffix}; a day needs dated events of this home's "
            "sensors, from its start until the next afternoon"
        )
    for path, text in ((report_path, report.format_html(True)), (csv_path, report.format_csv())):
        if path:
            path.touch(0o600)  # the same permissions as the journal
            path.write_text(text, encoding="utf-8", newline="")
            click.echo(f"Wrote {path}.", err=True)
    if not (report_path or csv_path):
        click.echo(report.format_csv().replace("\r\n", "\n"), nl=False)


def _replay_logs(paths: tuple[Path, ...], day_first: bool | None, home: Home) -> list[Decision]:
    """Replay all logs in time order through one engine, as they may be a file for each day."""
    logs = sorted(
        (log for log in load_logs(paths, day_first, home) if log.times),
        key=lambda log: log.times[0],
    )
    engine, decisions = Engine(home), list[Decision]()
    for log in logs:
        if (now := engine.now) is not None and log.times[0] - now > MAX_LOG_GAP:
            decisions += engine.start_outage(now)
        decisions += (item for item in play(engine, log) if isinstance(item, DailyMeasures | Alert))
    return decisions


def _read_journal(path: Path) -> list[Decision]:
    if not path.exists():
        raise PromptingError(f"there is no journal {path}; give the --state of `run`, or a LOG")
    return JournalReader(path).read_records(DailyMeasures, Alert)
