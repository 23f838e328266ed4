"""The paper's table: one row of step features for each visit to an annotated step.

A visit runs from a step's first tag to another step's, and is labelled `prompt` if it contains a
cue. Both classes are sampled at a sensor event, the last before the visit's end or its first cue:
at the cue itself, the time since the last event would leak the label.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import repeat

import numpy as np
import pandas as pd

from prompting.errors import PromptingError
from prompting.events import Log
from prompting.features.expressions import LABEL_COLUMNS
from prompting.features.layout import FeatureLayout
from prompting.features.sensor_traces import FeatureVector
from prompting.features.step_features import (
    CATEGORICAL_FEATURES,
    ActivityStats,
    PersonPace,
    StepFeatures,
    get_feature_names,
)
from prompting.home import Home
from prompting.training.activity_stats import (
    AttemptStats,
    estimate_activity_stats,
    measure_attempts,
)
from prompting.training.dataset import Dataset, LogInput, resolve_logs
from prompting.training.folds import get_fold
from prompting.training.history import SensorHistory

type _Baselines = dict[str, ActivityStats]


def step_table(
    logs: LogInput | Dataset, home: Home, extra_features: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Return one row per visit to an annotated step: `log`, `time`, `prompt` (0 or 1), features.

    Activities with `prompt: false` are excluded: there, the absence of a cue is no label.
    """
    if isinstance(logs, Dataset):
        dataset = logs
    else:
        dataset = Dataset.from_logs(resolve_logs(logs, home), home, True, extra_features)
    table = decode_categories(build_visit_table(dataset), dataset.layout)
    prompted = [activity_id for activity_id, activity in home.activities.items() if activity.prompt]
    table = table[table["activity"].isin(prompted)].drop(columns=["person", "fold"])
    if table.empty:
        raise PromptingError("these logs annotate no step of an activity that may be prompted")
    return table.reset_index(drop=True)


def build_visit_table(dataset: Dataset) -> pd.DataFrame:
    """Return the columns `log`, `time`, `person`, `fold`, `prompt` and the numeric features.

    Activity baselines come from the other folds or, if there is only one, from earlier attempts.
    """
    logs, histories, layout = dataset.logs, dataset.histories, dataset.layout
    attempts_by_log = [measure_attempts(history, layout) for history in histories]
    all_attempts = [attempt for attempts in attempts_by_log for attempt in attempts]
    baselines_by_fold = {
        fold: estimate_activity_stats(
            (attempt for attempt in all_attempts if get_fold(attempt.person) != fold), layout
        )
        for fold in {history.fold for history in histories}
    }
    labels, vectors = [], []
    for log, history, attempts in zip(logs, histories, attempts_by_log, strict=True):
        baselines = (
            repeat(baselines_by_fold[history.fold])
            if len(baselines_by_fold) > 1
            else _iter_past_baselines(history, attempts, layout)
        )
        for time, is_cued, vector in _iter_visits(log, history, layout, baselines):
            labels.append((log.name, log.clock(time), history.person, history.fold, int(is_cued)))
            vectors.append(vector)
    names = get_feature_names(layout)
    features = pd.DataFrame(np.array(vectors, np.float32).reshape(-1, len(names)), columns=names)
    return pd.DataFrame(labels, columns=list(LABEL_COLUMNS)).join(features)


def decode_categories(table: pd.DataFrame, layout: FeatureLayout) -> pd.DataFrame:
    """Return `table` with the indices in its categorical columns replaced by the home's ids."""
    codes = table[list(CATEGORICAL_FEATURES)].astype(int)
    activities = [layout.activities[code] for code in codes["activity"]]
    decoded = {"activity": activities}
    for column in ("step", "previous_step"):
        pairs = zip(activities, codes[column], strict=True)
        decoded[column] = [layout.steps[activity][code] or "none" for activity, code in pairs]
    rooms, locations = [*layout.rooms, "none"], [*layout.sensors, "none"]
    for column in ("room", "previous_room"):
        decoded[column] = [rooms[code] for code in codes[column]]
    for column in ("place", "place_before"):
        decoded[column] = [locations[code] for code in codes[column]]
    return table.assign(**decoded)


def _iter_past_baselines(
    history: SensorHistory, attempt_stats: list[AttemptStats], layout: FeatureLayout
) -> Iterator[_Baselines]:
    """Yield baselines for each attempt, from those that ended before it.

    They are estimated again only at attempts 0, 1, 2, 4, 8 and so on.
    """
    for attempt_index, attempt in enumerate(history.attempts):
        if attempt_index.bit_count() <= 1:
            pairs = zip(attempt_stats, history.attempts, strict=True)
            past_stats = (stats for stats, other in pairs if other.end <= attempt.start)
            baselines = estimate_activity_stats(past_stats, layout)
        yield baselines


def _iter_visits(
    log: Log, history: SensorHistory, layout: FeatureLayout, attempt_baselines: Iterator[_Baselines]
) -> Iterator[tuple[float, bool, FeatureVector]]:
    """Yield each visit's sample time, whether it contains a cue, and its features."""
    event_times = sorted(
        time
        for time, sensor in zip(log.times, log.sensors, strict=True)
        if sensor in layout.sensor_indices
    )
    cues, pace = sorted(log.cues), PersonPace()
    pending_attempts = sorted(history.attempts, key=lambda attempt: attempt.end, reverse=True)
    for attempt, sensor_states, baselines in zip(
        history.attempts, history.compute_initial_states(layout), attempt_baselines, strict=False
    ):
        while pending_attempts and pending_attempts[-1].end <= attempt.start:
            earlier = pending_attempts.pop()
            pace.add_attempt(earlier.end - earlier.start, baselines[earlier.activity])
        baseline = baselines[attempt.activity]
        features = StepFeatures(
            layout, attempt.activity, baseline, attempt.start, sensor_states, pace.value
        )
        applied_count, _ = history.find_change_range(attempt)
        ends = [*(time for time, _ in attempt.visits[1:]), math.nextafter(attempt.end, math.inf)]
        for (start, step_index), end in zip(attempt.visits, ends, strict=False):
            visit_cues = cues[bisect_left(cues, start) : bisect_left(cues, end)]
            event_count = bisect_left(event_times, visit_cues[0] if visit_cues else end)
            sample_time = max(event_times[event_count - 1], start) if event_count else start
            first_change = bisect_left(history.times, start, applied_count)
            stop_change = bisect_right(history.times, sample_time, first_change)
            for change in history.iter_changes(applied_count, first_change):
                features.handle_event(*change)
            features.set_step(start, step_index)
            for change in history.iter_changes(first_change, stop_change):
                features.handle_event(*change)
            applied_count = stop_change
            yield sample_time, bool(visit_cues), features.get_vector(sample_time)
