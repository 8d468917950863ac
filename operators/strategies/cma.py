"""Active CMA-ES within bounds, restarted with a growing population (Auger and Hansen, 2005).

The constants follow Hansen, "The CMA Evolution Strategy: A Tutorial" (2016), with negative weights,
except that the rank-μ update is faster, which saves evaluations.
A Cholesky factor stands for the square root of C (Krause, Arbonès and Igel, 2016), and the
diagonal form is that of Ros and Hansen (2008).
"""

import math
from functools import lru_cache
from typing import Annotated

import numpy as np
import scipy
from deap.base import Toolbox

from evoframe._support.annotations import Array, Range
from evoframe._support.limits import require_memory
from evoframe.core import NUMERIC, Context, Genome, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.population import INFEASIBLE
from evoframe.operators.initialization import n_given, ranges
from evoframe.operators.strategies.search import Search, filling

_SIGMA = 0.25
_FULL_UP_TO = 100  # variables; beyond, only the diagonal of C is learnt
_LARGEST_SIZE = 2**12  # restarts grow no further
_EDGE = 0.05  # the share of a range, at either end, over which samples are bent onto the bound
_FLAT = 1e-13  # a spread of scores, as a share of the score, that is only rounding
_TINY = 1e-13  # a standard deviation, as a share of the first
_SHRINKAGE = 0.7  # the share of a population that is lost as `context.progress` goes to 1
_HOPELESS = 1e-3  # a spread of scores, as a share of the way to an earlier run's best


def cma(toolbox: Toolbox) -> None:
    """CMA-ES, which learns the scale and the correlation of the variables."""
    toolbox.register("start", cma_start)
    toolbox.register("vary", cma_sample)
    toolbox.register("survive", cma_update)


@start(genomes=[NUMERIC], trusted=True, needs_order=True, min_population=3)
def cma_start(
    population: Population,
    context: Context,
    *,
    sigma: Annotated[float, Range(1e-12)] = _SIGMA,
    diagonal: bool | None = None,
) -> Population:
    """Centre a normal distribution on the first individual, and sample it.

    The population's size is 4 + 3·ln(variables) unless the run gives one. Individuals given as
    `initial`, or a problem's `x0`, take the first places.

    Parameters
    ----------
    sigma : float
        The first standard deviation, as a share of each gene's range. Without bounds, the range is
        four standard deviations of the individuals that the toolbox draws.
    diagonal : bool, optional
        Learn only each variable's scale, which costs far less. The default does so beyond 100.
    """
    context.memory.update(first_sigma=sigma)
    search = _begun(context, population.genes[0], context.population_size or 0, diagonal)
    first, given = search.ask(population, _steady(context)), population[: n_given(context)]
    if len(given):  # they are no sample of the distribution, so it learns nothing from this batch
        search.z = search.z[:0]
    return Population.concatenate([given, first[len(given) :]])


@variation(genomes=[NUMERIC], trusted=True, needs_order=True, reads=())
def cma_sample(
    population: Population, context: Context, *, growth: Annotated[float, Range(1)] = 2.0
) -> Population:
    """Draw offspring from the distribution. Once it has converged, restart from a new individual.

    Parameters
    ----------
    growth : float
        Each restart multiplies the population's size by this.
    """
    leader, search = population.score.argmax(), CMA.within(context.memory)
    if "mean" not in context.memory:
        _begun(context, population.genes[leader], max(len(population), 3), None)
    if search.converged:
        size = max(min(round(growth * search.size), _LARGEST_SIZE), search.size)
        _begun(context, context.sample(1).genes[0], size, search.C.ndim == 1)
    elif population.score[leader] > search.to_beat:  # a migrant, or the best of those given
        search.mean = _unbent(population.genes[leader, search.free], search.edges)
        search.to_beat = population.score[leader]
    return search.ask(population, _steady(context))


@survival(genomes=[NUMERIC], trusted=True, needs_order=True, generational=True, reads=())
def cma_update(population: Population, offspring: Population, context: Context) -> Population:
    """Move the mean toward the better offspring, and adapt the covariance and the step size."""
    if len(context.memory.get("z", ())):
        search = CMA.within(context.memory)
        search.tell(population, offspring, context)
        search.to_beat = max(search.to_beat, offspring.score.max())
    return offspring


