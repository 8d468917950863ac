"""Fitness that was measured once, for problems in which the same genes come up again."""

from hashlib import blake2b

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.genome.base import first_occurrences
from evoframe.core.population import CONSTRAINTS, Population


class Cache:
    """Every evaluation of a run, in order, with a digest of the genes in place of the genes."""

    def __init__(self, n_points: float) -> None:
        self._n_points = n_points  # in the whole space
        self._parts: list[Population] = []
        self._places: dict[bytes, tuple[int, int]] = {}

    @property
    def is_full(self) -> bool:
        return len(self) >= self._n_points

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, genes: Array) -> bool:
        return _digest(genes) in self._places

    def add(self, evaluated: Population) -> None:
        digests = np.frombuffer(b"".join(map(_digest, evaluated.genes)), np.uint8).reshape(-1, 16)
        columns = {name: a for name, a in evaluated.columns.items() if name == CONSTRAINTS}
        self.extend(Population(digests, evaluated.objectives, evaluated.score, columns))

    def entries(self) -> Population:
        """Return the evaluations, for a checkpoint."""
        return Population.concatenate(self._parts)

    def recall(self, population: Population) -> tuple[Population, Array]:
        """Fill in what is known, and list the first row of each genome that isn't."""
        rows = np.isnan(population.score).nonzero()[0]
        digests = [_digest(genes) for genes in population.genes[rows]]
        known = np.array([digest in self._places for digest in digests], dtype=bool)
        firsts = first_occurrences(digests)
        if known.any():
            places = [self._places[digest] for digest in digests if digest in self._places]
            found = Population.concatenate(
                [self._parts[part][row : row + 1] for part, row in places]
            )
            rows_known = rows[known]
            recalled = Population(
                found.genes,
                found.objectives,
                found.score,
                {**population[rows_known].columns, **found.columns},
            )
            population = population._patched(population.genes, rows_known, recalled)
        return population, rows[firsts[~known[firsts]]]

    def extend(self, entries: Population) -> None:
        """Take in what `entries` gave."""
        for row, digest in enumerate(entries.genes):
            self._places[digest.tobytes()] = len(self._parts), row
        self._parts.append(entries)


def _digest(genes: Array) -> bytes:
    return blake2b(genes.tobytes(), digest_size=16).digest()
