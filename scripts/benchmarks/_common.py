"""What the benchmarks share. Import it before NumPy, so that every library gets one thread."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"


def timed(work: Callable[..., Any], *args: Any, **options: Any) -> tuple[float, Any]:
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = work(*args, **options)
    return time.perf_counter() - start, result


def quickest(works: Sequence[Callable[..., Any]], *args: Any) -> list[tuple[float, Any]]:
    """Time the works in turn, three times over, and return each one's least CPU time and result."""

    def once(work: Callable[..., Any]) -> tuple[float, Any]:
        start = time.process_time()
        result = work(*args)
        return time.process_time() - start, result

    rounds = [[once(work) for work in works] for _ in range(3)]
    return [min(runs, key=lambda run: run[0]) for runs in zip(*rounds, strict=True)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def seeded(model: Any, seed: int) -> Any:
    """Copy a model with every `random_state` set, as a study does for its split of that number."""
    from sklearn.base import clone

    names = [name for name in model.get_params() if name.endswith("random_state")]
    return clone(model).set_params(**dict.fromkeys(names, seed))
