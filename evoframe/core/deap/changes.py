"""What `evaluate` does to an individual in another process, brought back to the original.

The individual itself isn't sent back, because unpickling would build its `creator` class anew.
"""

import array
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evoframe.core.genome.objects import attributes_of, key_of


class Changes(NamedTuple):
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
