"""Doses, hazards, faults and clock jumps in the example home files."""

import pytest

from prompting.formatting import DAY
from prompting.mqtt.devices import SensorMessageDecoder
from tests.engine.driver import Driver, build_home, load_example_home


def create_medicine_home():
    return Driver(load_example_home("morning-medicine"), "2026-06-01 01:00").turn_off("pill_box")


def test_unopened_box_gets_one_neutral_check_and_then_an_alert():
    home = create_medicine_home().wait_until("08:40").reload_state()
    home.acknowledge_message(home.prompts[0].id).wait_until("20:00")
    assert home.format_times(home.prompts) == ["08:30:00"]
    assert home.format_times(home.alerts) == ["10:00:00"]
    assert "already" in home.prompts[0].text and "take" not in home.prompts[0].text
    assert len(home.pulse_sensors("pill_box").wait_until("2026-06-02 09:00").prompts) == 2


def test_early_opening_counts_across_a_restart_and_a_second_one_alerts():
    home = create_medicine_home().wait_until("06:00").pulse_sensors("pill_box").wait_seconds(30)
    home.pulse_sensors("pill_box").reload_state()
    assert home.wait_until("09:00").rule_outputs == []
    home.reload_state().pulse_sensors("pill_box").wait_until("20:00")
    assert (home.prompts, home.alert_kinds) == ([], ["medicine"])
    assert "double dose" in home.alerts[0].text and "only that" in home.alerts[0].text


def test_late_and_unscheduled_openings_are_reported():
    home = create_medicine_home().wait_until("11:00").pulse_sensors("pill_box").wait_until("20:00")
    home.pulse_sensors("pill_box")
    assert "late" in next(alert.text for alert in home.alert_messages if alert.over)
    assert "no dose is due" in home.alerts[1].text


def test_two_doses_share_a_box():
    home = Driver(
        build_home("""
sensors: {box: }
medicine:
  noon: {sensor: box, window: 12:00-13:00}
  tea: {sensor: box, window: 4pm - 5pm}
"""),
        "2026-06-01 06:00",
    )
    home.turn_off("box").wait_until("12:10").pulse_sensors("box").wait_until("15:30")
    home.pulse_sensors("box").wait_until("23:00")
    assert ([prompt.activity for prompt in home.prompts], home.alerts) == (["noon"], [])


def test_long_outage_suppresses_the_dose_prompt():
    home = create_medicine_home().wait_until("07:00").restart_engine(downtime=1800)
    home.wait_until("11:00")
    assert home.prompts == []
    assert home.suppression_causes == ["outage"]
    assert home.alert_kinds == ["gap", "medicine", "medicine"]
    assert "may have been missed" in home.alerts[1].text


def test_snooze_or_visitor_mode_delays_the_prompt_but_not_the_alert():
    home = create_medicine_home().wait_until("08:00").set_snooze(3600).wait_until("11:00")
    assert home.format_times(home.prompts) == ["09:00:00"]
    home = create_medicine_home().set_mode("visitor").wait_until("11:00")
    assert (home.prompts, home.format_times(home.alerts)) == ([], ["10:00:00"])


@pytest.mark.parametrize(
    ("mode", "prompt_times", "alert_time"),
    [
        ("live", ["03:02:00"], "03:04:00"),
        ("visitor", ["03:02:00"], "03:04:00"),
        ("away", [], "03:02:00"),
        ("shadow", ["03:02:00"], "03:02:00"),
    ],
)
def test_burner_at_night_alerts_when_snoozed_in_any_mode(mode, prompt_times, alert_time):
    home = Driver(load_example_home("tea"), "2026-06-01 03:00").set_mode(mode).set_snooze(7200)
    home.send_reading("hob", "1500").wait_until("03:10")
    assert home.format_times(home.prompts) == prompt_times
    assert home.format_times(home.alerts) == [alert_time]
    assert home.alert_kinds == ["hazard"]


