"""What the two response surfaces share: the search, the front, and the uses of an equation."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self
from unicodedata import digit

import pandas as pd
from scipy.optimize import OptimizeResult
from sklearn.utils.validation import check_is_fitted

from evoframe._support.messages import counted, suggest
from evoframe._support.parameters import Count, Natural, NonNegative, check_value
from evoframe._support.printable import Text
from evoframe.core import Result
from evoframe.estimators.base import EvolvedEstimator, imputations, listing
from evoframe.estimators.candidates import Candidate, with_evidence
from evoframe.estimators.encoding.columns import Category, Number
from evoframe.estimators.equation import export, printing
from evoframe.estimators.equation.inference import as_table, is_unshrunk
from evoframe.estimators.equation.model import Equation
from evoframe.estimators.equation.printing import NotedTable
from evoframe.estimators.optimum.result import describe
from evoframe.estimators.optimum.search import Search
from evoframe.estimators.optimum.variables import variables
from evoframe.estimators.target import class_position
from evoframe.estimators.training import Training
from evoframe.evolution import evolve
from evoframe.problems import MemeticSurfaceProblem, Problem, ResponseSurfaceProblem
from evoframe.problems.surface.extrapolation import Extrapolate
from evoframe.problems.surface.factors import SHAPES
from evoframe.problems.surface.memetic import FullDegree
from evoframe.problems.surface.model import ColumnError
from evoframe.problems.training import Task

_FORMATS = ("text", "latex", "python", "sql", "excel")
_PAPER_DEGREE = 2


@dataclass(eq=False, repr=False)
class ResponseSurface(EvolvedEstimator):
    """What the classifier and the regressor share."""

    _SCALES: ClassVar[dict[str, str]] = {"memetic": "rounded", "paper": "standard"}

    method: str = "memetic"
    _: KW_ONLY
    degree: Count | Literal["auto"] = "auto"
    shapes: Sequence[str] | None = None
    force: Sequence[Any] | None = None
    keep: Sequence[str | int] | None = None
    full_degree: FullDegree = None
    extrapolate: Extrapolate = "auto"
    simplicity: NonNegative = 1.0
    max_terms: Count | None = None
    strategy: Any = None
    population_size: Count | None = None
    generations: Natural | None = None
    time_limit: NonNegative | None = None
    parts: dict[str, Any] | None = None
    verbose: bool | int = False
    random_state: Any = None

    @property
    def n_terms_(self) -> int:
        """The number of terms as printed, constants included, over all classes."""
        return self._current.equation.n_terms

    @property
    def terms_(self) -> list[str]:
        """The terms' names, without coefficients or centres."""
        return [*map(Text, printing.term_names(self._current.equation))]

    @property
    def front_(self) -> pd.DataFrame:
        """The best model found at each size, judged on the training rows."""
        current = self._current
        rows = [
            (c.equation.n_terms, c.error, c.loss, printing.as_line(c.equation), c is current)
            for c in self._front
        ]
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
        sizes = [candidate.equation.n_terms for candidate in self._front]
        if n_terms not in sizes:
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
        equation, sharpness = self._current.equation, self._current.sharpness
        if format not in _FORMATS:
            raise ValueError(f"Unknown format {format!r}. {suggest(format, _FORMATS)}")
        check_value("precision", precision, Count | None)
        if columns is not None and (format != "excel" or isinstance(columns, str)):
            raise ValueError("columns is a list of a sheet's headings, for the format 'excel'.")
        if probability_of is not None and format not in ("sql", "excel"):
            raise ValueError("probability_of is for the formats 'sql' and 'excel'.")
        threshold = getattr(self, "_threshold", None)
        if format in ("text", "latex"):
            write = printing.as_text if format == "text" else printing.as_latex
            return Text(write(equation, precision, threshold))
        source = export.Source.of(self._encoding, self._origin, columns)
        if format == "python":
            return export.Python(equation, source).module(sharpness, threshold)
        position = None if probability_of is None else class_position(self._target, probability_of)
        writer = (export.Sql if format == "sql" else export.Excel)(equation, source)
        return writer.formula(sharpness, threshold, position)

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
        current = self._current
        check_level(level)
        if current.refit is None and any(one.refit for one in self._front):
            raise ValueError(
                "To save time, this equation of the front was not refitted. For its table, fit "
                f"again with max_terms={current.equation.n_terms}."
            )
        if current.refit is None:
            raise self._not_in_file("a coefficient table")
        return as_table(current.equation, current.refit, float(level))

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
        current, classes = self._current, self._target.classes
        check_value("maximize", maximize, bool)
        check_value("target", target, float | None)
        check_level(level)
        position = None
        if probability_of is not None:
            position = class_position(self._target, probability_of)
        elif classes is not None:
            if len(classes) > 2:
                raise ValueError(f"Name a class with probability_of. {suggest('', classes)}")
            position = 1
        if target is not None and not (
            math.isfinite(target) if classes is None else 0 < target < 1
        ):
            wanted = "a finite number" if classes is None else "a probability between 0 and 1"
            raise ValueError(f"target must be {wanted}; got {target!r}.")
        equation = current.equation
        space = variables(self._encoding, equation, bounds, fixed, continuous)
        totals = self._encoding.totals
        search = Search(equation, current.sharpness, space, position, maximize, target, totals)
        evidence = current, self._curves, self._region
        return describe(search, *evidence, self._cautions(), level=float(level), seed=seed)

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
        return export.as_sympy(self._current.equation, hold=hold)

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
        values = self._current.equation.contributions(table)
        return NotedTable(values, index=table.index, columns=self.terms_, copy=False)

    @property
    def _current(self) -> Candidate:
        check_is_fitted(self)
        return self._front[self._chosen]

    def _not_in_file(self, wanted: str) -> ValueError:
        return ValueError(
            f"This model was saved in format version 1, which does not hold what {wanted} needs. "
            "Fit it again."
        )

    def _calibrate(self, equation: Equation, training: Training) -> float:
        """The sharpness of a model that has just been found."""
        return 1.0

    def _make_problem(self, training: Training, seed: int) -> Problem:
        y = training.y
        task: Task = "regression" if training.target.classes is None else "classification"
        shared: dict[str, Any] = {"task": task, "sample_weight": training.weights}
        if self.method == "paper":
            degree = _PAPER_DEGREE if self.degree == "auto" else self.degree
            beta = self.simplicity / (1 + self.simplicity)
            return ResponseSurfaceProblem(training.X, y, degree=degree, beta=beta, **shared)
        inputs, link = training.encoding.inputs, vars(self).get("link", "identity")
        is_polynomial = (shapes := self.shapes) is None and self.degree != "auto"
        names = [column.name for column in inputs]
        dates = {c.source: at for at, c in enumerate(inputs) if isinstance(c, Number) and c.part}
        force = [_positions(entry, names) for entry in (() if self.force is None else self.force)]
        for name in ("degree", "simplicity", "max_terms", "full_degree", "extrapolate"):
            shared[name] = getattr(self, name)
        with _naming_columns(training):
            return MemeticSurfaceProblem(
                training.encoding.unscaled(training.table),
                y,
                row_groups=training.groups,
                seed=seed,
                shapes=(["linear"] if is_polynomial else SHAPES) if shapes is None else shapes,
                categories=[at for at, column in enumerate(inputs) if isinstance(column, Category)],
                dates=[*dates.values()],
                link="identity" if link == "auto" and (is_polynomial or self.full_degree) else link,
                force=[[dates.get(names[at], at) for at in own] for own in force],
                **shared,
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

    def _result_so_far(self, problem: Any, result: Result | None, seed: int) -> Result | None:
        if isinstance(problem, MemeticSurfaceProblem):
            problem._deadline.at = time.monotonic()
            if result is None:  # with no time left, a first generation is the best model so far
                result = evolve(problem.toolbox(), population_size=1, generations=0, seed=seed)
                result.stop_reason = "interrupt"
        return result

    def _store_model(self, problem: Any, result: Result, training: Training) -> None:
        convert = Equation.from_features if self.method == "paper" else Equation.from_factors
        front = []
        with _naming_columns(training):
            for row in (rows := problem.front(result)):
                equation = convert(row.surface, training.encoding, training.target)
                factor = self._calibrate(equation, training)
                front.append(Candidate(equation, float(row.error), float(row.loss), factor))
        chosen = [row.chosen for row in rows].index(True)
        hurried = isinstance(problem, MemeticSurfaceProblem) and problem._deadline.was_met
        evidence = with_evidence(front, chosen, training, hurried=hurried)
        (self._front, self._curves, self._region), self._chosen = evidence, chosen

    def _describe(self) -> list[str]:
        (equation, error, _, _, fit, _), settings = self._current, self._fitted_with
        measure = "error" if self._target.classes is not None else "error (RMSE)"
        facts = f"{counted(equation.n_terms, 'term')}, training {measure} {error:.4g}"
        facts += " at a threshold of 0.5." if getattr(self, "_threshold", None) else "."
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
        equation = self._current.equation
        held = listing("Values are held within", printing.holding(equation))
        return [*held, *imputations([*equation.columns.values()])]


def check_level(level: Any) -> None:
    """Raise `ValueError` unless `level` is the probability of an interval."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.9 for 90%; got {level!r}.")


@contextmanager
def _naming_columns(training: Training) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        raise ValueError(
            error.args[1].format(training.encoding.inputs[error.args[0]].name)
        ) from None


def _positions(entry: Any, names: list[str]) -> list[int]:
    """The columns of one entry of `force`: a name, a position, ``"a*b^2"``, or a list of them."""
    if isinstance(entry, Integral):
        if not 0 <= int(entry) < len(names):
            raise ValueError(f"force names column {entry}, but X has {len(names)} columns.")
        return [int(entry)]
    if not isinstance(entry, str):
        return [position for part in entry for position in _positions(part, names)]
    if entry in names:
        return [names.index(entry)]
    if power := re.fullmatch(r"([^*·]+?)\s*(?:(?:\^|\*\*)\s*([1-9])|([²³⁴]))", entry):
        return _positions(power[1], names) * digit(power[2] or power[3])
    if len(parts := re.split(r"(?<!\*)[*·](?!\*)", entry)) > 1:
        return _positions([part.strip() for part in parts], names)
    raise ValueError(f"force names {entry!r}, which is not a column of X. {suggest(entry, names)}")
