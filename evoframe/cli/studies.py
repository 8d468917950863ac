"""``evoframe compare``, ``benchmark`` and ``reproduce``: the commands that run studies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

from typer import BadParameter, Exit

from evoframe import study
from evoframe._support.registry import parse_spec, split_specs
from evoframe.cli import options, output
from evoframe.cli.named import UserFiles, make_problem, names_code, takes_data
from evoframe.cli.options import Work, argument, count, option, switch, wrong_usage
from evoframe.report.document import Paragraph, Table

Paper = StrEnum("Paper", "surface elm")

_SPLITS, _RUNS = "Splits", "Runs"
_FOLDER = "The folder for the reports and finished cells."
_USUAL_MODELS = {
    "classification": ["surface", "elm", "logistic", "forest"],
    "regression": ["surface", "linear", "forest"],
}
_MODELS_HELP = (
    "With commas: surface, surface-paper, elm, elm-paper, elm-plain, baseline, logistic, linear, "
    "svm, tree, forest, boosting, knn, mlp. Parameters and toolbox parts follow colons, as in "
    "svm:C=10 or surface-paper:degree=3:mate=sbx."
)
_PROBLEMS_HELP = (
    "Names from 'evoframe list problems', bbob for that suite, or pymoo:NAME. Parameters follow "
    "colons, as in rastrigin:dimensions=10 or bbob:dimensions=5:function=8."
)
_STRATEGIES_HELP = (
    "With commas: names from 'evoframe list strategies', with parts and parameters after colons, "
    "as in ga:mate=sbx:mate.eta=15; or FILE.py:FUNCTION, for a toolbox factory or a function "
    "(f, bounds, budget, seed)."
)


def compare(
    *,
    data: list[str] = argument("Files or named sets.", "DATA..."),
    models: list[str] | None = option(_MODELS_HELP, "NAMES", show_default="ours, and two rivals"),
    strategy: str | None = option("Search with ga, de or cma.", "NAME"),
    out: Path = option(_FOLDER, "DIR", default=Path("evoframe-study")),
    measure: str | None = option("What the tests compare.", "NAME", show_default="error, or r2"),
    folds: int | None = count("Use k-fold, not holdout.", _SPLITS, min=2),
    test_size: float | None = option("The share held out.", "SHARE", _SPLITS, show_default="0.25"),
    repeats: int | None = count("How often to split.", _SPLITS, show_default="10; 1 with --folds"),
    seed: int = options.SEED,
    table: options.SplitTable,
    work: Work,
) -> None:
    """Compare models on the same splits, with significance tests. A rerun does what is missing."""
    from evoframe.study.base import checked_measure
    from evoframe.study.baselines import named_models
    from evoframe.study.splits import Protocol

    with wrong_usage():
        protocol = Protocol(folds, test_size, repeats, seed)
    tables = _load(table, data)
    _check_outputs(work, out, "study", data, tables)
    tasks = {str(one.task): name for name, one in tables.items()}
    if len(tasks) > 1:
        raise ValueError(
            f"{tasks['classification']} has classes and {tasks['regression']} a quantity, "
            "and their scores do not compare. Run a study for each kind, or pass --task."
        )
    (task,) = tasks
    specs = split_specs(models or []) or _USUAL_MODELS[task]
    with wrong_usage():
        estimators = named_models(specs, strategy, task == "classification")
    datasets = {name: (t.X, t.y, *table.groups_and_order(t)) for name, t in tables.items()}
    keep = {name: one.keep for name, one in tables.items()}
    plan = study.Study(estimators, datasets, protocol, keep)
    for name, one in tables.items():
        plan._rows[name].notes += one.notes
    with wrong_usage():
        measure = checked_measure(measure, plan.measures)
    _run(work, partial(plan._run, needs=[measure]), out, measure)


def benchmark(
    *,
    problems: list[str] = argument(_PROBLEMS_HELP, "PROBLEM..."),
    strategies: list[str] = option(_STRATEGIES_HELP, "NAMES", default=...),
    settings: list[str] | None = options.SETTINGS,
    out: Path = option(_FOLDER, "DIR", default=Path("evoframe-benchmark")),
    measure: str = option("What the tests compare, such as igd.", "NAME", default="value"),
    reference: Any = options.REFERENCE,
    max_evaluations: int = count("The budget of each run.", _RUNS, default=10_000),
    per_variable: bool = switch("The budget is for each variable.", "--per-variable", panel=_RUNS),
    seeds: int = count("Runs of each pairing, with seeds from --seed on.", _RUNS, default=15),
    seed: int = options.SEED,
    population: int | None = count("Individuals.", _RUNS, show_default="the strategy's"),
    stop_at_optimum: bool = switch("Stop at a known optimum.", "--stop-at-optimum", panel=_RUNS),
    data: list[str] | None = option("A table for problems that learn. Repeat it.", "TABLE"),
    table: options.Table,
    work: Work,
) -> None:
    """Compare optimisers at equal evaluations, with plots and tests. A rerun goes on."""
    from evoframe.study.base import MEASURES, checked_measure

    def budget(problem: Any) -> int:
        return max_evaluations * problem.genome.size**per_variable

    tables, files = _load(table, data or []), UserFiles()
    _check_outputs(work, out, "benchmark", data or [], tables)
    own = [one.removeprefix("problem.") for one in settings or () if one.startswith("problem.")]
    parts = [one for one in settings or () if not one.startswith("problem.")]
    options.parse_settings(settings)  # refuses what is no setting
    made = _problems(split_specs(problems), own, tables)
    with wrong_usage():
        checked_measure(measure, list(MEASURES))
        contestants = {
            one: files.find(one) if names_code(one) else _with_defaults(one, parts)
            for one in split_specs(strategies)
        }
        runs = (budget, range(seed, seed + seeds), population, reference, stop_at_optimum)
        plan = study.Benchmark(contestants, made, *runs)
        checked_measure(measure, plan.measures)
    _run(work, plan._run, out, measure)


def _with_defaults(spec: str, settings: Sequence[str]) -> str:
    """Put settings right after the name, so that the spec's own ones win."""
    words, at = spec.split(":"), 1 + spec.startswith("pymoo:")
    return ":".join([*words[:at], *settings, *words[at:]])


