"""`evaluate`, and its agreement with `replay --cross-validate`."""

from dataclasses import replace

import pytest

import prompting
from prompting.evaluation.baselines import score_fixed_delays
from prompting.evaluation.metrics import Study
from prompting.logs import write_log
from prompting.scoring import BaselinePrompt, GroundTruth
from prompting.training import balancing, tracker
from tests.sample_study import DATA_DIRECTORY, make_tea_log


@pytest.fixture(autouse=True)
def fast_training(monkeypatch):
    create_classifier = balancing.create_classifier

    def create_small_classifier(**settings):
        return create_classifier(**settings | {"n_estimators": 5})

    monkeypatch.setattr(balancing, "create_classifier", create_small_classifier)
    monkeypatch.setitem(balancing.BALANCERS, "wracog", balancing.skip_balancing)
    monkeypatch.setattr(tracker, "MIN_BATCHES", 72)


def parse_table(output, first_label):
    """Return the tokens of the seven lines that start after the row label `first_label`."""
    lines = output.partition(f"\n{first_label}")[2].splitlines()[:7]
    return [line.split() for line in lines]


def test_evaluate_and_cross_validated_replay_print_the_same_metrics(run_cli, logs, tmp_path):
    """One person has two logs, and one activity has no cues."""
    log_directory = tmp_path / "logs"
    log_directory.mkdir()
    for index, log in enumerate(logs[9:15]):
        uncued = [attempt for attempt in log.attempts() if attempt.activity == "plants"]
        cues = [
            cue
            for cue in log.cues
            if not any(attempt.start <= cue <= attempt.end for attempt in uncued)
        ]
        with (log_directory / f"p{index % 5}.{index}.txt").open("w") as file:
            write_log(replace(log, cues=cues, cue_rows=[]), file)
    arguments = [log_directory, "--home", DATA_DIRECTORY / "home.yaml", "--jobs", 1]
    comparison_options = ["--method", "none", "--classifier", "tree", "-o", tmp_path]
    evaluate_output = run_cli("evaluate", *arguments, *comparison_options)
    replay_table = parse_table(run_cli("replay", *arguments, "--cross-validate"), "this system")

    assert parse_table(evaluate_output, "sensors alone") == replay_table
    assert replay_table[1][:2] == ["95%", "interval"]
    for expected in (
        "told of starts and ends",
        "tea making tea",
        "step accuracy",
        "smote",
        "person's level",
        "G-mean",
    ):
        assert expected in evaluate_output
    assert list(tmp_path.glob("*.png"))


def test_single_person_is_evaluated_in_time_spans(logs, home):
    evaluation = prompting.evaluate(replace(logs[0], cues=[]), home)
    assert "spans of time" in repr(evaluation)
    assert evaluation.summary.empty
    assert evaluation.tracking.loc["activity accuracy", "sensors alone"] > 0.5


def test_bootstrap_resamples_people_and_not_logs(home):
    def compute_recall_interval(log_names):
        study = Study([make_tea_log(name, cues=[100]) for name in log_names], home)
        half_count = len(log_names) // 2
        prompts = [[BaselinePrompt(90, "tea")]] * half_count + [[]] * half_count
        return study.score_prompts(prompts).intervals.get("recall")

    of_6_people = compute_recall_interval([f"p{index:02}" for index in range(6)])
    of_24_people = compute_recall_interval([f"p{index:02}" for index in range(24)])
    assert compute_recall_interval([f"p{index // 4}.{index}" for index in range(24)]) == of_6_people
    assert of_6_people[0] < of_24_people[0] < of_24_people[1] < of_6_people[1]
    assert compute_recall_interval([f"p{index // 6}.{index}" for index in range(24)]) is None


@pytest.mark.parametrize(("cue", "expected"), [(100, "met"), (500, "unwanted")])
def test_fixed_delay_is_chosen_on_other_folds(cue, expected):
    logs = [make_tea_log("a", cues=[100]), *[make_tea_log("b", cues=[cue])] * 3]
    ground_truths = [GroundTruth.from_log(log, ["tea"]) for log in logs]
    scored_logs = score_fixed_delays(ground_truths, folds=[0, 1, 1, 1])
    assert [scored.verdict for log in scored_logs for scored in log.prompts] == [expected] * 4
