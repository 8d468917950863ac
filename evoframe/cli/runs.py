"""The runs of `evoframe run`: one for each seed, on any worker, and what is shown of them."""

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
from typer import BadParameter

from evoframe._support.workers import one_thread, parallel_map, worker_count
from evoframe.cli import output
from evoframe.cli.options import wrong_usage
from evoframe.core.operator import Registration
from evoframe.core.slots import has_start, slots_read
from evoframe.data.columns import ColumnReader
from evoframe.data.grid import ReadOptions
from evoframe.data.read import read_grid
from evoframe.data.write import is_table, read_output
from evoframe.evolution import Evolution, evolve
from evoframe.metrics import hypervolume
from evoframe.operators import configure
from evoframe.optimize import Optimizer, minimize
from evoframe.problems import FunctionProblem, Surface
from evoframe.report.document import Table

Record = dict[str, Any]

_MEASURES = ("best", "hypervolume")
_ENDINGS = {"stop_reason": "stopped by", "message": "outcome"}
_LONGEST_SOLUTION = 400  # characters of a list of genes; --json has them all


@dataclass
class Runs:
    """All that the seeds have in common. `set_function` or `set_problem` says what they solve."""

    strategy: str | None
    parts: Mapping[str, Any]
    limits: dict[str, Any]
    checkpoints: Path | None
    reference: Sequence[float] | None
    keeps_evaluations: bool
    problem: Any = None
    arguments: dict[str, Any] | None = None  # of `minimize`; without them `evolve` is called
    inputs: Sequence[str] | None = None

    def set_function(self, arguments: Record, initial: Path | None, form: ReadOptions) -> None:
        stated = {k: arguments[k] for k in ("bounds", "x0", "n_objectives") if k in arguments}
        with wrong_usage():
            self.problem, self.arguments = FunctionProblem(None, **stated), arguments
        if initial:  # an option such as "?" or "50%" stays as it is spelt
            grid, labels = read_grid(initial, form), self.problem.space.labels
            reader = ColumnReader(grid, form)
            columns = {n: (grid.text if n in labels else reader.read)(n).array for n in grid.names}
            arguments["initial"] = pd.DataFrame(columns)

    def set_problem(self, problem: Any, inputs: Sequence[str] | None) -> None:
        self.problem, self.inputs, limits = problem, inputs, self.limits
        if not has_start(problem.toolbox(self.strategy)):  # else the strategy sizes it
            limits["population_size"] = limits["population_size"] or problem.population_size
        if limits["generations"] is None and limits["max_evaluations"] is None:
            limits["generations"] = problem.generations

    def check(self) -> None:
        """Raise what a run would raise before its first evaluation, and blame the right flag."""

        def start(parts: Mapping[str, Any]) -> None:
            options = self._options(parts)
            (Optimizer if options.pop("f", None) else Evolution)(**options)

        n, point = len(self.problem.goal.weights), self.reference
        if point and not (len(point) == n > 1 and all(map(math.isfinite, point))):
            advice = f"give a number for each of several objectives; the problem has {n}."
            raise BadParameter(advice, param_hint="--reference")
        with warnings.catch_warnings(action="ignore"):  # the runs will warn
            if self.arguments:
                with wrong_usage():
                    start({})
            if self.parts:
                with wrong_usage("--set", lambda: start({})):
                    start(self.parts)

    def part_names(self) -> dict[str, str]:
        """Name the operator in each slot that the strategy of a named problem reads."""
        if (toolbox := self._options(self.parts).get("toolbox")) is None:
            return {}
        slots = ["vary", *slots_read(toolbox)[0], "survive"]
        return {slot: Registration.of(getattr(toolbox, slot)).name for slot in slots}

    def make(self, seeds: range, n_jobs: int, advance: output.Advance) -> Iterator[Record]:
        """Workers take whole seeds; with one seed, they share its evaluations instead."""

        def follow(run: Any) -> None:
            best, detail = run.logbook[-1].get("best"), f"seed {seed}, generation {run.generation}"
            share = (seeds.index(seed) + run.progress) / len(seeds)
            advance(share, detail if best is None else f"{detail}, best {best:.6g}")

        if len(seeds) == 1 or worker_count(n_jobs) == 1:
            for seed in seeds:
                with one_thread():  # as on a worker, so that results are equal anywhere
                    yield self._run(seed, n_jobs=None if n_jobs == 1 else n_jobs, callbacks=follow)
            return
        warn_once = cache(output.warn)
        finished = parallel_map(Runs._on_worker, seeds, shared=self, n_jobs=n_jobs, ordered=False)
        for done, (record, messages) in enumerate(finished, 1):
            for message in messages:
                warn_once(message)
            advance(done / len(seeds), f"{done} of {len(seeds)} seeds")
            yield record

    def _options(self, parts: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of `minimize` or `evolve`."""
        options = {name: value for name, value in self.limits.items() if value is not None}
        options["keep_genes"] = self.keeps_evaluations
        if self.arguments:
            return options | {**self.arguments, "strategy": self.strategy, "parts": parts}
        configure(toolbox := self.problem.toolbox(self.strategy), parts)
        return options | {"toolbox": toolbox}

    def _run(self, seed: int, **options: Any) -> Record:
        if self.checkpoints:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            options["checkpoint"] = self.checkpoints / f"seed-{seed}.npz"
        solve: Any = minimize if self.arguments else evolve
        return self.record(solve(**self._options(self.parts), **options, seed=seed))

    def _on_worker(self, seed: int) -> tuple[Record, list[str]]:
        """Return the run's warnings too, as a worker has no terminal."""
        with warnings.catch_warnings(record=True) as caught:
            return self._run(seed), [str(one.message) for one in caught]

    def record(self, result: Any) -> Record:
        """Describe a run, finished or not, as plain data. `write` takes its two tables out."""
        goal, found = self.problem.goal, Record()
        if self.arguments:
            logbook, count, x = result.history, result.nfev, output.jsonable(result.x)
            found |= {"message": result.message, "success": result.success}
            if self.arguments["constraints"] or self.arguments.get("n_constraints"):
                found["violation"] = 0.0 if result.feasible else result.maxcv
            if goal.ordered:
                found |= {"best": result.fun, "solution": x}
            else:
                pairs = zip(result.fun.tolist(), x, strict=True)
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
        log = pd.DataFrame(list(logbook)).drop(columns="nevals", errors="ignore")
        found["log"] = log.rename(columns={"gen": "generation"})
        found["table"] = result.evaluations.to_frame() if self.keeps_evaluations else None
        counts = {"generations": max(len(log) - 1, 0), "evaluations": count}
        return {"seed": result.seed, **counts, **found}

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
        return None if wordless and not plain else output.jsonable(decoded)

    def write(self, records: Sequence[Record], **paths: Path | None) -> None:
        """Write the runs' logs as one table, and their evaluations as another."""
        for key, path in paths.items():
            tables = {record["seed"]: record.pop(key) for record in records}
            if path and tables and len(rows := pd.concat(tables)):
                if key == "log" or len(tables) > 1:
                    rows.insert(0, "seed" + "_" * ("seed" in rows), rows.index.get_level_values(0))
                output.deliver(rows, path)

    def is_log(self, path: Path) -> bool:
        """Say whether a file is an untouched ``--csv``."""
        own = r"seed|generation|evaluations|best|mean|violation|f\d+"
        whole = read_output(path)["generation"].str.isdigit().all()
        return whole and is_table(own, *map(re.escape, self.problem.goal.names))(path)

    def is_record(self, path: Path) -> bool:
        """Say whether a file is an untouched ``--evaluations`` of the same variables."""
        own, genome = r"(seed|id|value\d*|constraint\d*|state|error|seconds)_*", self.problem.genome
        variables = genome.to_columns(np.empty((0, genome.size)))
        states = read_output(path).filter(regex="^state_*$").iloc[:, -1]
        whole = states.isin(["done", "failed"]).all()
        return whole and is_table(own, *map(re.escape, variables))(path)

    def show(self, title: str, records: Sequence[Record]) -> None:
        """Print a row for each run, and the best solution of them all."""
        detail = "minimised" + (f" by {self.strategy}" if self.strategy else "")
        if parts := self.part_names():
            size = self.limits["population_size"]
            detail = (f"population {size:,}; " if size else "") + ", ".join(parts.values())
        rows = [_row(record) for record in records]
        table = Table(f"{title} ({detail})", [*rows[0]], [[*row.values()] for row in rows])
        output.show(table, "", *self._summary(records))

    def _summary(self, records: Sequence[Record]) -> Iterator[str]:
        def merit(record: Record) -> tuple[float, bool, float]:
            score = self.problem.goal.reported(record["best"])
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
        if self.problem.goal.ordered and (best := max(records, key=merit))["solution"] is not None:
            yield f"{'Best solution' if feasible else 'Least violation'}, from seed {best['seed']}:"
            yield textwrap.indent(_spelt(best["solution"]), "  ")
        if not self.problem.goal.ordered or self.strategy in ("nsga2", "nsga3"):
            yield "With --json, each front's objectives and solutions are printed."
        if self.inputs is not None:
            yield "Inputs are scaled, and all rows were trained on. `evoframe fit` validates."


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


def _spelt(solution: Any) -> str:
    if isinstance(solution, dict):
        (flat,) = pd.json_normalize(solution).to_dict("records") or [{}]
        return "\n".join(f"{name} = {_spelt(value)}" for name, value in flat.items())
    if isinstance(solution, list):
        items = ", ".join(map(_spelt, solution))
        return f"[{textwrap.shorten(items, _LONGEST_SOLUTION, placeholder=' …')}]"
    return f"{solution:.6g}" if isinstance(solution, float) else str(solution)
