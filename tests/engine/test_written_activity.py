"""Activities whose steps are written in the home file."""

import random

import pytest

from tests.engine.driver import Driver, build_home, load_example_home

CHORE = """
sensors: {a: , b: , c: , knob: {kind: button}}
activities:
  chore:
    patience: 1m
    rest: 0
    steps:
      - {id: one, evidence: a}
      - {id: two, evidence: b}
      - {id: three, evidence: c}
"""


def test_stall_is_prompted_without_further_events():
    home = Driver(load_example_home("tea"))
    home.send_reading("kettle", "2000").wait_seconds(20).pulse_sensors("tea_caddy")
    home.wait_until("12:03").send_reading("kettle", "0.4")
    home.wait_until("13:00")
    assert [(prompt.step, prompt.level) for prompt in home.prompts] == [
        ("pour", 1),
        ("pour", 2),
        ("pour", 3),
    ]
    assert home.format_times(home.prompts) == ["12:06:00", "12:07:00", "12:08:00"]
    assert home.prompts[0].text == "The kettle has boiled. Your tea is nearly ready."
    assert (home.alert_kinds, home.format_times(home.alerts)) == (["stall"], ["12:11:00"])


def make_tea(home, rng):
    def wait_randomly(max_seconds=40):
        home.wait_seconds(rng.uniform(2, max_seconds))

    sensors = ["tea_caddy", *rng.sample(["mug_cupboard", "fridge"], rng.randint(0, 2))]
    rng.shuffle(sensors)
    boil_start_index, boil_end_index = sorted(rng.choices(range(len(sensors) + 1), k=2))
    for sensor in [*sensors[:boil_start_index], "kettle_tilt"]:
        home.pulse_sensors(sensor)
        wait_randomly(25)
    home.send_reading("kettle", "2100")
    for sensor in sensors[boil_start_index:boil_end_index]:
        wait_randomly()
        home.pulse_sensors(sensor)
    home.wait_seconds(rng.uniform(60, 200)).send_reading("kettle", "0")
    for sensor in [*sensors[boil_end_index:], "kettle_tilt", "fridge", "tea_caddy"]:
        wait_randomly()
        home.pulse_sensors(sensor)


@pytest.mark.parametrize("seed", range(5))
def test_simulated_ordinary_week_raises_no_prompt_or_alert(seed):
    rng, home = random.Random(seed), Driver(load_example_home("tea"), "2026-03-26 00:00")
    for day in ("03-26", "03-27", "03-28", "03-29", "03-30", "03-31", "04-01"):  # DST starts
        for hour in range(7, 22):
            home.wait_until(f"2026-{day} {hour:02}:{rng.randrange(10):02}")
            home.pulse_sensors("kitchen_motion")
            if hour in (7, 11, 16, 20):
                make_tea(home, rng)
            elif hour == 18:  # pasta, with water from the kettle
                home.send_reading("kettle", "2000").wait_seconds(150).turn_off("kettle")
                home.pulse_sensors("kettle_tilt").turn_on("hob")
                for _ in range(8):
                    home.wait_seconds(rng.uniform(60, 300))
                    home.pulse_sensors("kitchen_motion", seconds=30)
                home.turn_off("hob")
            else:
                home.pulse_sensors(*rng.sample(["fridge", "mug_cupboard", "kettle_tilt"], 2))
    assert (home.prompts, home.alerts, home.suppression_causes) == ([], [], [])
    assert home.progress.count((None, None)) == 28


def test_prompts_stop_when_step_is_done():
    home = Driver(build_home(CHORE)).pulse_sensors("a").wait_seconds(70).pulse_sensors("b", "c")
    home.wait_seconds(3600)
    assert (home.prompted_steps, home.alerts) == (["two"], [])
    assert home.progress == [("chore", "two"), ("chore", "three"), (None, None)]


