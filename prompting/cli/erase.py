"""`prompting erase`: deletes all that is stored of a home."""

from pathlib import Path

import click

from prompting.cli._daemon_options import add_broker_options, state_option
from prompting.cli._options import home_option
from prompting.errors import PromptingError
lazy from prompting.daemon.erasure import HomeEraser
lazy from prompting.home import load_home
lazy from prompting.mqtt.broker import Broker


@click.command()
@home_option
@state_option
@add_broker_options
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
def command(
    home: Path,
    state: Path,
    broker: str,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
    yes: bool,
) -> None:
    """Delete all that is stored of a home, apart from its home file. This cannot be undone.

    Stop the home first, and give the --state and --broker that `run` was given. If a step
    fails, the others are still done, and the command can be run again.
    """
    loaded_home = load_home(home)
    if not state.is_dir():
        raise PromptingError(f"there is no directory {state}; give the --state of `run`")
    target_broker = Broker.from_url(broker, username, password_file, ca_file)
    eraser = HomeEraser(loaded_home, home, state, target_broker)
    if not yes:
        eraser.check_preconditions()
        click.confirm(
            f'This deletes the journal, media, learned models and links of "{loaded_home.name}" in '
            f"{state}, its secret files, and its messages at {target_broker}. It cannot be undone."
            "\nErase the home?",
            abort=True,
        )
    report = eraser.erase_home()
    for path in report.deleted_paths:
        click.echo(f"Deleted {path}")
    for text in report.manual_steps:
        click.echo(text)
    for path in report.retained_secret_files:
        click.echo(f"Kept {path} for the next run. Delete it if its server has gone for good.")
    if not report.has_stored_data:
        click.echo(f"{state} holds no data of this home. Was `run` given another --state?")
    if report.failures:
        advice = "Correct that, and run the command again."
        raise PromptingError("\n".join(["not everything was erased.", *report.failures, advice]))
    summary = "Done, apart from the above." if report.manual_steps else "Done."
    click.echo(f"{summary} The home file {home} remains, and a daemon that loads it records again.")
