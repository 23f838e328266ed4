"""The urgency of an alert about an uncertain dose is proportionate to its risk."""

import random

import pytest

from prompting.engine.decisions import Outcome
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import parse_home
from tests.engine.driver import build_home
from tests.engine.resident import Resident
from tests.integrations.notifications import simulation

HOME_TEXT = """
sensors:
  box: {kind: door}
  bedroom_motion: {kind: motion, room: bedroom}
  kitchen_motion: {kind: motion, room: kitchen}
  hall_motion: {kind: motion, room: hall}
  front_door: {kind: door, room: hall}
presence: {night: 22:00-07:00, bedroom: bedroom, outer_doors: [front_door]}
medicine:
  morning: {sensor: box, window: 08:00-09:00}
"""
BRIDGED_HOME_TEXT = (
    HOME_TEXT.replace("box: {kind", "box: {entity: binary_sensor.box, kind")
    + "home_assistant: {url: 'http://localhost:8123', token: unused}"
)


def create_home(text=HOME_TEXT):
    """Return a home whose resident fell asleep at 01:00."""
    home = Resident(build_home(text), "2026-06-01 01:00").turn_off("box").turn_off("front_door")
    return home.move_to("bedroom")


def create_awake_home(text=HOME_TEXT):
    return create_home(text).wait_until("07:00").walk_through("hall", "kitchen", "hall", "kitchen")


def get_dose_status(home):
    return home.status.doses[0]


def list_medicine_alerts(home):
    return [alert for alert in home.alerts if alert.kind != "gap"]


def test_restart_during_sleep_causes_no_uncertainty():
    home = create_home().wait_until("04:45").restart_engine(downtime=20).wait_until("07:55")
    home.move_to("kitchen")
    home.wait_until("08:10").pulse_sensors("box").wait_seconds(8 * HOUR)
    assert len(home.prompts) == 1
    assert home.alert_messages == []
    assert get_dose_status(home).uncertainty is None


@pytest.mark.parametrize("movement_time", ["04:44", "04:46"])
def test_movement_around_restart_suppresses_prompt_and_is_not_urgent(movement_time):
    home = create_home()
    if movement_time < "04:45":
        home.wait_until(movement_time).move_to("kitchen").wait_until("04:45")
        home.restart_engine(downtime=20)
    else:
        home.wait_until("04:45").restart_engine(downtime=20).wait_until(movement_time)
        home.move_to("kitchen")
    home.wait_until("07:55").move_to("kitchen").wait_until("08:10").pulse_sensors("box")
    home.wait_seconds(HOUR)
    assert (home.prompts, [alert.urgent for alert in home.alerts]) == ([], [False])
    assert "briefly at 04:45" in home.alerts[0].text


def test_brief_night_restart_without_presence_sensors_suppresses_prompt_without_alert():
    text = "sensors: {box: {kind: door}}\nmedicine: {morning: {sensor: box, window: 08:00-09:00}}"
    home = Resident(build_home(text), "2026-06-01 01:00").turn_off("box").wait_until("04:45")
    home.restart_engine(downtime=20)
    assert home.wait_until("08:10").pulse_sensors("box").wait_until("23:00").prompts == []
    assert home.alert_messages == []


@pytest.mark.parametrize("announcement_delay", [None, 7])
def test_lossless_outage_causes_no_uncertainty(announcement_delay):
    home = create_awake_home(BRIDGED_HOME_TEXT).wait_until("07:50").start_outage()
    home.wait_seconds(15 * MINUTE)
    if announcement_delay is None:
        home.expect_backlog(["box"]).end_outage()
    else:
        home.end_outage().wait_seconds(announcement_delay).expect_backlog(["box"])
    home.move_to("kitchen").wait_until("08:20").pulse_sensors("box").wait_seconds(HOUR)
    assert (len(home.prompts), list_medicine_alerts(home)) == (1, [])


@pytest.mark.parametrize(
    "run_outage",
    [
        lambda home: home.restart_engine(downtime=300).expect_backlog(["hall_motion"]),
        lambda home: home.restart_engine(downtime=300).wait_seconds(90).expect_backlog(["box"]),
        lambda home: home.expect_backlog(["box"]).restart_engine(downtime=300),
        lambda home: home.start_outage().expect_backlog(["box"]).end_outage().restart_engine(300),
        lambda home: home.set_sensor_state("box", None).expect_backlog(["box"]).turn_off("box"),
    ],
    ids=["other sensor", "too late", "too early", "earlier outage", "sensor fault"],
)
def test_backlog_covers_only_its_outage_and_sensors(run_outage):
    home = run_outage(create_awake_home()).wait_until("07:59").move_to("kitchen").wait_seconds(HOUR)
    assert home.prompts == []


