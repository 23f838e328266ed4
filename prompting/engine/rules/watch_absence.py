"""The watch rules about the outer door: a night exit, no return, and a wrong away mode."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import override

from prompting.engine.policy.conditions import Conditions
from prompting.engine.policy.speech import SpeechGate
from prompting.engine.presence import DEPARTURE_GRACE, OUT_AFTER, PresenceRule
from prompting.engine.rules.base import Rule
from prompting.engine.rules.watch import BaseWatchRule, WatchTimer
from prompting.engine.state import Fault
from prompting.engine.timestamps import Span
from prompting.formatting import DAY, HOUR, _
from prompting.home.everyday import NightDoor, NotBack
from prompting.home.schedules import Outing


class NightDoorRule(BaseWatchRule):
    """An outer door opens at night. The default question says that it is night, and not "door"."""

    name = _("night door")
    phrase_key = "night"

    def __init__(self, speech: SpeechGate, settings: NightDoor) -> None:
        super().__init__(speech, "night_door", settings)
        self._settings, self._doors = settings, self.home.presence.outer_doors
        self.required_sensors = []  # the door has just reported, and no fault makes that untrue

    @override
    def get_trigger_sensors(self, now: float) -> Collection[str]:
        return self._doors if self.state.event_at is None else self.sensors

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        if active and sensor in self._doors:
            self._record_opening(time, sensor)
        return self.state.event_at is not None

    @override
    def handle_late_change(self, time: float, sensor: str, active: bool, span: Span | None) -> None:
        if active and sensor in self._doors:
            earliest, latest = span or (time, time)
            self._record_opening(latest if self._is_in_window(latest) else earliest, sensor)

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        """Ignore the resident's response: only evidence indoors stops this timer."""

    @override
    def handle_resolution(self, now: float, condition_id: str) -> None:
        if condition_id == self.state.condition_id:
            self.state.event_at = None
        super().handle_resolution(now, condition_id)

    @override
    def handle_resume(self, now: float) -> None:
        if not (self.state.condition_id or self._is_door_open()):
            self.state.event_at = None

    @override
    def get_timer(self, now: float) -> WatchTimer | None:
        state, presence = self.state, self.presence
        if (opened_at := state.event_at) is None:
            return None
        may_be_other = state.is_arrival or presence.is_visit_expected
        timeout = max(self._settings.after, OUT_AFTER if may_be_other else 0.0)
        has_come_in = state.is_arrival and presence.is_arrival_observed()
        is_indoors = not self._is_door_open() and (has_come_in or presence.is_confirmed_indoors())
        away_since = presence.state.away_since
        is_explained = max(presence.state.visitor_left_at, away_since or -math.inf) >= opened_at
        if (timeout and is_indoors) or is_explained:
            state.event_at = None
            return None
        was_just_asked = state.asked_at < opened_at < state.asked_at + HOUR
        is_stale = now > opened_at + max(timeout, DEPARTURE_GRACE)
        ask_at = math.inf if may_be_other or was_just_asked or is_stale else opened_at
        return WatchTimer(opened_at, opened_at + timeout, ask_at)

    @override
    def describe_evidence(self, now: float, since: float) -> str:
        time = self.context.format_time(since, now)
        if now == since:
            return _("the outer door was opened at {time}, in the night", time=time)
        if self._is_door_open():
            return _(
                "the outer door was opened at {time}, in the night, and is still open", time=time
            )
        if self.presence.movement.moved_at > self.presence.state.door_at + DEPARTURE_GRACE:
            return _(
                "the outer door was opened at {time}, in the night, and too little has moved "
                "indoors since to be sure that they are in",
                time=time,
            )
        return _(
            "the outer door was opened at {time}, in the night, and they have not been seen "
            "indoors since",
            time=time,
        )

    @override
    def check_clearance(self, now: float) -> str:
        if self._is_door_open() or not self.presence.is_confirmed_indoors():
            return ""
        self.state.event_at = None
        time = self.context.format_time(now)
        return _("The door is shut, and somebody was moving about indoors at {time}.", time=time)

    def _record_opening(self, time: float, door: str) -> None:
        state, presence = self.state, self.presence
        if state.event_at is not None:
            state.is_arrival &= presence.is_arrival
            return
        if not self._is_in_window(time) or self.shared.sensors[door].fault == Fault.CHATTERING:
            return
        if presence.is_away and not presence.has_returned_in_away(time):
            return
        state.event_at, state.is_arrival = time, presence.is_arrival

    def _is_in_window(self, time: float) -> bool:
        return self._settings.between.contains_time(
            datetime.fromtimestamp(time, self.home.zone).time()
        )

    def _is_door_open(self) -> bool:
        """Return whether a door that was opened tonight is still open."""
        doors = (self.shared.sensors[name] for name in self._doors)
        return any(
            door.active and door.changed_at >= (self.state.event_at or 0.0) for door in doors
        )


