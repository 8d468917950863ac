"""The memetic surface's genome: a row of slots, each of which may hold a term."""

from math import log

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.genome.numeric import Block, Genome
from evoframe.operators.crossover import PRESENT
from evoframe.problems.surface.search import TermKey, Terms
from evoframe.problems.training import TrainingSet

_TERMS_PER_EQUATION = 40
_SPARE_TERMS = 10  # beyond a linear model's
_MOST_TERMS = 150  # by default, constants aside


def count_slots(max_terms: int | None, data: TrainingSet, n_inputs: int, n_fixed: int) -> int:
    """The most terms that a model may have, of which `n_fixed` are constants or forced."""
    n_equations = data.n_equations
    if max_terms is None:
        max_terms = max(_TERMS_PER_EQUATION * n_equations, n_inputs + _SPARE_TERMS)
        max_terms = min(max_terms, _MOST_TERMS + 2 * n_equations)
        max_terms += n_fixed - n_equations
    elif max_terms < n_equations:
        raise ValueError(
            f"max_terms={max_terms} is less than the {n_equations} constants, one for each class. "
            "It counts the terms of all equations together: raise it."
        )
    elif max_terms < n_fixed:
        raise ValueError(
            f"max_terms={max_terms} is less than the {n_fixed} terms that force and full_degree "
            "keep, constants included. Raise it, or keep fewer."
        )
    # Among many inputs, a few chance ones can fit a few rows exactly.
    rows_per_term = max(2.0, log(max(n_inputs, 1)))
    return min(max_terms, max(n_equations + max(int(len(data.y) / rows_per_term), 1), n_fixed))


def slot_genome(n_slots: int, n_equations: int, degree: int, n_factors: int) -> Genome:
    """The first slots are pinned to the equations' constants. A factor of −1 stands for none."""
    slots = np.arange(n_slots)
    pinned = slots < n_equations
    return Genome(
        Block("selectors", n_slots, pinned, 1),
        Block("coefficients", n_slots),
        Block(
            "equations", n_slots, slots * pinned, np.minimum(slots, n_equations - 1), integer=True
        ),
        *(
            Block(f"factor_{i + 1}", n_slots, -1, np.where(pinned, -1, n_factors - 1), integer=True)
            for i in range(degree)
        ),
        interleaved=True,
    )


def read_slots(genome: Genome, genes: Array) -> dict[TermKey, float]:
    slots = np.asarray(genes).reshape(len(genome.blocks), -1)
    present = slots[:, slots[0] >= PRESENT]
    terms: dict[TermKey, float] = {}
    shapes = present[2:].T.astype(int).tolist()
    for coefficient, (equation, *factors) in zip(present[1].tolist(), shapes, strict=True):
        term = (equation, tuple(sorted(factor for factor in factors if factor >= 0)))
        terms[term] = terms.get(term, 0.0) + coefficient
    return terms


def write_slots(genome: Genome, terms: Terms) -> Array:
    slots = genome.low.reshape(len(genome.blocks), -1).copy()
    slots[1] = 0
    for slot, ((equation, monomial), coefficient) in zip(slots.T, terms.items(), strict=False):
        slot[: 3 + len(monomial)] = (1, coefficient, equation, *monomial)
    return slots.ravel()
