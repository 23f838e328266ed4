"""Derives the daily measures from a minute-by-minute record of one day and the night after it.

A day starts in the middle of `presence.night`. It is measured 36 hours later, in the afternoon,
when the next night is certainly over and an alert disturbs nobody.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from statistics import fmean, median_low

from prompting.engine.coverage import Coverage
from prompting.engine.decisions import Result
from prompting.engine.timestamps import CalendarTime
from prompting.engine.trends.bitmaps import count_minutes, create_bitmap, iterate_runs
from prompting.engine.trends.measures import MEASURES
from prompting.engine.trends.sources import Source
from prompting.formatting import MINUTE
from prompting.home import Home
from prompting.home.values import DailyWindow

DEFAULT_NIGHT = DailyWindow(time(23), time(7))
MINUTES_PER_DAY = 24 * 60
RECORD_MINUTES = 36 * 60
MAX_UNOBSERVED_SHARE = 0.05
"""A measure is missing if more of its period than this was not observed."""
MAX_VISIT_SHARE = 0.5
MAX_OUT_MINUTES = 20 * 60
"""A day with more time out was not spent at home, and is missing."""
MIN_OUTING_MINUTES = 15
MORNING_END, EVENING_START = 11 * 60, 16 * 60
SLEEP_MARGIN = 3 * 60
"""Rest within this many minutes of `presence.night` belongs to that night."""
TRIP_MARGIN = 60
"""Trips are not counted in the first and last minutes of `presence.night`."""
RISING_MARGIN = 10
MAX_TRIP_GAP, MAX_BATHROOM_GAP = 10, 5
"""Firings with at most this many minutes between them are one trip, or one visit."""
MAX_WAKING_MINUTES = 45
"""Earlier rest that is followed by a longer time awake is a nap, and not the bedtime."""


class Status(StrEnum):
    """A state of the resident or the home that lasts for some time. The values are stored keys."""

    ASLEEP = "asleep"
    OUT = "out"
    EXCLUDED = "excluded"
    """The sensors do not describe the resident, as in away or visitor mode."""
    VISIT = "visit"
    """A scheduled visit. It recurs every week, so only its own minutes are left out."""


@dataclass(frozen=True, slots=True)
class RecordedOutcome:
    """What the measures need of an `Outcome`."""

    activity: str
    started_at: CalendarTime
    result: Result
    is_helped: bool


@dataclass(slots=True)
class DayRecord:
    """Bitmaps of the minutes from the start of `day`, and the outcomes in them."""

    day: date
    started_at: CalendarTime
    activity: dict[Source, int] = field(default_factory=dict)
    faults: dict[Source, int] = field(default_factory=dict)
    statuses: dict[Status, int] = field(default_factory=dict)
    outcomes: dict[str, RecordedOutcome] = field(default_factory=dict)

    def get_index(self, timestamp: float) -> int:
        """Return the minute of `timestamp`, limited to the length of a record."""
        return min(int((timestamp - self.started_at) // MINUTE), RECORD_MINUTES)

    def advance_day(self, home: Home) -> None:
        """Drop the first day, and retain what has been recorded of the next."""
        self.day += timedelta(days=1)
        started_at = get_day_start(home, self.day)
        offset, self.started_at = max(0, self.get_index(started_at)), started_at
        self.activity = {key: bitmap >> offset for key, bitmap in self.activity.items()}
        self.faults = {key: bitmap >> offset for key, bitmap in self.faults.items()}
        self.statuses = {key: bitmap >> offset for key, bitmap in self.statuses.items()}
        self.outcomes = {k: o for k, o in self.outcomes.items() if o.started_at >= started_at}


def get_night(home: Home, day: date) -> tuple[float, float]:
    """Return the start and end of the night that ends on `day`."""
    night = home.presence.night or DEFAULT_NIGHT
    return night.get_occurrence(day - timedelta(days=night.end <= night.start), home.zone)


def get_day_start(home: Home, day: date) -> float:
    """Return the middle of the night that ends on `day`, to the minute."""
    return fmean(get_night(home, day)) // MINUTE * MINUTE


def find_day(home: Home, timestamp: float) -> date:
    """Return the latest day that starts at or before `timestamp`."""
    day = datetime.fromtimestamp(timestamp, home.zone).date() + timedelta(days=1)
    while get_day_start(home, day) > timestamp:
        day -= timedelta(days=1)
    return day


class DayAnalyzer:
    """Computes the measures of a complete `DayRecord`."""

    def __init__(self, home: Home, record: DayRecord, coverage: Coverage) -> None:
        self._home, self._record, self._coverage = home, record, coverage
        statuses = (record.statuses.get(status, 0) for status in Status)
        self._asleep, self._out, self._excluded, self._visits = statuses
        alone = ~(self._excluded | self._visits)
        self._activity = {source: record.activity.get(source, 0) & alone for source in Source}
        next_day = record.day + timedelta(days=1)
        self._day = range(record.get_index(get_day_start(home, next_day)))
        self._night = range(*map(record.get_index, get_night(home, next_day)))

    def compute_measures(self, sources: Collection[Source], rising: float | None) -> dict[str, int]:
        """Return the observed measures of `sources`. `rising` is that of the next morning."""
        candidates = [*self._measure_day(), *self._measure_night(rising)]
        return {
            measure_id: value
            for measure_id, value, period in candidates
            if (source := MEASURES[measure_id].source) in sources
            and self._is_observed(source, period)
        }

    def _measure_day(self) -> Iterator[tuple[str, int, range]]:
        day, day_mask = self._day, create_bitmap(0, self._day.stop)
        out_minutes = (self._out & day_mask).bit_count()
        has_activity = any(bitmap & day_mask for bitmap in self._activity.values())
        if out_minutes > MAX_OUT_MINUTES or not (has_activity or self._record.outcomes):
            return
        outings = (run for run in iterate_runs(self._out & day_mask) if run.start > 0)
        yield "outings", sum(len(run) >= MIN_OUTING_MINUTES for run in outings), day
        yield "out_minutes", out_minutes, day
        yield "active_minutes", count_minutes(self._activity[Source.MOTION], 0, day.stop), day
        kitchen = self._activity[Source.KITCHEN] & day_mask
        for measure_id, period in (
            ("kitchen_minutes", day),
            ("kitchen_morning_minutes", range(self._get_clock_index(MORNING_END))),
            ("kitchen_evening_minutes", range(self._get_clock_index(EVENING_START), day.stop)),
        ):
            yield measure_id, count_minutes(kitchen, period.start, period.stop), period
        if kitchen:
            mean_index = fmean([index for run in iterate_runs(kitchen) for index in run])
            yield "kitchen_midpoint", self._get_time_of_day(round(mean_index)), day
        yield from self._count_outcomes()

    def _count_outcomes(self) -> Iterator[tuple[str, int, range]]:
        home, record, day = self._home, self._record, self._day
        outcomes = [o for o in record.outcomes.values() if record.get_index(o.started_at) in day]
        meal_ids = {name for name, routine in home.routines.items() if routine.meal}
        meals = [outcome.result for outcome in outcomes if outcome.activity in meal_ids]
        doses = [outcome.result for outcome in outcomes if outcome.activity in home.medicine]
        if meals and Result.UNKNOWN not in meals:
            yield "meals_seen", meals.count(Result.DONE), day
        if doses:  # after a missed dose the box is in doubt, so further ones are "unknown"
            yield "doses_missed", len(doses) - doses.count(Result.DONE), day
        yield "help_needed", sum(outcome.is_helped for outcome in outcomes), day

    def _measure_night(self, rising: float | None) -> Iterator[tuple[str, int, range]]:
        night = self._night
        if count_minutes(self._out, night.start, night.stop) > len(night) / 2:
            return
        period = range(night.start - SLEEP_MARGIN, min(night.stop + SLEEP_MARGIN, RECORD_MINUTES))
        asleep = self._asleep & create_bitmap(period.start, period.stop)
        rests = [run for run in iterate_runs(asleep, MAX_WAKING_MINUTES) if run.stop > night.start]
        if not rests or rests[0].start >= night.stop:
            return
        last_rest = [run for run in rests if run.start < night.stop][-1]
        bedtime = rests[0].start
        asleep &= create_bitmap(bedtime, last_rest.stop)
        midpoint = median_low([index for run in iterate_runs(asleep) for index in run])
        yield "bedtime", self._get_time_of_day(bedtime), period
        yield "sleep_midpoint", self._get_time_of_day(midpoint), period
        yield "sleep_minutes", asleep.bit_count(), period
        trips = range(max(bedtime, night.start + TRIP_MARGIN), night.stop - TRIP_MARGIN)
        if rising is not None:
            rising_index = self._record.get_index(rising)
            yield "rising", self._get_time_of_day(rising_index), period
            trips = range(trips.start, min(trips.stop, rising_index - RISING_MARGIN))
        for measure_id, max_gap in (
            ("night_trips", MAX_TRIP_GAP),
            ("night_bathroom_visits", MAX_BATHROOM_GAP),
        ):
            runs = iterate_runs(self._activity[MEASURES[measure_id].source], max_gap)
            yield measure_id, sum(run.start in trips for run in runs), night

    def _is_observed(self, source: Source, period: range) -> bool:
        bitmap = self._excluded | self._record.faults.get(source, 0)
        start, end = (self._record.started_at + i * MINUTE for i in (period.start, period.stop))
        minutes = count_minutes(bitmap, period.start, period.stop)
        minutes += round(self._coverage.measure_blind_time(start, end) / MINUTE)
        visit_minutes = count_minutes(self._visits, period.start, period.stop)
        has_time_alone = visit_minutes < MAX_VISIT_SHARE * len(period)
        return has_time_alone and minutes <= MAX_UNOBSERVED_SHARE * len(period)

    def _get_clock_index(self, minutes: int) -> int:
        local = datetime.combine(self._record.day, time(*divmod(minutes, 60)), self._home.zone)
        return max(0, self._record.get_index(local.timestamp()))

    def _get_time_of_day(self, index: int) -> int:
        local = datetime.fromtimestamp(self._record.started_at + index * MINUTE, self._home.zone)
        day_offset = (local.date() - self._record.day).days
        return day_offset * MINUTES_PER_DAY + local.hour * 60 + local.minute