def _problems(specs: list[str], settings: list[str], tables: Mapping[str, Any]) -> dict[str, Any]:
    from evoframe.problems.registry import PROBLEMS
    from evoframe.study.problems import EXAMPLE, SUITES, from_spec

    made: dict[str, Any] = {}
    reads_data = False
    for spec in specs:
        with wrong_usage():
            if spec.partition(":")[0] in SUITES:
                made |= from_spec(_with_defaults(spec, settings))
                continue
            name, own = parse_spec(_with_defaults(spec, settings), EXAMPLE)
            learns = takes_data(PROBLEMS[name]) and bool(tables)
        reads_data |= learns
        for label, data in tables.items() if learns else [("", None)]:
            made[f"{spec} on {label}" if learns else spec] = make_problem(name, own, data)[0]
    if tables and not reads_data:
        raise BadParameter("none of these problems reads a table.", param_hint="--data")
    return made


def reproduce(
    *,
    paper: Paper = argument("The paper whose experiment to run.", "surface|elm"),
    quick: bool = switch("A few sets and splits, in under a minute.", "--quick"),
    out: Path = option(_FOLDER, "DIR", default=Path("evoframe-papers")),
    work: Work,
) -> None:
    """Rebuild a paper's tables, with the published figures beside ours."""
    _check_outputs(work, out, paper.value, [], {})
    _run(work, partial(study.reproduce, paper.value, quick=quick), out)


def _load(flags: options.Table, sources: Sequence[str]) -> dict[str, Any]:
    """Read each table, and name it by its file, or by its whole source where those clash."""
    tables = {source: flags.load(source) for source in dict.fromkeys(sources)}
    names = [Path(table.name).name for table in tables.values()]
    return {
        name if names.count(name) == 1 else source: tables[source]
        for name, source in zip(names, tables, strict=True)
    }


def _check_outputs(work: Work, out: Path, stem: str, inputs: Any, tables: dict[str, Any]) -> None:
    """Refuse, before any work, reports that would replace an input or somebody's work."""
    from evoframe.data.write import check_outputs
    from evoframe.study.base import report_files

    present = (file for file in report_files(out, stem) if file[0].exists())
    targets = [table.y.name for table in tables.values()]
    check_outputs(present, inputs, overwrite=work.overwrite, measured=targets)


def _run(work: Work, start: Callable[..., Any], out: Path, *measure: str) -> None:
    """Call `start` with a store, workers and progress; then write and print what it returns."""
    store, seen = out / "cells", list[study.Status]()

    def watch(status: study.Status) -> None:
        seen[:] = [status]
        # The bar estimates the time left from the share, so stored cells must not count.
        share = (status.done - status.reused) / max(status.total - status.reused, 1)
        advance(share, str(replace(status, seconds_left=None)))

    try:
        with work.workers() as n_jobs, output.progress("Running") as advance:
            result = start(store=store, n_jobs=n_jobs, progress=watch)
    except KeyboardInterrupt:
        output.note(f"The finished cells are in {store}. Run the same command to go on.")
        raise
    output.note(f"Done: {seen[0]}.")
    files = result.write(out, *measure)
    if work.as_json:
        output.show_json(result.to_dict(*measure) | {"files": files})
    for block in () if work.as_json else result._blocks(*measure, brief=True):
        if isinstance(block, Table | Paragraph):
            output.show("", block)
    output.note("", f"Wrote {files[0]}, and {len(files) - 1} files beside it.")
    if len(getattr(result, "study", result).failures):
        raise Exit(1)
