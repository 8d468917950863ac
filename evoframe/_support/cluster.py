"""joblib's Dask back end, made to outlast the death of workers."""

import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import cache
from typing import Any

# The latest parcel stays on the cluster, as the loop needs the same one in every generation.
_latest: list[Any] = []


def is_dask(backend: object) -> bool:
    return type(backend).__name__ == "DaskDistributedBackend"


def hardened(backend: Any) -> Any:
    """Return a new back end on the same cluster."""
    return _hardened_class(backend.__class__)(
        client=backend.client,
        wait_for_workers_timeout=backend.wait_for_workers_timeout,
        **backend.submit_kwargs,
    )


def publish(backend: Any, arrive: Callable[[str, bytes], bytes], digest: str, parcel: bytes) -> Any:
    """Return a future of ``arrive(digest, parcel)``.

    Scattered data dies with its worker, but the scheduler can repeat a task that returns it.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future = backend.client.submit(arrive, digest, parcel, key=f"evoframe-shared-{digest}")
    _latest[:] = [future]
    if (error := future.exception()) is not None:
        raise OSError(
            f"The Dask workers cannot load the work: {error}. Install the same versions of "
            "evoframe and of your own modules on the scheduler and on every worker."
        ) from error
    return future


@cache
def _hardened_class(base: Any) -> Any:
    submit = getattr(base, "submit", None) or base.apply_async  # renamed in joblib 1.5

    def effective_n_jobs(self: Any, n_jobs: int) -> int:
        """joblib would work in the caller's process with one worker left, and give up with none."""
        return max(sum(self.client.nthreads().values()), 2)

    def watched(self: Any, batch: Any, callback: Callable[[Any], None]) -> Any:
        """joblib would wait for ever on a task that Dask gives up for killing its workers."""

        def report(future: Any) -> None:
            if (error := future.exception()) is not None:
                callback(BrokenExecutor(str(error)))

        future = submit(self, batch, callback)
        future.add_done_callback(report)
        return future

    methods = {"effective_n_jobs": effective_n_jobs, submit.__name__: watched}
    return type(base.__name__, (base,), methods)
