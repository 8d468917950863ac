"""The order in which `auto` tries its searches, and their shares, for each kind of space."""

from collections.abc import Sequence

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.operators.mixed import ordinal
from evoframe.operators.strategies import annealing, cma, grouping, lshade, sqp, surrogate
from evoframe.operators.strategies.covariance import usual_size
from evoframe.operators.strategies.portfolio import (
    AGREEING,
    ANNEALING,
    CMA,
    GROUPING,
    LSHADE,
    SQP,
    SURROGATE,
    Portfolio,
    Stage,
)

_MOST_FOR_SQP = 1000  # variables; its Hessian is dense
_MOST_FOR_SURROGATE = 40  # variables
_SMALL_BUDGET = 50  # evaluations for each variable


def stages_for(run: Portfolio) -> Sequence[Stage]:
    """Choose the stages of a round. The last is annealing, which can start in any space."""
    genome, n = run.context.genome, max(len(_quantities(run)), 1)
    if getattr(run.context.problem, "_noisy", False):
        plain = len(_quantities(run)) == (genome.low < genome.high).sum() > 0
        first = _average_out if plain else _anneal if genome.permutations else _evolve
        return [Stage(first, 1), Stage(_anneal, 1)]
    finish = [Stage(_polish, 0.5), Stage(_restart_nearby, 1), Stage(_anneal, 1)]
    if genome.permutations:
        return [Stage(_anneal, 0.9 if len(_reals(run)) else 1), *finish]
    if len(_reals(run)) < (genome.low < genome.high).sum():
        return [
            Stage(_model, 1),
            Stage(_polish, 0.2),
            Stage(_anneal, 0.25),
            Stage(_polish, 0.1),
            Stage(_adapt, 0.25),
            Stage(_evolve, 0.6),
            Stage(_anneal_briefly, 0.5),
            *finish,
        ]
    if run.budget < _SMALL_BUDGET * n:
        return [Stage(_model, 0.6), Stage(_polish, 1), *finish]
    descent = Stage(_descend, min(0.6, max(0.1, 200 * n / max(run.budget, 1))))
    if CONSTRAINTS in run.population.columns:
        return [
            descent,
            Stage(_descend_elsewhere, 0.25),
            Stage(_evolve, 0.8),
            Stage(_polish, 0.3),
            Stage(_adapt, 0.6),
            *finish,
        ]
    return [
        descent,
        Stage(_confirm, 0.3),
        Stage(_find_groups, 0.1),
        Stage(_evolve_groups, 0.6),
        Stage(_adapt, 0.7),
        Stage(_descend_elsewhere, 0.1),
        Stage(_evolve, 0.5),
        Stage(_polish, 0.3),
        Stage(_adapt_again, 0.9),
        *finish,
    ]


def _quantities(run: Portfolio) -> Array:
    genome = run.context.genome
    return np.flatnonzero(ordinal(genome) & (genome.low < genome.high))


def _reals(run: Portfolio) -> Array:
    genome = run.context.genome
    return np.flatnonzero(~genome._discrete & (genome.low < genome.high))


def _local_search(run: Portfolio, origin: Array) -> bool:
    if not 0 < len(free := _reals(run)) <= min(_MOST_FOR_SQP, run.allowance / 3):
        return False
    sqp.begin(run.context, origin, free, run.memory["ranges"][free])
    return run.launched(SQP)


def _descend(run: Portfolio) -> bool:
    """One local search: from the user's starting point, or else from the best so far."""
    first = run.account.search_start == 0 and cma.n_given(run.context) == 1
    return not run.account.launches and _local_search(
        run, run.population.genes[0] if first else run.best
    )


def _descend_elsewhere(run: Portfolio) -> bool:
    """Local searches from random points. One that finds a better optimum earns another's length."""
    account = run.account
    if account.agreeing >= AGREEING:
        return False
    if account.launches and run.beats(account.best, account.best_before, 1e-3):
        account.stage_end = min(
            account.stage_end + run.now - account.search_start, account.round_end
        )
    return _local_search(run, run.context.sample(1).genes[0])


def _confirm(run: Portfolio) -> bool:
    """Without a limit, short searches that all agree with the first descent end the run early."""
    if not (run.is_unlimited and 0 < run.account.agreeing < AGREEING):
        return False
    return _descend_elsewhere(run) if run.account.launches else _cma(run, _anywhere(run), 0.2, 0)


def _polish(run: Portfolio) -> bool:
    account = run.account
    return not account.launches and account.best > account.polished and _local_search(run, run.best)


def _cma(run: Portfolio, origin: Array, sigma: float, size: float, shrinkage: float = 0.7) -> bool:
    if not len(free := _quantities(run)):
        return False
    scale, size = sigma * run.memory["ranges"][free], int(max(size, usual_size(len(free))))
    cma.begin(run.context, origin, free, scale, size, shrinkage=shrinkage)
    return run.launched(CMA)


