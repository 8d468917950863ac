"""Comparisons of models on shared splits, with stored cells, statistics and reports."""

from typing import TYPE_CHECKING, Any

from evoframe._support import lazy

if TYPE_CHECKING:
    from evoframe.study.reproduction import Reproduction, reproduce
    from evoframe.study.results import Study
    from evoframe.study.running import Status, compare
    from evoframe.study.statistics import Ranking

# Names load on first use, so that a worker starts without the plots and reports.
_HOMES = {
    "reproduction": ("Reproduction", "reproduce"),
    "results": ("Study",),
    "running": ("Status", "compare"),
    "statistics": ("Ranking",),
}

__all__ = ["Ranking", "Reproduction", "Status", "Study", "compare", "reproduce"]


def __getattr__(name: str) -> Any:
    return lazy.find(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
