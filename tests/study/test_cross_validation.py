import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor, load_dataset
from evoframe.study import compare, cross_validate, cross_validation
from evoframe.study.scores import TermValues, auc_interval, recurrence
from evoframe.study.splits import Dataset, Protocol

pytestmark = pytest.mark.filterwarnings("ignore:Column .* lies outside")
QUICK = ResponseSurfaceClassifier(generations=0, population_size=6, random_state=0)


def counting(y):
    return pd.DataFrame({"x": np.arange(len(y)) / 2}), list(y)


def splits_of(n_folds, groups=None, order=None):
    y = np.arange(len(groups if order is None else order)) % 2
    return Protocol(n_folds, None, 1, 0).splits(
        Dataset(*counting(y), groups, order, classifies=True)
    )


def test_scores_equal_scikit_learns_on_the_same_folds():
    X, y = load_dataset("wine")
    X = X.iloc[:, :3]
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)  # imputed afresh in each fold
    result = cross_validate(QUICK, X, y, folds=2)
    cv = StratifiedKFold(2, shuffle=True, random_state=0)
    expected = cross_val_predict(QUICK, X, y, cv=cv)
    assert result.predictions["prediction"].tolist() == expected.tolist()
    assert result.scores["accuracy"] == accuracy_score(y, expected)
    assert result.scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(y, expected))
    majority = cross_val_predict(DummyClassifier(), X, y, cv=cv)
    assert result.baseline["accuracy"] == accuracy_score(y, majority)


@pytest.mark.parametrize("y", ["a" * 12 + "b", "a" * 9 + "bbcc", "aabbccdd"])
def test_classes_of_one_or_two_rows(y):
    assert cross_validate(DummyClassifier(), *counting(y)).predictions.notna().all(axis=None)


@pytest.mark.parametrize("n_groups", [5, 20, 3000])
def test_each_row_is_tested_once_and_no_group_is_split(n_groups):
    groups = np.arange(n_groups * 4) // 4
    tests = [split.test for split in splits_of(5, groups)]
    assert len(tests) == 5
    assert sorted(np.concatenate(tests)) == [*range(len(groups))]
    assert sum(len(set(groups[rows])) for rows in tests) == n_groups


def test_few_groups_give_fewer_folds_and_few_rows_none():
    with pytest.warns(UserWarning, match="only 3 folds"):
        assert cross_validate(GaussianNB(), *counting("ab" * 6), groups=[*"xyz"] * 4).n_folds == 3
    with pytest.warns(UserWarning, match="no cross-v"), pytest.raises(ValueError, match="No fold"):
        cross_validate(GaussianNB(), *counting("abab"))


def test_forward_folds_are_scikit_learns_in_a_study_too():
    X, y = load_dataset("diabetes")
    X, y = X.iloc[:60, :2], y[:60]
    order = np.random.default_rng(0).permutation(len(y))
    result = cross_validate(LinearRegression(), X, y, order=order, folds=2)
    study = compare([LinearRegression()], {"d": (X, y, None, order)}, folds=2)
    assert study.cells["rmse"].tolist() == pytest.approx(result.fold_scores)
    for fold, split in enumerate(TimeSeriesSplit(2).split(order), 1):
        past, future = (np.flatnonzero(np.isin(order, part)) for part in split)
        rows = result.predictions[result.predictions["fold"] == fold]
        assert rows.index.tolist() == future.tolist()
        expected = LinearRegression().fit(X.iloc[past], y.iloc[past]).predict(X.iloc[future])
        np.testing.assert_allclose(rows["prediction"], expected)


@settings(max_examples=50)
@given(st.lists(st.integers(0, 12), min_size=10, max_size=60), st.integers(2, 9))
def test_forward_folds_never_split_a_tie_and_leave_no_later_row_out(order, n_folds):
    order = np.array(order)
    tests = [split.test for split in splits_of(n_folds, order=order)]
    assert len(tests) <= n_folds
    for place, rows in enumerate(tests):
        later = np.flatnonzero(order >= order[rows].min())
        assert sorted(np.concatenate(tests[place:])) == later.tolist()
        assert len(order) - len(later) >= 4


