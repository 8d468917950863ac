"""The first population of a run."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import tools

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.messages import warn
from evoframe._support.randomness import globals_seeded_from
from evoframe.core.context import Context
from evoframe.core.deap.representation import Species
from evoframe.core.operator import Operator, Registration
from evoframe.core.population import Population
from evoframe.core.slots import Initialization
from evoframe.core.validation import check_part, require_slots

# A generation holds parents, offspring and working copies at once.
_BYTES_PER_GENE = 8 * 8
_BYTES_PER_INDIVIDUAL = 400
_SAMPLED_FIRST_ABOVE = 10_000


def repeat_individual(toolbox: Any, n: int) -> list[Any]:
    """Make `n` individuals with whatever the toolbox has as `individual` by now."""
    return [toolbox.individual() for _ in range(n)]


def found(
    toolbox: Any, size: int, rng: np.random.Generator, initial: Sequence[Any] | Array | None
) -> tuple[Context, Population]:
    """Make the unevaluated first population, and learn from it what individuals are like."""
    slot = "population"
    if not hasattr(toolbox, slot) or Registration.of(toolbox.population)[0] is repeat_individual:
        slot = "individual"
    if not hasattr(toolbox, slot):
        require_slots(toolbox, ["population", "individual"])
    problem = getattr(toolbox, "problem", None)
    function, _, options = Registration.of(getattr(toolbox, slot))
    if problem is None:
        context, genes = _from_classic(toolbox, slot, size, rng)
    else:
        _check_room(size, problem.genome.size)
        context = Context(Species(problem.genome, problem.goal), rng, 0.0, {}, problem, toolbox)
        if isinstance(function, Initialization):
            check_part("individual", getattr(toolbox, slot), context, size)
            genes = function.kernel(size, context._adapted(options), **function.settings(options))
            if initial is None:  # a user's own individuals keep every digit
                genes = np.asarray(genes, dtype=problem._gene_type)
        else:
            with context._bridging():
                genes = context.genome.to_array(_make(toolbox, slot, size))
    if np.shape(genes) != (size, context.genome.size):
        raise ValueError(f"`{slot}` must give {size} rows of {context.genome.size} genes.")
    genes = context.genome.repair(genes)
    if not np.isfinite(genes).all():
        raise ValueError(f"`{slot}` gave genes that are NaN or infinite. Draw finite numbers.")
    if initial is not None:
        seeds = _read_initial(initial, context, size)
        genes[: len(seeds)] = seeds
    return context, Population.unevaluated(genes, len(context.goal.weights))


def _from_classic(
    toolbox: Any, slot: str, size: int, rng: np.random.Generator
) -> tuple[Context, Array]:
    with globals_seeded_from(rng):
        if size > _SAMPLED_FIRST_ABOVE:
            _check_room(size, Species.of(_make(toolbox, slot, 1)).genome.size)
        individuals = _make(toolbox, slot, size)
    species = Species.of(individuals)
    species.check_rebuildable(individuals)
    context = Context(species, rng, toolbox=toolbox)
    # Bounds given to one of our operators hold for the whole run.
    for part in map(Registration.of, vars(toolbox).values()):
        if "bounds" in part.options and isinstance(part.innermost, Operator):
            context = context._adapted({"bounds": part.options["bounds"]})
    return context, species.genome.to_array(individuals)


def _make(toolbox: Any, slot: str, size: int) -> list[Any]:
    if slot == "individual":
        return repeat_individual(toolbox, size)
    function, args, options = Registration.of(toolbox.population)
    if function is tools.initRepeat and len(args) > 2:
        raise TypeError("Register `population` without its size, and give that as population_size.")
    by_name = "n" in options or "n" in inspect.signature(function).parameters
    made = list(toolbox.population(n=size) if by_name else toolbox.population(size))
    if len(made) != size:
        raise ValueError(f"`population` was asked for {size} and made {len(made)} individuals.")
    return made


def _check_room(size: int, n_genes: int) -> None:
    require_memory(
        int(size) * (n_genes * _BYTES_PER_GENE + _BYTES_PER_INDIVIDUAL),
        f"A population of {size:,} with {n_genes:,} genes each",
        "Lower population_size.",
    )


def _read_initial(initial: Sequence[Any] | Array, context: Context, size: int) -> Array:
    genome = context.genome
    if len(initial) > size:
        raise ValueError(
            f"initial has {len(initial)} individuals, more than population_size={size}. "
            "Give fewer, or raise population_size."
        )
    try:
        genes = genome.to_array(initial)
    except ValueError:
        genes = np.full(1, np.nan)
    if not np.isfinite(genes).all():
        raise ValueError(f"initial must be a list of individuals, each of {genome.size} numbers.")
    repaired = genome.repair(genes)
    if not np.array_equal(repaired, genes):
        warn("Some genes in `initial` were moved to the nearest value that the genome allows.")
    return repaired
