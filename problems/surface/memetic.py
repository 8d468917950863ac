"""The memetic response surface: evolution searches the terms, and a local search fits them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import log
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evoframe._support.annotations import Array, Count, Natural, NonNegative, Range, check_value
from evoframe._support.limits import require_memory
from evoframe._support.messages import suggest
from evoframe.core import Block, Genome, Result
from evoframe.problems.surface.basis import Basis
from evoframe.problems.surface.evidence import prepared_search
from evoframe.problems.surface.extrapolation import Extrapolate, Extrapolation
from evoframe.problems.surface.factors import SHAPES
from evoframe.problems.surface.laws import best_law
from evoframe.problems.surface.local_search import Deadline, Rng, TermProblem
from evoframe.problems.surface.losses import Design, newton
from evoframe.problems.surface.model import LINK_POWERS, FrontRow, Surface, Term, row_blocks
from evoframe.problems.surface.screening import Screen
from evoframe.problems.surface.search import FittedModel, Search, Space, TermKey, Terms
from evoframe.problems.training import Task, TrainingSet

Degree = Annotated[int, Range(1, 12)] | Literal["auto"]
FullDegree = Annotated[int, Range(1, 12)] | None
Link = Literal["auto", "identity", "log", "poisson", "reciprocal", "sqrt"]

_AUTO_DEGREE, _LARGEST_INPUT = 4, 1e6
_SEARCH_CELLS, _SEARCH_ROWS = 2_000_000, (2_000, 15_000)  # what the search sees of a table
_LEAST_SPREAD = 0.15  # of a target over its mean; with less, a logarithm is as good as straight
_MANY_EQUATIONS, _MANY_CELLS = 8, 300_000
_TERMS_PER_EQUATION, _SPARE_TERMS, _MOST_TERMS = 40, 10, 150
# The front has so many sizes beyond the chosen one, so many are grown from the constant too, and
# a model of more terms than the last skips sizes.
_LARGER, _GROWN, _EVERY_SIZE = 3, 5, 50


class MemeticSurfaceProblem(TermProblem):
    """A short equation whose terms are evolved and whose coefficients are fitted.

    The objectives are the deviance and the price of the terms, and their sum is minimised. The
    genome is a row of slots, each a dual gene with its equation and its term's factors.

    Parameters
    ----------
    X : array of shape (rows, inputs)
        Without `shapes`, numeric and already scaled, with indicators as 0 and 1. With `shapes`,
        in any units, with NaN for a missing number. On a large table the search sees a sample of
        the rows, and `decode` refits on all of them.
    y : array of shape (rows,)
    degree : int or "auto"
        The most factors in a term; "auto" is 4. More factors cost more.
    simplicity : float
        Multiplies every price: above 1 for simpler models, below 1 for richer ones.
    max_terms : int, optional
        For all equations together, constants included. By default 40 for each equation, or
        room for every input if that is more, up to about 150.
    task : {"classification", "regression"}
        Two classes give log-odds, more give softmax scores, and regression gives a mean.
    sample_weight : array of shape (rows,), optional
    groups : array of shape (inputs,), optional
        Without `shapes`: equal for the indicators of one category, which are never multiplied.
    row_groups : array of shape (rows,), optional
        Equal for rows that belong together. Terms are then chosen and shrunk for new groups.
    seed : int
        For the sample of rows, and for `front`.
    shapes : collection of {"linear", "log", "hinge", "step", "levels", "missing", "power"}
        The factors on offer. With it the problem centres the columns itself, learns from rows
        left out how much to shrink and to select, and holds its surfaces near the training
        ranges. Without it, the terms are plain products of the columns.
    categories : collection of int
        With `shapes`: the columns that hold a level's number, from 0 up.
    link : {"identity", "log", "poisson", "reciprocal", "sqrt", "auto"}
        For regression, as in `Surface`.
    force : sequence of tuples of int
        Columns whose product is in every model, such as ``[(0,), (0, 2)]``.
    full_degree : int, optional
        Every term up to this degree is in every model.
    extrapolate : bool or "auto"
        With `shapes`: whether surfaces follow their equations beyond the training ranges. Under
        "auto", the rows decide how far.
    dates : collection of int
        The columns that count days. Under "auto", their trends go on at their recent slopes.

    Examples
    --------
    >>> from evoframe import evolve
    >>> X = np.random.default_rng(0).uniform(0, 100, (300, 2))
    >>> y = 5 + 2 * np.maximum(X[:, 1] - 40, 0)
    >>> problem = MemeticSurfaceProblem(X, y, task="regression", shapes=["linear", "hinge"])
    >>> result = evolve(problem.toolbox(), population_size=4, generations=2, seed=0)
    >>> problem.decode(result.best).equation()
    'y = 5 + 2·max(0, x1 − 40)'
    """

    population_size = 8
    generations = 6

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        degree: int | Literal["auto"] = "auto",
        simplicity: float = 1.0,
        max_terms: int | None = None,
        task: Task = "classification",
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        row_groups: ArrayLike | None = None,
        seed: int = 0,
        shapes: Collection[str] | None = None,
        categories: Collection[int] = (),
        link: Link = "identity",
        force: Sequence[Sequence[int]] = (),
        full_degree: int | None = None,
        extrapolate: Extrapolate = "auto",
        dates: Collection[int] = (),
    ) -> None:
        check_value("degree", degree, Degree)
        check_value("simplicity", simplicity, NonNegative)
        check_value("max_terms", max_terms, Count | None)
        check_value("seed", seed, Natural)
        check_value("link", link, Link)
        check_value("full_degree", full_degree, FullDegree)
        check_value("extrapolate", extrapolate, Extrapolate)
        check_shapes(shapes)
        X, shaped = np.asarray(X, dtype=float), shapes is not None
        has_blanks = shaped and np.isnan(X).any()
        known = np.where(np.isnan(X), 0, X) if has_blanks else X
        data = TrainingSet.checked(known, y, sample_weight, task, row_groups)
        if has_blanks:
            data = replace(data, X=X if sample_weight is None else X[np.asarray(sample_weight) > 0])
        self._data, self._seed, self._link, self._links = data, seed, link, _links(link, data)
        is_free = "power" in (shapes or ()) and not (force or full_degree)
        self._seeks_laws = is_free and data.classes is None and link not in ("log", "poisson")
        if link in LINK_POWERS and not self._seeks_laws:
            raise ValueError(f"link={link!r} needs the shape 'power', and no forced terms.")
        self._extrapolation = Extrapolation(data, extrapolate, dates)
        n_inputs, n_equations = data.X.shape[1], data.n_equations
        sample = data.subsample(int(np.clip(_SEARCH_CELLS // (n_inputs + 1), *_SEARCH_ROWS)), seed)
        advice = "Use fewer columns or classes, or lower max_terms."
        require_memory(len(sample.y) * n_inputs * 64, f"A search over {n_inputs:,} inputs", advice)
        groups = None if shaped else _checked_groups(groups, data.X, categories)
        basis = Basis(sample.X, data.X, shapes, set(categories), groups)
        if shaped:
            # Evolution gains most with a few classes, and costs most on large tables.
            n_inputs, size = len(basis.mains), (3, 2) if data.classes is None else (6, 4)
            size = (2, 2) if n_equations > _MANY_EQUATIONS else size
            self.population_size, self.generations = (2, 1) if data.X.size > _MANY_CELLS else size

        needed = max([full_degree or 1, *map(len, force)])
        if (degree := max(_AUTO_DEGREE, needed) if degree == "auto" else degree) < needed:
            raise ValueError(
                f"force or full_degree keeps a term of degree {needed}, which degree={degree} "
                "forbids. Raise degree, or leave it at 'auto'."
            )
        forced = basis.forced(force, full_degree or 0) if force or full_degree else []
        fixed = {(equation, one): 0.0 for one in [(), *forced] for equation in range(n_equations)}
        n_slots = _count_slots(max_terms, sample, n_inputs, len(fixed))
        what = f"A search over {n_inputs:,} inputs with up to {n_slots:,} terms"
        require_memory(32 * (len(sample.y) * (n_inputs + 2 * n_slots) + n_slots**2), what, advice)
        self._deadline = Deadline()
        limits = fixed, degree, n_slots, simplicity, shaped, self._deadline
        self._space = Space(sample, basis, Screen(basis, degree), *limits)
        # The first slots are pinned to the equations' constants. A factor of −1 stands for none.
        pinned = (slots := np.arange(n_slots)) < n_equations
        whole, last = partial(Block, integer=True), np.where(pinned, -1, basis.size - 1)
        self.genome = Genome(
            Block("selectors", n_slots, pinned, 1),
            Block("coefficients", n_slots),
            whole("equations", n_slots, slots * pinned, np.minimum(slots, n_equations - 1)),
            *(whole(f"factor_{i + 1}", n_slots, -1, last) for i in range(degree)),
            interleaved=True,
        )

    def evaluate(self, genes: Array) -> Array:
        """Return the deviance and the price of each row of genes."""
        models = (FittedModel(self._search, self.terms(row), refit=False) for row in genes)
        # Rounded, so that the last digits of a fit do not choose among equal models.
        return np.round([(model.deviance, model.cost - model.deviance) for model in models], 4)

    def terms(self, genes: Array) -> dict[TermKey, float]:
        """Read one row of genes: each present (equation, monomial), with its coefficient."""
        found = super().terms(genes).items()
        terms = {(at, tuple(sorted(int(f) for f in own if f >= 0))): c for (at, own), c in found}
        return self._space.fixed | terms

    def genes(self, terms: Terms) -> Array:
        """Write terms as one row of genes, leaving out any for which there is no slot."""
        return super().genes(self._space.fixed | dict(sorted(terms.items())))

    def model(self, terms: Terms) -> FittedModel:
        """Fit terms, starting from the coefficients that they have."""
        return FittedModel(self._search, terms)

    def decode(self, individual: Any) -> Surface:
        """Return the individual's surface, refitted on all rows if the search saw a sample."""
        return self._surface(self.terms(super().decode(individual)))

    def front(self, result: Result) -> list[FrontRow]:
        """Return the best surface at each size, up to a few beyond the run's own choice.

        With the shape "power", a second run of the same size looks for a law, which is the
        chosen row if it costs less.
        """
        genes = self.genome.to_array([result.best, *result.population])
        chosen, *others = (self.model(self.terms(row)) for row in genes)
        models = _by_size(chosen, others, self.model({}), np.random.default_rng(self._seed))
        rows = [self._rated(self._surface(one.coefficient_of), one is chosen) for one in models]
        run = {"population_size": len(others), "generations": result.logbook[-1]["gen"]}
        space = self._space._replace(simplicity=self._space.simplicity * self._search.design_effect)
        rival, price = rows[models.index(chosen)].surface, chosen.cost - chosen.deviance
        given = rival, price, space, self._link, self._extrapolation.dates
        if not (self._seeks_laws and (law := best_law(*given, seed=self._seed, **run))):
            return rows
        own = self._rated(self._extrapolation.held(law, self._space.basis.fills), True)
        shorter = [row for row in rows if row.n_terms < own.n_terms and row.loss > own.loss]
        longer = [row for row in rows if row.n_terms > own.n_terms and row.loss < own.loss]
        return [row._replace(chosen=row is own) for row in (*shorter, own, *longer)]

    def _starts(self) -> list[Terms]:
        """The terms that `grown_models` grows from. Once time is up, the best seen so far."""
        starts = self._search.starts
        return [self._search.best[1] or starts[-1]] if self._deadline.has_passed() else starts

    @cached_property
    def _search(self) -> Search:
        # Not in the constructor, as it takes time that a deadline must be able to cut short.
        return prepared_search(self._space, self._links)

    def _surface(self, terms: Terms) -> Surface:
        """The terms fitted to all the rows, in the units of the data."""
        search, data, basis = self._search, self._data, self._space.basis
        (equations, monomials), values = zip(*terms, strict=True), np.array([*terms.values()])
        y, is_all = search.targets(data), data is self._space.data

        def designs() -> Iterator[Design]:
            for rows in [slice(None)] if is_all else row_blocks(len(y), len(terms)):
                block = basis.products(monomials, None if is_all else data.X[rows])
                yield Design(block, y[rows], data.weights[rows])

        if not is_all or data.n_equations == 1:  # so that the digits do not depend on the path
            given = search.loss, designs, np.array(equations), search.ridges(terms), values
            values = newton(*given, 1e-12 if is_all else 1e-3).coefficients
        is_plain = search.link == "identity"
        values = values * (data.spread if is_plain else 1)
        values[0] += data.centre if is_plain else log(data.centre)  # the first term is a constant
        sums: list[list[Term]] = [[] for _ in range(data.n_equations)]
        for (equation, monomial), value in zip(terms, values.tolist(), strict=True):
            sums[equation].append(basis.term(value, monomial))
        sums = [sorted(own, key=lambda term: (len(term.factors), term.factors)) for own in sums]
        surface = Surface(sums, data.classes, data.X.shape[1], link=search.link)
        return self._extrapolation.held(surface, basis.fills) if self._space.shaped else surface

    def _rated(self, surface: Surface, chosen: bool) -> FrontRow:
        data, mean = self._data, partial(np.average, weights=self._data.weights)
        if data.classes is None:
            errors = surface.predict(data.X) - data.centre - data.y * data.spread
            squares = float(mean(errors**2))
            return FrontRow(surface, surface.n_terms, squares, squares**0.5, chosen)
        if (scores := surface.decision_function(data.X)).ndim == 1:
            scores = np.array([np.zeros(len(scores)), scores]).T
        loss = mean(np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(scores)), data.y])
        error = mean(scores.argmax(axis=1) != data.y)
        return FrontRow(surface, surface.n_terms, float(loss), float(error), chosen)


