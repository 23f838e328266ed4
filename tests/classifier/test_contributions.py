"""Feature contributions, against LightGBM's own and against the scores that they explain."""

from dataclasses import replace

import numpy as np
import pytest

import prompting
from prompting.classifier.explanation import compute_contributions
from prompting.classifier.trees import TreeEnsemble
from prompting.features.step_features import ACTIVITY_COLUMN, get_feature_names
from prompting.training.boosting import create_classifier


@pytest.mark.parametrize("max_depth", [1, 6, 11])
def test_shapley_values_equal_those_of_lightgbm(max_depth):
    rng = np.random.default_rng(0)
    features = rng.random((1500, 9), np.float32)
    labels = features[:, 0] * features[:, 1] + np.sin(9 * features[:, 2]) > rng.random(1500)
    settings = {"num_leaves": 60, "colsample_bytree": 1, "min_child_samples": 5, "n_estimators": 20}
    booster = create_classifier(max_depth=max_depth, **settings).fit(features, labels).booster_
    trees = TreeEnsemble.from_lightgbm(booster.dump_model())
    values = [trees.compute_shapley_values(vector) for vector in features[:20]]
    expected = booster.predict(features[:20], pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(values, expected, atol=1e-4)


def test_contributions_add_up_to_the_need_score(training_result):
    classifier, vectors = (
        training_result.model.marked_classifier,
        training_result.sample_vectors[True],
    )
    scores = np.array([classifier.predict_score(vector) for vector in vectors])
    vectors, scores = vectors[scores > 0], scores[scores > 0]  # a negative score is clipped
    constants = scores - [compute_contributions(classifier, vector).sum() for vector in vectors]
    assert np.ptp(scores) > 0.3
    for activity_index in np.unique(vectors[:, ACTIVITY_COLUMN]):
        assert np.ptp(constants[vectors[:, ACTIVITY_COLUMN] == activity_index]) < 1e-9


def test_trees_without_row_fractions_are_still_additive(training_result):
    trees, vectors = (
        training_result.model.marked_classifier.imminent_scorer,
        training_result.sample_vectors[True],
    )
    is_leaf = trees.left_children == np.arange(len(trees.left_children))
    trees = replace(trees, node_values=trees.node_values * is_leaf)  # as release 0.2.0 stored them
    constants = [trees.sum_leaves(row) - trees.compute_shapley_values(row).sum() for row in vectors]
    assert np.ptp(constants) < 1e-9


@pytest.mark.parametrize("told", [True, False])
def test_replayed_prompts_name_their_top_features(training_result, home, logs, told):
    model = training_result.model
    top_features = prompting.replay(logs[:2], home, model, told).prompts["top_features"]
    traced = prompting.replay(logs[:2], home, model, told, trace=True).prompts["top_features"]
    assert len(top_features) > 0
    assert list(top_features) == list(traced)
    for text in top_features:
        names, values = zip(*(part.rsplit(" ", 1) for part in text.split("; ")), strict=True)
        assert set(names) <= set(get_feature_names(model.tracker.layout))
        assert list(map(float, values)) == sorted(map(float, values), reverse=True)
        assert float(values[0]) > 0


def test_prompts_at_every_budget_have_top_features(training_result, home, logs):
    model = training_result.model
    traced = prompting.replay(logs[:1], home, model, told=True, trace=True)
    generous = prompting.replay(logs[:1], home, replace(model, budget=max(model.budgets)), True)
    assert len(generous.runs[0].prompts) > len(traced.runs[0].prompts)
    assert [traced.get_top_features(0, prompt) for prompt in generous.runs[0].prompts] == list(
        generous.prompts["top_features"]
    )


def test_feature_importances_are_shares_of_the_features_that_the_trees_use(training_result):
    importances = training_result.feature_importances
    assert importances.sum() == pytest.approx(1)
    assert importances.is_monotonic_decreasing
    assert importances.iloc[0] > 5 * importances.median()
