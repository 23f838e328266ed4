"""Samples of the sensor traces while somebody is active: the input for learned starts."""

import math

from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import COARSE_BANDS, FeatureVector, SensorTraces
from prompting.formatting import MINUTE

SAMPLE_INTERVAL = 30.0
"""Samples fall on multiples of it, and each stands for this many seconds."""
MAX_HOLD_SECONDS = 30 * MINUTE
"""A sensor that stays on causes samples for at most this long, since it may be stuck."""
_KINDS_WITHOUT_HOLD = ("door", "item")


class TraceSampler:
    """Schedules a sample after each interval in which a sensor turned on or was held on.

    Training and the engine both drive it, so their vectors are identical.
    """

    def __init__(self, layout: FeatureLayout) -> None:
        self._layout, self._traces = layout, SensorTraces(layout)
        self._held_until: dict[str, float] = {}
        self.due = math.inf
        """The time of the next sample."""

    def handle_change(self, time: float, sensor: str, active: bool) -> None:
        """Record that `sensor`, which must be in the layout, changed state at `time`."""
        sensor_index = self._layout.sensor_indices[sensor]
        self._traces.handle_event(time, sensor_index, active)
        if not active:
            self._held_until.pop(sensor, None)
            return
        self.due = (time // SAMPLE_INTERVAL + 1) * SAMPLE_INTERVAL
        if self._layout.sensor_kinds[sensor_index] not in _KINDS_WITHOUT_HOLD:
            self._held_until[sensor] = time + MAX_HOLD_SECONDS

    def take_sample(self) -> FeatureVector:
        """Return the vector at `due`, from the changes before it, and schedule the next sample."""
        time = self.due
        is_held = any(until > time for until in self._held_until.values())
        self.due = time + SAMPLE_INTERVAL if is_held else math.inf
        bands = self._traces.get_vector(time).reshape(-1, len(self._layout.sensors))
        return bands[COARSE_BANDS].ravel()


def get_sample_width(layout: FeatureLayout) -> int:
    """Return the length of the vectors that `TraceSampler.take_sample` returns."""
    return len(COARSE_BANDS) * len(layout.sensors)
