"""What `fit` found, for the terminal, for scripts and as a page."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import RenderableType

from evoframe._version import __version__
from evoframe.cli.shared import reading, terminal
from evoframe.cli.shared.validation import Validation
from evoframe.cli.show import model_as_json
from evoframe.data.training import TrainingData

_MOST_LINES = 20


@dataclass(frozen=True)
class Outcome:
    """A model fitted on all rows, and its cross-validation if any fold was finished."""

    data: TrainingData
    model: Any
    validation: Validation | None

    def as_text(self) -> Iterator[RenderableType]:
        """Yield the model, its scores and its terms' recurrence."""
        about = f"{self.data.task} of {self.data.y.name}, fitted on {len(self.data.y):,} rows"
        yield from (terminal.heading("Model", about), self.model.summary())
        if not self.validation:
            return
        scores = self._scores(self.validation)
        rows = [[name, *map(_figure, values)] for name, *values in scores.itertuples()]
        yield from ("", terminal.heading("Cross-validated scores", self._plan(self.validation)))
        yield terminal.table(["", *scores.columns], rows)
        yield from _remarks(self.validation)
        if recurrence := self._recurrence():
            yield from ("", terminal.heading("How often each term recurs", "across the folds"))
            yield self._recurrence_table(recurrence, len(self.validation.folds))

    def as_json(self) -> dict[str, Any]:
        """Return the same as plain data."""
        result = {"data": reading.as_json(self.data), "model": model_as_json(self.model)}
        if not (validation := self.validation):
            return {**result, "cross_validation": None}
        classifies = self.data.task == "classification"
        return result | {
            "cross_validation": {
                "folds": len(validation.folds),
                "planned_folds": validation.n_planned,
                "scores": validation.scores(),
                "baseline": validation.scores("baseline"),
                "fold_scores": validation.fold_scores(),
                "class_rates": validation.class_rates() if classifies else None,
                "recurrence": self._recurrence(),
            }
        }

    def as_page(self, command: str) -> str:
        """Return the HTML report."""
        from evoframe.report import model_page

        validation = self.validation
        facts = {"Data": f"{self.data.name} ({self.data.form})", **reading.describe(self.data)}
        facts["Cross-validation"] = self._plan(validation) if validation else "none"
        return model_page(
            self.model,
            self.data.X,
            self.data.y,
            title=f"{self.data.y.name} in {Path(self.data.name).name}",
            facts={**facts, "Version": f"evoframe {__version__}"},
            scores=self._scores(validation) if validation else None,
            predictions=validation.predictions() if validation else None,
            recurrence=self._recurrence(),
            command=command,
        )

    def _scores(self, validation: Validation) -> pd.DataFrame:
        guess = "majority" if self.data.task == "classification" else "mean"
        columns = {"model": validation.scores(), f"{guess} baseline": validation.scores("baseline")}
        return pd.DataFrame(columns).rename(index=lambda name: validation.measures[name][0])

    def _plan(self, validation: Validation) -> str:
        done, planned = len(validation.folds), validation.n_planned
        plan = f"{done} folds" if done == planned else f"{done} of {planned} folds"
        groups = self.data.groups
        return plan if groups is None else f"{plan}, each {groups.name} kept in one"

    def _recurrence(self) -> dict[str, float]:
        terms = getattr(self.model, "terms_", None)
        return self.validation.recurrence(terms) if self.validation and terms else {}

    def _recurrence_table(self, recurrence: dict[str, float], n_folds: int) -> RenderableType:
        own = set(self.model.terms_)
        rows = [
            [
                term,
                f"{round(share * n_folds)} of {n_folds}",
                "" if term in own else "not in the model",
            ]
            for term, share in recurrence.items()
            if term in own or share > 0.5
        ]
        if len(rows) > _MOST_LINES + 1:
            rows[_MOST_LINES:] = [[f"and {len(rows) - _MOST_LINES:,} more, in --json", "", ""]]
        return terminal.table(["", "", ""], rows, left=3)


def _remarks(validation: Validation) -> Iterator[str]:
    classifies = validation.data.task == "classification"
    if len(by_fold := validation.fold_scores()) > 1:
        low, high = _figure(min(by_fold)), _figure(max(by_fold))
        yield f"  {'Accuracy' if classifies else 'RMSE'} by fold: {low} to {high}."
    if classifies and len(rates := validation.class_rates()) <= _MOST_LINES:
        listed = ", ".join(f"{label} {rate:.0%}" for label, rate in rates.items())
        yield f"  Rate by class: {terminal.plain(listed)}."
    main, (name, _) = next(iter(validation.measures.items()))
    if validation.scores()[main] <= validation.scores("baseline")[main]:
        yield f"  {name} is no better than the baseline's."


def _figure(value: float) -> str:
    """About four digits, without an exponent where people wouldn't write one."""
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-4:
        return f"{value:.2e}"
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:,.{max(4 - len(str(int(abs(value)))), 0)}f}"
