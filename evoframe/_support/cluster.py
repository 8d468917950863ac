"""A Dask client behind the `Executor` interface.

Dask's own executor never answers if a result is lost with its worker and then fails, and it fails
every task that was queued on the workers that one task has killed.
"""

import asyncio
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from distributed import KilledWorker


class ClusterExecutor(Executor):
    """Submits calls with `options`. A call that is blamed for dead workers is tried again alone."""

    def __init__(self, client: Any, **options: Any) -> None:
        self._client, self._options = client, {"pure": False, **options}
        self._published: Any = None
        self._turn, self._under_way = asyncio.Lock(), set[asyncio.Task]()

    def publish(self, key: str, make: Callable[..., Any], *arguments: Any) -> Any:
        """Return a future for calls to share. Scattered data would die with its worker."""
        if self._published is None or key not in self._published.key:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = self._client.submit(make, *arguments, key=f"evoframe-shared-{key}")
            if (error := future.exception()) is not None:
                raise OSError(
                    f"The Dask workers cannot load the work: {error}. Install the same versions of "
                    "evoframe and of your own modules on the scheduler and on every worker."
                ) from error
            self._published = future
        return self._published

    def submit(self, *call: Any, **keywords: Any) -> Future:
        return asyncio.run_coroutine_threadsafe(self._run(call), self._client.loop.asyncio_loop)

    async def _run(self, call: tuple[Any, ...]) -> Any:
        async with self._turn:
            self._under_way.add(attempt := asyncio.create_task(self._attempt(call)))
            attempt.add_done_callback(self._under_way.discard)
        try:
            return await attempt
        except KilledWorker:
            async with self._turn:  # so that no other call starts
                if self._under_way:
                    await asyncio.wait(self._under_way)
                if self._published.status == "error":  # it too can be blamed
                    await self._published.retry()
                return await self._attempt(call)

    async def _attempt(self, call: tuple[Any, ...]) -> Any:
        future = self._client.submit(*call, **self._options)
        try:
            # The client fetches results together, so cancelling one fetch would cancel others.
            return await asyncio.shield(future.result())
        finally:
            future.release()
