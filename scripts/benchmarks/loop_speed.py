"""Time `evolve` beside `eaSimple`, on plain DEAP toolboxes whose fitness costs next to nothing."""

import argparse
import random
import runpy
from pathlib import Path
from statistics import geometric_mean

from _common import print_table, quickest

# isort: split
import numpy as np
from deap import algorithms, base, benchmarks, creator, gp, tools

from evoframe import evolve

SIZES = [(40, 100), (300, 40)]  # individuals and generations
TREE_SEEDS = range(11)

creator.create("Gain", base.Fitness, weights=(1.0,))
creator.create("Loss", base.Fitness, weights=(-1.0,))
creator.create("Bits", list, fitness=creator.Gain)
creator.create("Reals", list, fitness=creator.Loss)


def bits():
    toolbox = base.Toolbox()
    toolbox.register("gene", random.randint, 0, 1)
    toolbox.register("individual", tools.initRepeat, creator.Bits, toolbox.gene, 100)
    toolbox.register("evaluate", lambda individual: (sum(individual),))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    return toolbox


def reals():
    toolbox = base.Toolbox()
    toolbox.register("gene", random.uniform, -5.12, 5.12)
    toolbox.register("individual", tools.initRepeat, creator.Reals, toolbox.gene, 20)
    toolbox.register("evaluate", benchmarks.rastrigin)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxBlend, alpha=0.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=0.1)
    return toolbox


def in_deap(toolbox, size, generations, seed=0):
    random.seed(seed)
    first = [toolbox.individual() for _ in range(size)]
    algorithms.eaSimple(first, toolbox, 0.5, 0.2, generations, verbose=False)


def in_evoframe(toolbox, size, generations, seed=0):
    evolve(toolbox, population_size=size, generations=generations, cxpb=0.5, mutpb=0.2, seed=seed)


def row(name, *runs):
    """Add up, over the runs, the least of three CPU times."""
    times = [[seconds for seconds, _ in quickest([in_deap, in_evoframe], *run)] for run in runs]
    theirs, ours = np.sum(times, axis=0)
    return name, *runs[0][1:3], f"{theirs:.3f}", f"{ours:.3f}", f"{ours / theirs:.2f}"


def list_rows():
    rows = [row(make.__name__, (make(), *size)) for make in (bits, reals) for size in SIZES]
    mean = geometric_mean(float(one[-1]) for one in rows)
    return [*rows, ("Geometric mean", "", "", "", "", f"{mean:.2f}")]


def tree_rows():
    """Runs differ in how large their trees grow, so the times of many seeds are added up."""
    script = runpy.run_path(str(Path(__file__).parents[1] / "symbolic_regression.py"))
    toolbox, primitives, x, y = (script[name] for name in ("toolbox", "primitives", "x", "y"))
    points = list(zip(x.tolist(), y.tolist(), strict=True))

    def point_by_point(tree):
        function = gp.compile(tree, primitives)
        return (sum((function(a) - b) ** 2 for a, b in points) / len(points),)

    for name, evaluate in (
        ("trees, error on 20 points", point_by_point),
        ("trees, distance from 25 nodes", lambda tree: (abs(len(tree) - 25),)),
    ):
        toolbox.register("evaluate", evaluate)
        yield row(name, *((toolbox, 200, 20, seed) for seed in TREE_SEEDS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["lists", "trees"])
    only = parser.parse_args().only
    header = ["Toolbox", "Individuals", "Generations", "eaSimple, s", "evolve, s", "Ratio"]
    for name, rows in (("lists", list_rows), ("trees", tree_rows)):
        if only in (name, None):
            print_table(header, rows())
