"""Laws: short sums of products of real powers, such as ``v²/mu`` or ``Re^0.8·Pr^0.4``."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.spatial.distance import pdist

from evoframe._support.annotations import Array
from evoframe.core import Block, Genome
from evoframe.evolution import evolve
from evoframe.problems.surface.extrapolation import leverages, linearised
from evoframe.problems.surface.factors import Factor, roundest
from evoframe.problems.surface.local_search import Model, Rng, TermProblem
from evoframe.problems.surface.losses import EXACT_FIT, invert
from evoframe.problems.surface.model import LINK_POWERS, ZERO, Surface, Term, unscaled
from evoframe.problems.surface.search import Space

# A term is its link's position here, and an exponent for each column. Under the log link, a law
# is one term of the first kind times the exponential of the others.
LAW_LINKS = ("identity", "reciprocal", "sqrt", "log")
LOG = LAW_LINKS.index("log")
Power = tuple[int, tuple[float, ...]]
_LARGEST_EXPONENT = 8

# Prices, in deviance. A column pays once for each exponent that it has in any term.
_TERM, _LINK, _UNSHARED = 6.0, 4.0, 2.0
_ONE, _WHOLE, _HALF, _REAL = 4.0, 6.0, 8.0, 14.0
_LEAST_EXPONENT = 0.25  # of a column with zeros, where a smaller one would only mark them
_STEPS, _TOLERANCE = 15, 0.05  # the second in deviance
_LINEAR = 0.25  # once snapping has moved an exponent further, the others are fitted again
_OFFERS = 5
_MOST_COLUMNS, _MOST_TERMS, _STEEP = 10, 7, 4
# Shares of the variance left unexplained. A rival that leaves less than the first gets the larger
# number of steps, and beyond the second a law has one term. No law may leave more than the third.
_NEARLY_EXACT, _CLEAN, _NOISY = 0.01, 0.04, 0.2
_BUDGETS = (200, 1_400)
_FEW_ROWS = 100  # on so few, a search is cheap, and noise does not limit it
_ALLOWANCE = 10.0  # in deviance, since a rival's constant and first main effect are nearly free
_FLATTERY = 3.0  # by which choosing a term lowers even the deviance of rows left out
_RACE = (4, 3, 2)  # the links that are kept after each step


class LawProblem(TermProblem):
    """The search for a law, on inputs and targets in units of their usual size.

    Each slot of the genome is a dual gene, with its link and an exponent for each column.
    """

    steps_left = math.inf  # the search stops once the fits of all laws have taken so many

    def __init__(
        self, X: Array, y: Array, weights: Array, size: int, links: Collection[str], space: Space
    ) -> None:
        self.max_terms, self._links = size, links
        self.simplicity, self.deadline = space.simplicity, space.deadline
        powers = (Block(f"exponent_{at + 1}", size) for at in range(X.shape[1]))
        dual = Block("selectors", size, 0, 1), Block("coefficients", size)
        self.genome = Genome(*dual, Block("links", size, 0, LOG), *powers, interleaved=True)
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
        self.move_values = self.values(self.moves)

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
        return ~(bad | (sizes > _LARGEST_EXPONENT)).any(axis=1)

    def deviance(self, squares: Any, n_fitted: int) -> Any:
        """Of rows left out, by generalised cross-validation."""
        n_rows = len(self.y)
        kept = max(1 - n_fitted / n_rows, 1e-9)
        return n_rows * np.log((np.maximum(squares, 0) + self.floor) / n_rows / kept**2)

    def evaluate(self, genes: Array) -> Array:
        laws = (self.model(self.terms(row)) for row in genes)
        return np.array([(law.deviance, law.cost - law.deviance) for law in laws])

    def genes(self, terms: Mapping[Power, float]) -> Array:
        return np.nan_to_num(super().genes(terms), neginf=0)

    def model(self, terms: Mapping[Power, float]) -> "Law":
        return Law(self, terms)

    def _starts(self) -> list[dict[Power, float]]:
        """Grow a law under each link, a term at a time, and let the worst drop out."""
        rng = np.random.default_rng(0)
        # A regression of logarithms, weighted so that small targets cannot drown it.
        weights = np.abs(self.y) * self.roots
        design = np.vstack([np.ones(len(weights)), self.logs]) * weights
        found = np.linalg.lstsq(design.T, np.log(np.abs(self.y) + 1e-300) * weights, None)[0][1:]
        found = np.where(self.signed, found.round().clip(0), found.round(1)).clip(-_STEEP, _STEEP)
        first = Law(self, {(0, tuple(found.tolist())): 1.0}).snapped()
        laws, (found,) = [first] * ("identity" in self._links), first.exponents
        whole = np.where(np.abs(found) < 0.8, 0, found.round())
        whole += self.zeros & (whole == 0) & (found > 0.1)  # or a 0 would not give the target's
        for link in map(LAW_LINKS.index, self._links):
            power = 1 / LINK_POWERS.get(LAW_LINKS[link], 1)
            own = power * whole * ((link != LOG) | (np.abs(whole) < _STEEP)) + 0.0
            term = link % LOG, tuple(own.tolist())
            laws.append(Law(self, {term: first.coefficients[0] ** power}, link))
        for kept in _RACE:
            laws = sorted(law.grown(rng) for law in laws)[:kept]
        return [*{(*law.coefficient_of,): law.coefficient_of for law in laws}.values()]


class Law(Model):
    """Terms with given exponents, and the coefficients that give the least squared error."""

    def __init__(self, space: LawProblem, start: Mapping[Power, float], link: int = 0) -> None:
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
        self._used = (self.exponents != 0) & ~space.signed  # and may move while a term is judged
        self.n_fitted = len(terms) + int(np.count_nonzero(self.exponents % 0.5))
        self.deviance = float(space.deviance(self.errors @ self.errors, self.n_fitted))
        self.cost = self.deviance + self._price(self.exponents)
        # Two terms that are nearly alike would cancel, and stand for a logarithm.
        gaps = pdist([*self.exponents[1:], self.exponents[0] * (self.link != LOG)], "chebyshev")
        if (gaps <= 0.2).any() or not (space.allows(self.exponents).all() and self.cost < math.inf):
            self.cost = self.deviance = 1e300

    @property
    def out_of_time(self) -> bool:
        return self.space.steps_left <= 0 or super().out_of_time

    def changed(self, add: Iterable[Power] = (), drop: Collection[Power] = ()) -> "Law":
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
        slopes = self._jacobian(self.coefficients, self._slopes, self.exponents % 0.5 != 0)
        kept = np.maximum(1 - np.sum(_orthonormal(slopes) ** 2, axis=0), 0.2)
        return self.errors / self.space.roots * self.space.unit / kept

    def grown(self, rng: Rng) -> "Law":
        """The best of this law, and of it with each of the few likeliest further terms."""
        offers = [] if self.out_of_time else self.additions(0, rng)[:3]
        laws = (self.changed([term]) for saving, term in offers if saving > 0)
        return min([self, *laws])

    def snapped(self, bar: float = math.inf, *, rounding: bool = False) -> "Law":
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
                if not (least < bar and np.abs(exponents).max() < 2 * _LARGEST_EXPONENT):
                    return self
                jacobian = self._jacobian(coefficients, slopes, free)
                noise = (errors @ errors + space.floor) / (len(errors) - len(jacobian))
                # Before any rows are seen, an exponent is within about 2 of zero.
                covariance = noise * invert(_damped(jacobian, size, noise / 4))
            variances = np.where(free[*places.T], covariance.diagonal()[size:], math.inf)
            term, column = places[at := variances.argmin()]
            best, variance = exponents[term, column].item(), max(variances[at].item(), 1e-24)
            taken = set(exponents[~free[:, column], column].tolist())
            values = {0.0, round(best), round(2 * best) / 2, roundest(best, 1.5 * variance**0.5)}
            prices = {e: space.simplicity * (_price_of(e) + _UNSHARED) for e in values - taken}
            fixed = min(values | taken, key=lambda e: (e - best) ** 2 / variance + prices.get(e, 0))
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
        if len(self) >= (space := self.space).max_terms:
            return []
        parents = np.vstack([np.zeros(len(space.logs)), self.exponents[self.link == LOG :]])
        axes = _orthonormal(self._jacobian(self.coefficients, self._slopes, self._used))
        scale = self._means(self.coefficients, space.values(self.exponents))[1] * space.roots
        errors, falls = self.errors - (axes @ self.errors) @ axes, []
        for parent in space.values(parents) * scale:
            products = space.move_values @ (np.vstack([errors, axes]) * parent).T
            whole = space.move_values**2 @ parent**2
            left = whole - np.sum(products[:, 1:] ** 2, axis=1)
            falls.append(np.where(left > 1e-10 * whole, products[:, 0] ** 2 / left, 0))
        offered = (parents[:, None] + space.moves).reshape(-1, parents.shape[1]) + 0.0
        squares = errors @ errors - np.nan_to_num(np.concatenate(falls)) * space.allows(offered)
        known, found = {powers for _, powers in self.coefficient_of}, {}
        for at in np.argsort(squares)[: 4 * _OFFERS]:
            if (powers := tuple(offered[at].tolist())) not in known:
                price = self._price([*self.exponents, powers])
                found[powers] = self.cost - price - space.deviance(squares[at], len(self) + 1)
        return sorted(((found[one], (self.link, one)) for one in found), reverse=True)[:_OFFERS]

    def removals(self) -> list[tuple[float, Power]]:
        """Rank all terms but the strongest by what the others cannot make up for."""
        options, terms = [], [*self.coefficient_of]
        for at in range(len(self)):
            rest = np.arange(len(self)) != at
            errors = self.errors + self.coefficients[at] * self._slopes[at]
            slopes = self._jacobian(self.coefficients[rest], self._slopes[rest], self._used[rest])
            left = errors @ errors - np.sum((_orthonormal(slopes) @ errors) ** 2)
            cost = self.space.deviance(left, len(self) - 1) + self._price(self.exponents[rest])
            options.append((self.cost - cost, terms[at]))
        return sorted(options[1:], reverse=True) if self.link == LOG else sorted(options)[:0:-1]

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
            gram, pull = _damped(jacobian, size, damping * squares), jacobian @ errors
            step = dposv(gram, pull)[1]
            if not step @ pull > _TOLERANCE * (squares + space.floor) / len(errors):
                break
            moved, trial = exponents.copy(), coefficients + share * step[:size]
            moved[free] += share * step[size:]
            found = self._linearised(trial, moved)
            if free.any():
                trial += dposv(_damped(found[1], size, 0), found[1] @ found[0])[1]
                found = self._linearised(trial, moved)
            if found[0] @ found[0] < squares:
                coefficients, exponents, (errors, slopes) = trial, moved, found
                damping, share = damping / 4, 1.0
            else:
                damping, share = max(5 * damping, 0.01), share / 2
        return coefficients, exponents


def _damped(slopes: Array, n_coefficients: int, damping: float) -> Array:
    """The products of the slopes, with the exponents held back by the `damping`."""
    gram = slopes @ slopes.T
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


def best_law(
    rival: Surface, price: float, space: Space, link: str, dates: Collection[int], **run: Any
) -> Surface | None:
    """The law that evolution finds, if it costs less than a `rival` whose terms have this price.

    A `link` that is not "auto" is the only one tried. `run` goes to `evolve`.
    """
    data, is_wanted = space.data, link in LINK_POWERS
    X, y = data.X, data.y * data.spread + data.centre
    values, errors, _ = linearised(rival, X, y, data.weights)
    columns = _law_columns(rival, space, np.average(errors**2, weights=data.weights), dates)
    if is_wanted and not columns:
        raise ValueError(f"link={link!r} needs up to {_MOST_COLUMNS} numbers without blanks.")
    if not is_wanted and (not columns or space.deadline.has_passed()):
        return None
    errors, is_cheap = errors / (1 - leverages(values)), is_wanted or len(y) <= _FEW_ROWS
    weights = _precisions(rival.predict(X), errors, data.weights)
    total = np.cov(y, aweights=weights, ddof=0) * weights.sum() + 1e-300
    unexplained = np.sum((y - rival.predict(X)) ** 2 * weights) / total
    is_rich = is_wanted or unexplained < (_NOISY if is_cheap else _CLEAN) or not space.basis.mains
    size = max(min(_MOST_TERMS if is_rich else 1, space.max_terms, len(y) // 3), 1)
    links = [link] if link != "auto" else LAW_LINKS if data.centre > 0 else ["identity"]
    problem = LawProblem(X[:, columns], y, weights, size, links, space)
    problem.steps_left = _BUDGETS[bool(is_cheap or unexplained < _NEARLY_EXACT)]
    run["generations"] *= size > 1
    with np.errstate(all="ignore"):  # trial exponents may overflow, and then cost too much
        best = evolve(problem.toolbox(), **run).best
        law = problem.model(problem.terms(problem.decode(best)))
        own = law.left_out_errors()
    # It must predict as well by plain squared error too. It also wins where it does so with fewer
    # numbers, or is the rival's own powers.
    theirs, ours = (one**2 + EXACT_FIT * y**2 for one in (errors, own))
    lead = len(y) * np.log(min(theirs @ one / (ours @ one) for one in (weights, data.weights)))
    saved = rival.n_terms + (rival.link != "identity") - law.n_fitted
    wins = lead + price + _ALLOWANCE > law.cost - law.deviance or lead > -_FLATTERY * saved < 0
    is_clean = law.cost < 1e300 and own**2 @ weights < _NOISY * total
    if not (is_wanted or (wins and is_clean)):
        return None
    terms = sorted(_in_units(law, columns), key=lambda term: (term.coefficient < 0, term.factors))
    surface = Surface([terms], None, X.shape[1], link=LAW_LINKS[law.link])
    return surface if len(terms) <= space.max_terms else None


def _law_columns(rival: Surface, space: Space, squares: float, dates: Any) -> list[int]:
    """The numbers that a law may use: none, if the rival gains much from any other column."""
    X, usable = space.data.X, sorted(space.basis.fills.keys() - dates)
    usable = [at for at in usable if len(np.unique(X[:, at])) > 2 and not np.isnan(X[:, at]).any()]
    others = [any(one.column not in usable for one in term.factors) for term in rival.terms]
    share = np.var(rival.values(X, rival.coefficients * others).sum(axis=0))
    unit = 1 if rival.link == "identity" else space.data.centre
    if len(usable) > _MOST_COLUMNS:
        usable = [at for at in usable if at in rival.fills]
    is_apt = len(usable) <= _MOST_COLUMNS and share * unit**2 <= squares and np.ptp(space.data.y)
    return usable if is_apt else []


def _precisions(means: Array, errors: Array, weights: Array) -> Array:
    """Weights for the likeliest of a variance that is level, or grows as the mean or its square."""
    if not (np.all(means > 0) and np.any(errors)):
        return weights
    logs = np.log(means) - np.average(np.log(means), weights=weights)
    options = [weights * np.exp(-power * logs) for power in range(3)]
    deviances = [len(means) * np.log(errors**2 @ one) for one in options]
    return options[np.argmin(np.add(deviances, [0, 4, 4]))]


def _in_units(law: Law, columns: list[int]) -> Iterator[Term]:
    """The terms in the units of the data. A lone coefficient is as round as the rows allow."""
    space, link = law.space, LAW_LINKS[law.link]
    unit = 1.0 if link == "log" else space.unit ** (1 / LINK_POWERS.get(link, 1))
    doubt = min(2 * np.std(law.errors) / np.linalg.norm(space.y * space.roots), 1e-3)
    for (kind, exponents), value in law.coefficient_of.items():
        own = [one for one in zip(columns, exponents, space.units, strict=True) if one[1]]
        if kind != law.link:  # the exponential's multiplier
            yield Term(math.log(value * space.unit) - sum(e * math.log(u) for _, e, u in own), ())
            yield from (Term(e, (Factor(at, "log", 1.0),)) for at, e, _ in own)
        else:
            value = float(unscaled(value * unit, [(at, size**e) for at, e, size in own]))
            factors = tuple(Factor(at, "power", exponent=e) for at, e, _ in own)
            yield Term(roundest(value, doubt * abs(value) * (len(law) == 1)), factors)
