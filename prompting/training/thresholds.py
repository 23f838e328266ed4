"""Choose the score threshold for a budget of false prompts, from out-of-fold scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prompting.classifier.model import UNREACHABLE_THRESHOLD
from prompting.engine.learned.trigger import find_triggers
from prompting.scoring import ScoredLog, compute_total_metrics
from prompting.training.classifier_rows import ClassifierRows
from prompting.training.dataset import Dataset

CANDIDATE_COUNT = 60


class _Sample(NamedTuple):
    time: float
    activity: str
    score: float


@dataclass(frozen=True)
class ThresholdSweep:
    """The verdicts on each log's prompts at each of the descending `thresholds`."""

    thresholds: list[float]
    scored_logs: list[list[ScoredLog]]
    """By threshold, then by log."""
    log_folds: NDArray[np.intp]

    @classmethod
    def from_scores(
        cls, dataset: Dataset, rows: ClassifierRows, scores: NDArray[np.float64], max_budget: float
    ) -> ThresholdSweep:
        """Lower the threshold on `scores` until false prompts exceed twice `max_budget`."""
        tail_fractions = np.geomspace(0.001, 0.3, CANDIDATE_COUNT)
        quantiles = np.unique(np.quantile(scores, 1 - tail_fractions))
        thresholds = [UNREACHABLE_THRESHOLD, *quantiles[quantiles > 0][::-1].tolist()]
        can_trigger = scores >= thresholds[-1]
        columns = [
            column[can_trigger].tolist()
            for column in (rows.log_indices, rows.times, rows.activities, scores)
        ]
        samples_by_log: list[list[_Sample]] = [[] for _ in dataset.logs]
        for log_index, time, activity_index, score in zip(*columns, strict=True):
            activity = dataset.layout.activities[activity_index]
            samples_by_log[log_index].append(_Sample(time, activity, score))
        pause = dataset.home.policy.pause
        results: list[list[ScoredLog]] = []
        for threshold in thresholds:
            scored_logs = [
                ground_truth.score_prompts(find_triggers(samples, threshold, pause))
                for ground_truth, samples in zip(dataset.ground_truths, samples_by_log, strict=True)
            ]
            results.append(scored_logs)
            if compute_total_metrics(scored_logs).false_prompts_per_hour > 2 * max_budget:
                break
        return cls(thresholds[: len(results)], results, dataset.folds)

    def choose_threshold(self, budget: float) -> float:
        """Return the threshold for `budget`, chosen on all logs."""
        return self.thresholds[self._choose_index(budget, np.ones(len(self.log_folds), bool))]

    def score_held_out(self, budget: float) -> list[ScoredLog]:
        """Return each log's verdicts at the threshold that the other folds choose for `budget`."""
        indices = {
            fold: self._choose_index(budget, self.log_folds != fold) for fold in set(self.log_folds)
        }
        return [
            self.scored_logs[indices[fold]][log_index]
            for log_index, fold in enumerate(self.log_folds)
        ]

    @cached_property
    def _metrics(self) -> NDArray[np.float64]:
        """The fields of `PromptMetrics`, by threshold and log."""
        return np.array([[log.compute_metrics() for log in logs] for logs in self.scored_logs])

    def _choose_index(self, budget: float, log_mask: NDArray[np.bool_]) -> int:
        """Return the index of the highest threshold with the best recall within `budget`.

        A budget is an upper limit: a lower threshold that adds no true positive is not chosen.
        """
        _, true_positives, false_positives, hours = self._metrics[:, log_mask].sum(axis=1).T
        is_within_budget = np.logical_and.accumulate(false_positives <= budget * hours)
        return int(true_positives[is_within_budget].argmax())
