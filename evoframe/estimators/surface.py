"""Response surfaces: short equations whose terms evolution chooses."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, check_value
from evoframe._support.printable import PythonSource, Text
from evoframe.core import Result
from evoframe.estimators.base import (
    EvolvedClassifier,
    EvolvedEstimator,
    Training,
    imputations,
    listing,
    per_class,
)
from evoframe.estimators.equation import export, printing
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.memetic import memetic_problem
from evoframe.estimators.target import Target, learn_quantity
from evoframe.optimize import evolve
from evoframe.problems import MemeticSurfaceProblem, Problem, ResponseSurfaceProblem
from evoframe.problems.surface.decoding import ExtremeScaleError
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
    extrapolate: bool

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

        The text leaves the edges at which inputs are held to `summary`. The other formats have
        them.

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
        threshold = getattr(self, "_threshold", None)
        if format == "python":
            return PythonSource(export.as_python(current.equation, current.sharpness, threshold))
        write = printing.as_text if format == "text" else printing.as_latex
        return Text(write(current.equation, precision, threshold))

    def to_sympy(self, *, hold: bool = True) -> Any:
        """Return the equation as a SymPy expression, or for three or more classes a dict of them.

        A number's symbol is its column's name, and an indicator's is ``column=level``, or
        ``column=(blank)`` for a missing number.

        Parameters
        ----------
        hold : bool, default=True
            Hold the inputs and the prediction at their edges, as `predict` does, with ``Min``
            and ``Max``. Without them the expression is simpler to differentiate or expand.
        """
        return export.as_sympy(self._current.equation, hold=hold)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Return the value of each of `terms_` in each row.

        They add up to the equation's sum: under a log or Poisson link, the prediction's logarithm.
        """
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
        if self.method != "paper":
            return memetic_problem(self._parameters(), training, seed)
        return ResponseSurfaceProblem(
            training.X,
            training.y,
            degree=_PAPER_DEGREE if self.degree == "auto" else self.degree,
            beta=self.simplicity / (1 + self.simplicity),
            task="regression" if training.target.classes is None else "classification",
            sample_weight=training.weights,
        )

    def _search(
        self, problem: Any, seed: int, callbacks: Iterable[Callable[..., Any]], started: float
    ) -> Result:
        if not isinstance(problem, MemeticSurfaceProblem) or self.time_limit is None:
            return super()._search(problem, seed, callbacks, started)
        problem._deadline.at = started + self.time_limit
        result = super()._search(problem, seed, callbacks, started)
        if problem._deadline.was_met:  # perhaps in what was the last generation anyway
            result.stop_reason = "time"
        return result

    def _salvage(self, problem: Any, result: Result | None, seed: int) -> Result | None:
        if isinstance(problem, MemeticSurfaceProblem):
            problem._deadline.at = time.monotonic()
            if result is None:  # with no time left, a first generation is the best model so far
                result = evolve(problem.toolbox(), population_size=1, generations=0, seed=seed)
                result.stop_reason = "interrupt"
        return result

    def _keep_model(self, problem: Any, result: Result, training: Training) -> None:
        convert = Equation.from_features if self.method == "paper" else Equation.from_factors
        try:
            rows, front = problem.front(result), []
            equations = [convert(row.surface, training.encoding, training.target) for row in rows]
        except ExtremeScaleError as error:
            raise ExtremeScaleError(
                error.column, training.encoding.inputs[error.column].name
            ) from None
        for row, equation in zip(rows, equations, strict=True):
            factor = self._calibrate(equation, training)
            front.append(Candidate(equation, float(row.error), float(row.loss), factor))
        self._front: list[Candidate] = front
        self._chosen = [row.chosen for row in rows].index(True)

    def _describe(self) -> list[str]:
        equation, error, _, _ = self._current
        measure = "error" if self._target.classes is not None else "error (RMSE)"
        size = f"{equation.n_terms} term{'s' * (equation.n_terms != 1)}"
        facts = f"{size}, training {measure} {error:.4g}"
        facts += " at a threshold of 0.5." if getattr(self, "_threshold", None) else "."
        if any(factor.form in ("levels", "step", "missing") for factor in equation.factors):
            facts += " A condition in [ ] is 1 where it holds, and 0 elsewhere."
        if self._fitted_with["extrapolate"]:
            facts += " It extrapolates: inputs are not held near the ranges seen in fitting."
        held = listing("Values are held within", printing.holding(equation))
        return [self.equation(), facts, *held, *imputations([*equation.columns.values()])]


