import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evoframe import EvolutionaryELMClassifier, ResponseSurfaceClassifier, ResponseSurfaceRegressor


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", [ResponseSurfaceClassifier("paper"), EvolutionaryELMClassifier()])
def test_a_huge_category_is_refused_with_a_way_out(model):
    X = pd.DataFrame({"town": np.tile([f"c{row}" for row in range(30_000)], 12)})
    with pytest.raises(ValueError, match=r"GiB.*'town' has 30,000 levels: drop it"):
        model.fit(X, np.arange(len(X)) % 2)


@pytest.mark.parametrize("kind", [ResponseSurfaceClassifier, EvolutionaryELMClassifier])
def test_prediction_works_in_blocks(kind):
    X = np.random.default_rng(0).normal(size=(200, 100))
    small = {"n_hidden": 10} if kind is EvolutionaryELMClassifier else {"degree": 1}
    model = kind(population_size=6, generations=0, random_state=0, **small)
    model.fit(X, X[:, 0] > X[:, 1])
    many = np.tile(X, (400, 1))
    assert peak_bytes(lambda: model.predict(many)) < many.nbytes / 2
    assert_allclose(model.decision_function(many), np.tile(model.decision_function(X), 400))


def test_a_surface_reads_only_the_columns_in_its_equation():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["used", "idle"])
    model = ResponseSurfaceRegressor(generations=0, random_state=0).fit(X, 3 * X["used"])
    assert_array_equal(model.predict(X.assign(idle="unreadable")), model.predict(X))


@pytest.mark.slow
def test_a_product_without_main_effects_is_found_among_a_thousand_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1000))
    y = 2 * X[:, 3] * X[:, 7] - X[:, 20] + rng.logistic(size=len(X)) > 0
    assert {"x3·x7", "x20"} <= {*ResponseSurfaceClassifier(random_state=0).fit(X, y).terms_}
