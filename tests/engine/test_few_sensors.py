"""Homes with one slow motion sensor a room, and homes with no motion sensor."""

from prompting.formatting import MINUTE
from tests.engine.driver import Driver, build_home
from tests.engine.resident import Resident, build_everyday_home

ROOMS = ("hall", "living_room", "kitchen", "bedroom", "bathroom")
SENDS_OFF = {f"sensors__{room}_motion__sends_off": True for room in ROOMS}
HOLD = 90


def start_with_learned_holds(home, start):
    driver = Resident(home, start)
    for room in ROOMS[::-1]:
        driver.pulse_sensors(f"{room}_motion", seconds=HOLD)
    return driver


def test_hold_time_does_not_count_towards_a_meal():
    def pass_through_kitchen(**changes):
        home = Resident(build_everyday_home("lunch", **SENDS_OFF, **changes), "2026-06-01 11:00")
        home.wait_until("12:00")
        for _ in range(7):
            home.pulse_sensors("kitchen_motion", seconds=HOLD + 5).wait_seconds(5 * MINUTE)
        return home

    assert pass_through_kitchen().results == ["done"]
    home = pass_through_kitchen(routines__lunch__hold="90s")
    assert not home.results
    assert home.pulse_sensors("kitchen_motion", seconds=HOLD + 10 * MINUTE).results == ["done"]


def test_return_within_the_hold_time_ends_a_bathroom_stay():
    def enter_bathroom():
        home = start_with_learned_holds(
            build_everyday_home("too_long", **SENDS_OFF), "2026-06-01 02:00"
        )
        return home.turn_on("bedroom_motion").wait_seconds(10).turn_on("bathroom_motion")

    returned = enter_bathroom().wait_seconds(HOLD + 40).turn_off("bathroom_motion")
    assert not returned.wait_seconds(10).turn_off("bedroom_motion").wait_until("05:00").alerts
    fallen = enter_bathroom().wait_seconds(HOLD - 10).turn_off("bedroom_motion")
    assert fallen.wait_seconds(20).turn_off("bathroom_motion").wait_until("05:00").alerts


def test_sensor_that_stays_on_shows_rising():
    home = start_with_learned_holds(build_everyday_home("not_up", **SENDS_OFF), "2026-06-01 00:00")
    home.pulse_sensors("bedroom_motion", seconds=HOLD).wait_until("09:00")
    home.pulse_sensors("kitchen_motion", seconds=HOLD + 6 * MINUTE)
    home.pulse_sensors("bedroom_motion", seconds=HOLD).wait_until("11:00")
    assert not home.alerts and home.presence.got_up == home.parse_time("09:00")


def test_three_rooms_show_rising_and_a_visit_to_the_toilet_does_not():
    def visit_rooms(*rooms):
        home = Resident(build_everyday_home("not_up"), "2026-06-01 01:00").move_to("bedroom")
        home.wait_until("09:00")
        for room in (*rooms, "bedroom"):
            home.move_to(room).wait_seconds(2 * MINUTE)
        return home.wait_until("11:00")

    assert visit_rooms("hall", "bathroom", "hall").alert_times == ["09:45"]
    assert not visit_rooms("hall", "bathroom", "kitchen").alerts


def test_room_limit_applies_in_that_room_by_day():
    def stop_in(room, start):
        home = build_everyday_home("no_movement", watch__no_movement__rooms={"kitchen": "1h"})
        return (
            Resident(home, f"2026-06-01 {start}").move_to(room).wait_until("20:00").alert_times[0]
        )

    assert stop_in("kitchen", "12:00") == "13:00"
    assert stop_in("living_room", "12:00") == "14:30"
    assert stop_in("kitchen", "01:00") == "05:00"


def test_home_with_only_an_appliance_prompts_for_a_missed_routine():
    text = """
sensors: {kettle: {kind: power, above: 100}}
routines: {breakfast: {sensors: [kettle], window: 07:00-09:00, takes: 30s, meal: true}}
"""
    home = Driver(build_home(text), "2026-06-01 06:00").wait_until("08:00")
    home.send_reading("kettle", "2000").wait_seconds(120).send_reading("kettle", "0")
    assert home.wait_until("2026-06-02 08:59").results == ["done"] and not home.prompts
    assert len(home.wait_until("2026-06-02 09:30").prompts) == 1
