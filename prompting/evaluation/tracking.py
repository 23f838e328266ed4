"""The accuracy of the tracked activity and step, and of the step that a prompt names."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.metrics import f1_score

from prompting.engine.decisions import Decision, Progress
from prompting.evaluation.metrics import SystemMetrics
from prompting.events import Log
from prompting.features.layout import FeatureLayout
from prompting.scoring import Verdict
from prompting.training.folds import get_fold
from prompting.training.history import compute_true_states, extract_attempts

SAMPLE_INTERVAL = 10.0
"""Seconds between comparisons of the tracked state with the annotated one."""


def compute_tracking_accuracy(
    logs: Sequence[Log], decisions_by_log: Iterable[Sequence[Decision]], layout: FeatureLayout
) -> dict[str, float]:
    """Compare each log's `Progress` decisions with its annotations of learned activities."""
    state_pairs, activities_with_steps = [], set()
    for log, decisions in zip(logs, decisions_by_log, strict=True):
        times = np.arange(log.times[0], max(log.times), SAMPLE_INTERVAL)
        attempts = extract_attempts(log, layout)
        activities_with_steps |= {attempt.activity for attempt in attempts if attempt.visits}
        changes = [decision for decision in decisions if isinstance(decision, Progress)]
        change_times = np.maximum.accumulate([-np.inf, *(change.time for change in changes)])
        states = [0, *(layout.get_state_index(change.activity, change.step) for change in changes)]
        sampled_states = np.array(states)[change_times.searchsorted(times, "right") - 1]
        state_pairs.append([compute_true_states(attempts, layout, times), sampled_states])
    true_states, tracked_states = np.concatenate(state_pairs, axis=1)
    true_activities = layout.activity_by_state[true_states]
    tracked_activities = layout.activity_by_state[tracked_states]
    accuracy = {
        "activity accuracy": np.mean(true_activities == tracked_activities),
        "macro F1": f1_score(true_activities, tracked_activities, average="macro"),
    }
    labels_with_steps = [layout.activities.index(name) + 1 for name in activities_with_steps]
    if (has_steps := np.isin(true_activities, labels_with_steps)).any():
        accuracy["step accuracy"] = np.mean(true_states[has_steps] == tracked_states[has_steps])
    return accuracy


def count_correct_next_steps(metrics: SystemMetrics) -> dict[str, float]:
    """Count the true positives that a tagged step followed, and those that named that step.

    Two cross-validated baselines always name the step in which, or after which, most cues came.
    """
    counts = np.zeros(4)
    logs = list(zip(metrics.scored_logs, map(get_fold, metrics.people), strict=True))
    for fold in {log_fold for _, log_fold in logs}:
        training_needs = [
            need for log, log_fold in logs if log_fold != fold for need in log.ground_truth.needs
        ]
        cued_steps = _find_modal_steps((need.activity, need.step) for need in training_needs)
        next_steps = _find_modal_steps((need.activity, need.next_step) for need in training_needs)
        for log in (log for log, log_fold in logs if log_fold == fold):
            for prompt, _, activity, need in log.get_prompts(Verdict.TRUE_POSITIVE):
                if need and need.next_step:
                    predictions = (
                        getattr(prompt, "step", ""),
                        cued_steps.get(activity),
                        next_steps.get(activity),
                    )
                    counts += [1, *(step == need.next_step for step in predictions)]
    labels = (
        "prompts that met a need, then a step",
        "named that step",
        "the most often cued step would have",
        "the step most often next would have",
    )
    return dict(zip(labels, counts.tolist(), strict=True))


def _find_modal_steps(activity_steps: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the most frequent non-empty step of each activity."""
    ascending = reversed(Counter(activity_steps).most_common())
    return {activity: step for (activity, step), _ in ascending if step}
