"""The local search on an equation: add, drop, swap or reshape terms while that pays."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe.core.goal import Goal
from evoframe.operators import (
    cross_and_mutate,
    grown_models,
    keep_best,
    local_search,
    mix_terms,
    tournament,
)
from evoframe.problems.base import Problem

Rng = np.random.Generator
_CHOICES = 5  # a random addition is one of this many best
_MOST_SHAKEN = 4
_TRIALS = 3  # savings are second-order estimates, so a few are tried with a refit
_FEW_EQUATIONS = 4  # with more, a refit is dear, and one step changes them all
_RESHAPED = 3  # terms that a mutation tries to reshape
_LEAST_SAVING = 0.2  # in deviance, for moving a knot to be worth a refit


class Model(ABC):
    """Terms with their best coefficients. A term is a tuple that starts with its equation.

    Attributes
    ----------
    cost : float
        The deviance plus the price of the terms.
    """

    coefficient_of: dict[Any, float]
    cost: float
    n_equations = 1

    @property
    @abstractmethod
    def out_of_time(self) -> bool:
        """Whether the search should keep what it has, and stop."""

    @abstractmethod
    def additions(self, equation: int, rng: Rng) -> Sequence[tuple[float, Any]]:
        """Terms that could join an equation, with the expected saving, the greatest first."""

    @abstractmethod
    def removals(self) -> Sequence[tuple[float, Any]]:
        """Terms that could leave, with the expected saving, the greatest first."""

    @abstractmethod
    def replacements(self, terms: Iterable[Any]) -> Sequence[tuple[float, Any, Any]]:
        """The expected saving, one of `terms` and a similar term, the greatest saving first."""

    @abstractmethod
    def changed(self, add: Iterable[Any] = (), drop: Collection[Any] = ()) -> Self:
        """The refitted model with terms added and dropped."""

    def simplified(self) -> Self:
        """The same fit in fewer terms, where some cancel each other."""
        return self

    def descended(
        self,
        equations: Iterable[int],
        rng: Rng,
        steps: float = np.inf,
        frozen: Collection[Hashable] = (),
    ) -> Self:
        """Drop terms, add them to `equations` and reshape them, while that lowers the cost.

        It takes one step even if time is up, so that there is always a model.
        """
        model = self
        equations = list(equations)
        hopeful = list(equations)
        while steps > 0:
            better = model._dropped(frozen)
            while better is None and hopeful:
                better = model._extended(hopeful, rng, frozen)
            if better is None:
                terms = [term for _, term in model.removals() if term not in frozen]
                if steps < np.inf:
                    terms = [terms[i] for i in rng.permutation(len(terms))[:_RESHAPED]]
                better = model._reshaped(terms, frozen)
                if better.cost > model.cost - 1 or model.n_equations > _FEW_EQUATIONS:
                    return better.simplified()
                hopeful = list(equations)
            model, steps = better, steps - 1
            if model.out_of_time:
                return model
        return model.simplified()

    def _dropped(self, frozen: Collection[Hashable]) -> Self | None:
        weak = [term for saving, term in self.removals() if saving > 0 and term not in frozen]
        changes = [[term] for term in weak[:_TRIALS]]
        if weak and self.n_equations > _FEW_EQUATIONS:
            changes = [list({term[0]: term for term in weak[::-1]}.values())]
        trials = (self.changed(drop=terms) for terms in changes)
        return next((trial for trial in trials if trial.cost < self.cost), None)

    def _extended(self, hopeful: list[int], rng: Rng, frozen: Collection[Hashable]) -> Self | None:
        """Add a term to the first hopeful equation, or to all. Those that gain none lose hope."""
        turn = hopeful[: len(hopeful) if self.n_equations > _FEW_EQUATIONS else 1]
        del hopeful[: len(turn)]
        offers = [
            [option for option in self.additions(equation, rng) if option[1] not in frozen]
            for equation in turn
        ]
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

    def _reshaped(self, terms: list[Any], frozen: Collection[Hashable]) -> Self:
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
        return moved.descended(moved._equations_of(terms), rng, steps, frozen=terms)

    def shaken(self, rng: Rng) -> Self:
        """Drop a few terms, and grow the model again without them."""
        if self.out_of_time:
            return self
        terms = [term for _, term in self.removals()]
        if not terms:
            return self.add_term(rng)[0]
        dropped = [terms[i] for i in rng.permutation(len(terms))[: 1 + rng.integers(_MOST_SHAKEN)]]
        equations = self._equations_of(dropped)
        return self.changed(drop=dropped).descended(
            equations, rng, 2 * len(dropped), frozen=dropped
        )

    def _equations_of(self, terms: Iterable[Any]) -> list[int]:
        return sorted({term[0] for term in terms}) or [0]


def _cost_as_score(objectives: Array) -> Array:
    return -objectives.sum(axis=1)


class TermProblem(Problem):
    """A problem whose rows of genes are the terms of a `Model`, which its operators work on."""

    goal = Goal((-1, -1), names=("deviance", "price"), fold=_cost_as_score)
    deterministic = True
    strategy = "mu_plus_lambda"

    def parts(self) -> dict[str, Any]:
        """Return the operators that grow, mix and search sets of terms."""
        return {
            "individual": partial(grown_models, problem=self),
            "mate": partial(mix_terms, problem=self),
            "mutate": partial(local_search, problem=self),
        }

    def recipe(self, toolbox: Toolbox, strategy: str) -> None:
        """Under (μ + λ), mutate every child, and let duplicates give way."""
        if strategy == "mu_plus_lambda":
            toolbox.register("vary", cross_and_mutate, cxpb=0.5, mutpb=1.0)
            toolbox.register("select", tournament)
            toolbox.register("survive", keep_best, distinct=True)
