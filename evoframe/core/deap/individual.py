"""Individuals and fitnesses as DEAP sees them."""

from __future__ import annotations

import array
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import cmp_to_key
from typing import Any, NamedTuple, cast

import numpy as np
from deap import base

from evoframe._support.annotations import Array
from evoframe.core.genome import Genome, attributes_of, key_of
from evoframe.core.goal import Goal
from evoframe.core.population import INFEASIBLE


class Fitness(base.Fitness):
    """A DEAP fitness that orders by the goal's fold, while `values` keeps the objectives."""

    _scored: tuple[tuple[float, ...], float] = ((), -np.inf)

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.weights = goal.weights

    @property
    def score(self) -> float:
        """The objectives folded into one number, the greater the better."""
        if self._scored[0] is not self.wvalues:
            score = self.goal.score(np.array([self.values]))[0] if self.valid else -np.inf
            self._scored = (self.wvalues, float(score))
        return self._scored[1]

    def assign(self, values: list[float], score: float) -> None:
        """Set the values along with their score, where that is known already."""
        self.values = values
        self._scored = (self.wvalues, score)

    def dominates(self, other: Fitness, obj: slice = slice(None)) -> bool:
        if min(self.score, other.score) < INFEASIBLE:
            return self.score > other.score
        return super().dominates(other, obj)

    def __lt__(self, other: Fitness) -> bool:
        return self._order() < other._order()

    def __le__(self, other: Fitness) -> bool:
        return self._order() <= other._order()

    def _order(self) -> tuple[float, ...]:
        return (self.score,) if self.goal.ordered else (self.score, *self.wvalues)

    def __deepcopy__(self, memo: dict[int, Any]) -> Fitness:
        copy = Fitness(self.goal)
        copy.__dict__.update(vars(self))
        return copy


class _BlockGenes(np.ndarray):
    """A block of an individual's genes, which passes writes on. Slices are copies, as of a list."""

    owner: tuple[Individual, str] | None = None

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index].copy()

    def __setitem__(self, index: Any, values: Any) -> None:
        if self.owner is None:  # an array made from a block
            np.asarray(self)[index] = values
            return
        genes = np.array(getattr(*self.owner))
        genes[index] = values
        setattr(*self.owner, genes)
        cast(Array, self.base)[:] = getattr(*self.owner)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [np.asarray(one) if isinstance(one, _BlockGenes) else one for one in inputs]
        blocks = options.get("out", ())
        if not any(isinstance(one, _BlockGenes) for one in blocks):
            return getattr(ufunc, method)(*plain, **options)
        blocks[0][...] = getattr(ufunc, method)(*plain, **options | {"out": np.array(blocks[0])})
        return blocks[0]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class Individual(list[Any]):
    """A flat list of genes. Each block of its genome is also an attribute.

    A block is an array, and assigning to it or to its items changes the genes. As with any DEAP
    individual, the fitness stays until it is deleted.

    Attributes
    ----------
    fitness : Fitness
    columns : dict of str to float
        Its entries in the population's extra columns.

    Examples
    --------
    >>> from evoframe import Block
    >>> genome = Genome(Block("selectors", 2), Block("coefficients", 2), interleaved=True)
    >>> individual = Individual([1.0, 0.5, 1.0, 0.25], genome, Goal())
    >>> individual.selectors[1] = 0
    >>> individual.coefficients *= 2
    >>> individual
    [1.0, 1.0, 0.0, 0.5]
    """

    genome: Genome
    fitness: Fitness
    columns: dict[str, float]

    def __init__(self, genes: Iterable[Any], genome: Genome, goal: Goal) -> None:
        super().__init__(genes)
        vars(self).update(genome=genome, fitness=Fitness(goal), columns={})

    def __getattr__(self, name: str) -> Array:
        # Through vars(), because unpickling asks for attributes before the genome is set.
        if name not in vars(self).get("genome", ()):
            raise AttributeError(f"An individual has no attribute or block {name!r}")
        block = np.array(self[self.genome._in_list(name)], dtype=float).view(_BlockGenes)
        block.owner = self, name
        block.setflags(write=False)  # a write that can't reach the individual must fail
        return block

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name not in vars(self).get("genome", ()):
            super().__setattr__(name, value)
            return
        integer = self.genome.integer[self.genome[name]].tolist()
        if np.shape(value) not in ((), (len(integer),)):
            raise ValueError(
                f"The block {name!r} has {len(integer)} genes; got {np.size(value)}. "
                "Give one value, or one for each."
            )
        genes = np.broadcast_to(np.asarray(value, dtype=float), len(integer)).tolist()
        self[self.genome._in_list(name)] = [
            round(gene) if whole else gene for gene, whole in zip(genes, integer, strict=True)
        ]

    def __deepcopy__(self, memo: dict[int, Any]) -> Individual:
        copy = Individual(self, self.genome, self.fitness.goal)
        for name in vars(self).keys() - {"genome"}:
            setattr(copy, name, deepcopy(getattr(self, name), memo))
        return copy


