"""``evoframe run``: a named problem or a user's function, under any strategy and parts."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe.cli.shared import options, terminal
from evoframe.cli.shared.options import option
from evoframe.cli.shared.problems import pose
from evoframe.cli.shared.user_code import names_code

if TYPE_CHECKING:
    from evoframe.cli.shared.seeds import Plan, Record

_STOP = "When to stop"
_DATA = "Problems that learn from a table"
_FUNCTION = "A function of your own"


class Scale(StrEnum):
    standard = "standard"
    range = "range"
    rounded = "rounded"


def _count(text: str, panel: str | None = None, least: int = 1, **settings: Any) -> Any:
    return option(text, panel=panel, min=least, metavar="N", **settings)


def command(
    problem: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM", help="FILE.py:FUNCTION to minimise, or see: evoframe list problems"
        ),
    ],
    strategy: Annotated[
        str | None, option("Such as ga, de or nsga2.", metavar="NAME", show_default="the problem's")
    ] = None,
    settings: Annotated[
        list[str] | None,
        option(
            "Swap or tune a part: mate=sbx, mate.eta=15, problem.dimensions=10.",
            "--set",
            metavar="SLOT=VALUE",
        ),
    ] = None,
    population: Annotated[int | None, _count("Individuals.", show_default="the problem's")] = None,
    dimensions: Annotated[int | None, _count("Variables.", max=10**6)] = None,
    bounds: Annotated[
        list[str] | None,
        option(
            "Once for all variables, or once for each; or FILE.py:VARIABLE with a list or a space.",
            panel=_FUNCTION,
            metavar="LOW,HIGH",
        ),
    ] = None,
    x0: Annotated[
        str | None, option("A starting point: 1.5,0,2", "--x0", panel=_FUNCTION, metavar="POINT")
    ] = None,
    constraints: Annotated[
        list[str] | None,
        option("Its values are at most 0 where met.", panel=_FUNCTION, metavar="FILE.py:FUNCTION"),
    ] = None,
    seed: options.Seed = 0,
    seeds: Annotated[int, _count("Make this many runs, with seeds from --seed on.", max=10**6)] = 1,
    checkpoint: Annotated[
        Path | None, option("Save each seed's run here, and resume from it.", metavar="FOLDER")
    ] = None,
    csv_file: Annotated[
        Path | None, option("Write the best so far against evaluations.", "--csv", metavar="FILE")
    ] = None,
    reference: Annotated[
        str | None, option("Measure the front's hypervolume from here: 1.1,1.1", metavar="POINT")
    ] = None,
    generations: Annotated[
        int | None, _count("Generations.", _STOP, 0, show_default="the problem's")
    ] = None,
    max_evaluations: Annotated[
        int | None, _count("Evaluations, in place of the default generations.", _STOP)
    ] = None,
    stop_at: Annotated[
        float | None, option("A fitness that is good enough.", panel=_STOP, metavar="X")
    ] = None,
    stagnation: Annotated[int | None, _count("Generations without improvement.", _STOP)] = None,
    time_limit: options.TimeLimit = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    data: Annotated[
        str | None, option("A file, or a named set.", "--data", panel=_DATA, metavar="DATA")
    ] = None,
    scale: Annotated[
        Scale | None, option("How inputs are scaled.", panel=_DATA, show_default="the problem's")
    ] = None,
    target: options.Target = None,
    task: options.Task = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    categories: options.Categories = None,
    numbers: options.Numbers = None,
    separator: options.Separator = None,
    header: options.Header = None,
    skip: options.Skip = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Minimise a function of your own, or run a named problem, from one seed or several."""
    flags = dict(locals())
    from evoframe.cli.shared.run_output import present

    code = [one for one in (problem, x0, *(bounds or ()), *(constraints or ())) if one]
    files = [one.rpartition(":")[0] for one in code if names_code(one)]
    options.check_outputs([csv_file], [data, *files] if data else files)
    with redirect_stdout(sys.stderr):  # what a plug-in prints is no result
        plan = _plan(flags)
    records: list[Record] = []
    try:
        with (
            redirect_stdout(sys.stderr),
            options.workers(jobs, scheduler) as n_jobs,
            terminal.progress(f"Running {problem}", quiet=quiet) as advance,
        ):
            for record in _run(plan, range(seed, seed + seeds), n_jobs, advance):
                records.append(record)
    except BrokenExecutor as error:
        raise OSError(f"A worker died ({error}). Run without --jobs to see why.") from error
    except KeyboardInterrupt as interrupt:
        if (partial := getattr(interrupt, "result", None)) is not None:
            records.append(plan.record(partial))
        if checkpoint:
            terminal.note("The same command resumes from the checkpoints.")
        raise
    finally:
        if records:
            present(plan, sorted(records, key=lambda record: record["seed"]), flags)


