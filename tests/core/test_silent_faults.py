"""What once went wrong without a word."""

import os
import shutil
import threading
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deap import base, creator, tools

from evoframe import Evolution, Population, evolve, operators
from evoframe.core.checkpoint import file
from evoframe.problems import ELMProblem, FunctionProblem, sphere, zdt1

RUN = {"population_size": 12, "generations": 10, "seed": 0}
FIXTURES = Path(__file__).parents[1] / "fixtures"

creator.create("CoreCases", base.Fitness, weights=(-1.0,) * 300)
creator.create("CoreProgram", list, fitness=creator.CoreCases)


@pytest.mark.parametrize("select", [tools.selRoulette, tools.selStochasticUniversalSampling])
def test_selection_by_share_is_refused_on_a_cost(problem, f, onemax, select):
    toolbox = problem.toolbox("ga")
    toolbox.register("select", select)
    with pytest.raises(ValueError, match="greatest cost"):
        evolve(toolbox, **RUN)
    assert not f.seen
    toolbox = onemax()
    toolbox.register("select", select)
    toolbox.register("evaluate", lambda one: (sum(one) - 9,))
    with pytest.warns(UserWarning, match="0 or more"):
        evolve(toolbox, **RUN | {"generations": 1})


@pytest.mark.parametrize("size", [3, 10, 13])
def test_a_tournament_in_fours_is_refused_at_other_sizes(size):
    toolbox, seen = zdt1(3).toolbox(), []
    toolbox.register("select", tools.selTournamentDCD)
    toolbox.register("evaluate", seen.append)
    with pytest.raises(ValueError, match="multiple of 4"):
        evolve(toolbox, **RUN | {"population_size": size})
    assert not seen


@pytest.mark.parametrize("select", [tools.selLexicase, lambda all_, k: tools.selLexicase(all_, k)])
def test_lexicase_takes_hundreds_of_cases(onemax, select):
    toolbox = onemax("CoreProgram")
    toolbox.register("evaluate", lambda one: tuple(one) * 15)
    toolbox.register("select", select)
    result = evolve(toolbox, **RUN | {"generations": 5})
    front = np.array(result.front)
    assert front.sum(axis=1).min() < 6
    assert all(((front <= one).all(axis=1)).sum() == 1 for one in front)
    assert all((front <= one).all(axis=1).any() for one in result.population)


def test_edits_to_asked_individuals_are_taken_or_refused(problem, f, onemax):
    for toolbox, genes in ((problem.toolbox(), [0, 0, 0, 0]), (onemax(), [1] * 20)):
        run = Evolution(toolbox, **RUN)
        run.ask()[3][:] = genes
        run.tell(map(toolbox.evaluate, run.ask()))
        assert run.best == genes
    run = Evolution(problem.toolbox(), **RUN)
    run.ask()[0][0] = 99
    with pytest.raises(ValueError, match="doesn't allow"):
        run.tell(map(f, run.ask()))


@pytest.mark.parametrize(
    ("error", "how"),
    [
        *product([StopIteration, ZeroDivisionError], ["plain", "vectorized", "map"]),
        (StopIteration, "workers"),
    ],
)
def test_any_error_of_the_objective_carries_the_run_so_far(error, how, processes):
    def f(x):
        if (np.abs(x).max(axis=-1) < 0.3).any():
            raise error("mine")
        return np.square(x).sum(axis=-1)

    toolbox = FunctionProblem(f, [(-5, 5)] * 2, vectorized=how == "vectorized").toolbox()
    if how == "map":
        toolbox.register("map", lambda function, items: map(function, items))
    with pytest.raises(error, match="mine") as raised:
        evolve(
            toolbox, executor=processes if how == "workers" else None, **RUN | {"generations": 99}
        )
    result = raised.value.result
    assert result.stop_reason == "error"
    assert result.best.fitness.values == (f(result.best),)


