"""`prompting replay` on the assessment logs, against pandas only splitting them into columns.

python -m benchmarks.replay DATA [MODEL]

With no MODEL, one is trained first.
"""

import atexit
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from distributed import LocalCluster

from benchmarks.reading import measure_in_subprocess, read_with_pandas
from benchmarks.table import BenchmarkResult, print_results

CASAS_HOME_PATH = Path(__file__).parents[1] / "configs" / "casas-assessment.yaml"
MAX_PANDAS_RATIO = 40


def measure_command(*arguments: object) -> float:
    """Run `prompting` with `arguments` in a new process, and return the elapsed seconds."""
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "prompting", *map(str, arguments)], capture_output=True, text=True
    )
    if result.returncode:
        raise SystemExit(result.stderr)
    return time.perf_counter() - start


@cache
def build_replay_arguments(data_directory: Path, model: Path | None) -> tuple[object, ...]:
    """Return the arguments that replay the assessment logs. With no `model`, train one."""
    logs = data_directory / "casas-assessment" / "data"
    if model is None:
        model = Path(tempfile.mkdtemp(), "casas.model")
        atexit.register(shutil.rmtree, model.parent)
        measure_command("train", logs, "--home", CASAS_HOME_PATH, "-o", model)
    return ("replay", logs, "--home", CASAS_HOME_PATH, "--model", model)


def run_benchmark(data_directory: Path, model: Path | None = None) -> list[BenchmarkResult]:
    arguments = build_replay_arguments(data_directory, model)
    files = sorted((data_directory / "casas-assessment" / "data").glob("*.txt"))
    pandas_seconds, _ = measure_in_subprocess(read_with_pandas, files)
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_paths = [Path(temporary_directory, f"{name}.csv") for name in ("all", "one", "dask")]
        seconds = measure_command(*arguments, "--prompts", output_paths[0])
        sequential_seconds = measure_command(*arguments, "--prompts", output_paths[1], "--jobs", 1)
        with LocalCluster(
            threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster:
            dask_seconds = measure_command(
                *arguments, "--prompts", output_paths[2], "--dask", cluster.scheduler_address
            )
        texts = [path.read_text(encoding="utf-8") for path in output_paths]
    prompt_count = texts[0].count("\n") - 1
    is_identical = len(set(texts)) == 1 and prompt_count > 0
    comparison = "the same" if is_identical else "not the same"
    return [
        BenchmarkResult(
            f"`replay`, sensors alone, {len(files)} logs, the whole command",
            f"{seconds:.1f} s, {seconds / pandas_seconds:.1f}x",
            f"pandas.read_csv {pandas_seconds:.2f} s",
            f"at most {MAX_PANDAS_RATIO}x",
            seconds <= MAX_PANDAS_RATIO * pandas_seconds,
        ),
        BenchmarkResult(
            "the same on a local Dask cluster",
            f"{dask_seconds:.1f} s, {comparison} {prompt_count:,} prompts",
            f"one process {sequential_seconds:.1f} s",
            "the same prompts",
            is_identical,
        ),
    ]


if __name__ == "__main__":
    print_results(run_benchmark(*map(Path, sys.argv[1:3])))
