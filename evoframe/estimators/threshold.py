"""The probability above which the second of two classes is predicted."""

import numpy as np
from scipy.special import expit, logit, ndtr

from evoframe._support import escape

_CANDIDATES = np.linspace(0.0025, 0.9975, 200)
_SUREST = 12.0  # log-odds; beyond this a threshold would round to 0 or 1


def best_threshold(log_odds: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The threshold that makes the mean of the two classes' rates highest (Youden's index).

    Each class's log-odds are smoothed first, so that no single row decides.
    """
    log_odds = log_odds.clip(-_SUREST, _SUREST)
    if not np.ptp(log_odds):
        return 0.5
    own = [log_odds[y == label] for label in (0, 1)]
    cuts = np.quantile(np.concatenate([np.quantile(one, _CANDIDATES) for one in own]), _CANDIDATES)
    cuts = np.union1d(cuts, np.linspace(log_odds.min(), log_odds.max(), len(cuts))[1:-1])
    spread = max(np.mean([one.std() for one in own]), np.ptp(log_odds) / 20)
    below = []
    for label, one in enumerate(own):
        shares = ndtr((cuts[:, None] - one) / (spread * len(one) ** -0.2 / 2))
        below.append(np.average(shares, axis=1, weights=weights[y == label]))
    index = below[0] - below[1]
    best = float(np.median(cuts[index >= index.max() - 1e-9]))
    for digits in range(2, 10):  # the shortest number that is as good
        if abs(logit(threshold := float(f"{expit(best):.{digits}g}")) - best) < spread / 50:
            break
    return threshold


def cutoff(threshold: float | None, sharpness: float) -> float:
    """The score that a threshold stands for, where scores times `sharpness` are log-odds."""
    return 0.0 if threshold is None else float(logit(threshold)) / sharpness


def rule(label: object, threshold: float) -> str:
    """The sentence that states a threshold."""
    return f"{escape.terminal(label)} is predicted where its probability is above {threshold!r}."
