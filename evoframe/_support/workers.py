"""Workers behind the `Executor` interface: processes, threads, a Dask cluster or the user's own."""

import copyreg
import hashlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import closing, suppress
from copy import copy
from functools import lru_cache, partial
from itertools import repeat
from numbers import Integral
from operator import length_hint
from typing import Any, NamedTuple

_IDLE_SECONDS = 300  # after which a process that waits for reuse exits


class LostCallError(BrokenExecutor):
    """The worker died during the call."""


class CallTimeoutError(TimeoutError):
    """The call was ended at its time limit."""


def _reduce_repeat(values: "repeat[Any]") -> tuple[type, tuple[Any]]:
    if length_hint(values, -1) >= 0:
        raise TypeError("cannot pickle an itertools.repeat that ends")
    return repeat, (next(values),)


if sys.version_info >= (3, 14):  # which no longer pickles the one in DEAP's DeltaPenalty
    copyreg.pickle(repeat, _reduce_repeat)


def worker_count(n_jobs: int | None, executor: Any = None) -> int:
    """Return how many tasks run at once, on `executor` or under joblib's active back end."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all; got {n_jobs!r}.")
    if executor is not None:
        own = sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else 0
        usual = own or getattr(executor, "_max_workers", 0) or os.cpu_count() or 1
        return n_jobs if n_jobs and n_jobs > 0 else usual
    if _backend(n_jobs) is None:
        return 1
    from joblib import effective_n_jobs

    return max(effective_n_jobs(n_jobs), 1)


class Workers:
    """Calls one function on many tasks, with one BLAS thread each. Close it when done.

    Without an `executor`, joblib's active back end says where. Only `reuse` takes processes that
    earlier work has used, and may have left state in.
    """

    def __init__(
        self,
        n_jobs: int | None,
        executor: Any = None,
        timeout: float | None = None,
        reuse: bool = False,
    ) -> None:
        self.count, self._timeout = worker_count(n_jobs, executor), timeout
        backend = _backend(n_jobs) if executor is None else None
        self._client = executor if hasattr(executor, "get_executor") else _client_of(backend)
        self._processes, self._runner = _Processes(_spare if reuse else []), None
        self._own, self._futures = executor is None or self._client is not None, set[Future]()
        self._token = os.urandom(8).hex()
        self._shared: Any = None
        if self._client is not None:
            from evoframe._support.cluster import ClusterExecutor

            executor = ClusterExecutor(self._client, **getattr(backend, "submit_kwargs", {}))
        elif executor is None:
            executor = ThreadPoolExecutor(self.count)
            local = backend is None or type(backend).__module__.startswith("joblib.")
            if not local:
                self._runner = partial(_through_joblib, backend)
            elif timeout or not getattr(backend, "supports_sharedmem", False):
                self._runner = partial(self._processes.call, timeout)
        self._executor = executor
        self.in_threads = isinstance(executor, ThreadPoolExecutor) and not (self._runner or timeout)

    @staticmethod
    def are_asked_for(n_jobs: int | None) -> bool:
        """Whether the work is to leave this process's thread; on a cluster of one it does too."""
        return worker_count(n_jobs) > 1 or _client_of(_backend(n_jobs)) is not None

    def share(self, function: Callable[[Any], Any]) -> None:
        """Name the function for the tasks to come. Workers get it again only if it has changed."""
        if self.in_threads:
            self._shared = function
            return
        parcel = _Parcel.of(function, self._token)
        if self._client is None:
            self._shared = parcel
        else:
            self._shared = self._executor.publish(parcel.key, _checked, *parcel)

    def submit(self, task: Any) -> Future:
        """Start the function on a task."""
        runner = self._runner or partial(_call, self._timeout)
        future = self._executor.submit(runner, self._shared, task)
        self._futures.add(future)
        future.add_done_callback(self._futures.discard)
        return future

    @staticmethod
    def result(future: Future) -> Any:
        """Return what a task gave. A dead worker raises `LostCallError` on a cluster too."""
        if type(error := future.exception()).__name__ == "KilledWorker":
            raise LostCallError(
                "Each worker that tried the call died, also when it ran alone."
            ) from error
        if isinstance(error, SystemExit):
            raise LostCallError(f"The function exited with status {error.code}.") from error
        return future.result()

    def close(self) -> None:
        """Cancel the tasks that wait, and end the calls under way where that can be done."""
        for future in self._futures.copy():
            future.cancel()
        self._processes.close()
        if self._own:
            self._executor.shutdown(wait=False)


def parallel_map(
    function: Callable[[Any, Any], Any],
    tasks: Iterable[Any],
    *,
    shared: Any,
    n_jobs: int | None,
    ordered: bool = True,
    if_lost: Callable[[Any], Any] | None = None,
) -> Generator[Any, None, None]:
    """Yield ``function(shared, task)`` for each task: in order, or else as soon as each is ready.

    `function` and `shared` are sent to each worker once, so tasks must not change them. `n_jobs` is
    as in joblib. A task that kills its worker gives ``if_lost(task)``, or raises `LostCallError`.
    """
    call = partial(function, shared)
    if not Workers.are_asked_for(n_jobs):
        yield from (_call(None, call, task) for task in tasks)
        return
    # Workers that are threads share this limit, and would lift it under one another.
    with one_thread(), closing(Workers(n_jobs, reuse=True)) as workers:
        workers.share(call)
        futures = {workers.submit(task): task for task in tasks}
        for future in futures if ordered else as_completed(futures):
            try:
                yield workers.result(future)
            except LostCallError:
                if if_lost is None:
                    raise
                yield if_lost(futures[future])