class ResponseSurfaceClassifier(EvolvedClassifier, ResponseSurface):
    """A classifier that is a short equation in your own columns, found by evolution.

    Parameters
    ----------
    method : {"memetic", "paper"}, default="memetic"
        ``"memetic"`` evolves the choice of terms and fits their coefficients, which are then
        log-odds. ``"paper"`` is the genetic algorithm of del Castillo-Gomariz and
        García-Pedrajas (2006), which evolves both.
    degree : int or "auto", default="auto"
        The most factors in a term. ``"auto"`` admits up to four where they pay, and is 2 for the
        paper's method. With a `degree` and no `shapes`, the equation is a pure polynomial.
    shapes : list of {"linear", "log", "hinge", "step", "levels", "missing"}, optional
        The factors on offer: a centred column, its logarithm, ``max(0, x − k)`` and
        ``max(0, k − x)``, ``[x > k]``, a set of several levels, and ``[x is missing]``. By
        default, all. Single levels and columns of two values are always on offer. Memetic only.
    force : list, optional
        Terms that stay in the model, unshrunk: a column's name or position, or a product such as
        ``"age*dose"``, ``"age^2"`` or ``("age", "dose")``. Memetic only.
    full_degree : int, optional
        Keep every term up to this degree, as a designed experiment wants. Memetic only.
    extrapolate : bool, default=False
        By default, an input that lies more than a tenth of its training range outside that range
        is held at that edge, with a warning. True follows the equation wherever it goes, as the
        paper's method always does.
    simplicity : float, default=1.0
        Multiplies the price of a term: more gives shorter equations, less gives richer ones.
        The paper's β is ``simplicity / (1 + simplicity)``.
    max_terms : int, optional
        The most terms that the model may have, constants included. Memetic only.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    threshold : float or "auto", optional
        For two classes: the second is predicted where its probability is above this, in place of
        0.5. ``"auto"`` takes the one with the best balanced accuracy on the training rows.
    strategy : str or callable, optional
        The algorithm that runs the search, as `Problem.toolbox` takes it, such as ``"de"``. By
        default, the method's own.
    population_size, generations : int, optional
        By default, the method's own.
    time_limit : float, optional
        Seconds after which the search stops: the memetic one at once, and the paper's at the end
        of a generation.
    parts : dict, optional
        Toolbox parts to swap or adjust, as `evoframe.operators.configure` takes them.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, Generator or RandomState, optional
        None draws a seed from NumPy's global generator, which `numpy.random.seed` sets.

    Attributes
    ----------
    classes_ : ndarray
    threshold_ : float
        For two classes, the threshold in use.
    n_terms_ : int
        The number of terms as printed, constants included, over all classes.
    terms_ : list of str
        Their names, without coefficients or centres.
    front_ : DataFrame
        The best model at each size: ``n_terms``, training ``error`` and ``loss``, ``equation``
        and ``chosen``. `use_front` switches to another row.
    imputed_values_, input_kinds_ : dict
        For each column, what stands in for a missing cell, and its kind: ``"number"``,
        ``"category"`` or ``"date"``.
    input_ranges_ : dict
        For each numeric column, its lowest and highest value, mistyped ones aside.
    logbook_ : deap.tools.Logbook
    stop_reason_ : str
    """

    def __init__(
        self,
        method: str = "memetic",
        *,
        degree: int | str = "auto",
        shapes: Sequence[str] | None = None,
        force: Sequence[Any] | None = None,
        full_degree: int | None = None,
        extrapolate: bool = False,
        simplicity: float = 1.0,
        max_terms: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        threshold: float | str | None = None,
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
        self.shapes = shapes
        self.force = force
        self.full_degree = full_degree
        self.extrapolate = extrapolate
        self.simplicity = simplicity
        self.max_terms = max_terms
        self.class_weight = class_weight
        self.threshold = threshold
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

    @property
    def _front_size(self) -> int:
        return len(self._front)

    @property
    def _front_position(self) -> int:
        return self._chosen

    def _front_log_odds(self, table: pd.DataFrame) -> Iterable[np.ndarray]:
        return (one.equation.scores(table) * one.sharpness for one in self._front)

    def _calibrate(self, equation: Equation, training: Training) -> float:
        """The positive multiple of the scores that makes the training labels likeliest."""
        if equation.link == "logit":
            return 1.0
        rows = slice(None, None, len(training.y) // _CALIBRATION_ROWS + 1)
        scores, y = per_class(equation.scores(training.table.iloc[rows])), training.y[rows]
        weights = None if training.weights is None else training.weights[rows]
        return sharpness(scores, y, weights)


class ResponseSurfaceRegressor(RegressorMixin, ResponseSurface):
    """A regressor that is a short equation in your own columns, found by evolution.

    With ``method="paper"`` it is the paper's genetic algorithm, with R², floored at 0, in place of
    accuracy. It has the parameters and attributes of `ResponseSurfaceClassifier`, without
    `class_weight`, `threshold` and `classes_`, and those below.

    Unless it is to `extrapolate`, a prediction is held within a quarter of the targets' range
    beyond that range. If no training target is negative, no prediction is.

    Parameters
    ----------
    link : {"auto", "identity", "log", "poisson"}, default="auto"
        Under ``"identity"`` the prediction is the sum of the terms, fitted by least squares. Under
        ``"log"``, for skewed amounts, and ``"poisson"``, for counts, it is the sum's exponential.
        It is always a mean on your own scale. ``"auto"`` chooses by rows left out, and is
        ``"identity"`` for a pure polynomial or with `full_degree`. Memetic only.

    Attributes
    ----------
    link_ : str
        The link in use.

    Examples
    --------
    >>> X = pd.DataFrame({"speed": np.arange(100.0)})
    >>> fine = 20 + 5 * np.maximum(X["speed"] - 50, 0).rename("fine")
    >>> ResponseSurfaceRegressor(random_state=0).fit(X, fine).equation()
    'fine = 20 + 5·max(0, speed − 50)'
    """

    def __init__(
        self,
        method: str = "memetic",
        *,
        degree: int | str = "auto",
        shapes: Sequence[str] | None = None,
        link: str = "auto",
        force: Sequence[Any] | None = None,
        full_degree: int | None = None,
        extrapolate: bool = False,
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
        self.shapes = shapes
        self.link = link
        self.force = force
        self.full_degree = full_degree
        self.extrapolate = extrapolate
        self.simplicity = simplicity
        self.max_terms = max_terms
        self.strategy = strategy
        self.population_size = population_size
        self.generations = generations
        self.time_limit = time_limit
        self.parts = parts
        self.verbose = verbose
        self.random_state = random_state

    @property
    def link_(self) -> str:
        """The link in use: ``"identity"``, ``"log"`` or ``"poisson"``."""
        return self._current.equation.link

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted mean for each row."""
        return self._current.equation.means(self._table(X))

    def _learn_target(self, name: str | None, y: np.ndarray) -> tuple[Target, np.ndarray]:
        return learn_quantity(name, y)

    def _calibrate(self, equation: Equation, training: Training) -> float:
        return 1.0