@pytest.mark.parametrize("strategy", ["de", "shade"])
def test_a_problems_parts_follow_the_slot_into_a_wrapped_strategy(strategy, trace):
    X = np.random.default_rng(0).normal(size=(40, 3))
    problem = ELMProblem(X, X[:, 0] * X[:, 1] > 0, n_hidden=3)
    wrapped = problem.toolbox(lambda toolbox: operators.use_strategy(toolbox, strategy))
    assert wrapped.accept.func is operators.accept_cs2
    assert trace(evolve(wrapped, **RUN)) == trace(evolve(problem.toolbox(strategy), **RUN))


def restarts(toolbox):
    """Climb from the best at once, restart with one more individual, and stop after five."""

    @operators.start
    def one(population, context):
        return population[:1]

    @operators.variation(reads=("mutate",), stops=True)
    def climb(population, context):
        tried = context.evaluate(context.mutate(population[[population.best_first()[0]] * 5]))
        if context.generation == 5:
            context.stop("restarts")
        return Population.concatenate(
            [tried[tried.best_first()[:1]], context.sample(len(population))]
        )

    toolbox.register("start", one)
    toolbox.register("vary", climb)
    toolbox.register("survive", operators.keep_offspring)
    toolbox.register("mutate", operators.gaussian, rate=1)


@pytest.mark.parametrize("budget", [None, 1, 4, 16, 23])
def test_a_strategy_can_start_restart_grow_evaluate_and_stop(problem, f, budget, trace, tmp_path):
    result = evolve(problem.toolbox(restarts), max_evaluations=budget, seed=0)
    assert result.n_evaluations == len(f.seen) == (budget or 41)
    assert result.best.fitness.values == (np.square(f.seen).sum(axis=1).min(),)
    assert budget or (result.stop_reason, len(result.population)) == ("restarts", 6)
    options = {"max_evaluations": budget, "seed": 0, "checkpoint": tmp_path / "run.npz"}
    evolve(problem.toolbox(restarts), callbacks=[lambda run: run.generation == 2], **options)
    for _ in range(2):
        assert trace(evolve(problem.toolbox(restarts), **options)) == trace(result)


def test_a_population_may_not_shrink_below_what_an_operator_needs(problem):
    toolbox = problem.toolbox("de")
    toolbox.register("survive", lambda old, new, context: new[:-1])
    with pytest.raises(ValueError, match="population of 3 is too small for rand_1"):
        evolve(toolbox, **RUN)


def test_a_relative_checkpoint_stays_where_it_began(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    toolbox = FunctionProblem(lambda x: os.chdir(elsewhere) or x[0], [(0, 1)]).toolbox()
    evolve(toolbox, checkpoint="run.npz", **RUN)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["elsewhere", "run.npz"]


def test_a_second_run_on_one_checkpoint_is_refused(problem, tmp_path):
    options, refusals = RUN | {"checkpoint": tmp_path / "run.npz"}, []

    def second():
        with pytest.raises(ValueError, match="Another run is using") as refusal:
            evolve(sphere(4).toolbox(), **options)
        refusals.append(refusal)

    def meanwhile(run):
        (thread := threading.Thread(target=second)).start()
        thread.join()

    evolve(sphere(4).toolbox(), callbacks=[meanwhile], **options)
    assert len(refusals) == 11


def test_a_stepped_run_that_was_overtaken_is_refused(problem, f, tmp_path):
    options = RUN | {"checkpoint": tmp_path / "run.npz"}
    values = list(map(f, (first := Evolution(problem.toolbox(), **options)).ask()))
    Evolution(problem.toolbox(), **options).tell(values)
    with pytest.raises(ValueError, match="Another run has written"):
        first.tell(values)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ({"max_evaluations": 48}, {"max_evaluations": 120}),
        ({"target": 5}, {"target": 0.1}),
        ({"stagnation": 2}, {"stagnation": 9, "target": 0.01}),
    ],
)
@pytest.mark.filterwarnings("ignore:Resuming")
def test_a_run_can_go_on_to_other_limits(problem, first, then, trace, tmp_path):
    options = {"population_size": 12, "seed": 0}
    early = evolve(problem.toolbox(), checkpoint=tmp_path / "run.npz", **options, **first)
    later = evolve(problem.toolbox(), checkpoint=tmp_path / "run.npz", **options, **then)
    assert later.n_evaluations > early.n_evaluations
    assert trace(later) == trace(evolve(problem.toolbox(), **options, **then))


