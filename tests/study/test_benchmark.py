import json
import shutil
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from evoframe import evolve, load_dataset, problems
from evoframe.operators import configure, islands, use_strategy
from evoframe.problems import FunctionProblem
from evoframe.space import Permutation
from evoframe.study import benchmark, load

SPHERE = "sphere:dimensions=3"
TIMES = ["seconds", "overhead"]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "runs-v1"


def guess(f, bounds, budget, seed):
    low, high = np.transpose(bounds)
    f(np.random.default_rng(seed).uniform(low, high, (budget, len(low))))


def visiting(*points):
    return lambda f, bounds, budget, seed, constraints=None: [f(point) for point in points]


def line(**options):
    return FunctionProblem(lambda x: x[0], [(0, 10)], **options)


def one_run(contestant, problem, budget=100, **options):
    return benchmark({"c": contestant}, {"p": problem}, max_evaluations=budget, seeds=1, **options)


def test_a_spec_a_factory_and_a_strategy_give_the_run_that_evolve_gives():
    parts = {"mate": "sbx", "mate.eta": 5}

    def factory(problem):
        configure(toolbox := problem.toolbox("ga"), parts)
        return toolbox

    def strategy(toolbox):
        use_strategy(toolbox, "ga")
        configure(toolbox, parts)

    contestants = ["ga:mate=sbx:mate.eta=5", factory, strategy, "ga:population_size=10"]
    result = benchmark(contestants, SPHERE, max_evaluations=333, seeds=[7], population_size=20)
    direct = evolve(factory(problems.sphere(3)), population_size=20, max_evaluations=333, seed=7)
    assert result.runs["evaluations"].tolist() == [333] * 4
    assert (result.runs["value"] == direct.best.fitness.values[0]).tolist() == [1, 1, 1, 0]
    assert result.best(SPHERE, "factory", 7).tolist() == list(direct.best)


def test_a_spec_can_ask_for_islands():
    same = ["shade:islands=3:islands.interval=2", islands("shade", number=3, interval=2)]
    values = benchmark([*same, "shade"], SPHERE, max_evaluations=400, seeds=1).runs["value"]
    assert values[0] == values[1] != values[2]


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("batch", [1, 7])
def test_a_contestant_cannot_overspend_or_lie(vectorized, batch):
    seen = []

    def greedy(f, bounds, budget, seed):
        for start in range(0, 1000, batch):
            try:
                f(10 - np.arange(start, start + batch)[:, None] / 100)
            except Exception:
                continue
        return -1e9

    problem = FunctionProblem(
        lambda x: seen.extend(x.ravel()) or x[..., 0], [(0, 10)], vectorized=vectorized
    )
    run = one_run(greedy, problem, 51).runs.iloc[0]
    assert (len(seen), run["evaluations"], run["value"]) == (51, 51, 9.5)


@settings(max_examples=10, deadline=None)
@given(st.lists(st.lists(st.integers(0, 10), min_size=1, max_size=4), min_size=1, max_size=4))
def test_the_curve_is_the_running_minimum_however_points_are_batched(batches):
    def batched(f, bounds, budget, seed):
        for batch in batches:
            f(np.c_[batch])

    problem = FunctionProblem(lambda x: x[:, 0], [(0, 10)], vectorized=True)
    expected = pd.Series(np.concatenate(batches)).cummin().drop_duplicates()
    curve = one_run(batched, problem).curves
    assert curve["evaluations"].tolist() == (expected.index + 1).tolist()
    assert curve["value"].tolist() == expected.tolist()


def test_points_outside_the_bounds_and_nan_cost_an_evaluation_and_never_win():
    problem = FunctionProblem(lambda x: np.nan if x[0] == 1 else x[0], [(0, 10)])
    run = one_run(visiting([-5], [1], [4]), problem).runs.iloc[0]
    assert (run["value"], run["evaluations"]) == (4, 3)
    assert "outside the bounds" in run["warning"]


def test_a_contestant_may_turn_the_end_of_its_budget_into_its_own_error():
    def compiled(f, bounds, budget, seed):
        try:
            guess(f, bounds, budget + 1, seed)
        except BaseException as error:
            raise RuntimeError("error in the callback") from error

    result = benchmark([compiled], [SPHERE], max_evaluations=50, seeds=1)
    assert result.runs[["failure", "evaluations"]].to_numpy().tolist() == [["", 50]]


def test_targets_and_stopping_at_the_optimum():
    problem = line()
    problem.optimum = 1.0
    result = one_run(visiting([10], [1.011], [1], [5]), problem, stop_at_optimum=True)
    assert result.runs[["error", "evaluations", "targets"]].iloc[0].tolist() == [0, 3, 1]
    assert (result.targets_reached()["c"][:3] * 51).round().tolist() == [6, 20, 51]


