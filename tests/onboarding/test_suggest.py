"""`suggest`, on the simulated resident and on real homes."""

import csv
from dataclasses import replace
from datetime import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from prompting.cli import main
from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.home import parse_home
from prompting.home.yaml_editor import edit_home
from prompting.logs import read_logs
from prompting.onboarding.suggest import suggest_settings

ROOT = Path(__file__).parents[2]
HISTORY, ANOMALIES = (ROOT / "data/everyday" / name for name in ("history.txt", "lapses.txt"))
REAL = ROOT.parent / "shared/data/casas-homes/hh103.txt"
SHIPPED = (ROOT / "configs/everyday.yaml").read_text()
BARE = SHIPPED[: SHIPPED.index("presence:")]
(LOG,) = read_logs([HISTORY], parse_home(BARE)).logs
DAY = 86400
MIDNIGHT = LOG.times[0]


def filter_log(predicate):
    rows = [
        row for row in zip(LOG.times, LOG.sensors, LOG.values, strict=True) if predicate(*row[:2])
    ]
    times, sensors, values = map(list, zip(*rows, strict=True))
    return replace(LOG, times=times, sensors=sensors, values=values)


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def suggestion():
    return suggest_settings([LOG], BARE)


def test_suggest_recovers_simulated_schedule(suggestion):
    home = parse_home(suggestion.text)
    assert (home.presence.outer_doors, home.presence.bedroom) == (["front_door"], "bedroom")
    assert home.presence.night.contains_time(time(23)) and not home.presence.night.contains_time(
        time(8)
    )
    prompted = {id: item.window for id, item in home.routines.items() if item.prompt}
    assert list(prompted) == ["breakfast", "lunch", "dinner"]
    assert all(
        map(
            lambda window, at: window.contains_time(time(*at)),
            prompted.values(),
            [(7, 40), (12, 30), (18, 10)],
            strict=False,
        )
    )
    assert all(rule for _, rule in home.watch)
    assert not home.medicine
    assert "on 10 of 10 days" in suggestion.text
    assert suggestion.text.startswith(BARE.rstrip())


def test_stillness_limits_are_fitted_with_sensors_that_send_no_off(suggestion):
    limits = parse_home(suggestion.text).watch.no_movement
    assert limits.at_night < 6 * 3600
    assert "kitchen" in limits.rooms and not {"bedroom", "living room"} & limits.rooms.keys()


def test_init_suggest_and_replay_detect_four_anomalies(tmp_path):
    home, prompts, alerts = (tmp_path / name for name in ("home.yaml", "p.csv", "a.csv"))
    run_command("init", "--from", HISTORY, "-o", home)
    assert "prompts a day" in run_command("suggest", HISTORY, "--home", home, "-o", home)
    assert "prompts a day" in run_command(
        "replay", ANOMALIES, "--home", home, "--prompts", prompts, "--alerts", alerts
    )
    assert [(row["time"][8:10], row["activity"]) for row in read_csv(prompts)] == [
        ("15", "breakfast"),
        ("16", "night_door"),
        ("17", "dinner"),
        ("18", "no_movement"),
    ]
    assert [row["time"][8:10] for row in read_csv(alerts)] == ["16", "18"]


def test_second_run_and_overlapping_logs_change_nothing(suggestion):
    again = suggest_settings(
        [LOG, filter_log(lambda at, _: at > MIDNIGHT + 5 * DAY)], suggestion.text
    )
    assert (again.text, again.forecast) == (suggestion.text, suggestion.forecast)
    assert not any(item.written for item in again.findings)


def test_existing_rules_are_retained():
    existing_routine = {"rooms": ["kitchen"], "window": "17:00-19:30", "wording": "Tea time, Mum."}
    text = edit_home(
        BARE,
        {
            ("routines", "tea"): existing_routine,
            ("watch", "not_back"): {"after": "3h"},
            ("presence", "outer_doors"): ["front_door"],
        },
    )
    home = parse_home(suggest_settings([LOG], text).text)
    assert "dinner" not in home.routines and "breakfast" in home.routines
    assert (home.routines["tea"].wording, home.watch.not_back.after) == ("Tea time, Mum.", 10800)


