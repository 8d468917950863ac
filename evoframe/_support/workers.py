"""Tasks on joblib's workers, with their common data sent once and one BLAS thread each."""

import copyreg
import hashlib
import pickle
import sys
import tempfile
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from functools import lru_cache
from itertools import repeat
from numbers import Integral
from operator import length_hint
from pathlib import Path
from typing import Any, TypeVar

from evoframe._support import cluster

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")

_SMALL_PARCEL = 4096  # bytes; cheaper to send along than to put in a file
_LOCAL_BACKENDS = ("LokyBackend", "MultiprocessingBackend")

# A worker keeps its latest parcel: the loop sends the same one in every generation.
_opened: dict[str, Any] = {}


def _reduce_repeat(values: "repeat[Any]") -> tuple[type, tuple[Any]]:
    if length_hint(values, -1) >= 0:
        raise TypeError("cannot pickle an itertools.repeat that ends")
    return repeat, (next(values),)


if sys.version_info >= (3, 14):  # which no longer pickles the one in DEAP's DeltaPenalty
    copyreg.pickle(repeat, _reduce_repeat)


def worker_count(n_jobs: int | None) -> int:
    """Return how many tasks `parallel_map` would run at once under joblib's active back end."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all; got {n_jobs!r}.")
    if n_jobs == 1:
        return 1
    from joblib import effective_n_jobs

    return max(effective_n_jobs(n_jobs), 1)


def parallel_map(
    function: Callable[[Shared, Task], Answer],
    tasks: Iterable[Task],
    *,
    shared: Shared,
    n_jobs: int | None,
    ordered: bool = True,
) -> Generator[Answer, None, None]:
    """Yield ``function(shared, task)`` for each task.

    Parameters
    ----------
    function, shared
        Sent to each worker once. Lambdas and functions of ``__main__`` will do. Tasks must not
        change `shared`, because a worker keeps its copy.
    tasks
        What differs between the calls.
    n_jobs
        As in joblib; None follows ``joblib.parallel_config``, and 1 always stays in this process.
    ordered
        False yields each result as soon as it is ready.

    Raises
    ------
    concurrent.futures.BrokenExecutor
        If a task kills its worker; on Dask, after the scheduler's retries.
    """
    if (backend := _backend(n_jobs)) is None:
        for task in tasks:
            yield _call(function, shared, task)
        return
    if cluster.is_dask(backend):
        digest, parcel = _send((function, shared), backend, ExitStack())
        calls = ((digest, parcel, task) for task in tasks)
        with _one_thread():
            yield from cluster.results(backend, _open_and_call, calls, ordered)
        return
    from joblib import Parallel, delayed

    streams = backend.supports_return_generator
    kind = "generator" if ordered else "generator_unordered"
    parallel = Parallel(n_jobs, batch_size=1, return_as=kind if streams else "list")
    with ExitStack() as cleanup:
        # Workers that are threads share this limit, and would lift it under one another.
        cleanup.enter_context(_one_thread())
        if getattr(backend, "supports_sharedmem", False):
            answers = parallel(delayed(_call)(function, shared, task) for task in tasks)
        else:
            digest, parcel = _send((function, shared), backend, cleanup)
            answers = parallel(delayed(_open_and_call)(digest, parcel, task) for task in tasks)
        if streams:
            cleanup.callback(_abandon, answers)
        for answer in answers:  # noqa: UP028 (`yield from` would close them with a warning)
            yield answer


def _backend(n_jobs: int | None) -> Any:
    """joblib's active back end, or None if the work stays in this process."""
    if n_jobs == 1:
        return None
    from joblib.parallel import get_active_backend

    backend = get_active_backend()[0]
    return backend if cluster.is_dask(backend) or worker_count(n_jobs) > 1 else None


def _send(content: object, backend: Any, cleanup: ExitStack) -> tuple[str, Any]:
    """Put `content` where workers can fetch it; return its digest and what stands for it."""
    from joblib import wrap_non_picklable_objects

    try:
        parcel = pickle.dumps(wrap_non_picklable_objects(content, keep_wrapper=False))
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(
            f"The work cannot be sent to other processes: {error}. Open files, locks and "
            "connections inside the function that uses them, or pass n_jobs=1."
        ) from error
    digest = hashlib.sha256(parcel).hexdigest()
    if cluster.is_dask(backend):
        return digest, cluster.publish(backend, _arrive, digest, parcel)
    if type(backend).__name__ in _LOCAL_BACKENDS and len(parcel) > _SMALL_PARCEL:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="evoframe-"))
        path = Path(folder, digest)
        path.write_bytes(parcel)
        return digest, path
    return digest, parcel


def _arrive(digest: str, parcel: bytes) -> bytes:
    """Open the parcel once, to learn early whether the workers can."""
    _open(digest, parcel)
    return parcel


def _open(digest: str, parcel: bytes | Path) -> Any:
    if (content := _opened.get(digest)) is None:
        content = pickle.loads(parcel.read_bytes() if isinstance(parcel, Path) else parcel)
        _opened.clear()
        _opened[digest] = content
    return content


def _open_and_call(digest: str, parcel: bytes | Path, task: object) -> Any:
    from joblib import parallel_config

    function, shared = _open(digest, parcel)
    # The workers are busy already, so a forest inside a task must not fan out again.
    with parallel_config(backend="sequential"):
        return _call(function, shared, task)


def _call(function: Callable[[Shared, Task], Answer], shared: Shared, task: Task) -> Answer:
    with _one_thread():
        return function(shared, task)


def _abandon(answers: Generator[Any, None, None]) -> None:
    """Cancel what is still running, without joblib's advice about unused results."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
        answers.close()


def _one_thread() -> Any:
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
