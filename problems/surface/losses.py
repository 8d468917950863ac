"""The best coefficients for a set of terms, by Newton's method with a ridge."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from evoframe._support.arrays import Array

_MOST_STEPS = 50
_TOLERANCE = 1e-3  # in deviance; a term's price is over a thousand times this


class Rows(NamedTuple):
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


class Loss:
    """The deviance of a model whose terms each belong to one of `n_equations`."""

    quadratic = False
    ridge: float

    def __init__(self, n_equations: int = 1) -> None:
        self.n_equations = n_equations

    def slopes(self, rows: Rows, equations: Array, coefficients: Array) -> Slopes:
        raise NotImplementedError

    def penalty(self, ridges: Array, coefficients: Array) -> tuple[float, Array, Array]:
        """The shrinkage's addition to the deviance, half its slope, and a positive curvature.

        It is a ridge near zero and grows only logarithmically beyond 1, so that it shrinks weak
        effects, which selection exaggerates, and still lets a sharp boundary be sharp.
        """
        squares = coefficients**2
        stiffness = ridges / (1 + squares)
        return (
            float(ridges @ np.log1p(squares)),
            stiffness * coefficients,
            stiffness / (1 + squares),
        )

    def coupling(self, rows: Rows, equations: Array, slopes: Slopes, equation: int) -> Array:
        """The matrix that turns a new term's values into its column of the Hessian."""
        return rows.values * slopes.curvatures

    def derivatives(self, rows: Rows, equations: Array, slopes: Slopes) -> tuple[Array, Array]:
        """Half the deviance's downhill gradient, and half its Hessian."""
        return rows.values @ slopes.residuals[0], (rows.values * slopes.curvatures) @ rows.values.T


class SquaredLoss(Loss):
    quadratic = True
    ridge = 1e-9  # only keeps the equations solvable

    def penalty(self, ridges: Array, coefficients: Array) -> tuple[float, Array, Array]:
        return float(ridges @ coefficients**2), ridges * coefficients, ridges

    def slopes(self, rows: Rows, equations: Array, coefficients: Array) -> Slopes:
        errors = rows.y - coefficients @ rows.values
        residuals = errors * rows.weights
        return Slopes(float(residuals @ errors), residuals[None], rows.weights[None])


class LogisticLoss(Loss):
    ridge = 3.0

    def slopes(self, rows: Rows, equations: Array, coefficients: Array) -> Slopes:
        log_odds = coefficients @ rows.values
        size = np.abs(log_odds)
        odds = np.exp(-size)  # of the less likely class, so that nothing overflows
        losses = np.log1p(odds) + size * ((log_odds > 0) != rows.y)
        unlikely = odds / (1 + odds)
        probability = 0.5 + np.copysign(0.5 - unlikely, log_odds)
        residuals = (rows.y - probability) * rows.weights
        curvatures = unlikely * (1 - unlikely) * rows.weights
        return Slopes(2 * float(losses @ rows.weights), residuals[None], curvatures[None])


class SoftmaxLoss(Loss):
    ridge = 1.5

    def slopes(self, rows: Rows, equations: Array, coefficients: Array) -> Slopes:
        labels = np.arange(self.n_equations)[:, None]
        scores = ((equations == labels) * coefficients) @ rows.values
        scores -= scores.max(axis=0)
        probabilities = np.exp(scores)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        losses = np.log(totals) - scores[rows.y, np.arange(len(rows.y))]
        residuals = ((rows.y == labels) - probabilities) * rows.weights
        curvatures = probabilities * (1 - probabilities) * rows.weights
        return Slopes(2 * float(losses @ rows.weights), residuals, curvatures, probabilities)

    def coupling(self, rows: Rows, equations: Array, slopes: Slopes, equation: int) -> Array:
        assert slopes.probabilities is not None
        shares = slopes.probabilities * -(slopes.probabilities[equation] * rows.weights)
        shares[equation] = slopes.curvatures[equation]
        return rows.values * shares[equations]

    def derivatives(self, rows: Rows, equations: Array, slopes: Slopes) -> tuple[Array, Array]:
        assert slopes.probabilities is not None
        spread = rows.values * (slopes.probabilities * np.sqrt(rows.weights))[equations]
        hessian, gradient = -(spread @ spread.T), np.empty(len(equations))
        for equation in range(self.n_equations):
            own = np.flatnonzero(equations == equation)
            values = rows.values[own]
            weighted = values * (slopes.probabilities[equation] * rows.weights)
            hessian[own[:, None], own] += weighted @ values.T
            gradient[own] = values @ slopes.residuals[equation]
        return gradient, hessian


class Solution(NamedTuple):
    coefficients: Array
    deviance: float  # with the ridge's penalty
    hessian: Array
    slopes: Slopes  # of the last block of rows


def newton(
    loss: Loss, blocks: Callable[[], Iterable[Rows]], equations: Array, ridges: Array, start: Array
) -> Solution:
    """Minimise the deviance plus the penalty over all the blocks of rows."""

    def measure(coefficients: Array) -> tuple[Solution, Array]:
        deviance, pull, stiffness = loss.penalty(ridges, coefficients)
        gradient, hessian = -pull, np.diag(stiffness)
        for rows in blocks():
            slopes = loss.slopes(rows, equations, coefficients)
            block_gradient, block_hessian = loss.derivatives(rows, equations, slopes)
            gradient += block_gradient
            hessian += block_hessian
            deviance += slopes.deviance
        return Solution(coefficients, deviance, hessian, slopes), gradient

    best, gradient = measure(start)
    for _ in range(_MOST_STEPS):
        step = solve(best.hessian, gradient)
        if loss.quadratic:
            return measure(best.coefficients + step)[0]
        if not step @ gradient > _TOLERANCE:
            break
        # Far from the optimum the curvature vanishes, and a full step overshoots.
        for _ in range(_MOST_STEPS):
            trial, trial_gradient = measure(best.coefficients + step)
            if trial.deviance <= best.deviance:
                break
            step /= 4
        else:
            break
        best, gradient = trial, trial_gradient
    return best


def solve(hessian: Array, right: Array) -> Array:
    """Solve by Cholesky's method, or by least squares if rounding has spoilt the matrix."""
    _, solution, failed = dposv(hessian, right)
    return np.linalg.lstsq(hessian, right, rcond=None)[0] if failed else solution
