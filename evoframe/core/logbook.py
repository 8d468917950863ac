"""What is written down about each generation."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from deap.tools import Logbook

from evoframe.core.deap.fitness import FitnessOrder
from evoframe.core.goal import Goal
from evoframe.core.population import CONSTRAINTS
from evoframe.core.state import State

Entry = dict[str, Any]


def log_entry(state: State, goal: Goal, nevals: int) -> Entry:
    """Describe a generation. Clock times stay out, so that equal runs have equal logs."""
    entry: Entry = {"gen": state.generation, "nevals": nevals, "evaluations": state.n_evaluations}
    population, best = state.population, state.best
    constrained = CONSTRAINTS in best.columns
    if constrained:
        population = population[population.violation == 0]
    if goal.ordered:
        top, scores = best.score, population.score
        if constrained or isinstance(goal, FitnessOrder):  # there a score is only a rank
            top, scores = goal.score(best.objectives), goal.score(population.objectives)
        if np.count_nonzero(finite := np.isfinite(scores)) < len(scores):
            scores = scores[finite]
        mean = np.add.reduce(scores / len(scores)) if len(scores) else -np.inf
        entry["best"], entry["mean"] = goal.reported(top[0]), goal.reported(mean)
        values = best.objectives[0].tolist() if len(goal.weights) > 1 or goal.fold else []
    else:
        gains = np.fmax.reduce(population.objectives * goal.signs, initial=np.nan)
        values = (gains * goal.signs).tolist()
    for name, value in zip(goal.names, values, strict=False):
        entry.setdefault(name, value)
    if constrained:
        entry["violation"] = float(best.violation[0])
    return entry


def record(logbook: Logbook, entry: Entry) -> None:
    """Add an entry, with the chapters of a `MultiStatistics`, and keep its columns' order."""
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
    copy.chapters.update(
        {name: first_entries(one, count) for name, one in logbook.chapters.items()}
    )
    return copy


def as_logbook(entries: Iterable[Entry]) -> Logbook:
    """Put log entries in a DEAP logbook."""
    logbook = Logbook()
    for entry in entries:
        record(logbook, entry)
    return logbook
