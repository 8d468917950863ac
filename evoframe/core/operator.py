"""An operator: a kernel over many individuals, inside an ordinary DEAP callable."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints, overload

from evoframe._support.annotations import check_value
from evoframe._support.messages import suggest
from evoframe.core.genome import ANY

# Keywords that every operator takes. They stand in for what `evolve` would supply.
CONTEXT_OPTIONS = ("bounds", "problem", "progress")


@dataclass(eq=False, repr=False)
class Operator:
    """An array kernel for one slot, with the traits that `define` describes."""

    slot: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]]  # of the kernel, before the context

    kernel: Callable[..., Any]
    genomes: Sequence[str] | None = None
    needs_order: bool = False
    needs_bounds: bool = False
    min_population: int = 1
    reads: Sequence[str] | None = None
    check: Callable[..., None] | None = None
    arithmetic: bool = True
    trusted: bool = False
    generational: bool = False
    stops: bool = False
    asynchronous: bool = False

    def __post_init__(self) -> None:
        kernel, genomes = self.kernel, self.genomes
        self.genomes = (genomes,) if isinstance(genomes, str) else genomes and tuple(genomes)
        for kind in set(self.genomes or ()).difference(ANY):
            raise ValueError(f"There is no kind of genome {kind!r}. {suggest(kind, ANY)}")
        self.__name__ = getattr(kernel, "__name__", type(kernel).__name__)
        self.__doc__ = kernel.__doc__
        self.parameters = self._read_parameters()
        if inspect.isfunction(kernel):
            self.__module__ = kernel.__module__
            if getattr(sys.modules.get(kernel.__module__), self.__name__, None) is not kernel:
                # A decorator gives the function's name to the operator: tell pickle where it went.
                kernel.__qualname__ += ".kernel"

    @overload
    @classmethod
    def define(cls, kernel: Callable[..., Any], /) -> Self: ...
    @overload
    @classmethod
    def define(cls, /, **traits: Any) -> Callable[[Callable[..., Any]], Self]: ...
    @classmethod
    def define(cls, kernel: Callable[..., Any] | None = None, /, **traits: Any) -> Any:
        """Make an operator of an array kernel. Use it as a decorator, bare or with traits.

        The kernel takes its slot's inputs, then the `Context`, and then its own parameters by
        keyword. The traits let a run be refused before its first evaluation.

        Individuals come as a `Population`, and genes are an array with a row for each.

        - ``initialization``: ``(n, context) -> genes``
        - ``selection``: ``(population, k, context) -> k row numbers``
        - ``crossover``: ``(first, second, context) -> genes, genes``
        - ``mutation``: ``(parents, context) -> genes``
        - ``donor``: ``(population, context) -> genes``
        - ``recombination``: ``(targets, donors' genes, context) -> genes``
        - ``acceptance``: ``(parents, trials, context) -> mask``
        - ``start``: ``(population, context) -> the first Population``
        - ``variation``: ``(population, context) -> a Population of offspring``
        - ``survival``: ``(population, offspring, context) -> the next Population``

        Parameters
        ----------
        genomes : sequence of {"numeric", "permutation", "object"}, optional
            The genes that it can work on. By default it gets numbers wherever the individuals
            are flat lists of them.
        needs_order, needs_bounds : bool
            Whether it needs a score to compare by, or finite bounds.
        min_population : int
        reads : sequence of str, optional
            For the steps of a strategy: the slots that they call.
        check : callable, optional
            Is called with the context and the parameters, and raises if they don't suit.
        arithmetic : bool
            False if it only moves or flips genes, so that whole numbers need no rounding.
        trusted : bool
            For a step: a promise that its individuals are repaired, and have no fitness but their
            own. Those from the context's methods are. For a crossover or mutation: a promise that
            it keeps real genes within finite bounds. Either spares the loop a second pass.
        generational : bool
            For `survive`: whether no parent survives, so that none need be scored again.
        stops : bool
            For a step: whether it ends the run by itself, so that no limit is needed.
        asynchronous : bool
            For `vary`: whether it may be called again while earlier offspring are pending. Each
            batch then comes to `survive` when it is whole.

        Examples
        --------
        >>> from evoframe import operators
        >>> @operators.mutation(genomes=["numeric"])
        ... def halve(parents, context):
        ...     return parents.genes / 2
        >>> halve([3.0, 5.0])
        ([1.5, 2.5],)
        """
        return partial(cls, **traits) if kernel is None else cls(kernel, **traits)

    def __call__(self, *args: Any, **options: Any) -> Any:
        raise NotImplementedError

    def settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Check the keywords given to the operator, and return all of the kernel's own."""
        values, label = self.own(options), self.__name__
        for name in () if passes_everything_on(self.kernel) else values.keys() - self.parameters:
            raise TypeError(f"{label} has no parameter {name!r}. {suggest(name, self.parameters)}")
        for name, parameter in self.parameters.items():
            values[name] = options.get(name, parameter.default)
            if values[name] is parameter.empty:
                raise TypeError(f"{label} needs a value for {name!r}: register it with one.")
            if name in options:
                check_value(f"{name} of {label}", values[name], parameter.annotation)
        return values

    def check_size(self, size: int) -> None:
        """Refuse a population that is too small."""
        if size < self.min_population:
            raise ValueError(
                f"A population of {size} is too small for {self.__name__}. Set population_size to "
                f"at least {self.min_population}, and don't let it shrink below that."
            )

    @staticmethod
    def own(options: Mapping[str, Any]) -> dict[str, Any]:
        """Leave out the keywords that are meant for the context."""
        return {name: value for name, value in options.items() if name not in CONTEXT_OPTIONS}

    def _read_parameters(self) -> dict[str, inspect.Parameter]:
        signature = inspect.signature(self.kernel)
        try:
            given = signature.bind_partial(*self.inputs, "context").arguments
        except TypeError:
            raise TypeError(
                f"The kernel {self.__name__} must take ({', '.join(self.inputs)}, context), "
                "and then its own parameters."
            ) from None
        hints = {}
        with suppress(NameError, TypeError):
            hints = get_type_hints(self.kernel, include_extras=True)
        return {
            name: parameter.replace(annotation=hints.get(name, Any))
            for name, parameter in signature.parameters.items()
            if name not in given and parameter.kind is not parameter.VAR_KEYWORD
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.kernel is other.kernel

    def __hash__(self) -> int:
        return hash(self.kernel)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.__name__}>"


class Registration(NamedTuple):
    """What stands behind a toolbox's slot."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    options: dict[str, Any]

    @classmethod
    def of(cls, part: Callable[..., Any]) -> "Registration":
        """Look through partials, never through decorators: those must be called."""
        if not isinstance(part, partial):
            return cls(part, (), {})
        if not isinstance(part.func, partial):  # as registered, and read in every generation
            return tuple.__new__(cls, (part.func, part.args, part.keywords))
        function, args, options = cls.of(part.func)
        return cls(function, (*args, *part.args), options | part.keywords)

    @property
    def innermost(self) -> Callable[..., Any]:
        """The function beneath any decorators.

        DEAP's manual writes decorators without `functools.wraps`. Such a wrapper passes its
        arguments on, and holds one function in its closure.
        """
        layers = [inspect.unwrap(self.function)]
        while passes_everything_on(layers[-1]):
            held = [one for one in _enclosed(layers[-1]) if one not in layers]
            if len(held) != 1:
                break
            layers += held
        return layers[-1]

    @property
    def name(self) -> str:
        return getattr(self.innermost, "__name__", type(self.innermost).__name__)


def passes_everything_on(function: Callable[..., Any]) -> bool:
    """Whether it has a decorator's signature: any keywords, and none of its own."""
    if not inspect.isfunction(function) or function.__defaults__:
        return False
    code = function.__code__
    return bool(code.co_flags & inspect.CO_VARKEYWORDS) and not code.co_kwonlyargcount


def _enclosed(function: Any) -> Iterator[Callable[..., Any]]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            if isinstance(cell.cell_contents, FunctionType | Operator):
                yield inspect.unwrap(cell.cell_contents)
