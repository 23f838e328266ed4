import pytest

from prompting.engine.decisions import Alert, Prompt
from prompting.engine.engine import Engine
from prompting.home import parse_home
from prompting.home.yaml_editor import edit_home
from prompting.logs import read_logs
from prompting.onboarding.log_draft import render_home_from_logs
from tests.logs.support import IRREGULAR_LOG


@pytest.fixture
def parse_log(tmp_path):
    def parse_log(text):
        (tmp_path / "log").write_text(text)
        return read_logs(tmp_path)

    return parse_log


def test_sensor_named_after_room_is_drafted_as_motion(parse_log):
    names = ["Bedroom", "LivingRoom", "KitchenKettle"]
    logs = parse_log("".join(f"2012-07-20,10:38:54,{name},ON\n" for name in names)).logs
    sensors = parse_home(render_home_from_logs(logs, "flat")).sensors
    assert [sensors[name].kind for name in names] == ["motion", "motion", "other"]


def test_draft_flags_risks_and_skips_non_sensors(parse_log):
    home = parse_home(
        render_home_from_logs(parse_log(IRREGULAR_LOG.replace("cook", "lunch")).logs, "flat")
    )
    kinds = {name: sensor.kind for name, sensor in home.sensors.items()}
    assert kinds == {"=cmd()": "other", "D010": "door", "M001": "motion", "Stove_1": "burner"}
    lunch, pills = home.activities.values()
    assert [(step.id, step.hazard) for step in lunch.steps] == [("3", False), ("10", True)]
    assert (lunch.prompt, pills.prompt, pills.medicine) == (True, False, True)


def test_sensor_type_in_log_sets_kind(parse_log):
    logs = parse_log("2026-03-03 07:10:00  2026-03-03 07:10:40  Fridge  Magnetic  Kitchen\n")
    fridge = parse_home(render_home_from_logs(logs, "flat")).sensors["Fridge"]
    assert (fridge.kind, fridge.room) == ("door", "Kitchen")


def test_missed_start_of_drafted_cooking_activity_is_no_hazard(parse_log):
    events = ["17:00:00 M001 ON Cook_Dinner begin", "17:20:00 M001 OFF Cook_Dinner end"]
    logs = parse_log("".join(f"2026-03-03 {event}\n" for event in events)).logs
    start = {("activities", "Cook_Dinner", "start", "window"): "18:00-19:00", ("mode",): "live"}
    home = parse_home(edit_home(render_home_from_logs(logs, "flat"), start))
    assert home.activities["Cook_Dinner"].hazard
    engine, next_noon = Engine(home), logs[0].times[0] + 19 * 3600
    decisions = []
    for time in range(int(next_noon), int(next_noon) + 9 * 3600, 600):
        decisions += engine.sense(time, "M001", "ON") + engine.sense(time + 5, "M001", "OFF")
    assert [(d.kind, d.urgent) for d in decisions if isinstance(d, Alert)] == [("missed", False)]
    assert not [decision for decision in decisions if isinstance(decision, Prompt)]
