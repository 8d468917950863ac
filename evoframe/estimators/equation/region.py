"""Where the training rows lay, told by the means of groups of them and not by the rows."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from evoframe.estimators.encoding.columns import Number
from evoframe.estimators.equation.model import Equation

_MOST_ROWS = 2_000
_MOST_INPUTS = 30
_MOST_GROUPS = 32
_GROUP_ROWS = 3
_DESIGN_LEVELS = range(3, 8)
_SLACK = 0.02  # added to each variance, in units of the input's own
_FAR = 1.25  # times the distance within which nearly all the rows lay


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
        gaps = np.array([_widest_gap(cells) for cells in points.T]) / np.sqrt(covariance.diagonal())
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
    column = equation.inputs[at]
    assert isinstance(column, Number)
    return (cells - column.low) / (column.high - column.low)


def _widest_gap(cells: np.ndarray) -> float:
    levels = np.unique(cells)
    return float(np.diff(levels).max()) if len(levels) in _DESIGN_LEVELS else 0.0


def _halves(group: np.ndarray) -> list[np.ndarray]:
    """Split rows where their widest input parts them best, into two groups that aren't tiny."""
    cells = group[:, group.var(axis=0).argmax()]
    count = int(np.clip((cells < cells.mean()).sum(), len(group) / 3 + 1, len(group) * 2 / 3))
    return np.split(group[np.argsort(cells, kind="stable")], [min(count, len(group) - _GROUP_ROWS)])


def _distances(points: np.ndarray, centres: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return cdist(points @ whitening, centres @ whitening).min(axis=1)
