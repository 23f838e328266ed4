"""Scheduled visits and outings, and the `up_at_night` rule."""

import pytest

from prompting.engine.decisions import VisitOutcome
from prompting.formatting import HOUR, MINUTE
from tests.engine.resident import Resident, build_everyday_home

CARER = {"visits__carer": {"name": "home carer", "window": "08:00-08:40"}}
DAY_CENTRE = {"outings__day_centre": {"window": "09:30-16:30", "days": ["mon"]}}
UP_AT_NIGHT = {"watch__up_at_night": {"wording": "It is night, Mum. Back to bed."}}


def start_morning(*rules, **changes):
    home = Resident(build_everyday_home(*rules, **CARER, **changes), "2026-06-01 05:00")
    home.move_to("bedroom")
    return home.wait_until("07:00").stay_in("living_room", "07:55", interval=MINUTE)


def receive_visit(home):
    home.wait_until("08:05").pulse_sensors("front_door").walk_through().cook_for(25)
    return home.leave_home()


def test_kitchen_activity_during_visit_does_not_complete_meal():
    home = receive_visit(start_morning("breakfast")).stay_in("living_room", "11:00")
    assert (home.results, home.prompt_times, home.alerts) == (["visitor"], ["08:45"], [])
    [visit] = home.get_decisions(VisitOutcome)
    assert (visit.result, visit.arrived_at) == ("came", home.parse_time("08:05"))
    assert home.parse_time("08:30") < visit.left_at < home.parse_time("08:31")


def test_meal_after_visit_completes_routine():
    home = receive_visit(start_morning("breakfast")).stay_in("living_room", "08:41").cook_for(12)
    assert (home.stay_in("living_room", "11:00").results, home.prompts) == (["done"], [])


def test_prompt_is_deferred_until_visit_ends():
    home = start_morning(activities={"a": {"start": {"window": "08:10-09:00"}, "alert": False}})
    receive_visit(home).stay_in("living_room", "08:45")
    assert (home.suppression_causes, home.prompt_times) == (["a visit"], ["08:40"])


@pytest.mark.parametrize(
    ("door_use", "result"), [(None, "missed"), ("post", "unconfirmed"), ("walk", "unconfirmed")]
)
def test_missed_or_unconfirmed_visit_alerts_once(door_use, result):
    home = start_morning()
    if door_use:
        home.leave_home().wait_seconds(MINUTE if door_use == "post" else 30 * MINUTE).return_home()
    home.stay_in("living_room", "12:00")
    assert [visit.result for visit in home.get_decisions(VisitOutcome)] == [result]
    assert [(alert.kind, alert.urgent) for alert in home.alerts] == [("visit", False)]


def test_no_visit_is_expected_in_away_mode():
    assert not start_morning().set_mode("away").wait_until("12:00").alerts


def test_visitor_exit_does_not_suppress_inactivity_alert():
    home = receive_visit(start_morning("no_movement", "not_back")).wait_until("12:00")
    assert [alert.rule for alert in home.alerts] == ["visit:carer", "no_movement"]
    assert home.alert_times == ["10:30", "11:00"]


def test_fetching_the_post_and_going_out_later_is_no_visit():
    home = start_morning().pulse_sensors("front_door").wait_seconds(40).cook_for(35).leave_home()
    home.wait_until("09:40").return_home().stay_in("living_room", "12:00")
    assert [visit.result for visit in home.get_decisions(VisitOutcome)] == ["unconfirmed"]


def test_visitor_who_cooks_on_after_the_resident_leaves_completes_no_meal():
    home = start_morning("breakfast").wait_until("08:05").pulse_sensors("front_door")
    home.walk_through().cook_for(25).leave_home().cook_for(30).leave_home().wait_until("12:00")
    assert home.results == ["visitor"]


def test_bedtime_visit_is_confirmed_by_the_next_mornings_movement():
    settings = build_everyday_home(visits__carer={"window": "21:30-22:00"})
    home = Resident(settings, "2026-06-01 20:00").stay_in("living_room", "21:30")
    home.pulse_sensors("front_door").stay_in("bedroom", 28, interval=30).leave_home()
    home.wait_seconds(9 * HOUR).walk_through("bedroom", "hall", "kitchen", "hall", "bathroom")
    assert [visit.result for visit in home.get_decisions(VisitOutcome)] == ["came"]
    assert not home.alerts


