"""A set of terms with its fitted coefficients, and what changing it would bring."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe.problems.surface.local_search import Model
from evoframe.problems.surface.losses import (
    EXACT_FIT,
    folds,
    held_out_shifts,
    invert,
    left_out_outputs,
    newton,
)
from evoframe.problems.surface.model import Monomial
from evoframe.problems.surface.search import (
    EXPECTED,
    LEFT_OUT_CHARGE,
    TWIN_SURCHARGE,
    Kind,
    Search,
    TermKey,
    Terms,
    as_arrays,
)

_COLLINEAR = 1e-7
_CAUGHT = 0.3  # the share of a coefficient that the penalty takes
_HOPELESS = 20.0  # a replacement that loses so much deviance is not even tried at random
_OPTIMISM = 1.2
_LARGER = 3  # sizes offered beyond the chosen one
_GROWN = 10  # sizes that are also reached by growing from the constant
_EVERY_SIZE = 50  # up to so many terms besides the constants; larger models skip sizes
_SKIPPED = 0.25
_MOST_GROWN_EQUATIONS = 8
_cost = attrgetter("cost")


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
    """Terms with their best coefficients: the `Model` that the local search works on.

    Attributes
    ----------
    coefficient_of : dict
    deviance : float
        For a quantity that of rows left out, and for classes the penalised one.
    cost : float
        The deviance plus the price of the terms.
    """

    def __init__(self, search: Search, start: Terms) -> None:
        self._search = search
        self.n_equations = search.loss.n_equations
        start = dict(sorted({**search.fixed, **start}.items()))
        self.design, (self._equations, guess) = search.design(start), as_arrays(start)
        design, ridges = self.design, search.ridges(start)
        self.fit = newton(search.loss, lambda: [design], self._equations, ridges, guess)
        if search.loss.dispersed and (second := self._released(ridges)) is not None:
            other = newton(search.loss, lambda: [design], self._equations, ridges, second)
            if other.objective < self.fit.objective:
                self.fit, self.inverse = other, invert(other.hessian)
        self.coefficient_of = dict(zip(start, self.fit.coefficients.tolist(), strict=True))
        self.deviance = self.fit.objective
        if search.loss.dispersed:
            self.deviance = search.deviance(design, self.fit, self.inverse)
        paid, self._kinds, self._factors, _ = inventory = search.inventory(self.coefficient_of)
        self._paid = set(paid)
        self._n_paid = self._kinds.total()
        self._kind_prices: dict[tuple[Kind, Kind | None], float] = {}
        self.cost = self.deviance + search.price(inventory)
        if self.cost < search.best[0]:
            search.best = self.cost, self.coefficient_of

    def __len__(self) -> int:
        return len(self.coefficient_of)

    @property
    def out_of_time(self) -> bool:
        return self._search.space.deadline.has_passed()

    @cached_property
    def inverse(self) -> Array:
        return invert(self.fit.hessian)

    def left_out_outputs(self) -> Array:
        """Each row's output had it been left out, along with its group if it has one."""
        design, fit, groups = self.design, self.fit, self._search.space.data.groups
        if groups is None:
            return left_out_outputs(design, fit, self.inverse)
        outputs, (_, (residuals,), (curvatures,), _) = fit.coefficients @ design.values, fit.slopes
        for rows, shifts in held_out_shifts(
            design.values, residuals, curvatures, fit.hessian, folds(groups), fit.gradient
        ):
            outputs[rows] += shifts
        return outputs

    def changed(self, add: Iterable[TermKey] = (), drop: Collection[TermKey] = ()) -> FittedModel:
        start = dict(self.coefficient_of)
        added = [term for term in add if term not in start]
        for term in drop:
            del start[term]
        start |= dict.fromkeys(added[: self._search.space.max_terms - len(start)], 0.0)
        return self if start == self.coefficient_of else FittedModel(self._search, start)

    def simplified(self) -> FittedModel:
        """Put the opposite hinge in place of a hinge and the straight line that it cancels."""
        for pair, opposite in self._search.cancelling(self.coefficient_of):
            if (trial := self.changed([opposite], pair)).cost < self.cost:
                return trial.simplified()
        return self

    def removals(self) -> list[tuple[float, TermKey]]:
        """Rank the terms by Wald's estimate of what the deviance would rise by."""
        rises = self._as_deviance(self.fit.coefficients**2 / np.diag(self.inverse))
        options = [
            (self._price(term[1], leaving=term[1]) - rise, term)
            for term, rise in zip(self.coefficient_of, rises.tolist(), strict=True)
            if term not in self._search.fixed
        ]
        return sorted(options, reverse=True)

    def pruned(self, size: int | None = None) -> FittedModel:
        """Drop the weakest terms down to `size`, or else while that pays, with a single refit."""
        terms, coefficients, inverse = [*self.coefficient_of], self.fit.coefficients, self.inverse
        length = self._search.prices.of_length
        prices = np.array([self._price(one, leaving=one) for _, one in terms])
        prices -= length(self._n_paid - 1)
        kept = np.ones(len(terms), dtype=bool)
        free = np.array([term not in self._search.fixed for term in terms])
        while (options := np.flatnonzero(kept & free)).size and kept.sum() > (size or 0):
            rises = coefficients[options] ** 2 / np.diag(inverse)[options]
            savings = prices[options] + length(len(options) - 1) - self._as_deviance(rises)
            if size is None and savings.max() <= 0 and kept.sum() <= self._search.space.max_terms:
                break
            kept[weakest := options[savings.argmax()]] = False
            shares = inverse[weakest] / inverse[weakest, weakest]
            coefficients = coefficients - shares * coefficients[weakest]
            inverse = inverse - np.outer(shares, inverse[weakest])
        # Coefficients moved so far may be a worse start for Newton's method than the old ones.
        start = {terms[at]: float(self.fit.coefficients[at]) for at in np.flatnonzero(kept)}
        return FittedModel(self._search, start)

    def additions(self, equation: int, rng: np.random.Generator) -> list[tuple[float, TermKey]]:
        """Rank the screened candidates by the score test's estimate of the deviance's fall."""
        search, slopes = self._search, self.fit.slopes
        if len(self) >= search.space.max_terms:
            return []
        own = self._equations == equation
        residuals, curvatures = slopes.residuals[equation], slopes.curvatures[equation]
        spectrum, axes = np.linalg.eigh(self.fit.hessian[np.ix_(own, own)])
        whitening = (axes / np.sqrt(np.maximum(spectrum, 1e-12 * spectrum[-1]))).T
        explained = whitening @ (self.design.values[own] * curvatures)
        candidates = search.space.screen.shortlist(
            self._own(equation),
            residuals,
            curvatures,
            explained,
            self._screening_price,
            rng,
            additive=search.additive,
        )
        candidates = self._nested(candidates, self._own(equation))
        if not candidates:
            return []
        test = self._test(equation, candidates)
        falls = -self._as_deviance(-(test.slopes**2) / (test.variances + test.ridges))
        if not search.loss.dispersed:
            falls *= _OPTIMISM / np.maximum(test.noise, 1) ** 0.5
        elif search.is_wary:
            ridges = test.ridges / self.fit.dispersion
            falls = np.maximum(falls, self._unshrunk_falls(test.slopes, test.variances, ridges))
            falls -= LEFT_OUT_CHARGE * np.maximum(test.noise - 1, 0)
        options = [
            (fall - self._price(monomial), (equation, monomial))
            for monomial, fall, usable in zip(
                candidates, falls.tolist(), test.is_new & test.is_supported, strict=True
            )
            if usable
        ]
        return sorted(options, reverse=True)

    def replacements(self, terms: Iterable[TermKey]) -> list[tuple[float, TermKey, TermKey]]:
        """Rank the terms that differ from one of `terms` in a knot, a form or a level."""
        options = []
        terms = [t for t in terms if t in self.coefficient_of and t not in self._search.fixed]
        for equation in sorted({term[0] for term in terms}):
            own = self._own(equation)
            pairs = [
                (old, new)
                for number, old in terms
                if number == equation
                for new in self._variants(old)
                if new not in own and not self._crossed(new, own, old)
            ]
            if not pairs:
                continue
            test = self._test(equation, [new for _, new in pairs])
            # The score test again, for the model without the old term.
            mine = self._equations == equation
            places = np.array([own.index(old) for old, _ in pairs])
            spreads = np.diag(invert(self.fit.hessian[np.ix_(mine, mine)]))[places]
            values = self.fit.coefficients[mine][places]
            shares = test.regressions[places, np.arange(len(pairs))]
            slopes = test.slopes + shares * values / spreads
            variances = test.variances + test.ridges / (1 + values**2) ** 2 + shares**2 / spreads
            rises = values**2 / spreads - slopes**2 / variances
            price_of = {old: self._price(old, leaving=old) for old in dict(pairs)}
            for (old, new), rise, usable in zip(
                pairs, self._as_deviance(rises).tolist(), test.is_supported, strict=True
            ):
                if usable and rise < price_of[old] + _HOPELESS:
                    saving = price_of[old] - self._price(new, leaving=old) - rise
                    options.append((saving, (equation, old), (equation, new)))
        return sorted(options, reverse=True)

    def _released(self, ridges: Array) -> Array | None:
        """A second start, if a strong effect is caught near zero, where the penalty is stiffest."""
        fit, spreads = self.fit, np.diag(self.inverse)
        if (fit.stiffness * spreads).max() < _CAUGHT:
            return None
        slopes, variances = (
            fit.coefficients / spreads,
            np.maximum(1 / spreads - fit.stiffness, 1e-9),
        )
        gains = self._unshrunk_falls(slopes, variances, ridges, fit.coefficients * slopes)
        if gains[at := gains.argmax()] <= 0:
            return None
        step = slopes[at] / variances[at] - fit.coefficients[at]
        return fit.coefficients + step * self.inverse[at] / spreads[at]

    def _unshrunk_falls(
        self, slopes: Array, variances: Array, ridges: Array, explained: Array | float = 0.0
    ) -> Array:
        """What terms would save, net of the penalty, unshrunk and beyond what is `explained`."""
        falls = -self._as_deviance(explained - slopes**2 / variances)
        return falls - ridges * np.log1p((slopes / variances) ** 2)

    def _crossed(self, new: Monomial, own: list[Monomial], old: Monomial = ()) -> list[int]:
        """The sets of levels, each a term, that `new` would overlap without nesting."""
        basis = self._search.basis
        if len(new) != 1 or not basis.is_set(new[0]):
            return []
        sets = (one[0] for one in own if len(one) == 1 and one != old and basis.is_set(one[0]))
        return [code for code in sets if basis.crosses(code, new[0])]

    def _nested(self, candidates: list[Monomial], own: list[Monomial]) -> list[Monomial]:
        """Cut a set of levels that crosses others into parts that don't, as those read badly."""
        found = []
        for one in candidates:
            if not (crossed := self._crossed(one, own)):
                found.append(one)
                continue
            parts = ((code,) for code in self._search.basis.parts(one[0], crossed))
            found += [part for part in parts if part not in own and not self._crossed(part, own)]
        return list(dict.fromkeys(found))

    def _variants(self, monomial: Monomial) -> list[Monomial]:
        if not self._search.space.shaped:
            return []
        found = []
        for code in dict.fromkeys(monomial):
            rest, power = [c for c in monomial if c != code], monomial.count(code)
            for other in self._search.basis.neighbours(code):
                times = 1 if self._search.basis.is_indicator(other) else power
                found.append(tuple(sorted(rest + [other] * times)))
            if len(monomial) > 1:
                found.append(tuple(sorted(rest + [code] * (power - 1))))
        return found

    def _own(self, equation: int) -> list[Monomial]:
        return [monomial for number, monomial in self.coefficient_of if number == equation]

    def _test(self, equation: int, candidates: Sequence[Monomial]) -> ScoreTest:
        search, fit, own = self._search, self.fit, self._equations == equation
        values, curvatures = search.basis.products(candidates), fit.slopes.curvatures[equation]
        shared = (self.design.values[own] * curvatures) @ values.T
        slopes = values @ fit.slopes.residuals[equation]
        is_supported = (values != 0).sum(axis=1) >= search.basis.least_rows
        whole = np.square(values, out=values) @ curvatures
        search.note_thinness(candidates, values)
        hessian = fit.hessian[np.ix_(own, own)]
        regressions = invert(hessian) @ shared
        variances = np.maximum(whole - np.einsum("ij,ij->j", regressions, shared), 0) + 1e-9
        ridges = fit.dispersion * search.ridges((equation, m) for m in candidates)
        unshrunk = invert(hessian - np.diag(fit.stiffness[own] - 1e-9)) @ shared
        is_new = whole - np.einsum("ij,ij->j", unshrunk, shared) > _COLLINEAR * whole
        squares = fit.slopes.residuals[equation] ** 2
        noise = values @ squares * curvatures.sum() / (whole * squares.sum() + 1e-300)
        return ScoreTest(slopes, variances, ridges, regressions, is_new, is_supported, noise)

    def _as_deviance(self, rises: Array) -> Array:
        """For a quantity, turn changes of the sum of squares into changes of n·log of it."""
        if not self._search.loss.dispersed:
            return rises
        n_rows, squares = len(self.design.y), max(self.fit.slopes.deviance, 0)
        floor = n_rows * EXACT_FIT
        return n_rows * np.log((np.maximum(squares + rises, 0) + floor) / (squares + floor))

    def _price(self, monomial: Monomial, leaving: Monomial = ()) -> float:
        """What a term would add to the cost if it fitted nothing, once `leaving` has left."""
        search = self._search
        if not monomial:
            return 0.0
        kind, _, surcharges, twin, _ = search.traits(monomial)
        extras = search.own_price(monomial) + TWIN_SURCHARGE * (
            twin in self._paid and twin != leaving
        )
        for code, surcharge in surcharges:
            if surcharge and self._factors.get(code, 0) <= (code in leaving):
                extras += surcharge
        old_kind = search.traits(leaving).kind if leaving else None
        return self._kind_price(kind, old_kind) + search.prices.simplicity * extras

    def _kind_price(self, kind: Kind, leaving: Kind | None = None) -> float:
        if (price := self._kind_prices.get((kind, leaving))) is None:
            prices, taken = self._search.prices, max(self._kinds[kind] - (kind == leaving), 0)
            price = prices.of_next(kind, taken) + prices.of_length(self._n_paid - bool(leaving))
            price += LEFT_OUT_CHARGE * self._search.loss.dispersed
            self._kind_prices[kind, leaving] = price
        return price

    def _screening_price(self, kind: Kind) -> float:
        has_own_price = kind == (1, 1) and self._search.prices.expected is not None
        return self._kind_price(EXPECTED) + 2 if has_own_price else self._kind_price(kind)


