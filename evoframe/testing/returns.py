"""What the operator in each slot must return."""

from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.genome.numeric import Genome
from evoframe.core.population import Population
from evoframe.core.slots import STEPS
from evoframe.testing.contract import require


def judge(slot: str, value: Any, inputs: tuple[Any, ...], size: int, genome: Genome) -> None:
    """Complain unless `value` is what the slot must give."""
    shape = (size, genome.size)
    if slot == "select":
        _require_rows(np.asarray(value), size, inputs[1])
    elif slot == "accept":
        require(
            np.shape(value) == (size,) and np.asarray(value).dtype == bool,
            f"must give one True or False for each parent and trial; got {_sketch(value)}.",
        )
    elif slot in ("start", *STEPS):
        _require_population(value, inputs, genome, evaluated=slot == "survive")
    elif slot == "mate":
        require(
            isinstance(value, tuple | list | np.ndarray) and len(value) == 2,
            f"must return two arrays of genes, one for each child; got {_sketch(value)}.",
        )
        for child in value:
            _require_genes(child, shape)
            _require_permutations(child, genome)
    else:
        _require_genes(value, shape)
        if slot in ("individual", "mutate"):
            _require_permutations(value, genome)
        if slot == "individual":
            _require_within_bounds(value, genome, "Draw between genome.low and genome.high.")


def _sketch(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a {type(value).__name__}"


def _require_rows(rows: Array, size: int, k: int) -> None:
    require(
        rows.shape == (k,) and rows.dtype.kind in "iu",
        f"was asked for k={k} and gave {_sketch(rows)}. Choose exactly k; a kernel returns their "
        "row numbers as integers.",
    )
    require(
        ((rows >= 0) & (rows < size)).all(),
        "chooses rows that don't exist. Return numbers from 0 to len(population) − 1.",
    )


def _require_genes(genes: Any, shape: tuple[int, int]) -> None:
    require(
        isinstance(genes, np.ndarray) and genes.shape == shape and genes.dtype.kind in "biuf",
        f"returns {_sketch(genes)}. Return a numeric array of shape {shape}: a row of genes for "
        "each individual.",
    )
    require(
        np.isfinite(genes).all(),
        "returns genes that are NaN or infinite. Look for a division by zero, or a root or "
        "logarithm of a negative number.",
    )


def _require_permutations(genes: Array, genome: Genome) -> None:
    require(
        all((np.diff(np.sort(genes[:, block])) == 1).all() for block in genome.permutations),
        "loses or repeats values of a permutation. Only reorder them.",
    )


def outside(genes: Array, genome: Genome) -> Array:
    return (genes < genome.low) | (genes > genome.high)


def _require_within_bounds(genes: Array, genome: Genome, fix: str) -> None:
    require(not outside(genes, genome).any(), f"returns genes that are out of bounds. {fix}")


def _require_population(
    value: Any, inputs: tuple[Population, ...], genome: Genome, *, evaluated: bool
) -> None:
    fix = "Make new individuals with context.offspring(parents, genes)."
    require(
        isinstance(value, Population) and len(value),
        f"must return a Population with at least one individual; got {_sketch(value)}. {fix}",
    )
    _require_genes(value.genes, (len(value.score), genome.size))
    _require_within_bounds(value.genes, genome, fix)
    scored = value[~np.isnan(value.score)]
    require(
        _records(scored) <= _records(Population.concatenate(inputs)),
        f"gives an individual a fitness that was measured for other genes. {fix}",
    )
    require(
        not evaluated or len(scored) == len(value),
        "returns individuals without a fitness. Choose among the population and the offspring.",
    )


def _records(population: Population) -> set[bytes]:
    rows = np.column_stack([population.genes, population.objectives]) + 0.0  # no −0.0
    return {row.tobytes() for row in rows}
