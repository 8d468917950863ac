"""A local search by sequential quadratic programming, with gradients from finite differences.

It is Han and Powell's method, as in Kraft's SLSQP (1988). SciPy's would call the function itself;
this one asks for points a batch at a time and keeps its state in arrays, so it can be stopped,
stored and resumed like any strategy. Without constraints it is BFGS within bounds.
"""

import math

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.operators.strategies.search import Search, unevaluated

_FORWARD, _CENTRAL = 1e-8, 1e-6  # steps of the differences, as shares of a gene's size
_FIRST_STEP = 0.1  # as a share of the ranges
_MOST_TRIES = 8
_INSIDE = 1e-11  # steps aim this far within a constraint, so that the limit is feasible
_HOPELESS = 1e-3  # a gain in one step, as a share of the way to an earlier search's best
_NOTHING = np.empty(0)


class SQP(Search):
    """A descent from `origin`, over its `free` genes, each measured in units of its `scale`."""

    on_line = False  # whether it tries points along `step`, or else measures the gradient
    central = False  # differences
    unscaled = True  # whether the Hessian is still a guess
    idle = 0  # steps in a row that gained next to nothing
    values = _NOTHING  # at x: the cost, and then the constraints
    slopes = hessian = moved = _NOTHING
    penalties: Array | float = 0.0  # of the constraints, in the merit function

    def __init__(self, origin: Array, free: Array, scale: Array) -> None:
        self.x, self.free, self.scale = np.array(origin, float), free, scale

    def ask(self, population: Population, context: Context, size: int) -> Population:
        x, free, scale = self.x, self.free, self.scale
        if self.on_line:
            genes = x[None].copy()
            genes[0, free] += self.length * self.step * scale
            return unevaluated(genes, context)
        h = (_CENTRAL if self.central else _FORWARD) * np.maximum(np.abs(x[free]), scale / 10)
        h = np.minimum(h, scale / 100)
        h = np.where(x[free] + h > context.genome.high[free], -h, h)
        shifts = np.concatenate([h, -h]) if self.central else h
        genes = np.tile(x, (len(shifts) + (not len(self.values)), 1))
        genes[np.arange(len(shifts)), np.resize(free, len(shifts))] += shifts
        return unevaluated(genes, context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        values = -context.goal.score(batch.objectives)[:, None]
        if CONSTRAINTS in batch.columns:
            values = np.hstack([values, batch.columns[CONSTRAINTS]])
        with np.errstate(all="ignore"):
            if self.on_line:
                going = self._try_point(batch.genes[0], values[0])
            else:
                going = self._differentiate(batch.genes, values) and self._choose_step(context)
        self.converged = not going
        return batch

    def _differentiate(self, genes: Array, values: Array) -> bool:
        """Find the gradients of the cost and the constraints, and update the Hessian."""
        free, n = self.free, len(self.free)
        if len(genes) < n * (1 + self.central) + (not len(self.values)):
            return False
        if not len(self.values):
            self.values = values[-1]
        if not np.isfinite(self.values).all() or len(self.values) != values.shape[1]:
            return False
        ahead, behind, others = genes[np.arange(n), free], self.x[free], self.values
        if self.central:
            behind, others = genes[n + np.arange(n), free], values[n : 2 * n]
        slopes = ((values[:n] - others) * (self.scale / (ahead - behind))[:, None]).T
        slopes = np.where(np.isfinite(slopes), slopes, 0)
        if len(self.moved):
            change = slopes - self.slopes
            self._update_hessian(self.moved, change[0] + self.multipliers @ change[1:])
        self.slopes, self.moved = slopes, _NOTHING
        return True

    def _update_hessian(self, s: Array, y: Array) -> None:
        """BFGS, with Powell's damping, which keeps the Hessian positive definite."""
        if self.unscaled and s @ y > 0:
            self.hessian = np.eye(len(s)) * (s @ y) / (s @ s)
        self.unscaled, bs = False, self.hessian @ s
        if s @ y < (0.2 if self.multipliers.any() else 1e-8) * (s @ bs):
            share = 0.8 * (s @ bs) / (s @ bs - s @ y)
            y = share * y + (1 - share) * bs
        self.hessian = self.hessian + y[:, None] * y / (s @ y) - bs[:, None] * bs / (s @ bs)

    def _choose_step(self, context: Context) -> bool:
        gradient, jacobian, free = self.slopes[0], self.slopes[1:], self.free
        low = (context.genome.low[free] - self.x[free]) / self.scale
        high = (context.genome.high[free] - self.x[free]) / self.scale
        aimed = self.values[1:] + _INSIDE * np.linalg.norm(jacobian, axis=1)
        for fresh in (not len(self.hessian), True):
            if fresh:
                curvature = (np.linalg.norm(gradient) or 1) / _FIRST_STEP
                self.hessian, self.unscaled = np.eye(len(free)) * curvature, True
            # Where the linearised constraints contradict each other, mend only a share of them.
            for share in (1, 0.5, 0.1, 0.01) if aimed.max(initial=0) > 0 else (1,):
                relaxed = np.minimum(aimed, share * aimed)
                if solved := solve_qp(self.hessian, gradient, jacobian, relaxed, low, high):
                    return self._begin_line(*solved, share)
        return False

    def _begin_line(self, step: Array, multipliers: Array, mended: float) -> bool:
        self.penalties = np.maximum(1.1 * multipliers, (self.penalties + multipliers) / 2)
        excess = np.maximum(self.values[1:], 0)
        self.slope = float(self.slopes[0] @ step - mended * self.penalties @ excess)
        self.step, self.multipliers = step, multipliers
        self.on_line, self.length, self.tries, self.change = True, 1.0, 0, math.inf
        return bool(np.abs(step).max() > 1e-15) and bool(self.slope < 0 or excess.any())

    def _try_point(self, genes: Array, values: Array) -> bool:
        """Search along the step for a lower penalised cost, by fitting a parabola to each try."""
        before, expected, change = self.values, self.slope * self.length, math.inf
        if len(values) == len(before) and np.isfinite(values).all():
            excess = np.maximum(values[1:], 0) - np.maximum(before[1:], 0)
            change = values[0] - before[0] + excess @ self.penalties
        rounding = 4e-16 * abs(before[0])
        # The last step into the feasible region may cost less than the rounding of the cost.
        mends = change <= rounding and before[1:].max(initial=0) > 0 >= values[1:].max(initial=0)
        if better := mends or change < min(1e-4 * expected, self.change, 0):
            self.change, self.found, self.found_values = change, np.array(genes, float), values
        bend = change - expected
        ratio = min(max(-expected / (2 * bend), 0.1), 10) if bend > 0 else 10
        self.tries += 1
        may_try = self.tries < _MOST_TRIES and -expected > rounding
        if self.change == math.inf:
            self.length *= min(ratio, 0.5)
            return may_try or (not self._is_hopeless(-self.slope) and self._refine())
        # A try costs far less than a gradient, and BFGS learns best from the line's true minimum.
        if may_try and better and not self.multipliers.any() and not 0.8 < ratio < 1.25:
            self.length *= ratio
            return True
        return self._move()

    def _move(self) -> bool:
        self.moved = (self.found - self.x)[self.free] / self.scale
        self.x, self.values, self.on_line = self.found, self.found_values, False
        gain, distance = -self.change, np.abs(self.moved).max()
        idle = self._is_hopeless(gain) or gain <= 1e-14 * abs(self.values[0]) or distance < 1e-13
        self.idle = self.idle + 1 if idle else 0
        if distance < 100 * _FORWARD:
            self._refine()
        return self.idle < 3

    def _refine(self) -> bool:
        """Go over to central differences, unless that is done."""
        was_coarse, self.central, self.on_line = not self.central, True, False
        return was_coarse

    def _is_hopeless(self, gain: float) -> bool:
        return self.to_beat >= INFEASIBLE and gain < _HOPELESS * (self.values[0] + self.to_beat)


def solve_qp(
    hessian: Array, gradient: Array, jacobian: Array, values: Array, low: Array, high: Array
) -> tuple[Array, Array] | None:
    """Minimise ½·dᵀHd + gᵀd where values + J·d ≤ 0 and low ≤ d ≤ high.

    Returns d and the constraints' multipliers, or None if there is no solution. It is solved as a
    problem of least distance (Lawson and Hanson, 1974).
    """
    from scipy.linalg import solve_triangular

    if not (np.isfinite(hessian).all() and np.isfinite(values).all()):
        return None
    try:
        factor = np.linalg.cholesky(hessian)
    except np.linalg.LinAlgError:
        return None
    unit = np.eye(len(gradient))
    inverse = solve_triangular(factor, unit, lower=True, check_finite=False)
    newton = -(inverse @ gradient) @ inverse
    rows, limits = np.vstack([jacobian, unit, -unit]), np.concatenate([-values, high, -low])
    # Most bounds never bind, so a row is taken in only once a step has crossed it.
    step, multipliers, taken = newton, np.zeros(len(rows)), np.zeros(len(rows), dtype=bool)
    while (crossed := (rows @ step > limits) & ~taken).any():
        taken |= crossed
        taken[: len(values)] = True
        shortest = _least_distance(-rows[taken] @ inverse.T, rows[taken] @ newton - limits[taken])
        if shortest is None:
            return None
        step, multipliers[taken] = newton + shortest[0] @ inverse, shortest[1]
    return (step.clip(low, high), multipliers[: len(values)]) if np.isfinite(step).all() else None


def _least_distance(rows: Array, limits: Array) -> tuple[Array, Array] | None:
    """Return the shortest z with rows·z ≥ limits, and its multipliers."""
    from scipy.optimize import nnls

    norms = np.linalg.norm(rows, axis=1)
    if (limits[norms == 0] > 0).any():
        return None
    norms[norms == 0] = 1
    # The method loses digits unless z is about 1 long.
    size = max((limits / norms).max(), 1e-300)
    system = np.vstack([rows.T, limits / size]) / norms
    wanted = np.append(np.zeros(rows.shape[1]), 1)
    try:
        weights = nnls(system.clip(-1e12, 1e12), wanted, maxiter=30 * len(limits))[0]
    except (RuntimeError, ValueError, np.linalg.LinAlgError):
        return None
    residual = system @ weights - wanted
    if not -residual[-1] > 1e-13:
        return None
    return size * residual[:-1] / -residual[-1], size * weights / norms / -residual[-1]
