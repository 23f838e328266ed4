"""Infer the outer doors, the bedroom and the night window."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from prompting.engine.decisions import Decision, Presence
from prompting.engine.presence import DEPARTURE_GRACE, RISING_MINUTES, RISING_WINDOW
from prompting.formatting import DAY, HOUR, MINUTE, _, join_with_and
from prompting.home.room_kinds import RoomKind, is_room
from prompting.onboarding.guess import split_name
from prompting.onboarding.suggest.history import (
    History,
    InferredSetting,
    format_time_of_day,
    format_window,
)
from prompting.onboarding.suggest.occupancy import OccupancyTrace

_INNER_ROOM_KINDS: tuple[RoomKind, ...] = ("kitchen", "bathroom", "bedroom")
_OUTER_DOOR_TOKENS = {
    "front",
    "back",
    "outer",
    "outside",
    "entrance",
    "entry",
    "exit",
    "garden",
    "patio",
}
_INNER_DOOR_TOKENS = {
    "fridge",
    "freezer",
    "cupboard",
    "cabinet",
    "drawer",
    "wardrobe",
    "window",
    "pill",
    "box",
}
SHORT_OUTING, LONG_OUTING = 15 * MINUTE, 45 * MINUTE
MAX_RISING_TIME = 16 * HOUR
"""A later rising time follows an evening's sleep, not the night's."""


class Sleep(NamedTuple):
    """One night's bedtime and rising time, in seconds from the midnight of its last day."""

    bedtime: float
    rising_time: float


def find_outer_doors(history: History) -> InferredSetting | None:
    """Find the doors that move just before a daytime stillness, and first after it."""
    home, times = history.home, history.times
    boxes = {dose.sensor for dose in home.medicine.values()}
    names = {
        name: split_name(f"{name} {sensor.name}")
        for name, sensor in home.sensors.items()
        if sensor.kind == "door" and name not in boxes
    }
    still_periods: dict[str, dict[int, float]] = {
        name: {} for name in names if not names[name] & _INNER_DOOR_TOKENS
    }
    for index in np.flatnonzero(np.diff(times) > SHORT_OUTING).tolist():
        if 6 * HOUR < history.get_time_of_day((times[index] + times[index + 1]) / 2) < 22 * HOUR:
            before = history.sensors[
                history.get_slice(times[index] - DEPARTURE_GRACE, times[index + 1])
            ]
            after = history.sensors[history.get_slice(times[index + 1], times[index + 1] + 5)]
            for door in still_periods.keys() & set(before) & set(after):
                still_periods[door][index] = times[index + 1] - times[index]
    doors: list[str] = []
    explained: set[int] = set()
    for door in sorted(still_periods, key=lambda name: (-sum(still_periods[name].values()), name)):
        durations = [
            duration for index, duration in still_periods[door].items() if index not in explained
        ]
        is_in_inner_room = any(is_room(home.sensors[door].room, kind) for kind in _INNER_ROOM_KINDS)
        if is_in_inner_room and not (history.motion.any() or names[door] & _OUTER_DOOR_TOKENS):
            continue  # with no motion sensor, any door's uses have stillness between them
        min_duration = LONG_OUTING if doors or is_in_inner_room else SHORT_OUTING
        if (
            names[door] & _OUTER_DOOR_TOKENS
            or sum(duration >= min_duration for duration in durations) >= 2
        ):
            doors.append(door)
            explained.update(still_periods[door])
    if not doors:
        return None
    door_names = join_with_and(_('"{name}"', name=home.sensors[door].name) for door in doors)
    evidence = (
        _(
            "the way out is {doors}: the home was still from one use to the next {count} times",
            doors=door_names,
            count=len(explained),
        )
        if explained
        else _("the way out is {doors}: going by the name", doors=door_names)
    )
    return InferredSetting(("presence", "outer_doors"), doors, evidence)


