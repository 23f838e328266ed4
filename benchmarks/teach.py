"""Activities taught from five normal attempts, on the other normal ones and the scripted errors.

python -m benchmarks.teach DATA [DRAWS [SEED]]
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from time import process_time

from benchmarks.table import BenchmarkResult, print_results
from prompting.home.yaml_editor import edit_home
from prompting.logs import read_logs
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.teach import teach_activity
from tests.onboarding.teach_scoring import (
    MISSED,
    RatesByTask,
    build_baseline_home,
    build_taught_home,
    compute_mean_rate,
    measure_teaching,
    read_attempts,
    read_sensors_only_home,
)


def _format_rates(rates: RatesByTask, tasks: str) -> str:
    labels = {"hit": "missed step", "false": "normal", "elsewhere": "during other tasks"}
    return ", ".join(
        f"{labels[metric]} {compute_mean_rate(rates, tasks, metric):.1%}"
        for metric in rates[tasks[0]]
    )


def _generate_rows(data: Path, draws: int = 20, seed: int = 0) -> Iterator[BenchmarkResult]:
    normal, errors = (read_attempts(data / f"casas-adl{kind}") for kind in ("normal", "error"))
    all_logs = [log for logs in normal.values() for log in logs]
    drafted = edit_home(
        render_home_from_logs(all_logs, "adl"), {("activities",): None, ("study",): True}
    )
    for label, text, use_marks, groups in [
        ("named sensors, told", read_sensors_only_home(), True, ["345", *MISSED]),
        ("named sensors, not told", read_sensors_only_home(), False, ["345", *MISSED]),
        ("home from init, unedited, told", drafted, True, ["345", *MISSED]),
    ]:
        taught_rates, baseline_rates = (
            measure_teaching(normal, errors, text, teacher, use_marks, draws, seed)
            for teacher in (build_taught_home, build_baseline_home)
        )
        for tasks in groups:
            has_target = use_marks and tasks == "345"
            meets_target = (
                compute_mean_rate(taught_rates, tasks, "hit") >= 0.85
                and compute_mean_rate(taught_rates, tasks, "false") <= 0.08
            )
            yield BenchmarkResult(
                f"attempts prompted, task {', '.join(tasks)}; {label}",
                _format_rates(taught_rates, tasks),
                _format_rates(baseline_rates, tasks),
                "at least 85%, at most 8%" if has_target else "report",
                meets_target or not has_target,
            )
    start = process_time()
    (whole,) = read_logs([data / "casas-adlnormal/data"]).logs
    read = process_time()
    teach_activity([whole], read_sensors_only_home(), "Cook")
    seconds = process_time() - read
    yield BenchmarkResult(
        "teach from 24 attempts",
        f"{seconds:.2f} s",
        f"reading {read - start:.2f} s",
        "report",
        True,
    )


if __name__ == "__main__":
    print_results(_generate_rows(Path(sys.argv[1]), *map(int, sys.argv[2:])))
