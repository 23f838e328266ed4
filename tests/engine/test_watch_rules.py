"""Each watch rule, and the properties that all of them share."""

import json
import random

import pytest

from prompting.engine.decisions import Presence, Prompt
from prompting.engine.engine import Engine
from prompting.home import MODES, HomeError, parse_home
from tests.engine.resident import EVERYDAY_HOME_TEXT, Resident, build_everyday_home

NO_MOVEMENT_HOME = build_everyday_home("no_movement")


def test_inactivity_prompts_then_alerts_and_resolves_with_mobility():
    home = Resident(NO_MOVEMENT_HOME).move_to("living_room").wait_until("14:35")
    assert (home.prompt_times, home.alert_times) == (["14:20"], ["14:30"])
    assert home.prompts[0].text == "Is everything all right? If so, give me a wave."
    assert home.alerts[0].urgent
    assert home.silence_causes == ["handed to the carer"]
    assert "the last was at 12:00, in the living room" in home.alerts[0].text
    assert not home.move_to("kitchen").alert_messages[-1].over
    assert home.walk_through().alert_messages[-1].over


def test_movement_or_acknowledgement_cancels_pending_alert():
    def create_prompted_home():
        return Resident(NO_MOVEMENT_HOME).move_to("living_room").wait_until("14:25")

    assert create_prompted_home().silence_causes == ["waiting to alert"]
    assert not create_prompted_home().move_to("living_room").wait_until("16:00").alerts
    home = create_prompted_home()
    assert not home.acknowledge_message(home.prompts[0].id).wait_until("16:00").alerts


def test_sleep_uses_longer_timeout_and_no_prompt():
    home = Resident(NO_MOVEMENT_HOME, "2026-06-01 23:00").move_to("bedroom").wait_seconds(5 * 3600)
    assert (home.prompts, home.alert_times) == ([], ["03:00"])


def test_daytime_movement_selects_daytime_timeout():
    home = Resident(NO_MOVEMENT_HOME, "2026-06-01 07:40").move_to("kitchen").wait_until("07:46")
    home.move_to("kitchen")
    assert home.wait_until("12:00").alert_times == ["10:16"]


def test_absence_raises_no_inactivity_alert():
    assert not Resident(NO_MOVEMENT_HOME).leave_home().wait_until("23:00").rule_outputs


def test_sensor_fault_suppresses_prompt_but_not_alert():
    home = Resident(NO_MOVEMENT_HOME).move_to("kitchen").set_sensor_state("kitchen_motion", None)
    home.wait_until("16:00")
    assert not home.prompts
    assert {(alert.kind, alert.urgent) for alert in home.alerts} == {
        ("sensor", False),
        ("watch", True),
    }
    assert "A sensor has a fault" in home.alerts[-1].text


def test_restart_does_not_delay_alert_and_outage_is_not_counted_as_inactivity():
    home = Resident(NO_MOVEMENT_HOME).move_to("hall").wait_until("14:00").restart_engine()
    home.wait_until("15:00")
    assert home.alert_times == ["14:30"]
    home = Resident(NO_MOVEMENT_HOME).move_to("hall").restart_engine(downtime=5 * 3600)
    assert home.alert_kinds == ["gap"]
    home.wait_until("19:00")
    assert home.alert_times[1:] == ["17:10", "18:15"]
    assert [alert.urgent for alert in home.alerts[1:]] == [False, True]
    assert "could not be heard for 5 hours" in home.alerts[-1].text


def test_away_mode_disables_watch_rules():
    home = Resident(parse_home(EVERYDAY_HOME_TEXT)).move_to("hall").set_mode("away")
    assert not home.wait_until("2026-06-02 02:00").leave_home().wait_seconds(86400).alerts


