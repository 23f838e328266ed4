"""`prompting init`: a first home file, from a broker or from logs."""

import os
from datetime import tzinfo
from pathlib import Path
lazy from zoneinfo import available_timezones

import click
from click.core import ParameterSource
lazy from pydantic import ValidationError

from prompting.cli._daemon_options import add_broker_options
from prompting.cli._options import check_output_path, day_first_option, load_logs
lazy from prompting.home import Home, parse_home
lazy from prompting.mqtt.broker import Broker
lazy from prompting.mqtt.topic_scan import BrokerUnreachableError, scan_topics
lazy from prompting.onboarding.home_template import HomeDraft
lazy from prompting.onboarding.log_draft import build_draft_from_logs
lazy from prompting.onboarding.sensor_scan import SensorScan


@click.command()
@click.argument("logs", metavar="[LOG...]", nargs=-1, type=click.Path(exists=True, allow_dash=True))
@click.option("--from", "from_logs", is_flag=True, help="Draft it from LOG..., not from a broker.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="home.yaml",
    show_default=True,
    help="The file to write.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@click.option("--name", default="home", show_default=True, help="The home's name in its topics.")
@click.option("--zone", help="Its time zone, such as Europe/London.  [default: this machine's]")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600, min_open=True),
    default=20,
    show_default=True,
    help="How long to listen.",
)
@add_broker_options
@day_first_option
def command(
    logs: tuple[str, ...],
    from_logs: bool,
    output: Path,
    force: bool,
    name: str,
    zone: str | None,
    seconds: float,
    broker: str,
    username: str | None,
    password_file: Path | None,
    ca_file: Path | None,
    day_first: bool | None,
) -> None:
    """Write a first home file, with the sensors that a broker or some logs show.

    The home starts in shadow mode: nothing is said to the resident until you change that.
    """
    if from_logs != bool(logs):
        raise click.UsageError("to draft from logs, write: prompting init --from LOG...")
    check_output_path(output, logs, replace=force)
    zone = zone or _get_local_zone()
    home_zone = _validate_name_and_zone(name, zone)
    if logs:
        draft = build_draft_from_logs(load_logs(logs, day_first, zone=home_zone))
    else:
        draft = _scan_broker(
            Broker.from_url(broker, username, password_file, ca_file), seconds, name
        )
    text = draft.render_yaml(name, zone)
    home = parse_home(text, "the draft")
    with output.open("w" if force else "x", encoding="utf-8") as file:
        file.write(text)
    for line in draft.format_remarks():
        click.echo(line)
    click.echo(
        f"Wrote {output}. Sensors: {len(home.sensors)}. Activities: {len(home.activities)}. "
        f"Time zone: {zone} (quiet hours and medicine times follow it).\n"
        "The home is in SHADOW MODE: prompts are recorded, but NOTHING IS SAID to the resident\n"
        'until you change "mode: shadow" to "mode: live".\n'
        "Alerts reach NOBODY'S PHONE yet: add a contact to the file, or have Home Assistant\n"
        "pass them on.\n"
        f"Next, edit the file, and run: prompting check {output}"
    )


def _get_local_zone() -> str:
    system_zone = str(Path("/etc/localtime").resolve()).rpartition("zoneinfo/")[2]
    zone = os.environ.get("TZ", "").lstrip(":") or system_zone
    return zone if zone in available_timezones() else "UTC"


def _validate_name_and_zone(name: str, zone: str) -> tzinfo:
    """Validate `name` and `zone` against the home file's schema, before the scan starts."""
    try:
        return Home.model_validate({"name": name, "zone": zone}).zone
    except ValidationError as error:
        details = error.errors()[0]
        message = details["msg"].removeprefix("Value error, ")
        raise click.BadParameter(message, param_hint=f"--{details['loc'][0]}") from None


def _scan_broker(broker: Broker, seconds: float, name: str) -> HomeDraft:
    sensor_scan = SensorScan(name)
    advice = f"Listening to {broker} for {seconds:g} s. Open doors and walk past the sensors."
    try:
        scan_topics(
            broker, seconds, sensor_scan.handle_message, lambda: click.echo(advice, err=True)
        )
    except BrokerUnreachableError as error:
        if click.get_current_context().get_parameter_source("broker") != ParameterSource.DEFAULT:
            raise
        click.echo(f"There is no broker on this machine ({error}).", err=True)
    draft = sensor_scan.build_draft()
    for sensor, settings in draft.sensors.items():
        click.echo(f"  {sensor}: {settings['kind']}", err=True)
    if not draft.sensors:
        click.echo(
            "No sensor was found. Add them by hand, or run this again with --force and "
            "--broker mqtt://HOST:PORT, and use the sensors while it listens.",
            err=True,
        )
    return draft
