"""The local search on a response surface: refit it, and add, drop or swap terms.

These operators work on any problem that can turn genes into a `Model` and back.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import Natural
from evoframe.core.context import Context
from evoframe.core.population import Population
from evoframe.core.slots import crossover, initialization, mutation
from evoframe.operators.crossover import first_share

Rng = np.random.Generator
_CHOICES = 5  # a random addition is one of this many best
_MOST_SHAKEN = 4


class Model(Protocol):
    """A set of terms with their best coefficients."""

    @property
    def cost(self) -> float:
        """The loss plus the price of the terms."""

    @property
    def n_equations(self) -> int: ...

    def additions(self, equation: int, rng: Rng) -> Sequence[tuple[float, Any]]:
        """Terms that could join an equation, with the expected saving, the greatest first."""

    def removals(self) -> Sequence[tuple[float, Any]]:
        """Terms that could leave, with the expected saving, the greatest first."""

    def changed(self, add: Iterable[Any] = (), drop: Collection[Any] = ()) -> Model:
        """The refitted model with terms added and dropped."""

    def equation_of(self, term: Any) -> int: ...


def _needs_models(context: Context, **settings: Any) -> None:
    if not hasattr(context.problem, "model"):
        raise ValueError(
            "This operator searches the terms of a MemeticSurfaceProblem. Use it in that "
            "problem's toolbox; outside evolve, register it with problem=your_problem."
        )


@initialization(check=_needs_models)
def grown_models(n: int, context: Context) -> Array:
    """Grow one model greedily from the constant, and shake it for each of the others."""
    problem, rng = context.problem, context.rng
    empty = problem.model({})
    greedy = descend(empty, range(empty.n_equations), rng)
    models = [greedy, *(_shaken(greedy, rng) for _ in range(n - 1))]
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
def local_search(parents: Population, context: Context, *, steps: Natural = 6) -> Array:
    """Add, drop or swap a term at random, then add and drop terms for as long as that pays.

    The random move is not undone, so the search leaves the parent's local optimum.

    Parameters
    ----------
    steps : int
        The most terms added or dropped after the random move.
    """

    def searched(model: Model, rng: Rng) -> Model:
        model, moved = (_add, _drop, _swap)[rng.integers(3)](model, rng)
        return descend(model, _equations_of(model, moved), rng, steps, frozen=moved)

    return _each(parents, context, searched)


def descend(
    model: Model,
    equations: Iterable[int],
    rng: Rng,
    steps: float = np.inf,
    frozen: Collection[Hashable] = (),
) -> Any:
    """Drop terms, and add them to each of `equations` in turn, while that lowers the cost."""
    hopeful = list(equations)
    while steps > 0:
        better = _first_better(model, "drop", model.removals(), frozen)
        while better is None and hopeful:
            equation = hopeful.pop(0)
            better = _first_better(model, "add", model.additions(equation, rng), frozen)
            if better is not None:
                hopeful.append(equation)
        if better is None:
            break
        model, steps = better, steps - 1
    return model


def _first_better(
    model: Model, move: str, options: Sequence[tuple[float, Any]], frozen: Collection[Hashable]
) -> Model | None:
    # Savings are second-order estimates, so each is confirmed by a refit.
    promising = [term for saving, term in options if saving > 0 and term not in frozen]
    trials = (model.changed(**{move: [term]}) for term in promising[:3])
    return next((trial for trial in trials if trial.cost < model.cost), None)


def _each(parents: Population, context: Context, move: Callable[[Model, Rng], Any]) -> Array:
    problem = context.problem
    models = (move(problem.model(problem.terms(genes)), context.rng) for genes in parents.genes)
    return np.array([problem.genes(model.coefficient_of) for model in models])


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


def _shaken(model: Model, rng: Rng) -> Any:
    """Drop a few terms, and grow the model again without them."""
    terms = [term for _, term in model.removals()]
    if not terms:
        return _add(model, rng)[0]
    dropped = [terms[i] for i in rng.permutation(len(terms))[: 1 + rng.integers(_MOST_SHAKEN)]]
    equations = _equations_of(model, dropped)
    return descend(model.changed(drop=dropped), equations, rng, 2 * len(dropped), frozen=dropped)


def _equations_of(model: Model, terms: Iterable[Any]) -> list[int]:
    return sorted({model.equation_of(term) for term in terms}) or [0]
