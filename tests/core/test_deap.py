"""DEAP's parts in our loop, and ours in DEAP's."""

import pickle
import random
from functools import wraps

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, creator, tools

from evoframe import evolve, operators
from evoframe.problems import FunctionProblem, ResponseSurfaceProblem, sphere, zdt1

RUN = {"population_size": 40, "generations": 25, "seed": 0}


def counting(calls, with_wraps):
    def decorator(function):
        def wrapper(*args, **options):
            calls.append(args)
            return function(*args, **options)

        return wraps(function)(wrapper) if with_wraps else wrapper

    return decorator


def genes_of(individuals):
    return np.array([list(one) for one in individuals])


@pytest.mark.parametrize(
    ("kind", "gene", "gene_type"),
    [
        ("CoreList", (random.randint, 0, 1), int),
        ("CoreList", (random.choice, [False, True]), bool),
        ("CoreArray", (random.randint, 0, 1), int),
        ("CoreNdarray", (random.randint, 0, 1), np.integer),
        ("CoreNdarray", (random.choice, [False, True]), np.bool_),
    ],
)
def test_onemax_runs_unchanged_and_keeps_its_types(onemax, kind, gene, gene_type):
    toolbox = onemax(kind, gene)
    before = dict(vars(toolbox))
    result = evolve(toolbox, **RUN)
    assert result.best.fitness.values == (20,)
    assert {type(one) for one in result.population} == {getattr(creator, kind)}
    assert all(isinstance(value, gene_type) for one in result.population for value in one)
    assert vars(toolbox) == before


@pytest.mark.parametrize("layers", [0, 1, 2])
def test_stock_crossover_changes_both_ndarray_children(onemax, layers):
    runs = []
    for kind in ("CoreList", "CoreNdarray"):
        toolbox = onemax(kind)
        toolbox.decorate("mate", *[counting([], with_wraps=False)] * layers)
        runs.append(genes_of(evolve(toolbox, **RUN | {"generations": 3}).population))
    np.testing.assert_array_equal(*runs)


def test_a_toolbox_with_only_individual_runs(onemax, trace):
    toolbox = onemax()
    toolbox.unregister("population")
    assert trace(evolve(toolbox, **RUN)) == trace(evolve(onemax(), **RUN))


def test_population_may_name_its_size_as_it_likes_but_not_fix_it(onemax, trace):
    toolbox = onemax()
    toolbox.register("population", lambda size: [toolbox.individual() for _ in range(size)])
    assert trace(evolve(toolbox, **RUN)) == trace(evolve(onemax(), **RUN))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual, 40)
    with pytest.raises(TypeError, match="population_size"):
        evolve(toolbox, **RUN)


def test_cxpb_and_mutpb_are_easimples_chances(onemax):
    toolbox, matings, mutations = onemax(), [], []
    toolbox.decorate("mate", counting(matings, True))
    toolbox.decorate("mutate", counting(mutations, True))
    evolve(toolbox, cxpb=0.3, mutpb=0.7, **RUN)
    assert len(matings) / (20 * 25) == pytest.approx(0.3, abs=0.06)
    assert len(mutations) / (40 * 25) == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("mate", [tools.cxOrdered, tools.cxPartialyMatched])
def test_permutations_stay_permutations(onemax, mate):
    toolbox = onemax()
    toolbox.unregister("population")
    toolbox.register("individual", lambda: creator.CoreList(random.sample(range(8), 8)))
    toolbox.register("evaluate", lambda order: (sum(i * order[i] for i in order),))
    toolbox.register("mate", mate)
    toolbox.register("mutate", tools.mutShuffleIndexes, indpb=0.2)
    result = evolve(toolbox, **RUN)
    assert result.best == list(range(8))
    assert all(sorted(one) == list(range(8)) for one in result.population)


