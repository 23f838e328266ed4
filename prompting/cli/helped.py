"""`prompting helped`: what followed the prompts in a journal."""

from pathlib import Path

import click

from prompting.cli._daemon_options import state_option
from prompting.cli._options import check_output_path, home_option
from prompting.errors import PromptingError
lazy from prompting.evaluation.helped import build_helped_tables, format_helped_table
lazy from prompting.evaluation.trial import format_effect_table
lazy from prompting.home import load_home
lazy from prompting.journal.database import get_journal_path


@click.command()
@home_option
@state_option
@click.option(
    "--within",
    type=click.FloatRange(min=0, min_open=True),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long after a prompt a step still counts as following it.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the table as CSV.",
)
@click.option(
    "--effects",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="CSV",
    help="Write the effects that a randomised trial measured.",
)
def command(
    home: Path, state: Path, within: float, output: Path | None, effects: Path | None
) -> None:
    """Show how often the step followed a prompt, and how soon, beside the same in shadow mode.

    That is not a controlled comparison. If a study's `trial` withheld prompts at random, their
    effect is shown too, with its interval. The daemon may be running.
    """
    home_config = load_home(home)
    path = get_journal_path(state, home_config.name)
    check_output_path(output, inputs=[path, home])
    check_output_path(effects, inputs=[path, home])
    if output and effects and output.resolve() == effects.resolve():
        raise PromptingError("--output and --effects name the same file")
    tables = build_helped_tables(path, home_config, within)
    for csv_path, table in ((output, tables.prompts), (effects, tables.effects)):
        if csv_path:
            csv_path.write_text(table.format_csv(), encoding="utf-8", newline="")
    click.echo(format_helped_table(tables.prompts, within))
    if tables.effects.rows:
        click.echo(f"\n{format_effect_table(tables.effects, within)}")
