"""Compose a toolbox part by part, from evoframe's operators and DEAP's, with a constraint."""

from deap import tools

from evoframe import evolve, operators
from evoframe.problems import FunctionProblem


def cost(x):
    return sum((gene - 1) ** 2 for gene in x)


def excess(x):
    return sum(x) - 3


def report(title, toolbox):
    best = evolve(toolbox, population_size=40, generations=100, seed=0).best
    print(f"{title:<34} cost {best.fitness.values[0]:<10.3g} sum of genes {sum(best):.3f}")


problem = FunctionProblem(cost, [(-5, 5)] * 6)

toolbox = problem.toolbox(strategy="ga")  # a deap.base.Toolbox, ready to run
report("The genetic algorithm as it comes", toolbox)

toolbox.register("mate", operators.sbx, eta=10)
toolbox.register("mutate", operators.polynomial, eta=50)
toolbox.register("select", tools.selTournament, tournsize=3)
report("Other parts, one of them DEAP's", toolbox)

toolbox.register("vary", operators.cross_and_mutate, cxpb=0.9, mutpb=0.5)
toolbox.register("survive", operators.keep_best)
report("Parents compete with offspring", toolbox)

toolbox = problem.toolbox(strategy="de")
toolbox.register("donor", operators.current_to_pbest_1, f=0.7)
report("Differential evolution", toolbox)

toolbox.register("constraints", excess)
report("The same, with a sum of at most 3", toolbox)  # the optimum is 1.5
