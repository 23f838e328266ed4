"""Assigns each opening of a medicine box to the dose windows that it may belong to."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

from prompting.engine.timestamps import CalendarTime, Span
from prompting.formatting import DAY, MINUTE
from prompting.home import Dose

MAX_WINDOW_DISTANCE = 30 * MINUTE
"""An opening this close to one window, and to no other, belongs to that window."""


class DoseWindow(NamedTuple):
    """One day's occurrence of the dose `dose_id`."""

    dose_id: str
    start: CalendarTime
    end: CalendarTime

    def measure_distance(self, earliest: float, latest: float) -> float:
        """Return the seconds to the span from `earliest` to `latest`; 0 if they overlap."""
        return max(self.start - latest, earliest - self.end, 0.0)


@dataclass(slots=True)
class Opening:
    """One use of the box, at some time from `earliest` to `latest`."""

    earliest: CalendarTime
    latest: CalendarTime
    is_observed: bool
    """False if it is only inferred from a restated or repeated reading."""
    windows: list[DoseWindow]
    """The windows that it may belong to."""

    def completes_window(self, window: DoseWindow) -> bool:
        """Return whether it was observed, and can belong only to `window`."""
        return self.is_observed and self.windows == [window]


class DoseSchedule:
    """The windows of the doses that share a box."""

    def __init__(self, doses: Mapping[str, Dose], zone: tzinfo) -> None:
        self._doses, self._zone = doses, zone

    def get_next_window(self, dose_id: str, now: float) -> DoseWindow:
        """Return the window of `dose_id` that contains `now`, or else the following one."""
        dose = self._doses[dose_id]
        return DoseWindow(dose_id, *dose.get_next_occurrence(now, self._zone))

    def get_valid_span(self, window: DoseWindow) -> Span:
        """Return the span in which an opening can count for `window`."""
        dose = self._doses[window.dose_id]
        return window.start - dose.early, window.end + dose.late

    def list_windows(self, dose_id: str, start: float, end: float) -> list[DoseWindow]:
        """Return the windows of `dose_id` that overlap the span from `start` to `end`."""
        windows = []
        while (window := self.get_next_window(dose_id, start)).start <= end:
            windows.append(window)
            start = window.end
        return windows

    def list_valid_windows(self, earliest: float, latest: float) -> list[DoseWindow]:
        """Return the windows whose valid span overlaps `earliest` to `latest`, in time order."""
        earliest = max(earliest, latest - DAY)
        windows = [
            window
            for dose_id, dose in self._doses.items()
            for window in self.list_windows(dose_id, earliest - dose.late, latest + dose.early)
        ]
        return sorted(windows, key=lambda window: window.start)

    def match_windows(
        self, earliest: float, latest: float, previous_openings: list[Opening]
    ) -> list[DoseWindow]:
        """Return the window of an unambiguous opening, or else all that it may belong to."""
        windows = self.list_valid_windows(earliest, latest)
        distances = {window: window.measure_distance(earliest, latest) for window in windows}
        max_distance = 0.0 if 0.0 in distances.values() else MAX_WINDOW_DISTANCE
        nearby = [window for window in windows if distances[window] <= max_distance]
        if len(nearby) != 1:
            return windows
        nearest = nearby[0]

        def is_complete(window: DoseWindow) -> bool:
            return any(opening.completes_window(window) for opening in previous_openings)

        # It may make up for a missed dose or, if `nearest` is complete, be the next dose early.
        missed = [w for w in windows if w.start < nearest.start and not is_complete(w)]
        following = [w for w in windows if w.start > nearest.start and is_complete(nearest)]
        return [*missed, nearest, *following]
