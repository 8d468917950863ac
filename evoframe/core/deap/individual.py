"""An individual as DEAP sees it: a list of genes with a fitness."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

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


class Individual(list[Any]):
    """A flat list of genes. Each block of its genome can be read as an attribute.

    Attributes
    ----------
    fitness : Fitness
    columns : dict of str to float
        Its entries in the population's extra columns.
    """

    def __init__(self, genes: Iterable[Any], genome: Genome, goal: Goal) -> None:
        super().__init__(genes)
        self.genome = genome
        self.fitness = Fitness(goal)
        self.columns: dict[str, float] = {}

    def __getattr__(self, name: str) -> Array:
        # Through vars(), because unpickling asks for attributes before the genome is set.
        if name not in vars(self).get("genome", ()):
            raise AttributeError(f"An individual has no attribute or block {name!r}")
        block = np.asarray(self.genome.to_array([self]))[0, self.genome[name]]
        block.setflags(write=False)  # a copy: writing to it would be lost in silence
        return block

    def __deepcopy__(self, memo: dict[int, Any]) -> Individual:
        copy = Individual(self, self.genome, self.fitness.goal)
        for name in vars(self).keys() - {"genome"}:
            setattr(copy, name, deepcopy(getattr(self, name), memo))
        return copy
