"""The passage between a population's arrays and DEAP's individuals."""

import array
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
from deap import base, gp

from evoframe._support.annotations import Array
from evoframe.core.deap.individual import Fitness, Individual
from evoframe.core.genome import ATOMS, Block, Genome, ObjectGenome, as_objects, attributes_of
from evoframe.core.goal import Goal
from evoframe.core.population import ATTRIBUTES, CONSTRAINTS, INFEASIBLE, Population, usable

Columns = dict[str, Array]

_NUMBERS = (float, int, bool)


@dataclass(frozen=True)
class Representation(ABC):
    """A genome, a goal and the class in which DEAP code gets its individuals."""

    genome: Any
    goal: Goal
    individual_class: Any = None

    @abstractmethod
    def read(self, individuals: Sequence[Any]) -> tuple[Array, Columns]:
        """Return the genes of individuals, and the columns that keep all else about them."""

    @abstractmethod
    def _made(self, population: Population, borrow: bool) -> list[Any]:
        """The individuals, with any fitness or none."""

    def individuals(
        self, population: Population, *, for_comparing: bool = False, borrow: bool = False
    ) -> list[Any]:
        """Make a DEAP individual of each row.

        With `for_comparing`, the failed and the infeasible get values that rank them last. With
        `borrow`, they may be the run's own objects, which must not be changed or kept.
        """
        made = self._made(population, borrow)
        objectives, scores = population.objectives, population.score.tolist()
        if for_comparing and not min(scores, default=0) >= INFEASIBLE:
            objectives = self._last_if_unusable(population)
        if made and _is_plain(made[0].fitness.__class__):
            weighted = zip(*(objectives * self.goal._factors).T.tolist(), strict=True)
            for individual, wvalues, score in zip(made, weighted, scores, strict=True):
                individual.fitness.wvalues = wvalues if score == score else ()
        else:
            for individual, values, score in zip(made, objectives.tolist(), scores, strict=True):
                if score != score:  # NaN: not evaluated yet
                    del individual.fitness.values
                elif isinstance(individual.fitness, Fitness):
                    individual.fitness.assign(values, score)
                else:
                    individual.fitness.values = tuple(values)
        if CONSTRAINTS in population.columns:
            for individual, violation in zip(made, population.violation.tolist(), strict=True):
                if individual.fitness.valid:
                    individual.fitness.violation = violation
        return made

    def population(self, individuals: Sequence[Any]) -> Population:
        """Gather DEAP individuals, or plain lists of genes, into arrays."""
        objectives = np.full((len(individuals), len(self.goal.weights)), np.nan)
        known = np.zeros(len(individuals), dtype=bool)
        for row, individual in enumerate(individuals):
            if hasattr(individual, "fitness") and individual.fitness.valid:
                objectives[row], known[row] = individual.fitness.values, True
        score = np.where(known, self.goal.score(objectives), np.nan)
        genes, columns = self.read(individuals)
        return Population(genes, objectives, score, columns | self.columns_of(individuals))

    def columns_of(self, individuals: Sequence[Any]) -> Columns:
        """Gather the extra numbers that individuals show as `columns`."""
        return {}

    def _last_if_unusable(self, population: Population) -> Array:
        """Give the failed and the infeasible the worst values, which all DEAP's selections heed."""
        last = ~usable(population) & ~np.isnan(population.score)
        gains = population.objectives * self.goal.signs
        others = gains[~last]
        worst = np.min(others, axis=0, where=np.isfinite(others), initial=np.inf)
        worst[worst == np.inf] = 1
        places = 1 + np.unique(-population.score[last], return_inverse=True)[1]
        # Steps that add up to less than the worst, so that a roulette's shares stay positive.
        gains[last] = worst - np.outer(places / (len(gains) + 1), np.where(worst, abs(worst), 1))
        return gains * self.goal.signs


@dataclass(frozen=True)
class ArrayRepresentation(Representation):
    """Individuals that are kept as rows of numbers."""

    genome: Genome
    booleans: tuple[int, ...] = ()  # the genes that are True or False
    dtype: np.dtype | None = None  # of individuals that are NumPy arrays

    @classmethod
    def of(cls, individuals: Sequence[Any], *, permutation: bool = False) -> "ArrayRepresentation":
        """Describe flat lists of numbers by the types that their genes have now."""
        first = individuals[0]
        if isinstance(first, Individual):
            return cls(first.genome, first.fitness.goal)
        if not are_numbers(individuals):
            raise ValueError(
                "An array operator needs individuals that are fixed-length and numeric. For "
                "others, use DEAP's operators or your own."
            )
        types = [set(map(type, position)) for position in zip(*individuals, strict=True)]
        boolean, integer = (
            [all(issubclass(kind, (wanted, np.bool_)) for kind in kinds) for kinds in types]
            for wanted in (bool, Integral)
        )
        low, high = np.where(boolean, 0, -np.inf), np.where(boolean, 1, np.inf)
        block = Block("x", len(first), low, high, integer=integer)
        if permutation:
            block = Block("x", len(first), min(first), permutation=True)
        booleans, dtype = tuple(np.flatnonzero(boolean).tolist()), getattr(first, "dtype", None)
        if not hasattr(first, "fitness"):
            return cls(Genome(block), Goal(), None, booleans, dtype)
        return cls(Genome(block), Goal(first.fitness.weights), type(first), booleans, dtype)

    def read(self, individuals: Sequence[Any]) -> tuple[Array, Columns]:
        attributes = [
            {k: v for k, v in attributes_of(one).items() if k not in ("genome", "columns")}
            for one in individuals
        ]
        columns = {ATTRIBUTES: as_objects(attributes)} if any(attributes) else {}
        return self.genome.to_array(individuals), columns

    def columns_of(self, individuals: Sequence[Any]) -> Columns:
        return as_columns([getattr(one, "columns", {}) for one in individuals])

    def lists(self, genes: Array) -> list[list[Any]]:
        """Turn rows of genes into lists of the types that the individuals had."""
        if len(self.booleans) == self.genome.size:
            return (genes > 0).tolist()
        rows = self.genome.to_lists(genes)
        for gene in self.booleans:
            for row in rows:
                row[gene] = row[gene] > 0
        return rows

    def _made(self, population: Population, borrow: bool) -> list[Any]:
        made = [self._individual(genes) for genes in self.lists(population.genes)]
        for name, column in population.columns.items():
            for individual, value in zip(made, column.tolist(), strict=True):
                if name == ATTRIBUTES and isinstance(value, dict):
                    vars(individual).update(value if borrow else deepcopy(value))
                elif not name.startswith("_"):
                    vars(individual).setdefault("columns", {})[name] = value
        return made

    def _individual(self, genes: list[Any]) -> Any:
        if self.individual_class is None:
            return Individual(genes, self.genome, self.goal)
        return self.individual_class(genes if self.dtype is None else np.array(genes, self.dtype))


