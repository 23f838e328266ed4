"""A dead box sensor, a lost call for help, a hidden opening, and doses in a long absence."""

import pytest

from prompting.formatting import DAY, HOUR, MINUTE
from tests.engine.test_dose_uncertainty import HOME_TEXT, create_awake_home, create_home

CONTACTS = "contacts: {carer: 'json://localhost'}\n"
TWO_HOUR_HOME_TEXT = HOME_TEXT.replace("08:00-09:00", "08:00-10:00")


def create_home_with_check_ins(text=TWO_HOUR_HOME_TEXT):
    """Return a home at 07:30 whose box checks in hourly, and has just done so."""
    home = create_home(text)
    for hour in range(1, 8):
        home.wait_until(f"0{hour}:30").turn_off("box")
    return home


def test_dose_prompt_waits_for_check_in_and_is_not_said_if_the_sensor_has_died():
    alive, dead = (create_home_with_check_ins().stay_in("kitchen", "08:30") for _ in range(2))
    alive.reload_state().turn_off("box").stay_in("kitchen", "09:00")
    assert (alive.prompt_times, alive.alerts) == (["08:30"], [])
    dead.stay_in("kitchen", "09:00")
    assert (dead.prompts, dead.alert_times) == ([], ["08:37"])
    assert "may have been opened already" in dead.alerts[0].text


def test_dose_prompt_does_not_wait_if_nobody_was_near_the_box_since_its_check_in():
    text = TWO_HOUR_HOME_TEXT.replace("box: {kind: door", "box: {room: kitchen, kind: door")
    assert create_home_with_check_ins(text).stay_in("hall", "08:20").prompt_times == ["08:00"]


def test_missed_dose_alert_names_a_dead_sensor_as_a_cause():
    (alert,) = create_awake_home().stay_in("kitchen", "09:05").alerts
    assert "its sensor has stopped working" in alert.text


@pytest.mark.parametrize(
    ("room", "minutes", "is_notified"),
    [("hall", 12, True), ("hall", 3, False), ("kitchen", 3, True)],
)
def test_likelier_hidden_opening_is_reported_at_once_and_at_most_weekly(room, minutes, is_notified):
    text = HOME_TEXT.replace("box: {kind: door", "box: {room: kitchen, kind: door") + CONTACTS
    home = create_awake_home(text)
    for day in (1, 2):
        home.stay_in("hall", f"2026-06-0{day} 07:55").pulse_sensors("box").stay_in("hall", "09:00")
        home.move_to(room).restart_engine(downtime=minutes * MINUTE).stay_in("hall", 5)
    notices = [alert for alert in home.alerts if "second opening" in alert.text]
    assert home.format_times(notices, "%d %H") == ["01 09"] * is_notified
    assert len(home.status.box_uncertainties) == 2 - is_notified


def create_home_after_outage(is_lossless=False, rest_seconds=0):
    text = HOME_TEXT.replace("  box:", "  pendant: {kind: sos}\n  box:")
    home = create_awake_home(text).pulse_sensors("box").wait_until("14:00").walk_through()
    home.wait_seconds(rest_seconds).restart_engine(downtime=45)
    return home.expect_backlog(["pendant"]) if is_lossless else home


def list_sos_alerts(home):
    return [alert for alert in home.alerts if alert.kind == "sos"]


def test_stillness_after_an_outage_that_could_lose_a_call_alerts_until_movement():
    home = create_home_after_outage().wait_until("14:10").move_to("hall").wait_until("15:00")
    (alert,) = list_sos_alerts(home)
    assert (home.format_times([alert], "%H:%M"), alert.urgent) == (["14:21"], False)
    assert home.status.conditions and not home.reload_state().walk_through().status.conditions


def test_lost_call_of_a_resident_who_was_sitting_alerts_after_an_hour():
    home = create_home_after_outage(rest_seconds=15 * MINUTE).wait_seconds(2 * HOUR)
    assert home.format_times(list_sos_alerts(home), "%H:%M") == ["15:16"]


def test_no_lost_call_is_suspected_after_a_backlog_movement_or_a_departure():
    homes = [
        create_home_after_outage(is_lossless=True),
        create_home_after_outage().wait_seconds(10 * MINUTE).walk_through(),
        create_home_after_outage().leave_home(),
    ]
    assert [list_sos_alerts(home.wait_seconds(HOUR)) for home in homes] == [[], [], []]


def simulate_absence(text):
    """The resident leaves at 10:00 for four days. The carer acknowledges every alert."""
    home = create_awake_home(text).pulse_sensors("box").stay_in("hall", "10:00").leave_home()
    for _ in range(round(4 * DAY / (10 * MINUTE))):
        for alert in home.wait_seconds(10 * MINUTE).status.alerts:
            home.acknowledge_message(alert.id)
    return home


def test_doses_in_a_reported_absence_share_one_condition():
    home = simulate_absence(HOME_TEXT + "watch: {not_back: {after: 8h}}")
    assert [(alert.kind, alert.urgent) for alert in home.alert_messages] == [
        *[("watch", True)] * 3,
        ("medicine", False),
        *[("watch", False)] * 3,
    ]
    assert "for 3 doses while they have been out" in home.alert_messages[-1].text
    assert home.results == ["done", *["missed"] * 4]
    home.reload_state().return_home().walk_through()
    assert any("not opened for 4 doses" in alert.text for alert in home.alert_messages[-2:])
    assert home.status.conditions == []


def test_without_a_watch_rule_each_dose_of_an_absence_is_reported_and_the_first_urgently():
    alerts = simulate_absence(HOME_TEXT).alerts
    first_alerts = [alert for alert in alerts if not alert.text.startswith("Not over")]
    assert [alert.urgent for alert in first_alerts] == [True, False, False, False]


def test_watch_rules_that_see_one_fall_share_their_later_alerts():
    text = HOME_TEXT + "watch: {no_movement: {after: 1h}, too_long: {kitchen: {after: 70m}}}"
    home = create_awake_home(text).pulse_sensors("box").move_to("kitchen")
    for _ in range(24):
        for alert in home.wait_seconds(10 * MINUTE).status.alerts:
            home.acknowledge_message(alert.id)
    rules = [alert.rule for alert in home.alerts if alert.urgent]
    assert rules == ["no_movement", "too_long:kitchen", "no_movement", "no_movement"]
