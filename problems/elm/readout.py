"""Ridge read-outs of the adaptive method, which know their leave-one-out outputs."""

from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from evoframe._support.arrays import Array
from evoframe.problems.elm.network import LabelledRows

_FREE_INTERCEPT = 100.0  # its prior variance, which leaves it all but unpenalised
_NEWTON_STEPS = 8


def _factor(matrix: Array, penalties: Array) -> Array:
    """Overwrite a symmetric matrix with the Cholesky factor of its penalised form."""
    # The second term outweighs rounding, so the factorisation exists whatever the data.
    matrix[np.diag_indices(len(matrix))] += penalties + 1e-14 * matrix.trace()
    return lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]


def _inverse(factor: Array) -> Array:
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def moments_of(hidden: Array, rows: LabelledRows) -> tuple[Array, Array]:
    """Return HᵀWH and HᵀWY, which add up over blocks of rows."""
    roots = np.sqrt(rows.weights)
    scaled = hidden * roots[:, None]
    return scaled.T @ scaled, ((rows.targets * roots) @ scaled).T


class Ridge:
    """A weighted ridge regression that knows its leave-one-out outputs in closed form."""

    def __init__(self, gram: Array, cross: Array, penalties: Array) -> None:
        self._whitener = _inverse(_factor(gram.copy(), penalties))
        self.readout = self._whitener.T @ (self._whitener @ cross)

    def left_out(self, hidden: Array, rows: LabelledRows) -> Array:
        """Return, for rows of the fit, the outputs of a fit without each row, or its group."""
        whitened = blas.dtrmm(1.0, self._whitener, hidden.T, lower=True)
        residuals = rows.targets - self.readout.T @ hidden.T
        if rows.groups is not None:
            return rows.targets - _without_groups(whitened.T, residuals.T, rows).T
        leverage = np.einsum("ij,ij->j", whitened, whitened) * rows.weights
        return rows.targets - residuals / np.maximum(1 - leverage, 1e-9)


def _without_groups(whitened: Array, residuals: Array, rows: Any) -> Array:
    """Turn each group's residuals e into (I − ZZᵀW)⁻¹e, those of a fit without the group."""
    groups, sizes = rows.groups, np.bincount(rows.groups)
    order, left_out = np.argsort(groups, kind="stable"), np.empty(residuals.shape)
    for size in np.unique(sizes):  # groups of one size are solved together
        members = order[sizes[groups[order]] == size].reshape(-1, size)
        z, e = whitened[members], residuals[members]
        zw = (z * rows.weights[members, None]).swapaxes(1, 2)
        identity = (1 + 1e-9) * np.eye(min(size, z.shape[2]))
        if size <= z.shape[2]:
            left_out[members] = np.linalg.solve(identity - z @ zw, e)
        else:  # the same by Woodbury's identity, with an equation for each unit
            left_out[members] = e + z @ np.linalg.solve(identity - zw @ z, zw @ e)
    return left_out


class DualRidge:
    """The same regression by one equation a row, which is quicker where units outnumber rows.

    `hidden` ends in the constant unit. Each fit returns a read-out and its leave-one-out outputs.
    """

    def __init__(self, hidden: Array, penalties: Array, rows: LabelledRows) -> None:
        self._rows, self._means = rows, hidden[:, :-1].mean(axis=0)
        self._scales = penalties[:-1] ** -0.5
        self._features = (hidden[:, :-1] - self._means) * self._scales
        self._products = self._features @ self._features.T
        self._noise = 1 / rows.weights.clip(min=1e-100)

    def squared(self, ridge: float) -> tuple[Array, Array]:
        """Fit by least squares."""
        targets = self._rows.targets
        factor = _factor(self._products / ridge + _FREE_INTERCEPT, self._noise)
        duals = lapack.dpotrs(factor, targets.T, lower=True)[0].T
        return self._readout(duals, ridge), targets - duals / np.square(_inverse(factor)).sum(
            axis=0
        )

    def hinge(self, ridge: float, guess: Array) -> tuple[Array, Array]:
        """Fit by the squared hinge loss, under which an output may pass its target for free.

        That is least squares on the rows which fall short. Newton's method finds them, starting
        from the outputs in `guess`, and a left-out output takes it that the others stay the same.
        """
        kernel, targets = self._products / ridge + _FREE_INTERCEPT, self._rows.targets
        duals, left_out = np.zeros(targets.shape), np.zeros(targets.shape)
        # Of two classes, one's outputs are one minus the other's.
        for k in range(1 if len(targets) == 2 else len(targets)):
            signs = 2 * targets[k] - 1
            short = signs * (2 * guess[k] - 1) < 1
            for _ in range(_NEWTON_STEPS):
                active = np.flatnonzero(short if short.any() else ~short)
                block = kernel.take(active, axis=0)
                factor = _factor(block.take(active, axis=1), self._noise[active])
                solved = lapack.dpotrs(factor, signs[active], lower=True)[0]
                outputs, before = solved @ block, short
                if ((short := signs * outputs < 1) == before).all():
                    break
            outputs[active] = signs[active] - solved / np.square(_inverse(factor)).sum(axis=0)
            duals[k, active], left_out[k] = solved, outputs
        if len(targets) == 2:
            duals[1], left_out[1] = -duals[0], -left_out[0]
        readout = self._readout(duals / 2, ridge)
        readout[-1] += 1  # from targets of ±1 to targets of 0 and 1
        return readout, (left_out + 1) / 2

    def _readout(self, duals: Array, ridge: float) -> Array:
        slopes = duals @ self._features * (self._scales / ridge)
        intercepts = _FREE_INTERCEPT * duals.sum(axis=1) - slopes @ self._means
        return np.vstack([slopes.T, 2 * intercepts])  # the constant unit gives ½
