"""Learns a sensor's check-in interval and its usual silences from its last week of reports."""

from dataclasses import dataclass, field
from operator import itemgetter
from statistics import median_low

from prompting.formatting import DAY, HOUR

MIN_SILENCE = 50.0
"""A repeat that comes sooner is more likely part of one report than a check-in."""
MAX_DAYS = 8
OUTLIER_FACTOR = 1.5
"""A silence of this multiple of the usual maximum was an outage, and is not learned from."""
MIN_CHECK_INS, MAX_JITTER_RATIO = 3, 1.25
"""A timer is detected from this many consecutive repeats, whose intervals are within this ratio."""
MAX_DAILY_SILENCE = 36 * HOUR
_get_seconds = itemgetter(1)


@dataclass(slots=True)
class SilenceHistory:
    """The silences of one sensor while it was inactive."""

    daily_maxima: list[tuple[int, float, bool]] = field(default_factory=list)
    """The day number, its longest silence, and whether a check-in ended that silence."""
    recent_intervals: list[float] = field(default_factory=list)
    """The silences before its latest consecutive repeats, until a timer is detected."""
    has_timer: bool = False
    interval: float | None = None
    """The longest time between check-ins, if it is known to send them."""

    @property
    def reports_daily(self) -> bool:
        """Whether it reports so regularly that several days of silence indicate a fault."""
        return len(self.daily_maxima) >= MAX_DAYS - 1 and (
            self.max_silence < MAX_DAILY_SILENCE
            or self._get_baseline_maximum()[0] < MAX_DAILY_SILENCE
        )

    @property
    def max_silence(self) -> float:
        """The longest recent silence, including outliers."""
        return max(map(_get_seconds, self.daily_maxima), default=0.0)

    def add_silence(self, time: float, seconds: float, is_repeat: bool) -> bool:
        """Record a silence that ended at `time`. Return whether the estimates changed."""
        if seconds < MIN_SILENCE:
            return False
        day, maxima = int(time // DAY), self.daily_maxima
        is_timer_new = not self.has_timer and self._detect_timer(seconds, is_repeat)
        is_new_day = not maxima or maxima[-1][0] != day
        if not (is_new_day or is_timer_new or seconds > maxima[-1][1]):
            return False
        previous_estimates = (self.interval, self.reports_daily, self.max_silence)
        if is_new_day:
            maxima.append((day, seconds, is_repeat))
            del maxima[:-MAX_DAYS]
        elif seconds > maxima[-1][1]:
            maxima[-1] = (day, seconds, is_repeat)
        if self.has_timer or self.interval:
            self._update_interval()
        return previous_estimates != (self.interval, self.reports_daily, self.max_silence)

    def _detect_timer(self, seconds: float, is_repeat: bool) -> bool:
        intervals = [*self.recent_intervals, seconds][-MIN_CHECK_INS:] if is_repeat else []
        self.recent_intervals = intervals
        if len(intervals) == MIN_CHECK_INS:
            self.has_timer = max(intervals) <= MAX_JITTER_RATIO * min(intervals)
        return self.has_timer

    def _update_interval(self) -> None:
        if self.interval:
            limit = OUTLIER_FACTOR * self.interval
            inliers = [seconds for _, seconds, _ in self.daily_maxima if seconds <= limit]
            if len(self.daily_maxima) - len(inliers) < MAX_DAYS / 2:  # else the timer has changed
                self.interval = max(inliers, default=self.interval)
                return
        # A timer ends the longest silences of a sensor that checks in; otherwise a person does.
        seconds, is_repeat = self._get_baseline_maximum()
        self.interval = seconds if is_repeat and self.has_timer else None

    def _get_baseline_maximum(self) -> tuple[float, bool]:
        maxima = [(seconds, is_repeat) for _, seconds, is_repeat in self.daily_maxima]
        limit = OUTLIER_FACTOR * median_low(seconds for seconds, _ in maxima)
        return max(maximum for maximum in maxima if maximum[0] <= limit)
