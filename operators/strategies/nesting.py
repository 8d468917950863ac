"""A strategy inside another, which keeps its steps in slots with a prefix."""

from typing import Any, NamedTuple

from deap.base import Toolbox

from evoframe.core import Context, Population
from evoframe.core.generation import call_survive, call_vary
from evoframe.core.slots import STEPS, has_start, operator_in, require_slots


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