def test_skipped_step_is_prompted_after_grace_period():
    home = Driver(build_home(CHORE)).pulse_sensors("a", "c").wait_seconds(20)
    assert (home.prompted_steps, home.format_times(home.prompts)) == (["two"], ["12:00:17"])
    assert home.prompts[0].text == "One step may still be left: two."
    home = Driver(build_home(CHORE)).pulse_sensors("a", "c").wait_seconds(5).pulse_sensors("b")
    home.wait_seconds(999)
    assert home.prompts == []


def test_any_order_prompts_only_after_stall():
    home = Driver(build_home(CHORE + "    order: any")).pulse_sensors("a", "c").wait_seconds(70)
    assert home.format_times(home.prompts) == ["12:01:02"]


def test_wrong_order_is_prompted_immediately():
    home = Driver(load_example_home("washing-hands")).pulse_sensors("flush").pulse_sensors("tap")
    home.pulse_sensors("towel")
    assert (home.prompted_steps, home.format_times(home.prompts)) == (["soap"], ["12:00:04"])
    assert home.prompts[0].reason == '"dry your hands" came before "use the soap"'


def test_tap_may_be_turned_off_during_soaping_but_not_left_on():
    home = Driver(load_example_home("washing-hands")).pulse_sensors("flush", "tap", "soap")
    home.turn_on("tap").wait_seconds(20)
    assert home.turn_off("tap").pulse_sensors("towel").wait_until("12:30").prompts == []
    home.turn_on("tap").pulse_sensors("soap", "towel").wait_seconds(20)
    assert home.prompted_steps == ["water-off"]


def test_tap_alone_starts_no_attempt():
    home = Driver(load_example_home("washing-hands")).pulse_sensors("tap", "towel")
    home.wait_seconds(999)
    assert home.rule_outputs == []


def test_end_mark_prompts_for_missing_step():
    home = Driver(build_home(CHORE + "    order: any")).mark_activity("chore", True)
    home.pulse_sensors("a", "c")
    home.mark_activity("chore", False)
    assert (home.prompted_steps, home.progress[-1]) == (["two"], (None, None))
    assert home.pulse_sensors("b").wait_seconds(999).alerts == []


def test_restart_after_end_mark_with_missing_step_raises_gap_alert():
    home = Driver(build_home(CHORE)).mark_activity("chore", True).pulse_sensors("a", "b")
    home.mark_activity("chore", False).restart_engine().wait_seconds(999)
    assert home.alert_kinds == ["gap"]


def test_repeated_start_mark_preserves_progress():
    home = Driver(build_home(CHORE)).mark_activity("chore", True).pulse_sensors("a", "b")
    assert home.mark_activity("chore", True).wait_seconds(61).prompted_steps == ["three"]


def test_needs_all_and_lasting_constrain_step_completion():
    text = CHORE.replace("evidence: b}", "evidence: [b, knob], needs: all}")
    text = text.replace("evidence: c}", "evidence: c, lasting: 10s}")
    home = Driver(build_home(text)).pulse_sensors("a", "b")
    assert home.status.step == "two"
    assert home.send_reading("knob", "single").pulse_sensors("c", seconds=9).status.step == "three"
    assert home.turn_on("c").wait_seconds(10).status.activity is None


def test_sensor_shared_by_two_steps_completes_them_in_order():
    home = Driver(build_home(CHORE.replace("evidence: c", "evidence: a"))).pulse_sensors("a", "a")
    home.wait_seconds(30)
    assert home.prompts == []
    assert home.pulse_sensors("b").status.step == "three"
    assert home.pulse_sensors("a").status.activity is None


def test_unconfirmed_attempt_is_discarded_without_output():
    home = build_home(CHORE + "    sure_after: 2")
    assert Driver(home).pulse_sensors("a").wait_seconds(3600).rule_outputs == []
    assert Driver(home).pulse_sensors("a", "b").wait_seconds(70).prompted_steps == ["three"]


