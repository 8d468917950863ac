"""``evoframe fit``: from a table to a model, an honest estimate and a report."""

from __future__ import annotations

import shlex
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe import study
from evoframe._support.files import write_text
from evoframe._support.messages import suggest, warn
from evoframe._support.specs import parse_value, split_specs
from evoframe.cli import options, output
from evoframe.cli.options import MODEL, count, must, option

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

ModelName = StrEnum("ModelName", "surface elm")
MethodName = StrEnum("MethodName", "memetic adaptive paper")
ObjectiveName = StrEnum("ObjectiveName", "dispersion minimum_sensitivity")
LinkName = StrEnum("LinkName", "auto identity log poisson reciprocal sqrt")

_METHODS = {"surface": ("memetic", "paper"), "elm": ("adaptive", "paper")}
_MEMETIC_FLAGS = ("max_terms", "shapes", "link", "force", "full_degree", "extrapolate")
_OWNERS = dict.fromkeys(("degree", "simplicity", *_MEMETIC_FLAGS), "surface")
_OWNERS |= dict.fromkeys(("hidden", "fairness", "objective", "min_sensitivity"), "elm")
_NOT_IN_THE_PAPERS = (*_MEMETIC_FLAGS, "fairness")
_NOT_PARAMETERS = ("model", "min_sensitivity", "balanced", "settings")
_PARAMETERS = {"hidden": "n_hidden", "population": "population_size"}

_DEGREE = must(
    lambda text: text == "auto" or (text.isdecimal() and int(text)),
    "give a whole number from 1, or 'auto'.",
)
_THRESHOLD = must(
    lambda text: text == "auto" or (isinstance(p := parse_value(text), float) and 0 < p < 1),
    "give a probability between 0 and 1, such as 0.2, or 'auto'.",
)
_FOLDS = options.must(lambda n: n == 0 or n > 1, "give 2 or more, or 0 for no cross-validation.")


def _tuning(text: str, metavar: str, **settings: Any) -> Any:
    return option(text, panel=MODEL, metavar=metavar, **settings)


