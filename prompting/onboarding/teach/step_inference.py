"""Infer the steps of an activity, each with its time in every attempt."""

import re
from collections.abc import Iterator
from itertools import compress, count
from operator import not_

from prompting.errors import PromptingError
from prompting.formatting import _, join_text
from prompting.home import Home, Step
from prompting.home.activities import MAX_STEPS
from prompting.onboarding.teach import sensor_roles
from prompting.onboarding.teach.attempts import MIN_ATTEMPTS, Demonstration, format_names
from prompting.onboarding.teach.inferred_step import InferredStep
from prompting.onboarding.teach.required_steps import HIGH_FREQUENCY, classify_steps, is_trackable
from prompting.onboarding.teach.timing import is_always_before

MIN_STEP_FREQUENCY = 0.3
"""A step in a smaller fraction of the attempts is omitted."""
_NON_OBJECT_KINDS = ("motion", "leak", "smoke", "gas", "sos")
_KINDS_WITH_OFF_STEP = ("burner", "water", "power", "door", "other", "light")


def drop_outliers(
    attempts: list[Demonstration], home: Home, notes: list[str]
) -> list[Demonstration]:
    """Drop each attempt that uses under half of the sensors that the majority share."""
    groups = _group_sensors(
        [name for name in _list_used_sensors(attempts) if _is_object_sensor(home, name)], home
    )
    usage = [[attempt.get_first_use(group) is not None for group in groups] for attempt in attempts]
    common_groups = [
        n for n in range(len(groups)) if sum(row[n] for row in usage) > len(attempts) / 2
    ]
    is_typical = [sum(row[n] for n in common_groups) >= len(common_groups) / 2 for row in usage]
    are_disjoint = not common_groups and sum(map(any, usage)) >= HIGH_FREQUENCY * len(attempts)
    if are_disjoint or sum(is_typical) < max(MIN_ATTEMPTS, 2 * is_typical.count(False)):
        raise build_disagreement_error(attempts, home)
    for attempt in compress(attempts, map(not_, is_typical)):
        notes.append(_("Left out {attempt}: it is unlike the others.", attempt=attempt.label))
    return list(compress(attempts, is_typical))


def build_disagreement_error(attempts: list[Demonstration], home: Home) -> PromptingError:
    """Return the error for attempts with too little in common, listing the sensors of each."""
    lines = [_("the attempts have too little in common; check their marks, or show it again")]
    for attempt in attempts[:10]:
        names = [name for name in attempt.uses if _is_object_sensor(home, name)] or list(
            attempt.uses
        )
        labels = dict.fromkeys(sensor_roles.get_label(home.sensors[name]) for name in names)
        lines.append(
            _(
                "{attempt} used: {sensors}",
                attempt=attempt.label,
                sensors=format_names(list(labels)),
            )
        )
    return PromptingError(join_text("\n  ", lines))


def find_steps(
    attempts: list[Demonstration], home: Home, activity_id: str, existing_steps: list[Step]
) -> list[InferredStep]:
    """Return `existing_steps` in their order, with new steps inserted by their median time."""
    steps: list[InferredStep] = []
    for step in existing_steps:
        if not step.evidence:
            step.evidence = _find_annotated_sensors(step, attempts, home, steps)
            step.hazard |= any(
                sensor_roles.is_hazardous(home, name, False) for name in step.evidence
            )
        times = [
            _get_step_time(step, attempt, index, steps) for index, attempt in enumerate(attempts)
        ]
        steps.append(InferredStep(step, times, is_existing=True))
    _insert_steps(
        steps,
        [name for name in _list_used_sensors(attempts) if _is_object_sensor(home, name)],
        attempts,
        home,
    )
    classify_steps(steps, attempts, home, activity_id)
    if not is_trackable(steps):
        _insert_steps(steps, _find_main_motion_sensors(attempts, home), attempts, home)
        classify_steps(steps, attempts, home, activity_id)
    for inferred_step in steps:
        inferred_step.step.optional = bool(inferred_step.optional_reason)
    steps = [f for f in steps if f.is_existing or f.step.state == "on" or not f.step.optional]
    if not is_trackable(steps):
        raise build_disagreement_error(attempts, home)
    return _place_cleanup_steps(steps)


def _place_cleanup_steps(steps: list[InferredStep]) -> list[InferredStep]:
    """Move each new cleanup step to where every attempt did it. Any other stays at the end."""
    cleanup_steps = [f for f in steps if f.is_cleanup and not f.is_existing]
    placed, trailing = [f for f in steps if f not in cleanup_steps], []
    for cleanup in sorted(cleanup_steps, key=lambda f: f.median_time):
        earlier_indices = (
            index
            for index, other in enumerate(placed)
            if other.median_time <= cleanup.median_time
            or set(other.step.evidence) & set(cleanup.step.evidence)
        )
        index = max(earlier_indices, default=-1) + 1
        pairs = [(f, cleanup) for f in placed[:index]] + [(cleanup, f) for f in placed[index:]]
        if all(
            is_always_before(a, b) for a, b in pairs if not (a.step.optional or b.step.optional)
        ):
            placed.insert(index, cleanup)
        else:
            trailing.append(cleanup)
    return placed + trailing