def _by_size(
    chosen: FittedModel, others: list[FittedModel], empty: FittedModel, rng: Rng
) -> list[FittedModel]:
    """One model of each size, each better than the last: pruned, grown, or one of `others`."""
    if chosen.out_of_time:
        return [empty, chosen][len(chosen) == len(empty) :]

    def grown(model: FittedModel, steps: int) -> Iterator[FittedModel]:
        for _ in range(steps * (model.n_equations <= _MANY_EQUATIONS)):
            options = [one for at in range(model.n_equations) for one in model.additions(at, rng)]
            if options and not model.out_of_time:
                yield (model := model.changed(add=[max(options)[1]]))

    n_chosen, models = len(chosen) - len(empty), [chosen]
    others = [*others, *grown(empty, min(n_chosen, _GROWN))]
    while left := len(models[0]) - len(empty):
        step = left if chosen.out_of_time else 1 if n_chosen <= _EVERY_SIZE else (left + 3) // 4
        pruned = models[0].pruned(len(models[0]) - step)
        no_better = (one for one in others if one.deviance >= models[0].deviance)
        models.insert(0, min([pruned, *(one for one in no_better if len(one) == len(pruned))]))
    for size in range(len(chosen) + 1, len(chosen) + _LARGER + 1):
        same = (one for one in (*grown(models[-1], 1), *others) if len(one) == size)
        if not (better := [one for one in same if one.deviance < models[-1].deviance]):
            break
        models.append(min(better))
    return models