@dataclass(frozen=True)
class ModelFlags:
    """Most are named as the estimators' parameters are."""

    model: Annotated[ModelName, option("A readable equation, or a class-fair network.")] = (
        ModelName.surface
    )
    method: Annotated[
        MethodName | None, _tuning("By default memetic, or adaptive for an ELM; or paper.", "NAME")
    ] = None
    degree: Annotated[
        str | None, _tuning("Surface: the highest degree, or 'auto'.", "N", callback=_DEGREE)
    ] = None
    simplicity: Annotated[
        float | None, _tuning("Surface: above 1 for fewer terms, below for more.", "X", min=0)
    ] = None
    max_terms: Annotated[int | None, count("Surface: the most terms.", MODEL)] = None
    shapes: Annotated[
        list[str] | None,
        _tuning("Surface: some of linear, log, hinge, step, levels, missing, power.", "KINDS"),
    ] = None
    link: Annotated[
        LinkName | None,
        _tuning("Surface: identity, log (amounts), poisson (counts), reciprocal, sqrt.", "NAME"),
    ] = None
    force: Annotated[
        list[str] | None, _tuning("Surface: keep a column or a product such as 'a*b'.", "TERMS")
    ] = None
    full_degree: Annotated[int | None, count("Surface: keep all terms to this degree.", MODEL)] = (
        None
    )
    extrapolate: Annotated[
        bool | None, option("Surface: follow it beyond the data, or hold it.", panel=MODEL)
    ] = None
    hidden: Annotated[int | None, count("ELM: hidden units.", MODEL)] = None
    fairness: Annotated[
        float | None, _tuning("ELM: above 1 for evener classes, 0 for accuracy alone.", "X", min=0)
    ] = None
    objective: Annotated[
        ObjectiveName | None,
        _tuning("ELM: dispersion, or minimum_sensitivity to aim at the worst class.", "NAME"),
    ] = None
    min_sensitivity: options.MinSensitivity = None
    threshold: Annotated[
        str | None,
        _tuning("Two classes: predict the second above this, or 'auto'.", "P", callback=_THRESHOLD),
    ] = None
    balanced: Annotated[bool, option("Weigh all classes alike.", "--balanced", panel=MODEL)] = False
    strategy: Annotated[
        str | None, _tuning("Search with ga, de, cma or another of `evoframe list`.", "NAME")
    ] = None
    population: Annotated[int | None, count("Individuals in each generation.", MODEL)] = None
    generations: Annotated[int | None, count("Generations to run.", MODEL, 0)] = None
    settings: options.Settings = None

    def parameters(self) -> dict[str, Any]:
        """Return the constructor's arguments, or refuse flags that the model would ignore."""
        if self.method not in (None, *_METHODS[self.model]):
            methods = " or ".join(_METHODS[self.model])
            raise typer.BadParameter(f"{self.model} takes {methods}.", param_hint="--method")
        found: dict[str, Any] = {"parts": options.parse_settings(self.settings) or None}
        for name, value in vars(self).items():
            flag, is_given = "--" + name.replace("_", "-"), value not in (None, [])
            if is_given and _OWNERS.get(name, self.model) != self.model:
                raise typer.BadParameter(f"it belongs to --model {_OWNERS[name]}.", param_hint=flag)
            if is_given and self.method == "paper" and name in _NOT_IN_THE_PAPERS:
                raise typer.BadParameter("--method paper has no use for it.", param_hint=flag)
            if is_given and name not in _NOT_PARAMETERS:
                typed = parse_value(str(value)) if isinstance(value, str) else value
                found[_PARAMETERS.get(name, name)] = _shapes(value) if name == "shapes" else typed
        return found | ({"class_weight": "balanced"} if self.balanced else {})

    def estimator(self, data: TrainingData, seed: int) -> Any:
        """Return the unfitted estimator for a table, or refuse flags that do not suit its task."""
        from evoframe import estimators as ours

        parameters: Any = self.parameters() | {"random_state": seed, "keep": data.keep or None}
        parameters |= {"force": data.force} if self.force else {}
        is_elm, is_quantity = self.model == ModelName.elm, data.task == "regression"
        given = {"--model elm": is_elm, "--balanced": self.balanced, "--threshold": self.threshold}
        for flag in filter(given.get, given) if is_quantity else ["--link"] * bool(self.link):
            suits = "classes" if is_quantity else "a quantity"
            raise ValueError(f"{flag} is for {suits}. Leave it out, or change the task by --task.")
        if self.threshold:
            _check_threshold(parameters["threshold"], data)
        kind = ours.ResponseSurfaceRegressor if is_quantity else ours.ResponseSurfaceClassifier
        return (ours.EvolutionaryELMClassifier if is_elm else kind)(**parameters)


def _check_threshold(threshold: float | str, data: TrainingData) -> None:
    if (n_classes := data.y.nunique()) > 2:
        raise ValueError(
            f"--threshold decides between two classes, and the target has {n_classes}. Leave it "
            "out, or favour the rare classes with --balanced."
        )
    # Of "died" and "survived", the class that sorts second is not the one that people mean.
    (first, n_first), (second, n_second) = sorted(data.y.value_counts().head(2).items())
    if isinstance(threshold, float) and threshold < 0.5 and n_first < n_second:
        warn(
            f"--threshold {threshold:g} is for {second}, the commoner class. To predict {first} "
            f"above that probability, pass --threshold {1 - threshold:g}."
        )


def _shapes(texts: Sequence[str]) -> list[str]:
    from evoframe.problems.surface.factors import SHAPES

    for shape in (shapes := split_specs(texts)):
        if shape not in SHAPES:
            reason = f"there is no shape {shape!r}. {suggest(shape, SHAPES)}"
            raise typer.BadParameter(reason, param_hint="--shapes")
    return shapes


