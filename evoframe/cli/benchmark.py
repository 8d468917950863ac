"""``evoframe benchmark``: several optimisers on several problems, from the same seeds."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from evoframe._support.specs import parse_spec, split_specs
from evoframe.cli.named import UserFiles, make_problem, names_code, takes_data
from evoframe.cli.shared import options, studies, terminal
from evoframe.cli.shared.options import option
from evoframe.cli.shared.reading import load_data

_RUNS = "Runs"
_DATA = "Problems that learn from a table"
_PROBLEMS_HELP = (
    "Names from 'evoframe list problems', bbob for that suite, or pymoo:NAME. Parameters follow "
    "colons, as in rastrigin:dimensions=10 or bbob:dimensions=5:function=8."
)
_STRATEGIES_HELP = (
    "With commas: names from 'evoframe list strategies', with parts and parameters after colons, "
    "as in ga:mate=sbx:mate.eta=15; or FILE.py:FUNCTION, for a toolbox factory or a function "
    "(f, bounds, budget, seed)."
)


def _count(text: str, **settings: Any) -> Any:
    return option(text, panel=_RUNS, min=1, metavar="N", **settings)


def command(
    problems: Annotated[list[str], typer.Argument(help=_PROBLEMS_HELP, metavar="PROBLEM...")],
    strategies: Annotated[list[str], option(_STRATEGIES_HELP, metavar="NAMES")],
    settings: Annotated[
        list[str] | None,
        option(
            "For every problem or strategy: problem.dimensions=10, mate.eta=15.",
            "--set",
            metavar="SLOT=VALUE",
        ),
    ] = None,
    out: studies.Folder = Path("evoframe-benchmark"),
    measure: Annotated[
        str, option("What the tests compare, such as targets, igd or seconds.", metavar="NAME")
    ] = "value",
    reference: Annotated[
        str | None, option("Measure hypervolumes from here: 1.1,1.1", metavar="POINT")
    ] = None,
    max_evaluations: Annotated[int, _count("The budget of each run.")] = 10_000,
    per_variable: Annotated[
        bool, option("Multiply the budget by the variables.", "--per-variable", panel=_RUNS)
    ] = False,
    seeds: Annotated[int, _count("Runs of each pairing, with seeds from --seed on.")] = 15,
    seed: options.Seed = 0,
    population: Annotated[int | None, _count("Individuals.", show_default="the strategy's")] = None,
    stop_at_optimum: Annotated[
        bool, option("End a run that reaches a known optimum.", "--stop-at-optimum", panel=_RUNS)
    ] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    data: Annotated[
        list[str] | None,
        option("A file, or a named set. Repeat it for more.", panel=_DATA, metavar="DATA"),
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
    """Compare optimisers at equal evaluations, with plots and tests. A rerun goes on."""
    flags = dict(locals())
    from evoframe.study.optimizers import layout
    from evoframe.study.optimizers.design import Contest
    from evoframe.study.optimizers.measures import checked_measure
    from evoframe.study.optimizers.running import run_contest

    studies.check_outputs(out, "benchmark", data or [])
    own = [one.removeprefix("problem.") for one in settings or () if one.startswith("problem.")]
    parts = [one for one in settings or () if not one.startswith("problem.")]
    options.parse_settings(settings)  # refuses what is no setting
    with redirect_stdout(sys.stderr):  # what a contestant prints is no result
        posed = _problems(split_specs(problems), own, flags)
        with studies.as_usage():
            checked_measure(measure)
            point = reference and [float(number) for number in reference.split(",")]
            files = UserFiles()
            contestants = {one: _contestant(one, parts, files) for one in split_specs(strategies)}
            contest = Contest.of(
                contestants,
                posed,
                lambda problem: max_evaluations * problem.genome.size**per_variable,
                range(seed, seed + seeds),
                population,
                point or None,
                stop_at_optimum,
            )
            checked_measure(measure, contest.measures)
        with studies.running(out, jobs, scheduler, quiet, "Running") as how:
            result = run_contest(contest, **how)
    written = result.write(out, measure)
    if as_json:
        terminal.show_json(studies.as_json(result, measure, written))
    else:
        studies.show_blocks(layout.digest(result, measure))
    studies.finish(result, written, quiet)


def _contestant(spec: str, parts: Sequence[str], files: UserFiles) -> Any:
    from evoframe.study.optimizers.contestants import Spec

    if names_code(spec):
        return files.function(spec)
    return Spec.of(_with_defaults(spec, parts))


def _with_defaults(spec: str, settings: Sequence[str]) -> str:
    """Put settings right after the name, so that the spec's own ones win."""
    head, *rest = spec.split(":", 1 + spec.startswith("pymoo:"))
    if head == "pymoo" and rest:
        head = f"{head}:{rest.pop(0)}"
    return ":".join([head, *settings, *rest])


def _problems(
    specs: Sequence[str], settings: Sequence[str], flags: Mapping[str, Any]
) -> dict[str, Any]:
    from evoframe.problems.registry import PROBLEMS
    from evoframe.study.optimizers.problems import EXAMPLE, SUITES, from_spec

    posed: dict[str, Any] = {}
    sources, reads_data = flags["data"] or [], False
    file_names = [Path(source).name for source in sources]
    for spec in specs:
        if spec.partition(":")[0] in SUITES:
            with studies.as_usage():
                posed |= from_spec(_with_defaults(spec, settings))
            continue
        with studies.as_usage():
            name, own = parse_spec(_with_defaults(spec, settings), EXAMPLE)
            learns = takes_data(PROBLEMS[name])
        reads_data |= learns
        for source in sources if learns and sources else [None]:
            short = Path(source or "").name
            label = f"{spec} on {short if file_names.count(short) == 1 else source}"
            problem = make_problem(name, own, load_data(source, flags) if source else None)[0]
            posed[label if source else spec] = problem
    if sources and not reads_data:
        raise typer.BadParameter("none of these problems reads a table.", param_hint="--data")
    return posed
