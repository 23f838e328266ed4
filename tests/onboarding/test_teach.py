"""Teaching, on simulated attempts at making tea, and on the CASAS sets where they are present."""

import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.home import load_home, parse_home
from prompting.onboarding.teach import mark_whole_log, teach_activity
from tests.onboarding.teach_scoring import (
    compute_mean_rate,
    measure_teaching,
    read_attempts,
    read_sensors_only_home,
)

DATA = Path(__file__).parents[3] / "shared/data"
HOME = """\
name: flat  # Mum's
study: true
sensors:
  caddy: {kind: item, room: kitchen}
  mug: {kind: item, room: kitchen}
  sugar: {kind: item, room: kitchen}
  pills: {kind: item, room: kitchen}
  cupboard: {kind: door, room: kitchen}
  fridge: {kind: door, room: kitchen}
  hob: {kind: burner, room: kitchen}
  hot_tap: {kind: water, room: kitchen}
  cold_tap: {kind: water, room: kitchen}
  warmth: {}
  X12: {kind: item}
  pir: {kind: motion, room: kitchen}
  hall_pir: {kind: motion, room: hall}
"""
TEA = "+caddy +hob +mug 120 -hob +fridge -fridge"


def build_log(script, day=0, marked=True):
    """`+x` and `-x` switch a sensor, `x=1` is a reading, and a number is a pause in seconds."""
    pace, now, rows = random.Random(day), 1_800_000_000 + day * 86_400, []
    for word in f"+pir {script} +pir".split():
        now += int(word) if word.isdigit() else pace.uniform(3, 15)
        if "=" in word:
            rows.append((now, *word.split("=")))
        elif not word.isdigit():
            rows.append((now, word[1:], "ON" if word[0] == "+" else "OFF"))
    log = Log(f"day{day}", *map(list, zip(*rows, strict=True)))
    return mark_whole_log(log, "tea") if marked else log


def build_attempts(*scripts):
    scripts = scripts * 5 if len(scripts) == 1 else scripts
    return [build_log(script, day) for day, script in enumerate(scripts)]


def get_steps(result):
    return {step.id: step for step in result.activity.steps}


def get_required_ids(result):
    return [step.id for step in result.activity.steps if not step.optional]


def replay_prompts(result, script, use_marks=True):
    engine, log = Engine(parse_home(result.text)), build_log(script, 9)
    decisions = [*play(engine, log, use_marks), *engine.advance(log.times[-1] + 900)]
    return [decision for decision in decisions if isinstance(decision, Prompt)]


@pytest.mark.parametrize("use_marks", [True, False])
@pytest.mark.parametrize(
    ("script", "step"),
    [
        (TEA, None),
        (TEA + " +sugar", None),
        (TEA.replace("120", "240"), None),
        (TEA.replace("+mug", ""), "mug"),
        (TEA.replace("-hob", ""), "hob-off"),
        (TEA.replace("-fridge", ""), "fridge-off"),
    ],
)
def test_taught_activity_prompts_for_what_was_missed_and_nothing_else(script, step, use_marks):
    result = teach_activity(
        build_attempts(TEA, TEA, TEA, TEA + " +sugar", TEA + " +sugar"), HOME, "tea"
    )
    assert {prompt.step for prompt in replay_prompts(result, script, use_marks)} == {step} - {None}


def test_teach_appends_activity_with_evidence_and_preserves_text():
    result = teach_activity(
        build_attempts(TEA, TEA, TEA, TEA + " +sugar", TEA + " +sugar"), HOME, "tea", "a: #tea"
    )
    assert result.text.startswith(HOME)
    assert result.activity.name == "a: #tea"
    assert get_required_ids(result) == ["caddy", "hob", "mug", "hob-off", "fridge", "fridge-off"]
    assert get_steps(result)["sugar"].optional
    assert "Seen in 2 of 5 attempts." in result.text
    assert any('between "take the mug" and "turn off the hob"' in s for s in result.findings)
    assert get_steps(result)["caddy"].patience < 200 < get_steps(result)["hob-off"].patience


def test_order_is_constrained_only_if_significant():
    assert teach_activity(build_attempts(TEA), HOME, "tea").activity.order == "fixed"
    one, other = "+caddy +mug 200 +sugar", "+mug +caddy 200 +sugar"
    result = teach_activity(build_attempts(one, other, one, other, one), HOME, "tea")
    assert result.activity.order == "any"
    assert {step.id: set(step.after) for step in result.activity.steps if step.after} == {
        "sugar": {"caddy", "mug"}
    }
    assert [prompt.step for prompt in replay_prompts(result, "+caddy +sugar 30 +mug")] == ["mug"]


