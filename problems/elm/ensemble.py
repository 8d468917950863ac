"""The adaptive method's answer: full-size networks joined into one, and its classes' offsets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from evoframe._support.annotations import Array
from evoframe.problems.elm.layers import DualRidge, Layer, Ridge, moments_of
from evoframe.problems.elm.network import LabelledRows, Network

_REFIT_ROWS = 2048
_HINGE_WORK = 2e10  # the most that classes × rows³ may be
# Penalties on how far stacking mixes the classes' outputs, and on its intercepts.
_MIXING_PENALTY = 0.5
_INTERCEPT_PENALTY = 0.02
_STACKING_STEPS = 60
_SHARES = np.linspace(0, 1, 11)  # that the second of two networks may have
_FIRMNESS = 6.0  # a row this near a boundary, in inverse log-odds, is shared across it
_ROUNDS = 40
_STEP = 0.05
_MOST_STEPS = 600
_NEARLY_WORST = 0.01


class Member(NamedTuple):
    """A hidden layer, its read-out (units + 1, classes), and their leave-one-out outputs."""

    layer: Layer
    readout: Array
    left_out: Array


def squared_error(outputs: Array, rows: LabelledRows) -> float:
    """The squared error, in which no output is too clearly right."""
    shortfalls = np.where(rows.targets, 1 - outputs, outputs).clip(min=0)
    return float(np.square(shortfalls).sum(axis=0) @ rows.weights)


def fit_member(
    layer: Layer,
    ridges: Iterable[float],
    rows: LabelledRows,
    sampled: Array | slice,
    judge: LabelledRows,
    *,
    hinge: bool = False,
) -> Member:
    """Fit `layer` to all `rows`, trying `ridges` in turn while the `sampled` rows, left out, gain.

    `judge` holds those rows without the weights that balance the classes. With `hinge`, a short
    table's read-out is then refitted under the squared hinge loss.
    """
    n_rows, hidden, sample = len(rows), layer.outputs(judge.X), rows[sampled]
    has_dual = n_rows == len(judge) and rows.groups is None  # it leaves out single rows only
    hinge = hinge and has_dual and len(rows.classes) * n_rows**3 <= _HINGE_WORK
    by_rows = has_dual and n_rows <= 1.4 * len(layer.biases)
    if hinge or by_rows:
        dual = DualRidge(hidden, layer.penalties, rows)
    if not by_rows:
        moments = moments_in_blocks(layer, rows)

    def by_units(ridge: float) -> tuple[Array, Array]:
        fit = judged = Ridge(*moments, ridge * layer.penalties)
        if len(sample) < n_rows and rows.groups is not None:
            # A group's rows beyond the sample would stay in the fit, so fit the sample alone.
            share = sample.weights.sum() / rows.weights.sum()
            judged = Ridge(*moments_of(hidden, sample), share * ridge * layer.penalties)
        return fit.readout, judged.left_out(hidden, sample)

    least = np.inf
    for ridge in ridges:
        member = Member(layer, *(dual.squared(ridge) if by_rows else by_units(ridge)))
        if (error := squared_error(member.left_out, judge)) > least:
            break
        best, best_ridge, least = member, ridge, error
    return Member(layer, *dual.hinge(best_ridge, best.left_out)) if hinge else best


def moments_in_blocks(layer: Layer, rows: LabelledRows) -> tuple[Array, Array]:
    """Return HᵀWH and HᵀWY without holding the units' outputs on all rows at once."""
    size = len(layer.biases)
    gram, cross = np.zeros((size, size)), np.zeros((size, len(rows.classes)))
    for start in range(0, len(rows), _REFIT_ROWS):
        block = rows[start : start + _REFIT_ROWS]
        block_gram, block_cross = moments_of(layer.outputs(block.X), block)
        gram += block_gram
        cross += block_cross
    return gram, cross


def joined(members: Sequence[Member], rows: LabelledRows) -> tuple[Network, Array]:
    """Return one network whose scores are log-probabilities, and its scores on `rows` left out.

    The outputs of the one or two members are averaged and then stacked. Both steps are linear, so
    the result is a single hidden layer that holds all their units.
    """
    left_out = np.array([member.left_out for member in members])
    # Each way to mix them counts by the root of its Gaussian likelihood, since the best way alone
    # would follow the noise of a short table.
    ways = np.column_stack([1 - _SHARES, _SHARES]) if len(members) == 2 else np.ones((1, 1))
    errors = np.array([squared_error(np.tensordot(way, left_out, 1), rows) for way in ways])
    shares = softmax(-rows.n_groups / 4 * np.log(errors + 1e-9)) @ ways
    readouts = [share * one.readout for share, one in zip(shares, members, strict=True)]
    outputs = np.tensordot(shares, left_out, 1)
    mixing, intercepts = _stacking(outputs, rows)
    constant = np.sum([readout[-1] for readout in readouts], axis=0) / 2  # that unit gives ½
    network = Network(
        np.hstack([member.layer.weights[:, :-1] for member in members]),
        np.concatenate([member.layer.biases[:-1] for member in members]),
        np.vstack([readout[:-1] for readout in readouts]) @ mixing.T,
        mixing @ constant + intercepts,
        rows.classes,
    )
    return network, mixing @ outputs + intercepts[:, None]


