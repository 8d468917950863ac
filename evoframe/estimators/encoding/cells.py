"""How one cell is read. Exported Python embeds these functions, so they use only `math`."""

import math


def spell(value: object) -> str:
    """A cell as text: empty if it is missing, and a whole number without its `.0`."""
    text = str(value)
    if isinstance(value, str):
        return text if text.strip() else ""
    return "" if text in ("None", "nan", "NaN", "<NA>", "NaT") else text.removesuffix(".0")


def as_number(text: str) -> float | None:
    """The finite number that a text spells, if any. True is 1 and false is 0."""
    try:
        number = float({"true": "1", "false": "0"}.get(text.strip().lower(), text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def find_level(text: str, levels: tuple[str, ...]) -> str | None:
    """The level with this spelling, or else the only one that is the same number."""
    if text in levels:
        return text
    number = as_number(text)
    alike = [] if number is None else [level for level in levels if as_number(level) == number]
    return alike[0] if len(alike) == 1 else None
