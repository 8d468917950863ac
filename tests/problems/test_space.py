import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoframe import minimize
from evoframe.problems import FunctionProblem
from evoframe.space import Choice, Integer, Permutation, Real

MODELS = {
    "model": Choice(
        [
            {"kind": "tree", "depth": Choice([None, Integer(1, 6)])},
            {"kind": "line", "rate": Real(0, 1, step=0.25)},
            "mean",
        ]
    ),
    "folds": 5,
}
LEAVES = st.sampled_from(
    [
        Real(-1, 2),
        Real(1e-9, 1e3, log=True),
        Real(0.1, 0.9, step=0.2),
        Integer(-3, 30, step=4),
        Integer(8, 512, log=True, step=8),
        Choice(["a b", None, 2.5, True, (64, 64)]),
        Permutation(3),
    ]
)


def _groups(entries):
    return st.dictionaries(st.sampled_from("abc"), entries, min_size=1, max_size=3)


def _options(entries):
    groups = st.lists(_groups(entries), min_size=1, max_size=3)
    return groups.map(lambda some: Choice([{"kind": k, **one} for k, one in enumerate(some)]))


SPACES = _groups(st.recursive(LEAVES, lambda inner: _groups(inner) | _options(inner), max_leaves=4))


def seen_by(space, **options):
    seen = []
    minimize(lambda x: seen.append(x) or len(seen) % 7, space, strategy="ga", seed=0, **options)
    return seen


@settings(max_examples=30)
@given(SPACES)
def test_points_come_back_from_a_csv_file_and_as_a_start(space):
    problem = FunctionProblem(None, space)
    genes = problem.genome.repair(problem.sample(5))
    text = pd.DataFrame(problem.genome.to_columns(genes)).assign(value=1).to_csv(index=False)
    assert problem.space.from_columns(pd.read_csv(io.StringIO(text))) == pytest.approx(genes)
    assert FunctionProblem(None, space, x0=problem.decode(genes[0])).start == pytest.approx(
        genes[0]
    )


def test_an_options_variables_count_only_when_it_is_chosen():
    seen = seen_by(MODELS, max_evaluations=100)
    trees = [{"kind": "tree", "depth": depth} for depth in (None, 1, 2, 3, 4, 5, 6)]
    lines = [{"kind": "line", "rate": rate} for rate in (0.0, 0.25, 0.5, 0.75, 1.0)]
    expected = [{"model": model, "folds": 5} for model in (*trees, *lines, "mean")]
    assert sorted(seen, key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize(
    ("variable", "values"),
    [
        (Real(0, 0.3, step=0.1), [0, 0.1, 0.2, 0.3]),
        (Real(-1, 0, step=0.3), [-1, -0.7, -0.4, -0.1]),
        (Real(1e-9, 3e-9, step=1e-9), [1e-9, 2e-9, 3e-9]),
        (Integer(3, 2e1, step=5), [3, 8, 13, 18]),
        (Integer(8, 32, step=8, log=True), [8, 16, 24, 32]),
    ],
)
def test_steps_are_the_numbers_that_a_person_would_write(variable, values):
    seen = sorted(x["v"] for x in seen_by({"v": variable}, max_evaluations=50))
    assert seen == values
    assert {type(value) for value in seen} == {int if isinstance(variable, Integer) else float}


def test_named_variables_may_lack_bounds():
    space = {"a": Real(), "n": Integer(0), "b": Real(0, log=True)}

    def misfit(x):
        return (x["a"] / 1e-6 - 3) ** 2 + (x["n"] - 70) ** 2 + np.log(x["b"] / 1e5) ** 2

    found = minimize(misfit, space, x0={"a": 1e-6, "n": 3, "b": 1}, max_evaluations=600, seed=0)
    assert found.x == pytest.approx({"a": 3e-6, "n": 70, "b": 1e5}, rel=1e-2)
    with pytest.raises(ValueError, match="x0"):
        minimize(misfit, space)


def test_a_row_outside_the_space_is_named_or_else_marked():
    problem = FunctionProblem(None, {"n": Integer(1, 5)})
    table = pd.DataFrame({"n": [2, 9, 2.5, "two"]})
    with pytest.raises(ValueError, match="Row 2 of the table has n = 9"):
        problem.space.from_columns(table)
    assert np.isnan(problem.space.from_columns(table, strict=False)[:, 0]).tolist() == [0, 1, 1, 1]
    with pytest.raises(ValueError, match="no column for the variable 'n'"):
        problem.space.from_columns(pd.DataFrame({"m": [2]}))


def test_a_table_may_be_typed_in_another_case():
    space = FunctionProblem(None, {"mode": Choice(["a", "A", "fast"])}).space
    table = pd.DataFrame({"MODE": ["A", "a", " Fast"]})
    assert space.from_columns(table).tolist() == [[1], [0], [2]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Real(0, 1, step=2), "step must"),
        (lambda: Integer(0, 9, step=0.5), "whole number"),
        (lambda: Permutation(10**8), "at most 1,000,000"),
        (lambda: Choice({"tree": {"depth": Integer(1, 3)}}), "takes a list"),
        (lambda: FunctionProblem(None, {"a": 3}), "at least one"),
        (lambda: FunctionProblem(None, {"a": Real(0, 1), "b": ["x", "y"]}), "Choice"),
    ],
)
def test_bad_spaces_are_refused(make, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        make()
