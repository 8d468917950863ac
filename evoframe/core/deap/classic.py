"""How the individuals of a toolbox without a problem are kept: as they are, or as numbers."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from evoframe._support.messages import warn
from evoframe.core.deap.individual import Individual, goal_of
from evoframe.core.deap.representation import (
    ArrayRepresentation,
    ObjectRepresentation,
    Representation,
    are_numbers,
)
from evoframe.core.genome import OBJECT, Genome, ObjectGenome
from evoframe.core.operator import Registration
from evoframe.core.slots import STEPS, operator_in, slots_read

_MAKE_GENES = ("mate", "mutate", "donor", "recombine")


def represent(toolbox: Any, individuals: Sequence[Any]) -> tuple[Representation, Any]:
    """Choose a representation, and give with it the one as numbers, if there can be one.

    Individuals are kept as they are, unless a genome is declared or the toolbox works on arrays.
    """
    first = individuals[0]
    if not hasattr(first, "fitness"):
        raise TypeError(
            "The toolbox's individuals have no `fitness`. Make their class with "
            'creator.create("Individual", list, fitness=...), or start from a Problem.'
        )
    ours = isinstance(first, Individual)
    goal = first.fitness.goal if ours else goal_of(first.fitness)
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
        if operator_in(toolbox, slot) and "bounds" in Registration.of(part).options
    ]
    if isinstance(declared, Genome):
        dtype = numeric.dtype if declared.integer.all() or _is_float(numeric.dtype) else None
        booleans = tuple(gene for gene in numeric.booleans if declared.integer[gene:][:1].all())
        numeric = replace(numeric, genome=declared, booleans=booleans, dtype=dtype)
    elif not ours:
        if not (bounds or _needs_arrays(toolbox) or _kernels(toolbox)):
            return opaque, numeric
        numeric = _inferred(toolbox, individuals, numeric)
        if not (bounds or _needs_arrays(toolbox)):
            return opaque, numeric
    for pair in bounds:  # given to one of our operators, they hold for the whole run
        numeric = replace(numeric, genome=numeric.genome._narrowed(pair))
    _check_rebuildable(numeric, individuals)
    return numeric, numeric


def _is_float(dtype: np.dtype | None) -> bool:
    return dtype is not None and dtype.kind == "f"


def _slots(toolbox: Any) -> list[str]:
    slots, complete = slots_read(toolbox)
    return slots if complete else [*slots, *(s for s in _MAKE_GENES if hasattr(toolbox, s))]


def _kernels(toolbox: Any) -> list[Any]:
    """The array operators that make new genes."""
    operators = [operator_in(toolbox, slot) for slot in _slots(toolbox)]
    return [one for one in operators if one and one.slot in _MAKE_GENES]


def _steps_take_objects(toolbox: Any) -> bool:
    inner = [slot for slot in _slots(toolbox) if slot.endswith(STEPS)]
    steps = [operator_in(toolbox, slot) for slot in (*STEPS, *inner)]
    return all(step and OBJECT in (step.genomes or ()) for step in steps)


def _needs_arrays(toolbox: Any) -> bool:
    """Whether a step does, or kernels make all new genes, so that objects would only cost time."""
    makers = [operator_in(toolbox, slot) for slot in _slots(toolbox) if slot in _MAKE_GENES]
    numeric = [one and OBJECT not in (one.genomes or ()) for one in makers]
    return not _steps_take_objects(toolbox) or (bool(makers) and all(numeric))


def _inferred(
    toolbox: Any, individuals: Sequence[Any], numeric: ArrayRepresentation
) -> ArrayRepresentation:
    """Recognise permutations, and say so where whole numbers are kept whole by rounding."""
    genome = numeric.genome
    genes = genome.to_array(individuals)
    values = np.sort(genes)
    rounds = not _steps_take_objects(toolbox) or any(one.arithmetic for one in _kernels(toolbox))
    reordered = (values == values[0]).all() and (genes != genes[0]).any()
    if genome.size > 2 and reordered and np.diff(values[0]).all():
        if genome.integer.all() and (np.diff(values[0]) == 1).all():
            as_permutation = ArrayRepresentation.of(individuals, permutation=True)
            return replace(as_permutation, goal=numeric.goal)
        if any(one.genomes for one in _kernels(toolbox)):
            raise ValueError(
                "The individuals are a permutation of the same values, which the toolbox's array "
                "operators would break. Number the values from 0, and use operators that reorder."
            )
    if rounds and genome.integer.sum() > len(numeric.booleans):
        warn(
            "Genes that start as whole numbers are kept whole by array operators. Say which you "
            "mean with toolbox.genome = Genome.box(bounds, integer=True or False)."
        )
    return numeric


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
