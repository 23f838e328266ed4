"""An activity with `start: learned`, run with the model of the simulated flat."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from prompting.classifier.learned_start import TrialCounts
from prompting.classifier.model_file import save_model
from prompting.daemon.config_loader import _warn_if_model_missing
from prompting.demo import sample
from prompting.engine.causes import Cause
from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.formatting import HOUR, format_time
from prompting.logs import read_logs
from prompting.summaries.day_summary import summarize_days
from tests.engine.resident import Resident
from tests.sample_starts import build_start_home, train_start_model


class ModelledResident(Resident):
    """Sleeps from 04:00 until `rises_at`, and washes. Only breakfast has a learned start."""

    def __init__(self, rises_at="07:15", start_changes=None, **home_changes):
        super().__init__(build_start_home(**home_changes), "2026-06-01 04:00")
        model = train_start_model()
        start = replace(model.starts["breakfast"], **start_changes or {})
        self.model = replace(model, starts={"breakfast": start})
        self.engine = Engine(self.home, self.model)
        self.decisions = self.engine.advance(self.now)
        self.stay_in("bedroom", rises_at, interval=2400).stay_in("bathroom", 15, interval=40)

    def reload_state(self, home=None):
        saved_state = json.loads(json.dumps(self.engine.dump_state(), allow_nan=False))
        self.engine = Engine(home or self.home, self.model)
        self.engine.restore_state(saved_state)
        return self

    def make_breakfast(self, minutes=20):
        return self.cook_for(minutes / 2).pulse_sensors("fridge").cook_for(minutes / 2)

    def sit_until(self, time_text="12:00"):
        return self.stay_in("living_room", time_text)


def test_replay_prompts_only_for_the_two_missed_meals():
    home = build_start_home()
    (log,) = read_logs([sample.LAPSES_PATH], home).logs
    prompts = [d for d in play(Engine(home, train_start_model()), log) if isinstance(d, Prompt)]
    days = [(p.activity, format_time(p.time, home.zone, 0).partition(" on ")[2]) for p in prompts]
    assert days == [("breakfast", "Fri 15 May"), ("dinner", "Sun 17 May")]


def test_missed_activity_gets_one_prompt_with_its_wording_and_reason():
    resident = ModelledResident().sit_until()
    (prompt,) = resident.prompts
    assert prompt.text == "Good morning. How about some breakfast?"
    assert "of getting up" in prompt.reason
    assert resident.outcomes == [("breakfast", "missed", True)]


def test_observed_activity_is_done_in_the_status_and_the_day_summary():
    resident = ModelledResident().make_breakfast().sit_until()
    assert not resident.prompts
    assert resident.outcomes == [("breakfast", "done", False)]
    (routine,) = resident.status.routines
    assert (routine.id, routine.result, routine.meal) == ("breakfast", "done", True)
    for status in (resident.status, None):
        items = summarize_days(resident.home, resident.decisions, status)
        assert [item.result for item in items if item.rule == "breakfast"] == ["done"]


def test_brief_visit_to_the_kitchen_is_not_the_activity():
    assert len(ModelledResident().cook_for(2).sit_until().prompts) == 1


def test_activity_after_the_prompt_is_done():
    resident = ModelledResident().sit_until("08:40").make_breakfast().sit_until()
    assert resident.outcomes == [("breakfast", "done", True)]


def test_due_time_follows_getting_up():
    early, late = (
        ModelledResident(time).sit_until().prompts[0].time for time in ("07:15", "08:15")
    )
    assert late - early == pytest.approx(HOUR, abs=60)


def test_without_an_anchor_it_is_due_by_the_clock():
    resident = ModelledResident(start_changes={"anchor": None}).sit_until()
    assert resident.prompt_times == [f"{resident.model.starts['breakfast'].window.end:%H:%M}"]


def test_restart_retains_that_the_activity_was_observed():
    resident = ModelledResident().make_breakfast().sit_until("08:00").restart_engine().sit_until()
    assert not resident.prompts
    assert resident.results == ["done"]


def test_restart_retains_partial_evidence_and_the_one_prompt():
    assert ModelledResident().cook_for(6).sit_until().results == ["missed"]
    assert ModelledResident().cook_for(6).restart_engine().cook_for(6).sit_until().results == [
        "done"
    ]
    assert len(ModelledResident().sit_until("09:00").restart_engine().sit_until().prompts) == 1


@pytest.mark.parametrize(
    ("disturb", "expected_result"),
    [
        (lambda resident: resident.restart_engine(downtime=1500), "unknown"),
        (lambda resident: resident.set_sensor_state("kitchen_motion", None), "unknown"),
        (lambda resident: resident.leave_home().wait_until("11:55").return_home(), "out"),
        (lambda resident: resident.set_mode("away").wait_until("12:00"), "out"),
    ],
    ids=["outage", "sensor fault", "outing", "away mode"],
)
def test_no_prompt_and_no_miss_without_evidence_of_a_lapse(disturb, expected_result):
    resident = disturb(ModelledResident()).sit_until()
    assert not resident.prompts
    assert resident.results == [expected_result]


def test_going_out_after_the_usual_time_is_a_miss_with_no_prompt():
    resident = ModelledResident(start_changes={"anchor": None}).sit_until("08:00").leave_home()
    resident.wait_until("10:00").reload_state().wait_until("11:55").return_home().sit_until()
    assert resident.outcomes == [("breakfast", "missed", False)]


def test_no_prompt_while_asleep():
    assert not ModelledResident(rises_at="11:30").prompts


def test_activity_during_a_visit_is_not_credited():
    resident = ModelledResident(visits={"carer": {"window": "07:30-08:30", "alert": False}})
    resident.return_home().make_breakfast().sit_until()
    assert resident.results == ["visitor"]


def test_mark_counts_as_the_activity():
    resident = ModelledResident().mark_activity("breakfast", True).sit_until()
    assert not resident.prompts
    assert resident.results == ["done"]


@pytest.mark.parametrize(
    ("counts", "speak", "is_prompted"),
    [
        (TrialCounts(10, 9, 10, 1), "proven", True),
        (TrialCounts(10, 6, 10, 4), "proven", False),
        (TrialCounts(10, 4, 10, 1), "proven", False),
        (TrialCounts(10, 4, 10, 1, true_reports=5), "proven", True),
        (TrialCounts(10, 4, 10, 0, false_reports=3), "proven", False),
        (TrialCounts(10, 10, 5, 0), "proven", False),
        (TrialCounts(10, 6, 10, 4), "always", True),
        (TrialCounts(10, 9, 10, 1), "never", False),
    ],
)
def test_it_speaks_only_where_proven(counts, speak, is_prompted):
    resident = ModelledResident(
        start_changes={"held_out_counts": counts}, activities__breakfast__speak=speak
    ).sit_until()
    assert bool(resident.prompts) == is_prompted
    assert (Cause.UNPROVEN in resident.suppression_causes) != is_prompted
    assert resident.results == ["missed" if is_prompted else "unknown"]


def test_unproven_start_speaks_in_a_study():
    resident = ModelledResident(start_changes={"held_out_counts": TrialCounts()}, study=True)
    assert len(resident.sit_until().prompts) == 1


def test_activity_that_is_renamed_to_medicine_after_training_is_not_inferred():
    resident = ModelledResident(activities__breakfast__name="morning pills").make_breakfast()
    assert not resident.sit_until().outcomes


def test_model_needs_its_sensors():
    home = build_start_home()
    del home.sensors["fridge"]
    with pytest.raises(PromptingError, match="fridge"):
        Engine(home, train_start_model())


def test_daemon_warns_of_a_start_that_no_model_has_learned(caplog):
    _warn_if_model_missing(build_start_home(), train_start_model())
    assert not caplog.text
    _warn_if_model_missing(build_start_home(), replace(train_start_model(), starts={}))
    assert "breakfast, dinner" in caplog.text


def test_inference_loads_no_training_library(tmp_path):
    save_model(train_start_model(), tmp_path / "model")
    code = f"""
import sys, prompting, prompting.daemon.daemon
from prompting.engine.engine import Engine
home = prompting.load_home({str(sample.EVERYDAY_HOME_PATH)!r})
engine = Engine(home, prompting.load_model({str(tmp_path / "model")!r}))
for second in range(0, 86400, 20):
    engine.sense(1780272000 + second, "kitchen_motion", "ON")
assert "prompting.engine.rules.learned_start" in sys.modules
assert not {{"pandas", "sklearn", "lightgbm", "scipy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
