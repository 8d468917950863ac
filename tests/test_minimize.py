import io
from contextlib import redirect_stderr

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, OptimizeResult, rosen

from evoframe import Evolution, minimize
from evoframe.problems import FunctionProblem
from evoframe.space import Choice, Integer, Permutation, Real

BOX = [(-5, 5)] * 3
NAMED = {
    "C": Real(1e-3, 1e3, log=True),
    "kernel": Choice(["rbf", None, 3]),
    "degree": Integer(2, 5),
}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:bounds")


class Counted:
    def __init__(self, f):
        self.f, self.seen = f, []

    def __call__(self, x):
        self.seen.append(x)
        return self.f(x)


def bowl(x):
    return np.square(x - 1).sum(axis=-1)


def tuning(x):
    return (np.log10(x["C"]) + 2) ** 2 + np.not_equal(x["kernel"], None) + abs(x["degree"] - 4)


def test_it_answers_as_scipy_does_and_stops_by_itself():
    result = minimize(f := Counted(rosen), [(-5, 5)] * 5, seed=0)
    assert isinstance(result, OptimizeResult)
    assert (result.success, result.maxcv, result.nfev) == (True, 0, len(f.seen))
    assert result.fun == rosen(result.x) == result.history[-1]["best"] < 1e-15
    assert result.nfev < 20_000


@pytest.mark.parametrize("bounds", [None, [(None, None)] * 3, [(0, None), (None, 99), (-1, 50)]])
@pytest.mark.parametrize("strategy", [None, "cma", "lshade"])
def test_a_starting_point_needs_no_bounds(bounds, strategy):
    f = Counted(lambda x: bowl(x / 4))
    result = minimize(f, bounds, x0=[1, 2, 3], strategy=strategy, target=1e-8, seed=0)
    assert f.seen[0].tolist() == [1, 2, 3]
    assert result.x == pytest.approx([4, 4, 4], abs=1e-3)


def test_args_integrality_and_bounds_are_scipys():
    result = minimize(
        lambda x, a, b: np.square(x - [a, b]).sum(),
        Bounds([-5, -5], [5, 5]),
        args=(1.3, 2.6),
        integrality=[False, True],
        max_evaluations=600,
        seed=0,
    )
    assert result.x == pytest.approx([1.3, 3])


@pytest.mark.parametrize(
    "bounds",
    [
        (np.array([0, 1]), np.array([5, 6])),
        [np.array([0, 1]), np.array([5, 6])],
        ([0, 1], [5, 6]),
        [[-5, -5], [5, 5]],
        ([0, 0, 0], [1, 1, 1]),
    ],
)
def test_lows_and_highs_are_never_taken_for_pairs(bounds):
    for call in (minimize, FunctionProblem):
        with pytest.raises(ValueError, match=r"\(lows, highs\)"):
            call(bowl, bounds)


