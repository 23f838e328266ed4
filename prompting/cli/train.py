"""`prompting train`."""

from pathlib import Path
from typing import Any

import click
lazy from tqdm import tqdm

from prompting.cli._options import add_logs_argument, check_output_path, home_option, load_logs
from prompting.cli._training import add_parallel_options, add_training_options, make_output_option
lazy from prompting.classifier.model_file import save_model
lazy from prompting.evaluation.training_text import format_training_result
lazy from prompting.home import load_home
lazy from prompting.training.train import STAGE_COUNT, train


@click.command("train")
@add_logs_argument
@home_option
@make_output_option("MODEL", "The model file to write.")
@add_training_options
@add_parallel_options
def command(
    logs: tuple[Path, ...], day_first: bool | None, home: Path, output: Path, **options: Any
) -> None:
    """Learn from annotated logs when to prompt.

    Prints the model's precision and recall on held-out people and, for each activity with
    `start: learned`, on held-out days.
    """
    check_output_path(output, [home, *logs])
    home_config = load_home(home)
    parsed_logs = load_logs(logs, day_first, home_config)
    with tqdm(desc="Training", total=STAGE_COUNT, unit="stage", leave=False) as progress_bar:
        result = train(parsed_logs, home_config, on_progress=progress_bar.update, **options)
    save_model(result.model, output)
    click.echo("\n".join([*format_training_result(result), f"\nWrote {output}"]))
