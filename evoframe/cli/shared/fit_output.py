"""What `fit` found, for the terminal, for scripts and as a page."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import RenderableType

from evoframe._version import __version__
from evoframe.cli.shared import reading, remarks, terminal
from evoframe.cli.shared.recurrence import recurrence, term_values
from evoframe.cli.shared.scores import TITLES, Fold, Validation, class_rates
from evoframe.cli.show import model_as_json
from evoframe.data.training import TrainingData
from evoframe.report.summary import coefficients, figure, split_summary, write_coefficients

_MOST_CLASSES, _MOST_FOLDS = 20, 10  # that are listed one by one
_MOST_COEFFICIENTS = 12  # more would not fit on a screen with the rest
_LINE, _LONGEST_TERM = 64, 40  # characters, in a list of terms
# A fold that trains on fewer rows, or on a smaller share, chooses its terms largely by chance.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _LEAST_SHARE = 40, 10, 0.45


@dataclass(frozen=True)
class Findings:
    """A model fitted on all rows, and its cross-validation if any fold was finished."""

    data: TrainingData
    model: Any
    validation: Validation | None

    def as_text(self) -> Iterator[RenderableType]:
        """Yield the model, its scores, what they mean, and the evidence for its terms."""
        about = f"{self.data.task} of {self.data.y.name}, fitted on {len(self.data.y):,} rows"
        summary, small_print = split_summary(self.model)
        yield from (terminal.heading("Model", about), summary)
        if small_print:
            held = " and the held ranges" * ("held" in small_print.partition("\n")[0])
            is_long = getattr(self.model, "n_terms_", 0) > _MOST_COEFFICIENTS
            table = ", or with --coefficients that table" * is_long
            yield f"`evoframe show` lists the imputed values{held}{table}."
        if self.validation:
            scores = self._scores(self.validation)
            rows = [[name, *_written(name, values)] for name, *values in scores.itertuples()]
            yield from ("", terminal.heading("Cross-validated scores", self._plan(self.validation)))
            yield terminal.table(["", *scores.columns], rows)
            yield from map(terminal.indented, _details(self.validation))
        yield from map(terminal.indented if self.validation else str, self._remarks())
        if hasattr(self.model, "equation"):
            yield from self._terms()

    def as_json(self) -> dict[str, Any]:
        """Return the same as plain data."""
        result: dict[str, Any] = {
            "data": reading.as_json(self.data),
            "model": model_as_json(self.model),
        }
        result["remarks"] = self._remarks()
        if not (validation := self.validation):
            return {**result, "cross_validation": None}
        return result | {
            "cross_validation": {
                "folds": len(validation.folds),
                "planned_folds": validation.n_planned,
                "order_by": getattr(self.data.order, "name", None),
                "scores": validation.scores,
                "baseline": validation.baseline,
                "auc_interval": validation.auc_interval() if "auc" in validation.scores else None,
                "fold_scores": validation.fold_scores(),
                "class_rates": validation.class_rates() if validation.classes else None,
                "recurrence": self._recurrence(),
            }
        }

    def as_page(self, command: str) -> str:
        """Return the HTML report."""
        from evoframe.report import model_page

        facts = {"Data": f"{self.data.name} ({self.data.form})", **reading.describe(self.data)}
        facts["Cross-validation"] = self._plan(self.validation) if self.validation else "none"
        evidence: dict[str, Any] = {}
        if self.validation:
            answers = self.validation.out_of_fold()
            evidence["scores"] = self._scores(self.validation)
            evidence["predictions"] = answers["prediction"]
            evidence["probabilities"] = answers.filter(like="probability_")
        return model_page(
            self.model,
            self.data.X,
            self.data.y,
            title=f"{self.data.y.name} in {Path(self.data.name).name}",
            facts={**facts, "Version": f"evoframe {__version__}"},
            remarks=[*self._remarks(), *filter(None, [self.warning])],
            recurrence=self._recurrence(),
            command=command,
            **evidence,
        )

    def out_of_fold(self) -> pd.DataFrame:
        """Return the folds' predictions, beside each row's line in the file and its true value."""
        assert self.validation
        table, name = self.validation.out_of_fold(), str(self.data.y.name)
        table.insert(0, "line", self.data.lines)
        table.insert(2, "observed" if name in table else name, self.data.y.to_numpy())
        return table

    @cached_property
    def warning(self) -> str | None:
        """What to say if some class is all but abandoned."""
        if self.data.task != "classification":
            return None
        if self.validation:
            rates = self.validation.class_rates()
        else:
            with warnings.catch_warnings(action="ignore"):  # the fit has given them
                rates = class_rates(np.asarray(self.data.y), self.model.predict(self.data.X))
        return remarks.abandoned(self.model, rates, self.data)

    def _terms(self) -> Iterator[RenderableType]:
        """A short equation gets its coefficients, and a long one only its terms' recurrence."""
        is_short = self.model.n_terms_ <= _MOST_COEFFICIENTS
        table = coefficients(self.model) if is_short else None
        n_folds = len(self._large_folds)
        is_part = self.validation and n_folds < len(self.validation.folds)
        folds = f"the {n_folds}{' largest' if is_part else ''} folds"
        if table is None:
            if self._counts:
                yield ""
                yield terminal.heading("How often each term recurs", f"or one like it, in {folds}")
                yield terminal.table(["", ""], self._recurrence_rows(), left=2)
            return
        header, rows, notes = write_coefficients(table, brief=True)
        if self._counts:
            header.append("recurs in")
            for row in rows:
                count = self._counts.get(row[0])
                row.append("" if count is None else f"{count} of {n_folds} folds")
        for row in rows:
            row[0] = terminal.shortened(row[0], _LONGEST_TERM)
        yield from ("", terminal.heading("Coefficients", "refitted without shrinkage"))
        yield terminal.table(header, rows)
        caveat = (
            "Terms are centred as in the equation. The intervals take the chosen terms as given."
        )
        if self._counts and is_part:
            notes = [*notes, f"Recurrence is counted in {folds}."]
        yield from map(terminal.indented, [caveat, *notes])

    def _remarks(self) -> list[str]:
        said = list(remarks.weighting(self.model))
        if not self.validation:
            return said
        return [*remarks.verdict(self.validation), *said, *remarks.validation_hints(self.data)]

    def _scores(self, validation: Validation) -> pd.DataFrame:
        guess = "majority" if validation.classes else "mean"
        columns = {"model": validation.scores, f"{guess} baseline": validation.baseline}
        return pd.DataFrame(columns).rename(index=TITLES)

    def _plan(self, validation: Validation) -> str:
        done, planned = len(validation.folds), validation.n_planned
        plan = f"{done} folds" if done == planned else f"{done} of {planned} folds"
        if self.data.order is not None:
            return f"{plan}, each predicted from the rows before it in {self.data.order.name}"
        groups = self.data.groups
        return plan if groups is None else f"{plan}, each {groups.name} kept in one"

    @cached_property
    def _large_folds(self) -> list[Fold]:
        """The folds that are large enough to say which terms recur, if at least two are."""
        if not self.validation:
            return []
        n_rows = len(self.data.y)
        fewest = max(_FEWEST_ROWS, _LEAST_SHARE * n_rows)
        if self.validation.classes:
            second_class = self.data.y.value_counts().iloc[1]
            fewest = max(fewest, _FEWEST_OF_A_CLASS * n_rows / second_class)
        folds = [fold for fold in self.validation.folds if fold.n_training >= fewest]
        return folds if len(folds) > 1 else []

    @cached_property
    def _counts(self) -> dict[str, int]:
        if not self._large_folds:
            return {}
        return recurrence(
            term_values(self.model, self.data.X), [f.terms for f in self._large_folds]
        )

    def _recurrence(self) -> dict[str, float]:
        return {term: count / len(self._large_folds) for term, count in self._counts.items()}

    def _recurrence_rows(self) -> Iterator[tuple[str, str]]:
        n_folds, own = len(self._large_folds), set(self.model.terms_)
        groups = defaultdict(list)
        for term, count in sorted(
            self._counts.items(), key=lambda item: (item[0] not in own, -item[1])
        ):
            if count > n_folds / 2:
                how_often = "in all" if count == n_folds else "in most"
                groups[how_often if term in own else "in most, but not the model"].append(term)
            elif term in own:
                groups["in half or fewer"].append(term)
        return ((label, _listed(terms)) for label, terms in groups.items())


