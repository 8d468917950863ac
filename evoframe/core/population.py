"""Many individuals as arrays, and their order: by feasibility, then by score or Pareto rank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import moocore
import numpy as np

from evoframe._support.annotations import Array
from evoframe.core.genome import Genome, first_occurrences, row_keys
from evoframe.core.goal import Goal

# Columns of the loop's own, which individuals don't show among theirs.
CONSTRAINTS = "_constraints"  # of shape (n, constraints)
ATTRIBUTES = "_attributes"  # what DEAP code has set on individuals whose genes are numbers
# Scores below this are those of infeasible individuals. A violation is scaled into that range,
# not added to anything, so that it keeps every digit and no objective can outweigh it.
INFEASIBLE = -1e200
_VIOLATION_SCALE = -1e250
_LARGEST = np.finfo(float).max
_MOST_MOOCORE_TAKES = 255  # objectives


@dataclass(frozen=True, eq=False, init=False)
class Population:
    """Individuals as read-only arrays with a row for each: what a kernel is given.

    Index it with an array, a mask or a slice to get some of the individuals.

    Attributes
    ----------
    genes : array of shape (n, genome.size)
        Numbers. For trees, sets and the like it is one column that holds the individuals.
    objectives : array of shape (n, m)
    score : array of shape (n,)
        The order of merit, the greater the better, also when the problem minimises. It is the
        folded objectives for a feasible individual. Infeasible ones come far below, in the order
        of their violation, and failed ones last, at −inf. NaN means not evaluated yet.
    columns : mapping of str to array of shape (n,)
        Whatever else is known of each individual, such as a trial's F. Offspring inherit it.

    Examples
    --------
    >>> costs = np.array([[3.0], [1.0]])
    >>> population = Population(np.eye(2), costs, -costs[:, 0])
    >>> population[population.best_first()].objectives.tolist()
    [[1.0], [3.0]]
    """

    genes: Array
    objectives: Array
    score: Array
    columns: Mapping[str, Array]

    def __init__(
        self, genes: Any, objectives: Any, score: Any, columns: Mapping[str, Any] | None = None
    ) -> None:
        # Generations share arrays, and an interrupted run falls back on the last of them.
        columns = columns or {}
        for array in (genes, objectives, score, *columns.values()):
            array.setflags(False)  # `write`, which takes three times as long by keyword
        self.__dict__.update(genes=genes, objectives=objectives, score=score, columns=columns)

    @classmethod
    def unevaluated(cls, genes: Array, n_objectives: int) -> "Population":
        """Wrap rows of genes that have no fitness yet."""
        unknown = np.empty((len(genes), n_objectives))
        unknown.fill(np.nan)
        return cls(genes, unknown, unknown[:, 0])

    @classmethod
    def concatenate(cls, parts: Sequence["Population"]) -> "Population":
        """Join populations. A column that some of them lack is NaN there."""
        return cls(
            np.concatenate([part.genes for part in parts]),
            np.concatenate([part.objectives for part in parts]),
            np.concatenate([part.score for part in parts]),
            {
                name: np.concatenate([part._column(name, like) for part in parts])
                for name, like in _widest_columns(parts).items()
            },
        )

    def __len__(self) -> int:
        return len(self.genes)

    def __getitem__(self, rows: Array | slice | list[int]) -> "Population":
        if isinstance(rows, slice):
            if rows.indices(size := len(self.genes)) == (0, size, 1):
                return self
            columns = {name: values[rows] for name, values in self.columns.items()}
            return Population(self.genes[rows], self.objectives[rows], self.score[rows], columns)
        if not isinstance(rows, np.ndarray) or rows.dtype.kind != "i":
            if isinstance(rows, int | np.integer):
                raise TypeError(
                    "A Population is indexed by arrays; one row's genes are .genes[row]."
                )
            rows = np.arange(len(self.genes))[rows]
        columns = {name: a[rows] for name, a in self.columns.items()} if self.columns else {}
        # On small tables, `take` is several times quicker than indexing.
        genes, objectives = self.genes.take(rows, 0), self.objectives.take(rows, 0)
        return Population(genes, objectives, self.score[rows], columns)

    @property
    def violation(self) -> Array:
        """The sum of the constraints' values above zero: 0 for a feasible individual."""
        if CONSTRAINTS not in self.columns:
            return np.zeros(len(self))
        return violation_of(self.columns[CONSTRAINTS])

    def column(self, name: str) -> Array:
        """Return a column, or NaN for each individual if there is none of that name."""
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def with_columns(self, **columns: Array) -> "Population":
        """Return the same individuals with columns added or replaced."""
        return Population(self.genes, self.objectives, self.score, {**self.columns, **columns})

    def replaced(self, rows: Array, others: "Population") -> "Population":
        """Return a copy in which `others` stand at `rows`."""
        return self._patched(patched(self.genes, rows, others.genes), rows, others)

    def best_first(self) -> Array:
        """Return the row numbers from the best score to the worst, ties in their own order."""
        return (-self.score).argsort(kind="stable")

    def _patched(self, genes: Array, rows: Array | slice, others: "Population") -> "Population":
        return Population(
            genes,
            patched(self.objectives, rows, others.objectives),
            patched(self.score, rows, others.score),
            {
                name: patched(self._column(name, like), rows, others._column(name, like))
                for name, like in _widest_columns((self, others)).items()
            },
        )

    def _column(self, name: str, like: Array) -> Array:
        """The column, or NaN where it is missing or, as after a failure, too narrow."""
        if name in self.columns and self.columns[name].shape[1:] == like.shape[1:]:
            return self.columns[name]
        return np.full((len(self), *like.shape[1:]), np.nan, np.result_type(like, float))

    def _with_genes(self, genes: Array, changed: Array) -> "Population":
        """The same individuals with other genes. The `changed` ones are to be evaluated."""
        objectives = np.where(changed[:, None], np.nan, self.objectives)
        return Population(genes, objectives, np.where(changed, np.nan, self.score), self.columns)

    def _forgotten(self, rows: Array | None = None) -> "Population":
        """The same individuals, with all or those in the mask `rows` to be evaluated."""
        return self._with_genes(self.genes, np.ones(len(self), bool) if rows is None else rows)


