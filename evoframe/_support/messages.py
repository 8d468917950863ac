"""Wording shared by errors and warnings."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


def suggest(word: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers the nearest choice, or lists the first few."""
    names = [str(choice) for choice in choices]
    by_folded = {name.casefold(): name for name in names}
    if near := get_close_matches(str(word).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:30])}{' …' if len(names) > 30 else '.'}"


def counted(count: int, noun: str = "row") -> str:
    """Spell a number of things."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 8) -> str:
    """Join the first few names, and count the rest."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def warn(message: str) -> None:
    """Issue a `UserWarning` that points at the caller's own line, outside evoframe."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "evoframe":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
