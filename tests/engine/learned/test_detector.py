"""A trained model inside the engine, on held-out simulated people."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.engine.decisions import Prompt
from prompting.engine.engine import Engine
from prompting.engine.learned.trigger import NoNeedCause, find_triggers
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.features.step_features import get_feature_names
from prompting.scoring import GroundTruth, compute_total_metrics
from prompting.training.classifier_rows import build_log_rows, get_classifier_columns
from prompting.training.folds import split_log
from prompting.training.history import record_history


def run_traced(home, model, log, use_activity_marks):
    """Return the engine's decisions on `log`, and the detector's score samples."""
    engine = Engine(home, model, use_activity_marks)
    engine.detector.trace = []
    return list(play(engine, log, use_activity_marks)), engine.detector.trace


def filter_prompts(decisions):
    return [decision for decision in decisions if isinstance(decision, Prompt)]


@pytest.mark.parametrize("use_activity_marks", [True, False])
def test_held_out_precision_and_recall_exceed_half(training_result, home, logs, use_activity_marks):
    model = replace(training_result.model, budget=6.0)
    scored_logs = []
    for log in logs[:4]:
        decisions, _ = run_traced(home, model, log, use_activity_marks)
        ground_truth = GroundTruth.from_log(log, home.activities)
        scored_logs.append(ground_truth.score_prompts(filter_prompts(decisions)))
    metrics = compute_total_metrics(scored_logs)
    assert metrics.recall > 0.5
    assert metrics.precision > 0.5


@settings(max_examples=20, deadline=None, derandomize=True)
@given(person=st.integers(0, 3), fraction=st.floats(0.05, 0.99), use_activity_marks=st.booleans())
def test_truncating_a_log_changes_no_earlier_output(
    training_result, home, logs, person, fraction, use_activity_marks
):
    log = logs[person]
    prefix = split_log(log, [int(fraction * len(log.times))])[0]

    def run_until_prefix_end(source):
        outputs = run_traced(home, training_result.model, source, use_activity_marks)
        return [[item for item in items if item.time < prefix.times[-1]] for items in outputs]

    assert run_until_prefix_end(prefix) == run_until_prefix_end(log)


def test_annotations_have_no_effect_without_activity_marks(training_result, home, logs):
    unannotated = replace(logs[0], marks=[], steps=[], cues=[])
    expected = run_traced(home, training_result.model, logs[0], False)
    assert run_traced(home, training_result.model, unannotated, False) == expected


@pytest.mark.parametrize("use_activity_marks", [True, False])
def test_training_rows_match_live_score_samples(training_result, home, logs, use_activity_marks):
    model, log, layout = training_result.model, logs[0], training_result.model.tracker.layout
    history, ground_truth = record_history(log, 0, home), GroundTruth.from_log(log, home.activities)
    rows, _ = build_log_rows(history, 0, ground_truth, model.tracker, home.zone, use_activity_marks)
    vectors = np.zeros((len(rows.features), len(get_feature_names(layout))), np.float32)
    vectors[:, get_classifier_columns(layout)] = rows.features
    scores = map(model.get_classifier(use_activity_marks).predict_score, vectors)
    expected = [(time, score) for time, score in zip(rows.times, scores, strict=True) if score]
    decisions, samples = run_traced(home, model, log, use_activity_marks)
    assert [(sample.time, sample.score) for sample in samples if sample.score] == expected
    threshold = model.get_threshold(model.budget, use_activity_marks)
    trigger_times = [sample.time for sample in find_triggers(samples, threshold, home.policy.pause)]
    assert trigger_times == [prompt.time for prompt in filter_prompts(decisions)] != []


def test_stall_without_events_is_prompted_with_a_reason(training_result, home, logs):
    engine, start = Engine(home, training_result.model), logs[0].times[0]
    engine.mark_activity(start, "tea", True)
    engine.sense(start, "M001", "ON")
    engine.sense(start + 2, "I001", "ABSENT")
    engine.sense(start + 4, "M001", "OFF")
    prompt = filter_prompts(engine.advance(start + 300))[0]
    assert prompt.activity == "tea"
    assert "this usually takes" in prompt.reason


def test_each_sample_records_why_it_raised_no_need(training_result, home, logs):
    decisions, samples = run_traced(home, training_result.model, logs[0], True)
    need_times = [sample.time for sample in samples if not sample.no_need_cause]
    assert need_times == [prompt.time for prompt in filter_prompts(decisions)]
    for sample in samples:
        is_below_threshold = sample.score < sample.threshold
        assert (sample.no_need_cause == NoNeedCause.BELOW_THRESHOLD) == is_below_threshold
    causes = {sample.no_need_cause for sample in samples}
    assert causes == {"", "below threshold", "rising", "resting"}


def test_start_mark_without_an_end_expires(training_result, home):
    engine = Engine(home, training_result.model, use_activity_marks=True)
    engine.mark_activity(0, "tea", True)
    engine.advance(1800)
    assert engine.detector.activity is None
    assert filter_prompts(engine.advance(86400)) == []


def test_mark_overrides_recognition(training_result, home, logs):
    engine, log = Engine(home, training_result.model), logs[0]
    engine.detector.trace = []
    engine.mark_activity(log.times[0], "a visit from the nurse", True)
    row_count = sum(time < log.times[0] + 600 for time in log.times)
    assert log.attempts()[0].last_row < row_count
    assert filter_prompts(play(engine, split_log(log, [row_count])[0])) == []
    assert engine.detector.trace == []


def test_hazardous_step_gets_only_a_neutral_check(training_result, home, logs):
    texts = {
        prompt.text
        for log in logs
        for prompt in filter_prompts(run_traced(home, training_result.model, log, True)[0])
        if (prompt.activity, prompt.step) == ("soup", "3")
    }
    assert texts == {home.phrases.check}


def test_required_sensors_are_those_that_the_activity_uses(training_result, home):
    sensors = Engine(home, training_result.model).detector.get_required_sensors("plants")
    assert sensors == {"M001", "M005", "M007", "D005", "I006", "W001"}


def test_home_without_the_models_sensors_is_rejected(training_result, casas_home):
    with pytest.raises(PromptingError, match=r'sensors that home "casas" does not list \(D003'):
        Engine(casas_home, training_result.model)


@pytest.mark.parametrize(
    ("scores", "expected_times"),
    [
        ([0, 0.9, 0, 0.9, 0], []),
        ([0.5, 0.7, 0.7, 0.7, 0.7], [10]),
        ([0.5, 0.6, 0.7, 0.8, 0.9], [10]),
        ([0.6] * 40, [5]),
        ([0.6, 0.6, 0, 0.6, 0.6], [5]),
        ([0.6, 0.6, *[0] * 12, 0.6, 0.6], [5, 75]),
    ],
)
def test_run_of_high_scores_triggers_once_at_its_peak(scores, expected_times):
    samples = [
        SimpleNamespace(time=5 * index, activity="tea", score=score)
        for index, score in enumerate(scores)
    ]
    assert [sample.time for sample in find_triggers(samples, 0.5, pause=30)] == expected_times
