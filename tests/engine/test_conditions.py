"""A condition stays active despite an acknowledgement, weak evidence or an outage."""

import pytest

from prompting.formatting import DAY, HOUR, MINUTE
from tests.engine.driver import Driver, build_home
from tests.engine.resident import Resident, build_everyday_home

ALL_RULES = ("no_movement", "too_long", "night_door", "not_back", "not_up")
SENDS_OFF = {"sensors__hall_motion__sends_off": True}
PENDANT = {"sensors__pendant": {"kind": "sos"}}


def get_conditions(home):
    return [
        (condition.rule, condition.state, condition.acknowledged)
        for condition in home.status.conditions
    ]


def acknowledge_all(home):
    for alert in home.status.alerts:
        home.acknowledge_message(alert.id)
    return home


def create_home_at_0200(*rules, **changes):
    home = Resident(build_everyday_home(*rules, **changes), "2026-06-01 00:30").move_to("bedroom")
    return home.wait_until("01:59:58").move_to("bedroom")


def test_acknowledged_condition_stays_active_and_realerts_with_backoff():
    home = Resident(build_everyday_home("no_movement")).move_to("living_room").wait_until("14:30")
    for _ in range(11 * 12):
        acknowledge_all(home).wait_seconds(5 * MINUTE)
    assert home.alert_times == ["14:30", "15:00", "16:00", "18:00", "22:00"]
    assert get_conditions(home) == [("no_movement", "active", True)]
    assert "for 13 hours 30 minutes" in home.status.conditions[0].text


def test_manual_resolution_clears_condition_and_restarts_timer():
    home = Resident(build_everyday_home("no_movement")).move_to("living_room").wait_until("15:00")
    home.resolve_condition(home.alert_messages[-1].id)
    assert home.alert_messages[-1].over and not get_conditions(home)
    assert home.wait_until("18:00").alert_times == ["14:30", "17:30"]


def test_manual_resolution_does_not_clear_sensor_fault():
    home = Driver(build_home("sensors: {hob: {kind: burner}}")).set_sensor_state("hob", None)
    home.wait_seconds(HOUR)
    home.resolve_condition(home.alerts[0].id)
    assert [acknowledged for *_, acknowledged in get_conditions(home)] == [True]


def test_unavailable_hob_is_urgent_once_until_reported_on_or_resolved():
    def simulate_unavailable_hob():
        home = Driver(build_home("sensors: {hob: {kind: burner}}"), "2026-06-01 18:00")
        home.turn_on("hob")
        home.wait_seconds(MINUTE).set_sensor_state("hob", None)
        for _ in range(14 * 12):
            acknowledge_all(home.wait_seconds(5 * MINUTE))
        return home

    hazards = [
        alert for alert in simulate_unavailable_hob().alert_messages if alert.kind == "hazard"
    ]
    assert [alert.urgent for alert in hazards] == [True, False, False, False, False]
    assert simulate_unavailable_hob().turn_on("hob").alerts[-1].urgent
    home = simulate_unavailable_hob().resolve_condition(hazards[0].id)
    message_count = len(home.alert_messages)
    later_messages = home.wait_seconds(DAY).alert_messages[message_count:]
    assert [alert for alert in later_messages if alert.kind == "hazard"] == []
    assert home.turn_on("hob").wait_seconds(35 * MINUTE).alerts[-1].kind == "hazard"


def test_short_smoke_alarm_stays_urgent_until_acknowledged():
    home = Driver(build_home("sensors: {smoke: {kind: smoke}}")).pulse_sensors("smoke", seconds=60)
    home.wait_seconds(HOUR)
    assert [(alert.over, alert.urgent) for alert in home.alert_messages] == [
        (False, True),
        *[(True, True)] * 3,
    ]
    assert len(acknowledge_all(home).wait_seconds(DAY).alert_messages) == 4


