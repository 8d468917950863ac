"""``evoframe run``: a user's function or program, or a named problem, under any strategy."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

from typer import BadParameter

from evoframe._support.messages import suggest
from evoframe.cli import options, output
from evoframe.cli.named import UserFiles, make_problem, names_code
from evoframe.cli.options import count, numbers, option, switch, table_name

# The arguments of `minimize` that are given as --set problem.NAME=VALUE.
_SETTINGS = "args equality_tolerance integrality n_objectives noisy on_error vectorized"
_STOP, _DATA, _OWN = "When to stop", "Problems that learn from a table", "Your function or program"
_PROBLEM = "FILE.py:FUNCTION to minimise, or see: evoframe list problems"

Scale = StrEnum("Scale", "standard range rounded")
OnError = StrEnum("OnError", "raise worst")


@dataclass(frozen=True)
class Function:
    """The flags that only a function or a program takes."""

    command: str | None = option("A program, as in 'sim --heat {heat}'.", "LINE", _OWN)
    bounds: list[str] | None = option("For all or each; or FILE.py:SPACE.", "LOW,HIGH", _OWN)
    x0: str | None = option("A starting point: 1.5,0,2", "POINT", _OWN)
    constraints: list[str] | None = option("At most 0 if met.", "FILE.py:FUNCTION", _OWN)
    n_objectives: int | None = count("Values that it gives.", _OWN)
    n_constraints: int | None = count("Constraints that it gives too.", _OWN, min=0)
    initial: Path | None = option("Start from these points and values.", "FILE", _OWN)
    timeout: float | None = option("A longer call fails.", "SECONDS", _OWN)
    on_error: OnError | None = option("Whether a failure ends the run.", panel=_OWN)
    asynchronous: bool = switch("Keep workers busy.", "--asynchronous", panel=_OWN)

    def arguments(self, spec: str | None, settings: dict[str, Any]) -> dict[str, Any]:
        """Turn the flags, and the settings of the problem, into arguments of `minimize`."""
        from evoframe._support.annotations import Count, check_value
        from evoframe.problems.program import Program

        files, size = UserFiles(), settings.pop("dimensions", None)
        with options.wrong_usage("--set"):
            check_value("dimensions", size, Count | None)
            for name in settings.keys() - set(known := ["dimensions", *_SETTINGS.split()]):
                raise ValueError(f"A function has no setting {name!r}. {suggest(name, known)}")
        for name in ("n_objectives", "n_constraints", "timeout", "on_error", "asynchronous"):
            settings |= {} if vars(self)[name] is None else {name: vars(self)[name]}
        if isinstance(settings.get("args"), list):
            settings["args"] = tuple(settings["args"])
        specs = [spec, *(self.constraints or ())]
        f, *constraints = (one and partial(_located, files.find(one), one) for one in specs)
        bounds, x0 = self._domain(size, files)
        with options.wrong_usage("--command"):
            counts = settings.get("n_objectives", 1), settings.get("n_constraints", 0)
            f = f or Program(str(self.command), bounds, x0, *counts)
        return {"f": f, "bounds": bounds, "x0": x0, "constraints": constraints or None, **settings}

    def _domain(self, size: int | None, files: UserFiles) -> tuple[Any, Any]:
        """Read the bounds and the start. One pair, or one number, holds for all variables."""
        x0: Any = self.x0
        if x0 is not None:
            x0 = files.find(x0, "variable") if names_code(x0) else numbers(x0, "--x0")
        if isinstance(x0, list):
            x0 = x0 * size if size and len(x0) == 1 else x0
            size = size or len(x0)
        if len(texts := self.bounds or []) == 1 and names_code(texts[0]):
            bounds = files.find(texts[0], "variable")
        else:
            pairs = [tuple(numbers(text, "--bounds")) for text in texts]
            if any(len(pair) != 2 or not pair[0] <= pair[1] for pair in pairs):
                advice = "give LOW,HIGH, such as -5,5. Repeat the flag for each variable."
                raise BadParameter(advice, param_hint="--bounds")
            if len(pairs) == 1 and size is None:  # most functions would take one in silence
                raise BadParameter("say how many variables have these bounds: --dimensions N.")
            bounds = (pairs * size if size and len(pairs) == 1 else pairs) or None
        if (stated := x0 if bounds is None else bounds) is None:
            raise BadParameter("say where to search: --bounds -5,5 --dimensions 10, or --x0.")
        if size and hasattr(stated, "__len__") and len(stated) != size:
            sizes = f"{len(stated)} variables, or {size}"
            raise BadParameter(f"--bounds, --x0 and --dimensions disagree: {sizes}?")
        return bounds, x0


def run(
    *,
    problem: str | None = options.argument(_PROBLEM, "PROBLEM", None),
    strategy: str | None = option("Such as ga or de; by default the problem's.", "NAME"),
    settings: list[str] | None = options.SETTINGS,
    population: int | None = count("Individuals; by default the problem's."),
    dimensions: int | None = count("Variables.", max=10**6),
    function: Function,
    seed: int = options.SEED,
    seeds: int = count("Make this many runs, with seeds from --seed on.", default=1, max=10**6),
    checkpoint: Path | None = option("Save the runs here, and resume.", "FOLDER"),
    csv: Path | None = option("Write each generation's best.", "FILE"),
    evaluations: Path | None = option("Write every evaluation.", "FILE", callback=table_name),
    reference: Any = options.REFERENCE,
    generations: int | None = count("Generations; by default the problem's.", _STOP, min=0),
    max_evaluations: int | None = count("Evaluations in each run.", _STOP),
    stop_at: float | None = option("A good enough fitness.", "X", _STOP),
    stagnation: int | None = count("Generations without improvement.", _STOP),
    time_limit: float | None = options.TIME_LIMIT,
    data: str | None = option("A file or a named set.", "TABLE", _DATA),
    scale: Scale | None = option("How inputs are scaled; by default as suits.", panel=_DATA),
    table: options.Table,
    work: options.Work,
) -> None:
    """Minimise a function or a program, or run a named problem, from one seed or several."""
    from evoframe.cli.runs import Runs
    from evoframe.data.write import check_outputs

    if (problem is None) == (function.command is None):
        raise BadParameter("give a PROBLEM, such as FILE.py:FUNCTION, or else --command.")
    if checkpoint and (checkpoint := checkpoint.resolve()).is_file():
        raise NotADirectoryError(f"--checkpoint takes a folder, and {checkpoint} is a file.")
    parts = dict(asked := options.parse_settings(settings))
    own = {k.removeprefix("problem."): parts.pop(k) for k in asked if k.startswith("problem.")}
    own |= {"dimensions": dimensions} if dimensions else {}
    counted = {"generations": generations, "stagnation": stagnation}
    limits = {"population_size": population, "target": stop_at, **counted}
    limits |= {"max_evaluations": max_evaluations, "time_limit": time_limit}
    runs = Runs(strategy, parts, limits, checkpoint, reference, bool(evaluations))
    if problem is None or names_code(problem):
        _refuse({"data": data}, "a function reads no table.")
        _refuse(counted, "limit a function by --max-evaluations, --stop-at or --time-limit.")
        runs.set_function(function.arguments(problem, own), function.initial, table.read_options())
    else:
        _refuse(vars(function), "it is for a function or a program of yours.")
        runs.set_problem(*make_problem(problem, own, table.load(data) if data else None, scale))
    runs.check()
    code = (problem, function.x0, *(function.bounds or ()), *(function.constraints or ()))
    scripts = [str(one).rpartition(":")[0] for one in code if names_code(one)]
    inputs = filter(None, [data, function.initial, *scripts])
    outputs = [(csv, runs.is_log), (evaluations, runs.is_record)]
    check_outputs(outputs, inputs, overwrite=work.overwrite, measured=("value", "value0"))
    table_name(csv)
    title, records, failed = problem or str(function.command), list[Any](), list[Any]()
    try:
        with work.workers() as n_jobs, output.progress(f"Running {title}") as advance:
            records.extend(runs.make(range(seed, seed + seeds), n_jobs, advance))
    except BaseException as error:
        if (result := getattr(error, "result", None)) is not None:
            (failed if isinstance(error, Exception) else records).append(runs.record(result))
        if checkpoint and isinstance(error, KeyboardInterrupt):
            output.note("The same command resumes from the checkpoints.")
        raise
    finally:
        records.sort(key=lambda record: record["seed"])
        runs.write(records + failed, log=csv, table=evaluations)
        if records and work.as_json:
            facts = {"problem": title, "data": data, "strategy": strategy, "settings": asked}
            output.show_json({**facts, "parts": runs.part_names(), **limits, "runs": records})
        elif records:
            runs.show(title, records)


def _refuse(flags: Mapping[str, Any], reason: str) -> None:
    for name, value in flags.items():
        if value not in (None, [], ()) and value is not False:
            raise BadParameter(reason, param_hint=f"--{name.replace('_', '-')}")


def _located(function: Callable[..., Any], spec: str, *arguments: Any) -> Any:
    """Call a user's function, and say where an error arose, as no traceback is shown."""
    try:
        return function(*arguments)
    except Exception as error:
        inside = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in inside if frame.filename == inside[0].filename]
        place = f" in line {own[-1].lineno}" if own else ""
        raise ValueError(f"{spec} raised {type(error).__name__}{place}: {error}") from error
