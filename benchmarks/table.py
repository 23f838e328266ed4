"""A benchmark's measurements, baselines and targets, printed as a Markdown table."""

from collections.abc import Iterable
from typing import NamedTuple


class BenchmarkResult(NamedTuple):
    description: str
    measured: str
    baseline: str
    target: str
    is_target_met: bool


def print_results(rows: Iterable[BenchmarkResult]) -> None:
    print("| what | measured | baseline, same run | target | met |\n|---|---|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row[:4])} | {'yes' if row.is_target_met else 'no'} |", flush=True)