class FitnessOrder(Goal):
    """A goal whose individuals only their fitnesses' comparison can rank."""

    @property
    def ordered(self) -> bool:
        return True

    def ranks(self, fitnesses: Sequence[Any]) -> Array:
        """Number the fitnesses from the worst up, equal ones alike."""
        # DEAP derives > from <=, so a class that defines only < has a > that ignores it.
        by_greater = overrides(fitnesses[0], "__gt__", "__le__")

        def compare(one: int, other: int) -> int:
            a, b = fitnesses[one], fitnesses[other]
            return int(a > b) - int(b > a) if by_greater else int(b < a) - int(a < b)

        order = sorted(range(len(fitnesses)), key=cmp_to_key(compare))
        ranks = np.empty(len(order))
        ranks[order] = np.cumsum([0, *(step != 0 for step in map(compare, order[1:], order))])
        return ranks


def overrides(fitness: Any, *methods: str) -> bool:
    """Whether a fitness has its own version of any of these methods."""
    kind = type(fitness)
    return any(getattr(kind, name, None) is not getattr(base.Fitness, name) for name in methods)


class Changes(NamedTuple):
    """What `evaluate` did to an individual in another process.

    The individual itself isn't sent back, because unpickling would build its `creator` class anew.
    """

    genes: Any  # in a built-in container, or None if they are as they were
    attributes: dict[str, Any]
    fitness: dict[str, Any]

    def apply(self, individual: Any) -> None:
        if isinstance(self.genes, set | dict):
            individual.clear()
            individual.update(self.genes)
        elif isinstance(individual, list) and self.genes is not None:
            list.__init__(individual, self.genes)  # a tree would refuse its own nodes as a slice
        elif self.genes is not None:
            individual[:] = self.genes
        for owner, values in ((individual, self.attributes), (individual.fitness, self.fitness)):
            for name, value in values.items():
                setattr(owner, name, value)


def watch(individual: Any) -> Callable[[], Changes]:
    """Note how an individual is, and return a function that tells what has changed since."""
    genes, owners = key_of(individual), (individual, individual.fitness)
    noted = [{name: key_of(v) for name, v in attributes_of(owner).items()} for owner in owners]

    def changes() -> Changes:
        own, of_fitness = (
            {k: v for k, v in attributes_of(owner).items() if (k, key_of(v)) not in keys.items()}
            for owner, keys in zip(owners, noted, strict=True)
        )
        return Changes(None if key_of(individual) == genes else _bare(individual), own, of_fitness)

    return changes


def _bare(individual: Any) -> Any:
    if isinstance(individual, array.array):
        return individual[:]
    if isinstance(individual, np.ndarray):
        return np.array(individual)
    return next(
        (kind(individual) for kind in (list, set, dict) if isinstance(individual, kind)), None
    )
