"""Routines and watch rules drawn from ten unlabelled days, on the days that follow.

python -m benchmarks.everyday DATA [VARIANT...]

DATA/casas-homes holds labelled logs of CASAS's single-resident homes (hh102 and so on).
With VARIANT, only the variants whose label contains one of these words are measured.
"""

import sys
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

from benchmarks.everyday_classifier import MealClassifiers
from benchmarks.everyday_lapses import LabelledHome, build_sparse_log
from benchmarks.everyday_pets import PETS
from benchmarks.table import BenchmarkResult, print_results
from prompting.engine.decisions import Alert, Decision, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.events import Log
from prompting.formatting import DAY, HOUR, MINUTE
from prompting.home import Home, parse_home
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.suggest import suggest_settings

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
TIMER = 5 * HOUR
VARIANTS: dict[str, dict[str, Any]] = {
    "all sensors": {},
    "the last ten days as the history": {"start": -10},
    "the history starting a week in": {"start": 6},
    "one motion sensor a room": {"build_log": build_sparse_log},
}
TimedPrompts = list[tuple[float, str]]


def _replay_log(home: Home, log: Log, until: float = 0.0) -> list[Decision]:
    engine = Engine(home)
    log = _truncate_log(log, until) if until else log
    return [*play(engine, log), *engine.advance(max(until, log.times[-1]))]


def _filter_prompts(decisions: Iterable[Decision]) -> TimedPrompts:
    return [
        (decision.time, decision.activity) for decision in decisions if isinstance(decision, Prompt)
    ]


def _get_alert_times(decisions: Iterable[Decision], since: float) -> list[float]:
    return [d.time for d in decisions if isinstance(d, Alert) and not d.repeat and d.time >= since]


def _prompt_by_classifier(classifiers: MealClassifiers, log: Log) -> dict[str, TimedPrompts]:
    scores = list(classifiers.iter_scores(log))
    return {
        str(threshold): [
            (times[s > threshold][0], id) for id, times, s in scores if (s > threshold).any()
        ]
        for threshold in THRESHOLDS
    }


