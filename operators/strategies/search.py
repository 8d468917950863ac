"""The interface of the searches that `auto` schedules, and how they keep their state."""

import math
from typing import Any, Self

import numpy as np

from evoframe._support.annotations import Array
from evoframe.core import Context, Population


class Stored:
    """An object whose attributes, all numbers, text or arrays, live in a dict of a run's memory.

    Class attributes are the defaults, and take no room there.
    """

    @classmethod
    def within(cls, memory: dict[str, Any]) -> Self:
        """Return the object whose attributes are the items of `memory`, without `__init__`."""
        self = cls.__new__(cls)
        self.__dict__ = memory
        return self


class Search(Stored):
    """One run of an optimiser, which asks for a batch of points and is then told their values.

    `context.progress` is the share that it has used of its own part of the budget.
    """

    x: Array  # a point, from which it takes the genes that it doesn't search
    free: Array  # the places of those that it does
    evaluations = math.inf  # the most that it wants
    converged = False  # it has no more to give
    to_beat = -math.inf  # the best score of earlier searches

    def ask(self, population: Population, context: Context) -> Population:
        """Return the next batch: enough points to keep the workers busy, if so many are of use."""
        raise NotImplementedError

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        """Learn from the batch, which the budget may have cut short. Return the next population."""
        raise NotImplementedError

    def _batch(self, values: Array, context: Context) -> Population:
        """Make a copy of `x` for each row of `values`, with those in its free genes."""
        genes = self.x[None].repeat(len(values), 0)
        genes[:, self.free] = values
        return unevaluated(genes, context)


def filling(size: int, context: Context) -> int:
    """Round a batch's size up to two or more points a worker, so that slow calls even out."""
    workers = context.n_workers
    return size if workers == 1 else max(math.ceil(size / workers), 2) * workers


def unevaluated(genes: Array, context: Context) -> Population:
    """Make a batch of rows of genes, moved to the nearest values that the genome allows."""
    if not context.genome.bounded:  # a cost without a minimum leads ever farther
        genes = np.fmin(np.fmax(genes, -1e150), 1e150)
    return Population.unevaluated(context.genome.repair(genes), len(context.goal.weights))
