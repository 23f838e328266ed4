"""Moving a model to a home whose sensors and rooms have other names."""

from dataclasses import replace

import pytest

import prompting
from prompting.demo import sample
from prompting.errors import PromptingError
from prompting.home import parse_home
from tests.sample_starts import build_start_home, train_start_model


def rename_sensors(home, logs):
    """Return `home` and `logs` with "new_" before each sensor id and each room."""
    sensors = {
        f"new_{id}": sensor.model_copy(update={"room": f"new_{sensor.room}"})
        for id, sensor in home.sensors.items()
    }
    new_logs = [replace(log, sensors=[f"new_{id}" for id in log.sensors]) for log in logs]
    return home.model_copy(update={"sensors": sensors}), new_logs


def test_sensor_map_gives_the_same_prompts_but_unproven(training_result, home, logs, tmp_path):
    model, (new_home, new_logs) = training_result.model, rename_sensors(home, logs[:1])
    with pytest.raises(PromptingError, match="prompting transfer"):
        prompting.replay(new_logs, new_home, model)
    sensors = {f"new_{id}": id for id in home.sensors}
    prompting.save_model(prompting.transfer_model(model, new_home, sensors), tmp_path / "model")
    new_model = prompting.load_model(tmp_path / "model")
    columns = ["time", "activity", "step", "reason", "top_features"]
    expected = prompting.replay(logs[:1], home, model).prompts[columns]
    assert len(expected)
    assert prompting.replay(new_logs, new_home, new_model).prompts[columns].equals(expected)
    assert model.marked_classifier.precision_counts
    assert not new_model.marked_classifier.precision_counts
    assert not new_model.recognised_classifier.precision_counts


def test_room_map_moves_a_start_which_is_silent_until_allowed():
    home = build_start_home(presence={})
    logs = prompting.read_logs(sample.LAPSES_PATH, home).logs
    new_home, new_logs = rename_sensors(home, logs)
    rooms = {f"new_{sensor.room}": sensor.room for sensor in home.sensors.values()}
    new_model = prompting.transfer_model(train_start_model(), new_home, rooms=rooms)
    assert prompting.replay(new_logs, new_home, new_model).prompts.empty
    for activity in new_home.activities.values():
        activity.speak = "always"
    times = prompting.replay(new_logs, new_home, new_model).prompts["time"].tolist()
    assert times == prompting.replay(logs, home, train_start_model()).prompts["time"].tolist() != []


def test_rooms_match_in_any_case():
    text = """
name: new
zone: UTC
sensors: {north: {kind: motion, room: Kitchen}, cooler: {kind: door, room: Kitchen}}
activities: {breakfast: {start: learned}}
"""
    (layout,) = prompting.transfer_model(train_start_model(), parse_home(text)).layouts
    assert layout.sensor_map["north"] == "kitchen_motion"


def test_command_lists_the_map_and_what_is_left_over(run_cli, tmp_path):
    prompting.save_model(train_start_model(), tmp_path / "old")
    (tmp_path / "home.yaml").write_text("""
name: new
zone: UTC
sensors:
  north: {kind: motion, room: galley}
  south: {kind: motion, room: galley}
  cooler: {kind: door}
  shed: {kind: door, room: garden}
activities: {breakfast: {start: learned}}
""")
    command = ["transfer", tmp_path / "old", "--home", tmp_path / "home.yaml", "-o", tmp_path / "m"]
    output = run_cli(*command, "--room", "galley=kitchen", "--sensor", "cooler=fridge")
    assert "cooler = fridge\nnorth = kitchen_motion\nsouth = kitchen_motion\n" in output
    assert "ignores: shed." in output
    assert "never fire: bathroom_motion" in output
    assert list(prompting.load_model(tmp_path / "m").starts) == ["breakfast"]
    for options, message in [
        ([], "matches one of the model"),
        (["--room", "galley=kichen"], "rooms: the model has no 'kichen'"),
        (["--sensor", "fridge=cooler"], "sensors: the home has no 'fridge'"),
        (["--sensor", "shed=front_door"], 'the start of "breakfast" needs a sensor'),
        (["--room", "galley"], "expected NEW=OLD"),
    ]:
        assert message in run_cli(*command, *options, expect_failure=True)
