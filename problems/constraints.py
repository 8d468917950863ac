"""Constraints in SciPy's forms and ours: their values, their scales, and projection onto them."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.randomness import borrowed_globals, generator
from evoframe.core.functions import Constraints, ReturnValueError, as_constraints, detached
from evoframe.operators.mixed import ordinal

# As shares of a constraint's scale:
_TOLERANCE = 1e-8  # of an equality, by default
_EXACT = 1e-14  # what is left of a violation that is only rounding
_INSIDE = 1e-10  # how far within an inequality a projection aims

_SHARES = 0.1 ** np.arange(8)  # of the way from the origin to random points, where probes lie
_MOST_DRAWS = 4096  # in search of a first point that meets the constraints to be kept
_NEWTON_STEPS, _RETREATS = 24, 4
_MET, _MISSES_EQUALITY, _FORBIDDEN = range(3)


class Constraint:
    """``low ≤ function(x) ≤ high``, for the points of a `FunctionProblem`."""

    low: Array
    high: Array

    def __init__(self, given: Any, problem: Any, tolerance: float | None) -> None:
        self._problem, self._tolerance, self._linear = problem, tolerance, False
        if isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and "fun" in given:
            self._function: Any = partial(with_args, given["fun"], given.get("args", ()))
            ends: tuple[Any, Any] = 0, 0 if given["type"] == "eq" else np.inf
        elif hasattr(given, "lb"):  # SciPy takes a Bounds as a constraint too
            self._linear, ends = not hasattr(given, "fun"), (given.lb, given.ub)
            self._function = getattr(given, "fun", partial(_linear, getattr(given, "A", None)))
        elif callable(given):
            self._function, ends = given, (-np.inf, 0)
        else:
            raise TypeError(
                "A constraint is a function whose values are at most 0 where met, or SciPy's "
                f"NonlinearConstraint or LinearConstraint; got {given!r}."
            )
        limits = np.broadcast_arrays(*ends, getattr(given, "keep_feasible", False), [0])
        self.low, self.high, kept, _ = np.array(limits, dtype=float)
        if not (self.low <= self.high).all():
            raise ValueError("A constraint's lower limit lies above its upper one. Swap them.")
        self.kept, self.equal = kept > 0, self.low == self.high

    def values(self, genes: Array) -> Array:
        """Return a row for each point, of values that are at most 0 where met."""
        values = self._measure(genes)
        if values.size and np.isnan(values).all():
            return values[:, :1]
        # An equality becomes two inequalities: |h| would have a kink just where it is met.
        slack, width = self.slack(genes), values.shape[1]
        sides = [
            (sign * (values - np.where(finite, end, 0)) - slack)[:, np.resize(finite, width)]
            for sign, end in ((1, self.high), (-1, self.low))
            if (finite := np.isfinite(end)).any()
        ]
        return np.hstack(sides) if sides else values[:, :0]

    def probe(self, genes: Array) -> Array:
        """Return the function's values outside a run, with NaN where it raises."""
        rows: list[Any] = [np.nan] * len(genes)
        with np.errstate(all="ignore"):
            if self._linear:
                return self._measure(genes)
            with borrowed_globals(generator(0)):
                if self._problem.vectorized:
                    with suppress(Exception):
                        return self._measure(genes)
                for row, point in enumerate(genes):
                    with suppress(Exception):
                        rows[row] = self._measure(point[None])[0]
        return as_constraints(rows, len(genes))

    def slack(self, genes: Array) -> Array:
        """Return how far each equality may be missed at each point."""
        if self._tolerance is None and self.equal.any():
            return self.equal * _TOLERANCE * self.scale(genes)
        return np.full((len(genes), 1), self._tolerance or 0.0) * self.equal

    def scale(self, genes: Array) -> Array:
        """Return the size of the values at points about as far from the origin as these are."""
        origin, reach, sizes = self._sizes
        shares = (abs(genes - origin) / reach).max(axis=1)
        return sizes[np.rint(-np.log10(shares.clip(_SHARES[-1], 1))).astype(int)]

    @cached_property
    def _sizes(self) -> tuple[Array, Array, Array]:
        """Probe ever nearer to the origin, since a box may be far wider than the solution."""
        genome = self._problem.genome
        limit = np.where(self.high < np.inf, self.high, self.low)
        points, ordered = self._problem.sample(8), ordinal(genome)
        origin = genome.repair(np.where(ordered, 0, points[0]))
        pair = points[:2]
        probes = [np.where(ordered, origin + (pair - origin) * share, pair) for share in _SHARES]
        misses = abs(self.probe(genome.repair(np.vstack([*probes, origin]))) - limit)
        misses = np.nan_to_num(misses, posinf=0)
        sizes = np.maximum(misses[:-1:2], misses[1::2])
        sizes = np.where(sizes > 0, sizes, np.where(sizes.any(axis=0), sizes.max(axis=0), 1))
        # The constant term tells the size too, unless it is so small that rounding would hide it.
        limit = np.nan_to_num(np.abs(limit), posinf=0)
        for constant in (misses[-1], limit):
            sizes = np.where(constant > 1e-4 * sizes[2], np.minimum(sizes, constant), sizes)
        reach = np.where(ordered, abs(points - origin).max(axis=0) + 1e-300, np.inf)
        return origin, reach, np.maximum(sizes, limit * _EXACT / _TOLERANCE)

    def _measure(self, genes: Array) -> Array:
        problem, function = self._problem, self._function
        if self._linear:
            given = function(problem.argument(genes))
        elif problem.vectorized:
            owner = SimpleNamespace(constraints=lambda rows: function(problem.argument(rows)))
            given = np.vstack([Constraints(owner).batch(one)[0] for one in problem.batches(genes)])
        else:
            given = [detached(function(problem.argument(row))) for row in genes]
        values = as_constraints(given, len(genes))
        if self.low.size not in (1, values.shape[1]) and not np.isnan(values).all():
            raise ReturnValueError(
                f"A constraint gave {values.shape[1]} value(s) for {self.low.size} pairs of limits."
            )
        return values


