"""What a model loses when it moves to another home through a map of rooms.

python -m benchmarks.transfer DATA

Between real homes, only activity recognition can be measured, since they have no cues. Prompts are
measured in the assessment study's apartment, with its sensors renamed or merged.
"""

import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.everyday_lapses import LabelledHome
from benchmarks.initiation import annotate_history
from benchmarks.table import BenchmarkResult, print_results
from prompting.classifier.model import Model
from prompting.classifier.transfer import transfer_model
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.evaluation.replay import replay
from prompting.evaluation.tracking import compute_tracking_accuracy
from prompting.events import Log
from prompting.features.layout import FeatureLayout
from prompting.home import Home, load_home, parse_home
from prompting.logs import read_logs
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.training.dataset import Dataset
from prompting.training.folds import split_log_evenly
from prompting.training.tracker import fit_trackers
from prompting.training.train import train

STUDY_HOME_PATH = Path(__file__).parents[1] / "configs" / "casas-assessment.yaml"


def rename_sensors(
    home: Home, logs: Sequence[Log], new_ids: Mapping[str, str]
) -> tuple[Home, list[Log]]:
    """Return `home`, with its sensors in the order of `new_ids`, and `logs` under those ids."""
    sensors = {new_id: home.sensors[id] for id, new_id in new_ids.items()}
    new_logs = [replace(log, sensors=[new_ids.get(id, id) for id in log.sensors]) for log in logs]
    return home.model_copy(update={"sensors": sensors}), new_logs


def measure_recognition(home: Home, model: Model, log: Log) -> float:
    """Return the fraction of the time in `log` for which the tracked activity is right."""
    decisions = list(play(Engine(home, model), log))
    accuracy = compute_tracking_accuracy([log], [decisions], FeatureLayout.from_home(home))
    return accuracy["activity accuracy"]


def measure_real_homes(data: Path) -> BenchmarkResult:
    """Train in each home on 4/5 of ten days, and test on the last fifth of the next home's."""
    cases = []
    for path in sorted((data / "casas-homes").glob("*.txt")):
        history = annotate_history(LabelledHome(path))
        home = parse_home(render_home_from_logs([history], "home"))
        *training_logs, test_log = split_log_evenly(history, 5)
        tracker, _ = fit_trackers(Dataset.from_logs(training_logs, home, by_person=True))
        cases.append((home, Model(tracker, 0.0, None, None, {}, []), test_log))
    own = [measure_recognition(*case) for case in cases]
    moved = [
        measure_recognition(home, transfer_model(cases[index - 1][1], home), log)
        for index, (home, _, log) in enumerate(cases)
    ]
    return BenchmarkResult(
        "activity accuracy in another real home, by room names",
        f"{fmean(moved):.2f} ({min(moved):.2f} to {max(moved):.2f})",
        f"the home's own model: {fmean(own):.2f} ({min(own):.2f} to {max(own):.2f})",
        "no loss",
        fmean(moved) >= fmean(own),
    )


def measure_study(data: Path) -> Iterator[BenchmarkResult]:
    """Train on two thirds of the people, and replay the others with activity marks."""
    home = load_home(STUDY_HOME_PATH)
    logs = read_logs(data / "casas-assessment" / "data", home).logs
    model = train([log for index, log in enumerate(logs) if index % 3], home).model

    def measure_prompts(home: Home, model: Model, logs: Sequence[Log]) -> tuple[float, str]:
        totals = replay(logs, home, model, told=True).metrics.totals
        text = f"F1 {totals.f1:.2f}, recall {totals.recall:.2f}, precision {totals.precision:.2f}"
        return totals.f1, text

    original_f1, original_text = measure_prompts(home, model, logs[::3])
    shuffled_ids = random.Random(0).sample(list(home.sensors), len(home.sensors))
    new_ids = {id: f"new_{id}" for id in shuffled_ids}
    room_ids = {id: s.room for id, s in home.sensors.items() if s.kind == "motion" and s.room}
    object_map = {f"new_{id}": id for id in home.sensors if id not in room_ids}
    variants = {
        "motion sensors by room, others by id": (new_ids, object_map),
        "one motion sensor a room, others by id": (new_ids | room_ids, object_map),
        "all sensors by room": (new_ids, {}),
    }
    for name, (ids, sensor_map) in variants.items():
        new_home, new_logs = rename_sensors(home, logs[::3], ids)
        f1, text = measure_prompts(new_home, transfer_model(model, new_home, sensor_map), new_logs)
        yield BenchmarkResult(
            f"step prompts: {name}", text, original_text, "no loss", f1 >= original_f1
        )


def run(data: Path) -> Iterator[BenchmarkResult]:
    """Measure recognition between real homes, and prompts in the study's apartment."""
    yield measure_real_homes(data)
    yield from measure_study(data)


if __name__ == "__main__":
    print_results(run(Path(sys.argv[1])))
