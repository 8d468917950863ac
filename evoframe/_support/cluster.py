"""Tasks on a Dask cluster, as its client's own futures, which outlast the death of workers."""

import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor
from typing import Any

# The latest parcel stays on the cluster, as the loop needs the same one in every generation.
_latest: list[Any] = []


def is_dask(backend: object) -> bool:
    return type(backend).__name__ == "DaskDistributedBackend"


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


def results(
    backend: Any, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], ordered: bool
) -> Generator[Any, None, None]:
    """Yield the result of each call. Closing the generator cancels the rest."""
    from distributed import KilledWorker, as_completed

    client, options = backend.client, {"pure": False, **backend.submit_kwargs}
    futures = [client.submit(function, *arguments, **options) for arguments in calls]
    try:
        for future in futures if ordered else as_completed(futures, loop=client.loop):
            yield future.result()
    except KilledWorker as error:
        raise BrokenExecutor(str(error)) from error
    finally:
        client.cancel(futures)
