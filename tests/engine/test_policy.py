"""The prompting policy: escalation, fading, suppression, rate limits and modes."""

import pytest

from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.home import parse_home
from tests.engine.driver import Driver, build_home

CHORE = """
sensors: {a: , b: }
activities:
  chore:
    patience: 1m
    rest: 0
    steps:
      - {id: one, evidence: a}
      - id: two
        evidence: b
        wording: {hint: A hint, instruction: Do it now, media: /two.png}
"""


def create_home(policy="", start="2026-06-01 12:00", step=""):
    return Driver(build_home(f"{CHORE}        {step}\npolicy: {{adapt: no, {policy}}}"), start)


def test_prompt_levels_escalate_to_alert():
    home = create_home().pulse_sensors("a").wait_seconds(3600)
    assert [(prompt.level, prompt.text, prompt.media) for prompt in home.prompts] == [
        (1, "A hint", None),
        (2, "Do it now", None),
        (3, "Do it now", "/two.png"),
    ]
    assert home.alert_kinds == ["stall"]
    home = create_home("first_level: 2").pulse_sensors("a").wait_seconds(999)
    assert [prompt.level for prompt in home.prompts] == [2, 3]


def test_prompts_fade_after_unaided_attempts_and_recover_after_stall():
    home = create_home("first_level: 2")

    def measure_first_prompt(unaided_count):
        for _ in range(unaided_count):
            home.pulse_sensors("a", "b").wait_seconds(900)
        start, previous_count = home.now, len(home.prompts)
        home.pulse_sensors("a").wait_seconds(130).pulse_sensors("b").wait_seconds(900)
        prompt = home.prompts[previous_count]
        return prompt.level, prompt.time - start

    assert [measure_first_prompt(n) for n in (2, 3, 6, 20, 0)] == [
        (2, 60),
        (1, 60),
        (1, 90),
        (1, 120),
        (2, 60),
    ]


@pytest.mark.parametrize(
    ("suppress_prompts", "expected_cause"),
    [
        (lambda home: home.set_snooze(3600), "snooze"),
        (lambda home: home.set_mode("away"), "away mode"),
        (lambda home: home.set_mode("visitor"), "visitor mode"),
        (lambda home: home.wait_until("23:00"), "quiet hours"),
    ],
)
def test_suppressed_prompt_is_recorded_once_and_alert_is_raised(suppress_prompts, expected_cause):
    home = suppress_prompts(create_home())
    start = home.now
    home.pulse_sensors("a").wait_seconds(999)
    assert home.prompts == []
    assert home.suppression_causes == [expected_cause]
    assert home.alert_kinds == ["stall"]
    assert home.alerts[0].time == start + 360
    assert expected_cause in home.alerts[0].text


def test_prompt_is_emitted_when_suppression_ends():
    home = create_home().set_snooze(100).pulse_sensors("a").wait_seconds(110)
    assert [(prompt.level, prompt.time) for prompt in home.prompts] == [(1, home.now - 12)]
    home = create_home("pause: 90s").pulse_sensors("a").wait_seconds(250)
    assert home.format_times(home.prompts) == ["12:01:00", "12:02:30", "12:04:00"]


@pytest.mark.parametrize(("rate_limit", "expected_total"), [("per_hour: 2", 4), ("per_day: 2", 2)])
def test_rate_limits_survive_restart(rate_limit, expected_total):
    home = create_home(rate_limit).pulse_sensors("a").wait_seconds(400).pulse_sensors("b")
    home.restart_engine().pulse_sensors("a").wait_seconds(400).pulse_sensors("b")
    assert (len(home.prompts), home.alert_kinds) == (2, ["stall", "stall"])
    home.wait_until("14:00").pulse_sensors("a").wait_seconds(400)
    assert len(home.prompts) == expected_total


@pytest.mark.parametrize("date", ["2026-03-29", "2026-10-25", "2026-07-01"])
def test_quiet_hours_follow_wall_clock_across_dst_change(date):
    home = create_home(start=f"{date} 00:30").wait_until("06:57").pulse_sensors("a")
    home.wait_until("07:00:30")
    assert home.format_times(home.prompts) == ["07:00:00"]


def test_shadow_mode_is_default_and_persists_in_visitor_mode():
    home = Driver(parse_home("name: a\nzone: UTC" + CHORE)).pulse_sensors("a").wait_seconds(999)
    assert [prompt.shadow for prompt in home.prompts] == [True] * 3
    assert "Nothing was said" in home.alerts[0].text
    assert home.set_mode("visitor").status.shadow
    assert not home.send_prompt("Hello").prompts[-1].shadow


def test_mode_survives_restart_unless_home_file_changes_it():
    home = create_home().set_mode("away").restart_engine()
    assert home.status.mode == "away"
    home.home.mode = "shadow"
    assert home.restart_engine().status.mode == "shadow"


def test_study_mode_emits_one_prompt_per_need_and_no_alert():
    home = Driver(parse_home("name: a\nstudy: true" + CHORE), "2026-06-01 03:00")
    home.pulse_sensors("a").set_sensor_state("b", None).wait_seconds(5 * 86400)
    assert ([prompt.shadow for prompt in home.prompts], home.alerts) == ([False], [])


@pytest.mark.parametrize(("flag", "expected_count"), [("hazard", 3), ("medicine", 1)])
def test_hazard_or_medicine_step_gets_only_neutral_check(flag, expected_count):
    home = create_home(step=f"{flag}: true").pulse_sensors("a").wait_seconds(61)
    home.acknowledge_message(home.prompts[0].id).wait_seconds(999)
    assert (len(home.prompts), home.alert_kinds) == (expected_count, [flag])
    home.send_prompt("Do it now", "chore", "two", 3).send_prompt("", "chore")
    assert all("check" in prompt.text and prompt.media is None for prompt in home.prompts)


def test_unflagged_step_on_burner_is_hazard():
    home = Driver(build_home(CHORE.replace("b: }", "b: {kind: burner, name: stove}}")))
    home.pulse_sensors("a").wait_seconds(999)
    assert {prompt.text for prompt in home.prompts} == {"Please check the stove."}


def test_default_phrases_follow_language_setting():
    home = Driver(build_home(CHORE + "        medicine: yes\nlanguage: de")).pulse_sensors("a")
    home.wait_seconds(61)
    assert home.prompts[0].text.startswith("Bitte schauen Sie")


def test_alerts_and_prompts_can_be_disabled_per_activity():
    home = Driver(build_home(CHORE + "    alert: false")).pulse_sensors("a").wait_seconds(999)
    assert home.alerts == []
    home = Driver(build_home(CHORE + "    prompt: false")).pulse_sensors("a").wait_seconds(999)
    assert (home.prompts, home.alerts, home.progress) == ([], [], [("chore", "two")])


@pytest.mark.parametrize(
    "command",
    [
        (Engine.set_mode, 0, "loud"),
        (Engine.set_snooze, 0, float("nan")),
        (Engine.set_snooze, 0, -1),
        (Engine.advance, float("nan")),
        (Engine.sense, 1e300, "a", "on"),
        (Engine.restore_state, {"version": 99}),
        (Engine.restore_state, {"mode": 3}),
    ],
)
def test_invalid_input_is_rejected_without_state_change(command):
    engine = create_home().pulse_sensors("a").engine
    method, *arguments = command
    initial_state = engine.dump_state()
    with pytest.raises(PromptingError):
        method(engine, *arguments)
    assert engine.dump_state() == initial_state
