"""Recognition of taught activities with no marks, on simulated attempts and the CASAS sets."""

import json
from dataclasses import replace

import pytest

from prompting.engine.decisions import Alert, Outcome, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR
from prompting.home import parse_home
from prompting.home.yaml_editor import edit_home
from prompting.onboarding.teach import mark_whole_log, teach_activity
from tests.onboarding.teach_scoring import read_attempts, read_sensors_only_home
from tests.onboarding.test_teach import DATA, build_log, get_required_ids
from tests.onboarding.unmarked_scoring import compute_task_mean, join_logs, measure_unmarked

HOME = """\
name: flat
study: true
sensors:
  kettle: {kind: power, room: kitchen}
  hob: {kind: burner, room: kitchen}
  caddy: {kind: item, room: kitchen}
  jar: {kind: item, room: kitchen}
  mug: {kind: item, room: kitchen}
  pills: {kind: item, room: kitchen}
  fridge: {kind: door, room: kitchen}
  larder: {kind: door, room: kitchen}
  drawer: {kind: door, room: kitchen}
  tap: {kind: water, room: kitchen, sends_off: false}
  pir: {kind: motion, room: kitchen, sends_off: false}
  sink: {kind: motion, room: kitchen, sends_off: false}
  passage: {kind: motion, room: passage, sends_off: false}
  arch: {kind: motion, room: dining room, sends_off: false}
  table: {kind: motion, room: dining room, sends_off: false}
  stairs: {kind: motion, room: hall, sends_off: false}
"""
MEAL = "+pir +tap +pills -pills +passage +arch +table 60 +table 60 +table"
MEAL_WITHOUT_PILLS = MEAL.replace("+pills -pills", "")
WASHING = "+table +arch +passage +pir +sink +tap 60 +sink +tap 60 +sink"
WASHING_WITHOUT_WATER = WASHING.replace("+tap", "")
TEA = "+pir +caddy -caddy +kettle +mug -mug 90 -kettle +fridge -fridge"


def build_script_log(script, day=9, hour_offset=0):
    """Return `script` as an unmarked log, without the motion that `build_log` adds at each end."""
    log = build_log(script, day, marked=False)
    times = [time + hour_offset * HOUR for time in log.times[1:-1]]
    return replace(log, times=times, sensors=log.sensors[1:-1], values=log.values[1:-1])


def build_demonstrations(script, activity_id, hour_offset=0):
    logs = (build_script_log(script, day, hour_offset) for day in range(5))
    return [mark_whole_log(log, activity_id) for log in logs]


def teach_script(script, activity_id, text=HOME, extra_logs=()):
    logs = [*build_demonstrations(script, activity_id), *extra_logs]
    return teach_activity(logs, text, activity_id)


def replay_log(text, log, decision_type=Prompt):
    engine = Engine(parse_home(text))
    decisions = [*play(engine, log), *engine.advance(log.times[-1] + 1200)]
    return [decision for decision in decisions if isinstance(decision, decision_type)]


def list_prompted_steps(text, script, hour_offset=0):
    return [prompt.step for prompt in replay_log(text, build_script_log(script, 9, hour_offset))]


def build_days(scripts, first_day=9):
    return join_logs([build_script_log(s, day) for day, s in enumerate(scripts, first_day)])


@pytest.fixture(scope="module")
def meal_text():
    return teach_script(MEAL, "meal").text


def test_missed_main_step_gets_only_the_neutral_check(meal_text):
    (prompt,) = replay_log(meal_text, build_script_log(MEAL_WITHOUT_PILLS))
    assert (prompt.step, prompt.text) == ("pills", parse_home(HOME).phrases.check_medicine)
    assert "looked like" in prompt.reason


