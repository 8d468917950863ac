from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.path import Path
from sklearn.linear_model import LinearRegression, LogisticRegression

from evoframe import evolve, plot
from evoframe.operators import accept_cs2
from evoframe.problems import ELMProblem, FunctionProblem
from evoframe.report.runs import acceptance_regions
from evoframe.study.statistics import rank


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(labels):
    return [label.get_text() for label in labels]


def test_a_plot_makes_its_own_axes_and_leaves_the_settings_alone(classifier, table, labels):
    pyplot.close(pyplot.figure())  # settles the back end
    before = dict(matplotlib.rcParams)
    ax = plot.decision_surface(classifier, table, labels)
    ax.figure.canvas.draw()  # would fail on "$\no{$" as mathematics
    assert ax.figure is pyplot.gcf()
    assert len(ax.get_legend().get_texts()) == 2
    assert dict(matplotlib.rcParams) == before
    pyplot.close(ax.figure)


def test_convergence_follows_the_logbook(ax):
    toolbox = FunctionProblem(lambda x: abs(x[0]), [(-1, 1)]).toolbox(strategy="de")
    result = evolve(toolbox, population_size=6, generations=5, seed=0)
    best, mean = plot.convergence(result, ax=ax).lines
    assert [list(best.get_ydata()), list(mean.get_ydata())] == list(
        result.logbook.select("best", "mean")
    )


def test_the_front_rings_the_chosen_size(classifier, ax):
    plot.front(classifier, ax=ax)
    assert list(ax.lines[0].get_ydata()) == classifier.front_["error"].tolist()
    assert ax.collections[0].get_offsets()[0, 0] == classifier.n_terms_


def test_contributions_put_the_widest_term_first(regressor, table, ax):
    plot.contributions(regressor, table, top=2, ax=ax)
    assert r"\$x\$" in texts(ax.get_yticklabels())[0]
    medians = ax.collections[-1].get_offsets()[:, 0]
    assert len(medians) == 2
    assert medians[0] == pytest.approx(
        regressor.contributions(table).filter(like="$x$").iloc[:, 0].median()
    )


def test_the_boundary_is_where_the_model_changes_its_mind(ax):
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = LogisticRegression().fit(X, X @ [1, 0, 3] > 0)
    plot.decision_surface(model, X, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x0", "x2")
    line = next(c for c in ax.collections if not getattr(c, "filled", True))
    across, up = line.get_paths()[0].vertices.T
    rows = np.c_[across, np.full(len(up), np.median(X[:, 1])), up]
    np.testing.assert_allclose(model.decision_function(rows), 0, atol=0.01)


def test_the_surface_is_drawn_over_the_inputs_that_matter(regressor, table, height, ax):
    plot.decision_surface(regressor, table, height, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$x\$", "<b>")


def test_one_input_gives_a_curve(ax):
    X = pd.DataFrame({"dose": [1, 2, 3, 4]})
    plot.decision_surface(LinearRegression().fit(X, 2 * X["dose"]), X, ax=ax)
    dose, response = ax.lines[0].get_data()
    np.testing.assert_allclose(response, 2 * dose)


def test_confusion_shows_counts_and_class_rates(ax):
    plot.confusion([*"aaab"], [*"aabc"], ax=ax)
    assert texts(ax.texts) == [*"210", *"001", *"000"]
    assert texts(ax.child_axes[0].get_yticklabels()) == ["66.7%", "0.0%", "–"]


def test_the_plane_takes_a_run_a_model_and_pairs(elm, table, labels, ax):
    toolbox = ELMProblem(table[["$x$", "<b>"]].to_numpy(), labels, n_hidden=2).toolbox()
    result = evolve(toolbox, population_size=5, generations=1, seed=0)
    plot.dispersion_plane({"run": result, "model": elm, "pair": (0.8, 0.1)}, ax=ax)
    run, model, pair = (dots.get_offsets().tolist() for dots in ax.collections[1:])
    assert run == [list(member.fitness.values) for member in result.population]
    assert (model, pair) == (elm.front_.to_numpy().tolist(), [[0.8, 0.1]])


@pytest.mark.parametrize("radius", [False, True])
def test_the_shaded_regions_are_where_the_rule_accepts(radius):
    parent = (0.6, 0.2)
    trials = np.random.default_rng(0).uniform((0.3, 0), (0.9, 0.3), (3000, 2))
    outlines = acceptance_regions(parent, radius).values()
    shaded = np.any([Path(outline).contains_points(trials) for outline in outlines], axis=0)
    parents = np.tile(parent, (len(trials), 1))
    scored = (SimpleNamespace(objectives=pairs) for pairs in (parents, trials))
    np.testing.assert_array_equal(shaded, accept_cs2.kernel(*scored, None, radius=radius))


def test_the_diagram_joins_each_group(ax):
    steps = np.arange(1, 15)
    ranking = rank(pd.DataFrame({"a": 0, "b": steps * (-1) ** steps, "c": 99 * steps}))
    plot.critical_difference(ranking, ax=ax)
    assert texts(ax.texts) == ["a (1.50)", "b (1.50)", "c (3.00)"]
    (bar,) = (line for line in ax.lines if line.get_linewidth() > 2)
    assert bar.get_xdata() == pytest.approx([1.5, 1.5], abs=0.05)


def test_what_cannot_be_drawn_is_explained(classifier, elm, table):
    with pytest.raises(TypeError, match="dispersion_plane"):
        plot.front(elm)
    with pytest.raises(ValueError, match="Did you mean '<b>'"):
        plot.decision_surface(classifier, table, inputs=["<b", "$x$"])
    with pytest.raises(ValueError, match="pairs"):
        plot.dispersion_plane(classifier)
    with pytest.raises(ValueError, match="one prediction for each"):
        plot.confusion([1, 2], [1])


def test_the_plane_names_the_regions_around_a_parent(ax):
    plot.dispersion_plane(around=(0.6, 0.2), ax=ax)
    assert [patch.get_label()[:3] for patch in ax.patches] == ["(a)", "(b)", "(c)"]
    assert ax.collections[-1].get_offsets().tolist() == [[0.6, 0.2]]
