"""Divide logs into days, each with its trace samples and the time of one daily activity."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from prompting.engine.decisions import Presence, ResidentState
from prompting.engine.engine import Engine
from prompting.engine.need import NullTracker
from prompting.engine.play import play
from prompting.engine.rules.routine import DELAY_AFTER_RISING, PROMPT_DELAY
from prompting.engine.timestamps import Span
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import FeatureVector
from prompting.features.trace_samples import SAMPLE_INTERVAL, TraceSampler, get_sample_width
from prompting.formatting import DAY, MINUTE
from prompting.home import Home
from prompting.training.folds import split_into_segments

MAX_BOUT_GAP = 30 * MINUTE
"""Intervals of one activity that are closer together than this form one bout."""
MIN_BOUT_FRACTION = 0.2
"""A bout under this fraction of the day's longest, such as a stray label, is not the start."""
_EVIDENCE_KINDS = ("motion", "door", "item", "water", "burner", "power", "vibration", "button")
"""Daylight switches light sensors, so they would encode the season."""


def create_layout(home: Home) -> FeatureLayout:
    """Return the layout of the sensors of `home` that show what a person does."""
    sensors = {
        id: sensor
        for id, sensor in home.sensors.items()
        if sensor.kind in _EVIDENCE_KINDS and not (sensor.is_alarm or sensor.is_sos)
    }
    if not sensors:
        raise PromptingError(
            f'home "{home.name}" has no sensor to learn a start from; '
            f"it needs one of these kinds: {', '.join(_EVIDENCE_KINDS)}"
        )
    kinds, rooms = zip(*((sensor.kind, sensor.room) for sensor in sensors.values()), strict=True)
    return FeatureLayout(list(sensors), list(kinds), list(rooms), {})


@dataclass(frozen=True)
class SampledLog:
    """A log with no clock jump, and what the engine derives from it."""

    log: Log
    sample_times: NDArray[np.float64]
    samples: NDArray[np.float32]
    activations: list[tuple[float, str]]
    rising_times: list[float]
    unpromptable_spans: list[Span]
    """When a prompt would wait, since the resident was out or asleep, or only just back or up."""
    intervals: Mapping[str, Sequence[Span]]
    """The annotated intervals of each activity, in ascending order."""

    @cached_property
    def event_times(self) -> NDArray[np.float64]:
        """The time of each event of `log`."""
        return np.array(self.log.times)


class _SampleRecorder(NullTracker):
    """Records the samples that a `LearnedStartRule` would take."""

    def __init__(self, layout: FeatureLayout) -> None:
        self._sensor_indices, self._sampler = layout.sensor_indices, TraceSampler(layout)
        self.times: list[float] = []
        self.samples: list[FeatureVector] = []
        self.activations: list[tuple[float, str]] = []

    @override
    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        if sensor in self._sensor_indices:
            self._sampler.handle_change(time, sensor, active)
            self.due = self._sampler.due
            if active:
                self.activations.append((time, sensor))

    @override
    def run_due_actions(self, now: float) -> None:
        self.times.append(now)
        self.samples.append(self._sampler.take_sample())
        self.due = self._sampler.due


def sample_logs(logs: Sequence[Log], home: Home, layout: FeatureLayout) -> list[SampledLog]:
    """Play `logs` through an engine, so that training gets exactly the input of the live rule."""
    if undated := [log.name for log in logs if not log.has_dates]:
        raise PromptingError(f"{undated[0]} has no dates, which `start: learned` needs")
    sampled_logs = []
    for _, log in split_into_segments(logs, by_person=True):
        recorder = _SampleRecorder(layout)
        changes = [d for d in play(Engine(home, tracker=recorder), log) if isinstance(d, Presence)]
        rising_times = sorted({change.got_up for change in changes if change.got_up})
        spans = [(time, time + DELAY_AFTER_RISING) for time in rising_times] + [
            (change.since, next_change.since + PROMPT_DELAY)
            for change, next_change in pairwise(changes)
            if change.state in (ResidentState.OUT, ResidentState.ASLEEP)
        ]
        intervals = defaultdict(list)
        for attempt in log.attempts():
            intervals[attempt.activity].append((attempt.start, attempt.end))
        samples = np.array(recorder.samples, np.float32).reshape(-1, get_sample_width(layout))
        times, activations = np.array(recorder.times), recorder.activations
        sampled_logs.append(
            SampledLog(
                log, times, samples, activations, rising_times, sorted(spans), dict(intervals)
            )
        )
    return sampled_logs


class Samples(NamedTuple):
    """A day's samples within some time span, and whether each falls in the activity."""

    times: NDArray[np.float64]
    vectors: NDArray[np.float32]
    labels: NDArray[np.bool_]

    def select_rows(self, mask: NDArray[np.bool_]) -> Samples:
        """Return the samples for which `mask` is true."""
        return Samples(self.times[mask], self.vectors[mask], self.labels[mask])


