"""What a term must bring to be worth its place."""

from collections import Counter
from math import comb, log

Kind = tuple[int, int]  # a term's degree, and how many different columns it has
EXPECTED: Kind = (1, 0)  # the terms whose price was set by `weigh_evidence`

_ROWS_PER_UNIT = 350
_PER_FURTHER_FACTOR = 2.0
_MOST_LINEAR_DISCOUNT = 3.0
_SHAPED_COEFFICIENT = 3.0
_EASY_TERMS = 6  # of one equation
_PER_FURTHER_TERM = 3e-4  # of the deviance


class Prices:
    """What terms cost, in deviance.

    A term pays for its coefficient, which costs more with more rows, and for being picked out
    of the monomials of its kind. Picking k of M costs 2·log C(M, k) in all: so a product costs
    more than a linear term, and terms get cheaper where many of their kind have proved useful.

    Attributes
    ----------
    expected : float or None
        If set, the price of a term of the kind `EXPECTED`.
    """

    def __init__(self, n_rows: int, n_inputs: int, n_equations: int, simplicity: float) -> None:
        # Among many classes, a coefficient is learnt from its own class and a rival or so.
        informative_rows = n_rows * min(2 / n_equations, 1)
        self._coefficient = min(max(informative_rows / _ROWS_PER_UNIT, 1), log(n_rows))
        # A table's columns were collected because they might matter, unless there are heaps.
        self._linear_discount = _MOST_LINEAR_DISCOUNT if n_inputs < n_rows else 0.0
        self._n_inputs = n_inputs
        self._n_equations = n_equations
        self.simplicity = simplicity
        self.expected: float | None = None
        self._length = 0.0

    def expect(self, price: float, deviance: float) -> None:
        """Set the price of expected terms, and charge for length by shares of this deviance."""
        self.expected, self._coefficient = price, _SHAPED_COEFFICIENT
        self._length = _PER_FURTHER_TERM * deviance

    def of_length(self, taken: int) -> float:
        """What one more term adds to the trouble of reading a model that has `taken`."""
        return self.simplicity * self._length * max(taken - _EASY_TERMS, 0)

    def of_next(self, kind: Kind, taken: int) -> float:
        """The price of one more term of a kind, when the model has `taken` of them."""
        if kind == EXPECTED:
            return self.simplicity * (self.expected or 0.0)
        degree, inputs = kind
        offered = self._n_equations * comb(self._n_inputs, inputs) * comb(degree - 1, inputs - 1)
        choice = 2 * log(max((offered - taken) / (taken + 1), 1))
        if degree == 1 and self.expected is None:
            choice -= min(choice / 2, self._linear_discount)
        return self.simplicity * (self._coefficient + choice + _PER_FURTHER_FACTOR * (degree - 1))

    def total(self, counts: Counter[Kind]) -> float:
        """The price of a model with so many terms of each kind."""
        terms = sum(self.of_next(k, taken) for k in sorted(counts) for taken in range(counts[k]))
        return terms + sum(map(self.of_length, range(counts.total())))
