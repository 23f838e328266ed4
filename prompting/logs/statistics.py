"""Count the sensor values, attempts, cues and steps in a set of logs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from prompting.events import Log

_MAX_READING = 1e15


@dataclass
class ActivityStatistics:
    """One activity's attempts, cues and steps, over all the logs."""

    durations: list[float] = field(default_factory=list)
    cue_count: int = 0
    # For each step, the sensors of the events tagged with it.
    steps: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def count_values(logs: Iterable[Log]) -> dict[str, Counter[str]]:
    """Return each sensor's count of each value."""
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for log in logs:
        for (sensor, value), count in Counter(zip(log.sensors, log.values, strict=True)).items():
            values[sensor][value] += count
    return dict(sorted(values.items()))


def count_activities(logs: Iterable[Log]) -> dict[str, ActivityStatistics]:
    """Return each activity's statistics. Numbered activities and steps are in numeric order."""
    activities: dict[str, ActivityStatistics] = defaultdict(ActivityStatistics)
    for log in logs:
        for mark in log.marks:
            activities.setdefault(mark.activity, ActivityStatistics())
        for attempt in log.attempts():
            activity = activities[attempt.activity]
            activity.durations.append(attempt.end - attempt.start)
            activity.cue_count += sum(attempt.start <= cue <= attempt.end for cue in log.cues)
        for _, name, step in log.step_marks:
            activities[name].steps.setdefault(step, Counter())
        for tag in log.steps:
            activities[tag.activity].steps[tag.step][log.sensors[tag.row]] += 1
    for activity in activities.values():
        activity.steps = {
            step: activity.steps[step] for step in sorted(activity.steps, key=_get_sort_key)
        }
    return {
        name: activities[name]
        for name in sorted(activities, key=lambda name: (_get_sort_key(name), name))
    }


def _get_sort_key(name: str) -> float:
    return float(name) if name.isdecimal() else float("inf")


def parse_numeric_values(values: Counter[str]) -> list[tuple[float, int]]:
    """Return the sorted (number, count) pairs in `values`, or [] unless most are numeric."""
    readings = []
    for value, count in values.items():
        try:
            number = float(value)
        except ValueError:
            continue
        if abs(number) < _MAX_READING:
            readings.append((number, count))
    return sorted(readings) if 2 * sum(count for _, count in readings) > values.total() else []
