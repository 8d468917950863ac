"""Find a formula for some points with deap.gp. The toolbox is plain DEAP, and runs as it is."""

import operator
import random
from functools import partial

import numpy as np
from deap import base, creator, gp, tools

from evoframe import evolve

x = np.linspace(-1, 1, 20)
y = x**4 + x**3 + x**2 + x

primitives = gp.PrimitiveSet("formula", 1)
primitives.renameArguments(ARG0="x")
for function in (operator.add, operator.sub, operator.mul):
    primitives.addPrimitive(function, 2)
primitives.addEphemeralConstant("constant", partial(random.randint, -1, 1))

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Formula", gp.PrimitiveTree, fitness=creator.Error)


def squared_error(tree):
    return (np.mean((gp.compile(tree, primitives)(x) - y) ** 2),)


toolbox = base.Toolbox()
toolbox.register("individual", lambda: creator.Formula(gp.genHalfAndHalf(primitives, 1, 3)))
toolbox.register("evaluate", squared_error)
toolbox.register("select", tools.selTournament, tournsize=3)
toolbox.register("mate", gp.cxOnePoint)
toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=primitives)
for slot in ("mate", "mutate"):
    toolbox.decorate(slot, gp.staticLimit(len, 40))

if __name__ == "__main__":
    # Add checkpoint="formula.npz" to be able to stop and resume, or n_jobs=-1 for all cores.
    result = evolve(toolbox, population_size=300, generations=60, target=1e-12, seed=0)
    print(result.best)
    print(f"Error {result.best.fitness.values[0]:.3f} after {result.n_evaluations:,} evaluations")