def test_hazard_alerts_until_acknowledged_even_across_a_restart():
    home = Driver(load_example_home("tea")).turn_on("hob").wait_until("12:16")
    home.acknowledge_message(home.prompts[0].id).wait_until("12:20").restart_engine()
    home.wait_until("12:40")
    assert home.format_times(home.alert_messages) == ["12:17:00", "12:27:00", "12:37:00"]
    assert len({alert.id for alert in home.alert_messages}) == 3
    assert [alert.id for alert in home.status.alerts] == [home.alert_messages[-1].id]
    home.acknowledge_message(home.alert_messages[0].id).wait_until("13:00")
    assert (len(home.alert_messages), len(home.prompts), home.status.alerts) == (3, 1, [])
    home.turn_off("hob").wait_until("15:00").turn_on("hob").wait_until("15:20")
    assert len(home.alerts) == 2


def test_two_rules_for_one_sensor_share_one_alert():
    home = Driver(load_example_home("tea"), "2026-06-01 03:00").turn_on("hob").wait_until("03:30")
    assert (len(home.prompts), len(home.alert_messages)) == (1, 3)


def test_thermostat_cycles_do_not_reset_the_hazard_timer():
    home = Driver(load_example_home("tea"))
    for _ in range(20):
        home.pulse_sensors("hob", seconds=30).wait_seconds(30)
    assert home.alert_kinds == ["hazard"]


def test_burner_with_no_rule_gets_one_and_a_retained_state_counts():
    home = Driver(build_home("sensors: {hob: {kind: burner}}"))
    home.set_sensor_state("hob", "on", retained=True).wait_seconds(1950)
    assert home.alert_kinds == ["hazard"]


def test_hazard_repeats_back_off_during_a_long_outage():
    home = Driver(load_example_home("tea")).turn_on("hob").restart_engine(downtime=2 * DAY)
    assert (home.prompts, home.alert_kinds) == ([], ["gap", "hazard"])
    assert len(home.alert_messages) < 20  # repeats continue, with backoff


@pytest.mark.parametrize(
    "disable_sensor",
    [
        lambda home: home.set_sensor_state("kettle", None),
        lambda home: home.send_reading("kettle", "unavailable"),
    ],
)
def test_unavailable_sensor_is_a_fault_and_suppresses_the_prompt(disable_sensor):
    failed_during = disable_sensor(Driver(load_example_home("tea")).pulse_sensors("tea_caddy"))
    failed_during.wait_seconds(3600)
    failed_before = disable_sensor(Driver(load_example_home("tea"))).wait_seconds(600)
    failed_before.pulse_sensors("tea_caddy").wait_seconds(3600)
    for home in (failed_during, failed_before):
        assert home.prompts == []
        assert home.suppression_causes == ["sensor fault"]
        assert home.alert_kinds == ["sensor"]
        assert home.status.sensors["kettle"].fault == "unavailable"
    failed_before.send_reading("kettle", "0").wait_seconds(3600).pulse_sensors("tea_caddy")
    failed_before.wait_seconds(130)
    assert failed_before.prompted_steps == ["boil"]


def test_retained_state_does_not_reset_the_silence_timer():
    home = Driver(load_example_home("tea"))
    for day in range(13):
        home.pulse_sensors("kitchen_motion").turn_off("tea_caddy").turn_off("hob")
        if day < 9:
            home.pulse_sensors("kettle")
        else:
            home.set_sensor_state("kettle", "0", retained=True)
        home.wait_seconds(DAY)
    home.pulse_sensors("tea_caddy").wait_seconds(3600)
    assert (home.prompts, home.alert_kinds) == ([], ["sensor"])
    assert '"kettle" has sent nothing for 3 days.' in home.alerts[0].text


def test_stuck_sensor_is_a_fault_until_it_changes():
    home = Driver(load_example_home("tea")).turn_on("kitchen_motion").wait_seconds(DAY)
    home.turn_on("kitchen_motion").wait_seconds(DAY / 2)
    assert home.alert_kinds == ["sensor"] and "stuck" in home.alerts[0].text
    assert home.turn_off("kitchen_motion").status.sensors["kitchen_motion"].fault is None


