"""The table of daily measures: what each is called, and how large a change in it must be."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, Flag, auto
from math import inf
from statistics import fmean, median

from prompting.engine.trends.sources import Source
from prompting.formatting import _, pgettext


class Unit(Enum):
    """What a measure's integer values stand for."""

    COUNT = auto()
    MINUTES = auto()
    TIME_OF_DAY = auto()
    """Wall-clock minutes after the midnight that begins the record's date. It may exceed a day."""


class Group(Flag):
    """Measures that tend to change together, and so share one alert."""

    NIGHT = auto()
    MEALS = auto()
    ACTIVITY = auto()
    MEDICINE = auto()


@dataclass(frozen=True, slots=True)
class Measure:
    """One daily measure. Its `id` is a stored key, and a column of the CSV."""

    id: str
    label: str
    unit: Unit
    min_change: float
    """A smaller change in `compute_average` is not reported, however consistent it is."""
    source: Source
    groups: Group

    def compute_average(self, values: Sequence[int]) -> float:
        """Return the median of times of day, and the mean of counts and durations."""
        return median(values) if self.unit is Unit.TIME_OF_DAY else fmean(values)

    def format_value(self, value: float) -> str:
        """Format one day's value or an average: "2.4", "7 h 05 min", "22:40"."""
        hours, minutes = divmod(round(value), 60)
        match self.unit:
            case Unit.COUNT:
                return _("{value:.1f}", value=value)
            case Unit.MINUTES:
                if hours:
                    return _("{hours} h {minutes} min", hours=hours, minutes=f"{minutes:02}")
                return _("{minutes} min", minutes=minutes)
            case Unit.TIME_OF_DAY:
                return f"{hours % 24:02}:{minutes:02}"

    def describe_direction(self, before: float, after: float) -> str:
        """Return the word for a change from `before` to `after`, which must differ."""
        match self.unit:
            case Unit.COUNT:
                return pgettext("count", "more") if after > before else pgettext("count", "fewer")
            case Unit.MINUTES:
                return (
                    pgettext("duration", "more") if after > before else pgettext("duration", "less")
                )
            case Unit.TIME_OF_DAY:
                return _("later") if after > before else _("earlier")


_MEASURES = (
    # An evening nap can merge with the night, which makes a later day look like an earlier bedtime.
    Measure(
        "bedtime", _("Start of the night's rest"), Unit.TIME_OF_DAY, inf, Source.NIGHT, Group.NIGHT
    ),
    Measure("rising", _("Getting up"), Unit.TIME_OF_DAY, 40, Source.NIGHT, Group.NIGHT),
    Measure(
        "sleep_midpoint",
        _("Middle of the night's rest"),
        Unit.TIME_OF_DAY,
        30,
        Source.NIGHT,
        Group.NIGHT,
    ),
    Measure("sleep_minutes", _("Rest at night"), Unit.MINUTES, 45, Source.NIGHT, Group.NIGHT),
    Measure(
        "night_trips",
        _("Trips out of the bedroom a night"),
        Unit.COUNT,
        1,
        Source.OUTSIDE_BEDROOM,
        Group.NIGHT,
    ),
    Measure(
        "night_bathroom_visits",
        _("Bathroom visits a night"),
        Unit.COUNT,
        1,
        Source.BATHROOM,
        Group.NIGHT,
    ),
    Measure("outings", _("Outings a day"), Unit.COUNT, 0.25, Source.OUTER_DOORS, Group.ACTIVITY),
    Measure(
        "out_minutes",
        _("Time out of the home a day"),
        Unit.MINUTES,
        30,
        Source.OUTER_DOORS,
        Group.ACTIVITY,
    ),
    Measure(
        "active_minutes",
        _("Time moving about at home a day"),
        Unit.MINUTES,
        30,
        Source.MOTION,
        Group.ACTIVITY,
    ),
    Measure(
        "kitchen_minutes",
        _("Time in the kitchen a day"),
        Unit.MINUTES,
        10,
        Source.KITCHEN,
        Group.MEALS,
    ),
    Measure(
        "kitchen_morning_minutes",
        _("Time in the kitchen before 11:00"),
        Unit.MINUTES,
        5,
        Source.KITCHEN,
        Group.MEALS,
    ),
    Measure(
        "kitchen_evening_minutes",
        _("Time in the kitchen after 16:00"),
        Unit.MINUTES,
        5,
        Source.KITCHEN,
        Group.MEALS,
    ),
    Measure(
        "kitchen_midpoint",
        _("Middle of the day's kitchen use"),
        Unit.TIME_OF_DAY,
        45,
        Source.KITCHEN,
        Group.MEALS | Group.NIGHT,
    ),
    Measure("meals_seen", _("Meals seen a day"), Unit.COUNT, 0.4, Source.MEALS, Group.MEALS),
    Measure(
        "doses_missed", _("Doses not seen a day"), Unit.COUNT, 0.25, Source.DOSES, Group.MEDICINE
    ),
    Measure(
        "help_needed",
        _("Times that help was needed a day"),
        Unit.COUNT,
        0.5,
        Source.HELP,
        Group.MEALS | Group.MEDICINE,
    ),
)
MEASURES = frozendict({measure.id: measure for measure in _MEASURES})
TESTED_MEASURES = frozendict({m.id: m for m in _MEASURES if m.min_change < inf})
