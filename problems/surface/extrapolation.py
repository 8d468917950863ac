"""How far an equation is followed beyond its rows, and how a trend goes on."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.special import softmax

from evoframe._support.annotations import Array
from evoframe.problems.surface.factors import ENDLESS, Interval, roundest, widened
from evoframe.problems.surface.losses import held_out_shifts, invert, loss_for
from evoframe.problems.surface.model import ZERO, Surface, Trend, mean_of, slope_of, sum_for
from evoframe.problems.training import TrainingSet

Extrapolate = bool | Literal["auto"]

_MARGIN = 0.1  # of an input's training range, on each side, where the fit is noisy
_TARGET_MARGINS = 2.5  # a prediction's margin is so many times an input's
# Shares of the target's variance that is left unexplained on the outer rows.
_NOISY, _NEARLY_EXACT = 0.05, 0.005
_OUTER = 0.2  # of the rows, at each end of a column
_MOST_ROWS = 4_000
_MOST_LEVERAGE = 0.8
_POLE = 1e12  # times the largest target
_TREND_REACH = 3.0  # times the span of the dates
_MOST_PERIODS, _YEAR = 200, 364  # the second in days: 52 weeks
_HALF_LIVES = 0.5 ** np.array([6, 4, 2, 0])  # as shares of that span
_DAMPINGS, _ORIGINS = (1.0, 0.7), 12
_FORECAST_ERROR = 0.85  # the share of the past forecasts' errors that is not the rows' own noise


def left_out_errors(
    surface: Surface, X: Array, y: Array, weights: Array, blocks: Iterable[Array]
) -> Iterator[Array]:
    """A quantity's errors on each block of rows, were the coefficients fitted to the others."""
    values, errors, roots = linearised(surface, X, y, weights)
    gram = values @ values.T + 1e-9 * np.eye(len(values))
    residuals, ones = errors * roots, np.ones(len(y))
    for rows, shifts in held_out_shifts(values, residuals, ones, gram, values @ residuals, blocks):
        yield errors[rows] - shifts / roots[rows]


