"""The sections of the home file that describe an ordinary day: presence, routines and watch rules.

`prompting suggest` writes them from a home's history, and a family may write or edit them by hand.
"""

from collections.abc import Iterator, Mapping
from datetime import time
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from prompting.formatting import DAY, HOUR, MINUTE, _, format_duration
from prompting.home.recurrence import Recurrence
from prompting.home.sensors import Sensor
from prompting.home.values import (
    DailyWindow,
    Duration,
    Id,
    KeyPath,
    OneOrMore,
    OrNone,
    PositiveDuration,
    Section,
    SensorIds,
    Text,
    TimeOfDay,
    WindowSetting,
    raise_errors,
    suggest_spelling,
)

HAND_OPERATED_KINDS = ("door", "item", "button")
"""Kinds of sensor that change only when somebody is there. An appliance may switch itself."""


def build_range_validator(minimum: float, maximum: float) -> AfterValidator:
    """Return a validator for a duration from `minimum` to `maximum` seconds."""

    def validate_range(seconds: float) -> float:
        if not minimum <= seconds <= maximum:
            low, high = format_duration(minimum), format_duration(maximum)
            raise ValueError(_("choose a time from {low} to {high}", low=low, high=high))
        return seconds

    return AfterValidator(validate_range)


Rooms = Annotated[list[Text], OneOrMore]
Stillness = Annotated[Duration, build_range_validator(10 * MINUTE, 2 * DAY)]


class Background(Section):
    """What fires the motion sensors while nobody is at home, such as a pet."""

    bout: Annotated[Duration, build_range_validator(10, 30 * MINUTE)] = 2 * MINUTE
    """The length of all but the longest of its bouts of movement."""
    per_hour: dict[Text, Annotated[float, Field(ge=0, le=60)]] = Field(default_factory=dict)
    """By room, the bouts that start there. 0: the animal cannot enter that room."""


class PresenceSettings(Section):
    """The settings that distinguish in from out, and asleep from up."""

    outer_doors: SensorIds = Field(default_factory=list)
    """If it is empty, the resident is never considered out."""
    bedroom: Text = ""
    night: WindowSetting | None = None
    """From the earliest bedtime to the latest rising. Without it, sleep is not detected."""
    background: Background | None = None


class Routine(Recurrence):
    """A daily activity that is observed as time spent in an area."""

    name: Text = ""
    rooms: Rooms = Field(default_factory=list)
    sensors: SensorIds = Field(default_factory=list)
    """These count as well as the motion sensors, doors and items of `rooms`."""
    window: WindowSetting
    """Activity counts from its start, and the prompt is due at its end."""
    takes: Annotated[Duration, build_range_validator(1, HOUR)] = 5 * MINUTE
    """This much activity within one hour shows that it is done."""
    hold: Annotated[Duration, build_range_validator(0, 10 * MINUTE)] = 0.0
    """The time for which its motion sensors stay on by themselves, which does not count."""
    wait: Annotated[Duration, build_range_validator(MINUTE, 6 * HOUR)] = 2 * HOUR
    """How long after the window a prompt still makes sense."""
    meal: bool = False
    prompt: bool = True
    """False: follow it, but never prompt or alert."""
    wording: Text = ""
    alert_after_misses: Annotated[Annotated[int, Field(ge=1, le=30)] | None, OrNone] = 3
    """The carer is told when it has been missed this many times in a row."""
    adapt: bool = False
    """Whether the end of `window`, and `takes`, follow the last few weeks."""

    intraday_error = (
        "a routine occurs once a day; for several times a day, add an activity with "
        "start: {window: 09:00-19:00, every: 2h, unless: [SENSOR]}"
    )

    @model_validator(mode="after")
    def _validate_area(self) -> Self:
        if not (self.rooms or self.sensors):
            raise_errors(
                [((), _("nothing shows it being done; add rooms, such as rooms: [kitchen]"))]
            )
        return self

    def list_evidence_sensors(self, sensors: Mapping[str, Sensor]) -> list[str]:
        """Return the ids of the `sensors` that are evidence for this routine."""
        return [
            name
            for name, sensor in sensors.items()
            if name in self.sensors
            or (sensor.room in self.rooms and sensor.kind in ("motion", *HAND_OPERATED_KINDS))
        ]


class WatchRule(Section):
    """The settings of every watch rule."""

    alert: bool = True
    """False: the rule is switched off."""
    message: Text = ""
    """The family's text for the carer, which precedes the evidence in an alert."""


