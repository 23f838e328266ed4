"""The commented home file that `prompting init` writes, from a broker or from logs."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import yaml

from prompting.errors import PromptingError
from prompting.home import Prefixes
from prompting.home.schema import MAX_RULES, MAX_SENSORS, VERSION
from prompting.onboarding.guess import Settings

MAX_ID_LENGTH = 200
_MAX_COMMENT_LINES = 500
_TEMPLATE = """\
# A first draft from `prompting init`. After each change, run `prompting check` on this file.
version: {version}
{name}
# Quiet hours and medicine times follow this zone.
{zone}
# SHADOW MODE: prompts are decided and recorded, but NOTHING IS SAID to the resident.
# When the prompts look right, change this to: live
mode: shadow
# To replay recordings with no caps, quiet hours or repeats, remove the "# " from this line:
# study: true

# Alerts reach NOBODY'S PHONE until you name a contact here, or Home Assistant passes them on.
# contacts:
#   daughter: {{url: "ntfys://HOST/TOPIC"}}

# Where each hub publishes.
{prefixes}
# Kinds and rooms are guesses: check them, and delete the sensors you don't need. Kinds: motion,
# door, item, water, burner, power, vibration, light, button, sos, leak, smoke, gas, other.
# Mark each stove's sensor with kind: burner. `above` is the reading that means "in use".
sensors:
{sensors}{remarks}
{activities}
# Nobody is ever told to take a dose: they are asked once to check, then the carer is alerted.
# medicine:
#   morning:
#     sensor: {box}
#     window: 07:30-09:30

# These are the defaults.
# policy:
#   quiet: 22:00-07:00
#   per_hour: 6
#   per_day: 24
"""
_NO_SENSORS = """\
  # None was found. Add each like one of these:
  # cupboard: {kind: door, room: kitchen, preset: zigbee2mqtt, device: Cupboard door}
  # kettle: {kind: power, above: 10, preset: statestream, device: sensor.kettle_power}
  # pill_box: {kind: door, topic: any/whole/topic, key: state}
"""
_NO_ACTIVITIES = """\
# To write an activity, remove the "# " from these lines and name the sensor that shows each step.
# activities:
#   tea:
#     name: making tea
#     patience: 2m
#     steps:
#       - id: cup
#         evidence: {cupboard}
#         wording: The cups are in the cupboard.
#       - id: boil
#         evidence: {kettle}
#         wording: {{hint: How about the kettle?, instruction: Switch the kettle on.}}
"""
_ACTIVITIES = """\
# Give each step a name and its wording, as in
#   {id: '1', name: fill the kettle, wording: Fill the kettle with water.}
# A step or activity with hazard: true or medicine: true gets a neutral check, never an instruction.
# An activity has prompt: false if the logs have prompts, but none for it.
"""
UNKNOWN_UNIT_REMARK = "Check `above`, as nothing shows whether these count in W or kW"
SOS_REMARK = (
    "An SOS press alerts this home's contacts urgently. Prompting is no emergency service, calls "
    "nobody else, and fails in a power cut: keep any monitored alarm. SOS buttons"
)


@dataclass
class HomeDraft:
    """The contents of a first home file. `remarks` maps each remark to the names it concerns."""

    sensors: dict[str, Settings] = field(default_factory=dict)
    activities: dict[str, Settings] = field(default_factory=dict)
    prefixes: Prefixes = field(default_factory=Prefixes)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_sensor(self, sensor_id: str, settings: Settings) -> None:
        """Add a sensor, with the remark that its kind calls for."""
        self.sensors[sensor_id] = settings
        if settings["kind"] == "sos":
            self.remarks[SOS_REMARK].append(sensor_id)

    def skip_device(self, name: str, reason: str) -> None:
        """Record that the device `name` is omitted from the file, so that the user is informed."""
        self.remarks[f"Left out, as {reason}"].append(name)

    def format_remarks(self) -> Iterator[str]:
        """Yield every remark with its names, as wrapped lines without control characters."""
        for remark, names in self.remarks.items():
            name_list = ", ".join(repr(name[:MAX_ID_LENGTH])[1:-1] for name in dict.fromkeys(names))
            yield from textwrap.wrap(
                f"{remark}: {name_list}", 98, subsequent_indent="  ", break_on_hyphens=False,
                break_long_words=False,
            )  # fmt: skip

    def render_yaml(self, name: str, zone: str) -> str:
        """Return the text of the home file, in shadow mode."""
        for entries, max_count, noun in [
            (self.sensors, MAX_SENSORS, "sensors"),
            (self.activities, MAX_RULES, "activities"),
        ]:
            if len(entries) > max_count:
                message = f"found {len(entries):,} {noun}; a home file takes {max_count:,}"
                raise PromptingError(message)

        def find_example_id(default_id: str) -> str:
            matches = (sensor for sensor in self.sensors if default_id.split("_")[0] in sensor)
            return _dump_yaml([next(matches, default_id)], flow=True).strip()[1:-1]

        if self.activities:
            activities = _ACTIVITIES + _dump_yaml({"activities": self.activities}, flow=None)
        else:
            cupboard, kettle = find_example_id("cupboard"), find_example_id("kettle")
            activities = _NO_ACTIVITIES.format(cupboard=cupboard, kettle=kettle)
        sensors = textwrap.indent(_dump_yaml(self.sensors, flow=None), "  ")
        remarks = islice(self.format_remarks(), _MAX_COMMENT_LINES)
        return _TEMPLATE.format(
            version=VERSION,
            name=_dump_yaml({"name": name}),
            zone=_dump_yaml({"zone": zone}),
            prefixes=_dump_yaml({"prefixes": self.prefixes.model_dump()}),
            sensors=sensors if self.sensors else _NO_SENSORS,
            remarks="".join(f"# {line}\n" for line in remarks),
            activities=activities,
            box=find_example_id("pill_box"),
        )


def is_valid_id(name: str) -> bool:
    """Return whether `name` can be a key in a home file. `<<` is YAML's merge key."""
    return bool(name.strip()) and name.isprintable() and len(name) <= MAX_ID_LENGTH and name != "<<"


def _dump_yaml(value: object, flow: bool | None = False) -> str:
    return yaml.safe_dump(
        value, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=math.inf
    )
