"""An equation's terms refitted without shrinkage, and the table of their coefficients."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from evoframe._support.annotations import Array
from evoframe._support.messages import listed, warn
from evoframe.estimators.equation.model import Equation, Refit
from evoframe.estimators.equation.printing import NotedTable, term_names
from evoframe.estimators.training import Training
from evoframe.problems.surface.losses import Design, Loss, invert, loss_for, measure, newton, solve
from evoframe.problems.surface.model import LINK_POWERS, row_blocks

_TOLERANCE = 1e-11  # of the gain in deviance that a further step promises
# A coefficient that runs off to infinity leaves its term with almost no information.
_LOST = 1e6
_RATIOS = {"logit": "odds_ratio", "score": "odds_ratio", "poisson": "rate_ratio", "log": "ratio"}
_METHODS = {
    "sandwich": "The standard errors are sandwich estimates, since the rows' weights differ.",
    "cluster": "The standard errors are cluster-robust, so they allow for the groups.",
    "poisson": "Standard errors allow for counts that vary more or less than Poisson's.",
    "log": f"The refit is Tweedie's: variance grows as the mean to the {loss_for('log').power:g}.",
}
_MOST_LEVERAGE = 0.9
_MOST_COVARIED = 40  # terms; a covariance would swell the files of longer equations


def refit(equation: Equation, training: Training) -> Refit:
    """Fit the equation's terms as a generalised linear model."""
    X, y, groups, n_terms = training.unscaled, training.y, training.groups, equation.n_terms
    weights, n_rows = training.sample_weight / training.sample_weight.mean(), len(y)
    outputs = np.repeat(np.arange(len(equation.sums)), [*map(len, equation.sums)])
    constants = np.array([not term.factors for term in equation.terms], dtype=bool)
    unit, level = 1.0, 0.0  # the target's, taken out so that tolerances can be absolute
    if equation.is_exponential:
        y, level = y.clip(0) / y.mean(), float(np.log(y.mean()))
    elif equation.link in LINK_POWERS:
        y, unit = y / y.mean(), y.mean() ** (1 / LINK_POWERS[equation.link])
    elif equation.target.classes is None:
        unit, level = equation.target.spread, float(y.mean()) * constants.any()
        y = (y - level) / unit
    loss, scales = loss_for(equation.link, len(equation.sums)), equation.term_scales
    parts, zeros = list(row_blocks(n_rows, n_terms)), np.zeros(n_terms)
    whole = equation.values(X, 1 / scales) if len(parts) == 1 else None

    def designs(terms: Any = slice(None)) -> Iterator[Design]:
        for rows in parts:
            block = equation.values(X[rows], 1 / scales) if whole is None else whole
            yield Design(block[terms], y[rows], weights[rows])

    flat = measure(loss_for("identity") if loss.dispersed else loss, designs, outputs, zeros, zeros)
    gram = flat.hessian - np.diag(flat.stiffness)
    # Of several classes the first is the reference, so its terms give way to the others'.
    kept = _independent(gram, np.argsort(outputs == 0, kind="stable").tolist())
    estimates, errors = np.full((2, n_terms), np.nan)
    if not len(kept):
        return Refit(estimates, errors, (), n_rows, training.n_slips)
    square, freedom = np.ix_(kept, kept), n_rows - len(kept)
    shrunk = equation.coefficients * scales / unit - level / unit * constants
    start = solve(gram[square], gram[kept] @ shrunk) * (equation.link != "score")
    best = newton(loss, lambda: designs(kept), outputs[kept], zeros[kept], start, _TOLERANCE)

    hessian, dispersion = best.hessian - np.diag(best.stiffness), best.deviance
    if equation.is_exponential:  # the expected information, and Pearson's χ²
        hessian, dispersion = np.zeros_like(hessian), 0.0
        for values, targets, shares in designs(kept):
            means = np.exp(np.clip(best.coefficients @ values, -50, 50))
            hessian += (values * (shares * means ** (2 - loss.power))) @ values.T
            dispersion += float(shares @ ((targets - means) ** 2 / means**loss.power))
    inverse = _inverse(hessian)
    is_moving = np.abs(solve(best.hessian, best.gradient)).max() > 1e-3
    lost = (inverse.diagonal() > _LOST * _inverse(gram[square]).diagonal()) & is_moving
    robust = "cluster" if groups is not None else "sandwich" if np.ptp(weights) else None
    if robust and freedom:
        blocks = zip(parts, designs(kept), strict=True)
        spread = _sandwich(loss, blocks, outputs[kept], best.coefficients, inverse, groups)
        kish = n_rows**2 / (weights @ weights)  # a few heavy rows tell as little as a few rows
        n_groups = n_rows if groups is None else int(groups.max()) + 1
        freedom = max(min(n_groups - 1, int(kish + 0.5) - len(kept)), 1)
    else:
        spread = inverse * ((dispersion / freedom if freedom else np.nan) if loss.dispersed else 1)
    covariance = np.zeros((n_terms, n_terms))
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        estimates[kept] = np.where(lost, np.nan, best.coefficients)
        errors[kept] = np.where(lost, np.nan, np.sqrt(spread.diagonal()))
        estimates, errors = estimates * unit / scales + level * constants, errors * unit / scales
        covariance[square] = spread / np.outer(scales, scales)[square]
    is_wanted = equation.target.classes is not None and n_terms <= _MOST_COVARIED
    stored = covariance if is_wanted and not lost.any() and np.isfinite(covariance).all() else None
    separated = tuple(kept[lost].tolist())
    return Refit(estimates, errors, separated, freedom, training.n_slips, stored, robust)


