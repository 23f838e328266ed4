"""`prompting demo`: train, start a broker and the daemon, and replay simulated logs."""

from datetime import datetime
from importlib.util import find_spec

import click
lazy from joblib import parallel_config

from prompting.errors import PromptingError
lazy from prompting.daemon.rehearsal import run_rehearsal
lazy from prompting.demo import sample
lazy from prompting.demo.broker import run_embedded_broker
lazy from prompting.home import load_home
lazy from prompting.logs import read_logs
lazy from prompting.mqtt.broker import Broker
lazy from prompting.training.folds import split_log
lazy from prompting.training.train import train

MORNING_SPEED_FACTOR = 12
"""A morning is played this much faster than a study's session, since it lasts for hours."""


@click.command()
@click.option(
    "--speed",
    type=click.FloatRange(min=0, min_open=True),
    default=500,
    show_default=True,
    help="Playback speed, as a multiple of real time.",
)
def command(speed: float) -> None:
    """Train on simulated people, then replay held-out logs over MQTT and show the prompts.

    It starts its own broker on this machine, needs no network, and leaves no files behind.
    """
    if not find_spec("amqtt"):
        raise PromptingError(
            "the demo requires the amqtt package, from the demo extra. "
            "In the project's directory, run: pip install '.[demo]'"
        )
    click.echo("Everyone in this demo is simulated: it shows how things work, not how well.\n")

    home = load_home(sample.HOME_PATH)
    *training_logs, held_out_log = read_logs([sample.LOG_DIRECTORY]).logs
    cue_count = sum(len(log.cues) for log in training_logs)
    log_count = len(training_logs)
    click.echo(f"1. Learning from {log_count} people, whom a caregiver prompted {cue_count} times.")
    with parallel_config("threading", n_jobs=-1):  # process start-up would outweigh the work
        model = train(training_logs, home).model

    click.echo("2. Starting an MQTT broker and the daemon.")
    with run_embedded_broker() as broker:
        click.echo(
            f"3. Playing the sensors of someone new, {speed:g} times faster than life. The daemon\n"
            "   is told neither the activity nor the step, and cannot hear the caregiver.\n"
        )
        messages = run_rehearsal([held_out_log], home, model, broker, speed, on_line=click.echo)
        prompt_count = sum(message.kind == "prompt" for message in messages)
        click.echo(
            f"\nThe daemon gave {prompt_count} prompts, and the caregiver {len(held_out_log.cues)}."
        )
        _show_learned_start(broker, speed * MORNING_SPEED_FACTOR)
    click.echo(
        "\nThese people are simulated. Real ones are much harder to read: see docs/figures.md.\n"
        f"The sample is in {sample.DATA_DIRECTORY}. For a home of your own, run: prompting init"
    )


def _show_learned_start(broker: Broker, speed: float) -> None:
    click.echo("\n4. Learning when meals are due from ten days in one flat, with no caregiver.")
    home = load_home(sample.EVERYDAY_HOME_PATH)
    model = train(sample.ANNOTATED_DAYS_PATH, home).model
    click.echo("5. Playing a later morning, on which the resident forgets breakfast.\n")
    (log,) = read_logs([sample.LAPSES_PATH], home).logs
    bounds = [
        datetime.fromisoformat(text).replace(tzinfo=home.zone).timestamp()
        for text in sample.MORNING_WITHOUT_BREAKFAST
    ]
    _, morning, _ = split_log(log, log.find_next_rows(bounds))
    run_rehearsal([morning], home, model, broker, speed, on_line=click.echo)
