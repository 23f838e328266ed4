from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest
from distributed import Client
from imblearn.over_sampling import RandomOverSampler
from joblib import parallel_config

from prompting.classifier.model_file import save_model
from prompting.engine.decisions import Progress, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.errors import PromptingError
from prompting.evaluation.training_text import format_training_result
from prompting.scoring import BaselinePrompt, GroundTruth, compute_total_metrics
from prompting.training import tracker_examples
from prompting.training.balancing import LabelledRows, apply_wracog
from prompting.training.classifier_rows import build_log_rows, concatenate_rows
from prompting.training.folds import assign_folds, split_into_segments, split_log
from prompting.training.prompt_classifier import ClassifierOptions, fit_cross_validated
from prompting.training.thresholds import ThresholdSweep
from prompting.training.train import train
from tests.sample_study import DATA_DIRECTORY, REPOSITORY_ROOT, make_tea_log

INPUT_ARGUMENTS = [DATA_DIRECTORY / "logs", "--home", DATA_DIRECTORY / "home.yaml"]


def format_output(result):
    return "\n".join(format_training_result(result))


@pytest.fixture(scope="module")
def rows(training_result):
    """The classifier's rows for the training logs, with activity marks."""
    dataset, tracker = training_result.dataset, training_result.model.tracker
    inputs = zip(dataset.histories, dataset.ground_truths, strict=True)
    return concatenate_rows(
        build_log_rows(history, log_index, ground_truth, tracker, UTC, True)[0]
        for log_index, (history, ground_truth) in enumerate(inputs)
    )


def test_logs_of_one_person_share_a_fold(logs):
    by_file = [
        replace(logs[0], name=f"p{person}.t{task}") for person in range(6) for task in (1, 2)
    ]
    assert assign_folds(by_file) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 0, 0]
    by_directory = [replace(logs[0], name=f"p{person}/log.txt") for person in (1, 2)]
    assert assign_folds(by_directory) == [0, 1]


def test_single_log_is_split_between_attempts(logs):
    segments = split_into_segments(logs[:1], by_person=False)
    assert [person for person, _ in segments] == [0, 1, 2, 3, 4]
    attempts = [attempt[:3] for _, segment in segments for attempt in segment.attempts()]
    assert attempts == [attempt[:3] for attempt in logs[0].attempts()]


def test_shuffling_preserves_each_attempts_events(training_result, monkeypatch):
    monkeypatch.setattr(tracker_examples, "LOST_OFF_PROBABILITY", 0)
    history, layout = training_result.dataset.histories[0], training_result.dataset.layout
    shuffled, shifts = tracker_examples.shuffle_attempts(history, layout, np.random.default_rng(0))
    starts = shifts.shift_times(np.array([attempt.start for attempt in history.attempts]))
    assert starts.argsort().tolist() != list(range(len(starts)))

    def list_motion_events(source, attempt):
        return [
            (time - attempt.start, sensor)
            for time, sensor, active in source.iter_changes(*source.find_change_range(attempt))
            if active and layout.is_motion_sensor[sensor]
        ]

    for attempt, start in zip(history.attempts, starts, strict=True):
        shifted = attempt._replace(start=start, end=start + attempt.end - attempt.start)
        assert list_motion_events(shuffled, shifted) == list_motion_events(history, attempt) != []


def test_threshold_limits_false_prompts_to_the_budget(training_result, rows):
    noise = np.random.default_rng(0).random(len(rows.times))
    scores = (noise + 0.3 * (rows.seconds_to_cue < 20)) / 1.3
    sweep = ThresholdSweep.from_scores(training_result.dataset, rows, scores, max_budget=4)
    for budget in (0, 0.5, 4):
        index = sweep.thresholds.index(sweep.choose_threshold(budget))
        assert compute_total_metrics(sweep.scored_logs[index]).false_prompts_per_hour <= budget
    assert sweep.choose_threshold(0) > sweep.choose_threshold(4)


def test_fold_scores_do_not_depend_on_that_folds_labels(training_result, rows):
    folds = training_result.dataset.folds
    in_fold = folds[rows.log_indices] == 0
    shifted_labels = np.where(in_fold, np.roll(rows.seconds_to_cue, 50), rows.seconds_to_cue)
    relabelled_rows = replace(rows, seconds_to_cue=shifted_labels)
    before, _ = fit_cross_validated(rows, folds, ClassifierOptions("none", {"n_estimators": 5}))
    after, _ = fit_cross_validated(
        relabelled_rows, folds, ClassifierOptions("none", {"n_estimators": 5})
    )
    assert np.array_equal(before[in_fold], after[in_fold])
    assert not np.array_equal(before[~in_fold], after[~in_fold])


