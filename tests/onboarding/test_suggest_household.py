"""`suggest` on the simulated resident, with a simulated pet, a second person, or few sensors."""

import random
from dataclasses import replace

import pytest

from prompting.engine.decisions import Alert, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.formatting import DAY, HOUR
from prompting.home import parse_home
from prompting.onboarding.suggest import suggest_settings
from tests.onboarding.test_suggest import BARE, LOG, MIDNIGHT, filter_log

MOTION_SENSORS = sorted(name for name in set(LOG.sensors) if name.endswith("_motion"))


def create_log(rows):
    times, sensors, values = map(list, zip(*sorted(rows), strict=True))
    return replace(LOG, times=times, sensors=sensors, values=values)


def simulate_background(room_count):
    """Return one bout an hour on average, each of three firings among `room_count` sensors."""
    rng, time, rows = random.Random(0), MIDNIGHT, []
    while (time := time + rng.expovariate(1 / HOUR)) < LOG.times[-1]:
        sensors = rng.choices(MOTION_SENSORS[-room_count:], k=3)
        rows += [(time + 10 * index, sensor, "ON") for index, sensor in enumerate(sensors)]
    return create_log(rows)


def test_pet_is_reported_and_its_pattern_is_written():
    pet = simulate_background(len(MOTION_SENSORS))
    result = suggest_settings([LOG, pet], BARE)
    home = parse_home(result.text)
    assert result.household.pet and any("pets: true" in note for note in result.notes)
    assert sum(home.presence.background.per_hour.values()) == pytest.approx(1, abs=0.4)
    assert home.presence.background.bout == 60 and not home.pets
    start = MIDNIGHT + 8 * DAY
    stopped_at = start + 9 * HOUR
    logs = (filter_log(lambda time, _: start < time < stopped_at), pet)
    rows = [row for log in logs for row in zip(log.times, log.sensors, log.values, strict=True)]
    decisions = play(Engine(home), create_log(row for row in rows if row[0] > start))
    alert = next(decision for decision in decisions if isinstance(decision, Alert))
    assert alert.rule == "no_movement" and 0 < alert.time - stopped_at < 4.5 * HOUR


def test_no_background_is_written_if_the_file_denies_a_pet():
    result = suggest_settings([LOG, simulate_background(5)], f"{BARE}\npets: false\n")
    assert result.household.pet and parse_home(result.text).presence.background is None


def test_one_unreliable_sensor_is_neither_a_pet_nor_a_person():
    result = suggest_settings([LOG, simulate_background(1)], BARE)
    assert not (result.household.pet or result.household.second_person)


def test_second_person_is_reported():
    rng, rows = random.Random(0), []
    for slot in range(10 * 48):
        if 14 <= slot % 48 < 44:
            for sensor in rng.choices(MOTION_SENSORS, k=2):
                rows += [(MIDNIGHT + slot * 1800 + 50 * n, sensor, "ON") for n in range(20)]
    result = suggest_settings([LOG, create_log(rows)], BARE)
    assert result.household.second_person and any("second person" in n for n in result.notes)


def test_home_with_only_doors_gets_meals_and_prompts_for_a_missed_one():
    sensors = "{front_door: {kind: door}, fridge: {kind: door}}"
    result = suggest_settings([LOG], f"name: x\nzone: Europe/London\nsensors: {sensors}\n")
    home = parse_home(result.text)
    assert home.routines["breakfast"].sensors == ["fridge"] and home.watch.night_door
    assert not (home.watch.no_movement or home.watch.not_back or home.presence.night)
    assert result.next_sensor.kind == "motion"
    morning = MIDNIGHT + 5 * DAY
    log = filter_log(lambda time, _: not morning < time < morning + 11 * HOUR)
    prompts = [decision for decision in play(Engine(home), log) if isinstance(decision, Prompt)]
    assert [(p.time - morning) // DAY for p in prompts if p.activity == "breakfast"] == [0]


def test_appliance_that_runs_by_itself_is_no_routine():
    hours = range(10 * 24)
    rows = [
        (MIDNIGHT + hour * HOUR + 600 * on, "fridge", "90" if on else "0")
        for hour in hours
        for on in (0, 1)
    ]
    for day in range(10):
        boiled_at = MIDNIGHT + day * DAY + 8 * HOUR + 300 * day
        rows += [(boiled_at, "kettle", "2000"), (boiled_at + 120, "kettle", "0")]
    sensors = "{kettle: {kind: power, above: 50}, fridge: {kind: power, above: 50}}"
    text = suggest_settings(
        [create_log(rows)], f"name: x\nzone: Europe/London\nsensors: {sensors}\n"
    ).text
    assert {id: it.sensors for id, it in parse_home(text).routines.items()} == {
        "breakfast": ["kettle"]
    }
