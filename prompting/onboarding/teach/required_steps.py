"""Classify steps as required or optional.

A few attempts share much by chance, and each required step adds false prompts. A step is therefore
required only if every attempt contains it and it is not merely instrumental.
"""

from statistics import median

from prompting.home import Home
from prompting.onboarding.teach import sensor_roles
from prompting.onboarding.teach.attempts import Demonstration
from prompting.onboarding.teach.inferred_step import InferredStep

HIGH_FREQUENCY = 0.8
"""Medicine, and turning off a hazard, are required if this share of attempts had them."""
_MAX_DOOR_TO_ITEM_DELAY = 20.0
"""An item that moves this soon after a door opens was behind that door."""
_MAX_FILLING_FRACTION = 0.25
"""A tap that runs for less of an attempt than this only fills something."""


def classify_steps(
    steps: list[InferredStep], attempts: list[Demonstration], home: Home, activity_id: str
) -> None:
    """Set each step's `optional_reason`, and flag the medicine steps."""
    for inferred_step in steps:
        inferred_step.optional_reason = _get_optional_reason(inferred_step, steps, attempts, home)
        inferred_step.step.medicine |= any(
            sensor_roles.is_medicine_container(home, n) for n in inferred_step.step.evidence
        )
    turned_off = {
        name
        for f in steps
        if f.step.state == "off" and not f.optional_reason
        for name in f.step.evidence
    }
    # An unknown meter's threshold is a guess, and it has no name for a prompt.
    unknown_meter_steps = [
        inferred_step
        for inferred_step in steps
        if not (inferred_step.is_existing or inferred_step.optional_reason)
        and sensor_roles.is_unknown_meter(home.sensors[inferred_step.step.evidence[0]])
        and turned_off.isdisjoint(inferred_step.step.evidence)
    ]
    others = [inferred_step for inferred_step in steps if inferred_step not in unknown_meter_steps]
    if not is_trackable(others):
        _require_most_frequent_step(others, attempts, home)
    if is_trackable(others):
        for inferred_step in unknown_meter_steps:
            inferred_step.optional_reason = "nobody has said what this sensor measures"
    filling_steps = [f for f in steps if _is_filling_step(f, attempts, home, activity_id)]
    if is_trackable([f for f in steps if f not in filling_steps]):
        for inferred_step in filling_steps:
            inferred_step.optional_reason = "the water may have been drawn in another activity"


def is_trackable(steps: list[InferredStep]) -> bool:
    """Return whether at least one required `on` step was observed."""
    return any(f.observed_times and not f.optional_reason and f.step.state == "on" for f in steps)


def _is_filling_step(
    inferred_step: InferredStep, attempts: list[Demonstration], home: Home, activity_id: str
) -> bool:
    """Return whether the step is a brief use of a tap that other activities use too."""
    step = inferred_step.step
    if (
        step.state == "off"
        or inferred_step.frequency < 1
        or (inferred_step.is_existing and not step.optional)
        or any(home.sensors[name].kind != "water" for name in step.evidence)
    ):
        return False
    other_steps = (s for id, a in home.activities.items() if id != activity_id for s in a.steps)
    if all(set(step.evidence).isdisjoint(other.evidence) for other in other_steps):
        return False
    fractions = []
    for attempt in attempts:
        times = [time for name in step.evidence for time in attempt.uses.get(name, ())]
        times += [attempt.off_times[name] for name in step.evidence if name in attempt.off_times]
        fractions.append((max(times) - min(times)) / attempt.duration)
    return median(fractions) < _MAX_FILLING_FRACTION


def _require_most_frequent_step(
    steps: list[InferredStep], attempts: list[Demonstration], home: Home
) -> None:
    """Require the most frequent step. If none is universal, a sensor probably missed it once."""
    candidates = [
        inferred_step
        for inferred_step in steps
        if inferred_step.frequency >= HIGH_FREQUENCY
        and inferred_step.step.state == "on"
        and not inferred_step.step.optional
        and not _get_instrumental_reason(inferred_step, attempts, home)
        and not sensor_roles.is_unknown_meter(home.sensors[inferred_step.step.evidence[0]])
    ]
    if candidates:
        max(candidates, key=lambda inferred_step: inferred_step.frequency).optional_reason = ""


def _get_optional_reason(
    inferred_step: InferredStep,
    steps: list[InferredStep],
    attempts: list[Demonstration],
    home: Home,
) -> str:
    """Return why a step should be optional, or "" if it should be required."""
    step = inferred_step.step
    if not step.evidence:
        return "no sensor shows it"
    if step.state == "on":
        is_critical = any(sensor_roles.is_medicine_container(home, name) for name in step.evidence)
        frequency = inferred_step.frequency
    else:
        known = [
            name for name in step.evidence if not sensor_roles.is_unknown_meter(home.sensors[name])
        ]
        is_critical = any(sensor_roles.is_hazardous(home, name, off=True) for name in known)
        use_count = sum(attempt.get_first_use(step.evidence) is not None for attempt in attempts)
        frequency = (
            len(inferred_step.observed_times) / use_count
            if is_critical and use_count
            else inferred_step.frequency
        )
    is_prerequisite = any(step.id in other.step.counts_after for other in steps)
    is_safety_step = is_critical or step.medicine or (step.hazard and step.state == "off")
    if inferred_step.is_existing and not step.optional and (is_safety_step or is_prerequisite):
        return ""  # a few attempts do not override the home file on these
    if frequency < (HIGH_FREQUENCY if is_critical else 1):
        return "it can be done without" if inferred_step.observed_times else "no sensor saw it"
    instrumental_reason = (
        "" if is_critical else _get_instrumental_reason(inferred_step, attempts, home)
    )
    if step.optional and not instrumental_reason:
        return "the file said so; remove that line to have it prompted"
    return instrumental_reason


def _get_instrumental_reason(
    inferred_step: InferredStep, attempts: list[Demonstration], home: Home
) -> str:
    """Return why a universal step is only instrumental and not worth a prompt, or ""."""
    step, name = inferred_step.step, inferred_step.step.evidence[0]
    kinds = {home.sensors[sensor_id].kind for sensor_id in step.evidence}
    if kinds == {"light"}:
        return "it depends on the daylight"
    if (
        kinds != {"door"}
        or step.hazard
        or (step.state == "off" and sensor_roles.is_fridge(home, name))
    ):
        return ""
    if sum(_has_item_behind_door(a, step.evidence, home) for a in attempts) > len(attempts) / 2:
        return "the things behind this door have their own sensors"
    return ""


def _has_item_behind_door(attempt: Demonstration, doors: list[str], home: Home) -> bool:
    opened = [time for door in doors for time in attempt.uses.get(door, ())]
    room = home.sensors[doors[0]].room
    return any(
        0 <= moved - time <= _MAX_DOOR_TO_ITEM_DELAY
        for name, moves in attempt.moves.items()
        if home.sensors[name].room == room
        for moved in moves
        for time in opened
    )
