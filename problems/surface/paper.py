"""The response-surface paper's problem: one dual gene for each monomial."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.parameters import Count, NonNegative, Probability, check_value
from evoframe.core.genome.numeric import Block, Genome
from evoframe.core.goal import Goal
from evoframe.core.state import Result
from evoframe.operators import non_uniform, weighted_blx
from evoframe.operators.crossover import PRESENT
from evoframe.problems.base import Problem
from evoframe.problems.surface.model import FrontRow, Polynomial, Surface, monomial_values
from evoframe.problems.surface.scoring import scorer_for
from evoframe.problems.training import Task, TrainingSet

_SPARSE = 0.6  # below this share of terms in use, picking them out pays
_BYTES_PER_VALUE = 20  # in both precisions, and a working copy
_BYTES_PER_TERM = 500


@dataclass(frozen=True)
class Equation4:
    """The paper's fitness: (1 − β)·accuracy + β·(1 − (terms − 1) / (all terms − 1))."""

    beta: float
    all_terms: int

    def __call__(self, objectives: Array) -> Array:
        accuracy, terms = objectives.T
        simplicity = 1 - (terms - 1) / max(self.all_terms - 1, 1)
        return np.where(terms > 0, (1 - self.beta) * accuracy + self.beta * simplicity, -np.inf)


class ResponseSurfaceProblem(Problem):
    """A sparse polynomial, as del Castillo-Gomariz and García-Pedrajas evolve it.

    The objectives are accuracy and the number of terms, and equation 4 of the paper folds them
    into ``fitness.score``. An individual with no term ranks last.

    Parameters
    ----------
    X : array of shape (rows, inputs)
        Numeric and already scaled.
    y : array of shape (rows,)
        With more than two classes the genome holds a polynomial for each, and the greatest wins.
    degree : int
    beta : float
        The weight of simplicity against accuracy, from 0 to 1.
    task : {"classification", "regression"}
        Regression has R², floored at 0, in place of accuracy. Its coefficients are in standard
        deviations of `y` around its mean, so its surface always has a constant.
    sample_weight : array of shape (rows,), optional
    coefficient_bound : float
        Coefficients lie within plus and minus this.

    Attributes
    ----------
    terms : list of tuple
        The monomial of each dual gene, as column numbers.
    """

    deterministic = True
    strategy = "ga"
    population_size = 500
    generations = 500
    _gene_type = np.float32  # most of a run is spent moving genes, so halve them

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        degree: int = 2,
        beta: float = 0.5,
        task: Task = "classification",
        sample_weight: ArrayLike | None = None,
        coefficient_bound: float = 1.0,
    ) -> None:
        check_value("degree", degree, Count)
        check_value("beta", beta, Probability)
        check_value("coefficient_bound", coefficient_bound, NonNegative)
        self._data = data = TrainingSet.checked(X, y, sample_weight, task)
        n_rows, n_inputs = data.X.shape
        n_terms = comb(n_inputs + int(degree), n_inputs)
        require_memory(
            n_terms * (n_rows * _BYTES_PER_VALUE + _BYTES_PER_TERM + 8 * int(degree)),
            f"The paper's method at degree {degree} on {n_inputs:,} inputs and {n_rows:,} rows",
            'Lower the degree, or use method="memetic", which never builds every term.',
        )
        self.terms = [
            term
            for order in range(degree + 1)
            for term in combinations_with_replacement(range(n_inputs), order)
        ]
        size = n_terms * data.n_equations
        self.genome = Genome(
            Block("selectors", size, 0, 1),
            Block("coefficients", size, -coefficient_bound, coefficient_bound),
            interleaved=True,
        )
        first = "accuracy" if task == "classification" else "r2"
        self.goal = Goal((1, -1), names=(first, "terms"), fold=Equation4(beta, size))
        self._score = scorer_for(data, monomial_values(data.X.T, self.terms))

    def evaluate(self, genes: Array) -> Array:
        shape = (len(genes), self._data.n_equations, len(self.terms))
        selectors = genes[:, self.genome["selectors"]].reshape(shape)
        coefficients = genes[:, self.genome["coefficients"]].reshape(shape)
        # Populations soon grow sparse, and then most terms are in no individual at all.
        used = np.flatnonzero(selectors.max(axis=(0, 1)) >= PRESENT)
        if len(used) < _SPARSE * len(self.terms):
            selectors, coefficients = selectors[:, :, used], coefficients[:, :, used]
        else:
            used = np.arange(len(self.terms))
        present = selectors >= PRESENT
        n_terms = present.sum(axis=(1, 2), dtype=np.int32)
        if self._data.classes is None:
            n_terms += genes[:, 0] < PRESENT
        return np.column_stack([self._score(coefficients * present, used), n_terms])

    def decode(self, individual: Any) -> Surface:
        """Return the individual's surface, which has `predict` and `equation`."""
        data = self._data
        selectors, coefficients = super().decode(individual).reshape(2, data.n_equations, -1)
        present = selectors >= PRESENT
        if data.classes is None:
            coefficients = coefficients * present * data.spread
            coefficients[0, 0] += data.centre
            present[0, 0] = True
        polynomials = (
            Polynomial(tuple(self.terms[i] for i in np.flatnonzero(kept)), values[kept])
            for kept, values in zip(present, coefficients, strict=True)
        )
        return Surface(tuple(polynomials), data.classes, data.X.shape[1])

    def front(self, result: Result) -> list[FrontRow]:
        """Return a run's most accurate surface at each size, with its best one as the chosen."""
        by_size = {one.fitness.values[1]: one for one in [*result.front, result.best]}
        return [self._row(one, one is result.best) for _, one in sorted(by_size.items())]

    def parts(self) -> dict[str, Any]:
        return {"mate": weighted_blx, "mutate": non_uniform}

    def _row(self, individual: Any, chosen: bool) -> FrontRow:
        data, surface = self._data, self.decode(individual)
        loss = error = 1 - individual.fitness.values[0]
        if data.classes is None:
            residuals = surface.predict(data.X) - data.centre - data.y * data.spread
            error = float(np.average(residuals**2, weights=data.weights) ** 0.5)
        return FrontRow(surface, surface.n_terms, loss, error, chosen)
