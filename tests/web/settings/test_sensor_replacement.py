"""Replacing a device, rooms and rule names, and replays with a sensor that has no history."""

import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR
from prompting.home import parse_home
from prompting.home.home_file import HomeFile
from prompting.journal.database import Event
from prompting.summaries.forecast import get_rule_names
from prompting.web.settings import tasks
from prompting.web.settings.change import HomeSnapshot
from prompting.web.settings.change_warnings import find_change_warnings
from prompting.web.settings.entry_changes import apply_form, find_entry
from prompting.web.settings.sensor_selection import build_rows, select_sensors
from tests.web.settings.plain_language import assert_plain_language

HOME = """\
name: flat
zone: UTC
sensors:
  box: {kind: door, name: pill box, preset: zigbee2mqtt, device: old, battery: old/battery}
  "0x00158d": {kind: burner, name: cooker, room: Kitchen, topic: old/power, above: 40}
  walk: {kind: motion, room: kitchen}
  door: {kind: door}
medicine:
  morning: {sensor: box, window: 08:00-09:00}
routines:
  lunch: {rooms: KITCHEN, window: 12:00-13:00}
presence: {outer_doors: door}
watch:
  not_back: {after: 8h}
"""
DISCOVERED = {
    "pill_box": {"kind": "door", "preset": "zigbee2mqtt", "device": "Pill box", "key": "contact"},
    "plug": {"kind": "power", "topic": "tele/plug/SENSOR", "key": "ENERGY.Power", "above": 10},
    "meter": {"kind": "power", "topic": "meter/power_kw", "above": 0.01},
    "native": {"kind": "other"},
}
DISCOVERY = SimpleNamespace(list_sensors=lambda: DISCOVERED, prefixes=None, units={})


def create_snapshot(text=HOME):
    return HomeSnapshot(HomeFile(Path("flat.yaml"), text), parse_home(text))


def submit_selection(replacements=(), toggled_ids=(), text=HOME):
    """Return the home after the form is submitted with `replacements`, as (old id, new id)."""
    snapshot = create_snapshot(text)
    rows = {row.id: row for row in build_rows(snapshot.home, DISCOVERY)}
    form = {
        "shown": [row.key for row in rows.values()],
        "use": [row.key for id, row in rows.items() if row.is_selected != (id in toggled_ids)],
    }
    form |= {f"{rows[old].key}.replacement": [rows[new].key] for old, new in replacements}
    return parse_home(select_sensors(snapshot, DISCOVERY, form).text)


@pytest.mark.parametrize(
    ("old_id", "new_id", "expected"),
    [
        ("box", "pill_box", ("zigbee2mqtt/Pill box", "contact", None)),
        ("box", "native", ("prompting/flat/sensor/native", None, None)),
        ("0x00158d", "plug", ("tele/plug/SENSOR", "ENERGY.Power", 40)),
        ("0x00158d", "meter", ("meter/power_kw", None, 0.01)),
    ],
)
def test_replacement_changes_only_the_source(old_id, new_id, expected):
    old_home, new_home = parse_home(HOME), submit_selection([(old_id, new_id)])
    old, new = old_home.sensors[old_id], new_home.sensors[old_id]
    assert (new.topic, new.key, new.above) == expected
    assert (new.kind, new.name, new.room, new.battery) == (old.kind, old.name, old.room, None)
    assert (new_home.medicine, new_home.hazards) == (old_home.medicine, old_home.hazards)
    assert [*new_home.sensors] == [*old_home.sensors]


def test_deselecting_a_sensor_and_selecting_its_namesake_replaces_it():
    home = submit_selection(toggled_ids=("box", "pill_box"))
    assert home == submit_selection([("box", "pill_box")])
    assert home.sensors["box"].is_active("false")


def test_namesake_that_was_already_added_is_distinguished_and_can_take_over():
    text = HOME.replace("  walk:", "  pill_box: {kind: door, preset: zigbee2mqtt}\n  walk:")
    text = text.replace("pill_box: {", "box2: {name: pill box, ")
    fields = find_entry(create_snapshot(text), "medicine/morning").fields
    choices = next(field.choices for field in fields if field.key == "sensor")
    assert (choices["box"], choices["box2"]) == ("pill box (old)", "pill box (zigbee2mqtt/box2)")
    sensors = submit_selection([("box", "box2")], text=text).sensors
    assert (sensors["box"].topic, "box2" in sensors) == ("zigbee2mqtt/box2", False)


def test_one_device_cannot_replace_two_sensors():
    with pytest.raises(PromptingError, match="only one"):
        submit_selection([("box", "native"), ("door", "native")])


def test_deselected_cooker_is_a_lost_safety_rule():
    (warning,) = find_change_warnings(parse_home(HOME), submit_selection(toggled_ids=["0x00158d"]))
    assert "removes a safety rule. Nobody will be told if “cooker” is left on" in warning


def test_rooms_ignore_case_and_rules_use_the_sensors_name():
    home = parse_home(HOME)
    assert home.routines["lunch"].rooms == [home.sensors["walk"].room] == ["Kitchen"]
    assert get_rule_names(home)["0x00158d left on"] == "cooker left on"


@pytest.mark.parametrize(
    ("key", "values", "expected_text"),
    [
        ("presence", {"outer_doors": []}, '"out and not back" needs a door to the outside'),
        ("routines/lunch", {"takes": ["145"]}, "cannot be 2 hours 25 minutes. Choose a time from"),
        ("new/medicine/midday_medicine", {"window": ["08:30", "10:00"]}, 'told from "morning"'),
    ],
)
def test_schema_errors_are_reworded(key, values, expected_text):
    entry = find_entry(snapshot := create_snapshot(), key)
    with pytest.raises(PromptingError, match=expected_text) as error:
        apply_form(snapshot, entry, {**entry.initial_values, **values})
    assert_plain_language(str(error.value))


@pytest.mark.parametrize("history_days", [0, 1])
def test_replay_does_not_treat_a_new_sensor_as_faulty_or_its_doses_as_missed(
    monkeypatch, history_days
):
    old_text = "name: flat\nzone: UTC\nsensors:\n  walk: {kind: motion}\n"
    new_text = old_text + HOME[HOME.index("  box:") : HOME.index('  "0x')]
    new_text += HOME[HOME.index("medicine:") : HOME.index("routines:")]
    now = time.time() // DAY * DAY
    events = [
        Event(now - hour * HOUR + offset, "walk", value, True)
        for hour in range(7 * 24, 0, -1)
        for offset, value in ((0, "on"), (9, "off"))
    ]
    if history_days:
        events = sorted([*events, Event(now - 23.5 * HOUR, "box", "closed", False)])
    monkeypatch.setattr(tasks, "read_recent_events", lambda *arguments: events)
    monkeypatch.setattr(tasks, "time", SimpleNamespace(time=lambda: now))
    comparison = tasks.compare_replays(parse_home(old_text), new_text, None, None)
    assert comparison.new_sensors == ["pill box"]
    expected_rules = [("morning", (1, 1))] * history_days
    assert [(rule.name, rule.after) for rule in comparison.rules] == expected_rules
