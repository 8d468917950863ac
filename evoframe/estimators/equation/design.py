"""The values of equations' terms on the training rows, for what is estimated after a search."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evoframe.estimators.equation.model import Equation, read_input
from evoframe.problems.surface.factors import Factor


class TermValues:
    """Evaluates terms without their coefficients. The equations of a front share one reading."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table
        self._cells: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def cells(self, equation: Equation, at: int) -> tuple[np.ndarray, np.ndarray]:
        """One of the inputs with its blanks filled, and where they were."""
        if at not in self._cells:
            column = equation.column_of(Factor(at))
            self._cells[at] = read_input(column, self._table[column.source])
        return self._cells[at]

    def of(self, equation: Equation, rows: np.ndarray) -> np.ndarray:
        """A row of values for each term, each factor divided by its scale."""
        value_of = {}
        for factor in equation.factors:
            cells, blank = (one[rows] for one in self.cells(equation, factor.column))
            if factor.column in equation.edges:
                cells = cells.clip(*equation.edges[factor.column])
            value_of[factor] = factor.values(cells, blank) / equation.scale_of(factor)
        values = np.ones((equation.n_terms, len(rows)))
        for row, term in zip(values, equation.terms, strict=True):
            for factor in term.factors:
                row *= value_of[factor]
        return values


def term_scales(equation: Equation) -> np.ndarray:
    """What `TermValues.of` has divided each term by."""
    return np.array([math.prod(map(equation.scale_of, term.factors)) for term in equation.terms])


def independent(gram: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """The terms that are no combination of those before them in `order`, given their products."""
    lower = np.zeros(gram.shape)
    kept: list[int] = []
    for at in order:
        column = gram[at] - lower[:, : len(kept)] @ lower[at, : len(kept)]
        if column[at] > 1e-10 * gram[at, at]:
            lower[:, len(kept)] = column / math.sqrt(column[at])
            kept.append(at)
    return np.array(sorted(kept), dtype=int)
