"""Presence estimation (up, asleep or out), and the prompts that it suppresses."""

import pytest

from prompting.formatting import HOUR
from tests.engine.driver import build_home
from tests.engine.resident import Resident, build_everyday_home

HOME = build_everyday_home()
ROOMS = ("hall", "living_room", "kitchen", "bedroom", "bathroom")
SENDS_OFF_HOME = build_everyday_home(
    **{f"sensors__{room}_motion__sends_off": True for room in ROOMS}
)
TEA = {"start": {"window": "12:30-14:00"}, "wording": "How about some tea?"}


def test_door_then_inactivity_is_out_and_next_door_event_is_return():
    home = Resident(HOME, "2026-06-01 11:30").stay_in("living_room", "11:40").leave_home()
    home.wait_until("13:00")
    assert home.presence.text == "out since 11:40"
    assert home.presence.room is None
    home.return_home()
    assert home.presence_states == ["up", "out", "up"]
    assert home.presence.room == "hall"


def test_door_then_indoor_motion_is_not_exit():
    home = Resident(HOME).leave_home().wait_seconds(60).move_to("living_room").wait_seconds(3600)
    assert home.presence_states == ["up"]


def test_sustained_motion_ends_absence_but_spurious_motion_does_not():
    home = Resident(HOME).leave_home().wait_seconds(600).stay_in("kitchen", 180, interval=1800)
    assert home.presence_states == ["up", "out"]
    assert home.cook_for(1).presence_states == ["up", "out", "up"]


def test_initial_door_report_is_not_exit():
    home = Resident(HOME).move_to("hall").turn_off("front_door").wait_seconds(3600)
    assert home.presence_states == ["up"]


@pytest.mark.parametrize("hold_time", [5, 90, 240, 300])
def test_motion_sensor_hold_time_does_not_prevent_exit_detection(hold_time):
    home = Resident(SENDS_OFF_HOME).turn_on("hall_motion").pulse_sensors("front_door")
    home.wait_seconds(hold_time).turn_off("hall_motion")
    assert home.wait_seconds(600).presence_states == ["up", "out"]


def test_sustained_on_state_after_door_is_not_exit():
    home = Resident(SENDS_OFF_HOME).pulse_sensors("front_door").turn_on("living_room_motion")
    home.wait_seconds(1200)
    assert home.turn_off("living_room_motion").wait_seconds(600).presence_states == ["up"]


def test_sustained_on_state_in_empty_home_is_return():
    home = Resident(SENDS_OFF_HOME).leave_home().wait_seconds(3600).turn_on("kitchen_motion")
    home.wait_seconds(600)
    assert (home.presence_states, home.presence.room) == (["up", "out", "up"], "kitchen")


def test_night_with_bed_movement_and_bathroom_visit_has_one_rising_time():
    home = Resident(HOME, "2026-06-01 21:00").stay_in("living_room", "22:30")
    home.stay_in("bedroom", "2026-06-02 04:00", interval=2400)
    assert home.presence.text == "asleep since 22:30 on Mon 1 Jun"
    home.stay_in("bathroom", 2, interval=20).stay_in("bedroom", "07:10", interval=2400)
    assert home.presence.got_up is None
    home.cook_for(10)
    assert home.presence_states == ["up", "asleep", "up", "asleep", "up"]
    assert home.presence.got_up == home.parse_time("07:10")


def test_sustained_bedroom_motion_ends_nap():
    home = Resident(HOME).move_to("bedroom").wait_seconds(3600).move_to("bedroom")
    assert home.presence_states == ["up", "asleep"]
    assert home.stay_in("bedroom", 4, interval=30).presence_states == ["up", "asleep", "up"]


def test_prompt_is_deferred_until_return_and_includes_room():
    home = Resident(build_everyday_home(activities={"tea": TEA})).leave_home().wait_until("13:00")
    assert (home.prompts, home.suppression_causes) == ([], ["out"])
    home.return_home()
    assert [(prompt.text, prompt.room) for prompt in home.prompts] == [(TEA["wording"], "hall")]


def test_prompt_is_suppressed_after_door_event_and_during_sleep():
    tea_home = build_everyday_home(activities={"tea": TEA})
    assert not Resident(tea_home).wait_until("12:29").leave_home().wait_until("13:30").prompts
    sleeper = Resident(tea_home, "2026-06-01 11:30").move_to("bedroom").wait_until("13:30")
    assert (sleeper.prompts, sleeper.suppression_causes) == ([], ["asleep"])


def test_hazard_prompt_is_emitted_during_sleep():
    home = Resident(build_everyday_home(sensors__hob={"kind": "burner"}), "2026-06-01 23:00")
    home.turn_on("hob").move_to("bedroom").wait_seconds(1860)
    assert home.presence_states[-1] == "asleep"
    assert [prompt.kind for prompt in home.prompts] == ["hazard"]


def test_without_presence_settings_state_is_unknown_and_nothing_is_suppressed():
    home = build_home("""
sensors: {hall_motion: {kind: motion, room: hall}, front_door: {kind: door}}
activities: {tea: {start: {window: 12:30-14:00}}}
""")
    resident = Resident(home).leave_home().wait_until("12:31")
    assert (resident.presence_states, resident.presence.state) == ([], "unknown")
    assert [prompt.room for prompt in resident.prompts] == ["hall"]


