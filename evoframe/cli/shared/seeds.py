"""One seed of `evoframe run`: its run, on any worker, and its result as plain data."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import moocore
import numpy as np
from deap.base import Toolbox

from evoframe.core.result import Result
from evoframe.operators import configure
from evoframe.optimize import evolve
from evoframe.problems import Problem, Surface

Record = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """All that the seeds have in common. `limits` are keywords of `evolve`."""

    problem: Problem
    inputs: Sequence[str] | None
    strategy: str | None
    parts: Mapping[str, Any]
    limits: Mapping[str, Any]
    checkpoints: Path | None
    reference: Sequence[float] | None

    def toolbox(self) -> Toolbox:
        toolbox = self.problem.toolbox(self.strategy)
        configure(toolbox, self.parts)
        return toolbox

    def run(
        self, seed: int, *, n_jobs: int | None = None, callbacks: Sequence[Callable[..., Any]] = ()
    ) -> Record:
        """Run one seed, from its checkpoint if there is one."""
        checkpoint = None
        if self.checkpoints:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            checkpoint = self.checkpoints / f"seed-{seed}.npz"
        how: Record = {
            "checkpoint": checkpoint,
            "n_jobs": n_jobs,
            "callbacks": callbacks,
            **self.limits,
        }
        return self.record(evolve(self.toolbox(), seed=seed, **how))

    def run_on_worker(self, seed: int) -> tuple[Record, list[str]]:
        """Run one seed and return its warnings too, as a worker has no terminal."""
        with warnings.catch_warnings(record=True) as caught:
            return self.run(seed), [str(one.message) for one in caught]

    def record(self, result: Result) -> Record:
        """Describe a run, finished or not."""
        last = result.logbook[-1]
        record = {
            "seed": result.seed,
            "generations": last["gen"],
            "evaluations": result.n_evaluations,
            "stop_reason": result.stop_reason,
            "logbook": list(result.logbook),
        }
        if result.best is not None:
            record |= {"best": last["best"], **self._individual(result.best)}
            record["solution"] = self._solution(result.best)
        if len(self.problem.goal.weights) > 1:
            record["front"] = [self._individual(one) for one in result.front]
        if self.reference:
            record["hypervolume"] = self._hypervolume(result.front)
        return record

    def _individual(self, individual: Any) -> Record:
        objectives = dict(zip(self.problem.goal.names, individual.fitness.values, strict=True))
        return {"objectives": objectives, "genes": list(individual)}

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

    def _hypervolume(self, front: Sequence[Any]) -> float:
        to_costs = -self.problem.goal.signs
        costs = np.array([one.fitness.values for one in front]) * to_costs
        usable = costs[np.isfinite(costs).all(axis=1)]
        return moocore.hypervolume(usable, ref=to_costs * self.reference) if len(usable) else 0.0