def test_a_toolbox_that_evaluates_something_else_fails(undrawn):
    with pytest.warns(UserWarning, match="never evaluated"):
        result = one_run(lambda problem: problems.sphere(3).toolbox(), SPHERE)
    assert len(result.failures) == 1 and "Failed cells" in result.to_html()


@pytest.mark.parametrize(
    ("name", "strategy"), [("ELMProblem", "de"), ("ResponseSurfaceProblem", "ga")]
)
def test_the_papers_problems_are_maximised(name, strategy):
    X, y = load_dataset("iris")
    problem = getattr(problems, name)(X.to_numpy() / 8, y.to_numpy())
    options = {"max_evaluations": 90, "population_size": 30}
    result = benchmark([strategy], problem, seeds=1, **options)
    direct = evolve(problem.toolbox(strategy), seed=0, **options)
    assert result.runs["value"][0] == pytest.approx(direct.logbook[-1]["best"])
    assert result.curves["value"].is_monotonic_increasing
    best = result.best(result.problems[0], strategy, 0)
    assert problem.toolbox().evaluate(best) == pytest.approx(direct.best.fitness.values)


def test_infeasible_runs_rank_last_by_their_violation():
    problem = line(constraints=lambda x: 5 - x[0])
    contestants = {"far": visiting([0]), "near": visiting([4]), "in": visiting([1], [9])}
    result = benchmark(contestants, {"a": problem, "b": problem}, seeds=2)
    assert result.table().loc["a"].tolist() == [np.inf, np.inf, 9]
    assert result.runs["violation"][:6:2].tolist() == [5, 1, 0]
    assert result.ranking().ranks.to_dict() == {"in": 1, "near": 2, "far": 3}
    assert "infeasible" in result.to_markdown()


def test_an_evaluation_buys_both_the_objective_and_the_constraints():
    def both(f, bounds, budget, seed, constraints):
        assert (constraints([6]), f([6]), f([7]), constraints([7])) == (-1, 6, 7, -2)
        assert constraints([[5], [6]]).tolist() == [[0], [-1]]
        assert f([[5], [8]]).tolist() == [5, 8]

    run = one_run(both, line(constraints=lambda x: 5 - x[0])).runs.iloc[0]
    assert (run["evaluations"], run["value"]) == (4, 5)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_toolbox_pays_once_for_a_constrained_point(vectorized):
    seen = []
    g = {"constraints": lambda x: seen.extend(x.ravel()) or 5 - x[..., 0]}
    problem = FunctionProblem(lambda x: x[..., 0], [(0, 10)], vectorized=vectorized, **g)
    run = one_run("de:population_size=10", problem).runs.iloc[0]
    assert (len(seen), run["value"]) == (100, min(x for x in seen if x >= 5))
    assert (
        run["value"]
        == evolve(problem.toolbox("de"), population_size=10, max_evaluations=100, seed=0).best[0]
    )


@pytest.mark.parametrize("vectorized", [False, True])
def test_constraints_that_the_function_returns_count(vectorized):
    def f(x):
        return x[..., 0], [5 - x[..., 0]]

    def asking(f, bounds, budget, seed, constraints):
        assert (constraints([1]), f([1]), f([6])) == (4, 1, 6)

    problem = FunctionProblem(f, [(0, 10)], n_constraints=1, vectorized=vectorized)
    runs = benchmark([asking, "de"], problem, max_evaluations=100, seeds=1).runs
    assert runs["value"][0] == 6 and 5 <= runs["value"][1] < 6


def test_a_plain_function_scores_only_with_true_permutations():
    tour = FunctionProblem(lambda x: x["tour"] @ [1, 2, 3], {"tour": Permutation(3)})
    assert one_run(visiting([0, 1, 2]), tour).runs["value"][0] == 8
    with pytest.warns(UserWarning, match="lost or repeated"):
        assert len(one_run(visiting([0, 0, 0]), tour).failures) == 1


def test_a_pymoo_problem_keeps_its_constraints_and_its_optimum():
    get_problem = pytest.importorskip("pymoo.problems").get_problem

    def slsqp(f, bounds, budget, seed, constraints):
        met = {"type": "ineq", "fun": lambda x: -constraints(x) - 1e-7}
        optimize.minimize(f, [0.5, 0.4], bounds=bounds, constraints=met, method="SLSQP")

    g11 = get_problem("g11")
    result = benchmark([slsqp, "de", guess], g11, max_evaluations=600, seeds=1)
    assert abs(result.runs["error"][0]) < 1e-3
    assert "without them" in result.runs["warning"][2]
    for name in result.runs.query("feasible")["contestant"]:
        values = g11.evaluate(result.best("G11", name, 0), return_as_dictionary=True)
        assert max(*values["G"], *np.abs(values.get("H", [])) - 1e-4, 0) == 0