def test_home_assistant_history_covers_bridge_fault():
    home = create_awake_home(BRIDGED_HOME_TEXT).set_sensor_state("box", None).wait_seconds(40)
    home.expect_backlog(["box"]).set_sensor_state("box", "off", retained=True)
    home.wait_until("07:59").move_to("kitchen").wait_until("08:10").pulse_sensors("box")
    home.wait_seconds(HOUR)
    assert (len(home.prompts), home.alert_messages) == (1, [])


def test_short_outages_appear_in_status_immediately_and_share_weekly_notice():
    home = create_awake_home()
    for day in range(1, 9):
        home.wait_until(f"2026-06-0{day} 07:55").move_to("hall").pulse_sensors("box")
        home.wait_until("08:30").move_to("kitchen").restart_engine(downtime=50).wait_seconds(MINUTE)
        home.move_to("bedroom")
        assert "briefly at 08:30" in get_dose_status(home).uncertainty
    notices = [alert for alert in home.alerts if "second opening" in alert.text]
    assert [notice.text.count("briefly at") for notice in notices] == [1, 6]
    assert not any(alert.urgent for alert in home.alerts)


def test_missed_dose_is_urgent_after_short_outage_but_not_after_long_one():
    short = create_awake_home().wait_until("08:20").restart_engine(downtime=300).wait_until("09:00")
    long = create_awake_home().wait_until("07:50").restart_engine(downtime=3600).wait_until("09:00")
    assert [list_medicine_alerts(home)[-1].urgent for home in (short, long)] == [True, False]


def test_repeated_open_after_lost_close_raises_non_urgent_alert():
    home = create_awake_home().wait_until("07:50").turn_on("box").wait_until("08:40").turn_on("box")
    assert [(alert.time, alert.urgent) for alert in home.alerts] == [(home.now, False)]
    assert "may have been opened at 08:40, and already at 07:50" in home.alerts[0].text
    home.wait_until("09:30").turn_on("box").wait_until("10:20").turn_on("box")
    assert len(home.alerts) == 1


def test_retained_open_is_not_second_opening():
    home = create_awake_home().wait_until("07:50").turn_on("box").wait_until("08:40")
    assert home.set_sensor_state("box", "on", retained=True).wait_seconds(HOUR).alerts == []


@pytest.mark.parametrize(("close_delay", "alert_count"), [(20 * MINUTE, 0), (10, 1)])
def test_check_in_is_not_second_opening_unless_close_follows_immediately(close_delay, alert_count):
    home = create_home()
    for _ in range(6):
        home.wait_seconds(HOUR).turn_off("box")
    home.wait_until("07:50").turn_on("box").wait_until("08:50").turn_on("box")
    assert len(home.wait_seconds(close_delay).turn_off("box").alerts) == alert_count


def test_later_outage_does_not_change_missed_result():
    home = create_awake_home().wait_until("10:00").restart_engine(downtime=30).wait_until("20:00")
    assert (get_dose_status(home).result, get_dose_status(home).uncertainty) == ("missed", None)


def test_outcomes_record_span_of_every_opening():
    home = create_awake_home().wait_until("08:05").start_outage().wait_until("08:15")
    span = (home.parse_time("08:05"), home.now)
    home.expect_backlog(["box"]).set_sensor_state("box", "on", span=span)
    home.set_sensor_state("box", "off", span=span).wait_until("08:45").turn_on("box")
    spans = (span, (home.now, home.now))
    assert [outcome.openings for outcome in home.get_decisions(Outcome)] == [spans[:1], spans]
    assert get_dose_status(home).opening_spans == spans


def test_previous_day_window_is_listed_while_overdue_and_after_late_opening():
    home = create_home(HOME_TEXT.replace("08:00-09:00", "22:00-23:00"))
    home.wait_until("2026-06-02 00:10")
    assert [dose.result for dose in home.status.doses] == ["missed", None]
    home.pulse_sensors("box").wait_until("12:00")
    assert [dose.result for dose in home.status.doses] == ["done", None]


