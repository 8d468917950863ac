"""Comparisons of models or of optimisers, with stored cells, statistics and reports."""

from typing import TYPE_CHECKING, Any

from evoframe._support import lazy

if TYPE_CHECKING:
    from evoframe.study.optimizers.results import Benchmark
    from evoframe.study.optimizers.running import benchmark
    from evoframe.study.reproduction import Reproduction, reproduce
    from evoframe.study.results import Study
    from evoframe.study.running import compare
    from evoframe.study.scheduling import Status
    from evoframe.study.statistics import Ranking

# Names load on first use, so that a worker starts without the plots and reports.
_HOMES = {
    "optimizers.results": ("Benchmark",),
    "optimizers.running": ("benchmark",),
    "reproduction": ("Reproduction", "reproduce"),
    "results": ("Study",),
    "running": ("compare",),
    "scheduling": ("Status",),
    "statistics": ("Ranking",),
}

__all__ = [
    "Benchmark",
    "Ranking",
    "Reproduction",
    "Status",
    "Study",
    "benchmark",
    "compare",
    "reproduce",
]


def __getattr__(name: str) -> Any:
    return lazy.find(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
