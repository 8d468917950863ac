from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest

import evoframe

MODELS = {
    "memetic-binary": ("ResponseSurfaceClassifier", "memetic", "binary"),
    "memetic-multiclass": ("ResponseSurfaceClassifier", "memetic", "multiclass"),
    "memetic-quantity": ("ResponseSurfaceRegressor", "memetic", "quantity"),
    "paper-binary": ("ResponseSurfaceClassifier", "paper", "binary"),
    "paper-multiclass": ("ResponseSurfaceClassifier", "paper", "multiclass"),
    "paper-quantity": ("ResponseSurfaceRegressor", "paper", "quantity"),
    "adaptive-elm": ("EvolutionaryELMClassifier", "adaptive", "multiclass"),
    "paper-elm": ("EvolutionaryELMClassifier", "paper", "binary"),
}


def make_patients():
    """A table with every kind of column, and three targets that depend on it."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(54, 9, 300).round(),
            "dose": rng.normal(-3, 0.02, 300),
            "sex": rng.choice(["male", "female"], 300),
            "ward": pd.Categorical(rng.choice([1, 2, 7], 300)),
            "smoker": rng.random(300) < 0.4,
            "visits": rng.choice([10, 20], 300),
            "site": "north",
        }
    )
    age, dose = (X["age"] - 54) / 9, (X["dose"] + 3) / 0.02
    signal = age + age * dose + dose**2 + 2 * (X["sex"] == "male") - 2 * (X["ward"] == 7)
    signal += X["smoker"] + X["visits"] / 10 + rng.normal(0, 0.3, 300)
    X.loc[::17, "age"] = np.nan
    X.loc[::23, "sex"] = None
    targets = {
        "binary": (signal > 3).map({True: "ill", False: "well"}),
        "multiclass": pd.qcut(signal, 3, labels=["low", "mid", "high"]),
        "quantity": 100 + 10 * signal,
    }
    return X, {task: y.rename("outcome") for task, y in targets.items()}


def make_quick(name, **parameters):
    kind, method, task = MODELS[name]
    settings = {"population_size": 12, "generations": 3, "random_state": 0}
    if method == "memetic":
        settings |= {"population_size": 4, "generations": 1}
    if name == "memetic-quantity":
        settings["link"] = "identity"
    if method == "paper" and "elm" not in name:
        settings |= {"population_size": 150, "generations": 25}
    X, targets = make_patients()
    return getattr(evoframe, kind)(method, **settings | parameters), X, targets[task]


@cache
def fit_once(name):
    model, X, y = make_quick(name)
    return model.fit(X, y), X, y


@pytest.fixture(scope="session")
def quick():
    """From a name in MODELS to an unfitted estimator with a small budget, X and y."""
    return make_quick


@pytest.fixture(scope="session")
def trained():
    """From a name in MODELS to a fitted estimator that the test may change, X and y."""
    return lambda name: deepcopy(fit_once(name))


@pytest.fixture(scope="session")
def bent():
    """A regressor, X and y, with every form of factor and a log link."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.lognormal(3, 0.7, 600),
            "age": rng.integers(18, 80, 600),
            "load": rng.integers(0, 20, 600),
            "site": rng.choice(list("abcdef"), 600),
            "dose": np.where(rng.random(600) < 0.2, np.nan, rng.normal(size=600)),
        }
    )
    logs = 0.5 * np.log(X["size"]) + 0.03 * np.maximum(X["age"] - 50, 0) + 0.6 * (X["load"] > 12)
    logs += 0.5 * X["site"].isin(["b", "e"]) - 0.7 * X["dose"].isna()
    y = np.exp(logs + rng.normal(0, 0.02, 600)).rename("cost")
    return evoframe.ResponseSurfaceRegressor(generations=1, random_state=0).fit(X, y), X, y


@pytest.fixture(scope="session")
def dated():
    """A regressor, X and y, with a trend and a month, weekdays and hours that matter."""
    rng = np.random.default_rng(0)
    hours = np.append(0, rng.integers(0, 730 * 24, 899))
    when = pd.Series(pd.Timestamp("2021-03-01") + pd.to_timedelta(hours, unit="h"))
    X = pd.DataFrame({"price": rng.uniform(0, 10, 900), "when": when})
    y = 50 + 0.05 * (hours // 24) + 20 * (when.dt.day_of_week > 4) + 15 * (when.dt.month == 12)
    y += 12 * when.dt.hour.isin([8, 17]) - X["price"] + rng.normal(0, 0.5, 900)
    model = evoframe.ResponseSurfaceRegressor(link="identity", generations=1, random_state=0)
    model.fit(X, y.rename("sales"))
    X.loc[7, "when"] = pd.NaT
    return model, X, y


@pytest.fixture(params=list(MODELS))
def name(request):
    return request.param


@pytest.fixture(params=[name for name in MODELS if "elm" not in name])
def surface(request, trained):
    return trained(request.param)


@pytest.fixture(scope="session")
def output():
    """What a model's equation or network computes."""
    return lambda model, X: getattr(model, "decision_function", model.predict)(X)
