import numpy as np
import pytest
from scipy.optimize import OptimizeResult

from evoframe import Evolution, Optimizer, evolve, plot, problems
from evoframe.core.goal import Goal
from evoframe.report import canvas
from evoframe.report.runs import median_band


@pytest.fixture
def ax():
    return canvas.blank().add_subplot()


def run(problem, seed=0, size=8):
    return evolve(problem.toolbox(), population_size=size, generations=5, seed=seed)


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def runs():
    return [run(problems.sphere(3), seed) for seed in range(3)]


def test_each_run_of_a_list_has_a_line_whatever_its_form(runs, ax):
    forms = [runs[0], runs[1].logbook, OptimizeResult(fun=0.0, history=runs[2].logbook)]
    plot.convergence(forms, x="evaluations", ax=ax)
    for line, one in zip(ax.lines, runs, strict=True):
        assert line.get_xydata().T.tolist() == list(one.logbook.select("evaluations", "best"))
    assert (labels(ax), ax.get_xlabel()) == (["run 1", "run 2", "run 3"], "Evaluations")


def test_a_result_of_minimize_is_one_run_and_not_a_mapping_of_runs(runs, ax):
    plot.convergence(OptimizeResult(fun=0.0, history=runs[0].logbook), ax=ax)
    assert labels(ax) == ["best so far", "population mean"]
    both = [OptimizeResult(history=one.logbook) for one in runs[:2]]
    assert labels(plot.convergence(both, label="two", ax=ax))[-1] == "two"


def test_runs_that_share_a_label_are_a_median_in_a_band(runs, ax):
    plot.convergence({"$all$": runs, "_one": runs[0]}, ax=ax)
    best = [one.logbook.select("best") for one in runs]
    low, median, high = np.quantile(best, [0.25, 0.5, 0.75], axis=0)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), median)
    edges = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(edges.round(9)) == set(np.r_[low, high].round(9))
    assert len(labels(ax)) == len({line.get_color() for line in ax.lines}) == 2


def test_a_median_takes_each_runs_latest_value_and_never_a_later_one(ax):
    curves = [([1, 4], [9, 1]), ([2, 3, 6], [8, 4, 0]), ([2, 5], [np.inf, 2])]
    median_band(ax, curves, label="runs")
    assert ax.lines[0].get_xydata().tolist() == [[2, 9], [3, 9], [4, 4], [5, 2], [6, 1]]


def test_a_long_median_is_thinned_and_keeps_its_ends(ax):
    steps = np.arange(50_000)
    median_band(ax, [(steps, -steps)] * 2, label="runs")
    drawn = ax.lines[0].get_xdata()
    assert len(drawn) <= 1000
    assert (drawn[0], drawn[-1]) == (0, 49_999)


@pytest.mark.parametrize("form", ["result", "front", "evolution", "minimize", "array"])
def test_two_objectives_are_a_scatter(form, ax):
    problem = problems.zdt1(2)
    problem.goal = Goal([-1, -1], names=["cost", "mass"])
    stepped = Evolution(problem.toolbox(), population_size=8, generations=5, seed=0)
    stepped.tell(problem.evaluate(np.array(stepped.ask())))
    result = stepped.result()
    points = np.array([one.fitness.values for one in result.front])
    forms = {"result": result, "front": result.front, "evolution": stepped}
    forms |= {"minimize": OptimizeResult(fun=points), "array": np.vstack([points, [0, np.nan]])}
    plot.front(model=forms[form], ax=ax)
    assert ax.collections[0].get_offsets().tolist() == points.tolist()
    assert ax.get_ylabel() == ("mass" if form in ("result", "evolution") else "f2")


def test_many_objectives_are_lines_across_axes_that_show_their_ends(ax):
    plot.front([[0, 1000.4, 7], [1, 1000.2, 7], [4, 1000.0, 7]], ax=ax)
    heights = sorted(line[:, 1].round(9).tolist() for line in ax.collections[0].get_segments())
    assert heights == [[0, 1, 0.5], [0.25, 0.5, 0.5], [1, 0, 0.5]]
    assert [text.get_text() for text in ax.texts] == ["0", "4", "1000", "1000.4", "7", "7"]


def test_what_cannot_be_drawn_says_what_to_use(runs):
    with pytest.raises(ValueError, match=r"plot\.front"):
        plot.convergence(run(problems.zdt1()))
    with pytest.raises(ValueError, match=r"plot\.convergence"):
        plot.front(runs[0])
    with pytest.raises(ValueError, match="'evaluations'"):
        plot.convergence(runs, x="time")
    with pytest.raises(ValueError, match="at least one run"):
        plot.convergence({"de": []})
    with pytest.raises(TypeError, match="Give a run"):
        plot.convergence([1, 2])
    with pytest.raises(TypeError, match="Give a run"):
        plot.front("result")


def test_an_infeasible_best_is_not_drawn_as_a_fitness(ax):
    log = [{"gen": n, "best": n, "violation": max(2 - n, 0)} for n in range(4)]
    assert plot.convergence(log, ax=ax).lines[0].get_xdata().tolist() == [2, 3]
    with pytest.raises(ValueError, match="constraints"):
        plot.convergence(log[:2])


def test_the_best_value_against_time_follows_the_order_in_which_results_came(ax):
    with Optimizer([(0, 1)], n_constraints=1, seed=0) as optimizer:
        told = [(1, 1), (np.nan, 0), (5, 0), (7, 0), (3, 0), (4, 0)]
        for trial, (value, limit) in zip(optimizer.ask(6)[::-1], told, strict=True):
            optimizer.tell(trial.id, value, constraints=[limit])
        result = optimizer.result()
    seconds, best = plot.convergence(result, x="seconds", ax=ax).lines[0].get_data()
    assert list(best) == [5, 3, 3]
    assert list(seconds) == list(np.sort(result.evaluations.times)[[2, 4, 5]])
    assert ax.get_xlabel() == "Seconds"


def test_a_logarithmic_axis_keeps_its_own_ticks(runs, ax):
    ax.set_xscale("log")
    plot.convergence(runs, x="evaluations", ax=ax)
    assert set(np.log10(ax.get_xticks()) % 1) == {0}
