"""Measure every figure of docs/figures.md, beside its baseline in the same run.

python -m benchmarks DATA [NAME...]

DATA holds the CASAS sets, each in a directory: casas-assessment/data, casas-adlnormal,
casas-adlerror, casas-free-living and casas-homes. With no NAME, all benchmarks run.
Leave the machine otherwise idle.
"""

import subprocess
import sys

BENCHMARK_NAMES = (
    *(
        "accuracy",
        "balancing",
        "engine",
        "teach",
        "teach_unmarked",
        "everyday",
        "visits",
        "trends",
        "initiation",
        "confirmed_days",
        "transfer",
        "settings",
    ),
    *("reading", "training", "replay", "pages", "demo"),
    *("contacts", "notifications", "daemon", "daemon_scale", "daemon_kills"),
)

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(BENCHMARK_NAMES):
        sys.exit(f"{__doc__}\nNames: {', '.join(BENCHMARK_NAMES)}")
    failed = False
    for name in sys.argv[2:] or BENCHMARK_NAMES:
        print(f"\n{name}\n", flush=True)
        # One process per benchmark, so that none inherits another's memory or warm imports.
        failed |= bool(subprocess.call([sys.executable, "-m", f"benchmarks.{name}", sys.argv[1]]))
    sys.exit(failed)
