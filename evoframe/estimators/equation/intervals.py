"""Prediction intervals, from the errors that an equation makes on rows left out.

An error is taken to be a *spread*, which varies from row to row, times a draw from one
distribution. The spread is a product of a few curves over the prediction and the inputs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from evoframe._support.annotations import Array
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.equation.model import Curve, Equation
from evoframe.estimators.training import Training
from evoframe.problems.surface.extrapolation import left_out_errors, leverages, linearised
from evoframe.problems.surface.factors import roundest
from evoframe.problems.surface.losses import folds, solve

# The errors' quantiles are kept at these normal scores.
SCORES = np.linspace(-4, 4, 33)
_MOST_ROWS, _MOST_INPUTS, _MOST_CURVES, _MOST_LEVELS = 4_000, 200, 6, 12
_KNOT_SCORES = np.linspace(-2, 2, 9)
_LEVEL_ROWS = 15  # a level with fewer has no spread of its own
_RIDGE = 10.0  # in rows
_LARGEST_RATIO = 6.0  # of an error to its spread, so that one outlier doesn't shape the curves
# Rows left out still helped to choose the terms. This many coefficients' worth for each term
# gave the stated coverage on tables other than those of docs/results/intervals.md.
_SELECTION = 2.0
_TRUSTED_ROWS = 40  # with so many, the errors' own shape counts as much as Student's


def with_intervals(equations: list[Equation], chosen: int, training: Training) -> list[Equation]:
    """Give the equations the spread's curves, learnt from the chosen one, and their quantiles."""
    X = training.unscaled
    rows, found, finished = np.arange(len(X)), [], []
    if (share := min(_MOST_ROWS / len(X), 1)) < 1:
        rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
    groups = None if training.groups is None else training.groups[rows]
    n_independent = len(X) if groups is None else len(np.unique(groups))
    X, y, weights = X[rows], training.y[rows], training.sample_weight[rows]
    weights = weights / weights.mean()
    for equation in equations:
        values, errors, _ = linearised(equation, X, y, weights)
        found.append((y - errors, errors))  # the means, and the errors of rows left out
        if equation.n_terms and groups is None:
            errors /= 1 - share * leverages(values)
        elif equation.n_terms and groups is not None:
            left_out = left_out_errors(equation, X, y, weights, blocks := folds(groups))
            errors[np.concatenate(blocks)] = np.concatenate([*left_out])
    curves = _learn_curves(equations[chosen], *found[chosen], X, weights, groups)
    for equation, (means, errors) in zip(equations, found, strict=True):
        flattery = _SELECTION * min((equation.n_terms - 1 + len(curves) / 2) / n_independent, 1 / 4)
        ratios = errors / _spread(equation, curves, means, X)
        quantiles = (1 + flattery) * _quantiles(ratios, weights)
        finished.append(replace(equation, curves=curves, quantiles=quantiles))
    return finished


def intervals(equation: Equation, table: pd.DataFrame, level: float) -> Array:
    """A low and a high for each row, with half of the rest of the probability beyond each."""
    curves, quantiles = equation.curves, np.asarray(equation.quantiles)
    X = equation.read(table, [one.column for one in curves if one.column is not None])
    means, score = equation.means(table), ndtri((1 + level) / 2)
    low, high = np.interp([-score, score], SCORES, quantiles) * max(score / SCORES[-1], 1)
    spread = _spread(equation, curves, means, X)
    distance, doubt = _beyond(equation, X, means, spread * np.interp(1, SCORES, quantiles))
    spread *= 1 + equation.widening * np.sqrt(distance.clip(max=1e100))
    widths = np.hypot(np.outer(spread, [min(low, 0), max(high, 0)]), score * doubt[:, None])
    ends = means[:, None] + widths * [-1, 1]
    return np.maximum(ends, 0) if equation.limits.low >= 0 else ends


def _beyond(equation: Equation, X: Array, means: Array, noise: Array) -> tuple[Array, Array]:
    """How many ranges each row lies from the data, and the standard error that this adds."""
    X, distance, doubt = X.copy(), np.zeros(len(X)), np.zeros(len(X))
    for at, last, _, _, error in equation.trends:
        days = np.maximum(equation.filled(X, at) - last, 0)
        doubt = np.hypot(doubt, error * np.sqrt(days) * (means if equation.is_exponential else 1))
        X[:, at] = np.minimum(X[:, at], last)
    inside = X.copy()
    with np.errstate(over="ignore"):
        for at, column in equation.columns.items():
            if isinstance(column, Number):
                inside[:, at] = X[:, at].clip(column.low, column.high)
                gaps = np.nan_to_num((X[:, at] - inside[:, at]) / (column.high - column.low))
                distance = np.hypot(distance, gaps)
    if not (equation.widening and distance.any()):
        return distance, doubt
    # Where inputs are held, the truth may be anywhere between holding and following.
    is_held = any(math.isfinite(edge.high) for edge in equation.edges.values())
    share = np.minimum(math.inf if is_held else 3 * np.abs(noise) / equation.target.spread, 0.5)
    change = equation.followed.predict(X) - equation.followed.predict(inside)
    return distance, np.hypot(doubt, share * change.clip(-1e300, 1e300))


