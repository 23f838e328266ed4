"""Prompt precision and recall, and activity accuracy, with all training inside the folds.

python -m benchmarks.accuracy DATA
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from benchmarks.replay import CASAS_HOME_PATH
from benchmarks.table import BenchmarkResult, print_results
from prompting.engine.decisions import Progress
from prompting.engine.engine import Engine
from prompting.engine.play import play
from prompting.evaluation.evaluate import MODE_NAMES, SUPPORT_LEVELS_SYSTEM, evaluate
from prompting.evaluation.metrics import Study
from prompting.evaluation.replay import replay
from prompting.evaluation.tracking import SAMPLE_INTERVAL
from prompting.events import Log
from prompting.formatting import DAY
from prompting.home import load_home
from prompting.logs import read_logs
from prompting.onboarding.log_draft import render_home_from_logs
from prompting.training.folds import FOLD_COUNT, assign_folds, split_log
from prompting.training.train import train

WINDOW_EVENT_COUNT = 30
LAST_TASK = 16


def list_sample_times(log):
    return np.arange(log.times[0], max(log.times), SAMPLE_INTERVAL)


def sample_true_activities(log, home):
    """Return the annotated activity at each sample time; "" for one that `home` does not list."""
    times = list_sample_times(log)
    labels = np.full(len(times), "", object)
    for attempt in log.attempts():
        if attempt.activity in home.activities:
            labels[(times >= attempt.start) & (times <= attempt.end)] = attempt.activity
    return labels


def sample_tracked_activities(log, decisions):
    changes = [decision for decision in decisions if isinstance(decision, Progress)]
    change_times = np.maximum.accumulate([-np.inf, *(change.time for change in changes)])
    activities = np.array(["", *(change.activity or "" for change in changes)], object)
    return activities[change_times.searchsorted(list_sample_times(log), "right") - 1]


def build_window_features(log, home, use_time_of_day):
    """Return the baseline's features: counts and span of the last events, and the last sensor."""
    indices = {sensor: index for index, sensor in enumerate(home.sensors)}
    rows = [row for row, sensor in enumerate(log.sensors) if sensor in indices]
    times = np.maximum.accumulate([log.times[0], *(log.times[row] for row in rows)])
    sensors = np.array([len(indices), *(indices[log.sensors[row]] for row in rows)])
    cumulative_counts = np.eye(len(indices) + 1, dtype=np.int32)[sensors].cumsum(axis=0)
    sample_times = list_sample_times(log)
    last_rows = times.searchsorted(sample_times, "right") - 1
    first_rows = np.maximum(last_rows - WINDOW_EVENT_COUNT, 0)
    columns = [
        cumulative_counts[last_rows] - cumulative_counts[first_rows],
        sample_times - times[last_rows],
        sample_times - times[first_rows],
        sensors[last_rows],
        sample_times % DAY if use_time_of_day else np.zeros(len(sample_times)),
    ]
    return np.column_stack(columns).astype(np.float32)


def predict_with_forest(training_logs, test_logs, home, use_time_of_day=False):
    features = np.vstack(
        [build_window_features(log, home, use_time_of_day) for log in training_logs]
    )
    labels = np.concatenate([sample_true_activities(log, home) for log in training_logs])
    forest = RandomForestClassifier(100, random_state=0).fit(features, labels)
    return [forest.predict(build_window_features(log, home, use_time_of_day)) for log in test_logs]


def shuffle_tasks(log, rng):
    """Return `log` with its tasks, each with the gap that follows it, in a random order."""
    start_rows = [
        attempt.first_row
        for attempt in log.attempts()
        if attempt.first_row > 0 and int(attempt.activity) <= LAST_TASK
    ]
    segments = split_log(log, start_rows)
    shuffled = Log(log.name, [], [], [], has_dates=log.has_dates)
    for index in rng.permutation(len(segments)):
        segment, row_offset = segments[index], len(shuffled.times)
        offset = (shuffled.times[-1] + 1 if shuffled.times else log.times[0]) - segment.times[0]
        shuffled.marks += [
            mark._replace(row=mark.row + row_offset, time=mark.time + offset)
            for mark in segment.marks
        ]
        shuffled.cues += [cue + offset for cue in segment.cues]
        shuffled.times += [time + offset for time in segment.times]
        shuffled.sensors += segment.sensors
        shuffled.values += segment.values
    return shuffled


def format_metrics(metrics):
    (low, high), totals = metrics.intervals["f1"], metrics.totals
    return (
        f"{totals.f1:.3f} ({low:.2f}-{high:.2f}); recall {totals.recall:.2f}, precision "
        f"{totals.precision:.2f}, {totals.false_prompts_per_hour:.1f} false prompts per hour"
    )


def format_false_prompts(totals):
    return f"{totals.false_positives:.0f} of {totals.true_positives + totals.false_positives:.0f}"


def measure_support_levels(evaluation, tasks):
    for suffix, activities, target in [("", tasks, 0.30), (", without task 9", tasks[1:], 0.23)]:
        metrics = evaluation.systems[SUPPORT_LEVELS_SYSTEM].select_activities(activities)
        baseline = evaluation.replays[MODE_NAMES[True]].metrics.select_activities(activities)
        yield BenchmarkResult(
            f"F1 with activity boundaries and the support level{suffix}",
            format_metrics(metrics),
            f"no level {baseline.totals.f1:.3f}",
            f"{target:.2f}",
            metrics.totals.f1 >= target,
        )


