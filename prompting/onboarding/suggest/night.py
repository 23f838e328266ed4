"""Fit the hours and the timeout of `watch.up_at_night` to the resident's own nights."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from prompting.engine.rules.watch_night import MAX_PAUSE
from prompting.formatting import HOUR, MINUTE, _, format_hours_and_minutes
from prompting.onboarding.suggest.history import (
    History,
    InferredSetting,
    format_window,
    format_yaml_duration,
)

MIN_NIGHT_COUNT = 4
# Times of day are in seconds from midnight.
EARLIEST_START, LATEST_START = 0.0, 1.5 * HOUR
EARLIEST_END, LATEST_END = 4 * HOUR, 5 * HOUR
MARGIN = 45 * MINUTE
"""The window keeps this far from the latest evening and the earliest morning."""
MIN_EPISODE = 15 * MINUTE
MIN_TIMEOUT, MAX_TIMEOUT = 30 * MINUTE, 90 * MINUTE


class NightFinder:
    """Measures the episodes of movement outside the bedroom once, for any subset of days."""

    def __init__(self, history: History, times: NDArray[np.float64]) -> None:
        """`times` are the resident's own movements outside the bedroom."""
        starts = times[np.diff(times, prepend=-np.inf) > MAX_PAUSE].tolist()
        ends = times[np.diff(times, append=np.inf) > MAX_PAUSE].tolist()
        self._episodes: list[tuple[date, float, float]] = []
        for start, end in zip(starts, ends, strict=True):
            if end - start >= MIN_EPISODE:
                day = history.get_date(start + 12 * HOUR if end - start < 12 * HOUR else end)
                self._episodes.append(
                    (day, history.get_time_of_day(start, day), history.get_time_of_day(end, day))
                )

    def find_rules(self, days: Sequence[date]) -> Iterator[InferredSetting]:
        """Yield the rule, unless `days` are too few, or being up for long is usual in them."""
        episodes = [(start, end) for day, start, end in self._episodes if day in days]
        evenings = [end + MARGIN for start, end in episodes if start < LATEST_START - HOUR]
        mornings = [start - MARGIN for start, end in episodes if end > EARLIEST_END]
        opens = min(max([EARLIEST_START, *evenings]), LATEST_START)
        closes = max(min([LATEST_END, *mornings]), EARLIEST_END)
        longest = max([0.0, *(min(end, closes) - max(start, opens) for start, end in episodes)])
        timeout = max(MIN_TIMEOUT, 1.25 * longest + MAX_PAUSE)
        if len(days) >= MIN_NIGHT_COUNT and timeout <= MAX_TIMEOUT:
            duration = format_hours_and_minutes(max(longest, MIN_EPISODE))
            yield InferredSetting(
                ("watch", "up_at_night"),
                {"between": format_window(opens, closes), "after": format_yaml_duration(timeout)},
                _(
                    "never up for more than {duration} in these hours, in {count} nights",
                    duration=duration,
                    count=len(days),
                ),
            )
