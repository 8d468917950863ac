"""A response surface in the user's own units: what is printed is what predicts."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.encoding.encoder import Feature, blocks, read_features
from evoframe.estimators.target import Target


class Term(NamedTuple):
    """A coefficient times a product of centred numbers and indicators. A power repeats one."""

    coefficient: float
    factors: tuple[Feature, ...]


@dataclass(frozen=True, eq=False)
class Equation:
    """One polynomial for a quantity or for the second of two classes, or else one per class."""

    polynomials: tuple[tuple[Term, ...], ...]
    target: Target
    log_odds: bool

    @classmethod
    def from_surface(
        cls, surface: Any, features: Sequence[Feature], target: Target, *, log_odds: bool
    ) -> Self:
        """Fold the inputs' scales into the coefficients. Their centres stay in the factors."""
        polynomials = []
        for polynomial in surface.polynomials:
            pairs = zip(polynomial.terms, polynomial.coefficients, strict=True)
            polynomials.append(
                tuple(
                    _unscaled(float(coefficient), tuple(features[index] for index in term))
                    for term, coefficient in sorted(pairs, key=lambda p: (len(p[0]), p[0]))
                )
            )
        return cls(tuple(polynomials), target, log_odds)

    @property
    def n_terms(self) -> int:
        return sum(map(len, self.polynomials))

    @property
    def labels(self) -> Sequence[Any]:
        """The class that each polynomial speaks for, or None for a quantity."""
        classes = self.target.classes
        if classes is None:
            return [None]
        return pd.Index(classes[1:] if len(classes) == 2 else classes).tolist()

    @property
    def features(self) -> list[Feature]:
        """The inputs in use, those of one column side by side."""
        used = dict.fromkeys(f for terms in self.polynomials for t in terms for f in t.factors)
        last = {feature.column: position for position, feature in enumerate(used)}
        return sorted(used, key=lambda feature: last[feature.column])

    @property
    def columns(self) -> list[Number | Category]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        """The polynomials' values: a vector for one, and a column each for several."""
        scores = np.zeros((len(table), len(self.polynomials)), order="F")
        for rows, output, _, values in self._term_values(table):
            scores[rows, output] += values
        return scores[:, 0] if len(self.polynomials) == 1 else np.ascontiguousarray(scores)

    def contributions(self, table: pd.DataFrame) -> np.ndarray:
        """Each term's value, a column each, in printed order."""
        contributions = np.empty((len(table), self.n_terms), order="F")
        for rows, _, position, values in self._term_values(table):
            contributions[rows, position] = values
        return contributions

    def _term_values(self, table: pd.DataFrame) -> Iterator[tuple[slice, int, int, Any]]:
        """For each block of rows and each term: the rows, its polynomial, its place, its value."""
        features = self.features
        terms = [(output, term) for output, terms in enumerate(self.polynomials) for term in terms]
        for rows in blocks(len(table), len(features)):
            inputs = dict(zip(features, read_features(table.iloc[rows], features).T, strict=True))
            for position, (output, (coefficient, factors)) in enumerate(terms):
                values = math.prod((inputs[factor] for factor in factors), start=coefficient)
                yield rows, output, position, values


def _unscaled(coefficient: float, factors: tuple[Feature, ...]) -> Term:
    unscaled = coefficient
    for factor in factors:
        unscaled /= factor.scale
    if coefficient and not sys.float_info.min <= abs(unscaled) < math.inf:
        extreme = max(factors, key=lambda factor: abs(math.log(factor.scale))).column.name
        raise ValueError(
            f"Column {extreme!r} is on so extreme a scale that a coefficient cannot be stated in "
            "its units. Rescale it."
        )
    return Term(unscaled, factors)
