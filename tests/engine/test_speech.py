"""The speech gate: an emergency and the medicine rules apply to every source of text."""

from datetime import time

import pytest

from prompting.engine.engine import Engine
from prompting.errors import PromptingError
from prompting.formatting import HOUR, MINUTE
from prompting.home.medicine_terms import mentions_medicine
from tests.engine.driver import Driver, build_home
from tests.engine.resident import Resident, build_everyday_home

BOX = "sensors: {box: {kind: item}, hall: {kind: motion}}\n"
DOSE = "medicine: {morning: {sensor: box, window: 08:00-12:00}}\n"
TABLETS = "Take your tablets now"


@pytest.mark.parametrize("kind", ["smoke", "gas", "leak", "sos"])
def test_emergency_suppresses_night_exit_prompt(kind):
    home = Resident(
        build_everyday_home("night_door", sensors__alarm={"kind": kind}), "2026-06-01 01:00"
    )
    home.move_to("bedroom").wait_until("02:00").turn_on("alarm").leave_home()
    home.wait_seconds(10 * MINUTE)
    assert (home.prompts, home.suppression_causes) == ([], ["an emergency"])


def test_smoke_replaces_hob_prompt_with_alert():
    home = Driver(build_home("sensors: {hob: {kind: burner}, smoke: {kind: smoke}}")).turn_on("hob")
    home.wait_until("12:29").turn_on("smoke").wait_until("12:31")
    assert (home.prompts, home.format_times(home.alerts)) == ([], ["12:29:00", "12:30:00"])


def test_prompts_resume_30_minutes_after_alarm_stops():
    home = Resident(build_everyday_home("lunch", sensors__gas={"kind": "gas"}), "2026-06-01 10:00")
    home.stay_in("living_room", "13:20").turn_on("gas").stay_in("living_room", "13:40")
    home.turn_off("gas")
    assert home.stay_in("living_room", "15:00").prompt_times == ["14:10"]


def test_emergency_withdraws_prompt_but_allows_manual_prompt():
    home = Driver(build_home("sensors: {smoke: {kind: smoke}}"))
    home.add_reminder("Lunch.", time(12, 1), days=["monday"]).wait_until("12:01:05")
    assert home.status.prompt
    assert home.turn_on("smoke").status.prompt is None
    assert home.send_prompt("Please go outside.").prompts[-1].text == "Please go outside."


@pytest.mark.parametrize("dose", ["", DOSE])
@pytest.mark.parametrize("is_opened", [True, False])
def test_routine_about_medicine_obeys_medicine_rules(dose, is_opened):
    routine = f"routines: {{r: {{sensors: [box], window: 07:00-10:00, wording: {TABLETS}}}}}"
    home = Driver(build_home(BOX + dose + routine), "2026-06-01 00:00").turn_off("box")
    home.wait_until("08:05")
    if is_opened:
        home.pulse_sensors("box")
    home.wait_until("09:59").pulse_sensors("hall").wait_until("11:00")
    texts = [prompt.text for prompt in home.prompts if prompt.kind == "routine"]
    assert texts == ([] if is_opened else [home.home.phrases.check_medicine])


@pytest.mark.parametrize("is_opened", [True, False])
def test_unflagged_activity_about_medicine_gets_one_neutral_check(is_opened):
    activity = f"activities: {{a: {{start: {{window: 10:00-11:00}}, wording: {TABLETS}}}}}"
    home = Driver(build_home(BOX + DOSE + activity), "2026-06-01 00:00").turn_off("box")
    home.wait_until("08:05")
    if is_opened:
        home.pulse_sensors("box")
    texts = [prompt.text for prompt in home.wait_until("12:00").prompts if prompt.kind == "start"]
    assert texts == ([] if is_opened else [home.home.phrases.check_medicine])


@pytest.mark.parametrize(
    "command",
    [
        (Engine.add_reminder, "Take your morning pills", time(13), None, ["monday"]),
        (Engine.send_prompt, TABLETS),
    ],
)
def test_manual_text_about_medicine_is_rejected_with_advice(command):
    with pytest.raises(PromptingError, match="Add a dose"):
        Driver(build_home(BOX)).run_command(*command)


def test_stored_reminder_about_medicine_is_suppressed_after_opening():
    home = Driver(build_home(BOX + DOSE), "2026-06-01 00:00").turn_off("box")
    saved = home.add_reminder("Hello", time(10), days=["monday"]).engine.dump_state()
    saved["rules"]["reminders"]["reminders"][0]["text"] = "Take your morning pills"
    home.engine.restore_state(saved)
    home.wait_until("07:55").pulse_sensors("box").wait_until("12:00")
    assert home.prompts == []
    assert "replace it with a dose" in home.alerts[0].text


def test_unstarted_hazardous_activity_raises_only_missed_alert():
    home = Driver(
        build_home("activities: {Cook_Dinner: {hazard: true, start: {window: 17:00-18:00}}}")
    )
    home.wait_seconds(8 * HOUR)
    assert home.prompts == []
    assert [(alert.kind, alert.urgent) for alert in home.alerts] == [("missed", False)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Take your tablet.", True),
        ("Time for your MEDS", True),
        ("take_medicine", True),
        ("Time for your atorvastatin", True),
        ("Ramipril now, please", True),
        ("It is the first of April.", False),
        ("Bitte die Blutdrucktabletten nehmen", True),
        ("Tómate la medicación", True),
        ("Prends tes comprimés", True),
        ("Time for your lansoprazole", True),
        ("Bitte das Metoprolol und das Torasemid", True),
        ("Zeit für das Schmerzpflaster", True),
        ("Toma la quetiapina", True),
        ("Ponte el parche", True),
        ("Prends ton Doliprane", True),
        ("N\u2019oublie pas l\u2019amlodipine", True),
        ("Use the blue puffer, 100 mcg", True),
        ("Caroline is bringing the pram and a mandarin.", False),
        ("Es gibt Rosinen und Apfelsinen in der Kantine.", False),
        ("Hay golosinas en la cocina.", False),
        ("Ta cousine vient voir le lapin et le sapin.", False),
        ("Please charge the tablet.", False),
        ("Plump the pillow, and lay the table.", False),
        ("The medical centre rang.", False),
    ],
)
def test_text_about_medicine_is_detected(text, expected):
    assert mentions_medicine(text) == expected
