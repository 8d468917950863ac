"""The search for a law, and its contest with the equation that the usual terms give."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.genome import Block, Genome
from evoframe.evolution import evolve
from evoframe.problems.surface.extrapolation import leverages, linearised
from evoframe.problems.surface.factors import Factor, roundest
from evoframe.problems.surface.laws import LAW_LINKS, LOG, Law, LawSpace, Power
from evoframe.problems.surface.local_search import TermProblem
from evoframe.problems.surface.losses import EXACT_FIT
from evoframe.problems.surface.model import LINK_POWERS, Surface, Term, unscaled
from evoframe.problems.surface.search import Space

_MOST_COLUMNS, _MOST_TERMS, _STEEP = 10, 7, 4
# Shares of the variance left unexplained. A rival that leaves less than the first gets the larger
# number of steps, and beyond the second a law has one term. No law may leave more than the third.
_NEARLY_EXACT, _CLEAN, _NOISY = 0.01, 0.04, 0.2
_STEPS = (200, 1_400)
_FEW_ROWS = 100  # on so few, a search is cheap, and noise does not limit it
_ALLOWANCE = 10.0  # in deviance, since a rival's constant and first main effect are nearly free
_FLATTERY = 3.0  # by which choosing a term lowers even the deviance of rows left out
_RACE = (4, 3, 2)  # the links that are kept after each step


class LawProblem(TermProblem):
    """Each slot of the genome is a dual gene, with its link and an exponent for each column."""

    def __init__(self, space: LawSpace, links: list[str]) -> None:
        self._space, self._links, size = space, links, space.max_terms
        powers = (Block(f"exponent_{at + 1}", size) for at in range(len(space.logs)))
        dual = Block("selectors", size, 0, 1), Block("coefficients", size)
        self.genome = Genome(*dual, Block("links", size, 0, LOG), *powers, interleaved=True)

    def evaluate(self, genes: Array) -> Array:
        laws = (self.model(self.terms(row)) for row in genes)
        return np.array([(law.deviance, law.cost - law.deviance) for law in laws])

    def genes(self, terms: Mapping[Power, float]) -> Array:
        return np.nan_to_num(super().genes(terms), neginf=0)

    def model(self, terms: Mapping[Power, float]) -> Law:
        return Law(self._space, terms)

    def _starts(self) -> list[dict[Power, float]]:
        """Grow a law under each link, a term at a time, and let the worst drop out."""
        space, rng = self._space, np.random.default_rng(0)
        # A regression of logarithms, weighted so that small targets cannot drown it.
        weights = np.abs(space.y) * space.roots
        design = np.vstack([np.ones(len(weights)), space.logs]) * weights
        found = np.linalg.lstsq(design.T, np.log(np.abs(space.y) + 1e-300) * weights, None)[0][1:]
        found = np.where(space.signed, found.round().clip(0), found.round(1)).clip(-_STEEP, _STEEP)
        first = Law(space, {(0, tuple(found.tolist())): 1.0}).snapped()
        laws, (found,) = [first] * ("identity" in self._links), first.exponents
        whole = np.where(np.abs(found) < 0.8, 0, found.round())
        whole += space.zeros & (whole == 0) & (found > 0.1)  # or a 0 would not give the target's
        for link in map(LAW_LINKS.index, self._links):
            power = 1 / LINK_POWERS.get(LAW_LINKS[link], 1)
            own = power * whole * ((link != LOG) | (np.abs(whole) < _STEEP)) + 0.0
            laws.append(
                Law(space, {(link % LOG, (*own.tolist(),)): first.coefficients[0] ** power}, link)
            )
        for kept in _RACE:
            laws = sorted(law.grown(rng) for law in laws)[:kept]
        return [*{(*law.coefficient_of,): law.coefficient_of for law in laws}.values()]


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
        raise ValueError(f"link={link!r} needs up to {_MOST_COLUMNS} numeric inputs, none blank.")
    if not is_wanted and (not columns or space.deadline.has_passed()):
        return None
    errors, is_cheap = errors / (1 - leverages(values)), is_wanted or len(y) <= _FEW_ROWS
    weights = _precisions(rival.predict(X), errors, data.weights)
    total = np.cov(y, aweights=weights, ddof=0) * weights.sum() + 1e-300
    unexplained = np.sum((y - rival.predict(X)) ** 2 * weights) / total
    is_rich = is_wanted or unexplained < (_NOISY if is_cheap else _CLEAN) or not space.basis.mains
    size = max(min(_MOST_TERMS if is_rich else 1, space.max_terms, len(y) // 3), 1)
    rows = LawSpace(X[:, columns], y, weights, size, space.simplicity, space.deadline)
    rows.steps_left = _STEPS[bool(is_cheap or unexplained < _NEARLY_EXACT)]
    problem = LawProblem(
        rows, [link] if link != "auto" else [*LAW_LINKS][: (data.centre > 0) * 3 + 1]
    )
    with np.errstate(all="ignore"):  # trial exponents may overflow, and then cost too much
        best = evolve(problem.toolbox(), **run | ({} if size > 1 else {"generations": 0})).best
        law = problem.model(problem.terms(problem.decode(best)))
        own = law.left_out_errors()
    # It must predict as well by plain squared error too. It also wins where it does so with fewer
    # numbers, or is the rival's own powers.
    floor = EXACT_FIT * y**2
    ratios = [
        (errors**2 + floor) @ one / ((own**2 + floor) @ one) for one in (weights, data.weights)
    ]
    lead = len(y) * np.log(min(ratios))
    saved = rival.n_terms + (rival.link != "identity") - law.n_fitted
    wins = lead + price + _ALLOWANCE > law.cost - law.deviance or lead > -_FLATTERY * saved < 0
    is_clean = law.cost < 1e300 and own**2 @ weights < _NOISY * total
    if not (is_wanted or (wins and is_clean)):
        return None
    terms = sorted(
        _in_units(law, columns), key=lambda t: (t.coefficient < 0, len(t.factors), t.factors)
    )
    surface = Surface.from_terms([terms], None, X.shape[1], link=LAW_LINKS[law.link])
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
    return [] if len(usable) > _MOST_COLUMNS or share * unit**2 > squares else usable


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
    doubt = min(2 * np.std(law.errors) / np.linalg.norm(space.y * space.roots), 1e-3) * (
        len(law) == 1
    )
    for (kind, exponents), value in law.coefficient_of.items():
        own = [one for one in zip(columns, exponents, space.units, strict=True) if one[1]]
        if kind != law.link:  # the exponential's multiplier
            yield Term(math.log(value * space.unit) - sum(e * math.log(u) for _, e, u in own), ())
            yield from (Term(e, (Factor(at, "log", 1.0),)) for at, e, _ in own)
        else:
            value = float(unscaled(value * unit, [(at, size**e) for at, e, size in own]))
            factors = tuple(Factor(at, "power", exponent=e) for at, e, _ in own)
            yield Term(roundest(value, doubt * abs(value)), factors)
