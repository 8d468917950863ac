"""``evoframe fit``: from a table to a model, an honest estimate and a report."""

from __future__ import annotations

import shlex
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoframe._support.files import write_text
from evoframe.cli.shared import models, options, terminal
from evoframe.cli.shared.options import option
from evoframe.cli.shared.reading import load_data

if TYPE_CHECKING:
    from evoframe.cli.shared.scores import Validation
    from evoframe.cli.shared.validation import Clock
    from evoframe.data.training import TrainingData

_NOT_IN_COMMAND = ("as_json", "quiet", "jobs", "scheduler")  # they don't change the result


def _check_folds(folds: int) -> int:
    if folds < 0 or folds == 1:
        raise typer.BadParameter("give 2 or more, or 0 for no cross-validation.")
    return folds


def command(
    context: typer.Context,
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A file, - for standard input, or a named set.")
    ],
    target: options.Target = None,
    model: models.Model = models.ModelName.surface,
    method: models.Method = None,
    out: Annotated[Path | None, option("Save the model as JSON.", metavar="FILE")] = None,
    report: Annotated[Path | None, option("Write an HTML page.", metavar="FILE")] = None,
    out_of_fold: Annotated[
        Path | None, option("Write each row's cross-validated prediction.", metavar="FILE")
    ] = None,
    folds: Annotated[
        int, option("Folds of cross-validation; 0 for none.", metavar="N", callback=_check_folds)
    ] = 5,
    group: Annotated[
        str | None, option("Keep rows that share this column's value in one fold.", metavar="COL")
    ] = None,
    order_by: Annotated[
        str | None, option("Predict later rows from earlier ones, in this order.", metavar="COL")
    ] = None,
    seed: options.Seed = 0,
    degree: models.Degree = None,
    simplicity: models.Simplicity = None,
    max_terms: models.MaxTerms = None,
    shapes: models.Shapes = None,
    link: models.Link = None,
    force: models.Force = None,
    full_degree: models.FullDegree = None,
    extrapolate: models.Extrapolate = None,
    hidden: models.Hidden = None,
    fairness: models.Fairness = None,
    objective: models.Objective = None,
    min_sensitivity: models.MinSensitivity = None,
    threshold: models.Threshold = None,
    balanced: models.Balanced = False,
    strategy: models.Strategy = None,
    population: models.Population = None,
    generations: models.Generations = None,
    settings: options.Settings = None,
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
    time_limit: options.TimeLimit = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Fit a model to a table, and cross-validate it."""
    deadline = None if time_limit is None else time.monotonic() + time_limit
    parameters = models.estimator_parameters(context.params)
    if group and order_by:
        raise typer.BadParameter(
            "use it to score forecasts, or --group to score new groups, but not both.",
            param_hint="--order-by",
        )
    if out_of_fold and not folds:
        raise typer.BadParameter("it needs --folds of 2 or more.", param_hint="--out-of-fold")
    options.check_table_name(out_of_fold, "--out-of-fold")
    options.check_outputs([out, report, out_of_fold], [data])
    training = load_data(data, context.params)
    estimator = models.make_estimator(model, training, parameters)
    job = _Job(training, estimator, min_sensitivity, out, quiet)
    try:
        with options.workers(jobs, scheduler) as n_jobs:
            job.run(folds, seed, deadline, n_jobs)
    except KeyboardInterrupt:
        job.rescue(as_json)
        raise
    job.present(as_json, report, out_of_fold, _command_line(context))
    if job.failures:
        raise typer.Exit(1)


class _Job:
    """One run of the command. It keeps what is finished, so that Ctrl-C loses none of it."""

    def __init__(
        self,
        data: TrainingData,
        model: Any,
        min_sensitivity: float | None,
        out: Path | None,
        quiet: bool,
    ) -> None:
        self._data, self._model, self._out, self._quiet = data, model, out, quiet
        self._min_sensitivity = min_sensitivity
        self._validation: Validation | None = None
        self.failures: dict[Path, Exception] = {}

    def run(self, n_folds: int, seed: int, deadline: float | None, n_jobs: int) -> None:
        """Fit on all rows and save the model, then cross-validate."""
        from evoframe.cli.shared.validation import Clock, split_rows

        folds = split_rows(self._data, n_folds, seed)
        if len(folds) < n_folds:
            outcome = f"only {len(folds)} folds" if folds else "no cross-validation"
            terminal.warn(f"There are so few rows or groups that they allow {outcome}.")
        clock = Clock(deadline, len(folds), n_jobs)
        self._fit(clock)
        models.use_sensitivity(self._model, self._min_sensitivity)
        self._save()
        if folds:
            self._validate(folds, clock, n_jobs)

    def rescue(self, as_json: bool) -> None:
        """Save and print the best model so far, if there is one."""
        if not self._model.__sklearn_is_fitted__():
            terminal.note("The first generation was not finished, so there is no model.")
            return
        self._save()
        self.present(as_json, None, None, "")

    def present(
        self, as_json: bool, report: Path | None, out_of_fold: Path | None, command_line: str
    ) -> None:
        """Print what was found, write the other files, and name those that were not written."""
        from evoframe.cli.shared.fit_output import Findings
        from evoframe.data.write import write_table

        findings = Findings(self._data, self._model, self._validation)
        self._say("")
        if as_json:
            terminal.show_json(findings.as_json())
        else:
            terminal.show(*findings.as_text())
        self._say("")
        if findings.warning:
            terminal.warn(findings.warning)
        if not self._out:
            self._say("To keep the model, add --out model.json.")
        elif self._out not in self.failures:
            self._say(f"Saved the model to {self._out}.")
        if out_of_fold and not self._validation:
            reason = f"Cannot write {out_of_fold}: no fold was finished."
            self.failures[out_of_fold] = ValueError(reason)
        elif out_of_fold and self._write(
            out_of_fold, lambda path: write_table(findings.out_of_fold(), path)
        ):
            self._say(f"Wrote the out-of-fold predictions to {out_of_fold}.")
        if report and self._write(
            report, lambda path: write_text(path, findings.as_page(command_line))
        ):
            self._say(f"Wrote the report to {report}.")
        for failure in self.failures.values():
            terminal.error(failure)

    def _fit(self, clock: Clock) -> None:
        allowed, started = clock.share(first=True), time.monotonic()
        with terminal.progress("Fitting", quiet=self._quiet) as advance, warnings.catch_warnings():
            # The scores lead to the same warning, with flags for a remedy.
            warnings.filterwarnings("ignore", "The model all but abandons")

            def follow(run: Any) -> None:
                timed = (time.monotonic() - started) / allowed if allowed else 0
                advance(min(max(run.progress, timed), 1), f"generation {run.generation}")

            self._model.set_params(time_limit=allowed)
            try:
                self._model.fit(self._data.X, self._data.y, callbacks=[follow])
            except (ValueError, TypeError):
                given = {"--strategy": self._model.strategy, "--set": self._model.parts}
                if any(given.values()) and self._starts_with_own_toolbox():
                    with options.wrong_usage(" or ".join(filter(given.get, given))):
                        raise
                raise
        clock.learn(allowed, time.monotonic() - started)

    def _starts_with_own_toolbox(self) -> bool:
        """Tell a wrong --set or --strategy from data that no setting could fit."""
        from sklearn.base import clone

        plain = clone(self._model).set_params(
            parts=None, strategy=None, generations=0, time_limit=1e-3
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                plain.fit(self._data.X, self._data.y)
        except (ValueError, TypeError):
            return False
        return True

    def _validate(self, folds: list[Any], clock: Clock, n_jobs: int) -> None:
        from evoframe.cli.shared.validation import cross_validate

        try:
            with terminal.progress("Cross-validating", quiet=self._quiet) as advance:
                validation = cross_validate(
                    self._model,
                    self._data,
                    folds,
                    clock=clock,
                    n_jobs=n_jobs,
                    advance=advance,
                    min_sensitivity=self._min_sensitivity,
                )
        except ValueError as error:  # a part of the rows may be refused where the whole is not
            terminal.warn(f"There are no scores, because a fold could not be fitted: {error}")
            return
        if len(validation.folds) < len(folds):
            terminal.warn(
                f"Time ran out after {len(validation.folds)} of {len(folds)} folds. "
                "Raise --time-limit, or lower --folds."
            )
        self._validation = validation if validation.folds else None

    def _save(self) -> None:
        from evoframe.cli.shared.model_file import save_model

        if self._out:
            self._write(self._out, lambda path: save_model(self._model, path, self._data.origin))

    def _write(self, path: Path, write: Callable[[Path], None]) -> bool:
        """Try to write a file. A failure waits until the results are printed."""
        self.failures.pop(path, None)
        try:
            write(path)
        except (OSError, ValueError) as error:
            named = str(error).startswith(f"Cannot write {path}")
            self.failures[path] = error if named else OSError(f"Cannot write {path}: {error}")
        return path not in self.failures

    def _say(self, text: str) -> None:
        if not self._quiet:
            terminal.note(text)


def _command_line(context: typer.Context) -> str:
    """Spell the command again: the seed, and every flag that is not at its default."""
    words = ["evoframe", "fit", context.params["data"]]
    for parameter in context.command.params:
        name, value = parameter.name, context.params.get(parameter.name or "")
        if name in ("data", *_NOT_IN_COMMAND) or (value == parameter.default and name != "seed"):
            continue
        if isinstance(value, bool):
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
        elif value is not None:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [parameter.opts[0], str(each)]
    return shlex.join(words)
