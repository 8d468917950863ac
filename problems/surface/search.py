"""The models of one search: the rows and prices that they share, and each one's fit."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from evoframe._support.annotations import Array
from evoframe.problems.surface import losses
from evoframe.problems.surface.basis import Basis, Memo
from evoframe.problems.surface.local_search import Deadline, Model, Rng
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
_TWIN_SURCHARGE = 8.0  # for a straight line beside its logarithm
_CANCELLED = 0.02  # the share of a slope that a hinge leaves
_OPPOSITES = {"above": (1, "below"), "below": (-1, "above")}  # with the sign of the slope
_HOPELESS = 20.0  # a replacement that loses so much deviance is not even tried at random
_OPTIMISM = 1.2  # the score test understates what a term saves of a log loss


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


class ScoreTest(NamedTuple):
    """Candidates against one equation: their slopes, and their variances given its terms."""

    slopes: Array
    variances: Array
    ridges: Array  # what the penalty adds to the variances, near a coefficient of zero
    regressions: Array  # of each candidate on the equation's terms, a column each
    is_new: Array  # whether it is more than a sum of those terms
    is_supported: Array
    noise: Array  # on the rows where it is large, as a multiple of the usual


class FittedModel(Model):
    """A quantity's `deviance` is that of rows left out, and a class's has the penalty added."""

    def __init__(self, search: Search, start: Terms, refit: bool = True) -> None:
        self._search, self.space, loss = search, search.space, search.loss
        self.n_equations = loss.n_equations
        start = dict(sorted({**self.space.fixed, **start}.items()))
        self._equations, ridges = np.array([term[0] for term in start]), search.ridges(start)
        self.values = search.basis.products([term[1] for term in start])
        design = losses.Design(self.values, search.y, self.space.data.weights)
        given = loss, lambda: [design], self._equations, ridges, np.array([*start.values()])
        self.fit = losses.newton(*given) if refit else losses.measure(*given)
        self.coefficient_of = dict(zip(start, self.fit.coefficients.tolist(), strict=True))
        self.deviance = self._left_out_deviance() if loss.dispersed else self.fit.objective
        self.cost = self.deviance
        # The terms are priced one after another, each given those before it.
        self.paid: list[Monomial] = []
        self._kinds: Counter[Kind] = Counter()
        self._factors: Counter[int] = Counter()
        self._kind_prices: dict[tuple[Kind, Kind | None], float] = {}
        for _, monomial in filterfalse(self.space.fixed.__contains__, start):
            self.cost += self._price(monomial) - search.charge
            self.paid.append(monomial)
            self._kinds[search.traits[monomial].kind] += 1
            self._factors.update(set(monomial))
            self._kind_prices.clear()
        if refit and self.cost < search.best[0]:
            search.best = self.cost, self.coefficient_of

    @cached_property
    def inverse(self) -> Array:
        return losses.invert(self.fit.hessian)

    def left_out_outputs(self, groups: Array | None) -> Array:
        """Each row's output had it, or its group, been left out: by one Newton step."""
        fit, values = self.fit, self.values
        outputs, (_, (residuals,), (curvatures,), _) = fit.coefficients @ values, fit.slopes
        if groups is None:
            variances = np.einsum("ij,ij->j", self.inverse @ values, values)
            return outputs - variances * residuals / np.maximum(1 - variances * curvatures, 1e-6)
        given = values, residuals, curvatures, fit.hessian, fit.gradient
        for rows, shifts in losses.held_out_shifts(*given, losses.folds(groups)):
            outputs[rows] += shifts
        return outputs

    def deviance_of(self, outputs: Array) -> float:
        """The deviance of one equation's outputs, in the units of prices."""
        slopes = self._search.loss.at(outputs, self._search.y, self.space.data.weights)
        return self._search.loss.comparable(slopes.deviance, len(outputs))

    def changed(self, add: Iterable[TermKey] = (), drop: Collection[TermKey] = ()) -> "FittedModel":
        start = {term: c for term, c in self.coefficient_of.items() if term not in drop}
        added = [term for term in add if term not in self.coefficient_of]
        start |= dict.fromkeys(added[: self.space.max_terms - len(start)], 0.0)
        return self if start == self.coefficient_of else FittedModel(self._search, start)

    def simplified(self) -> "FittedModel":
        """Put the opposite hinge in place of a hinge and the straight line that it cancels."""
        basis, terms = self._search.basis, self.coefficient_of
        for equation, (code, *rest) in (term for term in terms if term[1]):
            if rest or (hinge := basis.factor(code)).form not in _OPPOSITES:
                continue
            forms, (sign, opposite) = basis.by_form[hinge.column], _OPPOSITES[hinge.form]
            bend, line = (equation, (code,)), (equation, (*forms.get("linear", [-1]),))
            slope = 0 if line in self.space.fixed else terms.get(line, 0)
            if abs(slope + sign * terms[bend]) < _CANCELLED * abs(slope):
                other = equation, (forms[opposite][forms[hinge.form].index(code)],)
                if (trial := self.changed([other], [bend, line])).deviance < self.deviance + 2:
                    return trial.simplified()
        return self

    def removals(self) -> list[tuple[float, TermKey]]:
        """Rank the terms by Wald's estimate of what the deviance would rise by."""
        rises = self._as_deviance(self.fit.coefficients**2 / np.diag(self.inverse)).tolist()
        pairs = zip(self.coefficient_of, rises, strict=True)
        free = ((term, rise) for term, rise in pairs if term not in self.space.fixed)
        return sorted(((self._price(t[1], t[1]) - rise, t) for t, rise in free), reverse=True)

    def pruned(self, size: int | None = None) -> "FittedModel":
        """Drop the weakest terms down to `size`, or else while that pays, with a single refit."""
        terms, coefficients, inverse = [*self.coefficient_of], self.fit.coefficients, self.inverse
        simplicity, length = self._search.simplicity, self._search.length_price
        prices = np.array([self._price(one, one) for _, one in terms])
        kept, free = np.ones(len(terms), bool), [term not in self.space.fixed for term in terms]
        while (options := np.flatnonzero(kept & free)).size and kept.sum() > (size or 0):
            rises = self._as_deviance(coefficients[options] ** 2 / np.diag(inverse)[options])
            shorter = simplicity * (length(len(options) - 1) - length(len(self.paid) - 1))
            savings = prices[options] + shorter - rises
            if size is None and savings.max() <= 0 and kept.sum() <= self.space.max_terms:
                break
            kept[weakest := options[savings.argmax()]] = False
            shares = inverse[weakest] / inverse[weakest, weakest]
            coefficients = coefficients - shares * coefficients[weakest]
            inverse = inverse - np.outer(shares, inverse[weakest])
        # Coefficients moved so far may be a worse start for Newton's method than the old ones.
        return self.changed(drop={terms[at] for at in np.flatnonzero(~kept)})

    def additions(self, equation: int, rng: Rng) -> list[tuple[float, TermKey]]:
        """Rank the screened candidates by the score test's estimate of the deviance's fall."""
        search, slopes, mine = self._search, self.fit.slopes, self._equations == equation
        if len(self) >= self.space.max_terms:
            return []
        own, residuals, curvatures = self._own(equation), *(one[equation] for one in slopes[1:3])
        spectrum, axes = np.linalg.eigh(self.fit.hessian[np.ix_(mine, mine)])
        whitening = (axes / np.sqrt(np.maximum(spectrum, 1e-12 * spectrum[-1]))).T
        given = own, residuals, curvatures, whitening @ (self.values[mine] * curvatures)
        found = self.space.screen.shortlist(*given, self._screening_price, rng, search.additive)
        if not (found := [*{p: 0 for one in found for p in search.basis.nested(one, own)}]):
            return []
        test = self._test(equation, found)
        falls = -self._as_deviance(-(test.slopes**2) / (test.variances + test.ridges))
        if not search.loss.dispersed:
            falls *= _OPTIMISM / np.maximum(test.noise, 1) ** 0.5
        elif self.space.shaped:
            falls -= search.charge * np.maximum(test.noise - 1, 0)
        usable = np.flatnonzero(test.is_new & test.is_supported).tolist()
        options = ((falls[at] - self._price(found[at]), (equation, found[at])) for at in usable)
        return sorted(options, reverse=True)

    def replacements(self, terms: Iterable[TermKey]) -> list[tuple[float, TermKey, TermKey]]:
        """Rank the terms that differ from one of `terms` in a knot, a form or a level."""
        options, basis = [], self._search.basis
        terms = [t for t in terms if t in self.coefficient_of and t not in self.space.fixed]
        for equation in sorted({term[0] for term in terms}) if self.space.shaped else ():
            own, mine = self._own(equation), self._equations == equation
            price_of = {old: self._price(old, old) for number, old in terms if number == equation}
            pairs = [(old, new) for old in price_of for new in basis.variants(old, own)]
            if not pairs:
                continue
            test = self._test(equation, [new for _, new in pairs])
            # The score test again, for the model without the old term.
            places = np.array([own.index(old) for old, _ in pairs])
            spreads = np.diag(losses.invert(self.fit.hessian[np.ix_(mine, mine)]))[places]
            values = self.fit.coefficients[mine][places]
            shares = test.regressions[places, np.arange(len(pairs))]
            slopes = test.slopes + shares * values / spreads
            variances = test.variances + test.ridges / (1 + values**2) ** 2 + shares**2 / spreads
            rises = self._as_deviance(values**2 / spreads - slopes**2 / variances).tolist()
            options += [
                (price_of[old] - self._price(new, old) - rise, (equation, old), (equation, new))
                for (old, new), rise, usable in zip(pairs, rises, test.is_supported, strict=True)
                if usable and rise < price_of[old] + _HOPELESS
            ]
        return sorted(options, reverse=True)

    def _left_out_deviance(self) -> float:
        """The deviance of rows left out one at a time, and more if a few rows sway the fit."""
        left_out, loss = self.deviance_of(self.left_out_outputs(None)), self._search.loss
        if not self.space.shaped:
            return left_out
        size, n_rows = self.values.shape
        freedom = min(size - np.diag(self.inverse) @ self.fit.stiffness, n_rows - 1)
        usual = loss.comparable(self.fit.deviance / (1 - freedom / n_rows) ** 2, n_rows)
        # Rows left out charge nothing for a needless term once the fit is exact.
        exact = loss.comparable(0, n_rows) + 2 * self._search.charge * size
        return max(left_out + max(left_out - usual, 0), exact)

    def _own(self, equation: int) -> list[Monomial]:
        return [monomial for number, monomial in self.coefficient_of if number == equation]

    def _test(self, equation: int, candidates: Sequence[Monomial]) -> ScoreTest:
        search, fit, own = self._search, self.fit, self._equations == equation
        residuals, curvatures = fit.slopes.residuals[equation], fit.slopes.curvatures[equation]
        values, hessian = search.basis.products(candidates), fit.hessian[np.ix_(own, own)]
        shared, slopes = (self.values[own] * curvatures) @ values.T, values @ residuals
        is_supported = (values != 0).sum(axis=1) >= search.basis.least_rows
        whole = np.square(values, out=values) @ curvatures
        search.note_thinness(candidates, values)
        regressions = losses.invert(hessian) @ shared
        variances = np.maximum(whole - np.einsum("ij,ij->j", regressions, shared), 0) + 1e-9
        ridges = fit.dispersion * search.ridges((equation, one) for one in candidates)
        unshrunk = losses.invert(hessian - np.diag(fit.stiffness[own] - 1e-9)) @ shared
        is_new = whole - np.einsum("ij,ij->j", unshrunk, shared) > 1e-7 * whole
        usual = whole * (residuals @ residuals) + 1e-300
        noise = values @ residuals**2 * curvatures.sum() / usual
        return ScoreTest(slopes, variances, ridges, regressions, is_new, is_supported, noise)

    def _as_deviance(self, rises: Array) -> Array:
        """For a quantity, turn changes of the sum of squares into changes of n·log of it."""
        if not self._search.loss.dispersed:
            return rises
        n_rows, squares = self.values.shape[1], max(self.fit.deviance, 0)
        floor = n_rows * losses.EXACT_FIT
        return n_rows * np.log((np.maximum(squares + rises, 0) + floor) / (squares + floor))

    def _price(self, monomial: Monomial, leaving: Monomial = ()) -> float:
        """What a term would add to the cost if it fitted nothing, once `leaving` has left."""
        if not monomial:
            return 0.0
        search = self._search
        kind, _, surcharges, twin, _ = search.traits[monomial]
        is_twin = twin != leaving and twin in self.paid
        price = search.own_price(monomial) + _TWIN_SURCHARGE * is_twin
        for code, surcharge in surcharges.items():
            if surcharge and self._factors.get(code, 0) <= (code in leaving):
                price += surcharge
        old_kind = search.traits[leaving].kind if leaving else None
        return self._kind_price(kind, old_kind) + search.simplicity * price

    def _kind_price(self, kind: Kind, leaving: Kind | None = None) -> float:
        if (kind, leaving) not in self._kind_prices:
            search, taken = self._search, max(self._kinds.get(kind, 0) - (kind == leaving), 0)
            length = search.length_price(len(self.paid) - bool(leaving))
            price = search.simplicity * (search.kind_price(kind, taken) + length)
            self._kind_prices[kind, leaving] = price + search.charge
        return self._kind_prices[kind, leaving]

    def _screening_price(self, kind: Kind) -> float:
        has_own_price = kind == (1, 1) and self._search.expected_price is not None
        return self._kind_price(EXPECTED) + 2 if has_own_price else self._kind_price(kind)
