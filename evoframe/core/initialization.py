"""The first population of a run."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe._support.randomness import borrowed_globals
from evoframe.core.context import Context
from evoframe.core.deap.classic import represent
from evoframe.core.deap.representation import ArrayRepresentation, are_numbers
from evoframe.core.genome import as_objects, attributes_of
from evoframe.core.population import Population
from evoframe.core.settings import Settings
from evoframe.core.slots import has_start, make_individuals, operator_in, sampling_slot, slots_read
from evoframe.core.validation import check_part

# The column in which the individuals that `generate` made wait for `update`.
GENERATED = "_generated"

# A generation holds parents, offspring and working copies at once.
_BYTES_PER_GENE = 8 * 8
_BYTES_PER_INDIVIDUAL = 400
_LARGEST_REUSED = 30 * 2**20  # bytes
_SAMPLED_FIRST_ABOVE = 10_000
_SAMPLED_FOR_START = 20  # a strategy that starts by itself chooses its own size


class Beginning(NamedTuple):
    context: Context
    population: Population  # not evaluated yet
    as_numbers: Context | None = None  # for a classic toolbox whose individuals can be read so
    initial: Population | None = None  # the given rows, with any fitness that is known


def first_population(toolbox: Any, rng: np.random.Generator, settings: Settings) -> Beginning:
    """Make the first population, and learn from it what individuals are like."""
    size, initial = settings.population_size, settings.initial
    if (problem := getattr(toolbox, "problem", None)) is None:
        return _from_classic(toolbox, rng, settings)
    size = size or max(problem.population_size, _n_to_place(initial))
    _check_room(size, problem.genome.size)
    representation = ArrayRepresentation(problem.genome, problem.goal)
    context = Context(representation, rng, 0.0, {}, problem, toolbox, settings)
    if operator_in(toolbox, slot := sampling_slot(toolbox)):
        check_part("individual", getattr(toolbox, slot), context, size)
    population = context.sample(size)
    return Beginning(context, population, None, _given(population, context))


def generated(individuals: Sequence[Any], context: Context) -> Population:
    """Copy what `generate` made, which the strategy behind it may go on to change."""
    if not len(individuals):
        raise ValueError("`generate` must return a list of at least one individual.")
    representation = context.representation
    genes, columns = representation.read(individuals)
    population = context._sampled("generate", len(individuals), genes).with_columns(**columns)
    genes, columns = representation.read(representation.individuals(population))
    columns[GENERATED] = as_objects(individuals)
    return Population(genes, population.objectives, population.score, columns)


def _from_classic(toolbox: Any, rng: np.random.Generator, settings: Settings) -> Beginning:
    size, initial = settings.population_size, settings.initial
    generates = "generate" in slots_read(toolbox)[0]
    with borrowed_globals(rng):
        individuals = list(toolbox.generate()) if generates else _made(toolbox, size, initial)
    if generates and (initial is not None or size not in (None, len(individuals))):
        raise ValueError(
            f"`generate` makes its own {len(individuals)} individuals. Leave out population_size "
            "and initial, and give those to the strategy behind it."
        )
    representation, numeric = represent(toolbox, individuals)
    context = Context(representation, rng, 0.0, {}, None, toolbox, settings)
    as_numbers = numeric and replace(context, representation=numeric)
    if generates:
        return Beginning(context, generated(individuals, context), as_numbers)
    genes, columns = representation.read(individuals)
    population = context._sampled("population", len(individuals), genes).with_columns(**columns)
    return Beginning(context, population, as_numbers, _given(population, context, numeric))


def _made(toolbox: Any, size: int | None, initial: Any) -> list[Any]:
    whole = initial is not None and len(initial) and hasattr(initial[0], "fitness")
    samples = hasattr(toolbox, "population") or hasattr(toolbox, "individual")
    if whole and (size is None or (size == len(initial) and not samples)):
        return list(initial)
    if size is None and not has_start(toolbox):
        raise TypeError("Give population_size, or the whole first population as initial.")
    size, slot = size or _SAMPLED_FOR_START, sampling_slot(toolbox)
    if size > _SAMPLED_FIRST_ABOVE:
        (one,) = make_individuals(toolbox, slot, 1)
        _check_room(size, len(one) if hasattr(one, "__len__") else 1)
    return make_individuals(toolbox, slot, size)


def _check_room(size: int, n_genes: int) -> None:
    require_memory(
        int(size) * (n_genes * _BYTES_PER_GENE + _BYTES_PER_INDIVIDUAL),
        f"A population of {size:,} with {n_genes:,} genes each",
        "Lower population_size.",
    )
    # Once it has freed a block this large, glibc reuses the memory of smaller ones. Else it asks
    # the system for fresh pages in every generation, which slows large populations by a fifth.
    np.empty(_LARGEST_REUSED, np.uint8)


def _n_to_place(initial: Any) -> int:
    """Of a table, the known rows need no place in the population: the record has them."""
    if isinstance(initial, Population):
        return int(np.isnan(initial.score).sum())
    return 0 if initial is None else len(initial)


def _given(population: Population, context: Context, numeric: Any = None) -> Population | None:
    """Read `initial` as rows that take the first places in `population`."""
    initial, goal = context.settings.initial, context.goal
    if (count := _n_to_place(initial)) > len(population):
        raise ValueError(
            f"initial has {count} individuals, more than population_size={len(population)}. "
            "Give fewer, or raise population_size."
        )
    if initial is None or isinstance(initial, Population):
        return initial
    if not count:
        return None
    if population.genes.dtype != object:
        given, unmoved = _as_genes(initial, population[:count], context)
    else:
        replaced = zip(initial, population.genes[:, 0], strict=False)
        whole = [_as_individual(one, like, numeric) for one, like in replaced]
        given = context._sampled("initial", count, context.genome.to_array(whole))
        unmoved = np.ones(count, dtype=bool)
    objectives, score = given.objectives.copy(), given.score.copy()
    for row in () if context.settings.reevaluate else unmoved.nonzero()[0]:
        fitness = getattr(initial[row], "fitness", None)
        if fitness is not None and fitness.valid and tuple(fitness.weights) == goal.weights:
            objectives[row], score[row] = fitness.values, 0
    columns = {**given.columns, **context.representation.columns_of(initial)}
    return Population(given.genes, objectives, score, columns)


def _as_genes(initial: Any, replaced: Population, context: Context) -> tuple[Population, Array]:
    try:
        genes, columns = context.representation.read(initial)
    except ValueError:
        genes, columns = np.full(1, np.nan), {}
    if not np.isfinite(genes).all():
        raise ValueError(
            f"initial must be a list of individuals, each of {context.genome.size} numbers."
        )
    repaired = context.genome.repair(genes)
    if not (unmoved := (repaired == genes).all(axis=1)).all():
        warn("Some genes in `initial` were moved to the nearest value that the genome allows.")
    return replace(replaced, genes=repaired).with_columns(**columns), unmoved


def _as_individual(given: Any, like: Any, numeric: ArrayRepresentation | None) -> Any:
    """Bare genes get the class and the attributes of the individual whose place they take."""
    if hasattr(given, "fitness"):
        return deepcopy(given)
    genes = given.tolist() if isinstance(given, np.ndarray) else deepcopy(given)
    if numeric and are_numbers([list(genes), list(like)]):
        (typed,) = numeric.lists(numeric.genome.to_array([genes]))
        genes = typed if typed == list(genes) else genes  # 1.0 in an array may stand for 1
    individual = type(like)(genes)
    vars(individual).update(attributes_of(like))
    return individual
