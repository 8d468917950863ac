"""Rules by which a trial replaces its parent in differential evolution."""

from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import NonNegative
from evoframe.core.context import Context
from evoframe.core.population import Population
from evoframe.core.slots import acceptance


@acceptance(needs_order=True)
def accept_greedy(parents: Population, trials: Population, context: Context) -> Array:
    """Accept a trial that scores at least as well as its parent."""
    return trials.score >= parents.score


@acceptance
def accept_pareto(parents: Population, trials: Population, context: Context) -> Array:
    """Accept a trial that dominates its parent: no worse in any objective, and better in one."""
    new, old = trials.objectives * context.goal.signs, parents.objectives * context.goal.signs
    return np.logical_and((new >= old).all(axis=1), (new > old).any(axis=1))


def _needs_c_and_s2(context: Context, **settings: Any) -> None:
    if context.goal.signs.tolist() != [1, -1]:
        raise ValueError(
            "accept_cs2 needs two objectives, C to maximise and S² to minimise. "
            "Use accept_greedy or accept_pareto for this problem."
        )


@acceptance(check=_needs_c_and_s2)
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

    Parameters
    ----------
    radius : bool
        Read the paper's limits as radii, and compare √d with them.
    fairness : float
        The trade-off in (b) and (c) becomes fairness·ΔS ≤ ΔC. The paper's is 1.
    """
    c, s2 = parents.objectives.T
    dc, ds = (trials.objectives - parents.objectives).T
    distance = np.hypot(dc, ds) if radius else dc**2 + ds**2
    worthwhile = fairness * ds <= dc
    better = (dc >= 0) & (ds <= 0)
    fairer = (dc <= 0) & (ds <= 0) & worthwhile & (distance <= c / 10)
    more_accurate = (dc >= 0) & (ds >= 0) & worthwhile & (distance <= s2 / 10)
    return better | fairer | more_accurate


def _needs_accuracy(context: Context, **settings: Any) -> None:
    if context.goal.signs[0] < 0:
        raise ValueError(
            "accept_smaller_weights needs accuracy as the first objective, as an ELM has it. "
            "Use accept_greedy for this problem."
        )


@acceptance(check=_needs_accuracy)
def accept_smaller_weights(
    parents: Population, trials: Population, context: Context, *, tolerance: NonNegative = 0.02
) -> Array:
    """The original E-ELM's rule: a lower error, or about the same with smaller output weights.

    The error is one minus the first objective, and the weights' size is the column "weight_norm".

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
    gain = trials.objectives[:, 0] - parents.objectives[:, 0]
    margin = tolerance * (1 - parents.objectives[:, 0])
    smaller = trials.columns["weight_norm"] < parents.column("weight_norm")
    return (gain > margin) | ((np.abs(gain) <= margin) & smaller)
