"""Differential evolution: donors, recombination, the two steps, and the rules of acceptance."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np

from evoframe._support.annotations import Array, NonNegative, Probability, Range
from evoframe._support.randomness import draw_below
from evoframe.core import ANY, NUMERIC, Context, Population
from evoframe.core.decorators import acceptance, donor, recombination, survival, variation
from evoframe.operators.initialization import between_bounds

Amplification = Annotated[float, Range(0, 2)]
Repair = Literal["clip", "redraw", "midpoint"]

_TARGET = "_target"  # the column with the row that a steady-state trial competes for
# The names under which a rule asks for an objective in `Goal.names`.
_ACCURACY, _DISPERSION = ("C", "accuracy"), ("S2", "dispersion")
_KNOWN = {*_ACCURACY, *_DISPERSION, "MS", "minimum_sensitivity", "terms", "r2"}


@donor(genomes=[NUMERIC], min_population=4)
def rand_1(population: Population, context: Context, *, f: Amplification = 0.5) -> Array:
    """DE/rand/1: a + F·(b − c), for three individuals that differ from each other and the target.

    It is the classic donor of Storn and Price (1997), which explores more than the others.

    Parameters
    ----------
    f : float
        F, unless the population has a column "F" with one for each target.

    Examples
    --------
    >>> from evoframe import evolve, problems
    >>> toolbox = problems.sphere(5).toolbox("de")
    >>> toolbox.register("donor", rand_1, f=0.6)
    >>> toolbox.register("recombine", binomial, cr=0.5)
    >>> result = evolve(toolbox, population_size=30, generations=60, seed=0)
    >>> result.best.fitness.values[0] < 0.1
    True
    """
    a, b, c = population.genes.take(_others(len(population), 3, context.rng), axis=0)
    return a + _own(population, "F", f) * (b - c)


@donor(genomes=[NUMERIC], min_population=3, needs_order=True)
def best_1(population: Population, context: Context, *, f: Amplification = 0.5) -> Array:
    """DE/best/1: best + F·(a − b).

    It converges fast, and is the likeliest to end in a local optimum (Storn and Price, 1997).

    Parameters
    ----------
    f : float
        As in `rand_1`.
    """
    a, b = population.genes.take(_others(len(population), 2, context.rng), axis=0)
    return population.genes[np.argmax(population.score)] + _own(population, "F", f) * (a - b)


@donor(genomes=[NUMERIC], min_population=3, needs_order=True)
def current_to_pbest_1(
    population: Population, context: Context, *, f: Amplification = 0.5, p: Probability = 0.11
) -> Array:
    """DE/current-to-pbest/1: x + F·(one of the best − x) + F·(a − b).

    Under SHADE, b may also come from the archive of replaced parents.

    It is the donor of JADE (Zhang and Sanderson, 2009).

    Parameters
    ----------
    f : float
        As in `rand_1`.
    p : float
        The share of the population that counts as the best; at least two individuals do.
    """
    x, n, rng = population.genes, len(population), context.rng
    pbest = population.best_first()[rng.integers(max(2, round(p * n)), size=n)]
    pool = np.concatenate([x, context.memory.get("archive", x[:0])])
    a, b = _others(n, 2, rng)
    archived = rng.integers(2, len(pool), size=n)
    b = np.where(archived >= n, archived, b)
    return x + _own(population, "F", f) * (x[pbest] - x + x[a] - pool[b])


@recombination(genomes=[NUMERIC])
def binomial(
    targets: Population, donors: Array, context: Context, *, cr: Probability = 0.9
) -> Array:
    """Take each gene from the donor with chance CR, and one random gene in any case.

    A low CR suits variables that act on their own, and a high one those that interact (Storn and
    Price, 1997).

    Parameters
    ----------
    cr : float
        CR, unless the population has a column "CR" with one for each target.
    """
    n, size = donors.shape
    taken = context.rng.random((n, size), dtype=np.float32) < _own(targets, "CR", cr)
    taken[np.arange(n), draw_below(context.rng, size, n)] = True
    return np.where(taken, donors, targets.genes)


@recombination(genomes=[NUMERIC])
def exponential(
    targets: Population, donors: Array, context: Context, *, cr: Probability = 0.9
) -> Array:
    """Take a run of genes from the donor: from a random start, round the end, while draws < CR.

    It keeps neighbouring genes together (Storn and Price, 1997).

    Parameters
    ----------
    cr : float
        As in `binomial`.
    """
    n, size = donors.shape
    steps = (np.arange(size) - context.rng.integers(size, size=(n, 1))) % size
    taken = context.rng.random((n, 1)) < _own(targets, "CR", cr) ** steps
    return np.where(taken, donors, targets.genes)


@variation(genomes=[NUMERIC], trusted=True, reads=("donor", "recombine"), asynchronous=True)
def make_trials(population: Population, context: Context, *, repair: Repair = "clip") -> Population:
    """Make one trial for each individual, from its donor.

    This is the `vary` step of differential evolution. It calls `donor` and `recombine`. In an
    asynchronous run it is steady-state, and each call makes the trial of the next individual.

    Parameters
    ----------
    repair : {"clip", "redraw", "midpoint"}
        Where a gene that left its bounds goes: onto the bound, anywhere between the bounds, or
        halfway from its parent to the bound.
    """
    trials = trials_of(population, context, repair)
    if not context.asynchronous:
        return trials
    target = context.memory["target"] = (int(context.memory.get("target", -1)) + 1) % len(trials)
    return trials[[target]].with_columns(**{_TARGET: np.array([target])})


def trials_of(population: Population, context: Context, repair: Repair) -> Population:
    """Recombine every individual with its donor, and repair the result."""
    donors = _rounded_by_lot(context.donor(population), context)
    genes, genome = context.recombine(population, donors), context.genome
    if repair != "clip":
        strays = ((genes < genome.low) | (genes > genome.high)).ravel().nonzero()[0]
        if repair == "redraw" and genome.bounded:
            genes, shares = genes.astype(population.genes.dtype), context.rng.random(len(strays))
            genes.put(strays, between_bounds(shares, genome, strays % genome.size))
        elif len(strays) or genome.has_integers:
            genes = genome.repair(genes)
            genes.put(strays, (population.genes.take(strays) + genes.take(strays)) / 2)
            genes = _rounded_by_lot(genes, context)
    return context.offspring(population, genes)


@survival(genomes=ANY, trusted=True, reads=("accept",))
def keep_accepted(population: Population, trials: Population, context: Context) -> Population:
    """Put each trial in its parent's place if the `accept` rule says so.

    This is the `survive` step of differential evolution. The rule decides only between feasible
    individuals; otherwise the smaller violation wins.
    """
    if _TARGET in trials.columns:
        columns = dict(trials.columns)
        target, trial = columns.pop(_TARGET).astype(np.intp), replace(trials, columns=columns)
        accepted = context.accept(population[target], trial)
        return population.replaced(target[accepted], trial[accepted])
    return with_accepted(population, trials, context.accept(population[: len(trials)], trials))


def with_accepted(population: Population, trials: Population, accepted: Array) -> Population:
    """The budget may have left the last parents without a trial."""
    rows = accepted.nonzero()[0]
    return population.replaced(rows, trials[rows]) if len(rows) else population


def _rounded_by_lot(genes: Array, context: Context) -> Array:
    """Round integer genes without bias: F = ½ makes halves, and the nearest even would win."""
    if not context.genome.has_integers:
        return genes
    integer, below = context.genome.integer, np.floor(genes)
    return np.where(integer, below + (context.rng.random(genes.shape) < genes - below), genes)


def _others(n: int, count: int, rng: np.random.Generator) -> Array:
    """For each of n rows, draw `count` rows that differ from it and from each other."""
    # Offsets from the target: each is drawn from a shorter range and steps over those before it.
    draws = (rng.random((count, n)) * np.arange(n - 1, n - 1 - count, -1)[:, None]).astype(np.intp)
    for later in range(count - 1, 0, -1):
        draws[later:] += draws[later:] >= draws[later - 1]
    return (draws + np.arange(1, n + 1)) % n


def _own(population: Population, column: str, default: float) -> Array | float:
    """A parameter, or each individual's own value of it where a strategy has given them one."""
    if column not in population.columns:
        return default
    values = population.columns[column]
    return np.where(np.isnan(values), default, values)[:, None]


