"""Daily measures and `change` alerts, through a whole engine."""

import json
import re

import pytest

from prompting.engine.engine import Engine
from prompting.engine.trends.shifts import HISTORY_DAYS
from tests.engine.trends.simulation import Simulation, create_home, get_timestamp

NIGHT_MEASURES = {"bedtime", "rising", "sleep_minutes", "night_trips", "night_bathroom_visits"}


def restart_engine(simulation, home=None):
    saved = json.loads(json.dumps(simulation.engine.dump_state()))
    simulation.engine = Engine(home or simulation.engine.home)
    simulation.engine.restore_state(saved)


@pytest.mark.parametrize("sends_off", [False, True])
@pytest.mark.parametrize("day_index", [1, 55], ids=["ordinary", "daylight saving starts"])
def test_measures_match_the_simulated_day(sends_off, day_index):
    simulation = Simulation(sends_off).run_days(day_index + 3, night_trip_count=3, jitter_minutes=0)
    values = simulation.get_values(day_index)
    expected = {
        "bedtime": 22 * 60 + 30,
        "rising": 24 * 60 + 7 * 60 + 31,
        "night_trips": 3,
        "night_bathroom_visits": 3,
        "outings": 1,
        "out_minutes": 120,
        "kitchen_minutes": 35,
        "kitchen_morning_minutes": 15,
        "kitchen_evening_minutes": 20,
        "meals_seen": 1,
        "doses_missed": 0,
        "help_needed": 0,
    }
    if sends_off:  # the ON that starts a stay is its only firing, so rising takes longer to show
        assert abs(values["rising"] - expected.pop("rising")) <= 60
    assert {key: values.get(key) for key in expected} == expected
    assert values["sleep_minutes"] == pytest.approx(9 * 60 - 3 * 2, abs=5)


@pytest.mark.parametrize(
    ("habits", "pattern"),
    [
        ({"night_trip_count": 5}, r"Bathroom visits a night: more, from 1\.0 to 5\.0\."),
        ({"goes_out": False}, r"Outings a day: fewer, from 1\.0 to 0\.0\."),
        ({"delay_minutes": -70}, r"Getting up: earlier, from 07:\d\d to 06:\d\d\."),
        ({"delay_minutes": 90}, r"Getting up: later, from 07:\d\d to 0[89]:\d\d\."),
        ({"cooks_dinner": False}, r"Meals seen a day: fewer, from 1\.0 to 0\.0\."),
        ({"dose_interval_days": 2}, r"Doses not seen a day: more, from 0\.0 to 0\.[56]\."),
    ],
)
def test_one_shift_raises_one_quiet_alert_with_its_figures(habits, pattern):
    simulation = Simulation().run_days(40)
    assert not simulation.list_change_alerts()
    simulation.run_days(28, **habits)
    (alert,) = simulation.list_change_alerts()
    assert re.search(pattern, alert.text)
    assert re.match(r"A lasting change, since about 1[345] March\.", alert.text)
    assert not alert.urgent
    assert simulation.run_days(45, **habits).list_change_alerts() == [alert]


def test_night_trips_are_reported_with_sensors_that_send_off():
    simulation = Simulation(sends_off=True).run_days(40).run_days(28, night_trip_count=5)
    (alert,) = simulation.list_change_alerts()
    assert "Bathroom visits a night: more, from 1.0 to 5.0." in alert.text


def test_unrelated_shift_soon_after_an_alert_is_reported():
    simulation = Simulation().run_days(40).run_days(14, night_trip_count=5)
    simulation.run_days(21, night_trip_count=5, goes_out=False)
    first, second = simulation.list_change_alerts()
    assert "Bathroom visits" in first.text
    assert "Outings a day: fewer" in second.text


def test_alert_names_a_weaker_shift_that_began_on_the_same_day():
    habits = {"night_trip_count": 4, "delay_minutes": 90, "cooks_dinner": False, "goes_out": False}
    simulation = Simulation().run_days(40).run_days(28, dose_interval_days=2, **habits)
    text = " ".join(alert.text for alert in simulation.list_change_alerts())
    assert "Doses not seen a day: more" in text


def test_a_few_unusual_days_raise_no_alert():
    simulation = Simulation().run_days(60).run_days(5, night_trip_count=5, goes_out=False)
    assert not simulation.run_days(21).list_change_alerts()


