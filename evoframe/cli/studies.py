"""``evoframe compare``, ``benchmark`` and ``reproduce``: the commands that run studies."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from evoframe import study
from evoframe._support.specs import parse_spec, split_specs
from evoframe.cli import options, output
from evoframe.cli.named import UserFiles, make_problem, names_code, takes_data
from evoframe.cli.options import option

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData
    from evoframe.report.document import Table

Folder = Annotated[Path, option("The folder for the reports and finished cells.", metavar="DIR")]
_SPLITS = "Splits"
_USUAL_MODELS = {
    "classification": ["surface", "elm", "logistic", "forest"],
    "regression": ["surface", "linear", "forest"],
}
_MODELS_HELP = (
    "With commas: surface, surface-paper, elm, elm-paper, elm-plain, baseline, logistic, linear, "
    "svm, tree, forest, boosting, knn, mlp. Parameters and toolbox parts follow colons, as in "
    "svm:C=10 or surface-paper:degree=3:mate=sbx."
)
_RUNS = "Runs"
_SET_HELP = "For every problem or strategy: problem.dimensions=10, mate.eta=15."
_PROBLEMS_HELP = (
    "Names from 'evoframe list problems', bbob for that suite, or pymoo:NAME. Parameters follow "
    "colons, as in rastrigin:dimensions=10 or bbob:dimensions=5:function=8."
)
_STRATEGIES_HELP = (
    "With commas: names from 'evoframe list strategies', with parts and parameters after colons, "
    "as in ga:mate=sbx:mate.eta=15; or FILE.py:FUNCTION, for a toolbox factory or a function "
    "(f, bounds, budget, seed)."
)
PaperName = StrEnum("PaperName", "surface elm")


@dataclass(frozen=True)
class Running:
    """How a study runs, and how its results are shown."""

    overwrite: options.Overwrite = False
    jobs: options.Jobs = None
    scheduler: options.Scheduler = None
    as_json: options.Json = False
    quiet: options.Quiet = False

    def check_outputs(self, out: Path, stem: str, inputs: Any = (), tables: Any = ()) -> None:
        """Refuse, before any work, reports that would replace an input or somebody's work."""
        from evoframe.data.write import check_outputs
        from evoframe.study.results import report_files

        present = (file for file in report_files(out, stem) if file[0].exists())
        targets = [table.y.name for table in tables]
        check_outputs(present, inputs, overwrite=self.overwrite, measured=targets)

    def load(self, flags: options.Table, sources: Sequence[str]) -> dict[str, TrainingData]:
        """Read each table, and name it by its file, or by its whole source where those clash."""
        tables = {source: flags.load(source, self.quiet) for source in sources}
        names = [Path(table.name).name for table in tables.values()]
        return {
            name if names.count(name) == 1 else source: tables[source]
            for name, source in zip(names, tables, strict=True)
        }

    def run(self, work: Callable[..., Any], out: Path, *measure: str) -> None:
        """Call `work` with a store, workers and progress; then write and print what it returns."""
        from evoframe.report.document import Paragraph, Table

        store, seen = out / "cells", list[study.Status]()

        def watch(status: study.Status) -> None:
            seen[:] = [status]
            # The bar estimates the time left from the share, so stored cells must not count.
            share = (status.done - status.reused) / max(status.total - status.reused, 1)
            advance(share, str(replace(status, seconds_left=None)))

        try:
            with (
                options.workers(self.jobs, self.scheduler) as n_jobs,
                output.progress("Running", quiet=self.quiet) as advance,
                redirect_stdout(sys.stderr),  # what a model or a contestant prints is no result
            ):
                result = work(store=store, n_jobs=n_jobs, progress=watch)
        except KeyboardInterrupt:
            output.note(f"The finished cells are in {store}. Run the same command to go on.")
            raise
        if not self.quiet:
            output.note(f"Done: {seen[0]}.")
        files = result.write(out, *measure)
        if self.as_json:
            output.show_json(result.to_dict(*measure) | {"files": files})
        for block in () if self.as_json else result._blocks(*measure, brief=True):
            if isinstance(block, Table):
                notes = [Text(block.note, "dim")] if block.note else []
                output.show("", output.heading(block.title), *_grids(block), *notes)
            elif isinstance(block, Paragraph):
                output.show("", Text(block.text))
        if not self.quiet:
            output.note("", f"Wrote {files[0]}, and {len(files) - 1} files beside it.")
        if len(getattr(result, "study", result).failures):
            raise typer.Exit(1)


