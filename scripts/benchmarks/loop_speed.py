"""Time the loop: on trees beside `eaSimple`, and on arrays beside another checkout.

The functions cost next to nothing, so this is the time of the loop and its operators.
"""

import argparse
import os
import random
import runpy
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

from _common import print_table

# isort: split
import numpy as np
from deap import algorithms, gp

from evoframe import evolve

WORKER = """
import sys, time
from evoframe import evolve, problems
for line in sys.stdin:
    strategy, *numbers = line.split()
    size, variables, generations, seed = map(int, numbers)
    make = problems.zdt1 if strategy == "nsga2" else problems.sphere
    toolbox, started = make(variables).toolbox(strategy), time.process_time()
    evolve(toolbox, population_size=size, generations=generations, seed=seed)
    print((time.process_time() - started) / generations, flush=True)
"""
SIZES = [(30, 10, 300), (100, 30, 150), (1000, 100, 20)]  # individuals, variables, generations
SEEDS = range(11)


def worker_in(checkout):
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", WORKER], cwd=checkout, env=environment, **pipes)


def microseconds(worker, *run):
    print(*run, file=worker.stdin, flush=True)
    return 1e6 * float(worker.stdout.readline())


def rows(other):
    """The two checkouts take turns at each seed, so that both meet the same machine."""
    with (
        worker_in(other.resolve()) as there,
        worker_in(Path(__file__).resolve().parents[2]) as here,
    ):
        for strategy, size in product(("ga", "de", "shade", "nsga2"), SIZES):
            times = np.array(
                [[microseconds(one, strategy, *size, s) for one in (there, here)] for s in SEEDS]
            )
            medians = (f"{median:.0f}" for median in np.median(times, axis=0))
            yield strategy, *size[:2], *medians, f"{np.median(times[:, 1] / times[:, 0]):.2f}"


def tree_rows():
    """Runs differ in how large their trees grow, so the times of many seeds are added up."""
    script = runpy.run_path(str(Path(__file__).parents[1] / "symbolic_regression.py"))
    toolbox, primitives, x, y = (script[name] for name in ("toolbox", "primitives", "x", "y"))
    points = list(zip(x.tolist(), y.tolist(), strict=True))

    def point_by_point(tree):
        function = gp.compile(tree, primitives)
        return (sum((function(a) - b) ** 2 for a, b in points) / len(points),)

    def in_deap(seed):
        random.seed(seed)
        first = [toolbox.individual() for _ in range(200)]
        algorithms.eaSimple(first, toolbox, 0.5, 0.2, 20, verbose=False)

    def in_evoframe(seed):
        evolve(toolbox, population_size=200, generations=20, seed=seed)

    for name, evaluate in (
        ("Error on 20 points", point_by_point),
        ("Distance from 25 nodes, which costs nothing", lambda tree: (abs(len(tree) - 25),)),
    ):
        toolbox.register("evaluate", evaluate)
        seconds = {in_deap: 0.0, in_evoframe: 0.0}
        for seed in SEEDS:
            for loop in seconds:
                started = time.process_time()
                loop(seed)
                seconds[loop] += time.process_time() - started
        theirs, ours = seconds.values()
        yield name, f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "checkout", nargs="?", type=Path, help="as from: git worktree add ../before e3b6626"
    )
    other = parser.parse_args().checkout
    print_table(["Fitness of a tree", "eaSimple, s", "evolve, s", "Ratio"], tree_rows())
    if other:
        header = ["Strategy", "Individuals", "Variables", "There, µs", "Here, µs", "Here ÷ there"]
        print_table(header, rows(other))
