"""LightGBM's settings for the prompt classifier, and the conversion of its boosters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from lightgbm.basic import LightGBMError
from numpy.typing import NDArray

from prompting.classifier.trees import TreeEnsemble
from prompting.errors import PromptingError

DEFAULT_SETTINGS: Mapping[str, Any] = frozendict(
    n_estimators=125,
    learning_rate=0.06,
    num_leaves=16,
    max_depth=6,
    min_child_samples=20,
    colsample_bytree=0.3,
    reg_lambda=5,
    extra_trees=True,
    max_bin=31,
    subsample_for_bin=3000,
    force_col_wise=True,
    random_state=0,
    n_jobs=1,
    verbose=-1,
)
"""Shallow trees with random split points: larger ones overfit a few hundred cues."""
_VERIFIED_ROW_COUNT = 50


def create_classifier(**settings: Any) -> LGBMClassifier:
    """Return an unfitted classifier, with `settings` overriding `DEFAULT_SETTINGS`."""
    return LGBMClassifier(**{**DEFAULT_SETTINGS, **settings})


def validate_settings(settings: Mapping[str, Any]) -> None:
    """Raise `PromptingError` for `settings` that LightGBM would ignore or later reject."""
    if not settings:
        return
    valid_names = create_classifier().get_params()
    if unknown_names := sorted(set(settings) - set(valid_names)):
        raise PromptingError(
            f"no classifier setting {unknown_names[0]!r}; choose from {', '.join(valid_names)}"
        )
    features = np.random.default_rng(0).random((200, 4), np.float32)
    try:
        classifier = create_classifier(**settings).fit(features, features[:, 0] > 0.5)
        convert_booster(classifier.booster_, features)
    except (LightGBMError, TypeError, ValueError) as error:
        raise PromptingError(f"LightGBM rejects the classifier's settings: {error}") from error


def convert_booster(booster: Any, features: NDArray[np.float32]) -> TreeEnsemble:
    """Convert `booster` for the model file, and verify the scores on a subset of `features`."""
    trees = TreeEnsemble.from_lightgbm(booster.dump_model())
    subset = features[:: len(features) // _VERIFIED_ROW_COUNT + 1]
    scores = [trees.predict_score(vector) for vector in subset]
    if not np.allclose(scores, booster.predict(subset, num_threads=1)):
        raise PromptingError("a model file holds only boosted trees with the binary objective")
    return trees
