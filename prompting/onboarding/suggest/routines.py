"""Infer meals, and other times of day that are spent in one room on most days."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.engine.movement import list_movement_sensors
from prompting.engine.rules.activity_meter import USE_SECONDS, ActivityMeter
from prompting.engine.rules.adaptive_limits import (
    estimate_routine_deadline,
    estimate_routine_seconds,
)
from prompting.engine.rules.routine import MEAL_OUT_SECONDS
from prompting.formatting import HOUR, MINUTE, _, format_hours_and_minutes, translate
from prompting.home import Home
from prompting.home.everyday import Routine
from prompting.onboarding.suggest.areas import Area, find_areas
from prompting.onboarding.suggest.history import (
    History,
    InferredSetting,
    Outings,
    format_time_of_day,
    format_window,
    format_yaml_duration,
)

# Within this module, times of day and lengths of time are whole minutes.
MEALS = {"breakfast": (240, 690), "lunch": (660, 870), "dinner": (900, 1260)}
PARTS_OF_DAY = {"morning": (240, 720), "afternoon": (720, 1080), "evening": (1080, 1410)}
"""The search ranges. Each routine's window is fitted to the history."""
_NAMES = frozendict(
    breakfast=_("breakfast"),
    lunch=_("lunch"),
    dinner=_("dinner"),
    morning=_("{room} in the morning"),
    afternoon=_("{room} in the afternoon"),
    evening=_("{room} in the evening"),
)
BOUT_MINUTES = 45
WINDOW_LEAD_MINUTES = 60
"""A window opens this long before an early start."""
FIRST_USE_MARGIN = 30 * MINUTE
"""The first use of an object is the start of a routine, so its deadline needs this much more."""
MIN_HOLD = 15.0
"""A shorter hold time, in seconds, does not distort the measured activity."""
MIN_FREQUENCY = 0.7
MIN_PROMPT_FREQUENCY = frozendict(lunch=1.0, dinner=0.75)
"""A meal seen on a smaller fraction of all days is only tracked. Lunch is often eaten out."""
MIN_ROUTINE_DAYS = 4
MIN_ACTIVITY_SECONDS = 7.5 * MINUTE
"""With a smaller median activity, a routine is indistinguishable from passing through."""


class Candidate(NamedTuple):
    """The area and the part of the day in which to search for a routine."""

    name: str
    area: Area
    first: int
    last: int
    meal: bool


