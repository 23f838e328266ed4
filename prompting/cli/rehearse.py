"""`prompting rehearse`: replays logs through a real broker and daemon."""

from pathlib import Path
from typing import Any

import click

from prompting.cli._daemon_options import add_broker_options
from prompting.cli._options import add_logs_argument, home_option, load_logs, model_option


@click.command()
@add_logs_argument
@home_option
@model_option
@click.option("--told", is_flag=True, help="Use the logs' activity start and end marks.")
@click.option(
    "--speed",
    type=click.FloatRange(min=0, min_open=True),
    default=1,
    metavar="N",
    help="Play N times as fast as it happened.",
)
@add_broker_options
def command(
    logs: tuple[Path, ...],
    day_first: bool | None,
    home: Path,
    model: Path | None,
    told: bool,
    speed: float,
    broker: str,
    **credentials: Any,
) -> None:
    """Play logs through a broker to a real daemon, and show its prompts.

    The daemon runs under a made-up home name that no real home listens to.
    """
    from prompting.classifier.model_file import load_model
    from prompting.daemon.rehearsal import run_rehearsal
    from prompting.home import load_home
    from prompting.mqtt.broker import Broker

    parsed_broker, loaded_home = Broker.from_url(broker, **credentials), load_home(home)
    loaded_logs, model = load_logs(logs, day_first, loaded_home), model or loaded_home.model
    run_rehearsal(
        loaded_logs,
        loaded_home,
        load_model(model) if model else None,
        parsed_broker,
        speed,
        told,
        click.echo,
    )
