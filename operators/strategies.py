"""Strategies: what to register in a toolbox to make it a GA, DE or NSGA-II."""

from collections.abc import Callable
from copy import copy
from typing import Any

from deap import tools
from deap.base import Toolbox

from evoframe.core.audit import STEPS
from evoframe.core.operator import Registration
from evoframe.core.registry import Registry
from evoframe.operators import differential, schemes
from evoframe.operators.acceptance_rules import accept_greedy
from evoframe.operators.crossovers import blx, sbx
from evoframe.operators.mutations import non_uniform, polynomial
from evoframe.operators.selections import crowded_tournament, random_selection, tournament
from evoframe.operators.shade import shade_survival, shade_trials

Strategy = Callable[[Toolbox], None]


def ga(toolbox: Toolbox) -> None:
    """A generational genetic algorithm that copies, crosses and mutates."""
    toolbox.register("vary", schemes.copy_cross_mutate)
    toolbox.register("survive", schemes.keep_offspring)
    _offer(toolbox, select=tournament, mate=blx, mutate=non_uniform)


def mu_plus_lambda(toolbox: Toolbox) -> None:
    """A genetic algorithm in which parents compete with their offspring."""
    toolbox.register("vary", schemes.cross_and_mutate, cxpb=0.9, mutpb=1.0)
    toolbox.register("survive", schemes.keep_best)
    _offer(toolbox, select=random_selection, mate=sbx, mutate=polynomial)


def de(toolbox: Toolbox) -> None:
    """Differential evolution, rand/1/bin."""
    toolbox.register("vary", differential.make_trials)
    toolbox.register("survive", differential.keep_accepted)
    _offer(
        toolbox, donor=differential.rand_1, recombine=differential.binomial, accept=accept_greedy
    )


def shade(toolbox: Toolbox) -> None:
    """Differential evolution, current-to-pbest/1/bin, that adapts F and CR by their success."""
    _offer(toolbox, donor=differential.current_to_pbest_1)
    de(toolbox)
    toolbox.register("vary", shade_trials)
    toolbox.register("survive", shade_survival)


def nsga2(toolbox: Toolbox) -> None:
    """NSGA-II, for a front of trade-offs between objectives."""
    toolbox.register("vary", schemes.cross_and_mutate, cxpb=0.9, mutpb=1.0)
    toolbox.register("survive", schemes.keep_fronts)
    _offer(toolbox, select=crowded_tournament, mate=sbx, mutate=polynomial)


STRATEGIES = Registry(
    "strategy",
    "evoframe.strategies",
    {strategy.__name__: strategy for strategy in (ga, de, nsga2, shade, mu_plus_lambda)},
)


def use_strategy(toolbox: Toolbox, strategy: str | Strategy) -> None:
    """Register a strategy's two steps in a toolbox, and its usual parts where there are none.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    strategy : str or callable
        "ga", "de", "nsga2", "shade", "mu_plus_lambda", a plug-in's name, or a function that takes
        the toolbox and registers `vary` and `survive`.
    """
    if not (isinstance(strategy, str) or callable(strategy)):
        raise TypeError(f"A strategy is a name or a function of the toolbox; got {strategy!r}.")
    (STRATEGIES[strategy] if isinstance(strategy, str) else strategy)(toolbox)


def completed(toolbox: Toolbox, cxpb: float | None, mutpb: float | None) -> Toolbox:
    """Return the toolbox if it has a strategy, and else a copy with DEAP's classic scheme."""
    if not isinstance(toolbox, Toolbox):
        raise TypeError(
            f"evolve takes a deap.base.Toolbox, such as problem.toolbox(); "
            f"got {type(toolbox).__name__}."
        )
    rates = {name: rate for name, rate in (("cxpb", cxpb), ("mutpb", mutpb)) if rate is not None}
    if any(hasattr(toolbox, step) for step in STEPS):
        if rates:
            raise ValueError(
                "cxpb and mutpb are for a classic toolbox, and this one has its own strategy. "
                "Register `vary` again with the rates you want."
            )
        return toolbox
    classic = copy(toolbox)
    if _chooses_survivors(getattr(toolbox, "select", None)):
        classic.register("vary", schemes.shuffle_cross_mutate, **rates)
        classic.register("survive", schemes.keep_selected)
    else:
        classic.register("vary", schemes.cross_and_mutate, **rates)
        classic.register("survive", schemes.keep_offspring)
    return classic


def _chooses_survivors(select: Any) -> bool:
    """Asked for all of a population, as `eaSimple` asks, these would select nothing away."""
    function = Registration.of(select).innermost
    stock = (tools.selNSGA2, tools.selNSGA3, tools.selSPEA2, tools.selBest)
    return function in stock or isinstance(function, tools.selNSGA3WithMemory)


def _offer(toolbox: Toolbox, **parts: Callable[..., Any]) -> None:
    for slot, part in parts.items():
        if not hasattr(toolbox, slot):
            toolbox.register(slot, part)
