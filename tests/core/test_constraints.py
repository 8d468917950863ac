import numpy as np
import pytest
from deap import tools

from evoframe import Evolution, evolve, operators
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
