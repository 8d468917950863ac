"""A local search by sequential quadratic programming, with gradients from finite differences.

It is Han and Powell's method, as in Kraft's SLSQP (1988). SciPy's would call the function itself;
this one asks for points a batch at a time and keeps its state in arrays, so it can be stopped,
stored and resumed like any strategy. Without constraints it is BFGS within bounds.
"""

import math

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core import Context
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.operators.strategies.search import Search, placed, unevaluated

# Steps of the differences, as shares of a gene's size. All but the first are central, and the last
# two are for functions whose values are rounded.
_STEPS = (1e-8, 1e-6, 1e-4, 1e-2)
_FIRST_STEP = 0.1  # as a share of the ranges
_MOST_TRIES = 8
_INSIDE = 1e-11  # steps aim this far within a constraint, so that the limit is feasible
_LONGEST_STEP = 3.0  # on a logarithmic scale
_MOST_RESCALINGS = 4
_NOTHING = np.empty(0)


class SQP(Search):
    """A descent from `origin`, over its `free` genes, each measured in units of its `scale`.

    Genes marked as `logarithmic` move by asinh(gene / scale): by factors where they are larger than
    their scale, and yet through zero. It gives up after three steps that each gain less than the
    share `hopeless` of the way to an earlier search's best.
    """

    hopeless = 1e-3
    unscaled = True  # whether the Hessian is still a guess
    at_once = 1  # tries along a line; more cost evaluations and save generations

    def __init__(self, origin: Array, free: Array, scale: Array, logarithmic: Array) -> None:
        self.free, self.scale, self.logarithmic = free, scale, np.flatnonzero(logarithmic)
        self.restart(origin)

    def restart(self, origin: Array) -> None:
        """Forget all that was learnt, and begin at `origin`."""
        self.x = np.array(origin, float)
        self.on_line = False  # whether it tries points along `step`, or else measures the gradient
        self.level = self.idle = self.rescalings = 0  # the level is a place in _STEPS
        self.values = self.slopes = self.hessian = self.moved = _NOTHING
        self.penalties: Array | float = 0.0  # of the constraints, in the merit function

    def ask(self, population: Population, context: Context, workers: int) -> Population:
        here = self._scaled(self.x)
        if self.on_line:
            lengths = self.length * _factors(min(max(workers, self.at_once), _MOST_TRIES))
            return unevaluated(self._genes(here + lengths[:, None] * self.step), context)
        self.level = max(self.level, int(workers >= 2 * len(here)))  # idle workers make it free
        h = np.minimum(_STEPS[self.level] * np.maximum(np.abs(here), 0.1), 0.01)
        shifts = np.diag(np.where(here + h > self._scaled(context.genome.high), -h, h))
        genes = self._genes(here + (np.vstack([shifts, -shifts]) if self.level else shifts))
        return unevaluated(genes if len(self.values) else np.vstack([genes, self.x]), context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        step = self._try_points if self.on_line else self._differentiate
        self.converged = not step(batch.genes, cost_and_constraints(batch, context), context)
        return batch

    def _scaled(self, genes: Array) -> Array:
        scaled = genes[..., self.free] / self.scale
        if len(self.logarithmic):
            scaled[..., self.logarithmic] = np.arcsinh(scaled[..., self.logarithmic])
        return scaled

    def _genes(self, scaled: Array) -> Array:
        if len(self.logarithmic):
            scaled[:, self.logarithmic] = np.sinh(scaled[:, self.logarithmic].clip(-200, 200))
        return placed(scaled * self.scale, self.free, self.x)

    def _differentiate(self, genes: Array, values: Array, context: Context) -> bool:
        """Find the gradients of the cost and the constraints, update the Hessian, and set out."""
        n, first, central = len(self.free), not len(self.values), self.level > 0
        if len(genes) < n * (1 + central) + first:
            return False
        if first:
            self.x, self.values = genes[-1], values[-1]
        if not np.isfinite(self.values).all() or len(self.values) != values.shape[1]:
            return False
        rises = values[:n] - (values[n : 2 * n] if central else self.values)
        runs = self._scaled(genes[:n]) - self._scaled(genes[n : 2 * n] if central else self.x)
        if first and self._rescale(rises, context):
            return True
        self.ties = (values[:n] == self.values).all(axis=1).mean()
        if self.ties == 1 and self.level < 3:
            self.level = max(self.level + 1, 2)
            return True
        rises = np.where(np.isfinite(rises), rises, 0)
        if getattr(context.problem, "project", None):  # the points were moved to stay feasible
            slopes = np.linalg.lstsq(runs, rises, rcond=1e-5)[0].T
        else:
            slopes = rises.T / np.where(runs.diagonal(), runs.diagonal(), np.inf)
        if len(self.moved):
            change = slopes - self.slopes
            self._update_hessian(self.moved, change[0] + self.multipliers @ change[1:])
        self.slopes, self.moved = slopes, _NOTHING
        return self._choose_step(context)

    def _rescale(self, rises: Array, context: Context) -> bool:
        """Without bounds a scale is a guess. Mend one whose difference is rounding, or a leap."""
        guessed = np.isinf(context.genome.high - context.genome.low)[self.free]
        zero, change = self.x[self.free] == 0, np.fmax.reduce(np.abs(rises / self.values), axis=1)
        guessed &= zero | rises.any()
        leap = zero & ~(np.abs(rises[:, 0] / self.values[0]) < 1e-4)
        factors = np.where(change < 1e-14, 1e3, np.where(leap & self.values.all(), 1e-3, 1))
        if self.rescalings == _MOST_RESCALINGS or (factors[guessed] == 1).all():
            return False
        self.scale, self.values = self.scale * np.where(guessed, factors, 1), _NOTHING
        self.rescalings += 1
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
        for fresh in (not len(self.hessian), True):
            if fresh:
                curvature = (np.linalg.norm(self.slopes[0]) or 1) / _FIRST_STEP
                self.hessian, self.unscaled = np.eye(len(self.free)) * curvature, True
            # Where the linearised constraints contradict each other, mend only a share of them.
            for share in (1, 0.5, 0.1, 0.01) if self.values[1:].max(initial=0) > 0 else (1,):
                relaxed = np.minimum(self.values, share * self.values)
                if solved := self.solve_model(relaxed, context):
                    return self._begin_line(*solved, share)
        return False

    def solve_model(self, values: Array, context: Context) -> tuple[Array, Array] | None:
        """Return the model's best step and its multipliers, if the values at x were these."""
        if len(values) != len(self.values):
            return None
        gradient, jacobian, here = self.slopes[0], self.slopes[1:], self._scaled(self.x)
        low, high = (self._scaled(end) - here for end in (context.genome.low, context.genome.high))
        norms = np.linalg.norm(jacobian, axis=1)
        solved = solve_qp(self.hessian, gradient, jacobian, values[1:] + _INSIDE * norms, low, high)
        if solved or not norms.any():
            return solved
        # A constraint may leave no room to aim within, as x ≤ 0 does beside x ≥ 0.
        unit, gaps = jacobian / (norms + 1e-300)[:, None], values[1:] / np.where(norms, norms, 1)
        opposed = np.hstack([unit @ unit.T, unit, -unit]) < 1e-9 - 1
        room = np.where(opposed, -gaps[:, None] - np.r_[gaps, -high, low], np.inf).min(axis=1)
        inside = np.where(room > 0, room / 4, -_INSIDE / 10) - 1e-7 * np.abs(gaps)
        aimed = values[1:] + norms * np.minimum(inside, _INSIDE)
        return solve_qp(self.hessian, gradient, jacobian, aimed, low, high)

    def _begin_line(self, step: Array, multipliers: Array, mended: float) -> bool:
        self.penalties = np.maximum(1.1 * multipliers, (self.penalties + multipliers) / 2)
        excess = np.maximum(self.values[1:], 0)
        self.slope = float(self.slopes[0] @ step - mended * self.penalties @ excess)
        self.step, self.multipliers = step, multipliers
        self.on_line, self.tries, self.change = True, 0, math.inf
        self.longest = _LONGEST_STEP / np.abs(step[self.logarithmic]).max(initial=0)
        self.length, self.mended = min(1.0, self.longest), mended
        return bool(np.abs(step).max() > 1e-15) and bool(self.slope < 0 or excess.any())

    def _try_points(self, genes: Array, values: Array, context: Context) -> bool:
        """Search along the step for a lower penalised cost, by fitting a parabola to each try."""
        before, changes = self.values, np.full(len(genes), np.inf)
        if values.shape[1] == len(before):
            excess = np.maximum(values[:, 1:], 0) - np.maximum(before[1:], 0)
            changes = np.fmin(values[:, 0] - before[0] + excess @ self.penalties, np.inf)
        row, several = changes.argmin(), len(genes) > 1
        self.length *= _factors(len(genes))[row if changes[row] < 0 else -1]
        genes, values, change = genes[row], values[row], float(changes[row])
        expected = self.slope * self.length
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
        ratio = min(ratio, self.longest / self.length)
        if may_try and better and not (several or self.multipliers.any() or 0.8 < ratio < 1.25):
            self.length *= ratio
            return True
        return self._move()

    def _move(self) -> bool:
        self.moved = self._scaled(self.found) - self._scaled(self.x)
        self.x, self.values, self.on_line = self.found, self.found_values, False
        gain, distance = -self.change, np.abs(self.moved).max()
        idle = self._is_hopeless(gain) or gain <= 1e-14 * abs(self.values[0]) or distance < 1e-13
        self.idle = self.idle + 1 if idle or (self.mended < 1 and self.to_beat >= INFEASIBLE) else 0
        self.level = max(self.level, int(distance < 100 * _STEPS[0]))
        return self.idle < 3

    def _refine(self) -> bool:
        """Measure the gradient again: by central differences, or longer ones if values tied."""
        self.level, self.on_line = self.level + 1, False
        return self.level < (len(_STEPS) if self.ties else 2)

    def _is_hopeless(self, gain: float) -> bool:
        return self.to_beat >= INFEASIBLE and gain < self.hopeless * (self.values[0] + self.to_beat)


def cost_and_constraints(batch: Population, context: Context) -> Array:
    cost = -context.goal.score(batch.objectives)[:, None]
    return np.hstack([cost, batch.columns[CONSTRAINTS]]) if CONSTRAINTS in batch.columns else cost


def _factors(n: int) -> Array:
    """The multiples of a step that n workers try at once: 1 among them, and the shortest last."""
    return 2.0 ** (n // 3 - np.arange(n))


def solve_qp(
    hessian: Array, gradient: Array, jacobian: Array, values: Array, low: Array, high: Array
) -> tuple[Array, Array] | None:
    """Minimise ½·dᵀHd + gᵀd where values + J·d ≤ 0 and low ≤ d ≤ high.

    Returns d and the constraints' multipliers, or None if there is no solution. It is solved as a
    problem of least distance (Lawson and Hanson, 1974).
    """
    from scipy.linalg.lapack import dpotrf, dtrtri

    factor, failed = dpotrf(hessian, lower=True)
    if failed or not (np.isfinite(factor).all() and np.isfinite(values).all()):
        return None
    unit, inverse = np.eye(len(gradient)), dtrtri(factor, lower=True)[0]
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
    step = np.where(step < low + _INSIDE / 5, low, np.where(step > high - _INSIDE / 5, high, step))
    return (step, multipliers[: len(values)]) if np.isfinite(step).all() else None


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
    if not -residual[-1] > 1e-13 * (1 + weights.sum()):  # what is left is only rounding
        return None
    return size * residual[:-1] / -residual[-1], size * weights / norms / -residual[-1]
