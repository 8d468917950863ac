"""What a kernel is told about its run."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.randomness import borrowed_globals
from evoframe.core.deap.representation import Columns, Representation
from evoframe.core.evaluations import Evaluations
from evoframe.core.genome import OBJECT, Genome, key_of, rows_differ
from evoframe.core.goal import Goal
from evoframe.core.operator import CONTEXT_OPTIONS, Operator, Registration
from evoframe.core.population import ATTRIBUTES, CONSTRAINTS, Population, usable
from evoframe.core.settings import Settings
from evoframe.core.slots import SLOTS, make_individuals, sampling_slot

# The run whose DEAP-style code is being called, for any of our operators that this code calls.
RUNNING: ContextVar[Context | None] = ContextVar("running", default=None)
_USUAL = Settings()


@dataclass(frozen=True)
class Context:
    """The run, as a kernel sees it. A strategy reaches the toolbox's parts through its methods.

    Each method looks its slot up when called, and uses the array kernel if it finds one there.
    Any other function is called one individual at a time, as DEAP would.

    Populations go in, and come out, as a `Population`. A method's `slot` names another slot to call
    in the same way, for a strategy that has two mutations, say.

    Attributes
    ----------
    rng : numpy.random.Generator
        The only source of randomness that a kernel may use.
    progress : float
        The share of the generation or evaluation budget that is used, from 0 to 1.
    memory : dict of str to array
        What the run has learnt: arrays, numbers, text, or dicts of these. It is checkpointed, and
        returned with the result, where an inner dict's items are named ``"outer: inner"``.
    problem : Problem or None
    toolbox : deap.base.Toolbox or None
        None when the operator is called outside a run.
    settings : object
        The options of `evolve` that the run was given.
    n_workers : int
        How many evaluations run at once.
    genome : Genome
    goal : Goal

    Examples
    --------
    >>> from evoframe import operators
    >>> @operators.variation(reads=["mutate"], needs_order=True)
    ... def mutants_of_the_best(population, context):
    ...     best = population.best_first()[:1]
    ...     return context.mutate(population[best.repeat(len(population))])
    """

    representation: Representation
    rng: np.random.Generator
    progress: float = 0.0
    memory: dict[str, Any] = field(default_factory=dict)
    problem: Any = None
    toolbox: Any = None
    settings: Settings = _USUAL
    n_workers: int = 1
    _loop: Any = None

    @property
    def evaluations(self) -> Evaluations:
        """The record of all that the run has asked for and been told."""
        return self._in_run()._record

    @property
    def asynchronous(self) -> bool:
        """Whether `vary` is called while earlier offspring are pending, so that few are best."""
        return self.settings.asynchronous

    @property
    def noisy(self) -> bool:
        """Whether the same genes get other values each time."""
        return self.settings.noisy

    def declare_best(self, best: Population | None) -> None:
        """Name the run's best individual, where the greatest score so far would mislead."""
        self._in_run()._declared_best = best

    def derived(self, *, population_size: int | None = None, **changes: Any) -> Context:
        """Return the context for an inner strategy, with its own `memory` or `progress`."""
        if population_size is not None:
            changes["settings"] = replace(self.settings, population_size=population_size)
        context = object.__new__(Context)  # `replace` takes five times as long
        vars(context).update(vars(self), **changes)
        return context

    @property
    def genome(self) -> Genome:
        """The shape of a solution."""
        return self.representation.genome

    @property
    def goal(self) -> Goal:
        """The objectives' directions and names."""
        return self.representation.goal

    @property
    def generation(self) -> int:
        """The number of the generation that is being made. The first population is 0."""
        return self._loop._state.generation + 1 if self._loop else 0

    @property
    def population_size(self) -> int | None:
        """The size that the user asked for, or None if that is left to the strategy."""
        return self.settings.population_size

    @property
    def n_evaluations(self) -> int:
        """How many evaluations the run has made, or asked for."""
        return self._loop._record._n_asked if self._loop else 0

    @property
    def evaluations_left(self) -> float:
        """How many evaluations the budget still allows; infinity if there is no limit."""
        return (self.settings.max_evaluations or math.inf) - self.n_evaluations

    def sample(self, n: int) -> Population:
        """Draw `n` new individuals as the first population was drawn, as for a restart.

        They have no fitness yet. Return them from a step, or pass them to `evaluate`.
        """
        slot = sampling_slot(self.toolbox)
        function, _, options = Registration.of(getattr(self.toolbox, slot))
        columns: Columns = {}
        if isinstance(function, Operator) and OBJECT not in self.genome.kinds:
            genes = function.kernel(n, self._adapted(options), **function.settings(options))
            if self.settings.initial is None:  # those keep every digit
                genes = np.asarray(genes, dtype=getattr(self.problem, "dtype", float))
        else:
            with self._bridging():
                genes, columns = self.representation.read(make_individuals(self.toolbox, slot, n))
        return self._sampled(slot, n, genes, columns)

    def evaluate(self, population: Population) -> Population:
        """Evaluate individuals at once, as a local search needs to. Each evaluation is counted.

        Returns them with their fitness. Where the budget ends, the rest are left out.
        """
        return self._in_run()._evaluate(population)

    def stop(self, reason: str = "converged") -> None:
        """End the run after this generation, with `reason` as its `stop_reason`."""
        self._in_run()._own_reason = str(reason)

    def select(self, population: Population, k: int, *, slot: str = "select") -> Array:
        """Return the row numbers of `k` individuals that the slot chooses from `population`."""
        if not k:
            return np.empty(0, dtype=np.intp)
        rows = np.asarray(self._call("select", slot, population, k)[0])
        if rows.shape != (k,) or rows.dtype.kind not in "iu":
            raise ValueError(
                f"`{slot}` was asked for {k} of {len(population)} individuals and gave "
                f"{rows.size}. It must choose exactly k; a kernel returns their row numbers."
            )
        return rows

    def mate(
        self, first: Population, second: Population, *, slot: str = "mate"
    ) -> tuple[Population, Population]:
        """Cross each row of `first` with the same row of `second`, for two children a pair.

        Returns the first children and the second, repaired. The changed ones have no fitness.
        """
        if not len(first):
            return first, second
        children, read = self._call("mate", slot, first, second)
        if children is None or len(children) != 2:
            raise ValueError(f"`{slot}` must return two arrays of genes, one for each child.")
        return read(first, children[0]), read(second, children[1])

    def mutate(self, parents: Population, *, slot: str = "mutate") -> Population:
        """Return a repaired mutant of each of `parents`. The changed ones have no fitness."""
        if not len(parents):
            return parents
        mutants, read = self._call("mutate", slot, parents)
        return read(parents, mutants)

    def donor(self, population: Population, *, slot: str = "donor") -> Array:
        """Return a mutant vector for each individual. They may lie out of bounds."""
        return _shaped_like(population, self._call("donor", slot, population)[0])

    def recombine(self, targets: Population, donors: Array, *, slot: str = "recombine") -> Array:
        """Return the genes of a trial for each target. They may lie out of bounds."""
        return _shaped_like(targets, self._call("recombine", slot, targets, donors)[0])

    def accept(self, parents: Population, trials: Population, *, slot: str = "accept") -> Array:
        """Return a mask of the trials that replace their parents."""
        accepted = np.asarray(self._call("accept", slot, parents, trials)[0], dtype=bool)
        if accepted.shape != (len(parents),):
            raise ValueError(f"`{slot}` must give one True or False for each parent and trial.")
        if CONSTRAINTS in trials.columns:  # the rule decides only between feasible individuals
            both = usable(parents) & usable(trials)
            return np.where(both, accepted, trials.score >= parents.score)
        # Whatever the rule makes of a NaN, it ranks worst.
        return (accepted & (trials.score > -np.inf)) | (parents.score == -np.inf)

    def offspring(self, parents: Population, genes: Array) -> Population:
        """Repair new genes, one row a parent. A row that equals its parent keeps its fitness.

        A gene that is NaN, or infinite for want of a bound, gets the parent's value back.
        """
        return parents._with_genes(
            *self.genome._inherited(_shaped_like(parents, genes), parents.genes)
        )

    def _children(self, parents: Population, made: Any) -> Population:
        """Make offspring of a kernel's genes, or of a DEAP function's genes and attributes."""
        genes, columns = made if isinstance(made, tuple) and len(made) == 2 else (made, {})
        children = self.offspring(parents, genes)
        if ATTRIBUTES not in columns:
            return children
        before = [old if isinstance(old, dict) else {} for old in parents.column(ATTRIBUTES)]
        pairs = zip(columns[ATTRIBUTES], before, strict=True)
        changed = np.array([key_of(new) != key_of(old) for new, old in pairs])
        return children.with_columns(**columns)._forgotten(changed)

    def _clipped_children(self, parents: Population, genes: Array) -> Population:
        return parents._with_genes(self.genome._in_blocks(genes), rows_differ(genes, parents.genes))

    def _sampled(self, slot: str, n: int, genes: Array, columns: Columns) -> Population:
        if np.shape(genes) != (n, self.genome.size):
            raise ValueError(f"`{slot}` must give {n} rows of {self.genome.size} genes.")
        genes = self.genome.repair(genes)
        if genes.dtype != object and not np.isfinite(genes).all():
            raise ValueError(f"`{slot}` gave genes that are NaN or infinite. Draw finite numbers.")
        return Population.unevaluated(genes, len(self.goal.weights)).with_columns(**columns)

    def _in_run(self) -> Any:
        if self._loop is None:
            raise RuntimeError("This operator needs a run. Use it within evolve.")
        return self._loop

    def _call(self, role: str, slot: str, *inputs: Any) -> tuple[Any, Callable[..., Population]]:
        """Call the part in `slot`. Return its result, and the method that makes it offspring."""
        part = getattr(self.toolbox, slot, None)
        if part is None:
            raise ValueError(f"The strategy calls `{slot}`, which the toolbox lacks. Register it.")
        function, _, options = Registration.of(part)
        if isinstance(function, Operator) and function.slot == role and self._suits(function):
            if function.min_population > 1 and role in ("select", "donor"):
                function.check_size(len(inputs[0]))
            context = self._adapted(options) if options else self
            own = options if context is self else function.own(options)
            clipped = function.trusted and context is self and self.genome._is_box
            read = self._clipped_children if clipped else context._children
            return function.kernel(*inputs, context, **own), read
        bridge: Any = SLOTS[role].bridge
        with self._bridging():
            return bridge(part, self.representation, *inputs), self._children

    def _suits(self, operator: Operator) -> bool:
        """Whether its kernel can take this run's genes. If not, it is called the DEAP way."""
        return OBJECT not in self.representation.genome.kinds or OBJECT in (operator.genomes or ())

    @contextmanager
    def _bridging(self) -> Iterator[None]:
        """Let DEAP-style code draw from this run, and our operators within it see the run."""
        token = RUNNING.set(self)
        try:
            with borrowed_globals(self.rng):
                yield
        finally:
            RUNNING.reset(token)

    def _adapted(self, options: Mapping[str, Any]) -> Context:
        """Apply the `bounds`, `problem` and `progress` that an operator was registered with."""
        if options.keys().isdisjoint(CONTEXT_OPTIONS):
            return self
        representation, progress = self.representation, self.progress
        if "bounds" in options:
            representation = replace(
                representation, genome=self.genome._narrowed(options["bounds"])
            )
        if "progress" in options and self.toolbox is None:
            given = options["progress"]
            progress = min(max(given() if callable(given) else given, 0.0), 1.0)
        problem = options.get("problem", self.problem)
        return replace(self, representation=representation, progress=progress, problem=problem)


def flat_memory(memory: Mapping[str, Any], prefix: str = "") -> dict[str, Array]:
    """Copy a run's memory into arrays, each under the names of the dicts that hold it."""
    flat: dict[str, Array] = {}
    for name, value in memory.items():
        if isinstance(value, dict):
            flat |= flat_memory(value, f"{prefix}{name}: ")
        else:
            flat[prefix + name] = np.array(value)
    return flat


def _shaped_like(parents: Population, genes: Any) -> Array:
    shape = getattr(genes, "shape", None)
    if shape != parents.genes.shape:
        raise ValueError(
            f"An operator returned {shape or type(genes).__name__} where an array of genes of "
            f"shape {parents.genes.shape} is needed: one row for each individual it was given."
        )
    return genes
