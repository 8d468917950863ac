"""``evoframe fit``: from a table to a model, an honest estimate and a report."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import catch_warnings, filterwarnings

from typer import BadParameter, Context, Exit

import evoframe
from evoframe._support.messages import warn
from evoframe._support.registry import parse_value, split_specs
from evoframe.cli import options, output
from evoframe.cli.options import MODEL, count, must, option, parse_settings, switch, table_name
from evoframe.cli.saved import use_sensitivity

if TYPE_CHECKING:
    from evoframe.data.training import TrainingData

Model = StrEnum("Model", "surface elm")

_SURFACE, _ELM = "The equation", "The ELM"
# The estimators' parameters whose flags have other names.
_PARAMETERS = {"hidden": "n_hidden", "population": "population_size"}
_PARAMETERS |= {"balanced": "class_weight", "set": "parts"}
_SHAPES = "Some of linear, log, hinge, step, levels, missing, power."
_FOLDS = must(lambda n: n != 1, "give 2 or more, or 0 for no cross-validation.")


@dataclass(frozen=True)
class ModelFlags:
    """Most are named as the estimators' parameters are."""

    model: Model = option("A readable equation, or a class-fair network.", default=Model.surface)
    method: str | None = option("memetic, or for an ELM adaptive; or paper.", "NAME", MODEL)
    threshold: str | None = option("Predict the second of two above this, or 'auto'.", "P", MODEL)
    balanced: bool = switch("Weigh all classes alike.", "--balanced", panel=MODEL)
    strategy: str | None = option("Search with one of `evoframe list strategies`.", "NAME", MODEL)
    population: int | None = count("Individuals in each generation.", MODEL)
    generations: int | None = count("Generations to run.", MODEL, min=0)
    set: list[str] | None = options.SETTINGS
    degree: str | None = option("The highest degree, or 'auto'.", "N", _SURFACE)
    simplicity: float | None = option("Above 1 for fewer terms.", "X", _SURFACE, min=0)
    max_terms: int | None = count("The most terms.", _SURFACE)
    shapes: list[str] | None = option(_SHAPES, "KINDS", _SURFACE)
    link: str | None = option("identity, log, poisson, reciprocal or sqrt.", "NAME", _SURFACE)
    force: list[str] | None = option("Keep a column, or a product 'a*b'.", "TERMS", _SURFACE)
    full_degree: int | None = count("Keep all terms to this degree.", _SURFACE)
    extrapolate: bool | None = option("Follow it beyond the data, or hold it.", panel=_SURFACE)
    hidden: int | None = count("Hidden units.", _ELM)
    fairness: float | None = option("Above 1 for evener classes, 0 for accuracy.", "X", _ELM, min=0)
    objective: str | None = option("dispersion, or minimum_sensitivity.", "NAME", _ELM)
    min_sensitivity: float | None = options.MIN_SENSITIVITY

    def estimator(self, data: TrainingData, seed: int) -> Any:
        """Return the unfitted estimator for a table, or refuse flags that do not suit them."""
        from evoframe import estimators as ours
        from evoframe.problems.surface.memetic import check_shapes

        is_elm, is_quantity = self.model == Model.elm, data.task == "regression"
        given = {"--model elm": is_elm, "--balanced": self.balanced, "--threshold": self.threshold}
        for flag in filter(given.get, given) if is_quantity else ["--link"] * bool(self.link):
            suits = "classes" if is_quantity else "a quantity"
            raise ValueError(f"{flag} is for {suits}. Leave it out, or change the task by --task.")
        if self.min_sensitivity is not None and not is_elm:
            raise BadParameter("it belongs to --model elm.", param_hint="--min-sensitivity")
        kind = ours.ResponseSurfaceRegressor if is_quantity else ours.ResponseSurfaceClassifier
        model: Any = (ours.EvolutionaryELMClassifier if is_elm else kind)(random_state=seed)
        values = vars(self) | {"keep": data.keep, "force": data.force}
        values |= {"shapes": split_specs(self.shapes or ()), "set": parse_settings(self.set)}
        values["balanced"] = "balanced" if self.balanced else None
        for name, value in values.items():
            if value in (None, [], {}) or name in ("model", "min_sensitivity"):
                continue
            with options.wrong_usage("--" + name.replace("_", "-")):
                if (parameter := _PARAMETERS.get(name, name)) not in model.get_params():
                    raise ValueError(f"it belongs to --model {'surface' if is_elm else 'elm'}.")
                setattr(model, parameter, parse_value(value) if isinstance(value, str) else value)
                model._check_parameters()
                check_shapes(getattr(model, "shapes", None))
        if self.threshold and data.y.nunique() == 2:
            _warn_of_wrong_class(model.threshold, data)
        return model


