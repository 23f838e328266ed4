from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.training.folds import split_log
from prompting.training.step_table import step_table

HOME = """
name: flat
study: true
sensors:
  hall: {kind: motion, room: hall}
  sink: {kind: motion, room: kitchen}
  larder: {kind: door, room: kitchen}
  tap: {kind: water, room: kitchen, above: 0.5}
activities:
  cook: {steps: ["1", "2", "3", "4"]}
"""
LOG = """\
2009-05-11 15:00:00 hall ON cook-1 no-prompt
2009-05-11 15:00:04 hall OFF none no-prompt
2009-05-11 15:00:10 sink ON cook-3 no-prompt
2009-05-11 15:00:12 larder OPEN cook-3 no-prompt
2009-05-11 15:00:30 tap 0.9 cook-3 no-prompt
2009-05-11 15:00:40 sink OFF cook-3 prompt
2009-05-11 15:00:50 larder CLOSE cook-3 no-prompt
2009-05-11 15:01:00 hall ON cook-1 no-prompt
2009-05-11 15:01:05 hall OFF cook-1 no-prompt
"""


@pytest.fixture
def table(run_cli, tmp_path):
    """The output of `prompting features` for `LOG`, whose file name looks like a formula."""
    log_path, home_path = tmp_path / "=1+1.txt", tmp_path / "home.yaml"
    log_path.write_text(LOG)
    home_path.write_text(HOME)
    run_cli("features", log_path, "--home", home_path, "-o", tmp_path / "out.csv")
    return pd.read_csv(tmp_path / "out.csv", dtype={"step": str, "previous_step": str})


def test_each_step_visit_is_one_row(table):
    assert table[["step", "previous_step", "prompt"]].to_numpy().tolist() == [
        ["1", "none", 0],
        ["3", "1", 1],
        ["1", "3", 0],
    ]
    assert table["steps_skipped"].tolist() == [0, 1, 0]
    assert table["steps_repeated"].tolist() == [0, 0, 1]
    assert table["log"][0] == "'=1+1.txt"


def test_cued_visit_is_sampled_at_the_last_event_before_its_cue(table):
    expected = {
        "time_in_activity": 30,
        "time_in_step": 20,
        "time_in_previous_step": 10,
        "time_since_event": 0,
        "room": "kitchen",
        "activity_room_changes": 1,
        "activity_dwell_in_hall": 10,
        "activity_dwell_in_kitchen": 20,
        "step_dwell_in_hall": 0,
        "step_events_in_kitchen": 3,
        "step_door_events": 1,
        "step_water_events": 1,
        "activity_distinct_sensors": 4,
        "time_since_last:larder": 18,
        "is_on:larder": 1,
    }
    assert table.loc[1, list(expected)].to_dict() == expected


def test_cues_and_unlisted_sensors_change_no_feature(logs, home):
    def alter_log(log):
        """Remove the cues, and rename the unlisted sensor to the experimenter's switch."""
        sensors = [sensor.replace("M008", "E001") for sensor in log.sensors]
        return replace(log, cues=[], sensors=sensors)

    sensors = {name: sensor for name, sensor in home.sensors.items() if name != "M008"}
    home = home.model_copy(update={"sensors": sensors})
    original = step_table(logs[:6], home)
    altered = step_table([alter_log(log) for log in logs[:6]], home)
    is_negative = original["prompt"] == 0
    assert 0 < (~is_negative).sum() < len(original) / 2
    assert not altered["prompt"].any()
    pd.testing.assert_frame_equal(original[is_negative], altered[is_negative])


@settings(max_examples=10, deadline=None, derandomize=True)
@given(fraction=st.floats(0.3, 0.95))
def test_truncating_a_single_log_changes_no_earlier_row(logs, home, fraction):
    prefix = split_log(logs[0], [int(fraction * len(logs[0].times))])[0]
    full_table, prefix_table = step_table(logs[0], home), step_table(prefix, home)
    assert 0 < len(prefix_table) < len(full_table)
    pd.testing.assert_frame_equal(prefix_table, full_table[: len(prefix_table)])
