"""A hazard lasts until its sensor is observed to be off."""

from itertools import pairwise

import pytest

from prompting.formatting import DAY, HOUR
from tests.engine.driver import Driver, build_home, load_example_home

HOB = "sensors: {hob: {kind: burner, silent_after: never}, hall: {kind: motion}}\n"


def get_max_alert_gap(home, since):
    alert_times = [alert.time for alert in home.alert_messages if alert.kind == "hazard"]
    times = [since, *(time for time in alert_times if time > since), home.now]
    return max(later - earlier for earlier, later in pairwise(times))


def acknowledge_last_alert(home):
    return home.acknowledge_message(home.alerts[-1].id)


@pytest.mark.parametrize("off_duration", [0, 80])
def test_acknowledged_hazard_realerts_every_30_minutes(off_duration):
    home = acknowledge_last_alert(Driver(build_home(HOB)).turn_on("hob").wait_until("12:35"))
    assert home.status.hazards[0].acknowledged
    if off_duration:
        home.turn_off("hob").wait_seconds(off_duration).turn_on("hob")
    home.wait_seconds(3 * DAY)
    assert get_max_alert_gap(home, home.parse_time("2026-06-01 12:35")) == 1800


def test_reopened_alert_resumes_repeats():
    home = acknowledge_last_alert(Driver(build_home(HOB)).turn_on("hob").wait_until("12:35"))
    home.reopen_alert(home.alerts[0].id).wait_until("12:45")
    assert home.format_times(home.alert_messages) == ["12:32:00", "12:42:00"]


@pytest.mark.parametrize(
    ("start_time", "expected_time"), [("08:00", "08:32:00"), ("23:10", "23:14:00")]
)
def test_night_rule_leaves_default_timeout_by_day(start_time, expected_time):
    text = HOB + "hazards: {night: {sensor: hob, after: 2m, between: 23:00-06:00}}"
    home = Driver(build_home(text), f"2026-06-01 {start_time}").turn_on("hob").wait_seconds(HOUR)
    assert home.format_times(home.alerts) == [expected_time]


def test_longer_timeout_applies_only_within_its_hours():
    text = HOB + "hazards: {roast: {sensor: hob, after: 3h, between: 11:00-14:00}}"
    home = Driver(build_home(text)).turn_on("hob").wait_until("15:00")
    assert home.format_times(home.alerts) == ["14:02:00"]


def test_attendance_postpones_alert_only_up_to_limit():
    home = Driver(build_home(HOB + "hazards: {h: {sensor: hob, after: 15m, attended_by: hall}}"))
    home.turn_on("hob")
    for _ in range(180):
        home.wait_seconds(58).pulse_sensors("hall")
    assert home.format_times(home.alerts) == ["14:02:00"]


@pytest.mark.parametrize(
    ("on_duration", "off_duration"), [(30, 100), (300, 240), (120, 600), (2400, 100)]
)
def test_thermostat_cycles_do_not_suppress_alert(on_duration, off_duration):
    home = Driver(build_home(HOB))
    start = home.now
    while home.now < start + 6 * HOUR:
        home.pulse_sensors("hob", seconds=on_duration).wait_seconds(off_duration)
    assert get_max_alert_gap(home, start) <= 32 * 60 + 2 * off_duration and len(home.alerts) <= 3


def test_resolution_is_sent_when_sensor_turns_off():
    home = Driver(build_home(HOB)).turn_on("hob").wait_until("12:35").turn_off("hob")
    home.wait_until("13:00")
    assert [(alert.over, alert.urgent) for alert in home.alert_messages] == [
        (False, True),
        (True, False),
    ]
    assert "off since 12:35" in home.alert_messages[-1].text and len(home.status.alerts) == 1


def test_retained_off_resolves_hazard_only_after_confirmation():
    def simulate_retained_off():
        home = Driver(build_home(HOB)).turn_on("hob").wait_seconds(60)
        return home.set_sensor_state("hob", "off", retained=True)

    home = simulate_retained_off().wait_seconds(HOUR)
    assert get_max_alert_gap(home, home.now - HOUR) == 600
    home = acknowledge_last_alert(simulate_retained_off()).wait_seconds(HOUR)
    assert not home.alert_messages[-1].over
    assert simulate_retained_off().turn_off("hob").wait_seconds(HOUR).alert_messages[-1].over
    home = simulate_retained_off()
    assert home.resolve_condition(home.alerts[0].id).wait_seconds(HOUR).alert_messages[-1].over


def test_renaming_active_sensor_raises_urgent_alert():
    home = Driver(build_home(HOB)).turn_on("hob").wait_seconds(60)
    home.reload_state(build_home(HOB.replace("hob", "stove")))
    assert home.wait_seconds(1).alert_kinds == ["hazard"] and home.alerts[0].urgent


@pytest.mark.parametrize(
    "sensor", ["kind: leak", "kind: smoke", "kind: gas", "kind: water, preset: zigbee2mqtt"]
)
def test_alarm_alerts_immediately_without_prompt(sensor):
    home = Driver(build_home(f"sensors: {{it: {{{sensor}}}}}")).turn_on("it")
    assert (home.alert_kinds, home.prompts) == (["hazard"], [])


@pytest.mark.parametrize("rule", ["", ", between: 23:00-06:00"])
@pytest.mark.parametrize("open_duration", [5, 60, 600])
def test_door_rule_timing_is_equal_in_shadow_and_live_mode(rule, open_duration):
    def simulate_night(mode):
        text = (
            f"sensors: {{door: {{kind: door}}}}\nhazards: {{d: {{sensor: door, after: 10s{rule}}}}}"
        )
        home = Driver(build_home(text), "2026-06-01 02:30").set_mode(mode)
        home.pulse_sensors("door", seconds=open_duration).wait_seconds(HOUR)
        return home.format_times(home.prompts), home.format_times(home.alerts)

    assert simulate_night("shadow") == simulate_night("live")
    assert bool(simulate_night("live")[1]) == (open_duration > (10 if rule else 130))


def test_active_hazard_reports_silence_cause_of_each_stage():
    home = Driver(load_example_home("tea")).turn_on("hob")
    causes = [
        home.silence_causes,
        home.wait_until("12:16").silence_causes,
        home.wait_until("12:18").silence_causes,
    ]
    assert causes == [["not overdue"], ["waiting to alert"], ["handed to the carer"]]


def test_sensor_id_appears_in_alert_but_not_in_prompt():
    home = Driver(build_home("sensors: {AD1-A: {kind: burner}}")).turn_on("AD1-A")
    home.wait_seconds(HOUR)
    assert "AD1" not in home.prompts[0].text and "AD1-A" in home.alerts[0].text


def test_frequently_used_door_resolves_when_closed():
    home = Driver(
        build_home("sensors: {fridge: {kind: door}}\nhazards: {f: {sensor: fridge, after: 3m}}")
    )
    for seconds in (5, 5, 5, 400, 5, 5, 5, 5):
        home.pulse_sensors("fridge", seconds=seconds).wait_seconds(240)
    assert [alert.over for alert in home.alert_messages] == [False, True]


def test_chattering_alarm_is_merged_into_one_alert():
    home = Driver(build_home("sensors: {sink: {kind: leak}}"))
    for _ in range(230):
        home.pulse_sensors("sink").wait_seconds(20)
    assert len(home.alerts) == 3 and len(home.alert_messages) < 15
