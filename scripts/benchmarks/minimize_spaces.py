"""`minimize` at its defaults on tours, assignments, job shops, bits and mixed spaces.

EVOFRAME_ORDERS names a folder with QAPLIB's .dat files and JSPLIB's job shops, as .txt.
"""

import os
from functools import cache
from pathlib import Path

from _common import print_table

# isort: split
import ioh
import numpy as np
import optuna
from _combinatorial import OPTIMA, flipped, one_plus_one, read, reordered
from _optimizers import run_parts
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core import variable
from pymoo.core.mixed import MixedVariableGA
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import PermutationRandomSampling
from pymoo.optimize import minimize as pymoo_minimize
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu

from evoframe import minimize
from evoframe.problems import FunctionProblem
from evoframe.space import Choice, Integer, Permutation, Real
from evoframe.study import benchmark

CITIES = 60
REALS, INTEGERS, CHOICES = ("r0", "r1", "r2", "r3"), ("i0", "i1", "i2"), ("c0", "c1", "c2")
NAMES, LEVELS = (*REALS, *INTEGERS, *CHOICES), [0, 1, 2, 3, 4]


def tour_problem(seed):
    """Its `optimum` is the best of twenty runs of 2-opt."""
    rng = np.random.default_rng(seed)
    cities = rng.random((CITIES, 2))
    distances = cdist(cities, cities)

    def length(tours):
        assert (np.sort(tours) == np.arange(CITIES)).all()
        return distances[tours.astype(int), np.roll(tours, 1, axis=1).astype(int)].sum(axis=1)

    problem = FunctionProblem(length, [(0, CITIES - 1)] * CITIES, integer=True, vectorized=True)
    problem.optimum = length(
        np.array([two_opt(rng.permutation(CITIES), distances) for _ in range(20)])
    ).min()
    return problem


def two_opt(tour, distances):
    while True:
        after = np.roll(tour, -1)
        edges = distances[tour, after]
        change = distances[np.ix_(tour, tour)] + distances[np.ix_(after, after)]
        change = np.triu(change - edges - edges[:, None], 2)
        i, j = np.unravel_index(change.argmin(), change.shape)
        if change[i, j] > -1e-12:
            return tour
        tour[i + 1 : j + 1] = tour[j:i:-1]


def our_tour(f, bounds, budget, seed):
    space = {"tour": Permutation(CITIES)}
    minimize(lambda x: f(x["tour"]), space, vectorized=True, max_evaluations=budget, seed=seed)


def pymoo_tour(f, bounds, budget, seed):
    class Posed(Problem):
        def _evaluate(self, x, out):
            out["F"] = f(x)

    parts = {"crossover": OrderCrossover(), "mutation": InversionMutation()}
    algorithm = GA(20, sampling=PermutationRandomSampling(), **parts)  # as in pymoo's manual
    problem = Posed(CITIES, xl=0, xu=CITIES - 1, vtype=int)
    pymoo_minimize(problem, algorithm, ("n_eval", budget), seed=seed)


def tours(store):
    problems = {f"map {seed}": tour_problem(seed) for seed in range(100, 112)}
    contestants = {"minimize": our_tour, "pymoo's GA": pymoo_tour}
    runs = benchmark(contestants, problems, max_evaluations=60_000, seeds=1, store=store).runs
    excess = (runs["error"] / (runs["value"] - runs["error"])).groupby(runs["contestant"])
    print_table(
        ("Optimiser", "Mean excess", "Greatest"),
        ((name, f"{own.mean():.1%}", f"{own.max():.1%}") for name, own in excess),
    )


def least(optimize, cost, budget):
    """Return the least value that `optimize(cost)` comes to within the budget."""
    values = []

    def recorded(rows):
        values.extend(found := cost(rows))
        return found

    optimize(recorded)
    assert len(values) <= budget
    return min(values)


def ordered(cost, n, seed):
    def ours(f):
        space = {"order": Permutation(n)}
        minimize(lambda x: f(x["order"]), space, vectorized=True, max_evaluations=30_000, seed=seed)

    rng = np.random.default_rng(seed)
    return least(ours, cost, 30_000), one_plus_one(cost, rng.permutation(n), reordered, 30_000, rng)


def orders(_):
    if not (folder := os.environ.get("EVOFRAME_ORDERS")):
        return print("Assignments and job shops are left out, since EVOFRAME_ORDERS is not set.")
    excess = []
    for name, optimum in OPTIMA.items():
        cost, n = read(next(Path(folder).glob(f"{name}.*")))
        excess.append(np.mean([ordered(cost, n, seed) for seed in range(3)], axis=0) / optimum - 1)
    rows = zip(("minimize", "(1+1) EA"), np.transpose(excess), strict=True)
    return print_table(("", *OPTIMA), ((name, *(f"{x:.1%}" for x in row)) for name, row in rows))


