"""Broker fixtures for every test, and the markers that select subsets such as `-m quick`."""

import pytest
from hypothesis.internal.conjecture import providers

from tests.brokers import MOSQUITTO_PATH, RecordingClient, start_amqtt, start_mosquitto
from tests.markers import get_marker_names

# Hypothesis also draws constants from the project's imported modules. Those depend on which tests
# a worker has run, so a seeded test would not be reproducible. There is no setting for this.
providers.is_local_module_file = lambda path: False


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects
def pytest_collection_modifyitems(items):
    for item in items:
        for name in get_marker_names(item):
            item.add_marker(name)


@pytest.fixture
def amqtt():
    with start_amqtt() as process:
        yield process


@pytest.fixture
def mosquitto(tmp_path_factory):
    if not MOSQUITTO_PATH:
        pytest.skip("Mosquitto is not installed")
    with start_mosquitto(tmp_path_factory.mktemp("mosquitto")) as process:
        yield process


@pytest.fixture(params=["amqtt", "mosquitto"])
def each_broker(request):
    """Run the test once with each broker implementation."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def broker(request):
    """Mosquitto if it is installed, and otherwise amqtt."""
    return request.getfixturevalue("mosquitto" if MOSQUITTO_PATH else "amqtt")


@pytest.fixture
def listener(broker):
    """A client of `broker` that is subscribed to `prompting/#`."""
    with RecordingClient(broker) as client:
        yield client
