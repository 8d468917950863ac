"""Every factor that a search may use, each under a number that a gene can hold."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, combinations_with_replacement, product
from math import comb, log, prod, sqrt
from typing import Any, NamedTuple

import numpy as np

from evoframe._support.annotations import Array
from evoframe.problems.surface.factors import Factor, evaluate, roundest, summarise
from evoframe.problems.surface.model import ColumnError, Monomial, Term, unscaled

Shapes = Collection[str]

_MOST_KNOTS, _ROWS_PER_KNOT, _FEW_VALUES = 48, 8, 12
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
_PER_SET = 1.2
_MOST_FORCED = 2_000
_GIVES_NO_TERM = (
    "force names column {!r}, which gives no term: it is constant, its values rest on too few "
    "rows, or shapes lacks 'linear'."
)


class Memo(dict[Any, Any]):
    """A function's results by argument. Unlike `functools.cache`, it can be pickled."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __missing__(self, key: Any) -> Any:
        return self.setdefault(key, self._function(key))


class Entry(NamedTuple):
    factor: Factor
    scale: float  # what its values are divided by, so that coefficients are comparable
    surcharge: float  # the price of having picked it among its column's
    is_indicator: bool
    members: frozenset[int] = frozenset()  # the single levels of a set


class Basis:
    """The `entries` on offer by number, and their values on the rows that the search sees.

    Sets of levels are too many to list: their numbers follow the others, with a bit for each level.
    Without `shapes`, the factors are the columns as they are, each under its own number.
    """

    def __init__(
        self, X: Array, all_rows: Array, shapes: Shapes | None, categories: Any, groups: Any
    ) -> None:
        self.n_rows, self._X, self.size = len(X), np.asfortranarray(X), 0
        self.least_rows = int(np.clip(sqrt(len(X)) / 3, 2, 20))  # in which a term is not zero
        self.groups = [*range(X.shape[1])]  # two factors of one group are never multiplied
        self.entries, self._values = Memo(self._set_entry), Memo(self._on)
        self.fills: dict[int, float] = {}
        self.mains: list[int] = []  # the straight lines and single levels
        self.long_tailed: set[int] = set()
        self.twins: dict[int, int] = {}  # a column's straight line and its logarithm, both ways
        self.by_form: list[dict[str, list[int]]] = [{} for _ in self.groups]
        self.set_levels: dict[int, list[int]] = {}  # by column, the single levels that sets join
        for column, cells in enumerate(self._X.T):
            if shapes is None:
                n_values, self.least_rows = len(np.unique(cells)), 1
                self._add(Factor(column), main=n_values > 1, indicator=n_values <= 2)
                if n_values <= 2:
                    self.groups[column] = -1 - [*groups].index(groups[column])
            elif column in categories:
                self._add_levels(column, sets="levels" in shapes)
            else:
                self._add_number(column, all_rows[:, column], shapes)
        sizes = (2 ** len(singles) for singles in self.set_levels.values())
        *self._set_starts, self.size = accumulate(sizes, initial=self.size)

    def factor(self, code: int) -> Factor:
        return self.entries[code].factor

    def term(self, coefficient: float, monomial: Monomial) -> Term:
        """The term in the units of the data."""
        entries = sorted(self.entries[code] for code in monomial)
        scales = [(one.factor.column, one.scale) for one in entries]
        return Term(unscaled(coefficient, scales), tuple(one.factor for one in entries))

    def products(self, monomials: Sequence[Monomial], X: Array | None = None) -> Array:
        """A row of values for each monomial, on the search's rows or else on those of `X`."""
        if len(self._values) * self.n_rows > _CACHED_CELLS:
            self._values.clear()
        values = self._values if X is None else Memo(lambda code: self._on(code, X))
        products = np.empty((len(monomials), self.n_rows if X is None else len(X)))
        for row, monomial in zip(products, monomials, strict=True):
            row[:] = values[monomial[0]] if monomial else 1
            for code in monomial[1:]:
                row *= values[code]
        return products

    def set_of(self, column: int, singles: Collection[int]) -> int:
        """The number of the factor that joins some single levels of a column."""
        if len(singles) == 1:
            return next(iter(singles))
        bits = sum(1 << bit for bit, one in enumerate(self.set_levels[column]) if one in singles)
        return self._set_starts[list(self.set_levels).index(column)] + bits

    def nested(self, new: Monomial, own: list[Monomial]) -> list[Monomial]:
        """The term, or the parts of a set of levels that crosses others, as that reads badly."""
        if not (crossed := self._crossed(new, own)):
            return [new]
        (column, *_), *_, members = self.entries[new[0]]
        parts = [part for one in crossed for part in (one & members, one - members)]
        found = ((self.set_of(column, p),) for p in [*parts, members.difference(*crossed)] if p)
        return [part for part in found if part not in own and not self._crossed(part, own)]

    def variants(self, old: Monomial, own: list[Monomial]) -> list[Monomial]:
        """Terms like `old`, with one factor changed or left out, that could stand among `own`."""
        found, others = [], [one for one in own if one != old]
        for code in dict.fromkeys(old):
            rest, power = [one for one in old if one != code], old.count(code)
            for other in self._neighbours(code):
                found.append(rest + [other] * (1 if self.entries[other].is_indicator else power))
            found += [rest + [code] * (power - 1)] * (len(old) > 1)
        monomials = dict.fromkeys(tuple(sorted(one)) for one in found)
        return [new for new in monomials if new not in own and not self._crossed(new, others)]

    def polynomial(self, codes: Sequence[int], degree: int) -> list[Monomial]:
        """Every product of up to `degree` of these factors, but for those that say nothing new."""
        orders = (combinations_with_replacement(sorted(codes), n + 1) for n in range(degree))
        return [one for order in orders for one in order if self._makes_sense(one)]

    def forced(self, force: Sequence[Sequence[int]], full_degree: int) -> list[Monomial]:
        """The products of the columns in each entry of `force`, and all up to `full_degree`."""
        contrasts = [*map(self._contrasts, self.by_form)]
        codes = [code for own in contrasts for code in own]
        for column in {column for columns in force for column in columns}:
            if not 0 <= column < len(contrasts) or not contrasts[column]:
                raise ColumnError(column, _GIVES_NO_TERM)
        choices = [[contrasts[column] for column in columns] for columns in force]
        count = comb(len(codes) + full_degree, full_degree)
        count += sum(prod(map(len, choice)) for choice in choices)
        if count > _MOST_FORCED:
            raise ValueError(
                f"force and full_degree ask for up to {count:,} terms, and at most "
                f"{_MOST_FORCED:,} can be kept. Lower full_degree, or use fewer columns."
            )
        # The square of a column of two values, or of a category, is that column again.
        named = (
            tuple(c for at, c in enumerate(one) if self._makes_sense((c, c)) or c not in one[:at])
            for choice in choices
            for one in map(sorted, product(*choice))
        )
        terms = dict.fromkeys([*self.polynomial(codes, full_degree), *named])
        kept = [one for one in terms if self._makes_sense(one) and self.products([one]).any()]
        if len(kept) >= self.n_rows:
            raise ValueError(
                f"force and full_degree keep {len(kept) + 1:,} terms, which {self.n_rows:,} rows "
                "cannot determine. Lower full_degree, or force fewer terms."
            )
        return kept

    def _makes_sense(self, product: Monomial) -> bool:
        """Whether a product has no power of an indicator, and no two levels of one category."""
        entries = (self.entries[code] for code in product)
        groups = [self.groups[one.factor.column] for one in entries if one.is_indicator]
        return len(set(groups)) == len(groups)

    def _contrasts(self, forms: dict[str, list[int]]) -> list[int]:
        """A column's main effects. The commonest level of a category is left to the constant."""
        codes = [code for own in forms.values() for code in own if code in self.mains]
        covers_all = "levels" in forms and self.products([*zip(codes)]).sum() == self.n_rows
        return codes[1:] if covers_all else codes

    def _crossed(self, new: Monomial, own: list[Monomial]) -> list[frozenset[int]]:
        """The sets of levels, each a term, that `new` overlaps without nesting."""
        if len(new) != 1 or not (members := self.entries[new[0]].members):
            return []
        sets = (self.entries[one[0]].members for one in own if len(one) == 1)
        return [one for one in sets if one & members and one - members and members - one]

    def _neighbours(self, code: int) -> Iterator[int]:
        """Factors of the same column: with a knot moved, another form, or a level more or less."""
        factor, members = self.factor(code), self.entries[code].members or {code}
        if members <= (singles := {*self.set_levels.get(factor.column, ())}):
            for other in (*(members ^ {one} for one in sorted(singles)), singles - members):
                if 0 < len(other) < len(singles):
                    yield self.set_of(factor.column, other)
        for form, codes in self.by_form[factor.column].items() if not factor.levels else ():
            knot = factor.knot - factor.shift
            nearest = bisect_right(codes, knot, key=lambda one: self.factor(one).knot) - 1
            moves: Sequence[int] = _KNOT_MOVES if form == factor.form else (0,)
            if factor.form in ("linear", "log") and form != "step":
                moves = (-len(codes) // 4, 0, len(codes) // 4)
            yield from (codes[min(max(nearest + move, 0), len(codes) - 1)] for move in moves)

    def _set_entry(self, code: int) -> Entry:
        at = bisect_right(self._set_starts, code) - 1
        (column, singles), bits = [*self.set_levels.items()][at], code - self._set_starts[at]
        members = [one for bit, one in enumerate(singles) if bits >> bit & 1] or singles[:1]
        levels = tuple(sorted(self.factor(single).levels[0] for single in members))
        price = max(_PER_SET * log(comb(len(singles), len(members)) / len(singles)), 1.0)
        return Entry(Factor(column, "levels", levels=levels), 1.0, price, True, frozenset(members))

    def _on(self, code: int, X: Array | None = None) -> Array:
        factor, scale, *_ = self.entries[code]
        return evaluate(factor.expression(), self._X if X is None else X, self.fills) / scale

    def _add(
        self, one: Factor, scale: float = 1, *, main: Any = 0, indicator: Any = 0, more: float = 0
    ) -> None:
        self.entries[self.size] = Entry(one, scale, _SURCHARGES.get(one.form, 0) + more, indicator)
        self.by_form[one.column].setdefault(one.form, []).append(self.size)
        self.mains += [self.size] * main
        self.size += 1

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

    def _add_number(self, column: int, all_cells: Array, shapes: Shapes) -> None:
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
        is_code = len(distinct) <= _MOST_CODES and {*np.diff(distinct)} == {1}
        shift = None if is_code and "linear" in shapes else _log_shift(known)
        if "log" in shapes and shift is not None:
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

    def _add_bends(self, column: int, ordered: Array, scale: float, shapes: Shapes) -> None:
        knots = _knots(ordered)
        under = np.searchsorted(ordered, knots, "left").tolist()
        over = (self.n_rows - np.searchsorted(ordered, knots, "right")).tolist()
        for knot, n_under, n_over in zip(knots, under, over, strict=True):
            if "step" in shapes and self._is_supported(n_over):
                self._add(Factor(column, "step", knot), indicator=True)
            if "hinge" in shapes and min(n_under, n_over) >= self.least_rows:
                for form, n_bent in (("above", n_over), ("below", n_under)):
                    more = _NEARLY_STRAIGHT * min(max(8 * n_bent / self.n_rows - 6, 0), 1)
                    self._add(Factor(column, form, knot), scale, more=more)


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