def on_bits(number, seed):
    problem = ioh.get_problem(number, 2, 100, ioh.ProblemClass.PBO)
    rng = np.random.default_rng(seed)

    def cost(rows):
        return -np.array(problem(rows.astype(int).tolist()))

    def ours(f):
        known = number not in (18, 22, 25)  # for these, ioh gives no optimum or a wrong one
        run = {"max_evaluations": 10_000, "target": -problem.optimum.y if known else None}
        minimize(f, [(0, 1)] * 100, integrality=True, vectorized=True, seed=seed, **run)

    start = rng.integers(2, size=100)
    return least(ours, cost, 10_000), one_plus_one(cost, start, flipped, 10_000, rng)


def bits(_):
    def row(number):
        ours, theirs = -np.round([on_bits(number, seed) for seed in range(5)], 8).T
        return (
            number,
            f"{ours.mean():.5g}",
            f"{theirs.mean():.5g}",
            f"{mannwhitneyu(ours, theirs)[1]:.2f}",
        )

    print_table(("PBO function, maximised", "minimize", "(1+1) EA", "p"), map(row, range(1, 26)))


@cache
def bbob(number):
    """Kept outside the problem, which the store must be able to copy."""
    return ioh.get_problem(number, 4, len(NAMES))


def mixed_problem(number):
    """A BBOB function. Each choice stands for five values in no order."""
    values = np.random.default_rng(number).uniform(-4, 4, (len(CHOICES), len(LEVELS)))

    def cost(x):
        chosen = values[np.arange(len(CHOICES)), x[-len(CHOICES) :].astype(int)]
        return bbob(number)(np.concatenate([x[: -len(CHOICES)], chosen]))

    bounds = [(-5, 5)] * len(REALS + INTEGERS) + [(0, LEVELS[-1])] * len(CHOICES)
    return FunctionProblem(cost, bounds, integer=[name not in REALS for name in NAMES])


def space_of(real, integer, choice):
    return (
        {name: real(-5, 5) for name in REALS}
        | {name: integer(-5, 5) for name in INTEGERS}
        | {name: choice(LEVELS) for name in CHOICES}
    )


def by_name(f):
    return lambda x: f(np.array([x[name] for name in NAMES], float))


def our_mixed(f, bounds, budget, seed):
    minimize(by_name(f), space_of(Real, Integer, Choice), max_evaluations=budget, seed=seed)


def pymoo_mixed(f, bounds, budget, seed):
    class Posed(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"] = by_name(f)(x)

    space = space_of(
        lambda *ends: variable.Real(bounds=ends),
        lambda *ends: variable.Integer(bounds=ends),
        lambda levels: variable.Choice(options=levels),
    )
    algorithm = MixedVariableGA(10 if budget <= 100 else 30)  # 50, its default, is for longer runs
    pymoo_minimize(Posed(vars=space), algorithm, ("n_eval", budget), seed=seed)


def tpe(f, bounds, budget, seed):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    kinds = optuna.distributions
    space = space_of(kinds.FloatDistribution, kinds.IntDistribution, kinds.CategoricalDistribution)
    for _ in range(budget):
        trial = study.ask(space)
        study.tell(trial, by_name(f)(trial.params))


def random_search(f, bounds, budget, seed):
    low, high = np.transpose(bounds)
    half = np.array([name not in REALS for name in NAMES]) * 0.4999
    for point in np.random.default_rng(seed).uniform(low - half, high + half, (budget, len(low))):
        f(np.where(half > 0, point.round(), point))


def mixed(store):
    contestants = {
        "minimize": our_mixed,
        "Optuna": tpe,
        "pymoo's GA": pymoo_mixed,
        "Random search": random_search,
    }
    problems = {f"f{number}": mixed_problem(number) for number in (1, 3, 7, 8, 10, 13, 17, 21)}
    rows = []
    for budget, seeds in ((100, 5), (1000, 2)):
        runs = benchmark(
            contestants, problems, max_evaluations=budget, seeds=seeds, store=store
        ).runs
        values = runs.pivot(index=["problem", "seed"], columns="contestant", values="value")
        ranks = values.round(6).rank(axis=1).mean()
        rows.append((budget, *(f"{ranks[name]:.2f}" for name in contestants)))
    print_table(("Evaluations", *contestants), rows)


if __name__ == "__main__":
    run_parts(__doc__, tours, orders, bits, mixed)
