"""The table of evaluations, warm starts, failures, and what a checkpoint keeps of single calls."""

import inspect
import io
import pickle
import random
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint

from evoframe import evolve, minimize
from evoframe.problems import FunctionProblem, sphere
from evoframe.space import Choice, Integer, Real

BOX = [(-2, 2)] * 3
DE = {"strategy": "de", "population_size": 10, "seed": 0}


def bowl(x):
    return float(np.square(x - 0.3).sum())


class Counted:
    def __init__(self, f, fails_at=None, error=KeyboardInterrupt):
        self.f, self.seen, self.fails_at, self.error = f, [], fails_at, error

    def __call__(self, x):
        self.seen.append(x)
        if len(self.seen) == self.fails_at:
            raise self.error
        return self.f(x)


def from_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


def test_the_table_has_every_call_in_order():
    f = Counted(lambda x: ((bowl(x), x[0]), [x[1] - 1]))
    options = {"n_objectives": 2, "n_constraints": 1, "constraints": lambda x: x[2] - 9}
    result = minimize(f, BOX, max_evaluations=30, strategy="nsga2", seed=0, **options)
    table, x = pickle.loads(pickle.dumps(result)).evaluations.to_frame(), np.array(f.seen)
    assert table.columns.tolist() == [
        *["id", "x0", "x1", "x2", "value0", "value1", "constraint0", "constraint1"],
        *["state", "error", "seconds"],
    ]
    expected = np.column_stack([range(30), x, [*map(bowl, x)], x[:, 0], x[:, 1] - 1, x[:, 2] - 9])
    np.testing.assert_array_equal(table.iloc[:, :8], expected)
    assert (table["seconds"] > 0).all()
    assert (np.diff(result.evaluations.times) > 0).all()


def test_a_variable_keeps_a_name_that_is_also_ours():
    space = {"value": Real(0, 1), "id": Integer(1, 9), "state": Choice(["wet", "failed"])}
    first = minimize(lambda x: x["value"] + x["id"], space, max_evaluations=20, **DE)
    table = from_csv(first.evaluations.to_frame())
    assert table.columns.tolist()[:6] == ["id_", "value", "id", "state", "value_", "state_"]
    again = minimize(lambda x: 99, space, initial=table, max_evaluations=1, **DE)
    assert again.fun == pytest.approx(first.fun)


def test_genes_of_a_vectorised_run_or_of_objects_are_kept_on_request(onemax):
    for toolbox, column in ((sphere(2).toolbox(), "x1"), (onemax(), "individual")):
        for keep in (False, True):
            result = evolve(toolbox, population_size=8, generations=2, keep_genes=keep, seed=0)
            table = result.evaluations.to_frame()
            assert (len(table), column in table) == (result.n_evaluations, keep)
    assert table["individual"].map(sum).tolist() == table["value"].tolist()


def test_a_result_keeps_the_rows_that_it_had():
    early = []
    evolve(sphere(2).toolbox(), generations=3, callbacks=lambda run: early.append(run.result()))
    assert [len(one.evaluations.to_frame()) for one in early] == [60, 120, 180, 240]


@pytest.mark.filterwarnings("ignore:Points that fail")
@pytest.mark.parametrize("strategy", [None, "de", "cma", "lshade"])
def test_a_warm_start_tries_open_rows_first_and_pays_for_no_other(strategy):
    f = Counted(bowl, fails_at=3, error=ZeroDivisionError("no mesh"))
    options = {"strategy": strategy, "seed": 0, "on_error": "worst"}
    first = minimize(f, BOX, max_evaluations=40, **options)
    table = from_csv(first.evaluations.to_frame())
    assert table.loc[2, ["state", "error"]].tolist() == ["failed", "ZeroDivisionError: no mesh"]
    planned = pd.DataFrame({"x0": [1, 2], "x1": [0, 0], "x2": [-1, -1]})
    g, initial = Counted(bowl), pd.concat([table, planned])
    second = minimize(g, BOX, initial=initial, max_evaluations=12, **options)
    np.testing.assert_allclose(g.seen[:2], planned)
    assert len(g.seen) == second.nfev == 12
    assert np.abs(np.array(g.seen)[:, None] - f.seen).max(axis=2).min() > 0
    assert second.fun <= table["value"].min()
    both = second.evaluations.to_frame()
    assert (both["id"].tolist(), both["state"].eq("failed").sum()) == ([*range(52)], 1)


def test_a_warm_start_is_judged_by_the_constraints_of_today():
    first = minimize(bowl, BOX, constraints=lambda x: x[0] - 1, max_evaluations=100, **DE)
    options = {"initial": first.evaluations, "max_evaluations": 10, **DE}
    assert minimize(bowl, BOX, constraints=lambda x: x[0] + 1, **options).x[0] <= -1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x0": [0], "x1": [0], "x2": [0], "cost": [1]}, "column.s. value"),
        ({"x0": [0], "x1": [0], "x2": [0], "value": ["high"]}, "numbers or empty"),
        ({"x0": [0], "x1": [0], "value": [1]}, "x2"),
        ({"x0": [0, 7], "x1": [0, 0], "x2": [0, 0], "value": [1, None]}, "x0"),
        ("runs.csv", "not its path"),
    ],
)
def test_a_warm_start_that_would_be_misread_is_refused(table, message):
    with pytest.raises((ValueError, TypeError), match=message):
        minimize(f := Counted(bowl), BOX, initial=table)
    assert not f.seen


