"""`prompting evaluate`."""

from pathlib import Path
from typing import Any

import click
lazy from tqdm import tqdm

from prompting.cli._options import add_logs_argument, home_option, load_logs
from prompting.cli._training import add_parallel_options, add_training_options
from prompting.errors import PromptingError
from racog.comparison import names
lazy from prompting.evaluation.evaluate import evaluate
lazy from prompting.evaluation.training_text import format_evaluation
lazy from prompting.home import load_home

DEFAULT_METHODS = ("none", "class_weight", "smote", "rusboost", "racog", "wracog")
DEFAULT_CLASSIFIERS = ("tree", "knn", "logistic", "boosted")


@click.command("evaluate")
@add_logs_argument
@home_option
@add_training_options
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(names.METHODS)),
    multiple=True,
    default=DEFAULT_METHODS,
    show_default=True,
    help="A method for balancing the annotated steps. Repeat for more.",
)
@click.option(
    "--classifier",
    "classifiers",
    type=click.Choice(list(names.CLASSIFIERS)),
    multiple=True,
    default=DEFAULT_CLASSIFIERS,
    show_default=True,
    help="A classifier for the annotated steps. Repeat for more.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Save the comparison's tables and ROC plot in this directory.",
)
@add_parallel_options
def command(
    logs: tuple[Path, ...],
    day_first: bool | None,
    home: Path,
    methods: tuple[str, ...],
    classifiers: tuple[str, ...],
    output: Path | None,
    **options: Any,
) -> None:
    """Cross-validate prompting by person.

    Trains once for each fold of people, and compares live prompts with timer baselines, as
    `replay --cross-validate` scores them. Then runs the paper's comparison on annotated steps.
    """
    if output:
        output.mkdir(parents=True, exist_ok=True)
    home_config = load_home(home)
    parsed_logs = load_logs(logs, day_first, home_config)
    with tqdm(desc="Cross-validating", total=3 * len(parsed_logs), leave=False) as progress_bar:
        evaluation = evaluate(parsed_logs, home_config, progress_bar.update, **options)
    for paragraph in format_evaluation(evaluation):
        click.echo(paragraph)
    click.echo("\nThe paper's comparison, on annotated steps")
    try:
        comparison = evaluation.steps.compare(methods, classifiers)
    except PromptingError as error:
        click.echo(f"  {error}")
        return
    click.echo(comparison.report())
    if output:
        click.echo(f"Wrote {', '.join(map(str, comparison.save(output)))}")
