"""Timeouts, dead workers and asynchronous runs. No test here depends on how long anything takes."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from evoframe import evolve, minimize
from evoframe.problems import FunctionProblem

BOX = [(-2, 2)] * 2
DE = {"strategy": "de", "population_size": 6, "seed": 0}


def is_gone(pid):
    try:
        psutil.Process(pid).wait(0.1)
    except psutil.TimeoutExpired:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        pass
    return True


@pytest.mark.parametrize("strategy", ["de", "mu_plus_lambda", "auto"])
def test_an_asynchronous_run_goes_on_past_a_straggler(strategy):
    others_done, calls = threading.Event(), []

    def f(x):
        calls.append(1)
        if len(calls) == 40:
            others_done.set()
        return x @ x if x.tolist() != [2, 2] or others_done.wait(60) else np.nan

    with ThreadPoolExecutor(3) as pool:
        options = {"executor": pool, "asynchronous": True, "max_evaluations": 40, "seed": 0}
        result = minimize(f, BOX, x0=[2, 2], strategy=strategy, **options)
    table = result.evaluations.to_frame()
    assert (len(calls), result.nfev, table.loc[0, "value"]) == (40, 40, 8)
    assert result.fun == table["value"].min()
    assert sum(result.history.select("nevals")) == 40


def test_an_asynchronous_generation_is_as_many_offspring_as_the_population():
    toolbox = FunctionProblem(lambda x: x @ x, BOX).toolbox("de")
    result = evolve(toolbox, asynchronous=True, population_size=8, generations=5, seed=0)
    assert len(result.logbook) == 6
    assert 40 < result.n_evaluations <= 48


def test_an_asynchronous_run_takes_a_warm_start():
    known = {"x0": [0], "x1": [0], "value": [-1], "constraint": [0]}
    with ThreadPoolExecutor(2) as pool:
        options = {"executor": pool, "asynchronous": True, "max_evaluations": 9, **DE}
        result = minimize(lambda x: (x @ x, [x[1]]), BOX, n_constraints=1, initial=known, **options)
    assert (result.fun, result.nfev) == (-1, 9)


@pytest.mark.slow
def test_workers_bring_no_state_from_an_earlier_run():
    class Counter:
        calls = 0

        def __call__(self, x):
            self.calls += 1
            return self.calls

    f = Counter()
    assert [minimize(f, BOX, n_jobs=2, max_evaluations=6, **DE).fun for _ in range(2)] == [1, 1]


def test_an_error_on_a_worker_keeps_its_type_its_place_and_its_point():
    def f(x):
        return 1 // int(x[0] != 2)

    with pytest.raises(ZeroDivisionError, match=r"(?s), in f.*failed at \[2.0, 0.0\]"):
        minimize(f, BOX, x0=[2, 0], n_jobs=2, **DE)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Points that fail")
@pytest.mark.parametrize(("n_jobs", "asynchronous"), [(None, False), (2, False), (2, True)])
def test_only_the_call_that_hangs_or_dies_fails(n_jobs, asynchronous, tmp_path):
    def f(x):
        if x[0] == 2:
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            (tmp_path / "child").write_text(str(child.pid))
            child.wait()
        return os._exit(9) if x[1] == 2 else x @ x

    options = {"n_jobs": n_jobs, "asynchronous": asynchronous, "timeout": 2, "max_evaluations": 9}
    initial = [[0, 1], [2, 0], [1, 2]]
    result = minimize(f, BOX, initial=initial, on_error="worst", **options, **DE)
    table = result.evaluations.to_frame()
    assert (table["state"] == "failed").tolist() == (
        (table["x0"] == 2) | (table["x1"] == 2)
    ).tolist()
    assert "timeout=2" in table.loc[1, "error"]
    assert "died" in table.loc[2, "error"]
    assert is_gone(int((tmp_path / "child").read_text()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda: time.sleep(600), TimeoutError),
        (lambda: os._exit(1), BrokenExecutor),
        (sys.exit, BrokenExecutor),
    ],
)
def test_by_default_a_hang_or_a_death_ends_the_run_with_all_that_was_finished(fault, error):
    with pytest.raises(error, match=r"failed at \[2.0, 0.0\]") as raised:
        minimize(lambda x: x[0] < 2 or fault(), BOX, initial=[[0, 1], [2, 0]], timeout=1, **DE)
    assert raised.value.result.x.tolist() == [0, 1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Points that fail")
def test_a_death_among_quick_calls_that_were_sent_together_fails_one():
    options = DE | {"population_size": 20, "max_evaluations": 60, "on_error": "worst"}
    fatal = minimize(lambda x: x @ x, BOX, **options).evaluations.finished().genes[44]

    def f(x):
        return os._exit(1) if (x == fatal).all() else x @ x

    table = minimize(f, BOX, n_jobs=2, **options).evaluations.to_frame()
    assert (len(table), table.index[table["state"] == "failed"].tolist()) == (60, [44])


KILLED = """
import os, signal, sys, time
from evoframe import minimize

