"""Refusal of work that cannot fit in memory, before anything is allocated."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 2**26


class TooLargeError(MemoryError, ValueError):
    """The work would need more memory than this process can have."""


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise `TooLargeError`, with the estimate and a way out, if `n_bytes` cannot be had."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := _memory_limit()):
        raise TooLargeError(
            f"{what} would need about {_gib(n_bytes)} of memory, and this process can have "
            f"{_gib(limit)}. {way_out}"
        )


def _memory_limit() -> int:
    """The least of physical memory, a container's limit and the unused address space."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(cap - process.memory_info().vms)
    return int(min(limits))


def _gib(n_bytes: float) -> str:
    # Decimal, because a count of monomials can exceed what a float holds.
    size = Decimal(int(n_bytes)) / 2**30
    return f"{size:,.1f} GiB" if size < 10**9 else f"{size:.1e} GiB"
