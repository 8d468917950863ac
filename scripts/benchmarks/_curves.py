"""Models to fit by least squares: each with its true parameters and the times that are measured."""

import warnings

import numpy as np
from numpy import exp, geomspace, linspace
from scipy.integrate import odeint
from scipy.optimize import least_squares

warnings.filterwarnings("ignore", "Excess work")  # such a point counts as failed


def solved(rates, start):
    """Make a model of all states of a small ODE."""

    def model(t, *p):
        states, report = odeint(
            lambda y, _: rates(*y, *p), start, t, rtol=1e-10, atol=1e-12, mxstep=300, full_output=1
        )
        return states.T.ravel() if "success" in report["message"] else np.nan

    return model


def peak(t, height, centre, width):
    return height * exp(-(((t - centre) / width) ** 2))


CURVES = {
    "decay": (lambda t, a, k: a * exp(-k * t), [2e-3, 3e-6], linspace(0, 2e6, 30)),
    "saturation": (lambda t, a, k: a * (1 - exp(-k * t)), [240, 5.5e-4], linspace(70, 800, 14)),
    "two decays": (
        lambda t, a, k, b, m: a * exp(-k * t) + b * exp(-m * t),
        [5e4, 0.8, 3e3, 0.05],
        linspace(0, 60, 50),
    ),
    "close decays": (
        lambda t, c, a, k, b, m: c + a * exp(-k * t) + b * exp(-m * t),
        [0.37, 1.9, 0.013, -1.46, 0.022],
        linspace(0, 320, 33),
    ),
    "three decays": (
        lambda t, a, k, b, m, c, n: a * exp(-k * t) + b * exp(-m * t) + c * exp(-n * t),
        [1e-6, 1e3, 4e-6, 8e3, 9e-6, 5e4],
        geomspace(2e-6, 3e-3, 50),
    ),
    "absorption": (
        lambda t, a, k, m: a * (exp(-k * t) - exp(-m * t)),
        [8e-5, 2e-5, 4e-4],
        geomspace(300, 1.5e5, 25),
    ),
    "thermistor": (
        lambda t, a, b, c: a * exp(b / (t + c)),
        [6e-3, 6e3, 345],
        linspace(50, 125, 16),
    ),
    "Arrhenius": (lambda t, a, e: a * exp(-e / 8.314 / t), [4e9, 7e4], linspace(300, 380, 20)),
    "peak": (lambda t, a, m, s, c: peak(t, a, m, s) + c, [3e3, 4e-4, 2e-4, 150], linspace(0, 1e-3)),
    "two peaks": (
        lambda t, *p: peak(t, *p[:3]) + peak(t, *p[3:]),
        [0.02, 110, 35, 0.012, 190, 40],
        linspace(0, 300, 80),
    ),
    "resonance": (
        lambda t, a, f, q: a / np.hypot(1 - (t / f) ** 2, t / f / q),
        [2e-9, 3e4, 4],
        geomspace(3e3, 2e5, 40),
    ),
    "inhibition": (
        lambda t, v, k, i: v * t / (k + t + t**2 / i),
        [3e-7, 2e-5, 4e-3],
        geomspace(1e-6, 3e-2, 25),
    ),
    "Hill": (
        lambda t, low, high, k, n: low + high / (1 + (k / t) ** n),
        [120, 9e3, 3e-8, 1.6],
        geomspace(1e-10, 1e-5, 24),
    ),
    "enzyme": (
        lambda t, a, b, c, d: a * (t**2 + b * t) / (t**2 + c * t + d),
        [0.19, 0.19, 0.12, 0.14],
        geomspace(0.06, 4, 15),
    ),
    "quadratic ratio": (
        lambda t, a, b, c, d, e: (a + b * t + c * t**2) / (1 + d * t + e * t**2),
        [1.7, -0.14, 2.6e-3, -1.7e-3, 2.2e-5],
        linspace(10, 370, 60),
    ),
    "cubic ratio": (
        lambda t, *p: np.polyval(p[:4], t) / np.polyval([*p[4:], 1], t),
        [75, 580, 1500, 1300, 0.05, 0.4, 0.97],
        linspace(-3, 2.2, 37),
    ),
    "logistic": (
        lambda t, a, b, k: a / (1 + b * exp(-k * t)),
        [7e6, 90, 2e-3],
        linspace(0, 5e3, 25),
    ),
    "Richards": (
        lambda t, a, b, k, n: a / (1 + exp(b - k * t)) ** (1 / n),
        [700, 5.3, 0.76, 1.3],
        linspace(1, 15, 20),
    ),
    "Weibull": (
        lambda t, a, b, s, n: a - b * exp(-((t / s) ** n)),
        [70, 62, 4e4, 2.4],
        linspace(5e3, 9e4, 20),
    ),
    "power law": (lambda t, a, n, c: a * t**n + c, [3e-8, 2.7, 0.4], geomspace(50, 3e3, 20)),
    "ODE: reactions in series": (
        solved(lambda a, b, k, m: (-k * a, k * a - m * b), [1, 0]),
        [3e-3, 8e-4],
        linspace(0, 3e3, 12),
    ),
    "ODE: epidemic": (
        solved(lambda s, i, b, g: (-b * s * i, b * s * i - g * i), [2e5, 20]),
        [2e-6, 0.12],
        linspace(0, 80, 15),
    ),
    "ODE: Monod growth": (
        solved(lambda x, s, m, k, y: np.array([1, -1 / y]) * m * x * s / (k + s), [0.05, 5]),
        [1e-4, 1.5, 0.4],
        linspace(0, 6e4, 15),
    ),
    "ODE: binding": (
        solved(lambda a, c, k, m, e: (m * c - k * a * a - e * a, k * a * a - m * c), [1e-3, 0]),
        [40, 5e-3, 2e-3],
        linspace(0, 600, 15),
    ),
}


def fit(name, seed):
    """Return the sum of squares on data with 1% of noise, a far start, and the value to reach."""
    model, truth, t = CURVES[name]
    rng, truth = np.random.default_rng([seed, *name.encode()]), np.array(truth, float)
    clean = model(t, *truth)
    data = clean + 0.01 * clean.std() * rng.normal(size=len(clean))

    def squares(p):
        with np.errstate(all="ignore"):
            return float(np.square(model(t, *p) - data).sum())

    best = least_squares(lambda z: (model(t, *z * truth) - data) / clean.std(), np.ones(len(truth)))
    while not squares(start := truth * 100 ** rng.uniform(-1, 1, len(truth))) < np.inf:
        pass
    return squares, start, squares(best.x * truth) * (1 + 1e-4)
