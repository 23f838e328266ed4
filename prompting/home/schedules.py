"""The sections for weekly visits to the home, and weekly outings from it."""

from typing import Annotated

from prompting.formatting import HOUR, MINUTE
from prompting.home.everyday import WatchRule, build_range_validator
from prompting.home.values import WEEKDAYS, Duration, Text, Weekdays, WindowSetting

MAX_SCHEDULES = 100

Tolerance = Annotated[Duration, build_range_validator(0, 6 * HOUR)]


class WeeklySchedule(WatchRule):
    """A window on certain days. It may begin `early`, and end `late`."""

    name: Text = ""
    window: WindowSetting
    days: Weekdays = WEEKDAYS


class Visit(WeeklySchedule):
    """Somebody else is in the home. With `alert`, a visit that does not happen is reported."""

    early: Tolerance = 45 * MINUTE
    late: Tolerance = 45 * MINUTE


class Outing(WeeklySchedule):
    """The resident is out. With `alert`, a return that is more than `late` is reported."""

    early: Tolerance = 2 * HOUR
    late: Tolerance = HOUR