def linearised(surface: Surface, X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The fit as least squares: terms of unit length, errors, and the roots of their weights."""
    means = mean_of(sums := surface.decision_function(X), surface.link)
    shares = np.maximum(means / (np.abs(means).mean() or 1), 1e-9)
    roots = np.sqrt(weights / shares ** loss_for(surface.link).power)
    values = surface.values(X) * slope_of(sums, surface.link) * roots
    values /= np.abs(values).max(axis=1, keepdims=True, initial=1e-300)
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    return values, y - means.clip(*surface.limits), roots


def leverages(values: Array) -> Array:
    """How much each row's own target counts in its fitted value, given `linearised` terms."""
    inverse = invert(values @ values.T + 1e-9 * np.eye(len(values)))
    return np.einsum("ij,ij->j", inverse @ values, values).clip(0, _MOST_LEVERAGE)


class Extrapolation:
    """Gives the surfaces of one table their edges, limits and trends. `dates` are columns."""

    def __init__(self, data: TrainingSet, mode: Extrapolate, dates: Collection[int]) -> None:
        self._mode, self.dates, X, y = mode, dates, data.X, data.y * data.spread + data.centre
        self._lows, self._highs = np.fmin.reduce(X).tolist(), np.fmax.reduce(X).tolist()
        self._targets, self._is_quantity = (float(y.min()), float(y.max())), data.classes is None
        rows = np.random.default_rng(0).permutation(len(y))[: _MOST_ROWS * self._is_quantity]
        self._rows = X[rows], y[rows], data.weights[rows]

    def held(self, surface: Surface, fills: Mapping[int, float]) -> Surface:
        """The surface as it predicts, given what stands in for the blanks of each number."""
        numbers = sorted({one.column for one in surface.used if one.form != "levels"})
        surface = replace(surface, fills={column: fills[column] for column in numbers})
        followed = self._widened(surface, dict.fromkeys(numbers, (math.inf, math.inf)))
        margins = dict.fromkeys(numbers, (_MARGIN, _MARGIN))
        if self._is_quantity and self._mode is not False:
            margins |= self._earned_margins(followed)
        surface = followed if self._mode is True else self._widened(surface, margins)
        if not self._is_quantity:
            return surface
        surface = replace(surface, limits=self._limits(followed, np.ravel([*margins.values()])))
        for column in self.dates if self._mode == "auto" else ():
            if column in surface.edges:
                surface = self._with_trend(surface, column)
        return surface

    def _widened(self, surface: Surface, margins: Mapping[int, Any]) -> Surface:
        """The surface with edges at these margins, or where its factors stop being defined."""
        edges = {}
        for column, (margin, above) in margins.items():
            low, high = self._lows[column], self._highs[column]
            edge = Interval(widened(low, high, margin).low, widened(low, high, above).high)
            edges[column] = edge
            lowest = max(one.lowest for one in surface.used if one.column == column)
            if lowest > -math.inf:
                room = max((low - lowest) * (0.5 if margin < math.inf else 1e-6), ZERO * high)
                edges[column] = edge._replace(low=max(edge.low, roundest(lowest + room, room / 5)))
        return replace(surface, edges=edges)

    def _earned_margins(self, surface: Surface) -> dict[int, Any]:
        """By how well a fit to the other rows predicts those at either end of each input."""
        X, y, weights = self._rows
        squares = (y - np.average(y, weights=weights)) ** 2
        least = (y - surface.predict(X)) ** 2 @ weights / (squares @ weights + 1e-300)
        if least >= _NOISY or not squares.any():
            return {}
        squares = np.maximum(squares, np.average(squares, weights=weights)) * weights
        count = math.ceil(_OUTER * len(y))
        orders = [np.argsort(surface.filled(X, column), kind="stable") for column in surface.fills]
        blocks = [rows for order in orders for rows in (order[:count], order[-count:])]
        found = zip(blocks, left_out_errors(surface, X, y, weights, blocks), strict=True)
        shares = [errors**2 @ weights[rows] / squares[rows].sum() for rows, errors in found]
        worst = np.clip(shares, least, _NOISY).reshape(-1, 2) + 1e-100
        margins = np.where(worst < _NEARLY_EXACT, math.inf, _MARGIN * (_NOISY / worst) ** 1.5)
        return dict(zip(surface.fills, margins.tolist(), strict=True))

    def _limits(self, followed: Surface, margins: Array) -> Interval:
        (low, high), is_law = self._targets, min(margins, default=0) == math.inf
        margin = (
            math.inf if is_law or self._mode is True else float(min(max([_MARGIN, *margins]), 1))
        )
        limits = widened(low, high, _TARGET_MARGINS * margin) if low < high else ENDLESS
        if followed.link == "reciprocal":
            limits = limits._replace(high=min(limits.high, _POLE * roundest(high, high / 2)))
        noise = 1e-12 * (high - low)  # standardising may have moved a zero by a rounding error
        # A law that is below zero where the targets were not has no say about the sign.
        if low < -noise or (is_law and np.sum(followed.predict(self._rows[0]) < -1e6 * noise) < 2):
            return limits
        floor = roundest(low / 2, low / 10) if low > noise and margin == _MARGIN else 0.0
        return limits._replace(low=max(limits.low, floor))

    def _with_trend(self, surface: Surface, column: int) -> Surface:
        """Go on from the last date along the recent line of all that the date explains."""
        X, y, weights = (part[~np.isnan(self._rows[0][:, column])] for part in self._rows)
        link, last = surface.link, self._highs[column]
        span, sums = last - self._lows[column], surface.decision_function(X)
        at_last = surface.decision_function(np.where(np.arange(X.shape[1]) == column, last, X))
        heights = sums - at_last + (y - mean_of(sums, link)) / slope_of(sums, link)
        times = (X[:, column] - last) / span
        periods = np.unique((times * _MOST_PERIODS).round(), return_inverse=True)[1]
        masses, *totals = (np.bincount(periods, one * weights) for one in (1, times, heights))
        step, slope, error = _forecast(*totals / masses) if len(masses) > 3 else (0.0, 0.0, 0.0)
        # Growth that compounds, and a slope that may be a season's, must stand out from the error.
        reach, seen = _TREND_REACH, min(span / _YEAR, 1)
        if seen < 1 or (link != "identity" and slope > 0):
            reach = min(seen * max((slope / (4 * error + 1e-100)) ** 2, 1 / 3), reach)
        end = roundest(last + reach * span, span / 50)
        sums = np.array([sum_for(one, link) for one in self._targets]) + step + slope * reach
        lowest, highest = (roundest(one, abs(one) / 20) for one in mean_of(sums, link).tolist())
        low, high = surface.limits
        return replace(
            surface,
            edges={**surface.edges, column: surface.edges[column]._replace(high=end)},
            limits=Interval(min(low, max(lowest, 0.0) if low >= 0 else lowest), max(high, highest)),
            trends=(*surface.trends, Trend(column, last, step, slope / span, error / span**0.5)),
        )


def _forecast(times: Array, heights: Array) -> tuple[float, float, float]:
    """The level at time 0, the slope, and the error after one unit of time.

    Several recent lines are averaged, each weighted by how well it would have forecast the second
    half of the series.
    """
    n_times, found, ahead = len(times), [], []
    for n in np.unique(np.linspace(n_times // 2, n_times - 1, _ORIGINS, dtype=int)):
        levels, slopes = _recent_lines(times[:n], heights[:n])
        gaps = times[later := slice(n, n + n_times // 4 + 1)] - times[n - 1]
        found.append(np.mean((levels + np.outer(gaps, slopes) - heights[later, None]) ** 2, axis=0))
        ahead.append(gaps.mean())
    # A geometric mean, so that one unforeseen turn does not decide. Later forecasts count more.
    logs = np.average(np.log(np.add(found, 1e-300)), 0, range(1, len(found) + 1))
    # The more of the errors is the rows' own noise, the more a small lead means.
    noise = np.mean(np.diff(heights, 2) ** 2) / 6
    shares = softmax(-logs * (2 + 12 * min(noise / math.exp(logs.min()), 1)))
    levels, slopes = _recent_lines(times, heights)
    error = _FORECAST_ERROR * math.sqrt(np.sum(found, axis=0) @ shares / sum(ahead))
    return float(levels @ shares) / 2, float(slopes @ shares), error  # the equation's level is 0


def _recent_lines(times: Array, heights: Array) -> tuple[Array, Array]:
    """The last levels and the slopes of lines in which old rows count less, damped or not."""
    weights = 0.5 ** ((times[-1] - times) / _HALF_LIVES[:, None]) + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    gaps = times - (weights @ times)[:, None]
    rises = (weights * gaps) @ (heights - heights[-1])
    slopes = np.outer(_DAMPINGS, rises / np.sum(weights * gaps**2, axis=1)).ravel()
    return weights[0] @ heights + slopes * gaps[0, -1], slopes
