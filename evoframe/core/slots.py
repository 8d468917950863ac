"""The kinds of operator, one for each slot, and how DEAP calls each of them."""

import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.operator import Operator
from evoframe.core.population import Population


def check_needs(operator: Operator, context: Context, settings: dict[str, Any]) -> None:
    """Refuse a genome, goal or parameters that the operator cannot work with."""
    if operator.needs_order and not context.goal.ordered:
        raise ValueError(
            f"{operator.__name__} compares individuals by one number, but the problem has "
            f'{len(context.goal.weights)} objectives and no fold. Use strategy="nsga2", or give '
            "the goal a fold."
        )
    if operator.needs_bounds and not context.genome.bounded:
        raise ValueError(
            f"{operator.__name__} needs finite bounds on every gene. Give them to the genome, or "
            "register the operator with bounds=(low, high)."
        )
    if operator.check:
        operator.check(context, **settings)


def _apply(operator: Operator, context: Context, options: dict[str, Any], *inputs: Any) -> Any:
    settings = operator.settings(options)
    check_needs(operator, context, settings)
    return operator.kernel(*inputs, context, **settings)


def _rows(context: Context, *individuals: Any) -> list[Population]:
    return [context.species.population([individual]) for individual in individuals]


def _overwrite(individual: Any, genes: Array, context: Context) -> Any:
    values = context.species.lists(genes)[0]
    is_array = isinstance(individual, array.array)
    individual[:] = array.array(individual.typecode, values) if is_array else values
    return individual


class Initialization(Operator):
    """Kernel: ``(n, context) -> genes``. DEAP: ``() -> individual``, or ``(n) -> list``."""

    slot = "individual"
    inputs = ("n",)

    def __call__(self, n: int | None = None, **options: Any) -> Any:
        context = Context._around([], options)
        genes = context.genome.repair(_apply(self, context, options, 1 if n is None else n))
        made = context.species.individuals(Population.unevaluated(genes, len(context.goal.weights)))
        return made[0] if n is None else made


class Selection(Operator):
    """Kernel: ``(population, k, context) -> rows``. DEAP: ``(individuals, k) -> list``."""

    slot = "select"
    inputs = ("population", "k")

    def __call__(self, individuals: Sequence[Any], k: int, **options: Any) -> list[Any]:
        context = Context._around(individuals, options)
        rows = _apply(self, context, options, context.species.population(individuals), k)
        return [individuals[row] for row in rows]


class Crossover(Operator):
    """Kernel: ``(first, second, context) -> genes, genes``. DEAP: changes and returns both."""

    slot = "mate"
    inputs = ("first", "second")

    def __call__(self, first: Any, second: Any, **options: Any) -> tuple[Any, Any]:
        context = Context._around([first, second], options)
        parents = _rows(context, first, second)
        one, other = map(context.offspring, parents, _apply(self, context, options, *parents))
        return _overwrite(first, one.genes, context), _overwrite(second, other.genes, context)


class Mutation(Operator):
    """Kernel: ``(parents, context) -> genes``. DEAP: changes the individual, returns a 1-tuple."""

    slot = "mutate"
    inputs = ("parents",)

    def __call__(self, individual: Any, **options: Any) -> tuple[Any]:
        context = Context._around([individual], options)
        (parent,) = _rows(context, individual)
        mutant = context.offspring(parent, _apply(self, context, options, parent))
        return (_overwrite(individual, mutant.genes, context),)


class Donor(Operator):
    """Kernel: ``(population, context) -> genes``. DEAP: ``(target, population) -> vector``."""

    slot = "donor"
    inputs = ("population",)

    def __call__(self, target: Any, population: Sequence[Any], **options: Any) -> list[Any]:
        rows = [row for row, member in enumerate(population) if member is target]
        if not rows or len(population) < self.min_population:
            raise ValueError(
                f"{self.__name__} needs a population of at least {self.min_population} that holds "
                "the target itself, not a copy."
            )
        context = Context._around(population, options)
        donors = _apply(self, context, options, context.species.population(population))
        return context.genome.to_lists(context.genome.rounded(donors[rows[:1]]))[0]


class Recombination(Operator):
    """Kernel: ``(targets, donors, context) -> genes``. DEAP: turns the target into the trial."""

    slot = "recombine"
    inputs = ("targets", "donors")

    def __call__(self, target: Any, donor: Any, **options: Any) -> tuple[Any]:
        context = Context._around([target], options)
        vector = context.genome.to_array([donor])
        genes = _apply(self, context, options, *_rows(context, target), vector)
        # Within evolve the strategy repairs, in the way that it was told to.
        mend = context.genome.repair if context.toolbox is None else context.genome.rounded
        return (_overwrite(target, mend(genes), context),)


class Acceptance(Operator):
    """Kernel: ``(parents, trials, context) -> mask``. DEAP: ``(parent, trial) -> bool``."""

    slot = "accept"
    inputs = ("parents", "trials")

    def __call__(self, parent: Any, trial: Any, **options: Any) -> bool:
        context = Context._around([parent], options)
        return bool(np.all(_apply(self, context, options, *_rows(context, parent, trial))))


class _Step(Operator):
    """A step of the loop. It has no per-individual form: it is called as its kernel is."""

    def __call__(self, *inputs: Any, **options: Any) -> Population:
        *populations, context = inputs
        return self.kernel(*populations, context._adapted(options), **self.own(options))


class Variation(_Step):
    """``(population, context) -> offspring``."""

    slot = "vary"
    inputs = ("population",)


class Survival(_Step):
    """``(population, offspring, context) -> next population``."""

    slot = "survive"
    inputs = ("population", "offspring")


initialization = Initialization.define
selection = Selection.define
crossover = Crossover.define
mutation = Mutation.define
donor = Donor.define
recombination = Recombination.define
acceptance = Acceptance.define
variation = Variation.define
survival = Survival.define
