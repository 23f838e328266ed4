"""`prompting test-prompt`: test delivery from the broker to the speaker."""

from pathlib import Path
lazy import asyncio

import click

from prompting.cli._daemon_options import add_broker_options
from prompting.cli._options import home_option
from prompting.errors import PromptingError
lazy from prompting.home import load_home
lazy from prompting.integrations.notifications import diagnostics
lazy from prompting.mqtt.broker import Broker
lazy from prompting.mqtt.test_publisher import publish_test_message


@click.command()
@home_option
@add_broker_options
@click.option("--text", default="This is a test. There is nothing that you need to do.")
@click.option("--alert", is_flag=True, help="Send a test alert instead, to each contact too.")
def command(
    home: Path,
    broker: str,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
    text: str,
    alert: bool,
) -> None:
    """Send one test prompt. It is said at once, even in shadow mode and in quiet hours."""
    address = Broker.from_url(broker, username, password_file, ca_file)
    settings, errors = load_home(home), []
    for name in settings.contacts if alert else ():
        try:
            diagnostics.send_test_notification(settings, name)
            click.echo(f"Sent a test to {name}.")
        except PromptingError as error:
            errors.append(str(error))
    try:
        topic, online = asyncio.run(publish_test_message(address, settings, text, alert))
        click.echo(f"Sent a test on {topic} at {address}.")
        if not online:
            click.echo("No daemon is running this home; start one with `prompting run`.")
    except PromptingError as error:
        errors.append(str(error))
    if errors:
        raise PromptingError("\n".join(errors))
