"""Conversion of entity states to sensor readings."""

from prompting.home.entity_states import StateConverter


def convert_states(entity, states):
    converter = StateConverter()
    return [converter.convert_state(entity, state) for state in states]


def test_first_state_after_unavailability_is_not_activity():
    assert convert_states("binary_sensor.hall", ["ON", "unknown", None, "on", "off"]) == [
        ("on", True),
        ("unavailable", False),
        ("unavailable", False),
        ("on", False),
        ("off", True),
    ]


def test_first_press_of_a_button_is_activity_but_a_restored_timestamp_is_not():
    timestamp = "2026-01-05T08:00:00"
    assert convert_states("event.bell", ["unknown", timestamp, "unavailable", timestamp]) == [
        ("off", False),
        ("pressed", True),
        ("unavailable", False),
        ("off", False),
    ]