def _listed(terms: list[str]) -> str:
    """As many terms as a line holds, and a count of the rest."""
    names = [terminal.shortened(term, _LONGEST_TERM) for term in terms]
    n_shown = int((np.cumsum([len(name) + 2 for name in names]) <= _LINE).sum())
    more = f" and {len(names) - n_shown:,} more" * (n_shown < len(names))
    return ", ".join(names[:n_shown]) + more


def _written(name: str, values: list[float]) -> list[str]:
    """Scores without a unit get three decimals, so that they line up."""
    if name in (TITLES["rmse"], TITLES["mae"]):
        return list(map(figure, values))
    decimals = 4 if name in (TITLES["brier"], TITLES["dispersion"]) else 3  # these run small
    return [f"{value:z.{decimals}f}" if abs(value) < 1000 else figure(value) for value in values]


def _details(validation: Validation) -> Iterator[str]:
    if len(by_fold := validation.fold_scores()) > 1:
        name = "Accuracy" if validation.classes else "RMSE"
        if validation.data.order is not None and len(by_fold) <= _MOST_FOLDS:
            # The last folds had the most to learn from, and say most about the next forecast.
            yield f"{name} by fold, the earliest first: {'; '.join(map(figure, by_fold))}."
        else:
            yield f"{name} by fold: {figure(min(by_fold))} to {figure(max(by_fold))}."
    if 0 < len(validation.classes) <= _MOST_CLASSES:
        rates = validation.class_rates().items()
        yield f"Rate by class: {', '.join(f'{rate:.0%} for {label}' for label, rate in rates)}."
