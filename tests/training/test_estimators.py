"""`train(classifier=..., features=...)`: conversion to plain data, and its prompts."""

import json
import subprocess
import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from pydantic import TypeAdapter
from scipy.special import expit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import prompting
from prompting.classifier.scorers import EncodedScorer, Scorer
from prompting.training.balancing import BalancedRows
from prompting.training.estimators import fit_estimator

INFORMATIVE_COLUMN = 8
ESTIMATORS = [
    DecisionTreeClassifier(min_samples_leaf=5),
    RandomForestClassifier(10),
    ExtraTreesClassifier(10),
    GradientBoostingClassifier(n_estimators=20),
    HistGradientBoostingClassifier(max_iter=10),
    LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
    LogisticRegression(),
    make_pipeline(MinMaxScaler(), StandardScaler(), LogisticRegression()),
    LinearSVC(),
    SVC(kernel="linear"),
    SVC(),
    KNeighborsClassifier(),
    KNeighborsClassifier(weights="distance"),
]


@pytest.mark.parametrize("template", ESTIMATORS, ids=lambda template: repr(template)[:40])
def test_stored_form_scores_like_the_estimator_and_explains_its_scores(template):
    rng = np.random.default_rng(1)
    features = rng.random((460, 11), np.float32) * 100
    features[:, :7] //= 50  # the categorical columns
    labels = features[:, INFORMATIVE_COLUMN] + rng.normal(0, 5, 460) > 70
    estimator, scorer = fit_estimator(
        template, BalancedRows(features[:400], labels[:400], np.ones(400))
    )
    adapter = TypeAdapter(Scorer)
    stored = json.dumps(adapter.dump_python(scorer, mode="json", by_alias=True))
    scorer, vectors = adapter.validate_python(json.loads(stored)), features[400:]
    inputs = (
        scorer.encoding.encode_features(vectors) if isinstance(scorer, EncodedScorer) else vectors
    )
    if hasattr(estimator, "predict_proba"):
        expected = estimator.predict_proba(inputs)[:, 1]
    else:
        expected = expit(estimator.decision_function(inputs))
    scores = np.array([scorer.predict_score(vector) for vector in vectors])
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    contributions = np.array([scorer.compute_contributions(vector) for vector in vectors])
    assert np.ptp(scores - contributions.sum(axis=1)) < 1e-5
    assert np.abs(contributions).sum(axis=0).argmax() == INFORMATIVE_COLUMN


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifier": "forest"}, "must be a scikit-learn classifier"),
        ({"classifier": SVC}, "must be a scikit-learn classifier"),
        ({"classifier": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"classifier": GaussianNB()}, "cannot hold"),
        ({"classifier": SVC(kernel="poly")}, "cannot hold"),
        ({"classifier": KNeighborsClassifier(p=1)}, "cannot hold"),
        ({"classifier": make_pipeline(PolynomialFeatures(), SVC())}, "cannot hold"),
        ({"classifier": SVC(C=-1)}, "cannot be fitted"),
        ({"classifier": SVC(), "settings": {"max_depth": 3}}, "not both"),
        ({"features": ["time_in_stepp"]}, 'did you mean "time_in_step"'),
        ({"features": []}, "at least one"),
    ],
)
def test_unusable_option_is_rejected_before_training(home, logs, options, message):
    with pytest.raises(prompting.PromptingError, match=message):
        prompting.train(logs, home, on_progress=pytest.fail, **options)


def test_classifier_that_cannot_meet_the_budget_warns(home, logs):
    with pytest.warns(UserWarning, match="meets no need within budget=0,"):
        prompting.train(logs[:2], home, 0, balancer="none", classifier=DecisionTreeClassifier())


def test_forest_on_selected_features_prompts_from_its_file(home, logs, tmp_path):
    features = ["activity", "step", "*_pace", "time_since_event"]
    forest = RandomForestClassifier(15, min_samples_leaf=5)
    result = prompting.train(logs[2:12], home, 8, classifier=forest, features=features)
    assert not hasattr(forest, "estimators_")
    used_features = set(result.feature_importances.loc[lambda shares: shares > 0].index)
    assert "time_since_event" in used_features
    assert all(name in features or name.endswith("_pace") for name in used_features)

    prompting.save_model(result.model, path := tmp_path / "forest.model")
    assert json.loads(path.read_text())["version"] == 3
    prompts = prompting.replay(logs[:2], home, prompting.load_model(path), told=True).prompts
    assert prompts.equals(prompting.replay(logs[:2], home, result.model, told=True).prompts)
    assert "met" in set(prompts["verdict"])
    assert {text.split()[0] for text in prompts["top_features"]} <= used_features
    script = (
        "import sys, prompting; prompting.load_model(sys.argv[1]); "
        "assert not {'sklearn', 'lightgbm', 'pandas'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
