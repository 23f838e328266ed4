"""Reports a low battery before it causes a sensor fault."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import override

from prompting.engine.policy.conditions import Conditions
from prompting.engine.rules.base import Rule
from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp
from prompting.formatting import DAY, _

REMINDER_INTERVAL = 7 * DAY
FLAPPING_INTERVAL = DAY
"""A battery that alternates between low and good is reported at most this often."""


@dataclass(slots=True)
class BatteryRecord:
    """A battery that is low, or has been."""

    is_low: bool = False
    condition_id: str = ""
    reported_at: Timestamp = UNSET_TIMESTAMP
    source_checksum: int | None = None
    """That of the device which this record describes."""


@dataclass(slots=True)
class BatteriesState:
    """Records by sensor id."""

    batteries: dict[str, BatteryRecord] = field(default_factory=dict)


class Batteries(Rule[BatteriesState]):
    """Holds a condition for each low battery, until its sensor reports a good one."""

    def __init__(self, conditions: Conditions) -> None:
        super().__init__(conditions.context, "batteries", BatteriesState())
        self._conditions, saved = conditions, self.state.batteries
        self.state.batteries = {name: saved[name] for name in saved if name in self.home.sensors}
        for name, battery in self.state.batteries.items():
            if battery.source_checksum not in (None, self.home.sensors[name].source_checksum):
                battery.is_low = False  # the device was replaced

    def record_level(self, sensor: str, is_low: bool) -> None:
        """Record the battery level that `sensor` has reported."""
        if self.home.health.faults and (is_low or sensor in self.state.batteries):
            battery = self.state.batteries.setdefault(sensor, BatteryRecord())
            battery.is_low = is_low
            battery.source_checksum = self.home.sensors[sensor].source_checksum
            self.context.request_review()

    def is_low(self, sensor: str) -> bool:
        """Return whether the latest level that `sensor` reported was low."""
        return sensor in self.state.batteries and self.state.batteries[sensor].is_low

    @override
    def run_due_actions(self, now: float) -> None:
        self.due = math.inf
        for sensor, battery in self.state.batteries.items():
            name = self.home.sensors[sensor].name
            if not battery.is_low:
                text = _('The battery of "{name}" is good again.', name=name)
                self._conditions.clear_condition(now, battery.condition_id, text)
                battery.condition_id = ""
                continue
            if now >= self._get_report_time(battery):
                self._report_low_level(now, battery, name)
            self.due = min(self.due, self._get_report_time(battery))

    @override
    def get_condition_ids(self) -> Iterable[str]:
        return [battery.condition_id for battery in self.state.batteries.values()]

    def _get_report_time(self, battery: BatteryRecord) -> float:
        interval = REMINDER_INTERVAL if battery.condition_id else FLAPPING_INTERVAL
        return battery.reported_at + interval

    def _report_low_level(self, now: float, battery: BatteryRecord, name: str) -> None:
        if battery.condition_id in self._conditions:
            # The date makes the text new, so it also reaches a contact who cannot acknowledge.
            previous_time = self.context.format_time(battery.reported_at, now)
            text = _(
                'The battery of "{name}" is still low, as it was at {time}. Please change it.',
                name=name,
                time=previous_time,
            )
            self._conditions.report_condition(now, battery.condition_id, text)
        else:
            text = _('The battery of "{name}" is low. Please change it.', name=name)
            battery.condition_id = self._conditions.activate_condition(now, "battery", text)
        battery.reported_at = now
