import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base, creator, tools

from evoframe import evolve, operators
from evoframe.operators import chain, on_block
from evoframe.problems import ResponseSurfaceProblem, sphere
from evoframe.testing import check_operator

X, Y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [0, 1, 1, 0]
NUDGE = {"mu": 0, "sigma": 0.1, "indpb": 1}


@pytest.fixture
def toolbox():
    return ResponseSurfaceProblem(X, Y).toolbox()


def run(toolbox, generations=3, **options):
    return evolve(toolbox, population_size=10, generations=generations, seed=0, **options)


def values(result, block):
    return {tuple(getattr(one, block)) for one in result.population}


def test_assigning_to_a_block_changes_the_genes(toolbox):
    one = toolbox.individual()
    one.selectors, one.coefficients = [1, 0, 1, 0, 1, 0], 0.5
    assert one == [1, 0.5, 0, 0.5] * 3
    one.selectors[1] = 1
    one.coefficients[one.selectors < 0.5] = 0
    one.coefficients[:2] += 0.25
    held = one.coefficients
    one[-1] = -1
    held[0] = 0.125
    held *= 2
    assert one == [1, 0.25, 1, 1.5, 1, 1, 0, 0, 1, 1, 0, -2]
    assert held.tolist() == one[1::2]
    assert pickle.loads(pickle.dumps(one)) == toolbox.clone(one) == one


def test_a_copy_of_a_block_is_independent_and_no_write_is_lost(toolbox):
    one = toolbox.individual()
    before = list(one)
    for copy in (one.selectors.copy(), one.selectors + 1, one.selectors.astype(int)):
        copy[0] = 7
        copy += 1
        assert copy[0] == 8
    assert one == before
    with pytest.raises(ValueError, match="read-only"):
        one.selectors.fill(0)
    with pytest.raises(ValueError, match="has 6 genes; got 2"):
        one.selectors = [0, 1]


def test_stock_operators_work_on_the_blocks_themselves(toolbox):
    one, other = toolbox.population(2)
    one.coefficients, other.coefficients = 0, 1
    tools.cxOnePoint(one.coefficients, other.coefficients)
    assert (one.coefficients + other.coefficients == 1).all()
    assert 0 < one.coefficients.sum() < 6


def without_first_term(individual):
    individual.selectors[0] = 0
    individual.age = getattr(individual, "age", 0) + 1
    return (individual,)


@pytest.mark.parametrize(
    ("slot", "part", "parameters"),
    [
        ("mutate", on_block("coefficients", tools.mutGaussian, **NUDGE), {}),
        ("mutate", on_block("coefficients", tools.mutGaussian), NUDGE),
        ("mutate", on_block("coefficients", operators.non_uniform), {"rate": 1}),
        ("mutate", on_block("coefficients", lambda genes: ([-gene for gene in genes],)), {}),
        ("mate", on_block("coefficients", tools.cxBlend, alpha=2), {}),
        ("mate", on_block("coefficients", lambda one, other: tools.cxTwoPoint(one, other)), {}),
        ("mate", on_block("coefficients", operators.sbx), {}),
    ],
)
def test_an_aimed_operator_changes_its_block_alone(toolbox, slot, part, parameters, tmp_path):
    shares = {"crossed": 0.8 * (slot == "mate"), "mutated": 0.8 * (slot == "mutate")}
    toolbox.register("vary", operators.copy_cross_mutate, **shares)
    toolbox.register(slot, part, **parameters)
    first, last = run(toolbox, 0), run(toolbox, checkpoint=tmp_path / "run.npz")
    assert values(last, "selectors") <= values(first, "selectors")
    assert values(last, "coefficients") - values(first, "coefficients")
    assert np.abs(last.population).max() <= 1


def test_chained_mutations_apply_in_turn_in_either_loop(toolbox):
    ones = on_block("selectors", lambda genes: ([1] * len(genes),))
    toolbox.register("mutate", chain(ones, without_first_term, ones))
    assert toolbox.mutate(toolbox.individual())[0].selectors.all()
    toolbox.register("mutate", chain(ones, without_first_term))
    toolbox.register("vary", operators.cross_and_mutate, cxpb=0, mutpb=1)
    random.seed(0)
    in_deap, _ = algorithms.eaSimple(toolbox.population(4), toolbox, 0, 1, 3, verbose=False)
    for one in [*run(toolbox).population, *in_deap]:
        assert (one.selectors.tolist(), one.age) == ([0, 1, 1, 1, 1, 1], 3)


def test_mutations_of_any_individual_can_be_chained():
    creator.create("Longest", base.Fitness, weights=(1.0,))
    creator.create("Word", list, fitness=creator.Longest)
    classic = base.Toolbox()
    classic.register("individual", creator.Word, "x")
    classic.register("evaluate", lambda word: (len(word),))
    classic.register("select", tools.selRandom)
    classic.register("mate", lambda one, other: (one, other))
    append = lambda word, letter: (word.append(letter) or word,)  # noqa: E731
    classic.register("mutate", chain(partial(append, letter="a"), partial(append, letter="b")))
    assert "".join(run(classic, 2, mutpb=1).best) == "xabab"


def test_composed_operators_keep_the_contract():
    nudge, problem = on_block("coefficients", operators.gaussian), ResponseSurfaceProblem(X, Y)
    for part in (on_block("selectors", operators.blx), chain(nudge, operators.non_uniform)):
        check_operator(part, problem=problem)


@pytest.mark.parametrize(
    ("slot", "part", "message"),
    [
        ("mutate", on_block("coeficients", operators.gaussian), "no block.*coefficients"),
        ("mutate", on_block("selectors", tools.mutFlipBit), "indpb"),
        ("mutate", on_block("selectors", operators.gaussian, sigm=1), "no parameter 'sigm'"),
        ("mutate", on_block("selectors", tools.cxTwoPoint), "belongs in the slot `mate`"),
        ("mutate", chain(operators.gaussian, operators.sbx), "sbx belongs in the slot `mate`"),
        ("crossover", operators.sbx, "`crossover` is no slot.*`mate`"),
        ("mutation", tools.mutGaussian, "`mutation` is no slot.*`mutate`"),
    ],
)
def test_a_mistake_is_refused_before_any_evaluation(toolbox, slot, part, message):
    toolbox.register("evaluate", lambda _: pytest.fail("evaluated"))
    toolbox.register(slot, part)
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        run(toolbox)


def test_a_helper_beside_the_users_own_part_is_allowed(toolbox):
    toolbox.register("crossover", tools.cxTwoPoint)
    toolbox.register("mate", lambda one, other: toolbox.crossover(one, other))
    toolbox.register("describe", print)
    assert run(toolbox).n_evaluations > 10
    differential = sphere(2).toolbox("de")
    differential.register("crossover", operators.exponential)
    with pytest.raises(ValueError, match="`recombine`"):
        run(differential)
