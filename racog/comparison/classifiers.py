"""The paper's four classifiers with the settings of its Table 3, and boosted trees."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
lazy from lightgbm import LGBMClassifier

from racog._table import Array
from racog.recipes import create_xgboost

_RIDGE_PENALTY = 1e-8
_BLOCK_SIZE = 2**20  # distances per block


class TiedNeighbours(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """k nearest neighbours as in the paper: every row tied with the k-th also votes.

    scikit-learn's breaks ties by row index, which on discrete tables ignores the appended rows.
    """

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Store the rows and their weighted votes."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.rows_ = np.asarray(X, np.float32)
        self.votes_ = np.eye(len(self.classes_))[codes]
        if sample_weight is not None:
            self.votes_ *= np.maximum(sample_weight, 1e-12)[:, None]
        return self

    def predict_proba(self, X: Array) -> Array:
        """Return each class's fraction of the neighbours' votes."""
        X = np.asarray(X, np.float32)
        # |r|²/2 - x·r is monotonic in the distance from x to r.
        half_norms = np.square(self.rows_).sum(axis=1) / 2
        k = min(self.n_neighbors, len(self.rows_)) - 1
        block_rows = max(16, _BLOCK_SIZE // len(self.rows_))
        votes = np.zeros((len(X), len(self.classes_)))
        for start in range(0, len(X), block_rows):
            distances = half_norms - X[start : start + block_rows] @ self.rows_.T
            kth_distance = np.partition(distances, k, axis=1)[:, k, None]
            flat_indices = np.flatnonzero(
                distances <= kth_distance + 1e-5 * (1 + np.abs(kth_distance))
            )
            query_rows, neighbour_rows = np.divmod(flat_indices, len(self.rows_))
            np.add.at(votes, start + query_rows, self.votes_[neighbour_rows])
        probabilities: Array = votes / votes.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: Array) -> Array:
        """Return the class with the most votes."""
        labels: Array = self.classes_[self.predict_proba(X).argmax(axis=1)]
        return labels


class MarginSVC(SVC):  # type: ignore[misc]
    """A two-class RBF SVM whose probability is a sigmoid of its margin, without calibration."""

    def decision_function(self, X: Array) -> Array:
        """Compute the margin by matrix products, which is many times faster than libsvm's loop."""
        n_blocks = 1 + len(X) * len(self.support_) // _BLOCK_SIZE
        blocks = np.array_split(np.asarray(X, float), min(n_blocks, len(X)))
        kernels = (rbf_kernel(block, self.support_vectors_, self.gamma) for block in blocks)
        margins: Array = np.concatenate([kernel @ self.dual_coef_[0] for kernel in kernels])
        return margins + float(self.intercept_[0])

    def predict(self, X: Array) -> Array:
        labels: Array = self.classes_[(self.decision_function(X) > 0).astype(int)]
        return labels

    def predict_proba(self, X: Array) -> Array:
        """Return the sigmoid of the margin, which ranks rows but is not calibrated."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))  # type: ignore[no-any-return]


def make_classifier(name: str, seed: int) -> Any:
    """Create the unfitted classifier called `name` in `names.CLASSIFIERS`."""
    match name:
        case "tree":
            return DecisionTreeClassifier(
                criterion="entropy", min_samples_leaf=2, random_state=seed
            )
        case "svm":
            return MarginSVC(gamma=0.01)
        case "knn":
            return TiedNeighbours()
        case "logistic":
            return LogisticRegression(C=1 / (2 * _RIDGE_PENALTY), max_iter=300)
        case "boosted":
            return LGBMClassifier(random_state=seed, n_jobs=1, force_col_wise=True, verbose=-1)
    return create_xgboost(seed)
