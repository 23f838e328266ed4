"""The compared methods. Each maps a training fold to a fitted model and a count of added rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from imblearn import over_sampling, under_sampling
from imblearn.ensemble import BalancedBaggingClassifier, RUSBoostClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import roc_curve
from sklearn.model_selection import (
    FixedThresholdClassifier,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

from racog import recipes
from racog._encoding import TableEncoder
from racog._racog import RACOG
from racog._table import Array
from racog._wracog import WRACOG
from racog.boosting import RACOGBoost, SMOTEBoost, choose_smote_neighbour_count
from racog.comparison.names import SAMPLERS

_ENSEMBLE_SIZE = 10
_INNER_FOLDS = 3


@dataclass(frozen=True)
class TrainingFold:
    """A training fold, with y as 0 and 1, and the unfitted classifier to train on it."""

    X: Any
    y: Array
    groups: Array | None
    classifier: Any
    categorical_features: Any
    seed: int

    @cached_property
    def encoder(self) -> TableEncoder:
        """The encoder fitted to the fold's real rows."""
        return TableEncoder(self.categorical_features).fit(self.X)

    @cached_property
    def features(self) -> Array:
        """The fold's rows as encoded features."""
        return self.encoder.transform(self.X)

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that all of this library's samplers and ensembles accept."""
        return {"categorical_features": self.categorical_features, "random_state": self.seed}

    def fit_model(self, model: Any, features: Array, y: Array, **params: Any) -> FitResult:
        """Fit `model` to encoded `features`, and prepend the encoder so that it accepts `X`."""
        return make_pipeline(self.encoder, model.fit(features, y, **params)), len(y) - len(self.y)


# The model, and its training rows minus the fold's rows, summed over an ensemble's members.
type FitResult = tuple[Any, float]
type Method = Callable[[TrainingFold], FitResult]


def split_folds(
    y: Array, groups: Array | None, n_folds: int, seed: int
) -> list[tuple[Array, Array]]:
    """Return each stratified fold's training and test rows. No group is in both."""
    splitter_class = StratifiedKFold if groups is None else StratifiedGroupKFold
    return list(splitter_class(n_folds, shuffle=True, random_state=seed).split(y, y, groups))


def fit_after_resampling(sampler: Any, fold: TrainingFold, **params: Any) -> FitResult:
    """Resample the unencoded table with `sampler`, and fit the fold's classifier."""
    X, y = sampler.fit_resample(fold.X, fold.y, **params)
    return fold.fit_model(fold.classifier, fold.encoder.transform(X), y)


def _fit_unbalanced(fold: TrainingFold) -> FitResult:
    return fold.fit_model(fold.classifier, fold.features, fold.y)


def _fit_with_class_weights(fold: TrainingFold) -> FitResult:
    weights = compute_sample_weight("balanced", fold.y)
    return fold.fit_model(fold.classifier, fold.features, fold.y, sample_weight=weights)


def _fit_with_tuned_threshold(fold: TrainingFold) -> FitResult:
    # TunedThresholdClassifierCV tries evenly spaced thresholds, too coarse near zero, where
    # boosted trees have their optimum for a rare class. The ROC curve has every threshold.
    inner_folds = split_folds(fold.y, fold.groups, _INNER_FOLDS, fold.seed)
    scores = cross_val_predict(
        fold.classifier, fold.features, fold.y, cv=inner_folds, method="predict_proba"
    )
    false_positive_rate, sensitivity, thresholds = roc_curve(fold.y, scores[:, 1])
    best_threshold = thresholds[1:][np.argmax((sensitivity * (1 - false_positive_rate))[1:])]
    model = FixedThresholdClassifier(fold.classifier, threshold=float(best_threshold))
    return fold.fit_model(model, fold.features, fold.y)


def _fit_with_imblearn_sampler(sampler_class: Any, fold: TrainingFold) -> FitResult:
    """Resample the encoded features with an imbalanced-learn sampler, and fit the classifier."""
    sampler = sampler_class()
    for name in sampler.get_params().keys() & {"random_state", "k_neighbors", "n_neighbors"}:
        value = fold.seed if name == "random_state" else choose_smote_neighbour_count(fold.y)
        sampler.set_params(**{name: value})
    return fold.fit_model(fold.classifier, *sampler.fit_resample(fold.features, fold.y))


