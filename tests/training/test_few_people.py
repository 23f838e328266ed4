"""Time spans of the training people prove nothing about prompts to a new person."""

from dataclasses import replace

from prompting.classifier.precision import PrecisionCounts
from prompting.engine.engine import Engine
from prompting.evaluation.training_text import format_training_result
from prompting.training.train import train


def assert_nothing_is_proven(home, model):
    detector = Engine(home, model).detector
    assert detector.prompted_activities
    for activity in detector.prompted_activities:
        for use_activity_marks in (True, False):
            status = detector.get_proof_status(activity, use_activity_marks)
            assert not status.is_proven
            assert "new people" not in status.reason


def test_model_of_one_person_is_unproven(home, logs):
    sessions = [replace(log, name=f"p01.day{index}.txt") for index, log in enumerate(logs[:9])]
    result = train(sessions, home, balancer="none")
    assert_nothing_is_proven(home, result.model)
    output = "\n".join(format_training_result(result))
    assert "no activity is proven" in output
    assert "speaks" not in output


def test_stored_counts_of_a_model_of_one_log_are_ignored(home, training_result):
    counts = dict.fromkeys(home.activities, PrecisionCounts(90, 10))
    classifier = replace(training_result.model.marked_classifier, precision_counts=counts)
    model = replace(training_result.model, marked_classifier=classifier)
    assert Engine(home, model).detector.get_proof_status("tea", True).is_proven
    one_fingerprint = model.training_fingerprints[:1]
    assert_nothing_is_proven(home, replace(model, training_fingerprints=one_fingerprint))
