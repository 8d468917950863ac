"""The record of a run's evaluations: its budget, its cache, its history and a surrogate's data."""

import math
import time
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from struct import pack
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evoframe._support.annotations import Array
from evoframe.core.goal import Goal
from evoframe.core.population import CONSTRAINTS, Population, constrained_score, patched

if TYPE_CHECKING:
    import pandas as pd


class Outcome(NamedTuple):
    """Evaluations with successive numbers that finished together."""

    number: int  # of the first; rows that were known before the run have negative numbers
    population: Population
    seconds: Sequence[float]  # for each row, or one for a vectorised call
    errors: Mapping[int, str] = {}  # by number


@dataclass(eq=False)
class Batch:
    """Individuals that were asked for together, and the results that have come so far."""

    individuals: Population
    rows: Array  # those to evaluate
    number: int  # of the evaluation of the first of these
    n_offspring: int | None  # the rest are parents; with None, `survive` is passed over
    told: dict[int, Population] = field(default_factory=dict)  # by number
    n_told: int = 0

    def asked(self, numbers: range) -> Population:
        """Return the individuals whose evaluations have these numbers."""
        if len(numbers) == len(self.individuals.score):
            return self.individuals
        rows = self.rows[numbers.start - self.number : numbers.stop - self.number]
        adjacent = len(rows) and rows[-1] - rows[0] < len(rows)  # and so need no copy
        return self.individuals[slice(rows[0], rows[-1] + 1) if adjacent else rows]

    def missing(self) -> list[range]:
        """Return the runs of numbers that have no result yet."""
        runs, start = [], self.number
        if not self.told:
            return [range(start, start + len(self.rows))] if len(self.rows) else []
        for number in sorted(self.told):
            runs.append(range(start, number))
            start = number + len(self.told[number])
        return [*filter(None, [*runs, range(start, self.number + len(self.rows))])]

    def results(self) -> tuple[Population, Sequence[int]]:
        """Return the individuals that were told, in order, and their numbers."""
        if len(self.told) == 1:
            ((number, only),) = self.told.items()
            return only, range(number, number + len(only))
        parts = sorted(self.told.items())
        numbers = [number + row for number, part in parts for row in range(len(part))]
        return Population.concatenate([part for _, part in parts]), numbers