def _grids(table: Table) -> Iterator[Any]:
    """A table too wide for the screen goes on below, so that no number is broken in two."""
    rows, labels = [table.header, *table.rows], range(table.n_labels)
    widths = [
        2 + max(len(part) for part in (*heading.split(), *cells))
        for heading, *cells in zip(*rows, strict=True)
    ]
    room = shutil.get_terminal_size().columns if output.on_screen() else sum(widths)
    parts = [list(labels)]
    for column in range(table.n_labels, len(widths)):
        has_numbers = len(parts[-1]) > table.n_labels
        if has_numbers and sum(widths[kept] for kept in (*parts[-1], column)) > room:
            parts.append(list(labels))
        parts[-1].append(column)
    for columns in parts:
        header, *body = ([row[column] for column in columns] for row in rows)
        grid = output.table(header, body, left=table.n_labels)
        for place, column in enumerate(columns if len(parts) > 1 else ()):
            grid.columns[place].width = None if column in labels else widths[column] - 2
        yield from [grid] if columns is parts[0] else ["", grid]


def compare(
    data: Annotated[list[str], typer.Argument(help="Files or named sets.", metavar="DATA...")],
    models: Annotated[
        list[str] | None,
        option(_MODELS_HELP, metavar="NAMES", show_default="surface, elm, logistic, forest"),
    ] = None,
    strategy: Annotated[str | None, option("Search with ga, de or cma.", metavar="NAME")] = None,
    out: Folder = Path("evoframe-study"),
    measure: Annotated[
        str | None, option("What the tests compare.", metavar="NAME", show_default="error, or r2")
    ] = None,
    folds: Annotated[int | None, options.count("Use k-fold, not holdout.", _SPLITS, 2)] = None,
    test_size: Annotated[
        float | None,
        option("The share held out.", panel=_SPLITS, metavar="SHARE", show_default="0.25"),
    ] = None,
    repeats: Annotated[
        int | None,
        options.count("How often to split.", _SPLITS, show_default="10, or 1 with --folds"),
    ] = None,
    seed: options.Seed = 0,
    *,
    table: options.SplitTable,
    running: Running,
) -> None:
    """Compare models on the same splits, with significance tests. A rerun does what is missing."""
    from evoframe.study.baselines import named_models
    from evoframe.study.models import ComparisonPlan
    from evoframe.study.results import checked_measure
    from evoframe.study.splits import Protocol

    with options.wrong_usage():
        protocol = Protocol(folds, test_size, repeats, seed)
    sources, specs = list(dict.fromkeys(data)), split_specs(models or [])
    tables = running.load(table, sources)
    running.check_outputs(out, "study", sources, tables.values())
    tasks = {str(one.task): name for name, one in tables.items()}
    if len(tasks) > 1:
        raise ValueError(
            f"{tasks['classification']} has classes and {tasks['regression']} a quantity, "
            "and their scores do not compare. Run a study for each kind, or pass --task."
        )
    (task,) = tasks
    with options.wrong_usage():
        estimators = named_models(specs or _USUAL_MODELS[task], strategy, task == "classification")
    datasets = {name: (t.X, t.y, *table.groups_and_order(t)) for name, t in tables.items()}
    keep = {name: one.keep for name, one in tables.items()}
    plan = ComparisonPlan(estimators, datasets, protocol, keep)
    for name, one in tables.items():
        plan.datasets[name].notes += one.notes
    with options.wrong_usage():
        measure = checked_measure(measure, plan.measures)
    running.run(partial(plan.run, needs=[measure]), out, measure)


