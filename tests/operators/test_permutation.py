import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoframe import Block, Genome, operators
from evoframe.operators import permutation

ORDERS = Genome(Block("order", 4, permutation=True))


def plain_order(kept, other, begin, end):
    rest = [value for value in other[end:] + other[:end] if value not in kept[begin:end]]
    return rest[len(kept) - end :] + kept[begin:end] + rest[: len(kept) - end]


def plain_matching(kept, other, begin, end):
    def resolved(value):
        return resolved(other[kept.index(value)]) if value in kept[begin:end] else value

    return [kept[i] if begin <= i < end else resolved(other[i]) for i in range(len(kept))]


@given(st.data(), st.integers(1, 12))
@pytest.mark.parametrize(
    ("kernel", "plain"),
    [(permutation.by_order, plain_order), (permutation._by_matching, plain_matching)],
)
def test_crossovers_follow_their_definitions(kernel, plain, data, size):
    cuts = st.lists(st.integers(0, size), min_size=2, max_size=2, unique=True).map(sorted)
    orders = st.permutations(range(size))
    cases = [(data.draw(orders), data.draw(orders), *data.draw(cuts)) for _ in range(3)]
    kept, other, begin, end = map(np.array, zip(*cases, strict=True))
    assert kernel(kept, other, begin[:, None], end[:, None]).tolist() == [plain(*c) for c in cases]


def inverted(order, i, j):
    i, j = sorted((i, j))
    order[i : j + 1] = order[i : j + 1][::-1]


def inserted(order, i, j):
    order.insert(j, order.pop(i))


def swapped(order, i, j):
    order[i], order[j] = order[j], order[i]


@pytest.mark.parametrize(
    ("operator", "move"),
    [(operators.inversion, inverted), (operators.insertion, inserted), (operators.swap, swapped)],
)
def test_a_mutation_makes_each_of_its_moves_equally_often(make_context, rows, operator, move):
    expected = Counter()
    for places in itertools.permutations(range(4), 2):
        move(order := [2, 0, 3, 1], *places)
        expected[tuple(order)] += 1 / 12
    mutants = operator.kernel(rows([2, 0, 3, 1], n=12_000), make_context(ORDERS))
    shares = {order: count / 12_000 for order, count in Counter(map(tuple, mutants)).items()}
    assert shares == pytest.approx(dict(expected), abs=0.015)


def test_they_work_the_deap_way_on_any_run_of_whole_numbers():
    first, second = operators.partially_matched([1, 2, 3, 4, 5], [5, 4, 3, 2, 1])
    assert sorted(first) == sorted(second) == sorted(operators.swap(first)[0]) == [1, 2, 3, 4, 5]


MIXED = Genome(
    Block("real", 1, 0, 1),
    Block("whole", 1, 0, 9, integer=True),
    Block("choice", 1, 0, 4, categorical=True),
    Block("order", 4, permutation=True),
)


def test_mixed_mutation_treats_each_kind_in_its_own_way(make_context, rows):
    parents, context = rows([0.5, 0, 4, 0, 1, 2, 3], n=8000), make_context(MIXED)
    mutants = context.offspring(parents, operators.mixed_mutation.kernel(parents, context))
    changed = mutants.genes != parents.genes
    assert changed.any(axis=1).all()
    assert changed[:, :3].mean(axis=0) == pytest.approx([1 - 0.75 * 0.875] * 3, abs=0.02)
    choices = np.bincount(mutants.genes[changed[:, 2], 2].astype(int))
    assert choices / choices.sum() == pytest.approx([0.25] * 4, abs=0.03)
    steps = np.abs(mutants.genes[changed[:, 0], 0] - 0.5)
    assert np.quantile(steps, 0.05) < 1e-3 and np.quantile(steps, 0.95) > 0.3


def test_mixed_crossover_never_blends_choices(make_context, rows):
    first, second = rows([0.2, 1, 0, 0, 1, 2, 3], n=500), rows([0.8, 8, 4, 3, 2, 1, 0], n=500)
    one, other = operators.mixed_crossover.kernel(first, second, make_context(MIXED))
    assert set(one[:, 2]) == {0, 4} and (one[:, 2] + other[:, 2] == 4).all()
    assert len(set(one[:, 0])) > 100 and len(set(map(tuple, one[:, 3:]))) > 3
    MIXED.repair(one)
