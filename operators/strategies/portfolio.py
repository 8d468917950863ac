"""Searches that share one budget: which is running, for how long, and what each has brought."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import Population
from evoframe.operators.strategies import annealing, cma, grouping, lshade, sqp, surrogate

# The searches. Each but L-SHADE is a module with `sample` and `learn`.
NONE, LSHADE, CMA, SQP, GROUPING, ANNEALING, SURROGATE = range(7)
_MODULES = {CMA: cma, SQP: sqp, GROUPING: grouping, ANNEALING: annealing, SURROGATE: surrogate}
_KEPT = ("account", "best", "ranges", "groups")  # in the memory, from one search to the next

_ROUND = 2000  # evaluations for each variable in the first round, where there is no budget
_MOST_ROUNDS = 4  # without any limit; each is twice as long as the one before
AGREEING = 4  # so many searches that all end at one value end a run without any limit
_IDLE = 20  # generations with only known points end a search; one with new points undoes three
_SAME = 1e-9  # a difference in score, as a share of all that was gained, that is none


class Stage(NamedTuple):
    launch: Callable[[Portfolio], bool]  # starts a search, or says that the stage is over
    share: float  # of what is left of the round


@dataclass
class Account:
    """All in floats, to be one array in the memory. Times are counts of evaluations."""

    best: float = -math.inf
    typical: float = math.nan  # the score of the first sample's median
    improved_at: float = 0
    rounds: float = 0
    round_start: float = 0
    round_end: float = 0
    stage: float = -1
    stage_end: float = 0
    launches: float = 0  # in this stage
    search: float = NONE
    search_start: float = 0
    search_end: float = 0
    search_best: float = -math.inf
    search_mark: float = -math.inf  # its best when it last got more
    best_before: float = -math.inf  # the search
    best_at_mark: float = -math.inf  # a stage's own note of it
    polished: float = -math.inf  # the score that the last local search left
    cma_size: float = 0
    agreeing: float = 0
    idle: float = 0
    seen: float = 0


class Portfolio:
    """A view of the run's memory, made for one step."""

    def __init__(self, context: Context) -> None:
        if "account" not in context.memory:
            raise ValueError('The steps of "auto" need auto_start. Register it as "start".')
        self.context, self.memory = context, context.memory
        self.account = Account(*context.memory["account"].tolist())
        self.now = context.n_evaluations
        self.population: Population
        self._first: Population | None = None

    @staticmethod
    def begin(population: Population, context: Context) -> Population:
        """Open the account, and choose the first sample."""
        ranges = cma.ranges(population, context)
        context.memory.update(account=np.array([*vars(Account()).values()], float), ranges=ranges)
        usual = min(2 * context.genome.size + 2, max(context.evaluations_left // 8, 1))
        return population[: context.population_size or int(max(usual, cma.n_given(context)))]

    @property
    def best(self) -> Array:
        """The genes of the best point so far."""
        return self.memory["best"]

    @property
    def allowance(self) -> float:
        """The evaluations that are left to this stage."""
        return self.account.stage_end - self.now

    @property
    def budget(self) -> float:
        """The evaluations of the whole round."""
        return self.account.round_end - self.account.round_start

    @property
    def is_unlimited(self) -> bool:
        """Whether it is left to the searches to end the run."""
        settings = self.context._in_run().settings
        limits = (settings.max_evaluations, settings.generations, settings.time_limit)
        return all(limit is None for limit in limits)

    @property
    def is_stuck(self) -> bool:
        """Whether the last search came up with hardly any new points."""
        return self.account.idle >= _IDLE

    def beats(self, score: float, other: float, margin: float = _SAME) -> bool:
        """Whether `score` is better by more than a `margin` of all that the run has gained."""
        best, typical = self.account.best, self.account.typical
        if not other >= INFEASIBLE:
            return score > other * (1 - margin)
        gained = best - typical if typical >= INFEASIBLE else abs(best)
        return score - other > margin * min(gained, max(abs(best), _SAME * gained)) + 1e-14 * abs(
            other
        )

    def launched(
        self, search: int, evaluations: float = math.inf, first: Population | None = None
    ) -> bool:
        """Note a search that a stage has begun. L-SHADE comes with its `first` population."""
        account, self._first = self.account, first
        account.search, account.search_start, account.idle = search, self.now, 0
        account.search_end = min(self.now + evaluations, account.stage_end)
        account.search_best = account.search_mark = -math.inf
        account.best_before = account.best
        return True

    def ask(
        self, population: Population, stages_for: Callable[[Portfolio], Sequence[Stage]]
    ) -> Population:
        self.population = population
        self._note_best(population)  # a migrant
        if self._has_ended():
            self._close_search()
            self._launch(stages_for)
        self._save()
        if self._first is not None:
            self.memory["starting"] = np.array(True)
            return self._first
        if self.account.search == LSHADE:
            return lshade.lshade_trials.kernel(population, self._own_context())
        return _MODULES[int(self.account.search)].sample(self._own_context())

    def tell(self, population: Population, offspring: Population) -> Population:
        account, survivors = self.account, offspring
        if account.search == NONE:
            account.typical = float(np.sort(offspring.score)[len(offspring) // 2])
        elif account.search != LSHADE:
            _MODULES[int(account.search)].learn(offspring, self._own_context(), account.best_before)
        elif not self.memory.pop("starting", False):
            survivors = lshade.lshade_survival.kernel(
                population, offspring, self._own_context(), smallest=int(self.memory["smallest"])
            )
            spread = (
                survivors.score.max() - survivors.score.min()
                if survivors.score.min() > -math.inf
                else math.inf
            )
            self.memory["converged"] = np.array(spread <= 1e-14 * abs(survivors.score[0]))
        account.search_best = max(account.search_best, self._note_best(offspring))
        account.idle = max(account.idle + (1 if self.now == account.seen else -3), 0)
        account.seen = self.now
        self._save()
        return survivors

    def _note_best(self, population: Population) -> float:
        account, row = self.account, population.score.argmax()
        if (score := float(population.score[row])) > account.best or "best" not in self.memory:
            if self.beats(score, account.best):
                account.improved_at = self.now
            account.best, self.memory["best"] = score, population.genes[row]
        return score

    def _has_ended(self) -> bool:
        account = self.account
        if account.search == NONE or self.memory.get("converged") or self.is_stuck:
            return True
        if self.now < account.search_end:
            return False
        # CMA-ES gets more for as long as it gains, and at a pace that leads to the top.
        gain, gap = account.search_best - account.search_mark, account.best - account.search_best
        pays = gain > gap / 2 and self.beats(account.search_best, account.search_mark)
        if account.search != CMA or not pays or self.now >= account.round_end:
            return True
        account.search_mark, account.search_end = account.search_best, self.now + self.budget / 20
        return False

    def _close_search(self) -> None:
        account = self.account
        if account.search == GROUPING:
            self.memory["groups"] = self.memory["group"].clip(0)
        elif (
            account.search == SQP
            and account.search_best == account.best
            and self.memory["converged"]
        ):
            account.polished = account.best
        if account.search in (SQP, CMA) and account.best >= INFEASIBLE:
            same = not self.beats(account.best, account.search_best, 1e-6)
            new = account.agreeing > 0 and self.beats(account.best, account.best_before, 1e-6)
            account.agreeing = account.agreeing + 1 if same and not new else -math.inf
        for name in self.memory.keys() - set(_KEPT):
            del self.memory[name]

    def _launch(self, stages_for: Callable[[Portfolio], Sequence[Stage]]) -> None:
        account, unlimited = self.account, self.is_unlimited
        if unlimited and account.agreeing >= AGREEING:
            self.context.stop()
        while True:
            stages = stages_for(self)
            going = 0 <= account.stage < len(stages) and self.allowance > 0
            if going and stages[int(account.stage)].launch(self):
                account.launches += 1
                return
            account.stage, account.launches = account.stage + 1, 0
            if not account.rounds or account.stage >= len(stages):
                late = account.improved_at > account.round_start + self.budget / 3
                if unlimited and account.rounds and (not late or account.rounds >= _MOST_ROUNDS):
                    self.context.stop()
                self._open_round()
            left = account.round_end - self.now
            account.stage_end = self.now + stages_for(self)[int(account.stage)].share * left

    def _open_round(self) -> None:
        account, left = self.account, self.context.evaluations_left
        usual = _ROUND * self.context.genome.size * 2.0 ** min(account.rounds, 30)
        account.round_start, account.round_end = (
            self.now,
            self.now + (left if left < math.inf else usual),
        )
        account.rounds, account.stage = account.rounds + 1, 0

    def _own_context(self) -> Context:
        """The run, with the progress of the present search."""
        account, run = self.account, self.context
        progress = min(
            (self.now - account.search_start) / (account.search_end - account.search_start), 1
        )
        return Context(
            run.representation,
            run.rng,
            progress or 1e-9,
            run.memory,
            run.problem,
            run.toolbox,
            run._ledger,
        )

    def _save(self) -> None:
        self.memory["account"] = np.array([*vars(self.account).values()], float)
