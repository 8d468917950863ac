"""The page that shows one fitted model to a colleague."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from evoframe.report import canvas, document, effects, runs, scores
from evoframe.report.document import Code, Element, Facts, Heading, Paragraph, Picture, Table
from evoframe.report.formats import page
from evoframe.report.probe import Probe

_MOST_OTHER_TERMS, _MOST_EFFECTS, _MOST_SLICES = 10, 36, 4
_MOST_CLASSES = 300  # in a confusion matrix that can still be read
_HELD_OUT = "Each row is predicted by a model that had not seen it."
_SEEN = "These are the training rows, which flatter the model."


def model_page(
    model: Any,
    X: Any,
    y: Any,
    *,
    title: str = "Model",
    facts: Mapping[str, str] | None = None,
    scores: pd.DataFrame | None = None,
    remarks: Sequence[str] = (),
    notes: Sequence[str] = (),
    predictions: Any = None,
    probabilities: Any = None,
    recurrence: Mapping[str, float] | None = None,
    command: str = "",
) -> str:
    """Return one self-contained HTML page on a fitted model, with the plots that apply to it.

    Parameters
    ----------
    model : fitted evoframe estimator
    X, y
        The rows it was fitted on. A plot that shows only a sample of them says so.
    title : str
    facts : dict of str to str, optional
        What to say about the data and the run.
    scores : DataFrame, optional
        Cross-validated scores, shown with their index and columns.
    remarks : list of str, optional
        Paragraphs to show under the scores.
    notes : list of str, optional
        What was done to the data before fitting. The model's own ``notes_`` follow them.
    predictions : array-like, optional
        A cross-validated prediction for each row; rows with a missing one are left out.
        Without them, the plots of predictions use the training rows, and say so.
    probabilities : array-like of shape (rows, 2), optional
        Likewise a cross-validated ``predict_proba``, for the ROC and calibration curves.
    recurrence : dict of str to float, optional
        For each term, the share of folds whose model has it.
    command : str, optional
        What to type to repeat the run.

    Returns
    -------
    str

    Examples
    --------
    >>> from evoframe import ResponseSurfaceClassifier, load_dataset
    >>> X, y = load_dataset("iris")
    >>> model = ResponseSurfaceClassifier(generations=1, random_state=0).fit(X, y)
    >>> model_page(model, X, y, title="Irises")[:15]
    '<!DOCTYPE html>'
    """
    probe = Probe(model, X, y)
    for name, given in (("predictions", predictions), ("probabilities", probabilities)):
        if given is not None and len(given) != len(y):
            raise ValueError(f"{name} has {len(given)} rows and y {len(y)}: give one each.")
    blocks: list[Element] = [Heading("The model"), Code(model.summary(brief=True))]
    if (table := document.coefficients(model)) is not None:
        blocks.append(document.write_coefficients(table))
    if notes := list(dict.fromkeys([*notes, *model.notes_])):
        blocks += [Heading("What was done to the data"), *map(Paragraph, notes)]
    blocks.append(Heading("How good it is"))
    if scores is not None and not scores.empty:
        blocks.append(document.score_table(scores))
    blocks += map(Paragraph, remarks)
    blocks += _quality(probe, predictions, probabilities)
    if not probe.classifies and probe.date in probe.influential:
        note = "The model's fit to the rows, and what it predicts for the dates after them."
        forecast = _picture("Forecast", note, effects.forecast, probe, X, size=canvas.WIDE)
        blocks += [Heading("What comes next"), forecast]
    if probe.influential:
        blocks += [Heading("What each input does"), *_effects(probe)]
    blocks += [Heading("How it decides"), *_workings(probe, X)]
    blocks += _recurrence(recurrence or {}, getattr(model, "terms_", ()))
    blocks += [Heading("How it was found"), *_search_pictures(probe)]
    facts = {**(facts or {}), "Estimator": " ".join(repr(model).split())}
    blocks += [Heading("Data and settings"), Facts(facts), *map(Code, model._small_print())]
    if command:
        blocks += [Heading("To repeat the run"), Code(command)]
    return page(title, f"{type(model).__name__}, fitted on {len(X):,} rows", blocks)


def _recurrence(recurrence: Mapping[str, float], own: Sequence[str]) -> Iterator[Table]:
    """All the model's terms, since the rare ones are the warning, and the commonest others."""
    ordered = sorted(recurrence, key=lambda term: -recurrence[term])
    others = [term for term in ordered if term not in own]
    shown = [term for term in ordered if term in own] + others[:_MOST_OTHER_TERMS]
    rows = [[term, "yes" if term in own else "no", f"{recurrence[term]:.0%}"] for term in shown]
    note = (
        "A term that most folds choose, or one very like it, is a finding. One that few choose may "
        "be chance, or one of several ways to say the same."
    )
    if len(shown) < len(ordered):
        note += f" Of {len(others)} terms that the model lacks, only the commonest are listed."
    if rows:
        header = ["Term", "In the model", "Share of folds"]
        yield Table("How often each term recurs", header, rows, note)


