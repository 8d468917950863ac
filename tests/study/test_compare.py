import os

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from evoframe.study import compare
from evoframe.study.cross_validation import _seeded
from evoframe.study.statistics import corrected_t_test

TIMES = ["fit_seconds", "predict_seconds"]


def test_holdout_uses_scikit_learns_splits_and_a_seed_for_each(data, models):
    X, y = data
    cells = compare(models, {"d": data}).cells.query("model == 'tree'")
    splits = StratifiedShuffleSplit(10, test_size=0.25, random_state=0).split(X, y)
    expected = [
        clone(models["tree"]).set_params(random_state=seed).fit(X[a], y[a]).score(X[b], y[b])
        for seed, (a, b) in enumerate(splits)
    ]
    np.testing.assert_allclose(cells["C"], expected)
    assert models["tree"].random_state is None


def test_kfold_scores_come_from_the_pooled_confusion_matrix(data):
    X, y = data
    study = compare([GaussianNB()], {"d": data}, folds=10)
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    predicted = cross_val_predict(GaussianNB(), X, y, cv=folds)
    rates, shares = recall_score(y, predicted, average=None), np.bincount(y) / len(y)
    accuracy = rates @ shares
    found = study.summary.loc[("d", "GaussianNB"), ["error", "C", "S2", "minimum_sensitivity"]]
    expected = [1 - accuracy, accuracy, rates**2 @ shares - accuracy**2, rates.min()]
    np.testing.assert_allclose(found, expected)
    assert study.cells["S2"].mean() > 2 * found["S2"]


def test_regressors_are_scored_and_ranked_by_fit():
    datasets = {seed: make_regression(60, 3, noise=9, random_state=seed) for seed in range(2)}
    study = compare([DummyRegressor(), LinearRegression()], datasets, folds=3)
    folds = KFold(3, shuffle=True, random_state=0)
    for measure, scoring in {"r2": "r2", "rmse": "neg_root_mean_squared_error"}.items():
        expected = cross_val_score(LinearRegression(), *datasets[1], cv=folds, scoring=scoring)
        assert study.table(measure).loc["1", "LinearRegression"] == pytest.approx(
            abs(expected.mean())
        )
    assert study.ranking().ranks.to_dict() == {"LinearRegression": 1, "DummyRegressor": 2}
    assert "RMSE" in study.to_markdown()


@pytest.mark.parametrize("protocol", [{"folds": 3, "repeats": 2}, {"repeats": 6}])
def test_groups_keep_copies_of_a_row_out_of_the_test(protocol):
    groups = np.repeat(np.arange(60), 6)
    X, y = groups[:, None], np.random.default_rng(0).integers(2, size=60)[groups]
    datasets = {"leaky": (X, y), "grouped": (X, y, groups.astype(str))}
    errors = compare({"tree": DecisionTreeClassifier()}, datasets, **protocol).table()["tree"]
    assert errors["leaky"] < 0.05
    assert errors["grouped"] > 0.2


def test_t_tests_pair_the_splits(data, models):
    study = compare(models, {"d": data}, repeats=6)
    errors = study.cells.pivot(index="split", columns="model", values="error")
    expected = corrected_t_test(errors["bayes"] - errors["tree"], 24 / 69)
    assert tuple(study.t_tests().loc[0, ["t", "p"]]) == pytest.approx(expected)


@pytest.mark.slow
def test_results_do_not_depend_on_the_workers(data, models):
    models["lambda"] = make_pipeline(FunctionTransformer(lambda X: X**2), models["tree"])
    one, two = (compare(models, {"d": data}, repeats=3, n_jobs=n).cells for n in (1, 2))
    pd.testing.assert_frame_equal(one.drop(columns=TIMES), two.drop(columns=TIMES))


def test_a_failing_model_is_reported_and_the_rest_are_ranked(data, models):
    models["broken"] = SVC(C=-1)
    with pytest.warns(UserWarning, match="4 of 12 cells failed, first 'broken' on 'a'"):
        study = compare(models, {"a": data, "b": (data[0][:, :2], data[1])}, repeats=2)
    assert set(study.failures["model"]) == {"broken"}
    assert set(study.ranking().ranks.index) == {"bayes", "tree"}
    assert "'C' parameter" in study.to_markdown()


def test_a_study_in_which_everything_fails_still_reports(data, tmp_path, undrawn):
    with pytest.warns(UserWarning, match="cells failed"):
        study = compare({"a": SVC(C=-1), "b": SVC(C=-2)}, {"d": data}, repeats=2)
    study.write(tmp_path)
    assert "Failed cells" in (tmp_path / "study.html").read_text("utf-8")


