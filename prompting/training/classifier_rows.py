"""The prompt classifier's training rows: step features from a tracker on held-out people.

These rows have the distribution that the classifier gets in a home, tracking errors included.
The tracker chooses the sample times, independently of the cues.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from fnmatch import fnmatchcase

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from prompting.classifier.tracker import TrackerModel
from prompting.engine.decisions import Progress
from prompting.engine.learned.tracker import ActivityTracker
from prompting.errors import PromptingError
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import FeatureVector
from prompting.features.step_features import ACTIVITY_COLUMN, STEP_COLUMN, get_feature_names
from prompting.home.values import suggest_spelling
from prompting.scoring import RESPONSE_SECONDS, GroundTruth
from prompting.training.dataset import Dataset
from prompting.training.history import HistoryMark, SensorHistory
from prompting.training.parallel import concatenate_streamed

MAX_LOGS_PER_BATCH, MIN_BATCH_COUNT = 16, 15
"""Logs in one joblib batch share a copy of their tracker, but few batches balance load poorly."""
_EXCLUDED_PREFIXES = ("is_on:", "time_since_first:", "step_dwell_in_", "step_events_in_")


def get_classifier_columns(layout: FeatureLayout) -> NDArray[np.intp]:
    """Return the indices of the features that the live classifier uses. The rest add only noise."""
    names = get_feature_names(layout)
    return np.flatnonzero([not name.startswith(_EXCLUDED_PREFIXES) for name in names])


def select_features(layout: FeatureLayout, patterns: Iterable[str]) -> NDArray[np.bool_]:
    """Return a mask of the classifier's columns whose names equal or match any of `patterns`."""
    names = np.take(get_feature_names(layout), get_classifier_columns(layout)).tolist()
    mask = np.zeros(len(names), bool)
    for pattern in map(str, [patterns] if isinstance(patterns, str) else patterns):
        matches = [name == pattern or fnmatchcase(name, pattern) for name in names]
        if not any(matches):
            hint = suggest_spelling(pattern, names)
            raise PromptingError(f"features: the classifier has no feature {pattern!r:.60}; {hint}")
        mask |= matches
    if not mask.any():
        raise PromptingError("features must name at least one feature")
    return mask


@dataclass(frozen=True)
class ClassifierRows:
    """One row for each time at which a prompt was possible, ordered by log and then by time."""

    features: NDArray[np.float32]
    """The columns of `get_classifier_columns`."""
    log_indices: NDArray[np.intp]
    times: NDArray[np.float64]
    seconds_to_cue: NDArray[np.float64]
    """To the activity's next need: infinity if there is none, NaN during the response to a cue."""
    next_steps: NDArray[np.intp]
    """The index of the attempt's next tagged step, or 0 if there is none."""

    @property
    def activities(self) -> NDArray[np.intp]:
        """The index of the tracked activity in each row."""
        return self.features[:, ACTIVITY_COLUMN].astype(np.intp)

    @property
    def steps(self) -> NDArray[np.intp]:
        """The index of the tracked step in each row."""
        return self.features[:, STEP_COLUMN].astype(np.intp)

    def select_rows(self, row_indices: NDArray[np.intp]) -> ClassifierRows:
        """Return a copy of the rows at `row_indices`."""
        return ClassifierRows(**{name: column[row_indices] for name, column in vars(self).items()})


def concatenate_rows(parts: Iterable[ClassifierRows]) -> ClassifierRows:
    """Concatenate `parts`, without holding two copies of the features in memory."""
    features, other_columns = concatenate_streamed(
        (part.features, (part.log_indices, part.times, part.seconds_to_cue, part.next_steps))
        for part in parts
    )
    columns = [np.concatenate(column) for column in zip(*other_columns, strict=True)]
    return ClassifierRows(features, *columns)


