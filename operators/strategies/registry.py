"""Strategies by name."""

from collections.abc import Callable

from deap.base import Toolbox

from evoframe._support.registry import Registry
from evoframe.core.slots import PARTS, has_start
from evoframe.operators.strategies.auto import auto
from evoframe.operators.strategies.cma import cma
from evoframe.operators.strategies.de import de
from evoframe.operators.strategies.ga import ga, mu_plus_lambda
from evoframe.operators.strategies.nsga import nsga2, nsga3
from evoframe.operators.strategies.shade import lshade, shade

Strategy = Callable[[Toolbox], None]


STRATEGIES = Registry(
    "strategy",
    "evoframe.strategies",
    {
        strategy.__name__: strategy
        for strategy in (ga, de, nsga2, nsga3, shade, mu_plus_lambda, cma, lshade, auto)
    },
)


def use_strategy(toolbox: Toolbox, strategy: str | Strategy) -> None:
    """Register a strategy's two steps in a toolbox, and its usual parts where there are none.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    strategy : str or callable
        A name that ``evoframe list strategies`` shows, or a function that takes the toolbox and
        registers `vary` and `survive`.
    """
    if not (isinstance(strategy, str) or callable(strategy)):
        raise TypeError(f"A strategy is a name or a function of the toolbox; got {strategy!r}.")
    chosen = {slot: part for slot, part in vars(toolbox).items() if slot in PARTS}
    if has_start(toolbox):  # it belongs to the strategy before
        toolbox.unregister("start")
    (STRATEGIES[strategy] if isinstance(strategy, str) else strategy)(toolbox)
    if isinstance(strategy, str) and strategy in STRATEGIES.built_in:
        if hasattr(toolbox, "problem"):
            toolbox.problem.recipe(toolbox, strategy)
        vars(toolbox).update(chosen)