def benchmark(
    problems: Annotated[list[str], typer.Argument(help=_PROBLEMS_HELP, metavar="PROBLEM...")],
    strategies: Annotated[list[str], option(_STRATEGIES_HELP, metavar="NAMES")],
    settings: Annotated[list[str] | None, option(_SET_HELP, "--set", metavar="SLOT=VALUE")] = None,
    out: Folder = Path("evoframe-benchmark"),
    measure: Annotated[
        str, option("What the tests compare, such as targets, igd or seconds.", metavar="NAME")
    ] = "value",
    reference: Annotated[
        str | None, option("Measure hypervolumes from here: 1.1,1.1", metavar="POINT")
    ] = None,
    max_evaluations: Annotated[int, options.count("The budget of each run.", _RUNS)] = 10_000,
    per_variable: Annotated[
        bool, option("Multiply the budget by the variables.", "--per-variable", panel=_RUNS)
    ] = False,
    seeds: Annotated[
        int, options.count("Runs of each pairing, with seeds from --seed on.", _RUNS)
    ] = 15,
    seed: options.Seed = 0,
    population: Annotated[
        int | None, options.count("Individuals.", _RUNS, show_default="the strategy's")
    ] = None,
    stop_at_optimum: Annotated[
        bool, option("End a run that reaches a known optimum.", "--stop-at-optimum", panel=_RUNS)
    ] = False,
    data: Annotated[
        list[str] | None, option("A table for problems that learn. Repeat it.", metavar="DATA")
    ] = None,
    *,
    table: options.Table,
    running: Running,
) -> None:
    """Compare optimisers at equal evaluations, with plots and tests. A rerun goes on."""
    from evoframe.study.optimizers.plan import BenchmarkPlan
    from evoframe.study.optimizers.results import run_plan
    from evoframe.study.results import MEASURES, checked_measure

    def budget(problem: Any) -> int:
        return max_evaluations * problem.genome.size**per_variable

    tables = running.load(table, data or [])
    running.check_outputs(out, "benchmark", data or [], tables.values())
    own = [one.removeprefix("problem.") for one in settings or () if one.startswith("problem.")]
    parts = [one for one in settings or () if not one.startswith("problem.")]
    options.parse_settings(settings)  # refuses what is no setting
    with redirect_stdout(sys.stderr):  # what a contestant prints is no result
        made = _problems(split_specs(problems), own, tables)
        with options.wrong_usage():
            checked_measure(measure, list(MEASURES))
            point = reference and [float(number) for number in reference.split(",")]
            files = UserFiles()
            contestants = {
                one: files.function(one) if names_code(one) else _with_defaults(one, parts)
                for one in split_specs(strategies)
            }
            runs = (budget, range(seed, seed + seeds), population, point or None, stop_at_optimum)
            plan = BenchmarkPlan(contestants, made, *runs)
            checked_measure(measure, plan.measures)
    running.run(partial(run_plan, plan), out, measure)


def _with_defaults(spec: str, settings: Sequence[str]) -> str:
    """Put settings right after the name, so that the spec's own ones win."""
    words, at = spec.split(":"), 1 + spec.startswith("pymoo:")
    return ":".join([*words[:at], *settings, *words[at:]])


def _problems(specs: list[str], settings: list[str], tables: Mapping[str, Any]) -> dict[str, Any]:
    from evoframe.problems.registry import PROBLEMS
    from evoframe.study.optimizers.plan import EXAMPLE, SUITES, from_spec

    made: dict[str, Any] = {}
    reads_data = False
    for spec in specs:
        with options.wrong_usage():
            if spec.partition(":")[0] in SUITES:
                made |= from_spec(_with_defaults(spec, settings))
                continue
            name, own = parse_spec(_with_defaults(spec, settings), EXAMPLE)
            learns = takes_data(PROBLEMS[name]) and bool(tables)
        reads_data |= learns
        for label, data in tables.items() if learns else [("", None)]:
            made[f"{spec} on {label}" if learns else spec] = make_problem(name, own, data)[0]
    if tables and not reads_data:
        raise typer.BadParameter("none of these problems reads a table.", param_hint="--data")
    return made


def reproduce(
    paper: Annotated[PaperName, typer.Argument(help="The paper whose experiment to run.")],
    quick: Annotated[bool, option("A few sets and splits, in under a minute.", "--quick")] = False,
    out: Folder = Path("evoframe-papers"),
    *,
    running: Running,
) -> None:
    """Rebuild a paper's tables, with the published figures beside ours."""
    running.check_outputs(out, paper.value)
    running.run(partial(study.reproduce, paper.value, quick=quick), out)
