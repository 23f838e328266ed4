"""The watch rules for a resident at home: no movement, too long in one room, and not up."""

import math
from collections.abc import Collection
from datetime import datetime, time
from typing import override

from prompting.engine.decisions import ResidentState
from prompting.engine.policy.speech import SpeechGate
from prompting.engine.rules.adaptive_limits import (
    MAX_DURATION_FACTOR,
    MAX_TIME_OFFSET,
    DailyHistory,
    clamp_value,
    estimate_rising_deadline,
    estimate_stillness_limit,
)
from prompting.engine.rules.watch import BaseWatchRule, WatchTimer
from prompting.engine.timestamps import UNSET_TIMESTAMP
from prompting.formatting import DAY, HOUR, MINUTE, _, format_hours_and_minutes
from prompting.home.everyday import NoMovement, NotUp, TooLong
from prompting.home.values import DailyWindow

MAX_CHATTER_INTERVAL = 30 * MINUTE
RISING_PERIOD = 4 * HOUR
"""`not_up` needs at least half of this time before its deadline to have been observed."""


class NoMovementRule(BaseWatchRule):
    """Nothing has moved for too long, and the resident was not observed to leave.

    Any firing restarts that timer, so a faulty sensor could hide a fall. A second, longer timer
    is restarted only by evidence of mobility.
    """

    name = _("no movement")
    phrase_key = "all_well"

    def __init__(self, speech: SpeechGate, settings: NoMovement) -> None:
        super().__init__(speech, "no_movement", settings)
        self._adapts = settings.adapt
        self._configured_timeouts = {"day": settings.after, "night": settings.at_night}
        self._room_timeouts = settings.rooms
        self._update_timeouts()
        rooms = {self.home.sensors[name].room or name for name in self.presence.motion_sensors}
        self._can_observe_mobility = len(rooms) > 1
        if self._adapts:
            self.presence.stillness_listeners.append(self._record_stillness)

    @override
    def get_timer(self, now: float) -> WatchTimer | None:
        presence = self.presence
        is_out = presence.state.departed_at is not None and not presence.is_departure_doubtful
        if presence.is_away or is_out:
            return None
        # The next movement may start a timer with the shortest of the timeouts.
        self.due = now + self._min_question_delay
        earliest = max(presence.state.observed_from, self.state.confirmed_safe_at)
        moved_at = presence.get_stillness_start(now)
        if not self.home.presence.outer_doors and moved_at > UNSET_TIMESTAMP:
            # With no door to show a departure, stillness in an outing's window is that outing.
            _, latest_return = presence.get_scheduled_outing(moved_at) or ("", earliest)
            if latest_return - self.get_timeout_at(moved_at) > max(earliest, moved_at):
                earliest = latest_return - self.get_timeout_at(moved_at)
        since = max(earliest, moved_at)
        timeout = self.get_timeout_at(since)
        if self._room_timeouts and since == moved_at and self._is_room_timeout_valid(since, now):
            timeout = min(timeout, self._room_timeouts.get(presence.certain_room or "", math.inf))
        timer = WatchTimer.from_timeout(since, timeout)
        min_mobility_timeout = self._timeouts["day"] + min(self._timeouts.values())
        is_mobile = presence.movement.mobility_at + min_mobility_timeout > max(timer.alert_at, now)
        if is_mobile or not self._can_observe_mobility:
            return timer
        return min(timer, self._get_mobility_timer(now, earliest), key=lambda t: t.alert_at)

    @override
    def get_timeout_at(self, time: float) -> float:
        return self._timeouts[self._get_period(time)]

    @override
    def describe_evidence(self, now: float, since: float) -> str:
        presence, format_time = self.presence, self.context.format_time
        duration, moved_at = format_hours_and_minutes(now - since), presence.get_last_movement(now)
        if not presence.has_observed_movement:
            return _(
                "no movement has been seen for {duration}, since watching began at {time}; "
                "they may be out",
                duration=duration,
                time=format_time(presence.state.observed_from, now),
            )
        if presence.is_departure_doubtful:
            return _(
                "no movement has been seen for {duration}, since the outer door was used at "
                "{time}; they may be just inside it, and not out",
                duration=duration,
                time=format_time(presence.state.door_at, now),
            )
        time = format_time(moved_at, now)
        if presence.room:
            time = _("{time}, in the {room}", time=time, room=presence.room)
        if presence.background and presence.get_stillness_start(now) <= since + MINUTE:
            return _(
                "for {duration}, there has been no more movement than the pet makes; "
                "they were last seen at {time}",
                duration=format_hours_and_minutes(now - moved_at),
                time=time,
            )
        if moved_at <= since + MINUTE:
            return _(
                "no movement has been seen for {duration}; the last was at {time}",
                duration=duration,
                time=time,
            )
        return _(
            "they have not been seen to go from room to room for {duration}. There were only "
            "single movements, which a faulty sensor also gives; the last was at {time}",
            duration=duration,
            time=time,
        )

    @override
    def check_clearance(self, now: float) -> str:
        presence, alerted_at = self.presence, self.state.alerted_at
        movement = presence.movement
        confirmed_at = movement.mobility_at if self._can_observe_mobility else movement.presence_at
        if confirmed_at > alerted_at:
            time = self.context.format_time(now)
            return _(
                "Movement was seen again around the home at {time}. It may be a visitor's.",
                time=time,
            )
        departed_at = presence.state.departed_at
        if departed_at and departed_at > alerted_at and not presence.is_departure_doubtful:
            time = self.context.format_time(departed_at)
            return _(
                "Somebody used the outer door at {time}, and the home has been still since.",
                time=time,
            )
        return ""

    def _is_room_timeout_valid(self, moved_at: float, now: float) -> bool:
        """An outage that began while they were moving may have hidden their leaving the room."""
        end = min(now, moved_at + MINUTE)
        is_interrupted = self.presence.coverage.measure_blind_time(moved_at, end) > 0
        return not (is_interrupted or self.presence.is_night(moved_at))

    def _get_mobility_timer(self, now: float, earliest: float) -> WatchTimer:
        state, presence = self.state, self.presence
        door_at, arrived_at = presence.state.door_at, presence.state.arrived_at
        since = max(earliest, presence.movement.mobility_at, door_at, arrived_at)
        timeout = self.get_timeout_at(since) + self._timeouts["day"]
        alert_at = max(since + timeout, state.deferred_until)
        if now >= alert_at and self._is_sleep_plausible(now):
            # In the night, or soon after it, the day's timeout counts from the night's end.
            for timestamp in (now, now - self._timeouts["day"]):
                if presence.is_night(timestamp):
                    deferred_until = presence.get_night_end(timestamp) + self._timeouts["day"]
                    alert_at = state.deferred_until = max(alert_at, deferred_until)
        timer = WatchTimer.from_timeout(since, alert_at - since)
        return timer._replace(ask_at=math.inf) if presence.is_night(alert_at) else timer

    def _is_sleep_plausible(self, now: float) -> bool:
        """A sleeper triggers the bedroom's sensor or none; a faulty one elsewhere keeps firing."""
        movement, bedroom = self.presence.movement, self.home.presence.bedroom
        if not bedroom or now - movement.moved_at > MAX_CHATTER_INTERVAL:
            return True
        run = movement.runs.get(bedroom)
        return run is not None and now - run.times[-1] <= self._timeouts["day"]

    def _get_period(self, time: float) -> str:
        return "night" if self.presence.is_night(time) else "day"

    def _is_ordinary_period(self, now: float, stillness: float) -> bool:
        return (
            self.shared.mode in ("live", "shadow")
            and not (self.presence.has_visitor or self.list_faulty_sensors())
            and self.presence.is_observed_since(now - stillness, now)
        )

    def _update_timeouts(self) -> None:
        timeouts, has_pet = dict(self._configured_timeouts), self.presence.background is not None
        for period, history in self.state.histories.items():
            if self._adapts and history.is_sufficient:
                learned, configured = (
                    estimate_stillness_limit(history.values, has_pet),
                    timeouts[period],
                )
                timeouts[period] = clamp_value(
                    learned, configured / MAX_DURATION_FACTOR, configured * MAX_DURATION_FACTOR
                )
        self._timeouts = timeouts
        min_timeout = min([*timeouts.values(), *self._room_timeouts.values()])
        self._min_question_delay = WatchTimer.from_timeout(0.0, min_timeout).ask_at

    def _record_stillness(self, now: float, stillness: float) -> None:
        state = self.state
        period = self._get_period(now - stillness)
        is_new_day = state.event_at is None or now >= state.event_at + DAY
        is_maximum = is_new_day or stillness > state.daily_maxima.get(period, 0.0)
        if not (is_maximum and self._is_ordinary_period(now, stillness)):
            return
        if is_new_day:
            for key, maximum in state.daily_maxima.items():
                state.histories.setdefault(key, DailyHistory()).add_value(maximum)
            state.event_at, state.daily_maxima = now, {}
            self._update_timeouts()
            self.context.request_review()
        state.daily_maxima[period] = stillness