def test_saving_every_generation_writes_no_more_late_than_early(tmp_path, trace):
    path, sizes, killed = tmp_path / "run" / "run.npz", [], tmp_path / "killed"
    path.parent.mkdir()

    def watch(run):
        sizes.append(path.stat().st_size if path.exists() else 0)
        if run.generation == 40:
            shutil.copytree(path.parent, killed)

    options = RUN | {"generations": 50, "checkpoint_interval": 0}
    whole = evolve(sphere(2).toolbox("ga"), checkpoint=path, callbacks=[watch], **options)
    assert max(sizes[40:]) < 1.05 * max(sizes[:10])
    assert list(path.parent.iterdir()) == [path]
    with (killed / "run.npz.log").open("ab") as log:
        log.write(b'{"gen": 2')
    shutil.copy(killed / "run.npz", tmp_path / "alone.npz")
    with pytest.raises(ValueError, match="needs its log"):
        evolve(sphere(2).toolbox("ga"), checkpoint=tmp_path / "alone.npz", **options)
    for resumed in (path, killed / "run.npz"):
        assert trace(evolve(sphere(2).toolbox("ga"), checkpoint=resumed, **options)) == trace(whole)


def test_a_classic_run_stored_as_version_1_resumes(onemax, tmp_path):
    """It holds generation 5 of this very run, with its genes as floats."""
    toolbox = onemax()
    toolbox.decorate("mutate", lambda mutate: lambda *args, **options: mutate(*args, **options))
    path = shutil.copy(FIXTURES / "checkpoint-v1-classic.npz", tmp_path)
    stored = file.read(Path(path))
    run = Evolution(toolbox, checkpoint=path, **RUN)
    assert (stored.header["version"], run.generation) == (1, 5)
    assert run.population == stored.arrays["population/genes"].tolist()
    result = evolve(toolbox, checkpoint=path, **RUN)
    assert (result.logbook[:6], result.stop_reason) == (run.logbook, "generations")
    assert {type(gene) for one in result.population for gene in one} == {int}


def test_trees_stored_as_version_2_resume(kinds, tmp_path, portrait):
    """It holds generation 5 of this very run."""
    path = shutil.copy(FIXTURES / "checkpoint-v2.npz", tmp_path)
    run = Evolution(kinds["trees"](), checkpoint=path, **RUN)
    assert (file.read(Path(path)).header["version"], run.generation) == (2, 5)
    fresh = kinds["trees"]().evaluate(run.best)
    assert run.best.fitness.values == pytest.approx(fresh, rel=1e-14)  # `sum` changed in 3.12
    assert evolve(kinds["trees"](), checkpoint=path, **RUN).logbook[:6] == run.logbook


def test_selection_by_share_inside_a_function_is_warned_of_on_a_cost(problem):
    toolbox = problem.toolbox("ga")
    toolbox.register("select", lambda individuals, k: tools.selRoulette(individuals, k))
    with pytest.warns(UserWarning, match="favours the greatest"):
        evolve(toolbox, population_size=8, generations=0)


def test_evaluate_may_return_the_same_list_each_time(onemax):
    toolbox, values = onemax(), [0]

    def count(one):
        values[0] = sum(one)
        return values

    toolbox.register("evaluate", count)
    result = evolve(toolbox, population_size=10, generations=2, seed=0)
    assert all(one.fitness.values == (sum(one),) for one in result.population)


def test_tell_reads_a_data_frames_rows_and_refuses_what_has_no_order(problem):
    run = Evolution(problem.toolbox(), population_size=4, generations=1, seed=0)
    run.ask()
    for unordered in (dict.fromkeys(range(4), 9.0), {1.0, 2.0, 3.0, 4.0}, "1234"):
        with pytest.raises(ValueError, match="in their order"):
            run.tell(unordered)
    run.tell(pd.DataFrame({"cost": [4, 3, 2, 1]}), constraints=pd.DataFrame(-np.ones((4, 4))))
    assert [(*one.fitness.values, one.fitness.violation) for one in run.population] == [
        (cost, 0) for cost in (4, 3, 2, 1)
    ]