def test_a_pymoo_equality_is_met_within_its_tolerance():
    class Fixed(pytest.importorskip("pymoo.core.problem").ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"], out["H"] = x[0], x[0] - 5

    problem = Fixed(n_var=1, n_eq_constr=1, xl=0, xu=10)
    assert one_run(visiting([4.999], [4.99995], [6]), problem).runs["value"][0] == 4.99995


def test_bbob_agrees_with_ioh():
    ioh = pytest.importorskip("ioh")
    suite = "bbob:function=[1,8]:instance=2:dimensions=3"
    runs = benchmark([visiting([1, 2, 3])], suite, seeds=1).runs
    f8 = ioh.get_problem(8, 2, 3)
    assert runs["problem"].tolist() == ["bbob f1 i2 3-D", "bbob f8 i2 3-D"]
    assert runs["error"][1] == f8([1.0, 2.0, 3.0]) - f8.optimum.y


@pytest.mark.parametrize("known", [True, False])
def test_a_front_is_made_of_all_evaluations(known):
    seen, zdt = [], problems.zdt1(4)
    problem = FunctionProblem(
        lambda x: seen.append(zdt.f(x)) or seen[-1], [(0, 1)] * 4, vectorized=True, n_objectives=2
    )
    problem.true_front = zdt.true_front if known else None
    result = one_run("nsga2", problem, 600)
    front = moocore.filter_dominated(np.vstack(seen))
    reference = [1.1, 1.1] if known else front.max(0) + np.ptp(front, axis=0) / 10
    run = result.runs.iloc[0]
    assert run["hypervolume"] == pytest.approx(moocore.hypervolume(front, ref=reference))
    assert run["igd"] == pytest.approx(
        moocore.igd(front, zdt.true_front) if known else np.nan, nan_ok=True
    )
    assert sorted(result.best("p", "c", 0).tolist()) == sorted(front.tolist())


def test_the_tests_and_every_file(tmp_path, undrawn):
    name = "<b>=R&D_1%"
    contestants = {"de": "de:population_size=10", name: guess}
    result = benchmark(contestants, [SPHERE, "ackley:dimensions=2"], max_evaluations=200, seeds=5)
    de, guessed = result.runs["value"][:5], result.runs["value"][5:10]
    test = result.rank_sum_tests().iloc[0]
    assert test["better"] == np.less.outer(de.to_numpy(), guessed.to_numpy()).mean() > 0.5
    assert test["p"] == stats.mannwhitneyu(de, guessed).pvalue
    assert result.summary.loc[(SPHERE, "de"), ["q1", "value", "q3"]].tolist() == sorted(de)[1:4]
    files = {path.name: path for path in result.write(tmp_path)}
    assert {f"benchmark-{kind}.png" for kind in ("targets", "convergence", "final", "ranks")} < {
        *files
    }
    _, convergence, final, *_ = (figure.axes[0] for figure in undrawn)
    assert convergence.get_yscale() == final.get_xscale() == "log"
    assert name not in files["benchmark.html"].read_text()
    assert r"R\&D\_1\%" in files["benchmark.tex"].read_text()
    assert len(pd.read_csv(files["benchmark-curves.csv"])) == len(result.curves)


def test_fronts_and_runs_without_a_feasible_point_are_drawn():
    never = FunctionProblem(lambda x: x, [(0, 1)] * 2, n_objectives=2, constraints=lambda x: 1.0)
    page = benchmark(guess, [never, "zdt1:dimensions=2"], max_evaluations=20, seeds=2).to_html()
    assert "Fronts of two objectives" in page and page.count("<img") == 4


def test_a_rerun_does_only_what_is_missing_or_changed(tmp_path):
    calls = []

    def reused(contestants, problem=None, budget=70, **options):
        seen = []
        problem = problem or FunctionProblem(lambda x: calls.append(1) or x[0], [(0, 1)] * 2)
        options = {"seeds": 2, "store": tmp_path, "progress": seen.append, **options}
        runs = benchmark(contestants, problem, max_evaluations=budget, **options).runs
        return seen[0].reused, runs

    shared = FunctionProblem(lambda x: calls.append(1) or x[1], [(0, 1)] * 2)
    first, again = (reused(["de", guess], shared) for _ in range(2))
    assert (first[0], again[0], len(calls)) == (0, 4, 280)
    pd.testing.assert_frame_equal(first[1], again[1])
    assert reused({"renamed": "de", "new": "de:donor.f=0.9"}, shared, seeds=3)[0] == 2
    assert reused(["de", guess], shared, population_size=10)[0] == 2
    assert reused(["de"], shared, budget=71)[0] == reused(["de"])[0] == 0
    assert [reused(["nsga2"], "zdt1", 200, reference=[r, r])[0] for r in (5, 9)] == [0, 2]
    assert 20 < reused(["nsga2"], "zdt1", 200, reference=[9, 9])[1]["value"].min() < 81


@pytest.mark.parametrize("change", [{"costs": [[1.0]]}, {"found_at": None}, {"seconds": "1"}])
def test_version_1_opens_and_a_damaged_run_does_not(tmp_path, change):
    store = shutil.copytree(FIXTURE, tmp_path / "runs")
    single = min(store.iterdir(), key=lambda path: path.stat().st_size)
    assert load(store).curves["cost"].dropna().tolist() == [9, 4]
    record = json.loads(single.read_text())
    single.write_text(json.dumps(record | {"outcome": record["outcome"] | change}))
    with pytest.warns(UserWarning, match="damaged"):
        assert load(store).runs["hypervolume"].tolist() == [3]


@pytest.mark.slow
def test_workers_do_not_change_the_runs():
    def unseeded(f, bounds, budget, seed):
        f(np.random.rand(budget, 3))

    here, there = (
        benchmark(["shade", unseeded], SPHERE, max_evaluations=150, seeds=2, n_jobs=n).runs
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(here.drop(columns=TIMES), there.drop(columns=TIMES))
    assert here["value"].is_unique


@pytest.mark.parametrize(
    ("contestants", "problem", "options", "message"),
    [
        ("shad", SPHERE, {}, "Did you mean 'shade'"),
        ("ga:mate=sbx:mate.etta=3", SPHERE, {}, "Did you mean 'eta'"),
        ("ga:mate", SPHERE, {}, "must look like"),
        (["de", "de"], SPHERE, {}, "Two contestants"),
        ({}, SPHERE, {}, "no contestants"),
        ([lambda a, b: 0], SPHERE, {}, "must be a strategy"),
        ("de", "sphere:dimension=3", {}, "Did you mean 'dimensions'"),
        ("de", "elm", {}, "ELMProblem"),
        ("de", [sum], {}, "FunctionProblem"),
        ("de", "bbob:function=25", {}, "function of bbob"),
        ("de", SPHERE, {"max_evaluations": 0}, "max_evaluations"),
        ("de", SPHERE, {"seeds": [1, 1]}, "each of them once"),
        ("de", SPHERE, {"reference": [1, 1]}, "with a front"),
        ("nsga2", "zdt1", {"reference": [1]}, "needs 2 numbers"),
    ],
)
def test_mistakes_are_refused_before_any_run(contestants, problem, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        benchmark(contestants, problem, **options)


def test_fronts_without_any_volume_reach_no_target():
    runs = benchmark("nsga2", "zdt1", max_evaluations=100, seeds=2).runs
    assert runs.hypervolume.tolist() == runs.targets.tolist() == [0, 0]


def test_a_specs_steps_are_those_that_its_islands_run():
    specs = ["cma:islands=2", "cma:islands=2:start.sigma=0.25", "cma:islands=2:start.sigma=0.01"]
    usual, same, other = benchmark(specs, SPHERE, max_evaluations=100, seeds=1).runs.value
    assert usual == same != other


def test_a_front_of_many_objectives_scores_as_all_its_points_do():
    points = np.random.default_rng(0).random((400, 6))
    problem = FunctionProblem(lambda x: x, [(0, 1)] * 6, n_objectives=6, vectorized=True)
    problem.true_front = np.eye(6) / 2
    options = {"max_evaluations": 400, "seeds": 1, "reference": [1] * 6}
    result = benchmark({"c": lambda f, bounds, budget, seed: f(points)}, {"p": problem}, **options)
    front = points[moocore.is_nondominated(points)]
    np.testing.assert_array_equal(result.best("p", "c", 0), front)
    assert result.runs["igd"][0] == pytest.approx(moocore.igd(front, problem.true_front))
    exact = [moocore.hypervolume(points[:n], [1] * 6) for n in result.curves["evaluations"]]
    assert result.curves["value"].tolist() == pytest.approx(exact, rel=0.15)
    assert result.runs["value"][0] == pytest.approx(exact[-1], rel=0.03)


def test_a_problem_of_pymoo_may_be_named():
    result = one_run(visiting([0.5] * 3), "pymoo:sphere:n_var=3")
    assert result.runs["error"].tolist() == [0]
    with pytest.raises(ValueError, match="pymoo cannot make"):
        one_run(guess, "pymoo:nothing")
