"""One cell of a benchmark: one contestant on one problem, from one seed."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import moocore
import numpy as np

from evoframe import metrics
from evoframe._support.arrays import Array
from evoframe._support.randomness import globals_seeded_if_free
from evoframe.study.fingerprint import fingerprint
from evoframe.study.optimizers.contestants import compete
from evoframe.study.optimizers.design import PRECISION, Contest
from evoframe.study.optimizers.meter import Meter, RunOver
from evoframe.study.optimizers.problems import adapted
from evoframe.study.store import Format

_MOST_EXACT_OBJECTIVES = 4  # beyond, an exact hypervolume takes longer than the run
_HYPERVOLUME_SAMPLES = 2**12


class RunId(NamedTuple):
    problem: str
    contestant: str
    seed: int


@dataclass(frozen=True)
class Run:
    """What the meter saw of a finished run.

    `costs` has a row for each feasible point that improved the best or joined the front, and
    `found_at` the evaluations spent by then. `violation` is the least of any point with a value.
    `indicators` are those of `measure_fronts`, kept because they are slow to compute.
    """

    evaluations: int
    found_at: list[int]
    costs: list[list[float]]
    violation: float | None
    solution: list[float] | None
    indicators: dict[str, Any] | None
    seconds: float
    overhead: float
    warning: str = ""

    def front(self, n_objectives: int) -> Array:
        costs = np.reshape(self.costs, (-1, n_objectives))
        return moocore.filter_dominated(costs) if len(costs) else costs


def _read(fields: dict[str, Any]) -> Run:
    run = Run(**fields)
    numbers = [run.evaluations, run.violation or 0, run.seconds, run.overhead, *run.found_at]
    if (known := run.indicators) is not None:
        numbers += [*known["hypervolume"], known["igd"] or 0, known["igd_plus"] or 0]
    sound = all(isinstance(one, int | float) for one in (*numbers, *(run.solution or ())))
    sound &= known is None or len(known["hypervolume"]) == len(set(run.found_at))
    sound &= np.isfinite(np.array(run.costs, float)).all(axis=-1).size == (len(run.found_at) or 1)
    if not (sound and isinstance(run.warning, str)):
        raise ValueError("not a run")
    return run


RUNS = Format("evoframe-run", 1, _read)


def run_once(contest: Contest, cell: RunId) -> Run:
    """Let the cell's contestant spend its budget on a copy of the problem."""
    task = contest.tasks[cell.problem]
    enough = -np.inf
    if contest.stop_at_optimum and task.optimum is not None:
        enough = task.optimum + PRECISION
    meter = Meter(adapted(task.problem), task.budget, enough)
    started, cpu_started = time.perf_counter(), time.thread_time()
    try:
        with globals_seeded_if_free(cell.seed):
            compete(contest.contestants[cell.contestant], meter, cell.seed, contest.population_size)
    except (RunOver, Exception):
        if not meter.ended_run:  # a compiled contestant turns RunOver into an error of its own
            raise
    seconds, cpu_seconds = time.perf_counter() - started, time.thread_time() - cpu_started
    if not meter.count:
        raise ValueError(
            "It never evaluated the problem that it was given. A function must call its `f`, and "
            "a toolbox must keep the `evaluate` of problem.toolbox()."
        )
    found_at, costs = meter.improvements()
    indicators = None
    if task.reference is not None:
        indicators = measure_fronts(found_at, costs, task.reference, task.true_front)
    genes, solution = meter.solution, None
    if genes is not None and genes.dtype != object and np.isfinite(genes).all():
        solution = meter.problem.genome.to_lists(genes[None])[0]
    return Run(
        meter.count,
        found_at.tolist(),
        costs.tolist(),
        float(meter.violation) if np.isfinite(meter.violation) else None,
        solution,
        indicators,
        seconds,
        max(cpu_seconds - meter.cpu_seconds, 0.0),
    )


def measure_fronts(
    found_at: Array, costs: Array, reference: Array, true_front: Array | None
) -> dict[str, Any]:
    """Return the hypervolume at each different `found_at`, and the last front's IGD and IGD+."""
    samples = None if len(reference) <= _MOST_EXACT_OBJECTIVES else _HYPERVOLUME_SAMPLES
    volumes = [
        metrics.hypervolume(costs[found_at <= count], reference, n_samples=samples)
        for count in np.unique(found_at)
    ]
    distances: dict[str, float | None] = {"igd": None, "igd_plus": None}
    if true_front is not None and len(costs):
        front = moocore.filter_dominated(costs)
        distances = {name: getattr(metrics, name)(front, true_front) for name in distances}
    return {"against": fingerprint((reference, true_front)), "hypervolume": volumes, **distances}
