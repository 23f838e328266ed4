"""Dose prompts and alerts. `test_dose_uncertainty.py` covers outages with presence and backlogs."""

import pytest

from prompting.formatting import DAY, HOUR
from tests.engine.driver import Driver, build_home

ONE_DOSE = (
    "sensors: {box: {kind: door}}\nmedicine:\n  morning: {sensor: box, window: 08:00-09:00}\n"
)
TWO_DOSES = ONE_DOSE + "  noon: {sensor: box, window: 12:00-13:00}\n"


def create_home(text=ONE_DOSE):
    return Driver(build_home(text), "2026-06-01 01:00").turn_off("box")


def send_check_ins(home, until, interval=HOUR):
    while home.now + interval <= home.parse_time(until):
        home.wait_seconds(interval).turn_off("box")
    return home.wait_until(until)


def join_alert_texts(home):
    return " | ".join(alert.text for alert in home.alerts)


@pytest.mark.parametrize(
    "interrupt",
    [
        lambda home: home.restart_engine(downtime=3),
        lambda home: home.record_lost_history(),
        lambda home: (
            home.set_sensor_state("box", None).wait_seconds(2).set_sensor_state("box", "off")
        ),
        lambda home: home.send_reading("box", "ajar").wait_seconds(2).turn_off("box"),
        lambda home: home.reload_state(build_home(ONE_DOSE.replace("box", "pills"))).turn_off(
            "pills"
        ),
    ],
)
def test_any_interruption_suppresses_the_prompt_and_qualifies_the_alert(interrupt):
    home = interrupt(create_home().wait_until("07:30")).wait_until("09:00")
    assert (home.prompts, set(home.alert_kinds)) == ([], {"medicine"})
    assert home.alerts[-1].urgent
    assert "may have been missed" in home.alerts[-1].text


def test_outage_before_the_valid_span_has_no_effect():
    home = create_home().wait_until("03:00").restart_engine().wait_until("08:01")
    assert (len(home.prompts), home.alerts) == (1, [])


def test_first_run_gives_no_prompt_and_accepts_a_first_opening():
    home = Driver(build_home(ONE_DOSE), "2026-06-01 07:00").turn_off("box").wait_until("08:30")
    assert (home.prompts, home.alert_kinds) == ([], ["medicine"])
    home = Driver(build_home(ONE_DOSE), "2026-06-01 07:00").pulse_sensors("box").wait_until("20:00")
    assert home.rule_outputs == []


def test_sensor_that_becomes_a_box_gives_no_prompt_for_the_current_window():
    home = Driver(build_home("sensors: {box: {kind: door}}"), "2026-06-01 01:00").turn_off("box")
    home.wait_until("07:00").pulse_sensors("box").reload_state(build_home(ONE_DOSE))
    home.wait_until("08:30")
    assert home.prompts == []


def test_outage_before_or_after_an_opening_raises_a_notice():
    opened_first = create_home().wait_until("07:00").pulse_sensors("box").wait_until("07:30")
    opened_first.restart_engine().wait_until("20:00")
    restarted_first = create_home().wait_until("07:00").restart_engine().wait_until("07:30")
    restarted_first.pulse_sensors("box").wait_until("20:00")
    for home in (opened_first, restarted_first):
        assert home.prompts == [] and len(home.alerts) == 1 and "second" in join_alert_texts(home)


def test_missed_check_in_reveals_a_flat_battery():
    home = send_check_ins(
        create_home().wait_until("07:50").pulse_sensors("box"), "2026-06-02 06:50"
    )
    home.wait_until("2026-06-05 07:30").turn_off("box")  # three mornings, and then a new battery
    assert send_check_ins(home, "2026-06-05 12:00").prompts == []
    assert home.alert_kinds.count("medicine") >= 4 and "sensor" in home.alert_kinds
    assert len(send_check_ins(home, "2026-06-06 08:30").prompts) == 1


def test_flat_battery_without_check_ins_causes_only_one_neutral_prompt():
    home = create_home().wait_until("07:50").pulse_sensors("box").wait_until("2026-06-05 07:30")
    home.turn_off("box").wait_until("12:00")
    assert [prompt.time for prompt in home.prompts] == [home.parse_time("2026-06-02 08:00")]
    assert "already" in home.prompts[0].text and "not seen" not in home.prompts[0].text


