"""The runs of `evoframe run`: one for each seed, on any worker, and what is shown of them."""

import json
import math
import re
import statistics
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from deap.base import Toolbox

from evoframe._support.workers import parallel_map, worker_count
from evoframe.cli import output
from evoframe.core.operator import Registration
from evoframe.core.slots import slots_read
from evoframe.data.columns import ColumnReader
from evoframe.data.grid import ReadOptions
from evoframe.data.read import read_grid
from evoframe.data.write import is_table, read_output
from evoframe.evolution import Evolution, evolve
from evoframe.metrics import hypervolume
from evoframe.operators import configure
from evoframe.optimize import Optimizer, minimize
from evoframe.problems import Surface

Record = dict[str, Any]

_MEASURES = ("best", "hypervolume")
_ENDINGS = {"stop_reason": "stopped by", "message": "outcome"}
_LONGEST_SOLUTION = 400  # characters of a list of genes; --json has them all


@dataclass(frozen=True)
class Plan:
    """All that the seeds have in common."""

    problem: Any
    arguments: Mapping[str, Any] | None  # of `minimize`; without them `evolve` runs the problem
    strategy: str | None
    parts: Mapping[str, Any]
    limits: Mapping[str, Any]
    checkpoints: Path | None
    reference: Sequence[float] | None
    inputs: Sequence[str] | None
    keeps_evaluations: bool

    def check(self) -> None:
        """Raise what a run would raise before its first evaluation."""
        if self.arguments is None:
            Evolution(self._toolbox(), **self._options())
        else:
            Optimizer(**{k: v for k, v in self._options().items() if k != "f"})

    def part_names(self) -> dict[str, str]:
        """Name the operator in each slot that the strategy of a named problem reads."""
        if self.arguments:
            return {}
        toolbox = self._toolbox()
        slots = ["vary", *slots_read(toolbox)[0], "survive"]
        return {slot: Registration.of(getattr(toolbox, slot)).name for slot in slots}

    def runs(self, seeds: range, n_jobs: int, advance: output.Advance) -> Iterator[Record]:
        """Workers take whole seeds; with one seed, they share its evaluations instead."""

        def here(plan: Plan, seed: int) -> Record:
            def follow(run: Any) -> None:
                best = run.logbook[-1].get("best")
                detail = f"seed {seed}, generation {run.generation}"
                share = (seeds.index(seed) + run.progress) / len(seeds)
                advance(share, detail if best is None else f"{detail}, best {best:.6g}")

            return plan._run(seed, n_jobs=None if n_jobs == 1 else n_jobs, callbacks=[follow])

        if len(seeds) == 1 or worker_count(n_jobs) == 1:
            # Through `parallel_map` too, for the one BLAS thread that makes results equal anywhere.
            yield from parallel_map(here, seeds, shared=self, n_jobs=1)
            return
        warn_once = cache(output.warn)
        finished = parallel_map(Plan._on_worker, seeds, shared=self, n_jobs=n_jobs, ordered=False)
        for done, (record, messages) in enumerate(finished, 1):
            for message in messages:
                warn_once(message)
            advance(done / len(seeds), f"{done} of {len(seeds)} seeds")
            yield record

    def record(self, result: Any) -> Record:
        """Describe a run, finished or not, as plain data."""
        goal, found = self.problem.goal, Record()
        if self.arguments:
            logbook, count = result.history, result.nfev
            found |= {"message": result.message, "success": result.success}
            if self.arguments["constraints"] or self.arguments.get("n_constraints"):
                found["violation"] = 0.0 if result.feasible else result.maxcv
            if goal.ordered:
                found |= {"best": result.fun, "solution": _plain(result.x)}
            else:
                pairs = zip(result.fun.tolist(), _plain(result.x), strict=True)
                found["front"] = [{**self._named(values), "solution": x} for values, x in pairs]
        else:
            logbook, count, best = result.logbook, result.n_evaluations, result.best
            found["stop_reason"] = result.stop_reason
            if self.problem.constraints:
                found["violation"] = (best or result.front[0]).fitness.violation
            if best is not None:
                found["best"] = goal.reported(goal.score(np.array([best.fitness.values]))[0])
                found |= {**self._individual(best), "solution": self._solution(best)}
            if len(goal.weights) > 1:
                found["front"] = [self._individual(one) for one in result.front]
        if self.reference:
            points = np.array([[*one["objectives"].values()] for one in found["front"]])
            points = points[np.isfinite(points).all(axis=1) & result.feasible]
            found["hypervolume"] = hypervolume(points, self.reference, maximize=goal.signs > 0)
        if self.keeps_evaluations:
            found["table"] = result.evaluations.to_frame()
        counts = {"generations": max(len(logbook) - 1, 0), "evaluations": count}
        return {"seed": result.seed, **counts, **found, "logbook": list(logbook)}

    def is_log(self, path: Path) -> bool:
        """Say whether a file is an untouched `log_table`."""
        own = r"seed|generation|evaluations|best|mean|violation|f\d+"
        whole = read_output(path)["generation"].str.isdigit().all()
        return whole and is_table(own, *map(re.escape, self.problem.goal.names))(path)

    def is_record(self, path: Path) -> bool:
        """Say whether a file is an untouched `evaluations_table` of the same variables."""
        own, genome = r"(seed|id|value\d*|constraint\d*|state|error|seconds)_*", self.problem.genome
        variables = genome.to_columns(np.empty((0, genome.size)))
        states = read_output(path).filter(regex="^state_*$").iloc[:, -1]
        whole = states.isin(["done", "failed"]).all()
        return whole and is_table(own, *map(re.escape, variables))(path)

    def _toolbox(self) -> Toolbox:
        toolbox = self.problem.toolbox(self.strategy)
        configure(toolbox, self.parts)
        return toolbox

    def _options(self) -> dict[str, Any]:
        options = {name: value for name, value in self.limits.items() if value is not None}
        if self.arguments:
            options |= {**self.arguments, "strategy": self.strategy, "parts": self.parts}
        return options | {"keep_genes": self.keeps_evaluations}

    def _run(self, seed: int, **options: Any) -> Record:
        options |= {**self._options(), "seed": seed}
        if self.checkpoints:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            options["checkpoint"] = self.checkpoints / f"seed-{seed}.npz"
        result = minimize(**options) if self.arguments else evolve(self._toolbox(), **options)
        return self.record(result)

    def _on_worker(self, seed: int) -> tuple[Record, list[str]]:
        """Return the run's warnings too, as a worker has no terminal."""
        with warnings.catch_warnings(record=True) as caught:
            return self._run(seed), [str(one.message) for one in caught]

    def _named(self, values: Sequence[float]) -> Record:
        return {"objectives": dict(zip(self.problem.goal.names, values, strict=True))}

    def _individual(self, individual: Any) -> Record:
        record = {**self._named(individual.fitness.values), "genes": list(individual)}
        rates = getattr(self.problem, "_class_rates", None)
        if rates and {"S2", "dispersion"} & {*record["objectives"]}:  # which hide a small class
            genes = self.problem.genome.to_array([individual])
            record["minimum_sensitivity"] = float(np.nanmin(rates(genes)))
        return record

    def _solution(self, individual: Any) -> Any:
        """The decoded individual, if it can be shown as text or as JSON."""
        decoded = self.problem.decode(individual)
        if isinstance(decoded, Surface):
            return decoded.equation(self.inputs)
        wordless = type(decoded).__str__ is object.__str__
        plain = isinstance(decoded, list | tuple | dict | int | float)
        return None if wordless and not plain else _plain(decoded)


