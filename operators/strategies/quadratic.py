"""Convex quadratic programmes, by way of least distance (Lawson and Hanson, 1974)."""

import numpy as np

from evoframe._support.arrays import Array


def solve_qp(
    hessian: Array, gradient: Array, jacobian: Array, values: Array, low: Array, high: Array
) -> tuple[Array, Array] | None:
    """Minimise ½·dᵀHd + gᵀd where values + J·d ≤ 0 and low ≤ d ≤ high.

    Returns d and the constraints' multipliers, or None if there is no solution.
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
