"""`prompting teach`: infer a rule-based activity from a few correct attempts."""

from pathlib import Path

import click

from prompting.cli._options import add_logs_argument, check_output_path, home_option, load_logs
lazy from prompting.home import parse_home
lazy from prompting.home.home_file import HomeFile
lazy from prompting.onboarding.teach import mark_whole_log, teach_activity


@click.command()
@add_logs_argument
@home_option
@click.option("--activity", required=True, metavar="ID", help="Its id, as the logs mark it.")
@click.option("--name", default="", help='What to call it aloud, such as "making tea".')
@click.option(
    "--each-log", "is_attempt_per_log", is_flag=True, help="Take each whole log as one attempt."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The new home file. It may be the home file itself.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
def command(
    logs: tuple[Path, ...],
    day_first: bool | None,
    home: Path,
    activity: str,
    name: str,
    is_attempt_per_log: bool,
    output: Path,
    force: bool,
) -> None:
    """Write an activity from about five good attempts at it.

    Each attempt needs its start and end marked in a log. The result is the home file with an
    ordinary written activity in it, and the evidence for each step in comments.
    """
    check_output_path(output, inputs=logs)
    home_file = HomeFile.from_path(home)
    input_logs = load_logs(logs, day_first, parse_home(home_file.text))
    if is_attempt_per_log:
        input_logs = [mark_whole_log(log, activity) for log in input_logs]
    result = teach_activity(input_logs, home_file.text, activity, name)
    home_file.save_text(result.text, output, overwrite=force)
    click.echo(f'Wrote {output}, with the activity "{result.activity.name}":')
    for number, step in enumerate(result.activity.steps, 1):
        flags = [flag for flag in ("optional", "hazard", "medicine") if getattr(step, flag)]
        click.echo(f"  {number}. {step.name}" + (f" ({', '.join(flags)})" if flags else ""))
    click.echo("\n".join([*result.findings, *result.notes]))
    click.echo("Read the steps, and put them in the person's own words, before they are spoken.")