def test_sensors_that_fail_together_or_flap_share_an_alert():
    home = Driver(load_example_home("tea"))
    for _ in range(10):
        for available in ("offline", "online"):
            for sensor in home.home.sensors:
                home.set_sensor_state(sensor, available).wait_seconds(1)
            home.wait_seconds(300)
    assert home.alert_kinds == ["sensor"]


def test_silent_home_is_reported_once():
    home = Driver(load_example_home("tea"))
    for sensor in home.home.sensors:
        home.turn_off(sensor).wait_seconds(3600)
    assert home.wait_seconds(6 * DAY).alert_kinds == ["sensor"]


def test_bridge_restart_that_resends_every_state_starts_nothing():
    home = Driver(load_example_home("tea"))
    states = dict.fromkeys(home.home.sensors, "off") | {"tea_caddy": "open"}
    for sensor, value in states.items():
        home.set_sensor_state(sensor, value, retained=True)
    for sensor in states:
        home.set_sensor_state(sensor, None)
    home.wait_seconds(20)
    for sensor, value in states.items():
        home.set_sensor_state(sensor, "online").send_reading(sensor, value)
    assert home.wait_seconds(3600).rule_outputs == []


def test_hub_restart_does_not_reset_the_silence_timer():
    home = Driver(build_home("sensors: {door: {kind: door, preset: zigbee2mqtt}}"))
    adapter = SensorMessageDecoder(home.home)
    home.turn_off("door").wait_seconds(20 * 3600)
    for state in (b"offline", b"online"):
        for reading in adapter.decode_message(home.now, "zigbee2mqtt/bridge/state", state, False):
            home.set_sensor_state(reading.sensor, reading.value, retained=reading.cached)
    assert home.wait_seconds(4 * 3600).alert_kinds == []
    assert home.wait_seconds(2 * 3600).alert_kinds == ["sensor"]


def test_outage_is_a_fault_and_never_a_stall():
    home = Driver(load_example_home("tea")).pulse_sensors("tea_caddy").start_outage()
    home.wait_seconds(5).end_outage().wait_seconds(3600)
    assert (home.prompts, home.alert_kinds) == ([], ["gap"])
    home = Driver(load_example_home("tea")).restart_engine(downtime=5).wait_seconds(3600)
    assert home.rule_outputs == []
    home = Driver(load_example_home("tea")).restart_engine(downtime=600).wait_seconds(3600)
    assert home.alert_kinds == ["gap"]


@pytest.mark.parametrize("seconds", [-2.45 * 3600, -400 * DAY, 400 * DAY])
def test_clock_jump_ends_attempts_and_later_prompts_use_the_new_time(seconds):
    home = Driver(load_example_home("tea"), "2026-06-01 15:00").pulse_sensors("tea_caddy")
    home.wait_seconds(seconds).wait_seconds(3600)
    assert (home.prompts, home.alert_kinds) == ([], ["clock"])
    start = home.now
    home.pulse_sensors("tea_caddy").wait_seconds(130)
    assert [prompt.time for prompt in home.prompts] == [start + 120]


def test_clock_jump_reports_skipped_doses_and_retains_a_hazard():
    home = create_medicine_home()
    home.now += 3 * DAY
    assert home.set_clock().wait_seconds(60).alert_kinds == ["clock", "medicine", "medicine"]
    home = Driver(load_example_home("tea")).turn_on("hob").wait_seconds(600).wait_seconds(-7200)
    home.wait_seconds(430)
    assert home.alert_kinds == ["clock", "hazard"]


def test_backward_clock_jump_does_not_repeat_a_dose_prompt():
    home = create_medicine_home().wait_until("10:30").wait_seconds(-3 * 3600).wait_until("12:00")
    assert (len(home.prompts), home.alert_kinds) == (1, ["medicine", "clock"])


def test_small_step_back_is_clamped():
    home = Driver(load_example_home("tea"))
    home.now -= 0.7
    assert home.turn_on("tea_caddy").wait_seconds(130).format_times(home.prompts) == ["12:02:00"]


LUNCH = """
sensors: {bread: {kind: door}}
activities: {lunch: {start: {window: 12:30-14:00}, steps: [{id: bread, evidence: bread}]}}
"""