def test_two_pairs_that_could_be_lows_and_highs_are_read_aloud():
    with pytest.warns(UserWarning, match="two .low, high. pairs"):
        assert FunctionProblem(bowl, np.array([[0, 1], [5, 6]])).genome.low.tolist() == [0, 5]
    for plain in ([(0, 1), (5, 6)], [[-5, 5], [-5, 5]], np.array([[0, 9], [1, 2]])):
        assert FunctionProblem(bowl, plain).genome.high[0] == plain[0][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": None}, "Give bounds"),
        ({"x0": [9, 0, 0]}, r"x0\[0\] = 9 lies outside"),
        ({"x0": [0, 0]}, "2 values for 3"),
        ({"bounds": [(0, None)]}, "x0"),
        ({"bounds": {"a": (0, 1)}}, "Real, Integer"),
        ({"bounds": NAMED, "x0": {"C": 1}}, "a value for each"),
        ({"constraints": "x > 0"}, "A constraint is"),
        ({"on_error": "skip"}, "'raise' or 'worst'"),
        ({"strategy": "cmaes"}, "Did you mean 'cma'"),
        ({"max_evaluations": 0}, "max_evaluations must"),
        ({"bounds": {"a": Permutation(4)}, "strategy": "de"}, "permutation"),
    ],
)
def test_bad_input_is_refused_before_the_first_call(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        minimize(f := Counted(bowl), **{"bounds": BOX} | options)
    assert not f.seen


@pytest.mark.parametrize(
    "make",
    [
        lambda: Real(2, 1),
        lambda: Real(0, 1, log=True),
        lambda: Integer(0.5, 2),
        lambda: Choice("ab"),
    ],
)
def test_bad_variables_are_refused(make):
    with pytest.raises(ValueError):
        make()


VARIABLES = st.sampled_from(
    [
        Real(-1, 2),
        Real(1, 1),
        Real(1e-3, 10, log=True),
        Integer(-2, 30),
        Integer(1, 999, log=True),
        Choice([5]),
        Choice([1, 3, 9]),
        Permutation(1),
        Permutation(5),
    ]
)


@pytest.mark.slow
@settings(max_examples=15, phases=[Phase.generate])
@given(
    st.lists(VARIABLES, min_size=1, max_size=4),
    st.integers(1, 20) | st.integers(250, 400),
    st.booleans(),
    st.booleans(),
)
def test_any_space_is_kept_to_and_any_budget_is_used_exactly(variables, budget, noisy, constrained):
    space = {f"v{i}": variable for i, variable in enumerate(variables)}
    f = Counted(lambda x: float(np.sin(np.hstack(list(x.values())).cumsum()).sum()))
    g = (lambda x: np.sum(x["v0"]) - 4) if constrained else None
    result = minimize(f, space, max_evaluations=budget, noisy=noisy, constraints=g, seed=0)
    assert result.nfev == len(f.seen) <= budget
    assert result.nfev == budget or "Every point" in result.message
    for x in f.seen:
        FunctionProblem(None, space, x0=x)  # which refuses a point outside the space
        for name, variable in space.items():
            assert isinstance(x[name], int) or not isinstance(variable, Integer)
    if not noisy and not any(isinstance(one, Real) and one.low < one.high for one in variables):
        assert len(set(map(repr, f.seen))) == len(f.seen)


@pytest.mark.parametrize("strategy", ["de", "ga", "cma", "lshade"])
def test_no_discrete_point_is_paid_for_twice_also_after_a_checkpoint(strategy, tmp_path):
    options = {"integrality": True, "strategy": strategy, "max_evaluations": 150, "seed": 0}
    whole = minimize(f := Counted(bowl), BOX, **options)
    assert len(set(map(tuple, f.seen))) == len(f.seen) == whole.nfev
    options["checkpoint"] = tmp_path / "run.npz"
    minimize(bowl, BOX, callbacks=lambda run: run.generation == 3, **options)
    assert minimize(bowl, BOX, **options).history == whole.history


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_named_space_gives_and_takes_dicts(vectorized):
    result = minimize(tuning, NAMED, vectorized=vectorized, max_evaluations=250, seed=0)
    assert result.x == {"C": pytest.approx(0.01, rel=0.05), "kernel": None, "degree": 4}


def test_ask_and_tell_need_no_function():
    problem = FunctionProblem(None, NAMED, constraints=lambda x: x["degree"] - 3)
    run = Evolution(problem.toolbox("auto"), max_evaluations=250, seed=0)
    while not run.stop_reason:
        run.tell(tuning(problem.decode(one)) for one in run.ask())
    assert problem.decode(run.best) == {
        "C": pytest.approx(0.01, rel=0.1),
        "kernel": None,
        "degree": 3,
    }


def test_a_tour_of_points_on_a_circle_goes_round():
    places = np.exp(2j * np.pi * np.random.default_rng(0).permutation(20) / 20)

    def length(x):
        return np.abs(places[x["tour"]] - np.roll(places[x["tour"]], 1)).sum()

    result = minimize(length, {"tour": Permutation(20)}, max_evaluations=4000, seed=0)
    assert result.fun == pytest.approx(40 * np.sin(np.pi / 20))


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: x.sum(axis=-1),
        LinearConstraint([1, 1, 1], -np.inf, 0),
        LinearConstraint([[1, 1, 1], [1, -1, 0]], [0, -9], [0, 9]),
        NonlinearConstraint(lambda x: np.exp(x.sum(axis=-1)), 1, 1),
        {"type": "ineq", "fun": lambda x: -x.sum(axis=-1)},
        [
            lambda x: (x[..., 0] - 4, x[..., 1] - 4),
            NonlinearConstraint(lambda x: x.sum(axis=-1), -7, 0),
        ],
    ],
    ids=["function", "linear", "linear equality", "equality", "dict", "list"],
)
def test_constraints_of_every_form_hold(constraints, vectorized):
    options = {"vectorized": vectorized, "max_evaluations": 400, "seed": 0}
    result = minimize(bowl, BOX, constraints=constraints, **options)
    assert result.success and result.maxcv <= 1e-7
    assert result.x.sum() <= 1e-6
    assert result.fun == pytest.approx(3, abs=1e-5)


def test_a_stepped_constraint_needs_no_gradient():
    options = {"vectorized": True, "max_evaluations": 6000, "seed": 0}
    result = minimize(bowl, BOX, constraints=lambda x: np.ceil(x.sum(axis=1)), **options)
    assert result.success and result.fun == pytest.approx(3, abs=1e-3)


