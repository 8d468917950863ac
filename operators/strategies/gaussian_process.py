"""A Gaussian process for the surroundings of one point, with a learnt metric and warped values."""

from functools import partial
from typing import Any

import numpy as np
import scipy  # whose parts load on first use, so that workers start without them

from evoframe._support.annotations import Array

# The prior's mean and standard deviation, the bounds, and the size of a step in fitting.
_PARAMETERS = np.array(
    [
        (0, 4, -20, 8, 1),  # the logarithms of the variances of: a Matérn 5/2 kernel,
        (0, 3, -20, 8, 1),  # a linear function,
        (-1, 3, -20, 8, 1),  # any quadratic function,
        (0, 3, -20, 8, 1),  # the squared distance from a point nearby,
        (-8, 4, -20, 8, 1),  # and noise
        (0, 1, -1.5, 4, 0.3),  # log of the Matérn kernel's inverse length
        (0.5, 0.5, 0, 2, 0.15),  # the power of the distance with which that kernel and noise grow
        (1, 2, -5, 12, 0.5),  # log of the value from which the warp is logarithmic
        (0, 1, -7, 7, 0.15),  # each diagonal entry of the metric's matrix logarithm
        (0, 0.45, -4, 4, 0.15),  # and each other entry
    ]
)
_NOISE, _METRIC = 4, 8  # places among them
_OFFSET = 4.0  # the variance of the bowl's slope at the origin, relative to that of its curvature
_CORE = 0.1  # the squared distance within which the amplitude hardly changes
_JITTER = 1e-12


