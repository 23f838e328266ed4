"""A pause of recording, with every rule, for a simulated resident who is well throughout."""

import datetime
import random

import pytest

from prompting.engine.decisions import Alert
from prompting.engine.engine import Engine
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import parse_home
from prompting.summaries.verdict import get_verdict
from tests.engine.driver import Driver
from tests.engine.whole_home import HOME_TEXT, START

HOME = parse_home(HOME_TEXT + "visits:\n  home_carer: {window: 12:00-12:30}\n")
DAY_COUNT = 5


def list_day_readings():
    """Return (seconds from midnight, sensor, value) for a day that raises no alert."""
    periods = [(7.5 * HOUR, "bedroom", 5), (8.3 * HOUR, "box", 20), (15.2 * HOUR, "caddy", 5)]
    periods += [(12 * HOUR + 10, "door", 5), (12.5 * HOUR + 10, "door", 5)]
    periods += [(17 * HOUR, "hob", 20 * MINUTE), (22.5 * HOUR, "bedroom", 5)]
    periods += [(3 * HOUR, "bedroom", 5), (3.01 * HOUR, "bathroom", 5), (3.05 * HOUR, "bedroom", 5)]
    rooms = ("hall", "lounge", "kitchen", "bathroom", "hall")
    for index, time in enumerate(range(round(7.6 * HOUR), round(22.4 * HOUR), 60)):
        room = "kitchen" if 16.9 * HOUR < time < 17.6 * HOUR else rooms[index % len(rooms)]
        periods.append((time, room, 5))
    return sorted(
        reading
        for start, sensor, duration in periods
        for reading in ((start, sensor, "on"), (start + duration, sensor, "off"))
    )


def simulate_pause(start, end):
    """Return the alerts, and the verdicts during the pause. The daemon's part is simulated."""
    engine, decisions, verdicts, withheld_values = Engine(HOME), [], [], {}
    inputs = [(START, sensor, "off") for sensor in HOME.sensors]
    for day in range(DAY_COUNT):
        inputs += [(START + day * DAY + time, *rest) for time, *rest in list_day_readings()]
    for time, sensor, value in sorted([*inputs, (start, "", "pause"), (end, "", "resume")]):
        if value == "pause":
            decisions += engine.pause_recording(time)
        elif value == "resume":
            decisions += engine.advance(time)
            verdicts.append(get_verdict(HOME, engine.get_status()))
            for withheld in withheld_values.items():
                decisions += engine.set_sensor_state(time, *withheld)
            decisions += engine.resume_recording(time)
        elif start <= time <= end:
            withheld_values[sensor] = value
        else:
            decisions += engine.sense(time, sensor, value)
    return [item for item in decisions if isinstance(item, Alert) and not item.repeat], verdicts


@pytest.mark.parametrize("seed", range(10))
def test_pause_raises_no_false_alarm(seed):
    rng = random.Random(seed)
    start = START + DAY + rng.choice([rng.uniform(0, 24), 8.302, 11.9, 17.1]) * HOUR
    end = start + rng.choice([0.1, 1, 4, 12, 50]) * rng.uniform(0.8, 1.2) * HOUR
    alerts, (verdict,) = simulate_pause(start, end)
    assert not verdict.is_well
    assert [alert.rule for alert in alerts if alert.time < end] == ["pause"]
    # A dose whose window outlasts the pause may have been taken in it, so only the carer is told.
    for alert in (alert for alert in alerts if alert.time >= end):
        assert (alert.kind, alert.urgent) == ("medicine", False), alert.text
        assert "not watched" in alert.text
        assert alert.time < end + 4 * HOUR


def pause_home(driver):
    return driver.run_command(Engine.pause_recording)


def test_only_a_resume_ends_the_pause():
    driver = pause_home(Driver(HOME)).restart_engine().mark_activity("tea", True)
    assert driver.status.is_paused and not driver.status.connected
    driver.resolve_condition(driver.alerts[0].id).wait_seconds(DAY + MINUTE)
    assert [alert.rule for alert in driver.alerts] == ["pause", "pause"]
    driver.run_command(Engine.resume_recording)
    assert driver.status.connected and not (driver.status.is_paused or driver.status.conditions)


def test_hazard_that_is_on_at_the_resume_is_timed_from_then():
    driver = pause_home(Driver(HOME).turn_on("hob")).wait_seconds(2 * HOUR)
    driver.run_command(Engine.resume_recording).wait_seconds(MINUTE)
    assert driver.alert_kinds == ["gap"]
    assert "hazard" in driver.wait_seconds(HOUR).alert_kinds


def test_stillness_after_the_resume_is_reported():
    driver = pause_home(Driver(HOME).pulse_sensors("lounge", "hall")).wait_seconds(HOUR)
    driver.run_command(Engine.resume_recording).wait_seconds(3 * HOUR + MINUTE)
    assert [alert.rule for alert in driver.alerts if alert.urgent] == ["no_movement"]


@pytest.mark.parametrize("faults", ["true", "false"])
def test_nothing_that_may_have_been_done_in_the_pause_is_prompted(faults):
    home = parse_home(HOME_TEXT.replace("alert: false, ", "") + f"health: {{faults: {faults}}}\n")
    driver = Driver(home, "2026-06-01 05:00").turn_off("box").turn_off("caddy")
    for start, end, deadline in (("07:00", "08:30", "14:30"), ("14:50", "15:30", "16:30")):
        pause_home(driver.wait_until(start)).wait_until(end).run_command(Engine.resume_recording)
        while driver.now < driver.parse_time(deadline):
            driver.pulse_sensors("lounge", "hall", "kitchen").wait_seconds(5 * MINUTE)
    assert not [prompt for prompt in driver.prompts if prompt.activity in ("morning", "tea")]
    assert {alert.rule for alert in driver.alerts} == {"pause", "morning"}
    assert not any(alert.urgent for alert in driver.alerts)


def test_only_a_single_reminder_is_reported_as_unsaid():
    driver = Driver(HOME).add_reminder("Bins", datetime.time(13), None, ["monday"])
    driver.add_reminder("Taxi", datetime.time(14), datetime.date(2026, 6, 1))
    assert [alert.text for alert in pause_home(driver).wait_until("18:00").alerts[1:]] == [
        'The reminder "Taxi", for 14:00, was not said (recording is paused).'
    ]
