"""Conversion of live changes and history, and when a gap counts as lossless."""

import json

import pytest
import yaml

from prompting.home import parse_home
from prompting.integrations.home_assistant.forwarder import StateForwarder
from prompting.integrations.home_assistant.states import State

BOX, DOOR = "binary_sensor.box", "binary_sensor.door"
GAP_START = 100
OPENING = [(50, "off"), (110, "on"), (120, "off")]


def build_forwarder(**entities):
    sensors = {name: {"kind": "item", "entity": entity} for name, entity in entities.items()}
    section = {"url": "http://127.0.0.1", "token": "token"}
    settings = {"name": "flat", "zone": "UTC", "sensors": sensors, "home_assistant": section}
    return StateForwarder(parse_home(yaml.safe_dump(settings)), GAP_START)


def test_button_press_is_activity_but_its_restored_state_is_not():
    forwarder = build_forwarder(bell="event.bell")
    first_press, second_press = "2026-01-05T08:00:00", "2026-01-05T09:00:00"
    previous_state, values = None, []
    for time, value in enumerate(
        ["unknown", first_press, second_press, "unavailable", second_press]
    ):
        state = State(time + 1, "event.bell", value)
        publications = forwarder.convert_change(previous_state, state)
        values += [json.loads(payload)["value"] for _, payload in publications]
        previous_state = state
    assert values == ["off", "pressed", "pressed", "unavailable", "off"]


def test_missed_changes_are_forwarded_with_their_timestamps():
    history = [State(time, BOX, value) for time, value in OPENING]
    publications = build_forwarder(box=BOX).convert_backlog(history, {BOX: history[-1]})
    assert [json.loads(payload) for _, payload in publications] == [
        {"value": "off", "live": False},
        {"value": "on", "live": True, "time": 110},
        {"value": "off", "live": True, "time": 120},
        {"value": "off", "live": False},
    ]


@pytest.mark.parametrize(
    ("box_history", "door_changed_at", "history_start", "expected"),
    [
        pytest.param(OPENING, 10, 0, ["box", "door"], id="complete history"),
        pytest.param([], 10, 0, ["door"], id="no recorder"),
        pytest.param(OPENING[:2], 10, 0, ["door"], id="recorder is behind"),
        pytest.param(OPENING[1:], 10, 0, ["door"], id="no initial state"),
        pytest.param([(105, "off"), *OPENING[1:]], 10, 105, ["door"], id="gap is too old"),
        pytest.param([(50, "off"), (110, "unknown"), (120, "off")], 10, 0, ["door"], id="offline"),
        pytest.param(OPENING, 105, 0, [], id="Home Assistant restarted"),
    ],
)
def test_sensor_is_lossless_only_with_proof(box_history, door_changed_at, history_start, expected):
    history = [State(time, BOX, value) for time, value in box_history]
    snapshot = {BOX: State(120, BOX, "off"), DOOR: State(door_changed_at, DOOR, "off")}
    forwarder = build_forwarder(box=BOX, door=DOOR)
    assert forwarder.find_lossless_sensors(history, snapshot, history_start, GAP_START) == expected
