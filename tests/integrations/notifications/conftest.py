import io
import logging

import pytest

from prompting.integrations.notifications import channel, heartbeat, sender, workers
from tests.integrations.notifications.servers import NTFY, Ntfy, RecordingServer
from tests.integrations.notifications.support import SenderLoop


@pytest.fixture(autouse=True)
def short_intervals(monkeypatch):
    monkeypatch.setattr(channel, "MIN_RETRY_DELAY", 0.02)
    monkeypatch.setattr(channel, "MAX_RETRY_DELAY", 0.2)
    monkeypatch.setattr(sender, "MIN_POLL_INTERVAL", 0.05)
    monkeypatch.setattr(workers, "POLL_REFILL_INTERVAL", 0.05)
    monkeypatch.setattr(heartbeat, "MIN_NTFY_INTERVAL", 0.05)
    monkeypatch.setattr(heartbeat, "RETRY_DELAY", 0.05)


@pytest.fixture
def senders(tmp_path):
    with SenderLoop(tmp_path) as sender_loop:
        yield sender_loop


@pytest.fixture
def server():
    with RecordingServer() as recorder:
        yield recorder


@pytest.fixture
def other_server():
    with RecordingServer() as recorder:
        yield recorder


@pytest.fixture
def start_ntfy(tmp_path):
    if not NTFY:
        pytest.skip("ntfy is not installed")
    return lambda **settings: Ntfy(tmp_path, **settings)


@pytest.fixture
def ntfy(start_ntfy):
    with start_ntfy() as ntfy_server:
        yield ntfy_server


@pytest.fixture
def log(caplog):
    """The root logger's output at debug level. `caplog` also captures non-propagating loggers."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)