def check_shapes(shapes: Any) -> None:
    """Raise `ValueError` unless `shapes` is None or lists some of `SHAPES`."""
    if shapes is None:
        return
    if isinstance(shapes, str) or not isinstance(shapes, Collection) or not len(shapes):
        raise ValueError(f"shapes must be a list such as ['linear', 'log']; got {shapes!r}.")
    for shape in shapes:
        if not isinstance(shape, str) or shape not in SHAPES:
            raise ValueError(f"shapes has the unknown shape {shape!r}. {suggest(shape, SHAPES)}")


def _checked_groups(groups: ArrayLike | None, X: Array, categories: Collection[int]) -> Array:
    groups = np.arange(X.shape[1]) if groups is None else np.asarray(groups)
    if groups.shape != X.shape[1:]:
        raise ValueError(f"groups must have one entry for each of the {X.shape[1]} inputs.")
    if len(categories):
        raise ValueError("categories needs shapes. Without it, give indicators and their groups.")
    if max(X.max(), -X.min()) > _LARGEST_INPUT:
        raise ValueError("X must be scaled, or its products overflow. Standardise its columns.")
    return groups


def _links(link: str, data: TrainingSet) -> list[str]:
    """The links to choose among."""
    if link == "identity" or (link == "auto" and data.classes is not None):
        return ["identity"]
    if data.classes is not None:
        raise ValueError(f"link={link!r} is for task='regression'. Classes always get log-odds.")
    y = data.y * data.spread + data.centre
    possible = data.centre > 0 and y.min() >= -1e-12 * np.ptp(y)
    if link != "auto" and not possible:
        raise ValueError(
            f"link={link!r} needs a target that is never negative, and not always zero; its "
            f"lowest value is {y.min():g}. Use link='identity'."
        )
    if link != "auto":
        return ["identity" if link in LINK_POWERS else link]
    if not possible or data.spread < _LEAST_SPREAD * data.centre or not np.ptp(y):
        return ["identity"]
    is_count = np.abs(y - y.round()).max() < 1e-6 and y.min() < 10
    return ["identity", "poisson" if is_count else "log"]


def _count_slots(max_terms: int | None, data: TrainingSet, n_inputs: int, n_fixed: int) -> int:
    """The most terms that a model may have, of which `n_fixed` are constants or forced."""
    n_equations = data.n_equations
    if max_terms is None:
        max_terms = max(_TERMS_PER_EQUATION * n_equations, n_inputs + _SPARE_TERMS)
        max_terms = min(max_terms, _MOST_TERMS + 2 * n_equations)
        max_terms += n_fixed - n_equations
    elif max_terms < n_fixed:
        raise ValueError(
            f"max_terms={max_terms} is less than the {n_fixed} terms that every model has: the "
            f"{n_equations} constants, and any that force and full_degree keep. Raise it."
        )
    # Among many inputs, a few chance ones can fit a few rows exactly.
    rows_per_term = max(2.0, log(max(n_inputs, 1)))
    return min(max_terms, max(n_equations + max(int(len(data.y) / rows_per_term), 1), n_fixed))