def _fit_balanced_bagging(fold: TrainingFold) -> FitResult:
    model = BalancedBaggingClassifier(fold.classifier, _ENSEMBLE_SIZE, random_state=fold.seed)
    pipeline, _ = fold.fit_model(model, fold.features, fold.y)
    return pipeline, _count_row_change([member[0] for member in model.estimators_], fold)


def _fit_rusboost(fold: TrainingFold) -> FitResult:
    counts = np.bincount(fold.y)
    majority = int(counts.argmax())
    model = RUSBoostClassifier(
        _WeightNormalizer(fold.classifier),
        n_estimators=_ENSEMBLE_SIZE,
        sampling_strategy={majority: min(counts.max(), counts.min() * 65 // 35)},
        random_state=fold.seed,
    )
    pipeline, _ = fold.fit_model(model, fold.features, fold.y)
    return pipeline, _count_row_change(model.samplers_, fold)


def _count_row_change(samplers: list[Any], fold: TrainingFold) -> int:
    return sum(len(sampler.sample_indices_) - len(fold.y) for sampler in samplers)


class _WeightNormalizer(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Rescales AdaBoost's sample weights to mean 1. At sum 1, an SVM or LightGBM underfits."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Array, y: Array, sample_weight: Array) -> Self:
        weights = sample_weight / sample_weight.mean()
        self.estimator_ = clone(self.estimator).fit(X, y, sample_weight=weights)
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Array) -> Any:
        return self.estimator_.predict(X)


def _fit_boosting(estimator_class: Any, fold: TrainingFold) -> FitResult:
    model = estimator_class(fold.classifier, **fold.options).fit(fold.X, fold.y)
    return model, model.n_synthetic_


def _fit_recipe(recipe: Any, fold: TrainingFold) -> FitResult:
    model = recipe(fold.classifier, **fold.options).fit(fold.X, fold.y)
    return model, sum(member[0].n_rows_added_ for member in model[-1].estimators_)


def make_sampler(name: str, classifier: Any, **options: Any) -> RACOG | WRACOG:
    """Create the sampler called `name` in `names.SAMPLERS`. Only wRACOG uses `classifier`."""
    match name:
        case "racog":
            return RACOG(**options)
        case "racog_exact":
            return RACOG(method="exact", **options)
        case "racog_local":
            return RACOG(method="local", binning="quantile", **options)
        case "wracog":
            return WRACOG(classifier, encode=True, **options)
    return WRACOG.paper(classifier, encode=True, **options)


def _fit_with_tree_sampler(name: str, fold: TrainingFold) -> FitResult:
    sampler = make_sampler(name, fold.classifier, **fold.options)
    fit_params = {"groups": fold.groups} if isinstance(sampler, WRACOG) else {}
    return fit_after_resampling(sampler, fold, **fit_params)


METHODS: dict[str, Method] = {
    "none": _fit_unbalanced,
    "class_weight": _fit_with_class_weights,
    "threshold": _fit_with_tuned_threshold,
    "duplicate": partial(_fit_with_imblearn_sampler, over_sampling.RandomOverSampler),
    "undersample": partial(_fit_with_imblearn_sampler, under_sampling.RandomUnderSampler),
    "smote": partial(_fit_with_imblearn_sampler, over_sampling.SMOTE),
    "borderline_smote": partial(_fit_with_imblearn_sampler, over_sampling.BorderlineSMOTE),
    "adasyn": partial(_fit_with_imblearn_sampler, over_sampling.ADASYN),
    "tomek": partial(_fit_with_imblearn_sampler, under_sampling.TomekLinks),
    "balanced_bagging": _fit_balanced_bagging,
    "rusboost": _fit_rusboost,
    "smoteboost": partial(_fit_boosting, SMOTEBoost),
    "racogboost": partial(_fit_boosting, RACOGBoost),
    "borderline_tomek": partial(_fit_recipe, recipes.borderline_tomek),
    "bagged_tomek": partial(_fit_recipe, recipes.bagged_tomek),
    **{name: partial(_fit_with_tree_sampler, name) for name in SAMPLERS},
}