def test_state_survives_short_restart_but_not_outage_or_clock_jump():
    def create_empty_home():
        return Resident(HOME).leave_home().wait_seconds(600)

    assert create_empty_home().restart_engine(downtime=20).presence.state == "out"
    assert create_empty_home().restart_engine(downtime=3600).presence.state == "unknown"
    home = create_empty_home()
    home.now += 7200
    assert home.set_clock().presence.state == "unknown"


def test_unavailable_bedroom_sensor_gives_unknown_not_asleep():
    home = Resident(HOME).move_to("bedroom").set_sensor_state("bedroom_motion", None)
    home.wait_seconds(7200)
    assert home.presence_states == ["up", "unknown"]


def test_motion_in_away_mode_is_not_attributed_to_resident():
    home = Resident(HOME).move_to("hall").set_mode("away").return_home().cook_for(10)
    assert home.set_mode("live").presence_states == ["up", "out", "unknown"]


def shut_door_and_fall(home):
    return home.pulse_sensors("front_door").wait_seconds(10).move_to("hall")


def open_door_and_fall(home):
    return home.turn_on("front_door")


def return_soon_and_fall(home):
    return home.leave_home().wait_seconds(180).pulse_sensors("front_door").move_to("hall")


def return_after_stray_firing_and_fall(home):
    home.leave_home().wait_seconds(600).move_to("kitchen").wait_seconds(30)
    return home.pulse_sensors("front_door").move_to("hall")


def return_and_fall(home):
    return home.leave_home().wait_seconds(600).pulse_sensors("front_door")


def start_watched_home(**changes):
    settings = build_everyday_home(
        "no_movement", "not_back", watch__no_movement={"after": "2h"}, **changes
    )
    return Resident(settings, "2026-06-01 10:30").walk_through()


@pytest.mark.parametrize(
    "fall",
    [
        shut_door_and_fall,
        open_door_and_fall,
        return_soon_and_fall,
        return_after_stray_firing_and_fall,
        return_and_fall,
    ],
)
def test_fall_at_outer_door_alerts_at_inactivity_timeout(fall):
    home = fall(start_watched_home())
    fallen_at = home.now
    home.wait_seconds(HOUR).reload_state()
    assert home.presence.state != "out"
    assert home.presence.out_probability < 0.5
    [alert] = home.wait_seconds(2 * HOUR).alerts
    assert (alert.rule, alert.urgent) == ("no_movement", True)
    assert alert.time == pytest.approx(fallen_at + 2 * HOUR, abs=10)
    assert home.return_home().walk_through().alert_messages[-1].over


@pytest.mark.parametrize(("seconds_after", "expected"), [(0, "out"), (20, "unknown")])
def test_sensor_with_hold_time_shows_movement_after_door(seconds_after, expected):
    home = Resident(SENDS_OFF_HOME).pulse_sensors("hall_motion", seconds=90).wait_seconds(60)
    home.turn_on("hall_motion").wait_seconds(5).pulse_sensors("front_door")
    home.wait_seconds(90 + seconds_after).turn_off("hall_motion")
    assert home.wait_seconds(600).presence.state == expected


def test_sensor_that_fires_after_every_exit_is_learned():
    home, states = start_watched_home(), []
    for _ in range(8):
        states.append(shut_door_and_fall(home).wait_seconds(900).presence.state)
        home.return_home().wait_seconds(180).walk_through()
    assert (states[0], states[-1], home.alerts) == ("unknown", "out", [])


def test_clean_exit_is_probably_out_and_raises_no_inactivity_alert():
    home = start_watched_home()
    assert home.presence.out_probability == 0
    assert home.leave_home().wait_seconds(4 * HOUR).presence.out_probability > 0.8
    assert not home.alerts


def test_moved_probability_falls_for_a_sensor_that_fires_in_the_empty_home():
    home = Resident(HOME).walk_through()
    assert home.presence.moved_probability > 0.99
    home.leave_home().wait_seconds(600).stay_in("kitchen", 300, interval=900).return_home()
    noisy = home.wait_seconds(900).move_to("kitchen").presence.moved_probability
    reliable = home.wait_seconds(900).move_to("bathroom").presence.moved_probability
    assert noisy < 0.8 < 0.95 < reliable


def test_moved_probability_separates_a_pets_bout_from_a_person():
    home = Resident(build_everyday_home(pets=True)).walk_through()
    assert home.presence.moved_probability < 0.6
    assert home.cook_for(15).presence.moved_probability > 0.95


@pytest.mark.parametrize(("uses_door", "has_company"), [(True, True), (False, False)])
def test_company_needs_outer_door_and_concurrent_movement(uses_door, has_company):
    home = Resident(HOME).stay_in("living_room", 30, interval=30)
    if uses_door:
        home.pulse_sensors("front_door")
    for _ in range(60):
        home.walk_through("kitchen", "living_room")
    assert (home.presence.company_probability > 0.9) == has_company
    assert home.leave_home().wait_seconds(600).presence.company_probability < 0.1
