import os
import threading
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from deap.tools import DeltaPenalty
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from evoframe._support.workers import parallel_map, worker_count


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(("backend", "n_jobs"), [("loky", 1), ("loky", 2), ("threading", 2)])
def test_results_come_in_order_with_one_blas_thread(backend, n_jobs):
    def work(rows, task):
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        return rows[task], {pool["num_threads"] for pool in pools}

    with threadpool_limits(2), parallel_config(backend=backend):
        before = blas_threads()
        results = list(parallel_map(work, range(9), shared=np.arange(5000) * 2, n_jobs=n_jobs))
        assert blas_threads() == before
    assert results == [(2 * task, {1}) for task in range(9)]


def test_shared_is_packed_once_and_opened_once_by_each_worker():
    packed = []

    class Counted:
        def __reduce__(self):
            packed.append(1)
            return os.urandom, (8,)

    seen = parallel_map(
        lambda token, _: (os.getpid(), token), range(20), shared=Counted(), n_jobs=2
    )
    copies = set(seen)
    assert len(packed) == 1
    assert len(copies) == len({pid for pid, _ in copies})
    assert os.getpid() not in {pid for pid, _ in copies}


def test_a_change_to_shared_between_calls_reaches_the_workers():
    shared = {"offset": 0}
    for offset in (1, 2):
        shared["offset"] = offset
        results = parallel_map(lambda s, t: s["offset"] + t, range(4), shared=shared, n_jobs=2)
        assert list(results) == [offset + task for task in range(4)]


def test_unordered_results_do_not_wait_for_a_slow_task():
    release = threading.Event()

    def work(event, task):
        return task if task or event.wait(30) else None

    with parallel_config(backend="threading"):
        results = parallel_map(work, range(2), shared=release, n_jobs=2, ordered=False)
        assert next(results) == 1
        release.set()
        assert list(results) == [0]


def test_leaving_early_is_quiet():
    with parallel_config(backend="threading"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = parallel_map(lambda _, task: task, range(100), shared=None, n_jobs=2)
        next(results)
        results.close()
    assert not caught


def test_what_cannot_be_sent_is_explained():
    with pytest.raises(TypeError, match="n_jobs=1"):
        list(parallel_map(lambda *_: 0, [1], shared=threading.Lock(), n_jobs=2))


def test_worker_count_follows_joblib():
    assert worker_count(None) == 1
    with parallel_config(backend="threading", n_jobs=3):
        assert (worker_count(None), worker_count(1), worker_count(2)) == (3, 1, 2)
    for wrong in (0, 1.5, "2"):
        with pytest.raises(ValueError, match="n_jobs"):
            worker_count(wrong)


def test_a_delta_penalty_reaches_the_workers():
    penalty = DeltaPenalty(lambda x: x[0] > 0, 99)(lambda x: (x[0],))
    points = [
        type("Point", (list,), {"fitness": SimpleNamespace(weights=(-1,))})([x]) for x in (-1, 2)
    ]
    assert [*parallel_map(lambda f, x: f(x), points, shared=penalty, n_jobs=2)] == [(99,), (2,)]
