"""Things known by name, plug-ins among them, and settings typed as in ``ga:mate=sbx``."""

import json
import re
from collections.abc import Iterable, Mapping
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


def split_specs(texts: Iterable[str]) -> list[str]:
    """Split lists of specs at their commas, but not at those in a value such as ``[20,10]``."""
    specs = (spec.strip() for text in texts for spec in re.split(r",(?![^\[]*\])", text))
    return list(filter(None, specs))


def parse_spec(spec: str, example: str) -> tuple[str, dict[str, Any]]:
    """Return the name, and the settings that follow it. An error shows the `example`."""
    name, *settings = spec.split(":")
    pairs = [[piece.strip() for piece in setting.partition("=")] for setting in settings]
    if not all(map(all, pairs)):
        raise ValueError(f"{spec!r} must look like {example}.")
    return name.strip(), {key: parse_value(text) for key, _, text in pairs}


def parse_value(text: str) -> Any:
    """Read a number, a list, true, false or none. Anything else stays text."""
    spelt = {"true": "true", "false": "false", "none": "null"}.get(text.lower(), text)
    for parse in (json.loads, float):
        try:
            return parse(spelt)
        except ValueError:
            continue
    return text
