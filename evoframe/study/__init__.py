"""Comparisons of models or of optimisers, with stored cells, statistics and reports."""

from typing import TYPE_CHECKING, Any

from evoframe._support import lazy

if TYPE_CHECKING:
    from evoframe.study.cross_validation import CrossValidation, cross_validate
    from evoframe.study.models import Study, compare
    from evoframe.study.optimizers.results import Benchmark, benchmark
    from evoframe.study.papers import Reproduction, reproduce
    from evoframe.study.runner import Status
    from evoframe.study.statistics import Ranking
    from evoframe.study.store import Stored, load

# Names load on first use, so that a worker starts without the plots and reports.
_HOMES = {
    "cross_validation": ("CrossValidation", "cross_validate"),
    "models": ("Study", "compare"),
    "optimizers.results": ("Benchmark", "benchmark"),
    "papers": ("Reproduction", "reproduce"),
    "runner": ("Status",),
    "statistics": ("Ranking",),
    "store": ("Stored", "load"),
}

__all__ = [
    "Benchmark",
    "CrossValidation",
    "Ranking",
    "Reproduction",
    "Status",
    "Stored",
    "Study",
    "benchmark",
    "compare",
    "cross_validate",
    "load",
    "reproduce",
]


def __getattr__(name: str) -> Any:
    return lazy.find(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
