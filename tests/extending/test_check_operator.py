import itertools
import random
import threading
from functools import partial

import numpy as np
import pytest
from deap import tools
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from evoframe import Population, operators
from evoframe.operators.composition import OPERATORS
from evoframe.problems import (
    ELMProblem,
    FunctionProblem,
    MemeticSurfaceProblem,
    ResponseSurfaceProblem,
    zdt1,
)
from evoframe.testing import check_operator

X, y = load_iris(return_X_y=True)
X = scale(X)
PROBLEMS = {
    "default": lambda: None,
    "mixed": lambda: FunctionProblem(sum, [(0, 1), (-3, 9), (0, 2)], integer=[True, True, False]),
    "dual genes": lambda: ResponseSurfaceProblem(X, y),
    "network": lambda: ELMProblem(X, y, n_hidden=3),
    "terms": lambda: MemeticSurfaceProblem(X[50:], y[50:], degree=2),
}


def problems_for(name):
    if name.startswith("surrogate"):  # its steps read a run's record, as check_strategy gives it
        return []
    if OPERATORS[name].__module__.endswith("term_search"):
        return ["terms"]
    if OPERATORS[name].genomes == ("permutation",):
        return ["default"]
    if name in ("accept_cs2", "accept_smaller_weights"):
        return ["network"]
    return ["default", "mixed", "dual genes"]


@pytest.mark.parametrize(
    ("name", "problem"), [(name, one) for name in OPERATORS.built_in for one in problems_for(name)]
)
def test_built_in_operators_keep_the_contract(name, problem):
    strategy = next((one for one in ("shade", "lshade", "cma") if name.startswith(one)), None)
    check_operator(OPERATORS[name], problem=PROBLEMS[problem](), strategy=strategy)


@pytest.mark.parametrize("name", ["crowded_tournament", "keep_fronts", "cross_and_mutate"])
def test_operators_without_an_order_pass_on_several_objectives(name):
    check_operator(OPERATORS[name], problem=zdt1(4))


def halfway(target, population):
    return [(a + b) / 2 for a, b in zip(target, random.choice(population), strict=True)]


def no_worse(parent, trial):
    return trial.fitness >= parent.fitness


def zeros():
    return [0.0] * 7


def fittest(population, offspring, context):
    pool = Population.concatenate([population, offspring])
    return pool[pool.best_first()[: len(population)]]


@pytest.mark.parametrize(
    ("function", "slot", "parameters"),
    [
        (tools.selTournament, "select", {"tournsize": 3}),
        (tools.selTournamentDCD, "select", {}),
        (tools.selNSGA2, "select", {}),
        (tools.selBest, "select", {}),
        (tools.cxTwoPoint, "mate", {}),
        (tools.cxBlend, "mate", {"alpha": 0.5}),
        (partial(tools.mutGaussian, mu=0), "mutate", {"sigma": 1, "indpb": 0.2}),
        (tools.mutFlipBit, "mutate", {"indpb": 0.5}),
        (tools.cxUniform, "recombine", {"indpb": 0.5}),
        (operators.uniform_crossover, "recombine", {}),
        (halfway, "donor", {}),
        (no_worse, "accept", {}),
        (zeros, "individual", {}),
        (fittest, "survive", {}),
    ],
)
def test_sound_plain_functions_pass(function, slot, parameters):
    check_operator(function, slot=slot, **parameters)


def in_place(parents, context):
    parents.genes[:, 0] *= 0.5
    return parents.genes


def into_donors(targets, donors, context):
    donors[:, 0] = targets.genes[:, 0]
    return donors


def counting(parents, context, calls=itertools.count()):  # noqa: B008
    return parents.genes * 0.99 ** next(calls)


def stale(population, context):
    return Population(population.genes * 0.5, population.objectives, population.score)


def unrepaired(population, context):
    return Population.unevaluated(population.genes + 100, 1)


