"""What the three estimators share: from a user's table, through `evolve`, to a fitted model."""

import html
import math
import textwrap
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from deap.tools import Logbook
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from evoframe._support import escape
from evoframe._support.annotations import Count, Natural, NonNegative, Probability, check_value
from evoframe._support.escape import Text
from evoframe._support.messages import counted, suggest, warn
from evoframe.core import Progress, Result
from evoframe.estimators.encoding.columns import Unused
from evoframe.estimators.encoding.encoder import Encoding, TableInput
from evoframe.estimators.equation.printing import imputation
from evoframe.estimators.target import Target, best_threshold, cutoff, per_class, target_values
from evoframe.estimators.training import Training, fit_without_slips, prepare
from evoframe.evolution import evolve
from evoframe.operators import configure
from evoframe.problems import Problem
from evoframe.problems.surface.local_search import Deadline
from evoframe.problems.surface.model import ColumnError

GENERATORS = (np.random.RandomState, np.random.Generator)
_NOT_IN_THE_PAPERS = ("max_terms", "shapes", "link", "force", "full_degree", "fairness")
_LINES_SHOWN = 40
_THRESHOLD_ROWS = 2_500  # of each class


@dataclass(kw_only=True, eq=False, repr=False)
class EvolvedEstimator(TableInput, ABC):
    """A subclass poses a problem, and keeps the front of models that a run of it finds."""

    # The scale that each method wants its inputs in, the default method first.
    _SCALES: ClassVar[dict[str, str]]
    _origin = None  # the `Origin` of the training file, where the commands have recorded it

    method: str
    keep: Sequence[str | int] | None = None
    strategy: Any = None
    population_size: Count | None = None
    generations: Natural | None = None
    time_limit: NonNegative | None = None
    parts: dict[str, Any] | None = None
    verbose: bool | int = False
    random_state: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        callbacks: Iterable[Callable[..., Any]] = (),
    ) -> Self:
        """Learn the encoding and evolve a model.

        Whatever it sets aside or mends is told in a warning, and kept in `notes_`.

        On Ctrl-C the estimator is left fitted with the best model so far, and the
        `KeyboardInterrupt` goes on. Only the memetic method has one before a generation ends.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            Numbers, text, booleans, categoricals and dates, with or without missing values, in a
            table of pandas, Polars or pyarrow. Nothing needs scaling or encoding first.
        y : array-like of shape (rows,)
            A label for each row or, for a regressor, a number. Its name heads the equation.
        sample_weight : array-like of shape (rows,), optional
            Only the weights' ratios count. A row of weight 0 is left out altogether.
        groups : array-like of shape (rows,) or str, optional
            Labels for rows that belong together, such as a patient's visits, or the column that
            holds them. The model is then chosen for new groups, and its standard errors allow for
            them. By default, a DataFrame's repeated key, such as ``patient_id``, if it has one.
        callbacks : iterable of callables, optional
            Passed to `evoframe.evolve`.

        Returns
        -------
        self
        """
        started = time.monotonic()
        self._check_parameters()
        training = prepare(self, X, y, sample_weight, groups)
        seed, callbacks = _draw_seed(self.random_state), [*callbacks]
        end = started + (math.inf if self.time_limit is None else self.time_limit)
        try:
            fit_without_slips(training, lambda rows: self._fit_rows(rows, seed, callbacks, end))
        except ColumnError as error:  # a problem knows its columns only by position
            column, message = error.args
            raise ValueError(message.format(training.encoding.inputs[column].name)) from None
        for note in self.notes_:
            warn(note)
        return self

    def summary(self, *, brief: bool = False) -> str:
        """Describe the fitted model in text, as `print` does.

        Parameters
        ----------
        brief : bool, default=False
            Leave out `notes_`, and how blank and far cells are treated.

        Returns
        -------
        str
            The search, the equation or the network, and how blank and far cells are treated.
        """
        check_is_fitted(self)
        generations = counted(self.logbook_[-1]["gen"], "generation")
        search = f"{self._fitted_with['method']} method, {generations}"
        if self.stop_reason_ != "generations":
            search += f", stopped by {escape.terminal(self.stop_reason_)}"
        heading = f"{type(self).__name__} ({search})"
        small_print = [] if brief else self._small_print()
        notes = [] if brief else listing("Notes", [*map(escape.terminal, self.notes_)])
        parts = [heading, *self._describe(), *small_print, *notes, *self._cautions()]
        return Text("\n\n".join(parts))

    @property
    def target_name_(self) -> str | None:
        """The name of `y`, if it had one."""
        check_is_fitted(self)
        return self._target.name

    @property
    def set_aside_(self) -> dict[str, str]:
        """The reason for each column that varies but is no input, such as ``"identifier"``."""
        columns = self._fitted_encoding().columns
        return {c.name: c.reason for c in columns if isinstance(c, Unused) and c.reason}

    def __str__(self) -> str:
        return str(self.summary()) if self.__sklearn_is_fitted__() else repr(self)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """In a notebook, a fitted model shows its summary in place of its parameters."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**kwargs)
        text = self.summary()
        return {"text/plain": text, "text/html": f"<pre>{html.escape(text)}</pre>"}

    @abstractmethod
    def _make_problem(self, training: Training, seed: int) -> Problem:
        """The problem that this estimator's method solves."""

    @abstractmethod
    def _find_front(self, problem: Any, result: Result, training: Training) -> tuple[Any, int]:
        """The models that `use_front` offers, which hold no rows, and the chosen one's place."""

    @abstractmethod
    def _describe(self) -> list[str]:
        """The summary's main paragraphs."""

    @abstractmethod
    def _small_print(self) -> list[str]:
        """The summary's lists of held and imputed values."""

    def _cautions(self) -> list[str]:
        """What anyone who reads the model's outputs must know."""
        if self._fitted_with.get("class_weight") is None:
            return []
        return ["The classes were weighted in fitting, so the probabilities are not risks."]

    def _check_parameters(self) -> None:
        """Raise `ValueError` for the first parameter that its annotation or method rules out."""
        if not isinstance(self.method, str) or self.method not in self._SCALES:
            hint = suggest(self.method, self._SCALES)
            hint = hint if hint.endswith("?") else f"Choose {' or '.join(self._SCALES)}."
            raise ValueError(f"Unknown method {self.method!r}. {hint}")
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if value is not None and name in _FORMS and not _FORMS[name][0](value):
                raise ValueError(f"{name} must be {_FORMS[name][1]}; got {value!r}.")
            check_value(name, value, field.type)
            is_unused = self.method == "paper" and name in _NOT_IN_THE_PAPERS
            if is_unused and not np.array_equal(value, np.asarray(field.default)):
                raise ValueError(
                    f"{name} is no part of method='paper', which has no use for it. Leave it at "
                    f"{field.default!r}, or use method={next(iter(self._SCALES))!r}."
                )
        if isinstance(weights := getattr(self, "class_weight", None), Mapping):
            for label, weight in weights.items():
                check_value(f"class_weight[{label!r}]", weight, NonNegative)
        else:
            check_value("class_weight", weights, Literal["balanced"] | None)
        if not isinstance(self.random_state, GENERATORS):
            check_value("random_state", self.random_state, Natural | None)

    def _fit_rows(self, training: Training, seed: int, callbacks: list[Any], end: float) -> Any:
        """Search until the `end` at most. Return the chosen model, unless time ran out."""
        problem, result = self._make_problem(training, seed), None
        # A problem with a deadline of its own can stop, and has a model, within a generation.
        deadline = getattr(problem, "_deadline", Deadline())
        deadline.at = end
        try:
            toolbox = problem.toolbox(self.strategy)
            configure(toolbox, self.parts or {})
            result = evolve(
                toolbox,
                population_size=self.population_size or problem.population_size,
                generations=problem.generations if self.generations is None else self.generations,
                seed=seed,
                time_limit=None if math.isinf(end) else max(end - time.monotonic(), 0.0),
                callbacks=[*callbacks, Progress()] if self.verbose else callbacks,
            )
            if deadline.was_met:  # perhaps in what was the last generation anyway
                result.stop_reason = "time"
            self._store(problem, result, training)
        except KeyboardInterrupt as interrupt:
            deadline.at, result = time.monotonic(), result or getattr(interrupt, "result", None)
            if result is None and hasattr(problem, "_deadline"):
                result = evolve(problem.toolbox(), population_size=1, generations=0, seed=seed)
                result.stop_reason = "interrupt"
            if result is not None:
                self._store(problem, result, training)
            raise
        return None if self.stop_reason_ == "time" else self._current

    def _store(self, problem: Problem, result: Result, training: Training) -> None:
        self._front, self._chosen = self._find_front(problem, result, training)
        reason = str(result.stop_reason)
        self._set_fitted(training.encoding, training.target, result.logbook, reason, training.notes)

    def _set_fitted(
        self, encoding: Encoding, target: Target, logbook: Logbook, reason: str, notes: list[str]
    ) -> None:
        self._fitted_with = {field.name: getattr(self, field.name) for field in fields(self)}
        self._encoding, self._target = encoding, target
        self.logbook_, self.stop_reason_, self.notes_ = logbook, reason, notes

    @property
    def _current(self) -> Any:
        """The model of the front that is in use."""
        check_is_fitted(self)
        return self._front[self._chosen]

    def _table(self, X: Any) -> pd.DataFrame:
        return self._fitted_encoding().match(X, self)


