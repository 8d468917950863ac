"""``evoframe fit``: from a table to a model, an honest estimate and a report."""

from __future__ import annotations

import shlex
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe._support.files import write_text
from evoframe.cli import options, output
from evoframe.cli.model_flags import ModelFlags
from evoframe.cli.options import option

if TYPE_CHECKING:
    from evoframe.study import CrossValidation

_FOLDS = options.must(lambda n: n == 0 or n > 1, "give 2 or more, or 0 for no cross-validation.")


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
    from evoframe.study import CrossValidation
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
        validation = CrossValidation(model, dataset, folds, seed, left, n_jobs)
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


def _fit_all_rows(validation: CrossValidation, quiet: bool) -> None:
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
    try:
        with warnings.catch_warnings(action="ignore"):
            plain.fit(data.X, data.y)
    except (ValueError, TypeError):
        return False
    return True


def _fit_folds(validation: CrossValidation, quiet: bool) -> None:
    try:
        with output.progress("Cross-validating", quiet=quiet) as advance:
            validation.fit_folds(advance)
    except ValueError as error:  # a part of the rows may be refused where the whole is not
        output.warn(f"There are no scores, because a fold could not be fitted: {error}")
