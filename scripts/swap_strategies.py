"""Give each paper's problem the other paper's strategy, on one split and equal evaluations."""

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
    # `accept` is left to the problem: the C/S² rule for the ELM, and greedy for the surface.
    toolbox.register("vary", operators.make_trials)
    toolbox.register("donor", operators.rand_1, f=1.0)
    toolbox.register("recombine", operators.binomial, cr=0.8)
    toolbox.register("survive", operators.keep_accepted)


X, y = load_dataset("iris")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

print(f"{'problem':<24}{'strategy':<19}fitness  held-out C  held-out S²")
for kind, scale, budget in (
    (ResponseSurfaceProblem, "standard", 20_000),
    (ELMProblem, "range", 2000),
):
    encoder = TableEncoder(scale).fit(X_train)
    problem = kind(encoder.transform(X_train), y_train)
    for strategy in (surface_papers_ga, elm_papers_de):
        toolbox = problem.toolbox(strategy)
        best = evolve(toolbox, population_size=100, max_evaluations=budget, seed=0).best
        predicted = problem.decode(best).predict(encoder.transform(X_test))
        print(
            f"{kind.__name__:<24}{strategy.__name__:<19}{best.fitness.score:7.3f}"
            f"{np.mean(predicted == y_test):12.3f}"
            f"{metrics.sensitivity_dispersion(y_test, predicted):13.4f}"
        )
