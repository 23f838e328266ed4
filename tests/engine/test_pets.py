"""With a simulated pet, its firings are no evidence of the resident."""

import random
from itertools import pairwise

import pytest

from prompting.engine.background import BackgroundModel, compute_chance_rate
from prompting.errors import PromptingError
from prompting.formatting import HOUR, MINUTE
from tests.engine.resident import Resident, build_everyday_home

ROOMS = ("hall", "living_room", "kitchen", "bedroom", "bathroom")
RATES = {room.replace("_", " "): 0.2 for room in ROOMS}
LEARNED = {"pets": True, "presence__background": {"bout": "1m", "per_hour": RATES}}
SETTINGS = pytest.mark.parametrize(
    "settings", [LEARNED, {"pets": True}], ids=["learned", "default"]
)


class PetOwner(Resident):
    def roam_until(self, time_text, rooms=ROOMS):
        """Let the pet cross three of `rooms` in 30 seconds, at intervals of 30 to 90 minutes."""
        rng, end = random.Random(0), self.parse_time(time_text)
        while self.now + (pause := rng.uniform(30, 90) * MINUTE) + MINUTE < end:
            self.wait_seconds(pause).walk_through(*rng.sample(rooms, 3))
        return self.wait_seconds(end - self.now)

    def do_chores(self, minutes=20):
        for _ in range(minutes):
            self.walk_through("kitchen", "hall", "living_room").wait_seconds(30)
        return self


def has_all_clear(home):
    return any(alert.over for alert in home.alert_messages)


def test_undeclared_pet_delays_the_stillness_alert():
    home = PetOwner(build_everyday_home("no_movement")).do_chores().roam_until("22:00")
    assert not home.alerts


@SETTINGS
def test_pet_neither_hides_stillness_nor_clears_its_alert(settings):
    home = PetOwner(build_everyday_home("no_movement", **settings)).do_chores()
    stopped_at = home.now
    home.roam_until("23:00")
    assert 2.4 * HOUR < home.alerts[0].time - stopped_at < 4.5 * HOUR
    assert "than the pet makes" in home.alerts[0].text and not has_all_clear(home)
    assert has_all_clear(home.do_chores())


def test_resident_who_only_stirs_in_their_seat_raises_no_alert():
    home = PetOwner(build_everyday_home("no_movement", **LEARNED)).do_chores()
    assert not home.stay_in("living_room", "16:30", interval=40 * MINUTE).alerts


def test_pet_that_stays_beside_a_fallen_resident_delays_the_alert_by_one_timeout():
    home = PetOwner(build_everyday_home("no_movement", **LEARNED)).do_chores()
    home.stay_in("living_room", "21:00", interval=10 * MINUTE)
    assert "17:15" <= home.alert_times[0] <= "17:35" and not has_all_clear(home)


@SETTINGS
def test_pet_ends_neither_an_outing_nor_its_alert(settings):
    home = PetOwner(build_everyday_home("not_back", **settings)).do_chores().leave_home()
    assert home.roam_until("23:00").presence.state == "out"
    assert [alert.rule for alert in home.alerts] == ["not_back"] and not has_all_clear(home)
    assert has_all_clear(home.return_home())


@SETTINGS
def test_pet_at_the_door_does_not_cancel_a_night_exit(settings):
    home = PetOwner(build_everyday_home("night_door", **settings), "2026-06-01 01:40").do_chores()
    home.leave_home().wait_seconds(40).walk_through().roam_until("09:00")
    assert home.alert_times == ["02:05"] and not has_all_clear(home)


@SETTINGS
def test_pet_does_not_complete_a_meal(settings):
    def run_lunch(**changes):
        home = PetOwner(
            build_everyday_home("lunch", routines__lunch__takes="2m", **changes), "2026-06-01 11:00"
        )
        for _ in range(8):
            home.stay_in("kitchen", 0.9, interval=10).wait_seconds(19 * MINUTE)
        return home

    assert run_lunch().results == ["done"]
    home = run_lunch(**settings)
    assert not home.results
    assert home.cook_for(15).results == ["done"]


