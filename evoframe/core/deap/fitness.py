"""A user's own `Fitness` class, where it has an ordering of its own."""

from collections.abc import Sequence
from functools import cmp_to_key
from typing import Any

import numpy as np
from deap import base

from evoframe._support.arrays import Array
from evoframe.core.goal import Goal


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


def goal_of(fitness: Any) -> Goal:
    """Return the goal that a DEAP fitness stands for."""
    own_order = overrides(fitness, "__lt__", "__le__", "__gt__")
    return (FitnessOrder if own_order else Goal)(fitness.weights)


def overrides(fitness: Any, *methods: str) -> bool:
    """Whether a fitness has its own version of any of these methods."""
    kind = type(fitness)
    return any(getattr(kind, name, None) is not getattr(base.Fitness, name) for name in methods)
