"""The normal distribution of CMA-ES, and how it learns from a ranked sample.

The constants follow Hansen, "The CMA Evolution Strategy: A Tutorial" (2016), with negative weights,
except that the rank-μ update is faster, which saves evaluations.
A Cholesky factor stands for the square root of C (Krause, Arbonès and Igel, 2016), and the
diagonal form is that of Ros and Hansen (2008).
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evoframe._support.arrays import Array

Memory = dict[str, Array]


class Rates(NamedTuple):
    weights: Array
    parents: int
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float
    decay: float  # of C
    expected_norm: float


def usual_size(n: int) -> int:
    """The default λ for n variables."""
    return 4 + int(3 * math.log(max(n, 1)))


@lru_cache(maxsize=32)
def rates(n: int, size: int, diagonal: bool) -> Rates:
    weights, parents = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1)), size // 2
    good, bad = weights[:parents], weights[parents:]
    mu_eff, mu_eff_bad = (float(w.sum() ** 2 / (w @ w)) for w in (good, bad))
    speed = (n + 2) / 3 if diagonal else 1
    c_1 = min(speed * 2 / ((n + 1.3) ** 2 + mu_eff), 0.5)
    c_mu = min(1 - c_1, speed * 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
    if not diagonal:  # a low rate can be raised safely, but a high one forgets too soon
        c_mu = max(c_mu, min(1.5 * c_mu, 0.3))
    # The last limit keeps C positive definite. The tutorial's, with n, allows for all bad steps
    # lying on one line, which doesn't happen, and all but ends their use in large populations.
    room = (1 - c_1 - c_mu) / (c_mu * (n if diagonal else min(n, 4)))
    limits = 1 + c_1 / c_mu, 1 + 2 * mu_eff_bad / (mu_eff + 2), room
    good /= good.sum()
    bad *= min(limits) / -bad.sum()
    c_sigma = (mu_eff + 2) / (n + mu_eff + 3)
    return Rates(
        weights=weights,
        parents=parents,
        mu_eff=mu_eff,
        c_sigma=c_sigma,
        d_sigma=1 + c_sigma + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1),
        c_c=(4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n),
        c_1=c_1,
        c_mu=c_mu,
        decay=1 - c_1 - c_mu * float(weights.sum()),
        expected_norm=math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2)),
    )


def reset(memory: Memory, mean: Array, scale: Array, diagonal: bool) -> None:
    """Start at `mean`, with a standard deviation of `scale` in each variable."""
    n = len(mean)
    unit = np.ones(n) if diagonal else np.eye(n)
    memory.update(mean=mean, scale=scale, sigma=np.array(1.0), C=unit, A=unit)
    memory.update(paths=np.zeros((2, n)), iteration=np.array(0))


def sample(memory: Memory, size: int, rng: np.random.Generator) -> Array:
    """Draw points, and remember the standard normal vectors behind them."""
    memory["z"] = z = rng.standard_normal((size, len(memory["mean"])))
    return memory["mean"] + _correlated(z, memory["A"]) * (memory["sigma"] * memory["scale"])


def deviations(memory: Memory) -> Array:
    """The standard deviation in each variable."""
    variances = memory["C"] if memory["C"].ndim == 1 else memory["C"].diagonal()
    return np.sqrt(variances) * (memory["sigma"] * memory["scale"])


def update(memory: Memory, best_first: Array) -> bool:
    """Learn from the order of the last sample. Return False if C has become degenerate."""
    z, covariance, sigma = memory["z"][best_first], memory["C"], float(memory["sigma"])
    n, diagonal = z.shape[1], covariance.ndim == 1
    r, y = rates(n, len(z), diagonal), _correlated(z, memory["A"])
    good = r.weights[: r.parents]
    step, iteration = good @ y[: r.parents], int(memory["iteration"]) + 1
    memory["mean"] = memory["mean"] + sigma * memory["scale"] * step
    memory["iteration"] = np.array(iteration)

    sigma_path, path = memory["paths"]
    sigma_path *= 1 - r.c_sigma
    sigma_path += math.sqrt(r.c_sigma * (2 - r.c_sigma) * r.mu_eff) * (good @ z[: r.parents])
    length = math.sqrt(sigma_path @ sigma_path) / r.expected_norm
    memory["sigma"] = np.array(sigma * math.exp(min(1, r.c_sigma / r.d_sigma * (length - 1))))

    decay, share = r.decay, r.c_c * (2 - r.c_c)
    path *= 1 - r.c_c
    if length < (1.4 + 2 / (n + 1)) * math.sqrt(1 - (1 - r.c_sigma) ** (2 * iteration)):
        path += math.sqrt(share * r.mu_eff) * step
    else:  # σ is growing fast, and the path would stretch C as well
        decay += r.c_1 * share
    weights = r.c_mu * r.weights
    weights[r.parents :] *= n / np.add.reduce(z[r.parents :] ** 2, axis=1)
    if diagonal:
        memory["C"] = covariance = decay * covariance + r.c_1 * path**2 + weights @ y**2
        memory["A"] = np.sqrt(np.abs(covariance))
        return bool(covariance.min() > 0)
    memory["C"] = decay * covariance + (r.c_1 * path)[:, None] * path + (y.T * weights) @ y
    try:
        memory["A"] = np.linalg.cholesky(memory["C"])
    except np.linalg.LinAlgError:
        return False
    return True


def _correlated(z: Array, factor: Array) -> Array:
    return z * factor if factor.ndim == 1 else z @ factor.T
