"""The paper's response surface under the other paper's objectives and rule."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoframe import Genome, Goal, ResponseSurfaceClassifier, evolve, metrics
from evoframe.operators import accept_cs2, accept_smaller_weights
from evoframe.problems import ELMProblem, Problem, ResponseSurfaceProblem

NAMES = ("accuracy", "terms", "dispersion", "minimum_sensitivity")


def skewed(classes=2, rows=150):
    rng = np.random.default_rng(0)
    y = np.minimum(rng.geometric(0.7, rows), classes) - 1
    X = rng.normal(size=(rows, 3)) + y[:, None] * [0.8, 0.4, 0]
    return X - X.mean(axis=0), y


def under_de(problem, rule=None):
    toolbox = problem.toolbox("de")
    if rule:
        toolbox.register("accept", rule)
    return evolve(toolbox, population_size=12, generations=8, seed=0)


@settings(max_examples=20)
@given(names=st.permutations(NAMES), classes=st.sampled_from([2, 3]), weighted=st.booleans())
def test_each_objective_is_what_the_metrics_say_of_the_decoded_surface(names, classes, weighted):
    X, y = skewed(classes)
    weights = np.arange(len(y)) % 4 if weighted else None
    problem = ResponseSurfaceProblem(X, y, objectives=names, sample_weight=weights)
    genes = np.random.default_rng(1).uniform(problem.genome.low, 1, (4, problem.genome.size))
    for one, values in zip(problem.genome.to_lists(genes), problem.evaluate(genes), strict=True):
        surface = problem.decode(one)
        predicted = surface.predict(X)
        assert dict(zip(names, values, strict=True)) == pytest.approx(
            {
                "accuracy": np.average(predicted == y, weights=weights),
                "terms": surface.n_terms,
                "dispersion": metrics.sensitivity_dispersion(y, predicted, sample_weight=weights),
                "minimum_sensitivity": metrics.minimum_sensitivity(
                    y, predicted, sample_weight=weights
                ),
            }
        )


@pytest.mark.parametrize(
    ("names", "values", "score"),
    [
        ("accuracy, dispersion", (0.8, 0.05), 0.75),
        (("minimum_sensitivity", "accuracy"), (0.4, 0.8), 0.6),
        (("minimum_sensitivity",), (0.4,), 0.4),
        (("terms", "dispersion", "accuracy"), (4, 0.05, 0.8), 0.5 * 0.75 + 0.5 * (1 - 3 / 9)),
    ],
)
def test_the_objectives_fold_into_one_score(names, values, score):
    goal = ResponseSurfaceProblem(*skewed(), objectives=names).goal
    assert goal.score(np.array([values])) == pytest.approx([score])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objectives": ("accuracy", "dispersoin")}, "Did you mean 'dispersion'"),
        ({"objectives": ("accuracy", "accuracy")}, "twice"),
        ({"objectives": ("terms", "dispersion")}, "Add 'accuracy'"),
        ({"objectives": ()}, "Add 'accuracy'"),
        ({"objectives": {"accuracy", "terms"}}, "tuple of names"),
        ({"objectives": ("r2", "dispersion"), "task": "regression"}, "no objective for regression"),
    ],
)
def test_bad_objectives_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ResponseSurfaceProblem(*skewed(), **options)


@pytest.mark.parametrize(
    ("problem", "fix"),
    [
        (ResponseSurfaceProblem(*skewed()), r'accuracy, terms.*objectives=\("accuracy", "disp'),
        (ResponseSurfaceProblem(*skewed(), task="regression"), "r2, terms. Use accept_greedy"),
        (ELMProblem(*skewed(), objective="minimum_sensitivity"), 'objective="dispersion"'),
    ],
)
def test_the_rule_refuses_other_objectives_with_the_fix(problem, fix):
    with pytest.raises(ValueError, match=fix):
        under_de(problem, accept_cs2)


def test_the_rule_finds_its_objectives_in_any_order():
    def survivors(*names):
        result = under_de(ResponseSurfaceProblem(*skewed(), objectives=names), accept_cs2)
        return [list(one) for one in result.population]

    expected = survivors("accuracy", "dispersion")
    assert survivors("dispersion", "accuracy") == expected
    assert survivors("dispersion", "minimum_sensitivity", "accuracy") == expected


def test_with_accuracy_and_dispersion_the_rule_is_the_default():
    problem = ResponseSurfaceProblem(*skewed(), objectives=("accuracy", "dispersion"))
    assert problem.toolbox("de").accept.func is accept_cs2
    assert ResponseSurfaceProblem(*skewed()).toolbox("de").accept.func is not accept_cs2


class Own(Problem):
    genome = Genome.box([(0, 1), (0, 0.25)])

    def __init__(self, weights, names):
        self.goal = Goal(weights, names=names, fold=lambda pair: pair[:, 0] - pair[:, 1])

    def evaluate(self, genes):
        return genes, {"weight_norm": genes[:, 1]}


@pytest.mark.parametrize("names", [None, ("hits", "spread"), ("C", "variance"), ("C", "S2")])
@pytest.mark.parametrize("rule", [accept_cs2, accept_smaller_weights])
def test_a_problem_of_your_own_may_name_c_and_s2_as_it_likes(names, rule):
    best = under_de(Own((1, -1), names), rule).logbook.select("mean")
    assert best[-1] > best[0] + 0.2


@pytest.mark.parametrize(
    ("weights", "names"), [((-1, -1), None), ((1, 1), ("C", "S2")), ((1, -1, 1), None)]
)
def test_objectives_that_cannot_be_c_and_s2_are_refused(weights, names):
    with pytest.raises(ValueError, match="accept_cs2 needs"):
        under_de(Own(weights, names), accept_cs2)


def test_class_weights_move_the_surface_once_it_can_afford_a_constant():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.35
    X = rng.normal(size=(400, 2)) + np.outer(y - 0.35, [1.6, 0])

    def rare_rate(beta, weights):
        problem = ResponseSurfaceProblem(X, y, degree=1, beta=beta, sample_weight=weights)
        best = evolve(problem.toolbox(), population_size=60, generations=40, seed=0).best
        return problem.decode(best).predict(X[y]).mean()

    balanced = np.where(y, 0.65, 0.35)
    assert rare_rate(0.5, balanced) == rare_rate(0.5, None)
    assert rare_rate(0.01, balanced) > rare_rate(0.01, None) + 0.05


def test_a_single_term_that_weights_cannot_move_is_warned_of():
    X, y = skewed()
    options = {"class_weight": "balanced", "population_size": 60, "generations": 40}
    with pytest.warns(UserWarning, match="one term.*Lower simplicity, to 0.5"):
        ResponseSurfaceClassifier("paper", simplicity=5, random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("strategy", ["nsga2", "nsga3"])
def test_the_elm_gives_its_front_too(strategy):
    problem = ELMProblem(*skewed(3), n_hidden=4)
    result = evolve(problem.toolbox(strategy), population_size=30, generations=15, seed=0)
    front = problem.trade_offs(result)
    assert len(front) > 1 and (np.diff(front, axis=0) > 0).all()
    assert {*map(tuple, front.round(9))} <= {
        tuple(np.round(one.fitness.values, 9)) for one in result.front
    }


@pytest.mark.parametrize("strategy", ["nsga2", "nsga3"])
def test_the_front_trades_accuracy_against_the_worst_class(strategy):
    X, y = skewed()
    problem = ResponseSurfaceProblem(X, y, objectives=("accuracy", "minimum_sensitivity"))
    result = evolve(problem.toolbox(strategy), population_size=40, generations=30, seed=0)
    rows = sorted(problem.front(result), key=lambda row: row.error)
    worst = [metrics.minimum_sensitivity(y, row.surface.predict(X)) for row in rows]
    assert len(rows) > 2 and sum(row.chosen for row in rows) == 1
    assert (np.diff(worst) > 0).all()
    assert [row.error for row in rows] == pytest.approx(
        [np.mean(row.surface.predict(X) != y) for row in rows]
    )
