"""``evoframe compare``: several models on the same splits of several data sets."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evoframe._support.specs import split_specs
from evoframe.cli import options, studies
from evoframe.cli.options import option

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


def command(
    data: Annotated[list[str], typer.Argument(help="Files or named sets.", metavar="DATA...")],
    models: Annotated[
        list[str] | None,
        option(_MODELS_HELP, metavar="NAMES", show_default="surface, elm, logistic, forest"),
    ] = None,
    strategy: Annotated[str | None, option("Search with ga, de or cma.", metavar="NAME")] = None,
    out: studies.Folder = Path("evoframe-study"),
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
    running: studies.Running,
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
