"""The occupancy estimate that every rule reads: in or out, asleep or up, and in which room.

The resident is out when an outer door moves from inside and the home then stays still, and asleep
when they stay still in the bedroom or at night. An outage makes the estimate `unknown`, but the
times of the last movement and of a departure survive it, so that no timer restarts.
"""

import math
from collections.abc import Callable, Collection
from typing import override

from prompting.engine.background import BackgroundFilter, BackgroundModel
from prompting.engine.causes import Cause
from prompting.engine.company import MIN_OVERLAP
from prompting.engine.context import Context
from prompting.engine.decisions import Presence, ResidentState
from prompting.engine.departures import MAX_SENSOR_LATENCY, ExitPattern
from prompting.engine.likelihood import compute_probabilities
from prompting.engine.movement import (
    CONFIRMATION_INTERVAL,
    MAX_ON_DURATION,
    SENSOR_HOLD,
    SEQUENCE_WINDOW,
    MovementSensor,
    list_movement_sensors,
)
from prompting.engine.presence_state import PresenceState
from prompting.engine.rules.base import Rule
from prompting.engine.state import Fault
from prompting.engine.status import EngineStatus, PresenceStatus
from prompting.engine.timestamps import UNSET_TIMESTAMP, Span
from prompting.formatting import DAY, HOUR, MINUTE, _

DEPARTURE_GRACE = 30.0
"""Movement this soon after the outer door may be the last of someone going out."""
OUT_AFTER = 5 * MINUTE
DOOR_PASSAGE = 2 * MINUTE
"""Changes of the outer door within this time of an arrival belong to that arrival."""
ASLEEP_AFTER, NAP_AFTER = 10 * MINUTE, 30 * MINUTE
"""Stillness in the bedroom at night; and in the bedroom by day, or elsewhere at night."""
HOLD_EXCEEDED_AFTER = SENSOR_HOLD + MINUTE
SHORT_OUTAGE = 5 * MINUTE
"""The estimate survives an outage of up to this length, such as a restart."""
RETURN_FIRINGS, RETURN_WINDOW = 3, 5 * MINUTE
"""Sun and draughts trigger sensors in an empty home, but seldom this often."""
IN_BED_FIRINGS, IN_BED_WITHIN = 2, 12 * HOUR
"""So many bedroom firings at night, this soon after a departure, show that a visitor left."""
WAKING_MINUTES, WAKING_WINDOW = 3, 10 * MINUTE
RISING_MINUTES, RISING_WINDOW = 5, 30 * MINUTE
"""So many minutes with movement outside the bedroom are more than a visit to the toilet."""
RISING_ROOMS = 3
"""So are this many rooms outside the bedroom, in as many minutes, once the night is over."""
MIN_MASKING_HOLD, MIN_ORDER_GAP = 30.0, 3.0
"""Such a hold time can mask a return to a room. Last movements this far apart have an order."""
HOLD_TOLERANCE = 0.05
MIN_STILLNESS = MINUTE
OCCUPIED_AFTER = 3 * HOUR
"""Somebody who stays this long in away mode is taken for the resident, and not a cleaner."""
_NO_TRANSITION: tuple[float, ResidentState] = (math.inf, ResidentState.UNKNOWN)


