"""A local search by sequential quadratic programming, with gradients from finite differences.

It is Han and Powell's method, as in Kraft's SLSQP (1988). SciPy's would call the function itself;
this one asks for points a batch at a time and keeps its state in arrays, so it can be stopped,
stored and resumed like any strategy. Without constraints it is BFGS within bounds.
"""

import math
from functools import cache, partial

import numpy as np
import scipy

from evoframe._support.annotations import Array
from evoframe.core import Context, Genome
from evoframe.core.population import CONSTRAINTS, INFEASIBLE, Population
from evoframe.operators.strategies.search import Search, unevaluated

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
    """A descent from `x`, over its `free` genes, each measured in units of its `scale`.

    Genes marked as `logarithmic` move by asinh(gene / scale): by factors where they are larger than
    their scale, and yet through zero. It gives up after three steps that each gain less than the
    share `hopeless` of the way to an earlier search's best.
    """

    hopeless, rescalings = 1e-3, 0
    is_guess = True  # whether the Hessian has yet to learn a curvature
    at_once = 1  # tries along a line; more cost evaluations and save generations

    def __init__(
        self, genome: Genome, x: Array, free: Array, scale: Array, logarithmic: Array
    ) -> None:
        self.free, self.scale, self.logarithmic = free, scale, np.flatnonzero(logarithmic)
        self.restart(x, genome)

    def restart(self, x: Array, genome: Genome) -> None:
        """Forget all that was learnt, and begin at `x`."""
        self.x = np.array(x, float)
        self.here, self.low, self.high = self._scaled(np.array([x, genome.low, genome.high]))
        self.on_line = False  # whether it tries points along `step`, or else measures the gradient
        self.level = self.idle = 0  # the level is a place in _STEPS
        self.values = self.slopes = self.hessian = self.moved = _NOTHING
        self.penalties: Array | float = 0.0  # of the constraints, in the merit function

    def ask(self, population: Population, context: Context) -> Population:
        here, workers = self.here, context.n_workers
        if self.on_line:
            moves = _factors(min(max(workers, self.at_once), _MOST_TRIES))[:, None] * self.step
            return self._batch(self._unscaled(here + self.length * moves), context)
        self.level = max(self.level, int(workers >= 2 * len(here)))  # idle workers make it free
        h = np.minimum(_STEPS[self.level] * np.maximum(np.abs(here), 0.1), 0.01)
        shifts = np.diag(np.where(here + h > self.high, -h, h))
        moves = np.concatenate([shifts, -shifts]) if self.level else shifts
        batch = self._batch(self._unscaled(here + moves), context)
        return batch if len(self.values) else unevaluated(np.vstack([batch.genes, self.x]), context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        genes, values = batch.genes, cost_and_constraints(batch, context)
        if self.on_line:
            self.converged = not self._try_points(genes, values)
        else:
            self.converged = not self._differentiate(genes, values, context)
        return batch

    def _scaled(self, genes: Array) -> Array:
        scaled = genes.take(self.free, -1) / self.scale
        if len(self.logarithmic):
            scaled[..., self.logarithmic] = np.arcsinh(scaled[..., self.logarithmic])
        return scaled

    def _unscaled(self, scaled: Array) -> Array:
        if len(self.logarithmic):
            scaled[:, self.logarithmic] = np.sinh(scaled[:, self.logarithmic].clip(-200, 200))
        return scaled * self.scale

    def _differentiate(self, genes: Array, values: Array, context: Context) -> bool:
        """Find the gradients of the cost and the constraints, update the Hessian, and set out."""
        n, first, central = len(self.free), not len(self.values), self.level > 0
        if len(genes) < n * (1 + central) + first:
            return False
        points = self._scaled(genes)
        if first:
            self.x, self.here, self.values = genes[-1], points[-1], values[-1]
        if not math.isfinite(sum(self.values.tolist())) or len(self.values) != values.shape[1]:
            return False
        rises = values[:n] - (values[n : 2 * n] if central else self.values)
        runs = points[:n] - (points[n : 2 * n] if central else self.here)
        if first and not context.genome.bounded and self._rescale(rises, context.genome):
            return True
        self.ties = np.count_nonzero((values[:n] == self.values).all(axis=1))
        if self.ties == n and self.level < 3:
            self.level = max(self.level + 1, 2)
            return True
        rises[~np.isfinite(rises)] = 0
        if getattr(context.problem, "project", None):  # the points were moved to stay feasible
            slopes = np.linalg.lstsq(runs, rises, rcond=1e-5)[0].T
        else:
            slopes = rises.T / np.where(runs.diagonal(), runs.diagonal(), np.inf)
        if len(self.moved):
            change = slopes - self.slopes
            self._update_hessian(self.moved, change[0] + self.multipliers @ change[1:])
        self.slopes, self.moved = slopes, _NOTHING
        return self._choose_step()

    def _rescale(self, rises: Array, genome: Genome) -> bool:
        """Without bounds a scale is a guess. Mend one whose difference is rounding, or a leap."""
        zero, change = self.here == 0, np.fmax.reduce(np.abs(rises / self.values), axis=1)
        guessed = np.isinf(self.high - self.low) & (zero | rises.any())
        leap = zero & ~(np.abs(rises[:, 0] / self.values[0]) < 1e-4)
        factors = np.where(change < 1e-14, 1e3, np.where(leap & self.values.all(), 1e-3, 1))
        if self.rescalings == _MOST_RESCALINGS or (factors[guessed] == 1).all():
            return False
        self.scale, self.rescalings = self.scale * factors**guessed, self.rescalings + 1
        self.restart(self.x, genome)
        return True

    def _update_hessian(self, s: Array, y: Array) -> None:
        """BFGS, with Powell's damping, which keeps the Hessian positive definite."""
        sy = s @ y
        if self.is_guess and sy > 0:  # on a linear function, sy is only rounding
            self.hessian = self.hessian * max(sy / (s @ self.hessian @ s), 1e-2)
        self.is_guess, bs = False, self.hessian @ s
        if sy < (0.2 if self.on_constraint else 1e-8) * (sbs := s @ bs):
            share = 0.8 * sbs / (sbs - sy)
            y, sy = share * y + (1 - share) * bs, 0.2 * sbs
        self.hessian = self.hessian + y[:, None] * (y / sy) - bs[:, None] * (bs / sbs)

    def _choose_step(self) -> bool:
        for fresh in (not len(self.hessian), True):
            if fresh:
                curvature = (np.linalg.norm(self.slopes[0]) or 1) / _FIRST_STEP
                self.hessian, self.is_guess = np.eye(len(self.free)) * curvature, True
            # Where the linearised constraints contradict each other, mend only a share of them.
            for share in (1, 0.5, 0.1, 0.01) if _violates(self.values) else (1,):
                if solved := self.solve_model(np.minimum(self.values, share * self.values)[1:]):
                    return self._begin_line(*solved, share)
        return False

    def solve_model(self, limits: Array) -> tuple[Array, Array] | None:
        """Return the model's best step and its multipliers, if the constraints at x were these."""
        if len(limits) != len(jacobian := self.slopes[1:]):
            return None
        low, high = self.low - self.here, self.high - self.here
        solve = partial(solve_qp, self.hessian, self.slopes[0], jacobian, low=low, high=high)
        norms = np.hypot.reduce(jacobian, axis=1, initial=0)
        if (solved := solve(limits + _INSIDE * norms)) or not norms.any():
            return solved
        # A constraint may leave no room to aim within, as x ≤ 0 does beside x ≥ 0.
        unit, gaps = jacobian / (norms + 1e-300)[:, None], limits / np.where(norms, norms, 1)
        opposed = np.hstack([unit @ unit.T, unit, -unit]) < 1e-9 - 1
        room = np.where(opposed, -gaps[:, None] - np.r_[gaps, -high, low], np.inf).min(axis=1)
        inside = np.where(room > 0, room / 4, -_INSIDE / 10) - 1e-7 * np.abs(gaps)
        return solve(limits + norms * np.minimum(inside, _INSIDE))

    def _begin_line(self, step: Array, multipliers: Array, mended: float) -> bool:
        self.penalties = np.maximum(1.1 * multipliers, (self.penalties + multipliers) / 2)
        self.penalty = self.penalties @ np.maximum(self.values[1:], 0)
        self.slope = float(self.slopes[0] @ step - mended * self.penalty)
        self.step, self.multipliers, self.on_constraint = step, multipliers, any(multipliers)
        self.on_line, self.tries, self.change, self.mended = True, 0, math.inf, mended
        self.longest = _LONGEST_STEP / max([1e-300, *map(abs, step[self.logarithmic])])
        self.length = min(1.0, self.longest)
        return bool(step @ step > 1e-30) and (self.slope < 0 or _violates(self.values))

    def _try_points(self, genes: Array, values: Array) -> bool:
        """Search along the step for a lower penalised cost, by fitting a parabola to each try."""
        before, changes = self.values, values[:, 0] - self.values[0]
        if values.shape[1] == len(before) > 1:  # there are no constraints' values if all failed
            changes += np.maximum(values[:, 1:], 0) @ self.penalties - self.penalty
        changes = np.fmin(changes, np.inf)
        row, several = changes.argmin(), len(genes) > 1
        genes, values, change = genes[row], values[row], changes.item(row)
        self.length *= _factors(len(changes)).item(row if change < 0 else -1)
        expected, rounding = self.slope * self.length, 4e-16 * abs(before.item(0))
        # The last step into the feasible region may cost less than the rounding of the cost.
        mends = change <= rounding and _violates(before) and not _violates(values)
        if better := mends or change < min(1e-4 * expected, self.change, 0):
            self.change, self.found, self.found_values = change, np.array(genes, float), values
        bend = change - expected
        ratio = min(max(-expected / (2 * bend), 0.1), 10) if bend > 0 else 10
        self.tries += len(changes) // 2 or 1
        may_try = self.tries < _MOST_TRIES and -expected > rounding
        if self.change == math.inf:
            self.length *= min(ratio, 0.5)
            return may_try or (not self._is_hopeless(-self.slope) and self._refine())
        # A try costs far less than a gradient, and BFGS learns best from the line's true minimum.
        ratio = min(ratio, self.longest / self.length)
        if self.on_constraint:  # a full step cuts an exponential violation by only a factor of e
            slow = (before[1:] > 0) & (values[1:] > 0.3**self.length * before[1:])
            ratio = 2 if slow.any() and 1 <= self.length <= self.longest / 2 else 1
        if may_try and better and not (several or 0.8 < ratio < 1.25):
            self.length *= ratio
            return True
        return self._move()

    def _move(self) -> bool:
        before, self.here = self.here, self._scaled(self.found)
        self.x, self.values, self.moved = self.found, self.found_values, self.here - before
        gain, distance = -self.change, math.sqrt(self.moved @ self.moved)
        idle = self._is_hopeless(gain) or gain <= 1e-14 * abs(self.values[0]) or distance < 1e-13
        self.idle = self.idle + 1 if idle or (self.mended < 1 and self.to_beat >= INFEASIBLE) else 0
        self.level, self.on_line = max(self.level, int(distance < 100 * _STEPS[0])), False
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


def _violates(values: Array) -> bool:
    return any(limit > 0 for limit in values.tolist()[1:])


@cache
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
    factor, newton, failed = scipy.linalg.lapack.dposv(hessian, -gradient)
    if failed or not math.isfinite(newton @ newton + values @ values):
        return None
    excess = np.concatenate([values + jacobian @ newton, newton - high, low - newton])
    if not np.count_nonzero(excess > 0):
        return newton, np.zeros(len(values))
    # With d = newton + inverse·z, the shortest z that removes every excess is wanted.
    inverse = scipy.linalg.lapack.dtrtri(np.triu(factor))[0]
    rows = np.concatenate([-jacobian @ inverse, -inverse, inverse])
    norms = np.linalg.norm(rows, axis=1) + 1e-300
    size = (excess / norms).max()  # the method loses digits unless z is about 1 long
    system = (np.vstack([rows.T, excess / size]) / norms).clip(-1e12, 1e12)
    wanted = np.append(np.zeros(len(newton)), 1)
    try:
        weights = scipy.optimize.nnls(system, wanted, maxiter=30 * len(rows))[0]
    except (RuntimeError, ValueError, np.linalg.LinAlgError):
        return None
    residual = system @ weights - wanted
    if not -residual[-1] > 1e-13 * (1 + weights.sum()):  # what is left is only rounding
        return None
    step = newton - inverse @ residual[:-1] * (size / residual[-1])
    step = np.where(step < low + _INSIDE / 5, low, np.where(step > high - _INSIDE / 5, high, step))
    return step, (weights / norms)[: len(values)] * (size / -residual[-1])
