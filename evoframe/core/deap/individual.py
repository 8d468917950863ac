"""An individual as DEAP sees it: a list of genes with a fitness."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, cast

import numpy as np
from deap import base

from evoframe._support.arrays import Array
from evoframe.core.genome.numeric import Genome
from evoframe.core.goal import Goal
from evoframe.core.ordering import INFEASIBLE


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
            return np.asarray(self).__setitem__(index, values)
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
            return super().__setattr__(name, value)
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