@pytest.mark.parametrize(
    ("script", "hour_offset"),
    [
        pytest.param(MEAL, 0, id="complete"),
        pytest.param(MEAL_WITHOUT_PILLS, 8, id="outside the demonstrated hours"),
        pytest.param(f"{MEAL} 7200 {MEAL_WITHOUT_PILLS}", 0, id="medicine taken earlier"),
        pytest.param("+pir +passage +arch +table 60 +table", 0, id="motion alone"),
        pytest.param("+table +arch +passage +pir +tap", 0, id="reversed"),
        pytest.param("+pir +tap +passage +arch +table +stairs", 0, id="passing through"),
        pytest.param("+pir +tap +stairs +passage +arch +table", 0, id="interrupted"),
        pytest.param("+pir +tap 900 +passage +arch +table", 0, id="too slow"),
    ],
)
def test_similar_events_bring_no_medicine_check(meal_text, script, hour_offset):
    assert list_prompted_steps(meal_text, script, hour_offset) == []


def test_pacing_does_not_evict_earlier_landmarks(meal_text):
    text = edit_home(meal_text, {("activities", "meal", "pattern", "within"): "1h"})
    script = "+pir +tap " + "+passage +arch " * 50 + "+table"
    assert list_prompted_steps(text, script) == ["pills"]


def test_restart_at_every_event_changes_no_decision(meal_text):
    home, log = parse_home(meal_text), build_script_log(MEAL_WITHOUT_PILLS)
    engine, decisions = Engine(home), []
    for event in zip(log.times, log.sensors, log.values, strict=True):
        decisions += engine.sense(*event)
        saved, engine = json.loads(json.dumps(engine.dump_state())), Engine(home)
        engine.restore_state(saved)
    decisions += engine.advance(log.times[-1] + 1200)
    assert [d for d in decisions if isinstance(d, Prompt)] == replay_log(meal_text, log) != []


def test_outage_discards_a_partial_match(meal_text):
    engine, log = Engine(parse_home(meal_text)), build_script_log(MEAL_WITHOUT_PILLS)
    decisions = []
    for time, sensor, value in zip(log.times, log.sensors, log.values, strict=True):
        if sensor == "passage":
            engine.start_outage(time - 1)
        decisions += engine.sense(time, sensor, value)
    decisions += engine.advance(log.times[-1] + 1200)
    assert not any(isinstance(decision, Prompt) for decision in decisions)


