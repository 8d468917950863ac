"""The equations of a surface's front, each with what must be learnt while the rows are at hand."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from evoframe.estimators.encoding.columns import Number
from evoframe.estimators.equation.inference import Refit, refit
from evoframe.estimators.equation.intervals import Curve, learn_intervals
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.training import Training

# Rows times squared terms. Refitting stops there, but always covers the chosen equation.
_REFIT_WORK = 5e7
_MOST_ROWS, _MOST_INPUTS, _MOST_GROUPS, _GROUP_ROWS = 2_000, 30, 32, 3
_SLACK = 0.02  # added to each variance, in units of the input's own
_FAR = 1.25  # times the distance within which nearly all the rows lay


class Candidate(NamedTuple):
    """A row of the front. Its scores times `sharpness` are log-odds."""

    equation: Equation
    error: float
    loss: float
    sharpness: float
    refit: Refit | None = None
    quantiles: np.ndarray | None = None  # of a quantity's errors, in units of their spread


class Region(NamedTuple):
    """Groups of rows in the space of an equation's numeric `inputs`, each scaled to [0, 1].

    A point is far if its Mahalanobis distance from every one of the `centres` is over `reach`.
    """

    inputs: tuple[int, ...]
    centres: np.ndarray
    covariance: np.ndarray
    reach: float

    @classmethod
    def learn(cls, equation: Equation, X: np.ndarray) -> Self | None:
        numbers = [at for at, column in equation.columns.items() if isinstance(column, Number)]
        if not (inputs := tuple(numbers[:_MOST_INPUTS])):
            return None
        X = X[np.linspace(0, len(X) - 1, min(len(X), _MOST_ROWS)).astype(int)]
        shares = [_share(equation, at, equation.filled(X, at)) for at in inputs]
        points = np.column_stack(shares).clip(0, 1)
        groups = [points]
        while len(groups) < _MOST_GROUPS and min(map(len, groups)) >= 2 * _GROUP_ROWS:
            groups = [half for group in groups for half in _halves(group)]
        centres = np.array([group.mean(axis=0) for group in groups])
        covariance = np.atleast_2d(np.cov(points.T))
        covariance += np.diag(_SLACK * covariance.diagonal() + 1e-6)
        distances = _distances(points, centres, covariance)
        # A designed experiment has few levels of each input, and speaks for the gaps between them.
        steps = (np.diff(np.unique(cells)) for cells in points.T)
        gaps = [
            one.max() if 2 <= len(one) <= 6 else 0 for one in steps
        ] / covariance.diagonal() ** 0.5
        reach = max(_FAR * float(np.quantile(distances, 0.99)), _FAR * math.hypot(*gaps) / 2, 0.5)
        return cls(inputs, centres.round(4), covariance.round(9), reach)

    def is_far(self, equation: Equation, point: Mapping[int, float]) -> bool:
        """Judge a point, given by position, on those of the inputs that it has."""
        if not (known := [place for place, at in enumerate(self.inputs) if at in point]):
            return False
        shares = [_share(equation, at, np.array([point[at]])) for at in self.inputs if at in point]
        covariance = self.covariance[np.ix_(known, known)]
        distance = _distances(np.column_stack(shares), self.centres[:, known], covariance)
        return bool(distance[0] > self.reach)


def _share(equation: Equation, at: int, cells: np.ndarray) -> np.ndarray:
    column: Any = equation.inputs[at]
    return (cells - column.low) / (column.high - column.low)


def _halves(group: np.ndarray) -> list[np.ndarray]:
    """Split rows where their widest input parts them best, into two groups that aren't tiny."""
    cells = group[:, group.var(axis=0).argmax()]
    count = int(np.clip((cells < cells.mean()).sum(), len(group) / 3 + 1, len(group) * 2 / 3))
    return np.split(group[np.argsort(cells, kind="stable")], [min(count, len(group) - _GROUP_ROWS)])


def _distances(points: np.ndarray, centres: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return cdist(points @ whitening, centres @ whitening).min(axis=1)


def with_evidence(
    front: list[Candidate], chosen: int, training: Training, *, hurried: bool
) -> tuple[list[Candidate], list[Curve], Region | None]:
    """The front with its refits and quantiles, the curves of the errors' spread, and the region."""
    front, X, y, work = list(front), training.encoding.unscaled(training.table), training.y, 0.0
    equations, curves = [one.equation for one in front], list[Curve]()
    for at in dict.fromkeys([chosen, *range(0 if hurried else len(front))]):
        if (work := work + len(y) * equations[at].n_terms ** 2) > _REFIT_WORK and at != chosen:
            break
        fit = refit(equations[at], X, y, training.sample_weight, training.groups)
        front[at] = front[at]._replace(refit=fit._replace(left_out=training.n_slips))
    if training.target.classes is None:
        curves, found = learn_intervals(equations, chosen, X, training)
        front = [one._replace(quantiles=own) for one, own in zip(front, found, strict=True)]
    return front, curves, Region.learn(front[chosen].equation, X)
