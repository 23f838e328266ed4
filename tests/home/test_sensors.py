"""Which sensors and readings count as an SOS press."""

import pytest

from prompting.home import parse_home


def parse_sensor(entry):
    home = parse_home(f"name: a\nzone: UTC\nsensors:\n  {entry}\n")
    return next(iter(home.sensors.values()))


@pytest.mark.parametrize(
    "entry",
    [
        "red: {kind: sos}",
        "sos_pendant: {kind: button, key: action, preset: zigbee2mqtt, device: SOS pendant}",
        "panic1: {kind: button, name: the red one}",
        "b: {kind: button, name: Mum's pendant}",
        "b: {kind: button, preset: zigbee2mqtt, device: Hausnotruf Bad}",
        "b: {kind: button, preset: statestream, device: event.emergency_button_action}",
        "BedroomSOS: {kind: button}",
    ],
)
def test_every_press_of_sos_sensor_is_sos_press(entry):
    sensor = parse_sensor(entry)
    assert sensor.is_sos
    assert sensor.is_momentary
    assert all(map(sensor.is_sos_press, ["single", "ON", "emergency", "2026-06-01T10:00:00"]))
    assert not any(map(sensor.is_sos_press, ["", "OFF", "release", "unavailable", "battery low"]))


@pytest.mark.parametrize(
    "entry",
    ["doorbell: {kind: button}", "pendant_light: {kind: button}", "espresso_sosa: {kind: button}"],
)
def test_ordinary_button_is_sos_only_with_emergency_action(entry):
    sensor = parse_sensor(entry)
    assert not sensor.is_sos
    assert not sensor.is_sos_press("single")
    assert all(map(sensor.is_sos_press, ["emergency", "SOS", "panic"]))


def test_emergency_action_is_a_press_although_map_omits_it():
    assert parse_sensor("remote: {kind: button, map: {single: true}}").is_sos_press("emergency")


def test_only_buttons_are_sos_by_name():
    sensor = parse_sensor("emergency_exit: {kind: door}")
    assert not sensor.is_sos
    assert not sensor.is_sos_press("OPEN")