@pytest.mark.parametrize("stay", [3, 30])
def test_groups_and_order_combine(stay):
    groups = np.repeat(range(40), 6)
    order = groups + np.random.default_rng(0).integers(0, stay, len(groups))
    splits = splits_of(4, groups, order)
    assert len(splits) == 4
    for train, test, *_ in splits:
        assert order[train].max() < order[test].min()
        assert set(groups[train]).isdisjoint(groups[test])


@pytest.mark.parametrize(
    ("model", "name", "slope", "order", "expected"),
    [
        (ResponseSurfaceRegressor(generations=0), "day", 1, None, "day"),
        (DummyRegressor(), "day", 1, None, "day"),
        (DummyRegressor(), "day", 0, None, None),
        (DummyRegressor(), "day", 1, False, None),
        (DummyRegressor(), "born", 1, None, None),
    ],
)
def test_folds_run_forward_only_for_a_trend_in_the_date_of_observation(
    model, name, slope, order, expected
):
    days, noise = pd.date_range("1990-01-01", periods=80), np.random.default_rng(0).normal(size=80)
    X = pd.DataFrame({name: days.strftime("%Y-%m-%d")})
    y = slope * np.arange(80) + 9 * (days.day_of_week == 6) + noise
    assert cross_validate(model, X, y, order=order, folds=2).to_dict()["order_by"] == expected


