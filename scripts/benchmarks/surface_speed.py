"""The paper's response surface, 500 × 500, against the same algorithm written by hand on DEAP.

Times are CPU times, added up over two rounds in which the rivals take turns. The hand-written run
costs the same in every generation, so it is timed over a tenth of them unless --full is given.
With Numba installed, evoframe is timed both with and without it.
"""

import argparse
import random
import time
from importlib.util import find_spec
from itertools import combinations_with_replacement
from statistics import geometric_mean
from unittest.mock import patch

from _common import print_table

# isort: split
import numpy as np
from deap import base, creator, tools
from sklearn.model_selection import train_test_split

from evoframe import evolve, load_dataset
from evoframe._support import compiled
from evoframe.estimators import TableEncoder
from evoframe.problems import ResponseSurfaceProblem

SETS = ("pima", "heart", "vote", "sick", "german")
POPULATION = GENERATIONS = 500
ALPHA, BETA, B = 0.5, 0.5, 5

creator.create("SurfaceFitness", base.Fitness, weights=(1.0,))
creator.create("SurfaceGenes", np.ndarray, fitness=creator.SurfaceFitness)


def by_hand(X: np.ndarray, y: np.ndarray, generations: int = GENERATIONS) -> float:
    """One individual at a time, NumPy inside operators and fitness, the design matrix made once."""
    random.seed(0)
    rng = np.random.default_rng(0)
    terms = [t for d in range(3) for t in combinations_with_replacement(range(X.shape[1]), d)]
    design = np.column_stack([X[:, list(term)].prod(axis=1) for term in terms])
    positive, n = y == y.max(), len(terms)
    low, high = np.repeat([0.0, -1.0], n), np.ones(2 * n)

    def evaluate(genes):
        present = genes[:n] >= 0.5
        count = np.count_nonzero(present)
        correct = np.count_nonzero((design @ (genes[n:] * present) > 0) == positive)
        simplicity = 1 - (count - 1) / (n - 1)
        return ((1 - BETA) * correct / len(y) + BETA * simplicity if count else 0.0,)

    def mate(one, other, f1, f2):
        present = one[:n] >= 0.5
        agree = present == (other[:n] >= 0.5)
        lesser, gap = np.minimum(one[n:], other[n:]), np.abs(one[n:] - other[n:])
        share = f1 / (f1 + f2) if f1 + f2 else 0.5
        children = []
        for _ in range(2):
            draws = rng.random(n)
            blend = np.clip(lesser + gap * (draws * (1 + 2 * ALPHA) - ALPHA), -1, 1)
            copied = np.where(draws < share, one.reshape(2, n), other.reshape(2, n))
            children.append(np.where(agree, (present, blend), copied).ravel())
        one[:], other[:] = children

    def mutate(genes, progress):
        hit = np.flatnonzero(rng.random(2 * n) < 1 / n)
        bound = np.where(rng.random(len(hit)) < 0.5, low[hit], high[hit])
        genes[hit] += (bound - genes[hit]) * (1 - rng.random(len(hit)) ** (1 - progress) ** B)

    toolbox = base.Toolbox()
    toolbox.register("select", tools.selTournament, tournsize=2)
    population = [creator.SurfaceGenes(rng.uniform(low, high)) for _ in range(POPULATION)]
    changed = population
    for generation in range(generations + 1):
        # Plain views, because arithmetic on an ndarray subclass is slower.
        for one in changed:
            one.fitness.values = evaluate(np.asarray(one))
        best = tools.selBest(population, 1)
        if generation == generations:
            break
        copies = best + toolbox.select(population, POPULATION // 5 - 1)
        children = [toolbox.clone(one) for one in toolbox.select(population, 3 * POPULATION // 5)]
        for one, other in zip(children[::2], children[1::2], strict=True):
            mate(np.asarray(one), np.asarray(other), *one.fitness.values, *other.fitness.values)
        mutants = [toolbox.clone(one) for one in tools.selRandom(population, POPULATION // 5)]
        for one in mutants:
            mutate(np.asarray(one), generation / generations)
        changed = children + mutants
        population = copies + changed
    return best[0].fitness.values[0]


def with_evoframe(X: np.ndarray, y: np.ndarray) -> float:
    toolbox = ResponseSurfaceProblem(X, y, degree=2, beta=BETA).toolbox()
    result = evolve(toolbox, population_size=POPULATION, generations=GENERATIONS, seed=0)
    return result.best.fitness.score


def in_numpy(X: np.ndarray, y: np.ndarray) -> float:
    with patch.object(compiled, "_LEAST_GENES", np.inf):
        return with_evoframe(X, y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--full", action="store_true", help="run all generations by hand")
    args = parser.parse_args()
    generations, ratios = GENERATIONS if args.full else GENERATIONS // 10, []
    works = {"By hand": lambda X, y: by_hand(X, y, generations), "NumPy": in_numpy}
    if find_spec("numba"):
        works["Numba"] = with_evoframe
        X = np.random.default_rng(0).random((600, 30)).round(1) > 0.8
        with_evoframe(X, X[:, 0])  # compiles the kernels, or loads them

    def row(name: str) -> list[str]:
        table, y = load_dataset(name)
        table, _, y, _ = train_test_split(table, y.factorize()[0], stratify=y, random_state=0)
        X = TableEncoder(scale="standard").fit_transform(table)
        seconds, fitness = np.zeros(len(works)), np.zeros(len(works))
        for index, work in 2 * [*enumerate(works.values())]:
            start = time.process_time()
            fitness[index] = work(X, y)
            seconds[index] += (time.process_time() - start) / 2
        seconds[0] *= (GENERATIONS + 1) / (generations + 1)
        ratios.append(seconds[0] / seconds[1:])
        ours = (f"{own:.2f} s, {seconds[0] / own:.1f}×" for own in seconds[1:])
        reached = [f"{value:.4f}" for value in fitness[0 if args.full else 1 :]]
        return [name, f"{seconds[0]:.1f} s", *ours, ", ".join(reached)]

    print_table(["Set", *works, "Fitness"], map(row, args.sets))
    means = (f"{geometric_mean(column):.1f}×" for column in np.transpose(ratios))
    print("Geometric mean:", ", ".join(means))


if __name__ == "__main__":
    main()
