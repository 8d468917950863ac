"""Genetic algorithms."""

from deap.base import Toolbox

from evoframe.operators.crossover import blx, sbx
from evoframe.operators.mutation import non_uniform, polynomial
from evoframe.operators.selection import random_selection, tournament
from evoframe.operators.survival import keep_best, keep_offspring
from evoframe.operators.variation import copy_cross_mutate, cross_and_mutate


def ga(toolbox: Toolbox) -> None:
    """A generational genetic algorithm that copies, crosses and mutates."""
    toolbox.register("vary", copy_cross_mutate)
    toolbox.register("survive", keep_offspring)
    toolbox.register("select", tournament)
    toolbox.register("mate", blx)
    toolbox.register("mutate", non_uniform)


def mu_plus_lambda(toolbox: Toolbox) -> None:
    """A genetic algorithm in which parents compete with their offspring."""
    toolbox.register("vary", cross_and_mutate, cxpb=0.9, mutpb=1.0)
    toolbox.register("survive", keep_best)
    toolbox.register("select", random_selection)
    toolbox.register("mate", sbx)
    toolbox.register("mutate", polynomial)