def test_acknowledged_overdue_dose_realerts_unless_resolved():
    acknowledged, resolved = (create_awake_home().wait_until("09:05") for _ in range(2))
    acknowledged.acknowledge_message(acknowledged.alerts[0].id).wait_until("12:00")
    resolved.resolve_condition(resolved.alerts[0].id).wait_until("12:00")
    assert (acknowledged.alert_times, resolved.alert_times) == (["09:00", "11:05"], ["09:00"])
    assert "late" in resolved.pulse_sensors("box").alerts[-1].text


def test_away_mode_raises_no_alert_until_box_is_opened():
    home = create_awake_home(HOME_TEXT + "health: {silent_after: 3 days}").set_mode("away")
    for _ in range(5):
        home.wait_seconds(DAY).restart_engine(downtime=30)
    assert (home.alert_messages, home.results) == ([], ["out"] * 5)
    assert home.wait_until("08:10").pulse_sensors("box").alert_kinds == ["medicine"]
    assert home.set_mode("live").wait_seconds(12 * HOUR).alert_kinds == ["medicine"]


def test_doses_are_monitored_in_occupied_home_left_in_away_mode():
    home = create_home().set_mode("away").wait_until("12:00").return_home()
    home.stay_in("kitchen", "21:00").move_to("bedroom").wait_until("2026-06-02 09:00")
    assert (home.results, home.alerts[-1].rule) == (["out", "missed"], "morning")


def create_simulated_days(rng, day_count):
    """Return a home, with the events and waking times of a resident up from 07:00 to 22:00."""
    text = HOME_TEXT.replace("box", simulation.BOX) + (
        f"  evening: {{sensor: {simulation.BOX}, window: 19:00-20:00}}\n"
        "name: simulated\nzone: UTC\nmode: live\ncontacts: {carer: 'json://localhost'}"
    )
    events, awake_times = [(0.0, "front_door", "OFF")], []
    for midnight in range(0, int(day_count * DAY), int(DAY)):
        times = [midnight + 7 * HOUR + slot * 600 + rng.uniform(0, 500) for slot in range(90)]
        for time in times:
            room = "bedroom" if time == times[-1] else rng.choice(["hall", "kitchen"])
            events += [(time, f"{room}_motion", "ON"), (time + 5, f"{room}_motion", "OFF")]
        awake_times += times
    return parse_home(text), events, awake_times


@pytest.mark.parametrize("is_lossless", [False, True])
def test_punctual_doses_with_outages_send_at_most_two_messages_a_week(is_lossless):
    rng, week_count = random.Random(0), 8
    home, events, awake_times = create_simulated_days(rng, 7 * week_count)
    end = week_count * simulation.WEEK
    doses = simulation.plan_doses(rng, home, awake_times, 0, end)
    outages = simulation.plan_outages(rng, DAY, end, simulation.sample_log_uniform_duration)
    deliveries = simulation.Simulation(home, is_lossless).run_events(events, doses, outages)
    deliveries = [delivery for delivery in deliveries if delivery.kind != "summary"]
    assert len(deliveries) <= 2 * week_count
    assert sum(delivery.urgent for delivery in deliveries) <= 0.5 * week_count


@pytest.mark.parametrize("is_lossless", [False, True])
def test_every_missed_or_double_dose_reaches_the_contact(is_lossless):
    rng, end = random.Random(0), 6 * simulation.WEEK
    sample_duration = simulation.sample_log_uniform_duration
    home, events, awake_times = create_simulated_days(rng, end / DAY)
    doses = simulation.plan_doses(rng, home, awake_times, 0, end)
    doses, outages = simulation.inject_errors(rng, doses, awake_times, sample_duration)
    outages += simulation.plan_outages(rng, DAY, end, sample_duration)
    deliveries = simulation.Simulation(home, is_lossless).run_events(events, doses, outages)
    errors = [dose for dose in doses if dose.error_kind]
    assert {dose.error_kind for dose in errors} == set(simulation.ERROR_KINDS)
    for dose in errors:
        is_hidden = dose.error_kind == "doubled, inside a drop" and not is_lossless
        max_delay = DAY if is_hidden else HOUR
        assert simulation.measure_report_delay(dose, outages, deliveries, home) <= max_delay, dose