class PresenceRule(Rule[PresenceState]):
    """Maintains the estimate. It runs before the rules that read it."""

    ignores_implied_off = True

    def __init__(self, context: Context) -> None:
        super().__init__(context, "presence", PresenceState())
        self.settings = settings = self.home.presence
        self.sensors = [] if self.home.study else list_movement_sensors(self.home)
        self.movement, self.coverage = self.state.movement, self.state.coverage
        self.motion_sensors = [n for n in self.sensors if self.home.sensors[n].kind == "motion"]
        self._is_enabled = bool(self.sensors and (settings.outer_doors or settings.night))
        self._sensors_by_name = {n: MovementSensor.from_home(self.home, n) for n in self.sensors}
        self._motion_readings = [self.shared.sensors[name] for name in self.motion_sensors]
        self._waking_rooms = {self.home.sensors[name].room for name in self.motion_sensors}
        self._waking_rooms -= {"", settings.bedroom}
        self.stillness_listeners: list[Callable[[float, float], None]] = []
        """Each gets the end and length of any stillness at home that exceeds `MIN_STILLNESS`."""
        model = BackgroundModel.from_home(self.home)
        self.background = BackgroundFilter(model, self.state.bouts) if model else None
        self._night_cache = (math.inf, -math.inf, -math.inf)
        self._visits: dict[str, tuple[bool, bool]] = {}
        self.is_visit_expected = self.has_visitor = False
        """Whether a scheduled visit is near its window, and whether one is in progress."""
        on_since = self.movement.on_since
        self.movement.on_since = {name: on_since[name] for name in on_since if name in self.sensors}
        if not settings.outer_doors and self.state.away_since is None:
            self.state.is_departure_pending, self.state.departed_at = False, None

    @property
    def has_observed_movement(self) -> bool:
        """Whether anyone has moved since `observed_from`."""
        return self.movement.moved_at >= self.state.observed_from > UNSET_TIMESTAMP

    @property
    def is_away(self) -> bool:
        """Whether away mode is set, and the sensors have not contradicted it."""
        return self.shared.mode == "away" and not self.state.is_occupied_in_away

    @property
    def out_since(self) -> float | None:
        """The start of the outing, while the estimate is `out`."""
        return self.state.since if self.state.estimate == ResidentState.OUT else None

    @property
    def is_observed_out(self) -> bool:
        """Whether the sensors, and not only away mode, show that the home is empty."""
        return self.state.estimate == ResidentState.OUT and not self.is_away

    @property
    def is_departure_doubtful(self) -> bool:
        """Whether the home has been still since the outer door, but may well not be empty."""
        departed_at = self.state.departed_at
        if departed_at is None or self.is_away or not self.state.exit.is_doubtful():
            return False
        return self.get_scheduled_outing(departed_at) is None

    @property
    def is_arrival(self) -> bool:
        """Whether the outer door's last passage began with nobody known to be at home."""
        state = self.state
        is_same_passage = UNSET_TIMESTAMP < state.door_at < state.entered_at + DOOR_PASSAGE
        return is_same_passage and not state.has_exited

    @property
    def room(self) -> str | None:
        """The room in which the resident was last observed, if they are at home."""
        is_home = self.state.departed_at is None and self.state.estimate != ResidentState.OUT
        return (self.state.room or None) if is_home and self.has_observed_movement else None

    @property
    def certain_room(self) -> str | None:
        """As `room`, but None if what was taken for a pet may have been the resident leaving it."""
        return self.room if self.state.bouts.is_room_certain or not self.background else None

    def get_absence_cause(self) -> Cause | None:
        """Return why the resident cannot be prompted, if so. Its end causes a review."""
        if self.state.estimate in (ResidentState.OUT, ResidentState.ASLEEP):
            return Cause(self.state.estimate)
        is_entering = self.movement.moved_at == self.state.door_at and self.is_arrival
        is_leaving = self.state.is_departure_pending or self.is_departure_doubtful
        return Cause.AT_THE_DOOR if is_leaving or is_entering else None

    def get_last_movement(self, now: float) -> float:
        """Return the latest time at which somebody is known to have moved."""
        if self.state.departed_at is not None:
            return self.movement.moved_at
        return self.movement.get_last_movement(now)

    def get_stillness_start(self, now: float) -> float:
        """Return `get_last_movement`, plus the credit for what may have been a pet's movement."""
        moved_at = self.get_last_movement(now)
        return max(moved_at, self.state.bouts.credited_until) if self.background else moved_at

    def get_time_out(self, now: float) -> float:
        """Return the cumulative seconds spent out, up to `now`."""
        out_since = self.out_since
        return self.state.total_time_out + (0.0 if out_since is None else now - out_since)

    def get_rising_time(self, now: float) -> float | None:
        """Return when the resident was first up and about after the latest night, if they were."""
        got_up_at = self.state.got_up_at
        is_today = got_up_at is not None and got_up_at >= self._get_day_start(now)
        return got_up_at if is_today else None

    def is_observed_since(self, since: float, now: float) -> bool:
        """Return whether movement could be observed from `since` to `now`, but for restarts."""
        is_covered = self.coverage.measure_blind_time(since, now) < SHORT_OUTAGE
        return is_covered and UNSET_TIMESTAMP < self.state.observed_from <= since

    def get_night(self, time: float) -> Span:
        """Return the current or next `presence.night` or, if that is unset, the quiet hours."""
        valid_from, opens, closes = self._night_cache
        if not valid_from <= time < closes:
            if (night := self.settings.night or self.home.policy.quiet) is None:
                return math.inf, math.inf
            opens, closes = night.get_next_occurrence(time, self.home.zone)
            # The previous night ended a day earlier, give or take a change of daylight saving.
            self._night_cache = (min(time, opens, closes - DAY + 2 * HOUR), opens, closes)
        return opens, closes

    def is_night(self, time: float) -> bool:
        """Return whether `time` is in a night; see `get_night`."""
        valid_from, opens, closes = self._night_cache
        return (opens if valid_from <= time < closes else self.get_night(time)[0]) <= time

    def describe_estimate(self, now: float) -> str:
        """Return a phrase such as "out since 11:40", or "" if nothing is known."""
        state, format_time = self.state, self.context.format_time
        if state.estimate == ResidentState.OUT:
            return _("out since {time}", time=format_time(state.since, now))
        if state.estimate == ResidentState.ASLEEP:
            return _("asleep since {time}", time=format_time(state.since, now))
        if self.is_departure_doubtful:
            return _("last seen at the outer door at {time}", time=format_time(state.door_at, now))
        if state.departed_at is not None:
            return _("last seen going out at {time}", time=format_time(state.departed_at, now))
        if self.movement.moved_at == UNSET_TIMESTAMP:
            return ""
        time = format_time(self.get_last_movement(now), now)
        if state.room:
            return _("last seen in the {room} at {time}", room=state.room, time=time)
        return _("last seen at {time}", time=time)

    def describe_absence(self, now: float) -> str:
        """Return a sentence to append to an alert if the resident is out or asleep, else ""."""
        if self.state.estimate not in (ResidentState.OUT, ResidentState.ASLEEP):
            return ""
        time = self.context.format_time(self.state.since, now)
        if self.state.estimate == ResidentState.OUT:
            return " " + _("They have been out since {time}.", time=time)
        return " " + _("They have been asleep since {time}.", time=time)

    def get_night_end(self, time: float) -> float:
        """Return the end of the night that `time` is in, or `time` if it is in none."""
        return self.get_night(time)[1] if self.is_night(time) else time

    def is_arrival_observed(self) -> bool:
        """Return whether the outer door's last passage was an arrival, and movement followed."""
        return self.is_arrival and self.movement.presence_at >= self.state.arrived_at

    def is_confirmed_indoors(self) -> bool:
        """Return whether more than stray firings have followed the outer door's last passage."""
        movement, door_at = self.movement, self.state.door_at
        in_bedroom = bool(self.state.room) and self.state.room == self.settings.bedroom
        return (
            self.is_arrival_observed()
            or movement.mobility_at > door_at
            or movement.presence_at > door_at + (DEPARTURE_GRACE if in_bedroom else DOOR_PASSAGE)
        )

    def has_returned_in_away(self, now: float) -> bool:
        """Return whether somebody came in by the outer door in away mode, and stayed a while."""
        entered_at, away_since = self.state.entered_at, self.state.away_since
        return away_since is not None and away_since < entered_at <= now - NAP_AFTER

    def get_scheduled_outing(self, departed_at: float) -> tuple[str, float] | None:
        """Return the outing that explains a departure at `departed_at`, and its latest return."""
        for id, outing in self.home.outings.items():
            opens, closes = outing.window.get_next_occurrence(
                departed_at, self.home.zone, outing.days
            )
            if departed_at >= opens - outing.early:
                return id, closes + outing.late
        return None

    def is_absence_expected(self, now: float) -> bool:
        """Return whether the carer knows that the home is empty: by away mode, or by an outing."""
        departed_at = self.state.departed_at if self.settings.outer_doors else now
        outing = None if departed_at is None else self.get_scheduled_outing(departed_at)
        return self.is_away or (outing is not None and now < outing[1])

    def set_visit(self, id: str, is_expected: bool, is_present: bool) -> None:
        """Record whether the scheduled visit `id` is near its window, and is in progress."""
        if self._visits.get(id, (False, False)) != (is_expected, is_present):
            self._visits[id] = (is_expected, is_present)
            self.is_visit_expected = any(expected for expected, _ in self._visits.values())
            self.has_visitor = any(present for _, present in self._visits.values())
            self.context.request_review()

    def record_visitor_departure(self) -> None:
        """Attribute the outer door's last change to a visitor, so that it starts no outing."""
        self.state.is_departure_pending, self.state.visitor_left_at = False, self.state.door_at

    def record_possible_arrival(self, latest_departure: float) -> None:
        """Record a visitor's unlikely arrival. They would leave by `latest_departure`."""
        self.state.possible_visit_until = latest_departure

    def record_carer_check(self, now: float) -> None:
        """Record a carer's word that the resident is safe: no departure stands."""
        self.state.is_departure_pending = False
        if self.state.departed_at is not None:
            self.state.departed_at, self.state.exit.pattern = now, ExitPattern.CLEAN

    def restart_away_mode(self, now: float) -> None:
        """Record a carer's word that away mode is right, whatever the sensors showed."""
        self.state.is_occupied_in_away, self.state.away_since = False, None
        self._sync_away_mode(now)
        self.context.request_review()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        reading = self.shared.sensors[sensor]
        if reading.fault == Fault.CHATTERING or (not active and reading.used_at != time):
            return False  # an OFF that is the sensor's first reading is no change
        source = self._sensors_by_name[sensor]
        self._apply_change(time, time, source, active)
        if (due := self._get_next_transition()[0]) < self.due:
            self.due = due  # the engine reads it after every change, and needs no pass for it
        # The outer door changes the cause of a suppression that is already in force.
        return source.is_outer_door or self.context.is_review_pending

    @override
    def handle_late_change(self, time: float, sensor: str, active: bool, span: Span | None) -> None:
        if span is not None:
            changed_at = max(span[1], self.movement.moved_at)
            self._apply_change(time, changed_at, self._sensors_by_name[sensor], active)
            return
        self.movement.on_since.pop(sensor, None)
        self.state.holds.on_since.pop(sensor, None)
        if sensor in self.settings.outer_doors and not self.is_away:
            # somebody came or went, at an unknown time
            self._set_estimate(time, ResidentState.UNKNOWN, time)

    @override
    def handle_outage(self, now: float) -> None:
        self.coverage.start_interval(now)
        self.state.holds.on_since.clear()  # an OFF and the next ON may both be lost

    @override
    def handle_resume(self, now: float) -> None:
        if not self.is_away:  # start afresh, as when away mode ends
            state = self.state
            state.observed_from, state.departed_at, state.is_departure_pending = now, None, False
            self._set_estimate(now, ResidentState.UNKNOWN, now)

    @override
    def handle_backlog(self, now: float, sensors: Collection[str]) -> None:
        is_recent = self.coverage.blind_since or now - self.coverage.restored_at <= MINUTE
        if is_recent and set(self.sensors) <= set(sensors):
            self.coverage.discard_interval()

    @override
    def run_due_actions(self, now: float) -> None:
        state, absence_cause = self.state, self.get_absence_cause()
        if state.observed_from == UNSET_TIMESTAMP:
            state.observed_from = now
        self._sync_away_mode(now)
        self._update_coverage(now)
        if state.estimate != ResidentState.UNKNOWN and not (self._is_enabled or self.is_away):
            self._set_estimate(now, ResidentState.UNKNOWN, now)
        self.due = math.inf
        if (blind_since := self.coverage.blind_since) is not None:
            if now < blind_since + SHORT_OUTAGE:
                self.due = blind_since + SHORT_OUTAGE
            else:
                self.movement.on_since.clear()
                self._set_estimate(now, ResidentState.UNKNOWN, blind_since)
        elif self.shared.outage_started_at is None:
            self.due, estimate = self._get_next_transition()
            while now >= self.due:
                if not (self.background and self._accept_sustained_movement(now)):
                    self._apply_transition(now, estimate)
                self.due, estimate = self._get_next_transition()
        if absence_cause != self.get_absence_cause():
            self.context.request_review()

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self.state.candidate_times, self.state.active_minutes = [], []
        if abs(seconds) >= SHORT_OUTAGE:
            self.state.got_up_at = None
            self.movement.on_since.clear()
            self.coverage.start_interval(now - SHORT_OUTAGE)  # that time may really have passed
            self._set_estimate(now, ResidentState.UNKNOWN, now)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        state, has_moved = self.state, self.movement.moved_at > UNSET_TIMESTAMP
        probabilities = compute_probabilities(self, now)
        status.presence = PresenceStatus(
            state=state.estimate,
            since=None if state.estimate == ResidentState.UNKNOWN else state.since,
            room=self.room,
            last_moved=self.get_last_movement(now) if has_moved else None,
            got_up=self.get_rising_time(now),
            text=self.describe_estimate(now),
            moved_probability=probabilities.moved,
            out_probability=probabilities.out,
            company_probability=probabilities.company,
        )

    def _sync_away_mode(self, now: float) -> None:
        state, is_away_mode = self.state, self.shared.mode == "away" and bool(self.sensors)
        if is_away_mode and state.away_since is None:
            state.away_since = state.departed_at = now
            state.is_departure_pending, state.candidate_times = False, []
            if self.background:
                self.background.discard_evidence()
            self.movement.on_since.clear()
            self._set_estimate(now, ResidentState.OUT, now)
        elif not is_away_mode and state.away_since is not None:
            was_occupied = state.is_occupied_in_away
            state.away_since, state.is_occupied_in_away = None, False
            if not was_occupied:
                state.observed_from, state.departed_at = now, None
                state.is_departure_pending = False
                self._set_estimate(now, ResidentState.UNKNOWN, now)

    def _update_coverage(self, now: float) -> None:
        if self.shared.outage_started_at is not None:
            return
        if (readings := self._motion_readings) and all(reading.fault for reading in readings):
            self.coverage.start_interval(now)
        else:
            self.coverage.end_interval(now)

    def _get_day_start(self, now: float) -> float:
        """Return the middle of the latest night."""
        if self.settings.night is None:
            return math.inf
        opens, closes = self.get_night(now)
        middle = (opens + closes) / 2
        return middle if middle <= now else middle - DAY

    def _apply_change(self, now: float, time: float, sensor: MovementSensor, active: bool) -> None:
        """Apply a change that happened at `time`. A late one is learned of at `now`."""
        state, movement, name = self.state, self.movement, sensor.name
        # A new estimate requests its own review, so only the outer door's causes are compared.
        is_at_door = state.is_departure_pending or movement.moved_at == state.door_at
        absence_cause = self.get_absence_cause() if is_at_door else None
        if not sensor.is_motion:
            if active or not sensor.is_momentary:
                self._add_hand_use(now, time, sensor, active)
        elif active:
            if is_at_door:
                self._add_movement_after_door(time)
            is_accepted = not self.background or self._filter_movement(sensor, time, time)
            if is_accepted:
                self._add_movement(now, time, sensor, active)
            if not sensor.is_momentary:
                state.holds.on_since[name] = time
                if is_accepted:
                    movement.on_since[name] = time
        else:
            if name in movement.on_since:
                if time - SENSOR_HOLD > movement.moved_at:
                    movement.moved_at = self.get_last_movement(time)
                del movement.on_since[name]
            if cycle := state.holds.add_off(time, name):
                self._add_cycle(now, sensor, *cycle)
        if absence_cause and absence_cause != self.get_absence_cause():
            self.context.request_review()

    def _add_hand_use(self, now: float, time: float, sensor: MovementSensor, active: bool) -> None:
        self.state.hand_used_at = time
        if not sensor.is_outer_door:
            self._add_movement_after_door(time, is_person=True)
        self._add_movement(now, time, sensor, active)
        if self.background:
            self.background.add_hand_use(time)
            if self.state.is_departure_pending:
                self.background.discard_evidence()

    def _add_movement_after_door(self, time: float, is_person: bool = False) -> None:
        """A pet may run to the door as it shuts, so its firing needs a possible arrival too."""
        state = self.state
        is_after = state.is_departure_pending and time > state.door_at + MAX_SENSOR_LATENCY
        is_credible = (
            is_person or not self.background or state.exit.pattern is ExitPattern.FROM_OUTSIDE
        )
        if is_after and is_credible:
            state.exit.pattern = ExitPattern.MOVED_AFTER

    def _filter_movement(self, sensor: MovementSensor, start: float, end: float) -> bool:
        """Return whether the movement at `sensor` from `start` to `end` is the resident's."""
        state, background, room = self.state, self.background, sensor.area
        assert background is not None
        if state.is_departure_pending:
            if end <= state.door_at + DEPARTURE_GRACE:
                return False
            start = max(start, state.door_at + DEPARTURE_GRACE)
        is_out = state.departed_at is not None
        credited_until, was_room_certain = state.bouts.credited_until, state.bouts.is_room_certain
        hold = state.holds.seconds.get(sensor.name, 0.0)
        accepted_at = state.bouts.accepted_at
        if background.add_sustained_movement(start, end, hold, room, is_out):
            if not is_out and end > accepted_at + MINUTE:
                self._count_earlier_bouts(max(accepted_at, end - RISING_WINDOW), end)
            if not was_room_certain:
                state.room_since = end  # they may have left the room, and come back
            return True
        if is_out:
            self._count_return_firing(end)  # so that an exit is not taken for an arrival
        elif state.bouts.credited_until > credited_until and self.has_observed_movement:
            still_since = max(self.get_last_movement(end), credited_until)
            if state.bouts.credited_until > still_since:
                self._report_stillness(end, end - still_since)
        return False

    def _accept_sustained_movement(self, now: float) -> bool:
        """Return whether a sensor that was taken for a pet's has since stayed on for too long."""
        holds, movement = self.state.holds, self.movement
        for name, start in holds.on_since.items():
            sensor = self._sensors_by_name.get(name)
            end = min(now - holds.seconds.get(name, SENSOR_HOLD), start + MAX_ON_DURATION)
            is_new = name not in movement.on_since and end > max(start, movement.moved_at)
            if sensor and is_new and self._filter_movement(sensor, start, end):
                self._add_movement(now, end, sensor, True)
                movement.on_since[name] = start
                return True
        return False

    def _count_earlier_bouts(self, start: float, end: float) -> None:
        """Count the bouts that led up to the resident's movement at `end` towards their rising."""
        for bout in self.state.bouts.bouts:
            if start < bout.started_at < end and bout.rooms != [self.settings.bedroom]:
                self._count_active_minute(self.shared.now, bout.started_at)

    def _add_cycle(self, now: float, sensor: MovementSensor, start: float, end: float) -> None:
        """Apply the OFF of `sensor`, which shows that there was movement from `start` to `end`."""
        state, room = self.state, sensor.room
        if end > start + MIN_ORDER_GAP:
            if state.is_departure_pending:
                hold = state.holds.seconds[sensor.name]
                if hold >= MIN_MASKING_HOLD:  # a shorter one is within the error of its estimate
                    self._add_movement_after_door(end - HOLD_TOLERANCE * hold)
            if self.background:
                if not self._filter_movement(sensor, start, end):
                    return
                if end > self.movement.moved_at:
                    self._add_movement(now, end, sensor, True)
            if (
                end - start >= MINUTE
                and state.estimate == ResidentState.UP
                and room != self.settings.bedroom
            ):
                for minute in range(1, int((end - start) / MINUTE) + 1):
                    self._count_active_minute(now, start + minute * MINUTE, is_sustained=True)
        if room == state.room:
            state.room_moved_at = end
        elif self._is_masked_return(sensor.name, start, end):
            state.room, state.room_since, state.room_moved_at = room, end, end

    def _is_masked_return(self, name: str, start: float, end: float) -> bool:
        """Return whether the resident came back before the sensor `name` could turn off."""
        state, hold = self.state, self.state.holds.seconds[name]
        return (
            hold >= MIN_MASKING_HOLD
            and start <= state.room_since <= state.room_moved_at < end - MIN_ORDER_GAP
            and state.room_moved_at - state.room_since < hold
            and self.movement.moved_at <= end
            and not self.movement.on_since
        )

    def _add_movement(self, now: float, time: float, sensor: MovementSensor, active: bool) -> None:
        state, movement = self.state, self.movement
        previous_room, in_bedroom = movement.last_room, sensor.is_in_bedroom
        if not sensor.is_motion:
            if not sensor.is_outer_door and time > state.door_at + DEPARTURE_GRACE:
                movement.confirm_mobility(time)
        elif self.background:
            movement.add_run_firing(time, sensor.area)
            is_stale = time >= movement.mobility_at + CONFIRMATION_INTERVAL
            if is_stale and self.background.has_mobility(movement.runs):
                movement.confirm_mobility(time)
        else:
            movement.add_firing(time, sensor.area, state.door_at + DEPARTURE_GRACE)
        if time < state.door_at + DOOR_PASSAGE and not sensor.is_outer_door and self.is_arrival:
            movement.presence_at = time  # the door corroborates it
        is_in_bed = False
        if state.departed_at is not None and sensor.is_motion:
            is_in_bed = in_bedroom and self._count_bedroom_firing(time)
            is_corroborated = is_in_bed or self.background or self.is_departure_doubtful
            if not (is_corroborated or self._count_return_firing(time)):
                state.stray_counts[sensor.area] = state.stray_counts.get(sensor.area, 0) + 1
                return
        was_home = state.departed_at is None and (
            movement.moved_at >= state.observed_from > UNSET_TIMESTAMP
        )
        stillness = 0.0
        if was_home and time - movement.moved_at > MIN_STILLNESS:
            self._report_stillness(time, stillness := time - self.get_stillness_start(time))
        if not was_home:
            state.room, state.room_since = sensor.room if sensor.is_motion else "", time
        elif sensor.room != state.room and sensor.is_motion:
            # Whoever leaves a room usually triggers its sensor, so one other firing may be a stray.
            may_be_stray = (
                stillness > SEQUENCE_WINDOW
                and previous_room == state.room
                and state.room in self.home.watch.too_long
                and not (in_bedroom or self.background)
            )
            if not may_be_stray:
                state.room, state.room_since = sensor.room, time
                state.company.room_change_count += 1
        movement.moved_at = time
        if sensor.is_outer_door:
            self._add_door_change(time, active, was_home)
        elif time > state.door_at + DEPARTURE_GRACE:
            state.is_departure_pending = False
        if not was_home:
            if state.departed_at is not None and not (sensor.is_outer_door or self.is_away):
                state.exit.add_outcome(was_out=False)
            state.departed_at, state.arrived_at = None, time
            self.context.request_review()
        if state.estimate != ResidentState.UP:
            is_turning_over = state.estimate == ResidentState.ASLEEP and in_bedroom
            if is_turning_over and (self.is_night(time) or not self._count_waking_firing(time)):
                return
            if self._is_enabled:
                self._set_estimate(
                    now, ResidentState.ASLEEP if is_in_bed else ResidentState.UP, time
                )
        if not in_bedroom:
            self._count_active_minute(now, time)

    def _report_stillness(self, end: float, duration: float) -> None:
        if duration > MIN_STILLNESS:
            for listener in self.stillness_listeners:
                listener(end, duration)

    def _add_door_change(self, time: float, is_opening: bool, was_home: bool) -> None:
        """A door that moves in an empty home is an arrival, so stillness after it is no outing."""
        state = self.state
        has_firing_inside = any(time - t <= DOOR_PASSAGE for t in state.candidate_times)
        is_new_passage = time > state.door_at + DOOR_PASSAGE
        if state.departed_at is not None and not has_firing_inside:
            state.entered_at, state.has_exited = time, False
            if not self.is_away:
                state.exit.add_outcome(was_out=True)
        elif is_opening and time > state.entered_at + DEPARTURE_GRACE:
            state.has_exited = True
        may_be_outside = not was_home or (is_new_passage and state.is_departure_pending)
        if is_opening:
            state.exit.pattern = ExitPattern.FROM_OUTSIDE if may_be_outside else ExitPattern.CLEAN
        elif state.exit.pattern is not ExitPattern.FROM_OUTSIDE or is_new_passage:
            state.exit.pattern = ExitPattern.CLEAN  # they moved while the door was still open
        if is_new_passage:
            state.possible_visit_until = UNSET_TIMESTAMP
        state.door_at = time
        state.is_departure_pending = not self.is_arrival
        if is_new_passage:
            state.company.add_passage(time, self.is_arrival)

    def _count_bedroom_firing(self, time: float) -> bool:
        """Return whether enough firings show a sleeper in a home that was taken to be empty."""
        is_first_night = time - (self.state.departed_at or time) <= IN_BED_WITHIN
        if is_first_night and self.is_night(time) and not self.is_away:
            self.state.bedroom_firing_count += 1
        return self.state.bedroom_firing_count >= IN_BED_FIRINGS

    def _count_return_firing(self, time: float) -> bool:
        times = self.state.candidate_times
        times[:] = [*(earlier for earlier in times if earlier > time - RETURN_WINDOW), time]
        return len(times) >= RETURN_FIRINGS

    def _count_waking_firing(self, time: float) -> bool:
        times = self.state.candidate_times
        if not times or time >= times[-1] + MINUTE:
            times[:] = [*(earlier for earlier in times if earlier > time - WAKING_WINDOW), time]
        return len(times) >= WAKING_MINUTES

    def _count_active_minute(self, now: float, time: float, is_sustained: bool = False) -> None:
        minutes = self.state.active_minutes
        if not minutes or time >= minutes[-1] + MINUTE:
            minutes.append(time)
            del minutes[:-RISING_MINUTES]
            has_overlap = bool(self.movement.on_since) and self._has_overlap(time, is_sustained)
            self.state.company.add_minute(time, has_overlap)
            if self.get_rising_time(now) is not None:
                return
            if len(minutes) == RISING_MINUTES and time - minutes[0] <= RISING_WINDOW:
                self._record_rising(now, minutes[0])
            elif self.state.estimate == ResidentState.UP:
                self._check_rising_by_rooms(now, time)

    def _has_overlap(self, time: float, is_sustained: bool) -> bool:
        """Return whether two rooms were kept busy at `time`. With `is_sustained`, one is known."""
        holds, rooms = self.state.holds.seconds, set()
        for name, on_at in self.movement.on_since.items():
            if time - on_at > MIN_OVERLAP and time - on_at > holds.get(name, 0.0):
                rooms.add(self._sensors_by_name[name].area)
        return len(rooms) + is_sustained >= 2

    def _check_rising_by_rooms(self, now: float, time: float) -> None:
        """A slow sensor shows few active minutes, but a visit to the toilet needs few rooms."""
        since, rooms = time - RISING_WINDOW, self._waking_rooms
        minutes = [minute for minute in self.state.active_minutes if minute >= since]
        runs = self.movement.runs
        room_count = sum(runs[room].times[-1] >= since for room in rooms if room in runs)
        if min(room_count, len(minutes)) >= RISING_ROOMS and not self.is_night(minutes[0]):
            self._record_rising(now, minutes[0])

    def _record_rising(self, now: float, since: float, emit: bool = True) -> None:
        state = self.state
        if self.is_away or self.has_visitor or self.get_rising_time(now) is not None:
            return
        if since >= self._get_day_start(now):
            state.got_up_at = since
            if emit:
                self._emit_presence(now)

    def _get_next_transition(self) -> tuple[float, ResidentState]:
        """Return when the estimate changes if no sensor does, and to what."""
        state, movement = self.state, self.movement
        if (departed_at := state.departed_at) is not None:
            # A sensor that outlasts its hold time has detected more than a stray movement.
            later_firings = (since for since in movement.on_since.values() if since > departed_at)
            return min(later_firings, default=math.inf) + HOLD_EXCEEDED_AFTER, ResidentState.UP
        if state.is_departure_pending:
            out_at = state.door_at + (HOLD_EXCEEDED_AFTER if movement.on_since else OUT_AFTER)
            if self.background and state.holds.on_since:  # wait to see if it outlasts a pet's bout
                timeout = HOLD_EXCEEDED_AFTER + 2 * self.background.model.bout_length
                out_at = max(out_at, min(state.holds.on_since.values()) + timeout)
            return out_at, ResidentState.OUT
        if state.away_since is not None and not state.is_occupied_in_away:
            occupied_at = state.arrived_at + OCCUPIED_AFTER
            has_door_arrival = state.entered_at >= state.arrived_at
            has_stayed = has_door_arrival or movement.presence_at >= occupied_at
            return occupied_at if has_stayed else math.inf, ResidentState.UNKNOWN
        if state.estimate == ResidentState.UP and self.settings.night:
            in_bedroom = state.room == self.settings.bedroom and bool(state.room)
            valid_from, opens, _closes = self._night_cache
            if not in_bedroom and valid_from <= movement.moved_at < opens - MAX_ON_DURATION:
                return _NO_TRANSITION
            moved_at = movement.get_last_movement(math.inf)  # an OFF brings this forward
            if self.background:
                moved_at = max(moved_at, state.bouts.credited_until)
            is_night = self.is_night(moved_at)
            if in_bedroom or is_night:
                delay = ASLEEP_AFTER if in_bedroom and is_night else NAP_AFTER
                return moved_at + delay, ResidentState.ASLEEP
        return _NO_TRANSITION

    def _apply_transition(self, now: float, estimate: ResidentState) -> None:
        state, movement = self.state, self.movement
        state.is_departure_pending = False
        if estimate == ResidentState.UP:
            state.room, state.room_since = self.home.sensors[[*movement.on_since][-1]].room, now
            movement.moved_at, state.departed_at, state.arrived_at = now, None, now
            if not self.is_away:
                state.exit.add_outcome(was_out=False)
            self._set_estimate(now, ResidentState.UP, now)
            return
        moved_at = movement.moved_at = self.get_last_movement(now)
        if estimate == ResidentState.UNKNOWN:
            state.is_occupied_in_away = True
            self._set_estimate(
                now,
                ResidentState.UP if self._is_enabled else ResidentState.UNKNOWN,
                state.arrived_at,
            )
        elif estimate == ResidentState.OUT and moved_at > state.door_at + DEPARTURE_GRACE:
            pass  # a sensor stayed on, so somebody is still indoors
        elif self._is_room_unobserved():
            # a dead sensor is not a still person
            self._set_estimate(now, ResidentState.UNKNOWN, moved_at)
        elif estimate == ResidentState.OUT:
            state.departed_at, state.bedroom_firing_count, state.candidate_times = moved_at, 0, []
            if self.background and state.exit.pattern is ExitPattern.FROM_OUTSIDE:
                state.exit.pattern = ExitPattern.CLEAN  # they may have been taken for the pet
            doors = (self.shared.sensors[name] for name in self.settings.outer_doors)
            if any(door.active and door.changed_at >= state.door_at for door in doors):
                state.exit.pattern = ExitPattern.LEFT_OPEN
            self._record_rising(now, moved_at, emit=False)
            self._set_estimate(
                now,
                ResidentState.UNKNOWN if self.is_departure_doubtful else ResidentState.OUT,
                moved_at,
            )
            self.context.request_review()
        else:
            if self.is_night(moved_at):
                state.got_up_at = None  # they went back to bed
            self._set_estimate(now, ResidentState.ASLEEP, moved_at)

    def _is_room_unobserved(self) -> bool:
        sensors, room = self.home.sensors, self.state.room
        names = [name for name in self.motion_sensors if sensors[name].room == room]
        return bool(names) and all(self.shared.sensors[name].fault for name in names)

    def _set_estimate(self, now: float, estimate: ResidentState, since: float) -> None:
        state = self.state
        estimate = ResidentState.OUT if self.is_away and self.sensors else estimate
        if estimate == state.estimate:
            return
        since = max(since, state.since)
        if (out_since := self.out_since) is not None:
            state.total_time_out += since - out_since
            if estimate == ResidentState.UP:
                # An empty home triggers no sensor, so that silence is no fault.
                for reading in self.shared.sensors.values():
                    reading.silent_since = min(now, reading.silent_since + since - out_since)
        state.estimate, state.since, state.candidate_times = estimate, since, []
        self._emit_presence(now)

    def _emit_presence(self, now: float) -> None:
        state, got_up = self.state, self.get_rising_time(now)
        decision = Presence(now, state.estimate, state.since, self.room or "", got_up)
        self.context.decisions.append(decision)
        self.context.request_review()