def find_bedroom(history: History) -> InferredSetting | None:
    """Find the room with most movement at night: by its name, or by little use by day."""
    night_counts: Counter[str] = Counter()
    day_counts: Counter[str] = Counter()
    for history_day in history.days:
        for counts, start, end in ((night_counts, 0, 5), (day_counts, 9, 20)):
            span = history.get_slice(
                history.get_timestamp(history_day, start * HOUR),
                history.get_timestamp(history_day, end * HOUR),
            )
            moves = zip(
                history.rooms[span].tolist(), history.times[span] // (15 * MINUTE), strict=True
            )
            counts.update(room for room, _ in set(moves) if room)
    rooms = sorted(set(history.rooms.tolist()) - {""}, key=lambda room: (-night_counts[room], room))
    named = [room for room in rooms if is_room(room, "bedroom")]
    used = [
        room
        for room in rooms
        if night_counts[room] > 0.6 * night_counts.total()
        and day_counts[room] < 0.2 * day_counts.total()
        if not is_room(room, "bathroom")
    ]
    if len(rooms) < 2 or not (named or used):
        return None
    room = (named or used)[0]
    share = night_counts[room] / max(1, night_counts.total())
    return InferredSetting(
        ("presence", "bedroom"),
        room,
        _(
            "{percent}% of the movement from 00:00 to 05:00 is in the {room}",
            percent=round(100 * share),
            room=room,
        ),
    )


def find_sleeps(history: History, bedroom: str, trace: OccupancyTrace) -> dict[date, Sleep]:
    """Return the longest rest in each night at home, from which the night window is fitted.

    The engine cannot supply these, because its estimate of sleep depends on that window.
    """
    outings, times = trace.outings, trace.movement_times
    about = ~outings.get_mask(times) & ((trace.movement_rooms != bedroom) | (not bedroom))
    about &= ~history.visits.get_mask(times)
    minutes = np.unique(times[about] // MINUTE) * MINUTE
    first, last = minutes[: 1 - RISING_MINUTES], minutes[RISING_MINUTES - 1 :]
    brisk = last - first <= RISING_WINDOW
    starts = np.sort(np.concatenate([first[brisk], outings.starts]))
    ends = np.sort(np.concatenate([last[brisk], outings.ends]))
    rests = [
        (bedtime, rising_time)
        for bedtime, rising_time in zip(ends[:-1].tolist(), starts[1:].tolist(), strict=True)
        if HOUR < rising_time - bedtime < 16 * HOUR
    ]
    sleeps = {}
    for day in history.days:
        start, end = history.get_timestamp(day, -HOUR), history.get_timestamp(day, 6 * HOUR)
        # Being up for a while in the small hours does not end the night.
        parts = [
            (bedtime, rising_time)
            for bedtime, rising_time in rests
            if min(rising_time, end) - max(bedtime, start) > HOUR
        ]
        if parts and parts[-1][1] - parts[0][0] > 3 * HOUR:
            sleeps[day] = Sleep(
                history.get_time_of_day(parts[0][0], day),
                history.get_time_of_day(parts[-1][1], day),
            )
    return sleeps


def find_rising_times(history: History, decisions: Iterable[Decision]) -> dict[date, float]:
    """Return the engine's rising time on each ordinary day, in seconds from midnight.

    `decisions` are those of a replay in which `presence.night` is set. The engine withdraws a
    rising time when the resident goes back to bed, so the last one before `MAX_RISING_TIME` counts.
    """
    rising_times = {}
    for decision in decisions:
        if isinstance(decision, Presence) and decision.got_up is not None:
            time_of_day = history.get_time_of_day(decision.got_up)
            if time_of_day < MAX_RISING_TIME:
                rising_times[history.get_date(decision.got_up)] = time_of_day
    return {day: rising_times[day] for day in history.days if day in rising_times}


def find_night(sleeps: Sequence[Sleep]) -> InferredSetting | None:
    """Return a window from an early bedtime to a late rising time."""
    if len(sleeps) < 2:
        return None
    bedtimes, risings = np.array(sleeps).T
    start = float(np.clip(np.quantile(bedtimes, 0.2), -4 * HOUR, 2 * HOUR))
    end = float(np.clip(np.quantile(risings, 0.8), 5 * HOUR, DAY / 2))
    bedtime, rising_time = (
        format_time_of_day(float(np.median(times))) for times in (bedtimes, risings)
    )
    evidence = _(
        "to bed at about {bedtime}, and up at about {rising}, over {count} nights",
        bedtime=bedtime,
        rising=rising_time,
        count=len(sleeps),
    )
    return InferredSetting(("presence", "night"), format_window(start, end), evidence)