class AbsenceRule(BaseWatchRule):
    """The base class of rules that run while the resident is out, and clear on their return."""

    is_absence = True

    @override
    def describe_evidence(self, now: float, since: float) -> str:
        time = self.context.format_time(since, now)
        if self.presence.is_departure_doubtful:
            return _("they have not been seen since the outer door was used at {time}", time=time)
        return _("they have been out since {time}, and have not been seen to come back", time=time)

    @override
    def check_clearance(self, now: float) -> str:
        presence = self.presence
        is_new = presence.movement.presence_at > self.state.alerted_at
        if not (is_new and presence.is_confirmed_indoors()):
            return ""
        return _("Somebody came home at {time}.", time=self.context.format_time(now))


class NotBackRule(AbsenceRule):
    """The resident has been out for too long, on no outing that has an alert of its own."""

    name = _("not back")

    def __init__(self, speech: SpeechGate, settings: NotBack) -> None:
        super().__init__(speech, "not_back", settings)
        self._timeout = settings.after

    @override
    def get_timer(self, now: float) -> WatchTimer | None:
        departed_at = self.presence.state.departed_at
        if departed_at is None or self.presence.is_away:
            return None
        id, latest_return = self.presence.get_scheduled_outing(departed_at) or ("", -math.inf)
        if id and self.home.outings[id].alert:
            return None
        return WatchTimer.from_timeout(departed_at, max(self._timeout, latest_return - departed_at))


class LateReturnRule(AbsenceRule):
    """The resident is not back from a scheduled outing."""

    def __init__(self, speech: SpeechGate, id: str, outing: Outing) -> None:
        super().__init__(speech, f"outing:{id}", outing)
        self._outing_id, self._outing, self.name = id, outing, outing.name

    @override
    def get_timer(self, now: float) -> WatchTimer | None:
        departed_at = self.presence.state.departed_at
        if departed_at is None or self.presence.is_away:
            return None
        id, latest_return = self.presence.get_scheduled_outing(departed_at) or ("", math.inf)
        if id != self._outing_id:
            return None
        return WatchTimer.from_timeout(departed_at, latest_return - departed_at)

    @override
    def describe_evidence(self, now: float, since: float) -> str:
        return _(
            '"{name}" ends at {end}, but they have been out since {time}, and have not been seen '
            "to come back",
            name=self._outing.name,
            end=f"{self._outing.window.end:%H:%M}",
            time=self.context.format_time(since, now),
        )


@dataclass(slots=True)
class AwayModeState:
    """The condition for a home that is occupied in away mode."""

    condition_id: str = ""


class AwayModeRule(Rule[AwayModeState]):
    """Alerts when somebody lives in a home that was left in away mode."""

    def __init__(self, presence: PresenceRule, conditions: Conditions) -> None:
        super().__init__(presence.context, "away_mode", AwayModeState())
        self._presence, self._conditions = presence, conditions

    @override
    def run_due_actions(self, now: float) -> None:
        state, presence = self.state, self._presence.state
        if presence.is_occupied_in_away and not state.condition_id:
            since = self.context.format_time(presence.arrived_at, now)
            text = _(
                "Somebody has been at home since {time}. The watch rules run again, but nothing "
                "is said to them until away mode is switched off.",
                time=since,
            )
            state.condition_id = self._conditions.activate_condition(
                now, "watch", text, urgent=False, rule="away_mode", realert_after=DAY
            )
        elif state.condition_id and not presence.is_occupied_in_away:
            self._conditions.clear_condition(now, state.condition_id, _("Away mode is now off."))
            state.condition_id = ""

    @override
    def handle_resolution(self, now: float, condition_id: str) -> None:
        if condition_id == self.state.condition_id:
            self._presence.restart_away_mode(now)

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.condition_id]