@pytest.mark.parametrize(
    "parts",
    [
        {"select": "selTournament", "select.tournsize": 3},
        {"select": "selBest"},
        {"select": "selTournamentDCD"},
        {"mate": "cxTwoPoint"},
        {"mate": "cxBlend", "mate.alpha": 0.5},
        {"mutate": "mutGaussian", "mutate.mu": 0, "mutate.sigma": 9, "mutate.indpb": 0.3},
    ],
    ids=lambda parts: next(iter(parts.values())),
)
def test_stock_operators_work_within_a_problems_bounds(problem, f, parts, trace):
    toolbox = problem.toolbox("ga")
    usual = trace(evolve(toolbox, **RUN))
    operators.configure(toolbox, parts)
    result = evolve(toolbox, **RUN)
    assert trace(result) != usual
    assert result.logbook[-1]["best"] < result.logbook[0]["best"] / 2
    assert np.abs(f.seen).max() <= 5


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    ("select", "options"),
    [
        (tools.selNSGA2, {}),
        (tools.selNSGA3, {"ref_points": tools.uniform_reference_points(2, 11)}),
    ],
)
@pytest.mark.filterwarnings("ignore:The fitness of some", "error::RuntimeWarning")
def test_a_classic_multi_objective_toolbox_approaches_its_front(select, options, fails):
    toolbox = base.Toolbox()
    toolbox.register("individual", tools.initRepeat, creator.CorePoint, random.random, 3)
    toolbox.register(
        "evaluate", lambda x: (np.nan, 0) if fails and x[0] > 0.8 else benchmarks.zdt1(x)
    )
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=5, low=0, up=1)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=5, low=0, up=1, indpb=0.4)
    toolbox.register("select", select, **options)
    result = evolve(toolbox, population_size=12, generations=40, cxpb=0.9, mutpb=1, seed=0)
    first, second = np.array([one.fitness.values for one in result.population]).T
    assert result.best is None
    assert np.median(second - (1 - first**0.5)) < 0.1
    assert np.ptp(first) > 0.5


@pytest.mark.parametrize("select", [tools.selNSGA2, tools.selTournamentDCD])
def test_stock_multi_objective_selections_choose_parents(select):
    toolbox = zdt1(4).toolbox()
    toolbox.register("select", select)
    logbook = evolve(toolbox, **RUN).logbook
    assert logbook[-1]["f2"] < logbook[0]["f2"] / 2


@pytest.mark.parametrize("with_wraps", [False, True])
@pytest.mark.parametrize(
    ("strategy", "slot"),
    [("ga", slot) for slot in ("individual", "evaluate", "select", "mate", "mutate", "vary")]
    + [("shade", slot) for slot in ("donor", "recombine", "accept", "survive")],
)
def test_a_decorator_is_never_skipped(strategy, slot, with_wraps):
    toolbox, calls = sphere(3).toolbox(strategy), []
    toolbox.decorate(slot, counting(calls, with_wraps))
    result = evolve(toolbox, population_size=12, generations=15, seed=0)
    assert calls
    assert result.logbook[-1]["best"] < result.logbook[0]["best"] / 2
    assert slot != "evaluate" or len(calls) == result.n_evaluations


def test_a_decorator_may_supply_an_argument(onemax, trace):
    def with_rate(function):
        return wraps(function)(lambda *args, **options: function(*args, indpb=0.05, **options))

    toolbox = onemax()
    toolbox.register("mutate", tools.mutFlipBit)
    toolbox.decorate("mutate", with_rate)
    assert trace(evolve(toolbox, **RUN)) == trace(evolve(onemax(), **RUN))


@pytest.mark.parametrize("strategy", ["ga", "de"])
def test_delta_penalty_enforces_a_constraint(strategy):
    toolbox = sphere(2).toolbox(strategy)
    toolbox.decorate("evaluate", tools.DeltaPenalty(lambda x: x[0] >= 1, 99, lambda x: 1 - x[0]))
    best = evolve(toolbox, **RUN).best
    assert best[0] >= 1
    assert best.fitness.values[0] == pytest.approx(1, abs=0.05)


def test_per_individual_functions_fill_des_slots(problem):
    def donor(target, population):
        a, b, c = random.sample(population, 3)
        return [x + 0.5 * (y - z) for x, y, z in zip(a, b, c, strict=True)]

    toolbox = problem.toolbox("de")
    toolbox.register("donor", donor)
    toolbox.register("recombine", tools.cxUniform, indpb=0.8)
    toolbox.register("accept", lambda parent, trial: trial.fitness >= parent.fitness)
    assert evolve(toolbox, **RUN).best.fitness.values[0] < 0.05


