import numpy as np
import pandas as pd
import pytest

import evoframe

NOISES = {
    "even": lambda X: 2 + 0 * X["a"],
    "by the mean": lambda X: 0.3 + 4 * X["a"],
    "by an input outside the equation": lambda X: 0.3 + 4 * X["b"],
    "by a level": lambda X: np.where(X["site"] == "q", 5, 1),
}


def sample(n_rows, noise, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(n_rows), "b": rng.random(n_rows)})
    X["site"] = rng.choice(list("pqr"), n_rows)
    return X, 30 * X["a"] - 10 + noise(X) * rng.normal(size=n_rows)


def fitted(X, y):
    return evoframe.ResponseSurfaceRegressor(generations=1, random_state=0).fit(X, y)


def covered(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level).T
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_quiet_and_noisy_rows_are_covered_alike(noise):
    model = fitted(*sample(1500, noise, 0))
    X, y = sample(6000, noise, 1)
    sizes = np.asarray(noise(X))
    for rows in (sizes <= np.quantile(sizes, 0.2), sizes >= np.quantile(sizes, 0.8)):
        assert covered(model, X, y)[rows].mean() == pytest.approx(0.9, abs=0.055)
    for level in (0.5, 0.99):
        assert covered(model, X, y, level).mean() == pytest.approx(level, abs=0.03)


@pytest.mark.filterwarnings("ignore:.* lies outside")
def test_small_tables_with_many_idle_inputs_are_not_flattered():
    rng, shares = np.random.default_rng(0), []
    for _ in range(12):
        X = rng.uniform(-1, 1, (540, 12))
        y = 3 * X[:, 0] + X[:, 1:5].sum(axis=1) + rng.normal(size=540)
        shares.append(covered(fitted(X[:40], y[:40]), X[40:], y[40:]).mean())
    assert 0.88 < np.mean(shares) < 0.96  # with no allowance for the choice of terms, 0.86


@pytest.mark.filterwarnings("ignore:.* lies outside")
def test_they_widen_with_the_distance_from_the_data():
    X, y = sample(200, NOISES["even"], 0)
    far = pd.DataFrame({"a": [0.9, 1.2, 2, 4], "b": 0.5, "site": "p"})
    model = fitted(X, y)
    assert (np.diff(np.ptp(model.predict_interval(far), axis=1)) > 1).all()
    assert covered(model, far, 30 * far["a"] - 10)[:2].all()


def test_with_groups_they_cover_new_groups():
    rng, shares = np.random.default_rng(0), []
    for _ in range(4):
        site = np.r_[np.repeat(np.arange(25), 12), np.arange(25, 425)]
        X = np.c_[rng.uniform(-1, 1, (425, 3))[site], rng.uniform(-1, 1, 700)]
        y = X[:, 3] + rng.normal(size=425)[site] + rng.normal(0, 0.2, 700)
        model = evoframe.ResponseSurfaceRegressor(generations=0, random_state=0)
        model.fit(X[:300], y[:300], groups=site[:300])
        assert "x3" in model.terms_ and model.n_terms_ <= 5
        shares.append(
            covered(model, X[300:].clip(*np.quantile(X[:300], [0, 1], 0)), y[300:]).mean()
        )
    assert 0.85 < np.mean(shares) < 0.98


def test_skewed_amounts_get_lopsided_intervals_that_stay_positive():
    rng = np.random.default_rng(0)
    X = rng.random((800, 1))
    model = fitted(X, np.exp(3 * X[:, 0] + rng.normal(0, 0.8, 800)))
    (low, high), mean = model.predict_interval(X, 0.99).T, model.predict(X)
    assert (low >= 0).all()
    assert (high - mean > 2 * (mean - low)).all()


@pytest.mark.parametrize("kind", ["memetic-quantity", "paper-quantity"])
def test_they_survive_saving_and_follow_the_front(trained, kind, tmp_path):
    model, X, y = trained(kind)
    evoframe.save(model, tmp_path / "model.json")
    loaded = evoframe.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert covered(loaded.use_front(model.front_["n_terms"].min()), X, y).mean() == pytest.approx(
        0.9, abs=0.05
    )


@pytest.mark.parametrize("level", [0, 1, 90, "0.9", None])
def test_a_level_is_a_probability(bent, level):
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        bent[0].predict_interval(bent[1], level)
