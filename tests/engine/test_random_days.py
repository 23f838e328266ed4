"""The safety guarantees, checked against the ground truth of simulated homes."""

import random
from itertools import pairwise

import pytest

from prompting.engine.rules.box_coverage import LONG_BLIND_TIME, NOTICE_INTERVAL
from prompting.formatting import HOUR, MINUTE, format_time
from tests.engine.simulated_home import CHECK_IN_INTERVAL, CHECK_IN_JITTER, SimulatedHome

MAX_FAULT_DETECTION_TIME = 1.1 * (CHECK_IN_INTERVAL + CHECK_IN_JITTER) + MINUTE
"""For this long after its last report, a dead sensor is indistinguishable from a live one."""
MAX_HOB_ALERT_DELAY = (30 + 2 + 3 * 4) * MINUTE
"""The rule's timeout, the resident's time to respond, and a thermostat's breaks around them."""


@pytest.fixture(scope="module", params=range(60))
def faulty_home(request):
    rng = random.Random(request.param)
    return SimulatedHome(rng, has_faults=True, is_forgetful=True).run_plan()


def list_dose_prompts(home):
    return [prompt for prompt in home.prompts if prompt.kind == "medicine"]


def is_part_of_double_dose(home, opening_times):
    return any(len(times) > 1 and set(opening_times) & set(times) for times in home.doses.values())


def is_in_combined_notice(home, opening_times):
    """Return whether an opening was in a short outage that a notice lists within its interval."""
    return any(
        end <= alert.time <= end + NOTICE_INTERVAL
        and format_time(end, home.home.zone) in alert.text
        for start, end in home.outages
        if end - start < LONG_BLIND_TIME and any(start <= time < end for time in opening_times)
        for alert in home.alerts + home.later_alerts
        if "second opening may have been missed" in alert.text
    )


def test_opened_box_is_never_prompted_for(faulty_home):
    for prompt in list_dose_prompts(faulty_home):
        is_fault_undetected = any(
            0 <= prompt.time - start <= MAX_FAULT_DETECTION_TIME
            for start, _ in faulty_home.flat_battery_spans
        )
        for (dose_id, window_start), times in faulty_home.doses.items():
            if dose_id == prompt.activity and window_start <= prompt.time < window_start + HOUR:
                assert is_fault_undetected or all(time >= prompt.time for time in times)


def test_missed_or_double_dose_is_always_reported(faulty_home):
    alert_times = [
        alert.time
        for alert in faulty_home.alerts
        if alert.kind in ("medicine", "sensor", "gap") and "Not yet seen" not in alert.text
    ]
    for (_, window_start), times in faulty_home.doses.items():
        if len(times) != 1:
            since = window_start - (30 * MINUTE if times else 0)
            is_alerted = any(since <= time <= window_start + 5 * HOUR for time in alert_times)
            assert is_alerted or is_in_combined_notice(faulty_home, times), (window_start, times)


def test_observed_hob_alerts_within_the_maximum_delay(faulty_home):
    alert_times = [
        alert.time for alert in faulty_home.alerts if alert.kind == "hazard" and not alert.over
    ]
    reset_times = sorted(alert_times + faulty_home.hazard_acknowledgement_times)
    for on_at, off_at in faulty_home.hob_spans:
        times = [on_at, *(time for time in reset_times if on_at < time < off_at), off_at]
        for previous, following in pairwise(times):
            outage_ends = [
                end for start, end in faulty_home.outages if start < following and end > previous
            ]
            assert following - max([previous, *outage_ends]) <= MAX_HOB_ALERT_DELAY


@pytest.mark.parametrize("seed", range(15))
def test_ordinary_days_raise_no_alert(seed):
    home = SimulatedHome(random.Random(seed), has_faults=False, is_forgetful=False).run_plan()
    assert home.alerts == []


@pytest.mark.parametrize("seed", range(15))
def test_unopened_box_is_prompted_for_if_there_is_no_fault(seed):
    home = SimulatedHome(random.Random(seed), has_faults=False, is_forgetful=True).run_plan()
    prompt_times = {prompt.time for prompt in list_dose_prompts(home)}
    opening_times = [time for times in home.doses.values() for time in times]
    for (dose_id, start), times in home.doses.items():
        early_times = [time for time in opening_times if start - 4 * HOUR <= time <= start]
        is_for_previous_dose = (
            dose_id == "second"
            and len(early_times) == 1
            and early_times[0] < start - 3 * HOUR
            and early_times != times[:1]
            and not is_part_of_double_dose(home, early_times)
        )
        if not early_times or is_for_previous_dose:
            assert any(start <= time <= start + MINUTE for time in prompt_times), (dose_id, start)