def test_step_timeout_adapts_to_slow_pace_within_bounds():
    home = Driver(build_home(CHORE + "policy: {fading: false}"))
    prompt_counts = []
    for _ in range(5):
        previous_count = len(home.prompts)
        home.pulse_sensors("a").wait_seconds(100).pulse_sensors("b", "c").wait_seconds(3600)
        prompt_counts.append(len(home.prompts) - previous_count)
    assert prompt_counts == [1, 1, 1, 0, 0]
    start = home.now
    assert home.pulse_sensors("a").wait_seconds(200).prompts[-1].time == start + 180


def test_acknowledging_prompt_completes_step():
    home = Driver(build_home(CHORE)).pulse_sensors("a").wait_seconds(61)
    home.acknowledge_message(home.prompts[0].id).pulse_sensors("c").wait_seconds(3600)
    assert (home.prompted_steps, home.alerts) == (["two"], [])


WITH_START = CHORE + "    start: {window: 13:00-14:30, days: [mon, Tuesday]}"


def test_start_prompts_are_spread_over_window():
    home = Driver(build_home(WITH_START)).wait_until("15:00")
    assert home.format_times(home.prompts) == ["13:00:00", "13:30:00", "14:00:00"]
    assert home.prompts[0].text == "It may be a good time for this: chore."
    assert (home.alert_kinds, home.format_times(home.alerts)) == (["missed"], ["14:30:00"])
    assert len(home.pulse_sensors("a", "b", "c").wait_until("2026-06-03 23:00").prompts) == 6


def test_completed_activity_gets_no_start_prompt():
    home = Driver(build_home(WITH_START)).pulse_sensors("a", "b", "c").restart_engine()
    home.wait_until("15:00")
    assert home.prompts == []
    home = Driver(build_home(WITH_START)).wait_until("13:05").restart_engine().wait_until("13:10")
    home.pulse_sensors("a", "b", "c")
    assert (len(home.wait_until("15:00").prompts), home.alerts) == (1, [])


@pytest.mark.parametrize(
    ("start_time", "expected"),
    [("10:59", False), ("11:00", True), ("15:29", True), ("15:31", False)],
)
def test_activity_is_recognised_only_near_its_window(start_time, expected):
    def is_recognised(text):
        return bool(
            Driver(build_home(text), f"2026-06-01 {start_time}").pulse_sensors("a").progress
        )

    assert is_recognised(WITH_START) == expected
    assert is_recognised(WITH_START.replace("days:", "anytime: true, days:"))


def test_cancelled_attempt_is_neither_prompted_nor_counted_as_done():
    home = Driver(build_home(WITH_START)).mark_activity("chore", True).wait_seconds(10)
    home.cancel_activity("chore")
    assert home.wait_until("12:59").prompts == []
    home.wait_until("15:00")
    assert home.outcomes == [("chore", "cancelled", False), ("chore", "missed", True)]


def test_every_attempt_has_outcome():
    home = Driver(build_home(CHORE)).pulse_sensors("a", "b", "c").pulse_sensors("a")
    home.wait_seconds(70).pulse_sensors("b", "c")
    home.pulse_sensors("a").wait_seconds(3600).pulse_sensors("a").restart_engine()
    assert [(result, helped) for _, result, helped in home.outcomes] == [
        ("done", False),
        ("done", True),
        ("unfinished", True),
        ("unknown", False),
    ]


def test_silence_cause_matches_each_stage():
    home = Driver(build_home(CHORE.replace("rest: 0", "rest: 10m"))).pulse_sensors("a")
    causes = [home.silence_causes] + [
        home.wait_seconds(seconds).silence_causes for seconds in (60, 120, 180)
    ]
    causes += [home.pulse_sensors("b", "c").silence_causes, home.wait_seconds(600).silence_causes]
    causes.append(home.wait_until("23:00").pulse_sensors("a").wait_seconds(70).silence_causes)
    assert causes == [
        ["not overdue"],
        ["waiting to repeat"],
        ["waiting to alert"],
        ["handed to the carer"],
        ["resting"],
        [],
        ["quiet hours"],
    ]
    assert home.alert_messages[1].over
