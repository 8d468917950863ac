"""`minimize` at its defaults under constraints: g1–g13, rough constraints, and whole numbers."""

from _common import print_table

# isort: split
import numpy as np
from _mixed_integer import PROBLEMS
from _optimizers import evaluations_needed, ours, print_needed, run_parts, scipy_de
from pymoo.algorithms.soo.nonconvex.isres import ISRES
from pymoo.core.problem import Problem
from pymoo.optimize import minimize as pymoo_minimize
from scipy.optimize import NonlinearConstraint, minimize

import evoframe
from evoframe.problems import FunctionProblem
from evoframe.study import benchmark

BUDGET = 20_000


def slsqp(f, bounds, budget, seed, constraints):
    """Restarted from random points. Each point is paid for once."""
    rng, known = np.random.default_rng(seed), {}

    def both(x):
        if (key := x.tobytes()) not in known:
            known[key] = f(x), -constraints(x)
        return known[key]

    while True:  # the benchmark ends it
        start = rng.uniform(*np.transpose(bounds))
        inside = {"type": "ineq", "fun": lambda x: both(x)[1] - 1e-9}
        settings = {"maxiter": 300, "ftol": 1e-12}
        minimize(lambda x: both(x)[0], start, bounds=bounds, constraints=inside, options=settings)


def isres(f, bounds, budget, seed, constraints):
    low, high = np.transpose(bounds)

    class Posed(Problem):
        def _evaluate(self, x, out):
            out["F"], out["G"] = f(x), constraints(x)

    problem = Posed(len(low), n_ieq_constr=len(constraints(low)), xl=low, xu=high)
    pymoo_minimize(problem, ISRES(), ("n_eval", budget), seed=seed)


def scipy(f, bounds, budget, seed, constraints):
    """SciPy asks for the constraints first, and then for `f` at the points that meet them."""
    known = {}

    def limits(columns):
        rows = np.atleast_2d(columns.T)
        known.update(zip(map(bytes, rows), f(rows), strict=True))
        return constraints(rows).T.reshape(-1, *columns.shape[1:])

    def cost(rows):
        return np.array([known[bytes(row)] for row in rows])

    scipy_de(cost, bounds, budget, seed, constraints=NonlinearConstraint(limits, -np.inf, 0))


def rough(kind, n):
    """A rotated ellipsoid whose least value in the allowed half-space is 1."""
    rotation = np.linalg.qr(np.random.default_rng(n).normal(size=(n, n)))[0]
    stretch = rotation * np.geomspace(1, 10, n)

    def constraint(x):
        short = 1 - x @ stretch.sum(axis=1) / np.sqrt(n)
        return {
            "stepped": np.ceil(4 * short),
            "pass or fail": 1.0 * (short > 0),
            "noisy": short + 0.01 * np.abs(np.random.normal(size=len(x))),
        }[kind]

    problem = FunctionProblem(
        lambda x: ((x @ stretch) ** 2).sum(axis=1),
        [(-5, 5)] * n,
        constraints=constraint,
        vectorized=True,
    )
    problem.optimum = 1.0
    return problem


CONTESTANTS = {"minimize": ours, "SLSQP, restarted": slsqp, "ISRES": isres, "SciPy's DE": scipy}


def smooth(store):
    names = [f"pymoo:g{number}" for number in range(1, 14)]
    runs = benchmark(CONTESTANTS, names, max_evaluations=BUDGET, seeds=3, store=store).runs
    optimum = (runs["value"] - runs["error"]).abs()
    runs["solved"] = runs["error"] <= 1e-4 * optimum.clip(lower=1)
    print_table(
        ("Optimiser", "Share solved", "Missed at least once"),
        (
            (
                name,
                f"{own['solved'].mean():.2f}",
                ", ".join(own["problem"][~own["solved"]].unique()),
            )
            for name, own in runs.groupby("contestant", sort=False)
        ),
    )


def not_smooth(store):
    kinds = ("stepped", "pass or fail", "noisy")
    problems = {f"{kind}, {n}-D": rough(kind, n) for kind in kinds for n in (5, 10)}
    result = benchmark(CONTESTANTS, problems, max_evaluations=BUDGET, seeds=3, store=store)
    print_table(
        ("Constraint", *CONTESTANTS),
        ((name, *(f"{x:.1e}" for x in row)) for name, row in result.table("error").iterrows()),
    )


def design(contestant, name, seed):
    """An equality holds within 10⁻⁶ of its median size in the box."""
    function, whole, real, optimum = PROBLEMS[name]
    bounds, k = whole + real, len(whole)
    drawn = np.random.default_rng(0).uniform(*np.transpose(bounds), (101, len(bounds)))
    slack = 1e-6 * np.median([np.abs(function(x[:k], x[k:])[2]) for x in drawn], axis=0)
    has_limits = len(function(drawn[0, :k], drawn[0, k:])[1]) > 0

    def is_solved(values):
        cost, limits, balances = values
        feasible = max(limits, default=0) <= 0 and (np.abs(balances) <= slack).all()
        return feasible and cost <= optimum * (1 + 1e-3)

    def ours(f):
        constraints = [lambda x: np.array(f(x)[1])] * has_limits
        constraints += [NonlinearConstraint(lambda x: np.array(f(x)[2]), 0, 0)] * bool(len(slack))
        options = {"constraints": constraints, "integrality": np.arange(len(bounds)) < k}
        evoframe.minimize(lambda x: f(x)[0], bounds, max_evaluations=5000, seed=seed, **options)

    def enumerated(f):
        """SLSQP on the scaled reals, beside whole numbers that are drawn at random."""
        rng, (low, high), (least, most) = (
            np.random.default_rng(seed),
            *map(np.transpose, (real, whole)),
        )
        while True:
            numbers = rng.integers(least, most + 1)

            def at(z, numbers=numbers):
                return f(np.r_[numbers, low + z * (high - low)])

            constraints = [
                {"type": "ineq", "fun": lambda z: -np.array(at(z)[1]) - 1e-9}
            ] * has_limits
            constraints += [{"type": "eq", "fun": lambda z: at(z)[2] / slack / 1e6}] * bool(
                len(slack)
            )
            start, box = rng.random(len(real)), [(0, 1)] * len(real)
            minimize(lambda z: at(z)[0] / optimum, start, bounds=box, constraints=constraints)

    optimize = ours if contestant == "minimize" else enumerated
    return evaluations_needed(optimize, lambda x: function(x[:k], x[k:]), is_solved, 5000)


def whole_numbers(_):
    print_needed(PROBLEMS, ("minimize", "SLSQP, at random whole numbers"), range(100, 105), design)


if __name__ == "__main__":
    run_parts(__doc__, smooth, not_smooth, whole_numbers)