@pytest.mark.parametrize("strategy", ["de", "cma", "classic"])
def test_evolve_takes_a_valid_fitness_as_it_is(strategy, onemax):
    toolbox = onemax() if strategy == "classic" else sphere(3).toolbox(strategy)
    first = evolve(toolbox, population_size=10, generations=30, seed=0)
    initial = [first.best, *first.population[1:]]
    second = evolve(toolbox, initial=initial, population_size=10, generations=0, seed=1)
    assert second.best.fitness >= first.best.fitness
    assert second.n_evaluations == 0 or strategy == "cma"


def test_an_error_names_its_point_and_keeps_what_was_finished():
    f = Counted(bowl, fails_at=7, error=ZeroDivisionError)
    with pytest.raises(ZeroDivisionError) as raised:
        minimize(f, BOX, **DE)
    assert str(f.seen[-1].tolist()) in raised.value.__notes__[-1]
    partial = raised.value.result
    assert partial.fun == min(map(bowl, f.seen[:6]))
    assert partial.evaluations.to_frame()["state"].tolist() == ["done"] * 6 + ["failed"]


def test_values_of_the_wrong_form_are_no_failed_points():
    with pytest.raises(ValueError, match="shape"):
        minimize(lambda x: x.sum(axis=0), BOX, vectorized=True, on_error="worst", **DE)


@pytest.mark.parametrize("fails_at", [4, 27])
@pytest.mark.parametrize("killed", [False, True])
def test_only_the_call_under_way_is_repeated(fails_at, killed, tmp_path):
    def f(x):
        if killed and len(first.seen) == fails_at - 1:  # all that a kill in the next call leaves
            first.f, first.fails_at = copy_and_fail, None
        return bowl(x) + np.random.random()

    def copy_and_fail(x):
        shutil.copytree(tmp_path / "run", tmp_path / "killed")
        raise KeyboardInterrupt

    (tmp_path / "run").mkdir()
    first, options = Counted(f, fails_at), {"max_evaluations": 40, **DE}
    with pytest.raises(KeyboardInterrupt):
        minimize(first, BOX, checkpoint=tmp_path / "run" / "run.npz", **options)
    path, killed = tmp_path / ("killed" if killed else "run") / "run.npz", False
    resumed = minimize(second := Counted(f), BOX, checkpoint=path, **options)
    assert len(second.seen) - (40 - (fails_at - 1)) in (3, 4)  # which recognise the function
    tables = [one.evaluations.to_frame() for one in (resumed, minimize(f, BOX, **options))]
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in tables))
    assert list(path.parent.iterdir()) == [path]


def test_a_checkpoint_leaves_another_log_of_its_name_alone(tmp_path):
    (tmp_path / "run.log").write_text("my notes")
    with pytest.raises(ValueError, match="another file"):
        minimize(bowl, BOX, checkpoint=tmp_path / "run")
    assert (tmp_path / "run.log").read_text() == "my notes"


@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_checkpoint_is_refused_for_other_arguments_or_constraints(offset, tmp_path):
    def valley(x, a):
        return offset + (a - x[:, 0]) ** 2 + 1e4 * (x[:, 1] - x[:, 0] ** 2) ** 2

    def pair(x):
        return x[0], 1 / x[0] + x[1]

    for name, run in {
        "args": lambda a, **o: minimize(valley, [(-99, 99)] * 2, args=a, vectorized=True, **o),
        "limit": lambda a, **o: minimize(
            pair, [(1, 5)] * 2, n_objectives=2, constraints=lambda x: x[0] - 9 + a, **o
        ),
    }.items():
        options = {"max_evaluations": 400, "seed": 0, "checkpoint": tmp_path / name}
        assert np.array_equal(run(1, **options).fun, run(1, **options).fun)
        with pytest.raises(ValueError, match="another problem"):
            run(1.01, **options)


def test_a_function_that_draws_only_late_gets_the_same_noise_as_through_a_map(trace):
    toolbox = FunctionProblem(lambda x: (v := bowl(x)) + (v < 0.01 and v * random.random()), BOX)
    toolbox, options = toolbox.toolbox(), {"population_size": 10, "generations": 40, "seed": 0}
    alone = evolve(toolbox, **options)
    assert min(alone.logbook.select("best")[:5]) > 0.01 > alone.best.fitness.values[0]
    toolbox.register("map", lambda f, tasks: [*map(f, tasks)])
    assert trace(evolve(toolbox, **options)) == trace(alone)