class AskingRule(WatchRule):
    """A watch rule that speaks to the resident before it alerts the carer."""

    ask: bool = True
    wording: Text = ""
    """The family's text for the resident."""


class NotUp(WatchRule):
    """They have not been up and about by a time of day."""

    by: TimeOfDay
    adapt: bool = False


class NoMovement(AskingRule):
    """They are in, and nothing has moved."""

    after: Stillness = 3 * HOUR
    at_night: Stillness = 9 * HOUR
    """The limit for stillness that begins in the night."""
    rooms: dict[Text, Stillness] = Field(default_factory=dict, max_length=100)
    """Shorter limits by day, for rooms in which they never rest."""
    adapt: bool = False


class TooLong(AskingRule):
    """They have stayed in one room, moving or still."""

    after: PositiveDuration


class NightDoor(AskingRule):
    """An outer door has opened at night, and they have not been seen indoors since."""

    between: WindowSetting = DailyWindow(time(23), time(5))
    after: Annotated[Duration, build_range_validator(0, HOUR)] = 5 * MINUTE
    """How long they have to be seen indoors again. With 0, every opening raises an alert."""


class UpAtNight(AskingRule):
    """They keep walking about in the night."""

    between: WindowSetting = DailyWindow(time(0), time(5))
    after: Annotated[Duration, build_range_validator(15 * MINUTE, 4 * HOUR)] = 20 * MINUTE
    """The time up and about before they are spoken to."""
    alert_after: PositiveDuration = 40 * MINUTE
    """The further time before the carer is alerted."""


class NotBack(WatchRule):
    """They have gone out, and not come back."""

    after: PositiveDuration = 8 * HOUR


class Watch(Section):
    """The watch rules. One that is left out does not run."""

    not_up: NotUp | None = None
    no_movement: NoMovement | None = None
    too_long: dict[Id, TooLong] = Field(default_factory=dict, max_length=100)
    """By room."""
    night_door: NightDoor | None = None
    up_at_night: UpAtNight | None = None
    not_back: NotBack | None = None


def find_everyday_errors(
    sensors: Mapping[str, Sensor],
    presence: PresenceSettings,
    routines: Mapping[str, Routine],
    watch: Watch,
) -> Iterator[tuple[KeyPath, str]]:
    """Yield an error for each rule that refers to something that the home lacks."""
    rooms = {sensor.room for sensor in sensors.values() if sensor.kind == "motion"}
    named: list[tuple[KeyPath, str]] = [(("watch", "too_long", r), r) for r in watch.too_long]
    named += [(("presence", "bedroom"), presence.bedroom)] if presence.bedroom else []
    if watch.no_movement:
        named += [(("watch", "no_movement", "rooms", r), r) for r in watch.no_movement.rooms]
    if presence.background:
        areas = rooms.union(name for name, sensor in sensors.items() if not sensor.room)
        unknown = (room for room in presence.background.per_hour if room not in areas)
        named += [(("presence", "background", "per_hour", room), room) for room in unknown]
    hand_rooms = {sensor.room for sensor in sensors.values() if sensor.kind in HAND_OPERATED_KINDS}
    named += [
        (("routines", id, "rooms"), room)
        for id, routine in routines.items()
        for room in routine.rooms
        if room not in hand_rooms
    ]
    for key_path, room in named:
        if room not in rooms:
            hint = suggest_spelling(room, sorted(rooms - {""}))
            yield (
                key_path,
                _('no motion sensor has the room "{room}"; {hint}', room=room, hint=hint),
            )
    if not rooms and (watch.no_movement or presence.night):
        key_path = ("watch", "no_movement") if watch.no_movement else ("presence",)
        yield key_path, _("this needs a sensor with kind: motion")
    if not rooms and watch.not_back:
        yield ("watch", "not_back"), _("this needs a sensor with kind: motion")
    if watch.too_long and len(rooms) < 2:
        yield (
            ("watch", "too_long"),
            _("leaving a room is seen only with a motion sensor in another"),
        )
    for key in ("night_door", "not_back"):
        if getattr(watch, key) and not presence.outer_doors:
            yield ("watch", key), _("this needs a sensor on the way out (presence.outer_doors)")
    for key in ("not_up", "up_at_night"):
        if getattr(watch, key) and not (presence.night and presence.bedroom):
            yield ("watch", key), _("this needs the hours of the night, and the bedroom (presence)")
