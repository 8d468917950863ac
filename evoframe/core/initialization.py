"""The first population of a run, and the choice of how its individuals are kept."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe._support.randomness import borrowed_globals
from evoframe.core import slots
from evoframe.core.context import Context
from evoframe.core.deap.individual import FitnessOrder, Individual, overrides
from evoframe.core.deap.representation import ArrayRepresentation, ObjectRepresentation, are_numbers
from evoframe.core.genome import OBJECT, Genome, ObjectGenome, as_objects, attributes_of
from evoframe.core.goal import Goal
from evoframe.core.operator import Registration
from evoframe.core.population import Population
from evoframe.core.settings import Settings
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
    """What a run starts from."""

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
    if slots.operator_in(toolbox, slot := slots.sampling_slot(toolbox)):
        check_part("individual", getattr(toolbox, slot), context, size)
    population = context.sample(size)
    return Beginning(context, population, None, _given(population, context))


def generated(individuals: Sequence[Any], context: Context) -> Population:
    """Copy what `generate` made, which the strategy behind it may go on to change."""
    if not len(individuals):
        raise ValueError("`generate` must return a list of at least one individual.")
    representation = context.representation
    population = context._sampled("generate", len(individuals), *representation.read(individuals))
    genes, columns = representation.read(representation.individuals(population))
    columns[GENERATED] = as_objects(individuals)
    return Population(genes, population.objectives, population.score, columns)


def _from_classic(toolbox: Any, rng: np.random.Generator, settings: Settings) -> Beginning:
    size, initial = settings.population_size, settings.initial
    generates = "generate" in slots.slots_read(toolbox)[0]
    with borrowed_globals(rng):
        individuals = list(toolbox.generate()) if generates else _made(toolbox, size, initial)
    if generates and (initial is not None or size not in (None, len(individuals))):
        raise ValueError(
            f"`generate` makes its own {len(individuals)} individuals. Leave out population_size "
            "and initial, and give those to the strategy behind it."
        )
    representation, numeric = _representations(toolbox, individuals)
    context = Context(representation, rng, 0.0, {}, None, toolbox, settings)
    as_numbers = numeric and replace(context, representation=numeric)
    if generates:
        return Beginning(context, generated(individuals, context), as_numbers)
    population = context._sampled("population", len(individuals), *representation.read(individuals))
    return Beginning(context, population, as_numbers, _given(population, context, numeric))


def _made(toolbox: Any, size: int | None, initial: Any) -> list[Any]:
    whole = initial is not None and len(initial) and hasattr(initial[0], "fitness")
    samples = hasattr(toolbox, "population") or hasattr(toolbox, "individual")
    if whole and (size is None or (size == len(initial) and not samples)):
        return list(initial)
    if size is None and not slots.has_start(toolbox):
        raise TypeError("Give population_size, or the whole first population as initial.")
    size, slot = size or _SAMPLED_FOR_START, slots.sampling_slot(toolbox)
    if size > _SAMPLED_FIRST_ABOVE:
        (one,) = slots.make_individuals(toolbox, slot, 1)
        _check_room(size, len(one) if hasattr(one, "__len__") else 1)
    return slots.make_individuals(toolbox, slot, size)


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
    """Count the rows of `initial` that need a place. A table's known rows go to the record."""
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
        given = context._sampled("initial", count, context.genome.to_array(whole), {})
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
    """Give bare genes the class and the attributes of the individual whose place they take."""
    if hasattr(given, "fitness"):
        return deepcopy(given)
    genes = given.tolist() if isinstance(given, np.ndarray) else deepcopy(given)
    if numeric and are_numbers([list(genes), list(like)]):
        (typed,) = numeric.lists(numeric.genome.to_array([genes]))
        genes = typed if typed == list(genes) else genes  # 1.0 in an array may stand for 1
    individual = type(like)(genes)
    vars(individual).update(attributes_of(like))
    return individual