@dataclass(frozen=True)
class ObjectRepresentation(Representation):
    """Individuals that are kept as they are. The run's own are never changed, only their clones."""

    genome: ObjectGenome
    clone: Callable[[Any], Any] = deepcopy

    def read(self, individuals: Sequence[Any]) -> tuple[Array, Columns]:
        return self.genome.to_array(self.whole(individuals)), {}

    def whole(self, individuals: Iterable[Any]) -> list[Any]:
        """Make individuals of the bare genes that an operator may have returned."""
        return [o if hasattr(o, "fitness") else self.individual_class(o) for o in individuals]

    def clones(self, individuals: list[Any]) -> list[Any]:
        """Copy individuals as the toolbox's `clone` does."""
        if self.clone is deepcopy and _are_flat(individuals):
            return _shallow_clones(individuals)
        return [self._cloned(one) for one in individuals]

    def _made(self, population: Population, borrow: bool) -> list[Any]:
        own = population.genes.ravel().tolist()
        return own if borrow else self.clones(own)

    def _cloned(self, individual: Any) -> Any:
        clone = self.clone(individual)
        if isinstance(clone, set):
            # A set's order depends on its history, which a checkpoint cannot keep.
            members = sorted(clone, key=repr)
            set.clear(clone)
            set.update(clone, members)
        return clone


def are_numbers(individuals: Sequence[Any]) -> bool:
    """Whether the individuals are flat lists or arrays of numbers, all of one length."""
    if not all(isinstance(one, list | np.ndarray | array.array) for one in individuals):
        return False
    if len(lengths := set(map(len, individuals))) > 1 or 0 in lengths:
        return False
    types = set().union(*(map(type, one) for one in individuals))
    return all(issubclass(kind, Real | np.bool_) for kind in types)


def as_columns(rows: Sequence[Any]) -> Columns:
    """Turn a mapping for each individual into an array for each name."""
    columns: Any = {name: [] for row in rows for name in row}
    for name in columns:
        values = [row.get(name, np.nan) for row in rows]
        columns[name] = values if name == CONSTRAINTS else np.array(values)  # those may be ragged
    return columns


@lru_cache(maxsize=64)
def _is_plain(fitness: Any) -> bool:
    """Whether a fitness class keeps and copies its values as DEAP's does, and nothing else."""
    inherited = ("values", "__deepcopy__")
    alike = all(getattr(fitness, name, None) is getattr(base.Fitness, name) for name in inherited)
    return alike and not vars(fitness())


def _are_flat(individuals: list[Any]) -> bool:
    """Whether they are lists whose deep copies hold the very same genes: nodes or plain values."""
    kind, *others = set(map(type, individuals)) or [object]
    if others or not issubclass(kind, list) or hasattr(kind, "__slots__"):
        return False
    if copier := getattr(kind, "__deepcopy__", None):
        return copier is gp.PrimitiveTree.__deepcopy__
    with suppress(Exception):  # adding numbers up is several times quicker than asking their types
        if type(individuals[0][0]) in _NUMBERS and type(sum(map(sum, individuals))) in _NUMBERS:
            return True
    return ATOMS.issuperset(map(type, chain.from_iterable(individuals)))


def _shallow_clones(individuals: list[Any]) -> list[Any]:
    """What `deepcopy` would give, in a fraction of its time."""
    kind, fitness = type(individuals[0]), individuals[0].fitness.__class__
    new, extend, blank = list.__new__, list.extend, object.__new__
    clones, plain = [], _is_plain(fitness)
    for individual in individuals:
        clones.append(clone := new(kind))
        extend(clone, individual)
        if plain and len(individual.__dict__) == 1:
            clone.fitness = copied = blank(fitness)
            copied.wvalues = individual.fitness.wvalues
        else:
            vars(clone).update(deepcopy(vars(individual), {id(individual): clone}))
    return clones
