"""The repeat rules of reminders, routines and doses."""

import pytest

from prompting.errors import PromptingError
from prompting.formatting import DAY
from tests.engine.driver import Driver, build_home


def build_dose_home(*repeat_rules):
    doses = (
        f"  dose_{index}: {{sensor: box, window: 08:00-09:00, {rule}}}\n"
        for index, rule in enumerate(repeat_rules)
    )
    return build_home("sensors: {box: {kind: door}}\nmedicine:\n" + "".join(doses))


def test_alternate_day_dose_alerts_only_for_real_errors_across_a_clock_change():
    home = Driver(build_dose_home("every: 2 days, from: 2026-10-19"), "2026-10-18 12:00")
    home.turn_off("box")
    for day in (19, 21, 23, 25, 27, 28):
        home.wait_until(f"2026-10-{day} 07:55").pulse_sensors("box")
    home.wait_seconds(2 * DAY)
    assert home.format_times(home.alerts, "%d %H:%M") == ["28 07:55", "29 09:00"]
    assert "no dose is due" in home.alerts[0].text
    assert home.format_times(home.prompts, "%d %H:%M") == ["29 08:00"]


def test_doses_may_share_a_window_only_if_their_dates_never_coincide():
    build_dose_home("every: 2 days, from: 2026-06-01", "every: 4d, from: 2026-06-02")
    build_dose_home("every: 2 weeks, from: 2026-06-01", "days: [tue]")
    for other in ("every: 3 days, from: 2026-06-02", "days: [tue]"):
        with pytest.raises(PromptingError, match="keep the windows apart"):
            build_dose_home("every: 2 days, from: 2026-06-01", other)


@pytest.mark.parametrize(
    ("rule", "expected_error"),
    [
        ("every: 2 days", "needs a date"),
        ("every: 2 days, from: 2026-06-01, days: mon", "not both"),
        ("every: 36h, from: 2026-06-01", "whole number of days"),
        ("every: 4h", "its own entry"),
        ("every: 2 days, from: 1 June", "write it as 2026-06-01"),
        ("every: 2 days, from: 9999-12-31", "choose a year"),
        ("every: 2 days, form: 2026-06-01", 'did you mean "from"'),
    ],
)
def test_invalid_repeat_rule_is_rejected(rule, expected_error):
    with pytest.raises(PromptingError, match=expected_error):
        build_dose_home(rule)
