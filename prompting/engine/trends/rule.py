"""Records each day, emits its measures, and alerts the carer to a sustained shift in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from operator import attrgetter
from typing import override

from prompting.engine.decisions import DailyMeasures, Outcome, ResidentState
from prompting.engine.movement import MAX_ON_DURATION
from prompting.engine.policy.notifications import Notifications
from prompting.engine.presence import SHORT_OUTAGE, PresenceRule
from prompting.engine.rules.base import Rule
from prompting.engine.state import Fault
from prompting.engine.timestamps import CalendarTime, Span
from prompting.engine.trends.bitmaps import create_bitmap
from prompting.engine.trends.day import (
    RECORD_MINUTES,
    DayAnalyzer,
    DayRecord,
    RecordedOutcome,
    Status,
    find_day,
    get_day_start,
)
from prompting.engine.trends.history import MeasureHistory
from prompting.engine.trends.measures import MEASURES
from prompting.engine.trends.shifts import TEST_INTERVAL_DAYS, Shift
from prompting.engine.trends.sources import Source, compute_checksums, select_sensors
from prompting.formatting import MINUTE, DateStyle, _, format_date, join_text

MAX_FAULTY_SHARE = 1 / 3
"""A source is not observed while at least this share of its sensors has a fault."""
MAX_OUTCOMES = 100
MAX_LISTED_SHIFTS = len({measure.groups for measure in MEASURES.values()})
_get_fault = attrgetter("fault")
_STATUS_BY_ESTIMATE = {ResidentState.ASLEEP: Status.ASLEEP, ResidentState.OUT: Status.OUT}
_ESTIMATED_STATUSES = frozenset({None, *_STATUS_BY_ESTIMATE.values()})
_ACTIVITY_SOURCES = (Source.MOTION, Source.OUTSIDE_BEDROOM, Source.BATHROOM, Source.KITCHEN)


@dataclass(slots=True)
class TrendState:
    """The day being recorded, and the history that the test needs. The journal has the rest."""

    record: DayRecord | None = None
    status: Status | None = None
    faulty_sources: list[Source] = field(default_factory=list)
    recorded_until: CalendarTime = 0.0
    """`status` and `faulty_sources` hold from this time on, and are not yet in `record`."""
    checksums: dict[Source, int] = field(default_factory=dict)
    history: MeasureHistory = field(default_factory=MeasureHistory)


@dataclass(slots=True)
class _Zone:
    """The sensors that feed the same `sources`, and the end of their last recorded minute."""

    sources: tuple[Source, ...]
    marked_until: float = 0.0


class TrendRule(Rule[TrendState]):
    """It runs on every pass, after all the rules that emit an `Outcome`."""

    ignores_implied_off = True

    def __init__(self, presence: PresenceRule, notifications: Notifications) -> None:
        super().__init__(presence.context, "trends", TrendState())
        self._presence, self._notifications = presence, notifications
        self._sensors_by_source = select_sensors(self.home)
        self._zones = _create_zones(self._sensors_by_source)
        self.sensors = () if self.home.study else self._zones  # a study has no daily measures
        names = {name for names in self._sensors_by_source.values() for name in names}
        self._readings = [self.shared.sensors[name] for name in names]
        self._discard_incomparable_history()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        zone = self._zones[sensor]
        if active:
            if time >= zone.marked_until and self.shared.sensors[sensor].fault != Fault.CHATTERING:
                self._record_minute(zone, time)
        else:
            self._record_deactivation(zone, time, sensor)
        return False

    @override
    def handle_late_change(self, time: float, sensor: str, active: bool, span: Span | None) -> None:
        if active and span:
            self._record_minute(self._zones[sensor], min(span[1], time))

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self._zones = _create_zones(self._sensors_by_source)
        if abs(seconds) >= SHORT_OUTAGE:
            self.state.record = None

    @override
    def run_due_actions(self, now: float) -> None:
        state = self.state
        if not state.checksums:
            return
        record = state.record or self._start_record(now)
        for decision in self.context.decisions:
            if type(decision) is Outcome:
                _record_outcome(record, decision)
        status, faulty_sources = self._get_status(), self._list_faulty_sources()
        if status != state.status or faulty_sources != state.faulty_sources:
            # An estimate is adopted some minutes after the stillness that is its evidence began.
            is_backdated = status != state.status and {status, state.status} <= _ESTIMATED_STATUSES
            self._record_status(record, self._presence.state.since if is_backdated else now)
            state.status, state.faulty_sources = status, faulty_sources
        while now >= (due := record.started_at + RECORD_MINUTES * MINUTE):
            self._finish_day(now, record)
        self.due = due

    def _discard_incomparable_history(self) -> None:
        state = self.state
        checksums = {} if self.home.study else compute_checksums(self.home)
        if checksums == state.checksums:
            return
        for measure in MEASURES.values():
            if checksums.get(measure.source) != state.checksums.get(measure.source):
                state.history.series.pop(measure.id, None)
        state.record, state.checksums = None, checksums

    def _start_record(self, now: float) -> DayRecord:
        state, day = self.state, find_day(self.home, now)
        record = state.record = DayRecord(day, get_day_start(self.home, day))
        record.statuses[Status.EXCLUDED] = create_bitmap(0, record.get_index(now))
        state.status, state.faulty_sources, state.recorded_until = None, [], now
        return record

    def _get_status(self) -> Status | None:
        if self.shared.mode == "visitor" or self._presence.is_away:
            return Status.EXCLUDED
        if self._presence.has_visitor:
            return Status.VISIT
        return _STATUS_BY_ESTIMATE.get(self._presence.state.estimate)

    def _list_faulty_sources(self) -> list[Source]:
        if not any(map(_get_fault, self._readings)):
            return []
        readings = self.shared.sensors
        return [
            source
            for source, names in self._sensors_by_source.items()
            if sum(bool(readings[name].fault) for name in names) >= MAX_FAULTY_SHARE * len(names)
        ]

    def _record_minute(self, zone: _Zone, time: float) -> None:
        record = self.state.record
        if record and time >= record.started_at:
            offset = (time - record.started_at) // MINUTE
            activity, minute = record.activity, 1 << int(offset)
            for source in zone.sources:
                activity[source] = activity.get(source, 0) | minute
            zone.marked_until = record.started_at + (offset + 1) * MINUTE

    def _record_deactivation(self, zone: _Zone, time: float, sensor: str) -> None:
        reading, record = self.shared.sensors[sensor], self.state.record
        if time < zone.marked_until <= reading.activated_at + MINUTE:
            return  # it was on only within the latest recorded minute
        if record is None or reading.fault or reading.used_at != time:
            return  # a first reading is no change
        is_motion = self.home.sensors[sensor].kind == "motion"  # a door may have been left open
        start = reading.activated_at if is_motion else time
        end = min(time, start + MAX_ON_DURATION)
        minutes = create_bitmap(record.get_index(start), record.get_index(end) + 1)
        for source in zone.sources:
            record.activity[source] = record.activity.get(source, 0) | minutes

    def _record_status(self, record: DayRecord, until: float) -> None:
        state = self.state
        minutes = create_bitmap(record.get_index(state.recorded_until), record.get_index(until))
        if state.status:
            record.statuses[state.status] = record.statuses.get(state.status, 0) | minutes
        for source in state.faulty_sources:
            record.faults[source] = record.faults.get(source, 0) | minutes
        state.recorded_until = max(state.recorded_until, until)

    def _finish_day(self, now: float, record: DayRecord) -> None:
        state, presence, day = self.state, self._presence, record.day
        if state.status or state.faulty_sources:
            self._record_status(record, now)
        analyzer = DayAnalyzer(self.home, record, presence.coverage)
        values = analyzer.compute_measures(state.checksums, presence.get_rising_time(now))
        record.advance_day(self.home)
        state.history.append_day(values)
        if not values:
            return
        self.context.decisions.append(DailyMeasures(now, day.isoformat(), values))
        if day.toordinal() % TEST_INTERVAL_DAYS == 0 and (shifts := state.history.pop_shifts()):
            self._notifications.raise_alert(now, "change", format_alert(shifts, day), urgent=False)


def format_alert(shifts: Sequence[Shift], last_day: date) -> str:
    """Return the carer's text for `shifts`, which share an onset and last until `last_day`."""
    onset = last_day - timedelta(days=shifts[0].day_count - 1)
    sentences = [
        _("A lasting change, since about {date}.", date=format_date(onset, DateStyle.LONG))
    ]
    # The strongest of each group comes first, so that truncation omits no group.
    strongest_by_group = {shift.measure.groups: shift for shift in reversed(shifts)}
    ordered = sorted(shifts, key=lambda s: s is not strongest_by_group[s.measure.groups])
    for shift in ordered[:MAX_LISTED_SHIFTS]:
        measure = shift.measure
        before, after = measure.format_value(shift.before), measure.format_value(shift.after)
        direction = measure.describe_direction(shift.before, shift.after)
        sentences.append(
            _(
                "{measure}: {direction}, from {before} to {after}.",
                measure=measure.label,
                direction=direction,
                before=before,
                after=after,
            )
        )
    return join_text(" ", [*sentences, _("The sensors cannot tell why. It may be worth asking.")])


def _create_zones(sensors_by_source: Mapping[Source, Sequence[str]]) -> dict[str, _Zone]:
    sources_by_sensor: dict[str, tuple[Source, ...]] = {}
    for source in _ACTIVITY_SOURCES:
        for name in sensors_by_source.get(source, ()):
            sources_by_sensor[name] = (*sources_by_sensor.get(name, ()), source)
    zones = {sources: _Zone(sources) for sources in sources_by_sensor.values()}
    return {name: zones[sources] for name, sources in sources_by_sensor.items()}


def _record_outcome(record: DayRecord, outcome: Outcome) -> None:
    """Record `outcome` in place of any earlier one for the same attempt. This is idempotent."""
    key = f"{outcome.activity} {outcome.started}"
    has_capacity = key in record.outcomes or len(record.outcomes) < MAX_OUTCOMES
    if outcome.started >= record.started_at and has_capacity:
        record.outcomes[key] = RecordedOutcome(
            outcome.activity, outcome.started, outcome.result, outcome.helped
        )