def models_by_size(
    chosen: FittedModel, others: Iterable[FittedModel], empty: FittedModel, rng: np.random.Generator
) -> list[FittedModel]:
    """Return one model of each size, the smallest first, each fitting better than the last.

    The candidates are `others`, and the paths from pruning `chosen` and from growing it and the
    `empty` model. Once time is up, only `chosen` and `empty` are left.
    """
    n_chosen = len(chosen) - len(empty)
    if chosen.out_of_time:
        return [empty, chosen] if n_chosen else [chosen]
    candidates = [*others, *_grown(empty, min(n_chosen, _GROWN), rng)]
    smaller = [chosen]
    while left := len(smaller[-1]) - len(empty):
        step = 1 if n_chosen <= _EVERY_SIZE else int(np.ceil(_SKIPPED * left))
        pruned = smaller[-1].pruned(len(empty) + (0 if chosen.out_of_time else left - step))
        rivals = (
            one
            for one in candidates
            if len(one) == len(pruned) and one.deviance >= smaller[-1].deviance
        )
        smaller.append(min([pruned, *rivals], key=_cost))
    larger = [chosen]
    for _ in range(_LARGER):
        last = larger[-1]
        rivals = (
            one
            for one in (*_grown(last, 1, rng), *candidates)
            if len(one) == len(last) + 1 and one.deviance < last.deviance
        )
        if (best := min(rivals, key=_cost, default=None)) is None:
            break
        larger.append(best)
    return [*reversed(smaller), *larger[1:]]


def _grown(model: FittedModel, steps: int, rng: np.random.Generator) -> Iterator[FittedModel]:
    """Add the best term, again and again. Among many classes, one term more is not worth a look."""
    for _ in range(steps * (model.n_equations <= _MOST_GROWN_EQUATIONS)):
        options = [
            one for equation in range(model.n_equations) for one in model.additions(equation, rng)
        ]
        if not options or model.out_of_time:
            return
        model = model.changed(add=[max(options)[1]])
        yield model
