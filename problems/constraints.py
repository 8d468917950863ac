"""Constraints in SciPy's forms and ours: their values, their scales, and projection onto them."""

import zlib
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.randomness import borrowed_globals, generator
from evoframe.core.functions import ReturnValueError, as_constraints, detached
from evoframe.operators.mixed import ordinal

# As shares of a constraint's scale:
_TOLERANCE = 1e-8  # of an equality, by default
_EXACT = 1e-14  # what is left of a violation that is only rounding
_INSIDE = 1e-10  # how far within an inequality a projection aims

_NEAR = 1e-4  # of the greatest miss at random points; only nearer does the scale at a point matter
_CELLS = 233  # to a variable's size. Unlike 256, it puts no round number on a cell's border.
_DRAWS = (32, 256, 4096)  # in search of a first point that meets the constraints
_NEWTON_STEPS, _RETREATS = 24, 4
_MET, _MISSES_EQUALITY, _FORBIDDEN = range(3)


class Constraint:
    """``low ≤ function(x) ≤ high``, for the points of a `FunctionProblem`."""

    low: Array
    high: Array

    def __init__(self, given: Any, problem: Any, tolerance: float | None) -> None:
        self._problem, self.tolerance, self.linear = problem, tolerance, False
        if isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and "fun" in given:
            self._function: Any = partial(with_args, given["fun"], given.get("args", ()))
            ends: tuple[Any, Any] = 0, 0 if given["type"] == "eq" else np.inf
        elif hasattr(given, "lb"):  # SciPy takes a Bounds as a constraint too
            self.linear, ends = not hasattr(given, "fun"), (given.lb, given.ub)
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
        self._aim = np.where(self.equal, self.low, 0)
        self._probed: dict[bytes, Array] = {}

    def values(self, genes: Array) -> Array:
        """Return a row for each point, of values that are at most 0 where met."""
        values = self._measure(genes)
        if values.size and np.isnan(values).all():
            return values[:, :1]
        # An equality becomes two inequalities: |h| would have a kink just where it is met.
        slack, width = self.slack(genes, values), values.shape[1]
        sides = [
            (sign * (values - np.where(finite, end, 0)) - slack)[:, np.resize(finite, width)]
            for sign, end in ((1, self.high), (-1, self.low))
            if (finite := np.isfinite(end)).any()
        ]
        return np.hstack(sides) if sides else values[:, :0]

    def probe(self, genes: Array) -> Array:
        """Return the function's values, with NaN where it raises."""
        try:
            with np.errstate(all="ignore"):
                return self._measure(genes)
        except Exception:
            rows = [self.probe(row[None])[0] for row in genes] if len(genes) > 1 else [np.nan]
            return as_constraints(rows, len(genes))

    def slack(self, genes: Array, values: Array) -> Array | float:
        """Return how far each equality may be missed at each point."""
        if self.tolerance is not None or not self.equal.any():
            return self.equal * (self.tolerance or 0.0)
        scale = np.ones(values.shape) * self.greatest_miss
        near = (self.equal & (abs(values - self._aim) <= _NEAR * scale)).any(axis=1)
        if near.any():
            scale[near] = self.scale(genes[near], values[near])
        return self.equal * _TOLERANCE * scale

    @cached_property
    def greatest_miss(self) -> Array:
        """For each of the function's values, among some random points."""
        misses = abs(self.probe(self._problem.sample(16)) - self._aim)
        return np.nan_to_num(misses, posinf=0).max(axis=0)

    def scale(self, genes: Array, values: Array) -> Array:
        """Return how much the values change, here, for a change of each variable by its own size.

        It is measured at each point, since values may span many orders of magnitude in one box.
        """
        genome = self._problem.genome
        sizes = np.minimum(abs(genes), genome.high - genome.low + 1e-6 * abs(genes))
        cells = _power_of_two(np.maximum(sizes, self._least_sizes) / _CELLS)
        # Close points share their probes, so a gradient or a converging search needs few new ones.
        scale = self._change(np.rint(genes / cells) * cells, 2 * cells, values) * _CELLS / 2
        if genome.has_integers and not scale.all():  # small whole numbers have not moved
            scale = np.where(scale > 0, scale, self._change(genes, 7 * genome.integer, values))
        rounding = abs(self._aim) * _EXACT / _TOLERANCE
        return _power_of_two(np.maximum(scale, rounding))  # so that the slack adds no slope

    @cached_property
    def _least_sizes(self) -> Array:
        """An equality that holds at the origin may be solved there, where sizes tell nothing."""
        problem, genome = self._problem, self._problem.genome
        origin = genome.repair(np.where(ordinal(genome), 0, problem.sample(1)))
        holds = (self.equal & (self.probe(origin) == self._aim)).any()
        return problem.widths * (1e-4 if holds else 1e-9) + 1e-300

    def _change(self, genes: Array, lengths: Array, values: Array) -> Array:
        """Step both ways and take the lesser change, since one way may lead off a cliff."""
        genome, changes = self._problem.genome, []
        for steps in (lengths * self._directions, -lengths * self._directions):
            turned = (
                (genes + steps < genome.low) | (genes + steps > genome.high)
            ) & ~genome.integer
            probes = self._recalled(genome.repair(genes + np.where(turned, -steps, steps)))
            changes.append(np.where(probes == values, np.nan, probes) - values)
        return np.nan_to_num(np.fmin(*np.abs(changes)), posinf=0).clip(max=1e300)

    def _recalled(self, genes: Array) -> Array:
        """Probe the points that have not been probed lately."""
        known = self._probed = self._probed if len(self._probed) < 1000 else {}
        if new := {key: row for row in genes if (key := row.tobytes()) not in known}:
            known.update(zip(new, self.probe(np.array([*new.values()])), strict=True))
        return as_constraints([known[row.tobytes()] for row in genes], len(genes))

    @cached_property
    def _directions(self) -> Array:
        """Uneven, so that the variables' effects don't cancel. Permutations stay as they are."""
        genome = self._problem.genome
        draws = generator(0).uniform(-0.5, 0.5, genome.size)
        return (draws + np.copysign(0.5, draws)) * (ordinal(genome) | genome.categorical)

    def _measure(self, genes: Array) -> Array:
        problem, function = self._problem, self._function
        if self.linear or problem.vectorized:
            batches = [genes] if self.linear else problem.batches(genes)
            values = np.vstack([self._in_one_call(one) for one in batches])
        else:
            given = [detached(function(problem.argument(row))) for row in genes]
            values = as_constraints(given, len(genes))
        if self.low.size not in (1, values.shape[1]) and not np.isnan(values).all():
            raise ReturnValueError(
                f"A constraint gave {values.shape[1]} value(s) for {self.low.size} pairs of limits."
            )
        return values

    def _in_one_call(self, genes: Array) -> Array:
        given = self._function(self._problem.argument(genes))
        by_column = isinstance(given, tuple)
        return as_constraints(np.transpose(given) if by_column else given, len(genes))


