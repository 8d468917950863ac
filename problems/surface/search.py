"""What all the models of one search share: the rows, the loss, the prices and the limits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evoframe._support.annotations import Array
from evoframe.problems.surface.basis import Basis, Memo
from evoframe.problems.surface.local_search import Deadline
from evoframe.problems.surface.losses import Slopes, loss_for
from evoframe.problems.surface.model import Monomial
from evoframe.problems.surface.screening import Kind, Screen
from evoframe.problems.training import TrainingSet

TermKey = tuple[int, Monomial]  # a term's equation, and its factors' numbers in the basis
Terms = Mapping[TermKey, float]  # with their coefficients
EXPECTED: Kind = (1, 0)  # the terms whose price was set by `weigh_evidence`

_QUANTITY_RIDGE, _LOGISTIC_RIDGE, _SOFTMAX_RIDGE = 20.0, 3.0, 1.5
# Multiples of the ridge. A level may rest on a few rows, which selection flatters most.
_CONSTANT, _PLAIN_INDICATOR, _EXPECTED_INDICATOR = 1e-3, 2.5, 0.3
# Prices are in deviance.
LEFT_OUT_CHARGE = 1.6  # about what a useless term adds to a deviance of rows left out
_TAIL_SURCHARGE = 6.0
_SHAPED_COEFFICIENT, _ROWS_PER_UNIT, _PER_FURTHER_FACTOR = 3.0, 350, 2.0
_EASY_TERMS, _PER_FURTHER_TERM = 6, 3e-4
_THIN = {True: 130.0, False: 40.0}  # by `dispersed`: squared error is the less forgiving
_FEW_ROWS = 6.0  # on so few, the price of thinness doubles
_NOISE_SURCHARGE = 16.0  # for each multiple of the usual noise, beyond the first
_NEARLY_EXACT = 0.04  # a share of the deviance left unexplained


class Space(NamedTuple):
    """The models that a search may try. `fixed` terms are in every one, free of charge."""

    data: TrainingSet
    basis: Basis
    screen: Screen
    fixed: dict[TermKey, float]
    degree: int
    max_terms: int
    simplicity: float
    shaped: bool  # false where the factors are the columns as they were given
    deadline: Deadline


class Traits(NamedTuple):
    """What holds of one term in any model."""

    kind: Kind
    ridge: float
    surcharges: dict[int, float]  # of its factors, each paid once in a model
    twin: Monomial  # a straight line's logarithm, or the reverse; the two together are a bend
    design_effect: float  # how many rows say as much of it as one independent row would


class Search:
    """Prices terms under one link. `starts` are worth growing from, and `best` cost the least."""

    def __init__(self, space: Space, link: str) -> None:
        self.space, self.link, self.basis, data = space, link, space.basis, space.data
        self.loss = loss_for(link if data.classes is None else "logit", data.n_equations)
        self.y, self.simplicity = self.targets(data), space.simplicity
        self.starts: list[Terms] = [{}]
        self.best: tuple[float, Terms] = (math.inf, {})
        self.charge = LEFT_OUT_CHARGE * self.loss.dispersed
        self.additive = False  # while set, no product is offered
        self.prefers_logs = link != "identity"
        self.expected_price: float | None = None
        self.design_effect = 1.0  # the mean of the main effects'
        self.traits = Memo(self._traits)
        n_columns = sum(map(bool, self.basis.by_form))
        self._n_inputs = max(len(self.basis.mains), n_columns * space.shaped)
        # Among many classes, a coefficient is learnt from its own class and a rival or so.
        informative_rows = len(self.y) * min(2 / data.n_equations, 1)
        self._coefficient = min(max(informative_rows / _ROWS_PER_UNIT, 1), math.log(len(self.y)))
        self._expected_degree, self._expected_ridge, self._length = 0, 0.0, 0.0
        self._correlation = 0.0  # of the residuals within a group of rows
        self._chance = 1.0  # how far a residual is taken for noise, and not for misfit
        self._noise: Array | None = None
        self._thinness: dict[Monomial, float] = {}

    def targets(self, data: TrainingSet) -> Array:
        """Under a logarithm the targets are in units of their mean, and else standardised."""
        if self.link == "identity":
            return data.y
        return np.maximum(1 + data.y * (data.spread / data.centre), 0)

    def expect(self, degree: int, ridge: float, price: float = 0, deviance: float = 0) -> None:
        """Set the ridge and price of a polynomial's terms, and charge for length by `deviance`."""
        self._expected_degree, self._expected_ridge, self.expected_price = degree, ridge, price
        self._coefficient, self._length = _SHAPED_COEFFICIENT, _PER_FURTHER_TERM * deviance
        self.traits, self.best = Memo(self._traits), (math.inf, {})

    def learn_noise(self, outputs: Array, slopes: Slopes, total: float) -> None:
        """See how the noise varies with a model's outputs. `total` is a constant's deviance."""
        squares, curvatures = slopes.residuals[0] ** 2, slopes.curvatures[0]
        noise, n_bins = np.empty(len(outputs)), int(np.clip(len(outputs) // 25, 1, 10))
        for rows in np.array_split(np.argsort(outputs, kind="stable"), n_bins):
            noise[rows] = curvatures[rows] * squares[rows].sum() / curvatures[rows].sum()
        usual = squares.sum() / curvatures.sum() + 1e-300
        self._chance = float(np.clip(slopes.deviance / (_NEARLY_EXACT * total + 1e-300), 0.2, 1))
        self._noise, self._thinness = np.column_stack([noise / usual, curvatures]), {}

    def learn_correlation(self, residuals: Array, groups: Array) -> None:
        """See how alike the residuals (equations, rows) are within a group of rows."""
        sizes, squares = np.bincount(groups), np.sum(residuals**2) + 1e-300
        products = sum(np.sum(np.bincount(groups, own) ** 2) for own in residuals) - squares
        ratio = products / max(sizes @ (sizes - 1), 1) / (squares / len(groups))
        self._correlation, self.traits = float(np.clip(ratio, 0, 1)), Memo(self._traits)
        effects = [self.traits[(code,)].design_effect for code in self.basis.mains]
        self.design_effect = float(np.mean(effects or 1))

    def ridges(self, terms: Iterable[TermKey]) -> Array:
        return np.array([self.traits[monomial].ridge for _, monomial in terms])

    def kind_price(self, kind: Kind, taken: int = 0) -> float:
        """The price of one more term of a kind, when the model has `taken` of them.

        Picking k of M terms costs 2·log C(M, k) in all. So a product costs more than a line, and
        terms get cheaper where many of their kind have proved useful.
        """
        if kind == EXPECTED:
            return self.expected_price or 0.0
        degree, inputs = kind
        offered = math.comb(self._n_inputs, inputs) * math.comb(degree - 1, inputs - 1)
        choice = 2 * math.log(max((self.loss.n_equations * offered - taken) / (taken + 1), 1))
        # A table's columns were collected because they might matter, unless there are heaps.
        if degree == 1 and self.expected_price is None and self._n_inputs < len(self.y):
            choice -= min(choice / 2, 3)
        return self._coefficient + choice + _PER_FURTHER_FACTOR * (degree - 1)

    def length_price(self, taken: int) -> float:
        """What one more term adds to the trouble of reading a model that has `taken`."""
        return self._length * max(taken - _EASY_TERMS, 0)

    def own_price(self, monomial: Monomial) -> float:
        """What a term pays for resting on few or noisy rows, and for rows that only repeat."""
        kind, _, surcharges, _, effect = self.traits[monomial]
        if kind != EXPECTED and monomial not in self._thinness:
            self.note_thinness([monomial], self.basis.products([monomial]) ** 2)
        thinness = 0.0 if kind == EXPECTED else self._thinness[monomial]
        if effect == 1:
            return thinness
        usual = self.kind_price(kind) + self.charge
        return thinness * effect + (usual + sum(surcharges.values())) * (effect - 1)

    def note_thinness(self, monomials: Sequence[Monomial], squares: Array) -> None:
        """Price terms by how few or noisy their rows are, given their squared values."""
        n_rows = squares.sum(axis=1) ** 2 / (np.einsum("ij,ij->i", squares, squares) + 1e-300)
        shares = np.maximum(1 / np.maximum(n_rows, 1) - 1 / squares.shape[1], 0)
        prices = _THIN[self.loss.dispersed] * self.space.shaped * shares * (1 + _FEW_ROWS * shares)
        if self._noise is not None:
            noise, curvature = (squares @ self._noise).T
            prices += _NOISE_SURCHARGE * np.maximum(noise / (curvature + 1e-300) - 1, 0)
        prices = (self._chance * prices).round(3).tolist()
        self._thinness.update(zip(monomials, prices, strict=True))

    def _traits(self, monomial: Monomial) -> Traits:
        basis, shaped, effect = self.basis, self.space.shaped, 1.0
        factors = [*map(basis.factor, monomial)]
        kind = len(factors), len({factor.column for factor in factors})
        indicates = any(basis.entries[code].is_indicator for code in monomial)
        straight = all(factor.form in ("linear", "log", "levels") for factor in factors)
        ridge = _LOGISTIC_RIDGE if self.loss.n_equations == 1 else _SOFTMAX_RIDGE
        ridge = _QUANTITY_RIDGE * shaped if self.loss.dispersed else ridge
        if (0, monomial) in self.space.fixed:
            ridge *= 0 if self.loss.dispersed else _CONSTANT
        elif straight and len(factors) <= self._expected_degree:
            kind, ridge = EXPECTED, self._expected_ridge * (_EXPECTED_INDICATOR if indicates else 1)
        elif indicates and not shaped:
            ridge *= _PLAIN_INDICATOR
        surcharges = {code: basis.entries[code].surcharge for code in monomial}
        for code in basis.long_tailed.intersection(monomial) if self.prefers_logs else ():
            is_log = basis.factor(code).form == "log"
            surcharges[code] = 0.0 if is_log else surcharges[code] + _TAIL_SURCHARGE
        if self._correlation and monomial:
            values = (values := basis.products([monomial])[0]) - values.mean()
            totals = np.bincount(np.asarray(self.space.data.groups), values)
            effect += self._correlation * max(totals @ totals / (values @ values + 1e-300) - 1, 0)
        twin = tuple(basis.twins.get(code, -1) for code in monomial) if len(factors) == 1 else (-1,)
        return Traits(kind, ridge * effect, surcharges, twin, float(effect))
