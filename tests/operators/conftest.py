import numpy as np
import pytest
from deap.base import Toolbox

from evoframe import Context, Genome, Goal, Population
from evoframe.core.deap.representation import ArrayRepresentation


@pytest.fixture
def make_context():
    """A seeded context on a genome or bounds, whose toolbox holds `parts`."""

    def make(genome, weights=(1,), progress=0.0, **parts):
        toolbox = Toolbox()
        for slot, part in parts.items():
            toolbox.register(slot, part)
        representation = ArrayRepresentation(
            genome if isinstance(genome, Genome) else Genome.box(genome), Goal(weights)
        )
        return Context(representation, np.random.default_rng(0), progress, toolbox=toolbox)

    return make


@pytest.fixture
def rows():
    """A population of these genes, or of `n` copies of one row. It scores by objective 1."""

    def make(genes, objectives=0.0, n=None, **columns):
        genes = np.array(genes if n is None else [genes] * n, dtype=float)
        objectives = np.array(objectives, dtype=float)
        if objectives.ndim < 2:
            objectives = np.broadcast_to(objectives, len(genes))[:, None]
        score = np.where(np.isnan(objectives).any(axis=1), -np.inf, objectives[:, 0])
        return Population(genes, objectives, score, {k: np.array(v) for k, v in columns.items()})

    return make