def measure_outside_study(evaluation):
    for use_activity_marks, mode in MODE_NAMES.items():
        in_study = evaluation.replays[mode]
        home = in_study.home.model_copy(update={"study": False})
        totals = replay(in_study.logs, home, evaluation.models, use_activity_marks).metrics.totals
        yield BenchmarkResult(
            f"false prompts outside a study, {mode}",
            format_false_prompts(totals),
            f"in a study {format_false_prompts(in_study.metrics.totals)}",
            "under half, or none",
            totals.false_positives < max(totals.true_positives, 1),
        )


def cross_validate_forest(logs, logs_by_variant, home):
    """Return the forest's predictions by variant and log index, trained on the other folds."""
    folds, predictions = assign_folds(logs), {}
    for fold in range(FOLD_COUNT):
        training_logs = [log for log, log_fold in zip(logs, folds, strict=True) if log_fold != fold]
        indices = [index for index, log_fold in enumerate(folds) if log_fold == fold]
        keys = [(variant, index) for variant in logs_by_variant for index in indices]
        test_logs = [logs_by_variant[variant][index] for variant, index in keys]
        results = predict_with_forest(training_logs, test_logs, home)
        predictions.update(zip(keys, results, strict=True))
    return predictions


def measure_assessment_study(data_directory):
    home, rng = load_home(CASAS_HOME_PATH), np.random.default_rng(0)
    logs = read_logs(data_directory / "casas-assessment" / "data", home).logs
    tasks = [name for name, activity in home.activities.items() if activity.prompt]
    evaluation, study = evaluate(logs, home), Study(logs, home)
    yield from measure_support_levels(evaluation, tasks)
    yield from measure_outside_study(evaluation)
    logs_by_variant = {"": logs, ", tasks reordered": [shuffle_tasks(log, rng) for log in logs]}
    forest_predictions = cross_validate_forest(logs, logs_by_variant, home)
    for variant, variant_logs in logs_by_variant.items():
        replays = {
            marks: replay(variant_logs, home, evaluation.models, marks) for marks in MODE_NAMES
        }
        for label, use_activity_marks, activities, target in [
            ("F1 with activity boundaries", True, tasks, 0.33),
            ("the same prompts, without task 9", True, tasks[1:], 0.20),
            ("F1, sensors alone", False, tasks, 0.25),
        ]:
            metrics = replays[use_activity_marks].metrics.select_activities(activities)
            fixed_delays = {"fixed time in each activity": study.score_fixed_delays(activities)}
            baseline_text = "; ".join(
                f"{name} {baseline.select_activities(activities).totals.f1:.3f}"
                for name, baseline in (study.baselines | fixed_delays).items()
            )
            is_met = metrics.totals.f1 >= target
            yield BenchmarkResult(
                label + variant, format_metrics(metrics), baseline_text, f"{target:.2f}", is_met
            )
        labels = np.concatenate([sample_true_activities(log, home) for log in variant_logs])
        tracked = [
            sample_tracked_activities(log, run.decisions)
            for log, run in zip(variant_logs, replays[False].runs, strict=True)
        ]
        predicted = [forest_predictions[variant, index] for index in range(len(logs))]
        accuracy = np.mean(labels == np.concatenate(tracked))
        yield BenchmarkResult(
            f"activity accuracy every 10 s{variant}",
            f"{accuracy:.3f}",
            f"random forest {np.mean(labels == np.concatenate(predicted)):.3f}",
            "0.91",
            accuracy >= 0.91,
        )


def measure_free_living(data_directory, temporary_directory):
    (log,) = read_logs([data_directory / "casas-free-living"]).logs
    split_time = log.times[0] + 21 * DAY
    split_row = next(attempt.first_row for attempt in log.attempts() if attempt.start > split_time)
    training_log, test_log = split_log(log, [split_row])
    home_path = temporary_directory / "home.yaml"
    home_path.write_text(render_home_from_logs([training_log], "free-living"), encoding="utf-8")
    home = load_home(home_path)
    decisions = play(Engine(home, train([training_log], home).model), replace(test_log, marks=[]))
    labels = sample_true_activities(test_log, home)
    model_f1 = f1_score(labels, sample_tracked_activities(test_log, decisions), average="macro")
    [predicted] = predict_with_forest([training_log], [test_log], home, use_time_of_day=True)
    forest_f1 = f1_score(labels, predicted, average="macro")
    return BenchmarkResult(
        "free living: macro F1 every 10 s, after three weeks of training",
        f"{model_f1:.3f}",
        f"random forest {forest_f1:.3f}",
        "above it",
        model_f1 > forest_f1,
    )


def run_benchmark(data_directory: Path) -> list[BenchmarkResult]:
    with parallel_config(n_jobs=-1), TemporaryDirectory() as temporary_directory:
        return [
            *measure_assessment_study(data_directory),
            measure_free_living(data_directory, Path(temporary_directory)),
        ]


if __name__ == "__main__":
    print_results(run_benchmark(Path(sys.argv[1])))
