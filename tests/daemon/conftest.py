import time
from types import SimpleNamespace

import pytest


@pytest.fixture
def system_time(monkeypatch):
    """Add `offset` seconds to `time.time`. Change it only while no daemon runs, or it is a jump."""
    clock, get_real_time = SimpleNamespace(offset=0.0), time.time
    monkeypatch.setattr(time, "time", lambda: get_real_time() + clock.offset)
    return clock
