"""The watch rule for a resident who is up and about for long at night."""

import math
from collections.abc import Collection
from datetime import datetime
from typing import override

from prompting.engine.policy.speech import SpeechGate
from prompting.engine.rules.watch import BaseWatchRule, WatchTimer
from prompting.formatting import DAY, MINUTE, _, format_hours_and_minutes
from prompting.home.everyday import UpAtNight

MAX_PAUSE = 10 * MINUTE
"""A longer time with no walking ends an episode. A visit to the toilet is two short walks."""
SETTLED_AFTER = 30 * MINUTE


class UpAtNightRule(BaseWatchRule):
    """Its timer runs only for as long as evidence of walking about keeps coming."""

    name = _("up at night")
    phrase_key = "night"
    is_urgent = False

    def __init__(self, speech: SpeechGate, settings: UpAtNight) -> None:
        super().__init__(speech, "up_at_night", settings)
        self._settings, self._window = settings, (-math.inf, -math.inf)
        self._resting_rooms = {self.home.presence.bedroom, *self.home.watch.too_long}
        self.required_sensors = []  # a fault can only hide movement

    @override
    def get_trigger_sensors(self, now: float) -> Collection[str]:
        if not self._window[1] - DAY <= now < self._window[1]:
            self._window = self._settings.between.get_next_occurrence(now, self.home.zone)
        opens, closes = self._window
        self.due = min(self.due, closes if opens <= now else opens)
        return self.sensors if opens <= now else ()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        state, presence = self.state, self.presence
        movement = presence.movement
        is_pacing = movement.presence_at == time and presence.room not in self._resting_rooms
        if (movement.mobility_at == time or is_pacing) and presence.is_night(time):
            if state.event_at is None or time - state.last_active_at > MAX_PAUSE:
                state.event_at = time if self._is_watched(time) else None
            state.last_active_at = time
            if state.event_at is not None:
                return True
        return self.is_tripped

    @override
    def get_timer(self, now: float) -> WatchTimer | None:
        state, settings = self.state, self._settings
        if state.event_at is None or not self._is_watched(now):
            return None
        if now > state.last_active_at + MAX_PAUSE:
            return None
        self.due = state.last_active_at + MAX_PAUSE + 1
        since = max(state.event_at, state.confirmed_safe_at)
        ask_at, alert_at = since + settings.after, since + settings.after + settings.alert_after
        return WatchTimer(
            since,
            now if state.last_active_at >= alert_at else math.inf,
            ask_at if state.last_active_at >= ask_at else math.inf,
        )

    @override
    def handle_acknowledgement(self, now: float, id: str) -> None:
        """Ignore the resident's response: they are still up."""

    @override
    def describe_evidence(self, now: float, since: float) -> str:
        duration = format_hours_and_minutes(self.state.last_active_at - since)
        start = self.context.format_time(since, now)
        return _(
            "they were up and about in the night for {duration}, from {start}",
            duration=duration,
            start=start,
        )

    @override
    def check_clearance(self, now: float) -> str:
        presence, last_active_at = self.presence, self.state.last_active_at
        if now < last_active_at + SETTLED_AFTER:
            self.due = last_active_at + SETTLED_AFTER
            return ""
        if presence.is_night(now) and presence.room != self.home.presence.bedroom:
            self.due = presence.get_night_end(now)
            return ""
        start = self.context.format_time(self.state.since or last_active_at, now)
        end = self.context.format_time(last_active_at, now)
        return _(
            "They were up in the night from {start} to {end}; {last_seen}.",
            start=start,
            end=end,
            last_seen=presence.describe_estimate(now),
        )

    def _is_watched(self, time: float) -> bool:
        presence, time_of_day = self.presence, datetime.fromtimestamp(time, self.home.zone).time()
        is_alone = not (presence.is_away or presence.has_visitor or self.shared.mode == "visitor")
        return is_alone and self._settings.between.contains_time(time_of_day)
