"""Our NSGA-III and NSGA-II against pymoo's, at equal evaluations.

Both sides call pymoo's problem objects, and are scored on their whole last population.
"""

import argparse
import time

from _common import print_table

# isort: split
import joblib
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions

from evoframe import evolve, metrics
from evoframe.problems import FunctionProblem

MANY = [f"dtlz{n}" for n in range(1, 5)] + [f"wfg{n}" for n in range(1, 10)]
TWO = ["zdt1", "zdt2", "zdt3"]
# By the number of objectives. Beyond two, the sizes and lattices are Deb and Jain's.
POPULATIONS = {2: 100, 3: 92, 5: 212, 8: 156}
DIVISIONS = {3: [12], 5: [6], 8: [3, 2]}
EVALUATIONS = 25_000
# With fewer, neither side comes near enough to these fronts to have a hypervolume.
LONGER = {"dtlz1": 40_000, "dtlz3": 80_000}


def posed(name, k):
    """Return pymoo's problem, and the extent of its true front."""
    if name in TWO:
        return get_problem(name), 1
    if name.startswith("wfg"):
        return get_problem(name, n_var=2 * (k - 1) + 20, n_obj=k), 2 * np.arange(1, k + 1)
    distance_variables, extent = (5, 0.5) if name == "dtlz1" else (10, 1)
    return get_problem(name, n_var=k - 1 + distance_variables, n_obj=k), extent


def budget(name, k):
    return LONGER.get(name, EVALUATIONS) // POPULATIONS[k] * POPULATIONS[k]


def ours(name, k, seed):
    """Return the last objectives, the seconds in all, and those spent in the function."""
    peer, calls = posed(name, k)[0], []

    def f(x):
        start = time.process_time()
        objectives = peer.evaluate(x)
        calls.append(time.process_time() - start)
        return objectives

    problem = FunctionProblem(f, np.column_stack(peer.bounds()), vectorized=True, n_objectives=k)
    start = time.process_time()
    result = evolve(
        problem.toolbox("nsga2" if k == 2 else "nsga3"),
        population_size=POPULATIONS[k],
        max_evaluations=budget(name, k),
        seed=seed,
    )
    points = np.array([individual.fitness.values for individual in result.population])
    return points, time.process_time() - start, sum(calls)


def theirs(name, k, seed):
    problem = posed(name, k)[0]
    if k == 2:
        algorithm = NSGA2(pop_size=POPULATIONS[k])
    else:
        layers = [
            get_reference_directions("das-dennis", k, n_partitions=divisions, scaling=scaling)
            for divisions, scaling in zip(DIVISIONS[k], (1, 0.5), strict=False)
        ]
        algorithm = NSGA3(np.vstack(layers), pop_size=POPULATIONS[k])
    start = time.process_time()
    result = minimize(problem, algorithm, ("n_eval", budget(name, k)), seed=seed)
    return result.pop.get("F"), time.process_time() - start


def volume(points, name, k):
    samples = 2**16 if k > 5 else None
    return metrics.hypervolume(points / posed(name, k)[1], [1.1] * k, n_samples=samples)


def row(name, k, seeds, peer):
    # In turn, so that both meet the same machine.
    runs = [(*ours(name, k, seed), *peer(name, k, seed)) for seed in seeds]
    our_points, our_times, f_times, their_points, their_times = zip(*runs, strict=True)
    our_volume, their_volume = (
        np.mean([volume(points, name, k) for points in side]) for side in (our_points, their_points)
    )
    our_time, f_time, their_time = np.mean([our_times, f_times, their_times], axis=1)
    ratio = f"{our_volume / their_volume:.1%}" if their_volume else ""
    speed_ups = (f"{(their_time - less) / (our_time - less):.1f}×" for less in (0, f_time))
    return name, k, f"{our_volume:.4f}", f"{their_volume:.4f}", ratio, *speed_ups


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["zdt1", "dtlz2", "wfg1", "wfg9"])
    parser.add_argument("--all", action="store_true", help="every problem: minutes for each seed")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cache", help="a folder that keeps pymoo's runs and their times")
    args = parser.parse_args()
    peer = joblib.Memory(args.cache, verbose=0).cache(theirs)
    header = "Problem", "Objectives", "Our hypervolume", "pymoo's", "Ratio"
    print_table(
        (*header, "Speed-up", "Outside the function"),
        (
            row(name, k, range(args.seeds), peer)
            for name in (TWO + MANY if args.all else args.problems)
            for k in ([2] if name in TWO else DIVISIONS)
        ),
    )
