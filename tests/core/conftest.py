import array
import random

import numpy as np
import pytest
from deap import base, creator, tools

from evoframe.problems import FunctionProblem

creator.create("CoreMax", base.Fitness, weights=(1.0,))
creator.create("CoreCosts", base.Fitness, weights=(-1.0, -2.0))
creator.create("CoreList", list, fitness=creator.CoreMax)
creator.create("CoreArray", array.array, typecode="b", fitness=creator.CoreMax)
creator.create("CoreNdarray", np.ndarray, fitness=creator.CoreMax)
creator.create("CoreLimited", base.ConstrainedFitness, weights=(1.0,))
creator.create("CoreConstrained", list, fitness=creator.CoreLimited)
creator.create("CorePoint", list, fitness=creator.CoreCosts)


class Recorder:
    """The sum of squares, which keeps every vector that it is given."""

    def __init__(self):
        self.seen = []

    def __call__(self, x):
        self.seen.append(tuple(x))
        return float(np.square(x).sum())


@pytest.fixture
def f():
    return Recorder()


@pytest.fixture
def problem(f):
    return FunctionProblem(f, [(-5, 5)] * 4)


@pytest.fixture
def onemax():
    """Make the toolbox of DEAP's first tutorial."""

    def make(kind="CoreList", gene=(random.randint, 0, 1)):
        toolbox = base.Toolbox()
        toolbox.register("gene", *gene)
        toolbox.register("individual", tools.initRepeat, getattr(creator, kind), toolbox.gene, 20)
        toolbox.register("population", tools.initRepeat, list, toolbox.individual)
        toolbox.register("evaluate", lambda individual: (sum(individual),))
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
        toolbox.register("select", tools.selTournament, tournsize=3)
        return toolbox

    return make


@pytest.fixture
def trace():
    """Turn a result into plain data that is equal only for runs that are equal bit for bit."""

    def plain(result):
        individuals = [*result.population, *result.front, *filter(None, [result.best])]
        return {
            "individuals": [repr((list(one), one.fitness.values)) for one in individuals],
            "logbook": repr(list(result.logbook)),
            "memory": {name: values.tobytes() for name, values in result.memory.items()},
            "end": (result.n_evaluations, result.stop_reason),
        }

    return plain
