"""Both papers' problems under every strategy, at equal evaluations, on training and test rows.

Figures are means over four two-class sets, each split three times with a quarter held out.
"""

import argparse
from itertools import product

from _common import print_table

# isort: split
import numpy as np
from _elm_data import numbered
from sklearn.model_selection import train_test_split

from evoframe import evolve, metrics
from evoframe.estimators import TableEncoder
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems import ELMProblem, ResponseSurfaceProblem

SETS = ("haberman", "liver", "pima", "heart")
SEEDS = range(3)
C_AND_S2 = {"objectives": ("accuracy", "dispersion")}
# The problem, its options, the inputs' scale, the population and the evaluations.
PROBLEMS = {
    "surface": (ResponseSurfaceProblem, {}, "standard", 100, 10_000),
    "surface, C and S²": (ResponseSurfaceProblem, C_AND_S2, "standard", 100, 10_000),
    "ELM": (ELMProblem, {}, "range", 50, 2550),
}
SELF_SIZING = ("cma", "lshade", "auto")
# `surrogate` is for a few hundred evaluations of a few variables.
NAMES = [*(name for name in STRATEGIES.built_in if name != "surrogate"), "random"]


def measure(name, strategy, table, seed):
    kind, options, scale, size, budget = PROBLEMS[name]
    X, X_test, y, y_test = train_test_split(*table, stratify=table[1], random_state=seed)
    encode = TableEncoder(scale).fit(X).transform
    problem = kind(encode(X), y, **options)
    if strategy == "random":
        strategy, size = None, budget
    size = None if strategy in SELF_SIZING else size
    toolbox = problem.toolbox(strategy)
    best = evolve(toolbox, population_size=size, max_evaluations=budget, seed=seed).best
    model, figures = problem.decode(best), [best.fitness.score]
    for rows, truth in ((X, y), (X_test, y_test)):
        predicted = model.predict(encode(rows))
        figures += [
            np.mean(predicted == truth),
            metrics.sensitivity_dispersion(truth, predicted),
            metrics.minimum_sensitivity(truth, predicted),
        ]
    return [*figures, getattr(model, "n_terms", np.nan)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategies", nargs="+", default=NAMES)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    args = parser.parse_args()
    tables = [numbered(name) for name in SETS]

    def row(name, strategy):
        runs = [measure(name, strategy, table, seed) for table, seed in product(tables, SEEDS)]
        *figures, terms = np.mean(runs, axis=0)
        size = "" if np.isnan(terms) else f"{terms:.1f}"
        return name, f"`{strategy}`", *(f"{figure:.3f}" for figure in figures), size

    measures = ["Train C", "S²", "Worst", "Test C", "S²", "Worst"]
    print_table(
        ["Problem", "Strategy", "Fitness", *measures, "Terms"],
        (row(*pair) for pair in product(args.problems, args.strategies)),
    )


if __name__ == "__main__":
    main()