def _anywhere(run: Portfolio) -> Array:
    """The best point's choices, with quantities drawn anew and pulled halfway to their middle."""
    drawn = run.context.sample(4).genes.mean(axis=0)
    return np.where(ordinal(run.context.genome), drawn, run.best)


def _affordable(run: Portfolio) -> float:
    """The largest population with which CMA-ES can still converge in this stage."""
    return run.allowance / (60 + 6 * len(_quantities(run)))


def _adapt(run: Portfolio) -> bool:
    """One run of CMA-ES from afar. A large population sees the trend beneath local optima."""
    n = len(_quantities(run))
    run.account.cma_size = size = np.clip(_affordable(run), usual_size(n), 16 * usual_size(n))
    return not run.account.launches and _cma(run, _anywhere(run), 0.2, size)


def _adapt_again(run: Portfolio) -> bool:
    """More runs of CMA-ES, with what is left."""
    n, account = len(_quantities(run)), run.account
    if (affordable := _affordable(run)) < usual_size(n):
        return False
    account.cma_size = min(4 * account.cma_size, affordable)
    return _cma(run, _anywhere(run), 0.2, account.cma_size)


def _restart_nearby(run: Portfolio) -> bool:
    """Small runs of CMA-ES from the best point, the first of them a close one."""
    reach = run.context.rng.uniform(1, 2.5) if run.account.launches else 3
    return len(_reals(run)) > 0 and _cma(run, run.best, 10**-reach, _affordable(run))


def _average_out(run: Portfolio) -> bool:
    """Under noise, a large population's mean is far better than any one sample of it."""
    n = len(_quantities(run))
    origin = run.population.genes.mean(axis=0) if run.account.launches else _anywhere(run)
    return _cma(run, origin, 0.05 if run.account.launches else 0.25, run.budget / (30 + 6 * n), 0)


def _lshade(run: Portfolio, free: Array, evaluations: float) -> bool:
    # Along a single variable, a handful of points would soon all be the same.
    run.memory["smallest"] = smallest = np.array(lshade.SMALLEST * (3 if len(free) == 1 else 1))
    size = max(lshade.first_size(len(free), evaluations), int(smallest))
    genes = np.tile(run.best, (size, 1))
    genes[:, free] = run.context.sample(size).genes[:, free]
    first = Population.unevaluated(run.context.genome.repair(genes), len(run.context.goal.weights))
    return run.launched(LSHADE, evaluations, first)


def _evolve(run: Portfolio) -> bool:
    """L-SHADE over all variables, from a population of its own."""
    n = run.context.genome.size
    return run.allowance > 20 * n and _lshade(run, np.arange(n), run.allowance)


def _find_groups(run: Portfolio) -> bool:
    free = _reals(run)
    if "groups" in run.memory or len(free) < 2 or run.allowance < len(free) * (len(free) + 3) / 2:
        return False
    grouping.begin(run.context, free)
    return run.launched(GROUPING)


def _evolve_groups(run: Portfolio) -> bool:
    """L-SHADE on one group at a time and then a polish, over and over for as long as that pays."""
    account, groups = run.account, run.memory.get("groups", np.zeros(1, int))
    count = groups.max() + 1
    passes, group = divmod(int(account.launches), count + 1)
    if not group:
        if count < 2 or (passes > 1 and not run.beats(account.best, account.best_at_mark, 1e-6)):
            return False
        account.best_at_mark = account.best
    if group == count:
        return _local_search(run, run.best)
    free, shares = _reals(run)[groups == group], np.bincount(groups) ** 1.5
    most = 200 * len(free) ** 2 * 2**passes
    return _lshade(run, free, min(most, 0.6 * run.allowance * shares[group] / shares[group:].sum()))


def _anneal(run: Portfolio) -> bool:
    size = int(np.clip(run.allowance / 3000, 2, 32))
    if run.is_stuck:
        annealing.begin(run.context, run.context.sample(1).genes[0], -np.inf, size)
    else:
        annealing.begin(run.context, run.best, run.account.best, size)
    return run.launched(ANNEALING)


def _anneal_briefly(run: Portfolio) -> bool:
    return not run.account.launches and _anneal(run)


def _model(run: Portfolio) -> bool:
    """A surrogate, on the first points of a run."""
    if run.account.search_start or run.context.genome.size > _MOST_FOR_SURROGATE:
        return False
    surrogate.begin(run.context, run.population, run.memory["ranges"], 2 if run.budget < 200 else 4)
    return run.launched(SURROGATE, surrogate.MOST_POINTS)
