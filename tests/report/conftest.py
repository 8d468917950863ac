import numpy as np
import pandas as pd
import pytest

from evoframe import EvolutionaryELMClassifier, ResponseSurfaceClassifier, ResponseSurfaceRegressor

QUICK = {"population_size": 6, "generations": 1, "random_state": 0}


@pytest.fixture(scope="session")
def table():
    """Awkward names. Only "$x$" and "<b>" matter, and "_noise" has gaps."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (300, 3)), columns=["_noise", "$x$", "<b>"])
    X.loc[::9, "_noise"] = np.nan
    return X.assign(**{'a"b': rng.choice(["=1+1", "$\\bad{$", None], 300)})


@pytest.fixture(scope="session")
def height(table):
    noise = np.random.default_rng(1).normal(0, 0.2, len(table))
    return (2 * table["$x$"] + table["<b>"] ** 2 - 1 + noise).rename("</title>$^$")


@pytest.fixture(scope="session")
def labels(height):
    return height.gt(0).map({False: "$\\no{$", True: "_<i>yes"})


@pytest.fixture(scope="session")
def classifier(table, labels):
    return ResponseSurfaceClassifier(**QUICK).fit(table, labels)


@pytest.fixture(scope="session")
def regressor(table, height):
    return ResponseSurfaceRegressor(**QUICK).fit(table, height)


@pytest.fixture(scope="session")
def elm(table, labels):
    return EvolutionaryELMClassifier("paper", **QUICK).fit(table, labels)
