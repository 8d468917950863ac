import multiprocessing
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from deap import tools

from evoframe import evolve
from evoframe.problems import FunctionProblem, rastrigin, zdt1

RUN = {"population_size": 12, "generations": 6}
BOX = [(-1, 1)] * 3


def make_noisy():
    # Local, so that joblib sends its code and not the name of this module.
    return lambda x: float(np.square(x).sum()) + random.random() + np.random.random()


def global_states():
    return (
        random.getstate(),
        repr(np.random.get_state(legacy=False)),
        np.random.get_state()[1].sum(),
    )


@pytest.fixture(params=["ours", "stock", "selNSGA3", "noisy", "noisy batch"])
def toolbox(request, onemax):
    if request.param == "selNSGA3":  # it draws from numpy.random
        toolbox = zdt1(3).toolbox()
        toolbox.register("select", tools.selNSGA3, ref_points=tools.uniform_reference_points(2, 4))
        toolbox.register("vary", toolbox.vary.func, n_offspring=6)
        return toolbox
    batch = FunctionProblem(lambda x: np.random.normal(x[:, 0]), BOX, vectorized=True)
    return {
        "ours": rastrigin(3).toolbox("shade"),
        "stock": onemax(),
        "noisy": FunctionProblem(make_noisy(), BOX).toolbox(),
        "noisy batch": batch.toolbox(),
    }[request.param]


def test_one_seed_gives_one_result_also_in_threads(toolbox, trace):
    def run(seed):
        return trace(evolve(toolbox, seed=seed, **RUN))

    alone, before, interval = [run(0), run(1)], global_states(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(run, [0, 1, 0, 1]))
    finally:
        sys.setswitchinterval(interval)
    assert alone[0] != alone[1]
    assert together == alone * 2
    assert global_states() == before


def test_an_unseeded_run_leaves_the_global_states_and_can_be_repeated(toolbox, trace):
    before = global_states()
    result = evolve(toolbox, **RUN)
    assert global_states() == before
    assert trace(evolve(toolbox, **RUN)) != trace(result)
    assert trace(evolve(toolbox, seed=result.seed, **RUN)) == trace(result)


def test_a_failing_run_leaves_the_global_states(onemax):
    toolbox, before = onemax(), global_states()
    toolbox.register("mutate", lambda one: random.random() / 0)
    with pytest.raises(ZeroDivisionError):
        evolve(toolbox, seed=0, **RUN)
    assert global_states() == before


def test_each_evaluation_gets_noise_of_its_own():
    draws = []
    problem = FunctionProblem(lambda x: draws.append(np.random.random()) or 0, BOX)
    evolve(problem.toolbox(), seed=0, **RUN)
    assert len(set(draws)) == len(draws) > 12


@pytest.mark.parametrize("kind", ["noisy", "classic", "penalised"])
def test_workers_dont_change_the_result(kind, onemax, trace, processes):
    toolbox = onemax() if kind == "classic" else FunctionProblem(make_noisy(), BOX).toolbox()
    if kind == "penalised":
        toolbox.decorate("evaluate", tools.DeltaPenalty(lambda x: x[0] > 0, 9))
    serial, one = (evolve(toolbox, seed=0, n_jobs=n, **RUN) for n in (None, 1))
    two = evolve(toolbox, seed=0, n_jobs=2, executor=None if kind == "noisy" else processes, **RUN)
    assert trace(serial) == trace(one) == trace(two)
    assert type(two.best) is type(serial.best)


def test_n_jobs_and_joblibs_configuration_reach_other_processes():
    toolbox = FunctionProblem(lambda x: os.getpid(), BOX).toolbox()
    brief = RUN | {"generations": 0}
    results = [evolve(toolbox, n_jobs=2, **brief)]
    with joblib.parallel_config(n_jobs=2):
        results.append(evolve(toolbox, **brief))
    assert os.getpid() not in [result.best.fitness.values[0] for result in results]


@pytest.mark.parametrize("problem", [FunctionProblem(np.linalg.norm, BOX), rastrigin(3)])
def test_a_registered_map_gets_every_evaluation(problem, trace):
    toolbox, sizes = problem.toolbox(), []
    expected = evolve(toolbox, seed=0, **RUN)
    with ThreadPoolExecutor(3) as pool:
        toolbox.register("map", lambda f, tasks: sizes.append(len(tasks)) or pool.map(f, tasks))
        assert trace(evolve(toolbox, seed=0, n_jobs=2, **RUN)) == trace(expected)
    assert sizes == expected.logbook.select("nevals")


def test_a_process_pool_gives_the_same_noise(tmp_path, monkeypatch, trace):
    (tmp_path / "noisy_fitness.py").write_text(
        "import random, numpy\ndef f(x): return x[0] + random.random() + numpy.random.random()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    toolbox = FunctionProblem(__import__("noisy_fitness").f, BOX).toolbox()
    expected = evolve(toolbox, seed=0, **RUN)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        toolbox.register("map", pool.map)
        assert trace(evolve(toolbox, seed=0, **RUN)) == trace(expected)


def test_a_fitness_may_run_evolve_itself_in_a_thread_pool(onemax):
    def inner(x):
        return x[0] + evolve(onemax(), population_size=4, generations=1, seed=0).n_evaluations

    toolbox = FunctionProblem(inner, BOX).toolbox()
    with ThreadPoolExecutor(2) as pool:
        toolbox.register("map", pool.map)
        assert evolve(toolbox, population_size=4, generations=1, seed=0).n_evaluations == 8
