"""The default of `minimize`: a schedule of searches that take turns, and share one budget."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from deap.base import Toolbox

from evoframe._support.annotations import Array
from evoframe.core import NUMERIC, PERMUTATION, Context, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.population import CONSTRAINTS, INFEASIBLE
from evoframe.operators.initialization import magnitudes, n_given, ranges, resized, start_of
from evoframe.operators.mixed import mixed_mutation, ordinal
from evoframe.operators.strategies import surrogate
from evoframe.operators.strategies.auto.annealing import Annealing
from evoframe.operators.strategies.auto.grouping import Grouping
from evoframe.operators.strategies.auto.neighbours import Neighbours
from evoframe.operators.strategies.auto.sqp import SQP
from evoframe.operators.strategies.cma import CMA, usual_size
from evoframe.operators.strategies.search import Search, Stored, unevaluated
from evoframe.operators.strategies.shade import LSHADE, lshade

_GENOMES = (NUMERIC, PERMUTATION)
_MOST_FOR_SQP = 1000  # variables; its Hessian is dense
_SMALL_BUDGET = 50  # evaluations for each variable
_ROUND = 2000  # evaluations for each variable in the first round, where there is no budget
_PATIENCE = 20  # times a batch's usual wait, after which its search is given up
_MOST_ROUNDS = 4  # without any limit; each is twice as long as the one before
_AGREEING = 4  # so many searches that all end at one value end a run without any limit
_IDLE = 20  # generations with only known points end a search; one with new points undoes three
_SAME = 1e-9  # a difference in score, as a share of all that was gained, that is none
_SEARCHES = {kind.__name__: kind for kind in (Annealing, CMA, Grouping, LSHADE, Neighbours, SQP)}

# A function that gives the next search, or None once the stage is over, and the stage's share of
# what is left of the round.
Stage = tuple[Callable[[], Search | None], float]


def auto(toolbox: Toolbox) -> None:
    """A surrogate, SQP, CMA-ES, L-SHADE and annealing, chosen by the space and the budget."""
    genome = getattr(getattr(toolbox, "problem", toolbox), "genome", None)
    if not (genome and genome.permutations):
        lshade(toolbox)  # for its parts
    toolbox.register("start", auto_start)
    toolbox.register("vary", auto_vary)
    toolbox.register("survive", auto_survive)
    toolbox.register("mutate", mixed_mutation)


@start(genomes=_GENOMES, trusted=True, needs_order=True)
def auto_start(population: Population, context: Context) -> Population:
    """Begin with a small sample of the space, or with as many points as the run asks for."""
    if _has_few_evaluations(context):
        return surrogate.surrogate_start.kernel(population, context)
    usual = int(min(2 * context.genome.size + 2, max(context.evaluations_left // 8, 1)))
    usual += -usual % context.n_workers
    return resized(population, context.population_size or usual, context)


@variation(genomes=_GENOMES, trusted=True, needs_order=True, stops=True, asynchronous=True)
def auto_vary(population: Population, context: Context) -> Population:
    """Ask the present search for points, or start the next search if it has ended.

    L-SHADE's turns read the slots `donor`, `recombine` and `accept`, and annealing reads `mutate`.
    A run without any limit ends once restarts find no improvement, unless it is asynchronous.
    """
    if _has_few_evaluations(context):
        return surrogate.surrogate_vary.kernel(population, context)
    with np.errstate(all="ignore"):  # scores may be infinite
        return Schedule.of(population, context).ask()


@survival(genomes=_GENOMES, trusted=True, needs_order=True)
def auto_survive(population: Population, offspring: Population, context: Context) -> Population:
    """Hand the evaluated points to the search that asked for them."""
    if _has_few_evaluations(context):
        return surrogate.surrogate_survive.kernel(population, offspring, context)
    if "schedule" not in context.memory:  # the first sample
        return offspring
    with np.errstate(all="ignore"):
        return Schedule.of(population, context).tell(offspring)


def _has_few_evaluations(context: Context) -> bool:
    begun = "schedule" in context.memory
    return not begun and surrogate.suits(context.genome, context.settings, context.n_evaluations)


class Schedule(Stored):
    """Rounds of stages, each of which runs searches in turn. Times are counts of evaluations."""

    __slots__ = ("context", "now", "population", "search")  # for one step, and not stored
    context: Context
    now: int
    population: Population
    search: Any

    rounds = round_end = budget = 0.0  # the budget is that of the round
    stage = launches = 0  # searches in this stage
    running = ""  # the class of the search
    stage_end = search_start = search_end = 0.0
    search_best = -math.inf
    idle = asked_at = 0
    workers = 1  # in an asynchronous run, the most points that were ever pending at once
    n_asked = 0  # the rows of the last batch that the search asked for; 0 once they are told

    best = np.empty(0)  # the genes of the best point so far
    best_score = -math.inf
    improved_at = 0
    typical_score = math.nan  # the median of the first sample
    polished_score = -math.inf  # the best score, when a local search last converged on it
    agreeing = 0.0  # searches that ended at the best score; −inf once one has not

    groups = np.empty(0, int)  # of the reals that interact
    before_pass = -math.inf  # the best score, before the last pass over all groups

    @classmethod
    def of(cls, population: Population, context: Context) -> Self:
        """Take up the run's schedule, or else begin one."""
        self = cls.within(context.memory.setdefault("schedule", {}))
        self.context, self.population, self.now = context, population, context.n_evaluations
        self.search = self.running and _SEARCHES[self.running].within(context.memory["search"])
        return self

    @property
    def allowance(self) -> float:
        """The evaluations that are left to this stage."""
        return self.stage_end - self.now

    @property
    def is_unlimited(self) -> bool:
        """Whether it is left to the searches to end the run."""
        settings = self.context.settings
        limits = (settings.max_evaluations, settings.generations, settings.time_limit)
        return all(limit is None for limit in limits) and not settings.asynchronous

    def _beats(self, score: float, other: float, margin: float = 1e-6) -> bool:
        """Whether `score` is better by more than a `margin` of all that the run has gained."""
        if not other >= INFEASIBLE:
            return score > other * (1 - margin)
        best, typical = self.best_score, self.typical_score
        gained = best - typical if typical >= INFEASIBLE else abs(best)
        scale = min(gained, max(abs(best), _SAME * gained))
        return score - other > margin * scale + 1e-14 * abs(other)

    def ask(self) -> Population:
        """Return the batch of the running search, or of the next, and work for idle workers."""
        context, search = self.context, self.search
        self._note_best(self.population)  # it may hold a migrant
        if not context.asynchronous:
            self.workers = context.n_workers
        else:
            self.workers = max(self.workers, len(context.evaluations.pending()) + 1)
            if self.n_asked:
                if self.now - self.asked_at <= _PATIENCE * (self.n_asked + self.workers):
                    return self._spare_points(1)
                self.search_end = self.now
        if not search or search.converged or self.idle >= _IDLE or self.now >= self.search_end:
            self._launch()
        batch = self.search.ask(self.population, self._search_context())
        self.n_asked, self.asked_at = len(batch), self.now
        if context.asynchronous:
            return batch.with_columns(asked_at=np.full(len(batch), self.now))
        if self.workers > 1 and (spare := -(~self._known(batch)).sum() % self.workers):
            return Population.concatenate([batch, self._spare_points(spare)])
        return batch

    def tell(self, batch: Population) -> Population:
        """Hand the search what it asked for, and return the next population."""
        best = self._note_best(batch)
        if self.context.asynchronous and batch.column("asked_at")[0] != self.asked_at:
            return self.population
        if self.n_asked < len(batch):
            best = self._note_best(batch := batch[: self.n_asked])
        self.search_best, self.n_asked = max(self.search_best, best), 0
        self.idle = max(self.idle + (1 if self.now == self.asked_at else -3), 0)
        return self.search.tell(self.population, batch, self._search_context())

    def _spare_points(self, n: int) -> Population:
        """Points that the search has not asked for, and is not told of."""
        mutants = self.context.mutate(unevaluated(np.tile(self.best, (8 * n, 1)), self.context))
        return mutants[self._known(mutants).argsort(kind="stable")[:n]]

    def _known(self, batch: Population) -> Array:
        """Mark the rows that will cost no evaluation."""
        context, known = self.context, ~np.isnan(batch.score)
        return known | context.evaluations.known(batch.genes) if context.settings.cache else known

    def _search_context(self) -> Context:
        """The run, with the progress and the memory of the search."""
        used = (self.now - self.search_start) / (self.search_end - self.search_start)
        progress, memory = min(used, 1) or 1e-9, vars(self.search)
        return self.context.derived(progress=progress, memory=memory, n_workers=self.workers)

    def _note_best(self, population: Population) -> float:
        row = population.score.argmax()
        if (score := population.score.item(row)) > self.best_score or not len(self.best):
            if self._beats(score, self.best_score, _SAME):
                self.improved_at = self.now
            self.best_score, self.best = score, population.genes[row]
        return score

    def _begin(self) -> None:
        if self.context.generation > 1:  # from a checkpoint that has no schedule
            self._note_best(self.context.evaluations.best)
        self.typical_score = float(np.sort(self.population.score)[len(self.population) // 2])
        genome, start = self.context.genome, start_of(self.context)
        width, self.ranges = genome.high - genome.low, ranges(self.context)
        self.n_free = np.count_nonzero(width)
        self.quantities = np.flatnonzero(ordinal(genome) & (width > 0))
        self.reals = np.flatnonzero(~genome._discrete & (width > 0))
        # Bounds don't tell a gene's size if there are none, or if x0 is far smaller.
        self.unscaled = np.isinf(width) | (start is not None and width > 1000 * magnitudes(start))

    def _close_search(self) -> None:
        search, best = self.search, self.best_score
        if isinstance(search, SQP) and search.converged and self.search_best == best:
            self.polished_score = best
        if isinstance(search, SQP | CMA) and best >= INFEASIBLE:
            new = self.agreeing > 0 and self._beats(best, search.to_beat)
            differs = new or self._beats(best, self.search_best)
            self.agreeing = -math.inf if differs else self.agreeing + 1
        if self.agreeing >= _AGREEING and self.is_unlimited:
            self.context.stop()

    def _launch(self) -> None:
        if self.search:
            self._close_search()
        else:
            self._begin()
        while not (self.allowance > 0 and (search := self._stages()[self.stage][0]())):
            self.stage, self.launches = self.stage + 1, 0
            if not self.rounds or self.stage >= len(self._stages()):
                self._open_round()
            self.stage_end = self.now + self._stages()[self.stage][1] * (self.round_end - self.now)
        search.to_beat, self.launches = self.best_score, self.launches + 1
        self.search, self.running, self.idle = search, type(search).__name__, 0
        self.context.memory["search"], self.search_best = vars(search), -math.inf
        self.search_start = self.now
        self.search_end = min(self.now + search.evaluations, self.stage_end)

    def _open_round(self) -> None:
        late = self.improved_at > self.round_end - self.budget * 2 / 3
        if self.rounds and self.is_unlimited and (not late or self.rounds >= _MOST_ROUNDS):
            self.context.stop()
        self.budget = self.context.evaluations_left
        if self.budget == math.inf:
            self.budget = _ROUND * self.context.genome.size * 2.0 ** min(self.rounds, 30)
        self.rounds, self.round_end, self.stage = self.rounds + 1, self.now + self.budget, 0
        self.constrained = CONSTRAINTS in self.population.columns  # which picks the round's stages

    def _stages(self) -> list[Stage]:
        """List the stages of a round. The last is annealing, which can start in any space."""
        n, orders = max(len(self.quantities), 1), self.context.genome.permutations
        polish, evolve, adapt, anneal = self._polish, self._evolve, self._adapt, self._anneal
        finish: list[Stage] = [(polish, 0.5), (self._restart_nearby, 1), (anneal, 1)]
        if self.context.noisy:
            plain = len(self.quantities) == self.n_free > 0
            return [(self._average_out if plain else anneal if orders else evolve, 1), (anneal, 1)]
        if orders:
            return [(anneal, 0.9 if len(self.reals) else 1), *finish]
        if len(self.reals) < self.n_free:
            beside, climb = self._descend_beside, (self._climb, 1)
            near = [(polish, 0.2), (beside, 0.7 * self.constrained), climb, (anneal, 0.25)]
            far = [(beside, 0.2), (adapt, 0.35), (evolve, 0.6), climb, (anneal, 0.5)]
            return [*near, *far, *finish]
        if self.budget < _SMALL_BUDGET * n:
            return [(self._descend, 1), *finish]
        descent = (self._descend, min(0.6, max(0.1, 200 * (n + self.workers - 1) / self.budget)))
        if self.constrained:
            far = [(self._descend_elsewhere, 0.25), (evolve, 0.8), (polish, 0.3), (adapt, 0.9)]
            return [descent, *far, *finish]
        near = [descent, (self._confirm, 0.3), (self._descend_by_factors, 0.8)]
        apart = [(self._find_groups, 0.1), (self._evolve_groups, 0.6)]
        far = [(adapt, 0.92), (self._descend_elsewhere, 0.1), (polish, 0.8), (evolve, 0.95)]
        return [*near, *apart, *far, *finish]

    def _sqp(self, x: Array, by_factors: bool = False) -> SQP | None:
        if not 0 < len(free := self.reals) <= min(_MOST_FOR_SQP, self.allowance / 3):
            return None
        scale = np.where(self.unscaled, magnitudes(x) * (0.04 if by_factors else 4), self.ranges)
        return SQP(self.context.genome, x, free, scale[free], self.unscaled[free] & by_factors)

    def _cma(self, x: Array, sigma: float, size: float | None = None) -> CMA | None:
        """By default, the largest population that can still converge in this stage."""
        free, usual = self.quantities, usual_size(len(self.quantities))
        if size is None:
            size = min(self.allowance / (80 + 8 * len(free)), 16 * usual)
        scale, size = sigma * self.ranges[free], int(max(size, usual))
        return CMA(self.context.genome, x, free, scale, size, None) if len(free) else None

    def _anywhere(self) -> Array:
        """The best point's choices, with quantities drawn anew and pulled halfway to the middle."""
        drawn = self.context.sample(4).genes.mean(axis=0)
        return np.where(ordinal(self.context.genome), drawn, self.best)

    def _descend(self) -> Search | None:
        """A descent from the user's starting point, and from the best unless it ended there."""
        if not self.running and self.context.generation == 1 and n_given(self.context) == 1:
            initial = self.context.settings.initial
            return self._sqp(initial.genes[0] if initial else self.context.problem.start)
        return self._polish(tries=2)

    def _polish(self, tries: int = 1) -> SQP | None:
        wanted = self.launches < tries and self.best_score > self.polished_score
        return self._sqp(self.best) if wanted else None

    def _descend_by_factors(self) -> Search | None:
        """Descents on a logarithmic scale, from points up to a hundredfold off the start."""
        context, rng = self.context, self.context.rng
        if not self.unscaled[self.reals].any():
            return None
        start = self.best if (given := start_of(context)) is None else given
        drawn = start * 100 ** rng.uniform(-1, 1, len(start)) if self.launches else start
        drawn = np.where(self.unscaled & (start != 0), drawn, context.sample(1).genes[0])
        if self.launches % 2:
            drawn = np.where(rng.random(len(start)) < 0.5, self.best, drawn)
        return self._sqp(context.genome.repair(drawn), by_factors=True)

    def _descend_beside(self) -> Search | None:
        """Solve for the reals beside other whole numbers and choices, near the best point's."""
        descent = None if self.launches else self._sqp(self.best)
        return descent and Neighbours(self.context.genome, descent)

    def _descend_elsewhere(self) -> Search | None:
        """Descents from random points: many, if no other search has found a better optimum."""
        if self.agreeing >= _AGREEING:
            return None
        if not (self.constrained or self._beats(self.best_score, self.polished_score)):
            self.stage_end = max(self.stage_end, self.round_end - self.budget / 8)
        if (search := self._sqp(self.context.sample(1).genes[0])) and not self.constrained:
            search.at_once = 8
        return search

    def _confirm(self) -> Search | None:
        """Without a limit, short searches that all agree with the first descent end the run."""
        if not (self.is_unlimited and self.agreeing > 0):
            return None
        return self._descend_elsewhere() if self.launches else self._cma(self._anywhere(), 0.2, 0)

    def _adapt(self) -> Search | None:
        """One run of CMA-ES from afar. A large population sees the trend beneath local optima."""
        return None if self.launches else self._cma(self._anywhere(), 0.2)

    def _restart_nearby(self) -> Search | None:
        """Small runs of CMA-ES from the best point, the first of them a close one."""
        reach = self.context.rng.uniform(1, 2.5) if self.launches else 3
        return self._cma(self.best, 10**-reach) if len(self.reals) else None

    def _average_out(self) -> Search | None:
        """Under noise, a large population's mean is far better than any one sample of it."""
        x = self.population.genes.mean(axis=0) if self.launches else self._anywhere()
        return self._cma(x, 0.05 if self.launches else 0.25, self.budget / (30 + 6 * len(x)))

    def _evolve(self) -> Search | None:
        """L-SHADE over all variables, from a population of its own."""
        n = len(self.best)
        return LSHADE(self.best, np.arange(n), self.allowance) if self.allowance > 20 * n else None

    def _find_groups(self) -> Search | None:
        if isinstance(self.search, Grouping):
            self.groups = self.search.group.clip(0)
        n = len(self.reals)
        wanted = not len(self.groups) and n > 1 and self.allowance > n * (n + 3) / 2
        return Grouping(self.context, self.reals) if wanted else None

    def _evolve_groups(self) -> Search | None:
        """L-SHADE on one group at a time and then a descent, repeated for as long as that pays."""
        count = self.groups.max(initial=0) + 1
        passes, group = divmod(self.launches, count + 1)
        if not group:
            if count < 2 or (passes > 1 and not self._beats(self.best_score, self.before_pass)):
                return None
            self.before_pass = self.best_score
        if group == count:
            return self._sqp(self.best)
        free, shares = self.reals[self.groups == group], np.bincount(self.groups) ** 1.5
        fair = 0.6 * self.allowance * shares[group] / shares[group:].sum()
        return LSHADE(self.best, free, min(200 * len(free) ** 2 * 2**passes, fair))

    def _climb(self) -> Search | None:
        """Where nothing is real, a walk that takes no step down, for as long as it gains."""
        wanted = not (self.launches or len(self.reals))
        return Annealing(self.best, self.best_score, 25 * len(self.best)) if wanted else None

    def _anneal(self) -> Search:
        if self.idle >= _IDLE:
            return Annealing(self.context.sample(1).genes[0], -math.inf)
        return Annealing(self.best, self.best_score)
