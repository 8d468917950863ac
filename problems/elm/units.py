"""Random hidden layers that a few numbers shape, and the inputs they should attend to."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from evoframe._support.arrays import Array
from evoframe.problems.elm.network import LabelledRows, hidden_layer
from evoframe.problems.elm.readout import Ridge, moments_of

_RELEVANCE_ROUNDS = 3
_RELEVANCE_FLOOR = 1e-3
_EVIDENCE_KEPT = 0.1
_PILOT_RIDGES = (0.01, 0.1, 1.0, 10.0)
_PILOT_GAIN = 2.0
_SPREAD_ROWS = 256
_WHITENING_FLOOR = 0.02
_PAIRED_INPUTS = 2000  # beyond this, a table of all pairs costs too much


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
