"""The effect that `helped` reports for a trial, on simulated residents with a known effect."""

import csv
import random
from contextlib import closing
from statistics import fmean

import pytest
from scipy.stats import binomtest

import prompting
from prompting.engine.decisions import Assignment, Progress, Prompt
from prompting.engine.engine import Engine
from prompting.evaluation.helped import build_helped_tables
from prompting.evaluation.trial import Observation, estimate_effect
from prompting.home import parse_home
from prompting.journal.database import Journal
from prompting.journal.records import OutageEndRecord, OutageStartRecord
from tests.engine.test_trial import NOON, make_home_text


def simulate_trial(path, seed, effect, need_count=40, share=0.4):
    """Journal stalls at tea. A prompt adds `effect` to the probability of going on within 300 s.

    That probability also varies between good and bad days, and falls after a withheld prompt.
    """
    home, rng = parse_home(make_home_text(share, seed)), random.Random(seed)
    engine, was_prompted = Engine(home), True
    with closing(Journal(path)) as journal:

        def record_decisions(decisions):
            for decision in decisions:
                journal.append_record(decision)
            return decisions

        def use_sensor(time, sensor):
            for value in ("ON", "OFF"):
                journal.pending_events.append((time, sensor, value, True))
                record_decisions(engine.sense(time, sensor, value))

        for index in range(need_count):
            start = NOON + 1000 * index
            if index % 5 == 0:
                day_probability = rng.choice([0.25, 0.6])
            probability = day_probability - (0 if was_prompted else 0.1)
            use_sensor(start, "caddy")
            decisions = record_decisions(engine.advance(start + 61))
            was_prompted = any(isinstance(decision, Prompt) for decision in decisions)
            goes_on = rng.random() < probability + (effect if was_prompted else 0)
            use_sensor(start + (rng.uniform(70, 350) if goes_on else 500), "kettle")
        use_sensor(NOON + 1000 * need_count, "tap")
        journal.commit({})
    return home


def test_interval_covers_a_known_effect_at_its_nominal_rate(tmp_path):
    effect, estimates = 0.3, []
    for seed in range(100):
        home = simulate_trial(path := tmp_path / f"{seed}.sqlite", seed, effect)
        table = build_helped_tables(path, home, 300).effects
        estimates.append(dict(zip(table.header, table.rows[-1], strict=True)))
    coverage = fmean(row["effect_low"] <= effect <= row["effect_high"] for row in estimates)
    assert 0.90 <= coverage <= 0.99
    assert fmean(row["effect"] for row in estimates) == pytest.approx(effect, abs=0.04)
    assert fmean(row["effect_high"] - row["effect_low"] for row in estimates) < 0.6


def create_arm(is_withheld, followed_count, count, probability=0.5):
    assignment = Assignment(0, "tea", "boil", "stall", 0, 1, probability, is_withheld)
    return [Observation(assignment, "sensors", index < followed_count) for index in range(count)]


def test_interval_equals_the_score_intervals_of_scipy_combined():
    said, withheld = (
        binomtest(*counts).proportion_ci(method="wilson") for counts in [(56, 70), (48, 80)]
    )
    low = 0.2 - abs(complex(0.8 - said.low, withheld.high - 0.6))
    high = 0.2 + abs(complex(said.high - 0.8, 0.6 - withheld.low))
    effect = estimate_effect(create_arm(False, 56, 70), create_arm(True, 48, 80))
    assert effect == pytest.approx((0.2, low, high))


def test_change_of_the_withheld_share_does_not_confound_the_effect():
    """The step always follows in the first period and never in the second, prompted or not."""
    said = create_arm(False, 90, 90, 0.1) + create_arm(False, 0, 50, 0.5)
    withheld = create_arm(True, 10, 10, 0.1) + create_arm(True, 0, 50, 0.5)
    assert estimate_effect(said, withheld).estimate == pytest.approx(0)


def test_command_and_api_report_the_effect_and_censor_outages(tmp_path, run_cli):
    home = simulate_trial(path := tmp_path / "flat.sqlite", 1, 0.4, need_count=100)
    with closing(Journal(path)) as journal:  # it begins after the step may have followed
        journal.append_record(OutageStartRecord(NOON + 355))
        journal.append_record(OutageEndRecord(NOON + 358))
        journal.commit({})
    tea, pooled = prompting.estimate_effects(path, home).to_dict("records")
    assert (tea["said"] + tea["withheld"], tea["left_out"]) == (99, 1)
    assert pooled == tea | {"activity": "(all)"}
    assert 0 < tea["effect_low"] < 0.4 < tea["effect_high"]
    assert "withheld" in set(prompting.helped(path, home).prompt)

    (tmp_path / "home.yaml").write_text(make_home_text())
    csv_path = tmp_path / "effects.csv"
    command = ["helped", "--home", tmp_path / "home.yaml", "--state", tmp_path]
    assert f"{tea['effect']:+.2f} ({tea['effect_low']:+.2f} to" in run_cli(
        *command, "--effects", csv_path
    )
    with csv_path.open() as file:
        assert float(next(csv.DictReader(file))["effect"]) == tea["effect"]
    assert "same file" in run_cli(
        *command, "--effects", csv_path, "-o", csv_path, expect_failure=True
    )


def test_one_arm_gives_no_effect(tmp_path, run_cli):
    simulate_trial(tmp_path / "flat.sqlite", 1, 0.4, need_count=1)
    (tmp_path / "home.yaml").write_text(make_home_text())
    assert "too few" in run_cli("helped", "--home", tmp_path / "home.yaml", "--state", tmp_path)


def test_start_prompt_of_a_learned_activity_is_counted(tmp_path):
    starts = "".join(f"  {id}: {{start: {{window: 12:00-13:00}}}}\n" for id in ("lunch", "plants"))
    home = parse_home(make_home_text(extra=starts).replace("trial:", "# trial:"))
    engine = Engine(home)
    with closing(Journal(path := tmp_path / "flat.sqlite")) as journal:
        decisions = engine.advance(NOON - 60) + engine.advance(NOON + 60)
        assert {item.activity for item in decisions if isinstance(item, Prompt)} == {
            "lunch",
            "plants",
        }
        for record in [*decisions, Progress(NOON + 90, "lunch", None)]:
            journal.append_record(record)
        journal.commit({})
    rows = prompting.helped(path, home)[["activity", "seen_by", "prompts", "followed"]]
    assert rows.to_numpy().tolist() == [["lunch", "tracker", 1, 1]]
