import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evoframe import evolve, minimize
from evoframe._support.workers import parallel_map
from evoframe.problems import FunctionProblem
from evoframe.study import benchmark, compare

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

LOOPBACK = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def cluster():
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK)
    yield cluster
    with suppress(TimeoutError):  # Dask kills a slow worker, and waits only a second for it
        cluster.close()


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client, parallel_config(backend="dask"):
        client.wait_for_workers(2)
        yield client


def scores(study):
    return study.cells.drop(columns=["fit_seconds", "predict_seconds"])


def test_a_study_survives_losing_the_worker_that_holds_its_data(client, models, tmp_path):
    datasets = {"d": make_classification(2000, 20, random_state=0)}
    models["slow"] = make_pipeline(
        FunctionTransformer(lambda X: time.sleep(0.1) or X), GaussianNB()
    )
    pids, killed = client.run(os.getpid), []

    def kill_one(status):
        if status.done == 3:
            (holders,) = (w for key, w in client.who_has().items() if "evoframe-shared" in key)
            killed.append(pids[holders[0]])
            os.kill(killed[0], signal.SIGKILL)

    study = compare(models, datasets, store=tmp_path, n_jobs=-1, progress=kill_one)
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()
    assert len(list(tmp_path.iterdir())) == 30
    pd.testing.assert_frame_equal(scores(study), scores(compare(models, datasets, n_jobs=1)))


def test_shared_data_outlives_all_its_copies(client):
    rows = np.arange(100_000)
    pids = client.run(os.getpid).values()
    results = parallel_map(
        lambda rows, i: time.sleep(0.05) or rows[i], range(20), shared=rows, n_jobs=-1
    )
    first = next(results)
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    assert [first, *results] == list(range(20))


def test_shared_data_crosses_the_network_once(client):
    def received(dask_scheduler):
        return sum(len(pickle.dumps(task.run_spec)) for task in dask_scheduler.tasks.values())

    noise = np.random.default_rng(0).bytes(2**20)
    results = parallel_map(
        lambda data, i: time.sleep(0.1) or data[i], range(8), shared=noise, n_jobs=-1
    )
    next(results)
    assert 2**20 < client.run_on_scheduler(received) < 1.2 * 2**20
    assert list(results) == list(noise[1:8])


def test_a_cell_that_kills_every_worker_fails_and_the_study_ends(client, data, models, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 1)  # restarts are slow
    impatient = parallel_config(backend="dask", wait_for_workers_timeout=0.001)
    models["crash"] = make_pipeline(FunctionTransformer(lambda X: os._exit(1)), GaussianNB())
    with impatient, pytest.warns(UserWarning, match="worker process died"):
        study = compare(models, {"d": data}, repeats=1, n_jobs=-1)
    assert study.failures["model"].tolist() == ["crash"]


def test_a_cluster_of_one_worker_does_the_work_itself():
    with distributed.Client(n_workers=1, threads_per_worker=1, **LOOPBACK), parallel_config("dask"):
        assert os.getpid() not in parallel_map(
            lambda *_: os.getpid(), range(3), shared=0, n_jobs=-1
        )


def test_evolve_runs_there_with_the_same_result(client):
    def sphere(x):
        if distributed.worker.thread_state.__dict__:
            distributed.get_worker().log_event("fitness", 1)
        return float(np.sum(np.square(x)))

    toolbox = FunctionProblem(sphere, [(-1, 1)] * 3).toolbox(strategy="de")
    there, here = (
        evolve(toolbox, population_size=8, generations=4, seed=0, n_jobs=n) for n in (-1, 1)
    )
    assert (there.best, there.logbook) == (here.best, here.logbook)
    assert client.get_events("fitness")


def test_the_command_line_joins_a_scheduler(client, tmp_path):
    command = ["compare", "iris", "--models", "svm,tree", "--out", tmp_path]
    address = client.scheduler.address
    with distributed.get_task_stream(client) as stream:
        subprocess.run(
            [sys.executable, "-m", "evoframe", *command, "--scheduler", address], check=True
        )
    assert len(pd.read_csv(tmp_path / "study.csv")) == 20 <= len(stream.data)


def test_a_benchmark_runs_there_with_the_same_result(client):
    there, here = (
        benchmark(["de", "ga"], "sphere", max_evaluations=200, seeds=2, n_jobs=n) for n in (-1, 1)
    )
    pd.testing.assert_frame_equal(there.curves, here.curves)


@pytest.mark.filterwarnings("ignore:Points that fail")
def test_an_asynchronous_run_survives_a_killed_worker_and_a_hang(client):
    def simulate(x):
        time.sleep(600 if x[0] == 1 else 0.05)
        return x @ x

    def kill_one(run):
        if run.generation == 1:
            os.kill(pids[0], signal.SIGKILL)

    pids = list(client.run(os.getpid).values())
    options = {"asynchronous": True, "timeout": 2, "on_error": "worst", "callbacks": kill_one}
    result = minimize(
        simulate,
        [(-2, 2)] * 2,
        x0=[1, 1],
        strategy="de",
        executor=client,
        max_evaluations=40,
        **options,
    )
    assert result.evaluations.to_frame()["state"].tolist() == ["failed"] + ["done"] * 39
    assert pids[0] not in client.run(os.getpid).values()
