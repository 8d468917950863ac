"""CMA-ES beside pycma, L-SHADE beside minionpy's jSO, and the local search beside SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize as scipy_minimize

from evoframe import evolve, minimize, operators
from evoframe.operators.strategies.auto.sqp import solve_qp
from evoframe.problems import FunctionProblem

N = 6
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(N, N)))[0]


def ellipsoid(x):
    return np.square((x - 1) @ ROTATION) @ np.logspace(0, 6, N)


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


@pytest.mark.parametrize(("f", "size"), [(ellipsoid, 9), (rosenbrock, 9), (rastrigin, 150)])
@pytest.mark.filterwarnings("ignore")
def test_cma_needs_about_as_many_evaluations_as_pycma(f, size):
    cma = pytest.importorskip("cma")
    start, ours, theirs = np.full(N, -1.0), [], []
    toolbox = FunctionProblem(f, [(-8, 8)] * N, vectorized=True).toolbox("cma")
    operators.configure(toolbox, {"start.sigma": 2 / 16})
    for seed in range(1, 6):
        run = {"population_size": size, "target": 1e-8, "max_evaluations": 30_000}
        ours.append(evolve(toolbox, initial=[start], seed=seed, **run).n_evaluations)
        options = {"popsize": size, "ftarget": 1e-8, "seed": seed, "verbose": -9}
        peer = cma.CMAEvolutionStrategy(start, 2, options)
        while not peer.stop():
            points = peer.ask()
            peer.tell(points, f(np.array(points)).tolist())
        theirs.append(peer.countevals if "ftarget" in peer.stop() else 30_000)
    assert np.median(ours) < 30_000
    assert np.median(ours) == pytest.approx(np.median(theirs), rel=0.25)


def test_cma_restarts_with_a_growing_population():
    toolbox = FunctionProblem(rastrigin, [(-5, 5)] * 3, vectorized=True).toolbox("cma")
    result = evolve(toolbox, max_evaluations=6000, seed=0)
    assert list(dict.fromkeys(result.logbook.select("nevals")))[:3] == [7, 14, 28]


def test_cma_finds_optima_on_the_bounds_and_among_integers():
    wanted, whole = np.array([9, -9, 0.5, 3, -2, 7]), [False] * 3 + [True] * 3
    result = minimize(
        lambda x: np.square(x - wanted).sum(axis=1),
        [(-5, 5)] * 6,
        integrality=whole,
        strategy="cma",
        vectorized=True,
        max_evaluations=3000,
        seed=0,
    )
    assert result.x == pytest.approx(wanted.clip(-5, 5), abs=1e-5)


def test_cma_learns_only_the_diagonal_in_many_dimensions():
    scales = np.logspace(0, 2, 120)
    problem = FunctionProblem(lambda x: (x - 1) ** 2 @ scales, [(-5, 5)] * 120, vectorized=True)
    result = evolve(problem.toolbox("cma"), target=1e-4, max_evaluations=30_000, seed=0)
    assert (result.stop_reason, result.memory["C"].shape) == ("target", (120,))


@pytest.mark.parametrize("f", [ellipsoid, rosenbrock, rastrigin])
def test_lshade_is_level_with_jso(f):
    minionpy = pytest.importorskip("minionpy")
    bounds, budget, seeds = [(-5.0, 5.0)] * N, 8000, range(1, 3)
    toolbox = FunctionProblem(f, bounds, vectorized=True).toolbox("lshade")
    runs = [evolve(toolbox, max_evaluations=budget, seed=seed) for seed in seeds]
    theirs = [
        minionpy.Minimizer(
            lambda x: f(np.array(x)).tolist(), bounds, None, "jSO", budget, seed=seed
        )
        .optimize()
        .fun
        for seed in seeds
    ]
    ours = [run.best.fitness.values[0] for run in runs]
    assert np.log10(np.add(ours, 1e-8)).mean() < np.log10(np.add(theirs, 1e-8)).mean() + 1.5
    sizes = runs[0].logbook.select("nevals")
    assert sizes[0] > 100 and len(runs[0].population) == 4


@pytest.mark.parametrize("seed", range(10))
def test_quadratic_programmes_are_solved_as_slsqp_solves_them(seed):
    rng = np.random.default_rng(seed)
    root, gradient, jacobian = (
        rng.normal(size=(4, 4)),
        3 * rng.normal(size=4),
        rng.normal(size=(3, 4)),
    )
    hessian, limit = root @ root.T + np.eye(4) / 10, np.ones(4)
    values = -jacobian @ rng.uniform(-1, 1, 4) - rng.random(3)
    step, multipliers = solve_qp(hessian, gradient, jacobian, values, -limit, limit)
    expected = scipy_minimize(
        lambda d: d @ hessian @ d / 2 + gradient @ d,
        np.zeros(4),
        bounds=[(-1, 1)] * 4,
        constraints={"type": "ineq", "fun": lambda d: -values - jacobian @ d},
        tol=1e-13,
    )
    assert step == pytest.approx(expected.x, abs=1e-4)
    inside = np.abs(step) < 1 - 1e-9
    assert (hessian @ step + gradient + multipliers @ jacobian)[inside] == pytest.approx(
        0, abs=1e-8
    )
    assert solve_qp(hessian, gradient, jacobian, values + 99, -limit, limit) is None
