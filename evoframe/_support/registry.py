"""Things known by name: our own, and those that other packages add through entry points."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from evoframe._support.messages import suggest


class Registry:
    """The operators, strategies or problems that can be asked for by name.

    A plug-in is imported only when it is asked for, so a broken one breaks nothing else.
    A built-in name always wins over a plug-in's.
    """

    def __init__(self, noun: str, group: str, built_in: Mapping[str, Any]) -> None:
        self.noun = noun
        self.group = group
        self.built_in = built_in

    def plugins(self) -> dict[str, EntryPoint]:
        """Return the entry points of this kind, without loading them."""
        return {point.name: point for point in entry_points(group=self.group)}

    def names(self) -> list[str]:
        return list({**self.built_in, **self.plugins()})

    def __getitem__(self, name: str) -> Any:
        if name in self.built_in:
            return self.built_in[name]
        point = self.plugins().get(name)
        if point is None:
            raise ValueError(f"There is no {self.noun} {name!r}. {suggest(name, self.names())}")
        try:
            loaded = point.load()
            if not callable(loaded):
                raise TypeError("it is not a function or class")
        except (Exception, SystemExit) as error:
            package = point.dist.name if point.dist else point.module
            raise ValueError(
                f"The {self.noun} {name!r} of the package {package} cannot be loaded "
                f"({type(error).__name__}: {error}). Mend or uninstall that package."
            ) from error
        return loaded