def _widest_columns(parts: Sequence[Population]) -> dict[str, Array]:
    widest: dict[str, Array] = {}
    for part in parts:
        for name, column in part.columns.items():
            if name not in widest or column.shape[1:] > widest[name].shape[1:]:
                widest[name] = column
    return widest


def violation_of(constraints: Array) -> Array:
    """Sum each row's values above zero. A NaN is an endless violation."""
    total = np.maximum(constraints, 0).sum(axis=1)
    return np.where(np.isnan(total), np.inf, total)


def patched(array: Array, rows: Array | slice, values: Array | float) -> Array:
    """Return a copy of `array` with `values` at `rows`."""
    copy = array.copy() if array.dtype.kind in "fO" else array.astype(float)
    copy[rows] = values
    return copy


def constrained_score(score: Array, constraints: Array) -> Array:
    """Put the infeasible below all the feasible, and the smaller violation above the greater."""
    violation = violation_of(constraints)
    usual = violation.clip(1e-40, 1e40)  # beyond, a root keeps the order within that range
    infeasible = usual * (np.minimum(violation, _LARGEST) / usual) ** (1 / 32) * _VIOLATION_SCALE
    ranked = np.where(violation > 0, infeasible, np.maximum(score, INFEASIBLE))
    return np.where(score > -np.inf, ranked, score)


def usable(population: Population) -> Array:
    """Mark the individuals that are feasible, and whose evaluation didn't fail."""
    if CONSTRAINTS in population.columns:
        return population.score >= INFEASIBLE
    return population.score > -np.inf


def best_row(population: Population) -> int:
    """Find the best individual. A NaN has the score of an infinite cost, and must yield to one."""
    row = population.score.argmax()
    if population.score[row] > -np.inf:
        return int(row)
    return int(np.isnan(population.objectives).any(axis=1).argmin())


def pareto_ranks(population: Population, goal: Goal) -> Array:
    """Number the fronts from 0. The infeasible follow by violation, and the failed come last."""
    sound = usable(population)
    ranks = np.full(len(population), len(population))
    ranks[sound] = fronts = _front_numbers(population.objectives[sound] * -goal.signs)
    if CONSTRAINTS in population.columns:
        infeasible = ~sound & (population.score > -np.inf)
        later = _front_numbers(-population.score[infeasible, None])
        ranks[infeasible] = later + fronts.max(initial=-1) + 1
    return ranks


def _front_numbers(costs: Array) -> Array:
    if costs.shape[1] == 1 or not len(costs):
        return np.unique(costs[:, 0], return_inverse=True)[1]
    if costs.shape[1] <= _MOST_MOOCORE_TAKES:
        numbers = moocore.pareto_rank(costs.clip(-_LARGEST, _LARGEST))
        return numbers - numbers.min()  # moocore has counted from both 0 and 1
    numbers = np.zeros(len(costs), dtype=int)
    for row in np.lexsort(costs.T):  # in this order, all that dominate a row come before it
        dominating = (costs <= costs[row]).all(axis=1) & (costs < costs[row]).any(axis=1)
        numbers[row] = numbers[dominating].max(initial=-1) + 1
    return numbers


def crowding_distances(population: Population, ranks: Array) -> Array:
    """Sum the gaps between each individual's neighbours in its front, as shares of its extent."""
    distances = np.zeros(len(ranks))
    fronts = np.sort(ranks)
    opens = np.concatenate(([True], fronts[1:] != fronts[:-1]))
    closes = np.concatenate((opens[1:], [True]))
    inner = np.flatnonzero(~(opens | closes))
    front_of_inner = np.cumsum(opens)[inner] - 1
    for objective in population.objectives.T:
        order = np.lexsort((objective, ranks))
        values = objective[order]
        gaps = np.full(len(ranks), np.inf)
        with np.errstate(invalid="ignore", over="ignore"):
            extent = (values[closes] - values[opens])[front_of_inner]
            gaps[inner] = (values[inner + 1] - values[inner - 1]) / extent
        distances[order] += np.where(np.isnan(gaps), 0, gaps)
    return distances


def front(population: Population, goal: Goal, genome: Genome) -> Population:
    """Return the distinct individuals that no other dominates, by their first objective."""
    leaders = population[pareto_ranks(population, goal) == 0]
    leaders = leaders[genome._distinct(leaders.genes)]
    return leaders[np.argsort(leaders.objectives[:, 0], kind="stable")]


def distinct_rows(rows: Array) -> Array:
    """Return the number of the first of each set of equal rows of numbers, in order."""
    return first_occurrences(row_keys(rows))
