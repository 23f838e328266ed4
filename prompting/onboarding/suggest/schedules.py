"""Infer weekly visits and outings from the passages of the outer door."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise
from math import comb
from statistics import median
from typing import NamedTuple

import numpy as np

from prompting.engine.decisions import VisitOutcome
from prompting.engine.presence import DOOR_PASSAGE, RETURN_FIRINGS
from prompting.formatting import DAY, HOUR, MINUTE, _
from prompting.home import Home
from prompting.home.schedules import Outing, Visit, WeeklySchedule
from prompting.home.values import WEEKDAYS
from prompting.onboarding.suggest.history import (
    History,
    InferredSetting,
    Outings,
    format_time_of_day,
    format_window,
)

MIN_VISIT, MAX_VISIT = 10 * MINUTE, 4 * HOUR
MIN_OUTING, MAX_OUTING = 2 * HOUR, 12 * HOUR
"""A shorter outing covers no meal and trips no limit, so it needs no schedule."""
ACTIVITY_BIN, MIN_ACTIVE_FRACTION = 5 * MINUTE, 0.5
"""A visit has movement in at least this fraction of its bins."""
START_TOLERANCE = 30 * MINUTE
WAKING_SECONDS = 12 * HOUR
MIN_ATTENDANCE = 0.7
MIN_OFFER_COUNT, MIN_WRITE_COUNT = 3, 6
MAX_OFFER_CHANCE, MAX_WRITE_CHANCE = 1e-2, 1e-4
"""Limits on the probability that unscheduled door use would match a schedule as well."""


class ScheduleProposal(NamedTuple):
    """An inferred visit or outing. Unless it `is_certain`, it is offered and not written."""

    setting: InferredSetting
    is_certain: bool


class _Interval(NamedTuple):
    """A possible visit or outing. `start` and `end` are in seconds from the start of `day`."""

    day: date
    start: float
    end: float


class _Pattern(NamedTuple):
    """The intervals that match a schedule, which was due on `due_count` days."""

    matches: list[_Interval]
    weekdays: list[int]
    due_count: int
    chance: float


def find_schedules(history: History, home: Home, outings: Outings) -> list[ScheduleProposal]:
    """Return the regular visits and outings that `home` has no schedule for."""
    visits = _find_patterns(list(_iter_stays(history, home, outings)), history.days)
    absences = [
        _create_interval(history, start, end)
        for start, end in zip(outings.starts.tolist(), outings.ends.tolist(), strict=True)
        if MIN_OUTING <= end - start <= MAX_OUTING and _has_door_return(history, home, end)
    ]
    proposals: list[ScheduleProposal] = []
    for section, patterns, existing in (
        ("visits", visits, home.visits),
        ("outings", _find_patterns(absences, history.days), home.outings),
    ):
        schedules: dict[str, WeeklySchedule] = dict(existing)
        for pattern in patterns:
            proposal = _build_proposal(section, pattern, schedules, absences)
            schedule = WeeklySchedule.model_validate(proposal.setting.value)
            if not any(_has_overlap(schedule, other) for other in schedules.values()):
                schedules[str(proposal.setting.key_path[1])] = schedule
                proposals.append(proposal)
    return proposals


def add_schedule(home: Home, setting: InferredSetting) -> Home:
    """Return a copy of `home` with the visit or outing in `setting`."""
    section, id = map(str, setting.key_path)
    schedule_type = Visit if section == "visits" else Outing
    schedule = schedule_type.model_validate({"name": id.replace("_", " ")} | setting.value)
    return home.model_copy(update={section: getattr(home, section) | {id: schedule}})


def find_visit_intervals(history: History, home: Home) -> Outings:
    """Return the disjoint intervals in which the engine takes a visitor of `home` to be present."""
    spans = []
    for outcome in history.replay_home(home) if home.visits else ():
        if isinstance(outcome, VisitOutcome):
            start = outcome.arrived_at if home.presence.outer_doors else outcome.opens
            if start is not None:
                end = outcome.left_at + 1 if outcome.left_at else outcome.time
                spans.append((start, end))
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return Outings(*np.array(merged).reshape(-1, 2).T)


def _create_interval(history: History, start: float, end: float) -> _Interval:
    day = history.get_date(start)
    return _Interval(day, history.get_time_of_day(start), history.get_time_of_day(end, day))


def _has_door_return(history: History, home: Home, end: float) -> bool:
    sensors = history.sensors[history.get_slice(end - DOOR_PASSAGE, end + DOOR_PASSAGE)]
    return bool(np.isin(sensors, home.presence.outer_doors).any())


def _iter_stays(history: History, home: Home, outings: Outings) -> Iterator[_Interval]:
    """Yield the active intervals between two passages, with somebody at home before and after."""
    times = history.times[np.isin(history.sensors, home.presence.outer_doors)]
    passages = times[np.diff(times, prepend=-np.inf) > DOOR_PASSAGE].tolist()
    for (start, end), (_start, following) in pairwise(pairwise([*passages, history.end])):
        later = history.times[history.get_slice(end + DOOR_PASSAGE, following - MINUTE)]
        if len(np.unique(later // MINUTE)) < RETURN_FIRINGS:
            continue  # that was the resident going out
        is_return = outings.get_time_out(start - DOOR_PASSAGE, start) > 0
        if is_return or not MIN_VISIT <= end - start <= MAX_VISIT:
            continue
        movements = history.times[history.get_slice(start + DOOR_PASSAGE, end - MINUTE)]
        active_seconds = len(np.unique((movements - start) // ACTIVITY_BIN)) * ACTIVITY_BIN
        if active_seconds >= MIN_ACTIVE_FRACTION * (end - start):
            yield _create_interval(history, start, end)


def _find_patterns(intervals: list[_Interval], days: Sequence[date]) -> Iterator[_Pattern]:
    """Yield the patterns in `intervals`, least likely by chance first. None shares an interval."""
    intervals = [interval for interval in intervals if interval.day in days]
    while intervals:
        patterns = (p for anchor in intervals for p in _iter_patterns(anchor, intervals, days))
        best = min(patterns, key=lambda pattern: pattern.chance, default=None)
        if best is None or best.chance > MAX_OFFER_CHANCE:
            return
        yield best
        intervals = [interval for interval in intervals if interval not in best.matches]


def _iter_patterns(
    anchor: _Interval, intervals: Sequence[_Interval], days: Sequence[date]
) -> Iterator[_Pattern]:
    """Yield the intervals like `anchor`, as a daily, a working-day and a weekly schedule."""
    duration = anchor.end - anchor.start
    similar = {
        interval.day: interval
        for interval in intervals
        if abs(interval.start - anchor.start) <= START_TOLERANCE
        and abs(interval.end - interval.start - duration) <= min(max(duration / 2, MIN_VISIT), HOUR)
    }
    slot_count = WAKING_SECONDS / (2 * START_TOLERANCE)
    rate = min(1.0, len(intervals) / len(days) / slot_count)
    attended = [
        weekday
        for weekday in range(7)
        if 2 * sum(day.weekday() == weekday for day in similar)
        > sum(day.weekday() == weekday for day in days)
    ]
    # The third is chosen from all subsets of the week, which its chance is corrected for.
    for weekdays, choice_count in (([*range(7)], 1), ([*range(5)], 1), (attended, 2**7)):
        matches = [interval for day, interval in similar.items() if day.weekday() in weekdays]
        due_count = sum(day.weekday() in weekdays for day in days)
        if len(matches) >= max(MIN_OFFER_COUNT, MIN_ATTENDANCE * due_count):
            tail = sum(
                comb(due_count, count) * rate**count * (1 - rate) ** (due_count - count)
                for count in range(len(matches), due_count + 1)
            )
            yield _Pattern(matches, weekdays, due_count, tail * slot_count * choice_count)


def _build_proposal(
    section: str,
    pattern: _Pattern,
    existing: Mapping[str, WeeklySchedule],
    absences: Sequence[_Interval],
) -> ScheduleProposal:
    matches = pattern.matches
    start, end = median(match.start for match in matches), median(match.end for match in matches)
    value: dict[str, object] = {"window": format_window(start, end)}
    if len(pattern.weekdays) < len(WEEKDAYS):
        value["days"] = [WEEKDAYS[weekday][:3] for weekday in pattern.weekdays]
    is_certain = len(matches) >= MIN_WRITE_COUNT and pattern.chance <= MAX_WRITE_CHANCE
    if section == "visits":
        evidence = _(
            "somebody seems to come in at about {start} and leave at about {end}, "
            "on {count} of {total} such days"
        )
    else:
        evidence = _(
            "they go out at about {start} and are back at about {end}, "
            "on {count} of {total} such days"
        )
        outing = Outing.model_validate(value)
        is_certain &= not any(
            absence.day.weekday() in pattern.weekdays
            and start - outing.early <= absence.start < end < absence.end - outing.late
            for absence in absences
        )
    part = "morning" if start < DAY / 2 else "afternoon" if start < 17 * HOUR else "evening"
    stem = f"{part}_{section.removesuffix('s')}"
    ids = (stem, *(f"{stem}_{number}" for number in range(2, len(existing) + 2)))
    id = next(id for id in ids if id not in existing)
    evidence = evidence.format(
        start=format_time_of_day(start),
        end=format_time_of_day(end),
        count=len(matches),
        total=pattern.due_count,
    )
    return ScheduleProposal(InferredSetting((section, id), value, evidence), is_certain)


def _has_overlap(first: WeeklySchedule, second: WeeklySchedule) -> bool:
    window = first.window.expand_bounds(START_TOLERANCE, START_TOLERANCE)
    has_common_day = not set(first.days).isdisjoint(second.days)
    return has_common_day and (window is None or window.has_overlap(second.window))
