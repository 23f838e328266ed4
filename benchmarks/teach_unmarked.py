"""All five CASAS ADL tasks, taught by the same five people and replayed with no marks.

python -m benchmarks.teach_unmarked DATA [DRAWS [SEED [PEOPLE]]]

PEOPLE is `all`, `development` (every second person, on whom the settings were chosen) or `test`.
"""

import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.table import BenchmarkResult, print_results
from prompting.events import Log
from prompting.formatting import DAY, HOUR
from prompting.logs import read_logs
from tests.onboarding.teach_scoring import (
    DEMONSTRATION_COUNT,
    MISSED,
    Attempts,
    read_attempts,
    read_sensors_only_home,
)
from tests.onboarding.unmarked_scoring import (
    compute_task_mean,
    join_logs,
    list_prompts,
    measure_unmarked,
    teach_all_tasks,
)

ORDINARY_DAY_COUNT = 14
ASSESSMENT_SENSORS = {"A001": "AD1-A", "A002": "AD1-B", "A003": "AD1-C", "D007": "D01"}
"""The assessment study used the same apartment. Its item sensors were on other objects."""


def read_ordinary_days(directory: Path, count: int) -> list[Log]:
    """Return the first `count` assessment logs with water readings, with the ADL sensor ids."""
    days: list[Log] = []
    for path in sorted(directory.glob("*.txt")):
        (log,) = read_logs([path]).logs
        rows = [
            (time, ASSESSMENT_SENSORS.get(sensor, sensor.replace("M0", "M", 1)), value)
            for time, sensor, value in zip(log.times, log.sensors, log.values, strict=True)
            if sensor in ASSESSMENT_SENSORS or re.fullmatch(r"M0(0\d|1\d|2[0-6])", sensor)
        ]
        if sum(sensor == "AD1-B" for _, sensor, _ in rows) >= 20:
            times, sensors, values = zip(*rows, strict=True)
            days.append(Log(log.name, list(times), list(sensors), list(values)))
        if len(days) == count:
            break
    return days


def _measure_ordinary_life(
    normal: Attempts, days: list[Log], text: str, draws: int, seed: int
) -> Iterator[BenchmarkResult]:
    training_days, test_days = days[:ORDINARY_DAY_COUNT], days[ORDINARY_DAY_COUNT:]
    fortnight = join_logs(test_days, [index * DAY for index in range(len(test_days))])
    hours = mean(day.times[-1] - day.times[0] for day in test_days) / HOUR
    cases = [
        ("each as the first day", [], test_days),
        ("as consecutive days", [], [fortnight]),
        ("each as the first day, after teaching with others", training_days, test_days),
    ]
    for label, extra, logs in cases:
        counts = []
        for draw in range(draws):
            people = range(len(normal["1"]))
            teachers = random.Random(f"{seed} {draw}").sample(people, DEMONSTRATION_COUNT)
            home = teach_all_tasks(normal, teachers, text, extra)
            counts.append(sum(len(list_prompts(home, log)) for log in logs) / len(test_days))
        name = f"prompts in {hours:.1f} hours of other activities, {label}"
        yield BenchmarkResult(name, f"{mean(counts):.2f}", "", "report", True)


def _generate_rows(data: Path, draws: int, seed: int, split: str) -> Iterator[BenchmarkResult]:
    normal, errors = (read_attempts(data / f"casas-adl{kind}") for kind in ("normal", "error"))
    text = read_sensors_only_home()
    rates = measure_unmarked(normal, errors, text, draws, seed, split)
    for condition in ("stillness", "call", "session"):
        caught, false = (compute_task_mean(rates, condition, m) for m in ("caught", "false"))
        has_target = condition == "stillness"
        yield BenchmarkResult(
            f"tasks 3 to 5, {condition}",
            f"missed step {caught:.1%}, normal {false:.1%}",
            "",
            "at least 50%, at most 6%" if has_target else "report",
            not has_target or (caught >= 0.5 and false <= 0.06),
        )
        for task in MISSED:
            keys = {
                "missed step": f"{condition} caught {task}",
                "normal": f"{condition} false {task}",
            }
            if parts := [f"{name} {rates[key]:.1%}" for name, key in keys.items() if key in rates]:
                yield BenchmarkResult(f"  task {task}", ", ".join(parts), "", "report", True)
    days = read_ordinary_days(data / "casas-assessment/data", 2 * ORDINARY_DAY_COUNT)
    yield from _measure_ordinary_life(normal, days, text, max(1, draws // 6), seed)


if __name__ == "__main__":
    directory, draws, seed, split = [*sys.argv[1:], *["20", "0", "all"][len(sys.argv) - 2 :]]
    print_results(_generate_rows(Path(directory), int(draws), int(seed), split))