def test_medicine_step_is_flagged_required_and_not_prompted_on_weak_recognition():
    script = "+mug +cupboard +pills -cupboard"
    result = teach_activity(build_attempts(*[script] * 4, "+mug +cupboard -cupboard"), HOME, "tea")
    assert get_required_ids(result) == ["mug", "pills"]
    assert [prompt.text for prompt in replay_prompts(result, "+mug")] == [
        parse_home(HOME).phrases.check_medicine
    ]
    assert replay_prompts(result, "+mug +cupboard -cupboard", use_marks=False) == []


def test_taps_are_interchangeable_and_thermometer_is_ignored():
    result = teach_activity(
        build_attempts("+mug warmth=20.5 +hot_tap warmth=21 -hot_tap"), HOME, "tea"
    )
    assert "warmth" not in get_steps(result)
    assert get_steps(result)["hot-tap-off"].hazard
    assert replay_prompts(result, "+mug +cold_tap -cold_tap") == []


def test_hazard_that_is_only_sometimes_used_must_still_end_off():
    result = teach_activity(build_attempts(*["+mug +hob -hob"] * 2, *["+mug"] * 3), HOME, "tea")
    assert replay_prompts(result, "+mug") == []
    assert [prompt.step for prompt in replay_prompts(result, "+mug +hob")] == ["hob-off"]


def test_with_motion_alone_the_step_is_the_room_where_it_was_done():
    result = teach_activity(build_attempts("+hall_pir +pir +pir +pir"), HOME, "tea")
    assert [step.name for step in result.activity.steps] == ["go to the kitchen"]
    assert not result.activity.recognise
    assert "Only movement shows it" in result.text


def test_start_step_excludes_sensors_with_background_use():
    day = build_log("+caddy -caddy +hob -hob 4000 " * 50, 20, marked=False)
    result = teach_activity([*build_attempts(TEA), day], HOME, "tea")
    assert not [d for d in play(Engine(parse_home(result.text)), day) if isinstance(d, Prompt)]
    assert [
        prompt.step for prompt in replay_prompts(result, "+caddy +hob +mug", use_marks=False)
    ] == ["hob-off"]


def test_tap_is_start_step_only_for_scheduled_activity():
    logs, timed = (
        build_attempts("+hot_tap -hot_tap"),
        "activities: {tea: {start: {window: 07:00-07:30}}}",
    )
    assert not teach_activity(logs, HOME, "tea").activity.recognise
    assert teach_activity(logs, HOME + timed, "tea").activity.recognise


def test_door_may_be_shut_at_any_time_before_the_end():
    result = teach_activity(build_attempts("+fridge -fridge 200 +hob +mug -hob"), HOME, "tea")
    assert replay_prompts(result, "+fridge 30 +hob 30 +mug -hob -fridge") == []


def test_serial_number_is_not_spoken_and_is_replaced_by_name():
    logs = build_attempts("+mug +X12")
    first = teach_activity(logs, HOME, "tea")
    assert ["X12" in prompt.text for prompt in replay_prompts(first, "+mug")] == [False]
    assert "X12" in " ".join(first.notes)
    second = teach_activity(
        logs, first.text.replace("{kind: item}", "{kind: item, name: spoon}"), "tea"
    )
    assert "take the spoon" in replay_prompts(second, "+mug")[0].text


@pytest.mark.parametrize(
    ("language", "label", "name", "instruction"),
    [
        (
            "de",
            "Kühlschrank",
            "den Kühlschrank schließen",
            "Bitte schließen Sie jetzt den Kühlschrank.",
        ),
        (
            "de-AT",
            "kühlschranktür",
            "die Kühlschranktür schließen",
            "Bitte schließen Sie jetzt die Kühlschranktür.",
        ),
        ("de", "Frosti", "„Frosti“ schließen", "Bitte schließen Sie jetzt „Frosti“."),
        (
            "es",
            "Nevera grande",
            "cerrar la nevera grande",
            "Por favor, cierre ahora la nevera grande.",
        ),
        ("fr", "armoire", "fermer l'armoire", "Veuillez maintenant fermer l'armoire."),
    ],
)
def test_steps_are_whole_sentences_in_the_homes_language(language, label, name, instruction):
    text = HOME.replace("fridge: {", f"fridge: {{name: {label}, ") + f"language: {language}\n"
    result = teach_activity(build_attempts("+mug +fridge -fridge"), text, "tea")
    (prompt,) = replay_prompts(result, "+mug +fridge")
    assert prompt.text.endswith(f": {name}.")
    assert result.activity.get_step(prompt.step).wording.instruction == instruction


FAMILY = """\
activities:
  tea:
    name: a cuppa
    start: {window: 15:00-16:00}
    steps: # as she likes it
      # Her sister's words.
      - id: bag
        name: find a tea bag
        evidence: caddy
        patience: 20m  # she is slow here
        wording: {hint: "Tea #1, love?", instruction: Take a bag.}
      - {id: stir, name: stir it, optional: true}
      - {id: pills, evidence: pills}
"""


