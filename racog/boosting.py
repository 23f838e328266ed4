"""Boosting with new synthetic rows in every round: SMOTEBoost and RACOGBoost."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self, override

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from racog._base import MAX_SEED, Target, copy_with_seeds, create_rng, require_integer
from racog._encoding import TableEncoder
from racog._racog import RACOG
from racog._table import Array

_MIN_LOSS = 1e-10


def choose_smote_neighbour_count(y: Any) -> int:
    """Return SMOTE's default of 5 neighbours, or fewer if the smallest class in `y` needs it."""
    min_class_size = int(np.unique(y, return_counts=True)[1].min())
    if min_class_size < 2:
        raise ValueError("SMOTE needs at least 2 rows of each class.")
    return min(5, min_class_size - 1)


class _OversampledBoost(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """AdaBoost.M2, in which each learner is also fitted to its own synthetic rows."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseOverSampler._parameter_constraints,
        "estimator": [HasMethods(["fit", "predict"]), None],
        "n_estimators": [require_integer(1)],
        "categorical_features": ["array-like", None],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        sampling_strategy: Any = "auto",
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.sampling_strategy = sampling_strategy
        self.categorical_features = categorical_features
        self.random_state = random_state

    @abstractmethod
    def _resample_features(
        self, X: Any, features: Array, y: Array, seed: int
    ) -> tuple[Array, Array]:
        """Return `features` and `y`, followed by encoded synthetic rows and their labels."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the learners in sequence, upweighting the rows that earlier ones misclassified."""
        self._validate_params()
        rng = create_rng(self.random_state)
        self.encoder_ = TableEncoder(self.categorical_features).fit(X)
        features = self.encoder_.transform(X)
        target = Target.read_labels(y, len(features))
        self.classes_, self.n_features_in_ = target.classes, self.encoder_.n_features_in_
        self.estimators_: list[Any] = []
        self.estimator_weights_: list[float] = []
        self.n_synthetic_ = 0
        is_true_label = target.codes[:, None] == np.arange(len(self.classes_))
        mislabel_weights = (~is_true_label).astype(float)  # one per row and wrong label
        for _ in range(self.n_estimators):
            mislabel_weights /= mislabel_weights.sum()
            seed = int(rng.integers(MAX_SEED))
            rows, labels = self._resample_features(X, features, self.classes_[target.codes], seed)
            self.n_synthetic_ += len(rows) - len(features)
            weights = np.ones(len(rows))  # a synthetic row weighs as much as the mean real one
            weights[: len(features)] = mislabel_weights.sum(axis=1) * len(features)
            learner = self._fit_learner(rows, self.classes_.searchsorted(labels), weights, rng)
            votes = self._predict_votes(learner, features)
            margins = votes[is_true_label][:, None] - votes
            loss = max((mislabel_weights * (1 - margins)).sum() / 2, _MIN_LOSS)
            if loss >= 0.5:
                continue  # no better than chance; the next round has other synthetic rows
            self.estimators_.append(learner)
            self.estimator_weights_.append(np.log((1 - loss) / loss))
            mislabel_weights *= (loss / (1 - loss)) ** ((1 + margins) / 2)
        if not self.estimators_:
            self.estimators_, self.estimator_weights_ = [learner], [1.0]
        return self

    def _fit_learner(
        self, rows: Array, codes: Array, weights: Array, rng: np.random.Generator
    ) -> Any:
        base = DecisionTreeClassifier(max_depth=3) if self.estimator is None else self.estimator
        learner = copy_with_seeds(base, rng)
        if has_fit_parameter(learner, "sample_weight"):
            return learner.fit(rows, codes, sample_weight=weights)
        bootstrap = rng.choice(len(rows), len(rows), p=weights / weights.sum())
        return learner.fit(rows[bootstrap], codes[bootstrap])

    def _predict_votes(self, learner: Any, features: Array) -> Array:
        votes = np.zeros((len(features), len(self.classes_)))
        if hasattr(learner, "predict_proba"):
            votes[:, learner.classes_] = learner.predict_proba(features)
        else:
            votes[np.arange(len(features)), learner.predict(features)] = 1
        return votes

    def predict_proba(self, X: Any) -> Array:
        """Return each class's fraction of the weighted vote, which is not calibrated."""
        check_is_fitted(self)
        features = self.encoder_.transform(X)
        votes = [self._predict_votes(learner, features) for learner in self.estimators_]
        probabilities: Array = np.average(votes, axis=0, weights=self.estimator_weights_)
        return probabilities

    def predict(self, X: Any) -> Array:
        """Return the class with the largest weighted vote."""
        codes = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[codes]
        return labels


class SMOTEBoost(_OversampledBoost):
    """Boosting in which SMOTE balances the classes anew for each learner (Chawla et al., 2003).

    Parameters
    ----------
    estimator : classifier, default=DecisionTreeClassifier(max_depth=3)
        It receives the output of `TableEncoder`.
    n_estimators : int, default=10
    sampling_strategy, categorical_features, random_state
        As in `RACOG`.

    Attributes
    ----------
    estimators_, estimator_weights_ : list
    n_synthetic_ : int
        The number of synthetic rows, summed over the rounds.
    """

    @override
    def _resample_features(
        self, X: Any, features: Array, y: Array, seed: int
    ) -> tuple[Array, Array]:
        sampler = SMOTE(
            sampling_strategy=self.sampling_strategy,
            k_neighbors=choose_smote_neighbour_count(y),
            random_state=seed,
        )
        rows, labels = sampler.fit_resample(features, y)
        return rows, labels


class RACOGBoost(_OversampledBoost):
    """`SMOTEBoost` with the rows drawn by `RACOG(method="local", binning="quantile")`."""

    @override
    def _resample_features(
        self, X: Any, features: Array, y: Array, seed: int
    ) -> tuple[Array, Array]:
        sampler = RACOG(
            sampling_strategy=self.sampling_strategy,
            method="local",
            binning="quantile",
            categorical_features=self.categorical_features,
            random_state=seed,
        )
        rows, labels = sampler.fit_resample(X, y)
        return self.encoder_.transform(rows), labels