def test_adaptive_timeout_is_bounded():
    def simulate_weeks(inactive_hours):
        home = Resident(build_everyday_home("no_movement", watch__no_movement__adapt=True))
        for _ in range(18):
            day_end = home.now + 86400
            home.move_to("living_room").wait_seconds(inactive_hours * 3600)
            while home.now < day_end:
                home.walk_through().wait_seconds(min(1500, max(0, day_end - home.now)))
        return [alert.kind for alert in home.alerts if alert.rule]

    assert simulate_weeks(1) == []
    assert 13 <= simulate_weeks(3).count("watch") <= 15
    assert simulate_weeks(3.6).count("watch") == 18


@pytest.mark.parametrize("interval", [30, 7200])
def test_too_long_alerts_with_or_without_movement(interval):
    home = Resident(build_everyday_home("too_long"), "2026-06-01 10:00").move_to("hall")
    home.wait_until("12:00")
    home.stay_in("bathroom", "13:35", interval)
    assert (home.prompt_times, home.alert_times) == (["13:20"], ["13:30"])
    assert not home.move_to("hall").alert_messages[-1].over
    assert home.walk_through().alert_messages[-1].over


def test_leaving_room_restarts_too_long_timer():
    home = Resident(build_everyday_home("too_long")).stay_in("bathroom", 85).move_to("hall")
    home.stay_in("bathroom", 75)
    assert not home.alerts


def start_night(*rules, **changes):
    home = Resident(build_everyday_home(*rules, **changes), "2026-06-01 00:30").move_to("bedroom")
    return home.wait_until("03:30")


def test_not_up_alerts_with_custom_wording_despite_bedroom_motion():
    home = start_night("not_up").stay_in("bathroom", 2, interval=20)
    home.stay_in("bedroom", "10:00", interval=200)
    assert (home.prompts, home.alert_times) == ([], ["09:45"])
    assert home.alerts[0].text.startswith("Mum is usually up by now. They have not been up")
    assert home.cook_for(10).alert_messages[-1].over


def test_not_up_is_satisfied_by_rising_or_early_exit():
    home = start_night("not_up").wait_until("08:00").cook_for(10).move_to("bedroom")
    home.wait_until("11:00")
    assert not home.alerts
    assert not start_night("not_up").wait_until("06:00").leave_home().wait_until("11:00").alerts


def test_night_exit_prompts_and_then_alerts():
    home = start_night("night_door").leave_home().wait_until("03:40")
    assert (home.prompt_times, home.alert_times) == (["03:30"], ["03:35"])
    assert "door" not in home.prompts[0].text
    assert home.return_home().move_to("bedroom").alert_messages[-1].over


def test_return_to_bed_cancels_night_exit_unless_door_is_open():
    home = start_night("night_door").leave_home().wait_seconds(60)
    home.walk_through("hall", "bedroom", "bedroom")
    assert not home.wait_until("05:00").alerts
    home = start_night("night_door").turn_on("front_door").wait_seconds(60).move_to("bedroom")
    home.wait_until("05:00")
    assert "is still open" in home.alerts[0].text


def test_zero_delay_night_door_alerts_on_opening_but_not_on_return():
    zero_delay = {"watch__night_door__after": "0s"}
    home = start_night("night_door", **zero_delay).pulse_sensors("front_door")
    assert home.alert_times == ["03:30"]
    home = Resident(build_everyday_home("night_door", **zero_delay), "2026-06-01 20:00")
    home.leave_home().wait_until("23:30")
    assert not home.return_home().wait_seconds(3600).rule_outputs


def test_not_back_alerts_after_timeout_and_resolves_on_return():
    home = Resident(build_everyday_home("not_back"), "2026-06-01 11:40").leave_home()
    home.wait_until("18:00")
    assert home.alert_times == ["17:40"]
    assert "out since 11:40" in home.alerts[0].text
    assert home.return_home().alert_messages[-1].over


