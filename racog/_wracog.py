"""wRACOG: iterative oversampling, guided by a classifier's errors."""

import math
import warnings
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer_names
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions

from racog._base import (
    NoNewRowsWarning,
    Target,
    TreeSampler,
    copy_with_seeds,
    create_rng,
    require_integer,
)
from racog._bins import Bins
from racog._candidates import CandidateBatch, CandidateSampler, EncodedTable, MajorityFilter
from racog._table import Array, Table
from racog._wrapper import WrappedClassifier, select_validation_rows

# Candidates are drawn in excess, because some are rejected or classified correctly. These are
# multiples of the number of rows requested.
_TOTAL_DRAW_FACTOR = 2
_MIN_ROUND_DRAW_FACTOR = 1 / 8
_VALIDATION_DRAW_FACTOR = 1.5


class StopReason(StrEnum):
    """The reason that `WRACOG` ran no further round."""

    BALANCED = "balanced"
    CONVERGED = "settled"
    MAX_ROUNDS = "max_rounds"


@dataclass(frozen=True)
class _RoundResult:
    """The rows that one round added to one class, as `ranks` in `bins`, and its counts."""

    round: int
    class_code: int
    bins: Bins
    ranks: Array
    n_drawn: int = 0
    n_accepted: int = 0
    n_misclassified: int = 0

    @property
    def n_added(self) -> int:
        return int(self.ranks.shape[1])


