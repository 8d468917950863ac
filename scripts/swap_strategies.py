"""Give each paper's problem the other paper's strategy, on one split and equal evaluations.

python scripts/swap_strategies.py pima
"""

import argparse

import numpy as np
from sklearn.model_selection import train_test_split

from evoframe import evolve, load_dataset, metrics, operators
from evoframe.estimators import TableEncoder
from evoframe.problems import ELMProblem, ResponseSurfaceProblem


def surface_papers_ga(toolbox):
    toolbox.register("vary", operators.copy_cross_mutate)
    toolbox.register("select", operators.tournament)
    toolbox.register("mate", operators.weighted_blx)
    toolbox.register("mutate", operators.non_uniform)
    toolbox.register("survive", operators.keep_offspring)


def elm_papers_de(toolbox):
    toolbox.register("vary", operators.make_trials)
    toolbox.register("donor", operators.rand_1, f=1.0)
    toolbox.register("recombine", operators.binomial, cr=0.8)
    toolbox.register("survive", operators.keep_accepted)
    toolbox.register("accept", operators.accept_cs2)


def greedy_de(toolbox):
    """The same without the C/S² rule, which refuses a problem that has no S²."""
    elm_papers_de(toolbox)
    toolbox.register("accept", operators.accept_greedy)


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("dataset", nargs="?", default="wdbc", help="a named set (default: wdbc)")
args = parser.parse_args()

try:
    X, y = load_dataset(args.dataset)
    if y.dtype.kind == "f":
        raise ValueError(f"The target of {args.dataset} is a quantity. Choose a set with classes.")
except (ValueError, OSError) as error:
    raise SystemExit(error) from None
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

c_and_s2 = {"objectives": ("accuracy", "dispersion")}
print(f"{'':<64}{'held out':^22}".rstrip())
print(f"{'problem':<24}{'objectives':<22}{'strategy':<18}{'C':>6}{'S²':>8}{'worst':>8}")
for kind, options, scale, budget, de in (
    (ResponseSurfaceProblem, {}, "standard", 10_000, greedy_de),
    (ResponseSurfaceProblem, c_and_s2, "standard", 10_000, elm_papers_de),
    (ELMProblem, {}, "range", 1000, elm_papers_de),
):
    encoder = TableEncoder(scale).fit(X_train)
    problem = kind(encoder.transform(X_train), y_train, **options)
    for strategy in (surface_papers_ga, de):
        toolbox = problem.toolbox(strategy)
        best = evolve(toolbox, population_size=50, max_evaluations=budget, seed=0).best
        predicted = problem.decode(best).predict(encoder.transform(X_test))
        print(
            f"{kind.__name__:<24}{', '.join(problem.goal.names):<22}{strategy.__name__:<18}"
            f"{np.mean(predicted == y_test):6.3f}"
            f"{metrics.sensitivity_dispersion(y_test, predicted):8.4f}"
            f"{metrics.minimum_sensitivity(y_test, predicted):8.3f}"
        )