def test_fold_threshold_does_not_depend_on_that_folds_people():
    ground_truth = GroundTruth.from_log(make_tea_log(cues=[100]), ["tea"])
    no_prompts, precise, imprecise = (
        ground_truth.score_prompts(BaselinePrompt(time, "tea") for time in times)
        for times in ([], [95], [95, 500, 900])
    )
    # At the low threshold, the first person gets no false prompt, and the second gets two.
    scored_logs = [[no_prompts, no_prompts], [precise, imprecise]]
    sweep = ThresholdSweep([2.0, 0.5], scored_logs, np.array([0, 1]))
    assert sweep.score_held_out(budget=1) == [no_prompts, imprecise]
    assert sweep.choose_threshold(budget=1) == 0.5


def test_wracog_appends_downweighted_positives_to_the_real_rows(rows):
    labelled_rows = LabelledRows(rows.features, rows.seconds_to_cue < 9, rows.log_indices)
    features, labels, weights = apply_wracog(labelled_rows)
    real_count = len(rows.features)
    assert np.array_equal(features[:real_count], rows.features)
    assert len(features) > real_count
    assert labels[real_count:].all()
    assert weights[real_count:].max() < weights[:real_count].min()


def test_too_few_cues_give_a_model_that_only_tracks(logs, home):
    result = train([replace(log, cues=log.cues[:1], steps=[]) for log in logs[:6]], home)
    assert "could not learn when to prompt" in format_output(result)
    assert "follows activities but not their steps" in format_output(result)
    decisions = list(play(Engine(home, result.model), logs[7]))
    tracked = {decision.activity for decision in decisions if isinstance(decision, Progress)}
    assert tracked == {None, *home.activities}
    assert not any(isinstance(decision, Prompt) for decision in decisions)


def test_single_attempt_gives_no_held_out_metrics(logs, home):
    first_attempt = split_log(logs[0], [logs[0].attempts()[0].last_row + 1])[0]
    assert "nothing was measured" in format_output(train([first_attempt], home))


def test_log_shorter_than_a_tick_trains_without_a_classifier(home):
    assert train([make_tea_log(start=1, end=2)], home).model.marked_classifier is None


def test_unusable_logs_are_rejected_with_the_cause(logs, home, casas_home):
    with pytest.raises(PromptingError, match="mark no activity"):
        train([replace(log, marks=[]) for log in logs], home)
    with pytest.raises(PromptingError, match=r"none of the activities .*plants, soup, tea"):
        train(logs, casas_home)
    with pytest.raises(PromptingError, match="none of the sensors"):
        train([replace(log, sensors=["other"] * len(log.times)) for log in logs], home)


@pytest.mark.parametrize("output", [DATA_DIRECTORY / "home.yaml", "no/such/directory/model"])
def test_invalid_output_path_is_rejected(run_cli, output):
    assert str(output) in run_cli("train", *INPUT_ARGUMENTS, "-o", output, expect_failure=True)


def test_dask_cluster_trains_an_identical_model(training_result, logs, home, tmp_path):
    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with client, parallel_config(backend="dask", n_jobs=-1):
        save_model(train(logs[4:], home).model, tmp_path / "dask")
    save_model(training_result.model, tmp_path / "local")
    assert (tmp_path / "dask").read_bytes() == (tmp_path / "local").read_bytes()


def test_train_accepts_a_sampler_and_classifier_settings(logs, home):
    settings = {"n_estimators": 7, "max_depth": 12, "num_leaves": 99}
    result = train(logs[:6], home, balancer=RandomOverSampler(random_state=0), settings=settings)
    assert result.model.marked_classifier.imminent_scorer.tree_count == 7


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("depth=3", "no classifier setting 'depth'"),
        ("max_depth", "NAME=VALUE"),
        ("num_leaves=many", "LightGBM rejects"),
        ("objective=regression", "binary objective"),
    ],
)
def test_invalid_classifier_setting_is_rejected(run_cli, setting, message, tmp_path):
    arguments = [*INPUT_ARGUMENTS, "-o", tmp_path / "model", "--setting", setting]
    assert message in run_cli("train", *arguments, expect_failure=True)


def test_activity_accuracy_on_casas_logs_exceeds_the_majority_class(run_cli, casas_files, tmp_path):
    options = ["--home", REPOSITORY_ROOT / "configs" / "casas-assessment.yaml", "--jobs", 1]
    output = run_cli("train", *casas_files[:40], *options, "-o", tmp_path / "model")
    accuracy = float(output.partition("activity accuracy ")[2][:5])
    assert accuracy > 0.75  # always predicting "no activity" scores about 0.65
