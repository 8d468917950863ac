import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.integrate import trapezoid
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import calibration_curve
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from evoframe import plot


@pytest.fixture
def ax():
    return Figure().add_subplot()


def small_print(ax):
    return " ".join(" ".join(text.get_text() for text in ax.texts).split())


class Formula(RegressorMixin, BaseEstimator):
    def __init__(self, formula):
        self.formula = formula

    def fit(self, X, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, X):
        return np.asarray(self.formula(X), float)


@pytest.fixture
def smokers():
    """BMI counts only for smokers, and nobody is both old and heavy."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 60, 600), "bmi": rng.uniform(20, 40, 600)})
    X = X[X["age"] + 2 * X["bmi"] < 115].assign(unused=1.5)
    X["smoker"] = rng.choice(["no", "yes"], len(X), p=[0.8, 0.2])
    return Formula(lambda X: X["age"] + 3 * X["bmi"] * (X["smoker"] == "yes")), X


def test_an_effect_is_scikit_learns_partial_dependence(ax):
    pytest.importorskip("sklearn", minversion="1.7")  # for custom_values
    X = np.random.default_rng(0).normal(size=(150, 3))
    model = LogisticRegression().fit(X, X[:, 0] + X[:, 1] > 0)
    along, mean = plot.effect(model, X, input=1, ax=ax).lines[0].get_data()
    expected = partial_dependence(model, X, [1], custom_values={1: along})["average"][0]
    np.testing.assert_allclose(mean, expected)
    assert (along[0], along[-1]) == (X[:, 1].min(), X[:, 1].max())


def test_an_effect_shows_interactions_and_the_data(smokers, ax):
    model, X = smokers
    plot.effect(model, X, model.predict(X), input="bmi", ax=ax)
    assert {round(np.polyfit(*line.get_data(), 1)[0], 6) for line in ax.lines[1:]} == {0, 3}
    assert sorted(ax.collections[0].get_offsets()[:, 0]) == sorted(X["bmi"])


def test_the_effect_of_a_category_has_a_mark_for_each_level(ax):
    X = pd.DataFrame({"site": ["b", "a", None, "b"]})
    model = Formula(lambda X: X["site"].map({"a": 1, "b": 2}).fillna(7))
    plot.effect(model, X, input="site", ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "missing"]
    assert list(ax.lines[0].get_ydata()) == [1, 2, 7]


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_the_effect_of_a_date_is_not_blurred_by_the_weekday(ax, zone):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900, tz=zone)})
    model = Formula(lambda X: X["day"].dt.year + 100 * (X["day"].dt.day_of_week == 6))
    assert set(plot.effect(model, X, input="day", ax=ax).lines[0].get_ydata()) == {2020, 2021, 2022}


def test_importance_is_the_mean_change_when_shuffled(ax):
    X = np.random.default_rng(0).uniform(size=(1000, 3))
    plot.importance(LinearRegression().fit(X, X @ [3, 0, -9]), X, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x2", "x0", "x1"]
    # Two uniform numbers lie a third apart on average.
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([3, 1, 0], rel=0.1)


def test_a_surface_names_what_it_holds_and_takes_other_values(smokers, ax):
    model, X = smokers
    plot.decision_surface(model, X, model.predict(X), ax=ax)
    assert small_print(ax) == "Held at smoker = no."
    other = Figure().add_subplot()
    plot.decision_surface(
        model, X, model.predict(X), inputs="bmi", fixed={"smoker": "yes"}, ax=other
    )
    assert small_print(other).startswith("Held at smoker = yes, age = ")
    assert np.polyfit(*other.lines[0].get_data(), 1)[0] == pytest.approx(3)
    assert len(other.collections[0].get_offsets()) == (X["smoker"] == "yes").sum()
    with pytest.raises(ValueError, match="Did you mean 'yes'"):
        plot.decision_surface(model, X, fixed={"smoker": "Yes"})


def test_a_surface_fades_only_where_there_are_no_data(smokers, ax):
    veil = plot.decision_surface(*smokers, ax=ax).images[0].get_array()[..., 3]
    assert veil[-1, -1] > 0.8 and not veil[10:60, 10:60].any()
    design = pd.DataFrame([(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)], columns=[*"ab"])
    other = plot.decision_surface(
        Formula(lambda X: X.a - X.b**2), design, ax=Figure().add_subplot()
    )
    assert not other.images[0].get_array()[..., 3].any()


@pytest.mark.parametrize("draw", ["agreement", "residuals", "effect", "decision_surface"])
def test_a_sample_says_so_and_keeps_the_worst_misses(draw, ax):
    X = pd.DataFrame({"x": np.arange(100_000.0)})
    truth, missed = X["x"].to_numpy().copy(), [7, 50_001, 99_000]
    truth[missed] += 1e6
    model = Formula(lambda X: X["x"])
    if draw in ("agreement", "residuals"):
        getattr(plot, draw)(truth, X["x"], ax=ax)
    else:
        getattr(plot, draw)(model, X, truth, ax=ax, **({"input": "x"} if draw == "effect" else {}))
    dots = ax.collections[0].get_offsets()
    assert (dots.max(axis=1) >= 1e6).sum() == len(missed)
    assert f"A sample of {len(dots):,} of 100,000 rows" in small_print(ax)


def test_residuals_are_true_less_predicted_and_all_rows_need_no_note(ax):
    plot.residuals([1, 5], [2, 3], ax=ax)
    assert sorted(ax.collections[0].get_offsets().tolist()) == [[2, -1], [3, 2]]
    assert not ax.texts


def test_constants_and_offsets_do_not_squash_the_contributions(ax):
    class Terms(Formula):
        def contributions(self, X):
            return pd.DataFrame({"constant": 1e6, "log(x)": 5e5 + X["x"], "x": X["x"] / 2})

    plot.contributions(Terms(None), pd.DataFrame({"x": np.linspace(-1, 1, 50)}), ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["log(x) *", "x"]
    assert np.ptp(ax.get_xlim()) < 3


@pytest.fixture
def risks():
    rng = np.random.default_rng(0)
    chance = rng.uniform(size=500)
    return np.where(rng.random(500) < chance**2, "ill", "well"), chance


def test_the_roc_curve_encloses_the_auc_of_either_class(risks, ax):
    y, chance = risks
    plot.roc(y, chance, pos_label="ill", ax=ax)
    plot.roc(y, np.c_[chance, 1 - chance], ax=ax)
    for curve in ax.lines[::2]:
        area = trapezoid(curve.get_ydata(), curve.get_xdata())
        assert area == pytest.approx(roc_auc_score(y == "ill", chance))


def test_the_calibration_curve_is_scikit_learns(risks, ax):
    y, chance = risks
    observed, predicted = calibration_curve(
        y, chance, pos_label="ill", n_bins=10, strategy="quantile"
    )
    curve = plot.calibration(y, chance, pos_label="ill", ax=ax).lines[0]
    np.testing.assert_allclose(curve.get_data(), [predicted, observed])


def test_what_is_no_risk_is_refused(risks):
    y, chance = risks
    with pytest.raises(ValueError, match="two classes"):
        plot.roc([*"abc"], [0.1, 0.2, 0.3])
    with pytest.raises(ValueError, match="not scores"):
        plot.calibration(y, 2 * chance)
    with pytest.raises(ValueError, match="Did you mean 'ill'"):
        plot.roc(y, chance, pos_label="Ill")
    with pytest.raises(ValueError, match="one probability for each"):
        plot.roc(y, chance[1:])


@pytest.fixture
def planets():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": 10 ** rng.uniform(-1, 2, 60), "moons": rng.integers(0, 200, 60)})
    return Formula(lambda X: X["a"] ** 1.5 * (1 + X["moons"] / 100)), X


def test_only_columns_that_span_orders_of_magnitude_get_log_axes(planets):
    model, X = planets
    y, axes = model.predict(X), Figure().subplots(5)
    plot.effect(model, X, y, input="a", ax=axes[0])
    plot.effect(model, X, input="moons", ax=axes[1])
    plot.decision_surface(model, X, y, ax=axes[2])
    plot.agreement(y, y, ax=axes[3])
    plot.agreement(uniform := np.linspace(0.001, 1, 50), uniform, ax=axes[4])
    scales = [f"{ax.get_xscale()} {ax.get_yscale()}" for ax in axes]
    assert scales == ["log log", "linear linear", "log linear", "log log", "linear linear"]


@pytest.mark.parametrize("inputs", ["a", "moons", ["a", "moons"]])
def test_no_curve_is_drawn_beyond_the_data_or_between_whole_numbers(planets, inputs, ax):
    X, asked = planets[1], []
    model = Formula(lambda rows: asked.append(rows) or rows["a"] + rows["moons"])
    plot.decision_surface(model, X, inputs=inputs, ax=ax)
    rows = pd.concat(asked)
    assert (rows.min() >= X.min() - 1e-9).all() and (rows.max() <= X.max() + 1e-9).all()
    assert inputs != "moons" or not np.any(ax.lines[0].get_xdata() % 1)


@pytest.mark.parametrize(
    "levels",
    [
        ["<25", "25-29", "30-34", "100+", "unknown"],
        ["under 5", "5 to 9", "10 to 19", "over 20"],
        ["$500-999", "$1,000-4,999", ">$5,000"],
        ["-10 to -5", "-5 to 0", "0.5-1", "1", ">1"],
        ["site 2", "site 10", "ward 1"],
    ],
)
@pytest.mark.parametrize("kind", [object, "category"])
def test_bands_come_in_their_natural_order(levels, kind):
    X, (left, right) = pd.DataFrame({"band": sorted(levels)}, dtype=kind), Figure().subplots(2)
    plot.effect(Formula(lambda X: X["band"].map(levels.index)), X, input="band", ax=left)
    assert list(left.lines[0].get_ydata()) == list(range(len(levels)))
    shown = plot.confusion(X["band"], X["band"], ax=right).get_xticklabels()
    assert [label.get_text().replace("\\", "") for label in shown] == levels


@pytest.mark.parametrize("step", ["MS", "W", "B"])
def test_a_forecast_goes_on_at_the_dates_own_step(step, ax):
    dates = pd.date_range("2020-01-01", periods=51, freq=step)
    X = pd.DataFrame({"day": dates[:40], "price": np.arange(40) // 30}).iloc[::-1]
    model = Formula(lambda X: X["day"].dt.day_of_year + X["price"])
    model.predict_interval = lambda X: np.add.outer(model.predict(X), [-1, 1])
    fitted, later = plot.forecast(model, X, ax=ax).lines
    assert list(fitted.get_ydata()) == list(model.predict(X)[::-1])
    assert list(later.get_ydata()) == list(dates[40 : 48 if step == "B" else 51].day_of_year + 1)
    assert "90%" in ax.get_legend_handles_labels()[1] and "price = 1" in small_print(ax)
    with pytest.raises(ValueError, match="datetimes"):
        plot.forecast(model, X, input="price")
