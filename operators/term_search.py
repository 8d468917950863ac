"""The local search on a response surface: refit it, and add, drop, swap or reshape terms.

These operators work on any problem that can turn genes into a `Model` and back.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import Natural
from evoframe.core.context import Context
from evoframe.core.decorators import crossover, initialization, mutation
from evoframe.core.population import Population
from evoframe.operators.crossover import first_share

Rng = np.random.Generator
_CHOICES = 5  # a random addition is one of this many best
_MOST_SHAKEN = 4
_TRIALS = 3  # savings are second-order estimates, so a few are tried with a refit
_FEW_EQUATIONS = 4  # with more, a refit is dear, and one step changes them all
_RESHAPED = 3  # terms that a mutation tries to reshape
_LEAST_SAVING = 0.2  # in deviance, for moving a knot to be worth a refit


class Model(Protocol):
    """A set of terms with their best coefficients."""

    @property
    def cost(self) -> float:
        """The loss plus the price of the terms."""

    @property
    def n_equations(self) -> int: ...

    @property
    def out_of_time(self) -> bool:
        """Whether the search should keep what it has, and stop."""

    def additions(self, equation: int, rng: Rng) -> Sequence[tuple[float, Any]]:
        """Terms that could join an equation, with the expected saving, the greatest first."""

    def removals(self) -> Sequence[tuple[float, Any]]:
        """Terms that could leave, with the expected saving, the greatest first."""

    def replacements(self, terms: Iterable[Any]) -> Sequence[tuple[float, Any, Any]]:
        """The expected saving, one of `terms` and a similar term, the greatest saving first."""

    def changed(self, add: Iterable[Any] = (), drop: Collection[Any] = ()) -> Model:
        """The refitted model with terms added and dropped."""

    def simplified(self) -> Model:
        """The same fit in fewer terms, where some cancel each other."""

    def equation_of(self, term: Any) -> int: ...


def _needs_models(context: Context, **settings: Any) -> None:
    if not hasattr(context.problem, "model"):
        raise ValueError(
            "This operator searches the terms of a MemeticSurfaceProblem. Use it in that "
            "problem's toolbox; outside evolve, register it with problem=your_problem."
        )


@initialization(check=_needs_models)
def grown_models(n: int, context: Context) -> Array:
    """Grow a model greedily from each of the problem's starts, and shake the best for the rest.

    A start is the constant, or a model that the problem has found while setting its prices.
    """
    problem, rng = context.problem, context.rng
    starts: list[Any] = getattr(problem, "_starts", lambda: [{}])()
    models = []
    for start in starts:
        model = problem.model(start)
        models.append(descend(model, range(model.n_equations), rng))
    models = sorted(models, key=lambda model: model.cost)[:n]
    models += [_shaken(models[0], rng) for _ in range(n - len(models))]
    return np.array([problem.genes(model.coefficient_of) for model in models])


@crossover(check=_needs_models)
def mix_terms(first: Population, second: Population, context: Context) -> Array:
    """`weighted_blx` for terms in any slots: keep shared ones, and draw a parent for the rest."""
    problem = context.problem
    children = np.empty((2, *first.genes.shape))
    for pair, share in enumerate(first_share(first.score, second.score)):
        one, other = problem.terms(first.genes[pair]), problem.terms(second.genes[pair])
        for child in children:
            terms = {}
            for term in {**one, **other}:
                parent = one if context.rng.random() < share else other
                if term in parent:
                    terms[term] = parent[term]
            child[pair] = problem.genes(terms)
    return children


@mutation(check=_needs_models)
def refit(parents: Population, context: Context) -> Array:
    """Give the terms their best coefficients."""
    return _each(parents, context, lambda model, rng: model)


@mutation(check=_needs_models)
def add_term(parents: Population, context: Context) -> Array:
    """Add one of the few terms that best explain the residual, and refit."""
    return _each(parents, context, lambda model, rng: _add(model, rng)[0])


@mutation(check=_needs_models)
def drop_term(parents: Population, context: Context) -> Array:
    """Drop a term, more likely a weak one, and refit."""
    return _each(parents, context, lambda model, rng: _drop(model, rng)[0])


@mutation(check=_needs_models)
def swap_term(parents: Population, context: Context) -> Array:
    """Drop a term, put the best other one in its place, and refit."""
    return _each(parents, context, lambda model, rng: _swap(model, rng)[0])


@mutation(check=_needs_models)
def reshape_term(parents: Population, context: Context) -> Array:
    """Move a knot of one term, change the form of a factor or its set of levels, and refit."""
    return _each(parents, context, lambda model, rng: _reshape(model, rng)[0])


@mutation(check=_needs_models)
def local_search(parents: Population, context: Context, *, steps: Natural = 6) -> Array:
    """Change a term at random, then add, drop and reshape terms for as long as that pays.

    The random move is not undone, so the search leaves the parent's local optimum.

    Parameters
    ----------
    steps : int
        The most terms added or dropped after the random move.
    """

    def searched(model: Model, rng: Rng) -> Model:
        model, moved = (_add, _drop, _swap, _reshape)[rng.integers(4)](model, rng)
        return descend(model, _equations_of(model, moved), rng, steps, frozen=moved)

    return _each(parents, context, searched)


def descend(
    model: Model,
    equations: Iterable[int],
    rng: Rng,
    steps: float = np.inf,
    frozen: Collection[Hashable] = (),
) -> Any:
    """Drop terms, add them to `equations` and reshape them, while that lowers the cost.

    It takes one step even if time is up, so that there is always a model.
    """
    equations = list(equations)
    hopeful = list(equations)
    while steps > 0:
        better = _dropped(model, frozen)
        while better is None and hopeful:
            better = _extended(model, hopeful, rng, frozen)
        if better is None:
            terms = [term for _, term in model.removals() if term not in frozen]
            if steps < np.inf:
                terms = [terms[i] for i in rng.permutation(len(terms))[:_RESHAPED]]
            better = _reshaped(model, terms, frozen)
            if better.cost > model.cost - 1 or model.n_equations > _FEW_EQUATIONS:
                return better.simplified()
            hopeful = list(equations)
        model, steps = better, steps - 1
        if model.out_of_time:
            return model
    return model.simplified()


def _dropped(model: Model, frozen: Collection[Hashable]) -> Model | None:
    weak = [term for saving, term in model.removals() if saving > 0 and term not in frozen]
    changes = [[term] for term in weak[:_TRIALS]]
    if weak and model.n_equations > _FEW_EQUATIONS:
        changes = [list({model.equation_of(term): term for term in weak[::-1]}.values())]
    trials = (model.changed(drop=terms) for terms in changes)
    return next((trial for trial in trials if trial.cost < model.cost), None)


def _extended(
    model: Model, hopeful: list[int], rng: Rng, frozen: Collection[Hashable]
) -> Model | None:
    """Add a term to the first hopeful equation, or to all. Those that gain none lose hope."""
    turn = hopeful[: len(hopeful) if model.n_equations > _FEW_EQUATIONS else 1]
    del hopeful[: len(turn)]
    offers = [
        [option for option in model.additions(equation, rng) if option[1] not in frozen]
        for equation in turn
    ]
    if len(turn) == 1:
        changes = [[term] for saving, term in offers[0][:_TRIALS] if saving > 0]
    else:
        best = sorted((offer[0] for offer in offers if offer), reverse=True)
        terms = [term for saving, term in best if saving > 0]
        changes = [terms, terms[: len(terms) // 3], terms[:1]]
    for terms in changes:
        if (trial := model.changed(add=terms)).cost < model.cost:
            hopeful.extend(map(model.equation_of, terms) if terms is changes[0] else turn)
            return _reshaped(trial, terms, frozen)
    return None


def _reshaped(model: Model, terms: list[Any], frozen: Collection[Hashable]) -> Model:
    """Replace `terms` by similar ones, and those again, while that lowers the cost."""
    while terms and not model.out_of_time:
        best: dict[Any, Any] = {}
        for saving, old, new in model.replacements(terms):
            if saving > _LEAST_SAVING and new not in frozen:
                best.setdefault(old, new)
        pairs = list(best.items())
        for swaps in [best, *(dict([pair]) for pair in pairs[: _TRIALS * (len(pairs) > 1)])]:
            if (trial := model.changed(swaps.values(), swaps)).cost < model.cost:
                model, terms = trial, [swaps.get(old, old) for old in best]
                break
        else:
            break
        if model.n_equations > _FEW_EQUATIONS:
            break
    return model


def _each(parents: Population, context: Context, move: Callable[[Model, Rng], Any]) -> Array:
    problem, children = context.problem, np.array(parents.genes)
    for child in children:
        model = problem.model(problem.terms(child))
        is_late = model.out_of_time
        child[:] = problem.genes((model if is_late else move(model, context.rng)).coefficient_of)
        if is_late:
            break
    return children


def _add(model: Model, rng: Rng) -> tuple[Model, list[Any]]:
    options = model.additions(int(rng.integers(model.n_equations)), rng)[:_CHOICES]
    added = [options[int(rng.integers(len(options)))][1]] if options else []
    return model.changed(add=added), added


def _drop(model: Model, rng: Rng) -> tuple[Model, list[Any]]:
    options = model.removals()
    dropped = [options[int(rng.integers(len(options), size=2).min())][1]] if options else []
    return model.changed(drop=dropped), dropped


def _swap(model: Model, rng: Rng) -> tuple[Model, list[Any]]:
    model, dropped = _drop(model, rng)
    if not dropped:
        return model, []
    options = model.additions(model.equation_of(dropped[0]), rng)
    added = [term for _, term in options if term not in dropped][:1]
    return model.changed(add=added), dropped + added


def _reshape(model: Model, rng: Rng) -> tuple[Model, list[Any]]:
    terms = [term for _, term in model.removals()]
    options = model.replacements([terms[rng.integers(len(terms))]])[:_CHOICES] if terms else []
    if not options:
        return _swap(model, rng)
    _, old, new = options[int(rng.integers(len(options)))]
    return model.changed([new], [old]), [old]


def _shaken(model: Model, rng: Rng) -> Any:
    """Drop a few terms, and grow the model again without them."""
    if model.out_of_time:
        return model
    terms = [term for _, term in model.removals()]
    if not terms:
        return _add(model, rng)[0]
    dropped = [terms[i] for i in rng.permutation(len(terms))[: 1 + rng.integers(_MOST_SHAKEN)]]
    equations = _equations_of(model, dropped)
    return descend(model.changed(drop=dropped), equations, rng, 2 * len(dropped), frozen=dropped)


def _equations_of(model: Model, terms: Iterable[Any]) -> list[int]:
    return sorted({model.equation_of(term) for term in terms}) or [0]
