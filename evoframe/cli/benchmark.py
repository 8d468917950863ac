"""``evoframe benchmark``: several optimisers on several problems, from the same seeds."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from evoframe._support.specs import parse_spec, split_specs
from evoframe.cli import options, studies
from evoframe.cli.named import UserFiles, make_problem, names_code, takes_data
from evoframe.cli.options import option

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


def command(
    problems: Annotated[list[str], typer.Argument(help=_PROBLEMS_HELP, metavar="PROBLEM...")],
    strategies: Annotated[list[str], option(_STRATEGIES_HELP, metavar="NAMES")],
    settings: Annotated[list[str] | None, option(_SET_HELP, "--set", metavar="SLOT=VALUE")] = None,
    out: studies.Folder = Path("evoframe-benchmark"),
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
    running: studies.Running,
) -> None:
    """Compare optimisers at equal evaluations, with plots and tests. A rerun goes on."""
    from evoframe.study.optimizers.results import run_plan
    from evoframe.study.optimizers.runs import BenchmarkPlan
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
    from evoframe.study.optimizers.problems import EXAMPLE, SUITES, from_spec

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