def _stacking(outputs: Array, rows: LabelledRows) -> tuple[Array, Array]:
    """Fit a multinomial regression to the outputs, shrunk toward a multiple of the identity.

    Least squares masks a class that lies between two others, and mixing the outputs unmasks it.
    """
    n_classes, identity = len(outputs), np.eye(len(outputs))
    centring, doubt = identity - 1 / n_classes, 1 / (rows.n_groups + 2)
    centred = centring @ outputs
    # As in Platt's scaling, labels fall short of certainty, or separable classes ask for infinity.
    labels = (1 - doubt) * rows.targets + doubt / n_classes
    penalties = np.repeat([0, _INTERCEPT_PENALTY, _MIXING_PENALTY], [1, n_classes, n_classes**2])
    penalties *= len(rows) / rows.n_groups

    def unpacked(values: Array) -> tuple[Array, Array]:
        mixing = values[0] * identity + values[1 + n_classes :].reshape(identity.shape)
        return mixing, values[1 : 1 + n_classes]

    def loss(values: Array) -> tuple[float, Array]:
        mixing, intercepts = unpacked(values)
        logs = log_softmax(mixing @ centred + intercepts[:, None], axis=0)
        excess = (np.exp(logs) - labels) * rows.weights
        by_mixing = excess @ centred.T
        slopes = np.concatenate([[by_mixing.trace()], excess.sum(axis=1), by_mixing.ravel()])
        deviance = -(labels * logs).sum(axis=0) @ rows.weights
        return deviance + penalties @ values**2 / 2, slopes + penalties * values

    start = np.zeros(len(penalties))
    start[0] = 4.0
    # Leaving a row out tilts a fit against that row's class. On noise, a negative multiple would
    # turn this into skill that new rows don't show.
    bounds = [(1.0, None)] + [(None, None)] * (len(start) - 1)
    found = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": _STACKING_STEPS})
    mixing, intercepts = unpacked(found.x)
    return mixing @ centring, intercepts


def for_dispersion(scores: Array, rows: LabelledRows, fairness: float) -> Array:
    """Return the offsets to the log-probabilities that maximise the expected C − fairness·S².

    A hit in class k adds 1 − 2·fairness·(fₖ − C) to that aim, where fₖ is the class's rate. So the
    offset is the logarithm of this worth, which in turn depends on the offsets.
    """
    membership, shares = _membership(scores, rows)
    offsets, steps, before = np.zeros(len(scores)), np.full(len(scores), 0.2), 0.0
    for _ in range(_ROUNDS if fairness else 0):
        rates = (softmax(_FIRMNESS * (scores + offsets[:, None]), axis=0) * membership).sum(axis=1)
        worth = np.exp(offsets) / (np.exp(offsets) @ shares)
        # Only the sign is used, as in Rprop, so that the steps suit any fairness.
        direction = np.sign(1 - 2 * fairness * (rates - rates @ shares) - worth) * (rows.shares > 0)
        steps = np.minimum(steps * np.where(direction * before < 0, 0.5, 1.2), 0.5)
        offsets, before = offsets + steps * direction, direction
    return offsets


def for_worst_class(scores: Array, rows: LabelledRows) -> tuple[Array, Array]:
    """Raise the worst classes step by step until all fare alike.

    Returns the offsets after each step, which run from the most accurate to the most even, and
    the class rates that are expected of them.
    """
    membership, _ = _membership(scores, rows)
    offsets, path, expected = np.zeros(len(scores)), [], []
    by_row, everyone = np.ascontiguousarray(scores.T), np.arange(len(rows))
    unraised = present = rows.shares > 0
    for _ in range(_MOST_STEPS):
        answers = (by_row + offsets).argmax(axis=1)
        rates = np.bincount(answers, membership[answers, everyone], len(scores))
        rates = np.where(present, rates, np.nan)
        path.append(offsets)
        expected.append(rates)
        worst = rates <= np.nanmin(rates) + _NEARLY_WORST
        # Once every class has been the worst, none can gain without another's loss.
        if not (unraised := unraised & ~worst).any():
            break
        offsets = offsets + _STEP * worst
    return np.array(path), np.array(expected)


def _membership(scores: Array, rows: LabelledRows) -> tuple[Array, Array]:
    """Return each row's part in each class, adding up to 1 for a class, and the classes' shares.

    A rare class has too few rows to measure its rate on, so each row counts half for its own
    class, and half for every class by its probability. Scores have shape (classes, rows).
    """
    parts = (rows.targets + softmax(scores, axis=0)) * rows.weights
    totals = parts.sum(axis=1) + np.finfo(float).tiny
    return parts / totals[:, None], totals / totals.sum()