def _quality(probe: Probe, predictions: Any, probabilities: Any) -> Iterator[Element]:
    model, y = probe.model, probe.truth
    given = pd.Series([] if predictions is None else pd.Series(predictions)[probe.usable])
    if (known := given.notna().to_numpy()).any():
        truth, predicted, source = y[known], given[known].infer_objects().to_numpy(), _HELD_OUT
    else:
        truth, predicted, source = y, probe.ask("predict", probe.table), _SEEN
    if not probe.classifies:
        yield _picture("Predicted against true", source, scores.agreement, truth, predicted)
        note = f"A bend is a missed pattern, and a fan means errors that grow. {source}"
        yield _picture("Residuals", note, scores.residuals, truth, predicted)
        return
    if len(model.classes_) <= _MOST_CLASSES:
        yield _class_table(truth, predicted, source)
        yield _picture("Confusion matrix", source, scores.confusion, truth, predicted)
    if len(model.classes_) != 2:
        return
    source = _SEEN if probabilities is None else _HELD_OUT
    risks = np.asarray(probe.outputs(probe.table) if source == _SEEN else probabilities, float)
    known = ~np.isnan(risks.reshape(len(y), -1)).any(axis=1)
    if len(pd.unique(y[known])) == 2:
        note = f"The nearer the top left, the better the probabilities rank the rows. {source}"
        yield _picture("ROC curve", note, scores.roc, y[known], risks[known])
        note = f"On the diagonal, the probabilities can be taken as risks. {source}"
        yield _picture("Calibration", note, scores.calibration, y[known], risks[known])


def _class_table(truth: np.ndarray, predicted: np.ndarray, source: str) -> Table:
    codes, labels = canvas.natural_codes(pd.Series([*truth, *predicted]))
    *shares, sizes = precision_recall_fscore_support(*np.split(codes, 2), zero_division=np.nan)
    rows = [
        [str(label), f"{size:,.0f}", *(f"{share:.3f}".replace("nan", "–") for share in own)]
        for label, size, *own in zip(labels, sizes, *shares, strict=True)
    ]
    note = (
        "Precision is the share of a class's predictions that are right, recall (the class rate) "
        f"is the share of its rows that are found, and F1 is their harmonic mean. {source}"
    )
    return Table("Each class", ["Class", "Rows", "Precision", "Recall", "F1"], rows, note)


def _effects(probe: Probe) -> Iterator[Element]:
    inputs = probe.influential[:_MOST_EFFECTS]
    data = "observed shares among neighbouring rows" if probe.classifies else "data"
    yield Paragraph(
        "A bold line is the mean prediction when every row is given that value of the input. Any "
        "thin lines are single rows: where they differ in shape, other inputs alter the effect. "
        f"Dots are the {data}. Shown: {len(inputs)} of {len(probe.influential)}, by importance."
    )
    for name in inputs:
        title = f"Effect of {probe.label(name)}"
        yield _picture(title, "", effects.effect, probe, None, input=name, size=canvas.SMALL)


def _workings(probe: Probe, X: Any) -> Iterator[Picture]:
    note = "How much the model leans on each input. Inputs that say the same share the credit."
    if probe.influential:
        yield _picture("Importance of the inputs", note, effects.importance, probe, X)
    if hasattr(probe.model, "contributions"):
        note = "The wider a term's range, the more it sets the rows apart."
        yield _picture("What each term adds", note, effects.contributions, probe.model, X)
    axes = effects.default_axes(probe)
    title = "Decision boundary" if probe.classifies else "Response surface"
    note = "Over the numeric inputs that matter most."
    note += " It fades where there are no data." * (len(axes) == 2)
    for fixed in _slices(probe, axes) if axes else ():
        where = "".join(f" where {probe.label(k)} = {v}" for k, v in fixed.items())
        draw = effects.decision_surface
        yield _picture(title + where, note, draw, probe, X, inputs=axes, fixed=fixed)


def _slices(probe: Probe, axes: list[Hashable]) -> list[dict[Hashable, Any]]:
    """One for each level of a category that matters more than an axis does, or else one in all."""
    weakest = probe.importances[axes].min()
    for name in probe.importances.index[probe.importances > weakest].difference(axes, sort=False):
        levels = probe.table[name].value_counts(dropna=False).loc[lambda counts: counts > 0].index
        if len(levels) <= (2 if probe.is_number(name) else _MOST_SLICES):
            return [{name: level} for level in levels]
    return [{}]


def _search_pictures(probe: Probe) -> Iterator[Picture]:
    model = probe.model
    if "n_terms" in model.front_:
        note = "More terms fit the training rows better; the choice weighs that against size."
        if probe.classifies and model.method != "paper":
            note = "The choice weighs size against the fit of the probabilities, not this error."
        yield _picture("Error against number of terms", note, runs.front, model)
    else:
        note = "Networks that no other beat in both C and S², as scored during the search."
        yield _picture("Trade-offs found", note, runs.dispersion_plane, {"found": model}, zoom=True)
        if (front := model.sensitivity_front_)["MS"].notna().any():
            note = "To use another network, give its rate to --min-sensitivity or use_front."
            front = front.rename(columns=(names := {"MS": "Worst class rate", "C": "Accuracy, C"}))
            title = "Accuracy against the worst class"
            yield _picture(title, note, runs.draw_choice, front, *names.values())
    if any(pd.notna(entry.get("best")) for entry in model.logbook_):
        note = "The search's own objective, on the training rows."
        yield _picture("Convergence", note, runs.convergence, model)


def _picture(title: str, note: str, draw: Any, *given: Any, **options: Any) -> Picture:
    figure = canvas.blank(options.pop("size", canvas.SIZE))
    draw(*given, **options, ax=figure.add_subplot())
    return Picture(title, title, note, figure)
