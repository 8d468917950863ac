import itertools
import random
import warnings
from dataclasses import replace
from functools import wraps

import numpy as np
import pytest
from deap import tools

from evoframe import Evolution, Genome, Population, evolve, operators
from evoframe.problems import FunctionProblem, Problem, sphere, zdt1

RUN = {"population_size": 12, "generations": 10, "seed": 0}
STRATEGIES = ["ga", "de", "nsga2", "shade", "mu_plus_lambda"]


def test_a_vectorised_problem_is_evaluated_once_a_generation():
    sizes = []

    def f(genes):
        sizes.append(len(genes))
        return genes.sum(axis=1)

    result = evolve(FunctionProblem(f, [(0, 1)] * 3, vectorized=True).toolbox(), **RUN)
    assert sizes == result.logbook.select("nevals") == [12] * 11


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_result_accounts_for_every_evaluation(problem, f, strategy):
    result = evolve(problem.toolbox(strategy), **RUN)
    costs = np.square(f.seen).sum(axis=1)
    assert result.n_evaluations == len(costs) == sum(result.logbook.select("nevals"))
    assert result.logbook.select("best") == [
        costs[:count].min() for count in result.logbook.select("evaluations")
    ]
    assert tuple(result.best) == f.seen[costs.argmin()]
    assert [one.fitness.values for one in result.population] == [(f(x),) for x in result.population]
    assert result.logbook[-1]["mean"] == pytest.approx(np.mean([f(x) for x in result.population]))


def test_the_best_is_returned_after_the_population_has_lost_it(problem):
    toolbox = problem.toolbox("ga")
    operators.configure(toolbox, {"vary.elite": 0, "select": "selWorst"})
    result = evolve(toolbox, initial=[[0, 0, 0, 0]], **RUN)
    assert result.best == [0, 0, 0, 0]
    assert result.best not in result.population
    assert result.front == [result.best]


@pytest.mark.parametrize("mutate", [{"mutate.rate": 0}, {"mutate": lambda one: (one,)}])
def test_unchanged_individuals_are_not_evaluated_again(problem, f, mutate):
    toolbox = problem.toolbox("ga")
    operators.configure(toolbox, {"mate": lambda one, other: (one, other), **mutate})
    evolve(toolbox, **RUN)
    assert len(f.seen) == 12


def test_initial_takes_the_first_places_and_is_repaired(problem, f):
    initial = np.array([[1.0, 2, 3, 4], [9, 0, 0, 0]])
    with pytest.warns(UserWarning, match="initial"):
        evolve(problem.toolbox(), initial=initial, **RUN)
    assert f.seen[:2] == [(1, 2, 3, 4), (5, 0, 0, 0)]
    assert initial[1, 0] == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population_size": 3}, "too small for rand_1"),
        ({"population_size": 10.5}, "whole number"),
        ({"population_size": 10**12}, "memory"),
        ({"generations": -1}, "generations must be"),
        ({"generations": None}, "never stop"),
        ({"max_evaluations": 5}, "first population"),
        ({"target": float("nan")}, "target must be"),
        ({"seed": -1}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"initial": [[0, 0]]}, "each of 4 numbers"),
        ({"initial": [[np.nan] * 4]}, "each of 4 numbers"),
        ({"initial": np.zeros((13, 4))}, "more than population_size"),
        ({"callbacks": ["print"]}, "callbacks"),
        ({"cxpb": 0.5}, "classic toolbox"),
        ({"checkpoint": "."}, "folder"),
    ],
)
def test_bad_options_are_refused_before_the_first_evaluation(problem, f, options, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        evolve(problem.toolbox("de"), **RUN | options)
    assert not f.seen


def decorator(function):
    return wraps(function)(lambda *args, **options: function(*args, **options))


@pytest.mark.parametrize("decorators", [(), (decorator,), (decorator, decorator)])
@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"mate.alfa": 1}, "Did you mean 'alpha'"),
        ({"mate.alpha": "wide"}, "alpha of blx must be a number"),
        ({"mutate.rate": 2}, "from 0 to 1"),
        ({"select": "selTournament", "select.tournsiz": 3}, "Did you mean 'tournsize'"),
        ({"mate": "gaussian"}, "belongs in the slot `mutate`"),
        ({"vary.crossed": 0.9}, "sum of at most 1"),
        ({"mutate.bounds": (1, -1)}, "reversed"),
    ],
)
def test_bad_parts_are_refused_before_the_first_evaluation(problem, f, parts, message, decorators):
    toolbox = problem.toolbox("ga")
    operators.configure(toolbox, parts)
    toolbox.decorate(next(iter(parts)).partition(".")[0], *decorators)
    with pytest.raises((ValueError, TypeError), match=message):
        evolve(toolbox, **RUN)
    assert not f.seen


