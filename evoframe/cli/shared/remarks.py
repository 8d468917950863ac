"""What `fit`'s scores mean, and what to try next, in sentences."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import logit

from evoframe.cli.shared.scores import Validation
from evoframe.data.training import TrainingData

_ABANDONED = 0.25  # a class rate below this share of the accuracy
_RATED_ROWS = 3  # a class with fewer has no rate to speak of
_FAIR_SLOPES = (0.7, 1.4)
_EXACT_R2 = 0.9995
_MOST_NAMES = 4


def verdict(validation: Validation) -> Iterator[str]:
    """Judge the model against the baseline. Two classes are judged by their probabilities."""
    model, baseline = validation.scores, validation.baseline
    if not validation.classes:
        if model["rmse"] >= baseline["rmse"]:
            yield "The model is no better than the baseline."
        elif model["r2"] > _EXACT_R2:
            yield (
                "The inputs all but fix the target. If one is a part of it, or is not known until "
                "it is, leave that one out with --ignore."
            )
        return
    if np.isfinite(model.get("auc", np.nan)):
        yield from _risk_verdict(validation)
    elif model["accuracy"] <= baseline["accuracy"]:
        if model["balanced_accuracy"] > baseline["balanced_accuracy"]:
            yield "The model is no more accurate than the baseline, but its class rates are better."
        else:
            yield "The model is no better than the baseline."


def _risk_verdict(validation: Validation) -> Iterator[str]:
    model, baseline = validation.scores, validation.baseline
    low, high = validation.auc_interval()
    if np.isnan(low):
        yield "One class has too few rows for the AUC to mean anything."
        return
    interval = f"the AUC's 95% interval is {low:.2f} to {high:.2f}"
    if low <= 0.5:
        yield f"The model is not clearly better than the baseline: {interval}."
        return
    yield f"The model ranks the rows better than chance: {interval}."
    events, risks = validation.risks()
    slope, (least, most) = model["calibration_slope"], _FAIR_SLOPES
    gap, error = risks.mean() - events.mean(), np.std(risks - events) / np.sqrt(len(risks))
    if abs(gap) > max(2 * error, 0.1 * min(events.mean(), 1 - events.mean())):
        yield (
            f"Its probabilities are not risks: they average {risks.mean():.1%}, and "
            f"{events.mean():.1%} of the rows are {validation.classes[1]}."
        )
    elif (slope < least or slope > most) and abs(slope - 1) > 2 * _slope_error(risks):
        kind = "extreme" if slope < least else "cautious"
        yield f"Its probabilities are too {kind}: a calibration slope of 1 is right."
    elif model["brier"] >= baseline["brier"]:
        yield "Its probabilities are no better than giving every row the same risk."


def _slope_error(risks: np.ndarray) -> float:
    """The standard error that the calibration slope has if the risks are right."""
    risks = risks.clip(1e-6, 1 - 1e-6)
    weights = risks * (1 - risks)
    return float((weights.sum() * np.cov(logit(risks), aweights=weights, ddof=0)) ** -0.5)


def weighting(model: Any) -> Iterator[str]:
    """Say what --balanced does to the probabilities."""
    if getattr(model, "class_weight", None) == "balanced":
        yield (
            "With --balanced, the probabilities are no longer risks: they are what they would be "
            "if all classes were equally common."
        )


def abandoned(model: Any, rates: Mapping[Any, float], data: TrainingData) -> str | None:
    """Return a warning, with the remedy, if the model almost never finds some class."""
    sizes = data.y.value_counts()
    accuracy = np.average(list(rates.values()), weights=sizes[list(rates)])
    rated = (label for label in rates if sizes[label] >= _RATED_ROWS)
    worst = sorted((c for c in rated if rates[c] < _ABANDONED * accuracy), key=rates.__getitem__)
    if not worst:
        return None
    listed = [f"{label} ({rates[label]:.0%} of {sizes[label]:,} rows found)" for label in worst]
    if len(listed) > _MOST_NAMES:
        listed[_MOST_NAMES - 1 :] = [f"and {len(listed) - _MOST_NAMES + 1} more"]
    remedies = list(_remedies(model))
    remedy = f"Try {' or '.join(remedies)}." if remedies else "Merge rare classes, or add rows."
    return (
        f"The model all but abandons class{'es' * (len(worst) > 1)} {', '.join(listed)}. {remedy}"
    )


def _remedies(model: Any) -> Iterator[str]:
    if len(model.classes_) == 2 and model.threshold != "auto":
        yield "--threshold auto"
        if hasattr(model, "equation"):
            return  # unlike the other remedies, this one leaves the probabilities as risks
    if hasattr(model, "equation"):
        yield from ["--balanced"] * (model.class_weight is None)
        yield "--model elm --objective minimum_sensitivity"
        return
    flags = ["--objective minimum_sensitivity"] * (model.objective == "dispersion")
    # Unweighted, the paper's read-out may never name a rare class.
    if flags := flags + ["--balanced"] * (model.method == "paper" and model.class_weight is None):
        yield " ".join(flags)
    if (reach := model.sensitivity_front_["MS"].max()) >= model.sensitivities_.min() + 0.1:
        yield f"--min-sensitivity {np.floor(100 * reach) / 100:g}"


def validation_hints(data: TrainingData, order_by: str = "add --order-by") -> Iterator[str]:
    """Point to --order-by or --group where shuffled folds are likely to flatter the model."""
    if data.order is not None or data.groups is not None:
        return
    dates = [name for name, reason in data.set_aside.items() if reason == "date"]
    if dates := [*data.X.select_dtypes(["datetime", "datetimetz"]), *dates]:
        yield (
            f"The rows have dates, and shuffled folds let the model see the future. To score "
            f"forecasts, {order_by} {shlex.quote(dates[0])}."
        )
    if data.repeated:
        yield (
            f"Several rows share each {data.repeated[0]}, so shuffled folds may flatter the model. "
            f"To score it on new ones, add --group {shlex.quote(data.repeated[0])}."
        )
