"""Engine state 2 loads whole, and each rule continues from where it was."""

import json
from fnmatch import fnmatchcase

import pytest

from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from tests.released.stored_keys import ENGINE_ID_MAPPINGS, find_ignored_patterns
from tests.released.support import RestoredEngine, load_home_fixture, load_json_fixture

DROPPED_KEYS = {
    "rules.routine:*.told": "adaptive limits no longer raise change alerts",
    "rules.watch:*.told": "adaptive limits no longer raise change alerts",
    "rules.escalation.episodes.#.need.told": "set only for a model's needs, which a restart ends",
    "rules.medicine:box.openings.#.slots.*": "recomputed from the home file's dose windows",
    "rules.presence.still_for": "was valid only while one event was handled",
    "rules.presence.lost": "follows from shared.gap_since",
}
"""Glob patterns of the stored keys that loading discards on purpose, each with its reason."""

ALERT_KINDS = {
    "hob": "hazard",
    "dose": "medicine",
    "night-door": "watch",
    "not-up": "watch",
    "too-long": "watch",
    "no-movement": "watch",
    "not-back": "watch",
    "battery": "battery",
    "sensor": "sensor",
    "gap": "gap",
}
"""Each has a stored state `NAME-open` and a stored state `NAME-acknowledged`."""


def restore_and_save(name, state):
    engine = Engine(load_home_fixture(load_json_fixture("engine-states.json")[name]["home"]))
    try:
        engine.restore_state(json.loads(json.dumps(state)))
    except (PromptingError, LookupError) as error:  # the daemon quarantines the state for both
        return str(error)
    return engine.dump_state()


def test_every_stored_key_is_consumed():
    states = {name: e["state"] for name, e in load_json_fixture("engine-states.json").items()}
    ignored = find_ignored_patterns(states, ENGINE_ID_MAPPINGS, restore_and_save)
    assert [key for key in ignored if not any(fnmatchcase(key, p) for p in DROPPED_KEYS)] == []
    assert [p for p in DROPPED_KEYS if not any(fnmatchcase(key, p) for key in ignored)] == []


def test_an_unknown_key_is_rejected():
    state = json.loads(json.dumps(RestoredEngine("dose-taken").stored))
    box = state["rules"]["medicine:box"]
    box["renamed_openings"] = box.pop("openings")
    with pytest.raises(PromptingError, match="openings"):
        Engine(load_home_fixture("flat")).restore_state(state)


def test_every_state_runs_for_a_day_and_round_trips():
    for name in load_json_fixture("engine-states.json"):
        restored = RestoredEngine(name)
        restored.advance_minutes(24 * 60)
        saved = restored.engine.dump_state()
        assert restore_and_save(name, saved) == saved, name


@pytest.mark.parametrize("downtime", [0, 20])
@pytest.mark.parametrize(("name", "is_missed"), [("dose-taken", False), ("dose-due", True)])
def test_an_opened_dose_is_not_prompted_or_alerted(name, is_missed, downtime):
    restored = RestoredEngine(name, downtime)
    restored.simulate_movement(150)
    assert bool(restored.get_alerts("medicine")) == is_missed
    if not (is_missed and downtime):  # an outage may have hidden an opening, so nothing is said
        assert bool(restored.get_prompts("morning")) == is_missed


def test_a_second_opening_is_counted_with_the_stored_one():
    restored = RestoredEngine("dose-taken")
    restored.simulate_movement(40)
    restored.send_reading("box", "ON")
    restored.advance_minutes(0.2)
    restored.send_reading("box", "OFF")
    restored.simulate_movement(10)
    assert any("07:40" in alert.text for alert in restored.get_alerts("medicine"))


def test_a_hob_that_was_on_prompts_and_alerts():
    restored = RestoredEngine("hob-on")
    restored.simulate_movement(25)
    assert any("hob" in prompt.text for prompt in restored.get_prompts())
    assert any(alert.urgent and alert.rule == "hob" for alert in restored.get_alerts("hazard"))


def test_an_acknowledged_hob_that_stays_on_alerts_again():
    restored = RestoredEngine("hob-acknowledged")
    restored.simulate_movement(20)
    assert restored.get_alerts("hazard") == []
    restored.simulate_movement(25)
    assert any(alert.urgent for alert in restored.get_alerts("hazard"))


