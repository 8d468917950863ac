"""Accuracy C and sensitivity dispersion S², as what an ELM's search optimises."""

from functools import partial

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core import Goal


def dispersion_goal(fairness: float = 1.0) -> Goal:
    """Maximise C and minimise S², in the order of C − fairness·S²."""
    return Goal((1, -1), names=("C", "S2"), fold=partial(_fold, fairness=fairness))


def non_dominated(accuracy: Array, dispersion: Array) -> Array:
    """Return the distinct pairs that no other beats in both, by rising accuracy."""
    # Rounded, because equal counts of hits summed in another order differ in the last bit.
    pairs = np.column_stack([accuracy, dispersion]).round(12)
    pairs = pairs[np.lexsort((pairs[:, 1], -pairs[:, 0]))]
    fairest_before = np.minimum.accumulate(np.append(np.inf, pairs[:-1, 1]))
    return pairs[pairs[:, 1] < fairest_before][::-1].copy()


def _fold(objectives: Array, fairness: float) -> Array:
    return objectives[:, 0] - fairness * objectives[:, 1]
