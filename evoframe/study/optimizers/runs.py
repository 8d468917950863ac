"""What a benchmark will run, and one run: a contestant on a problem, from a seed."""

import time
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import moocore
import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from evoframe import metrics
from evoframe._support.arrays import Array
from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, check_value
from evoframe._support.randomness import globals_seeded_if_free
from evoframe._version import __version__
from evoframe.evolution import Evolution
from evoframe.study.fingerprint import fingerprint, fingerprint_with_sources
from evoframe.study.optimizers.contestants import (
    MOST_EXACT_OBJECTIVES,
    BudgetSpent,
    Observer,
    Spec,
    compete,
    in_words,
    is_plain_function,
    named_contestants,
    run_arguments,
)
from evoframe.study.optimizers.problems import PRECISION, Setup, adapted, named_problems
from evoframe.study.runner import Seed, storable
from evoframe.study.store import Cell, RunRecord

_OF_FRONTS = ("hypervolume", "igd", "igd_plus")
_MOST_SEEDS = 100_000


class BenchmarkPlan:
    """Contestants, problems and seeds. What would make a contestant always fail is refused now."""

    def __init__(
        self,
        contestants: Any,
        problems: Any,
        max_evaluations: Any,
        seeds: Any,
        population_size: Any,
        reference: Any,
        stop_at_optimum: bool,
    ) -> None:
        check_value("population_size", population_size, Count | None)
        contestants, named, setups = (
            named_contestants(contestants),
            named_problems(problems),
            {},
        )
        points = reference if isinstance(reference, Mapping) else dict.fromkeys(named, reference)
        for name in points.keys() - named.keys():
            raise ValueError(f"The reference names no problem: {name!r}. {suggest(name, named)}")
        for name, problem in named.items():
            try:
                setups[name] = Setup(problem, max_evaluations, points.get(name))
            except ValueError as error:
                raise ValueError(f"Problem {name!r}: {error}") from error
        fronts = any(setup.has_front for setup in setups.values())
        if reference is not None and not fronts:
            raise ValueError("A reference point is for problems with a front. Leave it out.")
        for name, contestant in contestants.items():
            if isinstance(contestant, Spec):
                _check_starts(name, contestant, setups.values(), population_size)
        self.contestants, self.setups, self.seeds = contestants, setups, _seeds(seeds)
        self.population_size, self.stop_at_optimum = population_size, bool(stop_at_optimum)
        self.measures = ("value", "error", "targets", *_OF_FRONTS * fronts, "seconds", "overhead")

    def in_words(self) -> dict[str, str]:
        budgets = sorted({setup.budget for setup in self.setups.values()})
        budget = " to ".join(f"{one:,}" for one in dict.fromkeys((budgets[0], budgets[-1])))
        protocol = f"{len(self.seeds)} run{'s' * (len(self.seeds) > 1)} of {budget} evaluations"
        protocol += f", population {self.population_size}" if self.population_size else ""
        protocol += ", ended at the optimum" * self.stop_at_optimum
        return {
            "Protocol": protocol,
            "Seeds": ", ".join(map(str, self.seeds[:100])) + " …" * (len(self.seeds) > 100),
            **{f"Contestant {name}": in_words(one) for name, one in self.contestants.items()},
            **{f"Problem {name}": setup.words for name, setup in self.setups.items()},
            "Versions": f"evoframe {__version__}, NumPy {np.__version__}",
        }

    def keys(self, cells: list[Cell]) -> dict[Cell, str]:
        """Each key covers all that decides its run, and no name. A reference only rescores it."""
        # Whoever works on an operator in a checkout changes the toolboxes, and not the version.
        folders = (Path(str(files(f"evoframe.{name}"))) for name in ("core", "operators"))
        ours = {path.read_bytes() for folder in folders for path in folder.rglob("*.py")}
        contestants = {
            name: one if is_plain_function(one) else (one, self.population_size, ours)
            for name, one in self.contestants.items()
        }
        setups = {
            name: (setup.problem, setup.budget, self.stop_at_optimum)
            for name, setup in self.setups.items()
        }
        who, what = (storable(one, fingerprint_with_sources) for one in (contestants, setups))
        return {
            (problem, name, seed): fingerprint((what[problem], who[name], seed))
            for problem, name, seed in cells
            if problem in what and name in who
        }


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_value("seeds", seeds, Count)
        seeds = range(seeds)
    seeds = seeds if isinstance(seeds, range) else list(seeds)
    if not 0 < len(seeds) <= _MOST_SEEDS or len(set(seeds)) < len(seeds):
        raise ValueError(f"Give from 1 to {_MOST_SEEDS:,} seeds, each of them once.")
    for seed in seeds:
        check_value("A seed", seed, Seed)
    return list(map(int, seeds))


