"""The `racog` command. Slow imports are lazy, so that `--help` returns at once."""

import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

import racog
from racog.comparison import names
lazy from racog.comparison.classifiers import make_classifier
lazy from racog.comparison.methods import make_sampler
lazy from racog.csv_table import CsvTable

type _Command = Callable[..., None]

_TABLE_OPTIONS = ("groups", "drop", "categorical", "decimal", "match_case")
_METHOD_SETS = {"all": tuple(names.METHODS), "paper": names.PAPER_METHODS}
_DIRECTORY = click.Path(file_okay=False, path_type=Path)
_POSITIVE_OPTION = click.option(
    "--positive", metavar="LABEL", help="The minority class. [default: the smallest]"
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="prompting")
def main() -> None:
    """Balance an imbalanced CSV table, or compare balancing methods on it."""


def _split_names(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _create_list_option(*flags: str, help_text: str) -> Callable[[_Command], _Command]:
    return click.option(*flags, multiple=True, metavar="A,B", callback=_split_names, help=help_text)


def _add_table_options(command: _Command) -> _Command:
    """Add the table options to `command`, pass it the parsed table, and report its errors."""

    @click.argument(
        "path", metavar="TABLE", type=click.Path(exists=True, dir_okay=False, allow_dash=True)
    )
    @click.option("--target", required=True, metavar="COLUMN", help="The column of class labels.")
    @click.option("--groups", metavar="COLUMN", help="Never split rows that share this value.")
    @_create_list_option("--drop", help_text="Columns to exclude from the features.")
    @_create_list_option("--categorical", help_text="Columns whose numbers are codes.")
    @click.option("--decimal", type=click.Choice(".,"), help="The decimal mark, if ambiguous.")
    @click.option("--match-case", is_flag=True, help="Distinguish 'Yes' from 'yes'.")
    @click.option("--seed", default=0, type=click.IntRange(0, 10**9), help="The random seed.")
    @wraps(command)
    def run_command(path: str, target: str, **options: Any) -> None:
        table_options = {name: options.pop(name) for name in _TABLE_OPTIONS}
        try:
            table = CsvTable(path, target, **table_options)
            for warning in table.warnings:
                click.echo(warning, err=True)
            command(table, **options)
        except BrokenPipeError:
            raise  # click exits silently when a reader such as `head` closes the pipe
        except (ValueError, OSError, ImportError) as error:
            raise click.ClickException(str(error)) from error

    return run_command


def _format_choices(title: str, descriptions: dict[str, str]) -> str:
    return f"\b\n{title}:\n" + "\n".join(
        f"  {name:18}{text}" for name, text in descriptions.items()
    )


@main.command(
    epilog=_format_choices("Methods", names.METHODS)
    + "\n\n"
    + _format_choices("Classifiers", names.CLASSIFIERS)
)
@_add_table_options
@_POSITIVE_OPTION
@_create_list_option(
    "--methods", help_text=f"Or all, or paper. [default: {', '.join(names.DEFAULT_METHODS)}]"
)
@_create_list_option(
    "--classifiers", help_text=f"[default: {', '.join(names.DEFAULT_CLASSIFIERS)}]"
)
@click.option("--reference", metavar="METHOD", help="For the t-tests. [default: the first]")
@click.option("--folds", default=5, type=click.IntRange(2))
@click.option("--jobs", default=-1, help="Worker processes; -1 is one per core.")
@click.option(
    "-o", "--output", type=_DIRECTORY, help="A directory for the tables and the ROC plot."
)
def compare(
    table: CsvTable,
    seed: int,
    positive: str | None,
    methods: list[str],
    classifiers: list[str],
    reference: str | None,
    folds: int,
    jobs: int,
    output: Path | None,
) -> None:
    """Cross-validate methods and classifiers on TABLE."""
    requested = methods or names.DEFAULT_METHODS
    methods = [method for name in requested for method in _METHOD_SETS.get(name, [name])]
    if reference is not None and reference not in methods:
        methods.insert(0, reference)
    if output:
        output.mkdir(parents=True, exist_ok=True)  # fail before the long run, not after it
    result = racog.compare(
        table.X,
        table.y,
        groups=table.groups,
        methods=methods,
        classifiers=classifiers or None,
        positive=table.resolve_label(positive),
        n_folds=folds,
        random_state=seed,
        n_jobs=jobs,
    )
    click.echo(result.report(reference))
    if result.summary().empty:
        raise ValueError("No method could run on this table.")
    if output:
        click.echo(f"Wrote {', '.join(map(str, result.save(output, reference)))}", err=True)
    else:
        click.echo("Add -o DIRECTORY for ROC plots and every metric as CSV.", err=True)


@main.command()
@_add_table_options
@click.option("--method", default="racog", type=click.Choice(names.SAMPLERS))
@click.option(
    "--classifier", default="tree", type=click.Choice(names.CLASSIFIERS), help="For wracog."
)
@click.option(
    "--ratio",
    default=1.0,
    type=click.FloatRange(0, 1, min_open=True),
    help="Grow each class to this fraction of the largest; wracog may stop short of it.",
)
@click.option("--mark", metavar="COLUMN", help="Add this column: 1 in new rows, else 0.")
@click.option(
    "-o", "--output", default="-", type=click.Path(dir_okay=False, allow_dash=True), help="A file."
)
def resample(
    table: CsvTable,
    seed: int,
    method: str,
    classifier: str,
    ratio: float,
    mark: str | None,
    output: str,
) -> None:
    """Write TABLE with synthetic rows after its own. Resample training data only."""
    if Path(output).exists() and Path(table.path).exists() and Path(output).samefile(table.path):
        raise ValueError("--output is the input file, which would be overwritten.")
    counts = table.y.value_counts()
    estimator = make_classifier(classifier, seed)
    sampler = make_sampler(method, estimator, sampling_strategy=ratio, random_state=seed)
    fit_params = {"groups": table.groups} if method.startswith("wracog") else {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", racog.NoNewRowsWarning)
        X, y = sampler.fit_resample(table.X, table.y, **fit_params)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        click.echo(message, err=True)
    rows = table.format_rows(X, y, mark)
    with click.open_file(output, "w", encoding="utf-8") as file:
        table.write_rows(rows, file)
    resampled_counts = y.value_counts()
    changes = ", ".join(
        f"{label} {count:,} -> {resampled_counts[label]:,}" for label, count in counts.items()
    )
    click.echo(f"Added {len(y) - len(table.y):,} rows: {changes}.", err=True)


@main.command()
@_add_table_options
@_POSITIVE_OPTION
@click.option(
    "-o", "--output", type=_DIRECTORY, help="A directory for tree.png and convergence.png."
)
def diagnose(table: CsvTable, seed: int, positive: str | None, output: Path | None) -> None:
    """Show a class's dependence tree, and how well Gibbs chains mix on it."""
    result = racog.convergence(
        table.X, table.y, positive=table.resolve_label(positive), random_state=seed
    )
    for parent, child in result.tree.edges:
        click.echo(f"{parent} -> {child}")
    click.echo(f"\nRaftery-Lewis, medians over chains. An i_stat above 5 is poor.\n{result}")
    if output:
        output.mkdir(parents=True, exist_ok=True)
        racog.plot_tree(result.tree).savefig(output / "tree.png", dpi=130)
        racog.plot_convergence(result).savefig(output / "convergence.png", dpi=130)