def test_with_no_feasible_point_it_says_so():
    result = minimize(bowl, BOX, constraints=lambda x: 7 - x[0], max_evaluations=300, seed=0)
    assert not result.success and "No feasible point" in result.message
    assert result.maxcv == pytest.approx(2, abs=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("failing", ["f", "constraints"])
def test_nan_and_on_request_an_exception_count_as_worst(failing):
    def fragile(value):
        return lambda x: value(x) if x[0] > 3 else 1 // 0

    options = {"f": bowl, "constraints": lambda x: x[1:] - 9, "max_evaluations": 1500, "seed": 0}
    options[failing] = fragile(options[failing])
    with pytest.raises(ZeroDivisionError):
        minimize(bounds=BOX, **options)
    assert minimize(bounds=BOX, on_error="worst", **options).fun == pytest.approx(4, abs=0.05)
    result = minimize(lambda x: np.nan, BOX, max_evaluations=300, seed=0)
    assert not result.success and "finite" in result.message


def test_an_interrupt_carries_the_answer_so_far():
    def interrupt(run):
        if run.generation == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        minimize(bowl, BOX, callbacks=[interrupt], seed=0)
    assert raised.value.result.fun == bowl(raised.value.result.x)


@pytest.mark.parametrize("strategy", [None, "de"])
@pytest.mark.parametrize("seed", range(3))
def test_under_noise_the_value_reported_is_no_lucky_one(strategy, seed):
    options = {"strategy": strategy, "vectorized": True, "max_evaluations": 5000, "seed": seed}
    result = minimize(lambda x: np.random.normal(bowl(x)), BOX, noisy=True, target=-1.5, **options)
    assert result.nfev == 5000
    assert result.fun == pytest.approx(bowl(result.x), abs=0.2)
    assert bowl(result.x) < 0.3


@pytest.mark.parametrize("noisy", [False, True])
def test_one_seed_gives_one_answer_by_any_road(noisy, tmp_path):
    def f(x):
        return (x**2 - 3 * np.cos(5 * x)).sum() + noisy * np.random.random()

    options = {"max_evaluations": 1200, "seed": 1, "noisy": noisy}
    with redirect_stderr(io.StringIO()) as shown:
        whole = minimize(f, BOX, progress=True, **options)
    assert "1,200 evaluations" in shown.getvalue()
    options["checkpoint"] = tmp_path / "run.npz"
    for share in np.arange(0, 1, 0.15):
        minimize(f, BOX, callbacks=lambda run, share=share: run.progress > share, **options)
    assert minimize(f, BOX, **options).history == whole.history


def test_groups_of_variables_that_do_not_interact_are_searched_apart():
    def f(x):
        return (np.square(x - 1) + 10 - 10 * np.cos(2 * np.pi * (x - 1))).sum(axis=1)

    result = minimize(
        f, [(-5, 5)] * 15, vectorized=True, max_evaluations=30_000, target=1e-8, seed=0
    )
    assert result.success and result.nfev < 12_000


@pytest.mark.parametrize("k", [2, 4])
def test_several_objectives_give_their_front(k):
    corners = np.eye(4)[:k]

    def f(x):
        return np.square(x[:, None] - corners).sum(axis=2)

    result = minimize(
        f, [(-2, 2)] * 4, n_objectives=k, vectorized=True, max_evaluations=6000, seed=0
    )
    assert result.success and len(result.x) > 30
    assert (result.fun == f(result.x)).all()
    assert np.median(np.abs(result.x[:, :k].sum(axis=1) - 1)) < 0.25  # 2 for random points


def test_without_a_budget_it_stops_sooner_where_the_searches_agree():
    def ripples(x):
        return bowl(x) + 20 * np.square(np.sin(3 * (x - 1))).sum(axis=1)

    easy, rugged = (minimize(f, [(-5, 5)] * 6, vectorized=True, seed=0) for f in (bowl, ripples))
    assert easy.nfev < 3000 < rugged.nfev
    assert max(easy.fun, rugged.fun) < 1e-10


def test_bounds_do_not_hide_a_narrow_valley_from_cma():
    """Along the flat directions the samples spread into the function's mirror images."""
    normal = np.random.default_rng(0).normal(size=12)

    def discus(x):
        return 1e6 * ((x - 1) @ normal) ** 2 + ((x - 1) ** 2).sum(axis=1)

    run = {"strategy": "cma", "population_size": 40, "vectorized": True, "target": 1e-8}
    counts = [minimize(discus, [(-5, 5)] * 12, seed=seed, **run).nfev for seed in range(3)]
    assert max(counts) < 8500


@pytest.mark.parametrize("strategy", ["auto", "cma", "lshade", "de", "ga"])
@pytest.mark.parametrize("budget", [1, 3])
def test_the_smallest_budgets_are_used_and_begin_with_x0(strategy, budget):
    f = Counted(rosen)
    result = minimize(f, BOX, x0=[1, 1, 1], strategy=strategy, max_evaluations=budget, seed=0)
    assert (result.fun, result.nfev, len(f.seen)) == (0, budget, budget)


@pytest.mark.parametrize("strategy", ["auto", "lshade", "de", "ga"])
def test_a_search_that_repeats_itself_still_reaches_the_end_of_a_small_space(strategy):
    f, space = (
        Counted(lambda x: x["n"] + x["m"]),
        {"n": Integer(1, 40, log=True), "m": Integer(0, 3)},
    )
    result = minimize(f, space, strategy=strategy, max_evaluations=250, seed=0)
    assert len({tuple(x.values()) for x in f.seen}) == len(f.seen) == 160
    assert "Every point" in result.message


def test_a_printed_result_leaves_its_history_out():
    result = minimize(rosen, BOX, max_evaluations=300, seed=0)
    assert len(str(result).splitlines()) == len(result)
    assert len(str(result.history).splitlines()) == result.nit + 2


def test_choices_of_numbers_are_numbers_in_a_batch_and_themselves_alone():
    space = {"c": Choice([0.5, 1, 10])}
    result = minimize(lambda x: np.log(x["c"]) ** 2, space, vectorized=True, seed=0)
    assert repr(result.x) == "{'c': 1}"


def test_bounds_may_be_zipped_and_may_be_a_constraint():
    inner = Bounds([1, 1], [2, 2])
    result = minimize(sum, zip([0, 0], [5, 5], strict=True), constraints=inner, seed=0)
    assert result.x == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("bounds", "message"),
    [((np.array([0, 1]), np.array([0, 5])), "lows, highs"), ([(-1e300, 1e300)], "overflow")],
)
def test_bounds_that_would_be_misread_or_overflow_are_refused(bounds, message):
    with pytest.raises(ValueError, match=message):
        minimize(sum, bounds)


