from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evoframe import evolve, operators
from evoframe.problems import FunctionProblem, sphere, zdt1

RUN = {"population_size": 24, "seed": 0}


def homes(result):
    found = {}
    for one in result.population:
        found.setdefault(one.columns["island"], set()).add(tuple(one))
    return [found[island] for island in sorted(found)]


def best_of(home):
    return min(home, key=lambda genes: np.square(genes).sum())


@pytest.mark.parametrize(("topology", "senders"), [("ring", [1]), ("full", [1, 2])])
def test_the_best_migrate_at_the_interval_and_are_not_evaluated_again(topology, senders):
    def run(generations, migrants):
        strategy = operators.islands(
            "de", number=3, interval=4, migrants=migrants, topology=topology
        )
        return evolve(sphere(5).toolbox(strategy), generations=generations, **RUN)

    assert homes(run(3, 1)) == homes(run(3, 0))
    apart, mixed = homes(run(4, 0)), run(4, 1)
    assert mixed.n_evaluations == 24 * 5
    for island, home in enumerate(homes(mixed)):
        assert len(home) == 8
        assert home - apart[island] == {best_of(apart[island - back]) for back in senders}


def test_each_island_has_a_memory_of_its_own():
    toolbox = sphere(5).toolbox(operators.islands("shade", number=2))
    operators.configure(toolbox, {"island_vary.history": 3, "survive.interval": 99})
    memory = evolve(toolbox, generations=5, **RUN).memory
    assert len(memory["island 0: F"]) == 3
    assert (memory["island 0: F"] != memory["island 1: F"]).any()


def test_workers_do_not_change_the_result():
    toolbox = FunctionProblem(np.linalg.norm, [(-5, 5)] * 3).toolbox(
        operators.islands("cma", interval=2)
    )
    one = evolve(toolbox, generations=4, **RUN)
    with ThreadPoolExecutor(5) as pool:
        two = evolve(toolbox, generations=4, executor=pool, n_jobs=5, **RUN)
    assert (one.population, one.logbook) == (two.population, two.logbook)


def test_a_front_is_found_on_islands():
    result = evolve(zdt1(4).toolbox(operators.islands("nsga2", number=2)), generations=80, **RUN)
    first, second = np.array([one.fitness.values for one in result.front]).T
    assert np.median(second - (1 - first**0.5)) < 0.05


def test_islands_that_are_too_small_are_refused():
    with pytest.raises(ValueError, match="at least 28"):
        evolve(sphere(3).toolbox(operators.islands("de", number=7)), generations=1, **RUN)
    with pytest.raises(ValueError, match="'ring' or 'full'"):
        operators.islands(topology="star")


@pytest.mark.parametrize("budget", [50, 55, 56, 57, 61])
def test_a_last_generation_that_is_cut_short_leaves_every_island_whole(budget):
    toolbox = sphere(3).toolbox(operators.islands("ga", number=3))
    result = evolve(toolbox, max_evaluations=budget, **RUN)
    assert [one.columns["island"] for one in result.population] == [0] * 8 + [1] * 8 + [2] * 8


@pytest.mark.filterwarnings("ignore:Resuming")
def test_a_run_that_left_an_island_empty_says_that_it_cannot_go_on(tmp_path):
    toolbox, path = sphere(3).toolbox(operators.islands("ga")), tmp_path / "run.npz"
    evolve(toolbox, max_evaluations=5, checkpoint=path, **RUN)
    with pytest.raises(ValueError, match="Start it afresh"):
        evolve(toolbox, max_evaluations=500, checkpoint=path, **RUN)