def _sandwich(
    loss: Loss, blocks: Any, outputs: Array, coefficients: Array, bread: Array, groups: Any
) -> Array:
    """Liang and Zeger's covariance for groups, or else MacKinnon and White's HC3."""
    meat = np.zeros(bread.shape)
    sums = np.zeros((0 if groups is None else groups.max() + 1, len(bread)))
    for rows, design in blocks:
        slopes = loss.slopes(design, outputs, coefficients)
        scores = design.values * slopes.residuals[outputs]
        if groups is None:
            weighted = design.values * np.sqrt(slopes.curvatures[outputs])
            scores /= 1 - np.minimum(((bread @ weighted) * weighted).sum(axis=0), _MOST_LEVERAGE)
            meat += scores @ scores.T
        else:
            np.add.at(sums, groups[rows], scores.T)
    if groups is not None:
        n_groups, n_rows = len(sums), len(groups)
        meat = sums.T @ sums * n_groups / (n_groups - 1) * (n_rows - 1) / (n_rows - len(bread))
    return bread @ meat @ bread


def _independent(gram: Array, order: Sequence[int]) -> Array:
    """The terms that are no combination of those before them in `order`, given their products."""
    lower = np.zeros(gram.shape)
    kept: list[int] = []
    for at in order:
        column = gram[at] - lower[:, : len(kept)] @ lower[at, : len(kept)]
        if column[at] > 1e-10 * gram[at, at]:
            lower[:, len(kept)] = column / math.sqrt(column[at])
            kept.append(at)
    return np.array(sorted(kept), dtype=int)


def _inverse(hessian: Array) -> Array:
    """The inverse, whose diagonal is huge, and never negative, where information is lacking."""
    sizes = np.sqrt(np.maximum(hessian.diagonal(), 1e-100))
    inverse = invert(hessian / np.outer(sizes, sizes) + 1e-14 * np.eye(len(sizes)))
    np.fill_diagonal(inverse, np.where(inverse.diagonal() > 0.5, inverse.diagonal(), 1e14))
    return inverse / np.outer(sizes, sizes)


def is_unshrunk(equation: Equation, fit: Refit) -> bool:
    """Whether the equation's own coefficients are the refit's, but for rounding."""
    gaps = fit.estimates - equation.coefficients
    unit = 1.0 if equation.is_exponential else equation.target.spread
    return bool((np.abs(gaps) * equation.term_scales < 1e-4 * unit).all())


def as_table(equation: Equation, fit: Refit, level: float) -> pd.DataFrame:
    """A row for each term, with notes on how to read them."""
    is_quantity, tail = equation.target.classes is None, (1 + level) / 2
    is_student = is_quantity or fit.robust
    reach = fit.std_errors * (stdtrit(fit.freedom, tail) if is_student else ndtri(tail))
    names = term_names(equation)
    ends = {"low": fit.estimates - reach, "high": fit.estimates + reach}
    columns = {"term": names, "estimate": fit.estimates, "std_error": fit.std_errors, **ends}
    if ratio := _RATIOS.get(equation.link):
        with np.errstate(over="ignore"):
            columns[ratio] = np.exp(fit.estimates)
            columns |= {f"{ratio}_{end}": np.exp(values) for end, values in ends.items()}
    table = NotedTable(columns | {"in_equation": equation.coefficients})

    notes = [
        "The estimates are refitted without shrinkage, with the terms centred as in the equation. "
        f"The {100 * level:g}% intervals take the chosen terms as given, so they are too narrow "
        "for terms that the search picked."
    ]
    notes += [_METHODS[key] for key in (equation.link, fit.robust) if key in _METHODS]
    if fit.left_out:
        notes.append(f"Mistyped rows are left out: {fit.left_out:,}.")
    if not fit.freedom and is_quantity:
        notes.append("There are as many terms as rows, so the errors cannot be estimated.")
    if overlapping := sorted({*np.flatnonzero(np.isnan(fit.estimates))} - {*fit.separated}):
        notes.append(
            f"Left at 0 as the reference, since the other terms cover the same ground: "
            f"{listed([names[at] for at in overlapping])}."
        )
    if fit.separated:
        terms = listed([names[at] for at in fit.separated])
        what = "rows whose target is 0 from the rest" if is_quantity else "the classes"
        notes.append(
            f"Separation: there is no finite estimate for {terms}, "
            f"because the terms separate {what} perfectly in some or all of the rows. The "
            "equation's shrunk coefficients still predict. Collect more rows, merge rare levels, "
            "or look for an input that gives the target away."
        )
        warn(notes[-1])
    table.attrs["notes"] = notes
    return table
