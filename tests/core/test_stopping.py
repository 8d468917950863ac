import gc
import io
import itertools
import time
import tracemalloc

import numpy as np
import pytest

from evoframe import Progress, evolve, operators
from evoframe.problems import FunctionProblem, sphere

START = {"population_size": 12, "seed": 0}


@pytest.mark.parametrize("generations", [0, 7])
def test_generations(problem, generations):
    result = evolve(problem.toolbox(), generations=generations, **START)
    assert result.stop_reason == "generations"
    assert result.logbook.select("gen") == list(range(generations + 1))


@pytest.mark.parametrize("strategy", ["ga", "de", "nsga2", "shade"])
def test_evaluations_are_used_up_exactly(problem, f, strategy):
    result = evolve(problem.toolbox(strategy), max_evaluations=101, **START)
    assert (result.stop_reason, result.n_evaluations, len(f.seen)) == ("evaluations", 101, 101)
    assert len(result.population) == 12


def test_a_time_limit_only_cuts_a_run_short(problem, monkeypatch):
    whole = evolve(problem.toolbox("ga"), generations=20, **START)
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    result = evolve(problem.toolbox("ga"), generations=20, time_limit=5, **START)
    assert result.stop_reason == "time"
    assert list(result.logbook) == whole.logbook[:5]


def test_a_target_is_a_cost_to_get_under_or_a_gain_to_reach(problem, onemax):
    costs = evolve(problem.toolbox(), target=0.5, **START)
    gains = evolve(onemax(), target=17, **START)
    assert costs.stop_reason == gains.stop_reason == "target"
    assert costs.logbook[-1]["best"] <= 0.5 < costs.logbook[-2]["best"]
    assert gains.logbook[-1]["best"] >= 17 > gains.logbook[-2]["best"]


def test_stagnation_counts_from_the_last_improvement(onemax):
    result = evolve(onemax(), stagnation=6, **START)
    bests = result.logbook.select("best")
    assert result.stop_reason == "stagnation"
    assert bests[-8] < bests[-7] == bests[-1]


def test_a_run_that_changes_nothing_still_ends():
    toolbox = FunctionProblem(sum, [(1, 1)]).toolbox()
    assert evolve(toolbox, max_evaluations=99, **START).stop_reason == "stagnation"


def test_every_callback_sees_every_generation_and_true_stops(problem):
    seen = []
    callbacks = [
        lambda run: np.bool_(run.generation == 2),
        lambda run: seen.append((run.generation, run.progress, run.result().n_evaluations)),
        lambda run: "a value that is not True",
    ]
    result = evolve(problem.toolbox(), generations=4, callbacks=callbacks, **START)
    assert result.stop_reason == "callback"
    assert seen == [(0, 0, 12), (1, 0.25, 24), (2, 0.5, 36)]


def test_operators_see_the_greater_share_of_the_two_budgets(problem):
    shares = []

    @operators.donor
    def watched(population, context):
        shares.append(context.progress)
        return population.genes / 2

    toolbox = problem.toolbox()
    toolbox.register("donor", watched)
    evolve(toolbox, generations=100, max_evaluations=48, **START)
    assert shares == [0.25, 0.5, 0.75]


def test_progress_writes_a_line_for_each_tenth(problem):
    stream = io.StringIO()
    result = evolve(problem.toolbox(), generations=40, callbacks=[Progress(stream)], **START)
    lines = stream.getvalue().splitlines()
    assert len(lines) == 11
    assert lines[-1].endswith(f"492 evaluations, best {result.best.fitness.values[0]:.6g}")


@pytest.mark.parametrize("strategy", ["ga", "nsga2", "shade"])
def test_memory_is_flat_but_for_the_log(strategy):
    used = {}

    def measure(run):
        if run.generation in (30, 90):
            gc.collect()
            used[run.generation] = tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        evolve(sphere(200).toolbox(strategy), generations=90, callbacks=[measure], **START)
    finally:
        tracemalloc.stop()
    assert (used[90] - used[30]) / 60 < 800  # bytes; one individual alone has 1,600
