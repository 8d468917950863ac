"""Response surfaces: short equations whose terms evolution chooses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from evoframe._support.messages import warn
from evoframe.core import Result
from evoframe.estimators.base import EvolvedClassifier
from evoframe.estimators.equation.intervals import intervals
from evoframe.estimators.surface_base import ResponseSurface, check_level, not_in_file
from evoframe.estimators.training import Training
from evoframe.problems import Problem
from evoframe.problems.surface.memetic import Link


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
        check_level(level)
        if self._current.quantiles is None:
            raise not_in_file("an interval")
        return intervals(self._current, self._table(X), level)
