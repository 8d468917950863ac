"""A search for few evaluations: Bayesian optimisation in a trust region, over the record."""

from functools import cache

import numpy as np
import scipy  # whose parts load on first use, so that workers start without them
from deap.base import Toolbox

from evoframe._support.annotations import Array, Count, NonNegative
from evoframe._support.workers import one_thread
from evoframe.core import NUMERIC, Context, Genome, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.population import CONSTRAINTS, pareto_ranks, usable
from evoframe.core.settings import Settings
from evoframe.operators.initialization import n_given, ranges, resized
from evoframe.operators.mixed import mixed_mutation
from evoframe.operators.strategies.gaussian_process import GaussianProcess
from evoframe.operators.strategies.search import unevaluated

# Lengths, as shares of the diagonal of the box.
_SPACING = 0.15  # between points, at the start of a cycle
_RADIUS, _WIDE_RADIUS = 0.3, 0.5  # of the trust region: its greatest, and that of a wide step
_RESOLUTION = 1e-3  # of each range: under noise, points that are closer count as the same

_FINE = 0.85  # the share of a cycle after which points keep no distance
_CROWDING = 5  # what a point on top of another loses of its log expected improvement
_CANDIDATES, _MOST_POINTS, _MOST_CONSTRAINTS, _MOST_INDICATORS = 100, 160, 10, 6
_MOST_VARIABLES = 40  # a model's metric has a parameter for each pair


def surrogate(toolbox: Toolbox) -> None:
    """Bayesian optimisation in a trust region, for functions that allow few evaluations."""
    toolbox.register("start", surrogate_start)
    toolbox.register("vary", surrogate_vary)
    toolbox.register("survive", surrogate_survive)
    toolbox.register("mutate", mixed_mutation)


