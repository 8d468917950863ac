"""How often a term comes back when the model is fitted again without some of the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import resample

_SAMPLE_ROWS = 1000
_LEAST_CORRELATION = 0.9


class TermValues(NamedTuple):
    """A term's columns, one for each factor, and its values on a sample, centred and of norm 1."""

    name: str
    columns: tuple[str, ...]
    values: np.ndarray

    def resembles(self, other: "TermValues") -> bool:
        """Say whether the terms differ only as a nearby knot, a centre or a sign makes them."""
        if self.columns != other.columns:
            return False
        return self.name == other.name or abs(self.values @ other.values) >= _LEAST_CORRELATION


def term_values(model: Any, X: Any) -> list[TermValues]:
    """Return a model's terms but for its constants, which every fit has. An ELM has none."""
    if not hasattr(model, "contributions"):
        return []
    sample = resample(X, replace=False, n_samples=min(len(X), _SAMPLE_ROWS), random_state=0)
    values = model.contributions(sample).to_numpy().T
    values = values - values.mean(axis=1, keepdims=True)
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), np.finfo(float).tiny)
    terms = zip(model.terms_, _columns(model), values.astype(np.float32), strict=True)
    return [TermValues(name, columns, own) for name, columns, own in terms if columns]


def recurrence(own: Sequence[TermValues], folds: Sequence[Sequence[TermValues]]) -> dict[str, int]:
    """Count the folds that have each term or one like it, in any class's score.

    The model's `own` terms come first, and then those that only the folds have.
    """
    distinct = list(own)
    for term in (term for fold in folds for term in fold):
        if not any(map(term.resembles, distinct)):
            distinct.append(term)
    counts: dict[str, int] = {}
    for term in distinct:
        counts.setdefault(term.name, sum(any(map(term.resembles, fold)) for fold in folds))
    return counts


def _columns(model: Any) -> list[tuple[str, ...]]:
    equation = model._current.equation
    return [
        tuple(sorted(equation.column_of(factor).name for factor in term.factors))
        for term in equation.terms
    ]
