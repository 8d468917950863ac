"""Comparisons of models on shared splits, with stored cells, statistics and reports."""

from evoframe.study.reproduction import Reproduction, reproduce
from evoframe.study.results import Study
from evoframe.study.running import Status, compare
from evoframe.study.statistics import Ranking

__all__ = ["Ranking", "Reproduction", "Status", "Study", "compare", "reproduce"]
