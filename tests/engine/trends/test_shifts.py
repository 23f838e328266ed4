"""The statistical test, against SciPy and on series with known properties."""

import random

import pytest
from scipy.stats import mannwhitneyu, norm

from prompting.engine.trends.bitmaps import iterate_runs
from prompting.engine.trends.history import MeasureHistory
from prompting.engine.trends.measures import TESTED_MEASURES
from prompting.engine.trends.shifts import TEST_INTERVAL_DAYS, compute_rank_sum_z, detect_shift


def count_alerts(days):
    history, alert_count = MeasureHistory(), 0
    for index, values in enumerate(days):
        history.append_day(values)
        alert_count += index % TEST_INTERVAL_DAYS == 0 and bool(history.pop_shifts())
    return alert_count


@pytest.mark.parametrize("max_value", [1, 5, 1000])
def test_z_score_gives_the_p_value_of_scipy(max_value):
    rng = random.Random(max_value)
    baseline = [rng.randint(0, max_value) for _ in range(80)]
    recent = [rng.randint(0, max_value + 1) for _ in range(21)]
    expected = mannwhitneyu(recent, baseline, False, "greater", method="asymptotic").pvalue
    assert norm.sf(compute_rank_sum_z(baseline, recent)) == pytest.approx(expected)


def test_independent_days_raise_at_most_one_alert_a_year():
    rng = random.Random(0)
    # The noise is so large that `min_change` rejects little.
    days = [
        {
            key: round(rng.gauss(0, 3 * measure.min_change))
            for key, measure in TESTED_MEASURES.items()
        }
        for _ in range(8 * 365)
    ]
    assert count_alerts(days) <= 8


def test_shift_needs_more_evidence_after_a_baseline_that_wanders():
    baseline = [60 + 10 * abs(index % 20 - 10) for index in range(80)]
    recent = list(range(130, 186, 2))
    assert detect_shift(TESTED_MEASURES["kitchen_minutes"], baseline + recent) is None
    random.Random(0).shuffle(baseline)
    assert detect_shift(TESTED_MEASURES["kitchen_minutes"], baseline + recent)


def test_rare_events_raise_at_most_one_alert_a_year():
    rng = random.Random(0)
    keys = ("doses_missed", "help_needed", "outings")
    days = [{key: int(rng.random() < 0.03) for key in keys} for _ in range(10 * 365)]
    assert count_alerts(days) <= 3


def test_gradual_decline_is_detected():
    rng = random.Random(0)
    days = [{"kitchen_minutes": round(rng.gauss(90 - index / 5, 15))} for index in range(180)]
    assert count_alerts(days) >= 1


def test_consistent_but_small_shift_is_not_reported():
    assert detect_shift(TESTED_MEASURES["rising"], [450] * 80 + [460] * 28) is None
    shift = detect_shift(TESTED_MEASURES["rising"], [450] * 80 + [None] * 5 + [510] * 20)
    assert (shift.before, shift.after) == (450, 510)


def test_runs_are_merged_across_short_gaps():
    bitmap = 0b1100010110
    assert list(iterate_runs(bitmap)) == [range(1, 3), range(4, 5), range(8, 10)]
    assert list(iterate_runs(bitmap, max_gap=2)) == [range(1, 5), range(8, 10)]
