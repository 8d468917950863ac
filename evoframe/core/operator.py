"""An operator: a kernel over many individuals, inside an ordinary DEAP callable."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints, overload

from evoframe._support.messages import suggest
from evoframe._support.parameters import check_value

# Keywords that every operator takes. They stand in for what `evolve` would supply.
CONTEXT_OPTIONS = ("bounds", "problem", "progress")


class Operator:
    """The base of the kinds in `evoframe.core.slots`.

    Parameters
    ----------
    kernel : callable
        Takes the kind's inputs, then the `Context`, then its own parameters by keyword.
    needs_order, needs_bounds : bool
        Whether it needs a score to compare by, or finite bounds.
    min_population : int
    reads : sequence of str, optional
        For `vary` and `survive`: the slots that they call.
    check : callable, optional
        Called before the first evaluation with the context and the parameters; raises if they
        don't suit the operator.
    """

    slot: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]]  # of the kernel, before the context

    def __init__(
        self,
        kernel: Callable[..., Any],
        *,
        needs_order: bool = False,
        needs_bounds: bool = False,
        min_population: int = 1,
        reads: Sequence[str] | None = None,
        check: Callable[..., None] | None = None,
    ) -> None:
        self.kernel = kernel
        self.needs_order = needs_order
        self.needs_bounds = needs_bounds
        self.min_population = min_population
        self.reads = reads
        self.check = check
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

        The traits are `needs_order`, `needs_bounds`, `min_population`, `reads` and `check`.
        """
        return partial(cls, **traits) if kernel is None else cls(kernel, **traits)

    def __call__(self, *args: Any, **options: Any) -> Any:
        raise NotImplementedError

    def settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Check the keywords given to the operator, and return all of the kernel's own."""
        for name in options.keys() - self.parameters.keys() - set(CONTEXT_OPTIONS):
            raise TypeError(
                f"{self.__name__} has no parameter {name!r}. {suggest(name, self.parameters)}"
            )
        values = {}
        for name, parameter in self.parameters.items():
            values[name] = options.get(name, parameter.default)
            if values[name] is parameter.empty:
                raise TypeError(
                    f"{self.__name__} needs a value for {name!r}: register it with one."
                )
            if name in options:
                check_value(f"{name} of {self.__name__}", values[name], parameter.annotation)
        return values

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

    def __getstate__(self) -> dict[str, Any]:
        # Annotations are read again after unpickling: not all of them can be pickled.
        return {name: value for name, value in vars(self).items() if name != "parameters"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.parameters = self._read_parameters()

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.__name__}>"


class Registration(NamedTuple):
    """What stands behind a toolbox's slot."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    options: dict[str, Any]

    @classmethod
    def of(cls, part: Callable[..., Any]) -> Registration:
        """Look through partials, never through decorators: those must be called."""
        if type(part) is partial and not isinstance(part.func, partial):  # as registered
            return cls(part.func, part.args, part.keywords)
        args: tuple[Any, ...] = ()
        options: dict[str, Any] = {}
        while isinstance(part, partial):
            args, options = (*part.args, *args), {**part.keywords, **options}
            part = part.func
        return cls(part, args, options)

    @property
    def innermost(self) -> Callable[..., Any]:
        """The function beneath any decorators that use `functools.wraps`."""
        return inspect.unwrap(self.function)

    @property
    def name(self) -> str:
        return getattr(self.innermost, "__name__", type(self.innermost).__name__)


def passes_everything_on(function: Callable[..., Any]) -> bool:
    """Whether it has a decorator's signature: any keywords, and none of its own."""
    if not inspect.isfunction(function):
        return False
    code = function.__code__
    return bool(code.co_flags & inspect.CO_VARKEYWORDS) and not (
        code.co_kwonlyargcount or function.__defaults__
    )