def _spread(equation: Equation, curves: Sequence[Curve], means: Array, X: Array) -> Array:
    logs = (c.at(means if c.column is None else equation.filled(X, c.column)) for c in curves)
    return np.exp(sum(logs, np.zeros(len(means))).clip(-50, 50))


def _learn_curves(
    equation: Equation, means: Array, errors: Array, X: Array, weights: Array, groups: Any
) -> list[Curve]:
    """Forward selection for a regression of the errors' sizes, with a log link."""
    sizes = np.abs(errors)
    if sizes.mean() <= 1e-9 * equation.target.spread:
        return []
    sizes /= sizes.mean()
    offers = [(curve, curve.at(means)) for curve in _bends(None, means)]
    taken = [0] if offers else []  # errors so often grow with the prediction that it needs no test
    inputs = [at for at, one in enumerate(equation.inputs) if isinstance(one, Number | Category)]
    for at in [*dict.fromkeys([*equation.columns, *inputs])][:_MOST_INPUTS]:
        own = equation.filled(X, at)
        shapes = _levels if isinstance(equation.inputs[at], Category) else _bends
        offers += [(curve, curve.at(own)) for curve in shapes(at, own)]
    if not offers:
        return []
    features = np.array([feature for _, feature in offers])
    features -= np.average(features, axis=1, weights=weights)[:, None]
    deviations = np.sqrt(features**2 @ weights / len(sizes)) + 1e-12
    features /= deviations[:, None]
    while True:
        design = np.vstack([np.ones(len(sizes)), features[taken]])
        gram = (design * weights) @ design.T + np.diag([0] + [_RIDGE] * len(taken))
        slopes = np.zeros(len(design))
        for _ in range(8):
            excess = np.minimum(sizes / np.exp(slopes @ design), _LARGEST_RATIO) - 1
            slopes += solve(gram, design @ (weights * excess) - _RIDGE * np.r_[0, slopes[1:]])
        # Score tests, with variances that heavy tails and uneven weights widen.
        pulls = weights * excess
        novel = features - solve(gram, (design * weights) @ features.T).T @ design
        shares = novel * pulls
        if groups is not None:
            shares = np.array([np.bincount(groups, own) for own in shares])
        gains = (novel @ pulls) ** 2 / np.maximum(np.sum(shares**2, 1), (pulls @ pulls) / 4 + 1e-12)
        gains[taken] = 0
        if len(taken) == _MOST_CURVES or gains.max() < 2 * math.log(len(offers)) + 3:
            break
        taken.append(int(gains.argmax()))
    return [
        offers[at][0]._replace(values=offers[at][0].values * slope / deviations[at])
        for at, slope in zip(taken, slopes[1:], strict=True)
    ]


def _bends(column: int | None, cells: Array) -> Iterator[Curve]:
    """A rise and a bowl over a number's normal scores."""
    ordered = np.sort(cells)[(ndtr(_KNOT_SCORES) * len(cells)).astype(int)]
    knots, places = np.unique(ordered, return_inverse=True)
    scores = np.bincount(places, _KNOT_SCORES) / np.bincount(places)
    if len(knots) > 1:
        tolerance = np.diff(knots).min() / 1000  # so that a model file shows no row's own value
        knots = np.array([roundest(knot, tolerance) for knot in knots.tolist()])
        yield Curve(column, knots, scores)
    if len(knots) > 2:
        yield Curve(column, knots, scores**2)


def _levels(column: int, cells: Array) -> Iterator[Curve]:
    counts = np.bincount(cells.astype(int))
    for at in np.argsort(-counts, kind="stable")[: _MOST_LEVELS if len(counts) > 2 else 1]:
        if _LEVEL_ROWS <= counts[at] <= len(cells) - _LEVEL_ROWS:
            yield Curve(column, at + np.array([-1.0, 0, 1]), np.array([0.0, 1, 0]))


def _quantiles(ratios: Array, weights: Array) -> Array:
    """Quantiles for a new row, at `SCORES`. Student's t stands in where the rows are too few."""
    order, n_rows = np.argsort(ratios), float(weights.sum() ** 2 / (weights @ weights))
    shares = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    shares = (n_rows * shares + 0.5) / (n_rows + 1)  # as in conformal prediction, i / (n + 1)
    wanted = ndtr(SCORES)
    student = stdtrit(max(n_rows - 1, 2), np.r_[wanted, wanted.clip(shares[0], shares[-1])])
    student = student.reshape(2, -1) * math.sqrt(np.average(ratios**2, weights=weights))
    own = np.interp(wanted, shares, ratios[order]) + student[0] - student[1]
    trust = n_rows / (n_rows + _TRUSTED_ROWS)
    return np.maximum.accumulate(trust * own + (1 - trust) * student[0])