def test_night_exit_alerts_for_resident_but_not_for_scheduled_visitor():
    def start_night():
        visit = {"visits__nurse": {"window": "23:15-23:45"}, "watch__night_door__after": "0s"}
        home = Resident(build_everyday_home("night_door", **visit), "2026-06-01 23:10")
        return home.move_to("bedroom")

    home = start_night().wait_until("23:15").pulse_sensors("front_door").wait_seconds(40)
    home.walk_through().cook_for(15).leave_home()
    assert not home.wait_seconds(3 * HOUR).rule_outputs
    home = start_night().wait_until("23:15").leave_home().wait_seconds(10 * MINUTE)
    assert home.alert_times == ["23:20"]


def test_visit_survives_restart():
    home = start_morning("breakfast").wait_until("08:05").pulse_sensors("front_door").walk_through()
    home.restart_engine().cook_for(25)
    assert home.leave_home().stay_in("living_room", "11:00").results == ["visitor"]


@pytest.mark.parametrize(("back_at", "expected"), [("17:00", []), ("19:00", ["17:30"])])
def test_scheduled_outing_alerts_only_on_late_return(back_at, expected):
    home = Resident(
        build_everyday_home("not_back", "no_movement", **DAY_CENTRE), "2026-06-01 09:10"
    )
    home.leave_home()
    home.wait_until(back_at).return_home()
    assert home.alert_times == expected
    assert [alert.over for alert in home.alert_messages[-1:]] == [True] * len(expected)


def test_outing_applies_only_on_its_days():
    home = Resident(build_everyday_home("not_back", **DAY_CENTRE), "2026-06-02 09:10").leave_home()
    assert home.wait_until("16:00").alert_times == ["15:10"]


def test_outing_defers_inactivity_alert_without_door_sensor():
    settings = build_everyday_home("no_movement", **DAY_CENTRE)
    settings.presence.outer_doors = []
    home = Resident(settings, "2026-06-01 09:10").walk_through().wait_until("18:00")
    assert home.alert_times == ["17:30"]


def start_night():
    home = Resident(build_everyday_home("up_at_night", **UP_AT_NIGHT), "2026-06-01 00:10")
    return home.move_to("bedroom")


def test_night_pacing_gets_custom_prompt_and_non_urgent_alert():
    home = start_night().wait_until("02:00")
    while home.now < home.parse_time("04:00"):
        home.walk_through().wait_seconds(2 * MINUTE)
    assert [prompt.text for prompt in home.prompts] == ["It is night, Mum. Back to bed."]
    assert home.parse_time("02:20") <= home.prompts[0].time <= home.parse_time("02:23")
    assert [(alert.rule, alert.urgent) for alert in home.alerts] == [("up_at_night", False)]
    assert home.walk_through("hall", "bedroom").wait_until("05:00").alert_messages[-1].over


@pytest.mark.parametrize("minutes", [2, 9, 25])
def test_bathroom_visits_are_not_classified_as_pacing(minutes):
    home = start_night()
    for time in ("01:00", "02:00", "03:00"):
        home.wait_until(time).walk_through("bedroom", "hall", "bathroom")
        home.stay_in("bathroom", minutes, interval=2 * MINUTE)
        home.walk_through("bathroom", "hall", "bedroom")
    assert not home.wait_until("06:00").rule_outputs


@pytest.mark.parametrize(("arrival", "expected"), [("08:05", "came"), ("07:20", "unconfirmed")])
def test_stay_in_empty_home_is_a_visit_only_if_punctual(arrival, expected):
    home = Resident(build_everyday_home(**CARER), "2026-06-01 06:30").leave_home()
    home.wait_until(arrival).return_home().cook_for(30).leave_home().wait_until("12:00")
    assert [visit.result for visit in home.get_decisions(VisitOutcome)] == [expected]
    assert (len(home.alerts), home.presence.state) == (expected != "came", "out")


@pytest.mark.parametrize(("is_visitor", "expected"), [(True, "visitor"), (False, "done")])
@pytest.mark.parametrize("door_times", [("07:30", "08:38"), ("07:05",)])
def test_meal_after_ambiguous_door_use_waits_for_a_departure(door_times, is_visitor, expected):
    home = Resident(build_everyday_home("breakfast", **CARER), "2026-06-01 06:00")
    for time in door_times:
        home.stay_in("living_room", time, interval=MINUTE).pulse_sensors("front_door")
    home.stay_in("living_room", 3, interval=20).cook_for(20).reload_state()
    if is_visitor:
        home.leave_home()
    assert home.stay_in("living_room", "11:00", interval=MINUTE).results == [expected]
