"""Cross-validation by person: each log gets a model that was trained without its fold."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from prompting.classifier.model import Model
from prompting.errors import PromptingError
from prompting.events import Log
from prompting.home import Home
from prompting.training.folds import assign_folds
from prompting.training.train import train


def train_fold_models(
    logs: Sequence[Log],
    home: Home,
    on_progress: Callable[[int], object] = lambda _: None,
    **options: Any,
) -> list[Model]:
    """Return for each of `logs` a model that was trained, thresholds included, without its fold.

    `options` are those of `train`. `on_progress` receives the log count of each finished fold.
    """
    log_folds = assign_folds(logs)
    folds = sorted(set(log_folds))
    if len(folds) < 2:
        raise PromptingError(
            "cross-validation needs the logs of several people, "
            "and files whose names agree up to the first dot are one person's"
        )
    training_sets = [
        [log for log, log_fold in zip(logs, log_folds, strict=True) if log_fold != fold]
        for fold in folds
    ]
    # Each fold is one job. A last fold that would run alone parallelises its own stages instead.
    job_count = len(folds) - 1 if len(folds) % effective_n_jobs(None) == 1 else len(folds)
    parallel_models = Parallel(return_as="generator")(
        delayed(_train_sequentially)(training_logs, home, options)
        for training_logs in training_sets[:job_count]
    )
    remaining_models = (
        train(training_logs, home, **options).model for training_logs in training_sets[job_count:]
    )
    models = {}
    for fold, model in zip(folds, chain(parallel_models, remaining_models), strict=True):
        models[fold] = model
        on_progress(log_folds.count(fold))
    return [models[fold] for fold in log_folds]


def _train_sequentially(logs: Sequence[Log], home: Home, options: dict[str, Any]) -> Model:
    with parallel_config(backend="sequential"):
        return train(logs, home, **options).model