class GaussianProcess:
    """Regression on points around the origin, by the greatest posterior density of its parameters.

    Values are measured from `zero` and warped by sign(y)·c·log(1 + |y|/c). `start` is the
    `parameters` of an earlier fit, or None. They are refined by `n_fits` descents: 0, 1 or 2.
    """

    def __init__(
        self, points: Array, values: Array, zero: float, start: Any, n_fits: int, noisy: bool
    ) -> None:
        size = points.shape[1]
        kinds = np.append(np.arange(_METRIC), _METRIC + 1 - np.eye(size, dtype=int))
        self._mean, self._spread, *ends, self._step = _PARAMETERS[kinds].T
        self._mean[_NOISE] += 5 * noisy
        start, fits = (self._mean, slice(1, 2)) if start is None else (start, slice(n_fits))
        metric = scipy.linalg.expm(start[_METRIC:].reshape(size, size))
        length = np.linalg.norm(points @ metric) / len(points) ** 0.5 or 1
        self._zero, self._unit = zero, np.median(np.unique(np.abs(values - zero))) or 1
        self._points, self._values = points / length, (values - zero) / self._unit
        # A fit from the last parameters can stay in a poor optimum, so the second begins anew.
        starts = [(start, 8), (np.append(self._mean[:_METRIC], start[_METRIC:]), 24)][fits]
        bounds = scipy.optimize.Bounds(*(ends / self._step))
        descend = partial(scipy.optimize.minimize, self._loss, jac=True, bounds=bounds)
        if found := [descend(x / self._step, options={"maxfun": n}) for x, n in starts]:
            start = min(found, key=lambda fit: fit.fun).x * self._step
        self._loss(start / self._step)
        self.metric = self._metric / length
        diagonal = kinds == _METRIC  # the metric's determinant is left to `length`
        self.parameters = start - diagonal * start[diagonal].mean()

    def warp(self, values: Array) -> Array:
        """Turn values into the units of the predictions."""
        return self._warped((values - self._zero) / self._unit)

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of the warped values, without their noise."""
        new, (rough, _, quadratic, bowl, _) = points @ self.metric, self._variances
        covariances, norms = self._kernel(new, self._known)[0], (new**2).sum(axis=1)
        prior = rough * self._amplitudes(norms) ** 2 + self._variances.sum()
        prior += norms * (self._linear + (quadratic + bowl) * norms)
        left = prior - ((covariances @ self._whitening.T) ** 2).sum(axis=1)
        mean = covariances[:, : len(self._weights)] @ self._weights
        return mean, np.sqrt(self._scale * np.maximum(left, _JITTER / 10 * prior))

    def believe(self, points: Array) -> None:
        """Take the predictions at these points for measured, which lowers the doubt near them."""
        self._known: Array = np.vstack([self._known, points @ self.metric])
        self._whitening = self._whiten(self._kernel(self._known, self._known)[0])

    def _warped(self, values: Array) -> Array:
        return np.sign(values) * self._knee * np.log1p(np.abs(values) / self._knee)

    def _amplitudes(self, norms: Array) -> Array:
        return (_CORE + norms) ** self._power

    def _kernel(self, first: Array, second: Array) -> tuple[Array, Array, Array, Array]:
        """The covariances, the inner products, the Matérn part, and its slope in distance²."""
        rough, _, quadratic, bowl, _ = self._variances
        inner, own, other = first @ second.T, (first**2).sum(axis=1), (second**2).sum(axis=1)
        reach = np.sqrt(np.maximum(own[:, None] + other - 2 * inner, 0)) * self._rate
        decay = np.exp(-reach) * np.outer(rough * self._amplitudes(own), self._amplitudes(other))
        slope = decay * (1 + reach)
        matern = slope + decay * reach * reach / 3
        trend = inner * (self._linear + quadratic * inner) + np.outer(bowl * own, other)
        return matern + trend + self._variances.sum(), inner, matern, slope * (-(self._rate**2) / 6)

    def _whiten(self, covariances: Array) -> Array:
        """Add the noise, and invert the Cholesky factor."""
        noise = self._variances[_NOISE] * self._amplitudes((self._known**2).sum(axis=1)) ** 2
        diagonal, jitter, failed = covariances.diagonal().copy(), _JITTER, True
        while failed:
            np.fill_diagonal(covariances, diagonal * (1 + jitter) + noise)
            factor, failed = scipy.linalg.lapack.dpotrf(covariances, lower=1)
            jitter = 100 * jitter
        return scipy.linalg.lapack.dtrtri(factor, lower=1)[0]

    def _loss(self, scaled: Array) -> tuple[float, Array]:
        """Adopt the parameters, and return their negative log posterior with its gradient."""
        parameters, (count, size) = scaled * self._step, self._points.shape
        self._variances = variances = np.exp(parameters[: _NOISE + 1])
        rate, self._power, knee = parameters[_NOISE + 1 : _METRIC]
        self._rate, self._knee = 5**0.5 * np.exp(rate), np.exp(knee)
        _, linear, quadratic, bowl, noise = variances
        self._linear = linear + _OFFSET * bowl
        logs, axes = np.linalg.eigh(parameters[_METRIC:].reshape(size, size))
        self._metric = (axes * np.exp(logs)) @ axes.T
        self._known = known = self._points @ self._metric
        covariances, inner, matern, slope = self._kernel(known, known)
        self._whitening = whitening = self._whiten(covariances)
        values, ratios = self._warped(self._values), np.abs(self._values) / self._knee
        white = whitening @ values
        self._weights, self._scale = white @ whitening, white @ white / count + 1e-12
        deviations = (parameters - self._mean) / self._spread
        loss = count / 2 * np.log(self._scale) - np.log(whitening.diagonal()).sum()
        loss += np.log1p(ratios).sum() + deviations @ deviations / 2

        # The loss changes by half the sum of `pull` times the change in the covariances.
        pull = whitening.T @ whitening - np.outer(self._weights / self._scale, self._weights)
        norms, by_inner, by_distance = inner.diagonal(), pull * inner, pull * slope
        by_matern, by_norm = (pull * matern).sum(axis=1), pull @ norms
        by_noise = pull.diagonal() * noise * self._amplitudes(norms) ** 2
        by_amplitude = by_matern + by_noise
        traces = [
            by_matern.sum(),
            linear * by_inner.sum(),
            quadratic * np.vdot(by_inner, inner),
            bowl * (norms @ by_norm + _OFFSET * by_inner.sum()),
            by_noise.sum(),
        ]
        by_known = 2 * (by_distance.sum(axis=1)[:, None] * known - by_distance @ known)
        by_rate = np.vdot(by_known, known)
        by_known += (self._linear * pull + 2 * quadratic * by_inner) @ known
        outward = bowl * by_norm + self._power * by_amplitude / (_CORE + norms)
        by_metric = axes.T @ self._points.T @ (by_known + 2 * outward[:, None] * known) @ axes
        half = (logs[:, None] - logs) / 2 + 1e-12  # for the derivative of a matrix exponential
        by_logs = (by_metric + by_metric.T) / 2 * np.exp(logs + half) * np.sinh(half) / half
        by_knee = self._weights @ (values - self._values / (1 + ratios)) / self._scale
        gradient = np.concatenate(
            [
                (traces + variances * pull.sum()) / 2,
                [by_rate, by_amplitude @ np.log(_CORE + norms)],
                [by_knee - (ratios / (1 + ratios)).sum()],
                (axes @ by_logs @ axes.T).ravel(),
            ]
        )
        return loss, (gradient + deviations / self._spread) * self._step
