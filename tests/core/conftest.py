import array
import operator
import os
import random
from functools import partial

import numpy as np
import pytest
from deap import base, cma, creator, gp, tools
from joblib.externals.loky import ProcessPoolExecutor

from evoframe.problems import FunctionProblem

creator.create("CoreMax", base.Fitness, weights=(1.0,))
creator.create("CoreCosts", base.Fitness, weights=(-1.0, -2.0))
creator.create("CoreList", list, fitness=creator.CoreMax)
creator.create("CoreArray", array.array, typecode="b", fitness=creator.CoreMax)
creator.create("CoreNdarray", np.ndarray, fitness=creator.CoreMax)
creator.create("CoreLimited", base.ConstrainedFitness, weights=(1.0,))
creator.create("CoreConstrained", list, fitness=creator.CoreLimited)
creator.create("CorePoint", list, fitness=creator.CoreCosts)


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="session")
def processes():
    """Workers for the tests that need another process but no fresh one, which is slow to start."""
    with ProcessPoolExecutor(2) as executor:
        yield executor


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


creator.create("CoreMin", base.Fitness, weights=(-1.0,))
for name, container in {"Tree": gp.PrimitiveTree, "Set": set, "Dict": dict, "Any": list}.items():
    creator.create(f"Core{name}", container, fitness=creator.CoreMin)
creator.create("CoreSteps", array.array, typecode="d")
creator.create("CoreES", array.array, typecode="d", fitness=creator.CoreMin, strategy=None)
creator.create("CoreVector", np.ndarray, fitness=creator.CoreMin)

PSET = gp.PrimitiveSet("CORE", 1)
for function in (operator.add, operator.sub, operator.mul):
    PSET.addPrimitive(function, 2)
PSET.addEphemeralConstant("core_constant", partial(random.uniform, -1, 1))
PSET.renameArguments(ARG0="x")
TYPED = gp.PrimitiveSetTyped("CORE_TYPED", [float], float)
TYPED.addPrimitive(operator.mul, [float, float], float)
TYPED.addPrimitive(operator.add, [float, float], float)
TYPED.addPrimitive(operator.lt, [float, float], bool)
TYPED.addPrimitive(lambda test, a, b: a if test else b, [bool, float, float], float, name="choose")
TYPED.addTerminal(True, bool)
TYPED.addEphemeralConstant("core_typed_constant", partial(random.uniform, -1, 1), float)


def classic(individual, evaluate, mate, mutate):
    toolbox = base.Toolbox()
    toolbox.register("individual", individual)
    toolbox.register("evaluate", lambda one: (float(evaluate(one)),))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", mate)
    toolbox.register("mutate", lambda one: mutate(one) or (one,))
    return toolbox


def tree_error(pset):
    def error(tree):
        function = gp.compile(tree, pset)
        return sum(abs(function(x) - (x * x * x + x + 0.5)) for x in (-1.0, -0.3, 0.4, 1.0, 2.0))

    return error


def trees(pset=PSET):
    mutate = partial(gp.mutUniform, expr=partial(gp.genGrow, min_=0, max_=2), pset=pset)
    toolbox = classic(
        lambda: creator.CoreTree(gp.genHalfAndHalf(pset, 1, 2)),
        tree_error(pset),
        gp.cxOnePoint,
        mutate,
    )
    toolbox.decorate("mate", gp.staticLimit(len, 30))
    return toolbox


def forests():
    single = trees()

    def mate(one, other):
        one[0], other[0] = single.mate(one[0], other[0])
        return one, other

    return classic(
        lambda: creator.CoreAny(gp.PrimitiveTree(gp.genFull(PSET, 1, 2)) for _ in range(2)),
        lambda one: sum(map(tree_error(PSET), one)),
        mate,
        lambda one: single.mutate(random.choice(one)) and None,
    )


def sets():
    def mutate(one):
        one.pop() if one and random.random() < 0.5 else one.add(8 * random.randrange(30))

    return classic(
        lambda: creator.CoreSet(8 * item for item in random.sample(range(30), 6)),
        lambda one: abs(sum(one) - 1600) + len(one),
        lambda one, other: (one.update(list(other)[:1]), (one, other))[1],
        mutate,
    )


def dicts():
    return classic(
        lambda: creator.CoreDict({"a": random.random(), (1, 2): random.randint(5, 9)}),
        lambda one: sum((value - 3) ** 2 for value in one.values()),
        lambda one, other: (other, one),
        lambda one: one.update({random.choice(list(one)): random.gauss(3, 1)}),
    )


def strings():
    return classic(
        lambda: creator.CoreAny(random.choices("abc", k=8)),
        lambda one: sum(a != b for a, b in zip(one, "abcabcab", strict=True)),
        tools.cxTwoPoint,
        lambda one: one.__setitem__(random.randrange(8), random.choice("abc")),
    )


def nested():
    return classic(
        lambda: creator.CoreAny([random.random(), random.random()] for _ in range(3)),
        lambda one: np.square(one).sum(),
        tools.cxOnePoint,
        lambda one: random.choice(one).__setitem__(random.randrange(2), random.random() / 9),
    )


def growing():
    return classic(
        lambda: creator.CoreAny(random.randint(0, 3) for _ in range(3)),
        lambda one: abs(sum(one) - 40),
        tools.cxMessyOnePoint,
        lambda one: one.append(random.randint(0, 3)),
    )


def strategies():
    def individual():
        one = creator.CoreES(random.uniform(2, 5) for _ in range(3))
        one.strategy = creator.CoreSteps([1.0] * 3)
        return one

    mutate = partial(tools.mutESLogNormal, c=1, indpb=0.5)
    return classic(individual, np.linalg.norm, partial(tools.cxESBlend, alpha=0.1), mutate)


def generating(strategy, individual=creator.CoreAny):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda one: (float(np.square(one).sum()),))
    toolbox.register("generate", strategy.generate, individual)
    toolbox.register("update", strategy.update)
    return toolbox


def one_plus_lambda():
    parent = creator.CoreVector([3.0] * 3)
    parent.fitness.values = (27.0,)
    return generating(cma.StrategyOnePlusLambda(parent, 1.0, lambda_=20), creator.CoreVector)


KINDS = {
    "trees": trees,
    "typed trees": partial(trees, TYPED),
    "lists of trees": forests,
    "sets": sets,
    "dicts": dicts,
    "strings": strings,
    "nested lists": nested,
    "growing lists": growing,
    "attributes": strategies,
    "cma": lambda: generating(cma.Strategy([3.0] * 3, 1.0, lambda_=20)),
    "(1+λ)-cma": one_plus_lambda,
}


@pytest.fixture(params=KINDS)
def any_toolbox(request):
    """Make a toolbox for each kind of individual that DEAP's users have."""
    return KINDS[request.param]


@pytest.fixture
def kinds():
    return KINDS


@pytest.fixture
def portrait():
    """Like `trace`, for individuals of any make, with their classes and attributes."""

    def show(value):
        if isinstance(value, gp.PrimitiveTree):
            return [(type(node).__name__, node.name, node.ret) for node in value], str(value)
        if isinstance(value, set | dict):
            return sorted(value) if isinstance(value, set) else dict(value)
        return [show(item) for item in value] if hasattr(value, "append") else repr(value)

    def plain(result):
        return repr(list(result.logbook)), [
            (type(one), show(one), {k: show(v) for k, v in sorted(vars(one).items())})
            for one in [result.best, *result.population]
        ]

    return plain