def _begun(context: Context, origin: Array, size: int, diagonal: bool | None) -> "CMA":
    """Put a search of every gene that can vary into the run's memory."""
    varies = context.genome.low < context.genome.high
    free = np.flatnonzero(varies) if varies.any() else np.arange(1)
    scale = context.memory.get("first_sigma", _SIGMA) * ranges(context)[free]
    search = CMA(context.genome, origin, free, scale, size or usual_size(len(free)), diagonal)
    context.memory.update(vars(search), converged=False)
    return CMA.within(context.memory)


def _steady(context: Context) -> Context:
    """As a strategy, CMA-ES keeps its population's size, whatever the workers and the budget."""
    return context.derived(n_workers=1, progress=0)


class CMA(Search):
    """One run over the `free` genes, whose first standard deviations are `scale`."""

    def __init__(
        self, genome: Genome, x: Array, free: Array, scale: Array, size: int, diagonal: bool | None
    ) -> None:
        n = len(free)
        if not (diagonal := n > _FULL_UP_TO if diagonal is None else diagonal):
            require_memory(80 * n**2, f"A covariance of {n:,} genes", "Set start.diagonal=True.")
        half = genome.integer[free] / 2  # so that the end values get as much room as the others
        low, high = genome.low[free] - half, genome.high[free] + half
        margin = _EDGE * np.where(np.isfinite(high - low), high - low, scale) + 1e-300
        self.edges = np.array([low + margin, high - margin, margin])
        self.x, self.free, self.mean = np.array(x, float), free, _unbent(x[free], self.edges)
        self.size, self.scale, self.sigma = size, scale + 1e-300, 1.0
        self.C = self.factor = np.ones(n) if diagonal else np.eye(n)
        self.sigma_path = self.path = np.zeros(n)
        self.iteration, self.bests, self.best_median = 0, np.empty(0), -math.inf
        self.improved_at = 0

    def ask(self, population: Population, context: Context) -> Population:
        n = len(self.free)
        lost = 0 if context.noisy else int(self.size * _SHRINKAGE * context.progress) // 4 * 4
        size = filling(max(self.size - lost, min(self.size, 2 * usual_size(n))), context)
        self.z = context.rng.standard_normal((size, n))
        points = self.mean + self._correlated(self.z) * (self.sigma * self.scale)
        points, beyond = _bent(points, self.edges)
        self.strayed = np.square(beyond / self._deviations()).sum(1) if len(beyond) else beyond
        return self._batch(points, context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        if (size := len(batch)) != len(self.z):
            return batch
        genome, order, n = context.genome, batch.best_first(), len(self.free)
        best, median = batch.score.item(order[0]), batch.score.item(order[size // 2])
        if len(self.strayed):  # mirror images of the function pull other ways, so they cost ranks
            order = order[(np.arange(size) + size / 2 * self.strayed[order]).argsort(kind="stable")]
        rates = _Rates(n, size, self.C.ndim == 1)
        sound = self._update(self.z.take(order, 0), rates)
        if genome.has_integers:
            # A floor on an integer's deviation keeps it moving (Marty et al., 2024).
            floor = min(rates.mu_eff / n, 0.2) * genome.integer[self.free]
            self.scale = self.scale * np.maximum(floor / self._deviations(), 1)
        elif best == median:  # a plateau
            self.sigma *= 1.4
        self.converged = not sound or self._has_converged(best, median)
        return batch

    def _correlated(self, z: Array) -> Array:
        return z * self.factor if self.factor.ndim == 1 else z @ self.factor.T

    def _deviations(self) -> Array:
        variances = self.C if self.C.ndim == 1 else self.C.diagonal()
        return np.sqrt(variances) * (self.sigma * self.scale)

    def _update(self, z: Array, r: "_Rates") -> bool:
        """Learn from standard normal vectors, the best first. Return False if C is degenerate."""
        n, y = len(self.free), self._correlated(z)
        step, z_step = r.good @ y[: len(r.good)], r.good @ z[: len(r.good)]
        self.mean = self.mean + self.sigma * self.scale * step
        self.iteration += 1

        gain = math.sqrt(r.c_sigma * (2 - r.c_sigma) * r.mu_eff)
        self.sigma_path = (1 - r.c_sigma) * self.sigma_path + gain * z_step
        length = math.sqrt(self.sigma_path @ self.sigma_path) / r.expected_norm
        self.sigma *= math.exp(min(1, r.c_sigma / r.d_sigma * (length - 1)))

        # While σ grows fast the path stalls, or it would stretch C as well.
        limit = (1.4 + 2 / (n + 1)) * math.sqrt(1 - (1 - r.c_sigma) ** (2 * self.iteration))
        stalls, share = length >= limit, r.c_c * (2 - r.c_c)
        self.path = (1 - r.c_c) * self.path + (not stalls) * math.sqrt(share * r.mu_eff) * step
        decay, weights = r.decay + stalls * r.c_1 * share, r.c_mu * r.weights
        weights[len(r.good) :] *= n / np.square(z[len(r.good) :]).sum(axis=1)
        if self.C.ndim == 1:
            self.C = decay * self.C + r.c_1 * self.path**2 + weights @ y**2
            self.factor = np.sqrt(np.abs(self.C))
            return bool(self.C.min() > 0)
        self.C = decay * self.C + (r.c_1 * self.path)[:, None] * self.path + (y.T * weights) @ y
        self.factor, failed = scipy.linalg.lapack.dpotrf(self.C, lower=True)
        return not failed

    def _has_converged(self, best: float, median: float) -> bool:
        n, window = len(self.free), 10 + 10 * len(self.free) // self.size
        self.bests = np.concatenate((self.bests[1 - window :], (best,)))
        if median > self.best_median:
            self.best_median, self.improved_at = median, self.iteration
        if self.iteration % 4 and self.iteration > 1:  # nothing below changes in a hurry
            return False
        deviations, stalled = self._deviations(), self.iteration - self.improved_at
        if not deviations.max() < 1e100 or stalled > 60 + 30 * n**1.5 / self.size:
            return True
        if (deviations < _TINY * self.scale + 1e-15 * np.abs(self.mean)).all():
            return True
        top = float(self.bests.max())
        if len(self.bests) < window or top == -math.inf:
            return len(self.bests) >= window
        spread = top - min(float(self.bests.min()), median)
        alike = (self.to_beat < INFEASIBLE) == (top < INFEASIBLE)
        behind = self.to_beat - top if alike else abs(top)
        return spread <= max(_FLAT * abs(top), _HOPELESS * behind)


def usual_size(n: int) -> int:
    """The default λ for n variables."""
    return 4 + int(3 * math.log(max(n, 1)))


@lru_cache(maxsize=32)
class _Rates:
    """The weights and learning rates for n variables and a population of `size`."""

    def __init__(self, n: int, size: int, diagonal: bool) -> None:
        self.weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        good, bad = self.weights[: size // 2], self.weights[size // 2 :]
        mu_eff, mu_eff_bad = (float(w.sum() ** 2 / (w @ w)) for w in (good, bad))
        speed = (n + 2) / 3 if diagonal else 1
        c_1 = min(speed * 2 / ((n + 1.3) ** 2 + mu_eff), 0.5)
        c_mu = min(1 - c_1, speed * 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
        if not diagonal:  # a low rate can be raised safely, but a high one forgets too soon
            c_mu = max(c_mu, min(1.5 * c_mu, 0.3))
        # The last limit keeps C positive definite. The tutorial's, with n, allows for all bad steps
        # lying on one line, which doesn't happen, and all but ends their use in large populations.
        room = (1 - c_1 - c_mu) / (c_mu * (n if diagonal else min(n, 4)))
        good /= good.sum()
        bad *= min(1 + c_1 / c_mu, 1 + 2 * mu_eff_bad / (mu_eff + 2), room) / -bad.sum()
        self.good, self.mu_eff, self.c_1, self.c_mu = good, mu_eff, c_1, c_mu
        self.c_sigma = (mu_eff + 2) / (n + mu_eff + 3)
        self.d_sigma = 1 + self.c_sigma + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1)
        self.c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
        self.decay = 1 - c_1 - c_mu * float(self.weights.sum())  # of C
        self.expected_norm = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))


def _bent(points: Array, edges: Array) -> tuple[Array, Array]:
    """Move points into the bounds: unchanged inside, a parabola at an edge, mirrored beyond.

    A minimum on a bound is then smooth. Also returns how far each gene lay beyond the mirror, or
    no rows if no point came near an edge.
    """
    inside, margin = np.minimum(np.maximum(points, edges[0]), edges[1]), edges[2]
    if not np.count_nonzero(excess := points - inside):
        return points, points[:0]
    beyond = np.abs(excess) - 2 * margin
    inward = np.where(beyond < 2 * margin, beyond * (beyond / (4 * margin)), beyond - margin)
    return inside + np.sign(excess) * (margin - inward), np.maximum(beyond, 0)


def _unbent(point: Array, edges: Array) -> Array:
    low, high, margin = edges
    inside = point.clip(low, high)
    to_bound = np.maximum(margin - np.abs(point - inside), 0)
    return inside + np.sign(point - inside) * 2 * (margin - np.sqrt(margin * to_bound))
