from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.optimize import NonlinearConstraint, rosen

from evoframe import Optimizer, evolve, minimize
from evoframe.problems import sphere
from evoframe.space import Choice, Permutation, Real

BOX = [(-5, 5)] * 3
# The cost, what is at most 0, what is 0, the bounds, the start and the least cost.
PROBLEMS = {
    "valley": (lambda x: 1 + rosen(x), None, None, [(-2, 2)] * 3, None, 1),
    "open valley": (lambda x: 1 + rosen(x), None, None, [(0, np.inf)] * 3, [3, 0.2, 0.5], 1),
    "Hock and Schittkowski's 71": (
        lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        lambda x: 25 - x.prod(),
        lambda x: x @ x - 40,
        [(1, 5)] * 4,
        [1, 5, 5, 1],
        17.0140173,
    ),
    "balances": (
        lambda x: -x @ [5, 4, 6, 0],
        None,
        lambda x: np.array([x[0] + x[3] - 2.5, x[1] + x[2] - x[3]]),
        [(0, 4), (0, 4), (0, 0.5), (0, 4)],
        None,
        -13,
    ),
}


def bowl(x):
    return float(np.square(x - 1).sum())


@pytest.mark.parametrize("name", PROBLEMS)
@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(st.sampled_from([1e-9, 1e9, 1]), min_size=7, max_size=7))
def test_units_do_not_matter(name, units):
    f, g, h, bounds, start, least = PROBLEMS[name]
    (a, b, c), u = units[:3], np.array(units[3 : 3 + len(bounds)])
    constraints = [lambda x: b * g(x / u)] if g else []
    constraints += [NonlinearConstraint(lambda x: c * h(x / u), 0, 0)] if h else []
    run = {"max_evaluations": 1000, "target": a * (least + 1e-5), "seed": 0}
    x0 = start and start * u
    found = minimize(
        lambda x: a * f(x / u), bounds * u[:, None], x0=x0, constraints=constraints, **run
    )
    assert found.success and found.fun / a == pytest.approx(least, abs=1e-4)


@pytest.mark.parametrize("factors", [[1.5, 0.6], [40, 0.03], [0.02, 30]])
def test_rates_are_calibrated_from_a_far_start_without_bounds(factors):
    t, true = np.linspace(0, 2e6, 20), np.array([2e-3, 3e-6])

    def curve(p):
        return p[0] * np.exp(np.minimum(-p[1] * t, 50))

    def squares(p):
        return np.square(curve(p) - curve(true)).sum()

    found = minimize(squares, x0=true * factors, max_evaluations=4000, target=1e-14, seed=0)
    assert found.x == pytest.approx(true, rel=1e-3)


@pytest.mark.parametrize("rounded", [np.float32, lambda value: float(f"{value:.5g}")])
def test_a_descent_goes_on_where_values_are_rounded(rounded):
    found = minimize(lambda x: rounded(rosen(x)), x0=[-1.2, 1], max_evaluations=400, seed=0)
    assert found.fun < 1e-6


@pytest.mark.parametrize("seed", [1, 9])
def test_machines_that_are_off_give_nothing(seed):
    """An idle machine's load is held between 0 and 0, which leaves a descent no room."""
    fixed, rate, most = np.array([[50, 30, 10, 42], [10, 8, 14, 7.5], [40, 30, 15, 35]])
    found = minimize(
        lambda x: x[:4] @ fixed + x[4:] @ rate,
        [(0, 1)] * 4 + [(0, 40)] * 4,
        integrality=[True] * 4 + [False] * 4,
        constraints=[
            lambda x: np.r_[x[4:] - most * x[:4], most / 4 * x[:4] - x[4:]],
            NonlinearConstraint(lambda x: x[4:].sum(), 73, 73),
        ],
        max_evaluations=1500,
        target=696.6,
        seed=seed,
    )
    assert found.x == pytest.approx([0, 1, 1, 1, 0, 30, 8, 35], abs=0.02)