def test_a_classic_toolbox_takes_our_strategy_and_bounds(onemax):
    toolbox = onemax(gene=(random.random,))
    for slot in ("select", "mate", "mutate"):
        toolbox.unregister(slot)
    operators.use_strategy(toolbox, "de")
    toolbox.register("vary", operators.make_trials, bounds=(0, 1))
    assert genes_of(evolve(toolbox, **RUN).population).max() == 1


def run_easimple(toolbox, generations=15):
    random.seed(0)
    hall, statistics = tools.HallOfFame(3), tools.Statistics(lambda one: one.fitness.values[0])
    statistics.register("max", max)
    population, logbook = algorithms.eaSimple(
        toolbox.population(n=20), toolbox, 0.6, 0.4, generations, statistics, hall, verbose=False
    )
    return population, logbook, hall


def test_our_dual_genes_and_operators_run_in_easimple():
    X = np.random.default_rng(0).normal(size=(80, 3))
    problem = ResponseSurfaceProblem(X, X[:, 0] > 0)
    population, logbook, hall = run_easimple(problem.toolbox())
    assert hall[0].fitness.score >= max(one.fitness.score for one in population)
    assert hall[0].fitness.score > hall[2].fitness.score - 1e-12 > 0.85
    assert (problem.decode(hall[0]).predict(X) == (X[:, 0] > 0)).mean() == hall[0].fitness.values[0]
    assert list(hall[0].selectors) == hall[0][0::2]
    assert list(hall[0].coefficients) == hall[0][1::2]
    assert logbook.select("max") == run_easimple(problem.toolbox())[1].select("max")


@pytest.mark.parametrize("kind", ["CoreList", "CoreArray"])
def test_our_operators_run_on_creator_classes_in_easimple(onemax, kind):
    toolbox = onemax(kind)
    operators.configure(
        toolbox, {"select": "tournament", "mate": "uniform_crossover", "mutate": "bit_flip"}
    )
    hall = run_easimple(toolbox)[2]
    assert sum(hall[0]) >= 19
    assert {type(gene) for gene in hall[0]} == {int}


def test_the_clock_gives_easimple_its_progress():
    toolbox, clock, shares = sphere(3).toolbox("ga"), operators.GenerationClock(4), set()

    @operators.mutation
    def watch(parents, context):
        shares.add(context.progress)
        return parents.genes

    toolbox.decorate("select", clock.tick)
    toolbox.register("mutate", watch, progress=clock)
    run_easimple(toolbox, generations=4)
    assert shares == {0, 0.25, 0.5, 0.75}


def test_fitness_orders_by_the_fold_and_keeps_the_objectives():
    X = np.random.default_rng(0).normal(size=(20, 2))
    toolbox = ResponseSurfaceProblem(X, X[:, 0] > 0).toolbox()
    accurate, simple, failed = toolbox.population(n=3)
    accurate.fitness.values, simple.fitness.values = (0.9, 6), (0.8, 1)
    failed.fitness.values = (np.nan, 1)
    assert tools.selBest([failed, accurate, simple], 3) == [simple, accurate, failed]
    assert toolbox.clone(simple).fitness.values == (0.8, 1)


def test_results_feed_deaps_tools():
    result = evolve(zdt1(3).toolbox(), **RUN)
    front = tools.ParetoFront()
    front.update(result.population)
    assert sorted(front) == sorted(result.front)
    assert isinstance(result.logbook, tools.Logbook)
    assert str(result.logbook).split()[:3] == ["gen", "nevals", "evaluations"]


@pytest.mark.parametrize("strategy", ["ga", "de", "nsga2", "shade"])
def test_toolboxes_and_results_survive_pickling(strategy, trace):
    toolbox = FunctionProblem(np.linalg.norm, [(-1, 1)] * 3).toolbox(strategy)
    result = evolve(toolbox, **RUN)
    assert trace(evolve(pickle.loads(pickle.dumps(toolbox)), **RUN)) == trace(result)
    assert trace(pickle.loads(pickle.dumps(result))) == trace(result)


def test_a_mutation_sees_no_stale_fitness_on_a_child(onemax):
    toolbox, seen = onemax(), []

    def watched(individual):
        fitness = individual.fitness
        seen.append(fitness.valid)
        assert not fitness.valid or fitness.values == toolbox.evaluate(individual)
        return (individual,)

    toolbox.register("mutate", watched)
    evolve(toolbox, population_size=12, generations=2, cxpb=0.5, mutpb=1, seed=0)
    assert set(seen) == {True, False}
