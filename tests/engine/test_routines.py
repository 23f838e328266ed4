"""A routine is completed by time spent in its rooms, and is prompted at most once."""

import pytest

from tests.engine.resident import Resident, build_everyday_home

LUNCH = build_everyday_home("lunch")


def start_morning(home=LUNCH):
    return Resident(home, "2026-06-01 09:00").stay_in("living_room", "11:00")


def test_time_in_kitchen_completes_meal():
    home = start_morning().stay_in("living_room", "12:00").cook_for(12)
    home.stay_in("living_room", "16:00")
    assert (home.prompts, home.results) == ([], ["done"])
    (routine_status,) = home.status.routines
    assert routine_status.done_at == pytest.approx(home.parse_time("12:10"), abs=30)


def test_brief_kitchen_visits_do_not_complete_meal_and_prompt_is_not_repeated():
    home = start_morning()
    for _ in range(8):
        home.stay_in("living_room", 15).move_to("kitchen")
    home.stay_in("living_room", "17:00")
    assert (home.prompt_times, home.results, home.alerts) == (["13:30"], ["missed"], [])
    assert home.prompts[0].room == "living room"


def test_item_sensor_events_count_towards_routine():
    home = start_morning().stay_in("living_room", "12:00").cook_for(8)
    assert not home.results
    assert home.pulse_sensors(*["fridge"] * 4).results == ["done"]


def test_sustained_on_state_counts_for_its_duration():
    home = start_morning(build_everyday_home("lunch", sensors__kitchen_motion__sends_off=True))
    home.wait_until("12:00")
    assert home.pulse_sensors("kitchen_motion", seconds=900).results == ["done"]


def test_routine_in_progress_is_not_prompted():
    home = start_morning().stay_in("living_room", "13:25").cook_for(15)
    home.stay_in("living_room", "16:00")
    assert (home.prompts, home.results) == ([], ["done"])


def test_prompt_is_deferred_until_return():
    home = start_morning().stay_in("living_room", "13:00").leave_home().wait_until("14:00")
    home.return_home()
    assert home.stay_in("living_room", "16:00").prompt_times == ["14:10"]


def test_absence_during_window_suppresses_prompt():
    home = start_morning().leave_home().wait_until("14:00").return_home()
    home.stay_in("living_room", "16:00")
    assert (home.prompts, home.results) == ([], ["out"])


def test_late_rising_delays_breakfast_prompt():
    home = Resident(build_everyday_home("breakfast"), "2026-06-01 01:00")
    home.stay_in("bedroom", "09:00", interval=2400).stay_in("living_room", "11:00", interval=60)
    assert home.prompt_times == ["09:50"]
    assert home.prompts[0].text == "Good morning. How about some breakfast?"


@pytest.mark.parametrize(
    "interrupt_monitoring",
    [
        lambda home: home.restart_engine(downtime=1800),
        lambda home: home.set_sensor_state("kitchen_motion", None),
        lambda home: home.reload_state(build_everyday_home("lunch", routines__lunch__takes="11m")),
        lambda home: home.set_mode("away").wait_seconds(1800).set_mode("live"),
    ],
)
def test_monitoring_gap_suppresses_prompt_and_gives_unknown_result(interrupt_monitoring):
    home = interrupt_monitoring(start_morning().stay_in("living_room", "12:00"))
    home.stay_in("living_room", "16:00")
    assert (home.prompts, home.results) == ([], ["unknown"])


def test_restart_preserves_accumulated_time_and_does_not_repeat_prompt():
    home = start_morning().stay_in("living_room", "12:00").cook_for(6).restart_engine().cook_for(6)
    assert home.results == ["done"]
    home = start_morning().stay_in("living_room", "13:40").restart_engine()
    home.stay_in("living_room", "16:00")
    assert home.prompt_times == ["13:30"]


def test_acknowledging_prompt_completes_routine():
    home = start_morning().stay_in("living_room", "13:31")
    assert home.silence_causes == ["prompted once"]
    assert home.acknowledge_message(home.prompts[0].id).results == ["done"]


def simulate_days(home, day_count, lunch_at=None, minutes=15):
    for _ in range(day_count):
        if lunch_at:
            home.stay_in("living_room", lunch_at, interval=1500).cook_for(minutes)
        home.stay_in("living_room", "23:00", interval=1500).wait_seconds(10 * 3600)
        home.stay_in("bathroom", 6, interval=70)
        home.move_to("hall").move_to("kitchen").move_to("bedroom").move_to("living_room")
    return home


def test_three_consecutive_misses_alert_once_and_next_completion_resolves():
    home = simulate_days(start_morning(), 5)
    assert [(alert.kind, alert.rule) for alert in home.alerts] == [("missed", "lunch")]
    assert "3 times in a row" in home.alerts[0].text
    assert simulate_days(home, 1, "12:00").alert_messages[-1].over


def test_window_follows_wall_clock_across_dst_change():
    assert simulate_days(Resident(LUNCH, "2026-03-28 09:00"), 2).prompt_times == ["13:30", "13:30"]


def test_adaptive_window_shifts_at_most_one_hour():
    adaptive_home = build_everyday_home("lunch", routines__lunch__adapt=True)
    home = simulate_days(start_morning(adaptive_home), 17, "13:50")
    assert (len(home.prompts), home.alerts) == (14, [])
    home = simulate_days(start_morning(adaptive_home), 20, "15:00")
    assert home.prompt_times[-1] == "14:30"


def test_window_does_not_shift_without_adapt():
    assert simulate_days(start_morning(), 17, "13:50").prompt_times == ["13:30"] * 17
