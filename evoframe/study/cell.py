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

REGRESSION_SCORES = ("rmse", "mae", "r2")


class Cell(NamedTuple):
    dataset: str
    model: str
    split: int


@dataclass(frozen=True)
class Outcome:
    """What a finished cell found: a confusion matrix (true class by row), or regression scores."""

    confusion: list[list[int]] | None
    scores: dict[str, float | None] | None
    size: int | None
    size_unit: str
    fit_seconds: float
    predict_seconds: float
    warning: str


@dataclass(frozen=True)
class Failure:
    reason: str


def run_cell(design: Design, cell: Cell) -> tuple[Cell, Outcome | Failure]:
    """Run a cell; whatever its model raises or warns of becomes part of the answer."""
    try:
        return cell, _fit_and_score(design, cell)
    except (Exception, SystemExit) as error:
        return cell, Failure(_first_line(error))


def _fit_and_score(design: Design, cell: Cell) -> Outcome:
    data = design.datasets[cell.dataset]
    train, test = data.splits[cell.split]
    seed = design.protocol.seed_of(cell.split)
    model = _seeded(design.models[cell.model], seed)
    # Some draws no random_state reaches, as in SelectKBest(mutual_info_classif).
    with globals_seeded_if_free(seed), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        started = time.perf_counter()
        model.fit(data.inputs(train), data.y[train])
        fitted = time.perf_counter()
        predicted = np.asarray(model.predict(data.inputs(test))).reshape(len(test))
        finished = time.perf_counter()
    size, unit = size_of(model)
    return Outcome(
        confusion=_confusion(data, data.y[test], predicted) if design.classifies else None,
        scores=None if design.classifies else _regression_scores(data.y[test], predicted),
        size=size,
        size_unit=unit,
        fit_seconds=fitted - started,
        predict_seconds=finished - fitted,
        warning=_first_line(caught[0].message) if caught else "",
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


def _regression_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    scores = (
        root_mean_squared_error(truth, predicted),
        mean_absolute_error(truth, predicted),
        r2_score(truth, predicted) if np.ptp(truth) else np.nan,
    )
    return {
        name: float(score) if np.isfinite(score) else None
        for name, score in zip(REGRESSION_SCORES, scores, strict=True)
    }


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


def _first_line(problem: object) -> str:
    return f"{type(problem).__name__}: " + str(problem).strip().partition("\n")[0]
