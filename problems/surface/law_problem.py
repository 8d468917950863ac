"""The search for a law, and its contest with the equation that the usual terms give."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.genome import Block, Genome
from evoframe.evolution import evolve
from evoframe.operators.crossover import PRESENT
from evoframe.problems.surface.extrapolation import leverages, linearised
from evoframe.problems.surface.factors import Factor, roundest
from evoframe.problems.surface.laws import LARGEST_EXPONENT, LAW_LINKS, LOG, Law, LawSpace, Power
from evoframe.problems.surface.local_search import TermProblem
from evoframe.problems.surface.model import LINK_POWERS, Surface, Term, unscaled
from evoframe.problems.surface.search import Space

_MOST_COLUMNS, _MOST_TERMS = 10, 7
# Shares of the variance that the rival leaves. With more, a law has one term, and then none.
_CLEAN, _NOISY = 0.04, 0.2
_FEW_ROWS = 100  # on so few, noise does not limit the terms
_ALLOWANCE = 10.0  # in deviance, since a rival's constant and first main effect are nearly free
_FLATTERY = 3.0  # by which choosing a term lowers even the deviance of rows left out
_STEEP = 4
_UNEVEN = 4.0  # what a growing variance must gain, in deviance
_RACE = (4, 3, 2)  # the links that are kept after each step
_STEPS = (200, 2_000)  # of fitting in all: usually, and where the rival is nearly exact
_NEARLY_EXACT = 0.01


class LawProblem(TermProblem):
    """Each slot of the genome is a dual gene, with its link and an exponent for each column."""

    def __init__(self, space: LawSpace, links: list[str]) -> None:
        self._space, size, most = space, space.max_terms, LARGEST_EXPONENT
        self.genome = Genome(
            Block("selectors", size, 0, 1),
            Block("coefficients", size),
            Block("links", size, 0, LOG, integer=True),
            *(Block(f"exponent_{at + 1}", size, -most, most) for at in range(len(space.logs))),
            interleaved=True,
        )
        self._links = links

    def evaluate(self, genes: Array) -> Array:
        laws = (self.model(self.terms(row)) for row in genes)
        return np.array([(law.deviance, law.cost - law.deviance) for law in laws])

    def terms(self, genes: Array) -> dict[Power, float]:
        slots = np.asarray(genes).reshape(len(self.genome.blocks), -1).T.tolist()
        return {(int(link), tuple(e)): c for on, c, link, *e in slots if on >= PRESENT}

    def genes(self, terms: Mapping[Power, float]) -> Array:
        slots = np.zeros((len(self.genome.blocks), self._space.max_terms))
        for slot, ((link, exponents), c) in zip(slots.T, sorted(terms.items()), strict=False):
            slot[:] = 1, c, link, *np.clip(exponents, -LARGEST_EXPONENT, LARGEST_EXPONENT)
        return slots.ravel()

    def model(self, terms: Mapping[Power, float]) -> Law:
        return Law(self._space, terms)

    def _starts(self) -> list[dict[Power, float]]:
        """Grow a law under each link, a term at a time, and let the worst drop out."""
        first, rng = self._one_term(), np.random.default_rng(0)
        laws = [self._under(first, LAW_LINKS.index(link)) for link in self._links]
        laws += [first] * ("identity" in self._links)
        for kept in _RACE:
            laws = sorted((law.grown(rng) for law in laws), key=lambda law: law.cost)[:kept]
        return [*{(*law.coefficient_of,): law.coefficient_of for law in laws}.values()]

    def _one_term(self) -> Law:
        """From a regression of logarithms, weighted so that small targets cannot drown it."""
        space = self._space
        weights = np.abs(space.y) * space.roots
        design = np.vstack([np.ones(len(weights)), space.logs]) * weights
        found = np.linalg.lstsq(design.T, np.log(np.abs(space.y) + 1e-300) * weights, None)[0][1:]
        found = np.where(space.signed, found.round().clip(0), found.round(1)).clip(-_STEEP, _STEEP)
        return Law(space, {(0, tuple(found.tolist())): 1.0}).snapped()

    def _under(self, law: Law, link: int) -> Law:
        """A law of one term as this link writes it, with the exponents cut to whole numbers."""
        power = 1 / LINK_POWERS.get(LAW_LINKS[link], 1)
        exponents = law.exponents[0]
        whole = np.where(np.abs(exponents) < 0.8, 0, exponents.round())
        # Without its power, a column's zeros would not give the target's.
        whole += self._space.zeros & (whole == 0) & (exponents > 0.1)
        whole *= (link != LOG) | (np.abs(whole) < _STEEP)  # the exponential may do that better
        term = link % LOG, tuple((power * whole + 0.0).tolist())
        return Law(self._space, {term: law.coefficients[0] ** power}, link)


def best_law(
    rival: Surface, price: float, space: Space, link: str, dates: Collection[int], **run: Any
) -> Surface | None:
    """The law that evolution finds, if it costs less than a `rival` whose terms have this price.

    A `link` that is not "auto" is the only one tried. `run` goes to `evolve`.
    """
    data, is_wanted = space.data, link in LINK_POWERS
    X, y = data.X, data.y * data.spread + data.centre
    values, errors, _ = linearised(rival, X, y, data.weights)
    unexplained = np.average(errors**2, weights=data.weights) / data.spread**2
    columns = _law_columns(rival, space, unexplained, dates)
    if is_wanted and not columns:
        raise ValueError(
            f"link={link!r} needs numeric inputs without blanks, {_MOST_COLUMNS} at most."
        )
    if not is_wanted and (not columns or unexplained > _NOISY or space.deadline.has_passed()):
        return None
    errors = errors / (1 - leverages(values))
    weights = _precisions(rival.predict(X), errors, data.weights)
    is_rich = is_wanted or unexplained < _CLEAN or len(y) <= _FEW_ROWS
    size = max(min(_MOST_TERMS if is_rich else 1, space.max_terms, len(y) // 3), 1)
    rows = LawSpace(X[:, columns], y, weights, size, space.simplicity, space.deadline)
    rows.steps_left = _STEPS[bool(is_wanted or unexplained < _NEARLY_EXACT or len(y) <= _FEW_ROWS)]
    deviance = rows.deviance(np.sum((errors * rows.roots / rows.unit) ** 2), 0)
    links = [link] if link != "auto" else [*LAW_LINKS][: None if data.centre > 0 else 1]
    with np.errstate(all="ignore"):  # trial exponents may overflow, and then cost too much
        problem = LawProblem(rows, links)
        law = problem.model(problem.terms(problem.decode(evolve(problem.toolbox(), **run).best)))
    # A law also wins where it fits as well with fewer numbers, or is the rival's own powers.
    saved = rival.n_terms + (rival.link != "identity") - law.n_fitted
    is_cheaper = law.cost < deviance + price + _ALLOWANCE
    if not (is_wanted or is_cheaper or (saved > 0 and law.deviance < deviance + _FLATTERY * saved)):
        return None
    terms, link = _in_units(law, rows, columns)
    if len(terms) > space.max_terms:
        return None
    return Surface.from_terms([terms], None, X.shape[1], link=link)


def _law_columns(
    rival: Surface, space: Space, unexplained: float, dates: Collection[int]
) -> list[int]:
    """The numbers that a law may use: none, if the rival gains much from any other column."""
    X, basis = space.data.X, space.basis
    usable = [at for at in basis.fills if at not in dates]
    usable = [at for at in usable if len(np.unique(X[:, at])) > 2 and not np.isnan(X[:, at]).any()]
    others = [any(one.column not in usable for one in term.factors) for term in rival.terms]
    share = np.var(rival.values(X, rival.coefficients * others).sum(axis=0))
    unit = space.data.spread if rival.link == "identity" else space.data.spread / space.data.centre
    if len(usable) > _MOST_COLUMNS:
        usable = [at for at in usable if at in rival.fills]
    return [] if len(usable) > _MOST_COLUMNS or share > unexplained * unit**2 else usable


def _precisions(means: Array, errors: Array, weights: Array) -> Array:
    """Weights for the likeliest of a variance that is level, or grows as the mean or its square."""
    if not (np.all(means > 0) and np.any(errors)):
        return weights
    logs = np.log(means) - np.average(np.log(means), weights=weights)
    options = [weights * np.exp(-power * logs) for power in range(3)]
    deviances = [len(means) * np.log(errors**2 @ one) for one in options]
    return options[np.argmin(np.add(deviances, [0, _UNEVEN, _UNEVEN]))]


def _in_units(law: Law, space: LawSpace, columns: list[int]) -> tuple[list[Term], str]:
    """The terms in the units of the data, and their link."""
    link, terms = LAW_LINKS[law.link], []
    unit = 1.0 if link == "log" else space.unit ** (1 / LINK_POWERS.get(link, 1))
    for (kind, exponents), value in law.coefficient_of.items():
        own = [one for one in zip(columns, exponents, space.units, strict=True) if one[1]]
        if kind != law.link:  # the exponential's multiplier
            level = math.log(value * space.unit) - sum(e * math.log(size) for _, e, size in own)
            terms += [Term(level, ()), *(Term(e, (Factor(at, "log", 1.0),)) for at, e, _ in own)]
            continue
        value = unscaled(value * unit, [(at, size**e) for at, e, size in own])
        terms.append(Term(value, tuple(Factor(at, "power", exponent=e) for at, e, _ in own)))
    if len(terms) == 1:
        doubt = min(2 * law.relative_error, 1e-3) * abs(terms[0].coefficient)
        terms = [terms[0]._replace(coefficient=roundest(terms[0].coefficient, doubt))]
    return sorted(
        terms, key=lambda term: (term.coefficient < 0, len(term.factors), term.factors)
    ), link
