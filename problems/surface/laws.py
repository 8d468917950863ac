"""Laws: short sums of products of real powers, such as ``v²/mu`` or ``Re^0.8·Pr^0.4``."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.spatial.distance import pdist

from evoframe._support.arrays import Array
from evoframe.problems.surface.factors import roundest
from evoframe.problems.surface.local_search import Deadline, Model, Rng
from evoframe.problems.surface.losses import EXACT_FIT, invert
from evoframe.problems.surface.model import LINK_POWERS, ZERO

# A term is its link's position here, and an exponent for each column. Under the log link, a law
# is one term of the first kind times the exponential of the others.
LAW_LINKS = ("identity", "reciprocal", "sqrt", "log")
LOG = LAW_LINKS.index("log")
Power = tuple[int, tuple[float, ...]]
LARGEST_EXPONENT = 8

# Prices, in deviance. A column pays once for each exponent that it has in any term.
_TERM, _LINK, _UNSHARED = 6.0, 4.0, 2.0
_ONE, _WHOLE, _HALF, _REAL = 4.0, 6.0, 8.0, 14.0
_LEAST_EXPONENT = 0.25  # of a column with zeros, where a smaller one would only mark them
_STEPS, _TOLERANCE = 15, 0.05  # the second in deviance
_LINEAR = 0.25  # once snapping has moved an exponent further, the others are fitted again
_OFFERS = 5


class LawSpace:
    """The rows that laws are fitted to, with inputs and targets in units of their usual size."""

    steps_left = math.inf  # the search stops once the fits of all laws have taken so many

    def __init__(
        self, X: Array, y: Array, weights: Array, max_terms: int, simplicity: float, end: Deadline
    ) -> None:
        self.max_terms, self.simplicity, self.deadline = max_terms, simplicity, end
        self.units = np.array([np.median(np.abs(cells[cells != 0])) for cells in X.T])
        self.logs = np.log(np.maximum(np.abs(X / self.units), ZERO)).T.copy()
        self.signed = (X < 0).any(axis=0)  # such a column has only the exponents 0, 1, 2 …
        self.zeros, self._negative = (X == 0).any(axis=0), (X[:, self.signed] < 0).T
        self.unit = float(np.abs(y).mean())
        self.y, self.roots = y / self.unit, np.sqrt(weights / weights.mean())
        self.floor = EXACT_FIT * np.sum((self.y * self.roots) ** 2)
        single = np.eye(X.shape[1])
        pairs = [(a - b, 2 * (a - b), a + b) for a, b in combinations(single, 2)]
        moves = np.vstack([single, 2 * single, single / 2, *pairs])
        self.moves = np.vstack([np.zeros(len(single)), moves, -moves])  # from a term to the next

    @cached_property
    def move_values(self) -> Array:
        return self.values(self.moves)

    def values(self, exponents: Array) -> Array:
        """A row of values for each row of exponents."""
        sizes = np.exp(np.minimum(exponents @ self.logs, 150))
        if not len(self._negative):
            return sizes
        return sizes * (1 - 2 * (exponents[:, self.signed] @ self._negative % 2))

    def allows(self, exponents: Array) -> Array:
        """Whether each row of exponents gives a term that is defined and smooth."""
        sizes = np.abs(exponents)
        bad = self.signed & ((exponents < 0) | (exponents % 1 != 0))
        bad |= self.zeros & (sizes > 0) & (sizes < _LEAST_EXPONENT)
        return ~(bad | (sizes > LARGEST_EXPONENT)).any(axis=1)

    def deviance(self, squares: Any, n_fitted: int) -> Any:
        """Of rows left out, by generalised cross-validation."""
        n_rows = len(self.y)
        kept = max(1 - n_fitted / n_rows, 1e-9)
        return n_rows * np.log((np.maximum(squares, 0) + self.floor) / n_rows / kept**2)


class Law(Model):
    """Terms with given exponents, and the coefficients that give the least squared error."""

    def __init__(self, space: LawSpace, start: Mapping[Power, float], link: int = 0) -> None:
        self.space, self.link = space, max([link, *(kind for kind, _ in start)])
        terms = sorted(term for term in start if term[0] == self.link)
        if self.link == LOG or not terms:
            constant = (0, (0.0,) * len(space.logs))
            terms.insert(0, next((term for term in start if not term[0]), constant))
        self.exponents = np.array([powers for _, powers in terms])
        first = np.array([start.get(term, 1.0) for term in terms])
        self.coefficients = self._fitted(first, self.exponents, self.exponents == math.inf)[0]
        self.coefficient_of = dict(zip(terms, self.coefficients.tolist(), strict=True))
        self.errors, self._slopes = self._linearised(self.coefficients, self.exponents)
        self._without = self.errors + self.coefficients[:, None] * self._slopes  # each term
        self._used = (self.exponents != 0) & ~space.signed  # and may move while a term is judged
        self.n_fitted = len(terms) + np.count_nonzero(self.exponents % 0.5)
        self.deviance = float(space.deviance(self.errors @ self.errors, self.n_fitted))
        self.cost = self.deviance + self._price(self.exponents)
        # Two terms that are nearly alike would cancel, and stand for a logarithm.
        is_distinct = (
            pdist([*self.exponents[1:], self.exponents[0] * (self.link != LOG)], "chebyshev").min(
                initial=1
            )
            > 0.2
        )
        if not (is_distinct and space.allows(self.exponents).all() and self.cost < math.inf):
            self.cost = self.deviance = 1e300

    @property
    def out_of_time(self) -> bool:
        return self.space.steps_left <= 0 or super().out_of_time

    def changed(self, add: Iterable[Power] = (), drop: Collection[Power] = ()) -> Law:
        """The better of the law with these very exponents, and with all of them fitted anew."""
        start = {term: c for term, c in self.coefficient_of.items() if term not in drop}
        old = [self.coefficient_of[term] for term in drop]
        start |= {term: old.pop(0) if old else 0.0 for term in add if term not in start}
        if start == self.coefficient_of:
            return self
        law = Law(self.space, start)
        law = law.snapped(min(self.cost, law.cost) if len(law) >= len(self) else law.cost)
        # Another of the exponents may be the one that should have given way.
        return law.snapped(law.cost, rounding=True) if law.cost < self.cost else law

    def left_out_errors(self) -> Array:
        """In the target's units, had each row been left out of fitting."""
        axes = _orthonormal(
            self._jacobian(self.coefficients, self._slopes, self.exponents % 0.5 != 0)
        )
        kept = np.maximum(1 - np.sum(axes**2, axis=0), 0.2)
        return self.errors / self.space.roots * self.space.unit / kept

    def grown(self, rng: Rng) -> Law:
        """The best of this law, and of it with each of the few likeliest further terms."""
        offers = [] if self.out_of_time else self.additions(0, rng)[:3]
        laws = (self.changed([term]) for saving, term in offers if saving > 0)
        return min([self, *laws])

    def snapped(self, bar: float = math.inf, *, rounding: bool = False) -> Law:
        """Fit the exponents freely, then fix each at its best value for the price, surest first.

        It gives up once it cannot cost less than `bar`. If `rounding`, the exponents that are no
        halves are first fixed at whole numbers.
        """
        space, size = self.space, len(self)
        free = np.tile(~space.signed, (size, 1))
        coefficients, exponents, moved = self.coefficients, self.exponents.copy(), math.inf
        if rounding:
            free &= ~(is_real := exponents % 0.5 != 0)
            exponents[is_real] = exponents[is_real].round()
        if size + free.sum() >= len(space.y) - 1 or (rounding and not is_real.any()):
            return self
        while free.any():
            if moved > _LINEAR:
                coefficients, exponents = self._fitted(coefficients, exponents, free)
                places, moved = np.argwhere(free), 0.0
                errors, slopes = self._linearised(coefficients, exponents)
                least = space.deviance(errors @ errors, size) + (self.cost - self.deviance) / 2
                if not (least < bar and np.abs(exponents).max() < 2 * LARGEST_EXPONENT):
                    return self
                jacobian = self._jacobian(coefficients, slopes, free)
                noise = (errors @ errors + space.floor) / (len(errors) - len(jacobian))
                # Before any rows are seen, an exponent is within about 2 of zero.
                covariance = noise * invert(_damped(jacobian @ jacobian.T, size, noise / 4))
            variances = np.where(free[*places.T], covariance.diagonal()[size:], math.inf)
            term, column = places[at := variances.argmin()]
            best, variance = exponents[term, column].item(), max(variances[at].item(), 1e-24)
            taken = set(exponents[~free[:, column], column].tolist())
            values = {0.0, round(best), round(2 * best) / 2, roundest(best, 1.5 * variance**0.5)}
            prices = {e: space.simplicity * (_price_of(e) + _UNSHARED) for e in values - taken}
            _, fixed = min(
                ((e - best) ** 2 / variance + prices.get(e, 0), e) for e in values | taken
            )
            shares = covariance[size + at] / variance
            covariance = covariance - np.outer(shares, covariance[size + at])
            step = shares * (fixed - best)
            exponents[*places.T] += step[size:] * free[*places.T]
            exponents[term, column], free[term, column] = fixed, False
            moved += np.abs(step[size:]).max()
            coefficients = coefficients + step[:size] * (moved <= _LINEAR)
        found = zip(self.coefficient_of, (exponents + 0.0).tolist(), coefficients, strict=True)
        return min(self, Law(space, {(term[0], tuple(powers)): c for term, powers, c in found}))

    def additions(self, equation: int, rng: Rng) -> list[tuple[float, Power]]:
        """Rank the terms near the present ones and near the constant, by the score test."""
        if len(self) >= self.space.max_terms:
            return []
        parents = np.vstack([np.zeros(len(self.space.logs)), self.exponents[self.link == LOG :]])
        slopes = self._jacobian(self.coefficients, self._slopes, self._used)
        scale = (
            self._means(self.coefficients, self.space.values(self.exponents))[1] * self.space.roots
        )
        offers = self._offers(
            parents, self.space.values(parents) * scale, slopes, self.errors, self.exponents
        )
        return [(saving, (self.link, powers)) for saving, powers in offers]

    def removals(self) -> list[tuple[float, Power]]:
        """Rank all terms but the strongest by what the others cannot make up for."""
        options, terms = [], [*self.coefficient_of]
        for at in range(len(self)):
            rest, errors = np.arange(len(self)) != at, self._without[at]
            slopes = self._jacobian(self.coefficients[rest], self._slopes[rest], self._used[rest])
            left = errors @ errors - np.sum((_orthonormal(slopes) @ errors) ** 2)
            cost = self.space.deviance(left, len(self) - 1) + self._price(self.exponents[rest])
            options.append((self.cost - cost, terms[at]))
        return sorted(options[1:], reverse=True) if self.link == LOG else sorted(options)[:0:-1]

    def replacements(self, terms: Iterable[Power]) -> list[tuple[float, Power, Power]]:
        """Rank the terms that differ from one of `terms` in an exponent or two."""
        options, wanted = [], set(terms)
        for at, old in enumerate(self.coefficient_of):
            if old in wanted:
                rest = np.arange(len(self)) != at
                others = self._slopes[rest], self._without[at], self.exponents[rest]
                offers = self._offers(self.exponents[[at]], self._slopes[[at]], *others)
                options += [(saving, old, (old[0], powers)) for saving, powers in offers]
        return sorted(options, reverse=True)

    def _offers(
        self, parents: Array, values: Array, slopes: Array, errors: Array, kept: Array
    ) -> list[tuple[float, tuple[float, ...]]]:
        """The savings of the best terms one move from `parents`, beside those that are `kept`."""
        space, axes = self.space, _orthonormal(slopes)
        errors = errors - (axes @ errors) @ axes
        falls = []
        for parent in values:
            products = space.move_values @ (np.vstack([errors, axes]) * parent).T
            whole = space.move_values**2 @ parent**2
            left = whole - np.sum(products[:, 1:] ** 2, axis=1)
            falls.append(np.where(left > 1e-10 * whole, products[:, 0] ** 2 / left, 0))
        offered = (parents[:, None] + space.moves).reshape(-1, parents.shape[1]) + 0.0
        squares = errors @ errors - np.nan_to_num(np.concatenate(falls)) * space.allows(offered)
        known, found = {powers for _, powers in self.coefficient_of}, {}
        for at in np.argsort(squares)[: 4 * _OFFERS]:
            if (powers := tuple(offered[at].tolist())) not in known:
                cost = space.deviance(squares[at], len(kept) + 1) + self._price([*kept, powers])
                found[powers] = self.cost - float(cost)
        return sorted(((saving, one) for one, saving in found.items()), reverse=True)[:_OFFERS]

    def _price(self, exponents: Any) -> float:
        columns = [set(column) for column in np.transpose(exponents).tolist()]
        price = sum(sum(map(_price_of, own)) + _UNSHARED * (len(own) - 1) for own in columns)
        return self.space.simplicity * (price + _TERM * len(exponents) + _LINK * bool(self.link))

    def _means(self, coefficients: Array, values: Array) -> tuple[Array, Any]:
        """The law's values, and their slopes by the sum that the link acts on."""
        if not self.link:
            return coefficients @ values, 1.0
        if self.link == LOG:
            means = np.exp(np.minimum(coefficients[1:] @ values[1:], 150))
            return (means := means * coefficients[0] * values[0]), means
        sums, power = np.maximum(coefficients @ values, 1e-12), LINK_POWERS[LAW_LINKS[self.link]]
        return (means := sums**power), power * means / sums

    def _linearised(self, coefficients: Array, exponents: Array) -> tuple[Array, Array]:
        """The weighted errors, and the slopes of the weighted values by each coefficient."""
        space, values = self.space, self.space.values(exponents)
        means, slopes = self._means(coefficients, values)
        if self.link == LOG:
            values[0] = 1 / (coefficients[0] or 1e-300)
        return (space.y - means) * space.roots, values * (slopes * space.roots)

    def _jacobian(self, coefficients: Array, slopes: Array, free: Array) -> Array:
        """The slopes by each coefficient, and then by each `free` exponent."""
        terms, columns = np.nonzero(free)
        by_exponent = (slopes * coefficients[:, None])[terms] * self.space.logs[columns]
        return np.concatenate([slopes, by_exponent])

    def _fitted(self, coefficients: Array, exponents: Array, free: Array) -> tuple[Array, Array]:
        """The best coefficients and `free` exponents, by Levenberg and Marquardt's method.

        Each trial's coefficients are corrected, which lets it follow a curved valley.
        """
        size, space, damping, share = len(coefficients), self.space, 0.3, 1.0
        errors, slopes = self._linearised(coefficients, exponents)
        for _ in range(_STEPS):
            space.steps_left -= 1
            jacobian, squares = self._jacobian(coefficients, slopes, free), errors @ errors
            pull = jacobian @ errors
            step = dposv(_damped(jacobian @ jacobian.T, size, damping * squares), pull)[1]
            if not step @ pull > _TOLERANCE * (squares + space.floor) / len(errors):
                break
            moved, trial = exponents.copy(), coefficients + share * step[:size]
            moved[free] += share * step[size:]
            found = self._linearised(trial, moved)
            if free.any():
                trial = (
                    trial + dposv(_damped(found[1] @ found[1].T, size, 0), found[1] @ found[0])[1]
                )
                found = self._linearised(trial, moved)
            if found[0] @ found[0] < squares:
                coefficients, exponents, (errors, slopes) = trial, moved, found
                damping, share = damping / 4, 1.0
            else:
                damping, share = max(5 * damping, 0.01), share / 2
        return coefficients, exponents


def _damped(gram: Array, n_coefficients: int, damping: float) -> Array:
    """The products of the slopes, with the exponents held back by the `damping`."""
    ridge = 1e-13 * gram.diagonal() + damping * (np.arange(len(gram)) >= n_coefficients)
    return np.nan_to_num(gram + np.diag(ridge + 1e-300))


def _price_of(exponent: float) -> float:
    if exponent % 1:
        return _REAL if exponent % 0.5 else _HALF
    return _WHOLE if abs(exponent) > 1 else _ONE * abs(exponent)


def _orthonormal(rows: Array) -> Array:
    """Orthonormal rows that span the same space."""
    gram = np.nan_to_num(rows @ rows.T)
    sizes = np.sqrt(gram.diagonal()) + 1e-300
    spectrum, axes = np.linalg.eigh(gram / sizes / sizes[:, None])
    kept = spectrum > 1e-13
    return (axes[:, kept] / np.sqrt(spectrum[kept])).T / sizes @ rows
