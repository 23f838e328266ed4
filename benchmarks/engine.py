"""The engine without a model: recall of scripted errors, time per event and `check` latency."""

import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.page_journal import write_home
from benchmarks.table import BenchmarkResult, print_results
from prompting.engine.engine import Engine
from prompting.home import Home, load_home
from prompting.logs import read_logs
from tests.engine.casas_adl import count_prompted_files

CONFIGS = Path(__file__).parents[1] / "configs"


def _score_scripted_errors(data_directory: Path) -> list[BenchmarkResult]:
    errors = count_prompted_files(data_directory / "casas-adlerror")
    normal = count_prompted_files(data_directory / "casas-adlnormal")
    rows = []
    for tasks in ("345", "1", "2", "3", "4", "5"):
        detected_count, error_count, false_prompt_count, normal_count = (
            sum(counts[task] for task in tasks)
            for counts in (errors.detected, errors.total, normal.prompted, normal.total)
        )
        has_target = len(tasks) > 1
        rows.append(
            BenchmarkResult(
                f"written activities, ADL task {', '.join(tasks)} (rules written from these files)",
                f"missed step prompted in {detected_count} of {error_count} error files",
                f"any prompt in {false_prompt_count} of {normal_count} normal files",
                "at least 54, at most 6" if has_target else "report",
                not has_target or (detected_count >= 54 and false_prompt_count <= 6),
            )
        )
    return rows


def _measure_min_duration(function: Callable[[], object], clock: Callable[[], float]) -> float:
    durations = []
    for _ in range(5):
        start = clock()
        function()
        durations.append(clock() - start)
    return min(durations)


def _measure_event_cost(
    label: str, home: Home, events: list[tuple[float, str, str]]
) -> BenchmarkResult:
    def send_events(handle_event: Callable[[float, str, str], object]) -> None:
        for timestamp, sensor, value in events:
            handle_event(timestamp, sensor, value)

    latest_readings: dict[str, tuple[float, str]] = {}
    duration = _measure_min_duration(lambda: send_events(Engine(home).sense), time.process_time)
    baseline_duration = _measure_min_duration(
        lambda: send_events(lambda t, s, v: latest_readings.__setitem__(s, (t, v))),
        time.process_time,
    )
    cost, baseline_cost = (seconds / len(events) * 1e6 for seconds in (duration, baseline_duration))
    return BenchmarkResult(
        label,
        f"{cost:.2f} µs",
        f"{baseline_cost:.2f} µs to store it in a dict",
        "2 µs",
        cost <= 2,
    )


def _measure_everyday_cost(path: Path) -> BenchmarkResult:
    with TemporaryDirectory() as directory:
        write_home(path, home_path := Path(directory, "home.yaml"), {})
        home = load_home(home_path)
    (log,) = read_logs(path, home)
    events = list(zip(log.times, log.sensors, log.values, strict=True))
    return _measure_event_cost("engine, an event of a real home with suggested rules", home, events)


def _measure_check_latency() -> BenchmarkResult:
    def measure_wall_time(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        function = partial(subprocess.run, command, check=True, capture_output=True)
        return _measure_min_duration(function, time.perf_counter)

    duration = measure_wall_time("-m", "prompting", "check", str(CONFIGS / "casas-assessment.yaml"))
    baseline_duration = measure_wall_time(
        "-c", "import click, yaml; from pydantic import BaseModel"
    )
    baseline = f"{baseline_duration:.2f} s to import its libraries"
    return BenchmarkResult(
        "`prompting check`", f"{duration:.2f} s", baseline, "0.5 s", duration < 0.5
    )


def run(data_directory: Path) -> list[BenchmarkResult]:
    logs = read_logs(sorted((data_directory / "casas-assessment/data").iterdir())[:20]).logs
    lines = [line for log in logs for line in zip(log.sensors, log.values, strict=True)]
    real_events = [(1.8e9 + row, sensor, value) for row, (sensor, value) in enumerate(lines)]
    tea_home, rng = load_home(CONFIGS / "tea.yaml"), random.Random(0)
    sensors, weights = list(tea_home.sensors), [1, 1, 1, 1, 1, 1, 200]
    simulated_events = [
        (1.8e9 + row, rng.choices(sensors, weights)[0], rng.choice(["on", "off"]))
        for row in range(100_000)
    ]
    study_home = load_home(CONFIGS / "casas-assessment.yaml")
    return [
        *_score_scripted_errors(data_directory),
        _measure_event_cost("engine, an event of the real logs, no model", study_home, real_events),
        _measure_event_cost(
            "engine, a simulated event in the tea home's kitchen", tea_home, simulated_events
        ),
        _measure_everyday_cost(data_directory / "casas-homes" / "hh112.txt"),
        _measure_check_latency(),
    ]


if __name__ == "__main__":
    print_results(run(Path(sys.argv[1])))
