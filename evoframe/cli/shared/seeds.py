"""One seed of `evoframe run`: its run, on any worker, and its result as plain data."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from deap.base import Toolbox

from evoframe.core.goal import Goal
from evoframe.core.operator import Registration
from evoframe.core.result import Result
from evoframe.core.slots import slots_read
from evoframe.metrics import hypervolume
from evoframe.operators import configure
from evoframe.optimize import Evolution, evolve
from evoframe.problems import Problem, Surface

Record = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    """All that the seeds have in common. `limits` are keywords of `evolve` or `minimize`."""

    goal: Goal
    strategy: str | None
    parts: Mapping[str, Any]
    limits: Mapping[str, Any]
    checkpoints: Path | None
    reference: Sequence[float] | None
    inputs: Sequence[str] | None = None

    @abstractmethod
    def check(self) -> None:
        """Raise what a run would raise before its first evaluation."""

    @abstractmethod
    def record(self, result: Any) -> Record:
        """Describe a run, finished or not."""

    @abstractmethod
    def _result(self, **options: Any) -> Any: ...

    def part_names(self) -> dict[str, str]:
        """Name the operator in each slot that the strategy reads, where they are known."""
        return {}

    def run(self, seed: int, **options: Any) -> Record:
        """Run one seed, from its checkpoint if there is one."""
        if self.checkpoints:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            options["checkpoint"] = self.checkpoints / f"seed-{seed}.npz"
        return self.record(self._result(seed=seed, **options))

    def run_on_worker(self, seed: int) -> tuple[Record, list[str]]:
        """Run one seed and return its warnings too, as a worker has no terminal."""
        with warnings.catch_warnings(record=True) as caught:
            return self.run(seed), [str(one.message) for one in caught]

    @staticmethod
    def _course(seed: int, logbook: Sequence[Record], **ending: Any) -> Record:
        last = logbook[-1]
        return {
            "seed": seed,
            "generations": last["gen"],
            "evaluations": last["evaluations"],
            **ending,
            "logbook": list(logbook),
        }

    def _hypervolume(self, objectives: Any, feasible: bool) -> Record:
        if not self.reference:
            return {}
        points = np.array(objectives)
        points = points[np.isfinite(points).all(axis=1) & feasible]
        return {"hypervolume": hypervolume(points, self.reference, maximize=self.goal.signs > 0)}


@dataclass(frozen=True, kw_only=True)
class ProblemPlan(Plan):
    """A named problem, under `evolve`."""

    problem: Problem

    def toolbox(self) -> Toolbox:
        toolbox = self.problem.toolbox(self.strategy)
        configure(toolbox, self.parts)
        return toolbox

    def check(self) -> None:
        Evolution(self.toolbox(), seed=0, **self.limits)

    def part_names(self) -> dict[str, str]:
        toolbox = self.toolbox()
        slots = ["vary", *slots_read(toolbox)[0], "survive"]
        return {slot: Registration.of(getattr(toolbox, slot)).name for slot in slots}

    def _result(self, **options: Any) -> Result:
        return evolve(self.toolbox(), **self.limits, **options)

    def record(self, result: Result) -> Record:
        record = self._course(result.seed, result.logbook, stop_reason=result.stop_reason)
        if self.problem.constraints:
            record["violation"] = (result.best or result.front[0]).fitness.violation
        if result.best is not None:
            record |= {"best": result.logbook[-1]["best"], **self._individual(result.best)}
            record["solution"] = self._solution(result.best)
        if len(self.goal.weights) > 1:
            record["front"] = [self._individual(one) for one in result.front]
            values = [one.fitness.values for one in result.front]
            record |= self._hypervolume(values, result.feasible)
        return record

    def _individual(self, individual: Any) -> Record:
        objectives = dict(zip(self.goal.names, individual.fitness.values, strict=True))
        record = {"objectives": objectives, "genes": list(individual)}
        rates = getattr(self.problem, "_class_rates", None)
        if rates and objectives.keys() & {"S2", "dispersion"}:  # which hides the small classes
            genes = self.problem.genome.to_array([individual])
            return {**record, "minimum_sensitivity": float(np.nanmin(rates(genes)))}
        return record

    def _solution(self, individual: Any) -> Any:
        """The decoded individual, if it can be shown as text or as JSON."""
        decoded = self.problem.decode(individual)
        if isinstance(decoded, Surface):
            return decoded.equation(self.inputs)
        if isinstance(decoded, np.ndarray | np.generic):
            return decoded.tolist()
        if isinstance(decoded, list | tuple | dict | str | int | float):
            return decoded
        return None if type(decoded).__str__ is object.__str__ else str(decoded)
