"""What a kernel is told about its run."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.randomness import generator, globals_seeded_from
from evoframe.core.deap import operators as bridge
from evoframe.core.deap.representation import Species
from evoframe.core.genome.numeric import Genome
from evoframe.core.goal import Goal
from evoframe.core.operator import CONTEXT_OPTIONS, Operator, Registration
from evoframe.core.population import Population

_running: ContextVar[Context | None] = ContextVar("running", default=None)


@dataclass(frozen=True)
class Context:
    """The run, as an operator sees it. Strategies reach the toolbox's parts through its methods.

    Each method looks its slot up when called, and uses the array kernel if it finds one there.
    Any other function is called one individual at a time, as DEAP would.

    Attributes
    ----------
    rng : numpy.random.Generator
        The only source of randomness that a kernel may use.
    progress : float
        The share of the generation or evaluation budget that is used, from 0 to 1.
    memory : dict of str to array
        What the run has learnt. It is checkpointed, and returned with the result.
    problem : Problem or None
    genome : Genome
    goal : Goal
    """

    species: Species
    rng: np.random.Generator
    progress: float = 0.0
    memory: dict[str, Array] = field(default_factory=dict)
    problem: Any = None
    toolbox: Any = None

    @property
    def genome(self) -> Genome:
        return self.species.genome

    @property
    def goal(self) -> Goal:
        return self.species.goal

    def select(self, population: Population, k: int, *, slot: str = "select") -> Array:
        """Return the row numbers of `k` chosen individuals."""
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
        """Cross each row of `first` with the same row of `second`, for two children a pair."""
        if not len(first):
            return first, second
        children, context = self._call("mate", slot, first, second)
        if children is None or len(children) != 2:
            raise ValueError(f"`{slot}` must return two arrays of genes, one for each child.")
        return context.offspring(first, children[0]), context.offspring(second, children[1])

    def mutate(self, parents: Population, *, slot: str = "mutate") -> Population:
        """Mutate each individual."""
        if not len(parents):
            return parents
        genes, context = self._call("mutate", slot, parents)
        return context.offspring(parents, genes)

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
        # Whatever the rule makes of a NaN, it ranks worst.
        return (accepted & (trials.score > -np.inf)) | (parents.score == -np.inf)

    def offspring(self, parents: Population, genes: Array) -> Population:
        """Repair new genes, one row a parent. A row that equals its parent keeps its fitness.

        A gene that is NaN, or infinite for want of a bound, gets the parent's value back.
        """
        genes = _shaped_like(parents, genes).astype(parents.genes.dtype, copy=False)
        genes = self.genome.repair(genes)
        if not np.vdot(genes, genes) < np.inf:  # the quickest look at every gene
            genes = np.where(np.isfinite(genes), genes, parents.genes)
        changed = (genes != parents.genes).any(axis=1)
        objectives = np.where(changed[:, None], np.nan, parents.objectives)
        score = np.where(changed, np.nan, parents.score)
        return Population(genes, objectives, score, parents.columns)

    def _call(self, role: str, slot: str, *inputs: Any) -> tuple[Any, Context]:
        """Call the part in `slot`, and return its result with the context that it ran in."""
        part = getattr(self.toolbox, slot, None)
        if part is None:
            raise ValueError(f"The strategy calls `{slot}`, which the toolbox lacks. Register it.")
        function, _, options = Registration.of(part)
        if isinstance(function, Operator) and function.slot == role:
            context = self._adapted(options)
            own = options if context is self else function.own(options)
            return function.kernel(*inputs, context, **own), context
        with self._bridging():
            return bridge.PER_INDIVIDUAL[role](part, self.species, *inputs), self

    @contextmanager
    def _bridging(self) -> Iterator[None]:
        """Let DEAP-style code draw from this run, and our operators within it see the run."""
        token = _running.set(self)
        try:
            with globals_seeded_from(self.rng):
                yield
        finally:
            _running.reset(token)

    def _adapted(self, options: Mapping[str, Any]) -> Context:
        """Apply the `bounds`, `problem` and `progress` that an operator was registered with."""
        if options.keys().isdisjoint(CONTEXT_OPTIONS):
            return self
        species, progress = self.species, self.progress
        if "bounds" in options:
            species = replace(species, genome=_rebounded(self.genome, options["bounds"]))
        if "progress" in options and self.toolbox is None:
            given = options["progress"]
            progress = min(max(given() if callable(given) else given, 0.0), 1.0)
        problem = options.get("problem", self.problem)
        return replace(self, species=species, progress=progress, problem=problem)

    @classmethod
    def _around(cls, individuals: Sequence[Any], options: Mapping[str, Any]) -> Context:
        """The context of an operator that is called the DEAP way, within `evolve` or not."""
        running = _running.get()
        if running and (not individuals or len(individuals[0]) == running.genome.size):
            return running._adapted(options)
        if "problem" in options:
            species = Species(options["problem"].genome, options["problem"].goal)
        elif individuals:
            species = Species.of(individuals)
        else:
            raise TypeError("Outside evolve, register this operator with problem=your_problem.")
        # Drawn from `random`, so that random.seed governs our operators as it does DEAP's.
        rng = generator(random.getrandbits(64))
        return cls(species, rng, running.progress if running else 0.0)._adapted(options)


def _shaped_like(parents: Population, genes: Any) -> Array:
    shape = getattr(genes, "shape", None)
    if shape != parents.genes.shape:
        raise ValueError(
            f"An operator returned {shape or type(genes).__name__} where an array of genes of "
            f"shape {parents.genes.shape} is needed: one row for each individual it was given."
        )
    return genes


def _rebounded(genome: Genome, bounds: Any) -> Genome:
    """Narrow a genome to one (low, high) pair for all genes, or to one for each."""
    pairs = np.tile(bounds, (genome.size, 1)) if np.shape(bounds) == (2,) else bounds
    box = Genome.box(pairs)
    if box.size != genome.size:
        raise ValueError(f"bounds has {box.size} pairs for {genome.size} genes. Give one for each.")
    low, high = genome.to_array([box.low, box.high])
    low, high = np.maximum(low, genome.low), np.minimum(high, genome.high)
    blocks = [replace(b, low=low[genome[b.name]], high=high[genome[b.name]]) for b in genome.blocks]
    return Genome(*blocks, interleaved=genome.interleaved)
