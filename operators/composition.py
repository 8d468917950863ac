"""Composing toolboxes: parts by name, and operators aimed at one block or applied in turn."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import tools
from deap.base import Toolbox

from evoframe._support.annotations import Array
from evoframe._support.messages import suggest
from evoframe._support.registry import Registry
from evoframe.core import ANY, NUMERIC, PERMUTATION, Context, Genome
from evoframe.core.deap.representation import ArrayRepresentation
from evoframe.core.decorators import crossover, mutation
from evoframe.core.operator import Operator, Registration
from evoframe.core.population import ATTRIBUTES, Population
from evoframe.core.slots import PARTS, STEPS, slots_read
from evoframe.core.validation import check_part

OPERATORS = Registry("operator", "evoframe.operators", {})  # the package adds those that it exports
Part = Callable[..., Any]


def configure(toolbox: Toolbox, parts: Mapping[str, Any]) -> None:
    """Swap a toolbox's parts, or set their parameters.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    parts : mapping
        ``{"mate": "sbx"}`` registers a callable, or an operator by name: ours, a plug-in's, or
        one of DEAP's such as "selTournament". ``{"mate.eta": 15}`` sets one of its parameters.

    Examples
    --------
    >>> from evoframe import problems
    >>> toolbox = problems.sphere(5).toolbox("de")
    >>> configure(toolbox, {"donor": "best_1", "donor.f": 0.7})
    >>> toolbox.donor.func, toolbox.donor.keywords
    (<donor best_1>, {'f': 0.7})
    """
    if not isinstance(parts, Mapping) or not all(isinstance(key, str) for key in parts):
        raise TypeError(
            f'Parts are a mapping such as {{"mate": "sbx", "mate.eta": 15}}; got {parts!r}.'
        )
    # The steps come first, as they decide which slots exist; parameters come after their parts.
    for key in sorted(parts, key=lambda key: ("." in key, key not in STEPS)):
        slot, _, parameter = key.partition(".")
        if slot not in (slots := _slots_of(toolbox)):
            raise ValueError(f"The toolbox has no slot {slot!r}. {suggest(slot, slots)}")
        if not parameter:
            toolbox.register(slot, _resolve(slot, parts[key]))
        elif hasattr(toolbox, slot):
            function, args, options = Registration.of(getattr(toolbox, slot))
            toolbox.register(slot, function, *args, **{**options, parameter: parts[key]})
        else:
            raise ValueError(f"{key} has nothing to set: the toolbox has no `{slot}`.")


def _slots_of(toolbox: Toolbox) -> dict[str, None]:
    filled = [name for name, part in vars(toolbox).items() if callable(part)]
    read = slots_read(toolbox)[0] if all(hasattr(toolbox, step) for step in STEPS) else []
    return dict.fromkeys([*filled, *PARTS, *STEPS, *read])


def _resolve(slot: str, part: Any) -> Callable[..., Any]:
    if callable(part):
        return part
    if not isinstance(part, str):
        raise TypeError(f"`{slot}` takes an operator or its name; got {part!r}.")
    if f"{slot}_{part}" in OPERATORS.built_in:  # accept=greedy
        return OPERATORS[f"{slot}_{part}"]
    if part.startswith(("sel", "cx", "mut")) and callable(getattr(tools, part, None)):
        return getattr(tools, part)
    return OPERATORS[part]


def on_block(block: str, operator: Part, /, **parameters: Any) -> Part:
    """Aim a mutation or a crossover at one block of the genome, and leave the others as they are.

    Parameters
    ----------
    block : str
        The name of a `Block`, such as "coefficients".
    operator : callable
        One of ours, DEAP's or your own. It sees individuals that have only this block's genes.
    **parameters
        The operator's own. They can also be given to ``toolbox.register``.

    Examples
    --------
    >>> from deap import tools
    >>> from evoframe.problems import ResponseSurfaceProblem
    >>> individual = ResponseSurfaceProblem([[-1], [1]], [0, 1]).toolbox().individual()
    >>> individual.selectors = [1, 0, 0]
    >>> (mutant,) = on_block("selectors", tools.mutFlipBit, indpb=1)(individual)
    >>> mutant.selectors
    array([0., 1., 1.])
    """
    if not isinstance(block, str) or not callable(operator):
        raise TypeError('Give a block and an operator, as in on_block("coefficients", gaussian).')
    part = partial(operator, **parameters)
    return partial(_mate_block if _is_crossover(part) else _mutate_block, block=block, part=part)


def chain(*mutations: Part) -> Part:
    """Make one mutation that applies several in turn. Genes are repaired after each.

    Parameters
    ----------
    *mutations : callable
        Give their parameters with `functools.partial`, or pass entries of a toolbox.

    Examples
    --------
    >>> from evoframe.operators import bit_flip
    >>> chain(partial(bit_flip, rate=1), partial(bit_flip, rate=1))([0, 1, 1])
    ([0, 1, 1],)
    """
    if not mutations or not all(map(callable, mutations)):
        raise TypeError('chain takes mutations: register("mutate", chain(gaussian, bit_flip)).')
    return partial(_chain, mutations=mutations)


def _is_crossover(part: Part) -> bool:
    """Ours know their slot, and DEAP's are named for it. Others need two individuals."""
    if isinstance(function := Registration.of(part).innermost, Operator):
        return function.slot == "mate"
    if (name := Registration.of(part).name).startswith(("cx", "mut")):
        return name.startswith("cx")
    parameters = inspect.signature(part).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 2


