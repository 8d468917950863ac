"""Write a mutation in both forms, check it, and compare it with the built-in ones."""

import math
import random

import numpy as np

from evoframe import evolve, operators
from evoframe.problems import rastrigin
from evoframe.testing import check_operator


def cauchy_one(individual, scale=0.3, rate=0.1):
    """Heavy-tailed steps, for one individual, as DEAP's operators are written."""
    for i in range(len(individual)):
        if random.random() < rate:
            individual[i] += scale * math.tan(math.pi * (random.random() - 0.5))
    return (individual,)


@operators.mutation
def cauchy(parents, context, *, scale=0.3, rate=0.1):
    """The same steps for all parents at once, which is faster."""
    shape = parents.genes.shape
    steps = scale * context.rng.standard_cauchy(shape)
    return parents.genes + steps * (context.rng.random(shape) < rate)


check_operator(cauchy_one, slot="mutate")
check_operator(cauchy)

problem = rastrigin(dimensions=10)
print("Best of Rastrigin after 3,000 evaluations: median and range of 5 seeds")
for mutation in (cauchy_one, cauchy, operators.gaussian, operators.polynomial):
    toolbox = problem.toolbox(strategy="mu_plus_lambda")
    toolbox.register("mutate", mutation)
    runs = [evolve(toolbox, population_size=40, max_evaluations=3000, seed=s) for s in range(5)]
    costs = [run.best.fitness.values[0] for run in runs]
    print(
        f"{mutation.__name__:<12} {np.median(costs):6.2f}  ({min(costs):.2f} to {max(costs):.2f})"
    )
