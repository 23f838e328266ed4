"""`prompting suggest`: presence, routines and watch rules from a home's own history."""

from pathlib import Path

import click

from prompting.cli._options import add_logs_argument, check_output_path, home_option, load_logs
lazy from prompting.home import load_home
lazy from prompting.home.home_file import HomeFile
lazy from prompting.onboarding.suggest import suggest_settings
lazy from prompting.summaries.forecast import format_forecast


@click.command()
@add_logs_argument
@home_option
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The home file to write, which may be --home itself. Without it, nothing is written.",
)
@click.option("--force", is_flag=True, help="Replace another file that is there already.")
def command(
    logs: tuple[Path, ...], day_first: bool | None, home: Path, output: Path | None, force: bool
) -> None:
    """Find a home's ordinary day in its history, and write routines and watch rules.

    LOG is a sensor log, Home Assistant's history, or the daemon's journal, and needs no labels.
    About ten days are enough. Whatever the home file has already is kept.
    """
    check_output_path(output, logs)
    home_file = HomeFile.from_path(home)
    suggestion = suggest_settings(
        load_logs(logs, day_first, load_home(home)), home_file.text, str(home)
    )
    if output:
        home_file.save_text(suggestion.text, output, overwrite=force)
    click.echo(f"Found in {suggestion.days} days at home:")
    for finding in suggestion.findings:
        click.echo(f"  {finding.name}, {finding.evidence}")
        prefix = "" if finding.written else "The file keeps its own, in place of "
        if finding.is_offer:
            prefix = f"Not sure, so not written. If it is right, add under {finding.key_path[0]}: "
        click.echo(f"    {prefix}{finding.setting}")
    click.echo("\nForecast, from days that each rule was not fitted to:")
    click.echo("\n".join([*format_forecast(suggestion.forecast), "", *suggestion.notes]))
    click.echo("Medicine is never guessed at. Write any doses into the file yourself.")
    if output:
        click.echo(f"Wrote {output}. Read it over, and try it in shadow mode first.")
    else:
        click.echo("Nothing was written. To keep this, add -o and the name of a file.")