def _warn_of_wrong_class(threshold: float | str, data: TrainingData) -> None:
    # Of "died" and "survived", the class that sorts second is not the one that people mean.
    (first, n_first), (second, n_second) = sorted(data.y.value_counts().head(2).items())
    if isinstance(threshold, float) and threshold < 0.5 and n_first < n_second:
        warn(
            f"--threshold {threshold:g} is for {second}, the commoner class. To predict {first} "
            f"above that probability, pass --threshold {1 - threshold:g}."
        )


def fit(
    context: Context,
    *,
    data: str = options.DATA,
    out: Path | None = option("Save the model as JSON.", "FILE"),
    report: Path | None = option("Write an HTML page.", "FILE"),
    out_of_fold: Path | None = option("Write the folds' predictions.", "FILE", callback=table_name),
    folds: int = count("Folds of cross-validation; 0 for none.", default=5, min=0, callback=_FOLDS),
    seed: int = options.SEED,
    flags: ModelFlags,
    table: options.SplitTable,
    time_limit: float | None = options.TIME_LIMIT,
    work: options.Work,
) -> None:
    """Fit a model to a table, and cross-validate it."""
    started = time.monotonic()
    from evoframe.cli import findings
    from evoframe.data.write import check_outputs, is_model, is_signed
    from evoframe.study.splits import Dataset

    if out_of_fold and not folds:
        raise BadParameter("it needs --folds of 2 or more.", param_hint="--out-of-fold")
    rows = table.load(data, flags.force or ())
    outputs = [(out, is_model), (report, is_signed("model"))]
    outputs.append((out_of_fold, findings.is_out_of_fold))
    check_outputs(outputs, [data], overwrite=work.overwrite, measured=[str(rows.y.name)])
    model = flags.estimator(rows, seed)
    model._origin = rows.origin
    columns = (rows.X, rows.y, *table.groups_and_order(rows))
    dataset = Dataset(*columns, classifies=rows.task == "classification", keep=rows.keep)
    with work.workers() as n_jobs:
        left = time_limit and time_limit - (time.monotonic() - started)
        validation = evoframe.study.CrossValidation(model, dataset, folds, seed, left, n_jobs)
        validation.adjust = partial(use_sensitivity, rate=flags.min_sensitivity)
        try:
            _fit_all_rows(validation)
            is_saved = _written(out, evoframe.save, model)
            _fit_folds(validation)
        except KeyboardInterrupt:
            if model.__sklearn_is_fitted__():
                _written(out, evoframe.save, model)
                findings.show(rows, validation, work.as_json)
            else:
                output.warn("The first generation was not finished, so there is no model.")
            raise
    findings.show(rows, validation, work.as_json)
    command = shlex.join(["evoframe", *context.obj])
    is_saved &= _written(out_of_fold, findings.write_out_of_fold, rows, validation)
    is_saved &= _written(report, findings.write_page, rows, validation, command)
    if not out:
        output.note("", "To keep the model, add --out model.json.")
    if not is_saved:
        raise Exit(1)


def _written(path: Path | None, write: Callable[..., None], *what: Any) -> bool:
    """Write a file if it was asked for. A failure costs neither the results nor the other files."""
    try:
        if path:
            write(*what, path)
            output.note(f"Wrote {path}.")
    except (OSError, ValueError) as error:
        opening = f"Cannot write {path}: "
        output.error(opening + str(error).removeprefix(opening))
        return False
    return True


def _fit_all_rows(validation: evoframe.study.CrossValidation) -> None:
    from sklearn.base import clone

    model, data, started = validation.model, validation.data, time.monotonic()

    def follow(run: Any) -> None:
        timed = (time.monotonic() - started) / model.time_limit if model.time_limit else 0
        advance(min(max(run.progress, timed), 1), f"generation {run.generation}")

    flags = " or ".join(["--strategy"] * bool(model.strategy) + ["--set"] * bool(model.parts))
    plain = clone(model).set_params(parts=None, strategy=None, generations=0, time_limit=1e-3)
    blame = options.wrong_usage(flags, without=lambda: plain.fit(data.X, data.y))
    with output.progress("Fitting") as advance, catch_warnings(), blame if flags else nullcontext():
        # The scores lead to the same warning, with flags for a remedy.
        filterwarnings("ignore", "The model all but abandons")
        validation.fit_all_rows(callbacks=[follow])


def _fit_folds(validation: evoframe.study.CrossValidation) -> None:
    try:
        if validation.n_planned:
            with output.progress("Cross-validating") as advance:
                validation.fit_folds(advance)
    except ValueError as error:  # a part of the rows may be refused where the whole is not
        output.warn(f"There are no scores, because a fold could not be fitted: {error}")
