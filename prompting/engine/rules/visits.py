"""Detects scheduled visits from the outer door, and reports one that does not happen.

A visit is two passages of the outer door, a plausible stay apart, with somebody at home before,
between and after them. One person alone, who goes out or comes back, leaves one of those empty.
A stay that begins in an empty home could be theirs, so it counts only if it matches the window.
Any passage near the window may be an arrival, so it suspends credit to the resident, whether or not
a visit is confirmed later. In a home with no outer door sensor, the window itself is the visit.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, override

from prompting.engine.decisions import VisitOutcome, VisitResult
from prompting.engine.policy.notifications import Notifications
from prompting.engine.presence import (
    DEPARTURE_GRACE,
    DOOR_PASSAGE,
    HOLD_EXCEEDED_AFTER,
    RETURN_FIRINGS,
    PresenceRule,
)
from prompting.engine.rules.base import Rule
from prompting.engine.status import EngineStatus, VisitStatus
from prompting.engine.timestamps import CalendarTime, Span
from prompting.formatting import HOUR, MINUTE, _, join_text

MIN_STAY = 5 * MINUTE
"""Two passages closer than this are the resident answering the door or fetching the post."""
MIN_STAY_FRACTION = 0.4
"""The shortest stay that is the scheduled visit, as a fraction of its window."""
MAX_DEVIATION_FRACTION = 0.75
"""A stay is punctual if its ends differ from the window's by this fraction of `late` in all."""
EARLY_ARRIVAL_FACTOR = 1.5
"""A passage up to this multiple of `early` before the window may still be a visitor's."""
CONFIRMATION_TIMEOUT = 2 * HOUR
"""The waking time after a departure within which the resident must be observed at home."""
MAX_PASSAGES = 30


@dataclass(slots=True)
class Passage:
    """A series of changes of the outer door, each within `DOOR_PASSAGE` of the first."""

    started_at: CalendarTime
    ended_at: CalendarTime
    was_occupied: bool
    stays_occupied: bool = False
    """It entered an empty home, or somebody was observed indoors before the next passage."""
    firing_count: int = 0
    last_firing_at: CalendarTime = 0.0


class Stay(NamedTuple):
    """Two passages that may be a visitor's."""

    arrival: Passage
    departure: Passage
    deviation: float
    """The seconds by which its start and end differ from the window's, in all."""

    @property
    def is_confirmed(self) -> bool:
        """Whether the resident, alone, is unlikely to have made it."""
        return self.departure.stays_occupied or not self.arrival.was_occupied


@dataclass(slots=True)
class VisitOccurrence:
    """One day's window of a visit."""

    opens: CalendarTime
    closes: CalendarTime
    passages: list[Passage] = field(default_factory=list)
    arrived_at: CalendarTime | None = None
    left_at: CalendarTime | None = None
    is_confirmed: bool = False
    """The home was occupied before `arrived_at` and after `left_at`, or the stay was punctual."""
    present_until: CalendarTime | None = None
    """The time until which a visitor may be present."""
    result: VisitResult | None = None


@dataclass(slots=True)
class VisitState:
    """The current or next occurrence, and the one before it."""

    current: VisitOccurrence | None = None
    previous: VisitOccurrence | None = None