class Evaluations:
    """A run's evaluations: `result.evaluations` to users, `context.evaluations` to strategies.

    Attributes
    ----------
    keeps_genes : bool
        Whether the genes are kept beside the values. A strategy that reads them sets it in `start`.
    best : Population or None
        The best individual of the batches that have finished.

    Examples
    --------
    >>> from evoframe import minimize
    >>> table = minimize(sum, [(0, 1)] * 2, max_evaluations=20, seed=0).evaluations.to_frame()
    >>> len(table), table.columns.tolist()
    (20, ['id', 'x0', 'x1', 'value', 'state', 'error', 'seconds'])
    """

    def __init__(
        self, genome: Any, goal: Goal, *, keeps_genes: bool, caches: bool, scales: bool
    ) -> None:
        self.keeps_genes = keeps_genes
        self.best: Any = None
        self._genome, self._goal, self._caches = genome, goal, caches
        self._scales: Array | None = np.zeros(0) if scales else None  # 0 until one is seen
        self._n_known = self._n_asked = self._n_rows = self._n_outcomes = self._n_constraints = 0
        self._open: list[Batch] = []
        # Columns in the order in which results came. Bytes, since an object a row is too dear.
        # A row of "outcomes" is an outcome's first number, its count, its end and its seconds.
        names = ("genes", "objectives", "constraints", "seconds", "outcomes")
        self._columns = {name: bytearray() for name in names}
        self._objects: list[Any] = []  # the genes of trees and the like
        self._errors: dict[int, str] = {}
        self._index: dict[bytes, int] = {}  # the row of each digest of genes
        self._started = time.perf_counter()

    def __len__(self) -> int:
        return self._n_rows

    def __repr__(self) -> str:
        return f"<{len(self):,} evaluations; see to_frame()>"

    def finished(self) -> Population:
        """Return all finished rows in the order of their ids. A failed one has NaN objectives."""
        return self._population(self._order(), self.keeps_genes)

    def pending(self) -> Array:
        """Return the genes that are asked for and not yet told."""
        parts = [batch.asked(run).genes for batch in self._open for run in batch.missing()]
        return np.concatenate([np.empty((0, self._genome.size)), *parts])

    def known(self, genes: Array) -> Array:
        """Mark the rows of numeric `genes` that are finished or pending."""
        seen = {*digests(self.pending()), *(() if self._caches else digests(self.finished().genes))}
        return np.array([key in seen or key in self._index for key in digests(genes)], dtype=bool)

    @property
    def times(self) -> Array:
        """The seconds from the start of the run to the end of each row of `finished`."""
        counts, ends, _ = self._table("outcomes", self._n_outcomes, 4)[:, 1:].T
        # The rows of one outcome ran one after another.
        spent = np.nan_to_num(self._seconds()).cumsum()
        later = np.repeat(spent[counts.cumsum().astype(int) - 1], counts.astype(int)) - spent
        return (np.repeat(ends, counts.astype(int)) - later)[self._order()]

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row for each evaluation, and for each known row of a warm start.

        Its columns are ``id``, the variables (if the genes are kept), ``value``, ``constraint``,
        ``state`` ("done" or "failed"), ``error`` and ``seconds``. Several objectives are
        ``value0``, ``value1`` and so on, and several constraints likewise. Where a variable has
        one of these names, ours ends in an underscore.
        """
        import pandas as pd

        order = self._order()
        rows, ids = self._population(order, self.keeps_genes), self._ids()[order]
        variables = {"individual": rows.genes[:, 0]} if self._objects else {}
        if self.keeps_genes and not self._objects:
            variables = self._genome.to_columns(rows.genes)
        failed = np.isnan(rows.objectives).any(axis=1)
        ours: dict[str, Any] = {"id": ids}
        constraints = rows.columns.get(CONSTRAINTS, np.empty((0, 0)))
        for stem, table in (("value", rows.objectives), ("constraint", constraints)):
            ours |= zip(column_names(stem, table.shape[1]), table.T, strict=True)
        ours["state"] = np.where(failed, "failed", "done")
        ours["error"] = [self._errors.get(number, "") for number in (ids - self._n_known).tolist()]
        ours["seconds"] = self._seconds()[order]
        first, *rest = ((unused(name, variables), column) for name, column in ours.items())
        return pd.DataFrame(dict([first, *variables.items(), *rest]))

    @property
    def _elapsed(self) -> float:
        return time.perf_counter() - self._started

    def _ask(self, individuals: Population, rows: Array, n_offspring: int | None) -> Batch:
        batch = Batch(individuals, rows, self._n_asked, n_offspring)
        self._n_asked += len(rows)
        self._open.append(batch)
        return batch

    def _tell(self, batch: Batch, outcome: Outcome, end: float | None = None) -> None:
        self._add(outcome, end=end)
        batch.told[outcome.number] = outcome.population
        batch.n_told += len(outcome.population.score)

    def _add(self, outcome: Outcome, keys: Sequence[bytes] = (), end: float | None = None) -> None:
        """Append finished rows. `keys` and `end` come with those from a checkpoint."""
        number, population, seconds, errors = outcome
        row, count, genes = self._n_rows, len(population.score), population.genes
        if self._n_constraints or CONSTRAINTS in population.columns:
            self._put("constraints", row, self._constraints(population))
        self._put("objectives", row, population.objectives)
        if genes.dtype == object:
            self._objects[row:] = genes[:, 0] if self.keeps_genes else ()
        elif (self.keeps_genes or number < 0) and genes.size:
            self._put("genes", row, genes)
        if len(seconds) > 1 or self._columns["seconds"]:
            self._put("seconds", row, np.full((count, 1), np.array(seconds)[:, None], float))
        if genes.dtype != object and (self._caches or number < 0):
            self._index.update(zip(keys or digests(genes), range(row, row + count), strict=True))
        end = self._elapsed if end is None else end
        summary = pack("4d", number, count, end, sum(seconds))
        self._columns["outcomes"][self._n_outcomes * 32 :] = summary
        if errors or number < 0:
            self._errors.update(errors)
            self._n_known = max(self._n_known, -number)
        # Last, so that an interrupt leaves no half of a row.
        self._n_rows, self._n_outcomes = row + count, self._n_outcomes + 1

    def _recall(self, population: Population) -> tuple[Population, Array]:
        """Fill in the values that are known, and list the rows that need an evaluation."""
        rows = np.isnan(population.score).nonzero()[0]
        if not ((self._index or self._caches) and len(rows)):
            return population, rows
        keys = dict(zip(rows.tolist(), digests(population.genes[rows]), strict=True))
        if known := {row: self._index[key] for row, key in keys.items() if key in self._index}:
            places, found = np.array([*known]), self._population(np.array([*known.values()]), False)
            found = found.with_columns(**{**population[places].columns, **found.columns})
            population = population._patched(population.genes, places, found)
        if not self._caches:
            return population, np.isnan(population.score).nonzero()[0]
        # Of equal rows only one is evaluated, and one that is pending elsewhere ranks last.
        pending = set(digests(self.pending())) if self._open else ()
        firsts = {key: row for row, key in reversed(keys.items()) if row not in known}
        if waiting := [row for row, key in keys.items() if key in pending]:
            score = patched(population.score, np.array(waiting), -np.inf)
            population = replace(population, score=score)
        new = sorted(row for key, row in firsts.items() if key not in pending)
        return population, np.array(new, dtype=np.intp)

    def _scored(self, population: Population, *, settle: bool = True) -> Population:
        """Rank by the constraints too. The first values that each one shows `settle` its scale."""
        if not self._n_constraints:
            return population
        constraints = scaled = self._constraints(population)
        if (scales := self._scales) is not None:
            if len(scales) != self._n_constraints or not scales.all():
                sizes = np.abs(constraints).max(axis=0, where=np.isfinite(constraints), initial=0)
                scales = np.where(scales > 0, scales, sizes) if len(scales) == len(sizes) else sizes
                self._scales = scales if settle else self._scales
            with np.errstate(over="ignore"):
                # Under a greater scale, a small violation would underflow to none.
                scaled = constraints / np.where(scales > 0, scales.clip(max=1e150), 1)
        score = constrained_score(self._goal.score(population.objectives), scaled)
        columns = {**population.columns, CONSTRAINTS: constraints}
        return Population(population.genes, population.objectives, score, columns)

    def _constraints(self, population: Population) -> Array:
        """The constraints' values, for all of which a failure may have given a lone NaN or none."""
        count, width = len(population), self._n_constraints
        given = population.columns.get(CONSTRAINTS, np.empty((count, 0)))
        if given.shape[1] == width:
            return given
        failed = np.isnan(population.objectives).all() or (given.size and np.isnan(given).all())
        if given.shape[1] < width and failed:
            return np.full((count, width), np.nan)
        before = self._table("constraints", len(self), width) if width else self._values()
        if not np.isnan(before).all():
            raise ValueError(
                f"Earlier individuals had {width} constraint(s), and these have {given.shape[1]}. "
                "Give the same constraints for every individual."
            )
        self._n_constraints, self._columns["constraints"] = given.shape[1], bytearray()
        return given

    def _frozen(self) -> "Evaluations":
        """Return the rows so far, without copying them: later ones are only appended."""
        frozen = copy(self)
        frozen._columns, frozen._open, frozen._index = dict(self._columns), [], {}
        frozen._caches = False
        return frozen

    def _put(self, name: str, row: int, values: Array) -> None:
        column, start = self._columns[name], row * values.shape[1] * 8
        if len(column) < start:  # a column that began late
            column += pack("d", math.nan) * ((start - len(column)) // 8)
        column[start:] = values.astype(float, copy=False).tobytes()

    def _table(self, name: str, count: int, width: int) -> Array:
        """A view of a column, which must not be kept: while it lives, the column cannot grow."""
        if len(self._columns[name]) < count * width * 8:
            self._put(name, count, np.empty((0, width)))
        return np.frombuffer(self._columns[name], count=count * width).reshape(count, width)

    def _values(self) -> Array:
        return self._table("objectives", len(self), len(self._goal.weights))

    def _population(self, rows: Array, with_genes: bool) -> Population:
        objectives, genes = self._values()[rows], np.empty((len(rows), 0))
        if with_genes and self._objects:
            genes = self._genome.to_array(self._objects)[rows]
        elif with_genes:
            genes = self._table("genes", len(self), self._genome.size)[rows]
        columns = {}
        if width := self._n_constraints:
            columns[CONSTRAINTS] = self._table("constraints", len(self), width)[rows]
        population = Population(genes, objectives, self._goal.score(objectives), columns)
        return self._scored(population, settle=False)

    def _ids(self) -> Array:
        firsts, counts = self._table("outcomes", self._n_outcomes, 4)[:, :2].astype(int).T
        offsets = firsts + self._n_known - (counts.cumsum() - counts)  # from a row to its id
        return np.repeat(offsets, counts) + np.arange(len(self))

    def _seconds(self) -> Array:
        _, counts, _, totals = self._table("outcomes", self._n_outcomes, 4).T
        shares = np.repeat(totals / counts, counts.astype(int))
        own = self._table("seconds", len(self), 1)[:, 0] if self._columns["seconds"] else shares
        return np.where(np.isnan(own), shares, own)

    def _order(self) -> Array:
        order = self._ids().argsort(kind="stable")
        if self.keeps_genes and not self._objects:  # an older checkpoint kept no genes
            order = order[~np.isnan(self._table("genes", len(self), self._genome.size)[order, 0])]
        return order


def column_names(stem: str, count: int) -> list[str]:
    """Name the columns of the objectives, or of the constraints."""
    return [stem] if count == 1 else [f"{stem}{i}" for i in range(count)]


def unused(name: str, variables: Any) -> str:
    """Return the name of a column of ours, in a table in which the variables keep theirs."""
    return unused(f"{name}_", variables) if name in variables else name


def digests(genes: Array) -> list[bytes]:
    """Return a short key for each row of numeric genes."""
    return [blake2b(row.tobytes(), digest_size=16).digest() for row in np.asarray(genes, float)]
