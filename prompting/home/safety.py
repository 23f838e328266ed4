"""The sections for doses of medicine, and for things left on or open."""

import math
from datetime import tzinfo
from typing import Annotated, Self

from pydantic import Field, PrivateAttr

from prompting.formatting import HOUR, MINUTE, _
from prompting.home.recurrence import Recurrence
from prompting.home.values import (
    DailyWindow,
    Duration,
    DurationOrNever,
    PositiveDuration,
    Section,
    SensorId,
    SensorIds,
    Text,
    WindowSetting,
)


class Dose(Recurrence):
    """A dose: one neutral check when the window opens, and an alert when it closes."""

    name: Text = ""
    sensor: SensorId
    early: Duration = 4 * HOUR
    late: Duration = 4 * HOUR
    """An opening counts for this dose from `early` before the window until `late` after it."""
    same_opening: Duration = 2 * MINUTE
    """Openings this soon after the first are one handling of the box."""

    intraday_error = _("each dose of a day needs its own entry and window; use whole days here")


class Hazard(Section):
    """A sensor that stays on for `after` gets a prompt, and then alerts until it reports off."""

    sensor: SensorId
    after: DurationOrNever
    attended_by: SensorIds = Field(default_factory=list)
    """Activity on these sensors restarts the timeout."""
    at_most: DurationOrNever = 2 * HOUR
    """It trips after this long even if attended, or after `after` if that is longer."""
    between: WindowSetting | None = None
    ignore_breaks: Duration | None = None
    """A shorter break does not restart the timeout, since a hob's thermostat cycles."""
    alert_after: Duration = 2 * MINUTE
    repeat: PositiveDuration = 10 * MINUTE
    again_after: Annotated[PositiveDuration, Field(le=12 * HOUR)] = 30 * MINUTE
    """The delay from an acknowledgement to the next alert."""
    _excluded_windows: list[DailyWindow] = PrivateAttr(default_factory=list)

    @classmethod
    def create_default(cls, sensor: str, after: float, excluded_windows: list[DailyWindow]) -> Self:
        """Return the default rule of `sensor`, which applies outside `excluded_windows`."""
        rule = cls(sensor=sensor, after=math.inf)
        rule.after, rule._excluded_windows = after, excluded_windows
        return rule

    @property
    def max_on_duration(self) -> float:
        """The maximum time that the sensor can stay on before the rule trips."""
        return max(self.after, self.at_most)

    def get_next_applicable_time(self, time: float, zone: tzinfo) -> float:
        """Return the first time from `time` on at which the rule applies."""
        if time == math.inf:
            return time
        if self.between:
            return max(time, self.between.get_next_occurrence(time, zone)[0])
        for _attempt in range(len(self._excluded_windows) + 1):
            windows = (window.get_next_occurrence(time, zone) for window in self._excluded_windows)
            if not (ends := [closes for opens, closes in windows if opens <= time]):
                return time
            time = max(ends)
        return math.inf  # the file's own rules cover the whole day