def _check_starts(name: str, spec: Spec, setups: Iterable[Setup], size: int | None) -> None:
    """A spec that suits only some of the problems just fails its runs on the others."""
    errors = []
    for setup in setups:
        try:
            arguments = run_arguments(spec, adapted(setup.problem), size)
            Evolution(**arguments, max_evaluations=setup.budget, seed=0)
        except (ValueError, TypeError) as error:
            errors.append(error)
        else:
            return
    raise ValueError(f"Contestant {name!r} cannot start: {errors[0]}") from errors[0]


def run_cell(plan: BenchmarkPlan, cell: Cell) -> RunRecord:
    """Let the cell's contestant spend its budget on a copy of the problem."""
    problem, contestant, seed = cell
    setup = plan.setups[problem]
    enough = -np.inf
    if plan.stop_at_optimum and setup.optimum is not None:
        enough = setup.optimum + PRECISION
    observer = Observer(adapted(setup.problem), setup.budget, enough)
    started, cpu_started = time.perf_counter(), time.thread_time()
    try:
        with globals_seeded_if_free(seed):
            compete(plan.contestants[contestant], observer, seed, plan.population_size)
    except (BudgetSpent, Exception):
        if not observer.ended_run:  # compiled code may turn BudgetSpent into an error of its own
            raise
    seconds, cpu_seconds = time.perf_counter() - started, time.thread_time() - cpu_started
    if not observer.count:
        raise ValueError(
            "It never evaluated the problem that it was given. A function must call its `f`, and "
            "a toolbox must keep the `evaluate` of problem.toolbox()."
        )
    found_at, costs = observer.improvements()
    indicators = None
    if setup.reference is not None:
        indicators = measure_fronts(found_at, costs, setup.reference, setup.true_front)
    genes, solution = observer.solution, None
    if genes is not None and genes.dtype != object and np.isfinite(genes).all():
        solution = observer.problem.genome.to_lists(genes[None])[0]
    return RunRecord(
        observer.count,
        found_at.tolist(),
        costs.tolist(),
        float(observer.violation) if np.isfinite(observer.violation) else None,
        solution,
        indicators,
        seconds,
        max(cpu_seconds - observer.cpu_seconds, 0.0),
    )


def measure_fronts(
    found_at: Array, costs: Array, reference: Array, true_front: Array | None
) -> dict[str, Any]:
    """Return the hypervolume at each different `found_at`, and the last front's IGD and IGD+."""
    fronts = [costs[found_at <= count] for count in np.unique(found_at)]
    if len(reference) <= MOST_EXACT_OBJECTIVES:
        volumes = [metrics.hypervolume(front, reference) for front in fronts]
    else:
        # A few directions give the curve its shape, and many its last value.
        shape = [metrics.hypervolume(front, reference, n_samples=2**8) for front in fronts]
        last = metrics.hypervolume(costs, reference, n_samples=2**12) if fronts else 0
        volumes = [last * (volume / shape[-1]) for volume in shape] if last else shape
    distances: dict[str, float | None] = {"igd": None, "igd_plus": None}
    if true_front is not None and len(costs):
        # Dominated points leave IGD+ as it is.
        distances["igd_plus"] = metrics.igd_plus(costs, true_front)
        distances["igd"] = metrics.igd(_nearest_front(costs, true_front), true_front)
    return {"against": fingerprint((reference, true_front)), "hypervolume": volumes, **distances}


def _nearest_front(costs: Array, targets: Array) -> Array:
    """The part of the front that is nearest to some target, as the whole takes quadratic time."""
    if costs.shape[1] <= MOST_EXACT_OBJECTIVES:
        return moocore.filter_dominated(costs)
    columns = np.unique(costs, axis=0).T.copy()  # sorted, so only earlier points can dominate
    nearest = np.zeros(len(targets), int)
    alive, unsure = np.ones(columns.shape[1], bool), np.ones(len(targets), bool)
    while unsure.any():
        rows = np.flatnonzero(alive)
        nearest[unsure] = rows[pairwise_distances_argmin(targets[unsure], columns.T[rows])]
        for at in np.unique(nearest[unsure]):
            alive[at] = not (columns[:, :at] <= columns[:, [at]]).all(axis=0).any()
        unsure = ~alive[nearest]
    return columns.T[np.unique(nearest)]
