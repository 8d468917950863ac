from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict

from evoframe import ResponseSurfaceClassifier, load_dataset
from evoframe.cli.shared import validation
from evoframe.cli.shared.recurrence import TermValues, recurrence
from evoframe.cli.shared.scores import Answers, Fold, Validation
from evoframe.cli.shared.validation import Clock, cross_validate, split_rows

pytestmark = pytest.mark.filterwarnings("ignore:Column .* lies outside")


def data_of(y, groups=None, X=None, order=None):
    X = pd.DataFrame({"x": np.arange(len(y)) / 2}) if X is None else X
    groups = None if groups is None else pd.Series(groups)
    order = None if order is None else pd.Series(order)
    return SimpleNamespace(X=X, y=pd.Series(y), groups=groups, order=order, task="classification")


def validate(data, folds):
    model = ResponseSurfaceClassifier(generations=1, population_size=6, random_state=0)
    clock = Clock(None, len(folds), 1)
    return model, cross_validate(model, data, folds, clock=clock, n_jobs=1, advance=lambda _: None)


def test_scores_equal_scikit_learns_on_the_same_folds():
    X, y = load_dataset("wine")
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)  # imputed afresh in each fold
    data = data_of(y, X=X)
    folds = split_rows(data, 3, seed=0)
    model, result = validate(data, folds)
    splits = [(np.setdiff1d(X.index, rows), rows) for rows in folds]
    expected = cross_val_predict(model, X, y, cv=splits)
    assert result.out_of_fold()["prediction"].tolist() == expected.tolist()
    assert result.scores["accuracy"] == accuracy_score(y, expected)
    assert result.scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(y, expected))
    majority = cross_val_predict(DummyClassifier(), X, y, cv=splits)
    assert result.baseline["accuracy"] == accuracy_score(y, majority)


@pytest.mark.filterwarnings("error:(?!Column)")
@pytest.mark.parametrize("y", ["a" * 12 + "b", "a" * 9 + "bbcc", "aabbccdd"])
def test_classes_of_one_or_two_rows(y):
    data = data_of(list(y))
    assert validate(data, split_rows(data, 5, seed=0))[1].out_of_fold().notna().all(axis=None)


@pytest.mark.parametrize(("n_groups", "n_folds"), [(3, 3), (20, 5), (3000, 5)])
def test_each_row_is_tested_once_and_no_group_is_split(n_groups, n_folds):
    groups = np.arange(n_groups * 4) % n_groups
    folds = split_rows(data_of(["a", "b"] * 2 * n_groups, groups), 5, seed=0)
    assert len(folds) == n_folds
    assert sorted(np.concatenate(folds)) == [*range(len(groups))]
    assert sum(len(set(groups[rows])) for rows in folds) == n_groups


def test_forward_folds_are_scikit_learns_and_train_only_on_the_past():
    X, y = load_dataset("wine")
    order = np.random.default_rng(0).permutation(len(y))
    data = data_of(y, X=X, order=order)
    model, result = validate(data, split_rows(data, 2, seed=0))
    for fold, split in zip(result.folds, TimeSeriesSplit(2).split(order), strict=True):
        past, future = (np.flatnonzero(np.isin(order, part)) for part in split)
        assert fold.rows.tolist() == future.tolist()
        expected = model.fit(X.iloc[past], y.iloc[past]).predict_proba(X.iloc[future])
        np.testing.assert_array_equal(fold.model.probabilities, expected)


@given(st.lists(st.integers(0, 12), min_size=2, max_size=60), st.integers(2, 9))
def test_forward_folds_never_split_a_tie_and_leave_no_later_row_out(order, n_folds):
    order = np.array(order)
    folds = split_rows(data_of(order % 2, order=order), n_folds, seed=0)
    assert len(folds) <= n_folds
    for place, rows in enumerate(folds):
        later = np.flatnonzero(order >= order[rows].min())
        assert sorted(np.concatenate(folds[place:])) == later.tolist()
        assert len(order) - len(later) >= 4


def test_a_class_that_the_past_lacks_has_no_probability():
    data = data_of([*"bc" * 10, *"abc" * 7], order=range(41))
    first = validate(data, split_rows(data, 2, seed=0))[1].folds[0].model.probabilities
    assert not first[:, 0].any() and first.sum(axis=1) == pytest.approx(1)


def test_the_aucs_interval_is_delongs_and_copies_in_a_group_do_not_narrow_it():
    rng = np.random.default_rng(0)
    y = rng.random(80) < 0.4
    risks = (0.2 * y + 0.8 * rng.random(80)).round(1)

    def interval(copies, groups):
        chances = np.tile(np.c_[1 - risks, risks], (copies, 1))
        answers = Answers(chances.argmax(axis=1), chances)
        fold = Fold(np.arange(80 * copies), 0, answers, answers)
        return Validation(data_of(np.tile(y, copies) * 1, groups), [fold], 1).auc_interval()

    wins = (np.sign(risks[y, None] - risks[~y]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    expected = wins.mean() + 1.96 * np.sqrt(variance) * np.array([-1, 1])
    assert interval(1, None) == pytest.approx(expected, abs=1e-4)
    assert interval(4, np.tile(range(80), 4)) == pytest.approx(expected, abs=0.003)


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


def test_too_few_rows_give_no_folds():
    assert split_rows(data_of(list("abab")), 5, seed=0) == []


def test_the_clock_fits_every_search_and_its_overrun_into_the_limit(monkeypatch):
    now = 0
    monkeypatch.setattr(validation, "time", SimpleNamespace(monotonic=lambda: now))
    clock = Clock(deadline=60, n_folds=5, n_jobs=1)
    first = clock.share(first=True)
    now += first + 2
    clock.learn(first, now)
    each = clock.share(first=False)
    assert first / 2 < each <= first
    assert 50 < now + 5 * (each + 2) <= 60
    assert not clock.is_out
    now = 59
    assert clock.is_out