def test_a_missing_argument_is_refused_before_the_first_evaluation(problem, f):
    toolbox = problem.toolbox("ga")
    toolbox.register("select", tools.selTournament)
    with pytest.raises(TypeError, match="tournsize"):
        evolve(toolbox, **RUN)
    for select in (tools.selTournament, operators.tournament):
        toolbox.register("select", select, 3)
        with pytest.raises(TypeError, match="by keyword"):
            evolve(toolbox, **RUN)
    assert not f.seen


@pytest.mark.parametrize(
    ("strategy", "slot"),
    [("ga", slot) for slot in ("individual", "evaluate", "select", "mate", "mutate", "survive")]
    + [("de", slot) for slot in ("donor", "recombine", "accept")],
)
def test_a_missing_slot_is_refused_before_the_first_evaluation(problem, f, strategy, slot):
    toolbox = problem.toolbox(strategy)
    toolbox.unregister(slot)
    with pytest.raises(ValueError, match=f"lacks `{slot}`"):
        evolve(toolbox, **RUN)
    assert not f.seen


def test_a_slot_that_is_never_read_gives_a_warning(problem):
    toolbox = problem.toolbox("de")
    toolbox.register("mate", tools.cxTwoPoint)
    with pytest.warns(UserWarning, match="`mate` has no effect"):
        evolve(toolbox, **RUN)


@pytest.mark.parametrize(
    ("strategy", "options"), [("ga", {}), ("de", {}), ("nsga2", {"target": 0})]
)
def test_what_needs_an_order_is_refused_without_one(strategy, options):
    with pytest.raises(ValueError, match="no fold"):
        evolve(zdt1(3).toolbox(strategy), **RUN, **options)


def test_a_first_population_with_nan_genes_is_refused(problem, f):
    toolbox = problem.toolbox()
    toolbox.register("individual", lambda: [np.nan] * 4)
    with pytest.raises(ValueError, match="NaN or infinite"):
        evolve(toolbox, **RUN)
    assert not f.seen


@pytest.mark.parametrize("value", [None, (1, 2), "low"])
def test_a_fitness_that_is_not_one_number_is_refused(value):
    with pytest.raises(ValueError, match="each objective"):
        evolve(FunctionProblem(lambda x: value, [(0, 1)]).toolbox(), **RUN)


@pytest.mark.parametrize(
    ("strategy", "parts"),
    [(strategy, {}) for strategy in STRATEGIES]
    + [
        ("ga", {"select": "selTournament", "select.tournsize": 4}),
        ("de", {"accept": lambda parent, trial: True}),
    ],
)
def test_nan_ranks_worst_with_one_warning(strategy, parts):
    toolbox = FunctionProblem(lambda x: np.nan if x[0] < 0 else x[0], [(-1, 1)] * 2).toolbox(
        strategy
    )
    operators.configure(toolbox, parts)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = evolve(toolbox, population_size=30, generations=20, seed=0)
    assert [str(warning.message) for warning in caught] == [
        "The fitness of some individuals is NaN. They rank worst."
    ]
    assert 0 <= result.best.fitness.values[0] < 0.05
    assert np.isnan([one.fitness.values for one in result.population]).mean() < 0.25


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_run_of_nothing_but_nan_ends_normally(strategy):
    with pytest.warns(UserWarning, match="NaN"):
        result = evolve(FunctionProblem(lambda x: np.nan, [(0, 1)] * 2).toolbox(strategy), **RUN)
    assert np.isnan(result.best.fitness.values[0])
    assert result.front == []


