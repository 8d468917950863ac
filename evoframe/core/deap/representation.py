"""The passage between arrays and DEAP individuals, ours or a user's own `creator` class."""

from __future__ import annotations

import array
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.deap.individual import Fitness, Individual
from evoframe.core.genome.numeric import Block, Genome
from evoframe.core.goal import Goal
from evoframe.core.population import Population


@dataclass(frozen=True)
class Species:
    """A genome, a goal and the class in which DEAP code gets its individuals."""

    genome: Genome
    goal: Goal
    individual_class: type | None = None
    booleans: tuple[int, ...] = ()  # the genes that are True or False

    @classmethod
    def of(cls, individuals: Sequence[Any]) -> Species:
        """Read the species off some individuals, refusing any that arrays cannot hold."""
        first = individuals[0]
        if isinstance(first, Individual):
            return cls(first.genome, first.fitness.goal)
        types = _gene_types(individuals)
        boolean, integer = (
            [all(issubclass(kind, (wanted, np.bool_)) for kind in kinds) for kinds in types]
            for wanted in (bool, Integral)
        )
        low, high = np.where(boolean, 0, -np.inf), np.where(boolean, 1, np.inf)
        genome = Genome(Block("x", len(first), low, high, integer=integer))
        booleans = tuple(np.flatnonzero(boolean).tolist())
        if not hasattr(first, "fitness"):
            return cls(genome, Goal(), booleans=booleans)
        return cls(genome, Goal(first.fitness.weights), type(first), booleans)

    def check_rebuildable(self, individuals: Sequence[Any]) -> None:
        """Refuse individuals that would lose something on their way through arrays."""
        first = individuals[0]
        if isinstance(first, Individual):
            return
        if self.individual_class is None:
            raise TypeError(
                "The toolbox's individuals have no `fitness`. Make their class with "
                'creator.create("Individual", list, fitness=...), or start from a Problem.'
            )
        if extra := sorted(vars(first).keys() - {"fitness"}):
            raise TypeError(
                f"Genomes are fixed-length and numeric, but the individuals also carry {extra}, "
                "which would be lost. Put those values among the genes."
            )
        if "constraint_violation" in vars(first.fitness):
            raise TypeError(
                "A ConstrainedFitness would lose its violations here. Use base.Fitness, and "
                "decorate `evaluate` with tools.DeltaPenalty."
            )
        self.genome._check_exact(self.genome.to_array(individuals))
        try:
            self.individual_class(list(first)).fitness  # noqa: B018
        except (TypeError, AttributeError) as error:
            raise TypeError(
                f"{self.individual_class.__name__}(genes) must make an individual with a fitness, "
                "as the classes of creator.create do."
            ) from error

    def lists(self, genes: Array) -> list[list[Any]]:
        """Turn rows of genes into lists of the types that the individuals had."""
        if len(self.booleans) == self.genome.size:
            return (genes > 0).tolist()
        rows = self.genome.to_lists(genes)
        for gene in self.booleans:
            for row in rows:
                row[gene] = row[gene] > 0
        return rows

    def individuals(self, population: Population, *, nan_as_worst: bool = False) -> list[Any]:
        """Make a DEAP individual of each row."""
        objectives = population.objectives
        if nan_as_worst:
            objectives = _failures_last(objectives * self.goal.signs) * self.goal.signs
        made = [self._individual(genes) for genes in self.lists(population.genes)]
        fitnesses = zip(made, objectives.tolist(), population.score.tolist(), strict=True)
        for individual, values, score in fitnesses:
            if score != score:  # NaN: not evaluated yet
                continue
            if isinstance(individual.fitness, Fitness):
                individual.fitness.assign(values, score)
            else:
                individual.fitness.values = values
        for name, column in population.columns.items():
            for individual, value in zip(made, column.tolist(), strict=True):
                vars(individual).setdefault("columns", {})[name] = value
        return made

    def population(self, individuals: Sequence[Any]) -> Population:
        """Gather DEAP individuals, or plain lists of genes, into arrays."""
        objectives = np.full((len(individuals), len(self.goal.weights)), np.nan)
        known = np.zeros(len(individuals), dtype=bool)
        columns: dict[str, Any] = {}
        for row, individual in enumerate(individuals):
            if hasattr(individual, "fitness") and individual.fitness.valid:
                objectives[row], known[row] = individual.fitness.values, True
            for name, value in getattr(individual, "columns", {}).items():
                columns.setdefault(name, np.full(len(individuals), np.nan))[row] = value
        score = np.where(known, self.goal.score(objectives), np.nan)
        return Population(self.genome.to_array(individuals), objectives, score, columns)

    def _individual(self, genes: list[Any]) -> Any:
        if self.individual_class is None:
            return Individual(genes, self.genome, self.goal)
        return self.individual_class(genes)


def _failures_last(gains: Array) -> Array:
    """Put rows with a NaN below all others. DEAP cannot order NaN, nor normalise infinity."""
    failed = np.isnan(gains).any(axis=1, keepdims=True)
    if not failed.any():
        return gains
    worst = np.fmin.reduce(gains, initial=0)
    return np.where(failed, worst * (1 + 1e-9) - 1e-9, gains)


def _gene_types(individuals: Sequence[Any]) -> list[set[type]]:
    """The types found at each position."""
    first = individuals[0]
    if not isinstance(first, list | np.ndarray | array.array):
        raise _unfit(f"are of type {type(first).__name__}, not lists or arrays")
    lengths = {len(individual) for individual in individuals}
    if lengths != {len(first)} or not len(first):
        raise _unfit(f"have from {min(lengths)} to {max(lengths)} genes")
    types = [set(map(type, position)) for position in zip(*individuals, strict=True)]
    for kind in set().union(*types):
        if not issubclass(kind, Real | np.bool_):
            raise _unfit(f"hold genes of type {kind.__name__}")
    return types


def _unfit(finding: str) -> ValueError:
    return ValueError(
        f"Genomes are fixed-length and numeric, but these individuals {finding}. Encode a "
        "solution as a flat list of numbers, or run it with deap.algorithms."
    )
