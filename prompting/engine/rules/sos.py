"""A press of an SOS button alerts the carer at once. This is still no emergency service."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

from prompting.engine.movement import SEQUENCE_WINDOW
from prompting.engine.policy.conditions import Conditions
from prompting.engine.presence import PresenceRule
from prompting.engine.rules.base import Rule
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import MINUTE, _
from prompting.home.everyday import Watch

MIN_RESEND_INTERVAL = MINUTE
"""Further presses within this time add nothing to an open alert."""
REALERT_AFTER = 30 * MINUTE


@dataclass(slots=True)
class SosState:
    """The call for help that is not cleared, if any."""

    condition_id: str = ""
    sent_at: Timestamp = UNSET_TIMESTAMP
    acknowledged_at: Timestamp | None = None


class SosRule(Rule[SosState]):
    """A call is cleared by a carer's check, or by mobility after a carer has acknowledged it."""

    def __init__(self, presence: PresenceRule, conditions: Conditions) -> None:
        super().__init__(presence.context, "sos", SosState())
        self._presence, self._conditions = presence, conditions
        self.buttons = {name: s for name, s in self.home.sensors.items() if s.is_button}
        has_help_button = self.home.watch != Watch()  # on the display, with a watch rule's question
        self.sensors = presence.sensors if self.buttons or has_help_button else ()

    def handle_press(self, now: float, sensor: str, pressed_at: float) -> None:
        """Alert the carer to a call for help from `sensor` at the time `pressed_at`."""
        name, time = self.home.sensors[sensor].name, self.context.format_time(pressed_at, now)
        text = _(
            'They called for help with "{name}" at {time}. Please check on them now.',
            name=name,
            time=time,
        )
        self._report_call(now, text, sensor)

    def handle_help_request(self, now: float, pressed_at: float) -> None:
        """Alert the carer to a press of "I need help" on the resident's display."""
        time = self.context.format_time(pressed_at, now)
        text = _(
            'They pressed "I need help" on the tablet at {time}. Please check on them now.',
            time=time,
        )
        self._report_call(now, text, "")

    def _report_call(self, now: float, text: str, sensor: str) -> None:
        state, conditions = self.state, self._conditions
        if state.condition_id not in conditions:
            state.condition_id = conditions.activate_condition(
                now, "sos", text, rule=sensor, is_emergency=True, realert_after=REALERT_AFTER
            )
        elif now >= state.sent_at + MIN_RESEND_INTERVAL or state.acknowledged_at is not None:
            conditions.report_condition(now, state.condition_id, text)
        else:
            return
        state.sent_at, state.acknowledged_at = now, None

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> bool:
        self._update_condition(time)
        return self.context.is_review_pending

    @override
    def run_due_actions(self, now: float) -> None:
        self._update_condition(now)
        self.context.subscriptions.set_sensors(
            self, self.sensors if self.state.condition_id else ()
        )

    def _update_condition(self, now: float) -> None:
        state = self.state
        if state.condition_id not in self._conditions:
            state.condition_id = ""
        elif state.acknowledged_at is None:
            if self._conditions.is_acknowledged(state.condition_id):
                state.acknowledged_at = now
        elif self._presence.movement.mobility_at > max(
            state.acknowledged_at, state.sent_at + SEQUENCE_WINDOW
        ):
            time = self.context.format_time(now)
            text = _(
                "After the call for help, somebody was moving about the home at {time}.", time=time
            )
            self._conditions.clear_condition(now, state.condition_id, text)
            state.condition_id = ""

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.condition_id]
