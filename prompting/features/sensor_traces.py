"""Exponentially decaying traces of each sensor: the input for activity and step recognition."""

import math
from datetime import datetime, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from prompting.features.layout import FeatureLayout

type FeatureVector = NDArray[np.float32]

TICK = 5.0
"""Seconds between clock-driven updates. Ticks fall on multiples of it."""

# A band holds one trace per sensor. It follows one input, and has a time constant in seconds.
_ACTIVATION_INPUT, _STATE_INPUT, _LOCATION_INPUT, _FLOOR_INPUT = range(4)
_INPUT_COUNT = 4
_ACTIVATION_TIME_CONSTANTS = (6.0, 20.0, 60.0, 200.0)
_AVERAGE_TIME_CONSTANTS = (1e-3, 20.0, 200.0)
_BANDS = [
    *((_ACTIVATION_INPUT, seconds) for seconds in _ACTIVATION_TIME_CONSTANTS),
    *((_STATE_INPUT, seconds) for seconds in _AVERAGE_TIME_CONSTANTS),
    *((_LOCATION_INPUT, seconds) for seconds in _AVERAGE_TIME_CONSTANTS),
]
COARSE_BANDS = [
    _BANDS.index(band)
    for band in (
        (_ACTIVATION_INPUT, 20.0),
        (_ACTIVATION_INPUT, 200.0),
        (_STATE_INPUT, 20.0),
        (_LOCATION_INPUT, 200.0),
    )
]
"""The indices of the bands that suffice to recognise a whole activity, as opposed to its steps."""
_BAND_INPUTS = np.array([band_input for band_input, _ in _BANDS])
_TIME_CONSTANTS = np.array([seconds for _, seconds in _BANDS])
_FLOOR = 1e-12  # traces that decay into subnormal numbers are slow to multiply

CONVERGENCE_SECONDS = 6 * max(_ACTIVATION_TIME_CONSTANTS)
"""After this long with no event, the traces are practically constant."""

_HOURS = np.arange(24)
_TIME_OF_DAY_FEATURES = np.exp(4 * np.cos((np.arange(96)[:, None] / 4 - _HOURS) * np.pi / 12) - 4)
"""For each quarter of an hour, its circular closeness to each full hour."""


def get_next_tick(time: float) -> float:
    """Return the first tick after `time`."""
    return (math.floor(time / TICK) + 1) * TICK


def get_trace_width(layout: FeatureLayout, uses_time_of_day: bool) -> int:
    """Return the length of the vectors that `SensorTraces.get_vector` returns."""
    return len(_BANDS) * len(layout.sensors) + (len(_HOURS) if uses_time_of_day else 0)


@lru_cache(maxsize=256)
def _compute_decay(tick_count: float, sensor_count: int) -> tuple[FeatureVector, FeatureVector]:
    """Return each trace's decay factor over `tick_count` ticks, and each band's input weights."""
    decay = np.exp(-tick_count * TICK / _TIME_CONSTANTS)
    gain = np.sqrt(10 / _TIME_CONSTANTS)  # gives the activation bands a similar magnitude
    input_weights = np.zeros((len(_BANDS), _INPUT_COUNT), np.float32)
    input_weights[np.arange(len(_BANDS)), _BAND_INPUTS] = np.where(
        _BAND_INPUTS == _ACTIVATION_INPUT, gain * decay, 1 - decay
    )
    input_weights[:, _FLOOR_INPUT] = 1 - decay
    # A full matrix multiplies faster than a broadcast column.
    return decay[:, None].astype(np.float32).repeat(sensor_count, axis=1), input_weights


class SensorTraces:
    """The traces of all sensors. Events are buffered, and reach the traces at the next tick.

    With a `zone`, vectors also encode the time of day.
    """

    def __init__(self, layout: FeatureLayout, zone: tzinfo | None = None) -> None:
        self._is_motion_sensor = layout.is_motion_sensor
        self._zone = zone
        self._inputs = np.zeros((_INPUT_COUNT, len(layout.sensors)), np.float32)
        self._inputs[_FLOOR_INPUT] = _FLOOR
        self._activation_counts = self._inputs[_ACTIVATION_INPUT]
        self._is_location = self._inputs[_LOCATION_INPUT]
        self.sensor_states = self._inputs[_STATE_INPUT]
        """For each sensor, 1 if it is active and 0 if not."""
        self._traces = np.full((len(_BANDS), len(layout.sensors)), _FLOOR, np.float32)
        self._location = 0
        self._tick_index: float | None = None

    def handle_event(self, time: float, sensor_index: int, active: bool) -> None:
        """Record that a sensor changed state at `time`."""
        if time // TICK != self._tick_index:
            self._advance_to(time // TICK)
        self.sensor_states[sensor_index] = active
        if active:
            self._activation_counts[sensor_index] += 1
            if self._is_motion_sensor[sensor_index]:
                self._is_location[self._location] = 0
                self._is_location[sensor_index] = 1
                self._location = sensor_index

    def get_vector(self, tick: float) -> FeatureVector:
        """Return the recognition network's input, from the events before `tick`."""
        if tick // TICK != self._tick_index:
            self._advance_to(tick // TICK)
        vector: FeatureVector = np.sqrt(self._traces).ravel()
        if self._zone is None:
            return vector
        local_time = datetime.fromtimestamp(tick, self._zone)
        quarter_index = local_time.hour * 4 + local_time.minute // 15
        return np.concatenate([vector, _TIME_OF_DAY_FEATURES[quarter_index]], dtype=np.float32)

    def _advance_to(self, tick_index: float) -> None:
        if self._tick_index is not None:
            tick_count = tick_index - self._tick_index
            decay, input_weights = _compute_decay(tick_count, len(self.sensor_states))
            self._traces *= decay
            self._traces += input_weights.dot(self._inputs)
            self._activation_counts.fill(0)
        self._tick_index = tick_index
