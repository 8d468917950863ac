"""`minimize` and its peers on real variables, each as a contestant of `benchmark`."""

import argparse
import warnings
from contextlib import suppress

import cma
import minionpy
import numpy as np
from _common import print_table
from scipy.optimize import differential_evolution

import evoframe


def run_parts(description, *functions):
    """Run the parts of a script that its command line asks for."""
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="?", choices=parts, help="run just one part")
    parser.add_argument("--store", help="a folder that keeps finished runs")
    args = parser.parse_args()
    for name in [args.only] if args.only else parts:
        parts[name](args.store)


def ours(f, bounds, budget, seed, constraints=None):
    evoframe.minimize(
        f, bounds, constraints=constraints, vectorized=True, max_evaluations=budget, seed=seed
    )


def pycma(f, bounds, budget, seed):
    """IPOP-CMA-ES, each run from a random point, with a step of a fifth of the range."""
    low, high = np.transpose(bounds)
    rng = np.random.default_rng(seed)
    cma.fmin2(
        None,
        lambda: low + (high - low) * rng.uniform(0.1, 0.9, len(low)),
        (high - low).max() / 5,
        {"bounds": [low, high], "maxfevals": budget, "seed": seed + 1, "verbose": -9},
        restarts=9,
        parallel_objective=lambda points: f(np.array(points)).tolist(),
    )


def minion(algorithm):
    def contestant(f, bounds, budget, seed):
        minionpy.Minimizer(
            lambda points: f(np.array(points)).tolist(),
            [tuple(pair) for pair in bounds],
            algo=algorithm,
            maxevals=budget,
            seed=seed + 1,
        ).optimize()

    return contestant


def scipy_de(f, bounds, budget, seed, **settings):
    differential_evolution(
        lambda columns: f(columns.T),
        bounds,
        maxiter=budget,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        seed=seed,
        **settings,
    )


class _Over(BaseException):
    """Ends an optimiser's run from within its function."""


def evaluations_needed(optimize, function, is_solved, budget):
    """Count the distinct points that `optimize(function)` takes to a solution, or give inf."""
    known, needed = {}, [np.inf]

    def counted(x):
        if (key := x.tobytes()) not in known:
            if len(known) == budget:
                raise _Over
            known[key] = function(x)
            if is_solved(known[key]):
                needed[0] = len(known)
                raise _Over
        return known[key]

    with suppress(_Over), warnings.catch_warnings(action="ignore"):
        optimize(counted)
    return needed[0]


def print_needed(problems, contestants, seeds, needed):
    """Print how many runs each contestant solves, given `needed(contestant, problem, seed)`."""

    def row(name):
        counts = np.array([[needed(name, one, seed) for seed in seeds] for one in problems])
        solved = np.isfinite(counts)
        missed = [f"{one} ({n})" for one, n in zip(problems, (~solved).sum(1), strict=True) if n]
        return name, f"{solved.mean():.2f}", f"{np.median(counts[solved]):.0f}", ", ".join(missed)

    header = "Optimiser", "Share solved", "Median evaluations", "Runs missed"
    print_table(header, map(row, contestants))
