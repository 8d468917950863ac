"""``evoframe compare``: several models on the same splits of several data sets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
    from evoframe.study import compare, layout
    from evoframe.study.design import Protocol
    from evoframe.study.measures import CLASSIFICATION, REGRESSION, checked_measure

    with _as_usage():
        Protocol.of(folds, test_size, repeats, seed)
    sources, specs = _sources_and_specs(data, models or [])
    if out.is_dir():
        options.check_outputs(
            [out / f"study.{kind}" for kind in ("csv", "md", "tex", "html")], sources
        )
    tables = _load(sources, flags)
    kind = _common_task(tables)
    classifies = kind == "classification"
    with _as_usage():
        estimators = {spec: _model(spec, classifies) for spec in specs or _USUAL_MODELS[kind]}
        measure = checked_measure(measure, CLASSIFICATION if classifies else REGRESSION)

    datasets = {name: (table.X, table.y, table.groups) for name, table in tables.items()}
    with studies.running(out, jobs, scheduler, quiet) as how:
        study = compare(
            estimators,
            datasets,
            folds=folds,
            test_size=test_size,
            repeats=repeats,
            seed=seed,
            **how,
        )
    files = study.write(out, measure)
    if as_json:
        terminal.show_json(studies.as_json(study, measure, files))
    else:
        studies.show_blocks(layout.digest(study, measure))
    studies.finish(study, files, quiet)


@contextmanager
def _as_usage() -> Iterator[None]:
    """What the library refuses here came from a flag, so it is wrong usage."""
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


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
    specs = (spec.strip() for listed in (*models, *strays) for spec in listed.split(","))
    return sources, list(filter(None, specs))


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


def _model(spec: str, classifies: bool) -> Any:
    from evoframe.study.baselines import named_model

    name, *settings = spec.split(":")
    if not all("=" in setting.strip("=") for setting in settings):
        raise ValueError(f"{spec!r} must look like svm:C=10:gamma=0.1.")
    return named_model(name, options.parse_settings(settings), classifies=classifies)
