"""Cross-validation for `fit`: the estimator, its encoding and a baseline, refitted in each fold."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import model_selection as selection
from sklearn.base import clone, is_classifier
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from evoframe import metrics
from evoframe._support.workers import spread, worker_count
from evoframe.data.training import TrainingData

_FEWEST_TRAINING_ROWS = 4
_MOST_STRATIFIED_GROUPS = 2000  # stratifying takes a Python loop over the groups
_SHORTEST_SEARCH = 1e-3

# Each score's name in JSON, its name for people, and how it is computed.
Scores = dict[str, tuple[str, Callable[[Any, Any], float]]]
CLASS_SCORES: Scores = {
    "accuracy": ("Accuracy (C)", lambda y, guess: np.mean(y == guess)),
    "balanced_accuracy": ("Mean class rate", lambda *pair: metrics.sensitivities(*pair).mean()),
    "minimum_sensitivity": ("Worst class rate", metrics.minimum_sensitivity),
    "dispersion": ("Dispersion (S²)", metrics.sensitivity_dispersion),
}
QUANTITY_SCORES: Scores = {
    "r2": ("R²", r2_score),
    "rmse": ("RMSE", root_mean_squared_error),
    "mae": ("Mean absolute error", mean_absolute_error),
}


class Fold(NamedTuple):
    """What a model and the baseline, fitted on the other rows, say about `rows`."""

    rows: np.ndarray
    predicted: np.ndarray
    baseline: np.ndarray
    terms: Sequence[str]


@dataclass(frozen=True)
class Validation:
    """The finished folds. Scores pool their predictions, so a fold may lack a class."""

    data: TrainingData
    folds: list[Fold]
    n_planned: int

    @property
    def measures(self) -> Scores:
        return CLASS_SCORES if self.data.task == "classification" else QUANTITY_SCORES

    def scores(self, of: str = "predicted") -> dict[str, float]:
        """Score the folds' ``"predicted"`` or ``"baseline"`` values."""
        truth, guess = self._truth(self._pooled("rows")), self._pooled(of)
        return {name: float(score(truth, guess)) for name, (_, score) in self.measures.items()}

    def fold_scores(self) -> list[float]:
        """Return each fold's accuracy or RMSE, which are defined even for one row."""
        score = self.measures.get("accuracy", QUANTITY_SCORES["rmse"])[1]
        return [float(score(self._truth(fold.rows), fold.predicted)) for fold in self.folds]

    def class_rates(self) -> dict[Any, float]:
        """Return the share of each class that was predicted correctly."""
        truth = self._truth(self._pooled("rows"))
        rates = metrics.sensitivities(truth, self._pooled("predicted"))
        return dict(zip(np.unique(truth).tolist(), rates.tolist(), strict=True))

    def predictions(self) -> pd.Series:
        """Return a prediction for each row, missing where its fold was not finished."""
        known = pd.Series(self._pooled("predicted"), self._pooled("rows"), dtype=object)
        return known.reindex(range(len(self.data.y)))

    def recurrence(self, own_terms: Sequence[str]) -> dict[str, float]:
        """Return the share of folds that chose each term, a model's `own_terms` first."""
        counts = Counter(term for fold in self.folds for term in dict.fromkeys(fold.terms))
        ordered = [*sorted(own_terms, key=lambda term: -counts[term]), *dict(counts.most_common())]
        return {term: counts[term] / len(self.folds) for term in ordered}

    def _pooled(self, field: str) -> np.ndarray:
        return np.concatenate([getattr(fold, field) for fold in self.folds])

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.data.y)[rows]


def split_rows(data: TrainingData, n_folds: int, seed: int) -> list[np.ndarray]:
    """Share the rows among at most `n_folds` folds, or among none if they are too few."""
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
) -> Validation:
    """Fit a fresh copy of the estimator without each fold, for as long as the clock allows."""
    done: list[Fold] = []
    if not clock.is_out:
        fresh = clone(estimator).set_params(time_limit=clock.share(first=False))
        shared = fresh, data.X, data.y
        with closing(spread(_run_fold, folds, shared=shared, n_jobs=n_jobs)) as outcomes:
            for fold in outcomes:
                done.append(fold)
                advance(len(done) / len(folds))
                if clock.is_out:
                    break
    return Validation(data, done, len(folds))


def _run_fold(shared: tuple[Any, pd.DataFrame, pd.Series], rows: np.ndarray) -> Fold:
    estimator, X, y = shared
    X_train, y_train = X.drop(index=rows), y.drop(index=rows)
    usual = y_train.value_counts().idxmax() if is_classifier(estimator) else y_train.mean()
    baseline = np.full(len(rows), usual, dtype=object if isinstance(usual, str) else None)
    if y_train.nunique() < 2 or X_train.nunique().max() < 2:  # nothing is left to learn
        return Fold(rows, baseline, baseline, ())
    with warnings.catch_warnings():
        # The fit on all rows has given its warnings, and a rare level is bound to be unseen here.
        warnings.simplefilter("ignore")
        model = clone(estimator).fit(X_train, y_train)
        return Fold(rows, model.predict(X.iloc[rows]), baseline, getattr(model, "terms_", ()))
