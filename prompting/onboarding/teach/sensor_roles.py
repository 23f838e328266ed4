"""The role of a sensor in a step, inferred from its kind and name, never from the activity's."""

from prompting.home import Home, Sensor
from prompting.home.values import is_speakable
from prompting.onboarding.guess import BURNER_TOKENS, is_medicine_name, split_name

_FRIDGE_TOKENS = frozenset({"fridge", "freezer", "refrigerator"})


def get_label(sensor: Sensor) -> str:
    """Return the spoken name of the object or room that `sensor` monitors."""
    return sensor.room if sensor.kind == "motion" and sensor.room else sensor.name


def is_interchangeable(first: Sensor, second: Sensor) -> bool:
    """Return whether both indicate one step: taps of a sink, rings of a hob, motion in a room."""
    is_similar = first.kind in ("water", "burner") or get_label(first) == get_label(second)
    if first.above and second.above and is_unknown_meter(first) and is_unknown_meter(second):
        is_similar = 0.5 < first.above / second.above < 2  # only their scale is known
    return is_similar and (first.kind, first.room) == (second.kind, second.room)


def is_unknown_meter(sensor: Sensor) -> bool:
    """Return whether `sensor` reports numbers of an unspecified quantity."""
    return sensor.kind == "other" and sensor.above is not None and not is_speakable(sensor.name)


def is_medicine_container(home: Home, name: str) -> bool:
    """Return whether its name, a dose or a medicine step marks the sensor as a medicine box."""
    steps = [
        step
        for activity in home.activities.values()
        if not activity.medicine
        for step in activity.steps
    ]
    is_container = home.sensors[name].kind in ("door", "item", "vibration")
    return (
        is_medicine_name(f"{name} {home.sensors[name].name}")
        or any(dose.sensor == name for dose in home.medicine.values())
        or (is_container and any(step.medicine and step.evidence == [name] for step in steps))
    )


def is_hazardous(home: Home, name: str, off: bool) -> bool:
    """Return whether the step is hazardous. Any plug or meter is, since its load is unknown."""
    sensor = home.sensors[name]
    if sensor.kind == "water":
        return off
    return sensor.kind != "motion" and (
        sensor.kind in ("burner", "power")
        or (sensor.kind == "other" and sensor.above is not None)
        or bool(_get_name_tokens(home, name) & BURNER_TOKENS)
        or (off and any(hazard.sensor == name for hazard in home.hazards.values()))
    )


def is_fridge(home: Home, name: str) -> bool:
    """Return whether the sensor is on a fridge, which must be closed and has many uses."""
    return bool(_get_name_tokens(home, name) & _FRIDGE_TOKENS)


def _get_name_tokens(home: Home, name: str) -> set[str]:
    return split_name(f"{name} {home.sensors[name].name}")