def test_a_choice_is_searched_with_the_reals_solved_for_each_option():
    found = minimize(
        lambda x: x["a"] ** 2 + x["b"] ** 2 + (x["k"] - 4) ** 2 / 4,
        {"k": Choice([9, 1, 5, 2, 7, 3]), "a": Real(-9, 9), "b": Real(-9, 9)},
        constraints=NonlinearConstraint(lambda x: x["k"] * x["a"] + x["b"], 8, 8),
        max_evaluations=2000,
        target=64 / 26 + 0.2501,
        seed=0,
    )
    assert found.success and found.x["k"] == 5


def test_leading_ones_are_found_sooner_than_by_random_flips():
    def f(bits):
        return -bits.cumprod(axis=1).sum(axis=1)

    run = {"integrality": True, "vectorized": True, "max_evaluations": 5000, "target": -50}
    assert minimize(f, [(0, 1)] * 50, seed=0, **run).nfev < 50**2 / 2


@pytest.mark.filterwarnings("error")
def test_a_cost_without_a_minimum_gets_only_finite_points():
    found = minimize(lambda x: x[0], x0=[1.0], max_evaluations=400, seed=0)
    assert np.isfinite(found.evaluations.finished().genes).all() and found.fun < -1e50


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_region_that_fails_is_avoided():
    def f(x):
        return bowl(x) if x[0] < 1.2 and x[1] > 0 else 1 // 0  # 69% of the box

    found = minimize(f, BOX, x0=[4, 0, 0], on_error="worst", max_evaluations=600, seed=0)
    assert found.fun < 1e-8 and found.evaluations.to_frame()["state"].eq("failed").mean() < 0.25


@pytest.mark.parametrize("strategy", ["auto", "cma", "lshade"])
def test_every_row_of_a_warm_start_is_tried_or_kept(strategy):
    table = pd.DataFrame(
        np.random.default_rng(0).uniform(2, 5, (41, 3)), columns=["x0", "x1", "x2"]
    )
    table.loc[40, ["x0", "x1", "x2", "value"]] = 1, 1, 1, 0
    found = minimize(bowl, BOX, initial=table, strategy=strategy, max_evaluations=400, seed=0)
    tried = found.evaluations.finished().genes[1:41]
    assert (tried == table.to_numpy()[:40, :3]).all() and found.fun == 0


def test_cma_goes_on_from_the_best_of_those_given():
    toolbox, far = sphere(3).toolbox("cma"), [[5, 5, 5]] * 30
    toolbox.register("start", toolbox.start.func, sigma=1e-3)
    result = evolve(toolbox, initial=[*far, [0.1, 0, 0]], generations=1, seed=0)
    assert np.abs(result.population).max() < 0.2


@pytest.mark.parametrize("space", [BOX, {"order": Permutation(9)}], ids=["reals", "order"])
def test_batches_fill_the_workers_and_repeat_themselves(space):
    def f(x):
        return np.sin(np.cumsum(x["order"] if isinstance(x, dict) else x)).sum()

    with ThreadPoolExecutor(5) as pool:
        options = {"executor": pool, "n_jobs": 5, "max_evaluations": 620, "seed": 0}
        first, second = (minimize(f, space, **options) for _ in range(2))
    assert first.history == second.history
    sizes = np.array(first.history.select("nevals")[:-1])
    assert sizes.sum() / (5 * np.ceil(sizes / 5)).sum() > (0.999 if space is BOX else 0.8)


def test_it_proposes_while_others_are_pending_and_outlasts_a_lost_result():
    with Optimizer([(-2, 2)] * 3, max_evaluations=1500, seed=0) as lab:
        pending = lab.ask(5)
        for count in range(1495):
            pending.append(lab.ask())
            trial = pending.pop(count % 3)
            if count not in (9, 30):
                lab.tell(trial.id, rosen(trial.x))
            if count % 100 == 99 and lab.result().fun < 1e-8:
                break
        assert lab.result().fun < 1e-8