@acceptance(genomes=ANY, needs_order=True)
def accept_greedy(parents: Population, trials: Population, context: Context) -> Array:
    """Accept a trial that scores at least as well as its parent.

    It is the usual rule of differential evolution. Accepting ties lets a run cross a plateau.
    """
    return trials.score >= parents.score


@acceptance(genomes=ANY)
def accept_pareto(parents: Population, trials: Population, context: Context) -> Array:
    """Accept a trial that dominates its parent: no worse in any objective, and better in one.

    It needs no order among the objectives, so it lets differential evolution run on several.
    """
    new, old = trials.objectives * context.goal.signs, parents.objectives * context.goal.signs
    return np.logical_and((new >= old).all(axis=1), (new > old).any(axis=1))


def _column(context: Context | None, names: tuple[str, ...], sign: int, usual: int) -> int | None:
    """Find an objective by one of its `names`, or else in its usual place under a name not ours."""
    if context is None:  # a kernel called on bare arrays
        return usual
    labels, signs = context.goal.names, context.goal.signs
    named = [index for index, label in enumerate(labels) if label in names]
    # Among three or more objectives, only the first has a usual place.
    if not named and usual in (0, len(labels) - 1) and labels[usual] not in _KNOWN:
        named = [usual]
    return named[0] if named and signs[named[0]] == sign else None


