"""The probability of unscheduled company, against real homes' `Entertain_Guests` labels.

python -m benchmarks.company DATA

It is sampled at the first event of each five minutes. Each home that has guests is scored with the
`CONCURRENCY_ODDS_RATIO` whose Brier score is best on the others. A ratio of 1 uses only the door.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from benchmarks.everyday_lapses import LabelledHome, build_sparse_log, build_unlabelled_log
from benchmarks.table import BenchmarkResult, print_results
from prompting.engine import company
from prompting.engine.engine import Engine
from prompting.events import Log
from prompting.formatting import MINUTE
from prompting.home import Home, parse_home
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.suggest.history import History
from prompting.onboarding.suggest.presence import find_outer_doors

ODDS_RATIOS = (1.0, 1.5, 2.0, 3.0)
SAMPLE_INTERVAL = 5 * MINUTE

type Samples = NDArray[np.float64]
"""A row of labels, and a row of probabilities."""


def _sample_probabilities(home: Home, log: Log, guest_intervals: set[float]) -> Samples:
    engine, samples = Engine(home), {}
    for time, sensor, value in zip(log.times, log.sensors, log.values, strict=True):
        engine.sense(time, sensor, value)
        if (interval := time // SAMPLE_INTERVAL) not in samples:
            probability = engine.presence.state.company.get_probability(time)
            samples[interval] = (interval in guest_intervals, probability)
    return np.array([*samples.values()]).T


def _measure_home(log: Log, guest_intervals: set[float]) -> dict[float, Samples]:
    home = parse_home(render_home_from_logs([log], "home"))
    if doors := find_outer_doors(History(log, home)):
        home.presence = home.presence.model_copy(update={"outer_doors": doors.value})
    samples = {}
    for ratio in ODDS_RATIOS:
        with patch.object(company, "CONCURRENCY_ODDS_RATIO", ratio):
            samples[ratio] = _sample_probabilities(home, log, guest_intervals)
    return samples


def _compute_brier_score(homes: list[dict[float, Samples]], ratio: float) -> float:
    labels, probabilities = np.hstack([home[ratio] for home in homes])
    return float(np.mean((labels - probabilities) ** 2))


def _select_ratio(homes: list[dict[float, Samples]]) -> float:
    return min(ODDS_RATIOS, key=lambda ratio: _compute_brier_score(homes, ratio))


def _generate_rows(data: Path) -> Iterator[BenchmarkResult]:
    datasets = [
        (dataset, intervals)
        for dataset in map(LabelledHome, sorted((data / "casas-homes").glob("*.txt")))
        if (intervals := {e.time // SAMPLE_INTERVAL for e in dataset.lines if "Guest" in e.label})
    ]
    for label, build_log in (
        ("all sensors", build_unlabelled_log),
        ("one motion sensor a room", build_sparse_log),
    ):
        homes = [_measure_home(build_log(dataset.lines), guests) for dataset, guests in datasets]
        ratios = [_select_ratio(homes[:n] + homes[n + 1 :]) for n in range(len(homes))]
        labels, probabilities = np.hstack([h[r] for h, r in zip(homes, ratios, strict=True)])
        is_likely = probabilities > 0.5
        yield BenchmarkResult(
            f"{label}: company in {labels.sum():.0f} of {labels.size} samples, ratios {ratios}",
            f"AUC {roc_auc_score(labels, probabilities):.2f}; above 0.5, precision "
            f"{labels[is_likely].mean():.2f} at recall {is_likely[labels > 0].mean():.2f}",
            f"the door alone: AUC {roc_auc_score(*np.hstack([h[1.0] for h in homes])):.2f}",
            "report",
            True,
        )


if __name__ == "__main__":
    print_results(_generate_rows(Path(sys.argv[1])))