class WRACOG(TreeSampler):
    """Oversample in rounds, adding minority rows that a classifier misclassifies.

    Each round samples candidates, adds the misclassified ones, refits the classifier, and scores
    it on a validation split. The result has the input's types: the original rows first and
    unchanged, then the new ones. The defaults extend the paper; `WRACOG.paper` has its settings.

    Parameters
    ----------
    estimator : classifier, default=DecisionTreeClassifier()
        Preferably the one that will be trained on the result. It is cloned, not modified.
    sampling_strategy : float, str, dict or callable, default="auto"
        As in imbalanced-learn, but an upper bound: the rounds may stop below it.
    random_state : int, RandomState or None
    scoring : str or callable, default="g_mean"
        "g_mean", "sensitivity", the name of a scikit-learn scorer, `scorer(estimator, X, y)` or
        `metric(y_true, y_pred)`. Higher is better.
    max_rounds : int, default=3
        Each costs a fit. Fewer rounds are larger, so that they can still balance the classes.
    window, tol : int and float, default=10 and 0.02
        Stop when the last `window` scores have a standard deviation under `tol`. It matters only
        with `max_rounds` above `window`.
    max_drop : float or None, default=0.1
        Undo the last rounds if they leave the score this far below its best, taking the mean of
        three rounds. None retains every round.
    validation_fraction : float, default=0.2
        The fraction of rows, or of groups, held out for validation.
    use_validation_rows : bool, default=True
        After the last round, also sample new rows from the validation rows, in proportion.
    max_fit_rows : int, optional
        Fit the classifier to a sample of about this many real rows, and to the same fraction of
        the added ones. This makes rounds faster.
    method : {"local", "gibbs", "exact"}, default="local"
        As in `RACOG`. With "gibbs" a round makes `sweeps` sweeps, and each gives a candidate
        per chain.
    sweeps : int, default=10
    reject_majority : bool, default=True
        Reject candidates that lie among the other classes' rows.
    companions : int, default=8
        For each misclassified candidate, also add up to this many correctly classified ones.
        Misclassified rows alone concentrate at the decision boundary, and degrade the ranking.
    encode : "auto" or bool, default="auto"
        Whether the classifier gets scaled, one-hot, imputed features instead of the table.
        "auto" does so only if fitting the unencoded table fails.
    n_bins, binning, categorical_features
        As in `RACOG`, but with quantile bins by default.

    Attributes
    ----------
    history_ : DataFrame
        `drawn`, `rejected`, `missed`, `added` and `score` by round. Round 0 is the initial fit.
    n_rounds_ : int
        How many rounds' rows are in the result.
    stop_reason_ : {"settled", "balanced", "max_rounds"}
    validation_indices_ : ndarray
        The indices of the validation rows.
    sampling_strategy_, trees_ : dict
        By class: the maximum number of rows to add, and the `DependenceTree`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeSampler._parameter_constraints,
        "estimator": [HasMethods(["fit", "predict"]), None],
        "scoring": [StrOptions({"g_mean", "sensitivity", *get_scorer_names()}), callable],
        "max_rounds": [require_integer(1)],
        "window": [require_integer(2)],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_drop": [Interval(Real, 0, None, closed="left"), None],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "use_validation_rows": ["boolean"],
        "max_fit_rows": [require_integer(1), None],
        "method": [StrOptions({"local", "gibbs", "exact"})],
        "sweeps": [require_integer(1)],
        "reject_majority": ["boolean"],
        "companions": [require_integer(0)],
        "encode": [StrOptions({"auto"}), "boolean"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        sampling_strategy: Any = "auto",
        random_state: Any = None,
        scoring: Any = "g_mean",
        max_rounds: int = 3,
        window: int = 10,
        tol: float = 0.02,
        max_drop: float | None = 0.1,
        validation_fraction: float = 0.2,
        use_validation_rows: bool = True,
        max_fit_rows: int | None = None,
        method: str = "local",
        sweeps: int = 10,
        reject_majority: bool = True,
        companions: int = 8,
        encode: bool | str = "auto",
        n_bins: int = 8,
        binning: str = "quantile",
        categorical_features: Any = None,
    ) -> None:
        self.estimator = estimator
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.scoring = scoring
        self.max_rounds = max_rounds
        self.window = window
        self.tol = tol
        self.max_drop = max_drop
        self.validation_fraction = validation_fraction
        self.use_validation_rows = use_validation_rows
        self.max_fit_rows = max_fit_rows
        self.method = method
        self.sweeps = sweeps
        self.reject_majority = reject_majority
        self.companions = companions
        self.encode = encode
        self.n_bins = n_bins
        self.binning = binning
        self.categorical_features = categorical_features

    @classmethod
    def paper(cls, estimator: Any = None, **params: Any) -> Self:
        """Return wRACOG as published: it adds only misclassified rows, until recall converges."""
        published: dict[str, Any] = {
            "method": "gibbs",
            "scoring": "sensitivity",
            "binning": "uniform",
            "reject_majority": False,
            "companions": 0,
            "max_drop": None,
            "use_validation_rows": False,
            "max_rounds": 100,
        }
        return cls(estimator, **published | params)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Validate the input and compute `sampling_strategy_`. Use `fit_resample` to resample."""
        return super().fit(X, y)

    def fit_resample(self, X: Any, y: Any, groups: Any = None) -> tuple[Any, Any]:
        """Return X and y with synthetic rows after the original ones.

        Rows with the same label in `groups`, such as one person's, are never split between
        training and validation.
        """
        table, target, requested_counts = self._read_input(X, y)
        results = self._sample_rows(table, target, requested_counts, groups)
        results.sort(key=lambda result: result.class_code)
        samples = [
            (bins, np.hstack([result.ranks for result in group]))
            for bins, group in groupby(results, lambda result: result.bins)
        ]
        added_counts = {code: _count_added_rows(results, code) for code in requested_counts}
        del results  # frees the unmerged ranks before the output is allocated
        chunks_by_column = (
            [bins.decode_ranks(column, ranks[column]) for bins, ranks in samples]
            for column in range(len(table.columns))
        )
        X_resampled = table.append_rows(chunks_by_column, sum(added_counts.values()))
        return X_resampled, target.append_labels(added_counts, X_resampled)

    def _sample_rows(
        self, table: Table, target: Target, requested_counts: dict[int, int], groups: Any
    ) -> list[_RoundResult]:
        """Split the data, run the rounds, and return the results that are retained."""
        if not requested_counts:
            self.history_, self.n_rounds_ = _build_history([], []), 0
            self.stop_reason_ = StopReason.BALANCED.value
            self.validation_indices_ = np.empty(0, np.intp)
            return []
        rng, codes = create_rng(self.random_state), list(requested_counts)
        is_validation = select_validation_rows(target, codes, groups, self.validation_fraction, rng)
        self.validation_indices_ = np.flatnonzero(is_validation)
        estimator = DecisionTreeClassifier() if self.estimator is None else self.estimator
        encoded = EncodedTable(table, target.codes, ~is_validation, _choose_scaling(estimator), rng)
        classifier = WrappedClassifier(
            copy_with_seeds(estimator, rng), encoded, target, is_validation, self.max_fit_rows, rng
        )
        classifier.fit_initial_model(self.encode)

        filters = {
            code: MajorityFilter(encoded, code) if self.reject_majority else None for code in codes
        }
        samplers, max_counts = {}, {}
        for code, n_rows in requested_counts.items():
            mask = is_validation[target.codes == code]
            bins, tree = self._fit_tree(table, target, target.find_class_rows(code)[~mask])
            samplers[code] = CandidateSampler(
                encoded, bins, tree, bins.states, filters[code], n_rows
            )
            reserved_fraction = mask.mean() if self.use_validation_rows else 0
            max_counts[code] = math.ceil(n_rows * (1 - reserved_fraction))
        all_results = self._run_rounds(classifier, samplers, max_counts, rng)
        results = [result for result in all_results if result.round <= self.n_rounds_]
        for code in codes:
            if not _count_added_rows(results, code):
                class_results = [result for result in all_results if result.class_code == code]
                _warn_no_new_rows(target.classes[code], class_results)
        if not self.use_validation_rows:
            return results

        method = "exact" if self.method == "exact" else "local"
        for code, n_requested in requested_counts.items():
            mask, n_added = is_validation[target.codes == code], _count_added_rows(results, code)
            if n_rows := min(round(n_added * mask.sum() / (~mask).sum()), n_requested - n_added):
                bins, tree = self._fit_tree(table, target, target.find_class_rows(code))
                sampler = CandidateSampler(
                    encoded, bins, tree, bins.states[:, mask], filters[code], n_rows
                )
                n_draws = math.ceil(_VALIDATION_DRAW_FACTOR * n_rows)
                batch = sampler.sample_batch(method, n_draws, n_sweeps=0, rng=rng)
                results.append(_RoundResult(self.n_rounds_, code, bins, batch.ranks[:, :n_rows]))
        return results

    def _run_rounds(
        self,
        classifier: WrappedClassifier,
        samplers: dict[int, CandidateSampler],
        max_counts: dict[int, int],
        rng: np.random.Generator,
    ) -> list[_RoundResult]:
        """Run rounds until a stop condition holds, and set the fitted attributes."""
        results: list[_RoundResult] = []
        scores = [classifier.compute_score(self.scoring, list(samplers))]
        draw_factor = max(_TOTAL_DRAW_FACTOR / self.max_rounds, _MIN_ROUND_DRAW_FACTOR)
        while True:
            remaining_counts = {
                code: n_rows - _count_added_rows(results, code)
                for code, n_rows in max_counts.items()
            }
            if stop_reason := self._get_stop_reason(scores, sum(remaining_counts.values())):
                break
            round_results = []
            for code, sampler in samplers.items():
                if n_remaining := remaining_counts[code]:
                    n_draws = math.ceil(max_counts[code] * draw_factor)
                    batch = sampler.sample_batch(self.method, n_draws, self.sweeps, rng)
                    rows, n_misclassified = self._add_candidates(
                        classifier, batch, code, n_remaining, rng
                    )
                    result = _RoundResult(
                        round=len(scores),
                        class_code=code,
                        bins=sampler.bins,
                        ranks=batch.ranks.take(rows, axis=1),
                        n_drawn=batch.n_drawn,
                        n_accepted=len(batch),
                        n_misclassified=n_misclassified,
                    )
                    round_results.append(result)
            if any(result.n_added for result in round_results):
                classifier.fit_model()
            results += round_results
            scores.append(classifier.compute_score(self.scoring, list(samplers)))
        self.stop_reason_, self.history_ = stop_reason.value, _build_history(results, scores)
        self.n_rounds_ = self._find_last_retained_round(scores)
        return results

    def _add_candidates(
        self,
        classifier: WrappedClassifier,
        batch: CandidateBatch,
        class_code: int,
        max_count: int,
        rng: np.random.Generator,
    ) -> tuple[Array, int]:
        """Add the misclassified rows of `batch`, and their companions, to the training set.

        Return the indices of the added rows, and the number of misclassified ones.
        """
        if not len(batch):
            return np.empty(0, np.intp), 0
        X_batch = classifier.convert_batch(batch)
        is_misclassified = classifier.find_misclassified(X_batch, class_code)
        misclassified_rows = np.flatnonzero(is_misclassified)
        n_companions = self.companions * len(misclassified_rows)
        companion_rows = np.flatnonzero(~is_misclassified)[:n_companions]
        rows = rng.permutation(np.append(misclassified_rows, companion_rows))[:max_count]
        classifier.add_training_rows(X_batch, rows, class_code)
        return rows, len(misclassified_rows)

    def _get_stop_reason(self, scores: list[float], n_remaining: int) -> StopReason | None:
        if not n_remaining:
            return StopReason.BALANCED
        if len(scores) > self.window and np.std(scores[-self.window :]) < self.tol:
            return StopReason.CONVERGED
        return StopReason.MAX_ROUNDS if len(scores) > self.max_rounds else None

    def _find_last_retained_round(self, scores: list[float]) -> int:
        if self.max_drop is None:
            return len(scores) - 1
        # Scores on a small validation split are noisy, so compare moving averages of three.
        smoothed = np.array([np.mean(scores[max(i - 1, 0) : i + 2]) for i in range(len(scores))])
        is_too_low = smoothed < np.fmax.reduce(smoothed) - self.max_drop
        return int(np.flatnonzero(~is_too_low)[-1])


