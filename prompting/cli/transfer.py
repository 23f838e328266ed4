"""`prompting transfer`."""

from pathlib import Path

import click

from prompting.cli._options import check_output_path, home_option
from prompting.cli._training import make_mapping_option, make_output_option
from prompting.formatting import format_list
lazy from prompting.classifier.model_file import load_model, save_model
lazy from prompting.classifier.transfer import transfer_model
lazy from prompting.home import load_home

MAX_LISTED_SENSORS = 20


@click.command("transfer")
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@home_option
@make_output_option("MODEL", "The model file to write.")
@make_mapping_option("--sensor", "sensors", "NEW=OLD", "A sensor of HOME, and one of the model.")
@make_mapping_option("--room", "rooms", "NEW=OLD", "A room of HOME, and one of the model.")
def command(
    model: Path, home: Path, output: Path, sensors: dict[str, str], rooms: dict[str, str]
) -> None:
    """Move a model to another home, through a map of sensors or rooms.

    Sensors and rooms that have the same name in both homes need no option.
    """
    check_output_path(output, [home, model])
    home_config = load_home(home)
    result = transfer_model(load_model(model), home_config, sensors, rooms)
    save_model(result, output)
    pairs = dict.fromkeys(pair for layout in result.layouts for pair in layout.sensor_map.items())
    for id, model_id in pairs:
        click.echo(f"{id} = {model_id}")
    model_ids = {id for layout in result.layouts for id in layout.sensors}
    unmapped = {
        "Sensors of the home that the model ignores": home_config.sensors.keys() - result.sensors,
        "Sensors of the model that will never fire": model_ids - {id for _, id in pairs},
    }
    for label, ids in unmapped.items():
        if ids:
            click.echo(f"{label}: {format_list(sorted(ids), MAX_LISTED_SENSORS)}.")
    click.echo(
        f"Wrote {output}. Its prompts are unproven in this home. To measure them, run "
        "`prompting replay` on annotated logs from there."
    )
