"""Benchmark the log parser against pandas, which only splits the logs into columns.

python -m benchmarks.reading DATA
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.table import BenchmarkResult, print_results
from prompting.logs import read_logs, write_log
from prompting.logs.csv_export import format_events_csv

REPEAT_COUNT = 3


def read_with_parser(files: list[Path], separator: str) -> object:
    return read_logs(files)


def read_with_pandas(files: list[Path], separator: str) -> object:
    return [pd.read_csv(file, sep=separator, names=range(8), dtype=str) for file in files]


def parse_times_with_pandas(files: list[Path], separator: str) -> object:
    tables = read_with_pandas(files, separator)
    return tables, [pd.to_timedelta(table[0], errors="coerce") for table in tables]


def export_with_parser(files: list[Path], separator: str) -> object:
    return [
        "".join(format_events_csv(log, include_log_name=False)) for log in read_logs(files).logs
    ]


def export_with_pandas(files: list[Path], separator: str) -> object:
    return [table.to_csv() for table in read_with_pandas(files, separator)]


def _measure_job(job: Callable, files: list[Path], separator: str) -> tuple[float, float]:
    peak, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    job(files, separator)
    seconds = time.process_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024


def measure_in_subprocess(
    job: Callable, files: list[Path], separator: str = " "
) -> tuple[float, float]:
    """Return the CPU seconds and added megabytes of the fastest run, each in a new process."""
    # A fork server is small; a child of this process would inherit its peak memory.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        return min(
            pool.submit(_measure_job, job, files, separator).result() for _ in range(REPEAT_COUNT)
        )


def compare_with_pandas(
    description: str,
    files: list[Path],
    separator: str = " ",
    jobs=(read_with_parser, read_with_pandas),
) -> BenchmarkResult:
    seconds, pandas_seconds = (measure_in_subprocess(job, files, separator)[0] for job in jobs)
    measured = f"{seconds:.2f} s, {seconds / pandas_seconds:.2f}x"
    return BenchmarkResult(
        description,
        measured,
        f"pandas {pandas_seconds:.2f} s",
        "at most 3x",
        seconds <= 3 * pandas_seconds,
    )


def measure_scaling(description: str, small: list[Path], large: list[Path]) -> BenchmarkResult:
    (seconds, megabytes), (large_seconds, large_megabytes) = (
        measure_in_subprocess(read_with_parser, small),
        measure_in_subprocess(read_with_parser, large),
    )
    ratios = large_seconds / seconds, large_megabytes / megabytes
    return BenchmarkResult(
        description,
        f"{large_seconds:.1f} s ({ratios[0]:.1f}x), {large_megabytes:.0f} MB ({ratios[1]:.1f}x)",
        f"{seconds:.2f} s, {megabytes:.0f} MB",
        "linear: at most 12x",
        max(ratios) <= 12,
    )


def run_benchmarks(data_directory: Path) -> list[BenchmarkResult]:
    files = sorted((data_directory / "casas-assessment" / "data").glob("*.txt"))
    free_living = data_directory / "casas-free-living" / "data"
    with tempfile.TemporaryDirectory() as temporary_directory:
        copies, table = [], Path(temporary_directory, "table.csv")
        for number, file in enumerate(files * 10):
            copies.append(Path(temporary_directory, f"{number}.txt"))
            copies[-1].write_bytes(file.read_bytes())
        with table.open("w") as file:
            write_log(read_logs([free_living]).logs[0], file)
        table.write_text(table.read_text().replace(",", "+").replace(" ", ","))
        return [
            compare_with_pandas(f"read the {len(files)} assessment logs", files),
            compare_with_pandas(
                "the same; pandas parses times too",
                files,
                jobs=(read_with_parser, parse_times_with_pandas),
            ),
            measure_scaling("read ten times as many", files, copies),
            compare_with_pandas("read a month of labelled events", [free_living]),
            compare_with_pandas("read that month as a Table 1 CSV", [table], ","),
            compare_with_pandas(
                "list the assessment logs as CSV",
                files,
                jobs=(export_with_parser, export_with_pandas),
            ),
        ]


if __name__ == "__main__":
    print_results(run_benchmarks(Path(sys.argv[1])))
