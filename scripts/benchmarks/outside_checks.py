"""Our DE against SciPy's, and our NSGA-II against pymoo's, at equal evaluations."""

import argparse

from _common import print_table, timed

# isort: split
import moocore
import numpy as np
from _scipy_de import our_de, scipy_de
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from scipy.stats import mannwhitneyu

from evoframe import evolve, problems

DE_SEEDS, NSGA2_SEEDS = range(25), range(15)
FUNCTIONS = (problems.sphere, problems.rosenbrock, problems.rastrigin, problems.ackley)
FRONTS = (problems.zdt1, problems.zdt2, problems.zdt3)
NSGA2_EVALUATIONS = 100 * 250
REFERENCE = (1.1, 1.1)


def de_row(function):
    (ours, our_counts), (theirs, their_counts) = (
        np.transpose([run(function(30), 60, 300, seed) for seed in DE_SEEDS])
        for run in (our_de, scipy_de)
    )
    assert (our_counts == their_counts).all()
    test = mannwhitneyu(ours, theirs, alternative="greater")
    wins = 1 - test.statistic / len(DE_SEEDS) ** 2
    medians = (f"{np.median(costs):.4g}" for costs in (ours, theirs))
    return function.__name__, *medians, f"{wins:.2f}", f"{test.pvalue:.2f}"


def our_front(function, seed):
    toolbox = function(30).toolbox("nsga2")
    result = evolve(toolbox, population_size=100, max_evaluations=NSGA2_EVALUATIONS, seed=seed)
    return [individual.fitness.values for individual in result.front]


def pymoo_front(function, seed):
    problem = get_problem(function.__name__, n_var=30)
    return minimize(problem, NSGA2(pop_size=100), ("n_eval", NSGA2_EVALUATIONS), seed=seed).F


def nsga2_row(function):
    measured = {our_front: [], pymoo_front: []}
    for seed in NSGA2_SEEDS:
        for run, rows in measured.items():  # in turn, so that both meet the same machine
            seconds, front = timed(run, function, seed)
            rows.append((moocore.hypervolume(front, ref=REFERENCE), seconds))
    (ours, our_time), (theirs, their_time) = (np.mean(rows, axis=0) for rows in measured.values())
    volumes = f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs:.2%}"
    times = f"{our_time:.2f}", f"{their_time:.2f}", f"{their_time / our_time:.1f}×"
    return function.__name__, *volumes, *times


def check_de():
    print(
        f"DE/rand/1/bin, 30 dimensions, 60 × 300, {len(DE_SEEDS)} seeds. p is from a one-sided "
        "Mann–Whitney test, and would be small if ours were worse.\n"
    )
    header = ("Function", "Our median", "SciPy's median", "Share of pairs we win", "p")
    print_table(header, map(de_row, FUNCTIONS))


def check_nsga2():
    print(f"NSGA-II, 100 × 250, means of {len(NSGA2_SEEDS)} seeds, reference {REFERENCE}\n")
    header = ("Problem", "Our hypervolume", "pymoo's", "Ratio", "Ours, s", "pymoo, s", "Speed-up")
    print_table(header, map(nsga2_row, FRONTS))


if __name__ == "__main__":
    checks = {"de": check_de, "nsga2": check_nsga2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=checks, help="run just one of the checks")
    only = parser.parse_args().only
    for name in [only] if only else checks:
        checks[name]()