mutation, selection = operators.mutation, operators.selection
BROKEN_KERNELS = [
    (mutation(in_place), "changes its inputs.*copy"),
    (operators.recombination(into_donors), "changes its inputs"),
    (mutation(counting), "different results from one seed"),
    (mutation(lambda p, c: p.genes * np.random.default_rng().random()), "different results"),
    (mutation(lambda p, c: p.genes * np.random.random()), "global random state.*context.rng"),
    (mutation(lambda p, c: p.genes * random.random()), "global random state"),
    (mutation(lambda p, c: p.genes[:, 1:]), r"shape \(12, 6\).*shape \(12, 7\)"),
    (mutation(lambda p, c: p.genes.squeeze()), r"shape \(7,\).*shape \(1, 7\)"),
    (mutation(lambda p, c: None), "returns None"),
    (mutation(lambda p, c: p.genes * np.nan), "NaN or infinite"),
    (mutation(lambda p, c: p.genes + 100), "out of bounds.*Scale its steps"),
    (mutation(lambda p, c: p.genes[[1] * len(p)]), "fails on 1 individual.*IndexError"),
    (mutation(lambda p, c: p.genes * 0.5), "cannot be pickled.*top level"),
    (operators.crossover(lambda a, b, c: a.genes), "two arrays"),
    (operators.crossover(lambda a, b, c: (a.genes, b.genes[:1])), r"shape \(1, 7\)"),
    (operators.crossover(lambda a, b, c: (a.genes - 50, b.genes + 50)), "out of bounds"),
    (operators.initialization(lambda n, c: c.rng.normal(size=(n, 7))), "out of bounds.*Draw"),
    (operators.donor(lambda p, c: p.genes[0]), r"shape \(7,\)"),
    (selection(lambda p, k, c: p.best_first()), "exactly k"),
    (selection(lambda p, k, c: p.score[:k]), "as integers"),
    (selection(lambda p, k, c: np.full(k, len(p))), "rows that don't exist"),
    (operators.acceptance(lambda p, t, c: t.score - p.score), "True or False"),
    (operators.acceptance(lambda p, t, c: True), "True or False"),
    (operators.variation(lambda p, c: p.genes), "must return a Population"),
    (operators.variation(stale), "measured for other genes"),
    (operators.variation(unrepaired), "out of bounds.*context.offspring"),
    (operators.survival(lambda p, o, c: c.offspring(p, p.genes * 0.5)), "without a fitness"),
]


@pytest.mark.parametrize(("operator", "complaint"), BROKEN_KERNELS)
def test_broken_kernels_are_caught(operator, complaint):
    with pytest.raises(AssertionError, match=f"^{operator.__name__} .*{complaint}"):
        check_operator(operator)


def reseeding(individual):
    random.seed(1)
    individual[0] = random.random()
    return (individual,)


def sorting(individuals, k):
    individuals.sort(key=lambda one: one.fitness)
    return individuals[-k:]


def overwriting(target, population):
    target[0] = population[0][0] / 2
    return target


class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self, individual):
        return (individual,)


class Forgetful:
    share = 1.0

    def __init__(self):
        self.share = 0.5

    def __getstate__(self):
        return {}

    def __call__(self, individual):
        return ([gene * self.share for gene in individual],)


@pytest.mark.parametrize(
    ("function", "slot", "complaint"),
    [
        (lambda one: one, "mutate", r"return \(individual,\)"),
        (lambda one: (one[1:],), "mutate", "fixed-length"),
        (lambda one: ([gene + 100 for gene in one],), "mutate", "out of bounds"),
        (lambda one: ([random.SystemRandom().random()] * 7,), "mutate", "different results"),
        (reseeding, "mutate", "seeds a global random generator"),
        (Locked(), "mutate", "cannot be pickled"),
        (Forgetful(), "mutate", "other results after pickling"),
        (lambda one, other: (one,), "mate", "return first, second"),
        (sorting, "select", "changes the individuals or the list"),
        (lambda individuals, k: individuals, "select", "exactly k"),
        (lambda individuals, k: [list(individuals[0])] * k, "select", "k of those individuals"),
        (overwriting, "donor", "changes the individuals"),
        (lambda parent, trial: None, "accept", "True or False"),
        (tools.mutGaussian, "mutate", "when it is registered.*mu"),
    ],
)
def test_broken_plain_functions_are_caught(function, slot, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_operator(function, slot=slot)


def test_misuse_is_explained():
    with pytest.raises(TypeError, match='slot="mutate"'):
        check_operator(tools.cxTwoPoint)
    with pytest.raises(ValueError, match="Did you mean 'mutate'"):
        check_operator(tools.mutFlipBit, slot="mutation")
    with pytest.raises(TypeError, match="with a decorator"):
        check_operator(in_place, slot="mutate")
    with pytest.raises(TypeError, match="operator itself"):
        check_operator("sbx")
    with pytest.raises(TypeError, match="instance of a Problem"):
        check_operator(operators.sbx, problem=zdt1)
    with pytest.raises(AssertionError, match="Did you mean 'eta'"):
        check_operator(operators.sbx, etta=3)
    with pytest.raises(AssertionError, match="pass problem="):
        check_operator(operators.accept_cs2)
    with pytest.raises(AssertionError, match="belongs in the slot `mate`"):
        check_operator(operators.sbx, slot="mutate")


def test_the_check_leaves_the_global_generators_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()
    check_operator(tools.cxTwoPoint, slot="mate")
    with pytest.raises(AssertionError):
        check_operator(reseeding, slot="mutate")
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_a_kernel_must_leave_the_bounds_alone():
    @operators.mutation
    def widen(parents, context):
        context.genome.high.setflags(write=True)
        context.genome.high[0] = 99
        return parents.genes.copy()

    with pytest.raises(AssertionError, match="changes the genome's bounds"):
        check_operator(widen)