class Projection:
    """Moves points onto the constraints that are to be kept and, if asked, onto all equalities."""

    def __init__(self, problem: Any, constraints: list[Constraint]) -> None:
        self._problem, self._genome, self._constraints = problem, problem.genome, constraints
        self._equalities, self._widths = problem.projects_equalities, problem.widths

    def __call__(self, genes: Array) -> Array:
        with borrowed_globals(generator(0)), np.errstate(all="ignore"):
            genes = self._solved(genes)
            return self._retreated(genes) if self._standing(genes).any() else genes

    def _retreated(self, genes: Array) -> Array:
        """Where Newton's method has failed, start again ever nearer to a point that will do."""
        (known, reachable), genome = self._known_points, self._genome
        gaps = [(abs(genes - one) / (self._widths + 1e-300)).sum(axis=1) for one in known]
        nearest = known[np.argmin(gaps, axis=0)]
        rows = np.flatnonzero(self._standing(genes) > reachable)
        for _ in range(_RETREATS):
            if len(rows):
                halfway = np.where(ordinal(genome), (genes + nearest) / 2, nearest)
                genes[rows] = self._solved(genome.repair(halfway[rows]))
                rows = rows[self._standing(genes[rows]) > reachable]
        genes[rows] = nearest[rows]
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
                genes[rows], solved = self._newton(genes[rows], free)
                rows = rows[~solved]
        return genes

    def _newton(self, genes: Array, free: Array) -> tuple[Array, Array]:
        """Take damped Gauss–Newton steps, with Broyden's updates between fresh Jacobians."""
        genome, widths = self._genome, self._widths[free]
        (values, scales), (low, high, precision) = self._measured(genes), self._limits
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
            after, new_scales = self._measured(x := genome.repair(x))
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

    @cached_property
    def _limits(self) -> Array:
        """Each value's lower and upper limit, and the share of its scale to which they are met."""
        parts = []
        for one in self._constraints:
            held = one.kept | (one.equal & self._equalities)
            room = np.where(held, one.equal * (one.tolerance or 0), np.inf)
            precision = one.equal * (room == 0) * (_EXACT if one.linear else _TOLERANCE / 10)
            limits = one.low - room, one.high + room, precision
            parts.append(np.broadcast_to(limits, (3, len(one.greatest_miss))))
        return np.hstack(parts)

    def _values(self, genes: Array) -> list[Array]:
        """A lone NaN stands for all the values of its constraint."""
        return [one.probe(genes) * np.ones_like(one.greatest_miss) for one in self._constraints]

    def _measured(self, genes: Array) -> tuple[Array, Array]:
        pairs = zip(self._constraints, values := self._values(genes), strict=True)
        scales = np.hstack([one.scale(genes, own) for one, own in pairs])
        return np.hstack(values), np.where(scales > 0, scales, 1)

    def _slopes(self, genes: Array, values: Array, free: Array) -> Array:
        slopes, genome = [], self._genome
        for gene in free:
            moved, width = genes.copy(), self._widths[gene]
            small = 1e-7 * np.maximum(abs(genes[:, gene]), 1e-3 * width)
            step = 1 if genome.integer[gene] else small
            step = np.where(genes[:, gene] + step > genome.high[gene], -step, step)
            moved[:, gene] += step
            change = np.hstack(self._values(genome.repair(moved))) - values
            slopes.append(change * (width / step)[:, None])
        return np.nan_to_num(np.stack(slopes, axis=-1), posinf=0, neginf=0)

    def _standing(self, genes: Array) -> Array:
        standing = np.full(len(genes), _MET)
        for one, values in zip(self._constraints, self._values(genes), strict=True):
            slack = one.slack(genes, values)
            met = (values - one.high <= slack) & (one.low - values <= slack)
            loss = np.where(one.kept, _FORBIDDEN, one.equal * self._equalities * _MISSES_EQUALITY)
            standing = np.maximum(standing, (~met * loss).max(axis=1))
        return standing

    @cached_property
    def _known_points(self) -> tuple[Array, int]:
        """Some points of the best standing that can be found, and that standing."""
        start = [] if self._problem.start is None else [self._problem.start]
        for n in _DRAWS:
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


def _power_of_two(values: Array) -> Array:
    return np.ldexp(np.sign(values) / 2, np.frexp(values)[1])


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