def _plain(value: Any) -> Any:
    return json.loads(output.as_json(value))


def read_points(path: Path, form: ReadOptions, labels: set[str]) -> pd.DataFrame:
    """Read a warm start. An option such as "?" or "50%" stays as it is spelt."""
    reader = ColumnReader(grid := read_grid(path, form), form)
    texts = {one.name: list(one.cells()) for one in grid.columns if one.name in labels}
    return pd.DataFrame({name: texts.get(name) or reader.read(name, None) for name in grid.names})


def log_table(records: Sequence[Record]) -> pd.DataFrame:
    """Make a row for each seed and generation."""
    rows = pd.DataFrame({"seed": run["seed"], **one} for run in records for one in run["logbook"])
    return rows.drop(columns="nevals", errors="ignore").rename(columns={"gen": "generation"})


def evaluations_table(records: Sequence[Record]) -> pd.DataFrame:
    """Make a row for each evaluation, with its seed if there are several."""
    table = pd.concat({run["seed"]: run["table"] for run in records})
    if len(records) > 1:
        table.insert(0, "seed_" if "seed" in table else "seed", table.index.get_level_values(0))
    return table


def show(title: str, plan: Plan, records: Sequence[Record]) -> None:
    """Print a row for each run, and the best solution of them all."""
    detail = "minimised" + (f" by {plan.strategy}" if plan.strategy else "")
    if parts := plan.part_names():
        size = plan.limits["population_size"]
        detail = (f"population {size:,}; " if size else "") + ", ".join(parts.values())
    rows = [_row(record) for record in records]
    table = output.table([*rows[0]], [[*row.values()] for row in rows], left=0)
    output.show(output.heading(title, detail), table, "", *_summary(plan, records))