def _with_part(context: Context, part: Part, **changes: Any) -> Context:
    """Return a context whose `mate` and `mutate` call `part`."""
    if "progress" in (options := Registration.of(part).options):
        context = context._adapted({"progress": options["progress"]})
    return context.derived(toolbox=SimpleNamespace(mate=part, mutate=part), **changes)


def _in_block(context: Context, block: str, part: Part, **parameters: Any) -> Context:
    """Return the context in which `part` sees the block as the whole genome."""
    context.genome[block]  # refuses an unknown name
    genome = Genome(*(one for one in context.genome.blocks if one.name == block))
    representation = ArrayRepresentation(genome, context.goal)
    return _with_part(context, partial(part, **parameters), representation=representation)


def _check_block(slot: str, context: Context, **settings: Any) -> None:
    inner = _in_block(context, **settings)
    check_part(slot, inner.toolbox.mate, inner, None)


def _aimed(parents: list[Population], context: Context, settings: dict[str, Any]) -> Array:
    inner, block = _in_block(context, **settings), context.genome[settings["block"]]
    parts = [Population(np.array(p.genes[:, block]), p.objectives, p.score) for p in parents]
    changed = inner.mate(*parts) if len(parts) == 2 else [inner.mutate(*parts)]
    children = np.array([one.genes for one in parents])
    children[..., block] = [one.genes for one in changed]
    return children


@mutation(genomes=[NUMERIC, PERMUTATION], check=partial(_check_block, "mutate"))
def _mutate_block(parents: Population, context: Context, **settings: Any) -> Array:
    return _aimed([parents], context, settings)[0]


@crossover(genomes=[NUMERIC, PERMUTATION], check=partial(_check_block, "mate"))
def _mate_block(first: Population, second: Population, context: Context, **settings: Any) -> Array:
    return _aimed([first, second], context, settings)


def _check_chain(context: Context, *, mutations: Sequence[Part]) -> None:
    for part in mutations:
        operator = Registration.of(part).innermost
        if not isinstance(operator, Operator) or context._suits(operator):
            check_part("mutate", part, context, None)


@mutation(genomes=ANY, arithmetic=False, check=_check_chain)
def _chain(parents: Population, context: Context, *, mutations: Sequence[Part]) -> Any:
    for part in mutations:
        parents = _with_part(context, part).mutate(parents)
    return (parents.genes, parents.columns) if ATTRIBUTES in parents.columns else parents.genes
