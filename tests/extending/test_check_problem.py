import inspect
import itertools
import random

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from evoframe import Block, Genome, Goal
from evoframe.operators import mutation
from evoframe.problems import FunctionProblem, Problem
from evoframe.problems.registry import PROBLEMS
from evoframe.testing import check_problem

X, y = load_iris(return_X_y=True)
X = scale(X)
CALLS = itertools.count()


@pytest.mark.parametrize("name", PROBLEMS.built_in)
def test_built_in_problems_keep_the_contract(name):
    make = PROBLEMS[name]
    parameters = inspect.signature(make).parameters
    check_problem(make(X, y) if "X" in parameters else make())
    if "task" in parameters:
        check_problem(make(X[:, 1:], X[:, 0], task="regression"))


class Bowl(Problem):
    genome = Genome.box([(0, 1)] * 7)

    def evaluate(self, genes):
        return (genes**2).sum(axis=1)


class OneByOne(Bowl):
    vectorized = False

    def evaluate(self, genes):
        return genes.sum(), {"largest": genes.max()}


class Noisy(Bowl):
    def evaluate(self, genes):
        return super().evaluate(genes) + np.random.normal(size=len(genes))


def test_sound_problems_pass():
    check_problem(Bowl())
    check_problem(OneByOne())
    check_problem(Noisy(), noisy=True)
    check_problem(FunctionProblem(sum, [(0, 5)] * 3, integer=True))


def bowl(**changes):
    """A Bowl with some members replaced, which pickle finds under its name."""
    globals()["Changed"] = type("Changed", (Bowl,), {"__module__": __name__, **changes})
    return globals()["Changed"]()


def in_place(self, genes):
    genes -= 0.5
    return genes.sum(axis=1)


def reseeding(self, genes):
    np.random.seed(0)
    return genes @ np.random.random(7)


def unseeded_recipe(self, toolbox, strategy):
    shrink = mutation(lambda parents, context: parents.genes * np.random.default_rng().random())
    toolbox.register("mutate", shrink)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"genome": None}, "needs a `genome`"),
        ({"genome": Genome(Block("x", 3))}, "needs finite bounds"),
        ({"evaluate": Problem.evaluate}, "must define evaluate"),
        ({"evaluate": lambda self, genes: genes.sum(axis=0)}, "one row for each individual"),
        ({"evaluate": lambda self, genes: genes.sum()}, "set vectorized to False"),
        ({"evaluate": lambda self, genes: genes[:, :2]}, "one value for each objective"),
        ({"evaluate": lambda self, genes: (genes[:, 0], {"size": 1})}, "extra columns"),
        ({"evaluate": lambda self, genes: genes[:, 0] * np.nan}, "every individual.*NaN"),
        ({"evaluate": lambda self, genes: genes[:, 0] - genes.mean()}, "alone than in a batch"),
        ({"evaluate": lambda self, genes: 1e-15 * genes[:, 0] / genes.max()}, "alone than in a"),
        ({"evaluate": lambda self, genes: genes[:, 0] + next(CALLS)}, "the second time"),
        ({"evaluate": lambda self, genes: genes[:, 0] + random.random()}, "noisy=True"),
        ({"evaluate": lambda self, genes: [1 / x for x in genes[:, 0].tolist()]}, "on its bounds"),
        ({"evaluate": in_place}, "changes the genes"),
        ({"evaluate": reseeding}, "seeds a global random generator"),
        ({"goal": Goal(fold=lambda f: f[:, 0] / f.max())}, "alone than in a batch"),
        ({"decode": lambda self, individual: individual.missing}, "fails to decode"),
        ({"strategy": "ga", "recipe": unseeded_recipe}, "two different runs"),
        ({"__init__": lambda self: setattr(self, "f", lambda: 0)}, "cannot be pickled"),
    ],
)
def test_broken_problems_are_caught(changes, complaint):
    with pytest.raises(AssertionError, match=f"^Changed .*{complaint}"):
        check_problem(bowl(**changes))


def test_noise_must_come_from_the_run():
    with pytest.raises(AssertionError, match="deterministic = True"):
        check_problem(
            bowl(evaluate=Noisy.evaluate.__get__(Noisy()), deterministic=True), noisy=True
        )
    unseeded = bowl(evaluate=lambda self, genes: np.random.default_rng().random(len(genes)))
    with pytest.raises(AssertionError, match="the second time"):
        check_problem(unseeded, noisy=True)


def test_a_class_is_not_a_problem():
    with pytest.raises(TypeError, match=r"MyProblem\(\)"):
        check_problem(Bowl)
