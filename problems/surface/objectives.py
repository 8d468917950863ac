"""What the paper's response surface can be asked to optimise, and how that folds into a score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.messages import suggest
from evoframe.core.goal import Goal
from evoframe.problems.training import Task

# 1 maximises and −1 minimises. A task's first two objectives are the paper's.
_SIGNS = {
    "classification": {"accuracy": 1, "terms": -1, "dispersion": -1, "minimum_sensitivity": 1},
    "regression": {"r2": 1, "terms": -1},
}


@dataclass(frozen=True)
class Equation4:
    """The paper's fitness: (1 − β)·merit + β·(1 − (terms − 1) / (all terms − 1)).

    The paper's merit is accuracy. Here it is the mean of the objectives that are maximised, less
    the dispersion if that is one. Where the terms are no objective, the merit is the whole score.
    """

    names: tuple[str, ...]
    beta: float
    all_terms: int

    def __call__(self, objectives: Array) -> Array:
        columns = dict(zip(self.names, objectives.T, strict=True))
        terms, dispersion = columns.pop("terms", None), columns.pop("dispersion", None)
        merit, *others = columns.values()
        if others:
            merit = (merit + others[0]) / 2
        if dispersion is not None:
            merit = merit - dispersion
        if terms is None:
            return merit
        simplicity = 1 - (terms - 1) / max(self.all_terms - 1, 1)
        return np.where(terms > 0, (1 - self.beta) * merit + self.beta * simplicity, -np.inf)


def surface_goal(
    objectives: Sequence[str] | str | None, task: Task, beta: float, all_terms: int
) -> Goal:
    """Check the names of the objectives, and return their goal."""
    signs = _SIGNS[task]
    if objectives is None:
        objectives = list(signs)[:2]
    if isinstance(objectives, str):
        objectives = [name.strip() for name in objectives.split(",")]
    if not isinstance(objectives, list | tuple):
        raise ValueError(
            f"objectives must be a tuple of names, such as {tuple(signs)[:2]}; got {objectives!r}."
        )
    names = tuple(objectives)
    for name in names:
        if not isinstance(name, str) or name not in signs:
            raise ValueError(f"{name!r} is no objective for {task}. {suggest(name, signs)}")
    if len(set(names)) < len(names):
        raise ValueError(f"objectives names one twice; got {names}. Name each once.")
    if not any(signs[name] > 0 for name in names):
        raise ValueError(
            f"With the objectives {names}, nothing rewards a right answer. "
            f"Add {next(iter(signs))!r}."
        )
    return Goal(
        [signs[name] for name in names], names=names, fold=Equation4(names, beta, all_terms)
    )
