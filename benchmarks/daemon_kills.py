"""A hundred seeded rounds of `kill -9` and broker restarts."""

from pathlib import Path

from benchmarks.daemon_rig import run_mosquitto
from benchmarks.table import BenchmarkResult, print_results
from tests.daemon.crash_testing import run_kill_rounds

ROUNDS = 100


def run(data_directory: Path) -> list[BenchmarkResult]:
    with run_mosquitto() as (broker, directory):
        counts, faults = run_kill_rounds(broker, directory, ROUNDS)
    return [
        BenchmarkResult(
            f"{ROUNDS} rounds: 3 in 4 kill the daemon, 1 in 8 kill Mosquitto, 1 in 8 stop it",
            ", ".join(f"{count} {fault}" for fault, count in faults.items())
            or "nothing lost, doubled or late; the journal is sound",
            "of " + ", ".join(f"{count:,} {label}" for label, count in counts.items()),
            "nothing lost, doubled or late",
            not faults,
        )
    ]


if __name__ == "__main__":
    print_results(run(Path()))