def test_activity_that_exists_keeps_its_words_comments_and_safety_steps():
    result = teach_activity(build_attempts(TEA), HOME + FAMILY, "tea")
    before, after = parse_home(HOME + FAMILY).activities["tea"], result.activity
    assert (after.name, after.start) == (before.name, before.start)
    assert after.get_step("bag") == before.get_step("bag")
    assert {"bag", "pills", "hob-off"} <= set(get_required_ids(result))
    for fragment in ("# as she likes it", "# Her sister's words.", "# she is slow here", "#1"):
        assert result.text.count(fragment) == 1
    assert 'No sensor saw "stir it", "pills".' in result.findings


def test_teaching_again_retains_the_comments_of_the_pattern():
    text = teach_activity(build_attempts(TEA), HOME, "tea").text
    text = text.replace("    pattern:\n", "    # Above it.\n    pattern:\n      # Inside it.\n")
    text = teach_activity(build_attempts(TEA), text, "tea").text
    assert text.count("# Above it.") == text.count("# Inside it.") == 1


@pytest.mark.parametrize("text", [HOME, HOME + FAMILY, HOME + "activities: {tea: {hazard: true}}"])
@pytest.mark.parametrize("script", [TEA, "+cupboard +pills -cupboard +X12", "+hot_tap", "+pir"])
def test_teach_is_idempotent(text, script):
    if script != TEA:
        text = text.replace("evidence: caddy", "evidence: pir")
    first = teach_activity(build_attempts(script), text, "tea")
    assert teach_activity(build_attempts(script), first.text, "tea").text == first.text


def test_outlier_attempt_is_dropped():
    result = teach_activity(build_attempts(*[TEA] * 5, "+sugar"), HOME, "tea")
    assert result.text == teach_activity(build_attempts(TEA), HOME, "tea").text
    assert "in day5: it is unlike the others" in result.notes[0]


@pytest.mark.parametrize(
    ("logs", "cause"),
    [
        (build_attempts(TEA, TEA), "found 2 usable attempts"),
        ([build_log(TEA)] * 5, "given twice"),
        (build_attempts(TEA + " 20000"), "lasts 6 hours"),
        (build_attempts("+mug", "+sugar", "+fridge", "+hob", "+pills"), "in day2 used: fridge"),
        (build_attempts(*["+mug +caddy"] * 3, *["+hob +fridge"] * 3), "too little in common"),
        ([build_log(TEA, marked=False)], "mark no attempt"),
        ([mark_whole_log(build_log(TEA), "teas")], 'did you mean "teas"'),
    ],
)
def test_unusable_attempts_are_rejected_with_cause(logs, cause):
    with pytest.raises(PromptingError, match=cause):
        teach_activity(logs, HOME, "tea")


def test_command_writes_a_new_file_and_overwrites_no_log_or_edit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("home.yaml").write_text(HOME)
    lines = []
    for log in build_attempts(TEA):
        rows = zip(map(log.clock, log.times), log.sensors, log.values, strict=True)
        first, *middle, last = map(" ".join, rows)
        lines += [f"{first} tea begin", *middle, f"{last} tea end"]
    Path("log.txt").write_text("\n".join(lines))

    def run(output, *more):
        arguments = ["teach", "log.txt", "--home", "home.yaml", "--activity", "tea", "-o", output]
        return CliRunner().invoke(main, [*arguments, *more])

    assert "4. turn off the hob (hazard)" in run("new.yaml").output
    assert load_home("new.yaml").activities["tea"].is_rule_based
    assert Path("home.yaml").read_text() == HOME
    assert run("new.yaml").exit_code == 0
    Path("new.yaml").write_text("# edited")
    assert "--force" in run("new.yaml").output
    assert run("log.txt", "--force").exit_code == 1
    assert run("new.yaml", "--force").exit_code == 0


@pytest.mark.skipif(not (DATA / "casas-adlerror").is_dir(), reason="the CASAS sets are absent")
def test_five_real_attempts_teach_enough_to_catch_the_scripted_errors():
    normal, errors = (read_attempts(DATA / f"casas-adl{kind}") for kind in ("normal", "error"))
    shares = measure_teaching(normal, errors, read_sensors_only_home(), tasks="345")
    assert compute_mean_rate(shares, "345", "hit") >= 0.85
    assert compute_mean_rate(shares, "345", "false") <= 0.08


def test_similar_durations_are_reported_without_range():
    alike, unlike = (
        build_attempts("+caddy 570 +mug"),
        build_attempts(*["+caddy 570 +mug"] * 4, "+caddy 870 +mug"),
    )
    assert (
        "From 5 attempts, which took about 10 minutes each."
        in teach_activity(alike, HOME, "tea").findings
    )
    assert any(
        "10 minutes to 15 minutes" in item for item in teach_activity(unlike, HOME, "tea").findings
    )
