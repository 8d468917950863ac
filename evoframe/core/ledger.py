"""The account of one generation: its evaluations, within the budget, and how it ended."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.cache import Cache
from evoframe.core.population import Population, patched
from evoframe.core.settings import Settings
from evoframe.core.state import State


@dataclass
class Ledger:
    """What the context's methods need from the loop, and what they leave for it."""

    settings: Settings
    before: State | None
    measure: Callable[[Population, int], Population]  # the number is that of the first evaluation
    cache: Cache | None = None
    evaluated: list[Population] = field(default_factory=list)
    stop_reason: str | None = None
    best: Population | None = None  # where the strategy knows better than the greatest score
    n_evaluations: int = field(init=False)

    def __post_init__(self) -> None:
        before = self.before.n_evaluations if self.before else 0
        self.n_evaluations = before + sum(map(len, self.evaluated))

    @property
    def left(self) -> float:
        return (self.settings.max_evaluations or math.inf) - self.n_evaluations

    def pending(self, population: Population) -> tuple[Population, Array]:
        """Fill in any fitness that is cached, and list the rows that need an evaluation."""
        if self.cache is None:
            return population, np.isnan(population.score).nonzero()[0]
        return self.cache.recall(population)

    def affordable(self, population: Population) -> tuple[Population, Array]:
        """Like `pending`, with the population cut short where the budget ends."""
        population, rows = self.pending(population)
        if len(rows) <= self.left:
            return population, rows
        return population[: rows[int(self.left)]], rows[: int(self.left)]

    def evaluate(self, population: Population) -> Population:
        return self.evaluate_rows(*self.affordable(population))

    def evaluate_rows(self, population: Population, rows: Array) -> Population:
        if not len(rows):
            return population
        asked = _rows_of(population, rows)
        measured = self.measure(asked, self.n_evaluations)
        return self.enter(population, rows, measured, edited=measured.genes is not asked.genes)

    def enter(
        self, population: Population, rows: Array, measured: Population, *, edited: bool
    ) -> Population:
        """Count evaluations, and put them in their rows."""
        self.evaluated.append(measured)
        self.n_evaluations += len(rows)
        if self.cache is not None:
            self.cache.add(measured)
        if len(rows) == len(population):
            return measured
        genes = patched(population.genes, rows, measured.genes) if edited else population.genes
        population = population._patched(genes, rows, measured)
        return population if self.cache is None else self.pending(population)[0]


def _rows_of(population: Population, rows: Array) -> Population:
    """Take rising row numbers, without a copy if they are the last ones."""
    if len(rows) == len(population):
        return population
    return population[rows[0] :] if rows[0] + len(rows) == len(population) else population[rows]