def test_the_way_to_the_function_is_short():
    def depth(x, start):
        return len(inspect.stack(0)) - start - 2  # without minimize and the function

    result = minimize(depth, BOX, args=len(inspect.stack(0)), max_evaluations=30, seed=0)
    assert result.evaluations.to_frame()["value"].max() <= 8


@pytest.mark.parametrize(
    ("args", "options", "spelling"),
    [
        ((BOX,), {"workers": 2}, "n_jobs"),
        ((BOX,), {"callback": print}, "callbacks="),
        ((BOX,), {"rng": 0}, "seed="),
        ((BOX,), {"max_evaluation": 9}, "'max_evaluations'"),
        (([1.0, 2.0],), {}, "x0="),
        ((BOX, [0, 0, 0]), {}, "x0="),
        (([0, 0, 0],), {"bounds": BOX}, "x0="),
    ],
)
def test_scipys_spellings_are_answered_with_ours(args, options, spelling):
    with pytest.raises(TypeError, match=spelling):
        minimize(bowl, *args, **options)


def test_a_budget_may_be_written_as_a_float():
    assert minimize(bowl, BOX, max_evaluations=2e1, **DE).nfev == 20


def test_a_run_ends_when_kept_constraints_allow_no_new_point():
    at_most_one = LinearConstraint(np.ones(5), -np.inf, 1, keep_feasible=True)
    options = {"integrality": True, "constraints": at_most_one, "max_evaluations": 30, "seed": 0}
    result = minimize(lambda x: -x @ np.arange(5), [(0, 1)] * 5, **options)
    assert (result.fun, result.nfev) == (-4, 6)
    assert result.nit < 100


def test_a_warm_start_takes_returned_constraints_from_beside_those_of_functions():
    def f(x):
        return bowl(x), [x[1]]

    options = {"n_constraints": 1, "constraints": lambda x: x[0], "max_evaluations": 10, **DE}
    table = from_csv(minimize(f, BOX, **options).evaluations.to_frame())
    both = minimize(f, BOX, initial=table, **options).evaluations.to_frame()
    np.testing.assert_allclose(both[["constraint0", "constraint1"]], both[["x1", "x0"]])


def test_a_front_with_rounded_values_from_a_warm_start_resumes(tmp_path):
    def f(x):
        return x[0] / 3, x[1] ** 2 - x[0] / 3

    ends = {"x0": [-2, 2], "x1": [0, 0], "value0": [-0.667, 0.667], "value1": [0.667, -0.667]}
    options = {"n_objectives": 2, "strategy": "nsga2", "initial": ends, "max_evaluations": 20}
    first, again = (minimize(f, BOX[:2], checkpoint=tmp_path / "run", **options) for _ in range(2))
    np.testing.assert_array_equal(first.fun, again.fun)


def test_a_refusal_does_not_carry_the_other_problems_answer(tmp_path):
    options = {"checkpoint": tmp_path / "run", "max_evaluations": 10, **DE}
    minimize(bowl, BOX, **options)
    with pytest.raises(ValueError, match="another problem") as raised:
        minimize(sum, BOX, **options)
    assert raised.value.result is None


@pytest.mark.filterwarnings("ignore:Resuming")
def test_a_front_keeps_its_default_strategy_when_the_budget_is_raised(tmp_path):
    options = {"n_objectives": 2, "checkpoint": tmp_path / "run", "seed": 0}
    minimize(tuple, BOX[:2], max_evaluations=4, **options)
    assert minimize(tuple, BOX[:2], max_evaluations=5000, callbacks=bool, **options).nfev > 4


def test_the_open_generation_is_saved_so_that_other_limits_cannot_change_it(tmp_path):
    def f(x):
        if len(first.seen) == 19:  # all that a kill leaves
            shutil.copytree(tmp_path / "run", tmp_path / "killed")
        return bowl(x)

    (tmp_path / "run").mkdir()
    options = {"strategy": "mu_plus_lambda", "population_size": 10, "checkpoint_interval": 0}
    options |= {"seed": 0, "parts": {"mutate": "non_uniform"}}  # which follows progress
    first = Counted(f)
    minimize(first, BOX, max_evaluations=20, checkpoint=tmp_path / "run" / "a", **options)
    with pytest.warns(UserWarning, match="Resuming"):
        resumed = minimize(
            bowl, BOX, max_evaluations=30, checkpoint=tmp_path / "killed" / "a", **options
        )
    np.testing.assert_array_equal(resumed.evaluations.finished().genes[:18], first.seen[:18])


def test_known_rows_outside_the_space_are_left_out():
    table = pd.DataFrame({"x0": [9, 1], "x1": 0, "x2": 0, "value": [-2, -1]})
    with pytest.warns(UserWarning, match="1 row.* outside the space"):
        result = minimize(bowl, BOX, initial=table, max_evaluations=10, **DE)
    assert (result.fun, result.x.tolist(), len(result.evaluations)) == (-1, [1, 0, 0], 11)
