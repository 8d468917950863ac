"""What the two response surfaces share: the search, the front, and the uses of an equation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import pandas as pd
from scipy.optimize import OptimizeResult
from sklearn.utils.validation import check_is_fitted

from evoframe._support.messages import counted, suggest
from evoframe._support.parameters import Count, NonNegative, check_value
from evoframe._support.printable import Text
from evoframe.core import Result
from evoframe.estimators.base import EvolvedEstimator, imputations, listing
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.equation import export, printing
from evoframe.estimators.equation.inference import as_table, is_unshrunk, refit
from evoframe.estimators.equation.intervals import with_intervals
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.equation.printing import NotedTable
from evoframe.estimators.optimum.region import Region
from evoframe.estimators.optimum.result import describe
from evoframe.estimators.optimum.search import Search
from evoframe.estimators.optimum.variables import variables
from evoframe.estimators.target import class_position
from evoframe.estimators.training import Training, forced_columns, kept_columns
from evoframe.problems import MemeticSurfaceProblem, Problem, ResponseSurfaceProblem
from evoframe.problems.surface.extrapolation import Extrapolate
from evoframe.problems.surface.factors import SHAPES
from evoframe.problems.surface.memetic import FullDegree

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
        source = export.Source.of(self._encoding, self._origin, columns)
        if format == "python":
            return export.Python(equation, source).module()
        position = None if probability_of is None else class_position(self._target, probability_of)
        return (export.Sql if format == "sql" else export.Excel)(equation, source).formula(position)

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
        check_level(level)
        if equation.refit is None and any(one.refit for one in self._front):
            raise ValueError(
                "To save time, this equation of the front was not refitted. For its table, fit "
                f"again with max_terms={equation.n_terms}."
            )
        if equation.refit is None:
            raise not_in_file("a coefficient table")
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
        check_level(level)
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
            is_forced = settings["force"] is not None or bool(settings["full_degree"])
            source = f"{' of unforced terms' * is_forced} are shrunk toward 0"
            if settings["method"] == "paper":
                source = " are evolved to predict, and do not estimate effects"
            facts += f"\nThe coefficients{source}. The coefficient table has unshrunk estimates."
        return [self.equation(), facts]

    def _small_print(self) -> list[str]:
        held = listing("Values are held within", printing.holding(self._current))
        return [*held, *imputations(self._current.columns.values())]


def not_in_file(wanted: str) -> ValueError:
    """The error for something that the first format of model files lacks."""
    return ValueError(
        f"This model was saved in format version 1, which does not hold what {wanted} needs. "
        "Fit it again."
    )


def check_level(level: Any) -> None:
    """Raise `ValueError` unless `level` is the probability of an interval."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for 90%; got {level!r}.")
