"""Learned starts, trained on ten annotated days, on the days that follow.

python -m benchmarks.initiation DATA

DATA/casas-homes holds labelled logs of CASAS's single-resident homes (hh102 and so on).
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from statistics import median
from time import process_time
from typing import NamedTuple

from benchmarks.everyday_lapses import AnomalyLog, LabelledHome
from benchmarks.table import BenchmarkResult, print_results
from prompting.classifier.model import Model
from prompting.engine.decisions import Decision, Outcome, Prompt
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.events import ActivityMark, Log
from prompting.formatting import DAY, HOUR
from prompting.home import Home, parse_home
from prompting.home.yaml_editor import edit_home
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.onboarding.suggest import suggest_settings
from prompting.training.defaults import DEFAULT_BALANCER
from prompting.training.train import train

MEALS = ("Breakfast", "Dinner")
MIN_RECALL, MAX_UNWANTED_PER_DAY, MAX_TRAINING_SECONDS = 0.88, 0.10, 10.0
OUTCOME_DELAY = 7 * HOUR
"""A removed meal's log runs on for this long, so that its outcome is decided."""


class Variant(NamedTuple):
    """A balancer, the first day of the history, and whether `suggest` adds `presence`."""

    balancer: str = DEFAULT_BALANCER
    first_day: int = 0
    has_presence: bool = False


VARIANTS = {
    "wRACOG": Variant(),
    "wRACOG, with the presence section that `suggest` writes": Variant(has_presence=True),
    "wRACOG, with the last ten days as the history": Variant(first_day=-10),
    "no resampling": Variant("none"),
    "class weights": Variant("class_weight"),
    "SMOTE": Variant("smote"),
}


def annotate_history(source: LabelledHome) -> Log:
    """Return the history with a mark for each run of labels. A meal's labels are merged."""
    labels = [
        next((meal for meal in MEALS if meal in line.label), line.label)
        for line in source.lines[: len(source.history.times)]
    ]
    marks, times = [], source.history.times
    for label, run in groupby(range(len(labels)), labels.__getitem__):
        rows = list(run)
        if label != "Other_Activity":
            marks.append(ActivityMark(rows[0], times[rows[0]], label, True))
            marks.append(ActivityMark(rows[-1], times[rows[-1]], label, False))
    return replace(source.history, marks=marks)


def replay_log(home: Home, model: Model | None, log: Log, until: float) -> list[Decision]:
    """Replay `log`, and then the clock up to `until`."""
    engine = Engine(home, model)
    return [*play(engine, log), *engine.advance(until)]


def list_detections(decisions: Iterable[Decision]) -> list[Prompt | Outcome]:
    """Return the prompts, and the outcomes that report a miss for which there was no prompt."""
    return [
        decision
        for decision in decisions
        if isinstance(decision, Prompt)
        or (isinstance(decision, Outcome) and decision.result == "missed" and not decision.helped)
    ]


def iter_lapses(source: LabelledHome, meals: Iterable[str]) -> Iterator[tuple[str, AnomalyLog]]:
    """Yield each removed meal's name, and its log extended to `OUTCOME_DELAY` after the meal."""
    for meal in map(str.lower, meals):
        for lapse in source.iter_missed_meals(meal):
            for time, sensor, value, label in source.lines:
                if 3 * HOUR <= time - lapse.at < OUTCOME_DELAY and meal not in label.lower():
                    lapse.log.times.append(time)
                    lapse.log.sensors.append(sensor)
                    lapse.log.values.append(value)
            yield meal, lapse


def count_prompts(
    source: LabelledHome, home: Home, model: Model | None, meals: Sequence[str] = MEALS
) -> Counter[str]:
    """Count the removed `meals` and their prompts, and the ordinary days' unwanted prompts.

    A miss with no prompt is counted as "reported", or on an ordinary day as "misreported".
    """
    counts = Counter(days=round((source.end - source.split) / DAY))
    for meal, lapse in iter_lapses(source, meals):
        decisions = replay_log(home, model, lapse.log, lapse.at + OUTCOME_DELAY)
        detections = [d for d in list_detections(decisions) if d.time >= lapse.at - 2 * HOUR]
        is_prompted = any(
            isinstance(detection, Prompt) and detection.time <= lapse.at + 3 * HOUR
            for detection in detections
        )
        counts["lapses"] += 1
        counts["prompted"] += is_prompted
        counts["reported"] += not is_prompted and any(
            detection.activity.lower() == meal for detection in detections
        )
    for detection in list_detections(replay_log(home, model, source.ordinary, source.end)):
        meal, is_prompt = detection.activity.lower(), isinstance(detection, Prompt)
        usual_time = median(
            time % DAY
            for (name, _), time in source.eaten.items()
            if name == meal and time < source.split
        )
        is_justified = (
            source.is_regular_meal(meal)
            and (meal, detection.time // DAY) not in source.eaten
            and (not is_prompt or abs(detection.time % DAY - usual_time) <= 3 * HOUR)
        )
        is_false = detection.time >= source.split and not is_justified
        counts["unwanted" if is_prompt else "misreported"] += is_false
    return counts


def measure_variant(data: Path, variant: Variant) -> tuple[Counter[str], float]:
    """Return the counts over all homes in `data`, and the longest CPU time of `train`."""
    counts, max_seconds = Counter[str](), 0.0
    for path in sorted((data / "casas-homes").glob("*.txt")):
        source = LabelledHome(path, variant.first_day)
        history = annotate_history(source)
        text = render_home_from_logs([history], "home")
        home = parse_home(edit_home(text, {("activities", m): {"start": "learned"} for m in MEALS}))
        if variant.has_presence:
            home.presence = parse_home(suggest_settings([history], text).text).presence
        started_at = process_time()
        model = train([history], home, balancer=variant.balancer).model
        max_seconds = max(max_seconds, process_time() - started_at)
        counts += count_prompts(source, home, model)
    return counts, max_seconds


def run(data: Path) -> Iterator[BenchmarkResult]:
    """Measure each of `VARIANTS`."""
    for name, variant in VARIANTS.items():
        counts, seconds = measure_variant(data, variant)
        recall, unwanted = (
            counts["prompted"] / counts["lapses"],
            counts["unwanted"] / counts["days"],
        )
        yield BenchmarkResult(
            f"missed meals prompted: {name}",
            f"{recall:.2f} ({counts['prompted']} of {counts['lapses']}), {unwanted:.2f} unwanted "
            f"a day; {counts['reported']} more reported or prompted late, and "
            f"{counts['misreported'] / counts['days']:.2f} wrong reports a day; "
            f"`train` in at most {seconds:.1f} s of CPU time",
            "the other rows",
            f"{MIN_RECALL} at {MAX_UNWANTED_PER_DAY:.2f}, in {MAX_TRAINING_SECONDS:.0f} s",
            recall >= MIN_RECALL
            and unwanted <= MAX_UNWANTED_PER_DAY
            and seconds < MAX_TRAINING_SECONDS,
        )


if __name__ == "__main__":
    print_results(run(Path(sys.argv[1])))
