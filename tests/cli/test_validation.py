from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import cross_val_predict

from evoframe import ResponseSurfaceClassifier, load_dataset
from evoframe.cli.shared import validation
from evoframe.cli.shared.validation import Clock, cross_validate, split_rows


def data_of(y, groups=None, X=None):
    X = pd.DataFrame({"x": np.arange(len(y)) / 2}) if X is None else X
    groups = None if groups is None else pd.Series(groups)
    return SimpleNamespace(X=X, y=pd.Series(y), groups=groups, task="classification")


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
    assert result.predictions().tolist() == expected.tolist()
    assert result.scores()["accuracy"] == accuracy_score(y, expected)
    assert result.scores()["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(y, expected)
    )
    majority = cross_val_predict(DummyClassifier(), X, y, cv=splits)
    assert result.scores("baseline")["accuracy"] == accuracy_score(y, majority)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y", ["a" * 12 + "b", "a" * 9 + "bbcc", "aabbccdd"])
def test_classes_of_one_or_two_rows(y):
    data = data_of(list(y))
    assert validate(data, split_rows(data, 5, seed=0))[1].predictions().notna().all()


@pytest.mark.parametrize(("n_groups", "n_folds"), [(3, 3), (20, 5), (3000, 5)])
def test_each_row_is_tested_once_and_no_group_is_split(n_groups, n_folds):
    groups = np.arange(n_groups * 4) % n_groups
    folds = split_rows(data_of(["a", "b"] * 2 * n_groups, groups), 5, seed=0)
    assert len(folds) == n_folds
    assert sorted(np.concatenate(folds)) == [*range(len(groups))]
    assert sum(len(set(groups[rows])) for rows in folds) == n_groups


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