def _representations(toolbox: Any, individuals: Sequence[Any]) -> tuple[Any, Any]:
    """Choose how to keep a classic toolbox's individuals. Also return their numeric form, if any.

    Individuals are kept as they are, unless a genome is declared or the toolbox works on arrays.
    """
    first = individuals[0]
    if not hasattr(first, "fitness"):
        raise TypeError(
            "The toolbox's individuals have no `fitness`. Make their class with "
            'creator.create("Individual", list, fitness=...), or start from a Problem.'
        )
    ours = isinstance(first, Individual)
    kind = FitnessOrder if overrides(first.fitness, "__lt__", "__le__", "__gt__") else Goal
    goal = first.fitness.goal if ours else kind(first.fitness.weights)
    clone = getattr(toolbox, "clone", deepcopy)
    clone = deepcopy if Registration.of(clone) == (deepcopy, (), {}) else clone
    opaque = ObjectRepresentation(ObjectGenome(), goal, type(first), clone)
    declared = getattr(toolbox, "genome", None)
    if not isinstance(declared, Genome) and not are_numbers(individuals):
        return opaque, None
    numeric = replace(ArrayRepresentation.of(individuals), goal=goal)
    bounds = [
        Registration.of(part).options["bounds"]
        for slot, part in vars(toolbox).items()
        if slots.operator_in(toolbox, slot) and "bounds" in Registration.of(part).options
    ]
    if isinstance(declared, Genome):
        holds_genes = declared.integer.all() or getattr(numeric.dtype, "kind", "") == "f"
        dtype = numeric.dtype if holds_genes else None
        booleans = tuple(gene for gene in numeric.booleans if declared.integer[gene:][:1].all())
        numeric = replace(numeric, genome=declared, booleans=booleans, dtype=dtype)
    elif not ours:
        numeric, as_arrays = _inferred(toolbox, individuals, numeric, bool(bounds))
        if not as_arrays:
            return opaque, numeric
    for pair in bounds:  # given to one of our operators, they hold for the whole run
        numeric = replace(numeric, genome=numeric.genome._narrowed(pair))
    _check_rebuildable(numeric, individuals)
    return numeric, numeric


def _inferred(
    toolbox: Any, individuals: Sequence[Any], numeric: ArrayRepresentation, has_bounds: bool
) -> tuple[ArrayRepresentation, bool]:
    """Infer the genome that kernels will see, and whether the run is to keep only arrays."""
    read, complete = slots.slots_read(toolbox)
    read += [slot for slot in slots.MAKE_GENES if not complete and hasattr(toolbox, slot)]
    found = {slot: slots.operator_in(toolbox, slot) for slot in (*slots.STEPS, *read)}
    kernels = [one for one in found.values() if one and one.slot in slots.MAKE_GENES]
    steps = [one for slot, one in found.items() if slot.endswith(slots.STEPS)]
    makers = [one for slot, one in found.items() if slot in slots.MAKE_GENES]
    numeric_step = not all(one and OBJECT in (one.genomes or ()) for one in steps)
    # Where numeric kernels make all new genes, objects would only cost time.
    numeric_makers = makers and all(one and OBJECT not in (one.genomes or ()) for one in makers)
    as_arrays = bool(has_bounds or numeric_step or numeric_makers)
    if not (as_arrays or kernels):
        return numeric, False
    genome = numeric.genome
    genes = genome.to_array(individuals)
    values = np.sort(genes)
    reordered = (values == values[0]).all() and (genes != genes[0]).any()
    if genome.size > 2 and reordered and np.diff(values[0]).all():
        if genome.integer.all() and (np.diff(values[0]) == 1).all():
            as_permutation = ArrayRepresentation.of(individuals, permutation=True)
            return replace(as_permutation, goal=numeric.goal), as_arrays
        if any(one.genomes for one in kernels):
            raise ValueError(
                "The individuals are a permutation of the same values, which the toolbox's array "
                "operators would break. Number the values from 0, and use operators that reorder."
            )
    rounds = numeric_step or any(one.arithmetic for one in kernels)
    if rounds and genome.integer.sum() > len(numeric.booleans):
        warn(
            "Genes that start as whole numbers are kept whole by array operators. Say which you "
            "mean with toolbox.genome = Genome.box(bounds, integer=True or False)."
        )
    return numeric, as_arrays


def _check_rebuildable(numeric: ArrayRepresentation, individuals: Sequence[Any]) -> None:
    """Refuse individuals that would lose something on their way through arrays."""
    numeric.genome._check_exact(numeric.genome.to_array(individuals))
    try:
        numeric._individual(list(individuals[0])).fitness  # noqa: B018
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"{type(individuals[0]).__name__}(genes) must make an individual with a fitness, as "
            "the classes of creator.create do."
        ) from error
