import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

from evoframe import Optimizer, minimize
from evoframe.space import Choice, Integer, Real

SPACE = {"heat": Real(100, 200), "time": Real(1, 9)}


def loss(x):
    return (x["heat"] - 163) ** 2 / 100 + (x["time"] - 4) ** 2


@settings(max_examples=8)
@given(st.sampled_from([None, "de", "mu_plus_lambda"]), st.randoms(use_true_random=True))
def test_asks_and_tells_in_any_order_use_the_budget_and_lose_nothing(strategy, random):
    lab, told = Optimizer(SPACE, strategy=strategy, max_evaluations=24, seed=0), {}
    while not lab.stop_reason:
        lab.ask(random.randint(0, 7))
        for trial in random.sample(lab.pending, random.randint(0, len(lab.pending))):
            told[trial.id] = loss(trial.x)
            lab.tell(trial.id, told[trial.id])
        assert lab.result().nfev == len(told)
        assert not told or lab.result().fun == min(told.values())
    table = lab.result().evaluations.to_frame()
    assert table["value"].tolist() == loss(table).tolist() == [told[i] for i in range(24)]


@pytest.mark.parametrize("strategy", [None, "de"])
def test_reopening_at_every_step_changes_nothing(strategy, tmp_path):
    def drive(opened):
        with opened() as lab:
            slow = lab.ask()
        for _ in range(6):
            with opened() as lab:
                lab.ask(3)
            with opened() as lab:
                for trial in reversed(lab.pending[1:]):
                    lab.tell(trial.id, loss(trial.x))
        with opened() as lab:
            lab.tell(slow.id, loss(slow.x))
            return lab.result().evaluations.to_frame(), lab.result().history

    options = {"strategy": strategy, "max_evaluations": 19, "seed": 0}
    one = Optimizer(SPACE, **options)
    whole, reopened = (
        drive(lambda: one),
        drive(lambda: Optimizer(SPACE, checkpoint=tmp_path / "lab.npz", **options)),
    )
    pd.testing.assert_frame_equal(whole[0], reopened[0])
    assert whole[1] == reopened[1]
    assert [file.name for file in tmp_path.iterdir()] == ["lab.npz"]


def test_one_at_a_time_it_equals_minimize():
    options = {"strategy": "shade", "max_evaluations": 50, "seed": 0}
    lab = Optimizer(SPACE, **options)
    while not lab.stop_reason:
        trial = lab.ask()
        lab.tell(trial.id, loss(trial.x))
    assert lab.result().history == minimize(loss, SPACE, **options).history


def test_mistakes_are_refused_and_lose_nothing():
    lab = Optimizer(SPACE, n_constraints=1, max_evaluations=3, seed=0)
    assert (lab.result().x, lab.result().success) == (None, False)
    first, second = lab.ask(2)
    lab.tell(first.id, 1.0, constraints=[5])
    for arguments, message in [
        ((first.id, 0.0, [0]), "told already"),
        ((2, 0.0, [0]), "never asked"),
        ((-1, 0.0, [0]), "never asked"),
        ((second.id, 0.0), "n_constraints=1"),
        ((second.id, "low", [0]), "number"),
        ((second.id, None, [0]), "None"),
    ]:
        with pytest.raises(ValueError, match=message):
            lab.tell(*arguments)
    lab.tell(second.id, 2.0, constraints=[-5])
    (last,) = lab.ask(5)
    with pytest.raises(RuntimeError, match="no trial left"):
        lab.ask()
    lab.tell(last.id, np.nan)
    assert (lab.result().fun, lab.result().nfev, lab.stop_reason) == (2, 3, "evaluations")
    assert lab.result().evaluations.to_frame()["state"].tolist() == ["done", "done", "failed"]


def test_a_strategy_that_needs_whole_generations_says_so():
    lab = Optimizer(SPACE, strategy="shade", population_size=6, seed=0)
    assert len(lab.ask(9)) == 6
    with pytest.raises(RuntimeError, match="all 6 pending"):
        lab.ask()
    with pytest.raises(ValueError, match="whole generations"):
        minimize(loss, SPACE, strategy="shade", asynchronous=True)


@pytest.mark.parametrize("strategy", [None, "de"])
def test_no_point_of_a_small_space_is_asked_for_twice(strategy):
    lab, seen = Optimizer({"n": Integer(1, 12)}, strategy=strategy, seed=0), []
    slow = lab.ask()
    while trials := lab.ask(2):
        for trial in trials:
            seen.append(trial.x["n"])
            lab.tell(trial.id, trial.x["n"])
    lab.tell(slow.id, slow.x["n"])
    assert (sorted([*seen, slow.x["n"]]), lab.stop_reason) == ([*range(1, 13)], "exhausted")


def test_ids_go_on_from_a_warm_start_whose_best_is_the_first_result():
    known = pd.DataFrame({"heat": [160, 120, 150], "time": [4, 2, 7], "value": [0.1, 22, None]})
    lab = Optimizer(SPACE, initial=known, seed=0)
    assert (lab.result().fun, lab.result().nfev) == (0.1, 0)
    assert lab.ask() == (2, {"heat": 150, "time": 7})


def test_a_checkpoint_is_refused_under_another_constraint(tmp_path):
    def opened(limit):
        path = tmp_path / "lab.npz"
        return Optimizer(SPACE, constraints=lambda x: x["heat"] - limit, checkpoint=path, seed=0)

    with opened(190) as lab:
        lab.tell(lab.ask().id, 1.0)
    opened(190).close()
    with pytest.raises(ValueError, match="another problem"):
        opened(110)


def test_a_checkpoint_is_refused_for_other_options_or_names(tmp_path):
    path = tmp_path / "lab.npz"
    with Optimizer({"metal": Choice(["tin", "zinc"])}, checkpoint=path) as lab:
        lab.tell(lab.ask().id, 1.0)
    for space in ({"metal": Choice(["zinc", "tin"])}, {"coat": Choice(["tin", "zinc"])}):
        with pytest.raises(ValueError, match="variables was"):
            Optimizer(space, checkpoint=path)


def test_a_warm_start_may_hold_the_whole_space():
    lab = Optimizer({"n": Integer(1, 3)}, initial={"n": [1, 2, 3], "value": [5, 4, 6]})
    assert (lab.ask(1), lab.stop_reason, lab.result().x) == ([], "exhausted", {"n": 2})


def test_a_failed_trial_of_several_objectives_needs_no_constraints():
    lab = Optimizer(SPACE, n_objectives=2, n_constraints=1, strategy="nsga2")
    lab.tell(lab.ask().id, [np.nan, np.nan])
    assert lab.result().evaluations.to_frame()["state"].tolist() == ["failed"]


def test_asking_ends_when_every_point_that_the_constraints_allow_is_pending():
    at_most_one = LinearConstraint(np.ones(2), -np.inf, 1, keep_feasible=True)
    options = {"strategy": "de", "population_size": 4, "seed": 0}
    lab = Optimizer([(0, 1)] * 2, integrality=True, constraints=at_most_one, **options)
    first, _, _ = lab.ask(9)
    lab.tell(first.id, 1.0)
    assert (lab.ask(1), len(lab.pending), lab.stop_reason) == ([], 2, None)
