"""The carer's marks determine whether prompts are proven, and adjust the score."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prompting.classifier.precision import PrecisionCounts, is_proven
from prompting.engine.engine import Engine
from prompting.engine.learned.feedback import Feedback, compute_proof_status
from prompting.engine.play import play

precision_counts = st.builds(PrecisionCounts, st.integers(0, 300), st.integers(0, 300))


@pytest.mark.parametrize(
    ("true_positives", "false_positives", "expected"),
    [(0, 0, False), (2, 0, False), (4, 0, True), (6, 4, False), (60, 40, True), (500, 500, False)],
)
def test_proof_depends_on_precision_and_sample_size(true_positives, false_positives, expected):
    assert is_proven(PrecisionCounts(true_positives, false_positives)) == expected


@settings(derandomize=True)
@given(precision_counts, precision_counts)
def test_proof_is_monotonic_in_marks(study, home):
    worse = home._replace(false_positives=home.false_positives + 1)
    better = home._replace(true_positives=home.true_positives + 1)
    assert is_proven(study, worse) <= is_proven(study, home) <= is_proven(study, better)


def test_few_matching_marks_outweigh_a_large_study():
    def is_proven_after(study, mark, count, activity="tea", use_activity_marks=True):
        marks = [Feedback(activity, use_activity_marks, mark)] * count
        return compute_proof_status(study, marks, "tea", True).is_proven

    imprecise, precise = PrecisionCounts(300, 700), PrecisionCounts(900, 100)
    assert "after 5 more" in compute_proof_status(imprecise, [], "tea", True).reason
    assert [is_proven_after(imprecise, "helpful", count) for count in (4, 5)] == [False, True]
    assert [is_proven_after(precise, "unwanted", count) for count in (7, 8)] == [True, False]
    assert not is_proven_after(imprecise, "needed", 50)
    assert not is_proven_after(imprecise, "helpful", 50, activity="soup")
    assert not is_proven_after(imprecise, "helpful", 50, use_activity_marks=False)


@pytest.mark.parametrize("use_activity_marks", [True, False])
def test_sample_model_is_proven_for_all_activities(training_result, home, use_activity_marks):
    detector = Engine(home, training_result.model).detector
    assert all(
        detector.get_proof_status(name, use_activity_marks).is_proven for name in home.activities
    )


def test_support_and_marks_adjust_scores_without_retraining(training_result, home, logs):
    def compute_score_sum(support, *marks):
        engine = Engine(
            home.model_copy(update={"support": support}),
            training_result.model,
            use_activity_marks=True,
        )
        engine.detector.set_feedback([Feedback("tea", True, mark) for mark in marks])
        engine.detector.trace = []
        list(play(engine, logs[0], told=True))
        return sum(sample.score for sample in engine.detector.trace)

    assert (
        compute_score_sum("low")
        < compute_score_sum("usual", "unwanted")
        < compute_score_sum("usual")
        < compute_score_sum("usual", "helpful")
        < compute_score_sum("usual", "needed")
        < compute_score_sum("high")
    )
