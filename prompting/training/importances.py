"""Feature importances: the mean absolute contribution to the need score, over training rows."""

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from prompting.classifier.explanation import compute_contributions
from prompting.classifier.model import Model
from prompting.features.layout import FeatureLayout
from prompting.features.step_features import get_feature_names
from prompting.training.classifier_rows import ClassifierRows, get_classifier_columns
from prompting.training.prompt_classifier import IMMINENT_SECONDS

ROWS_PER_CLASS = 50


def sample_feature_vectors(rows: ClassifierRows, layout: FeatureLayout) -> NDArray[np.float32]:
    """Return full feature vectors for a sample of `rows` before a cue, and as many others."""
    rng = np.random.default_rng(0)
    masks = (rows.seconds_to_cue <= IMMINENT_SECONDS, rows.seconds_to_cue > IMMINENT_SECONDS)
    indices = np.concatenate(
        [rng.permutation(np.flatnonzero(mask))[:ROWS_PER_CLASS] for mask in masks]
    )
    vectors = np.zeros((len(indices), len(get_feature_names(layout))), np.float32)
    vectors[:, get_classifier_columns(layout)] = rows.features[indices]
    return vectors


def compute_feature_importances(
    model: Model, layout: FeatureLayout, vectors_by_mode: dict[bool, NDArray[np.float32]]
) -> pd.Series[float]:
    """Return each feature's share of the absolute contributions, largest first.

    `vectors_by_mode` is keyed by `use_activity_marks`. Without a prompt classifier, it is empty.
    """
    contributions = [
        compute_contributions(classifier, vector)
        for use_activity_marks, vectors in vectors_by_mode.items()
        if (classifier := model.get_classifier(use_activity_marks))
        for vector in vectors
    ]
    if not contributions:
        return pd.Series(dtype=float, name="importance")
    totals = np.abs(contributions).sum(axis=0)
    shares: list[float] = (totals / (totals.sum() or 1)).tolist()
    importances = pd.Series(shares, get_feature_names(layout), name="importance")
    return importances.iloc[get_classifier_columns(layout)].sort_values(
        ascending=False, kind="stable"
    )
