"""What `fit` found, for the terminal, for scripts and as a page."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoframe._support.messages import listed
from evoframe.cli import output
from evoframe.cli.saved import model_as_json
from evoframe.data.training import TrainingData
from evoframe.data.write import is_table, read_output, write_table
from evoframe.report import document
from evoframe.report.document import Heading, Paragraph, Table, coefficients, number
from evoframe.study.cross_validation import CrossValidation

_MOST_CLASSES, _MOST_FOLDS, _MOST_NAMES = 20, 10, 3  # that are listed one by one
_MOST_COEFFICIENTS = 12  # more would not fit on a screen with the rest
_ABANDONED = 0.25  # a class rate below this share of the accuracy
_RATED_ROWS = 3  # a class with fewer has no rate to speak of


class Findings:
    """A table, the model of all its rows, and the folds that were finished."""

    def __init__(self, data: TrainingData, validation: CrossValidation) -> None:
        self.data, self.validation, self.model = data, validation, validation.model

    def show(self, as_json: bool) -> None:
        """Print the model, its scores, what they mean, and the evidence for its terms."""
        output.show_json(self._as_json()) if as_json else output.show(*self._as_text())
        for warning in self._abandoned():
            output.warn(warning)

    def as_page(self, command: str) -> str:
        """Return the HTML report."""
        data = self.data
        return self.validation.to_html(
            title=f"{data.y.name} in {Path(data.name).name}",
            facts={"Data": f"{data.name} ({data.form})", **output.describe(data)},
            remarks=[*self.validation.remarks, *self._abandoned()],
            notes=data.notes,
            command=command,
        )

    def write_out_of_fold(self, path: Path) -> None:
        """Write the folds' predictions, beside each row's line in the file and its true value."""
        if not self.validation.n_folds:
            raise ValueError("no fold was finished.")
        table, name = self.validation.predictions, str(self.data.y.name)
        table.insert(0, "line", self.data.lines)
        table.insert(2, "observed" if name in table else name, self.data.y.to_numpy())
        write_table(table, path)

    def _as_text(self) -> Iterator[output.Block]:
        data, validation = self.data, self.validation
        yield Heading(f"Model ({data.task} of {data.y.name}, fitted on {len(data.y):,} rows)")
        yield self.model.summary(brief=True)
        yield "`evoframe show` says how blank and far values are treated."
        if validation.n_folds:
            scores = document.score_table(validation.table(), 3)
            yield from ("", scores._replace(title=f"{scores.title} ({validation.plan})", note=""))
            yield from map(Paragraph, [*_details(validation), *validation.remarks])
        if hasattr(self.model, "equation"):
            yield from self._terms()
        yield ""

    def _as_json(self) -> dict[str, Any]:
        data = self.data
        return {
            "data": {
                "source": data.name,
                "rows": len(data.y),
                "rows_without_target": data.n_without_target,
                "inputs": output.input_kinds(data),
                "missing_cells": data.X.isna().sum().sum(),
                "set_aside": data.set_aside,
                "target": data.y.name,
                "task": str(data.task),
            },
            "model": model_as_json(self.model),
            "notes": list(dict.fromkeys([*data.notes, *self.model.notes_])),
            "remarks": self.validation.remarks,
            "cross_validation": self.validation.to_dict() if self.validation.n_folds else None,
        }

    def _terms(self) -> Iterator[output.Block]:
        """A short equation gets its coefficients, and a long one only a count of what recurs."""
        table = coefficients(self.model) if self.model.n_terms_ <= _MOST_COEFFICIENTS else None
        shares, n = self.validation.recurrence, len(self.validation._large_folds)
        folds = f"the {n}{' largest' * (n < self.validation.n_folds)} folds"
        if table is None:
            own = [shares[term] > 0.5 for term in self.model.terms_ if term in shares]
            yield from [f"Of {len(own)} terms, {sum(own)} recur in most of {folds}."] * bool(own)
            return
        _, header, rows, note, _ = document.write_coefficients(table, brief=True)
        counts = {term: f"{share * n:.0f} of {n} folds" for term, share in shares.items()}
        rows = [[document.shortened(term), *cells, counts.get(term, "")] for term, *cells in rows]
        header = [*header, "recurs in" * bool(shares)]
        yield from ("", Table("Coefficients (refitted without shrinkage)", header, rows))
        caveat = "Terms are centred as in the equation, and the intervals take them as given."
        counted = f"Recurrence is counted in {folds}." * bool(shares and "largest" in folds)
        yield from map(Paragraph, [caveat, note, counted])

    def _abandoned(self) -> Iterator[str]:
        """Warn, with the remedy, if the model almost never finds some class."""
        data = self.validation.data
        if not data.classes:
            return
        if self.validation.n_folds:
            rates = pd.Series(self.validation.class_rates)
        else:
            with warnings.catch_warnings(action="ignore"):  # the fit has given them
                rates = pd.Series(self.model.predict(data.X) == data.y).groupby(data.y).mean()
        sizes = pd.Series(data.y).value_counts().loc[rates.index]
        is_low = rates < _ABANDONED * np.average(rates, weights=sizes)
        worst = rates[is_low & (sizes >= _RATED_ROWS)].sort_values(kind="stable")
        found = [f"{c} ({rate:.0%} of {sizes[c]:,} rows found)" for c, rate in worst.items()]
        if found:
            remedies = " or ".join(_remedies(self.model))
            remedy = f"Try {remedies}." if remedies else "Merge rare classes, or add rows."
            classes = f"class{'es' * (len(worst) > 1)} {listed(found, _MOST_NAMES)}"
            yield f"The model all but abandons {classes}. {remedy}"


def is_out_of_fold(path: Path) -> bool:
    """Say whether a file is an earlier ``--out-of-fold``, to which nobody has added."""
    line, fold, target, prediction, *_ = read_output(path)
    is_own = is_table("line|fold|prediction|probability_.*", re.escape(target))
    return (line, fold, prediction) == ("line", "fold", "prediction") and is_own(path)


def _remedies(model: Any) -> Iterator[str]:
    if can_move := len(model.classes_) == 2 and model.threshold != "auto":
        yield "--threshold auto"  # unlike the other remedies, it leaves the probabilities as risks
    if hasattr(model, "equation"):
        yield from ["--balanced"] * (not can_move and model.class_weight is None)
        yield from ["--model elm --objective minimum_sensitivity"] * (not can_move)
        return
    flags = ["--objective minimum_sensitivity"] * (model.objective == "dispersion")
    # Unweighted, the paper's read-out may never name a rare class.
    if flags := flags + ["--balanced"] * (model.method == "paper" and model.class_weight is None):
        yield " ".join(flags)
    if (reach := model.sensitivity_front_["MS"].max()) >= model.sensitivities_.min() + 0.1:
        yield f"--min-sensitivity {np.floor(100 * reach) / 100:g}"


def _details(validation: CrossValidation) -> Iterator[str]:
    if len(by_fold := validation.fold_scores) > 1:
        name = "Accuracy" if validation.data.classes else "RMSE"
        if validation.data.order is not None and len(by_fold) <= _MOST_FOLDS:
            # The last folds had the most to learn from, and say most about the next forecast.
            yield f"{name} by fold, the earliest first: {'; '.join(map(number, by_fold))}."
        else:
            yield f"{name} by fold: {number(min(by_fold))} to {number(max(by_fold))}."
    if 0 < len(validation.data.classes) <= _MOST_CLASSES:
        rates = validation.class_rates.items()
        yield f"Rate by class: {', '.join(f'{rate:.0%} for {label}' for label, rate in rates)}."
