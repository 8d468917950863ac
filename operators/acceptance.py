"""Rules by which a trial replaces its parent in differential evolution."""

from typing import Any

import numpy as np

from evoframe._support.annotations import Array, NonNegative
from evoframe.core import Context, Population
from evoframe.core.decorators import acceptance
from evoframe.core.genome import ANY

# The names under which a rule asks for an objective in `Goal.names`.
_ACCURACY, _DISPERSION = ("C", "accuracy"), ("S2", "dispersion")
_KNOWN = {*_ACCURACY, *_DISPERSION, "MS", "minimum_sensitivity", "terms", "r2"}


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
