"""Response surfaces: short equations whose terms evolution chooses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from evoframe._support.annotations import Count, NonNegative, check_value
from evoframe._support.escape import Text
from evoframe._support.messages import counted, suggest, warn
from evoframe.core import Result
from evoframe.estimators.base import EvolvedClassifier, EvolvedEstimator, imputations, listing
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.equation import export, printing
from evoframe.estimators.equation.inference import as_table, is_unshrunk, refit
from evoframe.estimators.equation.intervals import intervals, with_intervals
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.equation.printing import NotedTable
from evoframe.estimators.optimum.search import Search, describe
from evoframe.estimators.optimum.variables import Region, variables
from evoframe.estimators.target import class_position
from evoframe.estimators.training import Training, forced_columns, kept_columns
from evoframe.problems import MemeticSurfaceProblem, Problem, ResponseSurfaceProblem
from evoframe.problems.surface.extrapolation import Extrapolate
from evoframe.problems.surface.factors import SHAPES
from evoframe.problems.surface.memetic import FullDegree, Link

_FORMATS = ("text", "latex", "python", "sql", "excel")
_PAPER_DEGREE = 2
# Rows times squared terms. Refitting stops there, but always covers the chosen equation.
_REFIT_WORK = 5e7


@dataclass(eq=False, repr=False)
class ResponseSurface(EvolvedEstimator):
    """What the classifier and the regressor share."""

    _SCALES: ClassVar[dict[str, str]] = {"memetic": "rounded", "paper": "standard"}

    method: str = "memetic"
    _: KW_ONLY
    degree: Count | Literal["auto"] = "auto"
    shapes: Sequence[str] | None = None
    force: Sequence[Any] | None = None
    full_degree: FullDegree = None
    extrapolate: Extrapolate = "auto"
    simplicity: NonNegative = 1.0
    max_terms: Count | None = None

    @property
    def n_terms_(self) -> int:
        """The number of terms as printed, constants included, over all classes."""
        return self._current.n_terms

    @property
    def terms_(self) -> list[str]:
        """The terms' names, without coefficients or centres."""
        return [*map(Text, printing.term_names(self._current))]

    @property
    def front_(self) -> pd.DataFrame:
        """The best model found at each size, judged on the training rows."""
        chosen = self._current
        rows = [(e.n_terms, e.error, e.loss, printing.as_line(e), e is chosen) for e in self._front]
        return NotedTable(rows, columns=["n_terms", "error", "loss", "equation", "chosen"])

    def use_front(self, n_terms: int) -> Self:
        """Switch to a shorter or a longer equation from `front_`.

        Predictions, intervals, exports and `evoframe.save` then all use that one.

        Parameters
        ----------
        n_terms : int
            One of the sizes in ``front_["n_terms"]``.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        if n_terms not in (sizes := [equation.n_terms for equation in self._front]):
            raise ValueError(f"front_ has no model of {n_terms!r} terms. Its sizes are {sizes}.")
        self._chosen = sizes.index(n_terms)
        return self

    def equation(
        self,
        format: str = "text",
        *,
        precision: int | None = printing.PRECISION,
        probability_of: Any = None,
        columns: Sequence[str] | None = None,
    ) -> str:
        """Write the equation out, for people or for another program.

        Parameters
        ----------
        format : {"text", "latex", "python", "sql", "excel"}, default="text"
            ``"text"`` and ``"latex"`` (which needs amsmath) show what `decision_function`
            computes, or the regressor's `predict`. The other three give what `predict` gives, at
            full precision, with blanks filled and inputs held at their edges. ``"python"`` is a
            module that stands alone, ``"sql"`` is one expression over the columns, and
            ``"excel"`` is one formula for row 2 of a sheet, to fill down.
        precision : int or None, default=5
            Significant digits of text and LaTeX. A number gets more where it is large beside the
            spread of its column or of the output. None gives every digit.
        probability_of : label, optional
            For SQL and Excel: give this class's probability, in place of the predicted class.
        columns : list of str, optional
            For Excel: the sheet's headings, from column A on. By default, those of the training
            file, or else the columns of `fit` in their order.

        Returns
        -------
        str
        """
        equation = self._current
        if format not in _FORMATS:
            raise ValueError(f"Unknown format {format!r}. {suggest(format, _FORMATS)}")
        check_value("precision", precision, Count | None)
        if columns is not None and (format != "excel" or isinstance(columns, str)):
            raise ValueError("columns is a list of a sheet's headings, for the format 'excel'.")
        if probability_of is not None and format not in ("sql", "excel"):
            raise ValueError("probability_of is for the formats 'sql' and 'excel'.")
        if format in ("text", "latex"):
            write = printing.as_text if format == "text" else printing.as_latex
            return Text(write(equation, precision))
        source = equation, self._encoding, self._origin
        if format == "python":
            return export.Python(*source).module()
        writer = export.Sql(*source) if format == "sql" else export.Excel(*source, columns)
        position = None if probability_of is None else class_position(self._target, probability_of)
        return writer.formula(position)

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """Estimate each term's effect without shrinkage, with its standard error and interval.

        The equation's own coefficients are shrunk, which helps prediction but understates
        effects. This table comes from an ordinary linear, logistic or log-link regression on the
        same terms and the training rows, weighted by `sample_weight` but not by `class_weight`.
        Its intervals take the terms as given, so they are too narrow for terms that the search
        picked. Name terms in `force` to test them.

        Parameters
        ----------
        level : float, default=0.95
            The confidence of the intervals.

        Returns
        -------
        DataFrame
            A row for each of `terms_`, centred as in `equation`, with ``term``, ``estimate``,
            ``std_error``, ``low`` and ``high``, in your own units. Their exponentials follow as
            ``odds_ratio`` for classes, ``rate_ratio`` under the Poisson link and ``ratio`` under
            the log link, each with ``_low`` and ``_high``. ``in_equation`` is the shrunk
            coefficient. ``attrs["notes"]`` lists the sentences that are printed beneath.

        Warns
        -----
        UserWarning
            If some terms separate the classes. Their estimates are then NaN.
        """
        equation = self._current
        _check_level(level)
        if equation.refit is None:
            raise ValueError(
                "This equation has no coefficient table, as it is a long one of the front or was "
                f"saved in format version 1. Fit it again, with max_terms={equation.n_terms}."
            )
        return as_table(equation, equation.refit, float(level))

    def optimize(
        self,
        maximize: bool = True,
        bounds: Mapping[Any, Any] | None = None,
        fixed: Mapping[Any, Any] | None = None,
        *,
        target: float | None = None,
        continuous: Sequence[Any] = (),
        probability_of: Any = None,
        level: float = 0.9,
        seed: int = 0,
    ) -> OptimizeResult:
        """Find the inputs that maximise, minimise or hit a value of the response.

        The response is the predicted quantity, or one class's probability. `evoframe.minimize`
        searches within the training ranges and among the levels seen. A column that held only
        whole numbers, or only two values, keeps to them. Columns coded from −1 to 1 or from −2 to
        2, as in a designed experiment, count as continuous.

        Parameters
        ----------
        maximize : bool, default=True
            False finds the lowest response.
        bounds : dict, optional
            By column: ``(low, high)`` for a number or a date, where None is the training range's
            own end, or a list of the levels allowed.
        fixed : dict, optional
            By column, a value to hold it at.
        target : float, optional
            Hit this response instead. Of the settings that do, those near the usual are preferred.
        continuous : list of str, optional
            Numeric columns that may take any value in their range.
        probability_of : label, optional
            The class whose probability is the response. Of two, it is the second by default.
        level : float, default=0.9
            The probability of the interval.
        seed : int, default=0

        Returns
        -------
        scipy.optimize.OptimizeResult
            It prints as a short report. `x` maps every column's name to its value, and `fun` is
            the response there. `interval` is a quantity's `predict_interval`, or a confidence
            interval for a probability. `on_edge` lists the columns at an end of their range, and
            `far_from_data` says whether no training rows were like `x`. `success` is False if the
            `target` is out of reach. `notes` says all this in sentences, and `message` joins them.

        Examples
        --------
        >>> from evoframe import ResponseSurfaceRegressor
        >>> runs = pd.DataFrame({"heat": [150, 175, 200] * 2, "mould": [*"aaabbb"]})
        >>> strength = 90 - (runs["heat"] - 183) ** 2 / 50 + 4 * (runs["mould"] == "b")
        >>> model = ResponseSurfaceRegressor(force=["heat", "heat^2", "mould"], random_state=0)
        >>> model.fit(runs, strength).optimize().x
        {'heat': 183, 'mould': 'b'}
        """
        equation, classes = self._current, self._target.classes
        check_value("maximize", maximize, bool)
        check_value("target", target, float | None)
        _check_level(level)
        position = None if classes is None else 1
        if probability_of is not None:
            position = class_position(self._target, probability_of)
        elif classes is not None and len(classes) > 2:
            raise ValueError(f"Name a class with probability_of. {suggest('', classes)}")
        if target is not None and not (
            abs(target) < math.inf if classes is None else 0 < target < 1
        ):
            wanted = "a finite number" if classes is None else "a probability between 0 and 1"
            raise ValueError(f"target must be {wanted}; got {target!r}.")
        space = variables(self._encoding, equation, bounds, fixed, continuous)
        search = Search(equation, space, position, maximize, target, self._encoding.totals)
        return describe(search, self._region, self._cautions(), float(level), seed)

    def to_sympy(self, *, hold: bool = True) -> Any:
        """Return the equation as a SymPy expression, or for three or more classes a dict of them.

        A number's symbol is its column's name, and an indicator's is ``column=level``, or
        ``column=(blank)`` for a missing number.

        Parameters
        ----------
        hold : bool, default=True
            Hold the inputs and the prediction at their edges, as `predict` does, with ``Min``
            and ``Max``. Without them the expression is simpler to differentiate or expand.

        Returns
        -------
        sympy.Expr or dict
        """
        return export.as_sympy(self._current, hold=hold)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Return the value of each of `terms_` in each row.

        They add up to the equation's sum: under a log or Poisson link, the prediction's logarithm.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)

        Returns
        -------
        DataFrame of shape (rows, terms)
            Each term with its coefficient.
        """
        table = self._table(X)
        values = self._current.contributions(table)
        return NotedTable(values, index=table.index, columns=self.terms_, copy=False)

    def _make_problem(self, training: Training, seed: int) -> Problem:
        y, task = training.y, "regression" if training.target.classes is None else "classification"
        shared: dict[str, Any] = {"task": task, "sample_weight": training.weights}
        if self.method == "paper":
            degree = _PAPER_DEGREE if self.degree == "auto" else self.degree
            beta = self.simplicity / (1 + self.simplicity)
            return ResponseSurfaceProblem(training.X, y, degree=degree, beta=beta, **shared)
        inputs, link = training.encoding.inputs, vars(self).get("link", "identity")
        is_polynomial = (shapes := self.shapes) is None and self.degree != "auto"
        names = [column.name for column in inputs]
        dates = {c.source: at for at, c in enumerate(inputs) if isinstance(c, Number) and c.part}
        places = {name: dates.get(name, at) for at, name in enumerate(names)}
        entries = () if self.force is None else self.force
        force = (kept_columns(forced_columns(one, names), names, "force") for one in entries)
        for name in ("degree", "simplicity", "max_terms", "full_degree", "extrapolate"):
            shared[name] = getattr(self, name)
        return MemeticSurfaceProblem(
            training.unscaled,
            y,
            row_groups=training.groups,
            seed=seed,
            shapes=(["linear"] if is_polynomial else SHAPES) if shapes is None else shapes,
            categories=[at for at, column in enumerate(inputs) if isinstance(column, Category)],
            dates=[*dates.values()],
            link="identity" if link == "auto" and (is_polynomial or self.full_degree) else link,
            force=[[places[name] for name in term] for term in force],
            **shared,
        )

    def _find_front(self, problem: Any, result: Result, training: Training) -> tuple[Any, int]:
        """Each equation comes with what must be learnt while the rows are at hand."""
        rows = problem.front(result)
        front = [Equation.from_row(row, training, self.method == "paper") for row in rows]
        chosen, work = [row.chosen for row in rows].index(True), 0.0
        is_hurried = hasattr(problem, "_deadline") and problem._deadline.was_met
        for at in dict.fromkeys([chosen, *range(0 if is_hurried else len(front))]):
            work += len(training.y) * front[at].n_terms ** 2
            if at == chosen or work <= _REFIT_WORK:
                front[at] = replace(front[at], refit=refit(front[at], training))
        if training.target.classes is None:
            front = with_intervals(front, chosen, training)
        self._region = Region.learn(front[chosen], training.unscaled)
        return front, chosen

    def _describe(self) -> list[str]:
        equation, fit, settings = self._current, self._current.refit, self._fitted_with
        measure = "error" if self._target.classes is not None else "error (RMSE)"
        facts = f"{counted(equation.n_terms, 'term')}, training {measure} {equation.error:.4g}"
        facts += " at a threshold of 0.5." if equation.threshold else "."
        if any(factor.form in ("levels", "step", "missing") for factor in equation.used):
            facts += " A condition in [ ] is 1 where it holds, and 0 elsewhere."
        if settings["extrapolate"] is True:
            facts += " It extrapolates: inputs are not held near the ranges seen in fitting."
        if fit and equation.used and not (equation.is_law or is_unshrunk(equation, fit)):
            how = "evolved to predict" if settings["method"] == "paper" else "shrunk, unless forced"
            facts += f"\nThe coefficients are {how}. The coefficient table has unshrunk estimates."
        return [self.equation(), facts]

    def _small_print(self) -> list[str]:
        held = listing("Values are held within", printing.holding(self._current))
        return [*held, *imputations(self._current.columns.values())]


