"""The sensors and settings of a home from which each daily measure is derived."""

from enum import StrEnum
from zlib import crc32

from prompting.engine.movement import list_movement_sensors
from prompting.home import Home
from prompting.home.room_kinds import is_room


class Source(StrEnum):
    """What one or more measures depend on. The values are stored keys."""

    MOTION = "motion"
    NIGHT = "night"
    OUTSIDE_BEDROOM = "outside_bedroom"
    BATHROOM = "bathroom"
    KITCHEN = "kitchen"
    OUTER_DOORS = "outer_doors"
    MEALS = "meals"
    DOSES = "doses"
    HELP = "help"


def select_sensors(home: Home) -> dict[Source, list[str]]:
    """Return the ids of the sensors of each source that has any in `home`."""
    settings, sensors = home.presence, home.sensors
    indoor = [name for name in list_movement_sensors(home) if name not in settings.outer_doors]
    motion = [name for name in indoor if sensors[name].kind == "motion"]
    night = motion if settings.night else []
    meal_rooms = {room for item in home.routines.values() if item.meal for room in item.rooms}
    kitchens = {s.room for s in sensors.values() if is_room(s.room, "kitchen")} or meal_rooms
    sensors_by_source = {
        Source.MOTION: motion,
        Source.NIGHT: night,
        Source.OUTSIDE_BEDROOM: [
            name for name in night if settings.bedroom and sensors[name].room != settings.bedroom
        ],
        Source.BATHROOM: [name for name in night if is_room(sensors[name].room, "bathroom")],
        Source.KITCHEN: [name for name in indoor if sensors[name].room in kitchens],
        Source.OUTER_DOORS: list(settings.outer_doors),
        Source.DOSES: sorted({dose.sensor for dose in home.medicine.values()}),
    }
    return {source: names for source, names in sensors_by_source.items() if names}


def compute_checksums(home: Home) -> dict[Source, int]:
    """Return a checksum of the configuration of each source that `home` has.

    Values that were recorded under different checksums are not comparable.
    """
    settings: dict[Source, list[object]] = {
        source: [*sorted(names)] for source, names in select_sensors(home).items()
    }
    for source in settings.keys() & {Source.NIGHT, Source.OUTSIDE_BEDROOM, Source.BATHROOM}:
        settings[source] += [home.presence.night, home.presence.bedroom]
    meals: list[object] = []
    prompted: list[object] = []
    for name, routine in sorted(home.routines.items()):
        evidence = sorted(routine.list_evidence_sensors(home.sensors))
        description = f"{name} {routine.window} {routine.takes} {sorted(routine.days)} {evidence}"
        if routine.meal:
            meals.append(description)
        if routine.prompt:
            prompted.append(description)
    settings[Source.MEALS] = meals
    settings[Source.DOSES] = [*sorted(home.medicine)]
    settings[Source.HELP] = [*prompted, *sorted(home.medicine), *sorted(home.activities)]
    visits = sorted(f"{visit.window} {sorted(visit.days)}" for visit in home.visits.values())
    return {
        source: crc32("\n".join(map(str, [*items, *visits])).encode())
        for source, items in settings.items()
        if items
    }
