"""Learn what fires the motion sensors in the empty home, and detect a pet or a second person."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from prompting.engine.presence import DEPARTURE_GRACE
from prompting.formatting import HOUR, MINUTE, _
from prompting.home import Home
from prompting.onboarding.suggest.history import History, InferredSetting

MIN_EMPTY_DURATION = 20 * MINUTE
QUIET_AFTER_DEPARTURE, QUIET_BEFORE_ARRIVAL, ARRIVAL_LEAD = 3 * MINUTE, 2 * MINUTE, 10.0
MIN_EMPTY_TIME = 5 * HOUR
"""Less time in the empty home gives no usable rate."""
BOUT_GAP = 2 * MINUTE
MIN_BOUT_LENGTH, MAX_BOUT_LENGTH = MINUTE, 15 * MINUTE
PRIOR_BOUTS_PER_ROOM = 2
MIN_ROAMING_PERIODS, MIN_ROAMING_RATE = 3, 0.12 / HOUR
"""Sun and draughts fire one sensor. Bouts across rooms, this often, are an animal's."""
MIN_SUSTAINED_MINUTES = 60
MIN_CONCURRENCY = 0.55
"""The ratio of observed to independent co-activity above which two people are likely."""


class EmptyBout(NamedTuple):
    """Movement in the empty home with no pause of `BOUT_GAP`."""

    duration: float
    rooms: tuple[str, ...]


class EmptyPeriod(NamedTuple):
    """The time between two uses of an outer door in which nobody was at home."""

    duration: float
    bouts: list[EmptyBout]


@dataclass(frozen=True)
class Household:
    """The signs that the resident does not live alone. Each is its evidence in words, or ""."""

    pet: str = ""
    second_person: str = ""


def find_empty_periods(history: History, outer_doors: list[str]) -> list[EmptyPeriod]:
    """Return the periods that begin like a departure and end like an arrival.

    The selection ignores the motion in between, so that it does not favour a resting pet.
    """
    times, rooms = history.motion_instants
    is_door = np.isin(history.sensors, outer_doors)
    hand_times = history.times[~history.motion & ~is_door]
    periods = []
    for left_at, back_at in pairwise(history.times[is_door].tolist()):
        start, end = left_at + QUIET_AFTER_DEPARTURE, back_at - QUIET_BEFORE_ARRIVAL
        edges = [left_at + DEPARTURE_GRACE, start, end, back_at - ARRIVAL_LEAD]
        before, first, last, after = np.searchsorted(times, edges)
        has_hand_use = np.ptp(np.searchsorted(hand_times, edges))
        if back_at - left_at < MIN_EMPTY_DURATION or before < first or last < after or has_hand_use:
            continue
        starts = first + np.flatnonzero(np.diff(times[first:last], prepend=-np.inf) > BOUT_GAP)
        bouts = [
            EmptyBout(times[stop - 1] - times[index], tuple(dict.fromkeys(rooms[index:stop])))
            for index, stop in pairwise([*starts, last])
        ]
        periods.append(EmptyPeriod(end - start, bouts))
    return _remove_occupied_periods(periods)


def describe_pet(periods: list[EmptyPeriod]) -> str:
    """Return the evidence of an animal in `periods`, or ""."""
    counts = [sum(len(bout.rooms) > 1 for bout in period.bouts) for period in periods]
    duration = sum(period.duration for period in periods)
    if np.count_nonzero(counts) < MIN_ROAMING_PERIODS or sum(counts) < MIN_ROAMING_RATE * duration:
        return ""
    return _(
        "something went from room to room {count} times in the {hours} hours "
        "in which nobody was at home",
        count=sum(counts),
        hours=round(duration / HOUR),
    )


def fit_background(periods: list[EmptyPeriod], home: Home) -> InferredSetting | None:
    """Return the bout length and the rate in each room, if the home was empty for long enough."""
    duration = sum(period.duration for period in periods)
    bouts = [bout for period in periods for bout in period.bouts]
    if duration < MIN_EMPTY_TIME or len(bouts) < MIN_ROAMING_PERIODS:
        return None
    sensors = home.sensors.items()
    rooms = sorted({sensor.room or name for name, sensor in sensors if sensor.kind == "motion"})
    counts = Counter(bout.rooms[0] for bout in bouts)
    rate = (len(bouts) + 1) / duration * HOUR
    weight_sum = len(bouts) + PRIOR_BOUTS_PER_ROOM * len(rooms)
    per_hour = {
        room: max(0.01, round(rate * (counts[room] + PRIOR_BOUTS_PER_ROOM) / weight_sum, 2))
        for room in rooms
    }
    length = 1.25 * float(np.quantile([bout.duration for bout in bouts], 0.9)) + 15
    length = min(max(length, MIN_BOUT_LENGTH), MAX_BOUT_LENGTH)
    return InferredSetting(
        ("presence", "background"),
        {"bout": f"{round(length, -1):.0f}s", "per_hour": per_hour},
        _(
            "{count} bouts of movement in {hours} hours with nobody at home",
            count=len(bouts),
            hours=round(duration / HOUR),
        ),
    )


def describe_second_person(history: History) -> str:
    """Return the evidence of a second resident, or "".

    Sensors in adjoining rooms overlap, but one person leaves some pair of rooms exclusive.
    """
    times, all_rooms = history.motion_instants
    is_alone = ~history.visits.get_mask(times)
    times, rooms = times[is_alone], np.array(all_rooms)[is_alone]
    if not times.size:
        return ""
    minutes = ((times - times[0]) // MINUTE).astype(int)
    active = {
        room: np.bincount(minutes[rooms == room], minlength=minutes[-1] + 1) > 0
        for room in np.unique(rooms)
    }
    awake_count = np.count_nonzero(np.convolve(np.any([*active.values()], axis=0), np.ones(31)))
    sustained = [np.convolve(mask, np.ones(3)) == 3 for mask in active.values()]
    sustained = [mask for mask in sustained if mask.sum() > MIN_SUSTAINED_MINUTES]
    ratios = [
        (a & b).sum() * awake_count / (a.sum() * b.sum()) for a, b in combinations(sustained, 2)
    ]
    if len(sustained) < 3 or min(ratios) < MIN_CONCURRENCY:
        return ""
    minute_count = np.count_nonzero(np.sum(sustained, axis=0) > 1)
    return _(
        "every pair of rooms was often in use at once, for {count} minutes in all",
        count=int(minute_count),
    )


def _remove_occupied_periods(periods: list[EmptyPeriod]) -> list[EmptyPeriod]:
    """Drop Poisson outliers, such as a night between two of a carer's visits."""

    def compute_excess(period: EmptyPeriod) -> float:
        others = [other for other in periods if other is not period]
        rates = [len(other.bouts) / other.duration for other in others if other.duration > HOUR]
        rate = (sum(len(other.bouts) for other in others) + 1) / sum(o.duration for o in others)
        expected = period.duration * min(rate, 1.5 * float(np.median(rates or [rate])) + 0.3 / HOUR)
        return float((len(period.bouts) - expected) / np.sqrt(expected + 1))

    periods = list(periods)
    while len(periods) > 2 and compute_excess(outlier := max(periods, key=compute_excess)) > 3:
        periods = [period for period in periods if period is not outlier]
    return periods
