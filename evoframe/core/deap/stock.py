"""What DEAP's stock operators assume, and get wrong in silence where it doesn't hold."""

from collections.abc import Callable
from typing import Any

from deap import tools

from evoframe._support.messages import warn
from evoframe.core.deap.representation import Representation
from evoframe.core.operator import Registration

Part = Callable[..., Any]

BY_SHARE = (tools.selRoulette, tools.selStochasticUniversalSampling)
_REORDERING = (
    tools.cxOrdered,
    tools.cxPartialyMatched,
    tools.cxUniformPartialyMatched,
    tools.mutShuffleIndexes,
    tools.mutInversion,
)


def is_stock(function: Part) -> bool:
    return str(getattr(function, "__module__", "")).startswith("deap.tools")


def selections_called(function: Part) -> list[Part]:
    """DEAP's selections that a user's function calls by their names."""
    names = () if is_stock(function) else getattr(getattr(function, "__code__", 0), "co_names", ())
    return [vars(tools)[name] for name in names if name.startswith("sel") and name in vars(tools)]


def check_stock(slot: str, part: Part, representation: Representation) -> None:
    """Refuse one of DEAP's operators on a goal or a genome that it cannot serve."""
    registration = Registration.of(part)
    function, name = registration.innermost, registration.name
    on_fitness = registration.options.get("fit_attr", "fitness") == "fitness"
    if function in BY_SHARE and on_fitness and representation.goal.weights[0] < 0:
        raise ValueError(
            f"{name} takes raw fitness values for shares, so it would favour the greatest cost. "
            "Use a selection that compares, such as selTournament."
        )
    for inner in set(selections_called(function)).intersection(BY_SHARE):
        if representation.goal.weights[0] < 0:  # no refusal, since it may turn the values first
            warn(f"{name} calls {inner.__name__}, which on raw costs favours the greatest.")
    permutations = getattr(representation.genome, "permutations", ())
    if permutations and slot != "select" and is_stock(function) and function not in _REORDERING:
        raise ValueError(
            f"{name} would break a permutation. Use an operator that reorders, such as cxOrdered "
            "or mutShuffleIndexes."
        )


def check_selection_size(part: Any, size: int, k: int) -> None:
    """Refuse to choose k of `size` individuals with a selection that cannot."""
    if Registration.of(part).innermost is tools.selTournamentDCD and -(-k // 4) * 4 > size:
        raise ValueError(
            f"selTournamentDCD chooses in fours, and cannot choose {k} of {size} individuals. "
            "Make population_size a multiple of 4, or use crowded_tournament."
        )
