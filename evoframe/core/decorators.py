"""The operators for each slot, and how DEAP calls them: on individuals, not on arrays.

Within a run, `Context` calls an operator's kernel directly and passes these methods by.
"""

import array
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evoframe._support.randomness import generator
from evoframe.core.context import RUNNING, Context
from evoframe.core.deap.individual import Individual
from evoframe.core.deap.representation import ArrayRepresentation, ObjectRepresentation, are_numbers
from evoframe.core.genome import OBJECT, PERMUTATION, ObjectGenome
from evoframe.core.goal import Goal
from evoframe.core.operator import Operator
from evoframe.core.population import ATTRIBUTES, Population
from evoframe.core.slots import SLOTS
from evoframe.core.validation import check_needs


class _InSlot(Operator):
    def __init_subclass__(cls, slot: str = "") -> None:
        if slot:
            cls.slot, cls.inputs = slot, SLOTS[slot].inputs

    def _apply(self, context: Context, options: dict[str, Any], *inputs: Any) -> Any:
        settings = self.settings(options)
        check_needs(self, context, settings)
        return self.kernel(*inputs, context, **settings)

    def _context(self, individuals: Sequence[Any], options: dict[str, Any]) -> Context:
        """The context of the run under way, if it fits these individuals, or else a new one."""
        running = RUNNING.get()
        numeric = running and OBJECT not in running.genome.kinds
        if running and numeric and (not individuals or len(individuals[0]) == running.genome.size):
            return running._adapted(options)
        representation = self._representation(individuals, options.get("problem"))
        # Drawn from `random`, so that random.seed governs our operators as it does DEAP's.
        context = Context(representation, generator(random.getrandbits(64)))
        if running:
            context = replace(context, progress=running.progress, memory=running.memory)
        return context._adapted(options)

    def _representation(self, individuals: Sequence[Any], problem: Any) -> Any:
        if problem is not None:
            return ArrayRepresentation(problem.genome, problem.goal)
        if not individuals:
            raise TypeError("Outside evolve, register this operator with problem=your_problem.")
        first = individuals[0]
        if self.genomes is None:
            opaque = self.slot in ("select", "accept") and not are_numbers(individuals)
        else:
            opaque = OBJECT in self.genomes and not isinstance(first, Individual)
        if opaque and hasattr(first, "fitness"):
            return ObjectRepresentation(ObjectGenome(), Goal(first.fitness.weights), type(first))
        return ArrayRepresentation.of(individuals, permutation=self.genomes == (PERMUTATION,))


def _rows(context: Context, *individuals: Any) -> list[Population]:
    return [context.representation.population([individual]) for individual in individuals]


def _overwrite(individual: Any, child: Population, context: Context) -> Any:
    representation: Any = context.representation
    if child.genes.dtype == object:
        return child.genes[0, 0]
    values = representation.lists(child.genes)[0]
    is_array = isinstance(individual, array.array)
    individual[:] = array.array(individual.typecode, values) if is_array else values
    if isinstance(attributes := child.column(ATTRIBUTES)[0], dict):
        vars(individual).update(attributes)
    return individual


class Initialization(_InSlot, slot="individual"):
    """Kernel: ``(n, context) -> genes``. DEAP: ``() -> individual``, or ``(n) -> list``."""

    def __call__(self, n: int | None = None, **options: Any) -> Any:
        context = self._context([], options)
        genes = context.genome.repair(self._apply(context, options, 1 if n is None else n))
        population = Population.unevaluated(genes, len(context.goal.weights))
        made = context.representation.individuals(population)
        return made[0] if n is None else made


class Selection(_InSlot, slot="select"):
    """Kernel: ``(population, k, context) -> rows``. DEAP: ``(individuals, k) -> list``."""

    def __call__(self, individuals: Sequence[Any], k: int, **options: Any) -> list[Any]:
        context = self._context(individuals, options)
        rows = self._apply(context, options, context.representation.population(individuals), k)
        return [individuals[row] for row in rows]


class Crossover(_InSlot, slot="mate"):
    """Kernel: ``(first, second, context) -> genes, genes``. DEAP: changes and returns both."""

    def __call__(self, first: Any, second: Any, **options: Any) -> tuple[Any, Any]:
        context = self._context([first, second], options)
        parents = _rows(context, first, second)
        one, other = map(context.offspring, parents, self._apply(context, options, *parents))
        return _overwrite(first, one, context), _overwrite(second, other, context)


class Mutation(_InSlot, slot="mutate"):
    """Kernel: ``(parents, context) -> genes``. DEAP: changes the individual, returns a 1-tuple."""

    def __call__(self, individual: Any, **options: Any) -> tuple[Any]:
        context = self._context([individual], options)
        (parent,) = _rows(context, individual)
        mutant = context._children(parent, self._apply(context, options, parent))
        return (_overwrite(individual, mutant, context),)


class Donor(_InSlot, slot="donor"):
    """Kernel: ``(population, context) -> genes``. DEAP: ``(target, population) -> vector``."""

    def __call__(self, target: Any, population: Sequence[Any], **options: Any) -> list[Any]:
        rows = [row for row, member in enumerate(population) if member is target]
        if not rows or len(population) < self.min_population:
            raise ValueError(
                f"{self.__name__} needs a population of at least {self.min_population} that holds "
                "the target itself, not a copy."
            )
        context = self._context(population, options)
        donors = self._apply(context, options, context.representation.population(population))
        return context.genome.to_lists(context.genome.rounded(donors[rows[:1]]))[0]


class Recombination(_InSlot, slot="recombine"):
    """Kernel: ``(targets, donors, context) -> genes``. DEAP: turns the target into the trial."""

    def __call__(self, target: Any, donor: Any, **options: Any) -> tuple[Any]:
        context = self._context([target], options)
        vector = context.genome.to_array([donor])
        genes = self._apply(context, options, *_rows(context, target), vector)
        # Within evolve the strategy repairs, in the way that it was told to.
        mend = context.genome.repair if context.toolbox is None else context.genome.rounded
        return (_overwrite(target, Population.unevaluated(mend(genes), 1), context),)


class Acceptance(_InSlot, slot="accept"):
    """Kernel: ``(parents, trials, context) -> mask``. DEAP: ``(parent, trial) -> bool``."""

    def __call__(self, parent: Any, trial: Any, **options: Any) -> bool:
        context = self._context([parent], options)
        return bool(np.all(self._apply(context, options, *_rows(context, parent, trial))))


class _Step(_InSlot):
    """A step of the loop. It has no per-individual form: it is called as its kernel is."""

    def __call__(self, *inputs: Any, **options: Any) -> Population:
        *populations, context = inputs
        return self.kernel(*populations, context._adapted(options), **self.own(options))


class Start(_Step, slot="start"):
    """``(population, context) -> the first population to evaluate``."""


class Variation(_Step, slot="vary"):
    """``(population, context) -> offspring``."""


class Survival(_Step, slot="survive"):
    """``(population, offspring, context) -> next population``."""


initialization = Initialization.define
selection = Selection.define
crossover = Crossover.define
mutation = Mutation.define
donor = Donor.define
recombination = Recombination.define
acceptance = Acceptance.define
start = Start.define
variation = Variation.define
survival = Survival.define
