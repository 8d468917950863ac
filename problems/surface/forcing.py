"""The terms that a user keeps in every model."""

from collections.abc import Sequence
from itertools import product
from math import comb, prod

from evoframe.problems.surface.basis import Basis
from evoframe.problems.surface.evidence import makes_sense, polynomial_terms
from evoframe.problems.surface.model import Monomial

_MOST_FORCED = 2_000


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
