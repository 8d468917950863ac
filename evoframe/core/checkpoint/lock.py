"""One run at a time on a checkpoint."""

from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary, finalize

from filelock import FileLock, Timeout


class Lock:
    """A lock on a hidden file beside the checkpoint. The system frees it if the process dies."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = FileLock(path.with_name(f".{path.name[:200]}.lock"), thread_local=False)
        finalize(self, _release, self._lock)

    def acquire(self, *, stepped: bool) -> bool:
        """Take the lock, and return whether that was news. Refuse if another run has it.

        A run that is `stepped` by ask and tell has no end that we could see, so it makes way for
        the next one in its own process.
        """
        if self._lock.is_locked:
            return False
        if (idle := _stepped.pop(self._path, None)) is not None:
            idle.release()
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise ValueError(
                f"Another run is using the checkpoint {self._path}. Wait for it to end, or give "
                "each run a path of its own."
            ) from None
        if stepped:
            _stepped[self._path] = self
        return True

    def release(self) -> None:
        _release(self._lock)


_stepped: WeakValueDictionary[Path, Lock] = WeakValueDictionary()


def _release(lock: FileLock) -> None:
    if lock.is_locked:
        with suppress(OSError):  # Windows deletes no open file
            Path(lock.lock_file).unlink()
        lock.release(force=True)
