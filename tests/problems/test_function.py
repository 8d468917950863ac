import numpy as np
import pytest
from deap import benchmarks
from sklearn.datasets import load_wine
from sklearn.preprocessing import minmax_scale

from evoframe import evolve, problems
from evoframe.problems import ELMProblem, FunctionProblem, ResponseSurfaceProblem

RUN = {"population_size": 30, "generations": 25, "seed": 0}
STRATEGIES = ["ga", "de", "nsga2", "shade", "mu_plus_lambda"]


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("sphere", [0, 0, 0], [0]),
        ("sphere", [1, -2, 3], [14]),
        ("rosenbrock", [1, 1, 1], [0]),
        ("rosenbrock", [-1.2, 1], [24.2]),
        ("rastrigin", [0, 0], [0]),
        ("rastrigin", [1, 0.5], [21.25]),
        ("ackley", [0, 0], [0]),
        ("ackley", [1, 1], [3.6253849384]),
        ("zdt1", [0.25, 0, 0], [0.25, 0.5]),
        ("zdt2", [0.5, 0, 0], [0.5, 0.75]),
        ("zdt3", [0.25, 0, 0], [0.25, 0.25]),
    ],
)
def test_known_values_and_deaps_own_benchmarks(name, x, expected):
    toolbox = getattr(problems, name)(len(x)).toolbox()
    assert toolbox.evaluate(x) == pytest.approx(expected, abs=1e-9)
    for individual in toolbox.population(n=5):
        assert toolbox.evaluate(individual) == pytest.approx(getattr(benchmarks, name)(individual))


def test_a_vectorised_function_gives_the_same_run():
    one, many = (
        evolve(
            FunctionProblem(lambda x: x.max(axis=-1), [(0, 1)] * 3, vectorized=v).toolbox(), **RUN
        )
        for v in (False, True)
    )
    assert one.population == many.population


@pytest.mark.parametrize("vectorized", [False, True])
def test_several_objectives_give_a_front(vectorized):
    def f(x):
        return x[..., 0] ** 2, (x[..., 0] - 2) ** 2

    problem = FunctionProblem(f, [(-9, 9)], vectorized=vectorized, n_objectives=2)
    result = evolve(problem.toolbox(), **RUN)
    points = np.ravel(result.front)
    assert result.best is None
    assert [points.min(), points.max()] == pytest.approx([0, 2], abs=0.1)


def test_integer_variables_are_whole():
    def f(x):
        assert x[0] == round(x[0])
        return abs(x - 2.3).sum()

    best = evolve(FunctionProblem(f, [(-0.5, 9)] * 2, integer=[True, False]).toolbox(), **RUN).best
    assert best == [2, pytest.approx(2.3, abs=0.05)]
    assert type(best[0]) is int


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_bits_can_be_used_as_indices_and_are_all_found(strategy):
    costs = np.array([1, 0])
    problem = FunctionProblem(lambda x: costs[x].sum(), [(0, 1)] * 30, integer=True)
    result = evolve(problem.toolbox(strategy), **RUN | {"generations": 80})
    assert costs[problem.decode(result.best)].sum() == 0


def test_a_function_may_change_its_argument():
    def f(x):
        x -= 1
        return x @ x

    best = evolve(FunctionProblem(f, [(-5, 5)] * 2).toolbox(), **RUN).best
    assert best == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize(
    ("bounds", "options", "message"),
    [
        ([(0, 1), (5, -5)], {}, r"gene 1, \(5, -5\), are reversed"),
        ([(0.2, 0.8)], {"integer": True}, "hold no value"),
        ([(0, 2**60)], {"integer": True}, "lose digits"),
        ((0, 1), {}, "one .low, high. pair"),
        ([], {}, "one .low, high. pair"),
        ([(0, np.inf)], {}, "finite bounds"),
        ([(-1e308, 1e308)], {}, "finite bounds"),
        ([(0, 1)] * 3, {"integer": [True, False]}, "each of its 3 genes"),
        ([(0, 1)], {"n_objectives": 0}, "n_objectives"),
    ],
)
def test_bad_arguments_are_refused(bounds, options, message):
    with pytest.raises(ValueError, match=message):
        evolve(FunctionProblem(pytest.fail, bounds, **options).toolbox(), **RUN)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("name", ["function", "surface", "elm"])
def test_every_problem_improves_under_every_strategy(name, strategy):
    X, y = load_wine(return_X_y=True)
    X = minmax_scale(X[:, :6], (-1, 1))
    problem = {
        "function": problems.rastrigin(5),
        "surface": ResponseSurfaceProblem(X, y == 0),
        "elm": ELMProblem(X, y, n_hidden=3),
    }[name]
    first, last = (
        evolve(problem.toolbox(strategy), **RUN | {"generations": n})
        for n in (0, RUN["generations"])
    )
    assert last.best.fitness.score > first.best.fitness.score
    assert last.best.fitness.values == pytest.approx(problem.toolbox().evaluate(last.best))
