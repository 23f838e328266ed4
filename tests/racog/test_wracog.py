from itertools import count
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score, roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from racog import WRACOG, NoNewRowsWarning, compare


class SpyClassifier(DecisionTreeClassifier):
    training_sets: ClassVar[list] = []

    def fit(self, X, y):
        self.training_sets.append(np.array(X))
        return super().fit(X, y)


@pytest.fixture
def indexed_data():
    """A table whose first column is the row index, which identifies a synthetic row's donor."""
    SpyClassifier.training_sets.clear()
    rng = np.random.default_rng(0)
    return np.column_stack([np.arange(600), rng.normal(size=600)]), rng.random(600) < 0.15


@pytest.mark.parametrize("groups", [None, np.arange(600) // 20])
def test_validation_rows_are_excluded_from_training(indexed_data, groups):
    validation_rows = set()

    def score_model(model, X, y):
        validation_rows.update(X[:, 0])
        return model.score(X, y)

    sampler = WRACOG(SpyClassifier(), scoring=score_model, categorical_features=[0], random_state=0)
    sampler.fit_resample(*indexed_data, groups=groups)
    training_rows = set(np.vstack(SpyClassifier.training_sets)[:, 0])
    assert len(SpyClassifier.training_sets) > 2
    assert validation_rows == set(sampler.validation_indices_) == set(range(600)) - training_rows
    if groups is not None:
        assert not {row // 20 for row in training_rows} & {row // 20 for row in validation_rows}


def test_max_fit_rows_limits_fits_but_not_output(indexed_data):
    sampler = WRACOG(SpyClassifier(), max_fit_rows=120, max_rounds=3, max_drop=None, random_state=0)
    _, y = sampler.fit_resample(*indexed_data)
    assert len(SpyClassifier.training_sets) == 4
    assert max(map(len, SpyClassifier.training_sets)) < 240
    assert y.mean() > 0.4


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight={"fall": 2, "ok": 1}),
        LinearSVC(),
        MultinomialNB(),
        LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
        XGBClassifier(n_estimators=5, n_jobs=1),
        make_pipeline(make_column_transformer((OneHotEncoder(), ["ward"])), LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_accepts_common_classifiers(estimator, falls_data):
    X, _ = WRACOG(estimator, max_rounds=2, random_state=0).fit_resample(*falls_data)
    assert len(X) > 450


def test_classifier_error_propagates(falls_data):
    with pytest.raises(ValueError, match="'C' parameter"):
        WRACOG(LogisticRegression(C=-1)).fit_resample(*falls_data)


@pytest.mark.parametrize(
    "equivalent_scorings",
    [("sensitivity", "recall", recall_score), ("f1", f1_score), ("roc_auc", roc_auc_score)],
)
def test_metrics_score_minority_class_regardless_of_label(equivalent_scorings, falls_data):
    X, y = falls_data
    histories = []
    for scoring in equivalent_scorings:
        for labels in (y, (y == "ok").astype(int)):
            sampler = WRACOG(LogisticRegression(), scoring=scoring, max_rounds=2, random_state=0)
            sampler.fit_resample(X, labels)
            histories.append(sampler.history_["score"])
    assert np.ptp(histories, axis=0).max() < 1e-9


def test_no_rows_are_added_without_misclassifications(falls_data):
    sampler = WRACOG(DummyClassifier(strategy="constant", constant="fall"), window=4)
    with pytest.warns(NoNewRowsWarning, match="class fall: the classifier already") as caught:
        assert len(sampler.set_params(max_rounds=9).fit_resample(*falls_data)[0]) == 400
    assert caught[0].filename == __file__
    assert (sampler.stop_reason_, len(sampler.history_)) == ("settled", 5)


def test_paper_settings_add_exactly_the_misclassified_rows(falls_data):
    sampler = WRACOG.paper(LogisticRegression(), sweeps=2, max_rounds=4, random_state=0)
    X, _ = sampler.fit_resample(*falls_data)
    history = sampler.history_
    assert (sampler.stop_reason_, sampler.n_rounds_) == ("max_rounds", 4)
    assert len(X) - 400 == history["added"].sum() == history["missed"].sum() > 0
    assert history["score"].iloc[-1] > history["score"].iloc[0]


def test_rounds_that_lower_score_are_discarded(falls_data):
    scores = (0.8 if i < 4 else 0.2 for i in count())
    sampler = WRACOG(
        scoring=lambda *_: next(scores), max_rounds=20, use_validation_rows=False, random_state=0
    )
    X, _ = sampler.fit_resample(*falls_data)
    assert sampler.n_rounds_ == 2
    assert len(X) - 400 == sampler.history_["added"][:3].sum()


def test_warns_if_all_rounds_are_discarded(falls_data):
    scores = (0.2 if i else 0.9 for i in count())
    with pytest.warns(NoNewRowsWarning, match="class fall: they made the validation score worse"):
        X, _ = WRACOG(scoring=lambda *_: next(scores), random_state=0).fit_resample(*falls_data)
    assert len(X) == 400


def test_warning_names_only_class_without_new_rows():
    y = np.repeat(["apart", "common", "mixed"], [40, 300, 60])
    X = np.random.default_rng(0).normal(size=(400, 1)) + 100 * (y == "apart")[:, None]
    with pytest.warns(NoNewRowsWarning) as caught:
        _, y_resampled = WRACOG(max_drop=None, random_state=0).fit_resample(X, y)
    assert ["class apart" in str(warning.message) for warning in caught] == [True]
    assert (y_resampled == "mixed").sum() > 60


def test_rows_among_the_majority_are_rejected():
    rng = np.random.default_rng(0)
    y = np.arange(3000) < 300
    X = rng.normal(size=(3000, 2)) + 2 * y[:, None]
    overlap_fractions = []
    for reject in (False, True):
        sampler = WRACOG(DummyClassifier(), reject_majority=reject, random_state=0)
        overlap_fractions.append((sampler.fit_resample(X, y)[0][3000:].sum(axis=1) < 1.5).mean())
    assert overlap_fractions[1] < overlap_fractions[0] / 4


def test_majority_filter_separates_class_in_middle_of_range():
    rng = np.random.default_rng(0)
    y = np.arange(3000) < 300
    X = np.where(y, rng.normal(size=3000), rng.uniform(-4, 4, 3000))[:, None]
    new_rows = WRACOG(DummyClassifier(), random_state=0).fit_resample(X, y)[0][3000:]
    assert np.abs(new_rows).mean() < 0.85 * np.abs(X[y]).mean()


def test_multiclass_counts_respect_sampling_strategy():
    rng = np.random.default_rng(0)
    y = np.repeat(["a", "b", "c"], [40, 300, 60])
    X = pd.DataFrame({"x": rng.normal(size=400)})
    sampler = WRACOG(sampling_strategy={"c": 100, "a": 90}, max_drop=None, random_state=0)
    X_resampled, y_resampled = sampler.fit_resample(X, y)
    for label, max_count in [("a", 90), ("c", 100)]:
        assert 0.9 * max_count <= (y_resampled == label).sum() <= max_count
        assert (
            X_resampled["x"][y_resampled == label]
            .between(*X["x"][y == label].agg(["min", "max"]))
            .all()
        )


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1] * 400, "too few groups"), ([1, 2], "one label for each"), ([None] * 400, "no label")],
)
def test_invalid_groups_raise_with_cause(groups, message, falls_data):
    with pytest.raises(ValueError, match=message):
        WRACOG().fit_resample(*falls_data, groups=groups)


def test_g_mean_exceeds_duplication_and_smote_on_simulated_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 6))).assign(kind=rng.choice(list("abc"), 2000))
    y = X[0] + X[1] + (X["kind"] == "a") + rng.normal(size=2000) > 3
    result = compare(X, y, methods=["duplicate", "smote", "wracog"], classifiers=["tree"])
    g_mean = result.summary()["g_mean"]["tree"]
    assert g_mean["wracog"] > max(g_mean["duplicate"], g_mean["smote"])
