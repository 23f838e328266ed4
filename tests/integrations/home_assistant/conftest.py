"""Fixtures for Home Assistant: the stand-in, the real one, or both as parameters."""

import pytest

from tests.integrations.home_assistant.mock_server import MockHomeAssistant
from tests.integrations.home_assistant.real_server import PYTHON, RealHomeAssistant


@pytest.fixture
def stand_in():
    with MockHomeAssistant() as server:
        yield server


@pytest.fixture
def real_hass(tmp_path_factory, request):
    if not PYTHON:
        pytest.skip("PROMPTING_TEST_HASS does not name a Python with Home Assistant")
    broker = request.getfixturevalue("broker")
    with RealHomeAssistant(tmp_path_factory.mktemp("hass"), broker) as server:
        yield server


@pytest.fixture(params=["stand_in", "real_hass"])
def hass(request):
    return request.getfixturevalue(request.param)
