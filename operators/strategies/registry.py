"""Strategies by name, and how one fills a toolbox: by itself, or inside another strategy."""

from collections.abc import Callable
from typing import Any, NamedTuple

from deap.base import Toolbox

from evoframe._support.registry import Registry
from evoframe.core import Context, Population
from evoframe.core.generation import call_survive, call_vary
from evoframe.core.slots import PARTS, STEPS, has_start, operator_in, require_slots, slots_read
from evoframe.operators.initialization import uniform_genes
from evoframe.operators.strategies.auto import auto
from evoframe.operators.strategies.classic import de, ga, mu_plus_lambda
from evoframe.operators.strategies.cma import cma
from evoframe.operators.strategies.nsga import nsga2, nsga3
from evoframe.operators.strategies.shade import lshade, shade
from evoframe.operators.strategies.surrogate import surrogate

Strategy = Callable[[Toolbox], None]

_BUILT_IN = (ga, de, nsga2, nsga3, shade, mu_plus_lambda, cma, lshade, surrogate, auto)
STRATEGIES = Registry("strategy", "evoframe.strategies", {one.__name__: one for one in _BUILT_IN})


def use_strategy(toolbox: Toolbox, strategy: str | Strategy) -> None:
    """Register a strategy's two steps in a toolbox, and its usual parts where there are none.

    Parts that the toolbox has already are kept. If it is a problem's, the problem's `parts` and
    then its `recipe` replace those of a built-in strategy.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    strategy : str or callable
        A name that ``evoframe list strategies`` shows, or a function that takes the toolbox and
        registers `vary` and `survive`.
    """
    if not (isinstance(strategy, str) or callable(strategy)):
        raise TypeError(f"A strategy is a name or a function of the toolbox; got {strategy!r}.")
    problem = getattr(toolbox, "problem", None)
    kept = {slot: part for slot, part in vars(toolbox).items() if slot in PARTS}
    if hasattr(toolbox, "individual") and operator_in(toolbox, "individual") != uniform_genes:
        kept["individual"] = toolbox.individual
    if has_start(toolbox):  # it belongs to the strategy before
        toolbox.unregister("start")
    (STRATEGIES[strategy] if isinstance(strategy, str) else strategy)(toolbox)
    if isinstance(strategy, str) and strategy in STRATEGIES.built_in:
        if problem is not None:
            for slot, part in problem.parts().items():
                if slot in PARTS and hasattr(toolbox, slot):
                    toolbox.register(slot, part)
            problem.recipe(toolbox, strategy)
        vars(toolbox).update(kept)
    else:
        kept = dict(vars(toolbox))
        if problem is not None and all(hasattr(toolbox, step) for step in STEPS):
            usual = Toolbox()  # for the slots that a user's strategy reads and leaves empty
            de(usual)
            (ga if problem.goal.ordered else nsga2)(usual)
            parts = {slot: getattr(usual, slot) for slot in PARTS} | dict(problem.parts())
            for slot in (parts.keys() & slots_read(toolbox)[0]) - kept.keys():
                toolbox.register(slot, parts[slot])
    # Noted, so that a part which the user registers under a wrong name can be refused.
    added = [part for slot, part in vars(toolbox).items() if slot in PARTS and slot not in kept]
    toolbox._default_parts = (*getattr(toolbox, "_default_parts", ()), *added)


class Inner(NamedTuple):
    """Calls the steps of the inner strategy as the loop would."""

    prefix: str

    def wrap(self, toolbox: Toolbox, start: Any, vary: Any, survive: Any) -> None:
        """Move the toolbox's steps aside, and register those of the outer strategy."""
        require_slots(toolbox, STEPS)
        if hasattr(toolbox, f"{self.prefix}_vary"):
            raise ValueError(f"The toolbox has `{self.prefix}_vary` already. Wrap it only once.")
        for slot in (*STEPS, "start") if has_start(toolbox) else STEPS:
            setattr(toolbox, f"{self.prefix}_{slot}", getattr(toolbox, slot))
        for slot, step in (("start", start), ("vary", vary), ("survive", survive)):
            toolbox.register(slot, step)

    def starts(self, context: Context) -> bool:
        return hasattr(context.toolbox, f"{self.prefix}_start")

    def start(self, population: Population, context: Context) -> Population:
        if not self.starts(context):
            return population
        return call_vary(population, context, f"{self.prefix}_start")

    def vary(self, population: Population, context: Context) -> Population:
        return call_vary(population, context, f"{self.prefix}_vary")

    def survive(
        self, population: Population, offspring: Population, context: Context
    ) -> Population:
        if not len(offspring) or not (len(population) or self.starts(context)):
            return offspring or population
        slot = f"{self.prefix}_survive"
        if not (context.evaluations_left or self.starts(context)):
            # As in the loop, parents stand in for offspring that the budget had no room for.
            step = operator_in(context.toolbox, slot)
            if step and step.generational and len(offspring) < len(population):
                offspring = Population.concatenate([offspring, population[len(offspring) :]])
        return call_survive(population, offspring, context, slot)