@pytest.mark.filterwarnings("ignore:Several rows share")
def test_a_repeated_key_is_the_group_for_any_model():
    X = pd.DataFrame({"patient": np.arange(120) // 4, "x": np.cos(np.arange(120))})
    rows = cross_validate(Spy(), X, X["x"]).predictions
    assert (
        set(rows["prediction"]) == {24} and rows.groupby(X["patient"])["fold"].nunique().max() == 1
    )
    assert not cross_validate(Spy(), X, X["x"], groups=False).predictions["prediction"].any()
    assert "30 groups" in compare([Spy()], {"d": (X, X["x"])}, repeats=1).settings["Data set d"]


def test_a_target_that_is_a_code_for_missing_is_not_scored():
    X, y = counting(np.r_[-999, -999, np.arange(2, 50)])
    with pytest.warns(UserWarning, match="999"):
        cells = compare([LinearRegression()], {"d": (X, y)}, folds=2).cells
    assert cells["n_test"].sum() == 48 and cells["rmse"].max() < 1e-9


def test_a_mistyped_target_is_not_scored_unless_it_is_kept(undrawn):
    X, y = counting(20 + np.arange(60) + np.cos(np.arange(60)))
    y[7] *= 100
    with pytest.warns(UserWarning, match="mistyped"):
        usual = cross_validate(ResponseSurfaceRegressor(generations=0), X, y, folds=2)
    assert usual.scores["r2"] > 0.99 and "mistyped targets (1)" in usual.remarks[0]
    model = ResponseSurfaceRegressor(generations=0, keep=pd.Index(["y"]))
    kept = cross_validate(model, X, y, folds=2)
    assert kept.scores["r2"] < 0.5 and "Residuals" in kept.to_html()


def test_any_model_is_scored_on_the_rows_that_fit_scores():
    X, y = counting(20 + np.arange(60) + np.cos(np.arange(60)))
    y[7] *= 100
    with pytest.warns(UserWarning, match=r"mistyped targets \(1\)"):
        cells = compare([LinearRegression()], {"d": (X, y)}, folds=2).cells
    assert cells["n_test"].sum() == 59 and cells["r2"].min() > 0.99
    alone = cross_validate(LinearRegression(), X, y, folds=2)
    assert alone.fold_scores == pytest.approx(cells["rmse"].tolist())
    assert alone.model.coef_ == pytest.approx([2], abs=0.05)
    keeping = ResponseSurfaceRegressor(generations=0, keep=["y"])
    assert compare([keeping], {"d": (X, y)}, folds=2).cells["n_test"].sum() == 60


def test_a_class_that_the_past_lacks_has_no_probability():
    y = [*"bc" * 10, *"abc" * 7]
    rows = cross_validate(GaussianNB(), *counting(y), order=range(41), folds=2).predictions
    first = rows[rows["fold"] == 1].filter(like="probability_")
    assert not first["probability_a"].any() and np.allclose(first.sum(axis=1), 1)


class Spy(RegressorMixin, BaseEstimator):
    """Predicts how many groups it was fitted on, and spends its time limit and 2 s more."""

    now = 0.0

    def __init__(self, time_limit=None):
        self.time_limit = time_limit

    def fit(self, X, y, groups=None):
        self.n_groups_ = len(set(() if groups is None else groups))
        Spy.now += (self.time_limit or 0) + 2
        return self

    def predict(self, X):
        return np.full(len(X), self.n_groups_)


@pytest.mark.parametrize("model", [Spy(), make_pipeline(StandardScaler(), Spy())])
def test_a_model_that_takes_groups_gets_those_of_its_training_rows(model):
    result = cross_validate(model, *counting(range(40)), groups=np.arange(40) // 4)
    assert set(result.predictions["prediction"]) == {8}


def test_every_search_and_its_overrun_fit_into_the_time_limit(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: Spy.now, perf_counter=time.perf_counter)
    monkeypatch.setattr(cross_validation, "time", clock)
    started = Spy.now
    assert cross_validate(Spy(), *counting(range(40)), time_limit=60).n_folds == 5
    assert 50 < Spy.now - started <= 60
    with pytest.warns(UserWarning, match="ran out after 2 of 5"):
        cross_validate(Spy(), *counting(range(40)), time_limit=7.5)


def test_the_aucs_interval_is_delongs_and_copies_in_a_group_do_not_narrow_it():
    rng = np.random.default_rng(0)
    y = rng.random(80) < 0.4
    risks = (0.2 * y + 0.8 * rng.random(80)).round(1)
    wins = (np.sign(risks[y, None] - risks[~y]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    expected = wins.mean() + 1.96 * np.sqrt(variance) * np.array([-1, 1])
    assert auc_interval(y, risks) == pytest.approx(expected, abs=1e-4)
    copies = (np.tile(column, 4) for column in (y, risks, range(80)))
    assert auc_interval(*copies) == pytest.approx(expected, abs=0.003)


def test_a_nearby_knot_or_another_class_is_the_same_term():
    x = np.linspace(0, 100, 200)

    def term(name, values, columns=("x",)):
        values = values - values.mean()
        return TermValues(name, columns, values / np.linalg.norm(values))

    own = [term("a: hinge at 80", np.maximum(x - 80, 0))]
    folds = [
        [term("a: hinge at 78", np.maximum(x - 78, 0))],
        [term("b: hinge at 80", -np.maximum(x - 80, 0)), term("a: x", x)],
        [term("a: hinge at 20", np.maximum(20 - x, 0)), term("b: x", -x)],
        [term("a: twin", np.maximum(x - 80, 0), ("twin",))],
    ]
    expected = {"a: hinge at 80": 2, "a: x": 2, "a: hinge at 20": 1, "a: twin": 1}
    assert recurrence(own, folds) == expected


def test_groups_and_order_may_be_named():
    X = pd.DataFrame({"t": np.arange(60)[::-1], "site": np.arange(60) // 3})
    named = cross_validate(LinearRegression(), X, X["t"] ** 2, groups="site", order="t")
    given = cross_validate(LinearRegression(), X, X["t"] ** 2, groups=X["site"], order=X["t"])
    pd.testing.assert_frame_equal(named.predictions, given.predictions)
    assert named.predictions["fold"].dropna().is_monotonic_decreasing
    with pytest.raises(ValueError, match="Did you mean 'site'"):
        cross_validate(LinearRegression(), X, X["t"], groups="sites")