def _row(record: Record) -> dict[str, str]:
    shown = {name: record[name] for name in (*_MEASURES, "violation") if name in record}
    if "best" not in record:
        shown["front"] = len(record["front"])
    elif "front" in record:
        shown |= record["objectives"]
        if "minimum_sensitivity" in record and "minimum_sensitivity" not in shown:
            shown["worst class"] = record["minimum_sensitivity"]
    return {
        "seed": record["seed"],
        **{name: f"{value:.6g}" for name, value in shown.items()},
        **{name: f"{record[name]:,}" for name in ("generations", "evaluations")},
        **{title: record[key] for key, title in _ENDINGS.items() if key in record},
    }


def _summary(plan: Plan, records: Sequence[Record]) -> Iterator[str]:
    def merit(record: Record) -> tuple[float, bool, float]:
        score = plan.problem.goal.reported(record["best"])
        return -record.get("violation", 0), not math.isnan(score), score

    feasible = [record for record in records if not record.get("violation")]
    if lost := len(records) - len(feasible):
        yield f"No feasible point was found in {lost} of {len(records)} runs."
    for name, counted in zip(_MEASURES, (feasible, records), strict=True):
        if len(values := [record[name] for record in counted if name in record]) > 1:
            yield (
                f"Median {name} {statistics.median(values):.6g}, from {min(values):.6g} to "
                f"{max(values):.6g} over {len(values)} seeds."
            )
    if plan.problem.goal.ordered and (winner := max(records, key=merit))["solution"] is not None:
        yield f"{'Best solution' if feasible else 'Least violation'}, from seed {winner['seed']}:"
        yield textwrap.indent(_spelt(winner["solution"]), "  ")
    if not plan.problem.goal.ordered or plan.strategy in ("nsga2", "nsga3"):
        yield "With --json, each front's objectives and solutions are printed."
    if plan.inputs is not None:
        yield "Inputs are scaled, and all rows were trained on. `evoframe fit` validates."


def _spelt(solution: Any, prefix: str = "") -> str:
    if isinstance(solution, dict):
        return "\n".join(
            _spelt(one, f"{prefix}{name}.")
            if one and isinstance(one, dict)
            else f"{prefix}{name} = {_spelt(one)}"
            for name, one in solution.items()
        )
    if isinstance(solution, list):
        items = ", ".join(map(_spelt, solution))
        return f"[{textwrap.shorten(items, _LONGEST_SOLUTION, placeholder=' …')}]"
    return f"{solution:.6g}" if isinstance(solution, float) else str(solution)