def build_dataset_rows(
    dataset: Dataset, trackers: list[TrackerModel], use_activity_marks: bool
) -> tuple[ClassifierRows, list[list[Progress]]]:
    """Run each log through its entry in `trackers`. Return all rows, and each log's progress."""
    inputs = zip(dataset.histories, dataset.ground_truths, trackers, strict=True)
    batch_size = min(MAX_LOGS_PER_BATCH, max(len(trackers) // MIN_BATCH_COUNT, 1))
    results = Parallel(batch_size=batch_size, return_as="generator")(
        delayed(build_log_rows)(
            history, log_index, ground_truth, tracker, dataset.home.zone, use_activity_marks
        )
        for log_index, (history, ground_truth, tracker) in enumerate(inputs)
    )
    progress_by_log = []

    def iter_rows() -> Iterator[ClassifierRows]:
        for rows, progress in results:
            progress_by_log.append(progress)
            yield rows

    return concatenate_rows(iter_rows()), progress_by_log


def build_log_rows(
    history: SensorHistory,
    log_index: int,
    ground_truth: GroundTruth,
    tracker: TrackerModel,
    zone: tzinfo,
    use_activity_marks: bool,
) -> tuple[ClassifierRows, list[Progress]]:
    """Return the labelled rows of one log, and each change of its tracked activity or step."""
    layout = tracker.layout
    sample_times, vectors, progress = _run_tracker(
        history, tracker, zone, use_activity_marks, ground_truth.activities
    )
    features = np.array(vectors, np.float32).reshape(-1, len(get_feature_names(layout)))
    features = features.take(get_classifier_columns(layout), axis=1)
    times = np.array(sample_times)
    activities = np.array(layout.activities)[features[:, ACTIVITY_COLUMN].astype(int)]
    seconds_to_cue = _compute_seconds_to_cue(times, activities, ground_truth)
    next_steps = _find_next_steps(times, activities, seconds_to_cue, history)
    log_indices = np.full(len(times), log_index)
    return ClassifierRows(features, log_indices, times, seconds_to_cue, next_steps), progress


def _compute_seconds_to_cue(
    times: NDArray[np.float64], activities: NDArray[np.str_], ground_truth: GroundTruth
) -> NDArray[np.float64]:
    seconds = np.full(len(times), np.inf)
    for need in ground_truth.needs:
        is_before = (activities == need.activity) & (times <= need.first_cue)
        seconds[is_before] = np.minimum(seconds[is_before], need.first_cue - times[is_before])
    for need in ground_truth.needs:
        is_response = (times > need.first_cue) & (times <= need.last_cue + RESPONSE_SECONDS)
        seconds[(activities == need.activity) & is_response] = np.nan
    return seconds


def _find_next_steps(
    times: NDArray[np.float64],
    activities: NDArray[np.str_],
    seconds_to_cue: NDArray[np.float64],
    history: SensorHistory,
) -> NDArray[np.intp]:
    next_steps = np.zeros(len(times), np.intp)
    for attempt in history.attempts:
        tag_times = [time for time, _ in attempt.tags]
        is_during = (times >= attempt.start) & (times <= attempt.end)
        for row in np.flatnonzero((activities == attempt.activity) & is_during):
            # Shortly before a cue, the label is the step that followed the cue.
            offset = seconds_to_cue[row] if seconds_to_cue[row] <= RESPONSE_SECONDS else 0.0
            tag_index = bisect_right(tag_times, times[row] + offset)
            next_steps[row] = attempt.tags[tag_index][1] if tag_index < len(tag_times) else 0
    return next_steps


def _run_tracker(
    history: SensorHistory,
    model: TrackerModel,
    zone: tzinfo,
    use_activity_marks: bool,
    scored_activities: Collection[str],
) -> tuple[list[float], list[FeatureVector], list[Progress]]:
    """Drive a tracker as the engine does. Return its sample times, vectors and state changes."""
    tracker = ActivityTracker(model, zone, use_activity_marks, scored_activities)
    times, vectors, progress = [], [], [Progress(-np.inf, None, None)]

    def record_progress(now: float) -> None:
        if tracker.activity != progress[-1].activity or tracker.step != progress[-1].step:
            progress.append(Progress(now, tracker.activity, tracker.step))

    def run_until(time: float) -> None:
        while (now := tracker.due) <= time:
            tracker.run_due_actions(now)
            record_progress(now)
            if tracker.features and tracker.is_confident:
                times.append(now)
                vectors.append(tracker.features.get_vector(now))

    marks = history.marks if use_activity_marks else []
    end_of_log = HistoryMark(len(history.times), history.end, activity="", starts=False)
    sensors, applied_count = model.layout.sensors, 0
    for mark in [*marks, end_of_log]:
        for time, sensor_index, active in history.iter_changes(applied_count, mark.change_count):
            if tracker.due <= time:
                run_until(time)
            tracker.handle_change(time, sensors[sensor_index], active)
        run_until(mark.time)
        tracker.mark_activity(mark.time, mark.activity, mark.starts)
        record_progress(mark.time)
        applied_count = mark.change_count
    return times, vectors, progress