@pytest.mark.parametrize("buffer", [[0.0], np.zeros(1)])
def test_a_function_may_return_the_same_buffer_each_time(buffer):
    def f(x):
        buffer[0] = rosen(x)
        return buffer

    options = {"strategy": "de", "max_evaluations": 100, "seed": 0}
    assert minimize(f, BOX, **options).history == minimize(rosen, BOX, **options).history


@pytest.mark.filterwarnings("ignore:The fitness")
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_masked_value_counts_as_nan(vectorized):
    options = {"vectorized": vectorized, "strategy": "de", "max_evaluations": 100, "seed": 0}
    result = minimize(lambda x: np.ma.sqrt(x[..., 0]) + 1, BOX, **options)
    assert result.fun == np.sqrt(result.x[0]) + 1


@pytest.mark.filterwarnings("ignore:The fitness")
def test_a_lone_nan_stands_for_all_objectives_or_all_of_a_constraints_values():
    def pair(x):
        return np.nan if x[0] > -4.5 else [x[1], -x[1] - 1]

    options = {"max_evaluations": 300, "seed": 0}
    assert (minimize(pair, BOX, n_objectives=2, **options).x[:, 0] <= -4.5).all()
    for constraints in ([pair, lambda x: x[2]], NonlinearConstraint(pair, [-9, -9], [0, 0])):
        result = minimize(sum, BOX, constraints=constraints, **options)
        assert result.success
        assert max(pair(result.x)) <= 0


@pytest.mark.parametrize("seed", range(3))
def test_noise_alone_does_not_reach_a_target(seed):
    options = {"noisy": True, "max_evaluations": 1500, "seed": seed}
    assert not minimize(lambda x: x @ x + np.random.normal(), BOX, target=-0.6, **options).success
    result = minimize(lambda x: x @ x + np.random.normal(), BOX, target=0.6, **options)
    assert result.success
    assert result.x @ result.x < 1


@pytest.mark.filterwarnings("ignore:The fitness")
def test_a_noisy_function_may_fail_now_and_then():
    def flaky(x):
        return np.nan if np.random.random() < 0.05 else x @ x + np.random.normal()

    result = minimize(flaky, BOX, noisy=True, max_evaluations=2000, seed=0)
    assert result.fun == pytest.approx(result.x @ result.x, abs=0.3)
    assert result.fun < 1


def test_a_noisy_run_without_a_budget_reports_no_lucky_value():
    def error(seed):
        options = {"time_limit": 1e6, "callbacks": lambda run: run.generation == 8, "seed": seed}
        result = minimize(noisy, BOX, noisy=True, vectorized=True, **options)
        return result.fun - result.x @ result.x

    def noisy(x):
        return (x**2).sum(axis=1) + np.random.normal(size=len(x))

    assert abs(np.mean([error(seed) for seed in range(12)])) < 0.2
