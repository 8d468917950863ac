import random
from functools import wraps

import numpy as np
import pytest
from deap import tools
from matplotlib.figure import Figure

from evoframe import Evolution, evolve, metrics, minimize, operators, plot
from evoframe.problems import FunctionProblem, sphere, zdt1

RUN = {"population_size": 24, "generations": 40, "seed": 0}


def outside_a_tiny_gap(x):
    """Far too small a violation for any fixed penalty to notice."""
    return 1e-30 * (1 - x[0])


@pytest.mark.parametrize(
    ("strategy", "parts"),
    [
        ("ga", {}),
        ("ga", {"select": "selTournament", "select.tournsize": 3}),
        ("ga", {"select": "selBest"}),
        ("nsga2", {"select": "selTournamentDCD"}),
        ("nsga2", {"survive": "keep_selected", "select": "selNSGA2"}),
        ("nsga2", {"survive": "keep_selected", "select": "selSPEA2"}),
        ("ga", {"select": "selLexicase"}),
        ("de", {"accept": "pareto"}),
        ("de", {"accept": lambda parent, trial: trial.fitness.values <= parent.fitness.values}),
    ],
)
def test_the_feasible_beat_the_infeasible_whatever_selects(strategy, parts):
    toolbox = sphere(2).toolbox(strategy)
    toolbox.register("constraints", outside_a_tiny_gap)
    operators.configure(toolbox, parts)
    result = evolve(toolbox, **RUN)
    assert result.feasible and result.best[0] >= 1
    assert result.best.fitness.values[0] == pytest.approx(1, abs=0.15)
    assert np.median([one[0] for one in result.population]) >= 1


@pytest.mark.parametrize("select", [tools.selRoulette, operators.tournament, "own"])
def test_a_classic_toolbox_takes_constraints(onemax, select):
    toolbox, hall = onemax(), tools.HallOfFame(5)
    if select != "own":
        toolbox.register("select", select)
    toolbox.register("constraints", lambda one: [sum(one) - 6, one[0]])
    result = evolve(toolbox, halloffame=hall, **RUN)
    assert (sum(result.best), result.best[0], result.best.fitness.values) == (6, 0, (6,))
    assert all(sum(one) <= 6 for one in hall)
    assert all(one.fitness.values == (sum(one),) for one in result.population)


def test_without_a_feasible_individual_the_least_violation_wins_and_no_target_is_met():
    toolbox = sphere(2).toolbox()
    toolbox.register("constraints", lambda x: [1 + abs(x[0] - 3), -5])
    result = evolve(toolbox, target=99, **RUN)
    assert (result.feasible, result.stop_reason) == (False, "generations")
    assert result.best[0] == pytest.approx(3, abs=1e-3)
    assert result.logbook[-1]["violation"] == pytest.approx(1, abs=1e-3)
    assert result.logbook[-1]["best"] == result.best.fitness.values[0]
    assert "infeasible" in repr(result)


@pytest.mark.parametrize("strategy", ["nsga2", "nsga3"])
def test_the_front_is_feasible(strategy):
    toolbox = zdt1(3).toolbox(strategy)
    toolbox.register("constraints", lambda x: 0.5 - x[0])
    result = evolve(toolbox, **RUN)
    assert result.feasible and len(result.front) > 10
    assert 0.5 <= result.front[0][0] < 0.55


def test_every_way_to_give_constraints_gives_one_run(trace, tmp_path):
    def g(x):
        return 1 - x[..., 0], x[..., 1] + 2

    def f(x):
        return np.square(x).sum(axis=-1)

    def toolbox(**options):
        return FunctionProblem(f, [(-5, 5)] * 2, **options).toolbox()

    expected = trace(evolve(toolbox(constraints=g), **RUN))
    assert trace(evolve(toolbox(constraints=g, vectorized=True), **RUN)) == expected
    for part in (operators.vectorized_constraints(g), lambda one: g(np.array(one))):
        (registered := toolbox()).register("constraints", part)
        assert trace(evolve(registered, **RUN)) == expected
    options = RUN | {"checkpoint": tmp_path / "run.npz"}
    evolve(toolbox(constraints=g), callbacks=[lambda run: run.generation == 1], **options)
    with pytest.raises(ValueError, match="constraint"):
        evolve(toolbox(), **options)
    assert trace(evolve(toolbox(constraints=g), **options)) == expected
    run = Evolution(toolbox(), **RUN)
    while not run.stop_reason:
        asked = np.array(run.ask())
        run.tell(f(asked), constraints=np.transpose(g(asked)))
    assert trace(run.result()) == expected


def test_constraints_that_were_told_once_must_be_told_again():
    run = Evolution(sphere(2).toolbox(), **RUN)
    run.tell([0] * len(run.ask()), constraints=[1] * 24)
    with pytest.raises(ValueError, match="had 1 constraint"):
        run.tell([0] * len(run.ask()))


