"""Least-squares read-outs: Moore–Penrose for the paper, ridge for the adaptive method."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from evoframe._support.arrays import Array
from evoframe.problems.elm.network import sigmoid_of_negated
from evoframe.problems.elm.objectives import LabelledRows

# Singular values below this share of the greatest count as zero.
_CUTOFF = 1e-12
# The normal equations serve while their condition number is surely below this.
_CONDITION_LIMIT = 1e13
_CACHE_CELLS, _CACHE_ROWS = 2**18, 1280
_FREE_INTERCEPT = 100.0  # its prior variance, which leaves it all but unpenalised
_NEWTON_STEPS = 8


class PseudoInverse:
    """Moore–Penrose read-outs for many hidden layers on the same rows.

    Every product and factorisation is made for one network, so none depends on its neighbours.
    """

    def __init__(self, fitted: LabelledRows, judged: LabelledRows) -> None:
        tables = [fitted.X] if judged is fitted else [fitted.X, judged.X]
        self._fitted, self._judged = slice(len(fitted)), slice(-len(judged), None)
        # −Xᵀ above a row of −1, so that one product gives the exponent in the sigmoid.
        X = np.concatenate(tables)
        self._inputs = np.ascontiguousarray(-np.column_stack([X, np.ones(len(X))]).T)
        self._targets = fitted.targets
        self._weights = fitted.weights if np.ptp(fitted.weights) else None

    def solve(self, layers: Array) -> Iterator[tuple[Array, Array]]:
        """Solve layers of shape (networks, units, inputs + 1), as many at once as fit the cache.

        Yields read-outs (networks, units + 1, classes) and their outputs on the judged rows.
        """
        n_units, n_rows = layers.shape[1], self._inputs.shape[1]
        height = n_units + 1 + len(self._targets)
        step = max(1, min(len(layers), _CACHE_CELLS // (height * max(height, n_rows))))
        # Units, a constant and the targets are stacked: one product then gives both HᵀH and HᵀY.
        stacks = np.empty((step, height, n_rows))
        stacks[:, n_units] = 1.0
        stacks[:, n_units + 1 :, self._fitted] = self._targets
        for start in range(0, len(layers), step):
            block = layers[start : start + step]
            stack = stacks[: len(block)]
            sigmoid_of_negated(np.matmul(block, self._inputs, out=stack[:, :n_units]))
            readouts = self._readouts(stack[:, :, self._fitted], n_units + 1)
            yield readouts, readouts.swapaxes(1, 2) @ stack[:, : n_units + 1, self._judged]

    def _readouts(self, stack: Array, size: int) -> Array:
        hidden = stack[:, :size] if self._weights is None else stack[:, :size] * self._weights
        readouts = np.empty((len(stack), size, len(self._targets)))
        # In pieces that BLAS multiplies without copying them, which saves a quarter on long tables.
        pieces = (slice(i, i + _CACHE_ROWS) for i in range(0, stack.shape[2], _CACHE_ROWS))
        products: Any = sum(stack[..., rows] @ hidden[..., rows].swapaxes(1, 2) for rows in pieces)
        for index, moments in enumerate(products):
            factor, readout, failed = lapack.dposv(moments[:size], moments[size:].T)
            # No entry of HᵀH exceeds the constant's own, which bounds the matrix's norm.
            norm = size * moments[size - 1, -1]
            sound = not failed and lapack.dpocon(factor, norm)[0] * _CONDITION_LIMIT > 1
            readouts[index] = readout if sound else self._by_svd(stack[index], size)
        return readouts

    def _by_svd(self, stack: Array, size: int) -> Array:
        if self._weights is not None:
            stack = stack * np.sqrt(self._weights)
        return np.linalg.lstsq(stack[:size].T, stack[size:].T, rcond=_CUTOFF)[0]


def moments_of(hidden: Array, rows: LabelledRows) -> tuple[Array, Array]:
    """Return HᵀWH and HᵀWY, which add up over blocks of rows."""
    roots = np.sqrt(rows.weights)
    scaled = hidden * roots[:, None]
    return scaled.T @ scaled, ((rows.targets * roots) @ scaled).T


class Ridge:
    """A weighted ridge regression that knows its leave-one-out outputs in closed form."""

    def __init__(self, gram: Array, cross: Array, penalties: Array) -> None:
        penalised = gram.copy().T
        # The second term outweighs rounding, so the factorisation exists whatever the data.
        penalised[np.diag_indices(len(gram))] += penalties + 1e-14 * gram.trace()
        factor = lapack.dpotrf(penalised, lower=True, overwrite_a=True)[0]
        self._whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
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
    _, groups, sizes = np.unique(rows.groups, return_inverse=True, return_counts=True)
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

    def squared(self, ridge: float) -> tuple[Array, Array]:
        """Fit by least squares."""
        targets = self._rows.targets
        factor = self._factor(self._products / ridge + _FREE_INTERCEPT, self._rows.weights)
        duals = lapack.dpotrs(factor, targets.T, lower=True)[0].T
        return self._readout(duals, ridge), targets - duals / _inverse_diagonal(factor)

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
                factor = self._factor(block.take(active, axis=1), self._rows.weights[active])
                solved = lapack.dpotrs(factor, signs[active], lower=True)[0]
                outputs, before = solved @ block, short
                if ((short := signs * outputs < 1) == before).all():
                    break
            outputs[active] = signs[active] - solved / _inverse_diagonal(factor)
            duals[k, active], left_out[k] = solved, outputs
        if len(targets) == 2:
            duals[1], left_out[1] = -duals[0], -left_out[0]
        readout = self._readout(duals / 2, ridge)
        readout[-1] += 1  # from targets of ±1 to targets of 0 and 1
        return readout, (left_out + 1) / 2

    @staticmethod
    def _factor(kernel: Array, weights: Array) -> Array:
        """Overwrite `kernel` with the Cholesky factor of its penalised form."""
        # The second term outweighs rounding, so the factorisation exists whatever the data.
        kernel[np.diag_indices(len(kernel))] += (
            1 / weights.clip(min=1e-100) + 1e-14 * kernel.trace()
        )
        return lapack.dpotrf(kernel.T, lower=True, overwrite_a=True)[0]

    def _readout(self, duals: Array, ridge: float) -> Array:
        slopes = duals @ self._features * (self._scales / ridge)
        intercepts = _FREE_INTERCEPT * duals.sum(axis=1) - slopes @ self._means
        return np.vstack([slopes.T, 2 * intercepts])  # the constant unit gives ½


def _inverse_diagonal(factor: Array) -> Array:
    """The diagonal of a matrix's inverse, from its Cholesky factor, which is overwritten."""
    inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return np.einsum("ij,ij->j", inverse, inverse)
