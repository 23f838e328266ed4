import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy.stats import ttest_rel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from racog import RACOGBoost, SMOTEBoost, TableEncoder, bagged_tomek, borderline_tomek, compare
from racog.comparison import names
from racog.comparison.classifiers import TiedNeighbours
from racog.comparison.methods import METHODS

FAST_OPTIONS = {"methods": ["none", "wracog"], "classifiers": ["tree", "logistic"], "n_folds": 3}


def test_all_methods_run_and_balancing_raises_recall(falls_data):
    assert list(METHODS) == list(names.METHODS)
    summary = compare(
        *falls_data, methods=list(METHODS), classifiers=["logistic"], n_folds=2
    ).summary()
    metrics = summary.loc["logistic"]
    assert list(metrics.index) == list(METHODS)
    assert (metrics["sensitivity"].drop(["none", "tomek"]) > metrics["sensitivity"]["none"]).all()
    deficit = ((falls_data[1] == "ok").sum() - (falls_data[1] == "fall").sum()) / 2
    added = metrics["rows_added"][["none", "racog", "undersample", "smoteboost"]]
    assert list(added) == [0, deficit, -deficit, 10 * deficit]


def test_all_classifiers_score_above_chance(falls_data):
    result = compare(
        *falls_data, methods="class_weight", classifiers=list(names.CLASSIFIERS), n_folds=2
    )
    assert list(result.summary()["auc"] > 0.6) == [True] * len(names.CLASSIFIERS)


def test_random_labels_score_at_chance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 4)), rng.random(1500) < 0.15
    result = compare(X, y, methods=["duplicate", "racog_local", "wracog"], classifiers=["knn"])
    assert result.summary()["auc"].between(0.43, 0.57).tolist() == [True] * 3


def test_grouped_folds_prevent_identity_leakage():
    rng = np.random.default_rng(0)
    person = np.arange(1000) // 10
    X, y = rng.normal(size=(100, 3))[person], (rng.random(100) < 0.3)[person]
    by_row, by_person = (
        compare(X, y, groups=groups, methods="threshold", classifiers="tree")
        .summary()["auc"]
        .item()
        for groups in (None, person)
    )
    assert by_row > 0.99
    assert by_person < 0.65


def test_results_are_the_same_in_processes_and_on_dask(falls_data):
    serial_folds = compare(*falls_data, **FAST_OPTIONS).folds.drop(columns="seconds")
    pd.testing.assert_frame_equal(
        compare(*falls_data, **FAST_OPTIONS, n_jobs=2).folds[serial_folds.columns], serial_folds
    )
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **options), joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(
            compare(*falls_data, **FAST_OPTIONS).folds[serial_folds.columns], serial_folds
        )


def test_metrics_and_t_tests_match_scikit_learn_and_scipy(falls_data, tmp_path):
    result = compare(*falls_data, **FAST_OPTIONS)
    folds = result.folds.set_index(["classifier", "method"]).sort_index()
    rows = result.test_rows[0]
    auc = roc_auc_score(falls_data[1][rows] == "fall", result.scores["tree", "wracog"][rows])
    assert folds["auc"]["tree", "wracog"].iloc[0] == auc
    test = result.t_tests().query("classifier == 'tree' and metric == 'g_mean'").iloc[0]
    expected = ttest_rel(folds["g_mean"]["tree", "wracog"], folds["g_mean"]["tree", "none"])
    assert (test["t"], test["p"]) == pytest.approx(tuple(expected))
    assert test["p_corrected"] > test["p"]
    summary, *_, plot = result.save(tmp_path / "new")
    assert len(pd.read_csv(summary)) == 4
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_failing_method_is_reported_without_aborting_others():
    y = np.arange(100) < 20
    result = compare(y[:, None] * 1.0, y, methods=["adasyn", "none"], classifiers="tree")
    assert list(result.summary().index) == [("tree", "none")]
    assert "adasyn with tree failed" in result.report()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["smite"]}, "no method 'smite'"),
        ({"classifiers": []}, "no classifier"),
        ({"positive": "slip"}, "No row has the label 'slip'"),
        ({"groups": np.arange(400) % 3}, "Class fall is in only 3 group"),
    ],
)
def test_invalid_option_raises_with_its_value(options, message, falls_data):
    with pytest.raises(ValueError, match=message):
        compare(*falls_data, **options)


def test_tied_neighbours_all_vote():
    model = TiedNeighbours().fit(np.zeros((20, 2)), np.arange(20) >= 5)
    assert model.predict_proba([[1, 1]]).tolist() == [[0.25, 0.75]]
    X = np.random.default_rng(0).normal(size=(200, 3))
    model, reference = (
        estimator.fit(X[:150], X[:150, 0] > 0)
        for estimator in (TiedNeighbours(), KNeighborsClassifier())
    )
    np.testing.assert_allclose(model.predict_proba(X[150:]), reference.predict_proba(X[150:]))


@pytest.mark.parametrize("create_model", [SMOTEBoost, RACOGBoost, borderline_tomek, bagged_tomek])
def test_ensembles_and_recipes_accept_mixed_type_table(create_model, falls_data):
    X, y = falls_data
    model = create_model(random_state=0).fit(X[:300], y[:300])
    assert set(model.predict(X[300:])) == {"fall", "ok"}
    assert roc_auc_score(y[300:] == "fall", model.predict_proba(X[300:])[:, 0]) > 0.7


@pytest.mark.parametrize("create_model", [SMOTEBoost, RACOGBoost])
def test_boosting_outperforms_single_stump(create_model):
    X = np.random.default_rng(0).random((600, 2))
    y = (X > 0.6).all(axis=1)
    stump = DecisionTreeClassifier(max_depth=1)
    single_score, boosted_score = (
        create_model(stump, n_estimators=n, random_state=0).fit(X, y).score(X, y) for n in (1, 20)
    )
    assert single_score < 0.8 < 0.95 < boosted_score


def test_encoder_handles_unseen_values_and_rejects_reordered_columns(falls_data):
    X, y = falls_data
    encoder = TableEncoder().fit(X)
    unseen_features = encoder.transform(
        pd.DataFrame({"age": [None], "dose": [1.0], "ward": ["west"]})
    )
    assert unseen_features[0, 0] == 0
    assert not unseen_features[0, -3:].any()
    assert LogisticRegression().fit(encoder.transform(X), y).predict(unseen_features).shape == (1,)
    with pytest.raises(ValueError, match="columns it was fitted on"):
        encoder.transform(X[["dose", "age", "ward"]])
