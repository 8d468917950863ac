"""Move a DEAP script over in three steps. Each of them is a fine place to stop."""

import random

from deap import algorithms, base, creator, tools

from evoframe import evolve, operators
from evoframe.problems import FunctionProblem

# The script you have: OneMax.
creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", list, fitness=creator.FitnessMax)

toolbox = base.Toolbox()
toolbox.register("bit", random.randint, 0, 1)
toolbox.register("individual", tools.initRepeat, creator.Individual, toolbox.bit, 60)
toolbox.register("population", tools.initRepeat, list, toolbox.individual)
toolbox.register("evaluate", lambda individual: (sum(individual),))
toolbox.register("select", tools.selTournament, tournsize=3)
toolbox.register("mate", tools.cxTwoPoint)
toolbox.register("mutate", tools.mutFlipBit, indpb=0.02)

random.seed(0)
fame = tools.HallOfFame(1)
algorithms.eaSimple(
    toolbox.population(n=100), toolbox, 0.5, 0.2, 40, halloffame=fame, verbose=False
)
print(f"eaSimple:             {sum(fame[0])} of 60 ones")

# 1. Swap the loop, and gain seeds, stopping rules, checkpoints and workers.
settings = {"population_size": 100, "generations": 40, "seed": 0}
result = evolve(toolbox, cxpb=0.5, mutpb=0.2, **settings)
print(f"The toolbox as it is: {sum(result.best)} of 60 ones")

# 2. Swap operators for array kernels, which treat the whole population in one call.
toolbox.register("select", operators.tournament, tournsize=3)
toolbox.register("mate", operators.uniform_crossover)
toolbox.register("mutate", operators.bit_flip, rate=0.02)
result = evolve(toolbox, cxpb=0.5, mutpb=0.2, **settings)
print(f"With array operators: {sum(result.best)} of 60 ones")

# 3. State it as a problem, which is evaluated in batches and runs under any strategy.
zeros = FunctionProblem(lambda x: 60 - x.sum(axis=1), [(0, 1)] * 60, integer=True, vectorized=True)
toolbox = zeros.toolbox(strategy="mu_plus_lambda")
operators.configure(toolbox, {"mate": "uniform_crossover", "mutate": "bit_flip"})
result = evolve(toolbox, target=0, **settings)
print(f"As a problem:         {sum(result.best)} of 60 ones")