@SETTINGS
def test_pet_is_not_the_resident_getting_up_or_being_up_at_night(settings):
    rules = build_everyday_home("not_up", "up_at_night", watch__up_at_night={}, **settings)
    home = PetOwner(rules, "2026-06-01 22:00").do_chores().stay_in("bedroom", 5, interval=20)
    home.roam_until("2026-06-02 10:00")
    assert [alert.rule for alert in home.alerts] == ["not_up"] and not home.prompts
    assert home.presence.got_up is None
    assert home.do_chores(30).presence.got_up is not None


@SETTINGS
def test_pacing_at_night_is_still_noticed(settings):
    rules = build_everyday_home("up_at_night", watch__up_at_night={}, **settings)
    home = PetOwner(rules, "2026-06-01 01:00").do_chores(90)
    assert [alert.rule for alert in home.alerts] == ["up_at_night"]


def test_one_firing_counts_in_a_room_that_the_pet_cannot_enter():
    background = {"per_hour": RATES | {"bathroom": 0}}
    home = PetOwner(build_everyday_home(presence__background=background))
    assert home.move_to("kitchen").presence.last_moved is None
    assert home.wait_until("13:00").move_to("bathroom").presence.room == "bathroom"


def test_evidence_survives_a_reload():
    home = PetOwner(build_everyday_home("no_movement", **LEARNED))
    for _ in range(4):
        home.move_to("kitchen").wait_seconds(MINUTE).reload_state()
    assert home.presence.room == "kitchen"


def test_chance_rate_is_that_of_a_poisson_process():
    model, rng, time = BackgroundModel(1.0, {"hall": 1 / HOUR}, 1 / HOUR), random.Random(0), 0.0
    times = [time := time + rng.expovariate(1 / HOUR) for _ in range(20_000)]
    max_rate = 0.05 / HOUR
    pairs = pairwise(times)
    count = sum(compute_chance_rate(model.total_rate, pair) <= max_rate for pair in pairs)
    assert count / times[-1] == pytest.approx(max_rate, rel=0.1)


def test_background_of_an_unknown_room_is_rejected():
    with pytest.raises(PromptingError, match='no motion sensor has the room "kitchn"'):
        build_everyday_home(presence__background={"per_hour": {"kitchn": 1}})


def test_cooking_that_keeps_one_sensor_on_after_the_outer_door_completes_meal():
    settings = build_everyday_home("breakfast", pets=True, sensors__kitchen_motion__sends_off=True)
    home = Resident(settings, "2026-06-01 06:00").pulse_sensors("kitchen_motion", seconds=90)
    home.wait_until("07:00").pulse_sensors("front_door").wait_seconds(60)
    home.pulse_sensors("kitchen_motion", seconds=20 * 60).wait_seconds(60)
    assert (home.results, home.presence_states) == (["done"], ["up"])


def test_single_firings_in_the_residents_room_postpone_sleep():
    home = Resident(build_everyday_home(pets=True), "2026-06-01 06:00").cook_for(15)
    assert home.stay_in("kitchen", 80, interval=20 * 60).presence_states == ["up"]


def test_pet_beside_a_chattering_sensor_clears_no_alert():
    home = Resident(
        build_everyday_home("no_movement", **LEARNED), "2026-06-01 08:00"
    ).walk_through()
    home.stay_in("hall", "17:00", interval=MINUTE)
    assert [alert.rule for alert in home.alerts] == ["no_movement"]
    for room in ("bathroom", "living_room", "kitchen"):
        home.move_to(room).stay_in("hall", 2, interval=MINUTE)
    assert not has_all_clear(home)
    assert has_all_clear(home.wait_seconds(10 * MINUTE).walk_through(*ROOMS * 10))


@pytest.mark.parametrize(("is_arrival", "expected"), [(True, "unknown"), (False, "out")])
def test_door_after_a_pets_firing_is_doubtful_only_if_movement_follows(is_arrival, expected):
    home = Resident(build_everyday_home(**LEARNED)).leave_home().wait_seconds(HOUR)
    home.move_to("hall").wait_seconds(20).pulse_sensors("front_door").wait_seconds(10)
    if is_arrival:
        home.move_to("hall")
    assert home.wait_seconds(HOUR).presence.state == expected
