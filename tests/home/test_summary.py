"""The summary and warnings that `prompting check` prints for a valid home."""

import pytest

from prompting.home import parse_home
from prompting.home.summary import format_summary
from tests.engine.driver import build_home

SHARED_START_SENSOR_HOME = """
sensors: {kitchen: {kind: motion}}
activities:
  breakfast: {start: {window: 07:00-08:00}, steps: [{id: in, evidence: kitchen}]}
  other: {start: {window: WINDOW}, steps: [{id: in, evidence: kitchen}]}
"""


@pytest.mark.parametrize(
    ("window", "expects_warning"), [("10:00-11:00", True), ("17:00-18:00", False)]
)
def test_shared_start_sensor_warns_only_if_windows_overlap(window, expects_warning):
    assert (
        "start alike"
        in format_summary(build_home(SHARED_START_SENSOR_HOME.replace("WINDOW", window)))
    ) == expects_warning


@pytest.mark.parametrize(("kind", "expects_warning"), [("motion", True), ("door", False)])
def test_motion_sensor_as_pill_box_warns(kind, expects_warning):
    text = f"sensors: {{box: {{kind: {kind}}}}}\nmedicine: {{m: {{sensor: box, window: 8am-9am}}}}"
    assert ("stands in for a pill box" in format_summary(build_home(text))) == expects_warning


def test_reminder_without_steps_needs_no_model():
    text = "activities: {bins: {start: {window: 18:00-18:01}, wording: Bins out., alert: false}}"
    assert "reminders: 1; activities that need a model: 0" in format_summary(build_home(text))


def test_entity_domain_is_omitted_from_sensor_name():
    assert '"kitchen hob" for' in format_summary(
        build_home("sensors: {sensor.kitchen_hob: {kind: burner}}")
    )


@pytest.mark.parametrize(
    "section",
    [
        "routines: {a: {sensors: box, window: 08:00-10:00, wording: Take your tablets now}}",
        "routines: {pills: {sensors: box, window: 08:00-10:00}}",
        "activities: {a: {start: {window: 08:00-09:00}, wording: Nimm deine Tabletten}}",
        "activities: {a: {steps: [{id: b, evidence: box, wording: {instruction: Two pills}}]}}",
        "watch: {no_movement: {wording: Time for your medicine}}",
        "phrases: {meal: Eat with your pills}",
    ],
)
def test_wording_about_medicine_warns(section):
    header = "name: a\nzone: UTC\nsensors: {box: {kind: door}, hall: {kind: motion}}\n"
    text = format_summary(parse_home(header + section))
    assert text.count("will not be said as typed") == 1
    assert "add a dose" in text
    dose = "medicine: {pills: {sensor: box, window: 08:00-10:00}}"
    assert "as typed" not in format_summary(parse_home(header + dose))