def f(x):
    with open("calls", "a") as calls:
        print(os.getpid(), *x, file=calls)
    if sys.argv[1] == "first" and len(open("calls").readlines()) >= 15:
        os.kill(parent, signal.SIGKILL)
        time.sleep(600)
    time.sleep(0.02)
    return x @ x

parent = os.getpid()
options = {"n_jobs": 2, "asynchronous": sys.argv[2] == "True", "checkpoint": "run.npz", "seed": 0}
print(minimize(f, [(-2, 2)] * 2, strategy="de", max_evaluations=30, **options).nfev)
"""


@pytest.mark.slow
@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_kill_leaves_no_worker_and_repeats_only_the_calls_under_way(asynchronous, tmp_path):
    for turn in ("first", "second"):  # the output ends only when every worker has
        command = [sys.executable, "-c", KILLED, turn, str(asynchronous)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    calls = np.loadtxt(tmp_path / "calls")
    assert done.stdout == "30\n", done.stderr
    assert len(calls) <= 30 + 3 + 4  # under way or just ended, and to recognise the function
    assert all(map(is_gone, map(int, set(calls[:, 0]))))


def test_slow_calls_are_not_held_back_because_earlier_ones_were_brief(tmp_path):
    path, logged = tmp_path / "run.npz.log", []

    def f(x):
        deadline = time.monotonic() + 10 * (len(logged) == 7)  # to wait for the first slow result
        while time.monotonic() < deadline and path.stat().st_size == logged[6]:
            time.sleep(0.01)
        logged.append(path.stat().st_size if path.exists() else 0)
        time.sleep(0.02 * (len(logged) > 6))
        return x @ x

    with ThreadPoolExecutor(1) as pool:
        minimize(f, BOX, executor=pool, max_evaluations=12, checkpoint=tmp_path / "run.npz", **DE)
    assert logged[7] > logged[6]


@pytest.mark.slow
def test_a_worker_may_keep_a_large_model():
    def f(x):
        if not hasattr(sys, "model"):
            sys.model = np.ones(45_000_000)
            time.sleep(1.1)  # loky looks for leaks once a second
        return os.getpid()

    result = minimize(f, BOX, timeout=60, max_evaluations=6, **DE)
    assert result.evaluations.to_frame()["value"].nunique() == 1


@pytest.mark.slow
def test_a_worker_that_dies_while_idle_fails_no_call():
    def kill(run):
        if run.generation == 0:
            psutil.Process(int(run.best.fitness.values[0])).kill()
            time.sleep(1)

    options = {"timeout": 60, "max_evaluations": 12, "callbacks": kill, **DE}
    result = minimize(lambda x: os.getpid(), BOX, **options)
    assert result.evaluations.to_frame()["value"].nunique() == 2
