"""Settings as people type them, such as ``ga:mate=sbx:mate.eta=15``."""

import json
import re
from collections.abc import Iterable
from typing import Any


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
