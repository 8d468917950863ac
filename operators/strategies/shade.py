"""Success-history adaptation of F and CR (Tanabe and Fukunaga's SHADE)."""

import numpy as np
from deap.base import Toolbox

from evoframe._support.arrays import Array
from evoframe._support.parameters import Count
from evoframe.core.context import Context
from evoframe.core.decorators import survival, variation
from evoframe.core.genome.base import NUMERIC
from evoframe.core.population import Population
from evoframe.operators.differential import Repair, current_to_pbest_1, make_trials, with_accepted
from evoframe.operators.strategies.de import de
from evoframe.operators.strategies.defaults import register_defaults

_SPREAD = 0.1


def shade(toolbox: Toolbox) -> None:
    """Differential evolution, current-to-pbest/1/bin, that adapts F and CR by their success."""
    register_defaults(toolbox, donor=current_to_pbest_1)
    de(toolbox)
    toolbox.register("vary", shade_trials)
    toolbox.register("survive", shade_survival)


@variation(genomes=[NUMERIC], trusted=True, reads=("donor", "recombine"))
def shade_trials(
    population: Population, context: Context, *, history: Count = 6, repair: Repair = "midpoint"
) -> Population:
    """Make trials, each with its own F and CR drawn around a remembered pair that succeeded.

    Parameters
    ----------
    history : int
        The number of pairs remembered.
    repair : {"clip", "redraw", "midpoint"}
        As in `make_trials`.
    """
    memory, rng = context.memory, context.rng
    for name in ("F", "CR"):
        memory.setdefault(name, np.full(history, 0.5))
    f, cr = draw_f_and_cr(memory, len(population), rng)
    adapted = population.with_columns(F=f, CR=cr)
    return make_trials.kernel(adapted, context, repair=repair)


@survival(genomes=[NUMERIC], trusted=True, reads=("accept",), needs_order=True)
def shade_survival(population: Population, trials: Population, context: Context) -> Population:
    """Keep accepted trials, remember the F and CR of those that improved, and archive parents."""
    parents = population[: len(trials)]
    accepted = context.accept(parents, trials)
    improved = (accepted & (trials.score > parents.score)).nonzero()[0]
    if len(improved) and "F" in context.memory:
        gains = trials.score[improved] - parents.score[improved]
        _remember(context.memory, trials[improved], weights_of(gains))
        archive_parents(parents.genes[improved], len(population), context)
    return with_accepted(population, trials, accepted)


def draw_f_and_cr(
    memory: dict[str, Array], n: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw n pairs, each around one of those remembered."""
    recalled = rng.integers(len(memory["F"]), size=n)
    cr = (memory["CR"][recalled] + _SPREAD * rng.standard_normal(n)).clip(0, 1)
    # A Cauchy draw by its inverse distribution, from the part above zero.
    centre = memory["F"][recalled]
    lowest = np.arctan(-centre / _SPREAD)
    f = centre + _SPREAD * np.tan(lowest + (np.pi / 2 - lowest) * rng.random(n))
    return np.minimum(f, 1), cr


def weights_of(gains: Array) -> Array:
    return gains / gains.max() if np.isfinite(gains).all() else np.ones(len(gains))


def archive_parents(genes: Array, size: int, context: Context) -> None:
    """Add replaced parents to the archive, and keep a random `size` of it."""
    archive = np.concatenate([context.memory.get("archive", genes[:0]), genes])
    context.memory["archive"] = archive[context.rng.permutation(len(archive))[:size]]


def _remember(memory: dict[str, Array], successes: Population, weights: Array) -> None:
    """Replace the oldest pair by the successes' weighted means: Lehmer's mean for F."""
    f, cr = successes.columns["F"], successes.columns["CR"]
    memory["F"] = np.append(memory["F"][1:], (weights @ f**2) / (weights @ f))
    memory["CR"] = np.append(memory["CR"][1:], (weights @ cr) / weights.sum())