@dataclass(kw_only=True, eq=False, repr=False)
class EvolvedClassifier(ClassifierMixin, EvolvedEstimator):
    """Labels and probabilities, both from `decision_function`, so that all three agree.

    Each model of the front has `scores`, which times its `sharpness` are log-odds, and a
    `threshold`, which is None if the likelier class is predicted.
    """

    class_weight: dict[Any, float] | str | None = None
    threshold: Probability | Literal["auto"] | None = None

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        check_is_fitted(self)
        assert self._target.classes is not None
        return self._target.classes

    @property
    def threshold_(self) -> float:
        """For two classes, the probability of ``classes_[1]`` above which it is predicted."""
        if len(self.classes_) != 2:
            raise AttributeError("Only a model of two classes has a threshold_.")
        return self._current.threshold or 0.5

    def decision_function(self, X: Any) -> np.ndarray:
        """Evaluate the equation or the network. A `threshold` does not change its value.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            For two classes one score, which is positive where ``classes_[1]`` is the likelier and,
            but for the paper's equation, is its log-odds. For more, a score for each class.
        """
        return self._current.scores(self._table(X))

    def predict(self, X: Any) -> np.ndarray:
        """Predict a class for each row.

        It is the likeliest class or, of two, the second where its probability is above
        `threshold_`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            A DataFrame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (rows,)
            Labels from `classes_`.
        """
        scores = self.decision_function(X) - cutoff(self._current)
        return self.classes_[per_class(scores).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each row's probability of each class.

        After a fit with `class_weight`, these are the probabilities in a population that has
        the weighted classes' shares, and no longer risks in yours.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, classes)
            A column for each of `classes_`.
        """
        return softmax(per_class(self.decision_function(X)) * self._current.sharpness, axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy, for labels of any type.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
        y : array-like of shape (rows,)
            The true labels.
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        float
            The share of the rows that `predict` gets right.
        """
        predicted = self.predict(X)
        correct = predicted == target_values(y, len(predicted))
        return float(np.average(correct, weights=sample_weight))

    def _store(self, problem: Problem, result: Result, training: Training) -> None:
        super()._store(problem, result, training)
        self._front = [replace(m, threshold=self._threshold_for(m, training)) for m in self._front]

    def _threshold_for(self, model: Any, training: Training) -> float | None:
        if self.threshold != "auto":
            return None if self.threshold is None else float(self.threshold)
        own = (np.flatnonzero(training.y == label) for label in (0, 1))
        rows = np.concatenate([one[:: len(one) // _THRESHOLD_ROWS + 1] for one in own])
        with warnings.catch_warnings(action="ignore"):  # `fit` has spoken of these rows already
            log_odds = model.scores(training.table.iloc[rows]) * model.sharpness
        return best_threshold(log_odds, training.y[rows], training.sample_weight[rows])


def imputations(columns: Iterable[Any]) -> list[str]:
    """A summary's paragraph on what stands in for missing cells, if any column is in use."""
    return listing("Missing values are imputed as", [*map(imputation, columns)])


def listing(heading: str, lines: list[str]) -> list[str]:
    """A summary's paragraph of indented lines, or nothing if there are none."""
    if len(lines) > _LINES_SHOWN:
        lines = [*lines[:_LINES_SHOWN], f"and {len(lines) - _LINES_SHOWN:,} more"]
    return [heading + "\n" + textwrap.indent("\n".join(lines), "    ")] if lines else []


def _draw_seed(random_state: Any) -> int:
    """One seed for a whole fit. As in scikit-learn, None draws it from NumPy's global state."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) == 1


# What an annotation cannot say: a test of the value, and its description.
_FORMS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(["simplicity", "fairness"], (lambda value: value != math.inf, "finite")),
    "threshold": (
        lambda value: value == "auto" or (isinstance(value, Real) and 0 < float(value) < 1),
        "a probability between 0 and 1, 'auto' or None",
    ),
    "force": (_is_list, "a list such as ['age', 'age*dose']"),
    "keep": (_is_list, "a list such as ['store_id']"),
    "parts": (lambda parts: isinstance(parts, Mapping), "a dict such as {'mate': 'sbx'}"),
}
