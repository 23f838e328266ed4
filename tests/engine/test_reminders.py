"""Reminders from the carer's page and from the home file, and their repeat rules."""

from datetime import date, time

import pytest

from prompting.errors import PromptingError
from prompting.formatting import DAY, HOUR
from prompting.home.values import WEEKDAYS
from tests.engine.driver import Driver, build_home
from tests.engine.resident import Resident, build_everyday_home


def test_dated_reminder_added_twice_is_prompted_once():
    home = Driver(build_home(""))
    for _ in range(2):
        home.add_reminder("The nurse comes at ten.", time(9, 30), date(2026, 6, 3))
    home.restart_engine().wait_seconds(6 * DAY)
    assert [(prompt.time, prompt.text) for prompt in home.prompts] == [
        (home.parse_time("2026-06-03 09:30"), "The nurse comes at ten.")
    ]
    assert home.status.reminders == []


def test_weekly_reminder_follows_wall_clock_until_removed():
    home = Driver(build_home(""), "2026-10-19 08:00")  # DST ends in that week
    home.add_reminder("Bins out.", time(18), days=["monday"]).wait_seconds(5 * DAY)
    home.wait_seconds(5 * DAY)
    home.remove_reminder(home.status.reminders[0].id).wait_seconds(6 * DAY)
    assert home.format_times(home.prompts) == ["18:00:00"] * 2


def test_suppressed_reminder_is_deferred_for_one_hour_and_then_alerts():
    def simulate_snooze(seconds):
        home = Driver(build_home("")).add_reminder("Lunch.", time(12, 30), days=["monday"])
        return home.set_snooze(seconds).wait_until("16:00")

    home = simulate_snooze(3600)
    assert home.format_times(home.prompts) == ["13:00:00"]
    home = simulate_snooze(9000)
    assert (home.prompts, home.alert_kinds) == ([], ["missed"])


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ((" ", time(13), None, ["monday"]), "words"),
        (("Hi", time(11), date(2026, 6, 1), []), "passed"),
        (("Hi", time(23), None, ["monday"]), "quiet hours"),
        (("Hi", time(13), None, ["someday"]), "days such as"),
        (("Hi", time(13), None, ["monday"], HOUR), "first and last time"),
        (("Hi", time(13), None, ["monday"], 60, time(15)), "30 minutes"),
        (("Hi", time(13), None, ["monday"], 2 * DAY), "from a date"),
        (("Hi", time(13), None, ["monday"], None, None, ["tap"]), "no sensor"),
    ],
)
def test_invalid_reminder_is_rejected(arguments, expected_error):
    with pytest.raises(PromptingError, match=expected_error):
        Driver(build_home("")).add_reminder(*arguments)


DRINK_HOME = """
sensors: {tap: {kind: item}}
activities:
  drink:
    start: {window: 09:00-19:00, every: 2h, unless: tap}
    wording: Time for a drink.
"""


def start_drink_reminder(source):
    """Return a driver at 08:00 with the same reminder, from the home file or from the page."""
    if source == "file":
        return Driver(build_home(DRINK_HOME), "2026-06-01 08:00").turn_off("tap")
    home = Driver(build_home("sensors: {tap: {kind: item}}"), "2026-06-01 08:00").turn_off("tap")
    options = {"days": WEEKDAYS, "every": 2 * HOUR, "until": time(19), "unless": ["tap"]}
    return home.add_reminder("Time for a drink.", time(9), **options)


@pytest.mark.parametrize("source", ["file", "page"])
def test_intraday_reminder_is_skipped_after_evidence_but_not_after_a_response(source):
    home = start_drink_reminder(source)
    for drink_time in ("09:05", "12:30", "15:10"):
        home.wait_until(drink_time).pulse_sensors("tap").reload_state()
    home.wait_until("2026-06-02 09:30")
    assert home.prompt_times == ["09:00", "11:00", "15:00", "17:00", "09:00"]
    assert {prompt.text for prompt in home.prompts} == {"Time for a drink."}
    assert home.alerts == []


@pytest.mark.parametrize("source", ["file", "page"])
def test_three_unanswered_prompts_alert_once(source):
    home = start_drink_reminder(source).wait_until("2026-06-02 20:00")
    assert (home.alert_kinds, home.alert_times) == (["missed"], ["15:00"])
    home = start_drink_reminder(source).wait_until("11:00")
    assert home.acknowledge_message(home.prompts[-1].id).wait_until("20:00").alerts == []


def test_intraday_reminder_is_silent_and_raises_no_alert_while_asleep():
    settings = {"start": {"window": "07:00-13:00", "every": "2h"}, "wording": "Have a drink."}
    home = Resident(build_everyday_home(activities={"drink": settings}), "2026-06-01 23:00")
    home.walk_through("hall", "bedroom").wait_until("2026-06-02 10:30").stay_in("kitchen", "13:00")
    assert (home.prompt_times, home.alerts) == (["11:00"], [])


def test_intraday_reminder_about_medicine_is_never_said():
    text = DRINK_HOME.replace("Time for a drink.", "Take your tablets.")
    home = Driver(build_home(text), "2026-06-01 08:00").wait_until("20:00")
    assert home.prompts == []
    assert ["replace it with a dose" in alert.text for alert in home.alerts] == [True]


def test_reminder_in_shadow_mode_alerts_when_due():
    home = Driver(build_home("")).set_mode("shadow")
    home.add_reminder("The nurse comes.", time(14), date(2026, 6, 1)).wait_until("16:00")
    assert [prompt.shadow for prompt in home.prompts] == [True]
    assert home.alert_times == ["14:00"]
    assert "was not said (shadow mode)" in home.alerts[0].text
    home = start_drink_reminder("page").set_mode("shadow").wait_until("2026-06-02 20:00")
    assert home.alert_times == ["09:00", "09:00"]


@pytest.mark.parametrize(
    "rule",
    [
        "activities: {bins: {start: {window: 14:00-14:01, %s}, alert: false}}",
        "routines: {walk: {sensors: door, window: 13:00-14:00, alert_after_misses: never, %s}}",
        "",
    ],
    ids=["activity", "routine", "page"],
)
def test_every_kind_of_reminder_repeats_every_few_days(rule):
    rule = rule and rule % "every: 3 days, from: 2026-06-02"
    home = Driver(build_home(f"sensors: {{door: {{kind: door, silent_after: never}}}}\n{rule}"))
    if not rule:
        home.add_reminder("Bins out.", time(14), date(2026, 6, 2), every=3 * DAY)
    for _ in range(9):
        home.pulse_sensors("door").wait_seconds(DAY - 2).reload_state()
    assert home.format_times(home.prompts, "%d %H") == ["02 14", "05 14", "08 14"]


def test_daily_reminder_is_skipped_or_ended_by_evidence():
    text = DRINK_HOME.replace("09:00-19:00, every: 2h", "15:00-16:00")
    home = Driver(build_home(text)).wait_until("14:00").pulse_sensors("tap")
    home.wait_until("2026-06-02 15:05").pulse_sensors("tap").wait_until("20:00")
    assert (home.format_times(home.prompts, "%d %H:%M"), home.alerts) == (["02 15:00"], [])