@pytest.mark.parametrize(
    "g", [lambda x: x[0] > 0, lambda x: None, lambda x: [0] * (2 + (x[0] > 0))]
)
def test_constraints_that_are_not_numbers_are_refused(g):
    toolbox = sphere(2).toolbox()
    toolbox.register("constraints", g)
    with pytest.raises(ValueError, match="at most 0"):
        evolve(toolbox, **RUN)


def test_a_constraint_of_nan_is_violated():
    toolbox = sphere(2).toolbox()
    toolbox.register("constraints", lambda x: [-1, -1] if x[0] > 4.9 else np.nan)
    result = evolve(toolbox, initial=[[5, 5]], **RUN)
    assert result.feasible and result.best[0] > 4.9


def as_in_deaps_manual(function):
    def wrapper(*args, **options):
        return function(*args, **options)

    return wrapper


def two_costs(onemax, select):
    toolbox = onemax("CorePoint", (random.uniform, 0, 1))
    toolbox.register("evaluate", lambda x: (x[0] + sum(x[1:]) ** 2, 1 - x[0] + sum(x[1:]) ** 2))
    toolbox.register("constraints", lambda x: 0.5 - x[0])
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.2, indpb=0.2)
    toolbox.register("select", select)
    return toolbox


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("how", ["decorate", "twice", "wraps", "lambda"])
def test_a_wrapped_selnsga2_gives_the_run_of_the_plain_one(onemax, trace, how):
    expected = evolve(toolbox := two_costs(onemax, tools.selNSGA2), **RUN)
    assert all(one[0] >= 0.5 for one in expected.population)
    if how == "lambda":
        toolbox.register("select", lambda individuals, k: tools.selNSGA2(individuals, k))
    elif how == "wraps":
        toolbox.decorate("select", lambda f: wraps(f)(as_in_deaps_manual(f)))
    else:
        toolbox.decorate("select", *[as_in_deaps_manual] * (1 + (how == "twice")))
    assert trace(evolve(toolbox, **RUN)) == trace(expected)


def test_a_selection_that_keeps_everyone_is_warned_of_and_the_advice_holds(onemax, trace):
    hidden = {"choose": tools.selNSGA2}
    toolbox = two_costs(onemax, lambda individuals, k: hidden["choose"](individuals, k))
    with pytest.warns(UserWarning, match="selects nothing away"):
        evolve(toolbox, **RUN)
    operators.configure(toolbox, {"vary": "shuffle_cross_mutate", "survive": "keep_selected"})
    assert trace(evolve(toolbox, **RUN)) == trace(evolve(two_costs(onemax, tools.selNSGA2), **RUN))


@pytest.mark.parametrize("classic", [False, True])
def test_infeasible_solutions_are_neither_measured_nor_drawn(onemax, classic):
    toolbox = two_costs(onemax, tools.selNSGA2) if classic else zdt1(3).toolbox()
    toolbox.register("constraints", lambda x: 0.5 - x[0])
    first = evolve(toolbox, **RUN | {"generations": 0}).population
    assert [one.fitness.violation for one in first] == [max(0.5 - one[0], 0) for one in first]
    sound = [one.fitness.values for one in first if one[0] >= 0.5]
    assert 0 < len(sound) < len(first)
    assert metrics.hypervolume(first, [999, 999]) == metrics.hypervolume(sound, [999, 999])
    assert len(plot.front(first, ax=Figure().gca()).collections[0].get_offsets()) == len(sound)

    toolbox.register("constraints", lambda x: 1)
    lost = evolve(toolbox, **RUN | {"generations": 1})
    options = {"n_objectives": 2, "constraints": lambda x: 1, "max_evaluations": 50}
    answers = [] if classic else [minimize(lambda x: x, [(0, 1)] * 2, **options)]
    for front in (lost, lost.front, *answers):
        assert metrics.hypervolume(front, [999, 999]) == 0
        assert metrics.igd(front, [[0, 1]]) == metrics.igd_plus(front, [[0, 1]]) == np.inf
        with pytest.raises(ValueError, match="met the constraints"):
            plot.front(front)


def test_a_misspelt_slot_for_constraints_is_pointed_out(onemax):
    toolbox = onemax()
    toolbox.register("constraint", lambda one: sum(one) - 3)
    with pytest.warns(UserWarning, match="Call it `constraints`"):
        evolve(toolbox, population_size=4, generations=1)


def test_a_comparison_is_refused_among_numbers_too(onemax):
    toolbox = onemax()
    toolbox.register("constraints", lambda one: [sum(one) <= 3, -1.0])
    with pytest.raises(ValueError, match="True or False"):
        evolve(toolbox, population_size=4, generations=1)
