"""Prompts once for a routine that is not observed by its usual time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import override

from prompting.engine.causes import Cause, describe_cause
from prompting.engine.decisions import Outcome, Prompt, Reason, Result
from prompting.engine.movement import SENSOR_HOLD
from prompting.engine.need import Need
from prompting.engine.policy.recordable import get_routine_text
from prompting.engine.policy.speech import RECENT_MEDICINE_USE, SpeechGate, Suppression
from prompting.engine.rules.activity_meter import ActivityMeter
from prompting.engine.rules.adaptive_limits import (
    MAX_DURATION_FACTOR,
    MAX_TIME_OFFSET,
    DailyHistory,
    clamp_value,
    estimate_routine_deadline,
    estimate_routine_seconds,
)
from prompting.engine.rules.base import Rule
from prompting.engine.rules.sensor_health import SensorHealth
from prompting.engine.status import EngineStatus, RoutineStatus
from prompting.formatting import HOUR, MINUTE, _, format_duration, ngettext
from prompting.home.everyday import Routine
from prompting.home.medicine_terms import mentions_medicine

PROMPT_DELAY = 10 * MINUTE
"""No prompt is emitted this soon after a return, waking, or activity in the routine's area."""
DELAY_AFTER_RISING = 50 * MINUTE
VISITOR_PAUSE = 10 * MINUTE
"""The door cannot show who left, so a visitor's activity continues until it pauses this long."""
MEAL_OUT_SECONDS = 2 * HOUR
"""A resident who was out for this long in a meal's window may have eaten."""
_BEDROOM_CAUSES = frozenset({Cause.NOT_UP, Cause.MAY_BE_RESTING})
_get_seconds = itemgetter(1)


@dataclass(slots=True)
class RoutineOccurrence:
    """One day's occurrence of a routine."""

    opens: float
    closes: float
    required_seconds: float
    is_fully_tracked: bool
    """False if tracking began after `opens`, as when the rule is new or was edited."""
    initial_time_out: float | None = None
    """The cumulative time out when the window opened; None before it opens."""
    minutes: list[tuple[float, float]] = field(default_factory=list)
    """The last hour's activity, as pairs of a time and seconds."""
    peak_seconds: float = 0.0
    """The most activity in one hour. With a pet, only an hour that shows a person counts."""
    visitor_seconds: float = 0.0
    """The activity during visits, which is not credited to the resident."""
    visitor_active_at: float = 0.0
    completed_at: float | None = None
    """When there was enough activity. It is done at `confirm_at`, unless a visitor then leaves."""
    confirm_at: float = 0.0
    done_at: float | None = None
    result: Result | None = None
    prompt_id: str = ""
    suppression_cause: str = ""
    was_home: bool = False
    """The resident was at home for most of the window, so a later absence does not excuse it."""


@dataclass(slots=True)
class RoutineState:
    """The current and the previous occurrence, and the history of the last weeks."""

    settings_key: str = ""
    """The settings under which this state was collected."""
    current: RoutineOccurrence | None = None
    previous: RoutineOccurrence | None = None
    meter: ActivityMeter = field(default_factory=ActivityMeter)
    miss_count: int = 0
    condition_id: str = ""
    completion_delays: DailyHistory = field(default_factory=DailyHistory)
    activity_totals: DailyHistory = field(default_factory=DailyHistory)


