"""The local search on an equation: add, drop, swap or reshape terms while that pays."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from deap.base import Toolbox

import evoframe.operators as operators
from evoframe._support.annotations import Array
from evoframe.core import Goal
from evoframe.operators.crossover import PRESENT
from evoframe.problems.base import Problem

Rng = np.random.Generator
_CHOICES = 5  # a random addition is one of this many best
_TRIALS = 3  # savings are second-order estimates, so a few are tried with a refit
_FEW_EQUATIONS = 4  # with more, a refit is dear, and one step changes them all
_MOST_SHAKEN, _MOST_RESHAPED = 4, 3
_LEAST_SAVING = 0.2  # in deviance, for moving a knot to be worth a refit


@dataclass
class Deadline:
    """The moment, by `time.monotonic`, after which a search only finishes what it has."""

    at: float = math.inf
    was_met: bool = False

    def has_passed(self) -> bool:
        self.was_met = time.monotonic() >= self.at
        return self.was_met


class Model(ABC):
    """Terms with their best coefficients. A term is a tuple that starts with its equation."""

    space: Any
    coefficient_of: dict[Any, float]
    deviance: float
    cost: float  # the deviance plus the price of the terms
    n_equations = 1

    def __len__(self) -> int:
        return len(self.coefficient_of)

    def __lt__(self, other: Self) -> bool:
        return self.cost < other.cost

    @property
    def out_of_time(self) -> bool:
        return self.space.deadline.has_passed()

    @abstractmethod
    def additions(self, equation: int, rng: Rng) -> Sequence[tuple[float, Any]]:
        """Terms that could join an equation, with the expected saving, the greatest first."""

    @abstractmethod
    def removals(self) -> Sequence[tuple[float, Any]]:
        """Terms that could leave, with the expected saving, the greatest first."""

    @abstractmethod
    def changed(self, add: Iterable[Any] = (), drop: Collection[Any] = ()) -> Self:
        """The refitted model with terms added and dropped."""

    def replacements(self, terms: Iterable[Any]) -> Sequence[tuple[float, Any, Any]]:
        """The expected saving, one of `terms` and a similar term, the greatest saving first."""
        return []

    def simplified(self) -> Self:
        """The same fit in fewer terms, where some cancel each other."""
        return self

    def descended(
        self, equations: Iterable[int], rng: Rng, steps: float = math.inf, frozen: Any = ()
    ) -> Self:
        """Drop, add and reshape terms while that pays. It takes one step even if time is up."""
        model, hopeful = self, [*(equations := list(equations))]
        while steps > 0:
            better = model._dropped(frozen)
            while better is None and hopeful:
                better = model._extended(hopeful, rng, frozen)
            if better is None:
                terms = [term for _, term in model.removals() if term not in frozen]
                if steps < math.inf:
                    terms = [terms[i] for i in rng.permutation(len(terms))[:_MOST_RESHAPED]]
                better, hopeful = model._reshaped(terms, frozen), list(equations)
                if better.cost > model.cost - 1 or model.n_equations > _FEW_EQUATIONS:
                    return better.simplified()
            model, steps = better, steps - 1
            if model.out_of_time:
                return model
        return model.simplified()

    def _dropped(self, frozen: Any) -> Self | None:
        weak = [term for saving, term in self.removals() if saving > 0 and term not in frozen]
        changes = [[term] for term in weak[:_TRIALS]]
        if weak and self.n_equations > _FEW_EQUATIONS:
            changes = [list({term[0]: term for term in weak[::-1]}.values())]
        return next((one for terms in changes if (one := self.changed(drop=terms)) < self), None)

    def _extended(self, hopeful: list[int], rng: Rng, frozen: Any) -> Self | None:
        """Add a term to the first hopeful equation, or to all. Those that gain none lose hope."""
        turn = hopeful[: len(hopeful) if self.n_equations > _FEW_EQUATIONS else 1]
        del hopeful[: len(turn)]
        offers = [[one for one in self.additions(at, rng) if one[1] not in frozen] for at in turn]
        if len(turn) == 1:
            changes = [[term] for saving, term in offers[0][:_TRIALS] if saving > 0]
        else:
            best = sorted((offer[0] for offer in offers if offer), reverse=True)
            terms = [term for saving, term in best if saving > 0]
            changes = [terms, terms[: len(terms) // 3], terms[:1]]
        for terms in changes:
            if (trial := self.changed(add=terms)).cost < self.cost:
                hopeful.extend([term[0] for term in terms] if terms is changes[0] else turn)
                return trial._reshaped(terms, frozen)
        return None

    def _reshaped(self, terms: list[Any], frozen: Any) -> Self:
        """Replace `terms` by similar ones, and those again, while that lowers the cost."""
        model = self
        while terms and not model.out_of_time:
            best: dict[Any, Any] = {}
            for saving, old, new in model.replacements(terms):
                if saving > _LEAST_SAVING and new not in frozen:
                    best.setdefault(old, new)
            pairs = list(best.items())
            for swaps in [best, *(dict([pair]) for pair in pairs[: _TRIALS * (len(pairs) > 1)])]:
                if (trial := model.changed(swaps.values(), swaps)).cost < model.cost:
                    model, terms = trial, [swaps.get(old, old) for old in best]
                    break
            else:
                break
            if model.n_equations > _FEW_EQUATIONS:
                break
        return model

    def add_term(self, rng: Rng) -> tuple[Self, list[Any]]:
        options = self.additions(int(rng.integers(self.n_equations)), rng)[:_CHOICES]
        added = [options[int(rng.integers(len(options)))][1]] if options else []
        return self.changed(add=added), added

    def drop_term(self, rng: Rng) -> tuple[Self, list[Any]]:
        options = self.removals()
        dropped = [options[int(rng.integers(len(options), size=2).min())][1]] if options else []
        return self.changed(drop=dropped), dropped

    def swap_term(self, rng: Rng) -> tuple[Self, list[Any]]:
        model, dropped = self.drop_term(rng)
        if not dropped:
            return model, []
        options = model.additions(dropped[0][0], rng)
        added = [term for _, term in options if term not in dropped][:1]
        return model.changed(add=added), dropped + added

    def reshape_term(self, rng: Rng) -> tuple[Self, list[Any]]:
        terms = [term for _, term in self.removals()]
        options = self.replacements([terms[rng.integers(len(terms))]])[:_CHOICES] if terms else []
        if not options:
            return self.swap_term(rng)
        _, old, new = options[int(rng.integers(len(options)))]
        return self.changed([new], [old]), [old]

    def searched(self, rng: Rng, steps: int) -> Self:
        """Change a term at random, and descend without undoing that."""
        moves = self.add_term, self.drop_term, self.swap_term, self.reshape_term
        moved, terms = moves[rng.integers(len(moves))](rng)
        return moved.descended(sorted({term[0] for term in terms}) or [0], rng, steps, terms)

    def shaken(self, rng: Rng) -> Self:
        """Drop a few terms, and grow the model again without them."""
        if self.out_of_time:
            return self
        if not (terms := [term for _, term in self.removals()]):
            return self.add_term(rng)[0]
        dropped = [terms[i] for i in rng.permutation(len(terms))[: 1 + rng.integers(_MOST_SHAKEN)]]
        equations = sorted({term[0] for term in dropped})
        return self.changed(drop=dropped).descended(equations, rng, 2 * len(dropped), dropped)


def _cost_as_score(objectives: Array) -> Array:
    return -objectives.sum(axis=1)


class TermProblem(Problem):
    """Its genes are slots for the terms of a `Model`: a dual gene, an equation and the factors."""

    goal = Goal((-1, -1), names=("deviance", "price"), fold=_cost_as_score)
    deterministic = True
    strategy = "mu_plus_lambda"

    def terms(self, genes: Array) -> dict[Any, float]:
        """Read one row of genes: each present (equation, factors), with its coefficient."""
        slots = np.asarray(genes).reshape(len(self.genome.blocks), -1).T.tolist()
        return {(int(at), tuple(rest)): c for on, c, at, *rest in slots if on >= PRESENT}

    def genes(self, terms: Mapping[Any, float]) -> Array:
        """Write terms as one row of genes, leaving out any for which there is no slot."""
        slots = self.genome.low.reshape(len(self.genome.blocks), -1).copy()
        slots[1] = 0
        for slot, ((equation, factors), coefficient) in zip(slots.T, terms.items(), strict=False):
            slot[: 3 + len(factors)] = 1, coefficient, equation, *factors
        return slots.ravel()

    def parts(self) -> dict[str, Any]:
        """Return the operators that grow, mix and search sets of terms."""
        return {
            "individual": partial(operators.grown_models, problem=self),
            "mate": partial(operators.mix_terms, problem=self),
            "mutate": partial(operators.local_search, problem=self),
        }

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        """Under (μ + λ), mutate every child, and let duplicates give way."""
        if strategy == "mu_plus_lambda":
            toolbox.register("vary", operators.cross_and_mutate, cxpb=0.5, mutpb=1.0)
            toolbox.register("select", operators.tournament)
            toolbox.register("survive", operators.keep_best, distinct=True)