@pytest.mark.parametrize(
    ("sensor", "value"),
    [("pendant", "single"), ("sos_button", "single"), ("remote", "emergency")],
)
def test_sos_press_is_urgent_and_does_not_count_as_movement(sensor, value):
    buttons = {f"sensors__{name}": {"kind": "button"} for name in ("sos_button", "remote")}
    home = Resident(build_everyday_home("no_movement", **PENDANT, **buttons)).move_to("hall")
    home.wait_until("15:00")
    home.send_reading(sensor, value).wait_seconds(5).send_reading(sensor, value)
    assert [(alert.kind, alert.urgent) for alert in home.alerts] == [("watch", True), ("sos", True)]
    assert not any(alert.over for alert in home.alert_messages)
    assert home.presence.last_moved == home.parse_time("12:00")


def test_sos_clears_only_with_mobility_after_acknowledgement():
    home = Resident(build_everyday_home(**PENDANT)).turn_on("pendant").wait_seconds(MINUTE)
    home.walk_through().wait_seconds(10 * MINUTE)
    acknowledge_all(home).wait_seconds(MINUTE)
    assert get_conditions(home) == [("pendant", "active", True)]
    assert home.walk_through().alert_messages[-1].over


def test_queued_sos_press_alerts_with_original_time():
    home = Resident(build_everyday_home(**PENDANT)).start_outage().wait_seconds(2 * MINUTE)
    home.set_sensor_state("pendant", "on", span=(home.now - 60, home.now - 60))
    assert "at 12:01" in home.alerts[-1].text and home.alerts[-1].kind == "sos"


def test_late_off_or_spurious_motion_does_not_clear_night_exit():
    home = create_home_at_0200("night_door", **SENDS_OFF).turn_on("hall_motion")
    home.pulse_sensors("front_door")
    home.wait_until("02:03").move_to("kitchen").wait_until("02:09").turn_off("hall_motion")
    home.wait_until("02:30").move_to("living_room").wait_until("04:00")
    assert home.alert_times == ["02:05"] and not any(alert.over for alert in home.alert_messages)
    assert home.return_home().walk_through().alert_messages[-1].over


@pytest.mark.parametrize("interval", [MINUTE, 20 * MINUTE])
@pytest.mark.parametrize(("start", "expected"), [("12:00", "17:05"), ("20:00", "01:05")])
def test_single_chattering_sensor_does_not_suppress_inactivity_alert(interval, start, expected):
    home = Resident(build_everyday_home("no_movement"), f"2026-06-01 {start}").walk_through()
    home.stay_in("living_room", 48 * 60, interval=interval)
    lead_time = home.parse_time(expected) % DAY - home.parse_time(home.alert_times[0]) % DAY
    assert 0 <= lead_time <= 5 * MINUTE
    assert "faulty sensor" in home.alerts[0].text
    assert not any(alert.over for alert in home.alert_messages)


def test_sparse_bedroom_motion_at_night_raises_no_alert():
    home = Resident(build_everyday_home("no_movement"), "2026-06-01 20:00")
    home.walk_through("hall", "bedroom", "bedroom")
    assert not home.stay_in("bedroom", "2026-06-02 09:00", interval=30 * MINUTE).alerts


def test_spurious_motion_does_not_restart_bathroom_timer():
    home = Resident(build_everyday_home("too_long")).move_to("bathroom").wait_until("12:40")
    home.move_to("kitchen")
    assert home.wait_until("14:00").alert_times == ["13:30"]


def test_inactivity_after_return_is_not_classified_as_absence():
    home = Resident(build_everyday_home(*ALL_RULES), "2026-06-01 09:50").cook_for(9).leave_home()
    home.wait_until("11:00")
    home.pulse_sensors("front_door").move_to("hall").wait_until("14:00")
    assert home.presence.state == "up"
    assert [(alert.rule, alert.urgent) for alert in home.alerts] == [("no_movement", True)]
    assert home.alert_times == ["13:30"]


def test_visitor_who_enters_and_leaves_raises_no_inactivity_alert():
    home = Resident(build_everyday_home("no_movement")).leave_home().wait_until("13:00")
    home.return_home().leave_home()
    assert not home.wait_until("19:00").alerts


