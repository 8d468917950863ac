"""Minimise a rugged function, a function under a constraint, and one of named variables."""

import numpy as np

from evoframe import minimize
from evoframe.space import Choice, Integer, Real


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum()


def report(title, result):
    print(f"{title}\n  {result.fun:.4f} at {result.x}, after {result.nfev:,} evaluations")


np.set_printoptions(precision=4, suppress=True)

result = minimize(rastrigin, [(-4, 6)] * 5, seed=0)
report("Rastrigin's function, with 100,000 local minima", result)

result = minimize(sum, [(-2, 2)] * 2, constraints=lambda x: x @ x - 1, seed=0)
report("The least x + y within the unit circle", result)

space = {"wave": Choice(["sin", "cos"]), "turns": Integer(1, 9), "height": Real(0, 3)}
t = np.linspace(0, 2 * np.pi, 50)


def misfit(x):
    return np.abs(x["height"] * getattr(np, x["wave"])(x["turns"] * t) - 2 * np.cos(7 * t)).mean()


report("The wave that fits 2 cos(7t)", minimize(misfit, space, max_evaluations=1000, seed=0))
