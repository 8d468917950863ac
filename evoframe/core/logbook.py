"""What is written down about each generation, and a callback that shows it."""

import math
import sys
import time
from collections.abc import Iterable
from typing import Any, TextIO

import numpy as np
from deap.tools import Logbook

from evoframe.core.context import Context
from evoframe.core.deap.individual import FitnessOrder
from evoframe.core.population import CONSTRAINTS
from evoframe.core.settings import State

Entry = dict[str, Any]

_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20


def log_generation(logbook: Logbook, state: State, context: Context) -> None:
    """Describe a generation. Clock times stay out, so that equal runs have equal logs."""
    nevals = state.n_evaluations - (logbook[-1]["evaluations"] if logbook else 0)
    entry: Entry = {"gen": state.generation, "nevals": nevals, "evaluations": state.n_evaluations}
    population, best, goal = state.population, state.best, context.representation.goal
    constrained = CONSTRAINTS in best.columns
    if constrained:
        population = population[population.violation == 0]
    if goal.ordered:
        top, scores = best.score, population.score
        if constrained or isinstance(goal, FitnessOrder):  # there a score is only a rank
            top, scores = goal.score(best.objectives), goal.score(population.objectives)
        mean = _mean(scores) if top[0] < math.inf else math.inf
        if not math.isfinite(mean):
            mean = _mean(scores[np.isfinite(scores)])
        entry["best"], entry["mean"] = goal.reported(top[0]), goal.reported(mean)
        values = best.objectives[0].tolist() if len(goal.weights) > 1 or goal.fold else []
    else:
        gains = np.fmax.reduce(population.objectives * goal.signs, initial=np.nan)
        values = (gains * goal.signs).tolist()
    for name, value in zip(goal.names, values, strict=False):
        entry.setdefault(name, value)
    if constrained:
        entry["violation"] = float(best.violation[0])
    if (stats := context.settings.stats) is not None:
        entry |= stats.compile(context.representation.individuals(state.population, borrow=True))
    _append(logbook, entry)


def _mean(scores: Any) -> float:
    return np.add.reduce(scores / len(scores)) if len(scores) else -math.inf


def _append(logbook: Logbook, entry: Entry) -> None:
    """Add an entry, with the chapters of a `MultiStatistics`, and keep its columns' order."""
    if logbook.header and not logbook.chapters:  # the usual case, in a tenth of the time
        logbook.append(entry)
    else:
        logbook.record(**entry)
        logbook.header = logbook.header or list(entry)


def entry_at(logbook: Logbook, number: int) -> Entry:
    """Return an entry as it was recorded, with its chapters."""
    chapters = {name: entry_at(chapter, number) for name, chapter in logbook.chapters.items()}
    return logbook[number] | chapters


def first_entries(logbook: Logbook, count: int) -> Logbook:
    """Copy the start of a logbook."""
    copy = Logbook()
    copy.extend(logbook[:count])
    copy.header = logbook.header
    for name, chapter in logbook.chapters.items():
        copy.chapters[name] = first_entries(chapter, count)
    return copy


def as_logbook(entries: Iterable[Entry]) -> Logbook:
    """Put log entries in a DEAP logbook."""
    logbook = Logbook()
    for entry in entries:
        _append(logbook, entry)
    return logbook


class Progress:
    """A callback that reports the generation and the best fitness so far.

    On a terminal it redraws one line. Elsewhere it writes a line for each tenth of the run.

    Parameters
    ----------
    stream : text file, optional
        Standard error by default.

    Examples
    --------
    >>> import sys
    >>> from evoframe import evolve, problems
    >>> toolbox = problems.zdt1().toolbox()
    >>> result = evolve(toolbox, generations=0, callbacks=[Progress(sys.stdout)])
    [####################] generation 0, 100 evaluations
    """

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._shown = (-1, 0.0)  # the tenth of the run, and the time

    def __call__(self, run: Any) -> None:
        stream = self._stream or sys.stderr
        live, done = stream.isatty(), run.stop_reason is not None
        tenth, now = int(run.progress * 10), time.monotonic()
        pause = _REDRAW_SECONDS if live else 100 * _REDRAW_SECONDS
        if not (done or tenth != self._shown[0] or now - self._shown[1] >= pause):
            return
        self._shown = (tenth, now)
        entry = run.logbook[-1]
        bar = "#" * int(run.progress * _BAR_WIDTH)
        line = f"[{bar:.<{_BAR_WIDTH}}] generation {entry['gen']}"
        line += f", {entry['evaluations']:,} evaluations"
        if isinstance(entry.get("best"), float):
            line += f", best {entry['best']:.6g}{' (infeasible)' if entry.get('violation') else ''}"
        end = "" if live and not done else "\n"
        print(f"\r{line}\x1b[K" if live else line, end=end, file=stream, flush=True)
