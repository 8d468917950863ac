"""Success-history adaptation of F and CR: Tanabe and Fukunaga's SHADE, and L-SHADE.

L-SHADE shrinks its population, in the form of jSO (Brest, Maučec and Bošković, 2017).
"""

import math

import numpy as np
from deap.base import Toolbox

from evoframe._support.annotations import Array, Count, Probability
from evoframe._support.randomness import draw_below
from evoframe.core import NUMERIC, Context, Population
from evoframe.core.decorators import donor, start, survival, variation
from evoframe.operators.differential import Repair, current_to_pbest_1, trials_of, with_accepted
from evoframe.operators.initialization import resized
from evoframe.operators.strategies.classic import de
from evoframe.operators.strategies.search import Search, filling

_SPREAD = 0.1
_SMALLEST = 4
_HISTORY = 5
_UNBUDGETED = 10_000  # evaluations for each variable that the schedule assumes, for want of a limit


def shade(toolbox: Toolbox) -> None:
    """Differential evolution, current-to-pbest/1/bin, that adapts F and CR by their success."""
    de(toolbox)
    toolbox.register("donor", current_to_pbest_1)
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
    f, cr = _draw_f_and_cr(memory, len(population), rng)
    return trials_of(population.with_columns(F=f, CR=cr), context, repair)


@survival(genomes=[NUMERIC], trusted=True, reads=("accept",), needs_order=True)
def shade_survival(population: Population, trials: Population, context: Context) -> Population:
    """Keep accepted trials, remember the F and CR of those that improved, and archive parents."""
    memory = context.memory
    population, f, cr, weights = _compete(population, trials, context)
    if len(weights):  # the oldest pair gives way to the weighted means
        memory["F"] = np.append(memory["F"][1:], _lehmer_mean(f, weights))
        memory["CR"] = np.append(memory["CR"][1:], (weights @ cr) / weights.sum())
    return population


def lshade(toolbox: Toolbox) -> None:
    """Differential evolution that adapts F and CR, and shrinks its population over the budget."""
    de(toolbox)
    toolbox.register("start", lshade_start)
    toolbox.register("vary", lshade_trials)
    toolbox.register("survive", lshade_survival)
    toolbox.register("donor", weighted_pbest_1)


def _first_size(n: int, budget: float) -> int:
    """jSO's 25·√n·ln(n) for n variables, or fewer where the budget allows too few generations."""
    usual = 25 * math.sqrt(n) * math.log(max(n, 2))
    return max(round(min(usual, budget / (20 + 6 * n))), 2 * _SMALLEST)


@start(genomes=[NUMERIC], trusted=True, min_population=_SMALLEST)
def lshade_start(population: Population, context: Context) -> Population:
    """Size the first population by the number of variables and the budget, unless it is given."""
    size = context.population_size or _first_size(context.genome.size, context.evaluations_left)
    return resized(population, size, context)


@donor(genomes=[NUMERIC], min_population=_SMALLEST, needs_order=True)
def weighted_pbest_1(population: Population, context: Context, *, p: Probability = 0.25) -> Array:
    """DE/current-to-pbest-w/1: x + w·F·(one of the best − x) + F·(a − b).

    The weight w rises from 0.7 to 1.2 as the run goes on, and b may come from the archive. As in
    LSHADE-RSP (Stanovov, Akhmedova and Semenkin, 2018), a is more likely one of the better
    individuals. F is the population's column "F", or else ½.

    Parameters
    ----------
    p : float
        The share of the population that counts as the best, at first. It falls to half of that.
    """
    genes, n, progress = population.genes, len(population), context.progress
    order = population.best_first()
    pool = np.concatenate([genes, context.memory.get("archive", genes[:0])])
    shares = context.rng.random((2, n))
    leaders = order[(shares[0] * max(2, round(p * (1 - progress / 2) * n))).astype(np.intp)]
    plus = order[((1 - np.sqrt(1 - shares[1])) * n).astype(np.intp)]
    minus = (plus + 1 + draw_below(context.rng, len(pool) - 1, n)) % len(pool)
    weight = 0.7 if progress < 0.2 else 0.8 if progress < 0.4 else 1.2
    f = population.columns["F"][:, None] if "F" in population.columns else 0.5
    return genes + f * (weight * (genes[leaders] - genes) + genes[plus] - pool[minus])


