"""Accuracy C and sensitivity dispersion S², as what an ELM's search optimises."""

from functools import partial

from evoframe._support.arrays import Array
from evoframe.core import Goal


def dispersion_goal(fairness: float = 1.0) -> Goal:
    """Maximise C and minimise S², in the order of C − fairness·S²."""
    return Goal((1, -1), names=("C", "S2"), fold=partial(_fold, fairness=fairness))


def _fold(objectives: Array, fairness: float) -> Array:
    return objectives[:, 0] - fairness * objectives[:, 1]
