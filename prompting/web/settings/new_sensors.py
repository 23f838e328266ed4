"""Sensors that are younger than a replay. The time before their history is unknown, not silent."""

from collections.abc import Mapping, Sequence
from math import inf

from prompting.formatting import DAY
from prompting.home import Home
from prompting.home.values import NEVER
from prompting.journal.database import Event, JournalReader

LOOKBACK = 7 * DAY
"""A sensor with an event this long before the replay is not new, only rarely used."""


def find_history_starts(
    home: Home, events: Sequence[Event], journal: JournalReader | None
) -> dict[str, float]:
    """Return the first event time, or `inf`, of each sensor whose history starts after day 1."""
    start_time = events[0].time
    earlier_events = journal.read_events(start_time - LOOKBACK, start_time) if journal else []
    first_times = {event.sensor: event.time for event in reversed([*earlier_events, *events])}
    start_times = {id: first_times.get(id, inf) for id in home.sensors}
    return {id: time for id, time in start_times.items() if time > start_time + DAY}


def disable_silence_checks(home: Home, history_starts: Mapping[str, float]) -> Home:
    """Return a copy of `home` in which no sensor in `history_starts` is faulty for its silence."""
    sensors = {
        id: sensor.model_copy(update={"silent_after": NEVER}) if id in history_starts else sensor
        for id, sensor in home.sensors.items()
    }
    return home.model_copy(update={"sensors": sensors})


def find_rule_starts(home: Home, history_starts: Mapping[str, float]) -> dict[str, float]:
    """Return the time from which each rule that reacts to missing events has its evidence."""

    def get_start(alternative_sensors: Sequence[str]) -> float:
        return min((history_starts.get(id, 0.0) for id in alternative_sensors), default=0.0)

    start_times = {id: get_start([dose.sensor]) for id, dose in home.medicine.items()}
    for id, routine in home.routines.items():
        start_times[id] = get_start(routine.list_evidence_sensors(home.sensors))
    for id, activity in home.activities.items():
        required_steps = (step for step in activity.steps if not step.optional)
        start_times[id] = max((get_start(step.evidence) for step in required_steps), default=0.0)
    return start_times
