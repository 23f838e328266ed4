"""A pause of recording: an outage that a person asked for, and that only a person or a timer ends.

The carer is told once that nothing is watched, so no other rule alerts for lack of evidence.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import override

from prompting.engine.policy.conditions import Conditions
from prompting.engine.rules.base import Rule
from prompting.engine.status import EngineStatus
from prompting.formatting import DAY, _


@dataclass(slots=True)
class PauseState:
    """The condition of the current pause."""

    condition_id: str = ""


class PauseRule(Rule[PauseState]):
    """Holds a condition for as long as the pause lasts. Once acknowledged, it alerts daily."""

    def __init__(self, conditions: Conditions) -> None:
        super().__init__(conditions.context, "pause", PauseState())
        self._conditions = conditions

    def start_pause(self, now: float, until: float | None) -> None:
        """Start a pause, or change the announced end `until` of the current one."""
        format_time = self.context.format_time
        if until is None:
            text = _("Recording is paused until someone resumes it.")
        else:
            text = _("Recording is paused until {time}.", time=format_time(until, now))
        text += " " + _("Nothing is watched: no fall, alarm or missed medicine would be noticed.")
        if any(sensor.is_sos for sensor in self.home.sensors.values()):
            text += " " + _("The help button still works.")
        if self.shared.is_paused:
            self._conditions.report_condition(now, self.state.condition_id, text)
            return
        self.shared.is_paused = True
        self.state.condition_id = self._conditions.activate_condition(
            now, "gap", text, rule=self.key, realert_after=DAY
        )

    @override
    def handle_resume(self, now: float) -> None:
        text = _(
            "Recording resumed at {time}. What happened during the pause is not known.",
            time=self.context.format_time(now),
        )
        self._conditions.clear_condition(now, self.state.condition_id, text)
        self.state.condition_id = ""

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [self.state.condition_id]

    @override
    def add_status(self, now: float, status: EngineStatus) -> None:
        status.is_paused = self.shared.is_paused
