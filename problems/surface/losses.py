"""The best coefficients for a set of terms, by Newton's method with a ridge."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import log
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import xlogy

from evoframe._support.annotations import Array
from evoframe.problems.surface.model import LINKS, mean_of, slope_of

EXACT_FIT = 1e-14  # a share of the target's variance below which only rounding is left
_MOST_STEPS, _FOLDS, _LARGEST_LOG, _MOST_EXACT_TERMS = 50, 20, 50, 64
_TOLERANCE = 1e-3  # in deviance; a term's price is over a thousand times this
_SOLVABLE = 1e-9  # a ridge that only keeps the equations solvable
# Amounts vary as a higher power of their mean. But then the large ones, which squared error is
# all about, would have little say in an equation that cannot fit everything.
_POWERS = {"poisson": 1.0, "log": 1.2}
_LEAST_NOISE = 0.01


class Design(NamedTuple):
    """Some rows of the data: the terms' values (terms, rows), the targets and the weights."""

    values: Array
    y: Array
    weights: Array


class Slopes(NamedTuple):
    """The loss on some rows, and its derivatives by each equation's output (equations, rows)."""

    deviance: float
    residuals: Array
    curvatures: Array
    probabilities: Array | None = None  # where the equations are coupled


@dataclass(frozen=True)
class Loss:
    """The deviance of a model whose terms each belong to one of `n_equations`."""

    link: str
    n_equations: int
    dispersed: bool  # whether the noise has a size of its own, as a quantity's has
    power: float  # a quantity's variance is proportional to this power of its mean

    def at(self, outputs: Array, y: Array, weights: Array) -> Slopes:
        """The loss and its derivatives, given the one equation's outputs."""
        family = _tweedie if self.power else _squared if self.dispersed else _logistic
        deviances, residuals, curvatures = family(outputs, y, self.link)
        row = weights[None]
        return Slopes(float(deviances @ weights), residuals * row, curvatures * row)

    def slopes(self, design: Design, equations: Array, coefficients: Array) -> Slopes:
        return self.at(coefficients @ design.values, design.y, design.weights)

    def derivatives(self, design: Design, equations: Array, slopes: Slopes) -> tuple[Array, Array]:
        """Half the deviance's downhill gradient, and half its Hessian."""
        values = design.values
        return values @ slopes.residuals[0], (values * slopes.curvatures) @ values.T

    def comparable(self, deviance: float, n_rows: float) -> float:
        """A deviance in the units of prices, which are twice a log-likelihood's."""
        return n_rows * log(max(deviance, 0) / n_rows + EXACT_FIT) if self.dispersed else deviance


def _squared(outputs: Array, y: Array, link: str) -> tuple[Any, ...]:
    """Each row's deviance, residual and curvature. Under a link, the curvature is Gauss's."""
    outputs = outputs if link == "identity" else np.maximum(outputs, 1e-20)
    errors, slopes = y - mean_of(outputs, link), slope_of(outputs, link)
    return errors**2, errors * slopes, slopes**2


def _tweedie(outputs: Array, y: Array, link: str) -> tuple[Array, ...]:
    """The outputs are the logarithm of the mean, and the variance grows as a power of it."""
    outputs = np.clip(outputs, -_LARGEST_LOG, _LARGEST_LOG)
    down, up = _POWERS[link] - 1, 2 - _POWERS[link]
    seen, expected = y * np.exp(-down * outputs), np.exp(up * outputs)
    if down:
        halves = seen / down + expected / up - y**up / (down * up)
    else:
        halves = xlogy(y, y / expected) - y + expected
    return 2 * halves, seen - expected, down * seen + up * expected


def _logistic(outputs: Array, y: Array, link: str) -> tuple[Array, ...]:
    size = np.abs(outputs)
    odds = np.exp(-size)  # of the less likely class, so that nothing overflows
    losses, unlikely = np.log1p(odds) + size * ((outputs > 0) != y), odds / (1 + odds)
    probability = 0.5 + np.copysign(0.5 - unlikely, outputs)
    return 2 * losses, y - probability, unlikely * (1 - unlikely)


class SoftmaxLoss(Loss):
    def slopes(self, design: Design, equations: Array, coefficients: Array) -> Slopes:
        labels = np.arange(self.n_equations)[:, None]
        scores = ((equations == labels) * coefficients) @ design.values
        scores -= scores.max(axis=0)
        # Smaller ones would be subnormal in products, which is slow.
        probabilities = np.exp(np.maximum(scores, -_LARGEST_LOG))
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        losses = np.log(totals) - scores[design.y, np.arange(len(design.y))]
        residuals = ((design.y == labels) - probabilities) * design.weights
        curvatures = probabilities * (1 - probabilities) * design.weights
        return Slopes(2 * float(losses @ design.weights), residuals, curvatures, probabilities)

    def derivatives(self, design: Design, equations: Array, slopes: Slopes) -> tuple[Array, Array]:
        assert slopes.probabilities is not None
        # Single precision is twice as fast, and only steers the steps of a large model.
        exact = len(equations) < _MOST_EXACT_TERMS
        shares = slopes.probabilities * np.sqrt(design.weights)
        spread = (shares if exact else np.maximum(shares, 1e-9).astype(np.float32))[equations]
        np.multiply(spread, design.values, out=spread, casting="same_kind")
        hessian, gradient = -(spread @ spread.T).astype(float), np.empty(len(equations))
        for equation in range(self.n_equations):
            own = np.flatnonzero(equations == equation)
            values = design.values[own]
            hessian[own[:, None], own] = (values * slopes.curvatures[equation]) @ values.T
            gradient[own] = values @ slopes.residuals[equation]
        if not exact:
            hessian.flat[:: len(hessian) + 1] *= 1 + 1e-5  # outweighs the rounding
        return gradient, hessian


