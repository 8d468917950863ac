"""How one cell is read. Exported Python embeds these functions, so they use only `math`."""

import math

# In lower case. Each is a missing value, unless it is one of the column's levels.
GAPS = ("", "?", ".", "-", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "<null>", "\\n")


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
    """The level with this spelling, or else the only one that is the same word or number.

    Case and spaces don't count. Numbers of single precision are spelt with more digits once they
    pass through Python.
    """
    if text in levels:
        return text
    if text.strip() in levels:
        return text.strip()
    word, number = "".join(text.casefold().split()), as_number(text)
    alike = [level for level in levels if "".join(level.casefold().split()) == word]
    if number is None or len(alike) == 1:
        return alike[0] if len(alike) == 1 else None
    numbers = {level: value for level in levels if (value := as_number(level)) is not None}
    alike = [level for level, value in numbers.items() if value == number]
    if not alike and not number.is_integer():
        step = math.ldexp(1, math.frexp(number)[1] - 24)  # between numbers of single precision
        near = {level: value for level, value in numbers.items() if abs(value - number) <= step / 2}
        alike = [level for level, value in near.items() if not (number % step and value % step)]
    return alike[0] if len(alike) == 1 else None
