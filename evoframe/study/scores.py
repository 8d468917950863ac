"""Scores of predicted classes, probabilities and quantities, and a model's size and stability."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logit
from scipy.stats import norm, rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score, root_mean_squared_error
from sklearn.pipeline import Pipeline
from sklearn.utils import resample

from evoframe import metrics

REGRESSION_SCORES = ("r2", "rmse", "mae")
PROBABILITY_SCORES = ("auc", "brier", "calibration_slope")
_NEAREST_TO_CERTAIN = 1e-6  # keeps the log-odds finite
_SAMPLE_ROWS, _LEAST_CORRELATION = 1000, 0.9  # of terms that count as the same


def score(data: Any, predictions: pd.DataFrame) -> tuple[np.ndarray | None, dict[str, float]]:
    """Return the confusion matrix if there are classes, and the scores that it does not give."""
    truth, predicted = data.y[predictions.index], predictions["prediction"].to_numpy()
    if not data.classes:
        return None, {
            "r2": float(r2_score(truth, predicted)) if np.ptp(truth) else np.nan,
            "rmse": float(root_mean_squared_error(truth, predicted)),
            "mae": float(mean_absolute_error(truth, predicted)),
        }
    rows, columns = map(pd.Index(data.classes).get_indexer, (truth, predicted))
    if (columns < 0).any():
        raise ValueError(f"It predicted {predicted[columns < 0].tolist()[0]!r}, which is no class.")
    counts = np.zeros((len(data.classes), len(data.classes)), int)
    np.add.at(counts, (rows, columns), 1)
    if len(data.classes) > 2:
        return counts, {}
    found, last = dict.fromkeys(PROBABILITY_SCORES, np.nan), predictions.iloc[:, -1]
    if last.name == "decision":
        found["auc"] = auc(rows == 1, last)
    elif last.name != "prediction":
        found = probability_scores(rows == 1, last)
    return counts, found


def class_scores(confusion: np.ndarray) -> dict[str, float]:
    """Return the scores that follow from a confusion matrix."""
    pairs = np.nonzero(confusion)
    rates = metrics.sensitivities(*pairs, sample_weight=confusion[pairs])
    return {
        "accuracy": float(np.trace(confusion) / confusion.sum()),
        "balanced_accuracy": float(rates.mean()),
        "minimum_sensitivity": float(rates.min()),
        "dispersion": metrics.sensitivity_dispersion(*pairs, sample_weight=confusion[pairs]),
    }


def class_measures(confusion: np.ndarray) -> dict[str, float]:
    """Return `class_scores` in the papers' terms, which studies use."""
    C, _, worst, S2 = class_scores(confusion).values()
    return {"error": 1 - C, "C": C, "S2": S2, "fair_accuracy": C - S2, "minimum_sensitivity": worst}


def probability_scores(positive: ArrayLike, probability: ArrayLike) -> dict[str, float]:
    """Return the `PROBABILITY_SCORES`, with NaN for one that these rows leave undefined.

    `positive` says which rows belong to the class whose `probability` is given.
    """
    truth, p = np.asarray(positive, bool), np.asarray(probability, float)
    scores = (auc(truth, p), float(np.mean((p - truth) ** 2)), _calibration_slope(truth, p))
    return dict(zip(PROBABILITY_SCORES, scores, strict=True))


def auc(positive: np.ndarray, score: np.ndarray) -> float:
    """The area under the ROC curve, or NaN if the rows are of one class."""
    return float(roc_auc_score(positive, score)) if 0 < positive.mean() < 1 else np.nan