def _prompt_by_clock(home: Home, log: Log) -> TimedPrompts:
    """Return the baseline: a daily reminder for each meal at the end of its window."""
    meals = {
        id: routine.window.end
        for id, routine in home.routines.items()
        if routine.meal and routine.prompt
    }
    midnights = np.arange(log.times[0] // DAY, log.times[-1] // DAY + 1) * DAY
    return [
        (day + at.hour * HOUR + at.minute * MINUTE, id)
        for day in midnights
        for id, at in meals.items()
    ]


def _measure_home(
    dataset: LabelledHome, has_pet: bool = False, compares: bool = False
) -> Counter[str]:
    total = Counter[str]()
    text = render_home_from_logs([dataset.history], "home") + ("\npets: true\n" if has_pet else "")
    start_time = process_time()
    home = parse_home(suggest_settings([dataset.history], text).text)
    total["suggest"] = process_time() - start_time
    classifiers = MealClassifiers(home, dataset.history) if compares else None

    def run_systems(log: Log, decisions: list[Decision]) -> Iterable[tuple[str, TimedPrompts]]:
        prompts = {"rules": _filter_prompts(decisions), "clock": _prompt_by_clock(home, log)}
        return (prompts | (_prompt_by_classifier(classifiers, log) if classifiers else {})).items()

    decisions = _replay_log(home, dataset.ordinary)
    total["days"] = (dataset.end - dataset.split) / DAY
    total["false"] = len(_get_alert_times(decisions, dataset.split))
    for name, prompts in run_systems(dataset.ordinary, decisions):
        for at, meal in prompts:
            is_true_positive = (
                dataset.is_regular_meal(meal) and (meal, at // DAY) not in dataset.eaten
            )
            total[f"unwanted {name}"] += dataset.split <= at <= dataset.end and not is_true_positive
    moves = np.array(
        [e.time for e in dataset.lines if e.time >= dataset.split and "_M" in e.sensor]
    )
    total["false timer"] = int(np.sum(np.diff(moves) > TIMER))
    for at, log in dataset.iter_missed_meals("breakfast", "dinner"):
        total["meals"] += 1
        for name, prompts in run_systems(log, _replay_log(home, log, at + 3 * HOUR)):
            total[f"met {name}"] += any(-2 * HOUR <= time - at <= 3 * HOUR for time, _ in prompts)
    for at, log in dataset.iter_stillness_logs():
        total["stills"] += 1
        total["hours"] += (
            min([at + DAY, *_get_alert_times(_replay_log(home, log, at + DAY), at)]) - at
        ) / HOUR
    for at, log in dataset.iter_night_exits():
        total["nights"] += 1
        total["night alerts"] += bool(
            _get_alert_times(_replay_log(home, log, at + 30 * MINUTE), at - 5 * MINUTE)
        )
    return total


def _measure_scaling(path: Path) -> BenchmarkResult:
    history = LabelledHome(path).history
    text, seconds = render_home_from_logs([history], "home"), []
    for repetitions in (1, 36):
        shifted = [at + n * 10 * DAY for n in range(repetitions) for at in history.times]
        log = replace(
            history,
            times=shifted,
            sensors=history.sensors * repetitions,
            values=history.values * repetitions,
        )
        start_time = process_time()
        suggest_settings([log], text)
        seconds.append(process_time() - start_time)
    short, long = seconds
    return BenchmarkResult(
        "suggest on 360 days, CPU",
        f"{long:.1f} s",
        f"10 days: {short:.1f} s",
        "at most 36 times",
        long <= 36 * short,
    )


def _sum_counts(homes: list[Counter[str]]) -> Counter[str]:
    return sum(homes, Counter[str]())


def _format_variant(label: str, total: Counter[str]) -> BenchmarkResult:
    meals, days = total["meals"], total["days"]
    recall, false_prompt_rate = total["met rules"] / meals, total["unwanted rules"] / days
    result = (
        f"meals ({meals}) {recall:.2f} at {false_prompt_rate:.2f}; "
        f"hours {total['hours'] / total['stills']:.1f} at {total['false'] / days:.2f}; "
        f"night exits {total['night alerts'] / total['nights']:.2f}"
    )
    return BenchmarkResult(f"{label} ({days:.0f} days)", result, "the rows above", "report", True)


def _measure_variants(data: Path, words: Sequence[str] = ("",)) -> Iterator[BenchmarkResult]:
    paths = sorted((data / "casas-homes").glob("*.txt"))
    for label in (*VARIANTS, *PETS):
        if any(word in label for word in words):
            homes = [_measure_home(_load_variant(path, label), label in PETS) for path in paths]
            yield _format_variant(label, _sum_counts(homes))


def _load_variant(path: Path, label: str) -> LabelledHome:
    if label in VARIANTS:
        return LabelledHome(path, **VARIANTS[label])
    dataset = LabelledHome(path, build_log=PETS[label].create_log_builder(path.stem))
    dataset.history = _truncate_log(dataset.history, dataset.split)
    dataset.ordinary = _truncate_log(dataset.ordinary, dataset.end)
    return dataset


def _truncate_log(log: Log, end: float) -> Log:
    count = bisect(log.times, end)
    return Log(log.name, log.times[:count], log.sensors[:count], log.values[:count])


def _generate_rows(data: Path) -> Iterator[BenchmarkResult]:
    paths = sorted((data / "casas-homes").glob("*.txt"))
    homes = [_measure_home(LabelledHome(path), compares=True) for path in paths]
    total = _sum_counts(homes)
    days = total["days"]

    def compute_meal_rates(name: str) -> tuple[float, float]:
        return total[f"met {name}"] / total["meals"], total[f"unwanted {name}"] / days

    def format_meal_rates(name: str) -> str:
        return "{:.2f} at {:.2f}".format(*compute_meal_rates(name))

    recall, false_prompt_rate = compute_meal_rates("rules")
    label = f"missed meals prompted ({total['meals']}), at unwanted prompts a day ({days:.0f} days)"
    yield BenchmarkResult(
        label,
        format_meal_rates("rules"),
        f"every day by the clock: {format_meal_rates('clock')}",
        "0.85 at 0.2",
        recall >= 0.85 and false_prompt_rate <= 0.2,
    )
    for threshold in map(str, THRESHOLDS):
        is_better = (
            compute_meal_rates(threshold)[0] >= recall
            and compute_meal_rates(threshold)[1] <= false_prompt_rate
        )
        yield BenchmarkResult(
            f"the same by wRACOG, threshold {threshold}",
            format_meal_rates(threshold),
            f"rules: {format_meal_rates('rules')}",
            "beat the rules",
            is_better,
        )
    hours, false_alert_rate = total["hours"] / total["stills"], total["false"] / days
    yield BenchmarkResult(
        f"hours from the last movement to an alert ({total['stills']}), at false alerts a day",
        f"{hours:.1f} at {false_alert_rate:.2f}",
        f"a timer: {TIMER / HOUR:.1f} at {total['false timer'] / days:.2f}",
        "3.5 at 0.12",
        hours <= 3.5 and false_alert_rate <= 0.12,
    )
    exit_recall = total["night alerts"] / total["nights"]
    yield BenchmarkResult(
        f"night exits alerted ({total['nights']})",
        f"{exit_recall:.2f}",
        "none",
        "0.95",
        exit_recall >= 0.95,
    )
    yield from _measure_variants(data)
    slowest = max(home["suggest"] for home in homes)
    yield BenchmarkResult(
        "suggest on 10 days, slowest home, CPU", f"{slowest:.1f} s", "none", "5 s", slowest < 5
    )
    yield _measure_scaling(paths[0])


if __name__ == "__main__":
    data, words = Path(sys.argv[1]), sys.argv[2:]
    print_results(_measure_variants(data, words) if words else _generate_rows(data))
