"""The equations of a surface's front, each with what must be learnt while the rows are at hand."""

from typing import NamedTuple

import numpy as np

from evoframe.estimators.base import Training
from evoframe.estimators.equation.inference import Refit, refit
from evoframe.estimators.equation.intervals import Curve, learn_intervals
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.equation.region import Region
from evoframe.estimators.memetic import mistyped_rows

# Rows times squared terms. Refitting stops there, but always covers the chosen equation.
_REFIT_WORK = 5e7


class Candidate(NamedTuple):
    """A row of the front. Its scores times `sharpness` are log-odds.

    `quantiles` are those of a quantity's errors, in units of their spread.
    """

    equation: Equation
    error: float
    loss: float
    sharpness: float
    refit: Refit | None = None
    quantiles: np.ndarray | None = None


def with_evidence(
    front: list[Candidate], chosen: int, training: Training, *, hurried: bool
) -> tuple[list[Candidate], list[Curve], Region | None]:
    """The front with its refits and quantiles, the curves of the errors' spread, and the region."""
    front, X, y = list(front), training.encoding.unscaled(training.table), training.y
    left_out = mistyped_rows(training)
    weights = training.sample_weight * ~left_out
    work = 0.0
    for at in dict.fromkeys([chosen, *range(0 if hurried else len(front))]):
        equation = front[at].equation
        work += len(y) * equation.n_terms**2
        if at != chosen and work > _REFIT_WORK:
            break
        fit = refit(equation, X, y, weights)._replace(left_out=int(left_out.sum()))
        front[at] = front[at]._replace(refit=fit)
    curves: list[Curve] = []
    if training.target.classes is None:
        curves, found = learn_intervals([one.equation for one in front], chosen, X, y, weights)
        front = [one._replace(quantiles=own) for one, own in zip(front, found, strict=True)]
    return front, curves, Region.learn(front[chosen].equation, X)
