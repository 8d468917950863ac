"""One cell of a study: one model fitted and scored on one split of one data set."""

import time
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.pipeline import Pipeline

from evoframe._support.randomness import globals_seeded_if_free
from evoframe.study.design import Dataset, Design
from evoframe.study.probabilities import PROBABILITY_SCORES, auc, probability_scores
from evoframe.study.store import Format

REGRESSION_SCORES = ("rmse", "mae", "r2")


class Cell(NamedTuple):
    dataset: str
    model: str
    split: int


@dataclass(frozen=True)
class ScoredFit:
    """What a finished cell found. `confusion` has a row for each true class.

    `scores` are a regressor's, or those of the probabilities for two classes; cells of version 1
    have none of the latter.
    """

    confusion: list[list[int]] | None
    scores: dict[str, float | None] | None
    size: int | None
    size_unit: str
    fit_seconds: float
    predict_seconds: float
    warning: str = ""

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.predict_seconds


def _read(fields: dict[str, Any]) -> ScoredFit:
    outcome = ScoredFit(**fields)
    scores = dict(outcome.scores or {})
    if (rows := outcome.confusion) is not None:
        square = all(len(row) == len(rows) for row in rows) and sum(map(sum, rows)) > 0
        sound = square and all(type(count) is int and count >= 0 for row in rows for count in row)
        sound &= set(scores) in (set(), set(PROBABILITY_SCORES))
    else:
        sound = set(scores) == set(REGRESSION_SCORES)
    numbers = (outcome.size, outcome.seconds, *scores.values())
    sound &= all(isinstance(number, int | float | None) for number in numbers)
    if not (sound and all(isinstance(text, str) for text in (outcome.size_unit, outcome.warning))):
        raise ValueError("not an outcome")
    return outcome


FITS = Format("evoframe-cell", 2, _read)


def fit_and_score(design: Design, cell: Cell) -> ScoredFit:
    """Fit a fresh copy of the cell's model on its training rows, and score it on the others."""
    data = design.datasets[cell.dataset]
    train, test = data.splits[cell.split]
    seed = design.protocol.seed_of(cell.split)
    model = _seeded(design.models[cell.model], seed)
    X, truth = data.inputs(test), data.y[test]
    # The report shows the worst class's rate on test rows, which says more.
    warnings.filterwarnings("ignore", "The model all but abandons")
    # Some draws no random_state reaches, as in SelectKBest(mutual_info_classif).
    with globals_seeded_if_free(seed):
        started = time.perf_counter()
        model.fit(data.inputs(train), data.y[train])
        fitted = time.perf_counter()
        predicted = np.asarray(model.predict(X)).reshape(len(test))
        finished = time.perf_counter()
        scores = {} if design.classifies else _regression_scores(truth, predicted)
        if design.classifies and data.has_two_classes:
            scores = _probability_scores(model, X, truth)
    return ScoredFit(
        _confusion(data, truth, predicted) if design.classifies else None,
        {name: float(one) if np.isfinite(one) else None for name, one in scores.items()} or None,
        *size_of(model),
        fit_seconds=fitted - started,
        predict_seconds=finished - fitted,
    )


def _seeded(model: Any, seed: int) -> Any:
    """A fresh copy, with `seed` in every random_state that the user left open."""
    model = clone(model)
    parameters = model.get_params()
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            model.set_params(**{name: seed})
        elif hasattr(value, "get_n_splits") and getattr(value, "random_state", seed) is None:
            value.random_state = seed  # get_params does not look inside a splitter
    return model


def _confusion(data: Dataset, truth: np.ndarray, predicted: np.ndarray) -> list[list[int]]:
    classes = pd.Index(np.unique(data.y))
    rows, columns = classes.get_indexer(truth), classes.get_indexer(predicted)
    if (columns < 0).any():
        raise ValueError(f"It predicted {predicted[columns < 0].tolist()[0]!r}, which is no class.")
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (rows, columns), 1)
    return counts.tolist()


def _regression_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    scores = (
        root_mean_squared_error(truth, predicted),
        mean_absolute_error(truth, predicted),
        r2_score(truth, predicted) if np.ptp(truth) else np.nan,
    )
    return dict(zip(REGRESSION_SCORES, scores, strict=True))


def _probability_scores(model: Any, X: Any, truth: np.ndarray) -> dict[str, float]:
    """A model without probabilities still has an AUC if it can put the rows in order."""
    scores = dict.fromkeys(PROBABILITY_SCORES, np.nan)
    if len(getattr(model, "classes_", ())) == 2:
        positive = truth == model.classes_[1]
        if hasattr(model, "predict_proba"):
            return probability_scores(positive, np.asarray(model.predict_proba(X))[:, 1])
        if hasattr(model, "decision_function"):
            scores["auc"] = auc(positive, np.ravel(model.decision_function(X)))
    return scores


def size_of(model: Any) -> tuple[int | None, str]:
    """Count what a fitted model is made of, in the unit natural to its kind."""
    if isinstance(model, Pipeline):
        return size_of(model[-1])
    if hasattr(model, "best_estimator_"):
        return size_of(model.best_estimator_)
    if hasattr(model, "n_terms_"):
        return int(model.n_terms_), "terms"
    if hasattr(model, "n_hidden_"):
        return int(model.n_hidden_), "hidden units"
    if hasattr(model, "coefs_"):
        return sum(len(layer) for layer in model.coefs_[1:]), "hidden units"
    if hasattr(model, "tree_"):
        return int(model.tree_.node_count), "nodes"
    if hasattr(model, "support_"):
        return len(model.support_), "support vectors"
    if hasattr(model, "coef_"):
        constants = np.count_nonzero(getattr(model, "intercept_", 0))
        return int((model.coef_ != 0).sum() + constants), "terms"
    if hasattr(model, "regressor_"):
        return size_of(model.regressor_)
    members = getattr(model, "estimators_", [])
    sizes = [size_of(member) for member in (members.flat if hasattr(members, "flat") else members)]
    if len({unit for _, unit in sizes}) == 1 and sizes[0][1]:
        return sum(size or 0 for size, _ in sizes), sizes[0][1]
    return None, ""
