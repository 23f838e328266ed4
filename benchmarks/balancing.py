"""The effect of wRACOG on the live prompt classifier when a study has few needs.

python -m benchmarks.balancing DATA

Each draw samples people until they have the requested number of needs, and is scored on the other
people. All draws share the trackers, which do not depend on cues.
"""

import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config
from sklearn.metrics import average_precision_score

from benchmarks.replay import CASAS_HOME_PATH
from benchmarks.table import BenchmarkResult, print_results
from prompting.home import load_home
from prompting.logs import read_logs
from prompting.training.balancing import BALANCERS, fit_balanced_booster
from prompting.training.classifier_rows import build_dataset_rows
from prompting.training.dataset import Dataset
from prompting.training.prompt_classifier import (
    IMMINENT_SECONDS,
    assign_imminent_labels,
    undersample_negatives,
)
from prompting.training.tracker import fit_trackers

DRAWS_BY_NEED_COUNT = {20: 20, 40: 40, 60: 20}
NEGATIVE_SAMPLING_RATE = 0.2
"""The fraction of negative test rows that are scored. Their weight compensates for the rest."""


def score_draw(rows, log_people, needs_by_person, need_count, seed):
    """Return each balancer's average precision for one random training set."""
    rng = np.random.default_rng([need_count, seed])
    order = rng.permutation(len(needs_by_person))
    person_count = needs_by_person[order].cumsum().searchsorted(need_count) + 1
    is_training = np.isin(log_people[rows.log_indices], order[:person_count])
    is_positive = rows.seconds_to_cue <= IMMINENT_SECONDS
    is_sampled = is_positive | (rng.random(len(is_training)) < NEGATIVE_SAMPLING_RATE)
    test_rows = assign_imminent_labels(rows.select_rows(np.flatnonzero(~is_training & is_sampled)))
    training_rows = assign_imminent_labels(undersample_negatives(rows, is_training))
    weights = np.where(test_rows.labels, 1, 1 / NEGATIVE_SAMPLING_RATE)
    results = []
    for balancer in BALANCERS:
        booster = fit_balanced_booster(training_rows, balancer, {})
        scores = booster.predict(test_rows.features, num_threads=1)
        results.append(average_precision_score(test_rows.labels, scores, sample_weight=weights))
    return results


def compare_balancers(dataset, rows):
    log_people = np.array(dataset.people)
    needs_by_log = [len(ground_truth.needs) for ground_truth in dataset.ground_truths]
    needs_by_person = np.bincount(log_people, needs_by_log)
    for need_count, draw_count in DRAWS_BY_NEED_COUNT.items():
        results = Parallel(prefer="threads")(
            delayed(score_draw)(rows, log_people, needs_by_person, need_count, seed)
            for seed in range(draw_count)
        )
        precisions = dict(zip(BALANCERS, np.transpose(results), strict=True))
        wracog_precisions = precisions.pop("wracog")
        gains = wracog_precisions - max(precisions.values(), key=np.mean)
        standard_error = gains.std(ddof=1) / draw_count**0.5
        yield BenchmarkResult(
            f"average precision with {need_count} needs, {draw_count} draws",
            f"wRACOG {wracog_precisions.mean():.4f}; {gains.mean():+.4f} over the best other "
            f"(standard error {standard_error:.4f}), ahead in {(gains > 0).sum()}",
            "; ".join(f"{name} {values.mean():.4f}" for name, values in precisions.items()),
            "above the best other",
            gains.mean() > 0,
        )


def run_benchmark(data_directory: Path) -> list[BenchmarkResult]:
    home = load_home(CASAS_HOME_PATH)
    dataset = Dataset.from_logs(read_logs(data_directory / "casas-assessment" / "data", home), home)
    with parallel_config(n_jobs=-1):
        _, held_out_trackers = fit_trackers(dataset)
        rows, _ = build_dataset_rows(dataset, held_out_trackers, use_activity_marks=True)
        return list(compare_balancers(dataset, rows))


if __name__ == "__main__":
    print_results(run_benchmark(Path(sys.argv[1])))