@pytest.mark.parametrize("lucky_call", [5, 30])
def test_nan_ranks_below_an_infinite_cost(lucky_call):
    calls = itertools.count()
    problem = FunctionProblem(lambda x: np.inf if next(calls) == lucky_call else np.nan, [(0, 1)])
    with pytest.warns(UserWarning, match="NaN"):
        assert evolve(problem.toolbox(), **RUN).best.fitness.values == (np.inf,)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -1e9])
@pytest.mark.parametrize(
    ("strategy", "slot"), [("ga", "mutate"), ("ga", "kernel"), ("de", "donor"), ("de", "vary")]
)
def test_genes_stay_within_bounds_whatever_a_part_returns(problem, f, strategy, slot, wild):
    parts = {
        "mutate": lambda one: ([wild, *one[1:]],),
        "kernel": operators.mutation(lambda parents, context: parents.genes * wild),
        "donor": lambda target, population: [wild] * 4,
        "vary": lambda population, context: Population.unevaluated(population.genes * wild, 1),
    }
    toolbox = problem.toolbox(strategy)
    toolbox.register(slot.replace("kernel", "mutate"), parts[slot])
    evolve(toolbox, **RUN)
    assert (np.abs(f.seen) <= 5).all()


def test_new_genes_never_keep_an_old_fitness(problem, f):
    toolbox = problem.toolbox("de")
    toolbox.register("vary", lambda parents, context: replace(parents, genes=parents.genes / 2))
    result = evolve(toolbox, **RUN)
    assert result.n_evaluations == 12 * 11
    assert result.best.fitness.values == (f(result.best),)


def test_survival_cannot_invent_individuals(problem):
    toolbox = problem.toolbox("de")
    toolbox.register("survive", lambda old, new, context: replace(new, genes=new.genes * 9))
    with pytest.raises(ValueError, match="must choose among"):
        evolve(toolbox, **RUN)


def test_a_plain_step_may_draw_from_the_global_generators(problem, trace):
    def vary(population, context):
        return context.offspring(population, np.random.normal(population.genes, random.random()))

    toolbox = problem.toolbox("de")
    toolbox.register("vary", vary)
    assert trace(evolve(toolbox, **RUN)) == trace(evolve(toolbox, **RUN))


@pytest.mark.parametrize("make", [sphere, zdt1])
def test_a_strategy_of_ones_own_gets_parts_that_suit_the_problem(make):
    def strategy(toolbox):
        toolbox.register("vary", operators.cross_and_mutate)
        toolbox.register("survive", operators.keep_fronts)

    assert evolve(make(3).toolbox(strategy), **RUN).n_evaluations > 12


def test_a_problem_needs_only_a_genome_and_an_evaluation():
    class Distance(Problem):
        genome = Genome.box([(0, 9)] * 2, integer=True)

        def evaluate(self, genes):
            return np.abs(genes - 7).sum(axis=1), {"total": genes.sum(axis=1)}

    best = evolve(Distance().toolbox(), **RUN).best
    assert (best, best.columns) == ([7, 7], {"total": 14})


@pytest.mark.parametrize("strategy", [*STRATEGIES, "classic"])
def test_ask_and_tell_equal_evolve(problem, onemax, strategy, trace):
    toolbox = onemax() if strategy == "classic" else problem.toolbox(strategy)
    expected, evaluate = evolve(toolbox, max_evaluations=70, **RUN), toolbox.evaluate
    toolbox.unregister("evaluate")
    run = Evolution(toolbox, max_evaluations=70, **RUN)
    while not run.stop_reason:
        assert run.ask() == run.ask()
        run.tell(map(evaluate, run.ask()))
    assert trace(run.result()) == trace(expected)


def test_ask_and_tell_out_of_turn_are_refused_and_do_no_harm(problem, f, trace):
    run = Evolution(problem.toolbox(), **RUN)
    with pytest.raises(RuntimeError, match="no result"):
        run.result()
    while not run.stop_reason:
        fitnesses = [f(one) for one in run.ask()]
        with pytest.raises(ValueError, match="shape"):
            run.tell(fitnesses[1:])
        run.tell(fitnesses)
        with pytest.raises(RuntimeError, match="ask"):
            run.tell(fitnesses)
    with pytest.raises(RuntimeError, match="has stopped"):
        run.ask()
    assert trace(run.result()) == trace(evolve(problem.toolbox(), **RUN))
