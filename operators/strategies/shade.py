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
    recalled = rng.integers(len(memory["F"]), size=len(population))
    cr = np.clip(rng.normal(memory["CR"][recalled], _SPREAD), 0, 1)
    # A Cauchy draw by its inverse distribution, from the part above zero.
    centre = memory["F"][recalled]
    f = centre + _SPREAD * np.tan(rng.uniform(np.arctan(-centre / _SPREAD), np.pi / 2))
    adapted = population.with_columns(F=np.minimum(f, 1), CR=cr)
    return make_trials.kernel(adapted, context, repair=repair)


@survival(genomes=[NUMERIC], trusted=True, reads=("accept",), needs_order=True)
def shade_survival(population: Population, trials: Population, context: Context) -> Population:
    """Keep accepted trials, remember the F and CR of those that improved, and archive parents."""
    accepted = context.accept(population, trials)
    improved = accepted & (trials.score > population.score)
    if improved.any() and "F" in context.memory:
        gains = trials.score[improved] - population.score[improved]
        _remember(context.memory, trials[improved], gains)
        archive = context.memory.get("archive", population.genes[:0])
        archive = np.concatenate([archive, population.genes[improved]])
        context.memory["archive"] = archive[
            context.rng.permutation(len(archive))[: len(population)]
        ]
    return with_accepted(population, trials, accepted)


def _remember(memory: dict[str, Array], successes: Population, gains: Array) -> None:
    """Replace the oldest pair by the successes' means, weighted by gain: Lehmer's mean for F."""
    weights = gains / gains.max() if np.isfinite(gains).all() else np.ones(len(gains))
    f, cr = successes.columns["F"], successes.columns["CR"]
    memory["F"] = np.append(memory["F"][1:], (weights @ f**2) / (weights @ f))
    memory["CR"] = np.append(memory["CR"][1:], (weights @ cr) / weights.sum())