class RoutineRule(Rule[RoutineState]):
    """Tracks one routine from day to day."""

    def __init__(
        self, id: str, speech: SpeechGate, health: SensorHealth, routine: Routine | None = None
    ) -> None:
        """`routine` replaces the home file's routine `id`, for a subclass that derives its own."""
        super().__init__(speech.context, f"routine:{id}", RoutineState())
        self.id, self.routine, presence = id, routine or self.home.routines[id], speech.presence
        self.speech, self.presence, self.health = speech, presence, health
        self.conditions = speech.conditions
        routine, sensors = self.routine, self.home.sensors
        self.area_sensors = frozenset(routine.list_evidence_sensors(sensors)) - set(
            self.home.presence.outer_doors
        )
        self.sensors = self.area_sensors.union(presence.sensors)
        self._is_metered = self.ignores_implied_off = type(self) is RoutineRule
        """A subclass has its own evidence, for which it receives every change and every pass."""
        self._background = presence.background.model if presence.background else None
        self._required_sensors = [
            name
            for name in self.area_sensors
            if sensors[name].kind == "motion" or name in routine.sensors
        ]
        boxes = {dose.sensor for dose in self.home.medicine.values()}
        self._is_medicine = any(map(mentions_medicine, (routine.name, routine.wording))) or (
            all(
                name in boxes or mentions_medicine(sensors[name].name) for name in self.area_sensors
            )
            and bool(self.area_sensors)
        )
        settings_key = (
            f"{routine.window} {routine.takes} {routine.calendar_key} {sorted(self.area_sensors)}"
        )
        if self.state.settings_key != settings_key:
            self.state = RoutineState(
                settings_key, miss_count=self.state.miss_count, condition_id=self.state.condition_id
            )

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        meter, occurrence = self.state.meter, self.state.current
        if occurrence is None or occurrence.initial_time_out is None:
            return False
        # Any other suppression ends at a known time, or with a review.
        is_pending = bool(cause := occurrence.suppression_cause) and (
            cause in _BEDROOM_CAUSES
            or self.presence.state.room == self.home.presence.bedroom
            or (cause == Cause.MAY_BE_IN_PROGRESS and not active)
        )
        if sensor not in self.area_sensors and not meter.is_counting:
            return is_pending and occurrence.result is None
        hold, settings = self.routine.hold, self.home.sensors[sensor]
        if self._background and sensor in self.area_sensors:
            hold = hold or self.presence.state.holds.seconds.get(sensor, 0.0)
            meter.filter_change(time, sensor, settings, active, hold, self._background)
        seconds = meter.add_change(time, sensor, settings, active, self.area_sensors, hold)
        if self.presence.has_visitor or time < occurrence.visitor_active_at + VISITOR_PAUSE:
            occurrence.visitor_seconds += seconds
            if seconds:
                occurrence.visitor_active_at = time
        elif seconds and self.presence.out_since is None:
            self._add_activity(time, occurrence, seconds)
        return occurrence.result is None and (
            is_pending or occurrence.peak_seconds >= occurrence.required_seconds
        )

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        if (
            (occurrence := self.state.current)
            and occurrence.prompt_id == id
            and occurrence.result is None
        ):
            self._set_result(now, occurrence, Result.DONE)

    @override
    def run_due_actions(self, now: float) -> None:
        occurrence = self._update_occurrence(now)
        if self._is_metered:
            is_overdue = now >= occurrence.closes and occurrence.result is None
            self.is_idle = not (self.routine.prompt and (is_overdue or occurrence.done_at))
            is_measured = now >= occurrence.opens and (self.routine.adapt or not occurrence.result)
            self.context.subscriptions.set_sensors(self, self.sensors if is_measured else ())

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        state = self.state
        state.meter = ActivityMeter(counted_until=now)
        occurrence = state.current
        if occurrence and not occurrence.opens <= now < occurrence.closes + self.routine.wait:
            state.current = state.previous = None

    @override
    def get_silence_reasons(self, now: float) -> Iterator[Reason]:
        if (occurrence := self.state.current) is None:
            return
        if occurrence.result:
            if occurrence.done_at and self.routine.prompt:
                time = self.context.format_time(occurrence.done_at)
                text = _('"{name}" was already done at {time}.', name=self.routine.name, time=time)
                yield Reason(self.id, "", Cause.COMPLETED, text)
            return
        name = self.routine.name
        if occurrence.prompt_id:
            text = _('"{name}" has not been seen, and has had its one prompt.', name=name)
            yield Reason(self.id, "", Cause.PROMPTED_ONCE, text)
        elif cause := occurrence.suppression_cause:
            text = _(
                '"{name}" has not been seen, but its prompt is held ({cause}).',
                name=name,
                cause=describe_cause(cause),
            )
            yield Reason(self.id, "", cause, text)

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        format_time = self.context.format_time
        for occurrence in filter(None, (self.state.previous, self.state.current)):
            if format_time(occurrence.closes, now) == format_time(occurrence.closes):
                status.routines.append(
                    RoutineStatus(
                        id=self.id,
                        name=self.routine.name,
                        meal=self.routine.meal,
                        opens=occurrence.opens,
                        closes=occurrence.closes,
                        done_at=occurrence.done_at,
                        result=occurrence.result,
                    )
                )

    @override
    def handle_resolution(self, now: float, condition_id: str) -> None:
        if condition_id == self.state.condition_id:
            self.state.condition_id, self.state.miss_count = "", 0

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.condition_id]

    def _update_occurrence(self, now: float) -> RoutineOccurrence:
        """Do what is due at `now`, and return the current or next occurrence."""
        state = self.state
        if state.current and now >= state.current.closes + self.routine.wait:
            self._close_occurrence(now, state.current)
        if (occurrence := state.current) is None:
            occurrence = state.current = self._create_occurrence(now)
        if now < occurrence.opens:
            self.due = occurrence.opens
            return occurrence
        if occurrence.initial_time_out is None:
            occurrence.initial_time_out, state.meter = (
                self.presence.get_time_out(now),
                ActivityMeter(counted_until=now),
            )
            for name in self.area_sensors:
                if (reading := self.shared.sensors[name]).active and not reading.fault:
                    state.meter.record_on(reading.activated_at, name, self.home.sensors[name])
        self.due = occurrence.closes + self.routine.wait
        if occurrence.result is None:
            if occurrence.peak_seconds >= occurrence.required_seconds:
                self._confirm_completion(now, occurrence)
            elif now < occurrence.closes:
                self.due = occurrence.closes
            elif self.routine.prompt and not occurrence.prompt_id:
                self.due = min(self.due, self._request_prompt(now, occurrence))
        return occurrence

    def _confirm_completion(self, now: float, occurrence: RoutineOccurrence) -> None:
        presence = self.presence.state
        if occurrence.completed_at is None:
            occurrence.completed_at, occurrence.suppression_cause = now, ""
            occurrence.confirm_at = min(presence.possible_visit_until, self.due - 1)
        if presence.door_at > occurrence.completed_at:
            self._set_result(now, occurrence, Result.VISITOR)
        elif now >= occurrence.confirm_at:
            self._set_result(now, occurrence, Result.DONE)
        else:
            self.due = occurrence.confirm_at

    def _create_occurrence(self, now: float) -> RoutineOccurrence:
        state, routine, zone = self.state, self.routine, self.home.zone
        opens, closes = routine.get_next_occurrence(now, zone)
        if state.previous and opens == state.previous.opens:
            opens, closes = routine.get_next_occurrence(closes, zone)
        takes = routine.takes
        # Adaptation only makes the routine more lenient than the home file.
        if routine.adapt and state.activity_totals.is_sufficient:
            takes = clamp_value(
                estimate_routine_seconds(state.activity_totals.values, routine.hold),
                takes / MAX_DURATION_FACTOR,
                takes,
            )
        if routine.adapt and state.completion_delays.is_sufficient:
            learned_deadline = opens + estimate_routine_deadline(
                state.completion_delays.values, routine.hold
            )
            closes = clamp_value(learned_deadline, closes, closes + MAX_TIME_OFFSET)
        return RoutineOccurrence(opens, closes, takes, is_fully_tracked=now <= opens)

    def _add_activity(self, time: float, occurrence: RoutineOccurrence, seconds: float) -> None:
        minutes = occurrence.minutes
        if minutes and time < minutes[-1][0] + MINUTE:
            minutes[-1] = (minutes[-1][0], minutes[-1][1] + seconds)
        else:
            minutes[:] = [
                *((at, total) for at, total in minutes if at > time - HOUR),
                (time, seconds),
            ]
        if (total := sum(map(_get_seconds, minutes))) > occurrence.peak_seconds and (
            not (self._background and self._is_metered)
            or self.state.meter.has_person_since(time - HOUR)
        ):
            occurrence.peak_seconds = total

    def _get_uncertainty(self, now: float, occurrence: RoutineOccurrence) -> str:
        """Return why the routine may have been done unobserved, or ""."""
        if not occurrence.is_fully_tracked or not self.presence.is_observed_since(
            occurrence.opens, now
        ):
            return Cause.PARTLY_OBSERVED
        if self.presence.is_departure_doubtful:
            return Cause.AT_THE_DOOR
        return self.health.get_uncertainty_cause(now, self._required_sensors, occurrence.opens)

    def _is_meal_out_likely(self, now: float, occurrence: RoutineOccurrence) -> bool:
        return (
            self.routine.meal
            and self.presence.get_time_out(now) - (occurrence.initial_time_out or 0.0)
            >= MEAL_OUT_SECONDS
        )

    def _get_suppression(
        self, now: float, occurrence: RoutineOccurrence, need: Need, text: str
    ) -> Suppression | None:
        presence = self.presence
        if uncertainty := self._get_uncertainty(now, occurrence):
            return Suppression(uncertainty)
        if self._is_medicine and self._has_used_container(occurrence):
            return Suppression(Cause.MEDICINE_MAY_BE_TAKEN)
        if suppression := self.speech.get_suppression(now, need, text):
            return suppression
        if self._is_meal_out_likely(now, occurrence):
            return Suppression(Cause.MAY_HAVE_EATEN_OUT)
        if presence.sensors and not presence.has_observed_movement:
            return Suppression(Cause.NO_MOVEMENT_OBSERVED)
        got_up, since = presence.get_rising_time(now), presence.state.since
        if got_up is None and self.home.presence.night:
            if presence.room == self.home.presence.bedroom:
                return Suppression(Cause.NOT_UP)
            got_up = since
        resting_at = math.inf
        if presence.room == self.home.presence.bedroom:
            resting_at = presence.get_last_movement(math.inf) + SENSOR_HOLD
        if now >= resting_at:
            return Suppression(Cause.MAY_BE_RESTING)
        waits = (
            Suppression(
                Cause.RECENTLY_UP, -math.inf if got_up is None else got_up + DELAY_AFTER_RISING
            ),
            Suppression(Cause.RECENTLY_UP_OR_HOME, since + PROMPT_DELAY),
            Suppression(Cause.MAY_BE_IN_PROGRESS, self.state.meter.activity_end + PROMPT_DELAY),
        )
        wait = next((suppression for suppression in waits if now < suppression.until), None)
        return wait and Suppression(wait.cause, min(wait.until, resting_at))

    def _describe_need(self, occurrence: RoutineOccurrence) -> str:
        format_time = self.context.format_time
        return _(
            "it is usually done by {deadline} and takes {duration} or more, "
            "and too little has been seen since {start}",
            deadline=format_time(occurrence.closes),
            duration=format_duration(occurrence.required_seconds),
            start=format_time(occurrence.opens),
        )

    def _request_prompt(self, now: float, occurrence: RoutineOccurrence) -> float:
        routine, phrases = self.routine, self.home.phrases
        need = Need(occurrence.closes, self.id, "", "routine", self._describe_need(occurrence))
        text = get_routine_text(self.home, routine.name, routine.wording, routine.meal)
        text = phrases.check_medicine if self._is_medicine else text
        if suppression := self._get_suppression(now, occurrence, need, text):
            if not occurrence.suppression_cause:
                self.speech.record_suppression(now, need, suppression.cause, text)
            occurrence.suppression_cause = suppression.cause
            return suppression.until
        if isinstance(prompt := self.speech.request_prompt(now, need, text), Prompt):
            occurrence.prompt_id, occurrence.suppression_cause = prompt.id, ""
        return math.inf

    def _has_used_container(self, occurrence: RoutineOccurrence) -> bool:
        """Any use of its containers counts, even if it was too short to complete the routine."""
        containers = (
            name for name in self.area_sensors if self.home.sensors[name].kind != "motion"
        )
        since = occurrence.opens - RECENT_MEDICINE_USE
        return occurrence.suppression_cause == Cause.MEDICINE_MAY_BE_TAKEN or any(
            self.shared.sensors[name].used_at >= since for name in containers
        )

    def _close_occurrence(self, now: float, occurrence: RoutineOccurrence) -> None:
        state = self.state
        ordinary = self.shared.mode in ("live", "shadow") and not self._get_uncertainty(
            now, occurrence
        )
        is_absent = self.presence.out_since is not None or self._is_meal_out_likely(now, occurrence)
        out = is_absent and not (occurrence.was_home or occurrence.prompt_id)
        if (
            occurrence.result is None
            and occurrence.peak_seconds + occurrence.visitor_seconds >= occurrence.required_seconds
        ):
            self._set_result(now, occurrence, Result.VISITOR)
        elif occurrence.result is None:
            self._set_result(
                now,
                occurrence,
                Result.OUT if out else Result.MISSED if ordinary else Result.UNKNOWN,
            )
        if (
            self.routine.adapt
            and ordinary
            and occurrence.result not in (Result.OUT, Result.VISITOR)
            and not occurrence.visitor_seconds
        ):
            self._record_history(now, occurrence)
        occurrence.minutes = []
        state.previous, state.current = occurrence, None

    def _set_result(self, now: float, occurrence: RoutineOccurrence, result: Result) -> None:
        state, routine = self.state, self.routine
        occurrence.result, started, alerted = result, occurrence.opens, False
        self.speech.remove_prompts([occurrence.prompt_id])
        if result == Result.DONE:
            occurrence.done_at, state.miss_count = occurrence.completed_at or now, 0
            started = max(occurrence.opens, occurrence.done_at - occurrence.peak_seconds)
            text = _(
                '"{name}" was seen again at {time}.',
                name=routine.name,
                time=self.context.format_time(now),
            )
            self.conditions.clear_condition(now, state.condition_id, text)
            state.condition_id = ""
        elif result == Result.MISSED:
            state.miss_count += 1
            if alerted := routine.prompt and state.miss_count == routine.alert_after_misses:
                text = ngettext(
                    '"{name}" has not been seen today, though they were at home.',
                    '"{name}" has not been seen {count} times in a row, though they were at home.',
                    state.miss_count,
                    name=routine.name,
                )
                state.condition_id = self.conditions.activate_condition(
                    now, "missed", text, rule=self.id
                )
        helped = bool(occurrence.prompt_id)
        self.context.decisions.append(Outcome(now, self.id, started, result, helped, alerted))

    def _record_history(self, now: float, occurrence: RoutineOccurrence) -> None:
        state = self.state
        state.activity_totals.add_value(occurrence.peak_seconds)
        if occurrence.done_at is not None:
            state.completion_delays.add_value(occurrence.done_at - occurrence.opens)
