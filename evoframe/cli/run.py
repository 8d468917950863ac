"""``evoframe run``: a user's function or program, or a named problem, under any strategy."""

from __future__ import annotations

import math
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe._support.messages import suggest
from evoframe.cli import options, output
from evoframe.cli.named import UserFiles, make_problem, names_code
from evoframe.cli.options import count, option

if TYPE_CHECKING:
    from evoframe.cli.runs import Plan

# The arguments of `minimize` that are given as --set problem.NAME=VALUE.
_SETTINGS = "args equality_tolerance integrality n_objectives noisy on_error vectorized"
_VALUES = ("value", "value0")  # the columns of measured results
_STOP, _DATA, _OWN = "When to stop", "Problems that learn from a table", "Your function or program"
_USUAL: dict[str, Any] = {"show_default": "the problem's"}
_PROBLEM = "FILE.py:FUNCTION to minimise, or see: evoframe list problems"

Scale = StrEnum("Scale", ["standard", "range", "rounded"])
OnError = StrEnum("OnError", ["raise", "worst"])


def _flag(text: str, metavar: str | None, *names: str, panel: str | None = None) -> Any:
    return option(text, *names, metavar=metavar, panel=panel)


_own = partial(_flag, panel=_OWN)


@dataclass(frozen=True)
class Function:
    """The flags that only a function or a program takes."""

    command: Annotated[str | None, _own("A program, as in 'sim --heat {heat}'.", "LINE")] = None
    bounds: Annotated[
        list[str] | None, _own("For all variables, or for each; or FILE.py:SPACE.", "LOW,HIGH")
    ] = None
    x0: Annotated[str | None, _own("A starting point: 1.5,0,2", "POINT", "--x0")] = None
    constraints: Annotated[list[str] | None, _own("At most 0 if met.", "FILE.py:FUNCTION")] = None
    n_objectives: Annotated[int | None, count("Values that it gives.", _OWN)] = None
    n_constraints: Annotated[int | None, count("Constraints that it gives too.", _OWN, 0)] = None
    initial: Annotated[Path | None, _own("Start from these points and values.", "FILE")] = None
    timeout: Annotated[float | None, _own("A longer call fails.", "SECONDS")] = None
    on_error: Annotated[OnError | None, _own("Whether a failure ends the run.", None)] = None
    asynchronous: Annotated[bool | None, _own("Keep workers busy.", None, "--asynchronous")] = None