def command(
    context: typer.Context,
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A file, - for standard input, or a named set.")
    ],
    out: Annotated[Path | None, option("Save the model as JSON.", metavar="FILE")] = None,
    report: Annotated[Path | None, option("Write an HTML page.", metavar="FILE")] = None,
    out_of_fold: Annotated[
        Path | None, option("Write each row's cross-validated prediction.", metavar="FILE")
    ] = None,
    folds: Annotated[
        int, option("Folds of cross-validation; 0 for none.", metavar="N", callback=_FOLDS)
    ] = 5,
    seed: options.Seed = 0,
    *,
    flags: ModelFlags,
    table: options.SplitTable,
    overwrite: options.Overwrite = False,
    time_limit: options.TimeLimit = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Fit a model to a table, and cross-validate it."""
    started = time.monotonic()
    from evoframe.cli.findings import Findings, is_out_of_fold
    from evoframe.data import write
    from evoframe.estimators import save
    from evoframe.study.splits import Dataset

    flags.parameters()  # refuses wrong usage before the table is read
    if out_of_fold and not folds:
        raise typer.BadParameter("it needs --folds of 2 or more.", param_hint="--out-of-fold")
    options.check_table_name(out_of_fold, "--out-of-fold")
    rows, files = table.load(data, quiet, flags.force or ()), _Files(quiet)
    outputs = [(out, write.is_model), (report, write.is_signed("model"))]
    outputs.append((out_of_fold, is_out_of_fold))
    write.check_outputs(outputs, [data], overwrite=overwrite, measured=[str(rows.y.name)])
    model = flags.estimator(rows, seed)
    model._origin = rows.origin
    save_model = partial(files.write, out, "the model", partial(save, model))
    columns = (rows.X, rows.y, *table.groups_and_order(rows))
    dataset = Dataset(*columns, classifies=rows.task == "classification", keep=rows.keep)
    with options.workers(jobs, scheduler) as n_jobs:
        left = time_limit and time_limit - (time.monotonic() - started)
        validation = study.CrossValidation(model, dataset, folds, seed, left, n_jobs)
        validation.adjust = partial(options.use_sensitivity, rate=flags.min_sensitivity)
        findings = Findings(rows, validation)
        try:
            _fit_all_rows(validation, quiet)
            save_model()
            _fit_folds(validation, quiet or not folds)
        except KeyboardInterrupt:
            if model.__sklearn_is_fitted__():
                save_model()
                findings.show(as_json)
                files.report()
            else:
                output.note("The first generation was not finished, so there is no model.")
            raise
    findings.show(as_json)
    files.write(out_of_fold, "the predictions", findings.write_out_of_fold)
    page = partial(findings.as_page, shlex.join(["evoframe", *context.obj]))
    files.write(report, "the report", lambda to: write_text(to, write.signed(page(), "model")))
    if not out and not quiet:
        output.note("", "To keep the model, add --out model.json.")
    if files.report():
        raise typer.Exit(1)


class _Files:
    """Writes files. A failure waits until the results are printed and the others are written."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._outcomes: dict[Path, str | OSError] = {}

    def write(self, path: Path | None, what: str, write: Callable[[Path], None]) -> None:
        if path is None:
            return
        try:
            write(path)
            self._outcomes[path] = f"Wrote {what} to {path}."
        except (OSError, ValueError) as error:
            opening = f"Cannot write {path}: "
            self._outcomes[path] = OSError(opening + str(error).removeprefix(opening))

    def report(self) -> bool:
        """Say what became of each file, and return whether any failed."""
        for outcome in self._outcomes.values():
            if isinstance(outcome, OSError):
                output.error(outcome)
            elif not self._quiet:
                output.note(outcome)
        return any(isinstance(outcome, OSError) for outcome in self._outcomes.values())


def _fit_all_rows(validation: study.CrossValidation, quiet: bool) -> None:
    model, started = validation.model, time.monotonic()

    def follow(run: Any) -> None:
        timed = (time.monotonic() - started) / model.time_limit if model.time_limit else 0
        advance(min(max(run.progress, timed), 1), f"generation {run.generation}")

    with output.progress("Fitting", quiet=quiet) as advance, warnings.catch_warnings():
        # The scores lead to the same warning, with flags for a remedy.
        warnings.filterwarnings("ignore", "The model all but abandons")
        try:
            validation.fit_all_rows(callbacks=[follow])
        except (ValueError, TypeError):
            given = {"--strategy": model.strategy, "--set": model.parts}
            if any(given.values()) and _starts_with_own_toolbox(model, validation.data):
                with options.wrong_usage(" or ".join(filter(given.get, given))):
                    raise
            raise


def _starts_with_own_toolbox(model: Any, data: Any) -> bool:
    """Tell a wrong --set or --strategy from data that no setting could fit."""
    from sklearn.base import clone

    plain = clone(model).set_params(parts=None, strategy=None, generations=0, time_limit=1e-3)
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, TypeError):
        plain.fit(data.X, data.y)
        return True
    return False


def _fit_folds(validation: study.CrossValidation, quiet: bool) -> None:
    try:
        with output.progress("Cross-validating", quiet=quiet) as advance:
            validation.fit_folds(advance)
    except ValueError as error:  # a part of the rows may be refused where the whole is not
        output.warn(f"There are no scores, because a fold could not be fitted: {error}")
