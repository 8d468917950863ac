"""Response surfaces: polynomials whose terms evolution chooses."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, check_value
from evoframe.core import Result
from evoframe.estimators.base import (
    EvolvedClassifier,
    EvolvedEstimator,
    Training,
    imputations,
    per_class,
)
from evoframe.estimators.equation import export, printing
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.target import Target, learn_quantity
from evoframe.problems import MemeticSurfaceProblem, Problem, ResponseSurfaceProblem
from evoframe.problems.training import sharpness

_FORMATS = ("text", "latex", "python")
_PAPER_DEGREE = 2
_CALIBRATION_ROWS = 5000


class Candidate(NamedTuple):
    """A row of the front. Its scores times `sharpness` are log-odds."""

    equation: Equation
    error: float
    loss: float
    sharpness: float


class ResponseSurface(EvolvedEstimator):
    """What the classifier and the regressor share."""

    _SCALES: ClassVar[dict[str, str]] = {"memetic": "rounded", "paper": "standard"}

    degree: Any
    simplicity: float
    max_terms: int | None

    @property
    def n_terms_(self) -> int:
        """The number of terms as printed, constants included, over all classes."""
        return self._current.equation.n_terms

    @property
    def terms_(self) -> list[str]:
        """The terms' names, without coefficients or centres."""
        return printing.term_names(self._current.equation)

    @property
    def front_(self) -> pd.DataFrame:
        """The best model found at each size, judged on the training rows."""
        current = self._current
        rows = [
            (c.equation.n_terms, c.error, c.loss, printing.as_line(c.equation), c is current)
            for c in self._front
        ]
        return pd.DataFrame(rows, columns=["n_terms", "error", "loss", "equation", "chosen"])

    def use_front(self, n_terms: int) -> Self:
        """Switch to the model of `front_` that has `n_terms` terms, and return the estimator."""
        check_is_fitted(self)
        sizes = [candidate.equation.n_terms for candidate in self._front]
        if n_terms not in sizes:
            raise ValueError(f"front_ has no model of {n_terms!r} terms. Its sizes are {sizes}.")
        self._chosen = sizes.index(n_terms)
        return self

    def equation(self, format: str = "text", *, precision: int | None = printing.PRECISION) -> str:
        """Write out what `decision_function` computes, or the regressor's `predict`.

        Parameters
        ----------
        format : {"text", "latex", "python"}, default="text"
            ``"latex"`` needs amsmath. ``"python"`` is a module that stands alone, imputation
            and categories included, and always has full precision.
        precision : int or None, default=5
            Significant digits. A number gets more where it is large beside the spread of its
            column or of the output. None gives every digit.
        """
        current = self._current
        if format not in _FORMATS:
            raise ValueError(f"Unknown format {format!r}. {suggest(format, _FORMATS)}")
        check_value("precision", precision, Count | None)
        if format == "python":
            return export.as_python(current.equation, self._encoding.names, current.sharpness)
        write = printing.as_text if format == "text" else printing.as_latex
        return write(current.equation, precision)

    def to_sympy(self) -> Any:
        """Return the equation as a SymPy expression, or for three or more classes a dict of them.

        A number's symbol is its column's name, and an indicator's is ``column=level``.
        """
        return export.as_sympy(self._current.equation)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Return the value of each of `terms_` in each row. They add up to the equation."""
        table = self._table(X)
        values = self._current.equation.contributions(table)
        return pd.DataFrame(values, index=table.index, columns=self.terms_, copy=False)

    @property
    def _current(self) -> Candidate:
        check_is_fitted(self)
        return self._front[self._chosen]

    @abstractmethod
    def _calibrate(self, equation: Equation, training: Training) -> float:
        """The sharpness of a model that has just been found."""

    def _pose(self, training: Training, seed: int) -> Problem:
        shared: dict[str, Any] = {
            "task": "regression" if training.target.classes is None else "classification",
            "sample_weight": training.weights,
        }
        if self.method == "paper":
            degree = _PAPER_DEGREE if self.degree == "auto" else self.degree
            beta = self.simplicity / (1 + self.simplicity)
            return ResponseSurfaceProblem(
                training.X, training.y, degree=degree, beta=beta, **shared
            )
        return MemeticSurfaceProblem(
            training.X,
            training.y,
            degree=self.degree,
            simplicity=self.simplicity,
            max_terms=self.max_terms,
            groups=training.encoding.groups,
            seed=seed,
            **shared,
        )

    def _keep_model(self, problem: Any, result: Result, training: Training) -> None:
        rows, front = problem.front(result), []
        for row in rows:
            equation = Equation.from_surface(
                row.surface,
                training.encoding.features,
                training.target,
                log_odds=self.method != "paper",
            )
            factor = self._calibrate(equation, training)
            front.append(Candidate(equation, float(row.error), float(row.loss), factor))
        self._front: list[Candidate] = front
        self._chosen = [row.chosen for row in rows].index(True)

    def _describe(self) -> list[str]:
        equation, error, _, _ = self._current
        measure = "error" if self._target.classes is not None else "error (RMSE)"
        size = f"{equation.n_terms} term{'s' * (equation.n_terms != 1)}"
        facts = f"{size}, training {measure} {error:.4g}."
        if any(feature.level for feature in equation.features):
            facts += " [column = level] is 1 where that holds, and 0 elsewhere."
        return [self.equation(), facts, *imputations(equation.columns)]


class ResponseSurfaceClassifier(EvolvedClassifier, ResponseSurface):
    """A classifier that is a short polynomial in your own columns, found by evolution.

    Parameters
    ----------
    method : {"memetic", "paper"}, default="memetic"
        ``"memetic"`` evolves the choice of terms and fits their coefficients, which are then
        log-odds. ``"paper"`` is the genetic algorithm of del Castillo-Gomariz and
        García-Pedrajas (2006), which evolves both.
    degree : int or "auto", default="auto"
        The highest degree of a term. ``"auto"`` admits higher degrees where they pay, and is 2
        for the paper's method.
    simplicity : float, default=1.0
        Multiplies the price of a term: more gives shorter equations, less gives richer ones.
        The paper's β is ``simplicity / (1 + simplicity)``.
    max_terms : int, optional
        The most terms that the model may have, constants included. Memetic only.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    strategy : str or callable, optional
        The algorithm that runs the search, as `Problem.toolbox` takes it, such as ``"de"``. By
        default, the method's own.
    population_size, generations : int, optional
        By default, the method's own.
    time_limit : float, optional
        Seconds after which the search stops, at the end of a generation.
    parts : dict, optional
        Toolbox parts to swap or adjust, as `evoframe.operators.configure` takes them.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, Generator or RandomState, optional
        None draws a seed from NumPy's global generator, which `numpy.random.seed` sets.

    Attributes
    ----------
    classes_ : ndarray
    n_terms_ : int
        The number of terms as printed, constants included, over all classes.
    terms_ : list of str
        Their names, without coefficients or centres.
    front_ : DataFrame
        The best model at each size: ``n_terms``, training ``error`` and ``loss``, ``equation``
        and ``chosen``. `use_front` switches to another row.
    imputed_values_, input_kinds_ : dict
        For each column, what stands in for a missing cell, and ``"number"`` or ``"category"``.
    logbook_ : deap.tools.Logbook
    stop_reason_ : str
    """

    def __init__(
        self,
        method: str = "memetic",
        *,
        degree: int | str = "auto",
        simplicity: float = 1.0,
        max_terms: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        strategy: Any = None,
        population_size: int | None = None,
        generations: int | None = None,
        time_limit: float | None = None,
        parts: dict[str, Any] | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.degree = degree
        self.simplicity = simplicity
        self.max_terms = max_terms
        self.class_weight = class_weight
        self.strategy = strategy
        self.population_size = population_size
        self.generations = generations
        self.time_limit = time_limit
        self.parts = parts
        self.verbose = verbose
        self.random_state = random_state

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the equation's value: positive for ``classes_[1]``, or a column per class."""
        return self._current.equation.scores(self._table(X))

    def _sharpness(self) -> float:
        return self._current.sharpness

    def _calibrate(self, equation: Equation, training: Training) -> float:
        """The positive multiple of the scores that makes the training labels likeliest."""
        if equation.log_odds:
            return 1.0
        rows = slice(None, None, len(training.y) // _CALIBRATION_ROWS + 1)
        scores, y = per_class(equation.scores(training.table.iloc[rows])), training.y[rows]
        weights = None if training.weights is None else training.weights[rows]
        return sharpness(scores, y, weights)


class ResponseSurfaceRegressor(RegressorMixin, ResponseSurface):
    """A regressor that is a short polynomial in your own columns, found by evolution.

    It minimises squared error. With ``method="paper"`` it is the paper's genetic algorithm,
    with R², floored at 0, in place of accuracy. Parameters and attributes are those of
    `ResponseSurfaceClassifier`, without `class_weight` and `classes_`.
    """

    def __init__(
        self,
        method: str = "memetic",
        *,
        degree: int | str = "auto",
        simplicity: float = 1.0,
        max_terms: int | None = None,
        strategy: Any = None,
        population_size: int | None = None,
        generations: int | None = None,
        time_limit: float | None = None,
        parts: dict[str, Any] | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.degree = degree
        self.simplicity = simplicity
        self.max_terms = max_terms
        self.strategy = strategy
        self.population_size = population_size
        self.generations = generations
        self.time_limit = time_limit
        self.parts = parts
        self.verbose = verbose
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """Return the equation's value for each row."""
        return self._current.equation.scores(self._table(X))

    def _learn_target(self, name: str | None, y: np.ndarray) -> tuple[Target, np.ndarray]:
        return learn_quantity(name, y)

    def _calibrate(self, equation: Equation, training: Training) -> float:
        return 1.0