def _plan(flags: Mapping[str, Any]) -> Plan:
    parts = options.parse_settings(flags["settings"])
    own = {key: parts.pop(key) for key in [*parts] if key.startswith("problem.")}
    own = {key.removeprefix("problem."): value for key, value in own.items()}
    if flags["dimensions"]:
        own["dimensions"] = flags["dimensions"]
    folder = flags["checkpoint"] and flags["checkpoint"].resolve()
    if folder and folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"--checkpoint takes a folder, and {folder} is a file.")
    limits = {
        "population_size": flags["population"],
        "generations": flags["generations"],
        "target": flags["stop_at"],
        **{name: flags[name] for name in ("max_evaluations", "stagnation", "time_limit")},
    }
    shared = {"strategy": flags["strategy"], "parts": parts, "checkpoints": folder}
    make = _function_plan if names_code(flags["problem"]) else _problem_plan
    plan = make(flags, own, limits=limits, **shared)
    if parts:
        with warnings.catch_warnings(action="ignore"):  # the runs will warn
            options.blaming_settings(lambda given: replace(plan, parts=given).check(), parts)
    return plan


def _problem_plan(flags: Mapping[str, Any], own: Mapping[str, Any], **shared: Any) -> Plan:
    from evoframe.cli.shared.seeds import ProblemPlan
    from evoframe.core.slots import has_start

    _refuse(flags, ("bounds", "x0", "constraints"), "it is for a function given as FILE.py:NAME.")
    problem, inputs = pose(flags["problem"], own, flags)
    limits = shared["limits"]
    if not has_start(problem.toolbox(shared["strategy"])):  # else the strategy sizes it
        limits["population_size"] = flags["population"] or problem.population_size
    if flags["generations"] is None and flags["max_evaluations"] is None:
        limits["generations"] = problem.generations
    reference = _point(flags["reference"], len(problem.goal.weights))
    return ProblemPlan(
        problem=problem, goal=problem.goal, inputs=inputs, reference=reference, **shared
    )


def _function_plan(flags: Mapping[str, Any], own: Mapping[str, Any], **shared: Any) -> Plan:
    from evoframe.cli.shared.functions import FunctionPlan, read_arguments
    from evoframe.core.goal import Goal

    _refuse(flags, ("data",), "a function reads no table.")
    _refuse(
        flags,
        ("generations", "stagnation"),
        "limit a function by --max-evaluations, --stop-at or --time-limit, or let it stop itself.",
    )
    arguments = read_arguments(flags, own)
    goal = Goal([-1] * arguments.get("n_objectives", 1))
    reference = _point(flags["reference"], len(goal.weights))
    plan = FunctionPlan(arguments=arguments, goal=goal, reference=reference, **shared)
    with warnings.catch_warnings(action="ignore"), options.wrong_usage(None):
        replace(plan, parts={}).check()
    return plan


def _refuse(flags: Mapping[str, Any], names: Iterable[str], reason: str) -> None:
    for name in names:
        if flags[name] not in (None, [], ()):
            raise typer.BadParameter(reason, param_hint=f"--{name}")


def _point(text: str | None, n_objectives: int) -> list[float] | None:
    if text is None:
        return None
    try:
        point = [float(number) for number in text.split(",")]
    except ValueError:
        point = []
    if n_objectives < 2 or len(point) != n_objectives or not all(map(math.isfinite, point)):
        raise typer.BadParameter(
            f"give one number for each of several objectives; the problem has {n_objectives}.",
            param_hint="--reference",
        )
    return point


def _run(plan: Plan, seeds: range, n_jobs: int, advance: terminal.Advance) -> Iterator[Record]:
    """Workers take whole seeds; with one seed, they share its evaluations instead."""
    from evoframe._support.workers import parallel_map, worker_count

    if len(seeds) > 1 and worker_count(n_jobs) > 1:
        work, warned = type(plan).run_on_worker, set()
        finished = parallel_map(work, seeds, shared=plan, n_jobs=n_jobs, ordered=False)
        for done, (record, messages) in enumerate(finished, 1):
            for message in messages:
                if message not in warned:
                    warned.add(message)
                    terminal.warn(message)
            advance(done / len(seeds), f"{done} of {len(seeds)} seeds")
            yield record
        return

    def run_here(plan: Plan, seed: int) -> Record:
        def follow(run: Any) -> None:
            best = run.logbook[-1].get("best")
            detail = f"seed {seed}, generation {run.generation}"
            share = (seeds.index(seed) + run.progress) / len(seeds)
            advance(share, detail if best is None else f"{detail}, best {best:.6g}")

        return plan.run(seed, n_jobs=None if n_jobs == 1 else n_jobs, callbacks=[follow])

    # Through `parallel_map` too, for the one BLAS thread that makes results equal on any workers.
    yield from parallel_map(run_here, seeds, shared=plan, n_jobs=1)
