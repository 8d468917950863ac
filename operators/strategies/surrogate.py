"""A search for small budgets, guided by a radial basis function through all points so far.

It follows Regis and Shoemaker's DYCORS (2013): many neighbours of the best points are judged by
the model and by their distance from known points, and only the most promising are evaluated.
"""

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import Population
from evoframe.operators.mixed import ordinal

MOST_POINTS = 250  # the model's cost grows with the cube of their number
_CANDIDATES = 300
_TRUST = (0.6, 0.85, 0.95, 1.0)  # in the model, against distance; these take turns
_PARENTS = 3


def begin(context: Context, known: Population, scale: Array, size: int) -> None:
    """Start from some evaluated points, and ask for `size` more in each generation."""
    memory = context.memory
    memory.update(points=known.genes, scores=known.score, scale=scale, size=np.array(size))
    memory["converged"] = np.array(False)


def sample(context: Context) -> Population:
    """Choose the next points."""
    from scipy.spatial.distance import cdist

    memory, candidates = context.memory, _candidates(context)
    known, new = (_coordinates(genes, context) for genes in (memory["points"], candidates))
    distances = cdist(new, known)
    predicted = _rescaled(_predicted(known, _costs(memory["scores"]), new, distances))
    nearest, chosen = distances.min(axis=1), []
    for turn in range(len(known), len(known) + int(memory["size"])):
        trust = _TRUST[turn % len(_TRUST)]
        merit = trust * predicted + (1 - trust) * _rescaled(-nearest)
        chosen.append(np.argmin(np.where(nearest > 1e-6, merit, np.inf)))
        nearest = np.minimum(nearest, np.linalg.norm(new - new[chosen[-1]], axis=1))
    return Population.unevaluated(candidates[chosen], len(context.goal.weights))


def learn(points: Population, context: Context, record: float) -> None:
    """Add the points to the model."""
    memory = context.memory
    memory["points"] = np.concatenate([memory["points"], points.genes])
    memory["scores"] = np.concatenate([memory["scores"], points.score])
    memory["converged"] = np.array(len(memory["scores"]) >= MOST_POINTS)


def _candidates(context: Context) -> Array:
    """Neighbours of the best points, ever nearer as the search goes on, and some from anywhere."""
    memory, genome, rng, progress = context.memory, context.genome, context.rng, context.progress
    leaders = np.argsort(-memory["scores"], kind="stable")[:_PARENTS]
    genes = memory["points"][leaders[(rng.random(_CANDIDATES) ** 3 * len(leaders)).astype(int)]]
    steps = 0.25 * 0.02 ** (progress * rng.random((_CANDIDATES, 1)) ** 0.5) * memory["scale"]
    steps = rng.normal(0, np.where(genome.integer, np.maximum(steps, 0.5), steps))
    anywhere = context.sample(_CANDIDATES).genes
    moves = rng.random(genes.shape) < rng.uniform(1 / genome.size, 1, (_CANDIDATES, 1))
    switches = rng.random(genes.shape) < 0.5 / max(genome.categorical.sum(), 1)
    genes = np.where(genome.categorical, np.where(switches, anywhere, genes), genes + moves * steps)
    return genome.repair(np.concatenate([genes, anywhere[: int(_CANDIDATES * (1 - progress) / 3)]]))


def _coordinates(genes: Array, context: Context) -> Array:
    """Quantities in units of their ranges, and an indicator for each choice."""
    genome, scale = context.genome, context.memory["scale"]
    quantities = ordinal(genome) & (scale > 0)
    indicators = [
        (genes[:, [gene]] == np.unique(context.memory["points"][:, gene])) * 0.4
        for gene in np.flatnonzero(genome.categorical)
    ]
    origin = context.memory["points"][0]
    return np.hstack([(genes - origin)[:, quantities] / scale[quantities], *indicators])


def _costs(scores: Array) -> Array:
    """Tame the scores: the infeasible follow by rank, and large costs are pressed together."""
    sound = scores >= INFEASIBLE
    costs = np.unique(-scores, return_inverse=True)[1] / len(scores)
    if sound.any():
        excess = scores[sound].max() - scores[sound]
        tamed = np.log1p(excess / (np.quantile(excess, 0.4) or 1))
        costs = costs + tamed.max()
        costs[sound] = tamed
    return costs


def _predicted(known: Array, costs: Array, new: Array, distances: Array) -> Array:
    """Interpolate by cubic basis functions and a linear trend."""
    from scipy.spatial.distance import cdist

    trend = np.column_stack([np.ones(len(known)), known])
    system = np.block(
        [[cdist(known, known) ** 3, trend], [trend.T, np.zeros((trend.shape[1],) * 2)]]
    )
    system += np.diag(np.repeat([1e-9, -1e-6], [len(known), trend.shape[1]]))
    weights = np.linalg.solve(system, np.append(costs, np.zeros(trend.shape[1])))
    return np.column_stack([distances**3, np.ones(len(new)), new]) @ weights


def _rescaled(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1)
