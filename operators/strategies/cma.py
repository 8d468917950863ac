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
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe._support.limits import require_memory
from evoframe._support.parameters import Range
from evoframe.core import Context, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.genome import NUMERIC
from evoframe.core.ordering import INFEASIBLE
from evoframe.operators.initialization import n_given, ranges
from evoframe.operators.strategies.search import Search, filling, placed, unevaluated

_FULL_UP_TO = 100  # variables; beyond, only the diagonal of C is learnt
_LARGEST_SIZE = 2**12  # restarts grow no further
_EDGE = 0.05  # the share of a range, at either end, over which samples are bent onto the bound
_FLAT = 1e-13  # a spread of scores, as a share of the score, that is only rounding
_TINY = 1e-13  # a standard deviation, as a share of the first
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
    sigma: Annotated[float, Range(1e-12)] = 0.25,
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
    search = _begun(context, population.genes[0], sigma, context.population_size or 0)
    if diagonal is not None:
        search.reset(population.genes[0], diagonal)
    first, given = search.ask(population, context, 1), population[: n_given(context)]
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
    leader = population.score.argmax()
    if "mean" not in context.memory:
        _begun(context, population.genes[leader], 0.25, max(len(population), 3))
    search = CMA.within(context.memory)
    if search.converged:
        search.size = max(min(round(growth * search.size), _LARGEST_SIZE), search.size)
        search.reset(context.sample(1).genes[0], search.C.ndim == 1)
    elif population.score[leader] > search.to_beat:  # a migrant, or the best of those given
        search.mean = _unbent(population.genes[leader, search.free], search.edges)
        search.to_beat = population.score[leader]
    return search.ask(population, context, 1)


@survival(genomes=[NUMERIC], trusted=True, needs_order=True, generational=True, reads=())
def cma_update(population: Population, offspring: Population, context: Context) -> Population:
    """Move the mean toward the better offspring, and adapt the covariance and the step size."""
    if len(context.memory.get("z", ())):
        search = CMA.within(context.memory)
        search.tell(population, offspring, context)
        search.to_beat = max(search.to_beat, offspring.score.max())
    return offspring


def _begun(context: Context, origin: Array, sigma: float, size: int) -> "CMA":
    """Put a search of every gene that can vary into the run's memory."""
    varies = context.genome.low < context.genome.high
    free = np.flatnonzero(varies) if varies.any() else np.arange(1)
    scale, size = sigma * ranges(context)[free], size or usual_size(len(free))
    context.memory.update(vars(CMA(context, origin, free, scale, size)), shrinkage=0)
    return CMA.within(context.memory)