@variation(genomes=[NUMERIC], trusted=True, reads=("donor", "recombine"))
def lshade_trials(
    population: Population, context: Context, *, repair: Repair = "midpoint"
) -> Population:
    """Make trials as `shade_trials` does, with F held down and CR held up early in the run.

    Parameters
    ----------
    repair : {"clip", "redraw", "midpoint"}
        As in `make_trials`.
    """
    memory, context = context.memory, _scheduled(context)
    if "F" not in memory:  # the last pair is never replaced
        memory["F"], memory["CR"] = np.tile([[0.3], [0.8]], _HISTORY)
        memory["F"][-1] = memory["CR"][-1] = 0.9
        memory.update(first_size=len(population), oldest=0)
    f, cr = _draw_f_and_cr(memory, len(population), context.rng)
    if context.progress < 0.6:
        f = np.minimum(f, 0.7)
    if context.progress < 0.5:
        cr = np.maximum(cr, 0.7 if context.progress < 0.25 else 0.6)
    return trials_of(population.with_columns(F=f, CR=cr), context, repair)


@survival(genomes=[NUMERIC], trusted=True, reads=("accept",), needs_order=True)
def lshade_survival(
    population: Population, trials: Population, context: Context, *, smallest: Count = _SMALLEST
) -> Population:
    """Keep accepted trials, learn from those that improved, and drop the worst as the run goes on.

    Parameters
    ----------
    smallest : int
        The population's size at the end of the budget.
    """
    if not len(population):
        return trials
    memory = context.memory
    population, f, cr, weights = _compete(population, trials, context)
    if "first_size" not in memory:
        return population
    if len(weights):
        oldest = int(memory["oldest"])
        for name, values in (("F", f), ("CR", cr)):
            memory[name][oldest] = (memory[name][oldest] + _lehmer_mean(values, weights)) / 2
        memory["oldest"] = (oldest + 1) % (_HISTORY - 1)
    first = int(memory["first_size"])
    size = max(round(first + (smallest - first) * _scheduled(context).progress), smallest)
    return population[population.best_first()[:size]] if size < len(population) else population


class LSHADE(Search):
    """One run of about so many `evaluations` over the `free` genes."""

    started = False

    def __init__(self, x: Array, free: Array, evaluations: float) -> None:
        self.x, self.free, self.evaluations = x, free, evaluations

    def ask(self, population: Population, context: Context) -> Population:
        if self.started:
            return lshade_trials.kernel(population, context)
        self.smallest = filling(5 * _SMALLEST, context)  # fewer would soon all be the same
        drawn = context.sample(max(_first_size(len(self.free), self.evaluations), self.smallest))
        return self._batch(drawn.genes[:, self.free], context)

    def tell(self, population: Population, batch: Population, context: Context) -> Population:
        if not self.started:
            self.started = True
            return batch
        population = lshade_survival.kernel(population, batch, context, smallest=self.smallest)
        best, worst = float(population.score.max()), float(population.score.min())
        self.converged = best - worst <= 1e-14 * abs(best)
        return population


def _scheduled(context: Context) -> Context:
    if context.progress or not context.n_evaluations or context.evaluations_left < math.inf:
        return context
    share = context.n_evaluations / (_UNBUDGETED * context.genome.size)
    return context.derived(progress=min(share, 1))


def _draw_f_and_cr(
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


def _compete(
    population: Population, trials: Population, context: Context
) -> tuple[Population, Array, Array, Array]:
    """Return the survivors, with the F, CR and weight of each trial that improved on its parent.

    Those parents join the archive, of which a random part as large as the population is kept.
    """
    memory, parents = context.memory, population[: len(trials)]
    accepted = context.accept(parents, trials)
    improved = (accepted & (trials.score > parents.score) & ("F" in memory)).nonzero()[0]
    weights = f = cr = gains = trials.score[improved] - parents.score[improved]
    if len(improved):
        weights = gains / gains.max() if gains.max() < math.inf else np.ones(len(gains))
        f, cr = trials.columns["F"][improved], trials.columns["CR"][improved]
        replaced = parents.genes[improved]
        archive = np.concatenate([memory.get("archive", replaced[:0]), replaced])
        memory["archive"] = archive[context.rng.permutation(len(archive))[: len(population)]]
    return with_accepted(population, trials, accepted), f, cr, weights


def _lehmer_mean(values: Array, weights: Array) -> float:
    return (weights @ values**2) / (weights @ values + 1e-300)