@dataclass(frozen=True)
class Day:
    """The 24 hours that are centred on the typical time of one activity.

    An offset is a number of wall-clock seconds after the midnight that begins `date`. It is
    negative or above 24 hours where the period spans midnight.
    """

    source: SampledLog
    date: date
    zone: tzinfo
    intervals: list[Span]
    start: float | None
    """The start of the day's first substantial bout of the activity, or None if it was skipped."""

    def get_timestamp(self, offset: float) -> float:
        """Return the timestamp of `offset`."""
        midnight = datetime.combine(self.date, datetime.min.time(), self.zone)
        return (midnight + timedelta(seconds=offset)).timestamp()

    def get_offset(self, timestamp: float) -> float:
        """Return the offset of `timestamp`."""
        local_time = datetime.fromtimestamp(timestamp, self.zone).replace(tzinfo=None)
        return (local_time - datetime.combine(self.date, datetime.min.time())).total_seconds()

    def find_promptable_time(self, time: float) -> float:
        """Return the last time up to `time` at which the resident could have been prompted."""
        for start, end in reversed(self.source.unpromptable_spans):
            if start < time <= end:
                time = start
        return time

    def select_samples(self, first_offset: float, last_offset: float) -> Samples:
        """Return the samples after `first_offset`, up to `last_offset`."""
        bounds = [self.get_timestamp(first_offset), self.get_timestamp(last_offset)]
        rows = slice(*self.source.sample_times.searchsorted(bounds, "right"))
        times = self.source.sample_times[rows]
        return Samples(times, self.source.samples[rows], label_samples(times, self.intervals))

    def list_activated_sensors(self) -> list[str]:
        """Return the sensor of each activation during the activity, and of the one before it."""
        activations = self.source.activations
        return [
            sensor
            for start, end in self.intervals
            for _, sensor in activations[
                max(bisect_left(activations, (start,)) - 1, 0) : bisect_left(
                    activations, (end + 1e-3,)
                )
            ]
        ]


def label_samples(times: NDArray[np.float64], intervals: Iterable[Span]) -> NDArray[np.bool_]:
    """Return whether the period that each of the ascending `times` ends overlaps `intervals`."""
    labels = np.zeros(len(times), bool)
    for start, end in intervals:
        labels[slice(*times.searchsorted([start, end + SAMPLE_INTERVAL], "right"))] = True
    return labels


def split_into_days(logs: Sequence[SampledLog], activity_id: str, zone: tzinfo) -> list[Day]:
    """Return the days with `activity_id`, and those without it whose typical time is logged."""
    all_intervals = [span for log in logs for span in log.intervals.get(activity_id, ())]
    if not all_intervals:
        return []
    typical_offset = _compute_typical_offset(all_intervals, zone)
    return [day for log in logs for day in _iter_days(log, activity_id, zone, typical_offset)]


def _compute_typical_offset(intervals: Sequence[Span], zone: tzinfo) -> float:
    """Return the circular mean time of day of `intervals`, weighted by their lengths."""
    local_times = [datetime.fromtimestamp(start, zone) for start, _ in intervals]
    angles = np.array([time.hour + time.minute / 60 for time in local_times]) * math.tau / 24
    lengths = np.diff(intervals).ravel()
    return float(np.angle(lengths @ np.exp(1j * angles)) / math.tau % 1 * DAY)


def _iter_days(
    log: SampledLog, activity_id: str, zone: tzinfo, typical_offset: float
) -> Iterator[Day]:
    def get_date(timestamp: float) -> date:
        local_time = datetime.fromtimestamp(timestamp, zone)
        return (local_time + timedelta(seconds=DAY / 2 - typical_offset)).date()

    intervals_by_date = defaultdict(list)
    for interval in log.intervals.get(activity_id, ()):
        intervals_by_date[get_date(interval[0])].append(interval)
    first_time, last_time = log.log.times[0], log.log.times[-1]
    # A date with no event at all is a gap in the recording.
    for day_date in sorted({*intervals_by_date, *map(get_date, log.sample_times[::10])}):
        intervals = intervals_by_date[day_date]
        day = Day(log, day_date, zone, intervals, _find_main_start(intervals))
        if intervals or first_time <= day.get_timestamp(typical_offset) <= last_time:
            yield day


def _find_main_start(intervals: Sequence[Span]) -> float | None:
    seconds_by_start: dict[float, float] = defaultdict(float)
    bout_start = bout_end = -math.inf
    for start, end in intervals:
        if start > bout_end + MAX_BOUT_GAP:
            bout_start = start
        bout_end = max(bout_end, end)
        seconds_by_start[bout_start] += end - start
    min_seconds = MIN_BOUT_FRACTION * max(seconds_by_start.values(), default=0.0)
    return next((start for start, total in seconds_by_start.items() if total >= min_seconds), None)