def _list_used_sensors(attempts: list[Demonstration]) -> list[str]:
    return sorted({name for attempt in attempts for name in attempt.uses})


def _is_object_sensor(home: Home, name: str) -> bool:
    return home.sensors[name].kind not in _NON_OBJECT_KINDS


def _get_step_time(
    step: Step, attempt: Demonstration, attempt_index: int, earlier: list[InferredStep]
) -> float | None:
    """Return when `attempt` did `step`. A sensor of an earlier step must be activated again."""
    if step.state == "off":
        used = [name for name in step.evidence if name in attempt.uses]
        ended_off = used and all(name in attempt.off_times for name in used)
        return max(attempt.off_times[name] for name in used) if ended_off else None
    prerequisite_times = [
        inferred_step.times[attempt_index]
        for inferred_step in earlier
        if inferred_step.step.id in step.counts_after
        or (inferred_step.step.state == "on" and inferred_step.step.evidence == step.evidence)
    ]
    after = max((time for time in prerequisite_times if time is not None), default=-1)
    if step.needs == "any":
        return attempt.get_first_use(step.evidence, after)
    first_uses = [
        time for name in step.evidence if (time := attempt.get_first_use([name], after)) is not None
    ]
    return max(first_uses) if first_uses and len(first_uses) == len(step.evidence) else None


def _find_annotated_sensors(
    step: Step, attempts: list[Demonstration], home: Home, earlier: list[InferredStep]
) -> list[str]:
    """Return evidence for a step without any: the sensors that most attempts annotate with it."""
    used_sensors = {name for inferred_step in earlier for name in inferred_step.step.evidence}
    return [
        name
        for name in _list_used_sensors(attempts)
        if _is_object_sensor(home, name)
        and name not in used_sensors
        and sum(name in a.tags.get(step.id, ()) for a in attempts) > len(attempts) / 2
    ]


def _group_sensors(names: list[str], home: Home) -> list[list[str]]:
    """Partition the sensors into groups whose members indicate the same step."""
    groups: list[list[str]] = []
    for name in names:
        if not any(name in group for group in groups):
            sensor = home.sensors[name]
            groups.append(
                [n for n, s in home.sensors.items() if sensor_roles.is_interchangeable(sensor, s)]
            )
    return groups


def _insert_steps(
    steps: list[InferredStep], names: list[str], attempts: list[Demonstration], home: Home
) -> None:
    """Insert an `on` step, and an `off` step where relevant, for each group that has none."""
    for group in _group_sensors(names, home):
        sensor = home.sensors[group[0]]
        for state in ("on", "off") if sensor.kind in _KINDS_WITH_OFF_STEP else ("on",):
            duplicates = [
                f for f in steps if f.step.state == state and set(f.step.evidence) & set(group)
            ]
            if duplicates:
                continue
            evidence = group if state == "on" else [name for name in group if name in names]
            step = _create_step(
                home, evidence, state == "off", {inferred_step.step.id for inferred_step in steps}
            )
            inferred_step = InferredStep(
                step, [_get_step_time(step, a, n, []) for n, a in enumerate(attempts)]
            )
            if inferred_step.frequency >= MIN_STEP_FREQUENCY:
                steps.insert(_find_insert_index(inferred_step, steps), inferred_step)
            if len(steps) > MAX_STEPS:
                raise PromptingError(
                    _("the attempts show over {count} steps; teach it in parts", count=MAX_STEPS)
                )


def _find_insert_index(new: InferredStep, steps: list[InferredStep]) -> int:
    """Return the index after all earlier steps and those on the same sensors. Cleanup is last."""
    before = [
        index
        for index, inferred_step in enumerate(steps)
        if new.is_cleanup
        or (inferred_step.median_time <= new.median_time and not inferred_step.is_cleanup)
        or set(inferred_step.step.evidence) & set(new.step.evidence)
    ]
    return max(before, default=-1) + 1


def _create_step(home: Home, evidence: list[str], off: bool, used_ids: set[str]) -> Step:
    label = sensor_roles.get_label(home.sensors[evidence[0]])
    stem = (re.sub(r"\W+", "-", label.lower()).strip("-")[:60] or "step") + ("-off" if off else "")
    ids: Iterator[str] = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return Step(
        id=next(name for name in ids if name not in used_ids),
        evidence=evidence,
        state="off" if off else "on",
        hazard=any(sensor_roles.is_hazardous(home, name, off) for name in evidence),
    )


def _find_main_motion_sensors(attempts: list[Demonstration], home: Home) -> list[str]:
    """Return the motion sensors of the rooms with most movement, not those only passed through."""
    groups = _group_sensors(
        [n for n in _list_used_sensors(attempts) if home.sensors[n].kind == "motion"], home
    )
    moves = [sum(len(a.uses.get(name, ())) for a in attempts for name in g) for g in groups]
    return [
        name
        for g, count in zip(groups, moves, strict=True)
        if count >= max(moves) / 2
        for name in g
    ]
