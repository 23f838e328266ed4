"""The recent daily values of all measures, and the shifts that have not yet been reported."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from prompting.engine.trends.measures import TESTED_MEASURES
from prompting.engine.trends.shifts import HISTORY_DAYS, Shift, detect_shift, evaluate_window

RELATED_Z_THRESHOLD = 3.0
"""A measure that passes this over the same days is reported together with a detected shift."""


@dataclass(slots=True)
class MeasureHistory:
    """Each measure's values since its last shift, for up to `HISTORY_DAYS` days."""

    series: dict[str, list[int | None]] = field(default_factory=dict)

    def append_day(self, values: Mapping[str, int]) -> None:
        """Append the next day. A measure that is absent from `values` was not observed."""
        for measure_id in TESTED_MEASURES:
            if measure_id in values or measure_id in self.series:
                series = self.series.setdefault(measure_id, [])
                series.append(values.get(measure_id))
                del series[:-HISTORY_DAYS]

    def pop_shifts(self) -> list[Shift]:
        """Return the strongest shift and the related ones, strongest first, or an empty list.

        The days before its onset are dropped for these measures and for the rest of its groups,
        so the new level becomes the baseline, and the shift is not reported again.
        """
        measures = [measure for measure in TESTED_MEASURES.values() if measure.id in self.series]
        detected = filter(None, (detect_shift(m, self.series[m.id]) for m in measures))
        if (strongest := max(detected, key=lambda shift: abs(shift.z_score), default=None)) is None:
            return []
        day_count, shifts = strongest.day_count, []
        for measure in measures:
            series = self.series[measure.id]
            if shift := evaluate_window(measure, series, day_count, RELATED_Z_THRESHOLD):
                shifts.append(shift)
        reported = {shift.measure for shift in shifts}
        for measure in measures:
            if measure in reported or measure.groups & strongest.measure.groups:
                del self.series[measure.id][:-day_count]
        return sorted(shifts, key=lambda shift: -abs(shift.z_score))