def _count_added_rows(results: list[_RoundResult], class_code: int) -> int:
    return sum(result.n_added for result in results if result.class_code == class_code)


def _warn_no_new_rows(label: Any, results: list[_RoundResult]) -> None:
    if any(result.n_added for result in results):
        reason = "they made the validation score worse, and were discarded"
    elif any(result.n_accepted for result in results):
        reason = "the classifier already classifies every candidate correctly"
    else:
        reason = "every candidate was rejected as lying among the other classes' rows"
    message = f"WRACOG added no rows to class {label}: {reason}. RACOG adds rows regardless."
    warnings.warn(message, NoNewRowsWarning, stacklevel=4)


def _choose_scaling(estimator: Any) -> str:
    """Scale to [0, 1] if `estimator` rejects negative input, as multinomial naive Bayes does."""
    has_tags = hasattr(estimator, "__sklearn_tags__")
    return "range" if has_tags and get_tags(estimator).input_tags.positive_only else "standard"


def _build_history(results: list[_RoundResult], scores: list[float]) -> pd.DataFrame:
    drawn, rejected, missed, added = np.zeros((4, len(scores)), int)
    for result in results:
        drawn[result.round] += result.n_drawn
        rejected[result.round] += result.n_drawn - result.n_accepted
        missed[result.round] += result.n_misclassified
        added[result.round] += result.n_added
    return pd.DataFrame(
        {"drawn": drawn, "rejected": rejected, "missed": missed, "added": added, "score": scores},
        pd.RangeIndex(len(scores), name="round"),
    )
