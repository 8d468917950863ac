"""Cross-validation for `fit`: the estimator, its encoding and a baseline, refitted in each fold."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as selection
from sklearn.base import clone

from evoframe._support.workers import parallel_map, worker_count
from evoframe.cli.shared.models import use_sensitivity
from evoframe.cli.shared.recurrence import term_values
from evoframe.cli.shared.scores import Answers, Fold, Validation, classes_of
from evoframe.data.training import TrainingData

_FEWEST_TRAINING_ROWS = 4
_MOST_STRATIFIED_GROUPS = 2000  # stratifying takes a Python loop over the groups
_SHORTEST_SEARCH = 1e-3


def split_rows(data: TrainingData, n_folds: int, seed: int) -> list[np.ndarray]:
    """Share the rows among at most `n_folds` folds, or among none if they are too few."""
    if data.order is not None:
        return _split_forward(_ranks(data.order), n_folds)
    y = np.asarray(data.y)
    n_groups = len(y) if data.groups is None else data.groups.nunique()
    n_folds = min(n_folds, n_groups)
    if n_folds < 2:
        return []
    stratify = data.task == "classification" and data.y.value_counts().max() >= n_folds
    if data.groups is None:
        kind = selection.StratifiedKFold if stratify else selection.KFold
    elif stratify and n_groups <= _MOST_STRATIFIED_GROUPS:
        kind = selection.StratifiedGroupKFold
    else:
        kind = selection.GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = kind(n_folds, shuffle=True, random_state=seed).split(y, y, data.groups)
        folds = [rows for _, rows in splits if len(rows)]
    return folds if len(y) - max(map(len, folds)) >= _FEWEST_TRAINING_ROWS else []


def _split_forward(ranks: np.ndarray, n_folds: int) -> list[np.ndarray]:
    """Cut as scikit-learn's `TimeSeriesSplit` does, but never between rows that tie."""
    n_folds = min(n_folds, len(ranks) - 1)
    size = len(ranks) // (n_folds + 1)
    cuts = len(ranks) - size * np.arange(n_folds, 0, -1)
    # A run of ties starts at its rank, and goes whole to the fold in which its middle falls.
    middles = ranks + np.bincount(ranks)[ranks] // 2
    blocks = np.searchsorted(cuts, middles, side="right")
    folds = [np.flatnonzero(blocks == block) for block in range(1, n_folds + 1)]
    return [rows for rows in folds if len(rows) and ranks[rows].min() >= _FEWEST_TRAINING_ROWS]


def _ranks(order: pd.Series) -> np.ndarray:
    """For each row, the number of rows that come strictly before it."""
    return order.rank(method="min").to_numpy(int) - 1


class Clock:
    """Shares a time limit among the fit on all rows and the folds that follow it."""

    def __init__(self, deadline: float | None, n_folds: int, n_jobs: int) -> None:
        self._deadline = deadline
        self._rounds = math.ceil(n_folds / worker_count(n_jobs))
        self._overrun = 0.0

    def share(self, *, first: bool) -> float | None:
        """Return the seconds that the first fit, or each fold, may search for."""
        if self._deadline is None:
            return None
        # The fraction held back pays for predictions and the last generation of each search.
        seconds = 0.9 * (self._deadline - time.monotonic()) / (self._rounds + first)
        return max(round(seconds - self._overrun, 3), _SHORTEST_SEARCH)

    def learn(self, allowed: float | None, used: float) -> None:
        """Note by how much a fit outlasts its search's limit."""
        self._overrun = max(used - (allowed or math.inf), 0)

    @property
    def is_out(self) -> bool:
        """Whether even the shortest fit would end too late."""
        return self._deadline is not None and time.monotonic() + self._overrun > self._deadline


def cross_validate(
    estimator: Any,
    data: TrainingData,
    folds: Sequence[np.ndarray],
    *,
    clock: Clock,
    n_jobs: int,
    advance: Callable[[float], None],
    min_sensitivity: float | None = None,
) -> Validation:
    """Fit a fresh copy of the estimator without each fold, for as long as the clock allows."""
    done: list[Fold] = []
    if not clock.is_out:
        fresh = clone(estimator).set_params(time_limit=clock.share(first=False))
        ranks = None if data.order is None else _ranks(data.order)
        shared = fresh, data.X, data.y, classes_of(data), ranks, min_sensitivity
        with closing(parallel_map(_run_fold, folds, shared=shared, n_jobs=n_jobs)) as outcomes:
            for fold in outcomes:
                done.append(fold)
                advance(len(done) / len(folds))
                if clock.is_out:
                    break
    return Validation(data, done, len(folds))


def _run_fold(shared: tuple[Any, ...], rows: np.ndarray) -> Fold:
    estimator, X, y, classes, ranks, min_sensitivity = shared
    training = ~X.index.isin(rows) if ranks is None else ranks < ranks[rows].min()
    X_train, y_train = X[training], y[training]
    baseline = _baseline(y_train, classes, len(rows))
    if y_train.nunique() < 2 or X_train.nunique().max() < 2:  # nothing is left to learn
        return Fold(rows, len(y_train), baseline, baseline)
    with warnings.catch_warnings():
        # The fit on all rows has given its warnings, and a rare level is bound to be unseen here.
        warnings.simplefilter("ignore")
        model, X_test = clone(estimator).fit(X_train, y_train), X.iloc[rows]
        use_sensitivity(model, min_sensitivity)
        answers = Answers(model.predict(X_test))
        if classes:  # the training rows may lack a class
            known = pd.DataFrame(model.predict_proba(X_test), columns=model.classes_)
            answers = Answers(
                answers.values, known.reindex(columns=classes, fill_value=0).to_numpy()
            )
        return Fold(rows, len(y_train), answers, baseline, term_values(model, X))


def _baseline(y: pd.Series, classes: list[Any], n_rows: int) -> Answers:
    """The mean; or the commonest class, with each class's share as its probability."""
    if not classes:
        return Answers(np.full(n_rows, y.mean()))
    shares = y.value_counts(normalize=True)
    usual = np.full(n_rows, shares.idxmax(), dtype=object if isinstance(classes[0], str) else None)
    return Answers(usual, np.tile([shares.get(label, 0.0) for label in classes], (n_rows, 1)))
