"""The scores of `fit`'s cross-validation, from the pooled predictions of its folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from evoframe import metrics
from evoframe.cli.shared.recurrence import TermValues
from evoframe.data.training import TrainingData
from evoframe.study.probabilities import probability_scores

# Each score's name in JSON, and its name for people.
TITLES = {
    "auc": "AUC (C-statistic)",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Mean class rate",
    "minimum_sensitivity": "Worst class rate",
    "dispersion": "Dispersion (S²)",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
}


class Answers(NamedTuple):
    """Predictions, and for classes a column of probabilities for each class of the whole table."""

    values: np.ndarray
    probabilities: np.ndarray | None = None


class Fold(NamedTuple):
    """What a model and the baseline, fitted on `n_training` other rows, say about `rows`."""

    rows: np.ndarray
    n_training: int
    model: Answers
    baseline: Answers
    terms: Sequence[TermValues] = ()


@dataclass(frozen=True)
class Validation:
    """The finished folds. Scores pool their predictions, so a fold may lack a class."""

    data: TrainingData
    folds: list[Fold]
    n_planned: int

    @cached_property
    def classes(self) -> list[Any]:
        """The labels in the order of a model's `classes_`; none for a quantity."""
        return classes_of(self.data)

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows that were predicted, fold after fold."""
        return np.concatenate([fold.rows for fold in self.folds])

    @cached_property
    def truth(self) -> np.ndarray:
        """The target in `rows`."""
        return np.asarray(self.data.y)[self.rows]

    @cached_property
    def scores(self) -> dict[str, float]:
        """The model's scores, by their names in `TITLES`."""
        return self._score(self._pooled("model"))

    @cached_property
    def baseline(self) -> dict[str, float]:
        """The scores of giving every row the same answer."""
        scores = self._score(self._pooled("baseline"))
        # The folds' constants differ a little, which would pass for a ranking.
        return scores | ({"auc": 0.5, "calibration_slope": np.nan} if "auc" in scores else {})

    def fold_scores(self) -> list[float]:
        """Return each fold's accuracy or RMSE, which are defined even for one row."""
        y, score = np.asarray(self.data.y), _accuracy if self.classes else root_mean_squared_error
        return [float(score(y[fold.rows], fold.model.values)) for fold in self.folds]

    def class_rates(self) -> dict[Any, float]:
        """Return the share of each class that was predicted correctly."""
        return class_rates(self.truth, self._pooled("model").values)

    def risks(self) -> tuple[np.ndarray, np.ndarray]:
        """For two classes, return which of `rows` are of the second, and its probabilities."""
        probabilities = self._pooled("model").probabilities
        assert probabilities is not None
        return self.truth == self.classes[1], probabilities[:, 1]

    def auc_interval(self) -> tuple[float, float]:
        """Return the AUC's 95% interval, after DeLong (1988) and for groups Obuchowski (1997)."""
        events, risks = self.risks()
        ranks = rankdata(risks)
        influence: np.ndarray = np.empty(len(risks))
        for own, sign in ((events, 1), (~events, -1)):
            if not 1 < own.sum() < len(own) - 1:
                return np.nan, np.nan
            outranked = (ranks[own] - rankdata(risks[own])) / (~own).sum()
            influence[own] = (
                sign * (outranked - outranked.mean()) / np.sqrt(own.sum() * (own.sum() - 1))
            )
        if self.data.groups is not None:
            influence = np.bincount(self.data.groups.to_numpy()[self.rows], influence)
        margin = norm.ppf(0.975) * np.linalg.norm(influence)
        return max(self.scores["auc"] - margin, 0), min(self.scores["auc"] + margin, 1)

    def out_of_fold(self) -> pd.DataFrame:
        """Return each row's fold, prediction and probabilities; missing where it got none."""
        values, probabilities = self._pooled("model")
        sizes = [len(fold.rows) for fold in self.folds]
        columns = {"fold": np.repeat(np.arange(len(sizes)) + 1, sizes), "prediction": values}
        table = pd.DataFrame(columns, self.rows)
        # Without these types, a missing row would turn whole numbers into floats.
        table = table.astype({"fold": "Int64", "prediction": object if self.classes else float})
        for label, column in zip(
            self.classes, () if probabilities is None else probabilities.T, strict=True
        ):
            table[f"probability_{label}"] = column
        return table.reindex(range(len(self.data.y)))

    def _pooled(self, whose: str) -> Answers:
        values, probabilities = zip(*(getattr(fold, whose) for fold in self.folds), strict=True)
        return Answers(np.concatenate(values), np.vstack(probabilities) if self.classes else None)

    def _score(self, answers: Answers) -> dict[str, float]:
        pair = self.truth, answers.values
        if answers.probabilities is None:
            scores = {
                "r2": r2_score(*pair) if len(self.truth) > 1 else np.nan,
                "rmse": root_mean_squared_error(*pair),
                "mae": mean_absolute_error(*pair),
            }
            return {name: float(score) for name, score in scores.items()}
        rates = metrics.sensitivities(*pair)
        scores = {
            "accuracy": _accuracy(*pair),
            "balanced_accuracy": float(rates.mean()),
            "minimum_sensitivity": float(rates.min()),
            "dispersion": metrics.sensitivity_dispersion(*pair),
        }
        if len(self.classes) != 2:
            return scores
        events = self.truth == self.classes[1]
        return probability_scores(events, answers.probabilities[:, 1]) | scores


def classes_of(data: TrainingData) -> list[Any]:
    """Return the target's classes, sorted, or none for a quantity."""
    return sorted(data.y.unique().tolist()) if data.task == "classification" else []


def class_rates(truth: np.ndarray, predicted: np.ndarray) -> dict[Any, float]:
    """Return the share of each class that is predicted correctly, by its label."""
    rates = metrics.sensitivities(truth, predicted)
    return dict(zip(np.unique(truth).tolist(), rates.tolist(), strict=True))


def _accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(truth == predicted))
