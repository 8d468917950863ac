"""What a study measures, and how it follows from the cells' outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoframe import metrics
from evoframe._support.messages import suggest
from evoframe.study.cell import ScoredFit
from evoframe.study.design import Design
from evoframe.study.probabilities import PROBABILITY_SCORES


class Measure(NamedTuple):
    """`sign` is 1 if lower is better, −1 if higher is, and 0 if it puts models in no order."""

    title: str
    sign: int
    digits: int | None


MEASURES = {
    "error": Measure("Error", 1, 4),
    "C": Measure("Accuracy C", -1, 4),
    "S2": Measure("S²", 1, 4),
    "fair_accuracy": Measure("C − S²", -1, 4),
    "minimum_sensitivity": Measure("Worst class rate", -1, 3),
    "auc": Measure("AUC", -1, 3),
    "brier": Measure("Brier score", 1, 4),
    "calibration_slope": Measure("Calibration slope", 0, 2),
    "r2": Measure("R²", -1, 4),
    "rmse": Measure("RMSE", 1, None),
    "mae": Measure("MAE", 1, None),
    "size": Measure("Size", 0, 1),
    "fit_seconds": Measure("Fit time (s)", 1, 3),
}
_COSTS = ("size", "fit_seconds")
_OF_CLASSES = ("error", "C", "S2", "fair_accuracy", "minimum_sensitivity")
CLASSIFICATION = (*_OF_CLASSES, *_COSTS)
TWO_CLASSES = (*_OF_CLASSES, *PROBABILITY_SCORES, *_COSTS)
REGRESSION = ("r2", "rmse", "mae", *_COSTS)


def measures_of(design: Design) -> tuple[str, ...]:
    """The measures of a study; those of probabilities count if any data set has two classes."""
    if not design.classifies:
        return REGRESSION
    two = any(data.has_two_classes for data in design.datasets.values())
    return TWO_CLASSES if two else CLASSIFICATION


def checked_measure(measure: str | None, offered: Sequence[str], *, ordered: bool = True) -> str:
    """The measure asked for, or the first offered; `ordered` if models must compare by it."""
    choices = [name for name in offered if MEASURES[name].sign or not ordered]
    if measure is not None and measure not in choices:
        raise ValueError(
            f"These models cannot be compared by {measure!r}. {suggest(measure, choices)}"
        )
    return measure or choices[0]


def measured(outcome: ScoredFit) -> dict[str, object]:
    """One cell's part of the tidy table."""
    costs = ("size", "size_unit", "fit_seconds", "predict_seconds", "warning")
    scores: dict[str, object] = dict(outcome.scores or {})
    if outcome.confusion is not None:
        scores |= pooled([outcome])
        if len(outcome.confusion) > 2:
            scores |= dict.fromkeys(PROBABILITY_SCORES)
    return {**scores, **{name: getattr(outcome, name) for name in costs}}


def pooled(outcomes: Sequence[ScoredFit]) -> dict[str, float]:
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
