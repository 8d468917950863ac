"""What `fit` found, for the terminal, for scripts and as a page."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoframe._support.files import write_text
from evoframe.cli import output
from evoframe.cli.saved import model_as_json
from evoframe.data.training import TrainingData
from evoframe.data.write import is_table, read_output, signed, write_table
from evoframe.estimators.target import abandoned
from evoframe.report import document
from evoframe.report.document import Heading, Paragraph, Table, number
from evoframe.study.cross_validation import CrossValidation

_MOST_CLASSES, _MOST_FOLDS = 20, 10  # that are listed one by one
_MOST_COEFFICIENTS = 12  # more would not fit on a screen with the rest


def show(data: TrainingData, validation: CrossValidation, as_json: bool) -> None:
    """Print the model, its scores, what they mean, and the evidence for its terms."""
    if as_json:
        output.show_json(_as_json(data, validation))
    else:
        output.show(
            Heading(f"Model ({data.task} of {data.y.name}, fitted on {len(data.y):,} rows)"),
            validation.model.summary(brief=True),
            "`evoframe show` says how blank and far values are treated.",
            *(_scores(validation) if validation.n_folds else ()),
            *(_terms(validation) if hasattr(validation.model, "equation") else ()),
        )
    for warning in _abandoned(validation):
        output.warn(warning)


def write_page(data: TrainingData, validation: CrossValidation, command: str, path: Path) -> None:
    """Write the HTML report."""
    page = validation.to_html(
        title=f"{data.y.name} in {Path(data.name).name}",
        facts={"Data": f"{data.name} ({data.form})", **output.describe(data)},
        remarks=[*validation.remarks, *_abandoned(validation)],
        notes=data.notes,
        command=command,
    )
    write_text(path, signed(page, "model"))


def write_out_of_fold(data: TrainingData, validation: CrossValidation, path: Path) -> None:
    """Write the folds' predictions, beside each row's line in the file and its true value."""
    if not validation.n_folds:
        raise ValueError("no fold was finished.")
    table, name = validation.predictions, str(data.y.name)
    table.insert(0, "line", data.y.index)
    table.insert(2, "observed" if name in table else name, data.y.to_numpy())
    write_table(table, path)


def is_out_of_fold(path: Path) -> bool:
    """Say whether a file is an earlier ``--out-of-fold``, to which nobody has added."""
    line, fold, target, prediction, *_ = read_output(path)
    is_own = is_table("line|fold|prediction|probability_.*", re.escape(target))
    return (line, fold, prediction) == ("line", "fold", "prediction") and is_own(path)


def _as_json(data: TrainingData, validation: CrossValidation) -> dict[str, Any]:
    table: Any = {"source": data.name, "target": data.y.name, "task": str(data.task)}
    table |= {"rows": len(data.y), "rows_without_target": data.n_without_target}
    table |= {"inputs": output.input_kinds(data), "set_aside": data.set_aside}
    return {
        "data": table | {"missing_cells": data.X.isna().sum().sum()},
        "model": model_as_json(validation.model),
        "notes": list(dict.fromkeys([*data.notes, *validation.model.notes_])),
        "remarks": validation.remarks,
        "cross_validation": validation.to_dict() if validation.n_folds else None,
    }


def _scores(validation: CrossValidation) -> Iterator[output.Block]:
    title, header, rows, *_ = document.score_table(validation.table(), 3)
    yield from ("", Table(f"{title} ({validation.plan})", header, rows))
    name, by_fold = "Accuracy" if validation.data.classes else "RMSE", validation.fold_scores
    if validation.data.order is not None and len(by_fold) <= _MOST_FOLDS:
        # The last folds had the most to learn from, and say most about the next forecast.
        yield Paragraph(f"{name} by fold, the earliest first: {'; '.join(map(number, by_fold))}.")
    else:
        yield Paragraph(f"{name} by fold: {number(min(by_fold))} to {number(max(by_fold))}.")
    if 0 < len(validation.data.classes) <= _MOST_CLASSES:
        rates = (f"{rate:.0%} for {label}" for label, rate in validation.class_rates.items())
        yield Paragraph(f"Rate by class: {', '.join(rates)}.")
    yield from map(Paragraph, validation.remarks)


def _terms(validation: CrossValidation) -> Iterator[output.Block]:
    """A short equation gets its coefficients, and any gets a count of the terms that recur."""
    model, shares, n = validation.model, validation.recurrence, len(validation._large_folds)
    if model.n_terms_ <= _MOST_COEFFICIENTS and (table := document.coefficients(model)) is not None:
        _, header, rows, note, _ = document.write_coefficients(table, brief=True)
        counts = {term: f"{share * n:.0f} of {n} folds" for term, share in shares.items()}
        rows = [[document.shortened(term), *cells, counts.get(term, "")] for term, *cells in rows]
        header = [*header, "recurs in" * bool(shares)]
        caveat = "Terms are centred as in the equation, and the intervals take them as given."
        yield from ("", Table("Coefficients (refitted without shrinkage)", header, rows, caveat))
        yield Paragraph(note)
    if recurs := [shares[term] > 0.5 for term in model.terms_ if term in shares]:
        folds = f"the {n}{' largest' * (n < validation.n_folds)} folds"
        yield Paragraph(f"Of {len(recurs)} terms, {sum(recurs)} recur in most of {folds}.")


def _abandoned(validation: CrossValidation) -> Iterator[str]:
    """Warn, with the remedy, if the model almost never finds some class."""
    data, model = validation.data, validation.model
    if not data.classes:
        return
    if validation.n_folds:
        rates = pd.Series(validation.class_rates)
    else:
        with warnings.catch_warnings(action="ignore"):  # the fit has given them
            rates = pd.Series(model.predict(data.X) == data.y).groupby(data.y).mean()
    if complaint := abandoned(rates, pd.Series(data.y).value_counts().loc[rates.index]):
        remedies = " or ".join(_remedies(model)) or "merging rare classes, or adding rows"
        yield f"{complaint} Try {remedies}."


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
