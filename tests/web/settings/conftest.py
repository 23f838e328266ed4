import pytest

from tests.integrations.home_assistant.conftest import hass, real_hass, stand_in  # noqa: F401


@pytest.fixture
def home_directory(tmp_path):
    """An empty directory for home files."""
    (tmp_path / "homes").mkdir()
    return tmp_path / "homes"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"