def _check_level(level: Any) -> None:
    """Raise `ValueError` unless `level` is the probability of an interval."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for 90%; got {level!r}.")


@dataclass(kw_only=True, eq=False, repr=False)
class ResponseSurfaceClassifier(ResponseSurface, EvolvedClassifier):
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
    keep : list, optional
        Columns to take as they are: never set aside, made the group, or searched for codes and
        slips. It may name the target.
    full_degree : int, optional
        Keep every term up to this degree, as a designed experiment wants. Memetic only.
    extrapolate : bool or "auto", default="auto"
        Unless True, an input that lies more than a tenth of its training range outside that range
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
        The labels, sorted.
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
    notes_, set_aside_
        What was done to the table, in sentences, and the columns that are no inputs.
    logbook_ : deap.tools.Logbook
        A record of each generation of the search.
    stop_reason_ : str
        Why the search ended.

    Examples
    --------
    >>> X = pd.DataFrame({"dose": np.arange(100.0), "sex": ["f", "m"] * 50})
    >>> cured = np.where(X["dose"] + 30 * (X["sex"] == "f") > 60, "yes", "no")
    >>> model = ResponseSurfaceClassifier(random_state=0).fit(X, cured)
    >>> model.predict(pd.DataFrame({"dose": 45, "sex": ["f", "m"]})).tolist()
    ['yes', 'no']

    ``print(model)`` shows the equation, `coefficient_table` its odds ratios, and `equation` writes
    it for other programs.
    """

    def _store(self, problem: Problem, result: Result, training: Training) -> None:
        super()._store(problem, result, training)
        weighted = self.class_weight is not None and self.threshold is None
        if weighted and self.method == "paper" and len(self.classes_) == 2 and self.n_terms_ == 1:
            warn(
                "The surface has one term, so the class weights cannot move its boundary: at this "
                f"price a second term doesn't pay. Lower simplicity, to {self.simplicity / 10:g} "
                'for a start, or use threshold="auto".'
            )


