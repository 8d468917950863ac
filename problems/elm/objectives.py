"""What an ELM's search optimises: accuracy C, against the dispersion S² or the worst class rate."""

from functools import partial
from typing import Literal

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core import Goal
from evoframe.metrics import _accuracy_and_dispersion

Objective = Literal["dispersion", "minimum_sensitivity"]


def elm_goal(objective: Objective, fairness: float = 1.0) -> Goal:
    """Order by C − fairness·S², or by the mean of C and MS in which MS weighs `fairness`."""
    if objective == "dispersion":
        return Goal((1, -1), names=("C", "S2"), fold=partial(_less_dispersion, fairness=fairness))
    return Goal((1, 1), names=("C", "MS"), fold=partial(_weighted_mean, fairness=fairness))


def objectives_of(rates: Array, shares: Array, objective: Objective) -> Array:
    """Turn class rates of shape (networks, classes) into a pair of objectives for each network."""
    accuracy, second = _accuracy_and_dispersion(rates, shares)
    if objective == "minimum_sensitivity":
        second = np.nanmin(rates, axis=1)
    return np.column_stack([accuracy, second])


def _less_dispersion(objectives: Array, fairness: float) -> Array:
    return objectives[:, 0] - fairness * objectives[:, 1]


def _weighted_mean(objectives: Array, fairness: float) -> Array:
    return (objectives[:, 0] + fairness * objectives[:, 1]) / (1 + fairness)
