"""Time the paper's ELM against the same algorithm written by hand in DEAP, and against IntelELM."""

import argparse
import random
from statistics import geometric_mean

from _common import print_table, quickest

# isort: split
import numpy as np
from _elm_data import SETS, scaled
from _intelelm import run_intelelm
from deap import base, creator

from evoframe import evolve
from evoframe.problems import ELMProblem

UNITS, POPULATION, GENERATIONS, F, CR = 20, 50, 50, 1.0, 0.8

creator.create("Fitness", base.Fitness, weights=(1.0, -1.0))
creator.create("Individual", np.ndarray, fitness=creator.Fitness)


def by_hand(X, y):
    """One individual at a time, NumPy inside each step, and all that is constant made once."""
    random.seed(0)
    rng = np.random.default_rng(0)
    inputs = np.column_stack([X, np.ones(len(X))])
    hidden = np.ones((len(X), UNITS + 1))
    targets, counts = np.eye(y.max() + 1)[y], np.bincount(y)
    shares, size = counts / len(y), inputs.shape[1] * UNITS

    def evaluate(individual):
        hidden[:, :-1] = 1 / (1 + np.exp(-(inputs @ np.asarray(individual).reshape(-1, UNITS))))
        predicted = (hidden @ (np.linalg.pinv(hidden) @ targets)).argmax(axis=1)
        rates = np.bincount(y, predicted == y) / counts
        return rates @ shares, rates**2 @ shares - (rates @ shares) ** 2

    def individual(genes):
        # A view, since creator's constructor would copy the genes one at a time.
        made = genes.view(creator.Individual)
        made.fitness = creator.Fitness(evaluate(made))
        return made

    def trial(population, index):
        a, b, c = random.sample(population[:index] + population[index + 1 :], 3)
        taken = rng.random(size) < CR
        taken[random.randrange(size)] = True
        return individual(np.where(taken, a + F * (b - c), population[index]).clip(-1, 1))

    def survivor(parent, child):
        (c0, s0), (c1, s1) = parent.fitness.values, child.fitness.values
        dc, ds = c1 - c0, s1 - s0
        limit = c0 / 10 if dc <= 0 else s0 / 10
        return child if ds <= 0 <= dc or (ds <= dc and dc**2 + ds**2 <= limit) else parent

    population = [individual(rng.uniform(-1, 1, size)) for _ in range(POPULATION)]
    for _ in range(GENERATIONS):
        population = [survivor(parent, trial(population, i)) for i, parent in enumerate(population)]
    return max(c - s2 for c, s2 in (member.fitness.values for member in population))


def with_evoframe(X, y):
    toolbox = ELMProblem(X, y, n_hidden=UNITS).toolbox()
    return evolve(toolbox, population_size=POPULATION, generations=GENERATIONS, seed=0)


def against_deap(tables, speeds):
    ratios = []
    for name, (X, y) in tables.items():
        (ours, result), (theirs, fitness) = quickest([with_evoframe, by_hand], X, y)
        speeds[name] = result.n_evaluations / ours
        ratios.append(theirs / ours)
        reached = f"{result.logbook[-1]['best']:.3f}", f"{fitness:.3f}"
        yield name, f"{ours:.2f}", f"{theirs:.2f}", f"{ratios[-1]:.1f}×", *reached
    yield "geometric mean", "", "", f"{geometric_mean(ratios):.1f}×", "", ""


def against_intelelm(tables, speeds):
    runs = run_intelelm([(X, y, X) for X, y in tables.values()], POPULATION, GENERATIONS)
    ratios = []
    for name, (seconds, evaluations, _) in zip(tables, runs, strict=True):
        ratios.append(speeds[name] * seconds / evaluations)
        yield name, f"{speeds[name]:,.0f}", f"{evaluations / seconds:,.0f}", f"{ratios[-1]:.1f}×"
    yield "geometric mean", "", "", f"{geometric_mean(ratios):.1f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-intelelm", action="store_true")
    args = parser.parse_args()
    tables, speeds = {name: scaled(name) for name in SETS}, {}
    print_table(
        ["Set", "evoframe, s", "By hand, s", "Speed-up", "evoframe, C − S²", "By hand, C − S²"],
        against_deap(tables, speeds),
    )
    if not args.no_intelelm:
        print_table(
            ["Set", "evoframe, evaluations/s", "IntelELM, evaluations/s", "Speed-up"],
            against_intelelm(tables, speeds),
        )


if __name__ == "__main__":
    main()
