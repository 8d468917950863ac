"""Constants added to the classes' log-probabilities, which trade accuracy for even class rates.

Scores have shape (classes, rows). A rare class has too few rows to measure its rate on, so each
row counts half for its own class, and half for every class by its probability.
"""

import numpy as np
from scipy.special import softmax

from evoframe._support.arrays import Array
from evoframe.problems.elm.labelled import LabelledRows

_FIRMNESS = 6.0  # a row this near a boundary, in inverse log-odds, is shared across it
_ROUNDS = 40
_STEP = 0.05
_MOST_STEPS = 600
_NEARLY_WORST = 0.01


def for_dispersion(scores: Array, rows: LabelledRows, fairness: float) -> Array:
    """Return the offsets at which the expected C − fairness·S² is greatest.

    A hit in class k adds 1 − 2·fairness·(fₖ − C) to that aim, where fₖ is the class's rate. So the
    offset is the logarithm of this worth, which in turn depends on the offsets.
    """
    membership, shares = _membership(scores, rows)
    offsets, steps, before = np.zeros(len(scores)), np.full(len(scores), 0.2), 0.0
    for _ in range(_ROUNDS if fairness else 0):
        rates = (softmax(_FIRMNESS * (scores + offsets[:, None]), axis=0) * membership).sum(axis=1)
        worth = np.exp(offsets) / (np.exp(offsets) @ shares)
        # Only the sign is used, as in Rprop, so that the steps suit any fairness.
        direction = np.sign(1 - 2 * fairness * (rates - rates @ shares) - worth) * (rows.shares > 0)
        steps = np.minimum(steps * np.where(direction * before < 0, 0.5, 1.2), 0.5)
        offsets, before = offsets + steps * direction, direction
    return offsets


def for_worst_class(scores: Array, rows: LabelledRows) -> tuple[Array, Array]:
    """Raise the worst classes step by step until all fare alike.

    Returns the offsets after each step, which run from the most accurate to the most even, and
    the class rates that are expected of them.
    """
    membership, _ = _membership(scores, rows)
    offsets, path, expected = np.zeros(len(scores)), [], []
    by_row, everyone = np.ascontiguousarray(scores.T), np.arange(len(rows))
    unraised = present = rows.shares > 0
    for _ in range(_MOST_STEPS):
        answers = (by_row + offsets).argmax(axis=1)
        rates = np.bincount(answers, membership[answers, everyone], len(scores))
        rates = np.where(present, rates, np.nan)
        path.append(offsets)
        expected.append(rates)
        worst = rates <= np.nanmin(rates) + _NEARLY_WORST
        # Once every class has been the worst, none can gain without another's loss.
        if not (unraised := unraised & ~worst).any():
            break
        offsets = offsets + _STEP * worst
    return np.array(path), np.array(expected)


def _membership(scores: Array, rows: LabelledRows) -> tuple[Array, Array]:
    """Return each row's part in each class, adding up to 1 for a class, and the classes' shares."""
    parts = (rows.targets + softmax(scores, axis=0)) * rows.weights
    totals = parts.sum(axis=1) + np.finfo(float).tiny
    return parts / totals[:, None], totals / totals.sum()