def interrupt_sensor(home, sensor):
    home.turn_off(sensor).set_sensor_state(sensor, None).wait_seconds(10)
    return home.set_sensor_state(sensor, "off")


def test_unreported_outage_does_not_suppress_an_alert():
    stalled_home = Driver(load_example_home("tea")).wait_seconds(60).pulse_sensors("tea_caddy")
    stalled_home.set_sensor_state("kettle", "on").set_sensor_state("kettle", "off")
    stalled_home.wait_seconds(200)
    assert stalled_home.status.needs == []
    unstarted_home = interrupt_sensor(Driver(build_home(LUNCH)), "bread")
    for home, expected_time in ((stalled_home, "12:09:02"), (unstarted_home, "14:00:00")):
        home.wait_until("18:00")
        assert home.prompts == []
        assert home.alert_kinds == ["sensor"]
        assert home.format_times(home.alerts) == [expected_time]
    home = interrupt_sensor(Driver(build_home(LUNCH)), "bread").wait_until("13:00")
    home.pulse_sensors("bread").wait_seconds(9000)
    assert home.alerts == []


def test_ended_outage_does_not_suppress_a_missed_start():
    home = Driver(build_home(LUNCH)).restart_engine(downtime=120).wait_until("18:00")
    assert home.alert_kinds == ["gap", "sensor"]
    assert Driver(build_home(LUNCH)).restart_engine(downtime=2 * DAY).alert_kinds == ["gap"]


def test_clock_jump_into_a_window_suppresses_the_dose_prompt():
    home = create_medicine_home().wait_until("06:00")
    home.now += 3 * 3600  # as when a computer without a hardware clock synchronises
    assert home.set_clock().wait_until("11:00").prompts == []
    assert set(home.alert_kinds) == {"clock", "medicine"}


def test_queued_opening_is_processed_before_the_dose_prompt():
    home = create_medicine_home().wait_until("08:29:50").start_outage().wait_seconds(20)
    home.turn_off("pill_box")
    assert home.pulse_sensors("pill_box").wait_until("11:00").prompts == []


@pytest.mark.parametrize("close_time", ["2026-06-02 08:00", "2026-06-02 11:00"])
def test_box_left_open_suppresses_the_dose_prompt(close_time):
    home = create_medicine_home().wait_until("07:00").turn_on("pill_box").wait_until(close_time)
    home.turn_off("pill_box").wait_until("12:00")
    assert (home.prompts, home.alert_kinds) == ([], ["medicine", "medicine"])
    assert "left open" in home.alerts[0].text
    assert len(home.wait_until("2026-06-03 09:00").prompts) == 1


def test_prompt_is_withdrawn_once_its_step_is_done():
    prompted_home = create_medicine_home().wait_until("08:30:05")
    stalled_home = Driver(load_example_home("tea")).pulse_sensors("tea_caddy").wait_seconds(125)
    for home, sensor in ((prompted_home, "pill_box"), (stalled_home, "kettle")):
        assert home.status.prompt
        assert home.turn_on(sensor).status.prompt is None


@pytest.mark.parametrize(
    ("first_mode", "second_mode", "expected_text"),
    [("shadow", "live", "1 prompt did not help"), ("live", "shadow", "2 prompts did not help")],
)
def test_alert_counts_only_published_prompts_across_a_mode_change(
    first_mode, second_mode, expected_text
):
    home = Driver(load_example_home("tea")).set_mode(first_mode).pulse_sensors("tea_caddy")
    home.wait_seconds(200)
    assert expected_text in home.set_mode(second_mode).wait_seconds(600).alerts[0].text


def test_retained_off_does_not_clear_a_hazard():
    home = Driver(load_example_home("tea")).turn_on("hob").wait_seconds(300).restart_engine()
    home.set_sensor_state("hob", "off", retained=True).wait_seconds(3600)
    assert (home.prompts, home.alert_kinds) == ([], ["hazard"])
    home = Driver(load_example_home("tea")).turn_on("hob").set_sensor_state("hob", "off")
    home.wait_seconds(3600)
    assert home.alerts == []