@pytest.mark.parametrize("name", [name for name in ALERT_KINDS if name != "gap"])
@pytest.mark.parametrize("status", ["open", "acknowledged"])
def test_only_an_unacknowledged_alert_is_repeated(name, status):
    restored = RestoredEngine(f"{name}-{status}", downtime=0)
    alert_id = restored.get_stored_alert_id(ALERT_KINDS[name])
    open_alert = RestoredEngine(f"{name}-open").stored["rules"]["alerts"]["kept"][alert_id]
    restored.advance_minutes(((open_alert["repeat_at"] or restored.now) - restored.now) / 60 + 11)
    repeats = [alert for alert in restored.get_alert_updates(alert_id) if not alert.over]
    assert bool(repeats) == (status == "open")


@pytest.mark.parametrize("status", ["open", "acknowledged"])
@pytest.mark.parametrize(
    ("name", "readings"),
    [
        ("hob", [("hob", "OFF")]),
        ("dose", [("box", "ON"), ("box", "OFF")]),
        ("night-door", [("front_door", "ON"), ("front_door", "OFF")]),
        ("not-up", []),
        ("too-long", []),
        ("no-movement", []),
        ("not-back", [("front_door", "ON"), ("front_door", "OFF")]),
        ("battery", [("fridge", "battery good")]),
        ("sensor", [("box", "OFF")]),
        ("gap", []),
    ],
)
def test_an_alert_is_resolved_under_its_stored_id(name, readings, status):
    restored = RestoredEngine(f"{name}-{status}")
    alert_id = restored.get_stored_alert_id(ALERT_KINDS[name])
    for sensor, value in readings:
        restored.send_reading(sensor, value)
        restored.advance_minutes(0.1)
    restored.simulate_movement(30)
    assert any(alert.over for alert in restored.get_alert_updates(alert_id))


def test_a_written_attempt_continues_at_its_step():
    restored = RestoredEngine("tea-in-progress", downtime=0)
    restored.advance_minutes(4)
    assert restored.get_prompts("tea")[0].step == "boil"


def test_an_activity_is_prompted_to_start_only_if_it_has_not_been_done():
    due, started = RestoredEngine("tea-due", 0), RestoredEngine("reminder-due", 0)
    for restored in (due, started):
        restored.simulate_movement(30)
    assert due.get_prompts("tea")
    assert not started.get_prompts("tea")


@pytest.mark.parametrize(("name", "is_prompted"), [("lunch-due", True), ("lunch-done", False)])
def test_a_routine_is_prompted_only_if_it_has_not_been_done(name, is_prompted):
    restored = RestoredEngine(name, downtime=0)
    restored.simulate_movement(180)
    assert bool(restored.get_prompts("lunch")) == is_prompted


def test_an_adapted_limit_still_applies():
    """The home file allows 150 minutes without movement, and the stored days extend that."""
    restored = RestoredEngine("lunch-done")
    restored.send_reading("lounge", "ON")
    restored.advance_minutes(170)
    assert restored.get_alerts("watch") == []
    restored.advance_minutes(40)
    assert restored.get_alerts("watch")[0].rule == "no_movement"


def test_a_reminder_is_said():
    restored = RestoredEngine("reminder-due")
    restored.simulate_movement(20)
    assert "The bins go out tonight." in [prompt.text for prompt in restored.get_prompts()]


def test_a_snooze_lasts_until_its_stored_end():
    restored = RestoredEngine("snoozed")
    restored.simulate_movement(25)
    assert restored.get_prompts() == []
    restored.simulate_movement(10)
    assert [prompt.text for prompt in restored.get_prompts()] == ["The news is on."]


def test_the_stored_mode_overrides_the_home_file():
    away, shadow = RestoredEngine("away"), RestoredEngine("shadow", downtime=0)
    away.advance_minutes(6 * 60)
    shadow.simulate_movement(6 * 60)
    assert away.get_prompts() == away.get_alerts("watch") == []
    assert {prompt.shadow for prompt in shadow.get_prompts()} == {True}
