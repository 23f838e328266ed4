"""Alerts when an outage may have lost a call for help, and the resident has been still since.

A button sends one message, which nothing restates. So the only evidence of a lost press is that of
its cause: the resident was in and up when the outage began, and is not observed after it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

from prompting.engine.decisions import ResidentState
from prompting.engine.movement import SEQUENCE_WINDOW
from prompting.engine.policy.conditions import Conditions
from prompting.engine.presence import PresenceRule
from prompting.engine.rules.base import Rule
from prompting.engine.rules.outages import Outages
from prompting.engine.status import ConditionState
from prompting.engine.timestamps import Timestamp
from prompting.formatting import MINUTE, _

ACTIVE_TIMEOUT, RESTING_TIMEOUT = 20 * MINUTE, 60 * MINUTE
"""The stillness after the outage that alerts, by whether the resident was active just before it."""


@dataclass(slots=True)
class LostCallState:
    """The outage after which the resident has not been observed, if any."""

    started_at: Timestamp | None = None
    ended_at: Timestamp | None = None
    timeout: float = ACTIVE_TIMEOUT
    condition_id: str = ""


class LostCallRule(Rule[LostCallState]):
    """It runs only in a home with an SOS button. Its alert is not urgent: no press was seen."""

    def __init__(self, presence: PresenceRule, conditions: Conditions, outages: Outages) -> None:
        super().__init__(presence.context, "lost_call", LostCallState())
        self._presence, self._conditions, self._outages = presence, conditions, outages
        self._buttons = [name for name, sensor in self.home.sensors.items() if sensor.is_sos]
        self.sensors = presence.sensors if self._buttons else ()

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        if self.state.started_at is not None:
            self.run_due_actions(time)
        return self.context.is_review_pending

    @override
    def handle_outage(self, now: float) -> None:
        presence, state = self._presence, self.state
        was_active = presence.movement.presence_at >= now - SEQUENCE_WINDOW
        was_up = presence.has_observed_movement and presence.state.estimate not in (
            ResidentState.ASLEEP,
            ResidentState.OUT,
        )
        is_watched = self._buttons and self.home.health.faults and not self.shared.is_paused
        if is_watched and (was_active or was_up) and state.started_at is None:
            state.started_at, state.timeout = now, ACTIVE_TIMEOUT if was_active else RESTING_TIMEOUT

    @override
    def handle_resolution(self, now: float, condition_id: str) -> None:
        if condition_id == self.state.condition_id:
            self.state = LostCallState()

    @override
    def run_due_actions(self, now: float) -> None:
        self.due, state, presence = math.inf, self.state, self._presence
        self.context.subscriptions.set_sensors(
            self, () if state.started_at is None else self.sensors
        )
        if state.started_at is None or self.shared.outage_started_at is not None:
            return
        if state.ended_at is None:
            state.ended_at = now
        is_observed = max(presence.movement.presence_at, presence.state.door_at) > state.ended_at
        if is_observed or presence.is_away:
            text = _("Somebody was moving about at {time}.", time=self.context.format_time(now))
            text = text if is_observed else _("The home is now in away mode.")
            self._conditions.clear_condition(now, state.condition_id, text)
            self.state = LostCallState()
        elif now < state.ended_at + state.timeout:
            self.due = state.ended_at + state.timeout
        elif not state.condition_id:
            self._assess_outage(now, state.started_at, state.ended_at)

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.condition_id]

    def _assess_outage(self, now: float, started_at: float, ended_at: float) -> None:
        presence, format_time = self._presence, self.context.format_time
        is_in_bed = presence.is_night(now) and presence.room == presence.settings.bedroom
        is_lossy = self._outages.has_loss_since(started_at, self._buttons, include_brief=True)
        is_out = presence.state.departed_at is not None and not presence.is_departure_doubtful
        if not is_lossy or is_in_bed or is_out:
            self.state = LostCallState()
            return
        text = _(
            "A call for help could not have been heard from {start} to {end}. They have hardly "
            "moved since. Please check that all is well.",
            start=format_time(started_at, now),
            end=format_time(ended_at, now),
        )
        self.state.condition_id = self._conditions.activate_condition(
            now, "sos", text, False, self._buttons[0], state=ConditionState.UNKNOWN
        )
