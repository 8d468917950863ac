"""The adaptive method's layers: random hidden units, and ridge read-outs with left-out outputs."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import chdtri

from evoframe._support.annotations import Array
from evoframe.problems.elm.network import LabelledRows, hidden_layer

_FREE_INTERCEPT = 100.0  # its prior variance, which leaves it all but unpenalised
_NEWTON_STEPS = 8
_RELEVANCE_ROUNDS = 3
_RELEVANCE_FLOOR = 1e-3
_EVIDENCE_KEPT = 0.1
_PILOT_RIDGES = (0.01, 0.1, 1.0, 10.0)
_PILOT_GAIN = 2.0
_SPREAD_ROWS = 256
_WHITENING_FLOOR = 0.02
_PAIRED_INPUTS = 2000  # beyond this, a table of all pairs costs too much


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


class Layer(NamedTuple):
    """Hidden units, of which the last is constant and carries the intercept."""

    weights: Array
    biases: Array
    penalties: Array  # on each unit's read-out, for a ridge of 1

    def outputs(self, X: Array) -> Array:
        return hidden_layer(X, self.weights, self.biases)


class Draw:
    """The random part of a hidden layer, which all individuals share so that they compare fairly.

    Smooth units look at all inputs, and act together like a kernel machine. Sharp units look at
    one or two, like the splits of a tree, or with `paired` all at two. Each unit turns from off to
    on near a random row.
    """

    def __init__(
        self, X: Array, n_smooth: int, n_sharp: int, rng: np.random.Generator, paired: bool = False
    ) -> None:
        n_units = n_smooth + n_sharp
        self._sample = X[:: len(X) // _SPREAD_ROWS + 1]
        self._variances = np.where(np.ptp(X, axis=0) > 0, X.var(axis=0), 0.0)
        self._directions = rng.normal(size=(X.shape[1], n_smooth))
        self._picks = rng.random((2, n_sharp))
        self._slopes = rng.normal(size=(2, n_sharp))
        self._slopes[1, ::2] *= paired
        self._anchors = X[rng.integers(len(X), size=n_units)].T.copy()
        self._shifts = rng.normal(size=n_units)

    def layer(
        self,
        attention: Array,
        gain: float = 1.0,
        steepness: float = 1.0,
        mix: float = 1.0,
        whitening: Array | None = None,
    ) -> Layer:
        """Shape the layer. `gain` and `steepness` are the spread of the two kinds' inputs.

        `whitening` is a matrix that turns the smooth units' directions.
        """
        n_smooth, n_units = self._directions.shape[1], len(self._shifts)
        weights, biases = np.zeros((len(attention), n_units + 1)), np.zeros(n_units + 1)
        if self._variances.any():
            attention = attention * (self._variances > 0)
            scales = attention * (gain / np.sqrt(attention**2 @ self._variances))
            weights[:, :n_smooth] = self._directions * scales[:, None]
            if whitening is not None:
                turned = whitening @ weights[:, :n_smooth]
                spread = np.sqrt((self._sample @ turned).var(axis=0).mean())
                weights[:, :n_smooth] = turned * (gain / spread if spread > 1e-6 * gain else 1)
            chances = np.cumsum(attention**2)
            inputs = np.searchsorted(chances / chances[-1], self._picks, side="right")
            spread = np.sqrt((self._slopes**2 * self._variances[inputs]).sum(axis=0))
            units = np.arange(n_smooth, n_units)
            np.add.at(weights, (inputs, units), self._slopes * steepness / spread)
        biases[:-1] = self._shifts - np.einsum("ij,ij->j", weights[:, :-1], self._anchors)
        # A ridge then means the same at any number of units, and at any small gain.
        amplitudes = np.where(np.arange(n_units) < n_smooth, max(2.0, 4 / gain), 2 * mix)
        return Layer(weights, biases, np.append(n_units / amplitudes**2, 0.0))


def whitening(rows: LabelledRows) -> Array:
    """Return the matrix that stretches the directions in which a class's rows vary little.

    Correlated inputs hide such directions from random units, though classes often differ in them.
    """
    weighted = rows.targets * rows.weights
    means = _ratio(weighted @ rows.X, weighted.sum(axis=1, keepdims=True))
    residuals = _ratio(rows.X - means[rows.y], rows.X.std(axis=0))
    residuals *= np.sqrt(rows.weights / len(rows))[:, None]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    # The fewer the rows for each input, the less a small variance can be trusted.
    floor = _WHITENING_FLOOR + len(axes) / len(rows)
    return axes * (variances.clip(min=0) + floor) ** -0.5 @ axes.T


def relevance(rows: LabelledRows, n_units: int, rng: np.random.Generator) -> Array:
    """Estimate how much each input matters, from nearly 0 to 1.

    A pilot network's outputs are steep along the inputs that matter, also those that matter only
    together. Each round attends to what the last one found, and so sees it more clearly.
    """
    evidence = _evidence(rows)
    attention = np.sqrt(evidence + evidence.mean() + _RELEVANCE_FLOOR**2)
    for _ in range(_RELEVANCE_ROUNDS):
        layer = Draw(rows.X, n_units, 0, rng).layer(attention, _PILOT_GAIN)
        hidden = layer.outputs(rows.X)
        readout, derivatives = _pilot_readout(layer, hidden, rows), hidden * (1 - hidden)
        # Each input's squared derivative, summed over the rows and the outputs.
        coupling = (derivatives.T @ derivatives) * (readout @ readout.T)
        slopes = ((layer.weights @ coupling) * layer.weights).sum(axis=1)
        # What the evidence shows is never dropped because one pilot missed it.
        squares = np.maximum(_ratio(slopes, slopes.max()), _EVIDENCE_KEPT * evidence)
        attention = np.sqrt(squares + _RELEVANCE_FLOOR**2)
    return attention


def _evidence(rows: LabelledRows) -> Array:
    """How far the classes differ in each input, alone or times another, from 0 to 1."""
    weights = rows.weights / len(rows)
    centred = rows.X - weights @ rows.X
    n_inputs, present = centred.shape[1], rows.shares > 0
    sums = ((rows.targets * weights) @ centred)[present]
    alone = _ratio(1 / rows.shares[present] @ sums**2, weights @ centred**2)
    evidence = _beyond_chance(alone, n_inputs, rows)
    if n_inputs <= _PAIRED_INPUTS:
        paired = _explained_in_products(centred, rows).max(axis=1)
        evidence += _beyond_chance(paired, n_inputs**2, rows)
    return _ratio(evidence, evidence.max())


def _explained_in_products(centred: Array, rows: LabelledRows) -> Array:
    """For each pair of inputs, the share of their product's mean square that the class explains."""
    scaled = centred * np.sqrt(rows.weights / len(rows))[:, None]
    between = -((scaled.T @ scaled) ** 2)
    for code in np.flatnonzero(rows.shares):
        members = scaled[rows.y == code]
        between += (members.T @ members) ** 2 / rows.shares[code]
    scaled *= centred
    return _ratio(between, scaled.T @ scaled)


def _beyond_chance(explained: Array, n_tests: int, rows: LabelledRows) -> Array:
    """Take off what the luckiest of so many irrelevant candidates would explain."""
    effective_rows = rows.n_groups / np.mean(rows.weights**2)
    chance = chdtri(np.count_nonzero(rows.shares) - 1, 0.5 / n_tests) / effective_rows
    return np.maximum(explained - chance, 0)


def _ratio(part: Array, whole: Array) -> Array:
    return part / (whole + 1e-12)


def _pilot_readout(layer: Layer, hidden: Array, rows: LabelledRows) -> Array:
    def error(fit: Ridge) -> float:
        return np.square(fit.left_out(hidden, rows) - rows.targets).sum(axis=0) @ rows.weights

    moments = moments_of(hidden, rows)
    fits = (Ridge(*moments, ridge * layer.penalties) for ridge in _PILOT_RIDGES)
    return min(fits, key=error).readout