@pytest.mark.parametrize(
    ("openings", "expected_text"),
    [
        (["07:55", "10:35"], "double dose"),
        (["08:10", "08:40"], "double dose"),
        (["11:00"], 'could be for "morning" or "noon"'),
        (["12:10"], 'could be for "morning" or "noon"'),
        (["08:10", "11:45", "12:30"], "double dose"),
    ],
)
def test_duplicate_or_ambiguous_opening_alerts_immediately(openings, expected_text):
    home = create_home(TWO_DOSES)
    for local_time in openings:
        home.wait_until(local_time).pulse_sensors("box")
    assert home.alerts[-1].time == home.parse_time(openings[-1])
    assert expected_text in home.alerts[-1].text
    prompt_count = len(home.prompts)
    assert len(home.wait_until("20:00").prompts) == prompt_count


def test_two_punctual_doses_raise_no_alert_and_stay_in_the_status():
    home = create_home(TWO_DOSES).wait_until("07:55").pulse_sensors("box").wait_until("11:50")
    home.pulse_sensors("box").wait_until("23:00")
    assert (home.rule_outputs, [result for _, result, _ in home.outcomes]) == ([], ["done", "done"])
    doses = home.status.doses
    assert [dose.opened for dose in doses] == [home.parse_time("07:55"), home.parse_time("11:50")]


def test_restated_or_queued_opening_counts_as_a_second_one():
    home = create_home().wait_until("07:50").pulse_sensors("box").wait_until("08:20")
    home.set_sensor_state("box", "on", retained=True)
    assert "double dose" in join_alert_texts(home)
    home = create_home().wait_until("07:50").start_outage().wait_seconds(200)
    for value in ("on", "off", "on", "off"):
        home.set_sensor_state("box", value, span=(home.now - 200, home.now))
    assert "double dose" in join_alert_texts(home)


@pytest.mark.parametrize("target_time", ["10:00", "2026-06-03 10:00", "2026-06-20 06:00"])
def test_clock_jump_over_a_window_raises_a_medicine_alert(target_time):
    home = create_home().wait_until("07:00")
    home.now = home.parse_time(target_time)
    assert "medicine" in home.set_clock().alert_kinds and home.prompts == []


def test_lid_bounce_is_part_of_the_same_opening():
    home = create_home().wait_until("07:50").pulse_sensors("box", seconds=180).wait_seconds(0.1)
    home.pulse_sensors("box", seconds=0.1)
    assert home.wait_until("20:00").rule_outputs == []


@pytest.mark.parametrize("interval", [3, 130, 1500])
def test_chattering_lid_is_one_fault_and_evicts_no_alert(interval):
    home = create_home().wait_until("09:30")
    for _ in range(230):
        home.pulse_sensors("box", seconds=1).wait_seconds(interval)
    assert home.alert_kinds.count("sensor") <= 1 + 230 * interval // DAY
    assert sum("loose" in alert.text for alert in home.alerts) == 1
    assert len(home.alerts) <= 5 + 2 * (230 * interval // DAY + 1)
    assert home.status.alerts[0].id.startswith(home.alerts[0].id)
    assert home.wait_seconds(2 * HOUR).status.sensors["box"].fault is None


def test_step_is_not_prompted_for_a_box_that_was_opened_before_the_activity():
    steps = "[{id: water, evidence: tap}, {id: pills, evidence: box}]"
    text = ONE_DOSE.replace("{box:", "{tap: , box:") + f"activities: {{up: {{steps: {steps}}}}}"
    home = create_home(text).wait_until("07:10").pulse_sensors("box").wait_until("07:40")
    home.pulse_sensors("tap").wait_seconds(999)
    assert home.prompts == []


def test_overdue_dose_is_a_silence_reason_until_it_expires():
    home = create_home()
    causes = [
        home.wait_until(local_time).silence_causes for local_time in ("08:30", "09:30", "13:30")
    ]
    assert causes == [["waiting to alert"], ["handed to the carer"], []]


def test_long_outage_that_overlaps_the_valid_span_bypasses_the_weekly_limit():
    home = create_home().wait_until("08:10").pulse_sensors("box").wait_until("12:30")
    home.restart_engine(downtime=90)
    home.wait_until("12:55").restart_engine(downtime=1800).wait_seconds(3600)
    assert "from 12:55 to 13:25" in home.alerts[-1].text
    assert "second opening" in home.alerts[-1].text


@pytest.mark.parametrize("calendar", ["every: 2 days, from: 2026-05-31", "days: [tue]"])
def test_dose_on_a_newly_added_day_is_prompted_and_alerted(calendar):
    home = create_home(ONE_DOSE.replace("09:00}", f"09:00, {calendar}}}")).wait_until("02:00")
    home.reload_state(build_home(ONE_DOSE)).wait_until("09:01")
    assert (len(home.prompts), home.alert_kinds) == (1, ["medicine"])
