"""The times in which movement could not be observed."""

from dataclasses import dataclass, field

from prompting.engine.timestamps import UNSET_TIMESTAMP, Timestamp

MAX_INTERVALS = 50


@dataclass(slots=True)
class BlindInterval:
    """A time with no connection, or with every motion sensor faulty. It may not have ended."""

    start: Timestamp
    end: Timestamp | None = None


@dataclass(slots=True)
class Coverage:
    """The latest blind intervals, oldest first."""

    intervals: list[BlindInterval] = field(default_factory=list)

    @property
    def blind_since(self) -> float | None:
        """The start of the interval that has not ended, if there is one."""
        is_blind = self.intervals and self.intervals[-1].end is None
        return self.intervals[-1].start if is_blind else None

    @property
    def restored_at(self) -> float:
        """The end of the latest interval that has ended."""
        ends = (interval.end for interval in reversed(self.intervals) if interval.end is not None)
        return next(ends, UNSET_TIMESTAMP)

    def start_interval(self, start: float) -> None:
        """Open an interval at `start`, unless one is open."""
        if self.blind_since is None:
            self.intervals = [*self.intervals[1 - MAX_INTERVALS :], BlindInterval(start)]

    def end_interval(self, now: float) -> None:
        """Close the open interval, if there is one."""
        if self.blind_since is not None:
            self.intervals[-1].end = now

    def discard_interval(self) -> None:
        """Remove the latest interval, all of whose events have been delivered late."""
        del self.intervals[-1:]

    def measure_blind_time(self, since: float, now: float) -> float:
        """Return the seconds from `since` to `now` that could not be observed."""
        seconds = 0.0
        for interval in reversed(self.intervals):
            end = now if interval.end is None else min(now, interval.end)
            if end <= since:
                break
            seconds += max(0.0, end - max(interval.start, since))
        return seconds