class VisitRule(Rule[VisitState]):
    """Tracks one scheduled visit, and tells the occupancy estimate while it lasts."""

    ignores_implied_off = True

    def __init__(self, id: str, presence: PresenceRule, notifications: Notifications) -> None:
        super().__init__(presence.context, f"visit:{id}", VisitState())
        self._id, self._visit = id, self.home.visits[id]
        self._presence, self._notifications = presence, notifications
        self._doors = self.home.presence.outer_doors
        self.sensors = presence.sensors if self._doors else []
        current = self.state.current
        if current and self._get_window(current.opens) != (current.opens, current.closes):
            self.state.current = None  # the schedule has been edited

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        occurrence = self.state.current
        if sensor in self._doors:
            if self.shared.sensors[sensor].used_at == time:  # else it is a first reading
                self._add_door_change(time)
        elif occurrence and occurrence.passages:
            passage, movement = occurrence.passages[-1], self._presence.movement
            if passage.stays_occupied or time <= passage.ended_at + DEPARTURE_GRACE:
                return False
            if active and movement.moved_at == time:
                passage.firing_count, passage.last_firing_at = passage.firing_count + 1, time
            is_sustained = not active and self._is_sustained(time, sensor, passage)
            if (
                movement.presence_at == time
                or passage.firing_count >= RETURN_FIRINGS
                or is_sustained
            ):
                passage.stays_occupied = True
                self._select_stay(occurrence)
        return self.context.is_review_pending

    @override
    def handle_late_change(self, time: float, sensor: str, active: bool, span: Span | None) -> None:
        if sensor in self._doors:
            self._add_door_change(time if span is None else span[1])
        else:
            self.handle_change(time, sensor, active)

    @override
    def run_due_actions(self, now: float) -> None:
        state, presence = self.state, self._presence
        if state.current and now >= self._get_end(state.current):
            self._close_occurrence(now, state.current)
        if (occurrence := state.current) is None:
            after = max(now, state.previous.closes) if state.previous else now
            occurrence = state.current = VisitOccurrence(*self._get_window(after))
        start = occurrence.opens - (self._visit.early if self._doors else 0.0)
        present_until = occurrence.present_until or -math.inf
        expected_until = max(present_until, occurrence.closes + self._visit.late)
        is_present = now < present_until and presence.state.departed_at is None
        presence.set_visit(
            self._id,
            is_expected=start <= now < expected_until,
            is_present=is_present if self._doors else now >= start,
        )
        times = (start, present_until, expected_until, self._get_end(occurrence))
        self.due = min(time for time in times if time > now)
        sensors = self.sensors if occurrence.passages else self._doors
        self.context.subscriptions.set_sensors(self, sensors)

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        occurrence = self.state.current
        if occurrence and not occurrence.opens - self._visit.early <= now < occurrence.closes:
            self.state.current = self.state.previous = None

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        status.visits += [
            VisitStatus(
                id=self._id,
                name=self._visit.name,
                opens=occurrence.opens,
                closes=occurrence.closes,
                arrived_at=occurrence.arrived_at,
                left_at=occurrence.left_at,
                result=occurrence.result,
            )
            for occurrence in filter(None, (self.state.previous, self.state.current))
        ]

    def _get_window(self, time: float) -> tuple[float, float]:
        return self._visit.window.get_next_occurrence(time, self.home.zone, self._visit.days)

    def _get_end(self, occurrence: VisitOccurrence) -> float:
        """Return when the result is decided, if no further event comes."""
        if not self._doors:
            return occurrence.closes
        end = occurrence.closes + (0.0 if occurrence.is_confirmed else self._visit.late)
        if occurrence.passages and occurrence.left_at == occurrence.passages[-1].started_at:
            is_decided = occurrence.is_confirmed
            end = end if is_decided else max(end, self._get_deadline(occurrence.left_at))
        return max(end, occurrence.present_until or end)

    def _get_deadline(self, left_at: float) -> float:
        """A resident who was put to bed may not move until the morning."""
        deadline = left_at + CONFIRMATION_TIMEOUT
        night_end = self._presence.get_night_end(deadline)
        return night_end + CONFIRMATION_TIMEOUT if night_end > deadline else deadline

    def _is_sustained(self, time: float, sensor: str, passage: Passage) -> bool:
        """Return whether a motion sensor that was on until `time` outlasted its hold time."""
        reading = self.shared.sensors[sensor]
        duration = time - max(reading.activated_at, passage.ended_at)
        is_motion = self.home.sensors[sensor].kind == "motion"
        is_change = reading.active or reading.changed_at == time
        return is_motion and is_change and not reading.fault and duration > HOLD_EXCEEDED_AFTER

    def _add_door_change(self, time: float) -> None:
        occurrence, presence = self.state.current, self._presence
        if occurrence is None:
            return
        if time < occurrence.opens - self._visit.early:
            if time >= occurrence.opens - EARLY_ARRIVAL_FACTOR * self._visit.early:
                presence.record_possible_arrival(time + self._get_max_stay(occurrence))
            return
        passages = occurrence.passages
        if passages and time < passages[-1].started_at + DOOR_PASSAGE:
            passages[-1].ended_at = max(time, passages[-1].ended_at)
            passages[-1].stays_occupied = not passages[-1].was_occupied
        else:
            if passages:
                is_opened_from_inside = time <= passages[-1].last_firing_at + DOOR_PASSAGE
                passages[-1].stays_occupied |= is_opened_from_inside or any(
                    self._is_sustained(time, sensor, passages[-1])
                    for sensor in presence.movement.on_since
                )
            was_occupied = passages[-1].stays_occupied if passages else not presence.is_arrival
            passage = Passage(time, time, was_occupied, stays_occupied=not was_occupied)
            passages[:] = [*passages[1 - MAX_PASSAGES :], passage]
        self._select_stay(occurrence)
        self._update_present_until(occurrence)
        stays = (stay for stay in self._iter_stays(occurrence) if stay.arrival.was_occupied)
        if (stay := next(stays, None)) and stay.departure is passages[-1]:
            presence.record_visitor_departure()

    def _get_max_stay(self, occurrence: VisitOccurrence) -> float:
        return occurrence.closes - occurrence.opens + self._visit.late

    def _iter_stays(self, occurrence: VisitOccurrence) -> Iterator[Stay]:
        """Yield each possible stay, by departure time."""
        opens, closes, passages = occurrence.opens, occurrence.closes, occurrence.passages
        min_stay, late = max(MIN_STAY, MIN_STAY_FRACTION * (closes - opens)), self._visit.late
        for index, departure in enumerate(passages):
            for arrival in reversed(passages[:index]):
                duration = departure.started_at - arrival.started_at
                if not arrival.stays_occupied or duration > self._get_max_stay(occurrence):
                    break
                deviation = abs(arrival.started_at - opens) + abs(departure.started_at - closes)
                is_plausible = arrival.was_occupied or deviation < MAX_DEVIATION_FRACTION * late
                is_in_time = arrival.started_at <= max(closes, opens + late)
                if is_plausible and is_in_time and duration >= min_stay:
                    yield Stay(arrival, departure, deviation)

    def _select_stay(self, occurrence: VisitOccurrence) -> None:
        """Record the stay that is confirmed, or else the latest, and nearest to the window."""

        def rank_stay(stay: Stay) -> tuple[bool, bool, float]:
            is_pending = stay.departure is occurrence.passages[-1] and not stay.is_confirmed
            return stay.is_confirmed, is_pending, -stay.deviation

        if stay := max(self._iter_stays(occurrence), key=rank_stay, default=None):
            occurrence.arrived_at = stay.arrival.started_at
            occurrence.left_at = stay.departure.started_at
            occurrence.is_confirmed = stay.is_confirmed
        else:
            entries = (passage for passage in occurrence.passages if passage.stays_occupied)
            occurrence.arrived_at = next((passage.started_at for passage in entries), None)
            occurrence.left_at, occurrence.is_confirmed = None, False
        self.context.request_review()

    def _update_present_until(self, occurrence: VisitOccurrence) -> None:
        """An early departure may be a late arrival or a trip to the car, so it ends nothing."""
        passage, opens, closes = occurrence.passages[-1], occurrence.opens, occurrence.closes
        time, max_stay = passage.started_at, self._get_max_stay(occurrence)
        arrival_offsets = [
            abs(stay.arrival.started_at - opens)
            for stay in self._iter_stays(occurrence)
            if stay.departure is passage and stay.arrival.was_occupied
        ]
        if arrival_offsets and time >= (opens + closes) / 2:
            occurrence.present_until = max(closes, time + DOOR_PASSAGE)
            if min(arrival_offsets) > (time - opens) / 2:  # it fits an arrival nearly as well
                self._presence.record_possible_arrival(time + max_stay)
        elif time <= closes + self._visit.late:
            occurrence.present_until = max(time, opens) + max_stay

    def _close_occurrence(self, now: float, occurrence: VisitOccurrence) -> None:
        result = occurrence.result = self._get_result(now, occurrence)
        self.state.previous, self.state.current, occurrence.passages = occurrence, None, []
        self.context.decisions.append(
            VisitOutcome(
                now, self._id, occurrence.opens, result, occurrence.arrived_at, occurrence.left_at
            )
        )
        if self._visit.alert and result in (VisitResult.MISSED, VisitResult.UNCONFIRMED):
            text = self._format_alert(occurrence)
            self._notifications.raise_alert(now, "visit", text, rule=self.key)

    def _get_result(self, now: float, occurrence: VisitOccurrence) -> VisitResult:
        presence, start = self._presence, occurrence.opens - self._visit.early
        if occurrence.is_confirmed:
            return VisitResult.CAME
        if not self._doors or presence.is_away or presence.state.observed_from > occurrence.opens:
            return VisitResult.UNKNOWN
        if self.shared.is_paused:
            return VisitResult.UNKNOWN
        has_fault = any(self.shared.sensors[door].fault for door in self._doors)
        is_observed = presence.coverage.measure_blind_time(start, now) < MIN_STAY and not has_fault
        return (
            VisitResult.MISSED
            if is_observed and occurrence.arrived_at is None
            else VisitResult.UNCONFIRMED
        )

    def _format_alert(self, occurrence: VisitOccurrence) -> str:
        visit, format_time = (
            _('"{name}" ({window})', name=self._visit.name, window=str(self._visit.window)),
            self.context.format_time,
        )
        if occurrence.result == VisitResult.MISSED:
            text = _(
                "The visit {visit} does not seem to have happened: nobody came in.", visit=visit
            )
        elif occurrence.arrived_at is None:
            text = _(
                "The visit {visit} was not seen, but the door was not watched all that time.",
                visit=visit,
            )
        elif occurrence.left_at is None:
            text = _(
                "The visit {visit} may not have happened. The outer door was used at {time}, "
                "but no visitor was seen to come, stay and leave while they were in.",
                visit=visit,
                time=format_time(occurrence.arrived_at),
            )
        else:
            text = _(
                "The visit {visit} may not have happened. The outer door was used at {arrival} "
                "and {departure}, but nobody was seen in after that.",
                visit=visit,
                arrival=format_time(occurrence.arrived_at),
                departure=format_time(occurrence.left_at),
            )
        return join_text(" ", filter(None, [self._visit.message, text, _("Please check.")]))
