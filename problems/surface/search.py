"""What all the models of one search share: the rows, the loss, the prices and the limits."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import comb, log
from typing import NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe.problems.surface import losses
from evoframe.problems.surface.basis import Basis
from evoframe.problems.surface.losses import Design, Slopes, Solution
from evoframe.problems.surface.model import Monomial, row_blocks
from evoframe.problems.surface.screening import Kind, Screen
from evoframe.problems.training import TrainingSet

TermKey = tuple[int, Monomial]  # a term's equation, and its factors' numbers in the basis
Terms = Mapping[TermKey, float]  # with their coefficients

_RIDGES = {losses.LogisticLoss: 3.0, losses.SoftmaxLoss: 1.5}
_QUANTITY_RIDGE = 20.0
# Multiples of the ridge. A level may rest on a few rows, which selection flatters most.
_INDICATOR_SHRINKAGE = 2.5
_SHAPED_INDICATOR_SHRINKAGE = 1.0
_EXPECTED_INDICATOR_SHRINKAGE = 0.3
_CONSTANT_SHRINKAGE = 1e-3
LEFT_OUT_CHARGE = 1.6  # about what a useless term adds to a deviance of rows left out
_THIN = {True: 130.0, False: 40.0}  # by `dispersed`: squared error is the less forgiving
_FEW_ROWS = 6.0  # on so few, the price of thinness doubles
_NOISE_SURCHARGE = 16.0  # for each multiple of the usual noise, beyond the first
_LEAST_CHANCE = 0.2
_NEARLY_EXACT = 0.04  # a share of the deviance left unexplained
_ROWS_PER_BIN, _MOST_BINS = 25, 10
_TAIL_SURCHARGE = 6.0
TWIN_SURCHARGE = 8.0
_CANCELLED = 0.02  # the share of a slope that a hinge leaves
_OPPOSITES = {"above": (1, "below"), "below": (-1, "above")}  # with the sign of the slope
EXPECTED: Kind = (1, 0)  # the terms whose price was set by `weigh_evidence`

_ROWS_PER_UNIT = 350
_PER_FURTHER_FACTOR = 2.0
_MOST_LINEAR_DISCOUNT = 3.0
_SHAPED_COEFFICIENT = 3.0
_EASY_TERMS = 6  # of one equation
_PER_FURTHER_TERM = 3e-4  # of the deviance


@dataclass
class Deadline:
    """The moment, by `time.monotonic`, after which a search only finishes what it has."""

    at: float = math.inf
    was_met: bool = False

    def has_passed(self) -> bool:
        self.was_met = time.monotonic() >= self.at
        return self.was_met


@dataclass(frozen=True)
class Space:
    """The models that a search may try, on the rows that it sees.

    `fixed` terms are in every model, free of charge. `shaped` is false where the factors are the
    columns as they were given.
    """

    data: TrainingSet
    basis: Basis
    screen: Screen
    fixed: tuple[TermKey, ...]
    degree: int
    max_terms: int
    simplicity: float
    shaped: bool
    deadline: Deadline


class Traits(NamedTuple):
    """What a search holds of one term, whatever the model."""

    kind: Kind
    ridge: float
    surcharges: list[tuple[int, float]]  # of its factors, each paid once in a model
    twin: Monomial | None  # a straight line's logarithm, or the reverse; the two make a bend
    design_effect: float


class Inventory(NamedTuple):
    """The terms of a model that are paid for, and how many have each kind and each factor."""

    monomials: list[Monomial]
    kinds: Counter[Kind]
    factors: Counter[int]
    implied: list[Monomial]  # hinges that two of the terms amount to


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


class Search:
    """Fits and prices sets of terms under one link.

    Attributes
    ----------
    starts : list of dict
        The sets of terms that are worth growing from.
    best : tuple
        The lowest cost seen so far, and its terms.
    """

    def __init__(self, space: Space, link: str) -> None:
        self.space, self.link, self.basis = space, link, space.basis
        data, n_equations = space.data, space.data.n_equations
        n_inputs = max(len(self.basis.mains), sum(map(bool, self.basis.by_form)) * space.shaped)
        self.prices = Prices(len(data.y), n_inputs, n_equations, space.simplicity)
        self.loss = losses.loss_for(link if data.classes is None else "logit", n_equations)
        self.y = self._targets(data)
        self.fixed: dict[TermKey, float] = dict.fromkeys(space.fixed, 0.0)
        self.starts: list[Terms] = [{}]
        self.best: tuple[float, Terms] = (math.inf, {})
        self._forced = {monomial for _, monomial in space.fixed}
        self._ridge = _RIDGES.get(type(self.loss), _QUANTITY_RIDGE * space.shaped)
        self.is_wary = space.shaped and self.loss.dispersed  # of fits that a few rows sway
        self._expected_degree, self._expected_ridge = 0, 0.0
        self.additive = False  # while set, no product is offered
        self.prefers_logs = link != "identity"
        self._chance = 1.0  # how far a residual is taken for noise, and not for misfit
        self._noise: Array | None = None
        self._thinness: dict[Monomial, float] = {}
        self._correlation = 0.0  # of the residuals within a group of rows
        self.usual_design_effect = 1.0  # of the main effects
        self.traits = cache(self._traits)

    def expect(self, degree: int, ridge: float, price: float, deviance: float = 0.0) -> None:
        """Give a ridge and a price of their own to the terms of a polynomial of this degree."""
        self._expected_degree, self._expected_ridge = degree, ridge
        self.prices.expect(price, deviance)
        self.traits, self.best = cache(self._traits), (math.inf, {})

    def learn_noise(self, outputs: Array, slopes: Slopes, total: float) -> None:
        """See how the noise varies with a model's outputs, to charge terms that rest on much.

        `total` is the deviance of a model with no terms.
        """
        squares, curvatures = slopes.residuals[0] ** 2, slopes.curvatures[0]
        n_bins = int(np.clip(len(outputs) // _ROWS_PER_BIN, 1, _MOST_BINS))
        noise = np.empty(len(outputs))
        for rows in np.array_split(np.argsort(outputs, kind="stable"), n_bins):
            noise[rows] = curvatures[rows] * squares[rows].sum() / curvatures[rows].sum()
        usual = squares.sum() / curvatures.sum() + 1e-300
        self._chance = float(
            np.clip(slopes.deviance / (_NEARLY_EXACT * total + 1e-300), _LEAST_CHANCE, 1)
        )
        self._noise, self._thinness = np.column_stack([noise / usual, curvatures]), {}

    def learn_correlation(self, residuals: Array) -> None:
        """See how alike the residuals (equations, rows) are within a group of rows."""
        if (groups := self.space.data.groups) is not None:
            sizes, squares = np.bincount(groups), np.sum(residuals**2) + 1e-300
            products = sum(np.sum(np.bincount(groups, own) ** 2) for own in residuals) - squares
            ratio = products / max(sizes @ (sizes - 1), 1) / (squares / len(groups))
            self._correlation, self.traits = float(np.clip(ratio, 0, 1)), cache(self._traits)
            effects = [self.design_effect((code,)) for code in self.basis.mains]
            self.usual_design_effect = float(np.mean(effects or 1))

    def design_effect(self, monomial: Monomial) -> float:
        """How many rows say as much of a term as one independent row would."""
        if not (self._correlation and monomial):
            return 1.0
        values = self.basis.products([monomial])[0]
        values -= values.mean()
        alike = np.sum(np.bincount(self.space.data.groups, values) ** 2) / (
            values @ values + 1e-300
        )
        return 1 + self._correlation * max(float(alike) - 1, 0)

    def ridges(self, terms: Iterable[TermKey]) -> Array:
        return np.array([self.traits(monomial).ridge for _, monomial in terms])

    def design(self, terms: Iterable[TermKey]) -> Design:
        values = self.basis.products([monomial for _, monomial in terms])
        return Design(values, self.y, self.space.data.weights)

    def inventory(self, terms: Terms) -> Inventory:
        paid = [term[1] for term in terms if term not in self.fixed]
        factors = Counter(code for one in paid for code in set(one))
        implied = [opposite[1] for _, opposite in self.cancelling(terms)]
        return Inventory(paid, Counter(self.traits(one).kind for one in paid), factors, implied)

    def cancelling(self, terms: Terms) -> Iterator[tuple[list[TermKey], TermKey]]:
        """Each hinge that cancels its column's straight line, and the opposite hinge they make."""
        basis = self.basis
        for equation, monomial in terms:
            if len(monomial) != 1 or (hinge := basis.factor(monomial[0])).form not in _OPPOSITES:
                continue
            forms, (sign, opposite) = basis.by_form[hinge.column], _OPPOSITES[hinge.form]
            line = equation, tuple(forms.get("linear", ()))
            if not line[1] or line not in terms or line in self.fixed:
                continue
            pair = [(equation, monomial), line]
            bend, slope = (terms[term] / basis.scale(term[1][0]) for term in pair)
            if abs(slope + sign * bend) < _CANCELLED * abs(slope):
                for code in forms.get(opposite, ()):
                    if basis.factor(code).knot == hinge.knot:
                        yield pair, (equation, (code,))

    def price(self, inventory: Inventory) -> float:
        surcharges = sum(map(self.surcharge, sorted(inventory.factors)))
        alone = set(inventory.monomials)
        surcharges += TWIN_SURCHARGE * sum(self.traits(one).twin in alone for one in alone) / 2
        surcharges += sum(map(self.own_price, inventory.monomials))
        # Else a hinge could escape its price by being written the long way.
        surcharges += sum(TWIN_SURCHARGE + self.thinness(one) for one in inventory.implied)
        return self.prices.total(inventory.kinds) + self.prices.simplicity * surcharges

    def own_price(self, monomial: Monomial) -> float:
        """What a term pays for being thin, and again in full for each row that only repeats."""
        kind, _, surcharges, _, effect = self.traits(monomial)
        thinness = 0.0 if kind == EXPECTED else self.thinness(monomial)
        if effect == 1:
            return thinness
        usual = self.prices.of_next(kind, 0) / (self.prices.simplicity or 1)
        usual += LEFT_OUT_CHARGE * self.loss.dispersed + sum(one for _, one in surcharges)
        return thinness * effect + usual * (effect - 1)

    def thinness(self, monomial: Monomial) -> float:
        """The price of resting on few or noisy rows. Such a term is the likeliest to fit chance."""
        if monomial not in self._thinness:
            self.note_thinness([monomial], self.basis.products([monomial]) ** 2)
        return self._thinness[monomial]

    def note_thinness(self, monomials: Sequence[Monomial], squares: Array) -> None:
        """Work out the `thinness` of terms from their squared values."""
        n_rows = squares.sum(axis=1) ** 2 / (np.einsum("ij,ij->i", squares, squares) + 1e-300)
        shares = np.maximum(1 / np.maximum(n_rows, 1) - 1 / squares.shape[1], 0)
        prices = _THIN[self.loss.dispersed] * self.space.shaped * shares * (1 + _FEW_ROWS * shares)
        if self._noise is not None:
            noise, curvature = (squares @ self._noise).T
            prices += _NOISE_SURCHARGE * np.maximum(noise / (curvature + 1e-300) - 1, 0)
        prices = (self._chance * prices).round(3)
        self._thinness.update(zip(monomials, prices.tolist(), strict=True))

    def surcharge(self, code: int) -> float:
        """The price of having picked this factor among its column's."""
        surcharge = self.basis.surcharge(code)
        if self.prefers_logs and code in self.basis.long_tailed:
            form = self.basis.factors[code].form
            return 0.0 if form == "log" else surcharge + _TAIL_SURCHARGE
        return surcharge

    def deviance(self, design: Design, fit: Solution, inverse: Array) -> float:
        """A quantity's deviance: of rows left out, and more if a few rows sway the fit."""
        left_out = self.deviance_of(losses.left_out_outputs(design, fit, inverse))
        if not self.is_wary:
            return left_out
        n_rows = len(design.y)
        freedom = min(len(inverse) - np.diag(inverse) @ fit.stiffness, n_rows - 1)
        usual = self.loss.comparable(fit.slopes.deviance / (1 - freedom / n_rows) ** 2, n_rows)
        # Rows left out charge nothing for a needless term once the fit is exact.
        exact = self.loss.comparable(0, n_rows) + 2 * LEFT_OUT_CHARGE * len(inverse)
        return max(left_out + max(left_out - usual, 0), exact)

    def objectives(self, terms: Terms) -> tuple[float, float]:
        """The deviance and the price of terms with the coefficients that they have."""
        design, (equations, coefficients) = self.design(terms), as_arrays(terms)
        ridges = self.ridges(terms)
        if self.loss.dispersed:
            fit = losses.measure(self.loss, lambda: [design], equations, ridges, coefficients)
            deviance = self.deviance(design, fit, losses.invert(fit.hessian))
        else:
            slopes = self.loss.slopes(design, equations, coefficients)
            deviance = slopes.deviance + losses.penalty(ridges, coefficients)[0]
        return deviance, self.price(self.inventory(terms))

    def deviance_of(self, outputs: Array) -> float:
        """The deviance of one equation's outputs, in the units of prices."""
        deviance = self.loss.at(outputs, self.y, self.space.data.weights).deviance
        return self.loss.comparable(deviance, len(outputs))

    def solve_on(self, data: TrainingSet, terms: Terms, **settings: float) -> Solution:
        """Fit the terms to any number of rows, a block at a time."""
        monomials, y = [monomial for _, monomial in terms], self._targets(data)

        def designs() -> Iterator[Design]:
            for rows in row_blocks(len(y), len(terms)):
                values = self.basis.products(monomials, data.X[rows])
                yield Design(values, y[rows], data.weights[rows])

        equations, start = as_arrays(terms)
        return losses.newton(self.loss, designs, equations, self.ridges(terms), start, **settings)

    def _targets(self, data: TrainingSet) -> Array:
        """Under a logarithm the targets are in units of their mean, and else standardised."""
        if self.link == "identity":
            return data.y
        return np.maximum(1 + data.y * (data.spread / data.centre), 0)

    def _traits(self, monomial: Monomial) -> Traits:
        factors = [self.basis.factor(code) for code in monomial]
        kind = len(factors), len({factor.column for factor in factors})
        indicates = any(map(self.basis.is_indicator, monomial))
        straight = all(factor.form in ("linear", "log", "levels") for factor in factors)
        if monomial in self._forced:
            ridge = 0.0 if self.loss.dispersed else self._ridge * _CONSTANT_SHRINKAGE
        elif straight and len(factors) <= self._expected_degree:
            kind = EXPECTED
            ridge = self._expected_ridge * (_EXPECTED_INDICATOR_SHRINKAGE if indicates else 1)
        else:
            more = _SHAPED_INDICATOR_SHRINKAGE if self.space.shaped else _INDICATOR_SHRINKAGE
            ridge = self._ridge * (more if indicates else 1)
        surcharges = [(code, self.surcharge(code)) for code in set(monomial)]
        twin = self.basis.twins.get(monomial[0]) if len(monomial) == 1 else None
        effect = self.design_effect(monomial)
        return Traits(kind, ridge * effect, surcharges, None if twin is None else (twin,), effect)


def as_arrays(terms: Terms) -> tuple[Array, Array]:
    """Each term's equation, and each one's coefficient."""
    return np.array([equation for equation, _ in terms]), np.array(list(terms.values()))
