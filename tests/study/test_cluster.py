import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evoframe import evolve, minimize
from evoframe._support.workers import parallel_map
from evoframe.problems import FunctionProblem
from evoframe.study import benchmark, compare

dask, distributed = map(pytest.importorskip, ["dask", "distributed"])
pytestmark = pytest.mark.slow

LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
BOX = [(-2, 2)] * 2
PATIENCE = 600  # seconds that only a test that fails will wait


@contextmanager
def running(**options):
    # By default, a local cluster gives up for good on a worker that takes 15 s to restart.
    limits = ("distributed.deploy.lost-worker-timeout", "distributed.comm.timeouts.connect")
    frugal = {"distributed.worker.profile.enabled": False}
    with dask.config.set(dict.fromkeys(limits, f"{PATIENCE}s") | frugal):
        cluster = distributed.LocalCluster(**options, **LOOPBACK)
        try:
            yield cluster
        finally:
            with suppress(TimeoutError):  # Dask kills a slow worker, and waits only a second for it
                cluster.close()


@pytest.fixture(scope="module")
def cluster():
    with running(n_workers=2, threads_per_worker=1) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client, parallel_config(backend="dask"):
        client.wait_for_workers(2, PATIENCE)
        yield client


def scores(study):
    return study.cells.drop(columns=["fit_seconds", "predict_seconds"])


def kill(client, addresses):
    """Kill workers, and wait until others have taken their place."""
    for pid in client.run(os.getpid, workers=list(addresses)).values():
        os.kill(pid, signal.SIGKILL)
    deadline = time.monotonic() + PATIENCE
    while len(set(client.nthreads()) - set(addresses)) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def holders(client):
    (addresses,) = (w for key, w in client.who_has().items() if "evoframe-shared" in key)
    return addresses


def test_a_study_survives_losing_every_worker_that_holds_its_data(client, data, tmp_path):
    first, gate, store = tmp_path / "first", tmp_path / "gate", tmp_path / "cells"

    class Gated(GaussianNB):
        """Only one fit ends before the gate opens."""

        def fit(self, X, y):
            try:
                first.touch(exist_ok=False)
            except FileExistsError:
                while not gate.exists():
                    time.sleep(0.01)
            return super().fit(X, y)

    def kill_holders(status):
        if status.done == 1:
            kill(client, holders(client))
            gate.touch()

    models = {"gated": Gated()}
    study = compare(models, {"d": data}, repeats=4, store=store, n_jobs=-1, progress=kill_holders)
    assert gate.exists() and len(list(store.iterdir())) == 4
    here = compare(models, {"d": data}, repeats=4, n_jobs=1)
    pd.testing.assert_frame_equal(scores(study), scores(here))


def test_shared_data_crosses_the_network_once(client):
    def received(dask_scheduler):
        return [len(pickle.dumps(task.run_spec)) for task in dask_scheduler.tasks.values()]

    def look(data, place):
        return data[place], sorted(distributed.get_client().run_on_scheduler(received))

    noise = np.random.default_rng(0).bytes(2**20)
    found, sizes = zip(*parallel_map(look, range(4), shared=noise, n_jobs=-1), strict=True)
    assert list(found) == list(noise[:4])
    assert all(largest > 2**20 > 10 * max(others) for *others, largest in sizes)


def test_a_cell_that_kills_every_worker_fails_and_the_study_ends(client, data, models, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 1)  # restarts are slow
    impatient = parallel_config(backend="dask", wait_for_workers_timeout=0.001)
    models["crash"] = make_pipeline(FunctionTransformer(lambda X: os._exit(1)), GaussianNB())
    with impatient, pytest.warns(UserWarning, match="worker process died"):
        study = compare(models, {"d": data}, repeats=1, n_jobs=-1)
    assert study.failures["model"].tolist() == ["crash"]


def test_a_call_that_kills_its_workers_fails_alone(tmp_path):
    """Both calls are on the only worker when it dies, so Dask blames both."""

    def work(started, task):
        if task == "crash":
            while not started.exists():
                time.sleep(0.01)
            os._exit(1)
        if not started.exists():
            started.touch()
            time.sleep(PATIENCE)
        return "finished"

    options = {"shared": tmp_path / "started", "n_jobs": -1, "if_lost": lambda task: "lost"}
    with (
        running(n_workers=1, threads_per_worker=2, scheduler_kwargs={"allowed_failures": 0}) as one,
        distributed.Client(one),
        parallel_config("dask"),
    ):
        assert list(parallel_map(work, ["innocent", "crash"], **options)) == ["finished", "lost"]


def test_a_result_that_is_lost_on_its_way_and_then_fails_gives_the_error(client, tmp_path):
    class Fatal:
        def __reduce__(self):
            os._exit(1)

    def work(flag, task):
        flag.touch(exist_ok=False)
        return Fatal()

    with pytest.raises(FileExistsError):
        list(parallel_map(work, [0], shared=tmp_path / "ran", n_jobs=-1))


def test_a_cluster_of_one_worker_does_the_work_itself():
    with (
        running(n_workers=1, threads_per_worker=1) as one,
        distributed.Client(one),
        parallel_config("dask"),
    ):
        names = parallel_map(lambda *_: distributed.get_worker().name, [1, 2], shared=0, n_jobs=-1)
        assert list(names) == [0, 0]


def test_evolve_runs_there_with_the_same_result(client, cluster):
    def sphere(x):
        return float(np.sum(np.square(x)))

    before = cluster.scheduler.n_tasks
    toolbox = FunctionProblem(sphere, [(-1, 1)] * 3).toolbox(strategy="de")
    there, here = (
        evolve(toolbox, population_size=8, generations=4, seed=0, n_jobs=n) for n in (-1, 1)
    )
    assert (there.best, there.logbook) == (here.best, here.logbook)
    assert cluster.scheduler.n_tasks > before + 4


def test_the_command_line_joins_a_scheduler(client, cluster, tmp_path):
    command = ["compare", "iris", "--models", "svm,tree", "--repeats", "2", "--out", tmp_path]
    command += ["--scheduler", client.scheduler.address]
    before = cluster.scheduler.n_tasks
    subprocess.run([sys.executable, "-m", "evoframe", *command], check=True)
    assert len(pd.read_csv(tmp_path / "study.csv")) == 4 <= cluster.scheduler.n_tasks - before


def test_a_benchmark_runs_there_with_the_same_result(client):
    there, here = (
        benchmark(["de", "ga"], "sphere", max_evaluations=200, seeds=2, n_jobs=n) for n in (-1, 1)
    )
    pd.testing.assert_frame_equal(there.curves, here.curves)


def test_an_asynchronous_run_survives_a_killed_worker(client):
    def kill_one(run):
        if run.generation == 1:
            kill(client, [address])

    address = next(iter(client.nthreads()))
    options = {"strategy": "de", "population_size": 8, "asynchronous": True, "callbacks": kill_one}
    result = minimize(lambda x: x @ x, BOX, executor=client, max_evaluations=40, **options)
    assert result.evaluations.to_frame()["state"].tolist() == ["done"] * 40
    assert address not in client.nthreads()


def test_a_call_that_hangs_is_ended_and_its_worker_lives_on(client):
    workers = client.nthreads()
    with pytest.raises(TimeoutError, match="ended after"):
        minimize(lambda x: time.sleep(PATIENCE), BOX, executor=client, timeout=0.1, seed=0)
    assert client.nthreads() == workers
