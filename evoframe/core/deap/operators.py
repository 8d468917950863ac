"""Per-individual DEAP functions, applied to whole populations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.deap.representation import Species
from evoframe.core.operator import Registration
from evoframe.core.ordering import crowding_distances, pareto_ranks
from evoframe.core.population import Population

Part = Callable[..., Any]


def select(part: Part, species: Species, population: Population, k: int) -> Array:
    individuals = _individuals(part, species, population)
    crowding = crowding_distances(population, pareto_ranks(population, species.goal))
    for row, individual in enumerate(individuals):
        individual._row = row  # an attribute, so that it survives a selection that clones
        individual.fitness.crowding_dist = crowding[row]  # selTournamentDCD expects it
    try:
        rows = np.array([chosen._row for chosen in part(individuals, k)], dtype=np.intp)
    except (AttributeError, TypeError) as error:
        error.add_note("A selection takes (individuals, k) and returns k of those individuals.")
        raise
    return rows[:k] if _is_stock(part) else rows  # selTournamentDCD chooses in fours


def mate(part: Part, species: Species, first: Population, second: Population) -> list[Array]:
    pairs = zip(*(_individuals(part, species, side) for side in (first, second)), strict=True)
    children = [_returned(part, part(*pair), 2) for pair in pairs]
    return [species.genome.to_array(side) for side in zip(*children, strict=True)]


def mutate(part: Part, species: Species, parents: Population) -> Array:
    mutants = [_returned(part, part(one), 1)[0] for one in _individuals(part, species, parents)]
    return species.genome.to_array(mutants)


def donor(part: Part, species: Species, population: Population) -> Array:
    individuals = _individuals(part, species, population)
    return species.genome.to_array([part(target, individuals) for target in individuals])


def recombine(part: Part, species: Species, targets: Population, donors: Array) -> Array:
    vectors = Population.unevaluated(species.genome.rounded(donors), len(species.goal.weights))
    pairs = zip(*(_individuals(part, species, side) for side in (targets, vectors)), strict=True)
    return species.genome.to_array([_returned(part, part(*pair), 1)[0] for pair in pairs])


def accept(part: Part, species: Species, parents: Population, trials: Population) -> list[bool]:
    return list(map(part, *(_individuals(part, species, side) for side in (parents, trials))))


PER_INDIVIDUAL: dict[str, Part] = {
    "select": select,
    "mate": mate,
    "mutate": mutate,
    "donor": donor,
    "recombine": recombine,
    "accept": accept,
}
ARGUMENTS = {
    "select": ("individuals", "k"),
    "mate": ("first", "second"),
    "mutate": ("individual",),
    "donor": ("target", "population"),
    "recombine": ("target", "donor"),
    "accept": ("parent", "trial"),
}


def _individuals(part: Part, species: Species, population: Population) -> list[Any]:
    kind = species.individual_class
    if kind and issubclass(kind, np.ndarray) and _is_stock(part):
        # DEAP's crossovers swap slices, which on an ndarray are views: one child stays unchanged.
        species = replace(species, individual_class=None)
    return species.individuals(population, nan_as_worst=True)


def _is_stock(part: Part) -> bool:
    return str(getattr(Registration.of(part).innermost, "__module__", "")).startswith("deap.tools")


def _returned(part: Part, result: Any, count: int) -> Any:
    sequence = isinstance(result, tuple | list) and len(result) >= count
    if not sequence or not hasattr(result[0], "__len__"):
        example = "(individual,)" if count == 1 else "first, second"
        raise TypeError(
            f"{Registration.of(part).name} must return a tuple of individuals, as DEAP's operators "
            f"do. End it with `return {example}`."
        )
    return result[:count]
