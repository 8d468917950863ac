"""Many individuals as arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evoframe._support.arrays import Array


@dataclass(frozen=True, eq=False)
class Population:
    """Individuals as read-only arrays, one row each. Index it with an array, a mask or a slice.

    Attributes
    ----------
    genes : array of shape (n, genome.size)
    objectives : array of shape (n, m)
    score : array of shape (n,)
        The objectives folded so that greater is better. NaN means not evaluated yet.
    columns : mapping of str to array of shape (n,)
        Whatever else is known of each individual, such as a trial's F. Offspring inherit it.
    """

    genes: Array
    objectives: Array
    score: Array
    columns: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Generations share arrays, and an interrupted run falls back on the last of them.
        for array in self._arrays():
            array.setflags(write=False)

    @classmethod
    def unevaluated(cls, genes: Array, n_objectives: int) -> Population:
        """Wrap rows of genes that have no fitness yet."""
        return cls(genes, np.full((len(genes), n_objectives), np.nan), np.full(len(genes), np.nan))

    @classmethod
    def concatenate(cls, parts: Sequence[Population]) -> Population:
        """Join populations. A column that some of them lack is NaN there."""
        names = dict.fromkeys(name for part in parts for name in part.columns)
        return cls(
            np.concatenate([part.genes for part in parts]),
            np.concatenate([part.objectives for part in parts]),
            np.concatenate([part.score for part in parts]),
            {name: np.concatenate([part.column(name) for part in parts]) for name in names},
        )

    def _arrays(self) -> tuple[Array, ...]:
        return self.genes, self.objectives, self.score, *self.columns.values()

    def __len__(self) -> int:
        return len(self.genes)

    def __getitem__(self, rows: Array | slice | list[int]) -> Population:
        if isinstance(rows, int | np.integer):
            raise TypeError("A Population is indexed by arrays; one row's genes are .genes[row].")
        if not isinstance(rows, np.ndarray) or rows.dtype.kind != "i":
            rows = np.arange(len(self.genes))[rows]
        columns = {name: values[rows] for name, values in self.columns.items()}
        # On small tables, `take` is several times quicker than indexing.
        genes, objectives = self.genes.take(rows, 0), self.objectives.take(rows, 0)
        return Population(genes, objectives, self.score[rows], columns)

    def column(self, name: str) -> Array:
        """Return a column, or NaN for each individual if there is none of that name."""
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def with_columns(self, **columns: Array) -> Population:
        """Return the same individuals with columns added or replaced."""
        return Population(self.genes, self.objectives, self.score, {**self.columns, **columns})

    def replaced(self, rows: Array, others: Population) -> Population:
        """Return a copy in which `others` stand at `rows`."""
        names = {**self.columns, **others.columns}
        return Population(
            patched(self.genes, rows, others.genes),
            patched(self.objectives, rows, others.objectives),
            patched(self.score, rows, others.score),
            {name: patched(self.column(name), rows, others.column(name)) for name in names},
        )

    def _where(self, mask: Array, rivals: Population) -> Population:
        """Take the rows of `rivals` where `mask` is true, and these elsewhere."""
        rows, names = mask.nonzero()[0], {**self.columns, **rivals.columns}
        return Population(
            patched(self.genes, rows, rivals.genes.take(rows, 0)),
            patched(self.objectives, rows, rivals.objectives.take(rows, 0)),
            np.where(mask, rivals.score, self.score),
            {name: np.where(mask, rivals.column(name), self.column(name)) for name in names},
        )

    def _pending_genes(self) -> Array:
        """The genes that have no fitness yet."""
        rows = np.isnan(self.score).nonzero()[0]
        in_one_run = len(rows) and rows[0] + len(rows) == len(self.score)
        return self.genes[rows[0] :] if in_one_run else self.genes.take(rows, 0)

    def best_first(self) -> Array:
        """Return the row numbers from the best score to the worst, ties in their own order."""
        return np.argsort(-self.score, kind="stable")


def patched(array: Array, rows: Array, values: Array | float) -> Array:
    """Return a copy of `array` with `values` at `rows`."""
    copy = array.copy() if array.dtype.kind == "f" else array.astype(float)
    copy[rows] = values
    return copy
