"""DEAP's per-individual functions on whole populations, and what its stock ones assume."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from deap import tools

from evoframe._support.annotations import Array
from evoframe._support.messages import warn
from evoframe.core.deap.representation import Columns, Representation
from evoframe.core.genome import key_of
from evoframe.core.operator import Registration, passes_everything_on
from evoframe.core.population import Population, crowding_distances, pareto_ranks

Children = tuple[Array, Columns]
Part = Callable[..., Any]

BY_SHARE = (tools.selRoulette, tools.selStochasticUniversalSampling)
_REORDERING = {tools.cxOrdered, tools.cxPartialyMatched, tools.cxUniformPartialyMatched}
_REORDERING |= {tools.mutShuffleIndexes, tools.mutInversion}


def select(part: Part, representation: Representation, population: Population, k: int) -> Array:
    function = Registration.of(part).innermost
    if function is tools.selTournamentDCD:
        check_selection_size(part, len(population), k)
    individuals = representation.individuals(population, for_comparing=True, borrow=True)
    if function in BY_SHARE and min(one.fitness.values[0] for one in individuals) < 0:
        warn(f"{function.__name__} needs fitness values of 0 or more. Use selTournament.")
    if function is tools.selTournamentDCD or not is_stock(function):
        ranks = pareto_ranks(population, representation.goal)
        for one, distance in zip(individuals, crowding_distances(population, ranks), strict=True):
            one.fitness.crowding_dist = distance
    try:
        rows = _rows_of(list(part(list(individuals), k)), individuals)
    except (KeyError, TypeError) as error:
        error.add_note("A selection takes (individuals, k) and returns k of those individuals.")
        raise
    return rows[:k] if is_stock(function) else rows  # selTournamentDCD chooses in fours


def mate(
    part: Part, representation: Representation, first: Population, second: Population
) -> list[Children]:
    pairs = zip(*(_clones(representation, side) for side in (first, second)), strict=True)
    children = [_crossed(part, pair, 2) for pair in pairs]
    return [representation.read(side) for side in zip(*children, strict=True)]


def mutate(part: Part, representation: Representation, parents: Population) -> Children:
    clones = _clones(representation, parents)
    return representation.read([_returned(part, part(one), 1)[0] for one in clones])


def vary_objects(
    toolbox: Any, representation: Any, objects: list[Any], left: list[int], mutating: list[int]
) -> None:
    """As `varAnd` does, cross those at `left` with their right-hand neighbours, and then mutate."""
    rows = [*{*left, *(row + 1 for row in left), *mutating}]
    for row, clone in zip(rows, representation.clones([objects[row] for row in rows]), strict=True):
        objects[row] = clone
    for row in left:
        children = representation.whole(_crossed(toolbox.mate, objects[row : row + 2], 2))
        objects[row : row + 2] = children
        del children[0].fitness.values, children[1].fitness.values
    for row in mutating:
        (objects[row],) = _returned(toolbox.mutate, toolbox.mutate(objects[row]), 1)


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
    row_of: dict[Any, int] = dict(zip(map(id, individuals), count()))
    try:
        return np.fromiter(map(row_of.__getitem__, map(id, chosen)), np.intp, len(chosen))
    except KeyError:  # the selection has cloned them
        row_of = dict(zip(map(_content, individuals), count()))
        return np.array([row_of[_content(one)] for one in chosen], dtype=np.intp)


def _content(individual: Any) -> Any:
    return key_of(individual), key_of(getattr(individual, "fitness", None))


class _SlicedByCopy(np.ndarray):
    """DEAP's crossovers swap slices. Were those views, one child would stay unchanged."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return item.copy() if isinstance(item, np.ndarray) else item

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[index] = value  # NumPy would write into the copy


def _crossed(part: Part, pair: Sequence[Any], n: int) -> Sequence[Any]:
    if isinstance(pair[0], np.ndarray):
        function = Registration.of(part).innermost
        if is_stock(function) or passes_everything_on(function):  # which may hide one
            views = [_viewed(one, _SlicedByCopy, one) for one in pair]
            children = _returned(part, part(*views), n)
            return [_viewed(c, type(p), p) for c, p in zip(children, pair, strict=False)]
    return _returned(part, part(*pair), n)


def _viewed(genes: Any, kind: type, parent: Any) -> Any:
    view: Any = np.asarray(genes).view(kind)
    vars(view).update(vars(parent) | getattr(genes, "__dict__", {}))
    return view


def _returned(part: Part, result: Any, n: int) -> Any:
    # A bare individual is a sequence too, but of genes.
    sequence = isinstance(result, (tuple, list)) and not hasattr(result, "fitness")
    first = result[0] if sequence and len(result) >= n else None
    if not (hasattr(first, "fitness") or hasattr(first, "__len__")):
        example = "(individual,)" if n == 1 else "first, second"
        raise TypeError(
            f"{Registration.of(part).name} must return a tuple of individuals, as DEAP's operators "
            f"do. End it with `return {example}`."
        )
    return result[:n]


def is_stock(function: Part) -> bool:
    return str(getattr(function, "__module__", "")).startswith("deap.tools")


def selections_called(function: Part) -> list[Part]:
    """DEAP's selections that a user's function calls by their names."""
    names = () if is_stock(function) else getattr(getattr(function, "__code__", 0), "co_names", ())
    return [vars(tools)[name] for name in names if name.startswith("sel") and name in vars(tools)]


def check_stock(slot: str, part: Part, representation: Representation) -> None:
    """Refuse one of DEAP's operators on a goal or a genome that it cannot serve."""
    registration = Registration.of(part)
    function, name = registration.innermost, registration.name
    on_fitness = registration.options.get("fit_attr", "fitness") == "fitness"
    if function in BY_SHARE and on_fitness and representation.goal.weights[0] < 0:
        raise ValueError(
            f"{name} takes raw fitness values for shares, so it would favour the greatest cost. "
            "Use a selection that compares, such as selTournament."
        )
    for inner in set(selections_called(function)).intersection(BY_SHARE):
        if representation.goal.weights[0] < 0:  # no refusal, since it may turn the values first
            warn(f"{name} calls {inner.__name__}, which on raw costs favours the greatest.")
    permutations = getattr(representation.genome, "permutations", ())
    if permutations and slot != "select" and is_stock(function) and function not in _REORDERING:
        raise ValueError(
            f"{name} would break a permutation. Use an operator that reorders, such as cxOrdered "
            "or mutShuffleIndexes."
        )


def check_selection_size(part: Any, size: int, k: int) -> None:
    """Refuse to choose k of `size` individuals with a selection that cannot."""
    if Registration.of(part).innermost is tools.selTournamentDCD and -(-k // 4) * 4 > size:
        raise ValueError(
            f"selTournamentDCD chooses in fours, and cannot choose {k} of {size} individuals. "
            "Make population_size a multiple of 4, or use crowded_tournament."
        )