class CMA(Search):
    """One run over the `free` genes. The others stay as they are in `origin`.

    `scale` holds the first standard deviations. The population loses the share `shrinkage` of its
    `size` as `context.progress` goes to 1, except under noise.
    """

    may_overrun, shrinkage = True, 0.7

    def __init__(
        self, context: Context, origin: Array, free: Array, scale: Array, size: int
    ) -> None:
        genome = context.genome
        half = genome.integer[free] / 2  # so that the end values get as much room as the others
        low, high = genome.low[free] - half, genome.high[free] + half
        margin = np.where(np.isfinite(high - low), _EDGE * (high - low), _EDGE * scale) + 1e-300
        self.edges = np.array([low + margin, high - margin, margin])
        self.free, self.first_scale, self.size = free, scale + 1e-300, size
        self.reset(origin, diagonal=len(free) > _FULL_UP_TO)

    def reset(self, origin: Array, diagonal: bool) -> None:
        """Centre the first distribution on `origin`."""
        n = len(self.free)
        if not diagonal:
            require_memory(80 * n**2, f"A covariance of {n:,} genes", "Set start.diagonal=True.")
        self.origin, self.mean = np.array(origin, float), _unbent(origin[self.free], self.edges)
        self.scale, self.sigma, self.paths = self.first_scale, 1.0, np.zeros((2, n))
        self.C = self.factor = np.ones(n) if diagonal else np.eye(n)
        self.converged, self.iteration, self.bests = False, 0, np.empty(0)
        self.best_median, self.improved_at = -math.inf, 0

    def ask(self, population: Population, context: Context, workers: int) -> Population:
        n = len(self.free)
        lost = 0 if context.noisy else int(self.size * self.shrinkage * context.progress) // 4 * 4
        size = filling(max(self.size - lost, min(self.size, 2 * usual_size(n))), workers)
        self.z = context.rng.standard_normal((size, n))
        points = self.mean + self._correlated(self.z) * (self.sigma * self.scale)
        rows, columns, beyond = _bend(points, self.edges)
        if len(rows):
            beyond /= self._deviations()[columns]
        self.strayed = np.bincount(rows, beyond**2, size)
        return unevaluated(placed(points, self.free, self.origin), context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        if len(batch) != len(self.z):
            return batch
        genome, order, n = context.genome, batch.best_first(), len(self.free)
        # Mirror images of the function pull in other directions, so straying into them costs ranks.
        ranks = np.arange(len(order)) + len(order) / 2 * self.strayed[order]
        sound = self._update(self.z[order[ranks.argsort(kind="stable")]])
        best, median = float(batch.score[order[0]]), float(batch.score[order[len(order) // 2]])
        if genome.has_integers:
            # A floor on an integer's deviation keeps it moving (Marty et al., 2024).
            floor = min(_Rates(n, len(order), False).mu_eff / n, 0.2) * genome.integer[self.free]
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

    def _update(self, z: Array) -> bool:
        """Learn from standard normal vectors, the best first. Return False if C is degenerate."""
        from scipy.linalg.lapack import dpotrf

        n, diagonal = z.shape[1], self.C.ndim == 1
        r, y = _Rates(n, len(z), diagonal), self._correlated(z)
        good = r.weights[: r.parents]
        step = good @ y[: r.parents]
        self.mean = self.mean + self.sigma * self.scale * step
        self.iteration += 1

        sigma_path, path = self.paths
        sigma_path *= 1 - r.c_sigma
        sigma_path += math.sqrt(r.c_sigma * (2 - r.c_sigma) * r.mu_eff) * (good @ z[: r.parents])
        length = math.sqrt(sigma_path @ sigma_path) / r.expected_norm
        self.sigma *= math.exp(min(1, r.c_sigma / r.d_sigma * (length - 1)))

        decay, share = r.decay, r.c_c * (2 - r.c_c)
        path *= 1 - r.c_c
        if length < (1.4 + 2 / (n + 1)) * math.sqrt(1 - (1 - r.c_sigma) ** (2 * self.iteration)):
            path += math.sqrt(share * r.mu_eff) * step
        else:  # σ is growing fast, and the path would stretch C as well
            decay += r.c_1 * share
        weights = r.c_mu * r.weights
        weights[r.parents :] *= n / np.add.reduce(z[r.parents :] ** 2, axis=1)
        if diagonal:
            self.C = decay * self.C + r.c_1 * path**2 + weights @ y**2
            self.factor = np.sqrt(np.abs(self.C))
            return bool(self.C.min() > 0)
        self.C = decay * self.C + (r.c_1 * path)[:, None] * path + (y.T * weights) @ y
        self.factor, failed = dpotrf(self.C, lower=True)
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
        self.parents, self.mu_eff, self.c_1, self.c_mu = len(good), mu_eff, c_1, c_mu
        self.c_sigma = (mu_eff + 2) / (n + mu_eff + 3)
        self.d_sigma = 1 + self.c_sigma + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1)
        self.c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
        self.decay = 1 - c_1 - c_mu * float(self.weights.sum())  # of C
        self.expected_norm = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))


def _bend(points: Array, edges: Array) -> tuple[Array, Array, Array]:
    """Move points into the bounds: unchanged inside, a parabola at an edge, mirrored beyond.

    A minimum on a bound is then smooth. Returns the rows and columns that were moved, and how far
    each lay beyond the mirror.
    """
    rows, genes = ((points < edges[0]) | (points > edges[1])).nonzero()
    if not len(rows):
        return rows, genes, np.empty(0)
    values, (low, high, margin) = points[rows, genes], edges[:, genes]
    below = values < low
    excess = np.where(below, low - values, values - high) - 2 * margin
    width = high - low + 4 * margin
    beyond = np.abs(excess) % (2 * width)
    beyond = np.minimum(beyond, 2 * width - beyond)
    far = beyond > width / 2
    beyond = np.where(far, width - beyond, beyond)
    inward = np.where(beyond < 2 * margin, beyond**2 / (4 * margin), beyond - margin) - margin
    points[rows, genes] = np.where(below != far, low + inward, high - inward)
    return rows, genes, np.maximum(excess, 0)


def _unbent(point: Array, edges: Array) -> Array:
    low, high, margin = edges
    inside = point.clip(low, high)
    to_bound = np.maximum(margin - np.abs(point - inside), 0)
    return inside + np.sign(point - inside) * 2 * (margin - np.sqrt(margin * to_bound))