@dataclass(kw_only=True, eq=False, repr=False)
class ResponseSurfaceRegressor(RegressorMixin, ResponseSurface):
    """A regressor that is a short equation in your own columns, found by evolution.

    With ``method="paper"`` it is the paper's genetic algorithm, with R², floored at 0, in place of
    accuracy. ``print(model)`` shows the equation. `predict_interval` says how far off a prediction
    may be, `coefficient_table` gives each term's effect, and `optimize` finds the best inputs.

    A noisy fit's prediction is held within a quarter of the targets' range beyond that range. If
    no training target is negative, no prediction is, unless a near-exact law crosses zero.

    Parameters
    ----------
    link : {"auto", "identity", "log", "poisson", "reciprocal", "sqrt"}, default="auto"
        Under ``"identity"`` the prediction is the sum of the terms, fitted by least squares. Under
        ``"log"``, for skewed amounts, and ``"poisson"``, for counts, it is the sum's exponential.
        The last two are for laws: 1/sum and √sum. It is always a mean on your own scale.
        ``"auto"`` chooses by rows left out, and is ``"identity"`` for a pure polynomial or with
        `full_degree`. Memetic only.
    extrapolate : bool or "auto", default="auto"
        Under ``"auto"``, the outer rows decide how far the equation is followed beyond the data:
        a near-exact law everywhere, and a noisy fit for a tenth of each input's range. A date's
        trend goes on at its recent slope. True always follows the equation, and False holds it.
    method, degree, shapes, force, keep, full_degree, simplicity, max_terms
        As in `ResponseSurfaceClassifier`. The further shape ``"power"`` admits laws, which are
        sums of products of real powers, such as ``Re^0.8·Pr^0.4``.
    strategy, population_size, generations, time_limit, parts, verbose, random_state
        The search's settings, as in `ResponseSurfaceClassifier`.

    Attributes
    ----------
    link_ : str
        The link in use.
    n_terms_, terms_, front_, imputed_values_, input_kinds_, input_ranges_, logbook_, stop_reason_
        As in `ResponseSurfaceClassifier`.

    Examples
    --------
    >>> X = pd.DataFrame({"speed": np.arange(100.0)})
    >>> fine = 20 + 5 * np.maximum(X["speed"] - 50, 0).rename("fine")
    >>> ResponseSurfaceRegressor(random_state=0).fit(X, fine).equation()
    'fine = 20 + 5·max(0, speed − 50)'
    """

    link: Link = "auto"

    @property
    def link_(self) -> str:
        """The link in use: any of the values of `link` but ``"auto"``."""
        return self._current.link

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target's mean for each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            A DataFrame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._current.means(self._table(X))

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Predict a low and a high between which each row's actual target should lie.

        The intervals come from the errors on training rows left out one at a time, with an
        allowance for the choice of terms. They are wider for the kinds of row whose errors were
        larger, and lopsided if the errors were. They widen with the distance from the
        training rows, in time too. After a fit with groups, they are for new groups.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
        level : float, default=0.9
            The share of new targets that should fall within their intervals.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lows, and the highs.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> X = rng.uniform(1, 10, (1000, 1))
        >>> y = 50 + 3 * X[:, 0] + X[:, 0] * rng.normal(size=1000)
        >>> model = ResponseSurfaceRegressor(random_state=0).fit(X, y)
        >>> low, high = model.predict_interval([[2.0], [9.0]]).T
        >>> bool(high[1] - low[1] > 3 * (high[0] - low[0]))
        True
        """
        _check_level(level)
        if self._current.quantiles is None:
            raise ValueError("A model saved in format version 1 has no intervals. Fit it again.")
        return intervals(self._current, self._table(X), level)
