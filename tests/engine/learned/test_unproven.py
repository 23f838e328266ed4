"""Outside a study, a learned prompt is published only if its activity is proven."""

from dataclasses import replace

import pytest

from prompting.classifier.precision import PrecisionCounts
from prompting.engine.decisions import Alert, Prompt, Silence, Suppressed
from prompting.engine.engine import Engine
from prompting.engine.learned.feedback import Feedback, FeedbackMark
from prompting.engine.play import play


@pytest.fixture
def run_unproven(home, training_result, logs):
    """A function that replays the held-out people with a model whose precision was 0.2."""
    counts = dict.fromkeys(home.activities, PrecisionCounts(2, 8))
    classifier = replace(training_result.model.marked_classifier, precision_counts=counts)
    model = replace(training_result.model, marked_classifier=classifier)

    def replay_logs(study=False, speak="proven", marks=()):
        test_home = home.model_copy(deep=True, update={"study": study})
        test_home.policy.escalate = True
        for activity in test_home.activities.values():
            activity.speak = speak
        decisions = []
        for log in logs[:4]:
            previous_engine = Engine(test_home)  # marks persist across a restart with no model
            previous_engine.set_feedback(log.times[0], marks)
            engine = Engine(test_home, model)
            engine.restore_state(previous_engine.dump_state())
            decisions += play(engine, log, told=True)
        return decisions

    return replay_logs


def filter_by_type(decision_type, decisions):
    return [decision for decision in decisions if isinstance(decision, decision_type)]


def test_unproven_prompt_is_suppressed_with_its_text_and_raises_no_alert(run_unproven):
    decisions = run_unproven()
    suppressed = filter_by_type(Suppressed, decisions)
    assert filter_by_type(Prompt | Alert, decisions) == []
    assert {(prompt.cause, prompt.kind, prompt.is_marked) for prompt in suppressed} == {
        ("unproven", "learned", True)
    }
    assert all(prompt.text and prompt.id for prompt in suppressed)
    silences = filter_by_type(Silence, decisions)
    causes = {reason.cause for silence in silences for reason in silence.reasons}
    assert {"unproven", "below threshold"} <= causes


def test_helpful_marks_prove_only_their_activity(run_unproven):
    activity = filter_by_type(Suppressed, run_unproven())[0].activity
    decisions = run_unproven(marks=[Feedback(activity, True, FeedbackMark.HELPFUL)] * 10)
    assert {prompt.activity for prompt in filter_by_type(Prompt, decisions)} == {activity}


def test_study_and_speak_settings_override_the_proof(run_unproven):
    assert filter_by_type(Prompt, run_unproven(study=True))
    assert filter_by_type(Prompt, run_unproven(speak="always"))
    assert not filter_by_type(Prompt, run_unproven(study=True, speak="never"))
