import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.optimize import NonlinearConstraint, approx_fprime
from scipy.spatial.distance import pdist

from evoframe import Optimizer, minimize
from evoframe.operators.strategies.gaussian_process import GaussianProcess
from evoframe.operators.strategies.surrogate import _log_improvement
from evoframe.space import Choice, Integer, Permutation, Real

BOX = [(-2, 2)] * 2


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def valley(x):
    return 100 * (x[0] + x[1] - 2.2) ** 2 + (x[0] - x[1] - 0.8) ** 2


def search(f, bounds=BOX, budget=25, seed=0, **options):
    return minimize(f, bounds, strategy="surrogate", max_evaluations=budget, seed=seed, **options)


def points_of(result):
    return result.evaluations.finished().genes


def test_the_gradient_of_the_likelihood_is_its_slope(rng):
    points = rng.normal(size=(20, 3))
    values = (points**2).sum(axis=1) + np.sin(3 * points[:, 0])
    model = GaussianProcess(points, values, 2.0, None, 1, noisy=True)
    at = model.parameters / model._step + 0.1
    slopes = approx_fprime(at, lambda x: model._loss(x)[0], 1e-6)
    metric = slopes[8:].reshape(3, 3)  # of which only the lower triangle is read
    expected = np.append(slopes[:8], (metric + metric.T) / 2)
    assert model._loss(at)[1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("gain", [-8, -1, 0, 3, 60])
def test_expected_improvement_is_its_integral(gain):
    area = integrate.quad(lambda y: y * stats.norm.pdf(y, gain, 2), 0, 90, points=[60], epsabs=0)[0]
    assert _log_improvement(np.array(gain), np.array(2.0)) == pytest.approx(np.log(area))


def test_it_is_the_default_when_evaluations_are_few_and_follows_a_narrow_valley():
    found = minimize(valley, BOX, max_evaluations=25, seed=0)
    assert found.fun < 1e-3
    assert np.array_equal(points_of(found), points_of(search(valley)))


def test_it_begins_at_the_centre_unless_it_is_given_a_start():
    space = {"rate": Real(1e-4, 1, log=True), "depth": Integer(2, 10)}
    assert Optimizer(space, seed=0).ask().x == pytest.approx({"rate": 0.01, "depth": 6})
    assert Optimizer(BOX, x0=[1, 2], seed=0).ask().x.tolist() == [1, 2]


def test_units_and_origins_make_no_difference():
    scale, shift = np.array([1e-6, 1e5]), np.array([3e-6, -7e5])
    plain = search(lambda x: (valley(x), [x[0] - 1]), budget=7, n_constraints=1)

    def scaled(y):
        x = (y - shift) / scale
        return 1e-9 * valley(x) - 1e-7, [1e8 * (x[0] - 1)]

    other = search(scaled, (np.array(BOX).T * scale + shift).T, 7, n_constraints=1)
    assert (points_of(other) - shift) / scale == pytest.approx(points_of(plain), abs=0.02)


def test_an_optimum_on_a_curved_constraint_is_found():
    found = search(sum, constraints=lambda x: x @ x - 1)
    assert found.success and found.fun == pytest.approx(-(2**0.5), abs=0.01)


def test_an_equality_is_met():
    found = search(sum, constraints=NonlinearConstraint(lambda x: x @ x, 1, 1))
    assert found.success and found.fun == pytest.approx(-(2**0.5), abs=0.02)


@pytest.mark.filterwarnings("ignore:The fitness")
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_region_that_fails_is_avoided(bad):
    found = search(lambda x: bad if x[0] + x[1] > -0.5 else (x + 1) @ (x + 1), budget=30)
    assert found.fun < 0.02
    assert (points_of(found)[10:].sum(axis=1) > -0.5).mean() <= 0.35  # at random it is 0.62


def test_a_flat_function_is_covered_evenly():
    assert pdist(points_of(search(lambda x: 1.0, budget=12))[4:]).min() > 0.7


def test_the_best_option_is_found_with_its_own_variables():
    options = [{"depth": Integer(1, 30)}, {"rate": Real(1e-4, 1, log=True)}, {"plain": True}]

    def error(x):
        model = x["model"]
        if "rate" in model:
            return np.log10(model["rate"] / 0.02) ** 2
        return 0.3 + abs(model.get("depth", 0) - 7) / 10

    found = search(error, {"model": Choice(options)})
    assert found.x["model"]["rate"] == pytest.approx(0.02, rel=0.2)


def test_a_bad_option_is_not_tried_over_and_over_beside_a_crowd_of_known_points(rng):
    def f(point):
        x, y, bad = point["x"], point["y"], point["kind"] == "bad"
        return np.exp(-x - y) - bad, [x**2 + y**2 - 2 + 5 * bad]

    crowd = 1 - rng.normal(size=(40, 2)) * np.geomspace(1e-6, 0.1, 40)[:, None]
    known = pd.DataFrame(crowd, columns=["x", "y"]).assign(kind="good")
    known["value"], (known["constraint"],) = f(known)
    space = {"x": Real(-2, 2), "y": Real(-2, 2), "kind": Choice(["good", "bad"])}
    found = search(f, space, 12, n_constraints=1, initial=known)
    assert (found.evaluations.to_frame()["kind"] == "bad").sum() <= 8


def test_a_variable_without_bounds_is_followed_far_from_its_start():
    found = search(lambda x: (x[0] - 300) ** 2, None, x0=[1.0])
    assert found.x[0] == pytest.approx(300, abs=1)


def test_two_objectives_give_a_spread_front():
    def distances(x):
        return (x - 1) @ (x - 1), (x + 1) @ (x + 1)

    front = minimize(distances, BOX, n_objectives=2, max_evaluations=30, seed=0).x
    on_line = front[abs(front[:, 0] - front[:, 1]) < 0.1, 0]
    assert len(on_line) >= 10 and np.ptp(on_line) > 1.5


def test_pending_points_are_kept_apart_and_a_warm_start_is_used(rng):
    known = pd.DataFrame(rng.uniform(-2, 2, (12, 2)), columns=["x0", "x1"])
    known["value"] = valley(known.to_numpy().T)
    asked = np.array([trial.x for trial in Optimizer(BOX, initial=known, seed=0).ask(6)])
    assert pdist(asked).min() > 1e-3
    assert valley(asked.T).min() < known["value"].min() / 10


def test_its_options_are_set_like_those_of_any_strategy():
    found = search(valley, budget=10, parts={"vary.batch_size": 3, "vary.exploration": 0})
    assert [entry["evaluations"] for entry in found.history] == [4, 7, 10]


@pytest.mark.parametrize("bounds", [[(0, 1)] * 41, {"order": Permutation(4)}])
def test_a_space_that_it_cannot_model_is_refused(bounds):
    with pytest.raises((ValueError, TypeError), match=r"at most 40|permutation"):
        search(lambda x: 0, bounds)


@pytest.mark.parametrize("noise", [1e-9, 1.0])
def test_a_laboratory_is_asked_for_repeats_or_for_points_that_differ(noise, rng):
    lab, asked = Optimizer(BOX, noisy=True, max_evaluations=40, seed=0), []
    while trials := lab.ask(3):
        for trial in reversed(trials):
            asked.append((trial.x, (trial.x - 1) @ (trial.x - 1) * 3 + noise * rng.normal()))
            lab.tell(trial.id, asked[-1][1])
    distances, found = pdist([x for x, _ in asked]), lab.result()
    assert distances[distances > 0].min() > 3e-3
    assert np.linalg.norm(found.x - 1) < 0.3
    fresh = [value for x, value in asked if np.array_equal(x, found.x)][-4:]
    assert len(fresh) == 4 and found.fun == pytest.approx(np.mean(fresh), abs=noise)


@pytest.mark.parametrize("strategy", ["de", "ga", "cma", "lshade"])
@pytest.mark.parametrize("budget", [27, 211])
def test_under_noise_any_strategy_ends_with_fresh_measurements(strategy, budget, rng):
    options = {"strategy": strategy, "max_evaluations": budget, "seed": 0}
    found = minimize(lambda x: x @ x + rng.normal(), BOX, noisy=True, **options)
    rows = found.evaluations.finished()
    assert found.nfev == budget and np.array_equal(rows.genes[-1], found.x)
    means = rows.objectives[::-1, 0].cumsum() / np.arange(1, budget + 1)
    assert np.isclose(means[: budget // 5], found.fun).any()
