"""``evoframe compare``: several models on the same splits of several data sets."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe._support.specs import parse_spec, split_specs
from evoframe.cli.shared import options, studies, terminal
from evoframe.cli.shared.options import option
from evoframe.cli.shared.reading import load_data

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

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
    strategy: Annotated[
        str | None,
        option("How our models search, such as ga, de or cma.", metavar="NAME"),
    ] = None,
    target: options.Target = None,
    out: studies.Folder = Path("evoframe-study"),
    measure: Annotated[
        str | None, option("What the tests compare.", metavar="NAME", show_default="error, or r2")
    ] = None,
    folds: Annotated[
        int | None, option("Use k-fold, not holdout.", panel=_SPLITS, min=2, metavar="K")
    ] = None,
    test_size: Annotated[
        float | None,
        option("The share held out.", panel=_SPLITS, metavar="SHARE", show_default="0.25"),
    ] = None,
    repeats: Annotated[
        int | None,
        option(
            "How often to split.",
            panel=_SPLITS,
            min=1,
            metavar="N",
            show_default="10, or 1 with --folds",
        ),
    ] = None,
    group: Annotated[
        str | None,
        option("Keep rows that share this value together.", panel=_SPLITS, metavar="COL"),
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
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
    """Compare models on the same splits, with significance tests. A rerun does what is missing."""
    flags = dict(locals())
    from evoframe.cli.shared.remarks import validation_hints
    from evoframe.study import compare, layout
    from evoframe.study.design import Protocol
    from evoframe.study.measures import CLASSIFICATION, REGRESSION, TWO_CLASSES, checked_measure

    with studies.as_usage():
        Protocol.of(folds, test_size, repeats, seed)
    sources, specs = _sources_and_specs(data, models or [])
    studies.check_outputs(out, "study", sources)
    tables = _load(sources, flags)
    kind = _common_task(tables)
    classifies = kind == "classification"
    has_two = any(table.y.nunique() == 2 for table in tables.values())
    offered = REGRESSION if not classifies else TWO_CLASSES if has_two else CLASSIFICATION
    with studies.as_usage():
        estimators = _models(specs or _USUAL_MODELS[kind], strategy, classifies)
        measure = checked_measure(measure, offered)

    for name, table in tables.items():
        for hint in validation_hints(table, "use evoframe fit with --order-by"):
            terminal.warn(f"{name}: {hint}")
    datasets = {name: (table.X, table.y, table.groups) for name, table in tables.items()}
    with studies.running(out, jobs, scheduler, quiet) as how:
        study = compare(
            estimators,
            datasets,
            folds=folds,
            test_size=test_size,
            repeats=repeats,
            seed=seed,
            needs=[measure],
            **how,
        )
    files = study.write(out, measure)
    if as_json:
        terminal.show_json(studies.as_json(study, measure, files))
    else:
        studies.show_blocks(layout.digest(study, measure))
    studies.finish(study, files, quiet)


def _sources_and_specs(data: Sequence[str], models: Sequence[str]) -> tuple[list[str], list[str]]:
    """In ``--models elm svm``, the parser takes ``svm`` for DATA; give it back."""
    from evoframe.study.baselines import catalogue

    strays = [
        word
        for word in data
        if models and re.split("[:,]", word)[0] in catalogue() and not Path(word).is_file()
    ]
    if not (sources := [word for word in dict.fromkeys(data) if word not in strays]):
        raise typer.BadParameter("give at least one file or named set.", param_hint="DATA")
    return sources, split_specs([*models, *strays])


def _load(sources: Sequence[str], flags: Mapping[str, Any]) -> dict[str, TrainingData]:
    """Each is known by its file's name, or by its whole path where names clash."""
    tables = {source: load_data(source, flags) for source in sources}
    names = [Path(table.name).name for table in tables.values()]
    return {
        name if names.count(name) == 1 else source: table
        for name, (source, table) in zip(names, tables.items(), strict=True)
    }


def _common_task(tables: Mapping[str, TrainingData]) -> str:
    examples = {str(table.task): name for name, table in tables.items()}
    if len(examples) > 1:
        raise ValueError(
            f"{examples['classification']} has classes and {examples['regression']} a quantity, "
            "and their scores do not compare. Run a study for each kind, or pass --task."
        )
    return next(iter(examples))


def _models(specs: Sequence[str], strategy: str | None, classifies: bool) -> dict[str, Any]:
    """`strategy` goes to the models that take one, unless their spec names its own."""
    from evoframe.operators.strategies.registry import STRATEGIES
    from evoframe.study.baselines import named_model

    models = {
        spec: named_model(*parse_spec(spec, "svm:C=10:gamma=0.1"), classifies=classifies)
        for spec in specs
    }
    if strategy is not None:
        STRATEGIES[strategy]  # refuses an unknown name before any fit
        evolved = [model for model in models.values() if "strategy" in model.get_params(deep=False)]
        if not evolved:
            raise ValueError("--strategy is for the surface and elm models, and there is none.")
        for model in evolved:
            model.set_params(strategy=model.strategy or strategy)
    return models
