"""Which of the many possible terms are worth a closer look."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evoframe._support.annotations import Array
from evoframe.problems.surface.basis import Basis
from evoframe.problems.surface.model import Monomial

Kind = tuple[int, int]  # a term's degree, and how many different columns it has
_SHORTLIST, _SETS, _FEWEST_PARENTS, _RANDOM_PAIRS = 48, 4, 16, 6
_SCREENED_PRODUCTS = 2**27  # rows × parents × inputs in one screening
_BENT_CELLS = 2**22  # rows × the bends that are screened
_MOST_KNOTS = 5  # of one form and column; the knots between them are reached by moving one
_IDLE = 0.02  # a row with less than this share of the mean weight and residual is skipped


class Screen:
    """Finds promising terms without building them all.

    Every candidate is a parent monomial times one factor, so a matrix product of the parents with
    the factors measures all of them against the residual at once. The model's own terms, and
    those terms less one factor, meet every factor. The inputs and a few random products meet the
    inputs, so that a product with no main effects is seen.
    """

    def __init__(self, basis: Basis, degree: int) -> None:
        self._basis, self._degree = basis, degree
        self._codes = np.array([*basis.mains, *_bends(basis)], dtype=int)
        codes = self._codes.tolist()
        self._values = np.empty((basis.n_rows, len(codes)), dtype=np.float32)
        for at in range(0, len(codes), 64):
            self._values[:, at : at + 64] = basis.products([*zip(codes[at : at + 64])]).T
        self._squares = self._values**2
        self._place = {code: place for place, code in enumerate(codes)}
        columns = np.array([basis.factor(code).column for code in codes], dtype=int)
        self._groups = np.array(basis.groups)[columns]
        self._surcharges = np.array([basis.entries[code].surcharge for code in codes])
        # Each main effect competes for the shortlist alone, and a column's bends as one.
        rivals = np.where(np.arange(len(codes)) < len(basis.mains), -1 - self._codes, columns)
        self._starts = np.flatnonzero(np.diff(rivals, prepend=np.inf))
        self._rivals = [*map(slice, self._starts.tolist(), [*self._starts[1:].tolist(), None])]

    def shortlist(
        self,
        present: Sequence[Monomial],
        residuals: Array,
        curvatures: Array,
        explained: Array,
        price: Callable[[Kind], float],
        rng: np.random.Generator,
        additive: bool,
    ) -> list[Monomial]:
        """Return new monomials that follow the residual best for their price.

        The squared length of `explained` times a candidate is the part of its variance that the
        `present` terms account for. If `additive`, no product is offered.
        """
        if not len(self._codes):
            return []
        # Scaled, so that single precision holds a nearly perfect fit's residuals too.
        unit = curvatures.mean() or 1
        residuals, weights = residuals / (np.abs(residuals).mean() or 1), curvatures / unit + 1e-6
        busy = np.flatnonzero(np.abs(residuals) + weights > _IDLE)
        rows = busy if len(busy) < 0.6 * len(weights) else slice(None)
        values, squares = self._values[rows], self._squares[rows]
        residuals, weights = residuals[rows].astype(np.float32), weights[rows].astype(np.float32)

        own: list[Monomial] = [()] if additive else self._own_parents(present)
        others = [] if additive else self._other_parents(own, len(present), rng)
        parents, n_own, n_mains = own + others, len(own), len(self._basis.mains)
        products = self._basis.products(parents)[:, rows].astype(np.float32)
        slopes, whole = np.zeros((2, len(parents), len(self._codes)), dtype=np.float32)
        with np.errstate(all="ignore"):
            scores, masses = products * residuals, products**2 * weights
            for some, width in ((slice(n_own), None), (slice(n_own, None), n_mains)):
                slopes[some, :width] = scores[some] @ values[:, :width]
                whole[some, :width] = masses[some] @ squares[:, :width]
            # What a parent in the model explains of its children is no news.
            held = [row for row, parent in enumerate(own) if parent and parent in present]
            left, totals = whole.copy(), masses.sum(axis=1, keepdims=True)
            left[held] -= (masses[held] @ values) ** 2 / totals[held]
            shared = (explained[:, rows] / unit**0.5).astype(np.float32) @ values
            left[0] -= np.einsum("ij,ij->j", shared, shared)
            # An indicator that is 1 wherever the other factor isn't 0 only repeats that factor.
            repeats = np.minimum(np.abs(whole - totals), np.abs(whole - whole[0])) < 1e-5 * whole
            repeats[0] = False  # the constant parent's candidates are the factors themselves
            merit = np.where((left > 1e-4 * whole) & ~repeats, slopes**2 / left, 0)
        merit[~np.isfinite(merit)] = 0
        merit /= self._prices(parents, price) + 1
        found = [one for one in self._best(merit, parents, len(present)) if one not in present]
        sets = [(code,) for code in self._sets(slopes[0], whole[0]) if (code,) not in present]
        return list(dict.fromkeys(found[:_SHORTLIST] + sets))

    def _prices(self, parents: list[Monomial], price: Callable[[Kind], float]) -> Array:
        """About what each product costs. Two factors of one group make no sense, but as a power."""
        basis = self._basis
        prices = np.add([[price((len(p) + 1, len(set(p)) + 1))] for p in parents], self._surcharges)
        for row, parent in zip(prices, parents, strict=True):
            for code in parent:
                row[self._groups == basis.groups[basis.factor(code).column]] = np.inf
                if code in self._place and not basis.entries[code].is_indicator:
                    row[self._place[code]] = price((len(parent) + 1, len(set(parent))))
        return prices

    def _best(self, merit: Array, parents: list[Monomial], n_present: int) -> list[Monomial]:
        tops = np.maximum.reduceat(merit, self._starts, axis=1).ravel()
        count = min(2 * _SHORTLIST + n_present, len(tops))
        best = np.argpartition(-tops, count - 1)[:count]
        best, found = best[np.argsort(-tops[best], kind="stable")], []
        for at in best[tops[best] > 0].tolist():
            row, rivals = at // len(self._rivals), self._rivals[at % len(self._rivals)]
            place = rivals.start + merit[row, rivals].argmax()
            found.append((*parents[row], int(self._codes[place])))
        return list(dict.fromkeys(tuple(sorted(one)) for one in found))

    def _sets(self, slopes: Array, masses: Array) -> list[int]:
        """For the most promising categories, the best split of the levels by mean residual."""
        splits = []
        for column, singles in self._basis.set_levels.items():
            places = np.array([self._place[single] for single in singles])
            order = places[np.argsort(slopes[places] / (masses[places] + 5), kind="stable")]
            sums, sizes = np.cumsum(slopes[order]), np.cumsum(masses[order])
            merit = sums[:-1] ** 2 / (sizes[:-1] * (1 - sizes[:-1] / (sizes[-1] + 1)) + 1)
            cut = int(merit.argmax()) + 1
            members = order[:cut] if 2 * cut <= len(order) else order[cut:]
            splits.append((float(merit.max()), column, self._codes[members].tolist()))
        return [self._basis.set_of(*split[1:]) for split in sorted(splits)[-_SETS:]]

    def _own_parents(self, present: Sequence[Monomial]) -> list[Monomial]:
        reduced = (term[:i] + term[i + 1 :] for term in present for i in range(len(term)))
        return [one for one in dict.fromkeys([(), *present, *reduced]) if len(one) < self._degree]

    def _other_parents(
        self, own: list[Monomial], n_present: int, rng: np.random.Generator
    ) -> list[Monomial]:
        mains = self._codes[: len(self._basis.mains)]
        if not len(mains):
            return []
        places = np.sort(rng.integers(len(mains), size=(_RANDOM_PAIRS, 2)))
        pairs = mains[places[self._groups[places[:, 0]] != self._groups[places[:, 1]]]]
        # A long model has parents of its own. A short one on a very wide table must try far more.
        cost, widens = self._basis.n_rows * n_present, n_present <= 3 and len(mains) > 400
        cost = min(cost, max(self._basis.n_rows // 16, 125)) if widens else cost
        budget = _SCREENED_PRODUCTS // (cost * len(mains))
        if len(mains) > (count := max(budget, _FEWEST_PARENTS)):
            mains = rng.choice(mains, count, replace=False)
        parents = [*((code,) for code in mains.tolist()), *map(tuple, pairs.tolist())]
        return [one for one in dict.fromkeys(parents) if len(one) < self._degree and one not in own]


def _bends(basis: Basis) -> Iterator[int]:
    """The factors besides the main effects, by column, with only a few knots of each form."""
    n_bent = sum("step" in forms or "above" in forms for forms in basis.by_form)
    n_knots = int(np.clip(_BENT_CELLS // (3 * basis.n_rows * max(n_bent, 1)), 1, _MOST_KNOTS))
    end = 0.08 if n_knots > 2 else 1 / (n_knots + 1)
    shares = np.linspace(end, 1 - end, n_knots)
    mains = set(basis.mains)
    for forms in basis.by_form:
        for form, codes in forms.items():
            if form not in ("linear", "levels"):
                spaced = dict.fromkeys(codes[int(share * len(codes))] for share in shares)
                yield from (code for code in spaced if code not in mains)