def loss_for(link: str, n_equations: int = 1) -> Loss:
    """The loss that goes with a link. Any that is not a quantity's is for classes."""
    kind = Loss if n_equations == 1 else SoftmaxLoss
    return kind(link, n_equations, link in LINKS, _POWERS.get(link, 0.0))


class Solution(NamedTuple):
    """Coefficients, whose covariance is `dispersion` times the inverse of `hessian`."""

    coefficients: Array
    objective: float  # the comparable deviance, with the penalty
    gradient: Array
    hessian: Array
    stiffness: Array  # the penalty's part of the Hessian's diagonal
    dispersion: float
    slopes: Slopes  # of the last block of rows
    deviance: float
    penalty: float


Designs = Callable[[], Iterable[Design]]


def measure(
    loss: Loss, designs: Designs, equations: Array, ridges: Array, coefficients: Array
) -> Solution:
    """Add up the loss and its derivatives over all the blocks of rows, and add the penalty.

    That is a ridge near zero and grows only logarithmically beyond 1, so that it shrinks weak
    effects, which selection exaggerates, and still lets a sharp boundary be sharp.
    """
    size = len(coefficients)
    deviance, n_rows, gradient, hessian = 0.0, 0, np.zeros(size), np.zeros((size, size))
    for design in designs():
        slopes = loss.slopes(design, equations, coefficients)
        more = loss.derivatives(design, equations, slopes)
        gradient, hessian = gradient + more[0], hessian + more[1]
        deviance, n_rows = deviance + slopes.deviance, n_rows + len(design.y)
    freedom = max(n_rows - size, n_rows / 2)
    dispersion = max(deviance, 0) / freedom + EXACT_FIT if loss.dispersed else 1.0
    if size >= n_rows:  # the terms can fit any rows, so the residuals say nothing of the noise
        dispersion = max(dispersion, _LEAST_NOISE)
    penalty, relief = float(ridges @ np.log1p(coefficients**2)), 1 + coefficients**2
    stiffness = dispersion * ridges / relief**2 + _SOLVABLE  # always positive, unlike the true one
    hessian.flat[:: size + 1] += stiffness
    gradient -= dispersion * ridges / relief * coefficients
    objective = loss.comparable(deviance, freedom) + penalty
    found = gradient, hessian, stiffness, dispersion, slopes, deviance, penalty
    return Solution(coefficients, objective, *found)


def newton(
    loss: Loss,
    designs: Designs,
    equations: Array,
    ridges: Array,
    start: Array,
    tolerance: float = _TOLERANCE,
) -> Solution:
    """Minimise the deviance plus the penalty over all the blocks of rows."""
    best = measure(loss, designs, equations, ridges, start)
    tolerance *= max(loss.n_equations - 2, 1) ** 2  # steps among many classes are dear
    for _ in range(_MOST_STEPS):
        step = solve(best.hessian, best.gradient)
        # Far from the optimum the curvature vanishes, and a full step overshoots.
        while step @ best.gradient > tolerance * best.dispersion:
            trial = measure(loss, designs, equations, ridges, best.coefficients + step)
            if trial.objective <= best.objective:
                break
            step /= 4
        else:
            break
        best = trial
    return best


def folds(groups: Array) -> list[Array]:
    """The rows of each of a few folds, which keep the groups whole."""
    return [np.flatnonzero(groups % _FOLDS == fold) for fold in range(_FOLDS)]


def held_out_shifts(
    values: Array, residuals: Array, curvatures: Array, hessian: Array, gradient: Array, blocks: Any
) -> Iterator[tuple[Array, Array]]:
    """Each block of rows, and how its outputs would move had it been left out, by one step."""
    for rows in blocks:
        own = values[:, rows]
        rest = hessian - (own * curvatures[rows]) @ own.T, gradient - own @ residuals[rows]
        yield rows, solve(*rest) @ own


def solve(hessian: Array, right: Array) -> Array:
    """Solve by Cholesky's method, or by least squares if rounding has spoilt the matrix."""
    _, solution, failed = dposv(hessian, right)
    return np.linalg.lstsq(hessian, right, rcond=None)[0] if failed else solution


def invert(hessian: Array) -> Array:
    return solve(hessian, np.eye(len(hessian)))
