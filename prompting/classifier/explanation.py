"""Attribute a prompt classifier's score to its features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from prompting.classifier.model import ACTIVITY_TREES_WEIGHT, PromptClassifier
from prompting.features.sensor_traces import FeatureVector
from prompting.features.step_features import ACTIVITY_COLUMN

TOP_FEATURE_COUNT = 3


def compute_contributions(
    classifier: PromptClassifier, vector: FeatureVector
) -> NDArray[np.float64]:
    """Return each feature's additive part of the need score, less a constant for the activity.

    They do not include the adjustment for the person's support level, which no feature causes.
    """
    contributions = classifier.imminent_scorer.compute_contributions(vector)
    if trees := classifier.activity_trees.get(int(vector[ACTIVITY_COLUMN])):
        contributions += ACTIVITY_TREES_WEIGHT * (
            trees.compute_contributions(vector) - contributions
        )
    upcoming_contributions = classifier.upcoming_trees.compute_contributions(vector)
    return contributions - classifier.upcoming_penalty * upcoming_contributions


def format_top_features(contributions: NDArray[np.float64], feature_names: Sequence[str]) -> str:
    """Name the features that raised the score most: "time_in_step +0.210; room +0.052"."""
    indices = np.argsort(-contributions, kind="stable")[:TOP_FEATURE_COUNT]
    return "; ".join(
        f"{feature_names[index]} {contributions[index]:+.3f}"
        for index in indices
        if contributions[index] > 0
    )