def command(
    problem: Annotated[str | None, typer.Argument(metavar="PROBLEM", help=_PROBLEM)] = None,
    *,
    strategy: Annotated[str | None, option("Such as ga or de.", metavar="NAME", **_USUAL)] = None,
    settings: options.Settings = None,
    population: Annotated[int | None, count("Individuals.", **_USUAL)] = None,
    dimensions: Annotated[int | None, count("Variables.", max=10**6)] = None,
    function: Function,
    seed: options.Seed = 0,
    seeds: Annotated[int, count("Make this many runs, with seeds from --seed on.", max=10**6)] = 1,
    checkpoint: Annotated[Path | None, _flag("Save the runs here, and resume.", "FOLDER")] = None,
    csv: Annotated[Path | None, _flag("Write each generation's best.", "FILE", "--csv")] = None,
    evaluations: Annotated[Path | None, _flag("Write a row for each evaluation.", "FILE")] = None,
    overwrite: options.Overwrite = False,
    reference: Annotated[str | None, _flag("Measure hypervolume from here: 1,1", "POINT")] = None,
    generations: Annotated[int | None, count("Generations.", _STOP, 0, **_USUAL)] = None,
    max_evaluations: Annotated[int | None, count("Evaluations in each run.", _STOP)] = None,
    stop_at: Annotated[float | None, _flag("A good enough fitness.", "X", panel=_STOP)] = None,
    stagnation: Annotated[int | None, count("Generations without improvement.", _STOP)] = None,
    time_limit: options.TimeLimit = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    data: Annotated[str | None, _flag("A file or a set.", "DATA", "--data", panel=_DATA)] = None,
    scale: Annotated[Scale | None, option("How inputs are scaled.", panel=_DATA, **_USUAL)] = None,
    table: options.Table,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Minimise a function or a program, or run a named problem, from one seed or several."""
    flags = locals() | vars(function)
    from evoframe.cli import runs
    from evoframe.data import write

    if (problem is None) == (function.command is None):
        raise typer.BadParameter("give a PROBLEM, such as FILE.py:FUNCTION, or else --command.")
    title, records, unfinished = problem or str(function.command), list[Any](), list[Any]()
    with redirect_stdout(sys.stderr):  # what a plug-in prints is no result
        plan = _plan(flags)
    code = (problem, function.x0, *(function.bounds or ()), *(function.constraints or ()))
    scripts = [str(one).rpartition(":")[0] for one in code if names_code(one)]
    inputs = filter(None, [data, function.initial, *scripts])
    outputs = [(csv, plan.is_log), (evaluations, plan.is_record)]
    write.check_outputs(outputs, inputs, overwrite=overwrite, measured=_VALUES)
    options.check_table_name(csv, "--csv")
    options.check_table_name(evaluations, "--evaluations")
    try:
        with (
            redirect_stdout(sys.stderr),
            options.workers(jobs, scheduler) as n_jobs,
            output.progress(f"Running {title}", quiet=quiet) as advance,
        ):
            records.extend(plan.runs(range(seed, seed + seeds), n_jobs, advance))
    except BaseException as error:
        if (result := getattr(error, "result", None)) is not None:
            (unfinished if isinstance(error, Exception) else records).append(plan.record(result))
        if checkpoint and isinstance(error, KeyboardInterrupt):
            output.note("The same command resumes from the checkpoints.")
        if isinstance(error, BrokenExecutor):
            raise OSError(f"A worker died ({error}). Run without --jobs to see why.") from error
        raise
    finally:
        records.sort(key=lambda record: record["seed"])
        for path, make in ((evaluations, runs.evaluations_table), (csv, runs.log_table)):
            if path and (begun := records + unfinished) and len(rows := make(begun)):
                write.write_table(rows, path)
                if not quiet:
                    output.note(f"Wrote {path}.")
        if records and as_json:
            shown = [{k: v for k, v in r.items() if k not in ("logbook", "table")} for r in records]
            asked: dict[str, Any] = {"problem": title, "data": data, "strategy": strategy}
            asked |= {"settings": options.parse_settings(settings), "parts": plan.part_names()}
            output.show_json({**asked, **plan.limits, "runs": shown})
        elif records:
            runs.show(title, plan, records)


def _plan(flags: Mapping[str, Any]) -> Plan:
    from evoframe.cli.runs import Plan, read_points
    from evoframe.core.slots import has_start
    from evoframe.problems import FunctionProblem

    parts = options.parse_settings(flags["settings"])
    own = {k.removeprefix("problem."): parts.pop(k) for k in [*parts] if k.startswith("problem.")}
    own |= {"dimensions": flags["dimensions"]} if flags["dimensions"] else {}
    folder = flags["checkpoint"] and flags["checkpoint"].resolve()
    if folder and folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"--checkpoint takes a folder, and {folder} is a file.")
    limits = {"population_size": flags["population"], "target": flags["stop_at"]}
    limits |= {k: flags[k] for k in ("generations", "max_evaluations", "stagnation", "time_limit")}
    problem: Any
    arguments = None
    if flags["problem"] is None or names_code(flags["problem"]):
        _refuse(flags, ["data"], "a function reads no table.")
        advice = "limit a function by --max-evaluations, --stop-at or --time-limit."
        _refuse(flags, ["generations", "stagnation"], advice)
        arguments, inputs = _arguments(flags, own), None
        with options.wrong_usage():
            stated = {k: arguments[k] for k in ("bounds", "x0", "n_objectives") if k in arguments}
            problem = FunctionProblem(None, **stated)
        if flags["initial"]:
            form = flags["table"].read_options()
            arguments["initial"] = read_points(flags["initial"], form, problem.space.labels)
    else:
        _refuse(flags, [*vars(flags["function"])], "it is for a function or a program of yours.")
        data = flags["data"] and flags["table"].load(flags["data"], flags["quiet"])
        problem, inputs = make_problem(flags["problem"], own, data, flags["scale"])
        if not has_start(problem.toolbox(flags["strategy"])):  # else the strategy sizes it
            limits["population_size"] = flags["population"] or problem.population_size
        if flags["generations"] is None and flags["max_evaluations"] is None:
            limits["generations"] = problem.generations
    reference = flags["reference"] and _numbers(flags["reference"], "--reference")
    n = len(problem.goal.weights)
    if reference and not (len(reference) == n > 1 and all(map(math.isfinite, reference))):
        advice = f"give a number for each of several objectives; the problem has {n}."
        raise typer.BadParameter(advice, param_hint="--reference")
    kept = folder, reference, inputs, bool(flags["evaluations"])
    plan = Plan(problem, arguments, flags["strategy"], parts, limits, *kept)
    with warnings.catch_warnings(action="ignore"):  # the runs will warn
        if arguments:
            with options.wrong_usage():
                replace(plan, parts={}).check()
        if parts:
            options.blaming_settings(lambda given: replace(plan, parts=given).check(), parts)
    return plan


def _arguments(flags: Mapping[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Turn the flags, and the settings of the problem, into arguments of `minimize`."""
    from evoframe._support.parameters import Count, check_value
    from evoframe.problems.program import Program

    files, size = UserFiles(), settings.pop("dimensions", None)
    with options.wrong_usage("--set"):
        check_value("dimensions", size, Count | None)
        for name in settings.keys() - set(known := ["dimensions", *_SETTINGS.split()]):
            raise ValueError(f"A function has no setting {name!r}. {suggest(name, known)}")
    for name in ("n_objectives", "n_constraints", "timeout", "on_error", "asynchronous"):
        settings |= {} if flags[name] is None else {name: flags[name]}
    if isinstance(settings.get("args"), list):
        settings["args"] = tuple(settings["args"])
    specs = [flags["problem"], *(flags["constraints"] or ())]
    f, *constraints = (one and partial(_located, files.function(one), one) for one in specs)
    bounds, x0 = _domain(flags["bounds"] or [], flags["x0"], size, files)
    with options.wrong_usage("--command"):
        counts = settings.get("n_objectives", 1), settings.get("n_constraints", 0)
        f = f or Program(flags["command"], bounds, x0, *counts)
    return {"f": f, "bounds": bounds, "x0": x0, "constraints": constraints or None, **settings}


def _domain(texts: Sequence[str], x0: Any, size: int | None, files: UserFiles) -> tuple[Any, Any]:
    """Read the bounds and the starting point. One pair, or one number, holds for all variables."""
    if x0 is not None:
        x0 = files.variable(x0) if names_code(x0) else _numbers(x0, "--x0")
        if isinstance(x0, list):
            x0 = x0 * size if size and len(x0) == 1 else x0
            size = size or len(x0)
    if len(texts) == 1 and names_code(texts[0]):
        bounds = files.variable(texts[0])
    else:
        pairs = [tuple(_numbers(text, "--bounds")) for text in texts]
        if any(len(pair) != 2 or not pair[0] <= pair[1] for pair in pairs):
            advice = "give LOW,HIGH, such as -5,5. Repeat the flag for each variable."
            raise typer.BadParameter(advice, param_hint="--bounds")
        if len(pairs) == 1 and size is None:  # most functions would take one variable in silence
            raise typer.BadParameter("say how many variables have these bounds: --dimensions N.")
        bounds = (pairs * size if size and len(pairs) == 1 else pairs) or None
    if (stated := x0 if bounds is None else bounds) is None:
        raise typer.BadParameter("say where to search: --bounds -5,5 --dimensions 10, or --x0.")
    if size and hasattr(stated, "__len__") and len(stated) != size:
        sizes = f"{len(stated)} variables, or {size}"
        raise typer.BadParameter(f"--bounds, --x0 and --dimensions disagree: {sizes}?")
    return bounds, x0


def _numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{text!r} must be numbers, as in 1,2.", param_hint=flag) from None


def _refuse(flags: Mapping[str, Any], names: Sequence[str], reason: str) -> None:
    for name in names:
        if flags[name] not in (None, [], ()):
            raise typer.BadParameter(reason, param_hint=f"--{name.replace('_', '-')}")


def _located(function: Callable[..., Any], spec: str, *arguments: Any) -> Any:
    """Call a user's function, and say where an error arose, as no traceback is shown."""
    try:
        return function(*arguments)
    except Exception as error:
        inside = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in inside if frame.filename == inside[0].filename]
        place = f" in line {own[-1].lineno}" if own else ""
        raise ValueError(f"{spec} raised {type(error).__name__}{place}: {error}") from error
