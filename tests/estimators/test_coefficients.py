from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoframe
from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor

sm = pytest.importorskip("statsmodels.api")

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.uniform(20, 80, 300),
        "income": rng.uniform(1e4, 9e4, 300),
        "site": rng.choice(list("abc"), 300),
    }
)
SIGNAL = 0.03 * (X["age"] - 50) + 2e-5 * (X["income"] - 5e4) + (X["site"] == "b")
TARGETS = {
    "identity": 1e6 + 50 * (SIGNAL + rng.normal(size=300)),
    "poisson": rng.poisson(3 * np.exp(SIGNAL)),
    "log": 1000 * np.exp(SIGNAL) * rng.gamma(8, 1 / 8, 300),
    "logit": rng.logistic(size=300) < 2 * SIGNAL,
}
QUICK = {"generations": 0, "random_state": 0}


def design(model, table):
    return model.contributions(X).to_numpy() / table["in_equation"].to_numpy()


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
@pytest.mark.parametrize("rows", ["plain", "weighted", "grouped"])
@pytest.mark.parametrize("link", TARGETS)
def test_the_table_agrees_with_statsmodels(link, rows):
    weights = np.resize([0.5, 1.5] if rows == "weighted" else 1.0, 300)
    groups = np.arange(300) // 7 if rows == "grouped" else None
    y = np.asarray(TARGETS[link], dtype=float)
    model = ResponseSurfaceRegressor(link=link, **QUICK)
    family = sm.families.Tweedie(var_power={"poisson": 1.0, "log": 1.2}.get(link, 0.0))
    if link == "logit":
        model = ResponseSurfaceClassifier(class_weight="balanced", **QUICK)
        family = sm.families.Binomial()
    table = model.fit(X, y, sample_weight=weights, groups=groups).coefficient_table(0.9)
    family = {"identity": sm.families.Gaussian(), "poisson": sm.families.Poisson()}.get(
        link, family
    )
    glm = sm.GLM(
        y, design(model, table), family, var_weights=weights if rows == "weighted" else None
    )
    options = {"scale": None if link == "logit" else "X2", "use_t": link != "logit"}
    if rows == "grouped":
        options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}, "use_t": True}
    reference = glm.fit(tol=1e-12, **options)
    if rows == "weighted":  # HC3 is that of the last step of reweighted least squares
        working = glm.exog @ reference.params + reference.resid_working
        reference = sm.WLS(working, glm.exog, glm.weights).fit(cov_type="HC3", use_t=True)
    # Under the log link, statsmodels' sandwich takes the observed information.
    close = 0.1 if (link, rows != "plain") == ("log", True) else 1e-5
    assert list(table["term"]) == model.terms_ and len(table) > 2
    assert table["estimate"].to_numpy() == pytest.approx(reference.params, rel=1e-5)
    assert table["std_error"].to_numpy() == pytest.approx(reference.bse, rel=close)
    widths = (table["high"] - table["low"]).to_numpy()
    assert widths == pytest.approx(np.ptp(reference.conf_int(0.1), axis=1), rel=max(close, 2e-3))
    ratio = {"logit": "odds_ratio", "poisson": "rate_ratio", "log": "ratio"}.get(link)
    assert [name for name in table if name.endswith("ratio")] == [ratio] * bool(ratio)
    if ratio:
        assert np.allclose(table[f"{ratio}_low"], np.exp(table["low"]))


def test_several_classes_are_measured_against_the_first():
    y = np.digitize(2 * SIGNAL + np.random.default_rng(1).logistic(size=300), [0, 1.5])
    model = ResponseSurfaceClassifier(full_degree=1, degree=1, **QUICK).fit(X[["age"]], y)
    table = model.coefficient_table()
    values = model.contributions(X).to_numpy()[:, :2] / table["in_equation"].to_numpy()[:2]
    reference = sm.MNLogit(y, values).fit(disp=False)
    assert table["estimate"][:2].isna().all()
    assert table["estimate"][2:].to_numpy() == pytest.approx(reference.params.T.ravel(), rel=1e-5)
    assert table["std_error"][2:].to_numpy() == pytest.approx(reference.bse.T.ravel(), rel=1e-5)
    assert "reference" in repr(table)


@pytest.mark.parametrize("kind", ["logit", "poisson"])
def test_a_level_that_separates_gets_a_message_and_spares_the_others(kind):
    table = X.assign(site=X["site"] == "c")
    y = TARGETS[kind] * ~table["site"]
    settings = {"force": ["age", "site"], "degree": 1, **QUICK}
    model = ResponseSurfaceClassifier(**settings)
    if kind == "poisson":
        model = ResponseSurfaceRegressor(link=kind, **settings)
    with pytest.warns(UserWarning, match=r"no finite estimate for \[site = True\], because"):
        estimates = model.fit(table, y).coefficient_table().set_index("term")["estimate"]
    assert np.isnan(estimates["[site = True]"])
    assert 0.01 < estimates["age"] < 0.15


def test_complete_separation_gives_no_numbers():
    model = ResponseSurfaceClassifier(degree=1, **QUICK).fit(X, X["age"] > 50)
    with pytest.warns(UserWarning, match="Separation"):
        assert model.coefficient_table()["std_error"].isna().all()


@pytest.mark.filterwarnings("ignore:Separation")
def test_it_survives_saving_and_follows_the_front(surface, tmp_path):
    model = surface[0]
    evoframe.save(model, tmp_path / "model.json")
    loaded = evoframe.load(tmp_path / "model.json")
    for size in model.front_["n_terms"][:4]:
        table = loaded.use_front(size).coefficient_table()
        pd.testing.assert_frame_equal(table, model.use_front(size).coefficient_table())
        assert len(table) == size


def test_the_printouts_say_what_the_numbers_are(trained):
    model = trained("memetic-quantity")[0]
    assert "shrunk" in str(model)
    assert "take the chosen terms as given" in " ".join(repr(model.coefficient_table()).split())


def test_an_equation_of_forced_terms_is_not_called_shrunk():
    model = ResponseSurfaceRegressor(degree=1, full_degree=1, **QUICK).fit(X, TARGETS["identity"])
    assert "shrunk" not in str(model)


def test_a_file_of_the_first_format_says_what_it_lacks():
    model = evoframe.load(Path(__file__).parents[1] / "fixtures" / "model-v1-regressor.json")
    for ask in (model.coefficient_table, lambda: model.predict_interval(X)):
        with pytest.raises(ValueError, match=r"format version 1.* Fit it again"):
            ask()
