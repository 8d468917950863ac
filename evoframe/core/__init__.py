"""The loop and its data. Nothing here knows a problem or an algorithm by name."""

from evoframe.core.checkpoint.encoding import register_encoder
from evoframe.core.context import Context
from evoframe.core.genome.numeric import Block, Genome
from evoframe.core.goal import Goal
from evoframe.core.population import Population
from evoframe.core.progress import Progress
from evoframe.core.result import Result

__all__ = [
    "Block",
    "Context",
    "Genome",
    "Goal",
    "Population",
    "Progress",
    "Result",
    "register_encoder",
]
