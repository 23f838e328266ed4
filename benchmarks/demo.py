"""How long `prompting demo` takes, as a user runs it, from outside the checkout."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.table import BenchmarkResult, print_results

TARGET_SECONDS = 30.0


def _time_python_command(*arguments: str) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, *arguments], cwd=directory, text=True)
        return time.perf_counter() - start, output


def run(data: Path | None = None) -> list[BenchmarkResult]:
    """`data` is unused, because the demo's data is bundled."""
    import_seconds, _ = _time_python_command(
        "-c", "import amqtt.broker, imblearn, lightgbm, pandas"
    )
    seconds, output = _time_python_command("-m", "prompting", "demo")
    prompt_count = output.count("PROMPT:")
    return [
        BenchmarkResult(
            "`demo`: train, start a broker and the daemon, play a simulated log",
            f"{seconds:.1f} s, {prompt_count} prompts",
            f"{import_seconds:.1f} s to import its libraries",
            f"at most {TARGET_SECONDS:.0f} s",
            seconds <= TARGET_SECONDS and prompt_count > 0,
        )
    ]


if __name__ == "__main__":
    print_results(run())
