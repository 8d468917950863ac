"""Wording shared by error messages."""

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
