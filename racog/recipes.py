"""Two hybrids of resampling and boosting, assembled from imbalanced-learn's parts."""

from typing import Any

import numpy as np
from imblearn.over_sampling import BorderlineSMOTE
from imblearn.pipeline import Pipeline, make_pipeline
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import VotingClassifier

from racog._base import MAX_SEED, create_rng
from racog._encoding import TableEncoder
from racog._table import Array


def create_xgboost(random_state: int | None = None) -> Any:
    """Create a single-threaded XGBoost classifier. Raise `ImportError` if it is not installed."""
    try:
        from xgboost import XGBClassifier
    except ImportError as error:
        raise ImportError("XGBoost is an extra: pip install 'prompting[xgboost]'") from error
    return XGBClassifier(random_state=random_state, n_jobs=1)


def borderline_tomek(
    estimator: Any = None, *, categorical_features: Any = None, random_state: int | None = None
) -> Pipeline:
    """Build a pipeline of Borderline-SMOTE, Tomek links, and XGBoost or another `estimator`."""
    member = _build_member(BorderlineSMOTE(random_state=random_state), estimator, random_state)
    return _build_ensemble([member], categorical_features)


def bagged_tomek(
    estimator: Any = None,
    *,
    n_estimators: int = 10,
    categorical_features: Any = None,
    random_state: int | None = None,
) -> Pipeline:
    """Build an averaging ensemble of undersampling, Tomek links, and XGBoost or `estimator`."""
    seeds = create_rng(random_state).integers(MAX_SEED, size=n_estimators).tolist()
    members = [
        _build_member(RandomUnderSampler(random_state=seed), estimator, seed) for seed in seeds
    ]
    return _build_ensemble(members, categorical_features)


def _build_member(sampler: Any, estimator: Any, seed: int | None) -> Pipeline:
    return make_pipeline(
        _TomekCleanedSampler(sampler), create_xgboost(seed) if estimator is None else estimator
    )


class _TomekCleanedSampler(BaseEstimator):  # type: ignore[misc]
    """A sampler, followed by the removal of majority rows that are in Tomek links."""

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler

    def fit_resample(self, X: Array, y: Array) -> tuple[Array, Array]:
        # TomekLinks cannot identify the majority class after balancing, so it is named here.
        tomek = TomekLinks(sampling_strategy=[np.bincount(y).argmax()])
        rows, labels = tomek.fit_resample(*clone(self.sampler).fit_resample(X, y))
        self.n_rows_added_ = len(labels) - len(y)
        return rows, labels


def _build_ensemble(members: list[Pipeline], categorical_features: Any) -> Pipeline:
    """Average `members`. Voting also encodes the labels as 0, 1, 2…, which XGBoost requires."""
    named_members = [(f"member{i}", member) for i, member in enumerate(members)]
    return make_pipeline(
        TableEncoder(categorical_features), VotingClassifier(named_members, voting="soft")
    )
