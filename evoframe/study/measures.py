"""What a study measures, and how it follows from the cells' outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoframe import metrics
from evoframe._support.messages import suggest
from evoframe.study.cell import Outcome


class Measure(NamedTuple):
    title: str
    sign: (
        int  # 1 if lower is better, −1 if higher is, 0 if values of different models don't compare
    )
    digits: int | None


MEASURES = {
    "error": Measure("Error", 1, 4),
    "C": Measure("C", -1, 4),
    "S2": Measure("S²", 1, 4),
    "fair_accuracy": Measure("C − S²", -1, 4),
    "minimum_sensitivity": Measure("Minimum sensitivity", -1, 3),
    "r2": Measure("R²", -1, 4),
    "rmse": Measure("RMSE", 1, None),
    "mae": Measure("MAE", 1, None),
    "size": Measure("Size", 0, 1),
    "fit_seconds": Measure("Fit time (s)", 1, 3),
}
_COSTS = ("size", "fit_seconds")
CLASSIFICATION = ("error", "C", "S2", "fair_accuracy", "minimum_sensitivity", *_COSTS)
REGRESSION = ("r2", "rmse", "mae", *_COSTS)


def checked_measure(measure: str | None, offered: Sequence[str], *, ordered: bool = True) -> str:
    """The measure asked for, or the first offered; `ordered` if models must compare by it."""
    choices = [name for name in offered if MEASURES[name].sign or not ordered]
    if measure is not None and measure not in choices:
        raise ValueError(
            f"These models cannot be compared by {measure!r}. {suggest(measure, choices)}"
        )
    return measure or choices[0]


def measured(outcome: Outcome) -> dict[str, object]:
    """One cell's part of the tidy table."""
    costs = ("size", "size_unit", "fit_seconds", "predict_seconds", "warning")
    scores = outcome.scores if outcome.scores is not None else pooled([outcome])
    return {**scores, **{name: getattr(outcome, name) for name in costs}}


def pooled(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """A classifier's scores, from the sum of the confusion matrices."""
    counts = np.sum([outcome.confusion or [] for outcome in outcomes], axis=0)
    truth, predicted = np.nonzero(counts)
    weights = counts[truth, predicted]
    accuracy = np.trace(counts) / counts.sum()
    dispersion = metrics.sensitivity_dispersion(truth, predicted, sample_weight=weights)
    return {
        "error": 1 - accuracy,
        "C": accuracy,
        "S2": dispersion,
        "fair_accuracy": accuracy - dispersion,
        "minimum_sensitivity": metrics.minimum_sensitivity(truth, predicted, sample_weight=weights),
    }
