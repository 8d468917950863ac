"""The passage between arrays and DEAP individuals, ours or a user's own `creator` class."""

from __future__ import annotations

import array
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from evoframe.core.genome import Array, Block, Genome
from evoframe.core.goal import Goal
from evoframe.core.individual import Fitness, Individual
from evoframe.core.population import Population

_LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Species:
    """A genome, a goal and the class in which DEAP code gets its individuals."""

    genome: Genome
    goal: Goal
    individual_class: type | None = None
    boolean: bool = False

    @classmethod
    def of(cls, individuals: Sequence[Any]) -> Species:
        """Read the species off some individuals, refusing any that arrays cannot hold."""
        first = individuals[0]
        if isinstance(first, Individual):
            return cls(first.genome, first.fitness.goal)
        types = _gene_types(individuals)
        boolean = all(issubclass(kind, bool | np.bool_) for kinds in types for kind in kinds)
        integer = [all(issubclass(kind, Integral | np.bool_) for kind in kinds) for kinds in types]
        bounds = (0, 1) if boolean else (-np.inf, np.inf)
        genome = Genome(Block("x", len(first), *bounds, integer=integer))
        if not hasattr(first, "fitness"):
            return cls(genome, Goal(), boolean=boolean)
        return cls(genome, Goal(first.fitness.weights), type(first), boolean)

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
        genes = self.genome.to_array(individuals)
        if (np.abs(genes[:, self.genome.integer]) > _LARGEST_EXACT_INTEGER).any():
            raise ValueError("Integer genes beyond ±2**53 would lose digits. Split them in two.")
        try:
            self.individual_class(list(first)).fitness  # noqa: B018
        except (TypeError, AttributeError) as error:
            raise TypeError(
                f"{self.individual_class.__name__}(genes) must make an individual with a fitness, "
                "as the classes of creator.create do."
            ) from error

    def lists(self, genes: Array) -> list[list[Any]]:
        """Turn rows of genes into lists of the types that the individuals had."""
        return (genes > 0).tolist() if self.boolean else self.genome.to_lists(genes)

    def individuals(self, population: Population, *, nan_as_worst: bool = False) -> list[Any]:
        """Make a DEAP individual of each row."""
        objectives = population.objectives
        if nan_as_worst:
            # DEAP compares NaN as neither better nor worse, so selection might keep it.
            failed = np.isnan(objectives).any(axis=1, keepdims=True)
            objectives = np.where(failed, -np.inf * self.goal.signs, objectives)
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
