import numpy as np

from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import SensorTraces


def test_traces_do_not_depend_on_read_frequency(home):
    layout = FeatureLayout.from_home(home)
    read_every_tick, read_once = SensorTraces(layout), SensorTraces(layout)
    rng = np.random.default_rng(0)
    for tick in range(0, 600, 5):
        read_every_tick.get_vector(tick)
        if rng.random() < 0.3:
            event = (tick + 2.0, int(rng.integers(len(layout.sensors))), bool(rng.integers(2)))
            read_every_tick.handle_event(*event)
            read_once.handle_event(*event)
    expected = read_once.get_vector(600)
    assert expected.max() > 0.5
    np.testing.assert_allclose(read_every_tick.get_vector(600), expected, atol=1e-3)
