import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoframe import Population
from evoframe.operators import accept_cs2, accept_greedy, accept_pareto, accept_smaller_weights
from evoframe.problems import ELMProblem

TINY = 1e-9
# Exact in binary, so that a point can lie on a border. The limits are 1/16 and 1/64.
C, S2 = 0.625, 0.15625


def pair(objectives):
    return Population(np.zeros((1, 1)), np.array([objectives], dtype=float), np.zeros(1))


def accepts(dc, ds, **options):
    return accept_cs2.kernel(pair([C, S2]), pair([C + dc, S2 + ds]), None, **options).item()


@pytest.mark.parametrize("radius", [False, True])
@pytest.mark.parametrize(
    ("dc", "ds", "expected"),
    [
        (0, 0, True),
        # (a) has no limit. Far out, its two borders face nothing.
        (0.3, -0.1, True),
        (0.25, 0, True),
        (0.25, TINY, False),
        (0, -0.3, True),
        (-TINY, -0.3, False),
        # Nearby, they face (b) and (c).
        (-TINY, -0.01, True),
        (0.01, TINY, True),
        # The diagonal of (b), and that of (c).
        (-1 / 128, -1 / 128 - TINY, True),
        (-1 / 128, -1 / 128, True),
        (-1 / 128, -1 / 128 + TINY, False),
        (1 / 128, 1 / 128 - TINY, True),
        (1 / 128, 1 / 128, True),
        (1 / 128, 1 / 128 + TINY, False),
        # Worse in one objective, and no better in the other.
        (-TINY, 0, False),
        (0, TINY, False),
        (-TINY, TINY, False),
    ],
)
def test_the_straight_borders_of_the_three_regions(dc, ds, expected, radius):
    assert accepts(dc, ds, radius=radius) is expected


@pytest.mark.parametrize(
    ("direction", "radius", "reach"),
    [
        ((-0.6, -0.8), False, (C / 10) ** 0.5),
        ((-0.6, -0.8), True, C / 10),
        ((0.8, 0.6), False, (S2 / 10) ** 0.5),
        ((0.8, 0.6), True, S2 / 10),
    ],
)
def test_the_arcs_of_b_and_c_in_both_readings(direction, radius, reach):
    assert accepts(*np.multiply(direction, reach - TINY), radius=radius)
    assert not accepts(*np.multiply(direction, reach + TINY), radius=radius)


def test_fairness_tilts_the_diagonal():
    assert [accepts(-0.02, -0.01, fairness=fairness) for fairness in (1, 3)] == [False, True]
    assert [accepts(0.02, 0.01, fairness=fairness) for fairness in (1, 3)] == [True, False]


@given(st.floats(-0.6, 0.3), st.floats(-0.15, 0.1), st.booleans())
def test_c_minus_s2_never_falls(dc, ds, radius):
    assert not accepts(dc, ds, radius=radius) or dc - ds >= -1e-15


def test_the_deap_form_compares_two_individuals():
    toolbox = ELMProblem([[0], [1]], [0, 1], n_hidden=2).toolbox()
    parent, trial = toolbox.population(n=2)
    parent.fitness.values, trial.fitness.values = (0.8, 0.05), (0.79, 0.02)
    assert (toolbox.accept(parent, trial), toolbox.accept(trial, parent)) == (True, False)


def test_greedy_accepts_ties_and_never_a_nan(make_context, rows):
    context = make_context([(0, 1)], accept=accept_greedy)
    parents, trials = rows([0], [1, 1, 1, 1, np.nan], 5), rows([1], [2, 1, 0, np.nan, -9], 5)
    assert context.accept(parents, trials).tolist() == [True, True, False, False, True]


def test_pareto_needs_dominance_in_each_objectives_own_direction(make_context, rows):
    trials = rows([0], [[2, 1], [1, 0], [2, 0], [1, 1], [2, 2], [0, 0], [0, 2]], 7)
    context = make_context([(0, 1)], weights=(1, -1))
    accepted = accept_pareto.kernel(rows([0], [[1, 1]] * 7, 7), trials, context)
    assert accepted.tolist() == [True] * 3 + [False] * 4


@pytest.mark.parametrize(
    ("error", "norm", "expected"),
    [
        (0.48, 9, True),
        (0.495, 9, False),
        (0.495, 1, True),
        (0.5, 5, False),
        (0.505, 1, True),
        (0.52, 1, False),
    ],
)
def test_the_original_e_elm_rule(rows, error, norm, expected):
    parent, trial = rows([[0]], 0.5, weight_norm=[5]), rows([[0]], 1 - error, weight_norm=[norm])
    assert accept_smaller_weights.kernel(parent, trial, None).item() is expected
