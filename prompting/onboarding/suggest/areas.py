"""Group a home's sensors into the areas in which a routine can be observed."""

from typing import NamedTuple

from prompting.formatting import HOUR
from prompting.home import Home
from prompting.home.everyday import HAND_OPERATED_KINDS
from prompting.home.medicine_terms import mentions_medicine
from prompting.home.room_kinds import is_room
from prompting.onboarding.guess import split_name
from prompting.onboarding.suggest.history import APPLIANCE_KINDS, History

_KITCHEN_OBJECT_TOKENS = frozenset(
    {"fridge", "refrigerator", "kettle", "toaster", "microwave", "oven", "hob", "stove", "cooker"}
)


class Area(NamedTuple):
    """The `rooms` of a routine if they have a motion sensor, or else its `sensors`."""

    rooms: tuple[str, ...] = ()
    sensors: tuple[str, ...] = ()


def find_areas(history: History, home: Home) -> tuple[Area | None, dict[str, Area]]:
    """Return the kitchen's area, and those of the other rooms by name, but for the bedroom."""
    motion_rooms = sorted(set(history.rooms.tolist()) - {""})
    kitchens = tuple(room for room in motion_rooms if is_room(room, "kitchen"))
    areas = {room: Area(rooms=(room,)) for room in motion_rooms if room not in kitchens}
    kitchen_objects = []
    for name in _list_objects(history, home):
        sensor = home.sensors[name]
        tokens = split_name(f"{name} {sensor.name}")
        is_in_kitchen = is_room(sensor.room, "kitchen") or sensor.kind == "burner"
        if is_in_kitchen or tokens & _KITCHEN_OBJECT_TOKENS:
            kitchen_objects.append(name)
        elif sensor.room and sensor.room not in motion_rooms:
            areas[sensor.room] = Area(sensors=(*areas.get(sensor.room, Area()).sensors, name))
    areas.pop(home.presence.bedroom, None)
    if kitchens:
        return Area(rooms=kitchens), areas
    return Area(sensors=tuple(kitchen_objects)) if kitchen_objects else None, areas


def _list_objects(history: History, home: Home) -> list[str]:
    """Return the doors, items and appliances that the resident uses, medicine aside."""
    excluded = {*home.presence.outer_doors, *(dose.sensor for dose in home.medicine.values())}
    used_times: dict[str, list[float]] = {}
    for time, name, active in history.changes:
        if active and home.sensors[name].kind in (*HAND_OPERATED_KINDS, *APPLIANCE_KINDS):
            used_times.setdefault(name, []).append(time)
    names = []
    for name, times in sorted(used_times.items()):
        sensor = home.sensors[name]
        nights = {
            history.get_date(t) for t in times if HOUR < history.get_time_of_day(t) < 4 * HOUR
        }
        is_automatic = sensor.kind in APPLIANCE_KINDS and len(nights) > len(history.days) / 2
        is_special = sensor.is_sos or sensor.is_alarm or mentions_medicine(sensor.name)
        if not (name in excluded or is_automatic or is_special):
            names.append(name)
    return names