@pytest.mark.parametrize("cause", ["away", "visitor", "outage"])
def test_unobserved_weeks_are_missing_and_raise_no_alert(cause):
    simulation = Simulation().run_days(40)
    engine, start = simulation.engine, get_timestamp(40, 7 * 60)
    decisions = engine.start_outage(start) if cause == "outage" else engine.set_mode(start, cause)
    if cause == "visitor":
        simulation.run_days(21, night_trip_count=5, goes_out=False)
    else:
        for day_index in range(41, 62):
            decisions += engine.advance(get_timestamp(day_index))
    end = get_timestamp(61, 7 * 60)
    decisions += engine.end_outage(end) if cause == "outage" else engine.set_mode(end, "live")
    simulation.decisions += decisions
    simulation.day_index = 61
    simulation.run_days(4)
    assert [simulation.get_values(index) for index in range(40, 60)] == [{}] * 20
    assert simulation.get_values(62)["outings"] == 1
    assert not simulation.list_change_alerts()


def test_faulty_sensor_removes_only_the_measures_of_its_room():
    simulation = Simulation().run_days(2)
    simulation.decisions += simulation.engine.set_sensor_state(
        get_timestamp(2, 8 * 60 - 60), "kitchen", None
    )
    sense = simulation.engine.sense
    simulation.engine.sense = lambda time, name, value: (
        [] if name == "kitchen" else sense(time, name, value)
    )
    values = simulation.run_days(4).get_values(3)
    assert not [measure_id for measure_id in values if measure_id.startswith(("kitchen", "meals"))]
    assert {"outings", "night_bathroom_visits"} <= values.keys()


def test_activity_during_a_scheduled_visit_is_left_out():
    visit = "visits: {carer: {window: 17:15-18:00, alert: false}}"
    simulation = Simulation(extra_text=visit)
    sense, opened_days = simulation.engine.sense, set()

    def sense_with_visitor(time, name, value):
        decisions = []
        for minutes in (17 * 60 + 15, 18 * 60):
            door_time = get_timestamp(simulation.day_index, minutes)
            if time >= door_time and door_time not in opened_days:
                opened_days.add(door_time)
                decisions += sense(door_time, "front", "open") + sense(door_time, "front", "closed")
                decisions += sense(door_time + 40, "lounge", "on")
        return decisions + sense(time, name, value)

    simulation.engine.sense = sense_with_visitor
    values = simulation.run_days(4, jitter_minutes=0).get_values(1)
    assert (values["kitchen_morning_minutes"], values["kitchen_evening_minutes"]) == (15, 0)


def test_restarts_change_no_measure_and_no_alert():
    expected, restarted = (Simulation().run_days(30) for _ in range(2))
    expected.run_days(21, night_trip_count=5)
    for _ in range(21):
        restart_engine(restarted)
        restarted.run_days(1, night_trip_count=5)
    assert list(map(restarted.get_values, range(50))) == list(map(expected.get_values, range(50)))
    assert len(expected.list_change_alerts()) == 1
    assert restarted.list_change_alerts() == expected.list_change_alerts()


def test_changed_sensors_restart_only_their_own_baseline():
    simulation, home = Simulation().run_days(40), create_home()
    home.sensors["stove"] = home.sensors["kitchen"]
    restart_engine(simulation, home)
    series = simulation.engine.dump_state()["rules"]["trends"]["history"]["series"]
    assert "kitchen_minutes" not in series
    assert len(series["outings"]) >= 38


def test_clock_jump_discards_the_day_and_retains_the_history():
    simulation = Simulation().run_days(40)
    simulation.decisions += simulation.engine.set_clock(get_timestamp(400, 7 * 60))
    simulation.day_index = 400
    simulation.run_days(21, night_trip_count=5)
    assert "kitchen_minutes" not in simulation.get_values(400)
    assert simulation.get_values(400).keys() >= NIGHT_MEASURES
    assert len(simulation.list_change_alerts()) == 1


def test_saved_state_is_bounded():
    state = Simulation().run_days(HISTORY_DAYS + 30).engine.dump_state()["rules"]["trends"]
    assert {len(series) for series in state["history"]["series"].values()} == {HISTORY_DAYS}
    assert len(json.dumps(state, separators=(",", ":"))) < 12_000
