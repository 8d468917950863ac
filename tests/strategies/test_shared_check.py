import itertools

import numpy as np
import pytest

from evoframe import Population, operators
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.testing import check_strategy


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name == "surrogate"))
        for name in STRATEGIES.built_in
    ],
)
def test_every_strategy_passes(name):
    check_strategy(name, max_evaluations=151 if name == "surrogate" else 1201)


@pytest.mark.parametrize("name", ["nsga2", "nsga3"])
def test_with_several_objectives(name):
    check_strategy(name, n_objectives=3, max_evaluations=1201)


@pytest.mark.parametrize("name", ["ga", "de", "cma", "lshade", "auto", "nsga3"])
def test_on_islands(name):
    check_strategy(operators.islands(name, number=2, interval=3), max_evaluations=1201)


def idle(population, context):
    return population


def at_random(population, context):
    return context.sample(len(population))


def unbounded(population, context):
    return Population.unevaluated(context.rng.normal(population.genes, 0.1), 1)


def uncounted(population, context):
    context.problem.evaluate(population.genes)
    return operators.make_trials(population, context)


def forgetful():
    count = itertools.count()
    return lambda population, context: operators.make_trials(
        population.with_columns(F=np.full(len(population), 0.4 + next(count) % 97 / 400)), context
    )


def heedless(population, offspring, context):
    pool = Population.concatenate([population, offspring])
    return pool[pool.objectives[:, 0].argsort()[: len(population)]]


@pytest.mark.parametrize(
    ("slot", "make", "complaint"),
    [
        ("vary", lambda: idle, "no better points than random"),
        ("vary", lambda: at_random, "no better points than random"),
        ("vary", lambda: operators.variation(trusted=True)(unbounded), "outside the bounds"),
        ("vary", lambda: uncounted, "are counted"),
        ("vary", forgetful, "after a checkpoint"),
        ("survive", lambda: heedless, "heed constraints"),
    ],
)
def test_each_breach_is_named(slot, make, complaint):
    def strategy(toolbox):
        operators.use_strategy(toolbox, "de" if slot == "vary" else "mu_plus_lambda")
        toolbox.register(slot, make())

    with pytest.raises(AssertionError, match=complaint):
        check_strategy(strategy, max_evaluations=1201)