def test_pattern_that_matches_ordinary_life_falls_silent_and_recovers(meal_text):
    scripts = [MEAL_WITHOUT_PILLS] * 6 + [MEAL] * 18 + [MEAL_WITHOUT_PILLS]
    log = build_days(scripts)
    days = [int((prompt.time - log.times[0]) // DAY) for prompt in replay_log(meal_text, log)]
    assert days == [0, 1, 2, 24]
    alerts = replay_log(meal_text, log, Alert)
    notices = [alert for alert in alerts if "unfinished" in alert.text and not alert.repeat]
    assert (notices[0].time - log.times[0]) // DAY == 2 and not notices[0].urgent


@pytest.mark.parametrize(("delay", "prompt_count"), [(240, 5), (900, 3)])
def test_only_a_timely_response_supports_the_pattern(meal_text, delay, prompt_count):
    log = build_days([f"+pir +tap +passage +arch +table {delay} +pills -pills"] * 5)
    prompts = [prompt for prompt in replay_log(meal_text, log) if prompt.step == "pills"]
    assert len(prompts) == prompt_count


def test_match_within_an_activity_whose_hazard_is_on_is_ignored(meal_text):
    text = teach_script("+jar +mug +hob +tap 600 +pir -hob", "porridge", meal_text).text
    assert list_prompted_steps(text, f"+jar +mug +hob 90 {MEAL_WITHOUT_PILLS} 300 -hob") == []
    assert list_prompted_steps(text, f"+jar +mug +hob +tap 600 -hob {MEAL_WITHOUT_PILLS}") == [
        "pills"
    ]


def test_pattern_that_matches_the_given_ordinary_days_is_not_written():
    ordinary_days = build_days([MEAL_WITHOUT_PILLS] * 2)
    result = teach_script(MEAL, "meal", extra_logs=[ordinary_days])
    assert result.activity.pattern.stages == []
    assert list_prompted_steps(result.text, MEAL_WITHOUT_PILLS) == []
    assert 'Forgetting "take the pills" is noticed only after a Start mark.' in result.findings


def test_motion_alone_matches_only_after_the_demonstrated_predecessor(meal_text):
    logs = build_demonstrations(MEAL, "meal") + build_demonstrations(WASHING, "washing", 0.1)
    result = teach_activity(logs, meal_text, "washing")
    assert (result.activity.pattern.follows, result.activity.pattern.only) == ("meal", True)
    assert list_prompted_steps(result.text, WASHING_WITHOUT_WATER) == []
    assert list_prompted_steps(result.text, f"{MEAL} {WASHING}") == []
    assert list_prompted_steps(result.text, f"{MEAL} {WASHING_WITHOUT_WATER}") == ["tap"]
    assert (
        list_prompted_steps(result.text + "pets: true\n", f"{MEAL} {WASHING_WITHOUT_WATER}") == []
    )
    assert teach_activity(logs, result.text, "washing").text == result.text


def test_motion_alone_matches_once_ordinary_days_show_that_it_is_specific():
    ordinary_days = build_script_log("+stairs +passage +table 3600 " * 40, 20)
    text = teach_script(WASHING, "washing", extra_logs=[ordinary_days]).text
    assert list_prompted_steps(text, WASHING_WITHOUT_WATER) == ["tap"]


def test_similar_activities_are_told_apart_and_an_ambiguous_attempt_is_ignored():
    coffee = TEA.replace("caddy", "jar")
    tea_text = teach_script(TEA, "tea").text
    text = teach_script(coffee, "coffee", tea_text).text
    neither = TEA.replace("+caddy -caddy", "")
    assert list_prompted_steps(tea_text, neither) == ["caddy"]
    assert list_prompted_steps(text, neither) == []
    for script, activity_id in ((TEA, "tea"), (coffee, "coffee")):
        decisions = replay_log(text, build_script_log(script), Prompt | Outcome)
        assert [(type(d), d.activity) for d in decisions] == [(Outcome, activity_id)]


def test_hazard_that_is_turned_on_again_before_the_end_is_checked():
    text = teach_script("+pir +jar +mug +hob 200 +pir -hob", "porridge").text
    assert list_prompted_steps(text, "+pir +jar +mug +hob 100 -hob +hob 100 +pir") == ["hob-off"]
    assert list_prompted_steps(text, "+pir +jar +mug +hob 100 -hob +hob 100 -hob") == []


def test_leaving_ends_the_attempt_before_the_timeout():
    text = teach_script("+pir +jar +mug +hob 200 +pir 200 +pir -hob", "porridge").text
    script = "+pir +jar +mug +hob 200 +pir 200 +pir"
    (still,) = replay_log(text, build_script_log(script))
    log = build_script_log(f"{script} +stairs")
    (left,) = replay_log(text, log)
    assert left.reason == 'it seems to have ended without "turn off the hob"'
    assert log.times[-1] + 60 <= left.time <= log.times[-1] + 120 < still.time
    assert list_prompted_steps(text, "+pir +jar +mug +hob +stairs 300 +pir -hob") == []


def test_leaving_does_not_hurry_a_step_with_a_long_timeout():
    text = teach_script("+pir +jar +mug +fridge", "snack").text
    assert list_prompted_steps(text, "+pir +jar +mug +stairs 600 +fridge") == ["fridge"]
    text = edit_home(text, {("activities", "snack", "steps", 2, "patience"): "20m"})
    assert list_prompted_steps(text, "+pir +jar +mug +stairs 600 +fridge") == []


@pytest.mark.parametrize("script", ["+kettle 90 -kettle", TEA.removesuffix("+fridge -fridge")])
def test_use_earlier_than_any_demonstration_does_not_count_as_the_step(script):
    text = teach_script(f"{script} +fridge -fridge", "tea").text
    assert list_prompted_steps(text, f"+fridge -fridge 240 {script}") == ["fridge"]
    assert list_prompted_steps(text, f"+fridge -fridge {script}") == []


def test_use_as_early_as_in_a_demonstration_counts_as_the_step():
    scripts = ["+kettle 90 -kettle +fridge -fridge"] * 4 + ["+fridge -fridge 240 +kettle -kettle"]
    logs = [mark_whole_log(build_script_log(s, day), "tea") for day, s in enumerate(scripts)]
    assert list_prompted_steps(teach_activity(logs, HOME, "tea").text, scripts[-1]) == []


def test_closings_are_taught_in_the_demonstrated_order():
    script = "+larder -larder +fridge -fridge +drawer -drawer"
    result = teach_script(script, "sandwich")
    assert get_required_ids(result) == [
        *("larder", "larder-off", "fridge", "fridge-off", "drawer", "drawer-off")
    ]
    assert result.activity.order == "fixed"
    assert teach_script(script, "sandwich", result.text).text == result.text
    assert list_prompted_steps(result.text, "+larder +fridge -fridge +drawer -drawer -larder") == []
    assert list_prompted_steps(result.text, "+larder +fridge -fridge") == ["larder-off"]


def test_closing_that_varies_is_last_and_leaves_the_order_fixed():
    scripts = ["+fridge -fridge +larder +drawer"] * 3 + ["+fridge +larder -fridge +drawer"] * 2
    logs = [mark_whole_log(build_script_log(s, day), "tea") for day, s in enumerate(scripts)]
    result = teach_activity(logs, HOME, "tea")
    assert result.activity.order == "fixed"
    assert get_required_ids(result) == ["fridge", "larder", "drawer", "fridge-off"]


def test_brief_use_of_a_shared_tap_is_optional(meal_text):
    assert "tap" in get_required_ids(teach_script(MEAL, "meal"))
    washing_text = teach_script(WASHING, "washing").text
    result = teach_script(MEAL, "meal", washing_text)
    assert get_required_ids(result) == ["pills"]
    assert teach_script(MEAL, "meal", result.text).text == result.text
    assert get_required_ids(teach_script(WASHING, "washing", meal_text)) == ["tap"]


def test_recognise_false_and_a_file_with_no_pattern_are_not_matched(meal_text):
    for change in ({("recognise",): False}, {("pattern",): None}):
        text = edit_home(meal_text, {("activities", "meal", *k): v for k, v in change.items()})
        assert list_prompted_steps(text, MEAL_WITHOUT_PILLS) == []


def test_pattern_works_after_one_of_its_sensors_is_removed(meal_text):
    pattern = parse_home(meal_text).activities["meal"].pattern
    assert pattern.build_removal_edits({"stairs"}) == {}
    edits = {
        ("activities", "meal", "pattern", key): value
        for key, value in pattern.build_removal_edits({"arch"}).items()
    }
    text = edit_home(meal_text, edits | {("sensors", "arch"): None})
    assert list_prompted_steps(text, MEAL_WITHOUT_PILLS) == ["pills"]


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([{"tabel": 1}], 'did you mean "table"'),
        ([{"table": 1}, {"table": 1}], '"table" is in two stages'),
        ([{"table": 0}], "pattern.stages"),
    ],
)
def test_invalid_pattern_is_rejected_with_its_cause(meal_text, stages, message):
    with pytest.raises(PromptingError, match=message):
        edit_home(meal_text, {("activities", "meal", "pattern", "stages"): stages})


@pytest.mark.skipif(not (DATA / "casas-adlerror").is_dir(), reason="the CASAS sets are absent")
def test_five_people_teach_enough_to_catch_half_of_the_errors_without_marks():
    normal, errors = (read_attempts(DATA / f"casas-adl{kind}") for kind in ("normal", "error"))
    rates = measure_unmarked(normal, errors, read_sensors_only_home(), draws=3)
    for condition in ("stillness", "call"):
        assert compute_task_mean(rates, condition, "caught") >= 0.5
        assert compute_task_mean(rates, condition, "false") <= 0.06