def test_alert_and_prompt_can_be_disabled_per_rule():
    def simulate_inactivity(**changes):
        home = Resident(build_everyday_home("no_movement", **changes)).move_to("hall")
        return home.wait_until("16:00")

    assert not simulate_inactivity(watch__no_movement__alert=False).rule_outputs
    home = simulate_inactivity(watch__no_movement__ask=False)
    assert (home.prompts, home.alert_times) == ([], ["14:30"])


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        ("  outer_doors: [front_door]\n", "", "presence.outer_doors"),
        ("bathroom: {after", "bathrom: {after", 'did you mean "bathroom"'),
        ("after: 2h30m", "after: 2m", "from 10 minutes to 2 days"),
        ("    rooms: [kitchen]\n", "", "nothing shows it being done"),
    ],
)
def test_invalid_rule_is_rejected(old, new, expected_error):
    with pytest.raises(HomeError, match=expected_error):
        parse_home(EVERYDAY_HOME_TEXT.replace(old, new))


ALL_RULES_HOME = build_everyday_home(
    *("breakfast", "lunch", "dinner", "not_up", "no_movement", "too_long", "night_door"),
    "not_back",
    sensors__kitchen_motion__sends_off=True,
    sensors__bedroom_motion__sends_off=True,
)


def generate_commands(rng):
    time = 1774742400.0 - rng.uniform(0, 86400)  # within a day of the start of DST
    for _ in range(200):
        time += rng.choice([0, 5, 20, 20, 70, 70, 400, 1500, rng.uniform(0, 20000)])
        sensor = rng.choice(list(ALL_RULES_HOME.sensors))
        rare_commands = [
            (Engine.start_outage,),
            (Engine.end_outage,),
            (Engine.set_mode, rng.choice(MODES)),
            (Engine.set_mode, "live"),
        ]
        rare_commands += [
            (Engine.set_sensor_state, sensor, rng.choice([None, "on", "off"])),
            (Engine.set_snooze, 600),
            (Engine.set_clock,),
        ]
        reading = (Engine.sense, sensor, rng.choice(["on", "on", "off"]))
        method, *arguments = rng.choice(rare_commands) if rng.random() < 0.04 else reading
        yield method, time, *arguments


@pytest.mark.parametrize("seed", range(30))
def test_restores_and_ticks_change_no_decision_and_no_prompt_is_emitted_if_out_or_asleep(seed):
    rng = random.Random(seed)
    baseline, restarted, expected, actual = Engine(ALL_RULES_HOME), Engine(ALL_RULES_HOME), [], []
    for method, time, *arguments in generate_commands(rng):
        if restarted.now is not None and method != Engine.set_clock:
            actual += restarted.advance(rng.uniform(restarted.now, time))
        if rng.random() < 0.2:
            saved = json.loads(json.dumps(restarted.dump_state(), allow_nan=False))
            (restarted := Engine(ALL_RULES_HOME)).restore_state(saved)
        expected += method(baseline, time, *arguments)
        actual += method(restarted, time, *arguments)
        assert baseline.due > baseline.now
    assert actual == expected
    presence_state = "unknown"
    for decision in expected:
        if isinstance(decision, Presence):
            presence_state = decision.state
        assert not (isinstance(decision, Prompt) and presence_state in ("out", "asleep"))


@pytest.mark.parametrize(("outage_delay", "expected"), [(10, "13:00"), (600, "11:10")])
def test_room_timeout_is_void_if_an_outage_interrupted_their_movement(outage_delay, expected):
    timeouts = {"after": "3h", "rooms": {"kitchen": "70m"}}
    settings = build_everyday_home("no_movement", watch__no_movement=timeouts)
    home = Resident(settings, "2026-06-01 10:00").walk_through("hall", "kitchen")
    home.wait_seconds(outage_delay).engine.start_outage(home.now)
    home.wait_seconds(240).engine.end_outage(home.now)
    [alert] = [alert for alert in home.wait_until("13:05").alerts if alert.rule == "no_movement"]
    assert alert.time == pytest.approx(home.parse_time(expected), abs=60)
