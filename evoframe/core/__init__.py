"""The loop and its data. Nothing here knows a problem or an algorithm by name."""

from evoframe.core.checkpoint.codec import register_encoder
from evoframe.core.context import Context
from evoframe.core.evaluations import Evaluations
from evoframe.core.genome import ANY, NUMERIC, PERMUTATION, Block, Genome
from evoframe.core.goal import Goal
from evoframe.core.population import Population
from evoframe.core.result import Progress, Result

__all__ = [
    "ANY",
    "NUMERIC",
    "PERMUTATION",
    "Block",
    "Context",
    "Evaluations",
    "Genome",
    "Goal",
    "Population",
    "Progress",
    "Result",
    "register_encoder",
]
