"""`train`: fit the learned starts, a tracker, and a prompt classifier on its held-out output."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from prompting.classifier.model import UNREACHABLE_THRESHOLD, Model, compute_fingerprint
from prompting.engine.decisions import Progress
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.home import Home
from prompting.scoring import PromptLike
from prompting.training.balancing import Balancer, validate_balancer
from prompting.training.boosting import validate_settings
from prompting.training.classifier_rows import build_dataset_rows, select_features
from prompting.training.dataset import Dataset, LogInput, resolve_logs
from prompting.training.defaults import DEFAULT_BALANCER, DEFAULT_BUDGET
from prompting.training.estimators import validate_estimator
from prompting.training.importances import compute_feature_importances, sample_feature_vectors
from prompting.training.initiation.fit import fit_starts
from prompting.training.prompt_classifier import (
    ClassifierOptions,
    estimate_next_steps,
    fit_prompt_classifier,
)
from prompting.training.tracker import fit_trackers

STAGE_COUNT = 6
"""The maximum number of calls to `on_progress`."""
MAX_ESTIMATE_DAYS = 30
"""Without needs, held-out tracking serves only the printed estimate, so a sample is tracked."""


@dataclass(frozen=True, repr=False)
class TrainingResult:
    """The model, and its components' output on held-out folds.

    The dictionaries are keyed by `use_activity_marks`, and have a list for each of `held_out_logs`.
    """

    model: Model
    dataset: Dataset
    held_out_logs: list[Log]
    """The logs of `dataset` or, if those are long and have no need, a part of each."""
    held_out_progress: dict[bool, list[list[Progress]]]
    held_out_prompts: dict[bool, list[list[PromptLike]]]
    start_failures: dict[str, str]
    """By activity id: why its `start: learned` could not be learned."""
    sample_vectors: dict[bool, NDArray[np.float32]]
    """A sample of each prompt classifier's training rows."""

    @cached_property
    def feature_importances(self) -> pd.Series[float]:
        """By feature name, largest first: its share of the absolute contributions to the score."""
        return compute_feature_importances(self.model, self.dataset.layout, self.sample_vectors)

    def __repr__(self) -> str:
        return f"<Trained on {self.dataset.need_count} needs: {self.model!r}>"


def train(
    logs: LogInput,
    home: Home,
    budget: float = DEFAULT_BUDGET,
    on_progress: Callable[[], object] = lambda: None,
    *,
    balancer: Balancer = DEFAULT_BALANCER,
    settings: Mapping[str, Any] | None = None,
    classifier: Any = None,
    features: Iterable[str] | None = None,
    extra_features: Mapping[str, str] | None = None,
) -> TrainingResult:
    """Fit a model on the annotated `logs` of `home`. Parallel work runs through joblib.

    `budget` is the maximum of false prompts per hour of activity. `balancer` is a name or an
    imbalanced-learn sampler, and `settings` override those of the `LGBMClassifier`. `classifier`
    is a scikit-learn estimator that replaces it for prompts within an activity, and `features` are
    the names or glob patterns of the features that those prompts may use. `extra_features` adds
    features, each an expression over the others.
    """
    if not (math.isfinite(budget) and budget >= 0):
        raise PromptingError(f"budget must be a finite number of at least 0, not {budget}")
    settings = settings or {}
    validate_balancer(balancer)
    validate_settings(settings)
    if classifier is not None:
        if settings:
            raise PromptingError("pass classifier or settings, not both: settings are LightGBM's")
        validate_estimator(classifier)
    logs = resolve_logs(logs, home)
    dataset = Dataset.from_logs(logs, home, extra_features=extra_features)
    feature_mask = None if features is None else select_features(dataset.layout, features)
    options = ClassifierOptions(balancer, settings, classifier, feature_mask)
    starts, start_failures = fit_starts(logs, home, balancer)
    on_progress()
    # With neither cues nor steps, a tracker could never prompt, and it takes most of the time.
    has_steps = any(len(steps) > 1 for steps in dataset.layout.steps.values())
    needs_tracker = dataset.cued_activities or has_steps or not (starts or start_failures)
    tracker, held_out_trackers = fit_trackers(dataset) if needs_tracker else (None, [])
    on_progress()
    classifiers, prompts, progress, next_steps, sample_vectors = {}, {}, {}, {}, {}
    held_out = dataset
    modes: tuple[bool, ...] = (True, False) if held_out_trackers else ()
    if modes and not dataset.cued_activities:
        held_out = dataset.sample_days(MAX_ESTIMATE_DAYS)
        modes = modes if has_steps else (False,)  # with marks, only the step is estimated
    for use_activity_marks in modes:
        rows, progress[use_activity_marks] = build_dataset_rows(
            held_out, held_out_trackers, use_activity_marks
        )
        on_progress()
        if use_activity_marks:
            next_steps = estimate_next_steps(rows, dataset.layout, dataset.cued_activities)
        if result := fit_prompt_classifier(dataset, rows, budget, options):
            sample_vectors[use_activity_marks] = sample_feature_vectors(rows, dataset.layout)
            classifiers[use_activity_marks], scored_logs = result
            prompts[use_activity_marks] = [
                [scored.prompt for scored in log.prompts] for log in scored_logs
            ]
        del rows  # frees them before the next mode's rows are built
        on_progress()
    model = Model(
        tracker=tracker,
        budget=budget,
        marked_classifier=classifiers.get(True),
        recognised_classifier=classifiers.get(False),
        next_steps=next_steps if classifiers else {},
        training_fingerprints=[],
        starts=starts,
    )
    fingerprints = sorted(compute_fingerprint(log, model.sensors) for log in logs)
    model = replace(model, training_fingerprints=fingerprints)
    if classifier is not None and model.get_threshold(budget, True) == UNREACHABLE_THRESHOLD:
        warnings.warn(
            f"classifier {classifier!r:.60} meets no need within budget={budget:g}, so it will not "
            "prompt in marked attempts; raise the budget, or use more cues or finer scores",
            stacklevel=2,
        )
    return TrainingResult(
        model, dataset, held_out.logs, progress, prompts, start_failures, sample_vectors
    )
