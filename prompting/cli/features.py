"""`prompting features`."""

from pathlib import Path

import click

from prompting.cli._options import add_logs_argument, check_output_path, home_option, load_logs
from prompting.cli._training import add_extra_feature_option, make_output_option
lazy from prompting.features.step_features import CATEGORICAL_FEATURES
lazy from prompting.formatting import escape_formula
lazy from prompting.home import load_home
lazy from prompting.training.dataset import Dataset
lazy from prompting.training.step_table import step_table


@click.command("features")
@add_logs_argument
@home_option
@make_output_option("CSV", "The table to write.")
@add_extra_feature_option
def command(
    logs: tuple[Path, ...],
    day_first: bool | None,
    home: Path,
    output: Path,
    extra_features: dict[str, str],
) -> None:
    """Write a row of features for each annotated step.

    Activities with `prompt: false` in the home file are excluded: they have no labels.
    """
    check_output_path(output, [home, *logs])
    home_config = load_home(home)
    dataset = Dataset.from_logs(
        load_logs(logs, day_first, home_config), home_config, True, extra_features
    )
    for warning in dataset.describe_unlisted_annotations():
        click.echo(warning, err=True)
    table = step_table(dataset, home_config)
    for column in ("log", *CATEGORICAL_FEATURES):
        table[column] = table[column].map(escape_formula)
    table.to_csv(output, index=False, float_format="%.6g")
    click.echo(
        f"Wrote {len(table):,} steps, {table['prompt'].sum():,} of them prompted, to {output}"
    )
