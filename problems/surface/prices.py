"""What a term must bring to be worth its place."""

from collections import Counter
from functools import lru_cache
from math import comb, log

from evoframe.problems.surface.model import Monomial

Shape = tuple[int, int]  # a monomial's degree, and how many different inputs it has

_ROWS_PER_UNIT = 350
_PER_FURTHER_FACTOR = 2.0
_MOST_LINEAR_DISCOUNT = 3.0


@lru_cache(maxsize=2**14)
def shape_of(monomial: Monomial) -> Shape:
    return len(monomial), len(set(monomial))


class Prices:
    """What terms cost, in deviance.

    A term pays for its coefficient, which costs more with more rows, and for being picked out
    of the monomials of its shape. Picking k of M costs 2·log C(M, k) in all: so a product costs
    more than a linear term, and terms get cheaper where many of their kind have proved useful.
    """

    def __init__(self, n_rows: int, n_inputs: int, n_equations: int, simplicity: float) -> None:
        # Among many classes, a coefficient is learnt from its own class and a rival or so.
        informative_rows = n_rows * min(2 / n_equations, 1)
        self._coefficient = min(max(informative_rows / _ROWS_PER_UNIT, 1), log(n_rows))
        # A table's columns were collected because they might matter, unless there are heaps.
        self._linear_discount = _MOST_LINEAR_DISCOUNT if n_inputs < n_rows else 0.0
        self._n_inputs = n_inputs
        self._n_equations = n_equations
        self._simplicity = simplicity

    def of_next(self, shape: Shape, taken: int) -> float:
        """The price of one more term of a shape, when the model has `taken` of them."""
        degree, inputs = shape
        offered = self._n_equations * comb(self._n_inputs, inputs) * comb(degree - 1, inputs - 1)
        choice = 2 * log(max((offered - taken) / (taken + 1), 1))
        if degree == 1:
            choice -= min(choice / 2, self._linear_discount)
        return self._simplicity * (self._coefficient + choice + _PER_FURTHER_FACTOR * (degree - 1))

    def total(self, counts: Counter[Shape]) -> float:
        """The price of a model with so many terms of each shape."""
        return sum(self.of_next(s, taken) for s in sorted(counts) for taken in range(counts[s]))