@start(genomes=[NUMERIC], trusted=True)
def surrogate_start(population: Population, context: Context) -> Population:
    """Begin with two more points than variables: those given, or the centre, and random ones."""
    if (genome := context.genome).size > _MOST_VARIABLES:
        raise ValueError(
            f'The strategy "surrogate" takes at most {_MOST_VARIABLES} variables; got '
            f'{genome.size}. Use "auto".'
        )
    context.evaluations.keeps_genes = True
    usual = int(min(genome.size + 2, max(context.evaluations_left // 2, 1)))
    size = context.population_size or usual + -usual % context.n_workers
    first = resized(population, size, context)
    if n_given(context) or not genome.bounded:
        return first
    # No point is nearer to all others than the centre, and a box is often drawn around a guess.
    centre = np.where(genome.categorical, first.genes[:1], (genome.low + genome.high) / 2)
    return Population.concatenate([unevaluated(centre, context), first[1:]])


@variation(genomes=[NUMERIC], trusted=True, reads=["mutate"], asynchronous=True)
def surrogate_vary(
    population: Population,
    context: Context,
    *,
    batch_size: Count | None = None,
    exploration: NonNegative = 1.0,
) -> Population:
    """Propose the points of greatest expected improvement, by models of the evaluations so far.

    Some of the candidates are mutants from the slot `mutate`, and some come from `individual`.

    Parameters
    ----------
    batch_size : int, optional
        The points of a generation. By default there are one or two for each worker.
    exploration : float
        Scales the distance that new points keep from known ones early in the run. With 0, the
        search goes straight to the nearest optimum.
    """
    # Two for each worker even out their times. The last few rounds, which refine, take one.
    last = min(context.n_evaluations, 5 * context.n_workers)
    each = 1 + (context.n_workers > 1 and context.evaluations_left > last)
    usual = 1 if context.asynchronous else each * context.n_workers
    count = int(min(batch_size or usual, context.evaluations_left))
    return unevaluated(_propose(context, count, exploration), context)


@survival(genomes=[NUMERIC], trusted=True)
def surrogate_survive(
    population: Population, offspring: Population, context: Context
) -> Population:
    """Keep the best, and with several objectives the whole front. The search reads the record."""
    pool, goal = Population.concatenate([population, offspring]), context.goal
    ranks = -pool.score if goal.ordered else pareto_ranks(pool, goal)
    size = max(len(population) or len(pool), 0 if goal.ordered else (ranks == 0).sum())
    return pool[ranks.argsort(kind="stable")[:size]]


def suits(genome: Genome, settings: Settings, used: int = 0) -> bool:
    """Whether evaluations are few: the budget, or those `used` by an endless asynchronous run."""
    budget = settings.max_evaluations or (used if settings.asynchronous else np.inf)
    # The other searches cannot make good use of several workers on so small a budget.
    parallel = settings.executor or settings.n_jobs not in (None, 1)
    most = min(np.inf if parallel else (100 if settings.noisy else 30) * genome.size, 600)
    return not genome.permutations and genome.size <= _MOST_VARIABLES and budget <= max(most, 200)


def _propose(context: Context, count: int, exploration: float) -> Array:
    """Return the genes of new points, each chosen as if those before it were pending."""
    done, pending = context.evaluations.finished(), context.evaluations.pending()
    sound, total = done[_sound(done)], len(done) + len(pending) + context.evaluations_left
    is_flat = len(np.unique(np.column_stack([sound.objectives, sound.score]), axis=0)) < 2
    usual = 25 * context.genome.size + 10  # a cycle from broad to fine; a long run has several
    cycle = total / max(total // usual, 1) if total < np.inf else usual
    with one_thread():
        for place in range(count):
            turn, taken = len(done) + len(pending), np.vstack([done.genes, pending])
            spacing = exploration * _SPACING * max(1 - turn / cycle % 1 / _FINE, 0) ** 1.5
            radius = min(2.5 * spacing, _RADIUS)
            if spacing and turn % (4 if context.genome.categorical.any() else 8) == 1:
                radius = _WIDE_RADIUS
            if not is_flat:  # every fourth point keeps no distance
                n_fits = 0 if place else 1 + (count > 1 or turn % 4 == 0)
                region = _Region(context, done, pending, n_fits)
                point = region.search(spacing * (turn % 4 > 0), radius, explores=True)
            if is_flat or (not context.noisy and (taken == point).all(axis=1).any()):
                drawn, space = context.sample(_CANDIDATES).genes, _Coordinates(context, taken)
                gaps = _distances(space(drawn), space(taken))
                point = drawn[gaps.min(1, initial=np.inf).argmax()]
            pending = np.vstack([pending, point])
    return pending[len(pending) - count :]


def best_point(context: Context, *, measured: bool) -> Array:
    """Return a row of the genes with the best prediction, among the `measured` or near them."""
    if not _sound(done := context.evaluations.finished()).any():
        return done.genes[:1]
    with one_thread():
        region = _Region(context, done, done.genes[:0], n_fits=0 if measured else 2)
        return (region.centre if measured else region.search(0, _SPACING, explores=False))[None]


class _Coordinates:
    """Maps genes to quantities in units of their ranges, followed by indicators of the choices."""

    def __init__(self, context: Context, known: Array) -> None:
        genome = context.genome  # without bounds, a range grows with the search
        self.units = np.maximum(ranges(context), np.ptp(known, axis=0) if len(known) else 0)
        self.free = np.flatnonzero(~genome.categorical & (genome.low < genome.high))
        self._low, self._codes = genome.low, {}
        for gene in np.flatnonzero(genome.categorical):
            levels = int(self.units[gene]) + 1
            codes = np.eye(2, 1) if levels == 2 else np.eye(min(levels, _MOST_INDICATORS))
            if levels > _MOST_INDICATORS:  # fixed random codes are about equally far apart
                codes = np.random.default_rng(0).normal(0, 0.4, (levels, _MOST_INDICATORS))
            self._codes[gene] = codes / 2

    def __call__(self, genes: Array) -> Array:
        levels = genes - self._low
        choices = [codes[levels[:, gene].astype(int)] for gene, codes in self._codes.items()]
        return np.hstack([genes[:, self.free] / self.units[self.free], *choices])


class _Region:
    """Models of the objectives, the constraints and failure, fitted near one of the best points."""

    def __init__(self, context: Context, done: Population, pending: Array, n_fits: int) -> None:
        self._context, self._n_fits, self._noisy = context, n_fits, context.noisy
        self._space = space = _Coordinates(context, done.genes)
        goal, values, sound = context.goal, done.objectives, _sound(done)
        costs = -goal.score(values)[:, None] if goal.ordered else -values * goal.signs
        row, goals = _choose_centre(done[sound], costs[sound], context)
        self._origin = space(done.genes[sound][[row]])
        points, waiting = self._place(done.genes), self._place(pending)
        metric = context.memory.get("surrogate metric", np.eye(points.shape[1]))
        count = _MOST_POINTS if context.noisy else min(8 * len(metric) + 10, _MOST_POINTS)
        distances = np.linalg.norm(points @ metric, axis=1)
        if context.genome.has_integers:  # their moves leave the region, and would be tried again
            distances[-count // 4 :] = 0
        nearest = distances.argsort(kind="stable")
        near, tried = nearest[sound[nearest]][:count], nearest[:count]
        columns = enumerate(costs[near].T)
        self._objectives = [self._fit(f"cost {k}", points[near], y, y.min()) for k, y in columns]
        self._metric = context.memory["surrogate metric"] = self._objectives[0].metric
        limits = done.columns.get(CONSTRAINTS, costs[:, :0])[near]
        close = np.flatnonzero(limits.max(axis=0) + np.ptp(limits, axis=0) / 2 > 0)
        close = close[(-(limits[:, close] > 0).sum(axis=0)).argsort()[:_MOST_CONSTRAINTS]]
        self._limits = [self._fit(f"limit {k}", points[near], limits[:, k], 0) for k in close]
        if len(failed := tried[~sound[tried]]):
            self._limits.append(self._fit("failure", points[tried], 0.5 - sound[tried], 0))
        means, _, margins, _ = self._predict(np.vstack([points[near], waiting]))
        self._goals = np.array([m.warp(g) for m, g in zip(self._objectives, goals, strict=True)])
        self.centre, feasible = done.genes[sound][row], margins.max(axis=0, initial=0) <= 0
        if not context.noisy:
            feasible[: len(near)] = usable(done[near])
        if len(goals) == 1 and feasible[: len(near)].any():  # the best value may be a lucky one
            expected = np.where(feasible, means[0], np.inf)
            self.centre = done.genes[near[expected[: len(near)].argmin()]]
            self._goals[0] = expected.min()
        elif not usable(done).any():  # feasibility comes first
            self._goals = means.max(axis=1) + 1
        self._taken = np.vstack([done.genes[nearest[: 4 * count]], pending])
        self._neighbours = np.vstack([points[tried], waiting])
        for model in self._objectives if len(waiting) or len(failed) else ():
            model.believe(np.vstack([waiting, points[failed]])[:count])

    def search(self, spacing: float, least_radius: float, *, explores: bool) -> Array:
        """Return the best candidate. Unless it `explores`, that is by the mean, known or not."""
        context, rng, free = self._context, self._context.rng, self._space.free
        metric, centre = self._metric, self._place(self.centre[None])
        size, units = len(free), self._space.units[free]
        diagonal = len(metric) ** 0.5 * np.exp(np.linalg.slogdet(metric)[1] / len(metric))
        self._explores, self._spacing = explores, spacing * diagonal
        # The region reaches the kth neighbour, so failures shrink it and long steps widen it.
        distances = np.linalg.norm((self._neighbours - centre)[:, :size] @ metric[:size], axis=1)
        distances = np.sort(distances[distances > 0])[: int(1.5 * size) + 1]
        radius = min(distances.max(initial=0), _RADIUS * diagonal)
        radius = max(radius, max(least_radius, 3 * _RESOLUTION * context.noisy) * diagonal, 1e-12)
        axes = radius * np.linalg.pinv(np.linalg.qr(metric[:size].T)[1].T)

        steps = rng.normal(size=(_CANDIDATES, size))
        steps *= 0.01 ** rng.random((_CANDIDATES, 1)) ** 2 / max(size, 1) ** 0.5
        genes = np.tile(self.centre, (_CANDIDATES, 1))
        mutants = context.mutate(unevaluated(genes, context)).genes if explores else genes.copy()
        genes[:, free] += steps @ axes * units
        moves = genes.clip(context.genome.low, context.genome.high) - self.centre
        lengths = np.linalg.norm(moves[:, free] / units @ metric[:size], axis=1, keepdims=True)
        genes = self.centre + moves / np.maximum(lengths / radius, 1)  # clipping may lead outside
        # Reals stay in the region, but whole numbers and choices could not move in a small one.
        discrete = context.genome._discrete
        genes[::2, discrete] = mutants[::2, discrete]
        genes[::6, ~discrete] = self.centre[~discrete]
        if least_radius > _RADIUS:
            genes = np.vstack([genes, mutants[1::6], context.sample(_CANDIDATES).genes])
        genes = self._ranked(np.vstack([genes, self.centre]))[:4]
        if size:
            genes = np.vstack([genes, self._polished(genes[0], axes, np.ones(size))])
            if self._limits and 0 < discrete[free].sum() < size:  # rounding may cross a limit
                genes = np.vstack([genes, self._polished(genes[-1], axes, ~discrete[free])])
        if project := getattr(context.problem, "project", None):
            genes = project(genes)
        return self._ranked(genes)[0]

    def _fit(self, name: str, points: Array, values: Array, zero: float) -> GaussianProcess:
        memory, key = self._context.memory, f"surrogate {name}"
        model = GaussianProcess(points, values, zero, memory.get(key), self._n_fits, self._noisy)
        memory[key] = model.parameters
        return model

    def _place(self, genes: Array) -> Array:
        return self._space(genes) - self._origin

    def _predict(self, points: Array) -> tuple[Array, Array, Array, Array]:
        """The means and deviations of the objectives, then of the limits: a row for each model."""
        both = np.array([model.predict(points) for model in self._objectives + self._limits])
        count = len(self._objectives)
        return both[:count, 0], both[:count, 1], both[count:, 0], both[count:, 1]

    def _merit(self, points: Array) -> tuple[Array, Array]:
        """The log of the expected improvement less a penalty for crowding, and safety margins."""
        means, deviations, limits, doubts = self._predict(points)
        gains = self._goals[:, None] - means
        merit = (_log_improvement(gains, deviations) if self._explores else 100 * gains).sum(axis=0)
        if self._spacing:
            distances = _distances(points @ self._metric, self._neighbours @ self._metric)
            merit -= _CROWDING * (np.maximum(1 - distances / self._spacing, 0) ** 2).sum(axis=1)
        return merit, np.array([-limits, doubts])

    def _ranked(self, genes: Array) -> Array:
        """Repair candidates, and sort them by merit and the chance of being feasible."""
        context, genes = self._context, self._context.genome.repair(genes)
        gaps = _distances(self._place(genes), self._place(self._taken), "chebyshev")
        known = gaps.min(axis=1) < (_RESOLUTION if context.noisy else 1e-13)
        genes[known] = self._taken[gaps.argmin(axis=1)[known]]
        merit, (margins, doubts) = self._merit(self._place(genes))
        merit += scipy.special.log_ndtr(margins / doubts).sum(axis=0)
        return genes[np.lexsort([-merit, known & self._explores])]

    def _polished(self, genes: Array, axes: Array, moving: Array) -> Array:
        """Maximise the merit over some quantities, within the region and the predicted limits."""
        genome, free, size = self._context.genome, self._space.free, len(axes)
        units, centre = self._space.units[free], self.centre[free]
        start = (genes[free] - centre) / units @ np.linalg.pinv(axes)
        point, reach = self._place(genes[None]), max(start @ start, 1)
        room = np.array([centre - genome.low[free], genome.high[free] - centre]) / units
        room, walls = room.clip(max=1e6).ravel(), np.hstack([axes, -axes])
        nudges = np.vstack([np.zeros(size), 1e-5 * np.eye(size)])

        @cache
        def table(*step: float) -> Array:
            """A row for the loss and for each inequality: its value, and then its gradient."""
            steps, points = step + nudges, point.repeat(size + 1, axis=0)
            points[:, :size] += (steps - start) @ axes * moving
            merit, (margins, doubts) = self._merit(points)
            inside = [reach - (steps**2).sum(axis=1), (room + steps @ walls).T]
            rows = np.vstack([-merit / 10, *inside, margins - doubts])
            return np.column_stack([rows[:, 0], (rows[:, 1:] - rows[:, :1]) * 1e5])

        limits = {"fun": lambda x: table(*x)[1:, 0], "jac": lambda x: table(*x)[1:, 1:]}
        step = scipy.optimize.minimize(
            lambda x: table(*x)[0, 0],
            start,
            jac=lambda x: table(*x)[0, 1:].copy(),
            constraints={"type": "ineq", **limits},
            options={"maxiter": 12, "ftol": 1e-4},
        ).x
        genes, step = genes.copy(), np.nan_to_num(step / max(step @ step / reach, 1) ** 0.5)
        genes[free] += (step - start) @ axes * units * moving
        return genome.repair(genes)


def _sound(done: Population) -> Array:
    """Mark the rows whose values are all finite. The others count as failures."""
    limits = done.columns.get(CONSTRAINTS, done.objectives)
    return (np.abs(np.hstack([done.objectives, limits])) < 1e150).all(axis=1)


def _choose_centre(done: Population, costs: Array, context: Context) -> tuple[int, Array]:
    """Return a best row and the costs to beat: on a front, the corner of a gap beside it."""
    if costs.shape[1] == 1 or not usable(done).any():
        return int(row := done.score.argmax()), costs[row]
    rng, rows = context.rng, np.flatnonzero(pareto_ranks(done, context.goal) == 0)
    front, aim = costs[rows], rng.integers(costs.shape[1])
    extent = np.where(np.ptp(front, axis=0) > 0, np.ptp(front, axis=0), np.ptp(costs, axis=0))
    scaled = front / np.where(extent > 0, extent, 1)
    distances = np.where(front[:, aim] < front[:, [aim]], _distances(scaled, scaled), np.inf)
    inner, neighbours = np.isfinite(distances.min(axis=1)), front[distances.argmin(axis=1)]
    gaps = inner * np.abs(front - neighbours).prod(axis=1) ** (1 / costs.shape[1])
    if not gaps.any() or rng.random() < 0.1 + 1 / (1 + len(rows) / 5):  # extend the front
        place = int(front[:, aim].argmin())
        corner = np.maximum(costs.max(axis=0), front.max(axis=0) + extent)
    else:
        place = rng.choice(len(rows), p=gaps / gaps.sum())
        corner = np.maximum(front[place], neighbours[place])
    corner[aim] = front[place, aim]
    return rows[place], corner


def _log_improvement(gains: Array, deviations: Array) -> Array:
    """The logarithm of the expected improvement, which stays exact where that underflows."""
    z = (gains / deviations).clip(-1e4, 20)  # beyond 20, the improvement is the gain itself
    ratio = 1 + z * (np.pi / 2) ** 0.5 * scipy.special.erfcx(-z / 2**0.5)  # to the density at z
    return np.log(np.maximum(deviations, gains / 20) * ratio / (2 * np.pi) ** 0.5) - z**2 / 2


def _distances(points: Array, others: Array, metric: str = "euclidean") -> Array:
    return scipy.spatial.distance.cdist(points, others, metric)
