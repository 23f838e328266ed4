"""The cost of `prompting train` and `evaluate`, of one decision, and of starting the command.

python -m benchmarks.training DATA [--against CHECKOUT] [--tenfold]

`--against` times another checkout's `train` as the baseline. `--tenfold` also trains on ten copies.
"""

import argparse
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from sklearn.ensemble import RandomForestClassifier

from benchmarks.replay import CASAS_HOME_PATH, measure_command
from benchmarks.table import BenchmarkResult, print_results
from prompting.classifier.model_file import load_model
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.evaluation.annotated_steps import AnnotatedSteps
from prompting.features.sensor_traces import TICK
from prompting.home import load_home
from prompting.logs import read_logs
from prompting.training.dataset import Dataset
from prompting.training.folds import split_log

PREVIOUS_RELEASE_SECONDS = 75.0
"""The duration of `train` in the previous release, on the machine of docs/figures.md."""
REPOSITORY_ROOT = Path(__file__).parents[1]


def measure_training(
    log_directory: Path, model_path: Path, checkout: Path = REPOSITORY_ROOT
) -> tuple[float, float]:
    """Return the seconds and peak GB of `train` and its workers, with shared pages counted once."""
    arguments = ["train", log_directory, "--home", CASAS_HOME_PATH, "-o", model_path]
    command = [sys.executable, "-m", "prompting", *arguments]
    start, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout)
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_full_info().pss for member in processes))
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit(f"`prompting train` exited with status {process.returncode}")
    return time.perf_counter() - start, peak_bytes / 1e9


def measure_decision(log_directory: Path, model_path: Path) -> BenchmarkResult:
    """Time one tick in mid-task: recognition, step tracking, features, trees and policy."""
    home, logs = load_home(CASAS_HOME_PATH), read_logs(sorted(log_directory.iterdir())[:60]).logs
    engine, tick_durations = Engine(home, load_model(model_path)), []
    for log in logs[:10]:
        for attempt in log.attempts():
            if attempt.activity != "14":
                continue
            list(play(engine, split_log(log, [(attempt.first_row + attempt.last_row) // 2])[0]))
            while engine.detector.features and engine.detector.is_confident:
                start = time.perf_counter()
                engine.advance(engine.now + TICK)
                tick_durations.append(time.perf_counter() - start)
    table = AnnotatedSteps(Dataset.from_logs(logs, home)).table
    features = table.loc[:, "activity":].to_numpy()
    forest = RandomForestClassifier(100, random_state=0).fit(features, table["prompt"])
    forest_durations = timeit.repeat(
        lambda: forest.predict_proba(features[:1]), number=1, repeat=50
    )
    tick_seconds, forest_seconds = np.median(tick_durations), np.median(forest_durations)
    return BenchmarkResult(
        "a decision for one home",
        f"{tick_seconds * 1e6:.0f} µs, {forest_seconds / tick_seconds:.0f}x faster",
        f"one row through a 100-tree forest {forest_seconds * 1e6:,.0f} µs",
        "at least 20x",
        forest_seconds / tick_seconds >= 20,
    )


def measure_startup() -> BenchmarkResult:
    python_seconds = min(
        timeit.repeat(lambda: subprocess.run([sys.executable, "-c", ""]), number=1)
    )
    seconds = min(measure_command("--help") for _ in range(5))
    baseline = f"bare Python {python_seconds:.2f} s"
    return BenchmarkResult("`--help`", f"{seconds:.2f} s", baseline, "under 0.3 s", seconds < 0.3)


def measure_scaling(
    log_directory: Path, temporary_directory: Path, seconds: float, gigabytes: float
) -> BenchmarkResult:
    """Train on ten copies of the logs, and compare with the `seconds` and `gigabytes` of one."""
    copies_directory = temporary_directory / "tenfold"
    copies_directory.mkdir()
    for copy_index in range(10):
        for path in log_directory.iterdir():
            path.copy(copies_directory / f"{copy_index}-{path.name}")
    model_path = temporary_directory / "model"
    tenfold_seconds, tenfold_gigabytes = measure_training(copies_directory, model_path)
    time_ratio, memory_ratio = tenfold_seconds / seconds, tenfold_gigabytes / gigabytes
    return BenchmarkResult(
        "`train`, ten copies of them",
        f"{time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory",
        "one copy",
        "linear",
        max(time_ratio, memory_ratio) <= 11,
    )


def run_benchmark(
    data_directory: Path, checkout: Path | None, tenfold: bool
) -> Iterator[BenchmarkResult]:
    log_directory = data_directory.resolve() / "casas-assessment" / "data"
    with TemporaryDirectory() as temporary_directory:
        model_path = Path(temporary_directory, "model")
        if checkout:
            baseline_seconds, baseline_gigabytes = measure_training(
                log_directory, model_path, checkout
            )
            baseline = f"{baseline_seconds:.0f} s, {baseline_gigabytes:.2f} GB"
        else:
            baseline_seconds = PREVIOUS_RELEASE_SECONDS
            baseline = f"{baseline_seconds:.0f} s, in an earlier run"
        seconds, gigabytes = measure_training(log_directory, model_path)
        training_cost = f"{seconds:.0f} s, {gigabytes:.2f} GB"
        is_met = seconds <= baseline_seconds / 2 and gigabytes < 1
        yield BenchmarkResult(
            "`train`, 246 logs", training_cost, baseline, "half the time, under 1 GB", is_met
        )
        evaluate_seconds = measure_command("evaluate", log_directory, "--home", CASAS_HOME_PATH)
        yield BenchmarkResult(
            "`evaluate`, 246 logs",
            f"{evaluate_seconds:.0f} s",
            f"`train` {training_cost}",
            "180 s",
            evaluate_seconds < 180,
        )
        yield measure_decision(log_directory, model_path)
        yield measure_startup()
        if tenfold:
            yield measure_scaling(log_directory, Path(temporary_directory), seconds, gigabytes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--tenfold", action="store_true")
    options = parser.parse_args()
    print_results(run_benchmark(options.data, options.against, options.tenfold))