def _c_and_s2(context: Context, **settings: Any) -> list[int]:
    accuracy, dispersion = _column(context, _ACCURACY, 1, 0), _column(context, _DISPERSION, -1, 1)
    if accuracy is None or dispersion is None:
        raise ValueError(
            "accept_cs2 needs two objectives, the accuracy C to maximise and the dispersion S² to "
            f"minimise, and this problem has {', '.join(context.goal.names)}. Use accept_greedy, "
            'or give ResponseSurfaceProblem objectives=("accuracy", "dispersion"), an ELM '
            'objective="dispersion", or the Goal of your own problem the names "C" and "S2".'
        )
    return [accuracy, dispersion]


@acceptance(genomes=ANY, check=_c_and_s2)
def accept_cs2(
    parents: Population,
    trials: Population,
    context: Context,
    *,
    radius: bool = False,
    fairness: NonNegative = 1.0,
) -> Array:
    """The ELM paper's rule on accuracy C and sensitivity dispersion S².

    With ΔC and ΔS the trial's changes and d = ΔC² + ΔS², it accepts in three regions:

    (a) ΔC ≥ 0 and ΔS ≤ 0;
    (b) ΔC ≤ 0, ΔS ≤ 0, ΔS ≤ ΔC and d ≤ C₀/10;
    (c) ΔC ≥ 0, ΔS ≥ 0, ΔS ≤ ΔC and d ≤ S₀²/10.

    C is the objective named "C" or "accuracy" in the problem's `Goal`, and S² the one named "S2"
    or "dispersion". A problem of your own with the weights (1, −1) may call them what it likes,
    unless a name means something else here, as "terms" does. The rule is from Becerra-Alonso et
    al., *A Hybrid Evolutionary Approach to Obtain Better Quality Classifiers*.

    Parameters
    ----------
    radius : bool
        Read the paper's limits as radii, and compare √d with them.
    fairness : float
        The trade-off in (b) and (c) becomes fairness·ΔS ≤ ΔC. The paper's is 1.
    """
    columns = _c_and_s2(context)
    c, s2 = parents.objectives.T[columns]
    dc, ds = (trials.objectives - parents.objectives).T[columns]
    distance = np.hypot(dc, ds) if radius else dc**2 + ds**2
    worthwhile = fairness * ds <= dc
    better = (dc >= 0) & (ds <= 0)
    fairer = (dc <= 0) & (ds <= 0) & worthwhile & (distance <= c / 10)
    more_accurate = (dc >= 0) & (ds >= 0) & worthwhile & (distance <= s2 / 10)
    return better | fairer | more_accurate


def _accuracy(context: Context, **settings: Any) -> int:
    if (column := _column(context, _ACCURACY, 1, 0)) is None:
        raise ValueError(
            "accept_smaller_weights needs accuracy as an objective to maximise, as an ELM has it. "
            "Use accept_greedy for this problem."
        )
    return column


@acceptance(genomes=ANY, check=_accuracy)
def accept_smaller_weights(
    parents: Population, trials: Population, context: Context, *, tolerance: NonNegative = 0.02
) -> Array:
    """The original E-ELM's rule: a lower error, or about the same with smaller output weights.

    The error is one minus the objective named "C" or "accuracy", or else the first. The weights'
    size is the column "weight_norm". The rule is from Zhu, Qin, Suganthan and Huang (2005).

    Parameters
    ----------
    tolerance : float
        Errors are about the same within this share of the parent's.
    """
    if "weight_norm" not in trials.columns:
        raise ValueError(
            'accept_smaller_weights needs the column "weight_norm" from the evaluation, as '
            "ELMProblem gives it. Use accept_greedy for this problem."
        )
    old, new = (one.objectives[:, _accuracy(context)] for one in (parents, trials))
    gain, margin = new - old, tolerance * (1 - old)
    smaller = trials.columns["weight_norm"] < parents.column("weight_norm")
    return (gain > margin) | ((np.abs(gain) <= margin) & smaller)