def auc_interval(
    positive: np.ndarray, score: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """Return the AUC's 95% interval, after DeLong (1988) and for groups Obuchowski (1997)."""
    ranks = rankdata(score)
    influence: np.ndarray = np.empty(len(score))
    for own, sign in ((positive, 1), (~positive, -1)):
        if not 1 < (size := own.sum()) < len(own) - 1:
            return np.nan, np.nan
        outranked = (ranks[own] - rankdata(score[own])) / (~own).sum()
        influence[own] = sign * (outranked - outranked.mean()) / np.sqrt(size * (size - 1))
    if groups is not None:
        influence = np.bincount(groups, influence)
    area, margin = auc(positive, score), norm.ppf(0.975) * np.linalg.norm(influence)
    return max(area - margin, 0), min(area + margin, 1)


def _calibration_slope(positive: np.ndarray, probability: np.ndarray) -> float:
    """The slope of a logistic regression on the log-odds: below 1, the model is too confident."""
    log_odds = logit(probability.clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN))
    ones, zeros = log_odds[positive], log_odds[~positive]
    if not (len(ones) and len(zeros) and ones.min() < zeros.max() and zeros.min() < ones.max()):
        return np.nan  # without overlap, the likelihood has no maximum
    standard = (log_odds - log_odds.mean()) / log_odds.std()
    # Heavy weights drown the penalty, whose own parameter changes its name in scikit-learn 1.10.
    weights = np.full(len(standard), 1e12)
    fit = LogisticRegression(tol=1e-8, max_iter=1000).fit(standard[:, None], positive, weights)
    return float(fit.coef_[0, 0] / log_odds.std())


def size_of(model: Any) -> tuple[int | None, str]:
    """Count what a fitted model is made of, in the unit natural to its kind."""
    if isinstance(model, Pipeline):
        return size_of(model[-1])
    if inner := [getattr(model, n) for n in ("best_estimator_", "regressor_") if hasattr(model, n)]:
        return size_of(inner[0])
    for name, unit, count in (
        ("n_terms_", "terms", int),
        ("n_hidden_", "hidden units", int),
        ("coefs_", "hidden units", lambda layers: sum(map(len, layers[1:]))),
        ("tree_", "nodes", lambda tree: int(tree.node_count)),
        ("support_", "support vectors", len),
    ):
        if hasattr(model, name):
            return count(getattr(model, name)), unit
    if hasattr(model, "coef_"):
        constants = np.count_nonzero(getattr(model, "intercept_", 0))
        return int((model.coef_ != 0).sum() + constants), "terms"
    members = getattr(model, "estimators_", [])
    sizes = [size_of(member) for member in (members.flat if hasattr(members, "flat") else members)]
    if len({unit for _, unit in sizes}) == 1 and sizes[0][1]:
        return sum(size or 0 for size, _ in sizes), sizes[0][1]
    return None, ""


class TermValues(NamedTuple):
    """A term's columns, one for each factor, and its values on a sample, centred and of norm 1."""

    name: str
    columns: Sequence[str]
    values: np.ndarray

    def resembles(self, other: "TermValues") -> bool:
        """Say whether the terms differ only as a nearby knot, a centre or a sign makes them."""
        if self.columns != other.columns:
            return False
        return self.name == other.name or abs(self.values @ other.values) >= _LEAST_CORRELATION


def term_values(model: Any, X: Any) -> list[TermValues]:
    """Return a model's terms but for its constants, which every fit has. An ELM has none."""
    if not hasattr(model, "contributions"):
        return []
    sample = resample(X, replace=False, n_samples=min(len(X), _SAMPLE_ROWS), random_state=0)
    values = model.contributions(sample).to_numpy().T
    values = values - values.mean(axis=1, keepdims=True)
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), np.finfo(float).tiny)
    equation = model._current
    used = (sorted(equation.inputs[f.column].name for f in term.factors) for term in equation.terms)
    terms = zip(model.terms_, used, values.astype(np.float32), strict=True)
    return [TermValues(name, columns, own) for name, columns, own in terms if columns]


def recurrence(own: Sequence[TermValues], folds: Sequence[Sequence[TermValues]]) -> dict[str, int]:
    """Count the folds that have each term or one like it, in any class's score.

    The model's `own` terms come first, and then those that only the folds have.
    """
    distinct = list(own)
    for term in (term for fold in folds for term in fold):
        if not any(map(term.resembles, distinct)):
            distinct.append(term)
    counts: dict[str, int] = {}
    for term in distinct:
        counts.setdefault(term.name, sum(any(map(term.resembles, fold)) for fold in folds))
    return counts
