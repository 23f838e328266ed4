"""How long a prompt is displayed, and which prompts can have a recording."""

from datetime import time

import pytest

from prompting.engine.engine import Engine
from prompting.engine.policy.recordable import (
    Utterance,
    is_neutral_check,
    list_recordable_utterances,
)
from prompting.formatting import MINUTE
from tests.engine.driver import Driver, build_home
from tests.engine.resident import Resident, build_everyday_home

TEA = """
policy: {repeat_after: 5m, alert_after: 20m}
sensors: {caddy: {kind: door}, kettle: {kind: power}, hob: {kind: burner}, box: {kind: item}}
activities:
  tea:
    give_up: 1h
    steps:
      - {id: bag, evidence: caddy}
      - {id: boil, evidence: kettle}
      - {id: warm, evidence: hob, hazard: true, wording: Turn on the hob.}
      - {id: sweeten, evidence: box, wording: Add your pills.}
"""
DOSE = "sensors: {box: {kind: item}}\nmedicine: {pills: {sensor: box, window: 12:00-14:00}}"


def start_stalled_step():
    return Driver(build_home(TEA)).pulse_sensors("caddy").wait_until("12:04")


def start_dose_check():
    return Driver(build_home(DOSE), "2026-06-01 06:00").turn_off("box").wait_until("12:02")


def start_hob_check():
    return Driver(build_home("sensors: {hob: {kind: burner}}")).turn_on("hob").wait_until("12:45")


def start_missed_lunch():
    return Resident(build_everyday_home("lunch"), "2026-06-01 10:00").stay_in(
        "living_room", "14:30"
    )


def start_question():
    home = Resident(build_everyday_home("no_movement"), "2026-06-01 10:00").walk_through()
    return home.wait_until("16:00")


def start_reminder():
    home = Driver(build_home("")).add_reminder("Ring Anna.", time(12, 1), days=["monday"])
    return home.wait_until("12:20")


def start_drink_reminder():
    start = "{window: 09:00-19:00, every: 2h, unless: tap}"
    text = f"sensors: {{tap: {{kind: door}}}}\nactivities: {{drink: {{start: {start}}}}}"
    return Driver(build_home(text), "2026-06-01 06:00").turn_off("tap").wait_until("09:10")


@pytest.mark.parametrize(
    ("start_need", "end_display"),
    [
        (start_stalled_step, lambda home: home.turn_on("kettle")),
        (start_stalled_step, lambda home: home.set_mode("visitor")),
        (start_stalled_step, lambda home: home.set_snooze(10 * MINUTE)),
        (start_dose_check, lambda home: home.turn_on("box")),
        (start_dose_check, lambda home: home.set_sensor_state("box", None)),
        (start_dose_check, lambda home: home.start_outage()),
        (start_dose_check, lambda home: home.wait_until("12:11")),
        (start_hob_check, lambda home: home.turn_off("hob")),
        (start_missed_lunch, lambda home: home.cook_for(15)),
        (start_missed_lunch, lambda home: home.leave_home().wait_seconds(30 * MINUTE)),
        (start_question, lambda home: home.walk_through()),
        (start_drink_reminder, lambda home: home.pulse_sensors("tap")),
        (start_reminder, lambda home: home.wait_until("12:32")),
    ],
)
def test_expired_prompt_is_displayed_only_while_its_need_stands(start_need, end_display):
    home = start_need()
    assert home.status.prompt == home.prompts[-1] and home.prompts[-1].expires < home.now
    assert home.reload_state().status.prompt == home.prompts[-1]
    assert end_display(home).status.prompt is None


@pytest.mark.parametrize("start_need", [start_stalled_step, start_missed_lunch, start_question])
def test_emitted_prompts_are_recordable(start_need):
    home = start_need().wait_seconds(15 * MINUTE)
    utterances = {Utterance(p.text, p.activity, p.step) for p in home.prompts}
    assert utterances and utterances <= set(list_recordable_utterances(home.home))


@pytest.mark.parametrize("start_need", [start_dose_check, start_hob_check])
def test_checks_are_neutral(start_need):
    home = start_need()
    assert is_neutral_check(home.home, Utterance(home.prompts[0].text))


def test_risky_step_is_not_recordable_and_new_wording_has_a_new_key():
    utterances = list_recordable_utterances(build_home(TEA))
    assert {utterance.step for utterance in utterances} == {"bag", "boil"}
    edited = list_recordable_utterances(build_home(TEA.replace("id: boil", "id: boil, name: heat")))
    old_keys = {utterance.key for utterance in utterances}
    assert {utterance.step for utterance in edited if utterance.key in old_keys} == {"bag"}


def test_request_for_help_stays_a_condition_until_it_is_seen_and_somebody_moves():
    home = start_question().run_command(Engine.request_help).run_command(Engine.request_help)
    assert home.alert_kinds.count("sos") == 1 and home.status.prompt is None
    call = next(alert for alert in home.alerts if alert.kind == "sos")

    def has_call():
        return any(condition.kind == "sos" for condition in home.status.conditions)

    home.wait_seconds(10 * MINUTE).walk_through()
    assert call.urgent and has_call()
    home.acknowledge_message(call.id).wait_seconds(10 * MINUTE)
    assert has_call()
    home.walk_through()
    assert not has_call()
