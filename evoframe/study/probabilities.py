"""Scores of the probabilities that a model gives to one of two classes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

PROBABILITY_SCORES = ("auc", "brier", "calibration_slope")
_NEAREST_TO_CERTAIN = 1e-6  # keeps the log-odds finite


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