class RoutineFinder:
    """Measures each room's activity once, so that routines can be fitted to any subset of days."""

    def __init__(self, history: History, home: Home, outings: Outings) -> None:
        self.history, self.home, self.outings = history, home, outings
        self.kitchen, areas = find_areas(history, home)
        self.candidates = [
            Candidate(_NAMES[name], self.kitchen, *span, True)
            for name, span in MEALS.items()
            if self.kitchen
        ]
        self.candidates += [
            Candidate(_NAMES[part].format(room=room), area, *span, False)
            for room, area in areas.items()
            for part, span in PARTS_OF_DAY.items()
        ]
        self.spent = {
            area: self._measure_activity(area) for area in {c.area for c in self.candidates}
        }

    def find_routines(self, days: Sequence[date]) -> Iterator[InferredSetting]:
        """Yield the routines in `days`."""
        return filter(None, (self.fit_routine(candidate, days) for candidate in self.candidates))

    def fit_routine(
        self, candidate: Candidate, days: Sequence[date], is_known: bool = False
    ) -> InferredSetting | None:
        """Fit one routine, if it is regular enough. With `is_known`, fit its times regardless."""
        first, last, history = candidate.first, candidate.last, self.history
        days = [
            day
            for day in days
            if history.start <= history.get_timestamp(day, (first + last) / 2 * MINUTE)
            and history.get_timestamp(day, last * MINUTE) <= history.end + 2 * HOUR
        ]
        if len(days) < (1 if is_known else MIN_ROUTINE_DAYS):
            return None
        spent = np.array([self.spent[candidate.area][day] for day in days])
        bouts = _compute_rolling_sum(spent[:, first:last], BOUT_MINUTES)
        has_bout = bouts.max(axis=1) >= max(1.0, 0.35 * float(np.median(bouts.max(axis=1))))
        if not has_bout.any():
            return None
        begins = np.maximum(first, first + bouts.argmax(axis=1) + 1 - BOUT_MINUTES)
        starts = [
            offset + np.argmax(row[offset:] > 0)
            for row, offset in zip(spent[has_bout], begins[has_bout], strict=True)
        ]
        opens = int(max(first - 30, np.quantile(starts, 0.1) - WINDOW_LEAD_MINUTES))
        usually_over = int(min(last, np.quantile(starts, 0.8) + BOUT_MINUTES))
        amounts = _compute_rolling_sum(spent[has_bout, opens:usually_over], 60).max(axis=1)
        area, hold = candidate.area, self._get_hold(candidate.area.rooms)
        takes = estimate_routine_seconds(amounts.tolist(), hold)
        if area.sensors:  # the count of uses says little about a meal's size, so one is enough
            takes = USE_SECONDS
        is_complete = _compute_rolling_sum(spent[:, opens : last + 30], 60) >= takes
        ended = {
            day: (opens + int(row.argmax())) * MINUTE
            for day, row in zip(days, is_complete, strict=True)
            if row.any()
        }
        # What was done on coming home says when they came home, and not when it is due.
        end_times = [
            offset
            for day, offset in ended.items()
            if not self._get_time_out(day, max(opens * MINUTE, offset - HOUR), offset)
        ]
        if not ended:
            return None
        closes = estimate_routine_deadline(end_times or list(ended.values()), hold)
        closes += FIRST_USE_MARGIN if area.sensors else 0.0
        home_day_count = sum(
            day in ended or self._get_time_out(day, opens * MINUTE, closes) < MEAL_OUT_SECONDS
            for day in days
        )
        median_activity = float(np.median(amounts))
        is_regular = len(ended) >= max(MIN_ROUTINE_DAYS, MIN_FREQUENCY * home_day_count) and (
            median_activity >= MIN_ACTIVITY_SECONDS or bool(area.sensors)
        )
        if not (
            is_known
            or (is_regular and (candidate.meal or _is_distinctive(spent, starts, median_activity)))
        ):
            return None
        name = translate(candidate.name, self.home.language)
        value = {
            **({"name": name} if name != candidate.name else {}),
            **({"rooms": list(area.rooms)} if area.rooms else {"sensors": list(area.sensors)}),
            "window": format_window(opens * MINUTE, closes),
            "takes": format_yaml_duration(min(takes, 45 * MINUTE), 1)
            if area.rooms
            else f"{takes:.0f}s",
            **({"hold": f"{hold}s"} if hold else {}),
            **({"meal": True} if candidate.meal else {"prompt": False}),
            "adapt": True,
        }
        early, late = np.quantile(starts, 0.1) * MINUTE, max(closes, np.median(starts) * MINUTE)
        evidence = _(
            "{start} to {end}, on {count} of {total} days, with about {duration} of activity",
            start=format_time_of_day(early),
            end=format_time_of_day(late),
            count=len(ended),
            total=len(days),
            duration=format_hours_and_minutes(max(median_activity, MINUTE)),
        )
        setting = InferredSetting(("routines", candidate.name.replace(" ", "_")), value, evidence)
        min_frequency = MIN_PROMPT_FREQUENCY.get(candidate.name, 0.0)
        is_uncertain = len(ended) < min_frequency * len(days) and not is_known
        return disable_prompts(setting) if is_uncertain else setting

    def _get_hold(self, rooms: tuple[str, ...]) -> int:
        """Return the shortest hold time of the motion sensors in `rooms`, if it is significant."""
        sensors, holds = self.home.sensors, self.history.holds
        hold = min((holds[name] for name in holds if sensors[name].room in rooms), default=0.0)
        return round(hold) if hold >= MIN_HOLD else 0

    def _get_time_out(self, day: date, start: float, end: float) -> float:
        return self.outings.get_time_out(
            self.history.get_timestamp(day, start), self.history.get_timestamp(day, end)
        )

    def _measure_activity(self, area: Area) -> dict[date, NDArray[np.float64]]:
        """Return the seconds of activity in each wall-clock minute of each day."""
        history, home, spent = self.history, self.home, ActivityMeter()
        routine = Routine.model_construct(
            rooms=list(area.rooms), sensors=list(area.sensors), window=None
        )
        room_group = set(routine.list_evidence_sensors(home.sensors)) - set(
            home.presence.outer_doors
        )
        relevant_sensors = room_group.union(list_movement_sensors(home))
        changes = [change for change in history.changes if change.sensor in relevant_sensors]
        hold = self._get_hold(area.rooms)
        times = np.array([change.time for change in changes])
        seconds = np.array(
            [
                spent.add_change(timestamp, name, home.sensors[name], on, room_group, hold)
                for timestamp, name, on in changes
            ]
        )
        seconds[self.outings.get_mask(times) | history.visits.get_mask(times)] = 0
        totals = np.concatenate([[0], np.cumsum(seconds)])
        edges = {
            day: [history.get_timestamp(day, minute * MINUTE) for minute in range(1441)]
            for day in history.days
        }
        return {
            day: np.diff(totals[np.searchsorted(times, np.maximum.accumulate(timestamp))])
            for day, timestamp in edges.items()
        }


def disable_prompts(meal: InferredSetting) -> InferredSetting:
    """Return `meal` with prompts disabled, so that it is only tracked."""
    evidence = _("{evidence}; too irregular to prompt for", evidence=meal.evidence)
    return InferredSetting(meal.key_path, meal.value | {"prompt": False}, evidence)


def _compute_rolling_sum(spent: NDArray[np.float64], minutes: int) -> NDArray[np.float64]:
    """Return the sum of `spent` over the `minutes` that end at each minute of each day."""
    totals = np.cumsum(spent, axis=1)
    totals[:, minutes:] -= totals[:, :-minutes].copy()
    return totals


def _is_distinctive(
    spent: NDArray[np.float64], starts: Sequence[int], median_activity: float
) -> bool:
    """Return whether its start is regular, and its activity well above the room's hourly mean."""
    hourly = float(np.median(spent[:, 7 * 60 : 22 * 60].sum(axis=1))) / 15
    return bool(np.ptp(np.quantile(starts, [0.15, 0.85])) <= 120 and median_activity >= 3 * hourly)
