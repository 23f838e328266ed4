"""Choose the one added sensor that would help most."""

from collections import Counter
from typing import Literal, NamedTuple

from prompting.engine.background import BackgroundModel
from prompting.formatting import HOUR, _
from prompting.home import Home
from prompting.home.everyday import HAND_OPERATED_KINDS
from prompting.home.room_kinds import RoomKind, is_room
from prompting.onboarding.suggest.occupancy import OccupancyTrace

LONG_STILLNESS, MIN_LONG_STILLNESS_COUNT = 1.5 * HOUR, 3
_ROOM_ADVICE: dict[RoomKind, str] = {
    "bedroom": _(
        "The most useful addition is a motion sensor in the bedroom. "
        "It would show whether they are asleep, and when they get up."
    ),
    "kitchen": _(
        "The most useful addition is a motion sensor in the kitchen. "
        "It would show the time spent on meals."
    ),
    "bathroom": _(
        "The most useful addition is a motion sensor in the bathroom. "
        "It would show a stay there that lasts too long."
    ),
}


class SensorAdvice(NamedTuple):
    """The `kind` of the sensor to add, and the sentences that say where and why."""

    kind: Literal["motion", "door"]
    text: str


def choose_next_sensor(home: Home, trace: OccupancyTrace) -> SensorAdvice | None:
    """Return the first that applies: one that enables a rule, then one that sharpens a rule."""
    rooms = {sensor.room for sensor in home.sensors.values() if sensor.kind == "motion"}
    if not rooms:
        text = _(
            "The most useful addition is a motion sensor in the room where they sit most. "
            "Without one, a long time with no movement cannot be noticed."
        )
        return SensorAdvice("motion", text)
    if not home.presence.outer_doors:
        text = _(
            "The most useful addition is a contact sensor on the outer door. "
            "It would tell an outing from a fall, and show an exit at night."
        )
        return SensorAdvice("door", text)
    for kind, text in _ROOM_ADVICE.items():
        is_named = kind == "bedroom" and bool(home.presence.bedroom)
        if not (is_named or any(is_room(room, kind) for room in rooms)):
            return SensorAdvice("motion", text)
    has_kitchen_object = any(
        sensor.kind in HAND_OPERATED_KINDS and is_room(sensor.room, "kitchen")
        for name, sensor in home.sensors.items()
        if name not in home.presence.outer_doors
    )
    fridge = _("The most useful addition is a contact sensor on the fridge.")
    if not has_kitchen_object and BackgroundModel.from_home(home):
        return SensorAdvice("door", fridge + " " + _("A pet cannot open it, so it shows a person."))
    counts = Counter(p.room for p in trace.still_periods if p.room and p.duration > LONG_STILLNESS)
    for room, count in counts.most_common(1):
        if count >= MIN_LONG_STILLNESS_COUNT:
            location = (
                _(
                    "The most useful addition is a motion sensor close to their bed in the {room}.",
                    room=room,
                )
                if room == home.presence.bedroom
                else _(
                    "The most useful addition is a motion sensor close to their seat "
                    "in the {room}.",
                    room=room,
                )
            )
            benefit = _(
                "There were {count} gaps of over 90 minutes with no movement there, "
                "and fewer such gaps would allow an earlier alert.",
                count=count,
            )
            return SensorAdvice("motion", location + " " + benefit)
    if not has_kitchen_object:
        return SensorAdvice("door", fridge + " " + _("It would help to tell a meal from a visit."))
    return None
