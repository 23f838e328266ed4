"""`prompting replay`: run the engine over logs."""

from pathlib import Path

import click
lazy from tqdm import tqdm

from prompting.cli._options import (
    add_logs_argument,
    check_output_path,
    home_option,
    load_logs,
    model_option,
)
from prompting.cli._training import add_parallel_options
from prompting.training.defaults import DEFAULT_BUDGET
lazy from prompting.classifier.model_file import Model, load_model
lazy from prompting.evaluation.cross_validation import train_fold_models
lazy from prompting.evaluation.replay import replay
lazy from prompting.evaluation.replay_text import format_replay_summary, format_source_names
lazy from prompting.evaluation.report.render import render_report
lazy from prompting.home import load_home

_INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@add_logs_argument
@home_option
@model_option
@click.option(
    "--told", "use_activity_marks", is_flag=True, help="Use the logs' activity start and end marks."
)
@click.option("--prompts", type=_OUTPUT_FILE, metavar="CSV", help="Write what would be said.")
@click.option(
    "--alerts", type=_OUTPUT_FILE, metavar="CSV", help="Write what the carer would be told."
)
@click.option(
    "--report", type=_OUTPUT_FILE, metavar="HTML", help="Write a report that opens offline."
)
@click.option(
    "--cross-validate",
    is_flag=True,
    help="Replay each person with a model trained on the others, in place of --model.",
)
@click.option(
    "--budget",
    type=click.FloatRange(min=0),
    metavar="N",
    help="With --cross-validate: the maximum of false prompts per hour of activity.",
)
@click.option("--compare-home", type=_INPUT_FILE, help="Show another home file beside this one.")
@click.option("--compare-model", type=_INPUT_FILE, help="Show another model beside this one.")
@add_parallel_options
def command(
    logs: tuple[Path, ...],
    day_first: bool | None,
    home: Path,
    model: Path | None,
    use_activity_marks: bool,
    prompts: Path | None,
    alerts: Path | None,
    report: Path | None,
    cross_validate: bool,
    budget: float | None,
    compare_home: Path | None,
    compare_model: Path | None,
) -> None:
    """Run the engine over logs, and score its prompts against the caregiver's cues.

    Without --told, no annotation reaches the engine. To play logs through a broker, use
    `prompting rehearse`.
    """
    outputs = [path.resolve() for path in (prompts, alerts, report) if path]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("two of --prompts, --alerts and --report name the same file")
    if cross_validate and model:
        raise click.UsageError("--cross-validate trains its own models: leave out --model")
    if budget is not None and not cross_validate:
        raise click.UsageError(
            "a model has its budget from `prompting train`; --budget is for --cross-validate, "
            "and --report shows what other budgets would have done"
        )

    system_files = {"this system": (home, model)}
    if compare_home or compare_model:
        system_files = {"A": (home, model), "B": (compare_home or home, compare_model or model)}
    homes = {name: load_home(path) for name, (path, _) in system_files.items()}
    models = {name: load_model(path) for name, (_, path) in system_files.items() if path}
    inputs = [*logs, home, model, compare_home, compare_model]
    inputs += [home_config.model for home_config in homes.values()]
    for output in (prompts, alerts, report):
        check_output_path(output, inputs)
    parsed_logs = load_logs(logs, day_first, next(iter(homes.values())))

    source_names = format_source_names(
        {
            name: (home_path, model_path or (None if cross_validate else homes[name].model))
            for name, (home_path, model_path) in system_files.items()
        }
    )
    budget = DEFAULT_BUDGET if budget is None else budget
    replays = {}
    for name, home_config in homes.items():
        needs_training = cross_validate and name not in models
        pass_count = 2 if needs_training else 1
        with tqdm(total=pass_count * len(parsed_logs), disable=None, leave=False) as progress_bar:
            system_model: Model | list[Model] | None = models.get(name)
            if needs_training:
                system_model = train_fold_models(
                    parsed_logs, home_config, progress_bar.update, budget=budget
                )
            replays[name] = replay(
                parsed_logs,
                home_config,
                system_model,
                use_activity_marks,
                trace=bool(report),
                on_progress=progress_bar.update,
            )
        replays[name].source = source_names[name]

    first_replay = next(iter(replays.values()))
    study = first_replay.study
    if prompts:
        prompts.write_text(
            first_replay.build_prompts_table(study).format_csv(), "utf-8", newline=""
        )
    if alerts:
        alerts.write_text(first_replay.build_alerts_table().format_csv(), "utf-8", newline="")
    if report:
        report.write_text(render_report(replays, study), "utf-8")
    click.echo(format_replay_summary(replays, study))