class Projection:
    """Moves points onto the constraints that are to be kept and, if asked, onto all equalities."""

    def __init__(self, problem: Any, constraints: list[Constraint]) -> None:
        self._problem, self._genome, self._constraints = problem, problem.genome, constraints
        self._equalities = problem.projects_equalities
        self._widths = np.ptp(problem.sample(64), axis=0)

    def __call__(self, genes: Array) -> Array:
        genes = self._solved(genes)
        standing, genome = self._standing(genes), self._genome
        if not standing.any():
            return genes
        # Where Newton's method fails, it starts again ever nearer to a point that is known to do.
        known, reachable = self._known_points
        rows = np.flatnonzero(standing > reachable)
        gaps = [(abs(genes[rows] - one) / (self._widths + 1e-300)).sum(axis=1) for one in known]
        nearest = known[np.argmin(gaps, axis=0)]
        for _ in range(_RETREATS):
            if len(rows):
                halfway = np.where(ordinal(genome), (genes[rows] + nearest) / 2, nearest)
                genes[rows] = self._solved(genome.repair(halfway))
                failed = self._standing(genes[rows]) > reachable
                rows, nearest = rows[failed], nearest[failed]
        genes[rows] = nearest
        return genes

    def _solved(self, genes: Array) -> Array:
        """Move the real variables and, where that isn't enough, one whole number at a time."""
        genes, genome = np.array(genes, dtype=float), self._genome
        movable = ordinal(genome) & (self._widths > 0)
        reals = np.flatnonzero(movable & ~genome._discrete)
        whole = np.flatnonzero(movable & genome.integer)
        whole = generator(zlib.crc32(genes.tobytes())).permutation(whole)
        rows = np.arange(len(genes))
        for free in filter(len, [reals, *whole[:, None], reals[: len(whole) and None]]):
            if len(rows):
                with np.errstate(all="ignore"):
                    genes[rows], solved = self._newton(genes[rows], free)
                rows = rows[~solved]
        return genes

    def _newton(self, genes: Array, free: Array) -> tuple[Array, Array]:
        """Take damped Gauss–Newton steps, with Broyden's updates between fresh Jacobians."""
        genome, widths = self._genome, self._widths[free]
        values, low, high, scales, precision = self._measured(genes)
        slopes, lengths = np.zeros((*values.shape, len(free))), np.ones(len(genes))
        aims = np.where(low == high, low, np.nan)  # NaN while within limits
        for step in range(_NEWTON_STEPS + 1):
            excess, margin = np.maximum(values - high, low - values), _INSIDE * scales
            beyond, margin = excess > precision * scales, np.minimum(margin, (high - low) / 2)
            aims = np.where(beyond, values.clip(low + margin, high - margin), aims)
            rows = np.flatnonzero(beyond.any(axis=1) & (lengths > 1e-3))
            if not len(rows) or step == _NEWTON_STEPS:
                break
            x, before, weights = genes[rows], values[rows], ~np.isnan(aims[rows]) / scales[rows]
            if step % 6 == 0:
                slopes[rows] = self._slopes(x, before, free)
            errors = np.nan_to_num(before - aims[rows]) * weights
            room = [(end[free] - x[:, free]) / widths for end in (genome.low, genome.high)]
            moves = _shortest_steps(slopes[rows] * weights[..., None], errors, *room)
            x[:, free] += np.nan_to_num(moves) * lengths[rows, None] * widths
            after, _, _, new_scales, _ = self._measured(x := genome.repair(x))
            moves = (x - genes[rows])[:, None, free] / widths
            surprise = after - before - (slopes[rows] * moves).sum(axis=2)
            left = (after - np.nan_to_num(aims[rows])) * weights
            better = (left**2).sum(axis=1) < (errors**2).sum(axis=1)
            update = surprise[..., None] * moves / (moves**2).sum(axis=2, keepdims=True)
            moved, lengths[rows] = rows[better], np.where(better, 1, lengths[rows] / 4)
            genes[moved], values[moved] = x[better], after[better]
            scales[moved] = new_scales[better]
            slopes[moved] += update[better]
        return genes, ~(excess > _TOLERANCE / 10 * scales * (low == high)).any(axis=1)

    def _measured(self, genes: Array) -> Array:
        """The values, their lower and upper limits, their scales, and the share that is met."""
        parts = []
        for one in self._constraints:
            held = one.kept | (one.equal & self._equalities)
            room = np.where(held, one.equal * (one._tolerance or 0), np.inf)
            low, high = one.low - room, one.high + room
            precision = (low == high) * (_EXACT if one._linear else _TOLERANCE / 10)
            parts += [np.broadcast_arrays(one.probe(genes), low, high, one.scale(genes), precision)]
        return np.concatenate(parts, axis=2)

    def _slopes(self, genes: Array, values: Array, free: Array) -> Array:
        slopes, genome = [], self._genome
        for gene in free:
            moved, width = genes.copy(), self._widths[gene]
            small = 1e-7 * np.maximum(abs(genes[:, gene]), 1e-3 * width)
            step = 1 if genome.integer[gene] else small
            step = np.where(genes[:, gene] + step > genome.high[gene], -step, step)
            moved[:, gene] += step
            change = self._measured(genome.repair(moved))[0] - values
            slopes.append(change * (width / step)[:, None])
        return np.nan_to_num(np.stack(slopes, axis=-1), posinf=0, neginf=0)

    def _standing(self, genes: Array) -> Array:
        standing = np.full(len(genes), _MET)
        for one in self._constraints:
            values, slack = one.probe(genes), one.slack(genes)
            met = (values - one.high <= slack) & (one.low - values <= slack)
            loss = np.where(one.kept, _FORBIDDEN, one.equal * self._equalities * _MISSES_EQUALITY)
            standing = np.maximum(standing, (~met * loss).max(axis=1))
        return standing

    @cached_property
    def _known_points(self) -> tuple[Array, int]:
        """Some points of the best standing that can be found, and that standing."""
        start = [] if self._problem.start is None else [self._problem.start]
        for n in (32, 256, _MOST_DRAWS):
            drawn = self._problem.sample(n)
            drawn = np.vstack([drawn, self._solved(drawn[-32:]), *start])
            if (best := (standing := self._standing(drawn)).min()) < _FORBIDDEN:
                return drawn[standing == best][-32:], best
        for one in self._constraints:
            one.values(drawn[:1])  # a function that only ever raises shows its own error
        raise ValueError(
            "No point was found that meets the constraints with keep_feasible=True, so the "
            "function cannot be called. Give an x0 that meets them."
        )


def with_args(function: Callable[..., Any], args: tuple[Any, ...], x: Any) -> Any:
    return function(x, *args)


def _linear(matrix: Any, x: Any) -> Array:
    if isinstance(x, Mapping):
        raise TypeError("A LinearConstraint needs a vector. In a named space, use a function.")
    return x if matrix is None else np.asarray(matrix @ x.T).T


def _shortest_steps(slopes: Array, errors: Array, low: Array, high: Array) -> Array:
    """For each row, the shortest step that undoes its errors, stopping at the bounds."""
    steps, free = np.zeros(low.shape), np.ones(low.shape, dtype=bool)
    while True:
        open_slopes = slopes * free[:, None]
        gram = open_slopes @ open_slopes.transpose(0, 2, 1)
        gram += np.eye(errors.shape[1]) * (1e-12 * gram + 1e-100)
        pull = np.linalg.solve(gram, errors[..., None] + slopes @ steps[..., None])
        wanted = steps - (open_slopes * pull).sum(axis=1)
        steps, stopped = wanted.clip(low, high), free & ((wanted < low) | (wanted > high))
        if not stopped.any():
            return steps
        free &= ~stopped
