"""Resolve the names in logs to the ids of a home file."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from unicodedata import normalize

from prompting.events import ActivityMark, Log, StepMark, StepTag
from prompting.formatting import format_count, format_list
lazy from prompting.home import Home

_MAX_COMPARED_NAMES = 100
_MAX_LISTED_NAMES = 8
_MAX_NAME_LENGTH = 80
_MIN_SIMILARITY = 0.75


def resolve_names(logs: Sequence[Log], home: Home) -> None:
    """Replace the names in `logs` with the ids in `home` that differ only in letter case.

    A sensor's `device` or `entity`, as in Home Assistant's history, also resolves to its id.
    """
    aliases = [(sensor.device, name) for name, sensor in home.sensors.items() if sensor.device]
    aliases += [(sensor.entity, name) for name, sensor in home.sensors.items() if sensor.entity]
    alias_counts = Counter(alias for alias, _ in aliases)
    unique_aliases = [(alias, name) for alias, name in aliases if alias_counts[alias] == 1]
    resolve_sensor = _create_resolver(home.sensors, unique_aliases)
    resolve_activity = _create_resolver(home.activities)
    step_resolvers = {
        name: _create_resolver(step.id for step in activity.steps)
        for name, activity in home.activities.items()
    }

    def resolve_step(activity: str, step: str) -> tuple[str, str]:
        activity = resolve_activity(activity)
        return activity, step_resolvers[activity](step) if activity in step_resolvers else step

    for log in logs:
        log.sensors = list(map(resolve_sensor, log.sensors))
        log.marks = [
            ActivityMark(row, time, resolve_activity(activity), is_start)
            for row, time, activity, is_start in log.marks
        ]
        log.step_marks = [
            StepMark(time, *resolve_step(activity, step)) for time, activity, step in log.step_marks
        ]
        log.steps = [
            StepTag(row, *resolve_step(activity, step)) for row, activity, step in log.steps
        ]


def format_unknown_sensors(logs: Sequence[Log], home: Home) -> str:
    """List the sensors that `home` lacks, probable misspellings first. Return "" if none."""
    event_counts: Counter[str] = Counter()
    for log in logs:
        event_counts.update(log.sensors)
    unknown_names = [name for name, _ in event_counts.most_common() if name not in home.sensors]
    if not unknown_names:
        return ""
    id_by_key = {_normalize_name(name)[:_MAX_NAME_LENGTH]: name for name in home.sensors}
    with_suggestion, without_suggestion = [], []
    for name in unknown_names[:_MAX_COMPARED_NAMES]:
        text = f"{name[:_MAX_NAME_LENGTH]!r} ({format_count(event_counts[name], 'event')}"
        key = _normalize_name(name)[:_MAX_NAME_LENGTH]
        candidates = [
            candidate
            for candidate, sensor_id in id_by_key.items()
            if sensor_id not in event_counts or not _is_numbered_sibling(key, candidate)
        ]
        if matches := get_close_matches(key, candidates, n=1, cutoff=_MIN_SIMILARITY):
            with_suggestion.append(f"{text}; did you mean {id_by_key[matches[0]]}?)")
        else:
            without_suggestion.append(f"{text})")
    names = format_list(with_suggestion + without_suggestion, _MAX_LISTED_NAMES, len(unknown_names))
    return f"ignored, as the home file has no such sensor: {names}"


def _normalize_name(name: str) -> str:
    return normalize("NFKC", name).lower()


def _is_numbered_sibling(name: str, other_name: str) -> bool:
    """Return whether `name` is probably a different sensor, as M052 or T051 is beside M051."""
    prefix = name.rstrip("0123456789")
    return len(prefix) <= 2 or prefix == other_name.rstrip("0123456789")


def _create_resolver(
    ids: Iterable[str], aliases: Iterable[tuple[str, str]] = ()
) -> Callable[[str], str]:
    """Create a function that maps a name to one of `ids`, or returns it unchanged."""
    known_ids = set(ids)
    id_by_key = {_normalize_name(alias): name for alias, name in aliases}
    id_by_key |= {_normalize_name(name): name for name in sorted(known_ids)}

    @cache
    def resolve_name(name: str) -> str:
        return name if name in known_ids else id_by_key.get(_normalize_name(name), name)

    return resolve_name
