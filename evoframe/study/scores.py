"""Scores of predicted classes, probabilities and quantities, and the size of a model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logit
from scipy.stats import norm, rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score, root_mean_squared_error
from sklearn.pipeline import Pipeline

from evoframe import metrics

REGRESSION_SCORES = ("r2", "rmse", "mae")
PROBABILITY_SCORES = ("auc", "brier", "calibration_slope")
_NEAREST_TO_CERTAIN = 1e-6  # keeps the log-odds finite


def regression_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Return the `REGRESSION_SCORES`. A constant target has no R²."""
    return {
        "r2": float(r2_score(truth, predicted)) if np.ptp(truth) else np.nan,
        "rmse": float(root_mean_squared_error(truth, predicted)),
        "mae": float(mean_absolute_error(truth, predicted)),
    }


def confusion_matrix(classes: list[Any], truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Count the rows of each true class that are predicted as each class."""
    rows, columns = map(pd.Index(classes).get_indexer, (truth, predicted))
    if (columns < 0).any():
        raise ValueError(f"It predicted {predicted[columns < 0].tolist()[0]!r}, which is no class.")
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (rows, columns), 1)
    return counts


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
    accuracy, _, worst, dispersion = class_scores(confusion).values()
    return {
        "error": 1 - accuracy,
        "C": accuracy,
        "S2": dispersion,
        "fair_accuracy": accuracy - dispersion,
        "minimum_sensitivity": worst,
    }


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


def slope_error(risks: np.ndarray) -> float:
    """The standard error that the calibration slope has if the risks are right."""
    risks = risks.clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
    weights = risks * (1 - risks)
    return float((weights.sum() * np.cov(logit(risks), aweights=weights, ddof=0)) ** -0.5)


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