class TooLongRule(BaseWatchRule):
    """The resident has not left one room, whether or not they move in it."""

    phrase_key = "long_stay"

    def __init__(self, speech: SpeechGate, room: str, settings: TooLong) -> None:
        super().__init__(speech, f"too_long:{room}", settings)
        self._room, self._timeout = room, settings.after
        self.name = _("too long in the {room}", room=room)
        self._room_sensors = [name for name in self.sensors if self.home.sensors[name].room == room]

    @override
    def get_trigger_sensors(self, now: float) -> Collection[str]:
        if self.state.since is not None:
            return ()  # a later entry is found when this timer is due
        return self.sensors if self.presence.state.room == self._room else self._room_sensors

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        return (
            self.presence.state.room == self._room and self.state.since is None
        ) or self.is_tripped

    @override
    def get_timer(self, now: float) -> WatchTimer | None:
        if self.presence.certain_room != self._room:
            return None
        since = max(self.presence.state.room_since, self.state.confirmed_safe_at)
        return WatchTimer.from_timeout(since, self._timeout)

    @override
    def describe_evidence(self, now: float, since: float) -> str:
        moved_at = self.context.format_time(self.presence.get_last_movement(now), now)
        duration = format_hours_and_minutes(now - since)
        return _(
            "they have been in the {room} for {duration}, and last moved at {time}",
            room=self._room,
            duration=duration,
            time=moved_at,
        )

    @override
    def check_clearance(self, now: float) -> str:
        presence, alerted_at = self.presence, self.state.alerted_at
        has_left = presence.room != self._room or presence.state.room_since > alerted_at
        confirmed_at = max(presence.movement.mobility_at, presence.state.departed_at or 0.0)
        if not has_left or confirmed_at <= alerted_at:
            return ""
        return _(
            "Movement was seen again around the home at {time}.", time=self.context.format_time(now)
        )