@pytest.mark.slow
def test_a_model_that_kills_its_worker_fails_alone(data, models):
    models["crash"] = make_pipeline(FunctionTransformer(lambda X: os._exit(1)), GaussianNB())
    with pytest.warns(UserWarning, match="worker process died"):
        study = compare(models, {"d": data}, repeats=2, n_jobs=2)
    assert study.failures["model"].tolist() == ["crash", "crash"]


def test_sizes_come_in_each_models_own_unit(data):
    stumps = RandomForestClassifier(4, max_depth=1)
    models = [LogisticRegression(), stumps, MLPClassifier((3, 2), max_iter=1), DummyClassifier()]
    cells = compare(models, {"d": data}, repeats=1).cells
    assert cells["size"].fillna(0).tolist() == [18, 12, 5, 0]
    assert cells["size_unit"].tolist() == ["terms", "nodes", "hidden units", ""]
    assert cells["warning"][2].startswith("ConvergenceWarning")


def test_progress_counts_every_cell_and_estimates_the_rest(data, models, capsys):
    seen = []
    compare(models, {"d": data}, repeats=2, progress=seen.append)
    assert [status.done for status in seen] == [0, 1, 2, 3, 4]
    assert seen[0].seconds_left is None
    assert seen[1].seconds_left > seen[-1].seconds_left == 0
    compare(models, {"d": data}, repeats=2, progress=True)
    assert "left" in capsys.readouterr().err


def test_any_container_of_rows_gives_the_same_scores(data):
    X, y = data
    shuffled_index = np.arange(len(y))[::-1] + 1
    datasets = {
        "array": data,
        "lists": (X.tolist(), y.tolist()),
        "sparse": (sparse.coo_matrix(X), y),
        "table": (pd.DataFrame(X, shuffled_index), pd.Series(y.astype(str), dtype="category")),
    }
    errors = compare([DecisionTreeClassifier(max_depth=1)], datasets, repeats=2).table()
    assert errors.iloc[:, 0].nunique() == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": 3, "test_size": 0.2}, "not both"),
        ({"folds": 1}, "folds must be"),
        ({"test_size": 25}, "between 0 and 1"),
        ({"seed": None}, "seed must be"),
        ({"models": []}, "no models"),
        ({"models": [SVC]}, "must be an estimator"),
        ({"models": [SVC(), SVC(C=2)]}, "Two models"),
        ({"models": [SVC(), LinearRegression()]}, "study of its own"),
        ({"datasets": ["irs"]}, "iris"),
        ({"datasets": ["iris"], "models": [LinearRegression()]}, "A regressor needs numbers"),
        ({"datasets": ([[1]], [1])}, "Give the data sets as"),
        ({"datasets": {"d": ([[1], [2]], [0.5, 0.7])}}, "'d': the target is a quantity"),
        ({"datasets": {"d": ([[1], [2]], [0, None])}}, "no target"),
        ({"datasets": {"d": ([[1], [2]], [0, 1, 1])}}, "as many"),
        ({"datasets": {"d": ([[1], [2], [3]], [*"aab"])}}, "class 'b' has one row"),
    ],
)
def test_mistakes_are_refused_before_any_fit(data, models, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(**{"models": models, "datasets": {"d": data}, **change})


def test_draws_from_the_global_generator_follow_the_seed_and_leave_it_alone(data):
    by_lot = make_pipeline(SelectKBest(lambda X, y: np.random.random(5), k=1), GaussianNB())
    errors = []
    for state in (1, 2):
        np.random.seed(state)
        errors.append(compare([by_lot], {"d": data}).cells["error"].tolist())
        assert np.random.random() == np.random.RandomState(state).random()
    assert errors[0] == errors[1]


@pytest.mark.parametrize(("given", "used"), [(None, 7), (3, 3)])
def test_a_splitter_within_a_model_gets_the_seed_unless_it_has_one(given, used):
    search = GridSearchCV(SVC(), {"C": [1]}, cv=KFold(2, shuffle=True, random_state=given))
    assert _seeded(make_pipeline(search), 7)[0].cv.random_state == used
    assert search.cv.random_state == given


@pytest.mark.parametrize(
    ("groups", "complaint"), [([0, 1], "93 rows and groups has 2"), ([0] * 93, "two groups")]
)
def test_groups_that_cannot_be_split_are_refused(data, models, groups, complaint):
    with pytest.raises(ValueError, match=complaint):
        compare(models, {"d": (*data, groups)})
