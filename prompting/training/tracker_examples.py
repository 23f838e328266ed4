"""The recognition network's training examples: sensor traces at sampled ticks, with states."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import tzinfo
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import TICK, SensorTraces, get_next_tick, get_trace_width
from prompting.formatting import DAY, HOUR
from prompting.training.history import SensorHistory, compute_true_states

MAX_EXAMPLES, MAX_CELLS = 380_000, 220_000_000
"""Limits on the rows and cells of the example matrix. Ticks are subsampled to meet them."""
SHUFFLE_COUNT = 4
"""How many random activity orders of each study log are sampled."""
ABRUPT_START_PROBABILITY = 0.2
"""The probability that an attempt loses its lead-in, which in a study predicts the activity."""
LOST_OFF_PROBABILITY = 0.5
"""The probability that a motion sensor stays on across a cut, as when an "off" event is lost."""
BALANCING_EXPONENT = 0.3
"""An activity's sampling rate is proportional to its tick count to the power of minus this."""
QUANTIZATION_SCALE = 50


class TrackerExamples(NamedTuple):
    """One row for each sampled tick."""

    traces: NDArray[np.uint8]
    """Multiplied by `QUANTIZATION_SCALE` and rounded, which takes a quarter of the memory."""
    states: NDArray[np.intp]


class TimeShifts(NamedTuple):
    """The original start of each segment of a shuffled history, and its offset in seconds."""

    starts: NDArray[np.float64]
    offsets: NDArray[np.float64]

    def shift_times(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map `times` of the original history to those of the shuffled one."""
        return times + self.offsets[self.starts.searchsorted(times, "right") - 1]


def is_round_the_clock(histories: Sequence[SensorHistory]) -> bool:
    """Return whether `histories` are of everyday life, as opposed to a study's short sessions."""
    days = {time // DAY for history in histories for time in history.times}
    hours = {time // HOUR for history in histories for time in history.times}
    return len(days) >= 3 and len(hours) >= 12 * len(days)


def compute_sampling_rates(
    histories: Sequence[SensorHistory], layout: FeatureLayout, uses_time_of_day: bool
) -> NDArray[np.float64]:
    """Return the expected number of examples per tick, for each tracker state."""
    tick_counts = np.ones(len(layout.steps) + 1)
    for history in histories:
        states = compute_true_states(history.attempts, layout, _list_ticks(history))
        tick_counts += np.bincount(layout.activity_by_state[states], minlength=len(tick_counts))
    example_count = min(MAX_EXAMPLES, MAX_CELLS // get_trace_width(layout, uses_time_of_day))
    rates = tick_counts**-BALANCING_EXPONENT
    rates *= example_count / (rates @ tick_counts)
    max_rate = 1 if uses_time_of_day else SHUFFLE_COUNT
    return np.minimum(rates, max_rate)[layout.activity_by_state]


def build_examples(
    history: SensorHistory,
    layout: FeatureLayout,
    zone: tzinfo | None,
    sampling_rates: NDArray[np.float64],
    seed: int,
) -> TrackerExamples:
    """Sample ticks of `history` at `sampling_rates`. `zone` is None for a study's logs.

    A study's activities have a fixed order, unlike a home's. They are shuffled, so that the network
    cannot predict an activity from the one before it.
    """
    rng = np.random.default_rng(seed)
    ticks = _list_ticks(history)
    states = compute_true_states(history.attempts, layout, ticks)
    pass_count = 1 if zone else SHUFFLE_COUNT
    vectors, labels = [], []
    for _ in range(pass_count):
        sampled = np.flatnonzero(rng.random(len(ticks)) < sampling_rates[states] / pass_count)
        source, sampled_ticks = history, ticks[sampled]
        if not zone:
            source, time_shifts = shuffle_attempts(history, layout, rng)
            sampled_ticks = time_shifts.shift_times(sampled_ticks)
        order = sampled_ticks.argsort(kind="stable")
        sampled_ticks = sampled_ticks[order]
        traces = SensorTraces(layout, zone)
        changes = source.iter_changes(0, len(source.times))
        change_counts = np.diff(np.searchsorted(source.times, sampled_ticks), prepend=0)
        for tick, change_count in zip(sampled_ticks.tolist(), change_counts.tolist(), strict=True):
            for time, sensor_index, active in islice(changes, change_count):
                traces.handle_event(time, sensor_index, active)
            vectors.append(traces.get_vector(tick))
        labels.append(states[sampled[order]])
    matrix = np.array(vectors, np.float32).reshape(-1, get_trace_width(layout, zone is not None))
    matrix *= QUANTIZATION_SCALE
    quantized = matrix.round(out=matrix).clip(max=255, out=matrix).astype(np.uint8)
    return TrackerExamples(quantized, np.concatenate(labels))


def shuffle_attempts(
    history: SensorHistory, layout: FeatureLayout, rng: np.random.Generator
) -> tuple[SensorHistory, TimeShifts]:
    """Cut `history` between attempts, and concatenate the segments in a random order."""
    segments = list(pairwise(_choose_cut_times(history, rng)))
    starts = np.array([start for start, _ in segments])
    offsets = np.zeros(len(segments))
    shuffled = SensorHistory(history.person, history.start, history.end)
    active_sensors: set[int] = set()
    next_start = segments[0][0]
    for segment_index in rng.permutation(len(segments)):
        start, end = segments[segment_index]
        offsets[segment_index] = offset = float(next_start - start)
        off_changes = [
            (start, sensor_index, False)
            for sensor_index in active_sensors
            if layout.is_motion_sensor[sensor_index] and rng.random() >= LOST_OFF_PROBABILITY
        ]
        segment_changes = history.iter_changes(
            bisect_left(history.times, start), bisect_left(history.times, end)
        )
        for time, sensor_index, active in chain(off_changes, segment_changes):
            if active != (sensor_index in active_sensors):
                active_sensors ^= {sensor_index}
                shuffled.times.append(time + offset)
                shuffled.sensors.append(sensor_index)
                shuffled.active.append(active)
        next_start += end - start
    return shuffled, TimeShifts(starts, offsets)


def _choose_cut_times(history: SensorHistory, rng: np.random.Generator) -> list[float]:
    """Return the ticks that bound `history`, and a random tick in each gap between attempts."""
    cut_times = {get_next_tick(history.start) - TICK, get_next_tick(history.end)}
    intervals = [(attempt.start, attempt.end) for attempt in history.attempts]
    gap_start = history.start
    for start, end in [*intervals, (history.end, history.end)]:
        if start >= gap_start:
            is_abrupt = rng.random() < ABRUPT_START_PROBABILITY
            cut_time = start if is_abrupt else rng.uniform(min(gap_start + TICK, start), start)
            cut_times.add(cut_time // TICK * TICK)
        gap_start = max(gap_start, end)
    return sorted(cut_times)


def _list_ticks(history: SensorHistory) -> NDArray[np.float64]:
    """Return the ticks of `history`: at least one, however short it is."""
    first_tick = get_next_tick(history.start)
    return np.arange(first_tick, max(history.end, first_tick + 1), TICK)
