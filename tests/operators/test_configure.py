import pytest
from deap import tools

from evoframe import evolve, operators
from evoframe.operators import configure
from evoframe.problems import sphere


def test_parts_come_by_our_names_deaps_names_or_as_callables():
    toolbox = sphere(3).toolbox("ga")
    configure(
        toolbox, {"mate.eta": 5, "mate": "sbx", "select": "selBest", "mutate": tools.mutFlipBit}
    )
    assert (toolbox.mate.func, toolbox.mate.keywords) == (operators.sbx, {"eta": 5})
    assert (toolbox.select.func, toolbox.mutate.func) == (tools.selBest, tools.mutFlipBit)


def test_a_parameter_keeps_the_others_and_a_new_part_drops_them():
    toolbox = sphere(3).toolbox("ga")
    configure(toolbox, {"mutate.b": 2})
    configure(toolbox, {"mutate.rate": 0.5})
    assert toolbox.mutate.keywords == {"b": 2, "rate": 0.5}
    configure(toolbox, {"mutate": "gaussian"})
    assert toolbox.mutate.keywords == {}


def test_a_name_may_leave_out_its_slot():
    toolbox = sphere(3).toolbox("de")
    configure(toolbox, {"accept": "pareto"})
    assert toolbox.accept.func is operators.accept_pareto


def test_parts_make_one_strategy_into_another():
    toolbox = sphere(3).toolbox("de")
    configure(
        toolbox,
        {"donor": "current_to_pbest_1", "vary": "shade_trials", "survive": "shade_survival"},
    )
    made, named = (
        evolve(one, population_size=8, generations=5, seed=0)
        for one in (toolbox, sphere(3).toolbox("shade"))
    )
    assert made.population == named.population


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"mat": "sbx"}, "Did you mean 'mate'"),
        ({"mate": "sbxx"}, "Did you mean 'sbx'"),
        ({"mate": 3}, "an operator or its name"),
        ({"donor.f": 1}, "nothing to set"),
        (["mate=sbx"], "a mapping"),
    ],
)
def test_mistakes_are_named(parts, message):
    with pytest.raises((ValueError, TypeError), match=message):
        configure(sphere(3).toolbox("ga"), parts)


def test_an_unknown_strategy_is_named():
    with pytest.raises(ValueError, match="Did you mean 'nsga2'"):
        sphere(3).toolbox("NSGA-2")


def test_a_kernel_with_the_wrong_arguments_is_refused():
    with pytest.raises(TypeError, match=r"must take \(parents, context\)"):
        operators.mutation(lambda parents: parents.genes)