class NotUpRule(BaseWatchRule):
    """The resident is still in bed at a time of day. A sleeper is not asked."""

    name = _("not up")

    def __init__(self, speech: SpeechGate, settings: NotUp) -> None:
        super().__init__(speech, "not_up", settings)
        self._settings = settings

    @override
    def get_timer(self, now: float) -> WatchTimer | None:
        state, presence = self.state, self.presence
        if state.event_at is None:
            state.event_at = self._get_next_deadline(now)
        if now < state.event_at:
            self.due = state.event_at
            return None
        deadline, got_up_at = state.event_at, presence.get_rising_time(now)
        self.due = state.event_at = self._get_next_deadline(now + 2 * MAX_TIME_OFFSET)
        period_start = deadline - RISING_PERIOD
        blind_seconds = presence.coverage.measure_blind_time(period_start, deadline)
        if presence.state.observed_from > period_start or blind_seconds > RISING_PERIOD / 2:
            return None
        if presence.is_away or now >= deadline + HOUR:
            return None
        is_in_bed = self._is_in_bed(now)
        if self._settings.adapt and (got_up_at is not None or is_in_bed):
            self._record_rising(now, deadline if got_up_at is None else got_up_at)
        return WatchTimer(deadline, deadline) if got_up_at is None and is_in_bed else None

    @override
    def describe_evidence(self, now: float, since: float) -> str:
        moved_at = self.context.format_time(self.presence.get_last_movement(now), now)
        deadline = self.context.format_time(since, now)
        return _(
            "they have not been up and about by {deadline}; the last movement was at {time}",
            deadline=deadline,
            time=moved_at,
        )

    @override
    def check_clearance(self, now: float) -> str:
        presence = self.presence
        got_up_at = presence.get_rising_time(now)
        confirmed_at = max(presence.movement.mobility_at, presence.state.door_at)
        if got_up_at is None or confirmed_at <= self.state.alerted_at:
            return ""
        return _("They have been up since {time}.", time=self.context.format_time(got_up_at))

    @override
    def handle_clock_jump(self, now: float, seconds: float) -> None:
        self.state.event_at = None

    def _is_in_bed(self, now: float) -> bool:
        presence = self.presence
        if (
            presence.state.estimate == ResidentState.ASLEEP
            or presence.room == self.home.presence.bedroom
        ):
            return True
        # An outage or a fault has reset the estimate, but nothing has moved since the night.
        is_home = presence.state.estimate == ResidentState.UNKNOWN and presence.room is not None
        return is_home and presence.is_night(presence.get_last_movement(now))

    def _get_next_deadline(self, after: float) -> float:
        history, offset = self.state.histories.get("rising"), 0.0
        if self._settings.adapt and history and history.is_sufficient:
            offset = clamp_value(
                estimate_rising_deadline(history.values), -MAX_TIME_OFFSET, MAX_TIME_OFFSET
            )
        morning = DailyWindow(time(0), self._settings.by)
        return morning.get_next_occurrence(after - offset, self.home.zone)[1] + offset

    def _record_rising(self, now: float, got_up_at: float) -> None:
        day = datetime.fromtimestamp(now, self.home.zone).date()
        configured = datetime.combine(day, self._settings.by, self.home.zone).timestamp()
        history = self.state.histories.setdefault("rising", DailyHistory())
        history.add_value(got_up_at - configured)