def test_carer_exit_is_not_attributed_to_resident_in_bed():
    home = Resident(build_everyday_home(*ALL_RULES), "2026-06-01 20:50").walk_through()
    home.wait_until("21:00").leave_home()
    home.wait_until("21:40").stay_in("bedroom", "2026-06-02 07:30", interval=40 * MINUTE)
    assert (home.alerts, home.presence.state) == ([], "asleep")


def test_outages_do_not_delay_watch_alert():
    home = Resident(build_everyday_home(*ALL_RULES), "2026-06-01 20:59").walk_through()
    home.wait_until("21:00").move_to("bathroom")
    home.wait_until("21:20").restart_engine(downtime=6 * MINUTE).wait_until("22:27")
    home.restart_engine(downtime=6 * MINUTE)
    [alert] = [alert for alert in home.alerts if alert.kind == "watch"]
    assert (home.format_times([alert]), alert.urgent) == (["22:30:00"], True)


def test_sensor_fault_in_occupied_room_does_not_suppress_alert():
    home = Resident(build_everyday_home("too_long"), "2026-06-01 21:00").move_to("bathroom")
    home.wait_until("21:05")
    alert = home.set_sensor_state("bathroom_motion", None).wait_until("23:00").alerts[-1]
    assert (home.format_times([alert]), alert.urgent, alert.kind) == (["22:30:00"], True, "watch")


def test_outage_does_not_restart_absence_timer():
    home = Resident(build_everyday_home("not_back")).leave_home().wait_until("14:00")
    home.restart_engine(downtime=HOUR).wait_until("19:00")
    assert [(home.format_times([alert]), alert.urgent) for alert in home.alerts if alert.rule] == [
        (["18:00:04"], True)
    ]


def test_night_exit_during_restart_raises_alert():
    home = create_home_at_0200("night_door").reload_state().start_outage()
    span = (home.now, home.now + 45)
    home.now += 45
    for sensor, value in [("hall_motion", "on"), ("front_door", "on"), ("front_door", "off")]:
        home.set_sensor_state(sensor, value, span=span)
    assert home.end_outage().wait_until("03:00").alert_times == ["02:05"]


def test_watch_rules_resume_in_occupied_home_left_in_away_mode():
    home = Resident(build_everyday_home(*ALL_RULES), "2026-06-01 08:00").set_mode("away")
    home.wait_until("10:00").return_home()
    while home.now < home.parse_time("2026-06-01 22:00"):
        home.walk_through().wait_seconds(30 * MINUTE)
    home.stay_in("bedroom", "2026-06-02 02:00", interval=HOUR).leave_home().wait_until("02:10")
    assert [(alert.rule, alert.urgent) for alert in home.alerts] == [
        ("away_mode", False),
        ("night_door", True),
    ]
    assert not home.prompts


def test_night_exit_soon_after_return_alerts_in_away_mode():
    home = Resident(build_everyday_home(*ALL_RULES), "2026-06-01 08:00").set_mode("away")
    home.wait_until("23:45").return_home().walk_through().wait_until("2026-06-02 02:00")
    home.leave_home().wait_until("02:10")
    assert [alert.rule for alert in home.alerts] == ["night_door"]


def test_short_visit_does_not_resume_watch_rules_in_away_mode():
    home = Resident(build_everyday_home(*ALL_RULES), "2026-06-01 08:00").set_mode("away")
    home.wait_until("10:00").return_home().walk_through().cook_for(100).leave_home()
    home.wait_seconds(5 * DAY)
    assert [alert for alert in home.alerts if alert.kind == "watch"] == []


def test_a_door_at_night_stays_urgent_after_it_shuts():
    rule = "hazards: {exit: {sensor: door, after: 2s, between: 23:00-06:00}}"
    home = Driver(build_home(f"sensors: {{door: {{kind: door}}}}\n{rule}"), "2026-06-01 02:00")
    home.pulse_sensors("door", seconds=8).wait_seconds(15 * MINUTE)
    assert [(alert.over, alert.urgent) for alert in home.alert_messages] == [
        (False, True),
        *[(True, True)] * 2,
    ]