def test_forecast_uses_held_out_days():
    # The door is used late on one evening alone, and the rule's hours are fitted around that.
    late = MIDNIGHT + 4 * DAY + 23.7 * 3600
    door = replace(
        LOG, times=[late, late + 5], sensors=["front_door"] * 2, values=["OPEN", "CLOSE"]
    )
    result = suggest_settings([LOG, door], BARE)
    assert not parse_home(result.text).watch.night_door.between.contains_time(time(23, 42))
    assert {item.rule: item.alerts for item in result.forecast}["night_door"] == 0.1


def test_existing_rule_over_rate_limit_is_flagged():
    text = edit_home(BARE, {("routines", "snack"): {"rooms": ["kitchen"], "window": "15:00-16:00"}})
    assert [item.rule for item in suggest_settings([LOG], text).forecast if item.is_excessive] == [
        "snack"
    ]


def test_short_history_is_reported():
    with pytest.raises(PromptingError, match="too short"):
        suggest_settings([filter_log(lambda at, _: at < MIDNIGHT + 2 * DAY)], BARE)
    four = suggest_settings([filter_log(lambda at, _: at < MIDNIGHT + 4 * DAY)], BARE)
    assert "too short for routines" in four.notes[0]
    assert not parse_home(four.text).routines


def test_days_of_an_outage_are_left_out(suggestion):
    result = suggest_settings(
        [filter_log(lambda at, _: not 3.6 < (at - MIDNIGHT) / DAY < 5.9)], BARE
    )
    assert result.days == 8
    assert (
        parse_home(result.text).watch.no_movement == parse_home(suggestion.text).watch.no_movement
    )


def test_single_sensor_home_gets_supported_rules_and_notes():
    text = (
        "name: x\nzone: Europe/London\nsensors: {living_room_motion: {kind: motion, sends_off: no}}"
    )
    result = suggest_settings([LOG], text)
    home = parse_home(result.text)
    assert home.watch.no_movement and not (home.routines or home.watch.night_door)
    assert [note.split()[1] for note in result.notes] == ["meals", "outer", "bedroom", "most"]
    assert "on the outer door" in result.next_sensor.text
    assert not [item for item in play(Engine(home), LOG) if isinstance(item, Prompt)]


@pytest.mark.parametrize(
    ("log", "text", "expected_error"),
    [
        (replace(LOG, has_dates=False), BARE, "has no dates"),
        (LOG, "name: x\nzone: UTC\nsensors: {other: {kind: motion}}", "none of this home's"),
        (LOG, "name: x\nzone: UTC\nsensors: {fridge: {kind: light}}", "has no activity"),
    ],
)
def test_unusable_history_is_rejected(log, text, expected_error):
    with pytest.raises(PromptingError, match=expected_error):
        suggest_settings([log], text)


@pytest.mark.skipif(not REAL.exists(), reason="the CASAS homes are not here")
def test_outer_door_and_meals_are_found_in_real_log(tmp_path):
    log, home = tmp_path / "log.txt", tmp_path / "home.yaml"
    lines = (line.split() for line in REAL.read_text().splitlines() if line < "2011-06-25")
    log.write_text("".join(f"{w[0]} {w[1]} {w[2]}_{w[3]} {w[4]}\n" for w in lines if w))
    run_command("init", "--from", log, "-o", home)
    run_command("suggest", log, "--home", home, "-o", home)
    made = parse_home(home.read_text())
    assert made.presence.outer_doors == ["LivingRoom_D002"]
    assert made.routines["breakfast"].window.contains_time(time(8, 15))
    assert made.routines["dinner"].window.contains_time(time(18))


def test_rising_times_are_those_of_the_engine():
    # Six active minutes in the bathroom at 05:00, and then back to bed, are not getting up.
    visit_times = [MIDNIGHT + day * DAY + 5 * 3600 + 60 * n for day in (3, 4) for n in range(8)]
    rooms = (["bathroom_motion"] * 6 + ["bedroom_motion"] * 2) * 2
    visits = replace(LOG, times=visit_times, sensors=rooms, values=["ON"] * 16)
    findings = suggest_settings([LOG, visits], BARE).findings
    (evidence,) = [f.evidence for f in findings if f.key_path == ("watch", "not_up")]
    assert "06:30" < evidence.removeprefix("up between ")[:5] < "07:30"
