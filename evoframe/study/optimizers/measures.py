"""What a benchmark measures."""

from collections.abc import Sequence

from evoframe._support.messages import suggest
from evoframe.study.measures import Measure

# The sign of the value is each problem's own.
MEASURES = {
    "value": Measure("Final value", 0, None),
    "error": Measure("Error", 1, None),
    "targets": Measure("Share of targets", -1, 3),
    "hypervolume": Measure("Hypervolume", -1, None),
    "igd": Measure("IGD", 1, None),
    "igd_plus": Measure("IGD+", 1, None),
    "seconds": Measure("Time (s)", 1, 3),
    "overhead": Measure("Overhead (s)", 1, 3),
}
OF_FRONTS = ("hypervolume", "igd", "igd_plus")


def checked_measure(measure: str | None, offered: Sequence[str] = tuple(MEASURES)) -> str:
    """The measure asked for, or the first offered."""
    if measure is not None and measure not in offered:
        raise ValueError(f"These runs have no measure {measure!r}. {suggest(measure, offered)}")
    return measure or offered[0]
