"""Any strategy on islands that exchange their best (Whitley, Rana and Heckendorn, 1999)."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from deap.base import Toolbox

from evoframe._support.annotations import Array, Count, Natural, check_value
from evoframe.core import ANY, Context, Population
from evoframe.core.decorators import start, survival, variation
from evoframe.core.slots import operator_in
from evoframe.operators.initialization import resized
from evoframe.operators.selection import by_rank_and_crowding
from evoframe.operators.strategies.registry import Inner, Strategy, use_strategy

Topology = Literal["ring", "full"]

_INNER = Inner("island")
_ISLAND = "island"  # the column that numbers them


def islands(
    strategy: str | Strategy = "de",
    *,
    number: int = 4,
    interval: int = 10,
    migrants: int = 2,
    topology: Topology = "ring",
) -> Callable[[Toolbox], None]:
    """Make a strategy that runs another on several islands, with migration between them.

    It is one run, with one seed, one budget and one checkpoint. All islands' offspring are
    evaluated together, so that workers share them. Each individual's
    ``columns["island"]`` says where it lives.

    Parameters
    ----------
    strategy : str or callable
        What each island runs, with a memory of its own. Its steps are then in the slots
        `island_start`, `island_vary` and `island_survive`.
    number : int
        How many islands there are. They share the run's `population_size` evenly.
    interval : int
        Generations between migrations.
    migrants : int
        How many of an island's best are copied to each neighbour. They keep their fitness, and
        take the places of the worst there, but never of more than half.
    topology : {"ring", "full"}
        Whether an island sends to the next one only, or to all others.

    Examples
    --------
    >>> from evoframe import evolve
    >>> from evoframe.problems import sphere
    >>> toolbox = sphere(3).toolbox(islands("shade", number=3, interval=5))
    >>> result = evolve(toolbox, population_size=30, generations=100, seed=0)
    >>> sorted({int(one.columns["island"]) for one in result.population})
    [0, 1, 2]
    """
    check_value("number", number, Count)
    migration = {"interval": interval, "migrants": migrants, "topology": topology}
    island_survival.settings(migration)
    return partial(_on_islands, strategy=strategy, number=number, migration=migration)


def _on_islands(toolbox: Toolbox, strategy: str | Strategy, number: int, migration: dict) -> None:
    use_strategy(toolbox, strategy)
    split = partial(split_into_islands, number=number)
    _INNER.wrap(toolbox, split, island_offspring, partial(island_survival, **migration))


def _islands_are_large_enough(context: Context, *, number: int) -> None:
    slots = ("donor", "island_start", "island_vary", "island_survive")
    least = max(getattr(operator_in(context.toolbox, slot), "min_population", 1) for slot in slots)
    if (size := context.population_size) and size // number < least:
        raise ValueError(
            f"A population of {size} is too small for {number} islands of at least {least}. "
            f"Set population_size to at least {number * least}, or have fewer islands."
        )


@start(genomes=ANY, trusted=True, check=_islands_are_large_enough)
def split_into_islands(
    population: Population, context: Context, *, number: Count = 4
) -> Population:
    """Deal the first population out, and start each island."""
    size = context.population_size
    population = resized(population, size or max(15 * number, len(population)), context)
    context.memory["islands"] = np.array(number)
    firsts = []
    for island, own in enumerate(_each(context)):
        share = population[np.arange(island, len(population), number)]
        firsts.append(_INNER.start(share, own.derived(population_size=size and len(share))))
    return _joined(firsts)


@variation(genomes=ANY, trusted=True, reads=("island_vary", "island_survive"))
def island_offspring(population: Population, context: Context) -> Population:
    """Let each island make its own offspring."""
    if not all(apart := _apart(population, context)):
        raise ValueError(
            "The budget ended before every island had its first population, so this run cannot "
            "be continued. Start it afresh, with a new checkpoint."
        )
    return _joined(list(map(_INNER.vary, apart, _each(context))))


@survival(genomes=ANY, trusted=True, reads=())
def island_survival(
    population: Population,
    offspring: Population,
    context: Context,
    *,
    interval: Count = 10,
    migrants: Natural = 2,
    topology: Topology = "ring",
) -> Population:
    """Let each island choose its survivors, and then migrate if it is time. See `islands`."""
    homes = _apart(population, context), _apart(offspring, context), _each(context)
    survivors = list(map(_INNER.survive, *homes))
    if context.generation and not context.generation % interval and len(survivors) > 1:
        survivors = _migrated(survivors, migrants, topology, context)
    return _joined(survivors)


def _migrated(
    homes: list[Population], migrants: int, topology: Topology, context: Context
) -> list[Population]:
    def best_first(population: Population) -> Array:
        ordered = context.goal.ordered
        return population.best_first() if ordered else by_rank_and_crowding(population, context)

    orders = [best_first(home) for home in homes]
    leaving = [home[order[:migrants]] for home, order in zip(homes, orders, strict=True)]
    settled = []
    for island, (home, order) in enumerate(zip(homes, orders, strict=True)):
        others = leaving[:island] + leaving[island + 1 :]
        arriving = leaving[island - 1] if topology == "ring" else Population.concatenate(others)
        if count := min(len(arriving), len(home) // 2):
            home = home.replaced(order[::-1][:count], arriving[best_first(arriving)[:count]])
        settled.append(home)
    return settled


def _each(context: Context) -> list[Context]:
    """Return a context for each island, with a memory of its own."""
    memory, islands = context.memory, range(int(context.memory["islands"]))
    return [context.derived(memory=memory.setdefault(f"island {i}", {})) for i in islands]


def _apart(population: Population, context: Context) -> list[Population]:
    numbers = population.column(_ISLAND)
    return [population[numbers == island] for island in range(int(context.memory["islands"]))]


def _joined(homes: list[Population]) -> Population:
    numbers = np.repeat(np.arange(len(homes), dtype=float), [len(home) for home in homes])
    return Population.concatenate(homes).with_columns(**{_ISLAND: numbers})
