import runpy
from collections import defaultdict

import numpy as np
import pytest

from prompting.logs import read_logs
from prompting.scoring import BaselinePrompt, GroundTruth, compute_total_metrics
from tests.sample_study import make_tea_log

GROUND_TRUTH = GroundTruth.from_log(make_tea_log(cues=[100, 150, 900]), ["tea"])


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([69, 70, 105], ["unwanted", "met", "unwanted"]),
        ([106, 180], ["excused", "unwanted"]),
        ([181, 905], ["unwanted", "met"]),
    ],
)
def test_need_matches_one_prompt_within_its_window(times, expected):
    scored_log = GROUND_TRUTH.score_prompts(BaselinePrompt(time, "tea") for time in times)
    assert [scored.verdict for scored in scored_log.prompts] == expected


def test_prompt_for_unscored_activity_is_false_only_during_a_scored_one():
    scored_logs = [
        GROUND_TRUTH.score_prompts([BaselinePrompt(90, "tea"), BaselinePrompt(95, "soup")]),
        GROUND_TRUTH.score_prompts([BaselinePrompt(4000, "soup")]),
    ]
    metrics = compute_total_metrics(scored_logs)
    assert (metrics.recall, metrics.precision, metrics.false_prompts_per_hour) == (0.25, 0.5, 0.5)


def test_counts_match_the_reference_scorer(shared_directory, casas_files):
    reference = runpy.run_path(str(shared_directory / "referee.py"))
    files, rng, task_ids = casas_files[:60], np.random.default_rng(0), range(9, 17)
    scored_logs, prompt_times = [], defaultdict(list)
    for file, log in zip(files, read_logs(files).logs, strict=True):
        ground_truth = GroundTruth.from_log(log, list(map(str, task_ids)))
        midnight = log.times[0] // 86400 * 86400
        prompts = [
            BaselinePrompt(
                need.first_cue + rng.uniform(-60, 90), rng.choice([need.activity] * 4 + ["3", "12"])
            )
            for need in ground_truth.needs * 3
        ]
        scored_logs.append(ground_truth.score_prompts(prompts))
        for prompt in prompts:
            prompt_times[file.name, int(prompt.activity)].append(prompt.time - midnight)
    attempts = {file.name: reference["attempts"](file) for file in files}
    expected = reference["score"](prompt_times, attempts, task_ids)
    metrics = compute_total_metrics(scored_logs)
    assert metrics[:3] == (expected["needs"], expected["met"], expected["false"])
    assert expected["met"] > 10
