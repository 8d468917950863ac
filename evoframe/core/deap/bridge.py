"""Per-individual DEAP functions, applied to whole populations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import tools

from evoframe._support.arrays import Array
from evoframe._support.messages import warn
from evoframe.core.deap import stock
from evoframe.core.deap.representation import Columns, Representation
from evoframe.core.deap.stock import Part
from evoframe.core.genome.objects import key_of
from evoframe.core.operator import Registration, passes_everything_on
from evoframe.core.ordering import crowding_distances, pareto_ranks
from evoframe.core.population import Population

Children = tuple[Array, Columns]


def select(part: Part, representation: Representation, population: Population, k: int) -> Array:
    function = Registration.of(part).innermost
    stock.check_selection_size(part, len(population), k)
    individuals = representation.individuals(population, for_comparing=True, borrow=True)
    if function in stock.BY_SHARE and min(one.fitness.values[0] for one in individuals) < 0:
        warn(f"{function.__name__} needs fitness values of 0 or more. Use selTournament.")
    if function is tools.selTournamentDCD or not stock.is_stock(function):
        ranks = pareto_ranks(population, representation.goal)
        for one, distance in zip(individuals, crowding_distances(population, ranks), strict=True):
            one.fitness.crowding_dist = distance
    try:
        rows = _rows_of(list(part(list(individuals), k)), individuals)
    except (KeyError, TypeError) as error:
        error.add_note("A selection takes (individuals, k) and returns k of those individuals.")
        raise
    return rows[:k] if stock.is_stock(function) else rows  # selTournamentDCD chooses in fours


def mate(
    part: Part, representation: Representation, first: Population, second: Population
) -> list[Children]:
    pairs = zip(*(_clones(representation, side) for side in (first, second)), strict=True)
    children = [_crossed(part, pair, 2) for pair in pairs]
    return [representation.read(side) for side in zip(*children, strict=True)]


def mutate(part: Part, representation: Representation, parents: Population) -> Children:
    clones = _clones(representation, parents)
    return representation.read([_returned(part, part(one), 1)[0] for one in clones])


def donor(part: Part, representation: Representation, population: Population) -> Array:
    individuals = _clones(representation, population)
    return representation.genome.to_array([part(target, individuals) for target in individuals])


def recombine(
    part: Part, representation: Representation, targets: Population, donors: Array
) -> Array:
    genome = representation.genome
    vectors = Population.unevaluated(genome.rounded(donors), len(representation.goal.weights))
    pairs = zip(*(_clones(representation, side) for side in (targets, vectors)), strict=True)
    return genome.to_array([_crossed(part, pair, 1)[0] for pair in pairs])


def accept(
    part: Part, representation: Representation, parents: Population, trials: Population
) -> list[bool]:
    pairs = zip(*(_clones(representation, side) for side in (parents, trials)), strict=True)
    return [part(parent, trial) for parent, trial in pairs]


def _clones(representation: Representation, population: Population) -> list[Any]:
    return representation.individuals(population, for_comparing=True)


def _rows_of(chosen: Sequence[Any], individuals: Sequence[Any]) -> Array:
    row_of: dict[Any, int] = {id(one): row for row, one in enumerate(individuals)}
    keys: list[Any] = list(map(id, chosen))
    if not row_of.keys() >= set(keys):  # the selection has cloned them
        row_of = {_content(one): row for row, one in enumerate(individuals)}
        keys = list(map(_content, chosen))
    return np.array([row_of[key] for key in keys], dtype=np.intp)


def _content(individual: Any) -> Any:
    return key_of(individual), key_of(getattr(individual, "fitness", None))


class _SlicedByCopy(np.ndarray):
    """DEAP's crossovers swap slices. Were those views, one child would stay unchanged."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return item.copy() if isinstance(item, np.ndarray) else item

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[index] = value  # NumPy would write into the copy


def _crossed(part: Part, pair: Sequence[Any], count: int) -> Sequence[Any]:
    if isinstance(pair[0], np.ndarray):
        function = Registration.of(part).innermost
        if stock.is_stock(function) or passes_everything_on(function):  # which may hide one
            views = [_viewed(one, _SlicedByCopy, one) for one in pair]
            children = _returned(part, part(*views), count)
            return [_viewed(c, type(p), p) for c, p in zip(children, pair, strict=False)]
    return _returned(part, part(*pair), count)


def _viewed(genes: Any, kind: type, parent: Any) -> Any:
    view: Any = np.asarray(genes).view(kind)
    vars(view).update(vars(parent) | getattr(genes, "__dict__", {}))
    return view


def _returned(part: Part, result: Any, count: int) -> Any:
    # A bare individual is a sequence too, but of genes.
    sequence = isinstance(result, (tuple, list)) and not hasattr(result, "fitness")
    if not (
        sequence
        and len(result) >= count
        and (hasattr(result[0], "fitness") or hasattr(result[0], "__len__"))
    ):
        example = "(individual,)" if count == 1 else "first, second"
        raise TypeError(
            f"{Registration.of(part).name} must return a tuple of individuals, as DEAP's operators "
            f"do. End it with `return {example}`."
        )
    return result[:count]
