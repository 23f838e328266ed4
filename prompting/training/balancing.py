"""Class balancing for the prompt classifier: wRACOG, and the alternatives to compare it with.

Needs are rare, so the training rows are balanced before the trees are fitted. Callers pass the
rows of training folds only, so no synthetic row derives from a held-out person.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from imblearn.over_sampling import SMOTE
from numpy.typing import NDArray
from sklearn.base import clone

from prompting.errors import PromptingError
from prompting.features.step_features import CATEGORICAL_FEATURES
from prompting.training.boosting import create_classifier
from racog import WRACOG, NoNewRowsWarning

MAX_OVERSAMPLING_FACTOR = 4
"""wRACOG grows the positive class to at most this multiple of its size."""
SYNTHETIC_WEIGHT = 0.5
"""The total weight of wRACOG's synthetic rows, as a fraction of that of the real positives."""


class LabelledRows(NamedTuple):
    """A feature matrix with its labels. Rows of one group stay together in wRACOG's validation."""

    features: NDArray[np.float32]
    labels: NDArray[np.bool_]
    groups: NDArray[Any]

    def select_rows(self, mask: NDArray[np.bool_]) -> LabelledRows:
        """Return the rows for which `mask` is true."""
        return LabelledRows(self.features[mask], self.labels[mask], self.groups[mask])


class BalancedRows(NamedTuple):
    """A feature matrix with its labels and sample weights."""

    features: NDArray[np.float32]
    labels: NDArray[np.bool_]
    weights: NDArray[np.float64]


class Sampler(Protocol):
    """Any sampler of imbalanced-learn or racog."""

    def fit_resample(self, X: Any, y: Any) -> Any:
        """Return the resampled features and labels."""


type Balancer = str | Sampler
"""A key of `BALANCERS`, in any letter case, or a sampler."""


def apply_wracog(
    rows: LabelledRows, estimator: Any = None, categorical_count: int = len(CATEGORICAL_FEATURES)
) -> BalancedRows:
    """Append the synthetic positives that wRACOG selects, with a reduced weight.

    It wraps `estimator`, by default small boosted trees. The first `categorical_count` columns of
    `rows` are categorical.
    """
    positive_count = int(rows.labels.sum())
    sampler = WRACOG(
        estimator or create_classifier(n_estimators=20, learning_rate=0.3),
        sampling_strategy={True: MAX_OVERSAMPLING_FACTOR * positive_count},
        scoring="average_precision",
        max_rounds=3,
        max_drop=None,
        companions=1,
        max_fit_rows=8000,
        encode=False,
        categorical_features=list(range(categorical_count)),
        random_state=0,
    )
    ignore_no_new_rows_warning()
    features, labels = sampler.fit_resample(rows.features, rows.labels, groups=rows.groups)
    real_count = len(rows.features)
    synthetic_count = len(features) - real_count
    weights = np.ones(len(features))
    weights[real_count:] = SYNTHETIC_WEIGHT * positive_count / max(synthetic_count, 1)
    return BalancedRows(features, labels, weights)


def skip_balancing(rows: LabelledRows) -> BalancedRows:
    """Return `rows` unchanged, with unit weights."""
    return BalancedRows(rows.features, rows.labels, np.ones(len(rows.features)))


def apply_class_weights(rows: LabelledRows) -> BalancedRows:
    """Weight the positives so that both classes have the same total weight."""
    prevalence = rows.labels.mean()
    weights = np.where(rows.labels, (1 - prevalence) / prevalence, 1.0)
    return BalancedRows(rows.features, rows.labels, weights)


def apply_smote(rows: LabelledRows) -> BalancedRows:
    """Oversample the positives with SMOTE until both classes have the same size."""
    neighbour_count = min(5, int(rows.labels.sum()) - 1)
    return apply_sampler(SMOTE(k_neighbors=neighbour_count, random_state=0), rows)


def apply_sampler(sampler: Sampler, rows: LabelledRows) -> BalancedRows:
    """Resample `rows` with a clone of `sampler`."""
    features, labels = clone(sampler, safe=False).fit_resample(rows.features, rows.labels)
    return BalancedRows(features, labels, np.ones(len(features)))


BALANCERS: dict[str, Callable[[LabelledRows], BalancedRows]] = {
    "wracog": apply_wracog,
    "none": skip_balancing,
    "class_weight": apply_class_weights,
    "smote": apply_smote,
}


def validate_balancer(balancer: Balancer) -> None:
    """Raise `PromptingError` unless `balancer` is a key of `BALANCERS` or a sampler."""
    is_name = isinstance(balancer, str) and balancer.lower() in BALANCERS
    if not (is_name or hasattr(balancer, "fit_resample")):
        raise PromptingError(
            f"no balancer {balancer!r}; choose from {', '.join(BALANCERS)}, or pass a sampler"
        )


def balance_rows(rows: LabelledRows, balancer: Balancer) -> BalancedRows:
    """Apply `balancer`, a key of `BALANCERS` or a sampler, to `rows`."""
    if isinstance(balancer, str):
        return BALANCERS[balancer.lower()](rows)
    return apply_sampler(balancer, rows)


def fit_balanced_booster(
    rows: LabelledRows, balancer: Balancer, settings: Mapping[str, Any]
) -> Any:
    """Balance `rows` with `balancer`, and return a LightGBM booster fitted with `settings`."""
    features, labels, weights = balance_rows(rows, balancer)
    return create_classifier(**settings).fit(features, labels, sample_weight=weights).booster_


def ignore_no_new_rows_warning() -> None:
    """Suppress wRACOG's warning that it added no rows, which is expected for separable classes."""
    warnings.filterwarnings("ignore", category=NoNewRowsWarning, module=__name__)
