"""The evolutionary extreme learning machine, as a classifier."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from evoframe._support import escape
from evoframe._support.annotations import Count, NonNegative, Probability, check_value
from evoframe._support.messages import counted, warn
from evoframe.core import Result
from evoframe.estimators.base import EvolvedClassifier, imputations
from evoframe.estimators.encoding.encoder import Encoding
from evoframe.estimators.target import ABANDONED, abandoned, rule
from evoframe.estimators.training import Training
from evoframe.problems import AdaptiveELMProblem, ELMProblem, Network, Problem
from evoframe.problems.surface.model import row_blocks

ARRAYS = ("weights", "biases", "readout", "intercept")
# Population and generations. A longer search gains nothing on new rows.
_ADAPTIVE_BUDGET = 12, 5
_PRINTED = 5e-5  # a rate copied from the summary may have been rounded up by this


@dataclass(frozen=True, eq=False)
class TableNetwork:
    """A network that reads a table, with its C, S² and class rates, or NaN if a file has none."""

    encoding: Encoding
    network: Network
    accuracy: float
    dispersion: float
    rates: np.ndarray
    threshold: float | None = None
    sharpness = 1.0

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        """The log-odds of the second of two classes, or a column for each of several."""
        scores = np.empty((len(table), len(self.rates)))
        for rows in row_blocks(len(table), len(self.encoding.features)):
            scores[rows] = self.network.scores(self.encoding.encode(table.iloc[rows]))
        return scores[:, 1] - scores[:, 0] if len(self.rates) == 2 else scores


@dataclass(eq=False, repr=False)
class EvolutionaryELMClassifier(EvolvedClassifier):
    """A one-hidden-layer network, evolved to be accurate and equally so for every class.

    Differential evolution raises the accuracy C and lowers S², the dispersion of the classes'
    success rates. S² weighs a class by its size, so it hides the small ones: `fit` warns if a
    class is all but abandoned, and ``objective="minimum_sensitivity"`` or `use_front` mends that.

    Parameters
    ----------
    method : {"adaptive", "paper"}, default="adaptive"
        ``"adaptive"`` judges networks on out-of-sample predictions within the training rows,
        and adapts their gain, ridge and class weights. ``"paper"`` is the
        method of Becerra-Alonso, Carbonero-Ruz, Martínez-Estudillo and Martínez-Estudillo.
    n_hidden : int, optional
        Hidden units. By default the number follows the data, or is 20 for the paper's method.
    objective : {"dispersion", "minimum_sensitivity"}, default="dispersion"
        What is traded against accuracy: S², or the rate of the class that fares worst.
    fairness : float, default=1.0
        The weight of that objective against C: 0 asks for accuracy alone. Adaptive only.
    keep : list, optional
        Columns to take as they are: never set aside, made the group, or searched for codes and
        slips.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    threshold : float or "auto", optional
        For two classes: the second is predicted where its probability is above this, in place of
        0.5. ``"auto"`` takes the one with the best balanced accuracy on the training rows. The
        fronts and `sensitivities_` remain those at 0.5.
    strategy : str or callable, optional
        The search, such as ``"ga"``, ``"cma"`` or ``"nsga2"``, in place of differential evolution.
    population_size, generations : int, optional
        By default, the method's own.
    time_limit : float, optional
        Seconds after which the search stops, at the end of a generation.
    parts : dict, optional
        Toolbox parts to swap or adjust, as `evoframe.operators.configure` takes them.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, Generator or RandomState, optional

    Attributes
    ----------
    classes_ : ndarray
    threshold_ : float
        For two classes, the threshold in use.
    n_hidden_ : int
        Hidden units in the fitted network.
    front_ : DataFrame
        The trade-offs found, as the search measured them: ``C`` and ``S2``.
    sensitivity_front_ : DataFrame
        The networks that `use_front` offers: accuracy ``C``, worst class rate ``MS``, ``S2`` and
        ``chosen``.
    sensitivities_ : Series
        The share of each class that the network in use gets right. Like the fronts, it comes from
        leave-one-out predictions or, for the paper's method, from the training rows.
    imputed_values_, input_kinds_ : dict
        For each column, what stands in for a missing cell, and its kind: ``"number"``,
        ``"category"``, ``"date"`` or ``"time"``.
    notes_, set_aside_
        What `fit` did to the table, a line each, and the reason for each column set aside.
    logbook_ : deap.tools.Logbook
    stop_reason_ : str

    Examples
    --------
    >>> from evoframe import load_dataset
    >>> X, y = load_dataset("iris")
    >>> model = EvolutionaryELMClassifier(objective="minimum_sensitivity", random_state=0).fit(X, y)
    >>> bool(model.sensitivities_.min() > 0.9)
    True
    """

    _SCALES: ClassVar[dict[str, str]] = {"adaptive": "standard", "paper": "range"}

    method: str = "adaptive"
    _: KW_ONLY
    n_hidden: Count | None = None
    objective: Literal["dispersion", "minimum_sensitivity"] = "dispersion"
    fairness: NonNegative = 1.0

    @property
    def n_hidden_(self) -> int:
        """Hidden units in the fitted network."""
        return len(self._current.network.biases)

    @property
    def front_(self) -> pd.DataFrame:
        """The non-dominated pairs of accuracy and dispersion that the search found."""
        check_is_fitted(self)
        return pd.DataFrame(self._trade_offs, columns=["C", "S2"], copy=True)

    @property
    def sensitivity_front_(self) -> pd.DataFrame:
        """The networks that trade accuracy against the worst class rate, by rising rate."""
        chosen = self._current
        rows = [(n.accuracy, n.rates.min(), n.dispersion, n is chosen) for n in self._front]
        return pd.DataFrame(rows, columns=["C", "MS", "S2", "chosen"]).dropna()

    @property
    def sensitivities_(self) -> pd.Series:
        """The rate of each class under the network in use; NaN if a model file has none."""
        classes = pd.Index(self.classes_, tupleize_cols=False)
        return pd.Series(self._current.rates, classes, name="rate", copy=True)

    def use_front(self, minimum_sensitivity: float) -> Self:
        """Switch to the most accurate network that gets at least this share of each class right.

        Parameters
        ----------
        minimum_sensitivity : float
            From 0 to the greatest ``MS`` in `sensitivity_front_`. A class with few rows may fare
            worse on new ones.

        Returns
        -------
        self
        """
        check_value("minimum_sensitivity", minimum_sensitivity, Probability)
        if (front := self.sensitivity_front_).empty:
            raise ValueError("This model's file holds one network only. Fit it again for a front.")
        if (suited := front[front["MS"] >= minimum_sensitivity - _PRINTED]).empty:
            raise ValueError(
                f"No network on the front has a worst class rate of {minimum_sensitivity:g}. "
                f"Ask for at most {front['MS'].max():.4f}."
            )
        self._chosen = int(suited["C"].idxmax())
        return self

    def _make_problem(self, training: Training, seed: int) -> Problem:
        X, y = training.X, training.y
        options: dict[str, Any] = {"sample_weight": training.weights, "groups": training.groups}
        options |= {n: value for n in ("objective", "n_hidden") if (value := getattr(self, n))}
        if self.method == "paper":
            return ELMProblem(X, y, **options)
        problem = AdaptiveELMProblem(X, y, fairness=self.fairness, seed=seed, **options)
        problem.population_size, problem.generations = _ADAPTIVE_BUDGET
        return problem

    def _find_front(self, problem: Any, result: Result, training: Training) -> tuple[Any, int]:
        (rows, chosen, self._trade_offs), front = problem._front(result), []
        for network, accuracy, dispersion, rates in rows:
            # A product's last bits depend on memory layout, which a model file does not record.
            arrays = {name: np.ascontiguousarray(getattr(network, name), float) for name in ARRAYS}
            rated = replace(network, **arrays), accuracy, dispersion, np.nan_to_num(rates)
            front.append(TableNetwork(training.encoding, *rated))
        return front, chosen

    def _store(self, problem: Problem, result: Result, training: Training) -> None:
        """Store the network, and warn of the classes that it all but abandons."""
        super()._store(problem, result, training)
        counts = pd.Series(np.bincount(training.y), self.sensitivities_.index)
        complaint, fairest = abandoned(self.sensitivities_, counts), self._front[-1]
        if not complaint or self.threshold is not None:  # the rates are those at 0.5
            return
        settings = ['objective="minimum_sensitivity"'] * (self.objective == "dispersion")
        # Unweighted, the paper's read-out may never name a rare class, which leaves no slope.
        if self.method == "paper" and self.class_weight is None:
            settings.append('class_weight="balanced"')
        remedies = [f"fit with {' and '.join(settings)}"] if settings else []
        if (reach := fairest.rates.min()) >= ABANDONED * fairest.accuracy > 0:
            remedies.append(f"call use_front({np.floor(100 * reach) / 100:g})")
        remedy = ", or ".join(remedies) or "collect more rows, or merge classes that are alike"
        warn(f"{complaint} To aim at the worst class, {remedy}.")

    def _describe(self) -> list[str]:
        target, encoding = escape.terminal(self._target.name or "y"), self._encoding
        model = (
            f"Predicts {target}: {', '.join(map(escape.terminal, self.classes_))}\n"
            f"{counted(len(encoding.features), 'input')} from "
            f"{counted(len({*encoding.groups}), 'column')}, "
            f"{counted(self.n_hidden_, 'sigmoid hidden unit')} and a linear read-out."
        )
        if self._current.threshold:
            model += f"\n{rule(self.classes_[1], self._current.threshold)}"
        lines = [
            f"C = {c:.4f}   S² = {s2:.4f}   worst class rate = {worst:.4f}{'   in use' * chosen}"
            for c, worst, s2, chosen in self.sensitivity_front_.itertuples(index=False)
        ] or [f"C = {c:.4f}   S² = {s2:.4f}" for c, s2 in self._trade_offs]
        if len(self._front) > 1 and self._fitted_with["method"] != "paper":
            lines.append("The choice goes by smoothed rates, which a few lucky rows sway less.")
        title = "Accuracy and dispersion, as the search measured them on the training rows"
        return [model, "\n    ".join([title, *lines])]

    def _small_print(self) -> list[str]:
        return imputations(dict.fromkeys(feature.column for feature in self._encoding.features))
