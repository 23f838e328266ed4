"""Engine state that an earlier release stored is migrated without loss."""

import json
from pathlib import Path

import pytest

from prompting.home import load_home
from tests.engine.driver import Driver

FIXTURE_DIRECTORY = Path(__file__).parent


@pytest.fixture
def home():
    home = Driver(load_home(FIXTURE_DIRECTORY / "state-1.yaml"), "2026-06-01 08:20")
    home.engine.restore_state(json.loads((FIXTURE_DIRECTORY / "state-1.json").read_text()))
    return home.reload_state().wait_seconds(0)


def test_version_1_restores_doses_alerts_faults_and_attempt(home):
    status = home.status
    assert status.doses[0].opened == home.parse_time("07:50")
    assert [alert.kind for alert in status.alerts] == ["sensor", "hazard"]
    assert (status.step, status.sensors["hall"].fault) == ("boil", "unavailable")


def test_version_1_resumes_hazard_and_prompt_escalation(home):
    home.wait_until("08:28")
    assert [(prompt.step, prompt.level) for prompt in home.prompts] == [("boil", 2), ("boil", 3)]
    assert home.format_times(alert for alert in home.alert_messages if alert.kind == "hazard") == [
        "08:27:00"
    ]


def test_version_1_opening_counts_towards_double_dose(home):
    assert "already at 07:50" in home.pulse_sensors("box").alerts[-1].text
