"""Where the training rows lay, in so few numbers that a model can keep them."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from evoframe.estimators.encoding.columns import Number
from evoframe.estimators.equation.model import Equation

_MOST_ROWS, _MOST_INPUTS, _MOST_GROUPS, _GROUP_ROWS = 2_000, 30, 32, 3
_SLACK = 0.02  # added to each variance, in units of the input's own
_FAR = 1.25  # times the distance within which nearly all the rows lay


class Region(NamedTuple):
    """Groups of rows in the space of an equation's numeric `columns`, each scaled to [0, 1].

    A point is far if its Mahalanobis distance from every one of the `centres` is over `reach`.
    """

    columns: tuple[int, ...]
    centres: np.ndarray
    covariance: np.ndarray
    reach: float

    @classmethod
    def learn(cls, equation: Equation, X: np.ndarray) -> Self | None:
        numbers = [at for at, column in equation.columns.items() if isinstance(column, Number)]
        if not (columns := tuple(numbers[:_MOST_INPUTS])):
            return None
        X = X[np.linspace(0, len(X) - 1, min(len(X), _MOST_ROWS)).astype(int)]
        points = np.column_stack([_scaled(equation, at, X) for at in columns]).clip(0, 1)
        groups = [points]
        while len(groups) < _MOST_GROUPS and min(map(len, groups)) >= 2 * _GROUP_ROWS:
            groups = [half for group in groups for half in _halves(group)]
        centres = np.array([group.mean(axis=0) for group in groups])
        covariance = np.atleast_2d(np.cov(points.T))
        covariance += np.diag(_SLACK * covariance.diagonal() + 1e-6)
        usual = np.quantile(_distances(points, centres, covariance), 0.99)
        # A designed experiment has few levels of each input, and speaks for the gaps between them.
        steps = (np.diff(np.unique(cells)) for cells in points.T)
        gaps = [one.max() if 2 <= len(one) <= 6 else 0 for one in steps]
        between = math.hypot(*gaps / covariance.diagonal() ** 0.5) / 2
        reach = max(_FAR * float(usual), _FAR * between, 0.5)
        return cls(columns, centres.round(4), covariance.round(9), reach)

    def is_far(self, equation: Equation, row: np.ndarray) -> bool:
        """Judge one row of `X`, on those of the columns that the equation reads."""
        if not (used := [place for place, at in enumerate(self.columns) if at in equation.columns]):
            return False
        point = np.column_stack([_scaled(equation, self.columns[place], row) for place in used])
        distances = _distances(point, self.centres[:, used], self.covariance[np.ix_(used, used)])
        return bool(distances[0] > self.reach)


def _scaled(equation: Equation, at: int, X: np.ndarray) -> np.ndarray:
    column: Any = equation.inputs[at]
    return (equation.filled(X, at) - column.low) / (column.high - column.low)


def _halves(group: np.ndarray) -> list[np.ndarray]:
    """Split rows where their widest input parts them best, into two groups that aren't tiny."""
    cells = group[:, group.var(axis=0).argmax()]
    count = int(np.clip((cells < cells.mean()).sum(), len(group) / 3 + 1, len(group) * 2 / 3))
    return np.split(group[np.argsort(cells, kind="stable")], [min(count, len(group) - _GROUP_ROWS)])


def _distances(points: np.ndarray, centres: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return cdist(points @ whitening, centres @ whitening).min(axis=1)