def one_thread() -> Any:
    """Return a context in which BLAS and OpenMP use one thread."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _Parcel(NamedTuple):
    """A pickled function, which each process opens once. Without content, it is open already."""

    key: str
    content: bytes = b""

    @classmethod
    def of(cls, function: Callable[[Any], Any], token: str) -> "_Parcel":
        import cloudpickle

        try:
            content = cloudpickle.dumps(function)
        except (pickle.PicklingError, TypeError) as error:
            raise TypeError(
                f"The work cannot be sent to other processes: {error}. Open files, locks and "
                "connections inside the function that uses them, or pass n_jobs=1 and no timeout."
            ) from error
        return cls(token + hashlib.sha256(content).hexdigest(), content)

    def opened(self) -> Callable[[Any], Any]:
        if (function := _opened.get(self.key)) is None:
            function = pickle.loads(self.content)
            _opened.clear()
            _opened[self.key] = function
        return function

    def __call__(self, task: Any) -> Any:
        from joblib import parallel_config

        # The workers are busy already, so a forest inside a task must not fan out again.
        with parallel_config(backend="sequential"):
            return _call(None, self.opened(), task)


_opened: dict[str, Callable[[Any], Any]] = {}


def _call(timeout: float | None, function: Any, task: Any) -> Any:
    if timeout:  # on another's worker, whose own process we may not end
        multiprocessing.current_process().daemon = False  # or it could have no children
        with closing(_Processes(_spare)) as processes:
            return processes.call(timeout, function, task)
    with one_thread():
        return function(task)


class _Process:
    """An executor of one process, since a pool of several breaks when any of them dies."""

    def __init__(self, reused: bool) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        idle_seconds = _IDLE_SECONDS if reused else None
        self.executor = ProcessPoolExecutor(1, timeout=idle_seconds, initializer=_start_worker)
        self.pid, self.key, self.used_at = 0, "", 0.0
        self._lock = threading.Lock()
        self._latest: Any = None  # the future of the latest task

    def submit(self, function: Any, argument: Any) -> Future:
        with self._lock:
            self._latest = self.executor.submit(function, argument)
            return self._latest

    def kill(self) -> None:
        with self._lock:
            # loky's own thread crashes if it is shut down with a task that it has yet to send.
            deadline, task = time.monotonic() + 5, self._latest
            while task and not (task.running() or task.done()) and time.monotonic() < deadline:
                time.sleep(0.001)
            self.executor.shutdown(wait=False, kill_workers=True)  # with the children it still has
        if self.pid and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)  # and those that have lost their parent


_spare: list[_Process] = []
_lock = threading.Lock()  # for taking a process from a list of idle ones


class _Processes:
    """Worker processes, each lent to one call at a time."""

    def __init__(self, idle: list[_Process]) -> None:
        self._idle, self._busy, self._closed = idle, set[_Process](), False

    def call(self, timeout: float | None, parcel: _Parcel, task: Any) -> Any:
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        with _lock:
            if self._closed:
                raise LostCallError("The run has ended.")
            process = self._idle.pop() if self._idle else _Process(self._idle is _spare)
            self._busy.add(process)
        try:
            # Starting up and importing are not on the clock.
            if process.key != parcel.key or time.time() - process.used_at > _IDLE_SECONDS / 2:
                process.pid = process.submit(_arrive, parcel).result()
            future = process.submit(_Parcel(parcel.key), task)
            if wait([future], timeout).not_done:
                raise CallTimeoutError(f"The call was ended after timeout={timeout:g} seconds.")
            if isinstance(error := future.exception(), TerminatedWorkerError):
                raise LostCallError("The worker process died during the call.") from error
        except BaseException as error:
            process.kill()
            if process.key and isinstance(error, TerminatedWorkerError):  # it died while idle
                return self.call(timeout, parcel, task)
            raise
        finally:
            self._busy.discard(process)
        process.key, process.used_at = parcel.key, time.time()
        self._idle.append(process)
        return future.result()

    def close(self) -> None:
        with _lock:
            self._closed = True
        for process in self._busy.copy():
            process.kill()
        while self._idle and self._idle is not _spare:
            self._idle.pop().executor.shutdown(wait=False)


def _start_worker() -> None:
    """Let a worker and all that it starts be ended together, also when its parent is killed."""
    from joblib.externals.loky import process_executor

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(0, signal.SIGKILL)

    # loky would take a function that loads a large model for a leak, and replace its process.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    if sys.platform != "win32":
        os.setsid()
        threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


def _arrive(parcel: _Parcel) -> int:
    parcel.opened()
    with one_thread():
        return os.getpid()


def _backend(n_jobs: int | None) -> Any:
    """joblib's active back end, or None if the work is to stay in this process."""
    if n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules):
        return None
    from joblib.parallel import get_active_backend

    return get_active_backend()[0]


def _client_of(backend: Any) -> Any:
    return backend.client if type(backend).__name__ == "DaskDistributedBackend" else None


def _through_joblib(backend: Any, function: Any, task: Any) -> Any:
    """Make one call on a back end that another library has registered."""
    from joblib import Parallel, delayed

    return Parallel(2, backend=copy(backend))([delayed(function)(task)])[0]


def _checked(key: str, content: bytes) -> _Parcel:
    (parcel := _Parcel(key, content)).opened()
    return parcel
