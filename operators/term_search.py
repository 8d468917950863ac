"""Operators on the terms of an equation. The problem's own models make the moves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evoframe._support.annotations import Array, Natural
from evoframe.core import Context, Population
from evoframe.core.decorators import crossover, initialization, mutation
from evoframe.operators.crossover import first_share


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
    starts = map(problem.model, problem._starts())
    models = sorted(model.descended(range(model.n_equations), rng) for model in starts)[:n]
    models += [models[0].shaken(rng) for _ in range(n - len(models))]
    return np.array([problem.genes(model.coefficient_of) for model in models])


@crossover(check=_needs_models)
def mix_terms(first: Population, second: Population, context: Context) -> Array:
    """`weighted_blx` for terms in any slots: keep shared ones, and draw a parent for the rest."""
    problem = context.problem
    children = np.empty((2, *first.genes.shape))
    for pair, share in enumerate(first_share(first.score, second.score)):
        one, other = problem.terms(first.genes[pair]), problem.terms(second.genes[pair])
        for child in children:
            donors = {term: one if context.rng.random() < share else other for term in one | other}
            child[pair] = problem.genes({t: own[t] for t, own in donors.items() if t in own})
    return children


@mutation(check=_needs_models)
def refit(parents: Population, context: Context) -> Array:
    """Give the terms their best coefficients."""
    return _each(parents, context, lambda model, rng: model)


@mutation(check=_needs_models)
def add_term(parents: Population, context: Context) -> Array:
    """Add one of the few terms that best explain the residual, and refit."""
    return _each(parents, context, lambda model, rng: model.add_term(rng)[0])


@mutation(check=_needs_models)
def drop_term(parents: Population, context: Context) -> Array:
    """Drop a term, more likely a weak one, and refit."""
    return _each(parents, context, lambda model, rng: model.drop_term(rng)[0])


@mutation(check=_needs_models)
def swap_term(parents: Population, context: Context) -> Array:
    """Drop a term, put the best other one in its place, and refit."""
    return _each(parents, context, lambda model, rng: model.swap_term(rng)[0])


@mutation(check=_needs_models)
def reshape_term(parents: Population, context: Context) -> Array:
    """Move a knot of one term, change the form of a factor or its set of levels, and refit."""
    return _each(parents, context, lambda model, rng: model.reshape_term(rng)[0])


@mutation(check=_needs_models)
def local_search(parents: Population, context: Context, *, steps: Natural = 6) -> Array:
    """Change a term at random, then add, drop and reshape terms for as long as that pays.

    The random move is not undone, so the search leaves the parent's local optimum.

    Parameters
    ----------
    steps : int
        The most terms added or dropped after the random move.
    """
    return _each(parents, context, lambda model, rng: model.searched(rng, steps))


def _each(
    parents: Population, context: Context, move: Callable[[Any, np.random.Generator], Any]
) -> Array:
    problem, children = context.problem, np.array(parents.genes)
    for child in children:
        is_late = (model := problem.model(problem.terms(child))).out_of_time
        child[:] = problem.genes((model if is_late else move(model, context.rng)).coefficient_of)
        if is_late:
            break
    return children
