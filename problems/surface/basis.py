"""Every factor that a search may use, each under a number that a gene can hold."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import combinations_with_replacement, product
from math import comb, log, prod, sqrt

import numpy as np

from evoframe._support.arrays import Array
from evoframe.problems.surface.expression import evaluate
from evoframe.problems.surface.factors import Factor, roundest, summarise
from evoframe.problems.surface.model import Monomial

_MOST_KNOTS = 48
_ROWS_PER_KNOT, _FEW_VALUES = 8, 12
_KNOT_MOVES = (-5, -2, -1, 1, 2, 5)
_MOST_LEVELS = 300  # of one category, the commonest first
_MOST_LEVELS_IN_SETS = 36  # a set's number has a bit for each, and genes are exact up to 2⁵³
_LOG_RATIO = 2.0  # over a narrower span, a logarithm is as good as straight
_MOST_CODES = 4  # so few whole numbers in a row are ranks or codes, and get no logarithm
_LONG_TAIL = 0.5  # the skewness that a logarithm must take away
_CACHED_CELLS = 2**22
# What a factor costs the first time that a model uses it, in deviance.
_SURCHARGES = {"log": 1.0, "above": 4.0, "below": 4.0, "step": 6.0, "missing": 2.0}
_NEARLY_STRAIGHT = 8.0  # for a hinge that is level on few rows, and so may pass for a line
_PER_SET = 0.6
_MOST_FORCED = 2_000


class Basis:
    """The factors on offer, and their values on the rows that the search sees.

    Values are scaled, so that coefficients are comparable. Sets of levels are too many to list:
    their numbers follow those of `factors`, with a bit for each level.

    Attributes
    ----------
    factors : list of Factor
    mains : list of int
        The straight lines and single levels, which a linear model would use.
    groups : list of int
        For each column. Two different factors of one group are never multiplied.
    least_rows : int
        A term must be other than zero in so many rows.
    """

    def __init__(self, X: Array, groups: Sequence[int], least_rows: int) -> None:
        self.n_rows = len(X)
        self.groups, self.least_rows = list(groups), least_rows
        self.fills: dict[int, float] = {}
        self.factors: list[Factor] = []
        self.mains: list[int] = []
        self.indicators: set[int] = set()
        self.long_tailed: set[int] = set()
        self.twins: dict[int, int] = {}  # a column's straight line and its logarithm, both ways
        self.by_form: list[dict[str, list[int]]] = [{} for _ in self.groups]
        self.set_levels: dict[int, list[int]] = {}  # by column, the single levels that sets join
        self._scales: list[float] = []
        self._surcharges: list[float] = []
        self._set_starts: list[int] = []
        self._sets: dict[int, tuple[int, list[int]]] = {}
        self._set_factors: dict[int, Factor] = {}
        self._X = np.asfortranarray(X)
        self._cache: dict[int, Array] = {}
        self.size = 0

    @classmethod
    def of_columns(cls, X: Array, groups: Array) -> Basis:
        """The columns as they are, each under its own number."""
        low, high = X.min(axis=0), X.max(axis=0)
        two_valued = ((low == X) | (high == X)).all(axis=0)
        own = -1 - np.arange(X.shape[1])
        codes = np.unique(groups, return_inverse=True)[1]
        basis = cls(X, np.where(two_valued, codes, own).tolist(), least_rows=1)
        for column, varies in enumerate(high > low):
            basis._add(Factor(column), main=varies, indicator=two_valued[column])
        return basis

    @classmethod
    def of_shapes(
        cls, X: Array, sample: Array, shapes: Collection[str], categories: Collection[int]
    ) -> Basis:
        """Factors of the given shapes for the columns of `X`, valued on a `sample` of its rows."""
        basis = cls(sample, range(X.shape[1]), int(np.clip(sqrt(len(sample)) / 3, 2, 20)))
        for column in range(X.shape[1]):
            if column in categories:
                basis._add_levels(column, sets="levels" in shapes)
            else:
                basis._add_number(column, X[:, column], shapes)
        for singles in basis.set_levels.values():
            basis._set_starts.append(basis.size)
            basis.size += 2 ** len(singles)
        return basis

    def factor(self, code: int) -> Factor:
        if code < len(self.factors):
            return self.factors[code]
        if code not in self._set_factors:
            column, members = self._members(code)
            levels = tuple(sorted(self.factors[single].levels[0] for single in members))
            self._set_factors[code] = Factor(column, "levels", levels=levels)
        return self._set_factors[code]

    def scale(self, code: int) -> float:
        """What a factor's values are divided by."""
        return self._scales[code] if code < len(self.factors) else 1.0

    def is_indicator(self, code: int) -> bool:
        return code in self.indicators or code >= len(self.factors)

    def surcharge(self, code: int) -> float:
        """The price of having picked this factor among its column's."""
        if code < len(self.factors):
            return self._surcharges[code]
        column, members = self._members(code)
        return _set_surcharge(len(self.set_levels[column]), len(members))

    def values(self, code: int) -> Array:
        if code not in self._cache:
            if len(self._cache) * self.n_rows > _CACHED_CELLS:
                self._cache.clear()
            self._cache[code] = self._on(self._X, code)
        return self._cache[code]

    def products(self, monomials: Sequence[Monomial], X: Array | None = None) -> Array:
        """A row of values for each monomial, on the search's rows or else on those of `X`."""
        read: Callable[[int], Array] = self.values
        if X is not None:
            read = {code: self._on(X, code) for code in set().union(*monomials)}.__getitem__
        products = np.empty((len(monomials), self.n_rows if X is None else len(X)))
        for row, monomial in zip(products, monomials, strict=True):
            row[:] = read(monomial[0]) if monomial else 1
            for code in monomial[1:]:
                row *= read(code)
        return products

    def set_of(self, column: int, singles: Collection[int]) -> int:
        """The number of the factor that joins some single levels of a column."""
        if len(singles) == 1:
            return next(iter(singles))
        bits = sum(1 << bit for bit, one in enumerate(self.set_levels[column]) if one in singles)
        return self._set_starts[list(self.set_levels).index(column)] + bits

    def is_set(self, code: int) -> bool:
        return code >= len(self.factors)

    def crosses(self, one: int, other: int) -> bool:
        """Whether two sets share levels, and each has some that the other lacks."""
        first, second = (set(self._members(code)[1]) for code in (one, other))
        return bool(first & second and first - second and second - first)

    def parts(self, code: int, others: list[int]) -> list[int]:
        """What a set shares with each of `others`, what it leaves of each, and the rest of it."""
        column, members = self._members(code)
        sets = [set(self._members(other)[1]) for other in others]
        parts = [part for one in sets for part in (one & set(members), one - set(members))]
        parts.append(set(members).difference(*sets))
        return [self.set_of(column, part) for part in parts if part]

    def neighbours(self, code: int) -> list[int]:
        """Factors of the same column: with a knot moved, another form, or a level more or less."""
        factor = self.factor(code)
        if factor.form == "levels":
            return list(self._other_sets(code, factor.column))
        found = []
        for form, codes in self.by_form[factor.column].items():
            if len(codes) == 1:
                found += codes
                continue
            knot = factor.knot - factor.shift
            nearest = bisect_right(codes, knot, key=lambda one: self.factors[one].knot) - 1
            moves: Sequence[int] = _KNOT_MOVES if form == factor.form else (0,)
            if factor.form in ("linear", "log") and form != "step":
                moves = (-len(codes) // 4, 0, len(codes) // 4)
            found += [codes[min(max(nearest + move, 0), len(codes) - 1)] for move in moves]
        return [other for other in dict.fromkeys(found) if other != code]

    def _other_sets(self, code: int, column: int) -> Iterator[int]:
        singles = self.set_levels.get(column, [])
        members = {code} if code < len(self.factors) else set(self._members(code)[1])
        if members <= set(singles):
            for other in (*(members ^ {one} for one in singles), set(singles) - members):
                if 0 < len(other) < len(singles):
                    yield self.set_of(column, other)

    def _members(self, code: int) -> tuple[int, list[int]]:
        """The column of a set, and its single levels."""
        if code not in self._sets:
            position = bisect_right(self._set_starts, code) - 1
            column, bits = list(self.set_levels)[position], code - self._set_starts[position]
            singles = self.set_levels[column]
            members = [one for bit, one in enumerate(singles) if bits >> bit & 1]
            self._sets[code] = column, members or singles[:1]
        return self._sets[code]

    def _on(self, X: Array, code: int) -> Array:
        return evaluate(self.factor(code).expression(), X, self.fills) / self.scale(code)

    def _add(
        self, factor: Factor, scale: float = 1.0, *, main: bool = False, indicator: bool = False
    ) -> None:
        code = len(self.factors)
        self.factors.append(factor)
        self._scales.append(scale)
        self._surcharges.append(_SURCHARGES.get(factor.form, 0.0))
        self.size += 1
        self.by_form[factor.column].setdefault(factor.form, []).append(code)
        if main:
            self.mains.append(code)
        if indicator:
            self.indicators.add(code)

    def _is_supported(self, count: int) -> bool:
        return self.least_rows <= count <= self.n_rows - self.least_rows

    def _add_levels(self, column: int, *, sets: bool) -> None:
        levels, counts = np.unique(self._X[:, column], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:_MOST_LEVELS] if len(levels) != 2 else [1]
        for at in order:
            if self._is_supported(counts[at]):
                factor = Factor(column, "levels", levels=(int(levels[at]),))
                self._add(factor, main=True, indicator=True)
        singles = self.by_form[column].get("levels", [])
        if sets and len(singles) > 2:
            self.set_levels[column] = singles[:_MOST_LEVELS_IN_SETS]

    def _add_number(self, column: int, all_cells: Array, shapes: Collection[str]) -> None:
        known = all_cells[~np.isnan(all_cells)]
        if not len(known) or not np.ptp(known):
            return
        self.fills[column], centre, scale = summarise(known)
        blank = np.isnan(self._X[:, column])
        cells = np.where(blank, self.fills[column], self._X[:, column])
        if "missing" in shapes and self._is_supported(int(blank.sum())):
            self._add(Factor(column, "missing"), indicator=True)
        distinct, counts = np.unique(cells, return_counts=True)
        if len(distinct) <= 2:
            if self._is_supported(counts[0]):
                self._add(Factor(column, knot=centre), scale, main=True, indicator=True)
            return
        if "linear" in shapes:
            self._add(Factor(column, knot=centre), scale, main=True)
        is_code = (
            len(distinct) <= _MOST_CODES and (np.diff(distinct) == 1).all() and "linear" in shapes
        )
        if "log" in shapes and not is_code and (shift := _log_shift(known)) is not None:
            logs = np.log(cells + shift)
            middle, spread = float(np.exp(logs.mean())), float(logs.std())
            reference = roundest(middle, middle * min(spread, 1) / 4)
            self._add(Factor(column, "log", reference, shift), spread, main="linear" not in shapes)
        if "hinge" in shapes or "step" in shapes:
            self._add_bends(column, np.sort(cells), scale, shapes)
        forms = self.by_form[column]
        if "log" in forms and "linear" in forms:
            (line,), (logarithm,) = forms["linear"], forms["log"]
            self.twins |= {line: logarithm, logarithm: line}
        if "log" in forms and _skew(cells) > abs(_skew(logs)) + _LONG_TAIL:
            self.long_tailed.update(*(forms.get(form, ()) for form in ("linear", "log", "above")))

    def _add_bends(
        self, column: int, ordered: Array, scale: float, shapes: Collection[str]
    ) -> None:
        knots = _knots(ordered)
        under = np.searchsorted(ordered, knots, "left").tolist()
        over = (self.n_rows - np.searchsorted(ordered, knots, "right")).tolist()
        for knot, n_under, n_over in zip(knots, under, over, strict=True):
            if "step" in shapes and self._is_supported(n_over):
                self._add(Factor(column, "step", knot), indicator=True)
            if "hinge" in shapes and min(n_under, n_over) >= self.least_rows:
                for form, n_level in (
                    ("above", self.n_rows - n_over),
                    ("below", self.n_rows - n_under),
                ):
                    self._add(Factor(column, form, knot), scale)
                    self._surcharges[-1] += _NEARLY_STRAIGHT * (n_level < self.n_rows / 8)


@cache
def _set_surcharge(n_levels: int, n_members: int) -> float:
    return max(_PER_SET * 2 * log(comb(n_levels, n_members) / n_levels), 1.0)


def _skew(values: Array) -> float:
    deviations = (values - values.mean()) / np.ptp(values)
    squares = deviations**2
    return float(squares @ deviations / len(values) / squares.mean() ** 1.5)


def _log_shift(values: Array) -> float | None:
    """What to add to a column before its logarithm, or None if it should have none."""
    low = values.min()
    if low > 0:
        return 0.0 if values.max() > _LOG_RATIO * low else None
    if low < 0 or values.mean() < 1.1 * np.median(values):
        return None
    small = float(np.quantile(values[values > 0], 0.1))
    return roundest(small, small / 2)


def _knots(ordered: Array) -> list[float]:
    """Round numbers near evenly spaced quantiles, or at each value if there are few."""
    n_rows, distinct = len(ordered), np.unique(ordered)
    count = int(np.clip(n_rows // _ROWS_PER_KNOT, 4, _MOST_KNOTS))
    lows = highs = distinct[:-1]
    if len(distinct) > max(count, min(n_rows // 3, _FEW_VALUES)):
        places = np.arange(1, count) * n_rows / count
        lows, highs = (ordered[(places + s * n_rows / count).astype(int)] for s in (-0.5, 0.5))
    following = distinct[np.minimum(np.searchsorted(distinct, lows) + 1, len(distinct) - 1)]
    highs = np.maximum(highs, lows + 0.3 * (following - lows))
    spans = zip(lows.tolist(), highs.tolist(), strict=True)
    return sorted({max(_round_knot((a + b) / 2, (b - a) / 2), a) for a, b in spans})


def _round_knot(middle: float, tolerance: float) -> float:
    """The roundest number in reach, where 35 counts as rounder than 34."""
    plain, by_fives = roundest(middle, tolerance), roundest(2 * middle, 2 * tolerance) / 2
    digits = [len(f"{one:.14e}".partition("e")[0].rstrip("0")) for one in (plain, by_fives)]
    return by_fives if digits[1] <= digits[0] and roundest(plain, tolerance * 5) != plain else plain


class UnusableColumnError(ValueError):
    """A forced column gives no factor. `column` is its number."""

    def __init__(self, column: int, name: object = None) -> None:
        super().__init__(
            f"force names column {column if name is None else name!r}, which gives no term: it "
            "is constant, its values rest on too few rows, or shapes lacks 'linear'."
        )
        self.column = column


def forced_terms(basis: Basis, force: Sequence[Sequence[int]], full_degree: int) -> list[Monomial]:
    """The products of the columns in each entry of `force`, and all terms up to `full_degree`."""
    contrasts = [_contrasts(basis, column) for column in range(len(basis.by_form))]
    codes = [code for own in contrasts for code in own]
    for column in {column for columns in force for column in columns}:
        if not 0 <= column < len(contrasts) or not contrasts[column]:
            raise UnusableColumnError(column)
    choices = [[contrasts[column] for column in columns] for columns in force]
    count = comb(len(codes) + full_degree, full_degree) + sum(prod(map(len, c)) for c in choices)
    if count > _MOST_FORCED:
        raise ValueError(
            f"force and full_degree ask for up to {count:,} terms, and at most {_MOST_FORCED:,} "
            "can be kept. Lower full_degree, or use fewer columns."
        )
    named = (tuple(sorted(one)) for choice in choices for one in product(*choice))
    terms = [*polynomial_terms(basis, codes, full_degree), *named]
    # The square of a column of two values, or of a category, is that column again.
    terms = [one if makes_sense(basis, one) else _without_powers(basis, one) for one in terms]
    terms = [
        term
        for term in dict.fromkeys(terms)
        if makes_sense(basis, term) and basis.products([term]).any()
    ]
    if len(terms) >= basis.n_rows:
        raise ValueError(
            f"force and full_degree keep {len(terms) + 1:,} terms, which {basis.n_rows:,} rows "
            "cannot determine. Lower full_degree, or force fewer terms."
        )
    return terms


def polynomial_terms(basis: Basis, codes: Sequence[int], degree: int) -> list[Monomial]:
    """Every product of up to `degree` of these factors, but for those that say nothing new."""
    products = (
        product
        for order in range(1, degree + 1)
        for product in combinations_with_replacement(sorted(codes), order)
    )
    return [product for product in products if makes_sense(basis, product)]


def makes_sense(basis: Basis, product: Monomial) -> bool:
    """Whether a product has no power of an indicator, and no two levels of one category."""
    groups = [basis.groups[basis.factor(c).column] for c in product if basis.is_indicator(c)]
    return len(set(groups)) == len(groups)


def _contrasts(basis: Basis, column: int) -> list[int]:
    """A column's main effects. The commonest level of a category is left to the constant."""
    forms = basis.by_form[column]
    codes = [code for own in forms.values() for code in own if code in basis.mains]
    covers_all = "levels" in forms and sum(basis.values(c).sum() for c in codes) == basis.n_rows
    return codes[1:] if covers_all else codes


def _without_powers(basis: Basis, term: Monomial) -> Monomial:
    return tuple(
        code
        for at, code in enumerate(term)
        if not basis.is_indicator(code) or code not in term[:at]
    )
